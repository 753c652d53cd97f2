"""A formula with a known p(z), and galaxies whose true redshifts are drawn from it."""

from dataclasses import replace

import numpy as np
from planted import REDSHIFT, galaxies, true_redshift
from scipy.stats import logistic

from annotator.formula.expression import parse
from annotator.formula.steps import Step

_STEPS = {
    "w2": "0.1 + 0.03 * m_i",
    "w1": "1 - w2",
    "mu1": "2.302585092994046 * log10(1 + value)",
    "mu2": "mu1 + 0.4",
    "s1": "0.012 + 0.002 * m_i",
    "s2": "0.04",
}
MIXTURE = replace(
    REDSHIFT,
    name="planted-pz",
    form="mixture",
    components=2,
    steps=(*REDSHIFT.steps, *(Step(name, parse(text)) for name, text in _STEPS.items())),
)


def components(table):
    """Each one's weight and its distribution in ln(1 + z), worked out without the product."""
    m, centre = np.asarray(table["i"], float) - 19.5, np.log1p(true_redshift(table))
    share = 0.1 + 0.03 * m
    return [(1 - share, logistic(centre, 0.012 + 0.002 * m)), (share, logistic(centre + 0.4, 0.04))]


def true_cdf(table, z):
    """A column of redshifts gives a row for each; a row of them is taken galaxy by galaxy."""
    return sum(weight * part.cdf(np.log1p(z)) for weight, part in components(table))


def true_pdf(table, z):
    return sum(weight * part.pdf(np.log1p(z)) for weight, part in components(table)) / (1 + z)


def drawn(rows, seed=0):
    table, rng = galaxies(rows, seed), np.random.default_rng(seed + 100)
    (weight, first), (_, second) = components(table)
    x = np.where(rng.random(rows) < weight, first.rvs(random_state=rng), second.rvs(random_state=rng))
    return table | {"z_spec": np.expm1(x)}
