"""What a WHERE clause guarantees: its conditions, with the bounds on each quantity merged."""

from collections.abc import Iterable, Iterator, Mapping

from annotator.formula.expression import LARGEST, Expr, Op, apply
from annotator.formula.spans import Bounds

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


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
