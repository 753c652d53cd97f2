"""Choosing a few of many candidate terms by least squares, from their Gram matrix alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from annotator.arrays import Array, FloatArray

# A term of which less than this share is new, given those chosen, would only add rounding noise.
_NOVELTY = 1e-7


class Subsets:
    """Least squares on any subset of terms, at a cost that does not depend on the number of rows.

    `gram` holds the products of all terms and, in its last row and column, of the target.
    """

    def __init__(self, gram: FloatArray) -> None:
        self.scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
        self.gram = gram / np.outer(self.scale, self.scale)
        self.size = len(gram) - 1

    def factors(self, subsets: Array) -> FloatArray:
        """The Cholesky factor of each row of term numbers, with the target last, as one batch."""
        rows = np.column_stack([subsets, np.full(len(subsets), self.size)])
        blocks = self.gram[rows[:, :, None], rows[:, None, :]] + 1e-13 * np.eye(rows.shape[1])
        return np.asarray(np.linalg.cholesky(blocks) * self.scale[rows][:, :, None])

    def errors(self, subsets: Array) -> FloatArray:
        """The sum of squared residuals for each row of term numbers."""
        return self.factors(subsets)[:, -1, -1] ** 2

    def coefficients(self, chosen: Sequence[int]) -> FloatArray:
        solution = np.linalg.lstsq(self.gram[np.ix_(chosen, chosen)], self.gram[chosen, -1], rcond=1e-13)[0]
        return np.asarray(solution * self.scale[-1] / self.scale[chosen])

    def _remainder(self, chosen: list[int]) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """The chosen terms' inverse Gram matrix and every term's regression on them; then what is left
        of each term's square, and of its product with the target."""
        inverse = np.linalg.inv(self.gram[np.ix_(chosen, chosen)])
        rows = self.gram[chosen]
        slopes = inverse @ rows
        return (
            inverse,
            slopes,
            self.gram.diagonal() - (rows * slopes).sum(0),
            self.gram[-1] - rows[:, -1] @ slopes,
        )

    def grown(self, chosen: list[int]) -> list[int]:
        """With the term that helps most, if any adds something new."""
        _, _, left, shared = self._remainder(chosen)
        gain = np.where(left > _NOVELTY, shared**2 / np.maximum(left, _NOVELTY), -1.0)[:-1]
        return [*chosen, int(gain.argmax())] if gain.max() >= 0 else chosen

    def polished(self, chosen: list[int]) -> list[int]:
        """After the best single exchange of terms, repeated until none helps. The first term stays."""
        chosen = list(chosen)
        for _ in range(4 * len(chosen) * (len(chosen) > 1)):
            inverse, slopes, left, shared = self._remainder(chosen)
            freed = slopes / np.sqrt(inverse.diagonal())[:, None]
            new = left + freed**2
            gain = (shared + freed * freed[:, -1:]) ** 2 / np.maximum(new, _NOVELTY) - freed[:, -1:] ** 2
            gain[new < _NOVELTY] = gain[0] = gain[:, -1] = gain[:, chosen] = -np.inf
            place, term = np.unravel_index(gain.argmax(), gain.shape)
            if gain[place, term] <= 1e-6 * left[-1] + 1e-14:
                break
            chosen[place] = int(term)
        return chosen

    def search(self, sizes: Sequence[int]) -> Iterator[list[int]]:
        """A good subset of each size, in rising order, starting from term 0. Ends where the terms run out."""
        chosen = [0]
        for size in sizes:
            while len(chosen) < size and len(larger := self.grown(chosen)) > len(chosen):
                chosen = larger
            yield (chosen := self.polished(chosen))
            if len(chosen) < size:
                return
