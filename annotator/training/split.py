"""Holding rows out, with every copy of a galaxy on one side."""

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.errors import InputError

#: More rows than this share a true value because it is rounded, and not because they are one galaxy.
MOST_COPIES = 20
_COPIES = "too many rows are copies of one galaxy to hold any out: remove the copies."


def split_rows(
    photometry: FloatArray, target: FloatArray, share: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The numbers of the rows to fit and of those to hold out, which are about `share` of all, shuffled."""
    galaxy = _galaxies(photometry, target)
    rank = rng.permutation(len(target)).argsort()[galaxy]
    order = rank.argsort(kind="stable")
    count = np.searchsorted(rank[order], rank[order[round(share * len(order))]])
    if count < share * len(order) / 2:
        raise InputError(_COPIES)
    return order[count:], order[:count]


def fold_numbers(photometry: FloatArray, target: FloatArray, folds: int, rng: np.random.Generator) -> Array:
    """For each row, the fold of a cross-validation that holds it out."""
    galaxy = np.unique(_galaxies(photometry, target), return_inverse=True)[1]
    if galaxy.max() < 4 * folds:
        raise InputError(_COPIES)
    return np.asarray(rng.permutation(galaxy.max() + 1)[galaxy] % folds)


def _galaxies(photometry: FloatArray, target: FloatArray) -> Array:
    """For each row, the first that may be the same galaxy: measured alike, or with the same true value."""
    first = np.arange(len(target))
    alike = np.unique(photometry, axis=0, return_inverse=True)[1].ravel()
    _, value, counts = np.unique(target, return_inverse=True, return_counts=True)
    value = np.where(counts[value] <= min(MOST_COPIES, len(target) // 50), value, len(counts) + first)
    for group in (alike, value, alike):
        least = np.full(group.max() + 1, len(target))
        np.minimum.at(least, group, first)
        first = least[group]
    return first
