"""Every kind of FITS column: carried through unchanged, and read rightly as an input."""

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
    complaints,
    magnitudes,
    ragged,
    save,
    split,
    table_hdu,
    use_small_blocks,
)
from hypothesis import given
from hypothesis import strategies as st

from annotator import Photometry
from annotator.errors import InputError
from annotator.tables.fits.reading import open_fits
from annotator.tables.inputs import Input

TYPES = {"B": "u1", "I": "i2", "J": "i4", "K": "i8", "E": "f4", "D": "f8", "C": "c8", "M": "c16"}


def filler(number, code, repeat, rows):
    values = np.random.default_rng(number).integers(65, 91, (rows, repeat))
    if code == "X":
        stored = np.packbits(values % 2, axis=1)
    elif code == "L":
        stored = np.array([0, ord("T"), ord("F")], "u1")[values % 3]
    else:
        stored = values.astype(TYPES.get(code, "u1"))
    return Col(f"c{number}", f"{repeat}{code}", stored)


def selected(tmp_path, column, where):
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu([column, *magnitudes(len(column.stored))]))
    return np.flatnonzero(
        fitsio.read(annotated(source, where=where), columns=NEW)["z_phot_flag"] == 0
    ).tolist()


@given(
    forms=st.lists(
        st.tuples(st.sampled_from("XLABIJKEDCM"), st.sampled_from([0, 1, 1, 2, 3, 11])), max_size=8
    ),
    rows=st.sampled_from([1, 2, 37, 160]),
    heap=st.sampled_from([None, ("P", 0), ("P", 7), ("Q", 2880)]),
    order=st.randoms(),
    suffixes=st.tuples(*[st.sampled_from(["fits", "fits.gz"])] * 2),
    jobs=st.integers(1, 3),
)
def test_any_layout(tmp_path_factory, forms, rows, heap, order, suffixes, jobs):
    columns = magnitudes(rows) + [filler(number, *form, rows) for number, form in enumerate(forms)]
    column, heap_bytes, arrays = ragged(rows, heap[0]) if heap else (None, b"", None)
    columns += [column] * bool(heap)
    order.shuffle(columns)
    sums = [("CHECKSUM", "0" * 16), ("DATASUM", "1")]
    table = table_hdu(columns, heap=heap_bytes, gap=heap[1] if heap else 0, cards=sums)
    later = table_hdu([Col("x", "J", np.arange(3, dtype="i4"))])
    source = save(tmp_path_factory.mktemp("layout") / f"in.{suffixes[0]}", PRIMARY, table, later)
    keep = order.sample(columns, order.randint(1, len(columns)))
    with pytest.MonkeyPatch.context() as patch:
        use_small_blocks(patch, 100)
        outputs = [
            (annotated(source, f"all.{suffixes[1]}", jobs=jobs), columns),
            (annotated(source, f"some.{suffixes[1]}", jobs=jobs, keep=[c.name for c in keep]), keep),
        ]
    for output, kept in outputs:
        assert not complaints(output)
        _, _, new_rows, _, after = split(output, 1)
        assert after == later
        np.testing.assert_array_equal(new_rows[:, :-10], np.hstack([c.bytes for c in kept]))
        with fitsio.FITS(output) as hdus:
            hdus[1].verify_checksum()
            assert hdus[1].get_colnames() == [c.name for c in kept] + NEW
            truth = planted.true_redshift(planted.galaxies(rows))
            np.testing.assert_allclose(hdus[1].read_column("z_phot"), truth, atol=1e-6)
            if "ragged" in hdus[1].get_colnames():
                found = hdus[1].read_column("ragged", vstorage="object")
                assert [array.tolist() for array in found] == [array.tolist() for array in arrays]


@pytest.mark.parametrize("gap", [0, 13])
def test_variable_length_columns(tmp_path, gap):
    column, heap, arrays = ragged(9)
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu([column, *magnitudes(9)], heap=heap, gap=gap))
    output = annotated(source)
    check(source, output)
    assert [found.tolist() for found in fits.getdata(output)["ragged"]] == [
        array.tolist() for array in arrays
    ]


