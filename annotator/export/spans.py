"""The values that a step can take on any row at all, by interval arithmetic."""

import math
from collections.abc import Mapping

from annotator.export.facts import Bounds
from annotator.formula.expression import Expr, Op


def span(expr: Expr, steps: Mapping[str, Bounds]) -> Bounds:
    """Bounds on the expression, given those of the steps. They may be far wider than the truth."""
    if not isinstance(expr, Op):
        return Bounds(expr, expr) if isinstance(expr, float) else steps.get(str(expr), Bounds())
    match expr.name, [span(arg, steps) for arg in expr.args]:
        case "+", [a, b]:
            return Bounds(a.low + b.low, a.high + b.high)
        case "-", [a, b]:
            return Bounds(a.low - b.high, a.high - b.low)
        case "*", [a, b]:
            corners = [x * y if x and y else 0.0 for x in a[:2] for y in b[:2]]
            return Bounds(0.0 if expr.args[0] == expr.args[1] else min(corners), max(corners))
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
