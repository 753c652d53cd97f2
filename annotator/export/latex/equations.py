"""A formula's steps as equations and coefficient tables, set as a person would set them."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import reduce
from itertools import count, groupby

from annotator.export.latex import typesetting as tex
from annotator.export.terms import (
    ANY,
    Term,
    affine_terms,
    families,
    number_of,
    numbered,
    pattern,
    polynomial_terms,
    runs,
    summands,
)
from annotator.formula.expression import LARGEST, Expr, Op, is_condition, names, total
from annotator.formula.model import Formula
from annotator.formula.printer import Syntax, render
from annotator.formula.steps import Step

#: Beyond so many coefficients, a polynomial or a family of linear steps is set as a table.
MOST_INLINE = 30
#: The width, in points, of what may stand under a root, in a clamp or in a case. Wider parts get a name.
_SHORT = 75.0
_COMPOUND = ("+", "-", "*", "/", "neg", "sum")
_SYNTAX = Syntax(
    number=tex.number,
    operators={
        "*": r"\,",
        "<=": r"\le",
        ">=": r"\ge",
        "==": "=",
        "!=": r"\ne",
        "and": r"\land",
        "or": r"\lor",
    },
    functions={
        "abs": "|{}|",
        "sqrt": r"\sqrt{{{}}}",
        "log10": r"\log_{{10}}({})",
        "exp": r"\exp({})",
        "min": r"\min({}, {})",
        "max": r"\max({}, {})",
        "clamp": "[{}]_{{{}}}^{{{}}}",
        "finite": f"|{{}}| < {tex.number(LARGEST).replace('{', '{{').replace('}', '}}')}",
        "select": r"\begin{{cases}} {1} & \text{{if }} {0} \\ {2} & \text{{otherwise}} \end{{cases}}",
        "power": "{}^{{{}}}",
        "group": "({})",
        "/": "{} / {}",
        "sum": r"\sum_{{k={}}}^{{{}}} {}",
    },
    truth=("0 = 1", "1 = 1"),
    tight_products=True,
)


@dataclass(frozen=True)
class Equation:
    left: str
    right: str
    relation: str = "="
    #: For a family, the numbers that k runs through.
    scope: str = ""


@dataclass(frozen=True)
class Coefficients:
    """Each column is a sum: of its coefficients, each times the term of its row."""

    left: str
    headings: Sequence[str]
    terms: Sequence[str]
    columns: Sequence[Sequence[Decimal]]


@dataclass
class Setter:
    """Turns steps into equations, collecting the tables that they refer to."""

    formula: Formula
    steps: Sequence[Step]
    most_inline: float = MOST_INLINE
    tables: list[Coefficients] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.known = list(dict.fromkeys(name for s in self.steps for name in (*names(s.expr), s.name)))
        self.symbols = tex.symbols(self.formula, self.known)
        #: Steps that only give another name to a value, so as to state its range.
        self.aliases = set()
        for step in self.steps:
            if isinstance(alias := _expression(step), str) and step.name not in ("value", "error"):
                self.aliases.add(step.name)
                self.symbols[step.name] = self.symbols[alias]
        self.conditions: set[str] = set()
        for step in self.steps:
            self.conditions.update([step.name] if is_condition(step.expr, self.conditions) else [])
        #: The steps that may be written with an index k.
        self.own = (
            {
                step.name
                for step in self.steps
                if (part := numbered(step.name)) and part[0] + ANY in self.symbols and step.range is None
            }
            - self.conditions
            - self.aliases
        )
        self.spare = (name for n in count(1) if (name := f"aside{n}") not in self.known)

    def text(self, expr: Expr) -> str:
        return render(expr, replace(_SYNTAX, name=self.symbols.__getitem__))

    def equations(self, steps: Sequence[Step]) -> Iterator[Equation]:
        for family in families([step for step in steps if step.name not in self.aliases], self.own):
            yield from self._family(family) if len(family) > 1 else self._step(family[0])

    def _family(self, family: list[Step]) -> Iterator[Equation]:
        general = (numbered(family[0].name) or ("",))[0] + ANY
        scope = rf"k = {number_of(family[0])}, \ldots, {number_of(family[-1])}"
        shapes = {pattern(step.expr, number_of(step), self.own) for step in family}
        rows = [row for step in family if (row := affine_terms(step.expr))]
        if len(shapes) == 1 and self._is_simple(shape := shapes.pop()):
            yield Equation(self.symbols[general], self.text(self._tidy(shape, [])), scope=scope)
            return
        if len(rows) == len(family) and sum(map(len, rows)) > self.most_inline:
            variables = self._in_order({name for row in rows for name in row})
            columns = [[row.get(name, Decimal(0)) for name in variables] for row in rows]
            headings = [self.symbols[step.name] for step in family]
            terms = [self.symbols.get(name, "1") for name in variables]
            yield self._tabled(Coefficients(self.symbols[general], headings, terms, columns), scope)
            return
        for step in family:
            yield from self._step(step)

    def _in_order(self, variables: set[str]) -> list[str]:
        return sorted(variables, key=lambda name: self.known.index(name) if name else -1)

    def _tabled(self, table: Coefficients, scope: str = "") -> Equation:
        self.tables.append(table)
        return Equation(
            table.left, r"\sum_{j} C_{jk}\,T_{j}" if scope else r"\sum_{j} C_{j}\,T_{j}", scope=scope
        )

    def _step(self, step: Step) -> Iterator[Equation]:
        left = self.symbols[step.name]
        expr = _expression(step)
        terms = polynomial_terms(expr)
        if terms and len(terms) > self.most_inline:
            terms = self._sorted(terms)
            labels = [self.text(self._product(Term(Decimal(1), term.factors))) for term in terms]
            yield self._tabled(Coefficients(left, [left], labels, [[term.coefficient for term in terms]]))
            return
        asides: list[Step] = []
        right = self.text(self._tidy(expr, asides, whole=True))
        for aside in asides:
            yield from self._step(aside)
        yield Equation(left, right, r"\iff" if is_condition(expr, self.conditions) else "=")

    def _aside(self, expr: Expr, asides: list[Step]) -> str:
        name = next(self.spare)
        self.symbols = tex.symbols(self.formula, [name]) | self.symbols
        asides.append(Step(name, expr))
        return name

    def _short(self, expr: Expr, asides: list[Step], room: float = _SHORT) -> Expr:
        """The expression tidied or, if it is wide, a name for it."""
        return self._tidy(expr, asides) if self._width(expr) <= room else self._aside(expr, asides)

    def _width(self, expr: Expr) -> float:
        return tex.width(self.text(expr)) if isinstance(expr, Op) else 0.0

    def _tidy(self, expr: Expr, asides: list[Step], *, whole: bool = False) -> Expr:
        """The expression with polynomials in terms, and sums and powers written as such."""
        if not isinstance(expr, Op):
            return expr
        parts = list(runs(summands(expr), self.own, self._is_simple))
        if any(numbers for _, numbers in parts):
            return total([self._summed(part, numbers, asides) for part, numbers in parts])
        if (terms := polynomial_terms(expr)) and not (expr.name == "*" and len(terms) == 2):
            if len(terms) > self.most_inline:
                return self._aside(expr, asides)
            return reduce(lambda a, b: Op("+", (a, b)), map(self._product, self._sorted(terms)))
        match expr:
            case Op("select", args):
                if not whole:
                    return self._aside(expr, asides)
                return Op("select", tuple(self._short(arg, asides, 0.8 * _SHORT) for arg in args))
            case Op("clamp" | "sqrt" | "min" | "max" as name, args):
                room = 1.5 * _SHORT if whole else _SHORT
                return Op(name, tuple(self._short(arg, asides, room) for arg in args))
            case Op("*", (left, float() as right)):
                return self._tidy(Op("*", (right, left)), asides)
            case Op("*", (left, right)) if left == right:
                return Op("power", (Op("group", (self._short(left, asides),)), 2.0))
            case Op("/", (above, below)):
                above, below = self._tidy(above, asides), self._short(below, asides)
                return Op("/", (_grouped(above, "+", "-", "/", "sum"), _grouped(below, *_COMPOUND)))
        tidied = [self._tidy(arg, asides) for arg in expr.args]
        if expr.name == "*":
            # Side by side, a / b c would be misread, and so would a 2 b.
            first, second = tidied
            return Op("*", (_grouped(first, "/", "sum"), _grouped(second, "/", "sum", "*")))
        return Op(expr.name, tuple(tidied))

    def _is_simple(self, expr: Expr) -> bool:
        """Whether a pattern fits on one line, with no part set aside and no sum of its own."""
        asides: list[Step] = []
        trial = copy(self)
        trial.spare = (f"aside{n}" for n in count(1))
        text = trial.text(trial._tidy(expr, asides))
        return not asides and "\\sum" not in text and tex.width(text) < 1.5 * _SHORT

    def _summed(self, part: Expr, numbers: range | None, asides: list[Step]) -> Expr:
        if numbers is None:
            return self._tidy(part, asides)
        body = _grouped(self._tidy(part, asides), "+", "-")
        return Op("sum", (float(numbers[0]), float(numbers[-1]), body))

    def _sorted(self, terms: list[Term]) -> list[Term]:
        """A polynomial's terms by degree. A linear step keeps its own order."""
        terms = [Term(c, tuple(sorted(factors, key=self._place))) for c, factors in terms]
        if all(len(term.factors) < 2 for term in terms):
            return terms
        return sorted(terms, key=lambda term: (len(term.factors), list(map(self._place, term.factors))))

    def _place(self, name: str) -> int:
        return self.known.index(name) if name in self.known else len(self.known)

    @staticmethod
    def _product(term: Term) -> Expr:
        powers = [(name, len(list(same))) for name, same in groupby(term.factors)]
        factors: list[Expr] = [Op("power", (name, float(n))) if n > 1 else name for name, n in powers]
        if abs(term.coefficient) != 1 or not factors:
            factors.insert(0, float(term.coefficient))
        elif term.coefficient < 0:
            factors[0] = Op("neg", (factors[0],))
        return reduce(lambda a, b: Op("*", (a, b)), factors)


def _expression(step: Step) -> Expr:
    return step.range.hold(step.expr) if step.range else step.expr


def _grouped(expr: Expr, *operations: str) -> Expr:
    """The expression, in brackets if it is one of these operations."""
    return Op("group", (expr,)) if isinstance(expr, Op) and expr.name in operations else expr