@pytest.mark.parametrize("name", ["out.fits", "out.fits.gz"])
@pytest.mark.parametrize("rows", [0, 1])
def test_no_rows_and_one_row(tmp_path, rows, name):
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu(magnitudes(rows)))
    output = annotated(source, name)
    assert not complaints(output)
    assert fitsio.FITS(output)[1].get_nrows() == rows
    truth = planted.true_redshift(planted.galaxies(rows))
    np.testing.assert_allclose(Table.read(output)["z_phot"], truth, atol=1e-6)
    np.testing.assert_allclose(planted.REDSHIFT.predict(source)["z_phot"], truth, atol=1e-6)


def test_scaled_magnitudes_with_nulls(tmp_path):
    stored = {band: np.round((values - 20) * 1000) for band, values in planted.galaxies(6).items()}
    # Read as a number, this null would be a plausible magnitude.
    stored["g"][2] = null = int(stored["r"][2]) + 1000
    keywords = {"TSCAL": 0.001, "TZERO": 20, "TNULL": null}
    columns = [Col(band, "I", stored[band].astype("i2"), keywords) for band in "gri"]
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu(columns))
    truth = planted.true_redshift({band: stored[band].astype(float) / 1000 + 20 for band in "gri"})
    truth[2] = np.nan
    check(source, annotated(source), truth=truth)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "i8"])
def test_integers_compare_digit_for_digit(tmp_path, dtype):
    top = np.iinfo(dtype).max
    source = tmp_path / "in.fits"
    Table(planted.galaxies(3) | {"id": np.array([1, top - 1, top], dtype)}).write(source)
    truth = planted.true_redshift(planted.galaxies(3)) * [np.nan, 1, np.nan]
    check(source, annotated(source, where=f"id == {top - 1}"), truth=truth)


def test_signed_bytes(tmp_path):
    assert selected(
        tmp_path, Col("n", "B", np.array([0, 127, 128, 255], "u1"), {"TZERO": -128}), "n < 0"
    ) == [0, 1]


@pytest.mark.parametrize("null", [32767, 65535])
def test_null_of_an_unsigned_column_as_stored_or_as_astropy_writes_it(tmp_path, null):
    column = Col("n", "I", np.array([0, 32767], "i2"), {"TZERO": 32768, "TNULL": null})
    assert selected(tmp_path, column, "n > 5") == [0]


def test_a_null_logical_is_neither_true_nor_false(tmp_path):
    column = Col("good", "L", np.array([b"T", b"F", b"\0"]))
    assert selected(tmp_path, column, "good") == [0]
    assert selected(tmp_path, column, "good == False") == [1]


def test_bits_count_from_the_most_significant(tmp_path):
    column = Col("bits", "11X", np.array([[0x80, 0], [0x01, 0], [0, 0x20]], "u1"))
    assert [selected(tmp_path, column, f"bits[{bit}]") for bit in (0, 7, 10)] == [[0], [1], [2]]


def test_strings_end_at_nul_and_ignore_trailing_blanks(tmp_path):
    column = Col("type", "6A", np.array([b"EXP   ", b"EXP\0ab", b"EXPO", b" EXP", b"\0EXP"], "S6"))
    assert selected(tmp_path, column, "type == 'EXP'") == [0, 1]


def test_an_element_of_an_array_of_strings(tmp_path):
    column = Col("tags", "6A", np.array([b"abcdef", b"defabc"]), {"TDIM": "(3,2)"})
    assert selected(tmp_path, column, "tags[1] == 'abc'") == [1]


def test_elements_of_a_tdim_column_follow_astropys_flattened_order(tmp_path):
    galaxies = planted.galaxies(4)
    cube = np.zeros((4, 2, 3), "f4")
    cube[:, 1] = np.transpose([galaxies[band] for band in "gri"])
    source = tmp_path / "in.fits"
    Table({"mag": cube}).write(source)
    assert fits.getval(source, "TDIM1", 1) == "(3,2)"
    check(source, annotated(source, photometry=Photometry(bands="g,r,i", mag="mag[3],mag[4],mag[5]")))


