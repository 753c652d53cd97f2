"""The terms of a polynomial."""

from decimal import Decimal
from typing import NamedTuple

from annotator.formula.expression import Expr, Op


class Term(NamedTuple):
    coefficient: Decimal
    #: Names, repeated for powers. The constant term has none.
    factors: tuple[str, ...]


def polynomial_terms(expr: Expr) -> list[Term] | None:
    """The exact terms of a polynomial in Horner's form. None for all else, products of sums included."""
    match expr:
        case float():
            return [Term(Decimal(repr(expr)), ())]
        case str():
            return [Term(Decimal(1), (expr,))]
        case Op("neg", (x,)):
            return polynomial_terms(Op("*", (-1.0, x)))
        case Op("+" | "-" | "*" as operator, (left, right)):
            first, second = polynomial_terms(left), polynomial_terms(right)
            if first is None or second is None:
                return None
            if operator != "*":
                return first + [Term(c if operator == "+" else -c, factors) for c, factors in second]
            if len(first) == 1 or len(second) == 1:
                return [Term(a * b, (*x, *y)) for a, x in first for b, y in second]
    return None
