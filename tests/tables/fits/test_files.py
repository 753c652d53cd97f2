"""Whole FITS files: several HDUs, gzip, TOPCAT's FITS-plus, large files and the surveys' own."""

import gzip
import io
import os
import shutil
import subprocess
import zlib

import fitsio
import numpy as np
import planted
import pytest
from astropy.io import fits
from astropy.table import Table
from fits_files import (
    NEW,
    PRIMARY,
    Col,
    annotated,
    check,
    check_bytes,
    complaints,
    contents,
    header,
    magnitudes,
    padded,
    save,
    table_hdu,
    use_small_blocks,
)

from annotator import Photometry
from annotator.errors import InputError
from annotator.tables.fits.reading import open_fits
from annotator.tables.inputs import Input

OTHER = table_hdu([Col("x", "J", np.arange(900, dtype="i4"))], cards=[("EXTNAME", "OTHER")])
IMAGE = np.arange(600, dtype="i4").reshape(20, 30)


def named(name, rows=5):
    return table_hdu(magnitudes(rows), cards=[("EXTNAME", name)])


def written(*hdus):
    fits.HDUList(list(hdus)).writeto(buffer := io.BytesIO(), checksum=True)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["in.fits", "in.fits.gz"])
def test_the_table_with_the_columns_is_chosen_and_the_rest_kept(tmp_path, name):
    images = written(fits.PrimaryHDU(IMAGE), fits.CompImageHDU(IMAGE), fits.ImageHDU(IMAGE))
    source = save(tmp_path / name, images, OTHER, named("OBJECTS"), OTHER.replace(b"OTHER", b"LATER"))
    assert [table.hdu.number for table in open_fits(source, None)] == [3, 4, 5]
    output = annotated(source)
    check(source, output, hdu=4)
    np.testing.assert_array_equal(fits.getdata(output, 1), IMAGE)


def test_random_groups_before_the_table(tmp_path):
    cards = [("SIMPLE", True), ("BITPIX", -32), ("NAXIS", 2), ("NAXIS1", 0), ("NAXIS2", 14)]
    cards += [("GROUPS", True), ("PCOUNT", 1), ("GCOUNT", 50), ("PTYPE1", "U")]
    source = save(tmp_path / "in.fits", header(cards), padded(bytes(4 * 50 * 15)), named("A"))
    check(source, annotated(source))


@pytest.mark.parametrize("name", ["in.fits", "in.fits.gz"])
def test_two_suitable_tables_need_hdu(tmp_path, name):
    source = save(tmp_path / name, PRIMARY, named("NORTH", 100_000), named("SOUTH", 7))
    with pytest.raises(InputError, match=r"NORTH.*SOUTH.*--hdu"):
        annotated(source)
    check(source, annotated(source, hdu=1), hdu=1)
    check(source, annotated(source, hdu="south"), hdu=2)
    for hdu in (0, 3, "EAST"):
        with pytest.raises(InputError, match=r"no table in HDU.*1 \(NORTH\), HDU 2 \(SOUTH\)"):
            annotated(source, hdu=hdu)


def test_a_file_without_a_usable_table(tmp_path):
    with pytest.raises(InputError, match="holds no table"):
        annotated(save(tmp_path / "in.fits", written(fits.PrimaryHDU(), fits.CompImageHDU(IMAGE))))
    with pytest.raises(InputError, match="funpack"):
        annotated(save(tmp_path / "in.fits", PRIMARY, table_hdu(magnitudes(2), cards=[("ZTABLE", True)])))


@pytest.mark.parametrize("name", ["in.fits", "in.fits.gz"])
def test_trailing_bytes_stay_and_missing_padding_is_added(tmp_path, name):
    clean = annotated(save(tmp_path / name, PRIMARY, named("A"))).read_bytes()
    assert annotated(save(tmp_path / name, PRIMARY, named("A"), b"\nend")).read_bytes() == clean + b"\nend"
    assert annotated(save(tmp_path / name, PRIMARY, named("A")[: 2880 + 60])).read_bytes() == clean


def test_the_output_does_not_depend_on_jobs_or_gzip(tmp_path, monkeypatch):
    table = table_hdu([Col("odd", "B", np.zeros(3001, "u1")), *magnitudes(3001)], cards=[("DATASUM", "0")])
    expected = annotated(save(tmp_path / "in.fits", PRIMARY, table, OTHER)).read_bytes()
    use_small_blocks(monkeypatch, 1000)
    for name in ("in.fits", "in.fits.gz"):
        source = save(tmp_path / name, PRIMARY, table, OTHER)
        for output in ("out.fits", "out.fits.gz"):
            assert contents(annotated(source, output, jobs=3)) == expected
    unpacker = zlib.decompressobj(31)
    assert unpacker.decompress((tmp_path / "out.fits.gz").read_bytes()) == expected, "one member holds it all"


def test_a_long_header_with_a_checksum_is_gzipped_rightly(tmp_path):
    cards = [("CHECKSUM", "0"), ("DATASUM", "0")] + [("HISTORY", "step")] * 1000
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu(magnitudes(3), cards=cards))
    output = annotated(source, "out.fits.gz")
    check(source, output)
    fitsio.FITS(output)[1].verify_checksum()


