"""What a WHERE clause guarantees: its conditions, with the bounds on each quantity merged."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from annotator.formula.expression import LARGEST, Expr, Op, apply

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    open_low: bool = False
    open_high: bool = False

    def meet(self, other: "Bounds") -> "Bounds":
        low, open_low = max((self.low, self.open_low), (other.low, other.open_low))
        high, open_high = max((-self.high, self.open_high), (-other.high, other.open_high))
        return Bounds(low, -high, open_low, open_high)

    def conditions(self, x: Expr) -> list[Expr]:
        if self.low == self.high and not (self.open_low or self.open_high):
            return [Op("==", (x, self.low))]
        if math.isfinite(self.high - self.low) and not (self.open_low or self.open_high):
            return [Op("between", (x, self.low, self.high))]
        sides = ((">" if self.open_low else ">=", self.low), ("<" if self.open_high else "<=", self.high))
        return [Op(operator, (x, limit)) for operator, limit in sides if math.isfinite(limit)]


def as_bounds(test: Expr) -> tuple[Expr, Bounds] | None:
    """The quantity that a condition compares with a number, and the values that pass."""
    match test:
        case Op("finite", (x,)):
            return x, Bounds(-LARGEST, LARGEST)
        case Op(operator, (float() as limit, x)) if operator in MIRRORED:
            return as_bounds(Op(MIRRORED[operator], (x, limit)))
        case Op(">" | ">=" as operator, (x, float() as limit)):
            return x, Bounds(low=limit, open_low=operator == ">")
        case Op("<" | "<=" as operator, (x, float() as limit)):
            return x, Bounds(high=limit, open_high=operator == "<")
        case Op("==", (x, float() as limit)):
            return x, Bounds(limit, limit)
    return None


def conjuncts(test: Expr, definitions: Mapping[str, Expr]) -> Iterator[Expr]:
    """The conditions that must all hold for this one to, looking through the names of steps."""
    if isinstance(test, str) and test in definitions:
        yield from conjuncts(definitions[test], definitions)
    elif isinstance(test, Op) and test.name == "and":
        for part in test.args:
            yield from conjuncts(part, definitions)
    elif test is not True:
        yield test


class Facts:
    def __init__(self, tests: Iterable[Expr]) -> None:
        self.bounds: dict[Expr, Bounds] = {}
        self.others: dict[Expr, None] = {}
        for test in tests:
            if found := as_bounds(test):
                self.bounds[found[0]] = self.bounds.get(found[0], Bounds()).meet(found[1])
            else:
                self.others[test] = None

    def imply(self, test: Expr) -> bool:
        if found := as_bounds(test):
            known = self.bounds.get(found[0], Bounds())
            return known.meet(found[1]) == known
        return test in self.others or self._excluded(test)

    def _excluded(self, test: Expr) -> bool:
        match test:
            case Op("!=", (x, float() as value)) if x in self.bounds:
                return not self.bounds[x].low <= value <= self.bounds[x].high
        return False

    def conditions(self) -> list[Expr]:
        """The same facts in the fewest conditions."""
        merged = [test for x, bounds in self.bounds.items() for test in bounds.conditions(x)]
        return merged + [test for test in self.others if not self._excluded(test)]


def tightened(test: Expr) -> Expr:
    """A condition with its bounds merged, so that `finite(x) and x == 3` becomes `x == 3`."""
    if isinstance(test, Op) and test.name == "or":
        return apply("or", *map(tightened, test.args))
    parts = Facts(conjuncts(test, {})).conditions()
    return apply("and", *(tightened(p) if isinstance(p, Op) and p.name == "or" else p for p in parts))
