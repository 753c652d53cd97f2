"""The shapes that a reader sees in steps: the terms of a polynomial, and numbered families of steps."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from annotator.export.rewrite import graft
from annotator.formula.expression import Expr, Op, names
from annotator.formula.steps import Step

#: Stands for the number of a family's member, as in `weight#`.
ANY = "#"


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


def affine_terms(expr: Expr) -> dict[str, Decimal] | None:
    """For a constant plus multiples of names, each name's coefficient. The constant's name is empty."""
    terms = polynomial_terms(expr)
    if terms is None or any(len(term.factors) > 1 for term in terms):
        return None
    coefficients = {"".join(term.factors): term.coefficient for term in terms}
    return coefficients if len(coefficients) == len(terms) else None


def numbered(name: str) -> tuple[str, int] | None:
    match = re.fullmatch(r"([A-Za-z_]*[A-Za-z])([1-9]\d{0,3})", name)
    return (match[1], int(match[2])) if match else None


def pattern(expr: Expr, number: int, own: set[str]) -> Expr:
    """The expression with ANY for that number in the names of those steps."""
    parts = {name: numbered(name) for name in names(expr) if name in own}
    return graft(expr, {name: part[0] + ANY for name, part in parts.items() if part and part[1] == number})


def families(steps: Sequence[Step], own: set[str]) -> list[list[Step]]:
    """The steps in groups such as weight2, weight3, ..., each group at the place of its first member."""
    groups: dict[str, list[Step]] = {}
    for step in steps:
        part = numbered(step.name)
        groups.setdefault(part[0] + ANY if part and step.name in own else step.name, []).append(step)
    return [members for group in groups.values() for members in _if_consecutive(group)]


def _if_consecutive(group: list[Step]) -> list[list[Step]]:
    numbers = [number_of(step) for step in group]
    is_run = len(group) > 1 and numbers == list(range(numbers[0], numbers[0] + len(group)))
    return [group] if is_run else [[step] for step in group]


def number_of(step: Step) -> int:
    return (numbered(step.name) or ("", 0))[1]


def summands(expr: Expr) -> list[Expr]:
    found = []
    while isinstance(expr, Op) and expr.name == "+":
        expr, last = expr.args
        found.append(last)
    return [expr, *found[::-1]]


def runs(
    parts: Sequence[Expr], own: set[str], fits: Callable[[Expr], bool]
) -> Iterator[tuple[Expr, range | None]]:
    """Summands. Three or more that differ only in a rising number become a pattern, if that `fits`."""

    def key(item: tuple[int, Expr]) -> tuple[Expr, int]:
        place, part = item
        number = next((found[1] for name in names(part) if name in own and (found := numbered(name))), None)
        return (part, -place) if number is None else (pattern(part, number, own), number - place)

    for (shape, offset), group in groupby(enumerate(parts), key):
        places = [place for place, _ in group]
        if len(places) >= 3 and fits(shape):
            yield shape, range(places[0] + offset, places[-1] + offset + 1)
        else:
            yield from ((parts[place], None) for place in places)
