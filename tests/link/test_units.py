"""A table's units are believed."""

from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.table import QTable, Table
from planted import REDSHIFT, galaxies, true_redshift

from annotator import InputError, Photometry, train_redshift

TRUE = galaxies(200)
EXPECTED = REDSHIFT.predict(TRUE)
IN_NANOMAGGIES = replace(
    REDSHIFT, photometry=(Photometry(bands="g,r,i", flux="f_{band}", flux_err="e_{band}", zeropoint=22.5),)
)


def fluxes(units, error_unit=None):
    """With astropy's own conversion from AB magnitudes."""
    table = QTable({"z_spec": TRUE["z_spec"]})
    for band, unit in zip("gri", units, strict=True):
        table[f"f_{band}"] = (TRUE[band].astype(float) * u.ABmag).to(unit)
        error = table[f"f_{band}"] * TRUE[f"{band}_err"] * np.log(10) / 2.5
        table[f"e_{band}"] = error.to(error_unit or unit)
    return table


def assert_right(found):
    for name, values in EXPECTED.items():
        np.testing.assert_allclose(found[name], values, rtol=2e-5)


@pytest.mark.parametrize("suffix", [None, "fits", "ecsv", "vot"])
@pytest.mark.parametrize(
    ("units", "error_unit"), [(["uJy"] * 3, None), (["nJy", "mJy", "erg / (s cm2 Hz)"], "Jy")]
)
def test_fluxes_are_converted_whatever_the_formula_knew(tmp_path, suffix, units, error_unit):
    source = fluxes(units, error_unit)
    if suffix:
        source.write(path := tmp_path / f"t.{suffix}", format="votable" if suffix == "vot" else None)
        source = path
    assert_right(IN_NANOMAGGIES.predict(source))
    assert_right(REDSHIFT.predict(source, photometry=Photometry(flux="f_{band}", flux_err="e_{band}")))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("unit", "inverse"), [("nanomaggies", "nanomaggies^{-2}"), ("nanomaggy", "1/nanomaggy^2"), ("nMgy", "")]
)
def test_nanomaggies_and_their_inverse_variances(unit, inverse):
    table = Table()
    for band in "gri":
        table[f"f_{band}"] = flux = 10 ** (0.4 * (22.5 - TRUE[band].astype(float)))
        table[f"w_{band}"] = (flux * TRUE[f"{band}_err"] * np.log(10) / 2.5) ** -2
        table[f"f_{band}"].unit = u.Unit(unit, parse_strict="silent")
        table[f"w_{band}"].unit = u.Unit(inverse, parse_strict="silent") if inverse else None
    assert_right(REDSHIFT.predict(table, photometry=Photometry(flux="f_{band}", flux_ivar="w_{band}")))


def test_training_stores_the_unit_and_spelling_that_it_found():
    table = fluxes(["nJy"] * 3)
    table["z_spec"] = true_redshift(TRUE)
    table.rename_columns(table.colnames, [name.upper() for name in table.colnames])
    bands = Photometry(bands="g,r,i", flux="f_{band}")
    formula = train_redshift(table, target="z_spec", photometry=bands, terms=6)
    assert (formula.photometry[0].flux, formula.photometry[0].zeropoint) == ("F_{BAND}", 31.4)
    np.testing.assert_allclose(formula.predict(fluxes(["mJy"] * 3))["z_phot"], table["Z_SPEC"], atol=0.002)


def test_millimagnitudes_and_ab_quantities():
    table = QTable({band: TRUE[band] * u.ABmag for band in "gri"})
    for band in "gri":
        table[f"{band}_err"] = 1000 * TRUE[f"{band}_err"] * u.mmag
    assert_right(REDSHIFT.predict(table))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (fluxes(["uJy"] * 3), {"flux": "f_{band}", "zeropoint": 22.5}, "in uJy, whose zero point is 23.9"),
        (fluxes(["uJy"] * 3), {"mag": "f_{band}"}, "holds fluxes"),
        (QTable({b: TRUE[b] * u.mag for b in "gri"}), {"flux": "{band}", "zeropoint": 25}, "with --mag"),
        (QTable({b: TRUE[b] * u.STmag for b in "gri"}), {"mag": "{band}"}, "not AB"),
        (QTable({b: TRUE[b] * u.Unit("erg/(s cm2 AA)") for b in "gri"}), {"flux": "{band}"}, "per frequency"),
        (TRUE, {"flux": "{band}"}, "fluxes need --zeropoint"),
    ],
)
def test_an_option_that_contradicts_the_table_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        REDSHIFT.predict(table, photometry=Photometry(**options))


def test_a_zero_point_that_contradicts_a_known_column_is_refused_only_if_the_values_do_too():
    def plain(unit):
        return {name: np.asarray(column) for name, column in fluxes([unit] * 3).items()}

    stated = Photometry(flux="f_{band}", zeropoint=23.9)
    with pytest.raises(InputError, match="contradicts the unit"):
        IN_NANOMAGGIES.predict(plain(u.Unit(3.631 * u.uJy)), photometry=stated)
    assert_right(IN_NANOMAGGIES.predict(plain("uJy"), photometry=stated))
