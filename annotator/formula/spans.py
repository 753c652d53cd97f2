"""The values that a step can take on any row at all, by interval arithmetic."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from annotator.formula.expression import Expr, Op


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    open_low: bool = False
    open_high: bool = False

    def meet(self, other: "Bounds") -> "Bounds":
        low, open_low = max((self.low, self.open_low), (other.low, other.open_low))
        high, open_high = max((-self.high, self.open_high), (-other.high, other.open_high))
        return Bounds(low, -high, open_low, open_high)

    def conditions(self, x: Expr) -> list[Expr]:
        if self.low == self.high and not (self.open_low or self.open_high):
            return [Op("==", (x, self.low))]
        if math.isfinite(self.high - self.low) and not (self.open_low or self.open_high):
            return [Op("between", (x, self.low, self.high))]
        sides = ((">" if self.open_low else ">=", self.low), ("<" if self.open_high else "<=", self.high))
        return [Op(operator, (x, limit)) for operator, limit in sides if math.isfinite(limit)]


def span(expr: Expr, steps: Mapping[str, Bounds]) -> Bounds:
    """Bounds on the expression, given those of the steps. They may be far wider than the truth."""
    if not isinstance(expr, Op):
        return Bounds(expr, expr) if isinstance(expr, float) else steps.get(str(expr), Bounds())
    return span_of(expr, [span(arg, steps) for arg in expr.args])


def span_of(op: Op, arguments: list[Bounds]) -> Bounds:
    """Bounds on one operation, given those of its arguments."""
    match op.name, arguments:
        case "+", [a, b]:
            return Bounds(a.low + b.low, a.high + b.high)
        case "-", [a, b]:
            return Bounds(a.low - b.high, a.high - b.low)
        case "neg", [a]:
            return Bounds(-a.high, -a.low)
        case "*", [a, b]:
            corners = [x * y if x and y else 0.0 for x in a[:2] for y in b[:2]]
            return Bounds(0.0 if op.args[0] == op.args[1] else min(corners), max(corners))
        case "abs", [a]:
            return Bounds(0.0, max(-a.low, a.high))
        case "sqrt", [a]:
            return Bounds(math.sqrt(max(a.low, 0)), math.sqrt(max(a.high, 0)))
        case "exp", _:
            return Bounds(0.0)
        case "min", [a, b]:
            return Bounds(min(a.low, b.low), min(a.high, b.high))
        case "max", [a, b]:
            return Bounds(max(a.low, b.low), max(a.high, b.high))
        case (("clamp" | "select"), [_, a, b]):
            return Bounds(min(a.low, b.low), max(a.high, b.high))
    return Bounds()
