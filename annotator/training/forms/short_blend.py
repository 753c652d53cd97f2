"""A blend of a few linear relations, pruned to a given number of coefficients.

    value = b_0 · u + Σ w_k (b_k · u) / Σ w_k,  w_k = exp(a_k · u),  u = (1, x)

Levenberg-Marquardt minimises a Cauchy loss. Pruning drops the coefficient with the least θ² / (H⁻¹)ᵢᵢ and
refits the others (Hassibi & Stork 1993). The form is redundant, since one row may be added to every a_k or
moved from b_0 to every b_k: pruning spends that freedom on zeros.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.formula.expression import Expr, apply, total
from annotator.formula.steps import Step
from annotator.training.rounding import linear, significant

#: The penalties on the mean square of each gate, and of each relation in units of the target's spread.
GATE_RIDGE, RELATION_RIDGE = 2e-5, 1e-4
#: So many of the least salient coefficients are tried, because saliency misjudges a saturated gate.
TRIALS = 4


@dataclass(frozen=True)
class ShortBlend:
    """The rows b_0, then each b_k, then each a_k. A zero is no coefficient."""

    table: FloatArray
    form = "blend"

    @property
    def coefficients(self) -> int:
        return int(np.count_nonzero(self.table))

    def largest_gate(self, low: FloatArray, high: FloatArray) -> float:
        """The largest |a_k · u| while each variable lies between its limits."""
        gates = self.table[len(self.table) // 2 + 1 :]
        middle, reach = np.r_[1, (low + high) / 2], np.r_[0, (high - low) / 2]
        return float((np.abs(gates @ middle) + np.abs(gates) @ reach).max())

    def predict(self, x: FloatArray) -> FloatArray:
        return _evaluate(self.table, np.vstack([np.ones(len(x)), x.T]))[0]

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]:
        relations, gates = np.split(self.table[1:], 2)
        # Relations that are zero come last, so that the others are numbered without a gap.
        order = np.argsort(~relations.any(1), kind="stable")
        values = [Step(f"relation{k}", linear(row, variables)) for k, row in enumerate(relations[order], 1)]
        values = [step for step in values if step.expr != 0.0]
        weights = [
            Step(f"weight{k}", _exponential(linear(row, variables))) for k, row in enumerate(gates[order], 1)
        ]
        products = [
            apply("*", weight.name, value.name) for weight, value in zip(weights, values, strict=False)
        ]
        mean = apply("/", total(products), total([weight.name for weight in weights]))
        return [*values, *weights], apply("+", linear(self.table[0], variables), mean)


def _exponential(gate: Expr) -> Expr:
    weight = apply("exp", gate)
    return significant(weight, 4) if isinstance(weight, float) else weight


def _evaluate(table: FloatArray, u: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The value, each relation's share of the weight, and its offset from the weighted mean."""
    lines, count = table.astype(u.dtype) @ u, len(table) // 2
    relations, gates = lines[1 : count + 1], lines[count + 1 :]
    shares = np.exp(np.maximum(gates - gates.max(0), -30))
    shares /= shares.sum(0)
    mean = (shares * relations).sum(0)
    return lines[0] + mean, shares, relations - mean


