"""Choosing a form and its size on validation rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from annotator.arrays import FloatArray
from annotator.formula.expression import Expr
from annotator.formula.quantity import Quantity
from annotator.formula.steps import Step

#: A redshift's residual counts as at most this many times the median one.
CAP = 5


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


def loss_name(quantity: Quantity) -> str:
    return "capped mean |Δz|/(1+z)" if quantity.relative else f"mean |Δ {quantity.column}|"


def losses(quantity: Quantity, residuals: Sequence[FloatArray], weights: FloatArray) -> list[float]:
    """Each candidate's score. Uncapped, a few catastrophic redshifts would decide; a median is too noisy."""
    sizes = np.abs(residuals)
    if quantity.relative:
        sizes = np.minimum(sizes, CAP * np.median(sizes, axis=1, keepdims=True) + 1e-9)
    return list(np.average(sizes, axis=1, weights=weights).tolist())


def simplest(candidates: Sequence[Candidate], scores: Sequence[float]) -> int:
    """The place of the smallest candidate within 1% of the best."""
    good = [
        place
        for place, score in enumerate(scores)
        if score <= 1.01 * min(scores) + 1e-7 * min(max(scores), 1)
    ]
    return min(good, key=lambda place: (candidates[place].fit.coefficients, scores[place]))
