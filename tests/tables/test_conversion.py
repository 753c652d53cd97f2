"""Random typed tables through every pair of formats, written and read back by other libraries."""

import csv
import math
import tracemalloc

import fitsio
import h5py
import numpy as np
import planted
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits, votable
from astropy.table import Column, MaskedColumn, Table
from planted import REDSHIFT

from annotator import InputError, annotate
from annotator.catalogue.annotation import Annotation
from annotator.tables import hdf5, memory, parquet
from annotator.tables.fits import reading
from annotator.tables.formats import FORMATS, open_tables, write_table
from annotator.tables.text import lines
from annotator.tables.whole import limits

SUFFIXES = [kind.suffixes[0] for kind in FORMATS]
DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": " "}
FLAT = (*DELIMITERS, ".tbl", ".mrt")
ASTROPY = {".ecsv": "ascii.ecsv", ".tbl": "ascii.ipac", ".mrt": "ascii.mrt"}
ROWS = 40
GALAXIES = {band: planted.galaxies(ROWS)[band].astype(float).round(3) for band in "gri"}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_BYTES", 1)
    monkeypatch.setattr(hdf5, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(reading, "MAX_BLOCK_BYTES", 3000)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(memory, "_BATCH_ROWS", 16)


def random_table(rng, suffix):
    """Columns of types that the format holds. Nulls and long strings may first appear in a late batch."""

    def integers(dtype, *shape):
        return rng.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, (ROWS, *shape), dtype)

    def with_nulls(values):
        null = rng.random(values.shape) < 0.3
        null[: rng.integers(1, ROWS - 1)], null[-1] = False, True
        return MaskedColumn(
            values, mask=null, fill_value=np.iinfo(values.dtype).min if values.dtype.kind == "i" else None
        )

    letters = list("ab0 ,;\"'#" if suffix != ".mrt" else "ab0,;")
    words = ["x" + "".join(rng.choice(letters, rng.integers(row // 3 + 1))) + "y" for row in range(ROWS)]
    columns = {
        "id": integers("i8"),
        "n": with_nulls(integers(rng.choice(["i2", "i4", "i8"]))),
        "x": with_nulls(rng.normal(size=ROWS).round(6)),
        "code": [f"{n:05}" for n in rng.integers(1000, size=ROWS)],
        "words": with_nulls(np.array(words)),
        "late": [*map(str, range(ROWS - 1)), "J1"],
    }
    if suffix not in (".tbl", ".mrt"):
        columns["far"] = rng.normal(size=ROWS) * 10.0 ** rng.integers(-200, 200, ROWS)
        columns["good"] = rng.random(ROWS) < 0.5
        columns["byte"] = integers("u1")
    if suffix not in FLAT:
        columns["single"] = with_nulls(rng.normal(size=ROWS).astype("f4"))
        columns["vector"] = rng.normal(size=(ROWS, 3)).astype("f4")
    if suffix not in (*FLAT, ".vot"):
        columns["grid"] = integers("i4", 2, 3)
        columns["unsigned"] = integers(rng.choice(["u2", "u4"]))
        columns["gaps"] = with_nulls(integers("i2", 2))
    if suffix in (".ecsv", ".hdf5", ".parquet", ".vot"):
        columns["maybe"] = with_nulls(rng.random(ROWS) < 0.5)
    return Table(GALAXIES | columns)


def as_arrow(column):
    array = pa.array(np.asarray(column).ravel(), mask=np.ma.getmaskarray(column).ravel())
    for length in reversed(column.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, length)
    return array


def write_elsewhere(table, path):
    if path.suffix in (".fits", ".vot") and "words" in table.colnames:  # where a null string is an empty one
        table = Table(dict(table.items()) | {"words": table["words"].filled("")})
    if path.suffix == ".parquet":
        pq.write_table(pa.table({name: as_arrow(column) for name, column in table.items()}), path)
    elif path.suffix in DELIMITERS:
        with path.open("w", newline="") as stream:
            quoting = csv.QUOTE_ALL if path.suffix == ".txt" else csv.QUOTE_MINIMAL
            writer = csv.writer(stream, delimiter=DELIMITERS[path.suffix], quoting=quoting)
            writer.writerows([table.colnames, *zip(*(c.tolist() for c in table.itercols()), strict=True)])
    elif path.suffix == ".hdf5":
        table.write(path, path="t", serialize_meta=True)
    elif path.suffix == ".vot":
        votable.from_table(table).to_xml(str(path), tabledata_format="binary2")
    else:
        table.write(path, format=ASTROPY.get(path.suffix))


def read_elsewhere(path):
    """Columns as lists."""
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict()
    if path.suffix in DELIMITERS:
        with path.open(newline="") as stream:
            names, *rows = csv.reader(stream, delimiter=DELIMITERS[path.suffix])
        return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    if path.suffix == ".vot":
        table = votable.parse_single_table(path, verify="exception").to_table(use_names_over_ids=True)
    else:
        table = Table.read(path, format=ASTROPY.get(path.suffix))
    table.convert_bytestring_to_unicode()
    return {name: column.tolist() for name, column in table.items()}


def like(found, dtype):
    """A cell as a value of the type that it had, with None for null."""
    if isinstance(found, list):
        return [like(part, dtype) for part in found]
    if found in (None, "") or (dtype.kind == "f" and math.isnan(float(found))):
        return None
    if dtype.kind == "b":
        return {"true": True, "1": True, "false": False, "0": False}[str(found).lower()]
    assert dtype.kind == "f" or not isinstance(found, float)
    assert dtype.kind != "U" or isinstance(found, str)
    return dtype.type(found).item() if dtype.kind != "U" else found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("new", SUFFIXES)
@pytest.mark.parametrize("old", SUFFIXES)
def test_no_cell_changes(tmp_path, old, new):
    table = random_table(np.random.default_rng(list((old + new).encode())), old)
    if new == ".mrt":  # it has no room for hundreds of digits
        table.remove_columns({"far"} & set(table.colnames))
    write_elsewhere(table, tmp_path / f"a{old}")
    summary = annotate(tmp_path / f"a{old}", REDSHIFT, tmp_path / f"b{new}")
    found = read_elsewhere(tmp_path / f"b{new}")
    assert summary.tally.rows == ROWS
    np.testing.assert_allclose(np.array(found["z_phot"], float), planted.true_redshift(GALAXIES), rtol=2e-6)
    for name, column in table.items():
        if column.ndim > 1 and new in FLAT:
            column = column.reshape(ROWS, -1)
            parts = (
                found[f"{name}_{index}" if new == ".tbl" else f"{name}[{index}]"]
                for index in range(column.shape[1])
            )
            found[name] = list(map(list, zip(*parts, strict=True)))
        assert like(found[name], column.dtype) == column.tolist(), name


def converted(tmp_path, columns, suffix, **options):
    """The output for a Parquet file with these columns besides the galaxies'."""
    pq.write_table(pa.table(GALAXIES | columns), tmp_path / "a.parquet")
    annotate(tmp_path / "a.parquet", REDSHIFT, tmp_path / f"b{suffix}", **options)
    return tmp_path / f"b{suffix}"


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4"])
def test_a_null_has_room_among_integers_of_the_whole_range(tmp_path, dtype):
    values = [np.iinfo(dtype).max] * (ROWS - 2) + [np.iinfo(dtype).min, None]
    assert Table.read(converted(tmp_path, {"n": pa.array(values, dtype)}, ".fits"))["n"].tolist() == values


@pytest.mark.parametrize("suffix", [".fits", ".hdf5", ".ecsv", ".csv"])
def test_identifiers_of_64_bits_times_and_decimals(tmp_path, suffix):
    columns = {
        "id": pa.array([2**64 - 1 - row for row in range(ROWS)], "u8"),
        "day": pa.array([0] * ROWS, pa.date32()),
        "long": pa.array(["0.12345678901234567891"] * ROWS).cast(pa.decimal128(22, 20)),
        "kind": pa.array(["EXP"] * ROWS).dictionary_encode(),
    }
    found = read_elsewhere(converted(tmp_path, columns, suffix))
    expected = [str(2**64 - 1), "1970-01-01", "0.12345678901234567891", "EXP"]
    assert [str(found[name][0]) for name in columns] == expected


@pytest.mark.parametrize("suffix", [".fits", ".fits.gz", ".hdf5", ".ecsv", ".vot"])
def test_lists_of_varying_length_go_there_and_back(tmp_path, suffix):
    lists = [[row] * (2 if row < 30 else row % 4) for row in range(ROWS)]
    write_table(GALAXIES | {"v": [np.array(cell, "i4") for cell in lists]}, tmp_path / f"a{suffix}")
    if suffix == ".hdf5":
        with h5py.File(tmp_path / "a.hdf5") as file:
            assert [list(cell) for cell in file["data"]["v"]] == lists
    else:
        assert [list(cell) for cell in Table.read(tmp_path / f"a{suffix}")["v"]] == lists
    annotate(tmp_path / f"a{suffix}", REDSHIFT, tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet")["v"].to_pylist() == lists


def test_scaled_lists_null_logicals_and_bits_of_fits(tmp_path):
    lists = np.fromiter((np.arange(row % 5, dtype="i4") for row in range(ROWS)), object)
    bits = np.arange(ROWS * 11).reshape(ROWS, 11) % 3 == 0
    extra = [("ok", "L", np.ones(ROWS, bool)), ("v", "PJ()", lists), ("bits", "11X", bits)]
    columns = [
        fits.Column(n, form, array=a) for n, form, a in [*extra, *((b, "D", GALAXIES[b]) for b in "gri")]
    ]
    fits.BinTableHDU.from_columns(columns).writeto(source := tmp_path / "a.fits")
    with fitsio.FITS(source, "rw") as file:
        file[1].write_key("TZERO2", 100)
        start = file[1].get_offsets()["data_start"]
    with source.open("r+b") as stream:
        stream.seek(start)
        stream.write(b"\0")
    for suffix in (".parquet", ".ecsv", ".vot"):
        annotate(source, REDSHIFT, tmp_path / f"b{suffix}")
        found = read_elsewhere(tmp_path / f"b{suffix}")
        assert [list(cell) for cell in found["v"]] == [list(cell + 100) for cell in lists]
        assert found["ok"][:2] == [None, True] and found["bits"] == bits.tolist()
    assert list(fitsio.read(source, vstorage="object")["v"][4]) == [100, 101, 102, 103]


def test_a_missing_result_is_null_in_parquet(tmp_path):
    gappy = GALAXIES | {"g": np.where(np.arange(ROWS) == 3, np.nan, GALAXIES["g"])}
    for suffix, nulls in ((".parquet", 0), (".ecsv", 0), (".fits", 1), (".hdf5", 1), (".csv", 1)):
        write_elsewhere(Table(gappy), tmp_path / f"a{suffix}")
        annotate(tmp_path / f"a{suffix}", REDSHIFT, tmp_path / "b.parquet", overwrite=True)
        found = pq.read_table(tmp_path / "b.parquet")
        assert [found[name].null_count for name in ("g", "z_phot", "z_phot_err")] == [nulls, 1, 1]


@pytest.mark.parametrize(
    ("late", "kind"),
    [("1.5", "double"), ("007", "string"), ("0x1F", "string"), (str(2**63), "uint64"), ("INDEF", "int64")],
)
def test_the_last_row_of_text_settles_a_type(tmp_path, late, kind):
    cells = [*map(str, range(900)), late]
    (tmp_path / "a.csv").write_text("id,g,r,i\n" + "".join(f"{cell},21.5,20,19.5\n" for cell in cells))
    done = []
    annotate(tmp_path / "a.csv", REDSHIFT, tmp_path / "b.parquet", progress=lambda rows, _: done.append(rows))
    found = pq.read_table(tmp_path / "b.parquet")["id"]
    assert str(found.type) == kind and sum(done) == len(found) == 901
    assert str(found[-1].as_py()) == late.replace("INDEF", "None")


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5"] * 900 + [str(10**17 + 1)],
        [str(10**17 + 1)] * 900 + ["1.5"],
        ["1.5"] * 900 + ["-01.5"],
        [f"{10**17 + 1}.0"],
    ],
)
def test_text_that_a_float_would_change_stays_text(tmp_path, cells):
    (tmp_path / "a.csv").write_text("id,g,r,i\n" + "".join(f"{cell},21.5,20,19.5\n" for cell in cells))
    annotate(tmp_path / "a.csv", REDSHIFT, tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet")["id"].to_pylist() == cells


@pytest.mark.parametrize("suffix", [".fits", ".hdf5", ".ecsv", ".csv", ".parquet"])
def test_rows_are_computed_a_batch_at_a_time(tmp_path, monkeypatch, suffix):
    sizes, compute = [], Annotation.compute
    monkeypatch.setattr(
        Annotation, "compute", lambda self, block: sizes.append(len(block[0])) or compute(self, block)
    )
    write_table({band: np.tile(values, 25) for band, values in GALAXIES.items()}, tmp_path / f"a{suffix}")
    annotate(tmp_path / f"a{suffix}", REDSHIFT, tmp_path / ("b.hdf5" if suffix != ".hdf5" else "b.fits"))
    assert sum(sizes) == 1000 and max(sizes) < 200


@pytest.mark.parametrize("keep", [None, ["g"]])
@pytest.mark.parametrize("old", [".fits", ".ecsv", ".vot", ".hdf5", ".parquet", ".tbl"])
def test_units_and_keywords_survive(tmp_path, old, keep):
    keywords = {"ZFORM": 2.5, "MSTARMIN": 9, "SURVEY": "ours", "a_long_keyword": "kept"}
    table = Table(GALAXIES | {"g": Column(GALAXIES["g"], unit="mag")}, meta=keywords)
    if old in (".vot", ".tbl"):
        write_table(table, tmp_path / f"a{old}")
    else:
        table.write(tmp_path / f"a{old}", **{"path": "t", "serialize_meta": True} if old == ".hdf5" else {})
    for new in {old, ".fits", ".parquet"}:
        annotate(tmp_path / f"a{old}", REDSHIFT, tmp_path / f"b{new}", keep=keep)
        [found] = open_tables(tmp_path / f"b{new}")
        assert found.columns[0].unit == "mag" and keywords.items() <= found.meta.items()
    assert fitsio.read_header(tmp_path / "b.fits", 1)["ZFORM"] == 2.5


@pytest.mark.parametrize("suffix", [".vot", ".tbl", ".mrt"])
def test_formats_that_are_held_whole_have_a_limit(tmp_path, monkeypatch, suffix):
    write_table(GALAXIES, tmp_path / f"a{suffix}")
    monkeypatch.setattr(limits, "MAX_BYTES", 500)
    monkeypatch.setattr(limits, "MAX_VALUES", 100)
    with pytest.raises(InputError, match="is read whole"):
        REDSHIFT.predict(tmp_path / f"a{suffix}")
    with pytest.raises(InputError, match="over 100 values"):
        annotate(GALAXIES, REDSHIFT, tmp_path / f"b{suffix}")


@pytest.mark.parametrize(
    ("values", "suffix"),
    [
        (pa.array([{"a": 1}] * ROWS), ".fits"),
        (pa.array([b"\xff"] * ROWS), ".hdf5"),
        (pa.array([2**63, None] * (ROWS // 2), "u8"), ".fits"),
        (pa.array([[1, None], [1]] * (ROWS // 2)), ".hdf5"),
        (pa.array(["two\nlines"] * ROWS), ".fits"),
        (pa.array(["null", "x"] * (ROWS // 2)), ".tbl"),
    ],
)
def test_a_column_that_would_change_is_refused_by_name(tmp_path, values, suffix):
    with pytest.raises(InputError, match="column odd holds"):
        converted(tmp_path, {"odd": values}, suffix)
    assert converted(tmp_path, {"odd": values}, suffix, keep=["g"]).exists()


def test_ecsv_with_commas_masks_and_a_row_of_nulls(tmp_path):
    first = np.arange(ROWS) == 0
    table = Table({name: MaskedColumn(values, mask=first) for name, values in GALAXIES.items()})
    for method in ("null_value", "data_mask"):
        table.write(tmp_path / "a.ecsv", delimiter=",", serialize_method=method, overwrite=True)
        for name in ("b.ecsv", "b.fits"):
            annotate(tmp_path / "a.ecsv", REDSHIFT, tmp_path / name, keep=["g"], overwrite=True)
            found = Table.read(tmp_path / name)
            assert found["g"].tolist() == table["g"].tolist() and list(found["z_phot_flag"]) == list(first)


def test_units_are_written_as_fits_spells_them(tmp_path):
    write_table(Table({"flux": Column([1.0], unit="1e-17 W / m2")}), tmp_path / "a.fits")
    assert fitsio.read_header(tmp_path / "a.fits", 1)["TUNIT1"] == "10**-17 W m-2"


def test_one_long_cell_does_not_pad_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1 << 20)
    (tmp_path / "a.csv").write_text(
        "g,r,i,note\n" + "21.5,20,19.5,a\n" * 20_000 + "21.5,20,19.5," + "x" * 5000
    )
    tracemalloc.start()
    annotate(tmp_path / "a.csv", REDSHIFT, tmp_path / "b.parquet", where="note == 'a'")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 and len(pq.read_table(tmp_path / "b.parquet")["note"][-1].as_py()) == 5000
