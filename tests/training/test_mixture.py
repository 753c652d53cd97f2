"""The default redshift formula, against a planted distribution."""

import numpy as np
import pytest
from scipy.stats import kstest, logistic

from annotator import InputError, Photometry, train_mass, train_redshift
from annotator.catalogue.job import RunOptions
from annotator.formula.file import dumps
from annotator.science import mixture
from annotator.training.forms.mixture import Layout
from annotator.training.forms.mixture_descent import Scaling, gradients, random_mixture

BANDS = "griz"
GRIZ = Photometry(bands="g,r,i,z", mag_err="{band}_err")


def galaxies(rows, seed):
    """Two colours each give the redshift. Red galaxies, g - r > 1, have a 1 in 4 chance of lying far off."""
    rng = np.random.default_rng(seed)
    i, gr, near = rng.uniform(19, 22, rows), rng.uniform(0, 2, rows), rng.uniform(0.2, 0.8, rows)
    table = {"g": i + near + gr, "r": i + near, "i": i, "z": i - near}
    error = 0.02 * 10 ** (0.2 * (i - 21))
    table |= {band: table[band] + error * rng.normal(size=rows) for band in "grz"}
    far = (gr > 1) & (rng.random(rows) < 0.25)
    table |= {f"{band}_err": error for band in BANDS}
    return table | {"truth": near + 1.0 * far + rng.normal(0, 0.01, rows), "mass": 30 - i + gr}


def lacking(table, bands, rows=slice(None)):
    table = {name: values.copy() for name, values in table.items()}
    for band in bands:
        table[band][rows] = np.nan
    return table


def redshifts(table, **options):
    return train_redshift(table, target="truth", photometry=GRIZ, **options)


def parameters(formula, table):
    columns = formula.predict(table, pdf=True)
    found = np.array([columns[f"z_phot_{name}"] for name in formula.mixture_steps], float)
    return [found[first::3].T for first in range(3)]


@pytest.fixture(scope="module")
def formula():
    return redshifts(galaxies(2500, 0))


@pytest.fixture(scope="module")
def fresh(formula):
    table = galaxies(4000, 1)
    given = np.isfinite(formula.predict(table)["z_phot"])
    assert given.mean() > 0.995
    return {name: values[given] for name, values in table.items()}


def test_the_distribution_is_calibrated_and_finds_the_second_peak(formula, fresh):
    found = parameters(formula, fresh)
    pit = mixture.cdf(*found, fresh["truth"][:, None])[:, 0]
    assert formula.form == "mixture"
    assert kstest(pit, "uniform").statistic < 0.04
    assert 0.002 < np.mean(np.abs(pit - 0.5) > 0.495) < 0.02
    far, colour = 1 - mixture.cdf(*found, [1.0])[:, 0], fresh["g"] - fresh["r"]
    assert far[colour > 1.2].mean() == pytest.approx(0.25, abs=0.03)
    assert far[colour < 0.8].mean() < 0.01


def test_the_value_is_the_higher_peak_and_the_error_its_half_width(formula, fresh):
    value, error, _ = formula.predict(fresh).values()
    near = (fresh["g"] - fresh["r"] > 1.2) & (fresh["truth"] < 1)
    assert np.median(np.abs(value - fresh["truth"])[near]) < 0.015
    # Three standard errors of the 500 held-out galaxies that set the scale.
    assert np.mean(np.abs(value - fresh["truth"]) <= error) == pytest.approx(0.68, abs=0.063)
    inside = np.diff(
        mixture.cdf(*parameters(formula, fresh), np.column_stack([value - error, value + error]))
    )
    # For red galaxies the two rounds stop between the peaks, where the interval holds the whole of one.
    least, most = np.percentile(inside, [5, 95])
    assert least == pytest.approx(0.68, abs=0.03) and most < 0.79


def test_noisier_magnitudes_widen_the_error_and_the_distribution(formula, fresh):
    noisier = fresh | {f"{band}_err": 4 * fresh[f"{band}_err"] for band in BANDS}
    (value, error, _), (same, larger, _) = (formula.predict(table).values() for table in (fresh, noisier))
    np.testing.assert_array_equal(value, same)
    assert (larger >= error).all() and np.median(larger / error) > 1.3
    widths = parameters(formula, noisier)[2] / parameters(formula, fresh)[2]
    np.testing.assert_allclose(widths[:, 0], larger / error, rtol=1e-5)
    plain = formula.predict(fresh, photometry=GRIZ.without_errors())["z_phot_err"]
    assert np.median(np.abs(plain / error - 1)) < 0.03