def test_gzip_in_several_members(tmp_path):
    whole = PRIMARY + OTHER + named("A", 2000)
    source = tmp_path / "in.fits.gz"
    source.write_bytes(b"".join(gzip.compress(whole[at : at + 2880]) for at in range(0, len(whole), 2880)))
    assert annotated(source).read_bytes() == annotated(save(tmp_path / "in.fits", whole)).read_bytes()


def test_a_single_gzipped_table_is_not_unpacked_to_be_found(tmp_path):
    source = save(tmp_path / "in.fits.gz", PRIMARY, named("A", 100_000))
    # Unpacking it would find that the CRC is wrong.
    packed = source.read_bytes()
    source.write_bytes(packed[:-8] + bytes(4) + packed[-4:])
    assert open_fits(source, None)[0].rows == 100_000


def test_a_small_file_starts_no_workers(tmp_path, monkeypatch):
    source = save(tmp_path / "in.fits", PRIMARY, named("A", 1000))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fork", lambda: pytest.fail("a worker was started"))
        output = annotated(source, jobs=8)
    check(source, output)


def test_a_table_past_4_gb(tmp_path):
    size = 2880 * 1_600_000
    with (source := tmp_path / "in.fits").open("wb") as file:
        file.write(header([("SIMPLE", True), ("BITPIX", 8), ("NAXIS", 1), ("NAXIS1", size)]))
        file.seek(size, os.SEEK_CUR)
        file.write(named("A"))
    truth = planted.true_redshift(planted.galaxies(5))
    np.testing.assert_allclose(planted.REDSHIFT.predict(source)["z_phot"], truth, atol=1e-6)


def test_fits_plus_is_read_by_stilts(tmp_path, program):
    def stilts(*words):
        return subprocess.run([program("stilts"), *words], check=True, capture_output=True, text=True).stdout

    Table({"x": [1, 2]}).write(tmp_path / "first.fits")
    Table(planted.galaxies(3)).write(tmp_path / "second.fits")
    source = tmp_path / "plus.fits"
    describe = "icmd2=colmeta -desc 'a <red> band' -ucd phot.mag r"
    inputs = [f"in1={tmp_path / 'first.fits'}", f"in2={tmp_path / 'second.fits'}"]
    stilts("tmultin", "nin=2", *inputs, describe, f"out={source}", "ofmt=fits-plus")
    for keep in (None, ["r", "g"]):
        output = annotated(source, keep=keep)
        assert complaints(output) <= complaints(source)
        text = stilts("tcopy", f"in={output}#2", "ifmt=fits-plus", "ofmt=votable")
        table = Table.read(io.BytesIO(text.encode()), format="votable")
        assert table.colnames == [*(keep or planted.galaxies(0)), *NEW]
        assert (table["r"].description, table["z_phot"].description) == (
            "a <red> band",
            "photometric redshift",
        )
        np.testing.assert_allclose(table["z_phot"], planted.true_redshift(planted.galaxies(3)), atol=1e-6)
        assert fits.getdata(output, 1)["x"].tolist() == [1, 2]


@pytest.mark.parametrize("text", [b"<VOTABLE><TABLE><FIELD name='g'/></TABLE></VOTABLE>", b"<VOTABLE"])
def test_a_votable_that_is_already_wrong_stays(tmp_path, text):
    cards = [("SIMPLE", True), ("BITPIX", 8), ("NAXIS", 1), ("NAXIS1", len(text)), ("VOTMETA", True)]
    source = save(tmp_path / "in.fits", header(cards), padded(text), named("A"))
    check(source, annotated(source))


@pytest.mark.parametrize(
    ("name", "hdu", "photometry"),
    [
        ("photoObj-001000-1-0100.fits", 1, {"bands": "u,g,r,i,z", "mag": "MODELMAG[{index}]"}),
        (
            "sweep-310m005-320p000.fits",
            1,
            {"bands": "g,r,i", "flux": "FLUX_G,FLUX_R,FLUX_Z", "zeropoint": 22.5},
        ),
        ("tractor-3301m002.fits", 1, {"bands": "g,r,i", "flux": "flux_g,flux_r,flux_z", "zeropoint": 22.5}),
        ("DECam_00241238_01_cat.fits", 2, {"bands": "g,r,i", "mag": "MAG_APER[2],MAG_APER[3],MAG_APER[4]"}),
        ("boss_dr10_0.fits.gz", 1, {"bands": "g,r,i", "mag": "MAG_{band}"}),
    ],
)
def test_files_as_surveys_ship_them(tmp_path, data, name, hdu, photometry):
    source = tmp_path / name
    shutil.copyfile(data / "survey_files" / name, source)
    options = {"photometry": Photometry(**photometry)}
    output = annotated(source, **options)
    check_bytes(source, output, hdu)
    assert complaints(output) <= complaints(source)
    reference = fitsio.read(source, ext=hdu)
    expected = planted.REDSHIFT.predict(reference, **options)["z_phot"]
    assert np.isfinite(expected).any()
    np.testing.assert_array_equal(fitsio.read(output, ext=hdu)["z_phot"], expected)

    (table,) = open_fits(source, hdu)
    numbers = [column for column in table.columns if column.kind == "number"]
    inputs = [Input(column.name, column.length and column.length - 1) for column in numbers]
    for item, values in zip(inputs, next(table.blocks(inputs)), strict=True):
        np.testing.assert_array_equal(values, reference[item.column].reshape(len(values), -1)[:, -1])