class Fitter:
    """Fits tables to some galaxies. Each residual is multiplied by its `factor`."""

    def __init__(self, x: FloatArray, y: FloatArray, weights: FloatArray, factor: FloatArray) -> None:
        self.u, self.y = np.vstack([np.ones(len(x)), x.T]), y
        self.weights, self.factor = weights / weights.sum(), factor
        self.moments = self.u @ self.u.T / len(y) + 1e-6 * np.eye(len(self.u))
        self.spread = float(y.std()) + 1e-6
        #: The width of the Cauchy loss. Losses compare only at one width.
        self.width = self.spread

    def start(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Relations that each rule around a random galaxy."""
        x = self.u[1:].T
        mean, spread = x.mean(0), x.std(0) + 1e-3
        centres = (x[rng.choice(len(x), count, replace=False)] - mean) / spread
        slopes = centres / spread
        table = rng.normal(0, 1e-4, (2 * count + 1, len(self.u)))
        table[0, 0] += np.median(self.y)
        table[count + 1 :] += 0.5 * np.column_stack([-0.5 * (centres**2).sum(1) - slopes @ mean, slopes])
        for _ in range(6):
            table = self.improved(table, 6)
            self.set_width(table)
        return table

    def misses(self, table: FloatArray) -> FloatArray:
        return (_evaluate(table, self.u)[0] - self.y) * self.factor

    def set_width(self, table: FloatArray) -> None:
        self.width = 2 * float(np.median(np.abs(self.misses(table)))) + 1e-4 * self.spread

    def loss(self, table: FloatArray) -> float:
        penalty = self._ridges(table) @ ((table @ self.moments) * table).sum(1)
        return float(self.weights @ np.log1p((self.misses(table) / self.width) ** 2) + penalty)

    def _ridges(self, table: FloatArray) -> FloatArray:
        count, unit = len(table) // 2, self.spread**-2
        return np.repeat([1e-9 * unit, RELATION_RIDGE * unit, GATE_RIDGE], [1, count, count])

    def _normal_equations(self, table: FloatArray, free: Array) -> tuple[FloatArray, FloatArray]:
        """Half the Hessian, after Gauss and Newton, and half the gradient, for the free coefficients."""
        value, shares, offsets = _evaluate(table, self.u)
        misses = (value - self.y) * self.factor
        root = np.sqrt(self.weights / (self.width**2 + misses**2))
        by_line = np.vstack([np.ones_like(value), shares, shares * offsets]) * (root * self.factor)
        rows, columns = np.divmod(free, len(self.u))
        jacobian = by_line[rows]
        jacobian *= self.u[columns]
        ridges = self._ridges(table)
        penalty = (rows[:, None] == rows) * ridges[rows] * self.moments[np.ix_(columns, columns)]
        return jacobian @ jacobian.T + penalty, jacobian @ (misses * root) + penalty @ table.flat[free]

    def improved(self, table: FloatArray, steps: int) -> FloatArray:
        free, loss, damping = np.flatnonzero(table), self.loss(table), 1e-5
        for _ in range(steps):
            hessian, gradient = self._normal_equations(table, free)
            while damping < 100:
                step = np.linalg.solve(hessian + damping * np.diag(hessian.diagonal()), gradient)
                # Reweighted least squares overstates a Cauchy loss's curvature, so its steps are too short.
                trial = _moved(table, free, -1.6 * step)
                if (lower := self.loss(trial)) < loss:
                    break
                damping *= 10
            else:
                break
            table, gain, loss, damping = trial, loss - lower, lower, damping / 10
            if gain < 2e-5:
                break
        return table

    def pruned(self, table: FloatArray, size: int) -> FloatArray:
        while len(free := np.flatnonzero(table)) > size:
            inverse, values = np.linalg.inv(self._normal_equations(table, free)[0]), table.flat[free]
            least = np.argsort(values**2 / inverse.diagonal())[:TRIALS]
            before = self.loss(table)
            table = min((_fixed(table, free, inverse, place, 0.0) for place in least), key=self.loss)
            if self.loss(table) > before + 1e-3:
                table = self.improved(table, 3)
        return self.improved(table, 10)

    def regrown(self, table: FloatArray, more: int) -> FloatArray:
        """With the zeros freed that promise the most, and then pruned to its own size again."""
        hessian, gradient = self._normal_equations(table, np.arange(table.size))
        free, zeros = np.flatnonzero(table), np.flatnonzero(table == 0)
        across = hessian[np.ix_(free, zeros)]
        explained = np.linalg.solve(hessian[np.ix_(free, free)], across)
        curvature = hessian.diagonal()[zeros] * 1.0001 - (across * explained).sum(0)
        promise = (gradient[zeros] - gradient[free] @ explained) ** 2 / curvature
        grown = self.improved(_moved(table, zeros[np.argsort(-promise)[:more]], 1e-9), 8)
        return min(table, self.pruned(grown, len(free)), key=self.loss)

    def rounded(self, table: FloatArray) -> FloatArray:
        """To three digits, or four if three would cost accuracy. Each rounding is made up for by the rest."""
        free = np.flatnonzero(table)
        hessian = self._normal_equations(table, free)[0]
        for digits in (3, 4):
            result, left = table, np.argsort(-np.abs(table.flat[free]) * np.sqrt(hessian.diagonal()))
            for start in range(len(left)):
                some = left[start:]
                value = significant(result.flat[free[some[0]]], digits)
                result = _fixed(result, free[some], np.linalg.inv(hessian[np.ix_(some, some)]), 0, value)
            if self.loss(result) < self.loss(table) + 1e-3:
                break
        return result


def _moved(table: FloatArray, places: Array, change: FloatArray | float) -> FloatArray:
    moved = table.copy()
    moved.flat[places] += change
    return moved


def _fixed(table: FloatArray, free: Array, inverse: Array, place: int, value: float) -> FloatArray:
    """With one of the free coefficients set to the value, and the others moved to make up for it."""
    fixed = _moved(table, free, (value - table.flat[free[place]]) * inverse[place] / inverse[place, place])
    fixed.flat[free[place]] = value
    return fixed
