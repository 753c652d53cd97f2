"""Least squares on subsets of monomials whose variables are not centred."""

from collections.abc import Sequence

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.training.forms.polynomial import Monomial, monomials, term_blocks, term_values
from annotator.training.forms.subsets import Subsets

_BATCH_ELEMENTS = 500_000


class RawSubsets:
    """What `Subsets` does, for variables such as magnitudes / 20, which all lie close to 1.

    Their monomials are so nearly parallel that a Gram matrix rounds away most of what tells them apart.
    So each term's large part, which is linear in the variables, is kept as coordinates in an orthonormal
    basis, and only the small remainder goes into a Gram matrix. A QR factor joins the two for each subset.
    """

    def __init__(self, x: FloatArray, y: FloatArray, terms: Sequence[Monomial]) -> None:
        basis = np.linalg.qr(term_values(x - x.mean(0), monomials(x.shape[1], 1)).T)[0]
        weights = np.ones(len(y))
        self.linear = np.zeros((len(terms) + 1, basis.shape[1]))
        gram = np.zeros((len(terms) + 1, len(terms) + 1))
        for remainders in (False, True):
            start = 0
            for block in term_blocks(x, y, weights, terms):
                part, start = basis[start : start + block.shape[1]], start + block.shape[1]
                if remainders:
                    block -= self.linear @ part.T
                    gram += block @ block.T
                else:
                    self.linear += block @ part
        self.remainders = Subsets(gram)

    def _factors(self, subsets: Array) -> FloatArray:
        """For each subset, a few rows whose columns have the same products as its terms and the target."""
        rows = np.column_stack([subsets, np.full(len(subsets), self.remainders.size)])
        return np.concatenate([self.linear[rows], self.remainders.factors(subsets)], axis=2).mT

    def errors(self, subsets: Array) -> FloatArray:
        """The sum of squared residuals for each row of term numbers."""
        terms = subsets.shape[1]
        step = _BATCH_ELEMENTS // terms**2 + 1
        batches = (self._factors(subsets[start : start + step]) for start in range(0, len(subsets), step))
        return np.concatenate([np.linalg.qr(batch, mode="raw")[0][:, terms, terms] ** 2 for batch in batches])

    def coefficients(self, chosen: Array) -> FloatArray:
        factor = self._factors(chosen[None])[0]
        return np.asarray(np.linalg.lstsq(factor[:, :-1], factor[:, -1], rcond=1e-11)[0])
