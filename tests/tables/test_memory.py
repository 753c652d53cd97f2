from decimal import Decimal

import numpy as np
import pandas as pd
import planted
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked
from planted import REDSHIFT

from annotator import InputError, Photometry, annotate
from annotator.tables.inputs import Input
from annotator.tables.memory import MemoryTable

GALAXIES = planted.galaxies(5)
TRUTH = planted.true_redshift(GALAXIES)
GAP = np.arange(5) == 2
KINDS = {
    "dict": dict,
    "lists": lambda columns: {name: values.tolist() for name, values in columns.items()},
    "Table": Table,
    "QTable": lambda columns: QTable({name: values * units.ABmag for name, values in columns.items()}),
    "DataFrame": lambda columns: pd.DataFrame(columns, index=[7, 7, 3, "a", 0][: len(columns["g"])]),
    "nullable": lambda columns: pd.DataFrame(columns).astype("Float64"),
    "arrow": lambda columns: pd.DataFrame(columns).astype("float32[pyarrow]"),
    "structured": lambda columns: Table(columns).as_array(),
    "recarray": lambda columns: Table(columns).as_array().view(np.recarray),
    "masked": lambda columns: Table(columns, masked=True).as_array(),
    "FITS_rec": lambda columns: fits.table_to_hdu(Table(columns)).data,
}


@pytest.mark.parametrize("rows", [5, 0])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_table_comes_back_as_itself(kind, rows):
    table = KINDS[kind]({name: values[:rows] for name, values in GALAXIES.items()})
    result = annotate(table, REDSHIFT)
    assert type(result) is type(table)
    np.testing.assert_allclose(np.asarray(result["z_phot"]), TRUTH[:rows], rtol=1e-6)
    assert list(result["g"]) == list(table["g"])
    assert len(MemoryTable(table).columns) == len(GALAXIES)
    kept = MemoryTable(annotate(table, REDSHIFT, keep=["r"]))
    assert [column.name for column in kept.columns] == ["r", "z_phot", "z_phot_err", "z_phot_flag"]


def with_gap():
    g = GALAXIES["g"]
    objects = [None if gap else float(value) for gap, value in zip(GAP, g, strict=True)]
    yield GALAXIES | {"g": np.ma.array(g, mask=GAP)}
    yield GALAXIES | {"g": objects}
    yield GALAXIES | {"g": [None if value is None else Decimal(value) for value in objects]}
    yield Table(GALAXIES | {"g": MaskedColumn(g, mask=GAP)})
    yield Table(GALAXIES | {"g": MaskedColumn(g, mask=GAP)}).as_array()
    yield QTable(GALAXIES | {"g": Masked(g * units.mag, mask=GAP)})
    for dtype in ("Float64", "float64[pyarrow]", object, "category"):
        yield pd.DataFrame(GALAXIES | {"g": pd.Series(objects, dtype=dtype)})


@pytest.mark.parametrize("table", list(with_gap()))
def test_a_null_is_missing_whatever_lies_under_it(table):
    new = REDSHIFT.predict(table)
    assert list(new["z_phot_flag"]) == [0, 0, 1, 0, 0]
    np.testing.assert_allclose(new["z_phot"][~GAP], TRUTH[~GAP], rtol=1e-6)


def test_tnull_of_a_fits_rec_selects_nothing():
    table = Table(GALAXIES | {"n": MaskedColumn([1] * 5, mask=GAP, fill_value=7)})
    new = REDSHIFT.predict(fits.table_to_hdu(table).data, where="n > 0")
    assert list(new["z_phot_flag"]) == [0, 0, 16, 0, 0]


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]", "category"])
def test_text_with_nulls_in_a_dataframe(dtype):
    table = pd.DataFrame(GALAXIES | {"type": pd.Series(["EXP", "PSF", None, "DEV", "PSF"], dtype=dtype)})
    assert list(REDSHIFT.predict(table, where="type != 'PSF'")["z_phot_flag"]) == [0, 16, 16, 0, 16]


def test_nullable_identifiers_and_logicals_stay_exact():
    ids = pd.array([2**60, 2**60 + 1, None, 2**60 + 1, 2**60 + 1], "Int64")
    table = pd.DataFrame(GALAXIES | {"id": ids, "good": pd.array([True, True, True, None, False], "boolean")})
    flags = REDSHIFT.predict(table, where=f"id == {2**60 + 1} and good")["z_phot_flag"]
    assert list(flags) == [16, 0, 16, 16, 16]


def test_one_galaxy():
    scalars = {name: float(values[0]) for name, values in GALAXIES.items()}
    for galaxy in (scalars, Table(GALAXIES)[0], Table(GALAXIES).as_array()[0], pd.Series(scalars)):
        np.testing.assert_allclose(REDSHIFT.predict(galaxy)["z_phot"], TRUTH[:1], rtol=1e-6)


def test_a_scalar_stands_for_every_row():
    masses = planted.MASS.predict(GALAXIES | {"z_spec": 0.3})["log_mstar"]
    np.testing.assert_allclose(masses, planted.true_mass(GALAXIES, 0.3), rtol=1e-6)


def test_vector_columns():
    vectors = np.column_stack([GALAXIES[band] for band in "gri"])
    photometry = Photometry(bands="g,r,i", mag="m[{index}]")
    for table in ({"m": vectors}, {"m": vectors.tolist()}, pd.DataFrame({"m": list(vectors)})):
        np.testing.assert_allclose(REDSHIFT.predict(table, photometry=photometry)["z_phot"], TRUTH, rtol=1e-6)


def test_unused_columns_may_be_anything():
    table = QTable(GALAXIES | {"place": SkyCoord(np.arange(5), np.arange(5), unit="deg")})
    assert isinstance(annotate(table, REDSHIFT)["place"], SkyCoord)
    frame = pd.DataFrame(GALAXIES | {0: [[1], [], [1, 2], {}, None], "day": pd.date_range("2020", periods=5)})
    frame = pd.concat([frame, frame["day"]], axis=1)
    assert list(annotate(frame, REDSHIFT).columns[:-3]) == list(frame.columns)


@pytest.mark.parametrize("kind", ["dict", "Table", "QTable", "DataFrame", "structured", "masked", "FITS_rec"])
def test_numbers_reach_the_kernel_uncopied(kind):
    table = KINDS[kind](GALAXIES)
    [[values]] = MemoryTable(table).blocks([Input("g")])
    assert type(values) is np.ndarray and np.shares_memory(values, np.asarray(table["g"]))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.zeros((3, 3)), "is not a table"),
        (GALAXIES | {"g": [21.0, 22.0]}, "differ in length"),
        (GALAXIES | {"g": [21.0, "22", 22.0, 22.0, 22.0]}, "holds text"),
        (planted.galaxies(2000) | {"g": [21.0] * 1999 + ["faint"]}, "other than numbers"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(InputError, match=message):
        REDSHIFT.predict(table)
