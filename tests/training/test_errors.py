"""Errors and the training range, on the mock survey, whose truth is known."""

import numpy as np
import pytest

from annotator import annotate, train_mass, train_redshift
from annotator.analysis.mock.catalogue import BANDS, mock_catalogue


@pytest.fixture(scope="module")
def training():
    return mock_catalogue(5000, seed=1)


@pytest.fixture(scope="module")
def survey():
    return mock_catalogue(12_000, seed=2)


@pytest.fixture(
    scope="module",
    params=[{"form": "blend", "max_coefficients": 200}, {"terms": 30}],
    ids=["blend", "polynomial"],
)
def formulas(request, training):
    options = {"photometry": training.photometry, **request.param}
    return (
        train_redshift(training, target="z_true", **options),
        train_mass(training, target="log_mstar_true", redshift="z_true", **options),
    )


def assert_calibrated(value, error, truth, magnitude):
    given = np.isfinite(value)
    covered = (np.abs(value - truth) <= error)[given]
    assert given.mean() >= 0.995
    assert covered.mean() == pytest.approx(0.68, abs=0.03)
    for key in (magnitude, error):
        thirds = [part.mean() for part in np.array_split(covered[np.argsort(key[given])], 3)]
        assert thirds == pytest.approx([0.68] * 3, abs=0.06)


@pytest.mark.parametrize("with_errors", [True, False])
def test_errors_cover_the_truth_in_every_third(formulas, survey, with_errors):
    photometry = survey.photometry if with_errors else survey.photometry.without_errors()
    for formula, target in zip(formulas, ("z_true", "log_mstar_true"), strict=True):
        value, error, _ = formula.predict(survey, photometry=photometry).values()
        assert_calibrated(value, error, survey[target], survey["i"])
        assert np.nanquantile(error, 0.9) > 1.3 * np.nanquantile(error, 0.1)


def test_mass_from_a_photometric_redshift_carries_that_error(formulas, survey):
    result = annotate(dict(survey), formulas)
    mass, error, truth = result["log_mstar"], result["log_mstar_err"], survey["log_mstar_true"]
    assert_calibrated(mass, error, truth, survey["i"])
    at_known_redshift = formulas[1].predict(survey)["log_mstar_err"]
    assert np.mean(np.abs(mass - truth) <= at_known_redshift) < 0.6


def test_errors_grow_with_those_of_the_magnitudes_and_values_stay(formulas, survey):
    noisier = {**survey, **{f"{band}_err": 3 * survey[f"{band}_err"] for band in BANDS}}
    for formula in formulas:
        (value, error, _), (same, larger, _) = (
            formula.predict(table).values() for table in (survey, noisier)
        )
        np.testing.assert_array_equal(value, same)
        assert np.nanmin(larger / error) >= 1 and np.nanmedian(larger / error) > 1.02


def test_a_population_within_every_colour_limit_is_still_flagged(formulas, survey):
    """Each colour keeps its distribution, but they no longer go together."""
    rng, magnitudes = np.random.default_rng(0), np.column_stack([survey[band] for band in BANDS])
    bright = magnitudes[(magnitudes < 24).all(1)]
    colours = np.sort(np.diff(bright), axis=0)
    colours[:, 1::2] = colours[::-1, 1::2]
    extreme = rng.choice([*range(20, 200), *range(-200, -20)], 500)
    strange = np.column_stack([np.zeros(500), np.cumsum(colours[extreme], axis=1)])
    table = dict(zip(BANDS, (strange - strange[:, [3]] + 20.5).T, strict=True))
    assert np.mean(formulas[0].predict(table)["z_phot_flag"] & 12 > 0) > 0.95


def test_galaxies_well_beyond_the_samples_magnitude_limit_get_no_redshift():
    mock = mock_catalogue(3000, seed=5, limit=21.0, noise=False)
    formula = train_redshift(mock, target="z_true", photometry=mock.photometry, terms=8)
    faintest = mock["i"] > 20.9
    for shift, flag in (0.3, 4), (0.7, 8):
        flags = formula.predict({band: mock[band][faintest] + shift for band in "ugriz"})["z_phot_flag"]
        assert np.mean(flags == flag) > 0.98
