"""Conditions that select rows, as given to --where.

They follow SQL: a comparison that involves a null, or that cannot be computed, selects nothing, and
neither does its negation. Arithmetic is guarded, so that no row can abort a database query.
"""

import ast
import keyword
import re

from annotator.errors import InputError
from annotator.formula.expression import (
    COMPARISONS,
    TINY,
    Expr,
    apply,
    check_types,
    convert,
    is_condition,
    syntax_tree,
)
from annotator.formula.steps import fill
from annotator.link.linker import Linker
from annotator.tables.inputs import Input, Test

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_WORDS = {"and": "and", "or": "or", "not": "not", "in": "in", "true": "True", "false": "False"}
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`([^`]+)`|(?<![\w.])([A-Za-z_]\w*)|\s+|#""")
# What an operation needs of its last argument, x.
_DOMAINS = {"/": f"abs(x) > {TINY}", "log10": f"x > {TINY}", "sqrt": "x >= 0", "exp": "abs(x) < 80"}


def condition(linker: Linker, text: str) -> Expr:
    """The condition as one expression of the linker's inputs."""
    quoted: dict[str, str] = {}

    def respell(match: re.Match[str]) -> str:
        # Columns such as SDSS's `class` are keywords to Python's parser.
        name = match[1] or match[2]
        if match[0] == "#":
            raise InputError(f"cannot read the condition {text!r}: put a name with # in `backquotes`.")
        if name is None:
            return " " if match[0].isspace() else match[0]
        if match[2] and (name.lower() in _WORDS or not keyword.iskeyword(name)):
            return _WORDS.get(name.lower(), name)
        quoted[alias := f"quoted__{len(quoted)}"] = name
        return alias

    respelt = _TOKEN.sub(respell, text)
    try:
        tree = syntax_tree(respelt)
    except InputError as error:
        raise InputError(
            f"cannot read the condition {text[:80]!r}: write it like \"r < 21 and type == 'GALAXY'\"."
        ) from error
    return _Reader(linker, quoted).test(tree, True)


class _Reader:
    def __init__(self, linker: Linker, quoted: dict[str, str]) -> None:
        self.linker = linker
        self.quoted = quoted

    def test(self, node: ast.expr, sense: bool) -> Expr:
        """The condition, or with `sense` false its negation, pushed down to the comparisons."""
        both, either = ("and", "or") if sense else ("or", "and")
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self.test(operand, not sense)
            case ast.BoolOp(op, values):
                return apply(
                    both if isinstance(op, ast.And) else either, *(self.test(v, sense) for v in values)
                )
            case ast.Compare(left, [ast.In() | ast.NotIn() as member], [ast.Tuple(items) | ast.List(items)]):
                sense = sense == isinstance(member, ast.In)
                return apply("or" if sense else "and", *(self.compare(left, "==", v, sense) for v in items))
            case ast.Compare(left, ops, rights) if all(type(op) in COMPARISONS for op in ops):
                pairs = zip([left, *rights], ops, rights, strict=False)
                return apply(both, *(self.compare(a, COMPARISONS[type(op)], b, sense) for a, op, b in pairs))
        if column := self.column(node):
            return self.linker.read(Input(column, test=Test("==", sense)))
        raise InputError(f"{ast.unparse(node)[:80]!r} is not a condition: compare it with something.")

    def column(self, node: ast.expr) -> str | None:
        match node:
            case ast.Name(name):
                return self.quoted.get(name, name)
            case ast.Subscript(ast.Name(name), ast.Constant(int() as index)):
                return f"{self.quoted.get(name, name)}[{index}]"
        return None

    def compare(self, left: ast.expr, operator: str, right: ast.expr, sense: bool) -> Expr:
        operator = operator if sense else _OPPOSITE[operator]
        for side, other, facing in ((left, right, operator), (right, left, _MIRRORED[operator])):
            if (value := _exact(other)) is not None and (column := self.column(side)):
                return self.exact_test(column, facing, value)
        guards: list[Expr] = []

        def extend(node: ast.expr) -> Expr | None:
            if _exact(node) is not None:
                raise InputError(f"{ast.unparse(node)[:80]} can only be compared with a column.")
            if (column := self.column(node)) is None:
                return None
            name = self.linker.read(Input(column))
            guards.append(apply("finite", name))
            return name if node in (left, right) else fill("select(finite(x), x, 1)", x=name)

        def build(name: str, *args: Expr) -> Expr:
            if name not in _DOMAINS:
                return apply(name, *args)
            guards.append(defined := fill(_DOMAINS[name], x=args[-1]))
            return apply(name, *args[:-1], apply("select", defined, self.linker.add("where", args[-1]), 1.0))

        def build_step(name: str, *args: Expr) -> Expr:
            # A guard repeats its argument: naming the result keeps nested guards from doubling in size.
            expr = build(name, *args)
            check_types(expr, set())
            return self.linker.add("where", expr) if name in _DOMAINS else expr

        sides = [convert(side, extend, build_step) for side in (left, right)]
        if any(map(is_condition, sides)):
            raise InputError("a condition cannot be compared as a number: join conditions with and, or.")
        return apply("and", *guards, apply(operator, *sides))

    def exact_test(self, column: str, operator: str, value: str | bool | int) -> Expr:
        if isinstance(value, str | bool) and operator not in ("==", "!="):
            raise InputError(f"{value!r} can only be compared with == or !=.")
        if isinstance(value, bool):
            operator, value = "==", value == (operator == "==")
        return self.linker.read(Input(column, test=Test(operator, value)))


def _exact(node: ast.expr) -> str | bool | int | None:
    """The value of a constant that must not pass through a double."""
    match node:
        case ast.Constant(str() | bool() as value):
            return value
        case ast.Constant(int() as value) if 2**53 <= value < 2**64:
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() as value)) if 2**53 <= value <= 2**63:
            return -value
    return None
