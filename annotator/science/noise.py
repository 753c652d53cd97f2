"""Magnitude noise from a survey's depth (Kumar et al. 2025, eqs 1-2)."""

import numpy as np
from numpy.typing import ArrayLike

from annotator.arrays import FloatArray
from annotator.science.magnitudes import POGSON, UNDETECTED


def magnitude_error(magnitude: ArrayLike, depth: ArrayLike) -> FloatArray:
    """sigma = (2.5 / ln 10) / (S/N), where S/N follows the flux and is 5 at the magnitude `depth`."""
    return POGSON / 5 * np.exp(np.subtract(magnitude, depth) / POGSON)


def observe(true: ArrayLike, depth: ArrayLike, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Magnitudes with Gaussian noise added, and the errors that a catalogue would quote for them.

    `depth` is the 5 sigma depth: one number, or one for each column of `true`. A Gaussian in magnitude
    means nothing once S/N falls below 1, so such a band is UNDETECTED, with the error of S/N = 1.
    """
    faintest = np.add(depth, 2.5 * np.log10(5))
    held = np.minimum(true, faintest)
    noisy = held + magnitude_error(held, depth) * rng.standard_normal(held.shape)
    noisy = np.where(held < faintest, np.minimum(noisy, faintest), held)
    # The quoted error comes from the noisy magnitude: that of the true one would give the truth away.
    return np.where(noisy >= faintest, UNDETECTED, noisy), magnitude_error(noisy, depth)
