"""Choosing a form and its size on validation rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from annotator.errors import InputError
from annotator.formula.expression import Expr
from annotator.formula.numpy_kernel import FloatArray
from annotator.formula.steps import Step
from annotator.training.polynomial import fit_terms, gram_matrix, monomials
from annotator.training.subsets import Subsets

SIZES = (3, 5, 8, 12, 16, 20, 30, 40, 60)


class Fit(Protocol):
    """A fitted form: a function of a frame's variables."""

    @property
    def form(self) -> str: ...

    @property
    def coefficients(self) -> int: ...

    def predict(self, x: FloatArray) -> FloatArray: ...

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]: ...


@dataclass(frozen=True)
class Candidate:
    """A fit to the training rows, and the way to fit the same size to (x, y, weights) of all rows."""

    fit: Fit
    refit: Callable[[FloatArray, FloatArray, FloatArray], Fit]


#: Gives candidates for (x, y, weights) of the training rows.
Search = Callable[[FloatArray, FloatArray, FloatArray], Iterator[Candidate]]


def polynomial_search(terms: int | None, degree: int | None) -> Search:
    def search(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        candidates = monomials(x.shape[1], degree)
        most = min(len(candidates), len(x) // 3)
        if terms is not None and not 1 <= terms <= most:
            raise InputError(f"--terms must be 1 to {most} for these rows, bands and degree.")

        def best(sizes: Sequence[int], x: FloatArray, y: FloatArray, weights: FloatArray) -> list[Fit]:
            subsets = Subsets(gram_matrix(x, y, weights, candidates))
            return [
                fit_terms(x, y, weights, [candidates[i] for i in sorted(c)]) for c in subsets.search(sizes)
            ]

        def refit(size: int, *rows: FloatArray) -> Fit:
            return best([size], *rows)[0]

        for fit in best([terms] if terms else sorted({min(size, most) for size in SIZES}), x, y, weights):
            yield Candidate(fit, partial(refit, fit.coefficients))

    return search


def simplest(candidates: Sequence[Candidate], losses: Sequence[float]) -> int:
    """The place of the smallest candidate within 1% of the best."""
    good = [place for place, loss in enumerate(losses) if loss <= 1.01 * min(losses)]
    return min(good, key=lambda place: candidates[place].fit.coefficients)
