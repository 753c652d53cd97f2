"""Header cards: the input's kept, columns renumbered by --keep, and the record of the formulas."""

from dataclasses import replace

import fitsio
import numpy as np
import planted
import pytest
from astropy.io import fits
from astropy.table import Column, Table
from astropy.time import Time
from fits_files import (
    NEW,
    PRIMARY,
    Col,
    annotated,
    check,
    complaints,
    magnitudes,
    ragged,
    save,
    table_hdu,
)
from hypothesis import example, given
from hypothesis import strategies as st

from annotator.errors import InputError
from annotator.tables.fits.reading import open_fits

BOTH = [planted.REDSHIFT, planted.MASS]


def simple(folder, cards=(), extra=()):
    return save(folder / "in.fits", PRIMARY, table_hdu([*magnitudes(4), *extra], cards=cards))


def test_cards_that_break_the_standard_are_kept(tmp_path):
    cards = [
        b"seeing  = 0.8 arcsec",
        b"OBSERVER= 'Sim\xf3n' / \xb5m",
        b"HIERARCH ESO DET CHIP = 'a'",
        b"TUNIT1  = mag",
        b"AIRMASS =                  NAN",
        b"NOTE    = 'long &'",
        b"CONTINUE  'text'",
        b"ENDTIME =                    5",
        b"AIRMASS =                  1.2",
        b"",
    ]
    source = simple(tmp_path, cards)
    check(source, annotated(source))
    assert open_fits(source, None)[0].meta["NOTE"] == "long text"


def test_a_leftover_keyword_does_not_scale_a_new_column(tmp_path):
    output = annotated(simple(tmp_path, [("TZERO4", 100), ("TTYPE5", "gone")]))
    table = fitsio.read(output)
    assert table.dtype.names == ("g", "r", "i", *NEW)
    np.testing.assert_allclose(table["z_phot"], planted.true_redshift(table), atol=1e-6)


@pytest.mark.parametrize("keywords", [(), ("DATASUM",), ("CHECKSUM",), ("CHECKSUM", "DATASUM")])
def test_checksums_are_recomputed_where_present(tmp_path, keywords):
    output = annotated(simple(tmp_path, [(keyword, "7") for keyword in keywords]))
    assert not complaints(output)
    assert tuple(key for key in fits.getheader(output, 1) if key.endswith("SUM")) == keywords
    if len(keywords) == 2:
        with fits.open(output) as hdus:
            assert (hdus[1].verify_checksum(), hdus[1].verify_datasum()) == (1, 1)


def test_the_header_records_the_formulas(tmp_path):
    header = fitsio.read_header(annotated(simple(tmp_path), formulas=BOTH, where="r < 22"), 1)
    assert (header["ZFORMULA"], header["ZFORMID"]) == ("planted-z", planted.REDSHIFT.identity)
    assert (header["MSTARH0"], header["MSTAROM"], header["MSTARIMF"]) == (70, 0.3, "chabrier")
    assert header["ANNWHERE"] == "r < 22"
    assert header["ANNCOLS"].split(",") == [*NEW, "log_mstar", "log_mstar_err", "log_mstar_flag"]


@given(st.text(st.sampled_from("ab '&/\\=:1é☉\n"), min_size=1, max_size=200).map(lambda text: f"a{text}b"))
@example("a" * 66 + "''" + "b" * 80)
@example("a" + "'" * 150)
@example("AXIS.1: 1")
@example("a" * 70 + "&")
@example("ends with &")
def test_any_text_can_be_read_back(tmp_path_factory, text):
    mass = replace(planted.MASS, mass=replace(planted.MASS.mass, source=text))
    output = annotated(simple(tmp_path_factory.mktemp("text")), formulas=[planted.REDSHIFT, mass])
    assert not complaints(output)
    for header in (fitsio.read_header(output, 1), fits.getheader(output, 1), open_fits(output, 1)[0].meta):
        assert header["MSTARSRC"].encode().decode("unicode_escape") == text


