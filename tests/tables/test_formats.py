import gzip
import subprocess
from decimal import Decimal

import fitsio
import h5py
import numpy as np
import pandas as pd
import planted
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.table import MaskedColumn, QTable, Table
from planted import MASS, REDSHIFT

from annotator import InputError, Photometry, annotate, survey
from annotator.tables import hdf5, parquet
from annotator.tables.formats import is_table_name, open_tables, write_table

ROWS = 200
GALAXIES = planted.galaxies(ROWS)
TRUTH = planted.true_redshift(GALAXIES)
GAP = np.arange(ROWS) % 7 == 3
IDS = 1237648720693755918 + np.arange(ROWS)
VECTORS = np.column_stack([GALAXIES[band] for band in "gri"])
BY_INDEX = Photometry(bands="g,r,i", mag="m[{index}]")
SUFFIXES = ["fits", "csv", "tsv", "txt", "ecsv", "vot", "hdf5", "parquet"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_BYTES", 1)
    monkeypatch.setattr(hdf5, "BLOCK_BYTES", 4000)


def awkward():
    """Galaxies with columns that conversions tend to spoil."""
    return Table(
        GALAXIES
        | {
            "id": IDS,
            "g": MaskedColumn(GALAXIES["g"], mask=GAP, unit="mag"),
            "name": [f"{n:04d}" if n % 2 else f'a "b", {n}' for n in range(ROWS)],
            "n": MaskedColumn(np.arange(ROWS) + 999_990, mask=np.roll(GAP, 1)),
            "small": np.arange(-100, 100, dtype=np.int8),
            "good": GAP,
        }
    )


def read_elsewhere(path):
    """By a reader that shares no code with the product's."""
    if path.suffix == ".parquet":
        columns = pq.read_table(path).to_pydict()
        return {
            name: np.ma.masked_equal([-1 if v is None else v for v in values], -1)
            if name in ("g", "n")
            else np.array(values)
            for name, values in columns.items()
        }
    formats = {".tsv": "ascii.tab", ".txt": "ascii.basic", ".csv": "ascii.csv", ".vot": "votable"}
    return Table.read(path, format=formats.get(path.suffix))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_vectors_keep_and_no_rows(tmp_path, suffix):
    for rows in (ROWS, 1 if suffix == "ecsv" else 0):  # astropy cannot read an ECSV vector of no rows
        source, output = tmp_path / f"a{rows}.{suffix}", tmp_path / f"b{rows}.{suffix}"
        write_table({"id": IDS[:rows], "m": VECTORS[:rows]}, source)
        annotate(source, REDSHIFT, output, photometry=BY_INDEX, keep=["id"])
        result = read_elsewhere(output)
        assert list(result.keys()) == ["id", "z_phot", "z_phot_err", "z_phot_flag"]
        np.testing.assert_allclose(np.asarray(result["z_phot"], float), TRUTH[:rows], rtol=1e-6)


@pytest.mark.parametrize("suffix", ["ecsv", "vot", "hdf5", "parquet"])
def test_a_second_annotation_leaves_the_first_record(tmp_path, suffix):
    first, second, third = (tmp_path / f"{name}.{suffix}" for name in "abc")
    annotate(GALAXIES, MASS, first)
    annotate(first, MASS, second, prefix="h_", h0=100)
    header = open_tables(second)[0].meta
    assert (header["MSTARH0"], header["MSTARH02"]) == (70, 100)
    annotate(second, MASS, third, keep=["r"], h0=50)
    assert [value for key, value in open_tables(third)[0].meta.items() if "MSTARH0" in key] == [50]


@pytest.mark.parametrize("suffix", ["fits", "csv", "ecsv", "vot"])
def test_gzip(tmp_path, suffix):
    write_table(GALAXIES, tmp_path / f"a.{suffix}.gz")
    annotate(tmp_path / f"a.{suffix}.gz", REDSHIFT, tmp_path / f"b.{suffix}.gz")
    (tmp_path / f"b.{suffix}").write_bytes(gzip.decompress((tmp_path / f"b.{suffix}.gz").read_bytes()))
    np.testing.assert_allclose(read_elsewhere(tmp_path / f"b.{suffix}")["z_phot"], TRUTH, rtol=1e-6)


def test_converted_fits_is_valid(tmp_path, program):
    table = awkward()
    table["good"] = MaskedColumn(GAP, mask=np.roll(GAP, 1))
    annotate(table, [REDSHIFT, MASS], tmp_path / "a.fits", where="r < 30 " + "and r < 31 " * 9)
    assert table["n"].fill_value == 999_999 and not table.meta
    report = subprocess.run([program("fitsverify"), tmp_path / "a.fits"], capture_output=True, text=True)
    assert "0 warning(s) and 0 error(s)" in report.stdout
    assert list(fitsio.read(tmp_path / "a.fits")["id"]) == list(IDS)


def test_nulls_of_unsigned_fits_columns_convert(tmp_path):
    hdu = fits.table_to_hdu(Table(GALAXIES | {"n": np.where(GAP, 65535, 32767).astype(np.uint16)}))
    hdu.header["TNULL8"] = 32767
    hdu.writeto(tmp_path / "a.fits")
    annotate(tmp_path / "a.fits", REDSHIFT, tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet")["n"].to_pylist() == [None if gap else 32767 for gap in GAP]


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_a_photo_obj_file_converts(data, tmp_path, suffix):
    source, output = data / "survey_files/photoObj-001000-1-0100.fits", tmp_path / f"a.{suffix}"
    annotate(source, REDSHIFT, output, photometry=survey("sdss"))
    before, after = (REDSHIFT.predict(path, photometry=survey("sdss")) for path in (source, output))
    np.testing.assert_array_equal(after["z_phot_flag"], before["z_phot_flag"])
    assert list(map(str, read_elsewhere(output)["OBJID"])) == list(fitsio.read(source)["OBJID"])


@pytest.mark.parametrize("name", ["A.FITS", "a.fit", "a.fts", "a.cat", "a.ldac", "a.fits.fz", "a", "a.v2"])
def test_fits_under_another_name(tmp_path, name):
    Table(GALAXIES).write(tmp_path / name, format="fits")
    annotate(tmp_path / name, REDSHIFT, tmp_path / f"new_{name}")
    np.testing.assert_allclose(
        Table.read(tmp_path / f"new_{name}", format="fits")["z_phot"], TRUTH, rtol=1e-6
    )
    assert is_table_name(name) == (name not in ("a", "a.v2"))


@pytest.mark.parametrize("suffix", ["hdf5", "parquet"])
def test_astropys_masks_and_units(tmp_path, suffix):
    options = {"serialize_meta": True, "path": "t"} if suffix == "hdf5" else {}
    awkward().write(tmp_path / f"a.{suffix}", **options)
    annotate(tmp_path / f"a.{suffix}", REDSHIFT, tmp_path / f"b.{suffix}")
    result = Table.read(tmp_path / f"b.{suffix}")
    assert list(result["z_phot_flag"]) == list(GAP) == list(result["g"].mask) and result["g"].unit == "mag"
    annotate(tmp_path / f"a.{suffix}", REDSHIFT, tmp_path / "b.ecsv")
    result = Table.read(tmp_path / "b.ecsv")
    assert list(result["g"].mask) == list(GAP) and result["g"].unit == "mag"


def test_parquet_types_are_read_and_carried(tmp_path):
    lists = pa.array([None if n < 70 else [] if n == 99 else row for n, row in enumerate(VECTORS.tolist())])
    columns = {
        "m": lists,
        "limit": pa.array([Decimal("20.25")] * ROWS),
        "id": pa.array(map(Decimal, IDS.tolist()), pa.decimal128(20, 0)),
        "type": pa.array(["EXP", "PSF", None, "DEV"] * (ROWS // 4)).dictionary_encode(),
        "nested": pa.array([{"a": 1}] * ROWS),
        "when": pa.array(range(ROWS), pa.timestamp("ns", "UTC")),
    }
    pq.write_table(pa.table(columns, metadata={"by": "us"}), tmp_path / "a.parquet", 150, compression="zstd")
    where = f"type != 'PSF' and limit == 20.25 and id != {IDS[100]}"
    annotate(tmp_path / "a.parquet", REDSHIFT, tmp_path / "b.parquet", photometry=BY_INDEX, where=where)
    result = pq.read_table(tmp_path / "b.parquet")
    assert result.select(list(columns)).to_pylist() == pa.table(columns).to_pylist()
    assert result.schema.metadata[b"by"] == b"us"
    flags = [16 if n % 4 in (1, 2) or n == 100 else int(n < 70 or n == 99) for n in range(ROWS)]
    assert result["z_phot_flag"].to_pylist() == flags
    np.testing.assert_allclose(result["z_phot"].to_numpy()[103::4], TRUTH[103::4], rtol=1e-6)


@pytest.mark.parametrize("short", [slice(5, 6), slice(128, None)])
def test_lists_of_unequal_length_are_not_bands(tmp_path, short):
    rows = VECTORS.tolist()
    rows[short] = [[*row, 19.0] for row in rows[short]]
    pq.write_table(pa.table({"m": rows}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="differ in length"):
        REDSHIFT.predict(tmp_path / "a.parquet", photometry=BY_INDEX)


def test_a_dataframes_index_survives(tmp_path):
    frame = pd.DataFrame(GALAXIES, index=pd.Index(IDS, name="id"))
    frame.to_parquet(tmp_path / "a.parquet")
    annotate(tmp_path / "a.parquet", REDSHIFT, tmp_path / "b.parquet")
    assert pd.read_parquet(tmp_path / "b.parquet").index.equals(frame.index)
    annotate(frame, REDSHIFT, tmp_path / "b.csv")
    assert list(pd.read_csv(tmp_path / "b.csv")["id"]) == list(IDS)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_quantities_and_coordinates_in_memory(tmp_path, suffix):
    table = QTable(GALAXIES | {"g": GALAXIES["g"] * units.mag, "at": SkyCoord(TRUTH, TRUTH, unit="deg")})
    annotate(table, REDSHIFT, tmp_path / f"a.{suffix}")
    result = read_elsewhere(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(result["at"].dec.deg if suffix == "ecsv" else result["at.dec"], TRUTH)


def test_hdf5_with_several_tables(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, values in GALAXIES.items():
            file[f"photometry/{name}"] = values
        file["photometry/type"] = ["EXP", "PSF"] * (ROWS // 2)
        file["other/records"] = Table(GALAXIES).as_array()
        file["image"] = np.eye(3)
    with pytest.raises(InputError, match="choose one with --hdu"):
        REDSHIFT.predict(tmp_path / "a.h5")
    with pytest.raises(InputError, match=r"--hdu takes .*/other/records, /photometry"):
        REDSHIFT.predict(tmp_path / "a.h5", hdu="absent")
    annotate(tmp_path / "a.h5", REDSHIFT, tmp_path / "b.h5", hdu="photometry", where="type == 'EXP'")
    annotate(tmp_path / "b.h5", REDSHIFT, tmp_path / "c.h5", hdu="/other/records")
    with h5py.File(tmp_path / "c.h5") as file:
        np.testing.assert_allclose(file["other/records"]["z_phot"], TRUTH, rtol=1e-6)
        assert list(file["photometry/z_phot_flag"]) == [0, 16] * (ROWS // 2)
        assert file["photometry"].attrs["ZFORMULA"] == "planted-z" and np.array_equal(
            file["image"], np.eye(3)
        )
    annotate(tmp_path / "a.h5", REDSHIFT, tmp_path / "b.fits", hdu="photometry")
    assert list(Table.read(tmp_path / "b.fits")["type"][:2]) == ["EXP", "PSF"]


def test_rails_hdf5_equals_its_fits_copy(data):
    photometry = Photometry(bands="g,r,i", mag="mag_{band}_lsst")
    sources = ["as_published/test_dc2_training_9816.hdf5", "redshift/dc2_train.fits"]
    first, second = (REDSHIFT.predict(data / name, photometry=photometry)["z_phot"] for name in sources)
    assert np.isfinite(first).sum() > 100
    np.testing.assert_array_equal(first, second)


def test_a_votable_keeps_its_other_content(tmp_path):
    (tmp_path / "a.xml").write_text("""<?xml version="1.0"?>
<VOTABLE version="1.2" xmlns="http://www.ivoa.net/xml/VOTable/v1.2"><RESOURCE type="results">
<INFO name="QUERY_STATUS" value="OK"/><TABLE>
<FIELD name="type" ID="c0" datatype="char" arraysize="*"/>
<FIELD name="g" ID="c1" datatype="double" ucd="phot.mag"/>
<FIELD name="r" datatype="double" precision="1"/><FIELD name="i" datatype="float"/><DATA><TABLEDATA>
<TR><TD>EXP</TD><TD>21</TD><TD>20.125</TD><TD>19.5</TD></TR><TR><TD>DEV</TD><TD/><TD>20</TD><TD>19.5</TD></TR>
</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>""")
    annotate(tmp_path / "a.xml", REDSHIFT, tmp_path / "b.xml", where="type != 'PSF'")
    document = votable.parse(tmp_path / "b.xml", verify="exception")
    table = document.get_first_table().to_table(use_names_over_ids=True)
    assert document.resources[0].infos[0].value == "OK" and table["g"].meta["ucd"] == "phot.mag"
    assert (list(table["type"]), table["r"][0], list(table["z_phot_flag"])) == (
        ["EXP", "DEV"],
        20.125,
        [0, 1],
    )
    annotate(tmp_path / "a.xml", REDSHIFT, tmp_path / "b.fits")
    assert list(fitsio.read(tmp_path / "b.fits")["type"]) == ["EXP", "DEV"]


@pytest.mark.parametrize(
    ("extra", "name", "message"),
    [
        ({}, "a.xlsx", "cannot tell which format"),
        ({}, "a.parquet.gz", "leave .gz out"),
        ({"x": ["Andrómeda"] * ROWS}, "a.fits", "column x holds text that is not ASCII"),
        ({"x": [np.arange(n % 3) for n in range(ROWS)]}, "a.csv", "column x holds lists"),
        ({"x": np.full(ROWS, 2**63, np.uint64)}, "a.vot", "column x holds integers beyond"),
        ({"x": np.full(ROWS, 1j)}, "a.parquet", "as Parquet"),
        ({f"x{n}": IDS for n in range(999)}, "a.fits", "FITS holds 999"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, extra, name, message):
    with pytest.raises(InputError, match=message):
        annotate(GALAXIES | extra, REDSHIFT, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [*SUFFIXES, "csv.gz"])
@pytest.mark.parametrize("fault", ["missing", "directory", "empty", "truncated", "noise"])
def test_a_bad_file_gets_one_line(tmp_path, suffix, fault):
    source = tmp_path / f"a.{suffix}"
    write_table(awkward(), source)
    whole = source.read_bytes()
    source.unlink()
    if fault == "directory":
        source.mkdir()
    elif fault != "missing":
        cut = whole[: whole.find(b"1237648720693756018") if suffix in SUFFIXES[1:5] else len(whole) // 2]
        source.write_bytes(
            {"empty": b"", "truncated": cut, "noise": np.random.default_rng(0).bytes(9000)}[fault]
        )
    with pytest.raises(InputError, match=source.name) as refusal:
        REDSHIFT.predict(source)
    assert "\n" not in str(refusal.value)
