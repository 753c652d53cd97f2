"""Two linear relations, for red and for blue galaxies (Kumar et al. 2025)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.formula.expression import Expr, apply
from annotator.formula.steps import Step
from annotator.training.forms.selection import Fit
from annotator.training.rounding import linear

# The variables are two magnitudes, then these.
COLOUR, REDSHIFT = 2, 3
Line = tuple[float, float]
_VALLEY_ROWS = 20_000


@dataclass(frozen=True)
class Linear:
    values: FloatArray
    form = "linear"
    coefficients = 5

    def predict(self, x: FloatArray) -> FloatArray:
        return _design(x) @ self.values

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]:
        return [], linear(self.values, variables)


@dataclass(frozen=True)
class RedBlue:
    """A galaxy is red where its centred colour exceeds line[0] + line[1] × its centred redshift."""

    line: Line
    red: Fit
    blue: Fit
    form: str = "linear"

    @property
    def coefficients(self) -> int:
        return self.red.coefficients + self.blue.coefficients + 2

    def predict(self, x: FloatArray) -> FloatArray:
        return np.where(is_red(x, self.line), self.red.predict(x), self.blue.predict(x))

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]:
        steps = [
            Step("valley", linear(self.line, [variables[REDSHIFT]])),
            Step("red", self.red.steps(variables)[1]),
            Step("blue", self.blue.steps(variables)[1]),
        ]
        return steps, apply("select", apply(">", variables[COLOUR], "valley"), "red", "blue")


def _design(x: FloatArray) -> FloatArray:
    return np.column_stack([np.ones(len(x)), x])


def is_red(x: FloatArray, line: Line) -> Array:
    return np.asarray(x[:, COLOUR] > line[0] + line[1] * x[:, REDSHIFT])


def _least_absolute(design: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """The relation with the least mean |residual|, the paper's metric, by reweighted least squares."""
    current = weights
    for _ in range(15):
        weighted = design.T * current
        values = np.linalg.lstsq(weighted @ design, weighted @ y, rcond=1e-12)[0]
        miss = np.abs(y - design @ values)
        current = weights / np.maximum(miss, 0.1 * np.median(miss) + 1e-9)
    return np.asarray(np.round(values, 4))


def fit_red_blue(line: Line, x: FloatArray, y: FloatArray, weights: FloatArray) -> RedBlue:
    design, red = _design(x), is_red(x, line)
    # A side with hardly any galaxies cannot have a relation of its own.
    sides = [side if side.sum() >= 15 else np.ones_like(side) for side in (red, ~red)]
    first, second = (Linear(_least_absolute(design[side], y[side], weights[side])) for side in sides)
    return RedBlue(line, first, second)


def valley(colour: FloatArray, z: FloatArray) -> Line:
    """The line that puts the fewest galaxies on the wrong side."""
    some = slice(None, None, len(z) // _VALLEY_ROWS + 1)
    colour, z = colour[some], z[some]
    red, lines = _chance_of_red(colour, z), []
    for slope in np.linspace(-2, 5, 141):
        level = colour - slope * z
        order = level.argsort()
        # A line just above a galaxy makes it, and all below it, blue.
        cost = np.cumsum(2 * red[order] - 1)
        lines.append((cost.min(), level[order[cost.argmin()]], slope))
    _, level, slope = min(lines)
    return round(float(level), 3), round(float(slope), 3)


def _chance_of_red(colour: FloatArray, z: FloatArray) -> FloatArray:
    """By expectation-maximisation of two Gaussian sequences, each a cubic in redshift."""
    design = np.vander((z - z.mean()) / (z.std() + 1e-9), 4)
    red = (colour > design @ np.linalg.lstsq(design, colour, rcond=None)[0]).astype(float)
    for _ in range(60):
        densities = []
        for share in (red + 1e-9, 1 - red + 1e-9):
            weighted = design.T * share
            offset = colour - design @ np.linalg.lstsq(weighted @ design, weighted @ colour, rcond=None)[0]
            width = np.sqrt(np.average(offset**2, weights=share)) + 1e-3
            densities.append(np.log(share.mean() / width) - 0.5 * (offset / width) ** 2)
        red = 0.5 + 0.5 * np.tanh((densities[0] - densities[1]) / 2)
    return np.asarray(red)
