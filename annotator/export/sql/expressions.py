"""Expressions in SQL: on the table's own columns, or on the named columns of a sub-select."""

from collections.abc import Sequence
from dataclasses import replace

from annotator.errors import InputError
from annotator.export.facts import Facts, conjuncts, tightened
from annotator.export.rewrite import inlined
from annotator.export.sql.names import OPERATORS, Names, alias, number
from annotator.formula.expression import ARITHMETIC, CONDITIONS, LARGEST, Expr, Op, apply, walk
from annotator.formula.printer import AND, COMPARISON, Syntax, literal, render
from annotator.link.program import Program
from annotator.tables.inputs import Input


class TooLargeError(InputError):
    """A query would pass a limit of its dialect."""


def check_limit(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise TooLargeError(f"the query would have at least {count:,} {things}, and the limit is {limit:,}")


def _functions(spelling: Names) -> dict[str, str]:
    dialect = spelling.dialect
    least, greatest = dialect.extremes or ("", "")
    return {
        **{name: f"{name.upper()}({{}})" for name in ("abs", "sqrt", "exp", "floor")},
        "log10": dialect.log10,
        "power": "POWER({}, {})",
        "gap": "(ABS({}) - ABS({}))",
        "min": f"{least}({{}}, {{}})",
        "max": f"{greatest}({{}}, {{}})",
        "clamp": f"{least}({greatest}({{}}, {{}}), {{}})",
        "select": "CASE WHEN {} THEN {} ELSE {} END",
        "select_of_three": "CASE WHEN {} THEN {} WHEN {} THEN {} ELSE {} END",
        "only": "CASE WHEN {} THEN {} END",
        # NaN fails this everywhere: it is unordered, or else counts as the largest number.
        "finite": f"ABS({{}}) < {number(LARGEST)}",
        "between": "{} BETWEEN {} AND {}",
        "widen": dialect.widen,
    }


def as_number(test: Expr) -> Expr:
    """A condition as a column: several dialects have no logical type."""
    return Op("select", (test, literal("1"), literal("0")))


class Printer:
    def __init__(self, program: Program, spelling: Names) -> None:
        self.program, self.spelling = program, spelling
        self.columns = {item.name: spelling.read(item) for item in program.inputs}
        self.numbers = {item.name for item in program.inputs if item.test is None}
        self.table_syntax = Syntax(
            number=lambda value: number(value, spelling.dialect.exponent),
            name=self.columns.__getitem__,
            operators=OPERATORS,
            functions=_functions(spelling),
            truth=("1 = 0", "1 = 1"),
        )
        self.layer_syntax = replace(self.table_syntax, name=self._alias)

    def _alias(self, name: str) -> str:
        return f"{alias(name)} = 1" if name in self.program.conditions else alias(name)

    def widened(self, item: Input) -> str:
        """An input as a column of doubles or, if it is a test, of ones and zeros."""
        expr = as_number(item.name) if item.test else Op("widen", (item.name,))
        return render(expr, self.table_syntax)

    def on_layer(self, expr: Expr, within: int = 0) -> str:
        return render(self._portable(expr, None), self.layer_syntax, within)

    def filter_on_layer(self, test: Expr) -> str:
        return self.on_layer(test, AND)

    def on_table(self, expr: Expr, within: int = 0) -> str:
        expr = inlined(expr, self.program.steps)
        return render(self._portable(expr, frozenset(self.numbers)), self.table_syntax, within)

    def filter_on_table(self, test: Expr) -> str:
        return self.on_table(test, COMPARISON)

    def selection(self) -> list[str]:
        """The user's conditions, on bare columns where possible, so that an index can serve them."""
        self.check_length([self.program.where])
        where = tightened(inlined(self.program.where, self.program.steps))
        return [self.filter_on_table(test) for test in conjuncts(where, {})]

    def _portable(self, expr: Expr, raw: frozenset[str] | None) -> Expr:
        """The expression without unary minus, which Qserv lacks, and on the table with `raw` widened."""
        if not isinstance(expr, Op):
            return expr
        match expr:
            case Op("select", (first, a, Op("select", (second, b, c)))) if not isinstance(a, float):
                expr = Op("select_of_three", (first, a, second, b, c))
            case Op(">", (Op("select", (str() as test, 0.0, 1.0)), 0.0)) if raw is None:
                return literal(f"{alias(test)} = 0")
            case Op("and", parts) if len(merged := Facts(parts).conditions()) < len(parts):
                return self._portable(apply("and", *merged), raw)
        args = [self._portable(arg, raw) for arg in expr.args]
        bare = [isinstance(arg, str) and arg in (raw or ()) for arg in args]
        if expr.name == "neg":
            return Op("*", (-1.0, args[0]))
        if expr.name in CONDITIONS - {"finite"} or expr.name == "between":
            # PostgreSQL uses no index on an integer column that is compared with 3E0.
            return Op(expr.name, tuple(_integer(arg) if any(bare) else arg for arg in args))
        if expr.name == "select" and all(isinstance(arg, float) for arg in args[1:]):
            bare = [False, self.spelling.dialect.decimal_literals, False]
        if expr.name in ARITHMETIC.values():
            bare = [all(bare), False]
        return Op(expr.name, tuple(Op("widen", (a,)) if b else a for a, b in zip(args, bare, strict=True)))

    def check_length(self, exprs: Sequence[Expr]) -> None:
        """Refuse, before writing them out, expressions that could not fit with their steps inlined."""
        lengths = {name: len(text) for name, text in self.columns.items()}

        def length(expr: Expr) -> int:
            return sum(lengths.get(item, 1) if isinstance(item, str) else 2 for item in walk(expr))

        for step in self.program.steps:
            lengths[step.name] = length(step.expr)
        check_limit(sum(map(length, exprs)), self.spelling.dialect.longest, "characters")


def _integer(expr: Expr) -> Expr:
    is_whole = isinstance(expr, float) and expr.is_integer() and abs(expr) < 2**24
    return literal(f"{expr:.0f}") if is_whole else expr
