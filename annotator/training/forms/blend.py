"""A blend: a weighted mean of a few relations, each linear in the variables and in shared bends.

    bend_j = sqrt(1 + (c_j · x)²),  u = (1, x, bends),  value = Σ w_k (b_k · u) / Σ w_k,  w_k = exp(a_k · u)

It is the split into red and blue galaxies made smooth and learned. The first weight is 1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from annotator.arrays import FloatArray
from annotator.formula.expression import Expr, apply, total
from annotator.formula.steps import Step, fill
from annotator.training.rounding import linear

#: Some databases raise an error on overflow or underflow. Beside the weight of 1, exp(-40) is nothing.
LOWEST_GATE, HIGHEST_GATE = -40.0, 200.0


class Shape(NamedTuple):
    relations: int
    bends: int

    def coefficients(self, variables: int) -> int:
        return self.bends * (1 + variables) + (2 * self.relations - 1) * (1 + variables + self.bends)

    @classmethod
    def largest(cls, variables: int, most: int) -> "Shape | None":
        """The largest shape of at most so many coefficients. Bends are cheaper to compute than weights."""
        shapes = [cls(2 + bends // 2 - less, bends) for bends in range(40) for less in (0, 1)]
        fitting = [shape for shape in shapes if shape.relations > 1 and shape.coefficients(variables) <= most]
        return max(fitting, key=lambda shape: shape.coefficients(variables), default=None)


def blend_inputs(ridges: FloatArray, x: FloatArray) -> FloatArray:
    """The vector u, as a column for each galaxy."""
    plain = np.vstack([np.ones(len(x)), x.T])
    return np.vstack([plain, np.sqrt(1 + (ridges @ plain) ** 2)])


@dataclass(frozen=True)
class Blend:
    """The rows c_j, a_k (from the second on) and b_k. Each starts with its constant."""

    ridges: FloatArray
    gates: FloatArray
    relations: FloatArray
    form = "blend"

    @property
    def coefficients(self) -> int:
        return self.ridges.size + self.gates.size + self.relations.size

    def predict(self, x: FloatArray) -> FloatArray:
        return np.concatenate([self._predict(x[start : start + 4096]) for start in range(0, len(x), 4096)])

    def _predict(self, x: FloatArray) -> FloatArray:
        inputs = blend_inputs(self.ridges, x)
        weights = np.exp(np.clip(self.gates @ inputs, LOWEST_GATE, HIGHEST_GATE))
        values = self.relations @ inputs
        return np.asarray((values[0] + (weights * values[1:]).sum(0)) / (1 + weights.sum(0)))

    def rounded(self, x: FloatArray, tolerance: float) -> "Blend":
        """With the fewest decimals in each table that move the value by less than this on average."""
        blend = self
        for name in ("ridges", "gates", "relations"):
            before, table = blend.predict(x), getattr(blend, name)
            for decimals in range(2, 9):
                blend = replace(blend, **{name: table.round(decimals)})
                if np.abs(blend.predict(x) - before).mean() < tolerance:
                    break
        return blend._without_idle_bends()

    def _without_idle_bends(self) -> "Blend":
        plain = self.ridges.shape[1]
        used = (np.arange(self.gates.shape[1]) < plain) | self.gates.any(0) | self.relations.any(0)
        return Blend(self.ridges[used[plain:]], self.gates[:, used], self.relations[:, used])

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]:
        steps, inputs = [], [*variables, *self._names("bend", len(self.ridges))]
        for j, row in enumerate(self.ridges, 1):
            steps.append(Step(f"ridge{j}", linear(row, variables)))
            steps.append(Step(f"bend{j}", fill("sqrt(1 + r * r)", r=f"ridge{j}")))
        for k, row in enumerate(self.gates, 2):
            steps.append(Step(f"gate{k}", linear(row, inputs)))
            steps.append(
                Step(f"weight{k}", apply("exp", apply("clamp", f"gate{k}", LOWEST_GATE, HIGHEST_GATE)))
            )
        steps += [Step(f"relation{k}", linear(row, inputs)) for k, row in enumerate(self.relations, 1)]
        steps.append(Step("weights", total(self._weights())))
        return steps, self._mean(self._names("relation", len(self.relations)))

    def error_features(self, scatter: float) -> Iterator[Expr]:
        """The most useful first: how far the weighted relations disagree, then the bends."""
        relations = self._names("relation", len(self.relations))
        spread = self._mean([fill("abs(r - value)", r=relation) for relation in relations])
        yield apply("log10", apply("+", scatter, spread))
        yield from self._names("bend", len(self.ridges))

    @staticmethod
    def _names(stem: str, count: int) -> list[str]:
        return [f"{stem}{place + 1}" for place in range(count)]

    def _weights(self) -> list[Expr]:
        return [1.0, *self._names("weight", len(self.relations))[1:]]

    def _mean(self, values: Sequence[Expr]) -> Expr:
        products = [apply("*", weight, value) for weight, value in zip(self._weights(), values, strict=True)]
        return apply("/", total(products), "weights")
