"""z_phot_err_phot, eq. 7 of Hogan et al. (2015), against finite differences of the formula's own value."""

import numpy as np
import pytest
from planted import MASS, PHOTOMETRY, REDSHIFT, galaxies

from annotator import InputError, Photometry, train_redshift
from annotator.analysis.mock.catalogue import BANDS, mock_catalogue
from annotator.engine.numpy_kernel import numpy_kernel
from annotator.link.formulas import Request, link
from annotator.tables.columns import Schema
from annotator.tables.memory import MemoryTable

OPTIONS = {
    "polynomial": {"form": "polynomial", "terms": 12},
    "gaz": {"method": "gaz", "terms": 12},
    "blend": {"form": "blend"},
    "asinh": {"form": "polynomial", "terms": 12, "asinh": True},
}
BINDINGS = {
    "magnitudes": Photometry(bands=BANDS, mag_err="{band}_err"),
    "fluxes": Photometry(bands=BANDS, flux="{band}", flux_err="{band}_err", zeropoint=22.5),
}


@pytest.fixture(scope="module")
def mock():
    return mock_catalogue(800, seed=3, limit=21.0)


@pytest.fixture(scope="module", params=OPTIONS)
def formula(request, mock):
    return train_redshift(mock, target="z_true", photometry=mock.photometry, **OPTIONS[request.param])


def exactly(formula, table, photometry):
    """The new columns before they are rounded to float32, which finite differences could not bear."""
    table = MemoryTable(table)
    program = link([formula], [photometry], Request(propagated_error=True), Schema(table).resolve)
    inputs = next(table.blocks(program.inputs))
    outputs = {output.name: np.empty(len(inputs[0])) for output in program.outputs}
    numpy_kernel(program)(inputs, list(outputs.values()))
    return outputs


@pytest.mark.parametrize("columns", BINDINGS)
def test_it_matches_finite_differences(formula, mock, columns):
    table = {name: np.array(values[:300], float) for name, values in mock.items()}
    for band in BANDS if columns == "fluxes" else ():
        table[band] = np.where(table[band] < 35, 10 ** (9 - 0.4 * table[band]), 0)
        table[f"{band}_err"] *= table[band] * 0.4 * np.log(10)

    def z_phot(band, sigmas):
        moved = {**table, band: table[band] + sigmas * table[f"{band}_err"]}
        return exactly(formula, moved, BINDINGS[columns])["z_phot"]

    expected = np.sqrt(sum(((z_phot(band, 1e-3) - z_phot(band, -1e-3)) / 2e-3) ** 2 for band in BANDS))
    found = formula.predict(table, photometry=BINDINGS[columns], propagated_error=True)
    clean = found["z_phot_flag"] == 0
    assert clean.sum() > 250 and np.median(expected[clean]) > 1e-3
    np.testing.assert_allclose(found["z_phot_err_phot"][clean], expected[clean], rtol=1e-4)


def test_a_band_shared_by_two_colours_is_counted_once():
    table = galaxies(100)
    g, r, i = (table[band].astype(float) for band in "gri")
    by_g_r, by_r_i = 0.02 - 0.04 * (r - i - 0.5), 0.2 - 0.04 * (g - r - 1)
    slopes = {"g": by_g_r, "r": by_r_i - by_g_r, "i": 0.05 - by_r_i}
    expected = np.sqrt(sum((slope * table[f"{band}_err"]) ** 2 for band, slope in slopes.items()))
    found = REDSHIFT.predict(table, propagated_error=True)["z_phot_err_phot"]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_a_row_without_a_redshift_has_no_propagated_error():
    table = galaxies(3)
    table["r"][1] = np.nan
    found = REDSHIFT.predict(table, propagated_error=True)["z_phot_err_phot"]
    assert np.isnan(found).tolist() == [False, True, False]


def test_it_is_given_only_on_request():
    assert "z_phot_err_phot" not in REDSHIFT.predict(galaxies(3))


def test_it_needs_errors_and_a_redshift_formula():
    with pytest.raises(InputError, match="--mag-err"):
        REDSHIFT.predict(galaxies(3), photometry=PHOTOMETRY.without_errors(), propagated_error=True)
    with pytest.raises(InputError, match="redshift formula"):
        MASS.predict(galaxies(3), propagated_error=True)
