"""Steps in layers, for languages in which a column can only use the columns of the table beneath it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from annotator.export.rewrite import graft
from annotator.formula.expression import Expr, Op, names, walk
from annotator.formula.steps import Step

#: The nesting allowed to a step, and to one merged into it. SQLite's parser overflows soon after their sum,
#: and T-SQL allows ten CASEs, which count double.
DEEPEST, DEEPEST_MERGED = 9, 5
#: A step of more symbols than this keeps its name even if it is used once, for the reader's sake.
LONGEST_MERGED = 30


@dataclass(frozen=True)
class Layer:
    """On the rows that pass `filters`, compute `steps`, and hand on the earlier names in `carried`."""

    filters: tuple[Expr, ...]
    carried: tuple[str, ...]
    steps: tuple[Step, ...]


def nesting(expr: Expr) -> int:
    """How much a parser must hold open while it reads the expression."""
    if not isinstance(expr, Op) or not expr.args:
        return 0
    first, *rest = map(nesting, expr.args)
    if expr.name.isalpha() or not rest:
        return max([first, *rest]) + (2 if expr.name in ("select", "clamp") else 1)
    return max(first, rest[0] + 1)


def _merged(steps: Sequence[Step], uses: Counter[str]) -> tuple[list[Step], dict[str, Expr]]:
    """The steps that need a column, and the expressions of those that can be written where they are used."""
    kept: list[Step] = []
    values: dict[str, Expr] = {}
    for step in steps:
        expr = graft(step.expr, values)
        size = sum(1 for _ in walk(expr))
        is_trivial = isinstance(expr, Op) and size == 3 and expr.name in ("<", "<=", ">", ">=")
        if is_trivial or (
            uses[step.name] == 1 and size <= LONGEST_MERGED and nesting(expr) <= DEEPEST_MERGED
        ):
            values[step.name] = expr
        else:
            kept.append(Step(step.name, expr))
    return kept, values


def plan(steps: Sequence[Step], results: Sequence[Step], filters: Sequence[Expr] = ()) -> list[Layer]:
    """The fewest layers that compute each step once. The last one gives `results` and carries nothing.

    Each filter is applied as early as it can be, and so before any step uses the values that it tests.
    """
    exprs = [*(step.expr for step in (*steps, *results)), *filters]
    steps, values = _merged(steps, Counter(name for expr in exprs for name in names(expr)))
    filters = [graft(test, values) for test in filters]
    ready: dict[str, int] = {}

    def level(expr: Expr) -> int:
        return max((ready.get(name, 0) for name in names(expr)), default=0)

    for step in steps:
        ready[step.name] = level(step.expr) + 1
    top = max(ready.values(), default=0)
    layers: list[Layer] = []
    wanted: dict[str, None] = {}
    for height in range(top, -1, -1):
        own = [step for step in steps if ready[step.name] == height + 1]
        own = own if height < top else [Step(step.name, graft(step.expr, values)) for step in results]
        tests = [test for test in filters if level(test) == height]
        carried = [name for name in wanted if ready.get(name, 0) <= height]
        layers.append(Layer(tuple(tests), tuple(carried), tuple(own)))
        used = [name for expr in (*(step.expr for step in own), *tests) for name in names(expr)]
        wanted = dict.fromkeys([*carried, *used])
    return layers[::-1]
