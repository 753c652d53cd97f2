"""One fit below a redshift and another above it (Kumar et al. 2025, section 3.3)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.formula.expression import Expr, apply, substitute
from annotator.formula.steps import Step, renamed
from annotator.training.forms.selection import Candidate, Fit, Search
from annotator.training.frame import Frame
from annotator.training.sample import FEWEST_ROWS


@dataclass(frozen=True)
class RedshiftSplit:
    """`high` where the variable in this column exceeds `edge`, and `low` elsewhere."""

    column: int
    edge: float
    low: Fit
    high: Fit

    @property
    def form(self) -> str:
        return self.low.form if self.low.form == self.high.form else f"{self.low.form}/{self.high.form}"

    @property
    def coefficients(self) -> int:
        return self.low.coefficients + self.high.coefficients + 1

    def predict(self, x: FloatArray) -> FloatArray:
        return np.where(x[:, self.column] > self.edge, self.high.predict(x), self.low.predict(x))

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]:
        steps = []
        for side, fit in (("low_z", self.low), ("high_z", self.high)):
            own, result = fit.steps(variables)
            names = {step.name: f"{side}_{step.name}" for step in own}
            steps += renamed(own, names)
            steps.append(Step(side, substitute(result, names)))
        return steps, apply("select", apply(">", variables[self.column], self.edge), "high_z", "low_z")


def split_by_redshift(search: Search, frame: Frame, redshift: float | None) -> Search:
    """The search, run on each side of the redshift if one is given. The frame has it as a variable."""
    if redshift is None:
        return search
    column = frame.variables.index("dz")
    centre = frame.centres[column]
    # Catalogues round their redshifts, so the edge stays clear of round numbers, where targets could differ.
    edge = round(redshift - centre + 1e-6, 9)

    def sides(*rows: FloatArray) -> list[list[FloatArray]]:
        high = rows[0][:, column] > edge
        return [[values[side] for values in rows] for side in (~high, high)]

    def refit(low: Candidate, high: Candidate, *rows: FloatArray) -> Fit:
        below, above = sides(*rows)
        return RedshiftSplit(column, edge, low.refit(*below), high.refit(*above))

    def split_search(*rows: FloatArray) -> Iterator[Candidate]:
        below, above = sides(*rows)
        if (fewest := min(len(below[0]), len(above[0]))) < FEWEST_ROWS:
            raise InputError(
                f"--redshift-split {redshift:g} leaves {fewest} training rows on one side, and each needs "
                f"{FEWEST_ROWS}: try the median, {np.median(rows[0][:, column]) + centre:.2f}."
            )
        for low, high in zip(search(*below), search(*above), strict=False):
            yield Candidate(RedshiftSplit(column, edge, low.fit, high.fit), partial(refit, low, high))

    return split_search
