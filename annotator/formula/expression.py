"""The expression language of formulas: trees, their parser and constant folding.

An expression is a number, a truth value, a name, or an operation on expressions. Conditions have no
`not`: a comparison with SQL's NULL is neither true nor false, and without negation it acts as false,
exactly as a comparison with NaN does.
"""

import ast
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from annotator.errors import InputError


class Op(NamedTuple):
    name: str
    args: tuple["Expr", ...]


Expr: TypeAlias = float | bool | str | Op

MAX_LENGTH = 20_000
MAX_DEPTH = 100
#: `finite(x)` is -LARGEST < x < LARGEST. That holds every float32, and its sixth power fits a double.
LARGEST = 1e39
#: Stands for zero in "is positive", so that squares and ratios cannot underflow, which aborts PostgreSQL.
TINY = 1e-60

ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
#: Each function with its number of arguments.
FUNCTIONS = {
    "abs": 1,
    "sqrt": 1,
    "log10": 1,
    "exp": 1,
    "min": 2,
    "max": 2,
    "clamp": 3,
    "select": 3,
    "finite": 1,
}
CONDITIONS = frozenset({*COMPARISONS.values(), "and", "or", "finite"})

_FOLD: dict[str, Callable[..., float | bool]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "neg": operator.neg,
    "abs": abs,
    "sqrt": math.sqrt,
    "log10": math.log10,
    "exp": math.exp,
    "min": min,
    "max": max,
    "clamp": lambda x, low, high: min(max(x, low), high),
    "finite": lambda x: abs(x) < LARGEST,
}


def apply(name: str, *args: Expr) -> Expr:
    """The operation on these arguments, simplified only in ways that change no digit of the result."""
    if name in ("and", "or"):
        return _join(name, args)
    if name == "select":
        condition, chosen, other = args
        if isinstance(condition, bool) or chosen == other:
            return chosen if condition else other
    elif isinstance(args[-1], float) and all(isinstance(arg, float) for arg in args):
        return _fold(name, args)
    elif name == "*" and (0.0 in args or 1.0 in args):
        return 0.0 if 0.0 in args else args[args[0] == 1.0]
    elif (name in ("+", "-") and args[1] == 0.0) or (name == "/" and (args[1] == 1.0 or args[0] == 0.0)):
        return args[0]
    elif name in ("+", "-") and args[0] == 0.0:
        return args[1] if name == "+" else apply("neg", args[1])
    return Op(name, args)


def _fold(name: str, args: tuple[Expr, ...]) -> Expr:
    try:
        value = _FOLD[name](*args)
    except (ArithmeticError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"'{name}' of {', '.join(map(str, args))} is not a finite number.")
    return value


def _join(name: str, args: tuple[Expr, ...]) -> Expr:
    deciding = name == "or"
    if any(arg is deciding for arg in args):
        return deciding
    parts: dict[Expr, None] = {}
    for arg in args:
        if not isinstance(arg, bool):
            parts.update(dict.fromkeys(arg.args if isinstance(arg, Op) and arg.name == name else [arg]))
    if len(parts) < 2:
        return next(iter(parts), not deciding)
    return Op(name, tuple(parts))


def total(terms: list[Expr]) -> Expr:
    """The sum of the terms, from left to right."""
    result: Expr = 0.0
    for term in terms:
        result = apply("+", result, term)
    return result


def substitute(expr: Expr, values: Mapping[str, Expr]) -> Expr:
    if isinstance(expr, Op):
        return apply(expr.name, *[substitute(arg, values) for arg in expr.args])
    return values.get(expr, expr) if isinstance(expr, str) else expr


def walk(expr: Expr) -> Iterator[Expr]:
    """The expression and everything inside it."""
    pending = [expr]
    while pending:
        yield (item := pending.pop())
        if isinstance(item, Op):
            pending.extend(reversed(item.args))


def names(expr: Expr) -> list[str]:
    found, pending = [], [expr]
    while pending:
        if isinstance(item := pending.pop(), Op):
            pending += item.args[::-1]
        elif isinstance(item, str):
            found.append(item)
    return found


def syntax_tree(text: str) -> ast.expr:
    """Python's parse of the text, within the limits on length and nesting. Nothing is run."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"an expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    too_deep = InputError(f"an expression is nested more than {MAX_DEPTH} deep; split it.")
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{text[:80]!r} is not a valid expression.") from error
    except (RecursionError, MemoryError) as error:
        raise too_deep from error
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in _children(node)]
        if not level:
            return tree
    raise too_deep


def _children(node: ast.AST) -> Iterable[ast.AST]:
    # A large formula has thousands of these, for which iter_child_nodes is slow.
    if isinstance(node, ast.BinOp):
        return node.left, node.right
    return () if isinstance(node, (ast.Name, ast.Constant)) else ast.iter_child_nodes(node)


def parse(text: str) -> Expr:
    return convert(syntax_tree(text))


def convert(
    node: ast.expr,
    extend: Callable[[ast.expr], Expr | None] = lambda node: None,
    build: Callable[..., Expr] = apply,
) -> Expr:
    """The expression for a syntax tree, refusing all but the language's own constructs.

    `extend` sees each node first and may give it another meaning; `build` makes each operation.
    """

    def visit(node: ast.expr) -> Expr:
        if (special := extend(node)) is not None:
            return special
        match node:
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return build(ARITHMETIC[type(op)], visit(left), visit(right))
            case ast.Constant(int() | float() as value) if not isinstance(value, bool) and abs(value) < 1e300:
                return float(value)
            case ast.Name(name):
                return name
            case ast.UnaryOp(ast.USub(), operand):
                return build("neg", visit(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return visit(operand)
            case ast.BoolOp(op, values):
                return build("and" if isinstance(op, ast.And) else "or", *map(visit, values))
            case ast.Compare(left, ops, rights) if all(type(op) in COMPARISONS for op in ops):
                sides = [visit(side) for side in (left, *rights)]
                pairs = zip(ops, sides, sides[1:], strict=False)
                return apply("and", *(build(COMPARISONS[type(op)], a, b) for op, a, b in pairs))
            case ast.Call(ast.Name(name), args, []) if FUNCTIONS.get(name) == len(args):
                return build(name, *map(visit, args))
        raise InputError(
            f"{ast.unparse(node)[:80]!r} is not allowed: use numbers, names, + - * /, comparisons, "
            f"and, or, and the functions {', '.join(FUNCTIONS)}."
        )

    return visit(node)


def is_condition(expr: Expr, conditions: set[str] | frozenset[str] = frozenset()) -> bool:
    """Whether the expression is true or false, given the names that are."""
    if isinstance(expr, Op):
        return expr.name in CONDITIONS
    return isinstance(expr, bool) or expr in conditions


def check_types(expr: Expr, conditions: set[str]) -> None:
    """Refuse a condition where a number belongs, and the reverse: SQL and C would not agree on it."""
    for item in walk(expr):
        if isinstance(item, Op):
            for place, arg in enumerate(item.args):
                wanted = item.name in ("and", "or") or (item.name == "select" and place == 0)
                if is_condition(arg, conditions) != wanted:
                    raise InputError(f"'{item.name}' needs a {'condition' if wanted else 'number'} there.")
