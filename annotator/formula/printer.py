"""Expressions as text. One printer serves every language; a `Syntax` holds what differs.

Operations are printed in the order they are stored, so every language rounds alike.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from annotator.formula.expression import COMPARISONS, Expr, Op

OR, AND, COMPARISON, SUM, PRODUCT, SIGN, ATOM = range(7)
_PRECEDENCE = {
    "or": OR,
    "and": AND,
    **dict.fromkeys(COMPARISONS.values(), COMPARISON),
    "+": SUM,
    "-": SUM,
    "*": PRODUCT,
    "/": PRODUCT,
}


def shortest(value: float) -> str:
    """The shortest digits that read back as the same double."""
    return repr(value).removesuffix(".0")


@dataclass(frozen=True)
class Syntax:
    """How a language spells expressions.

    `operators` respells infix operators. `functions` holds a format for each function that is not
    written `name(arguments)`, or operator that is written as a function; it must give text that needs no
    brackets around it, and receives arguments without any.
    With `bitwise_logic`, "and" and "or" bind tighter than comparisons.
    """

    number: Callable[[float], str] = shortest
    name: Callable[[str], str] = str
    operators: Mapping[str, str] = field(default_factory=dict)
    functions: Mapping[str, str] = field(default_factory=dict)
    truth: tuple[str, str] = ("False", "True")
    bitwise_logic: bool = False


#: The syntax of formula files, which `expression.parse` reads back.
STORED = Syntax()


def literal(text: str) -> Op:
    """A part of an expression that is printed as it stands, such as an integer or NaN."""
    return Op(text, ())


def render(expr: Expr, syntax: Syntax = STORED, within: int = OR) -> str:
    """The expression as text, in brackets if it binds less tightly than `within`."""
    text, precedence = _render(expr, syntax)
    return f"({text})" if precedence < within else text


def _render(expr: Expr, syntax: Syntax) -> tuple[str, int]:
    if isinstance(expr, bool):
        return syntax.truth[expr], COMPARISON
    if isinstance(expr, str):
        return syntax.name(expr), ATOM
    if not isinstance(expr, Op):
        return syntax.number(expr + 0.0), SIGN if expr < 0 else ATOM
    if not expr.args:
        return expr.name, ATOM
    if expr.name in _PRECEDENCE and expr.name not in syntax.functions:
        return _infix(expr, syntax), _PRECEDENCE[expr.name]
    if expr.name == "neg":
        return f"-{render(expr.args[0], syntax, ATOM)}", SIGN
    args = [render(arg, syntax) for arg in expr.args]
    if expr.name in syntax.functions:
        return syntax.functions[expr.name].format(*args), ATOM
    return f"{expr.name}({', '.join(args)})", ATOM


def _infix(expr: Op, syntax: Syntax) -> str:
    name, precedence = expr.name, _PRECEDENCE[expr.name]
    if precedence <= AND:
        within = SUM if syntax.bitwise_logic else COMPARISON
        return f" {syntax.operators.get(name, name)} ".join(render(arg, syntax, within) for arg in expr.args)
    left, right = expr.args
    if precedence == SUM and (positive := _without_sign(right)) is not None:
        name, right = "-" if name == "+" else "+", positive
    text = render(right, syntax, precedence + 1)
    if text.startswith("-") and precedence != COMPARISON:
        text = f"({text})"
    return " ".join([render(left, syntax, max(precedence, SUM)), syntax.operators.get(name, name), text])


def _without_sign(expr: Expr) -> Expr | None:
    """The negative of a term that would be printed with a leading minus."""
    if isinstance(expr, float):
        return -expr if expr < 0 else None
    if isinstance(expr, Op) and expr.name == "neg":
        return expr.args[0]
    if isinstance(expr, Op) and expr.name in ("*", "/"):
        first = _without_sign(expr.args[0])
        return None if first is None else Op(expr.name, (first, expr.args[1]))
    return None
