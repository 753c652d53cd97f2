"""Expressions in SQL: on the table's own columns, or on the named columns of a sub-select."""

from collections.abc import Sequence
from dataclasses import replace

from annotator.errors import InputError
from annotator.export.rewrite import inlined
from annotator.export.sql.facts import conjuncts, tightened
from annotator.export.sql.names import OPERATORS, Names, alias, number
from annotator.formula.expression import ARITHMETIC, CONDITIONS, LARGEST, Expr, Op, walk
from annotator.formula.printer import AND, COMPARISON, Syntax, literal, render
from annotator.link.program import Program
from annotator.tables.inputs import Input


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
            number=number,
            name=self.columns.__getitem__,
            operators=OPERATORS,
            functions=_functions(spelling),
            truth=("1 = 0", "1 = 1"),
            tight_products=spelling.dialect.layout == "flat",
        )
        self.layer_syntax = replace(self.table_syntax, name=self._alias)

    def _alias(self, name: str) -> str:
        return f"{alias(name)} = 1" if name in self.program.conditions else alias(name)

    def widened(self, item: Input) -> str:
        """An input as a column of doubles or, if it is a test, of ones and zeros."""
        expr = as_number(item.name) if item.test else Op("widen", (item.name,))
        return render(expr, self.table_syntax)

    def on_layer(self, expr: Expr, within: int = 0) -> str:
        return render(self._portable(expr, frozenset()), self.layer_syntax, within)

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

    def _portable(self, expr: Expr, raw: frozenset[str]) -> Expr:
        """The expression without unary minus, which Qserv lacks, and with `raw` columns widened first."""
        if not isinstance(expr, Op):
            return expr
        args = [self._portable(arg, raw) for arg in expr.args]
        bare = [isinstance(arg, str) and arg in raw for arg in args]
        if expr.name == "neg":
            return Op("*", (-1.0, args[0]))
        if expr.name in CONDITIONS or expr.name == "between":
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
        self.refuse_beyond_limit(sum(map(length, exprs)))

    def refuse_beyond_limit(self, length: int) -> None:
        if length > self.spelling.dialect.longest:
            raise InputError(
                f"the query would have at least {length:,} characters, and this dialect's limit is "
                f"{self.spelling.dialect.longest:,}: use a polynomial, ask for fewer --outputs, "
                "or export one formula at a time."
            )


def _integer(expr: Expr) -> Expr:
    is_whole = isinstance(expr, float) and expr.is_integer() and abs(expr) < 2**24
    return literal(f"{expr:.0f}") if is_whole else expr
