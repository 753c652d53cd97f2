"""Formulas in sympy. Every number becomes the exact fraction that its digits spell, so none is rounded."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy

from annotator.errors import InputError
from annotator.formula.expression import LARGEST, Expr, Op, apply, substitute, walk
from annotator.formula.model import Formula, uncentred
from annotator.formula.spans import Bounds, span, span_of
from annotator.formula.steps import Step, needed

#: A galaxy is taken to be no nearer than this, where trained formulas hold their distance modulus.
LOWEST_REDSHIFT = 1e-4
#: Every use of a step repeats it, so layers multiply. sympy cannot work with more than this.
MOST_SYMBOLS = 300_000

OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "neg": operator.neg,
    "<": sympy.Lt,
    "<=": sympy.Le,
    ">": sympy.Gt,
    ">=": sympy.Ge,
    "==": sympy.Eq,
    "!=": sympy.Ne,
    "and": sympy.And,
    "or": sympy.Or,
    "abs": sympy.Abs,
    "sqrt": sympy.sqrt,
    "exp": sympy.exp,
    "log10": lambda x: sympy.log(x, 10),
    # Left to evaluate, Min and Max compare their arguments symbolically, which is slow.
    "min": lambda *args: sympy.Min(*args, evaluate=False),
    "max": lambda *args: sympy.Max(*args, evaluate=False),
    "clamp": lambda x, low, high: sympy.Min(sympy.Max(x, low, evaluate=False), high, evaluate=False),
    "finite": lambda x: sympy.Abs(x) < exact(LARGEST),
    "select": lambda test, chosen, other: sympy.Piecewise((chosen, test), (other, True)),
}


def exact(number: float) -> sympy.Rational:
    """Digits beyond the fifteenth are left by arithmetic, as in 0.2 * 0.2, and were never meant."""
    return sympy.Rational(f"{number:.15g}")


def symbolic(expr: Expr, values: Mapping[str, Any], operations: Mapping[str, Callable[..., Any]]) -> Any:
    """The expression in sympy. A name that `values` lacks becomes a symbol."""
    if isinstance(expr, Op):
        return operations[expr.name](*(symbolic(arg, values, operations) for arg in expr.args))
    if isinstance(expr, str):
        return values[expr] if expr in values else sympy.Symbol(expr)
    return sympy.sympify(expr) if isinstance(expr, bool) else exact(expr)


def to_sympy(formula: Formula, *, steps: bool = False) -> Any:
    """The value as one expression of `mag_B` (and `redshift`), for a galaxy inside the training range.

    The magnitudes are total ones. A value that depends on the bands' errors has `err_B` too.
    With `steps`, the result is a dictionary from each step's symbol to its expression, ending in `value`.
    """
    known = {"has_errors": 1.0, "aperture": 0.0} | {f"has_{band}": 1.0 for band in formula.band_names}
    own = needed(inside_range(formula.steps, known), ["value"])[0]
    if steps:
        return {sympy.Symbol(step.name): symbolic(step.expr, {}, OPERATIONS) for step in own}
    sizes: dict[Expr, int] = {}
    for step in own:
        sizes[step.name] = sum(sizes.get(item, 1) if isinstance(item, str) else 1 for item in walk(step.expr))
    if sizes["value"] > MOST_SYMBOLS:
        raise InputError(
            f"as one expression {formula.name} has {sizes['value']:,} symbols, and the limit is "
            f"{MOST_SYMBOLS:,}: use to_sympy(steps=True), or train a formula with --short."
        )
    values: dict[str, Any] = {}
    for step in own:
        values[step.name] = symbolic(step.expr, values, OPERATIONS)
    return values["value"]


def inside_range(steps: Sequence[Step], known: Mapping[str, Expr]) -> list[Step]:
    """The steps with the known values put in, and without the limits that no unflagged galaxy reaches."""
    bounds, stated = {"redshift": Bounds(LOWEST_REDSHIFT)}, {}
    for step in steps:
        if step.range:
            low, high = step.range.low, step.range.high
            own = stated[step.name] = Bounds(
                -math.inf if low is None else low, math.inf if high is None else high
            )
            inner, centre = uncentred(step.expr)
            if isinstance(inner, str):
                bounds[inner] = bounds.get(inner, Bounds()).meet(Bounds(own.low + centre, own.high + centre))
    kept = []
    for step in steps:
        expr, reach = _unlimited(substitute(step.expr, known), bounds)
        bounds[step.name] = reach.meet(stated.get(step.name, Bounds()))
        kept.append(Step(step.name, expr, step.range))
    return kept


def _unlimited(expr: Expr, bounds: Mapping[str, Bounds]) -> tuple[Expr, Bounds]:
    """The expression without idle limits, and bounds on its value."""
    if not isinstance(expr, Op):
        return expr, span(expr, bounds)
    parts = [_unlimited(arg, bounds) for arg in expr.args]
    reaches = [reach for _, reach in parts]
    match expr.name, reaches:
        case "clamp", [x, low, high] if low.high <= x.low and x.high <= high.low:
            return parts[0]
        case "min" | "max", [a, b] if a.high <= b.low or b.high <= a.low:
            return parts[(a.high <= b.low) == (expr.name == "max")]
    return apply(expr.name, *(arg for arg, _ in parts)), span_of(expr, reaches)
