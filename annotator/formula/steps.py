"""Straight-line programs: named steps, each an expression of inputs and earlier steps."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from annotator.formula.expression import FUNCTIONS, Expr, Op, apply, names, parse, substitute


@dataclass(frozen=True)
class Range:
    """Where a step's value lay in training. None leaves that side open.

    Outside `low`..`high` a galaxy is flagged and, if `held`, the value stays at the edge.
    Outside `far_low`..`far_high` the galaxy gets no result.
    """

    low: float | None = None
    high: float | None = None
    far_low: float | None = None
    far_high: float | None = None
    held: bool = True

    def hold(self, value: Expr) -> Expr:
        """The value, kept between the edges if this range is held."""
        edges = [float(edge) for edge in (self.low, self.high) if edge is not None and self.held]
        name = "clamp" if len(edges) == 2 else "max" if self.high is None else "min"
        return apply(name, value, *edges) if edges else value


@dataclass(frozen=True)
class Step:
    name: str
    expr: Expr
    range: Range | None = None


_parse_template = lru_cache(maxsize=256)(parse)


def fill(template: str, /, **values: Expr) -> Expr:
    """The expression for a template such as "a - 2 * b", with its names replaced."""
    return substitute(_parse_template(template), values)


class Builder:
    """Collects steps, giving each a name of its own and computing nothing twice."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._known: dict[Expr, str] = {}
        self._taken = set(FUNCTIONS)

    def reserve(self, hint: str) -> str:
        """A new identifier like the hint. It differs from the others even in SQL, which ignores case."""
        base = re.sub(r"[^A-Za-z0-9]+", "_", hint).strip("_")[:48].rstrip("_")
        base = base if base[:1].isalpha() else f"x{base}"
        name, count = base, 1
        while name.lower() in self._taken:
            count += 1
            name = f"{base}_{count}"
        self._taken.add(name.lower())
        return name

    def add(self, hint: str, expr: Expr) -> Expr:
        """Make the expression a step, unless it is a plain value, and return what to call it."""
        if not isinstance(expr, Op):
            return expr
        if expr not in self._known:
            self._known[expr] = self.reserve(hint)
            self.steps.append(Step(self._known[expr], expr))
        return self._known[expr]

    def let(self, hint: str, template: str, /, **values: Expr) -> Expr:
        return self.add(hint, fill(template, **values))


def renamed(steps: Iterable[Step], new: Mapping[str, str]) -> list[Step]:
    """The steps with these names replaced, where they are defined and where they are used."""
    return [Step(new.get(step.name, step.name), substitute(step.expr, new), step.range) for step in steps]


def needed(steps: Sequence[Step], results: Iterable[Expr]) -> tuple[tuple[Step, ...], set[str]]:
    """The steps on which the results depend, and every name that they use."""
    used = {name for result in results for name in names(result)}
    kept = []
    for step in reversed(steps):
        if step.name in used:
            kept.append(step)
            used.update(names(step.expr))
    return tuple(reversed(kept)), used
