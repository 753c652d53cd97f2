"""Mixtures of logistic distributions in ln(1 + z).

`w`, `mu` and `s` are the weights, centres and scales, each of shape (galaxies, components). `z` has shape
(galaxies, points), or (points,) for a grid that all share, and so has the result for each galaxy.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from annotator.arrays import FloatArray


def _components(
    w: FloatArray, mu: FloatArray, s: FloatArray, z: ArrayLike
) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
    """Each component's weight, scale, and tanh of half the standardised distance."""
    x = np.log(np.maximum(np.add(z, 1.0, dtype=float), 1e-300))
    for weight, centre, scale in zip(*(np.asarray(a, float).T[..., None] for a in (w, mu, s)), strict=True):
        yield weight, scale, np.tanh((x - centre) / (2 * scale))


def pdf(w: FloatArray, mu: FloatArray, s: FloatArray, z: ArrayLike) -> FloatArray:
    """The density per unit redshift."""
    density = sum(weight / (4 * scale) * (1 - t * t) for weight, scale, t in _components(w, mu, s, z))
    return np.asarray(density / np.maximum(np.add(z, 1.0, dtype=float), 1e-300))


def cdf(w: FloatArray, mu: FloatArray, s: FloatArray, z: ArrayLike) -> FloatArray:
    return np.asarray(sum(weight / 2 * (1 + t) for weight, _, t in _components(w, mu, s, z)))
