"""A mixture of logistic distributions, whose weights, centres and widths are closed forms of the variables.

    r = a linear function of the layer before,  h = r + sqrt(1 + r²)     for each unit of each layer
    logit_k, centre_k, log_width_k = linear functions of the last layer

A redshift's mixture is in ln(1 + z). The value starts at the mean, and two rounds of reweighting move it
towards the nearest peak (mean shift).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from annotator.arrays import FloatArray
from annotator.formula.expression import Expr, apply, total
from annotator.formula.steps import Step, fill
from annotator.training.rounding import linear

#: Some databases raise an error on underflow. Beside the largest weight, exp(-20) of it is nothing.
LOWEST_LOGIT = -20.0
#: With more optional bands than this, only the first layer is told which is missing.
MOST_REPEATED = 6
#: A mixture of fewer coefficients has two layers and three components, and a larger one three and five.
SMALL = 700
ROUNDS = 2
#: The numbers that limit the centres and the widths, and those of the kernel.
CONSTANTS = 7


class Kernel(NamedTuple):
    """A centre at a distance d from the value counts for w × (1 / (core + spread × s² + d²) + floor)."""

    core: float
    spread: float
    floor: float


def peak(weights: FloatArray, centres: FloatArray, widths: FloatArray, kernel: Kernel | None) -> FloatArray:
    value = (weights * centres).sum(0)
    if kernel:
        for _ in range(ROUNDS):
            variances = kernel.core + kernel.spread * widths**2 + (centres - value) ** 2
            value = np.average(centres, axis=0, weights=weights * (1 / variances + kernel.floor))
    return np.asarray(value)


class Layout(NamedTuple):
    units: tuple[int, ...]
    components: int

    def shapes(self, variables: int, indicators: int) -> list[tuple[int, int]]:
        """Of each layer's table. The last `indicators` of the variables say which band is missing."""
        repeated = indicators * (indicators <= MOST_REPEATED)
        sizes = pairwise([variables - repeated, *self.units, 3 * self.components])
        return [(after, 1 + before + repeated) for before, after in sizes]

    @classmethod
    def largest(cls, variables: int, indicators: int, most: int) -> "Layout | None":
        depth, components = (2, 3) if most < SMALL else (3, 5)
        for count in range(40 * depth, 2 * depth - 1, -1):
            layout = cls(tuple((count + place) // depth for place in reversed(range(depth))), components)
            if sum(rows * columns for rows, columns in layout.shapes(variables, indicators)) <= most:
                return layout
        return None


@dataclass(frozen=True)
class Mixture:
    #: A row for each unit: its constant, then its slopes on the layer before and on any repeated indicators.
    layers: tuple[FloatArray, ...]
    #: The distribution is of ln(1 + value).
    logarithmic: bool
    #: The limits of the centres, and of the logarithms of the widths.
    centres: tuple[float, float]
    log_widths: tuple[float, float]
    #: Without one, the value is the mean.
    kernel: Kernel | None = None
    #: Each unit is 1 + r h / sqrt(1 + r²) instead, which learns more and costs more. It has no steps.
    gated: bool = False
    form = "mixture"

    @property
    def components(self) -> int:
        return len(self.layers[-1]) // 3

    @property
    def coefficients(self) -> int:
        return sum(layer.size for layer in self.layers) + CONSTANTS

    @property
    def repeated(self) -> int:
        """How many indicators the later layers take."""
        return int(self.layers[1].shape[1] - 1 - len(self.layers[0]))

    def distribution(self, x: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The weights, centres and widths, each with a row for each component."""
        outputs = np.hstack([self._outputs(x[start : start + 1024].T) for start in range(0, len(x), 1024)])
        logits, centres, log_widths = np.split(outputs, 3)
        weights = np.exp(np.maximum(logits - logits.max(0), LOWEST_LOGIT))
        return (
            weights / weights.sum(0),
            centres.clip(*self.centres),
            np.exp(log_widths.clip(*self.log_widths)),
        )

    def _outputs(self, x: FloatArray) -> FloatArray:
        sums = self.layers[0][:, :1] + self.layers[0][:, 1:] @ x
        for layer in self.layers[1:]:
            roots = np.sqrt(1 + sums * sums)
            units = 1 + sums * (sums + roots) / roots if self.gated else sums + roots
            inputs = np.vstack([units, x[len(x) - self.repeated :]])
            sums = layer[:, :1] + layer[:, 1:] @ inputs
        return np.asarray(sums)

    def predict(self, x: FloatArray) -> FloatArray:
        value = peak(*self.distribution(x), self.kernel)
        return np.asarray(np.expm1(value) if self.logarithmic else value)

    def rounded(self, x: FloatArray, tolerance: float) -> "Mixture":
        """With the fewest decimals in each layer that move the value by less than this on average."""
        mixture = self
        for place, layer in enumerate(self.layers):
            before, layers = mixture.predict(x), list(mixture.layers)
            for decimals in range(3, 10):
                layers[place] = layer.round(decimals)
                mixture = replace(mixture, layers=tuple(layers))
                if np.abs(mixture.predict(x) - before).mean() < tolerance:
                    break
        return mixture

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]:
        """They include each component's weight wK, centre muK and width scaleK."""
        steps, inputs = [], list(variables)
        for depth, layer in enumerate(self.layers[:-1], 1):
            sums, units = (_names(f"{stem}{depth}_", len(layer)) for stem in ("sum", "unit"))
            steps += [Step(name, linear(row, inputs)) for name, row in zip(sums, layer, strict=True)]
            steps += [Step(h, fill("r + sqrt(1 + r * r)", r=r)) for h, r in zip(units, sums, strict=True)]
            inputs = [*units, *variables[len(variables) - self.repeated :]]
        outputs = [name for stem in ("logit", "centre", "log_scale") for name in self._each(stem)]
        steps += [Step(name, linear(row, inputs)) for name, row in zip(outputs, self.layers[-1], strict=True)]
        top: Expr = "logit1"
        for logit in self._each("logit")[1:]:
            top = apply("max", top, logit)
        steps.append(Step("top_logit", top))
        steps += self.for_each("odds", "exp(clamp(logit# - top_logit, least, 0))", least=LOWEST_LOGIT)
        steps.append(Step("all_odds", self.summed("odds#")))
        steps += self.for_each("w", "odds# / all_odds")
        steps += self.for_each("mu", "clamp(centre#, {}, {})".format(*self.centres))
        steps += self.for_each("scale", "exp(clamp(log_scale#, {}, {}))".format(*self.log_widths))
        steps += self._peak()
        return steps, fill("exp(min(peak, top)) - 1", top=self.centres[1]) if self.logarithmic else "peak"

    def _peak(self) -> list[Step]:
        """The steps from the mean to `peak`."""
        names = [*_names("estimate", ROUNDS * bool(self.kernel)), "peak"]
        steps = [Step(names[0], self.summed("w# * mu#"))]
        for turn, (before, after) in enumerate(pairwise(names), 1):
            assert self.kernel is not None
            gap, pull = f"gap{turn}_", f"pull{turn}_"
            variance = f"core + spread * (scale# * scale#) + {gap}# * {gap}#"
            steps += self.for_each(gap, f"mu# - {before}")
            steps += self.for_each(pull, f"w# * (1 / ({variance}) + floor)", **self.kernel._asdict())
            steps.append(Step(after, apply("/", self.summed(f"{pull}# * mu#"), self.summed(f"{pull}#"))))
        return steps

    def for_each(self, stem: str, template: str, **values: Expr) -> list[Step]:
        """A step for each component, whose number stands for # in the template."""
        numbers = map(str, range(1, self.components + 1))
        return [Step(stem + k, fill(template.replace("#", k), **values)) for k in numbers]

    def summed(self, template: str, **values: Expr) -> Expr:
        return total([step.expr for step in self.for_each("", template, **values)])

    @property
    def root_spread(self) -> Expr:
        """Its square is roughly the 68% half-width about the peak, to which far components add little."""
        return self.summed("w# * sqrt(abs(mu# - peak) + 1.2 * scale#)")

    def _each(self, stem: str) -> list[str]:
        return _names(stem, self.components)


def _names(stem: str, count: int) -> list[str]:
    return [f"{stem}{place + 1}" for place in range(count)]
