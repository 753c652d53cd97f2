"""Columns from a planted mixture, against scipy's logistic distribution."""

from dataclasses import replace

import numpy as np
import pytest
from planted import NARROW_REDSHIFT, REDSHIFT, galaxies
from scipy.stats import logistic

from annotator import InputError, annotate
from annotator.formula.expression import parse
from annotator.formula.steps import Step

STEPS = {
    "w1": "0.5 + 0.1 * m_i",
    "w2": "1 - w1",
    "mu1": "0.3 + 0.1 * c_r_i",
    "mu2": "1.1",
    "s1": "0.004",
    "s2": "0.06 + 0.01 * m_i",
}
TWO_PEAKS = replace(
    REDSHIFT,
    components=2,
    steps=(*REDSHIFT.steps, *(Step(name, parse(text)) for name, text in STEPS.items())),
)
TABLE = galaxies(300)
TABLE["r"][0] = np.nan


def truth(method, z):
    m, c = TABLE["i"][1:].astype(float) - 19.5, (TABLE["r"].astype(float) - TABLE["i"])[1:] - 0.5
    first, second = logistic(0.3 + 0.1 * c, 0.004), logistic(1.1, 0.06 + 0.01 * m)
    x = np.log1p(np.asarray(z, float))
    return (0.5 + 0.1 * m) * getattr(first, method)(x) + (0.5 - 0.1 * m) * getattr(second, method)(x)


def test_probabilities_quantiles_and_outliers():
    found = TWO_PEAKS.predict(
        TABLE,
        probability=["0.35:", (None, 2), "0.3:1.9"],
        quantiles=[0.025, 0.5, 0.84],
        outlier_probability=True,
    )
    assert all(np.isnan(values[0]) for name, values in found.items() if name != "z_phot_flag")
    found = {name.removeprefix("z_phot_"): values[1:] for name, values in found.items()}
    z = found["z_phot"].astype(float)
    expected = {
        "p1": truth("sf", 0.35),
        "p2": truth("cdf", 2),
        "p3": truth("cdf", 1.9) - truth("cdf", 0.3),
        "outlier": truth("cdf", (1 + z) / 1.15 - 1) + truth("sf", (1 + z) / 0.85 - 1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=2e-6)
    for name, level in ("q2p5", 0.025), ("q50", 0.5), ("q84", 0.84):
        np.testing.assert_allclose(truth("cdf", found[name]), level, atol=2e-6)


def test_the_density_is_per_unit_redshift():
    grid = np.arange(0, 6, 0.002)
    density = TWO_PEAKS.pdf(TABLE, grid, prefix="new_")
    assert density.shape == (300, 3000) and np.isnan(density[0]).all()
    np.testing.assert_allclose(density[1:].sum(1) * 0.002, 1, atol=1e-4)
    np.testing.assert_allclose(density[1:, 175], truth("pdf", 0.35) / 1.35, rtol=1e-4, atol=1e-9)


def test_a_smaller_mixture_in_a_chain_has_empty_components():
    own = [Step(name, value) for name, value in {"w1": 1.0, "mu1": 0.2, "s1": 0.01}.items()]
    first = replace(NARROW_REDSHIFT, components=1, steps=(*NARROW_REDSHIFT.steps, *own))
    found = annotate(TABLE, [first, TWO_PEAKS], pdf=True)
    np.testing.assert_allclose((found["z_phot_w1"] + found["z_phot_w2"])[1:], 1, rtol=1e-6)
    assert ((found["z_phot_w2"] == 0) == (found["z_phot_formula"] == 1)).all()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (REDSHIFT, {"pdf": True}, "polynomial formula, which gives one error and no distribution"),
        (TWO_PEAKS, {"probability": "0.5:0.2"}, "no range"),
        (TWO_PEAKS, {"probability": "0.5"}, "no range"),
        (TWO_PEAKS, {"quantiles": [16, 84]}, "between 0 and 1"),
    ],
)
def test_what_cannot_be_given_is_refused(formula, options, message):
    with pytest.raises(InputError, match=message):
        formula.predict(TABLE, **options)
