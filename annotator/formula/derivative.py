"""Derivatives as further steps, by the chain rule, so that they stay as short as the formula itself."""

import math
from collections.abc import Sequence

from annotator.formula.expression import CONDITIONS, Expr, Op, apply, total
from annotator.formula.steps import Builder, Step, fill

# In each rule a, b and c are the arguments, da, db and dc their derivatives, and f the result.
_RULES = {
    "+": "da + db",
    "-": "da - db",
    "*": "da * b + a * db",
    "/": "(da - f * db) / b",
    "neg": "-da",
    "abs": "select(a < 0, -da, da)",
    "sqrt": "0.5 * da / max(f, 1e-30)",
    "log10": f"{1 / math.log(10)!r} * da / a",
    "exp": "f * da",
    "min": "select(a <= b, da, db)",
    "max": "select(a >= b, da, db)",
    "clamp": "select(a < b, db, select(a > c, dc, da))",
    "select": "select(a, db, dc)",
}
# These rules repeat their arguments, which therefore become steps.
_REPEATING = {"/", "abs", "sqrt", "log10", "exp", "min", "max", "clamp"}


def derivative(builder: Builder, steps: Sequence[Step], result: Expr, variable: Expr, label: str) -> Expr:
    """d(result) / d(variable), where `steps` lead from the variable to the result."""
    slopes: dict[Expr, Expr] = {variable: 1.0}

    def slope(expr: Expr, value: Expr) -> Expr:
        if not isinstance(expr, Op):
            return slopes.get(expr, 0.0) if isinstance(expr, str) else 0.0
        if expr.name in CONDITIONS:
            return 0.0
        inner = [slope(arg, arg) for arg in expr.args]
        if all(item == 0.0 for item in inner):
            return 0.0
        args = expr.args
        if expr.name in _REPEATING:
            args = tuple(builder.add("part", arg) for arg in args)
            value = value if isinstance(value, str) else builder.add("part", apply(expr.name, *args))
        values = dict(zip("abc", args, strict=False)) | dict(zip(("da", "db", "dc"), inner, strict=False))
        return fill(_RULES[expr.name], f=value, **values)

    for step in steps:
        if step.name != variable:
            slopes[step.name] = builder.add(f"d_{step.name}_d_{label}", slope(step.expr, step.name))
    return slope(result, result)


def quadrature(terms: Sequence[Expr]) -> Expr:
    """The root of the sum of squares."""
    return apply("sqrt", total([apply("*", term, term) for term in terms]))