def test_columns_without_names_go_by_number(tmp_path):
    columns = [Col(None, "1E", column.stored) for column in magnitudes(3)]
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu(columns))
    output = annotated(source, photometry=Photometry(bands="g,r,i", mag="col1,col2,col3"))
    assert complaints(output) <= complaints(source)
    found = split(output, 1)[2][:, 12:16].copy().view(">f4")[:, 0]
    np.testing.assert_allclose(found, planted.true_redshift(planted.galaxies(3)), atol=1e-6)


@pytest.mark.parametrize("form", [("C", 1), ("E", 0), ("A", 4)])
def test_a_column_without_numbers_is_no_magnitude(tmp_path, form):
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu([filler(1, *form, 2), *magnitudes(2)]))
    with pytest.raises(InputError, match=r"column c1 .* needs numbers"):
        annotated(source, photometry=Photometry(bands="g,r,i", mag="c1,r,i"))


def test_blocks_of_wide_rows_are_sized_in_bytes(tmp_path):
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu([filler(1, "B", 1_500_001, 5), *magnitudes(5)]))
    (table,) = open_fits(source, None)
    assert [len(block[0]) for block in table.blocks([Input("g")])] == [2, 2, 1]
    check(source, annotated(source))


def test_past_999_columns_keep_is_the_remedy(tmp_path):
    columns = magnitudes(2) + [filler(number, "B", 1, 2) for number in range(994)]
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu(columns))
    with pytest.raises(InputError, match=r"1000 columns.*--keep"):
        annotated(source)
    assert fits.getdata(annotated(source, keep=["c993"])).names == ["c993", *NEW]
    source = save(tmp_path / "in.fits", PRIMARY, table_hdu(columns[:-1]))
    check(source, annotated(source))


def ascii_table(tmp_path, g, null=None):
    columns = [
        Col("name", "A4", np.array([f"n{row:<3}" for row in range(len(g))], "S4")),
        Col("g", "F9.3", np.array([text.rjust(9) for text in g], "S9"), {"TNULL": null}),
        Col("r", "D10.3", np.array([" 2.000D+01"] * len(g), "S10")),
        Col("i", "I4", np.array([" 195"] * len(g), "S4"), {"TSCAL": 0.1}),
    ]
    sums = [("CHECKSUM", "0" * 16), ("DATASUM", "1")]
    return save(tmp_path / "in.fits", PRIMARY, table_hdu(columns, kind="TABLE", cards=sums))


def test_an_ascii_table_stays_one(tmp_path):
    source = ascii_table(tmp_path, ["21.250", "2.1E1", "-99.0", ""])
    truth = planted.true_redshift({"g": [21.25, 21, np.nan, np.nan], "r": 20, "i": 19.5})
    for keep in (None, ["r", "name"]):
        output = annotated(source, keep=keep)
        assert not complaints(output)
        table = fits.getdata(output)
        assert Table.read(output)["z_phot"].mask.tolist() == [False, False, True, True]
        np.testing.assert_array_equal(table["z_phot"].astype("f4"), truth.astype("f4"))
        assert table["z_phot_flag"].tolist() == [0, 0, 1, 1]
        assert (list(table["name"]), list(table["r"])) == (["n0", "n1", "n2", "n3"], [20] * 4)
        # fitsio knows no nulls in an ASCII table, and must not find a redshift of 0 there.
        np.testing.assert_allclose(fitsio.read(output)["z_phot"], [*truth[:2], -99, -99], atol=1e-6)
    np.testing.assert_array_equal(split(annotated(source), 1)[2][:, :27], split(source, 1)[2])


def test_ascii_numbers_follow_fortran(tmp_path):
    (table,) = open_fits(
        ascii_table(tmp_path, ["21250", "2.15+1", "-2.5d-1", "*******", "+3.", "9.9"], null="      9.9"), None
    )
    ((values,),) = table.blocks([Input("g")])
    np.testing.assert_allclose(values, [21.25, 21.5, -0.25, np.nan, 3, np.nan])
