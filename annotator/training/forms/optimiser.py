"""What stochastic descents share: optimisers that move an array in place, drawing rows and whitening."""

import numpy as np

from annotator.arrays import Array, FloatArray

MOMENTUM, SQUARES, BASIS = 0.9, 0.99, 0.98
STEPS_PER_BASIS = 40


class Adam:
    """Kingma & Ba (2015)."""

    def __init__(self, values: Array) -> None:
        self.values, self.count = values, 0
        self.mean, self.squares = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: Array, rate: float) -> None:
        self.mean += (1 - MOMENTUM) * (gradient - self.mean)
        self.values -= rate * self.mean / self._size(gradient)

    def _size(self, gradient: Array) -> Array:
        self.count += 1
        self.squares += (1 - SQUARES) * (gradient * gradient - self.squares)
        return np.asarray(np.sqrt(self.squares / (1 - SQUARES**self.count)) + 1e-4)


class Soap(Adam):
    """Adam in the eigenbases of a matrix gradient's rows and columns (Vyas et al. 2024).

    The rotation undoes the correlations between inputs, and between outputs, that slow Adam down.
    """

    def __init__(self, values: Array) -> None:
        super().__init__(values)
        self.products = [np.zeros((size, size), values.dtype) for size in values.shape]
        self.bases = [np.eye(size, dtype=values.dtype) for size in values.shape]

    def step(self, gradient: Array, rate: float) -> None:
        for product, side in zip(self.products, (gradient, gradient.T), strict=True):
            product *= BASIS
            product += side @ side.T
        if self.count % STEPS_PER_BASIS == 0:
            # One round of orthogonal iteration keeps each axis in its place, so `squares` stays valid.
            self.bases = [np.linalg.qr(p @ b)[0] for p, b in zip(self.products, self.bases, strict=True)]
        left, right = self.bases
        self.mean += (1 - MOMENTUM) * (gradient - self.mean)
        rotated = left.T @ self.mean @ right / self._size(left.T @ gradient @ right)
        self.values -= rate * (left @ rotated @ right.T)


def draw(weights: FloatArray, rng: np.random.Generator, count: int | None = None) -> Array:
    """So many rows, or as many as there are, shuffled, each as often as its share of the weight says."""
    ends, count = np.cumsum(weights), count or len(weights)
    marks = (np.arange(count) + rng.uniform(0.001, 0.999)) * (ends[-1] / count)
    return rng.permutation(np.searchsorted(ends[:-1], marks))


def whitening(x: FloatArray) -> FloatArray:
    """The matrix that takes (1, x) to 1 and nearly uncorrelated variables of unit variance."""
    mean, spread = x.mean(0), x.std(0) + 1e-3
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(x.T)) / np.outer(spread, spread))
    matrix = (vectors / np.sqrt(values + 0.02)) @ vectors.T / spread
    return np.block([[np.ones((1, 1)), np.zeros((1, len(mean)))], [-(matrix @ mean)[:, None], matrix]])