@pytest.mark.parametrize("band", "grz")
def test_a_galaxy_without_one_band_gets_an_honest_error(formula, fresh, band):
    value, error, flag = formula.predict(lacking(fresh, band)).values()
    assert (flag & 64 > 0).all() and np.isfinite(value).mean() > 0.99
    assert np.mean(np.abs(value - fresh["truth"]) <= error) == pytest.approx(0.68, abs=0.06)
    assert np.nanmedian(np.abs(value - fresh["truth"])) < 0.03


@pytest.mark.parametrize("bands", ["i", "gz"])
def test_no_value_without_the_reference_band_or_two_others(formula, fresh, bands):
    value, _, flag = formula.predict(lacking(fresh, bands, slice(100))).values()
    assert np.isnan(value[:100]).all() and (flag[:100] & 1).all()


def test_training_learns_from_rows_that_lack_a_band():
    """Only they show that galaxies without g are more distant."""
    table = lacking(galaxies(900, 0), "g", slice(700))
    table = lacking(table, "r", slice(10))
    table["truth"][:700] += 2
    formula = redshifts(table)
    assert (formula.training["rows"], formula.training["left_out"]) == (890, {"a band is missing": 10})
    assert np.nanmedian(formula.predict(lacking(galaxies(200, 1), "g"))["z_phot"]) > 2


def test_a_mass_does_without_a_band_too():
    formula = train_mass(galaxies(600, 0), target="mass", redshift="truth", photometry=GRIZ)
    table = galaxies(1000, 1)
    (_, whole, _), (value, error, flag) = (formula.predict(t).values() for t in (table, lacking(table, "g")))
    assert (flag & 64 > 0).all() and np.nanmedian(error / whole) > 2
    assert np.mean(np.abs(value - table["mass"]) <= error) == pytest.approx(0.68, abs=0.1)


def test_fifty_galaxies_give_a_sensible_formula():
    table = galaxies(1000, 1)
    value, error, _ = redshifts(galaxies(50, 0)).predict(table).values()
    assert np.nanmedian(np.abs(value - table["truth"])) < 0.06
    assert np.mean(np.abs(value - table["truth"]) <= error) > 0.5


def test_the_formula_is_the_same_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr("annotator.training.forms.mixture_ensemble.PARALLEL_GALAXIES", 0)
    texts = set()
    for cores in (1, 3):
        monkeypatch.setattr(RunOptions, "workers", cores)
        texts.add(dumps(redshifts(galaxies(100, 0))))
    assert len(texts) == 1


def test_the_uncertainty_of_the_targets_widens_the_distribution_too():
    formula, table = redshifts(galaxies(100, 0), target_err=0.5), galaxies(200, 1)
    value, error, _ = formula.predict(table).values()
    inside = np.diff(
        mixture.cdf(*parameters(formula, table), np.column_stack([value - error, value + error]))
    )
    assert np.nanmin(error) >= 0.5 and np.nanmedian(inside) == pytest.approx(0.68, abs=0.08)


def test_a_mixture_keeps_to_its_cap_and_needs_no_guards():
    formula = redshifts(galaxies(1000, 0), form="mixture", max_coefficients=200)
    assert 150 < formula.coefficients <= 200
    assert "in_domain" not in formula.export("python")


@pytest.mark.parametrize("options", [{"compact": True}, {"terms": 5}, {"max_coefficients": 50}])
def test_impossible_mixtures_are_refused(options):
    with pytest.raises(InputError, match="mixture"):
        redshifts(galaxies(100, 0), form="mixture", **options)


@pytest.mark.parametrize("gated", [False, True])
def test_gradients_match_differences_of_the_likelihood(gated):
    rng = np.random.default_rng(0)
    x, y = np.column_stack([rng.normal(size=(40, 2)), np.arange(40) % 2]), rng.normal(size=(3, 40))
    scaling = Scaling.of(x, y, indicators=1)
    start = random_mixture(Layout((5, 4), 3), scaling, y, rng, logarithmic=False)
    layers = [layer + rng.normal(0, 0.1, layer.shape) for layer in scaling.scaled(start.layers)]

    def loss():
        fit = type(start)(scaling.unscaled(layers), False, (-99, 99), (-99, 99), gated=gated)
        weights, centres, widths = fit.distribution(x)
        return -np.log((weights * logistic.pdf(y[:, None], centres, widths)).sum(1)).mean(0).sum()

    found = gradients(layers, scaling.inputs(x).astype(float), (y - scaling.centre) / scaling.unit, gated)
    for layer, gradient in zip(layers, found, strict=True):
        before, nudge = loss(), 1e-7 * rng.normal(size=layer.shape)
        layer += nudge
        assert loss() - before == pytest.approx((gradient * nudge).sum(), rel=0.02)
