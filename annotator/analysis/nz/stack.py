"""The sum of many galaxies' p(z), at a cost for each that does not depend on the redshift grid."""

from itertools import product

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.science import mixture
from annotator.science.calibration import Mixture

#: A component's weight is shared among the four nearest of these centres and logarithms of scales.
CENTRES, LOG_SCALES = np.linspace(-1, 3, 4001), np.linspace(-9, 1, 251)
_BLOCK = 256


class Stack:
    """Weighted sums of logistic mixtures, one for each of `count` samples."""

    def __init__(self, count: int) -> None:
        self._weights = np.zeros((count, len(CENTRES), len(LOG_SCALES)))

    def add(self, sample: Array, weights: FloatArray, distributions: Mixture) -> None:
        w, mu, s = distributions
        first = sample[:, None] * len(CENTRES)
        for (row, a), (column, b) in product(_nodes(mu, CENTRES), _nodes(np.log(s), LOG_SCALES)):
            cells = (first + row) * len(LOG_SCALES) + column
            np.add.at(self._weights.reshape(-1), cells.ravel(), (weights[:, None] * w * a * b).ravel())

    def below(self, sample: int, z: FloatArray) -> FloatArray:
        """The sample's weight at lower redshifts than each z."""
        rows, columns = np.nonzero(self._weights[sample])
        parts = self._weights[sample, rows, columns], CENTRES[rows], np.exp(LOG_SCALES[columns])
        total = np.zeros(len(z))
        for start in range(0, len(rows), _BLOCK):
            w, mu, s = (values[start : start + _BLOCK, None] for values in parts)
            total += mixture.cdf(w, mu, s, z).sum(0)
        return total


def _nodes(values: FloatArray, grid: FloatArray) -> list[tuple[Array, FloatArray]]:
    """The places in an even grid on either side of each value, and their shares in linear interpolation."""
    place = np.clip((values.astype(float) - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 1.000001)
    left = place.astype(np.intp)
    return [(left, 1 - (place - left)), (left + 1, place - left)]
