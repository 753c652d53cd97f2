"""Scores of redshift distributions against true redshifts. A mixture is (w, mu, s), as in `mixture`."""

from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.science import mixture

Mixture = tuple[FloatArray, FloatArray, FloatArray]
#: The CDE loss is integrated in these steps, at least this far, and for at most so many rows.
STEP, HIGHEST, MOST_ROWS = 0.005, 4.0, 100_000
_BLOCK = 64


def mixture_of(columns: Mapping[str, Array]) -> Mixture:
    """From the columns w1, mu1, s1 and so on."""
    numbers = list(takewhile(lambda k: f"w{k}" in columns, count(1)))
    w, mu, s = (np.column_stack([columns[f"{stem}{k}"] for k in numbers]) for stem in ("w", "mu", "s"))
    return w, mu, s


def pit(distributions: Mixture, truth: FloatArray) -> FloatArray:
    """The probability integral transform: each galaxy's probability of a redshift below its true one."""
    return mixture.cdf(*distributions, truth[:, None])[:, 0]


def cde_losses(distributions: Mixture, truth: FloatArray) -> FloatArray:
    """For each galaxy, ∫ p² dz - 2 p(true z) (Izbicki & Lee 2017)."""
    w, mu, s = distributions
    grid = np.arange(0, max(HIGHEST, truth.max() + 0.5) + STEP / 2, STEP)
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(truth), _BLOCK))
    squares = [np.trapezoid(mixture.pdf(w[b], mu[b], s[b], grid) ** 2, grid) for b in blocks]
    return np.asarray(np.concatenate(squares) - 2 * mixture.pdf(w, mu, s, truth[:, None])[:, 0])


def distance_from_uniform(values: FloatArray, weights: FloatArray | None = None) -> float:
    """Kolmogorov and Smirnov's statistic."""
    order = values.argsort()
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights[order] / weights.sum()
    above = np.cumsum(shares) - values[order]
    return float(max(above.max(), (shares - above).max()))


def distribution_scores(
    distributions: Mixture, truth: FloatArray, weights: FloatArray | None = None
) -> dict[str, float]:
    """Those of `metrics.definitions`."""
    (w, mu, s), some = distributions, slice(None, None, (len(truth) - 1) // MOST_ROWS + 1)
    losses, levels = cde_losses((w[some], mu[some], s[some]), truth[some]), pit(distributions, truth)
    return {
        "cde_loss": float(np.average(losses, weights=None if weights is None else weights[some])),
        "pit_distance": distance_from_uniform(levels, weights),
        **{
            f"outside_{share}": float(np.average(np.abs(levels - 0.5) > share / 200, weights=weights))
            for share in (95, 99)
        },
    }
