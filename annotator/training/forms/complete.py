"""Forms that know nothing of missing bands, in a frame whose last variables say which one is missing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.formula.expression import Expr
from annotator.formula.steps import Step
from annotator.training.forms.selection import Candidate, Fit, Search


def is_complete(x: FloatArray, indicators: int) -> Array:
    return np.asarray(~x[:, x.shape[1] - indicators :].any(1))


@dataclass(frozen=True)
class OnMeasured:
    """A fit of the first `count` variables. It takes a missing band's guess for a measurement."""

    fit: Fit
    count: int

    @property
    def form(self) -> str:
        return self.fit.form

    @property
    def coefficients(self) -> int:
        return self.fit.coefficients

    def predict(self, x: FloatArray) -> FloatArray:
        return self.fit.predict(x[:, : self.count])

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]:
        return self.fit.steps(variables[: self.count])


def on_complete_rows(search: Search, indicators: int) -> Search:
    def complete(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[FloatArray, ...]:
        rows = is_complete(x, indicators)
        return x[rows, : x.shape[1] - indicators], y[rows], weights[rows] / weights[rows].mean()

    def refit(candidate: Candidate, x: FloatArray, y: FloatArray, weights: FloatArray) -> Fit:
        return OnMeasured(candidate.refit(*complete(x, y, weights)), x.shape[1] - indicators)

    def complete_search(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        for candidate in search(*complete(x, y, weights)):
            yield Candidate(OnMeasured(candidate.fit, x.shape[1] - indicators), partial(refit, candidate))

    return complete_search