def test_clashing_names_need_a_prefix(tmp_path):
    source = simple(tmp_path, extra=[Col("Z_PHOT", "E", np.zeros(4, "f4"))])
    with pytest.raises(InputError, match=r"Z_PHOT.*--prefix"):
        annotated(source)
    with pytest.raises(InputError, match="prefix"):
        annotated(source, prefix="x" * 70)


def test_each_annotation_has_its_own_record(tmp_path):
    first = annotated(simple(tmp_path), "first.fits", BOTH, where="r < 22")
    second = annotated(first, "second.fits", replace(planted.REDSHIFT, name="other"), prefix="b_")
    check(first, second)
    header = fits.getheader(second, 1)
    assert (header["ZFORMULA"], header["ANNCOLS"][:7]) == ("planted-z", "z_phot,")
    assert (header["ZFORMUL2"], header["ANNCOLS2"]) == ("other", "b_z_phot,b_z_phot_err,b_z_phot_flag")
    assert "ANNWHER2" not in header

    header = fits.getheader(
        annotated(second, formulas=replace(planted.REDSHIFT, name="third"), keep=["b_z_phot"]), 1
    )
    assert (header["ZFORMULA"], header["ANNCOLS"]) == ("third", ",".join(NEW))
    assert (header["ZFORMUL2"], header["ANNCOLS2"]) == ("other", "b_z_phot")
    assert not {"MFORMULA", "MSTARH0", "ANNWHERE"} & set(header)


def test_keep_renumbers_every_keyword_of_a_column(tmp_path):
    described = {"TUNIT": "s", "TNULL": 7, "TSCAL": 2.0, "TZERO": 1.0, "TDISP": "F8.1", "TDIM": "(1,2)"}
    described |= {
        "TCOMM": "word " * 30 + "end",
        "TUCD": "time",
        "TLMIN": 0,
        "TDMAX": 9,
        "TCTYP": "TIME",
        "1CRVL": 3.0,
    }
    extra = [Col(f"pad{number}", "B", np.zeros(4, "u1"), {"TUNIT": "m"}) for number in range(7)]
    extra.append(Col("n", "2J", np.arange(8, dtype="i4").reshape(4, 2), described))
    cards = [("TP11_2", 0.5), ("TP11_4", 0.25), ("TV11_3", 4.0), ("TEMP4", 280), ("LONGSTRN", "OGIP 1.0")]
    source = simple(tmp_path, cards, extra)
    output = annotated(source, keep=["N", "i", "r"])
    assert complaints(output) <= complaints(source)
    header = fits.getheader(output, 1)
    assert {key: header[f"{key}1"] for key in described} == described
    assert (header["TP1_3"], header["TV1_3"], header["TEMP4"]) == (0.5, 4.0, 280)
    assert [key for key in header if key.startswith(("TUNIT", "TP"))] == ["TUNIT1", "TP1_3"]
    for name in ("n", "i", "r"):
        np.testing.assert_array_equal(fits.getdata(output)[name], fits.getdata(source)[name])


def test_keep_drops_a_heap_that_nothing_uses(tmp_path):
    column, heap, _ = ragged(4)
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu([column, *magnitudes(4)], heap=heap, gap=5))
    output = annotated(source, keep=["g"])
    assert not complaints(output)
    assert fits.getval(output, "PCOUNT", 1) == 0
    assert heap not in output.read_bytes()


def test_astropy_still_reads_a_table_with_its_own_column_list(tmp_path):
    table = Table(planted.galaxies(2))
    table["note"] = Column([1, 2], description="kept in comments", meta={"a": 1})
    table["when"] = Time([59000.0, 59001.0], format="mjd")
    table.write(source := tmp_path / "in.fits")
    assert Table.read(annotated(source))["note"].description == "kept in comments"
    assert Table.read(annotated(source, keep=["g"])).colnames == ["g", *NEW]
