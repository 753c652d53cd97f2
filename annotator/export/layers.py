"""Steps in layers, for languages in which a column can only use the columns of the table beneath it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from annotator.export.rewrite import graft
from annotator.formula.expression import Expr, Op, names, walk
from annotator.formula.steps import Step

#: The most nesting of a step that is merged into its only user.
DEEPEST_MERGED = 5
#: A step of more symbols than this keeps its name even if it is used once, for the reader's sake.
LONGEST_MERGED = 30
#: To save a layer: the most symbols that copies of a step may add, and the most that its user may then have.
MOST_REPEATED, LONGEST = 12, 400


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


def _size(expr: Expr) -> int:
    return sum(1 for _ in walk(expr))


def _merged(steps: Sequence[Step], uses: Counter[str]) -> tuple[list[Step], dict[str, Expr]]:
    """The steps that deserve a name, and the expressions of those that are written where they are used."""
    kept: list[Step] = []
    values: dict[str, Expr] = {}
    for step in steps:
        expr = graft(step.expr, values)
        size = _size(expr)
        is_trivial = isinstance(expr, Op) and size == 3 and expr.name in ("<", "<=", ">", ">=")
        if is_trivial or (
            uses[step.name] == 1 and size <= LONGEST_MERGED and nesting(expr) <= DEEPEST_MERGED
        ):
            values[step.name] = expr
        else:
            kept.append(Step(step.name, expr))
    return kept, values


class _Levels:
    """Puts each step in a layer. One that would be late has the steps of the layer below written into it."""

    def __init__(
        self, steps: Sequence[Step], uses: Counter[str], deepest: int, due: Mapping[str, int]
    ) -> None:
        self.uses, self.deepest = uses, deepest
        #: For each step, the first layer that can read it as a column.
        self.ready: dict[str, int] = {}
        self.exprs: dict[str, Expr] = {}
        for step in steps:
            level = self.level(step.expr)
            lower = self.lowered(step.expr, level) if level >= due.get(step.name, 0) else None
            self.ready[step.name] = level + (lower is None)
            self.exprs[step.name] = step.expr if lower is None else lower

    def level(self, expr: Expr) -> int:
        return max((self.ready.get(name, 0) for name in names(expr)), default=0)

    def lowered(self, expr: Expr, level: int) -> Expr | None:
        """The expression without the columns that are first ready at this level, if that repeats little."""
        latest = {name: self.exprs[name] for name in names(expr) if self.ready.get(name) == level}
        if not level or not all(map(self._can_repeat, latest)):
            return None
        lower = graft(expr, latest)
        return lower if nesting(lower) <= self.deepest and _size(lower) <= LONGEST else None

    def _can_repeat(self, name: str) -> bool:
        expr, copies = self.exprs[name], self.uses[name] - 1
        is_costly = any(
            isinstance(x, Op) and x.name in ("sqrt", "exp", "log10", "select") for x in walk(expr)
        )
        return copies * _size(expr) <= (0 if is_costly else MOST_REPEATED)

    def deadlines(self, steps: Sequence[Step], tested: Collection[str]) -> dict[str, int]:
        """The latest that each step can be ready without making the stack any taller."""
        top = max(self.ready.values(), default=0)
        due = {step.name: self.ready[step.name] if step.name in tested else top for step in steps}
        for step in reversed(steps):
            for name in due.keys() & names(step.expr):
                due[name] = min(due[name], max(due[step.name] - 1, self.ready[name]))
        return due


def plan(
    steps: Sequence[Step], results: Sequence[Step], filters: Sequence[Expr] = (), deepest: int = 12
) -> list[Layer]:
    """Few layers, in which no costly step is computed twice. The last gives `results` and carries nothing.

    Each filter is applied as early as it can be, and so before any step uses the values that it tests.
    """
    exprs = [*(step.expr for step in (*steps, *results)), *filters]
    steps, values = _merged(steps, Counter(name for expr in exprs for name in names(expr)))
    filters = [graft(test, values) for test in filters]
    tested = [name for test in filters for name in names(test)]
    # The results are placed like steps, under names that no step can have.
    last = [Step(f"_{place}", graft(step.expr, values)) for place, step in enumerate(results)]
    steps = [*steps, *last]
    uses = Counter(name for step in steps for name in names(step.expr)) + Counter(tested * MOST_REPEATED)
    levels = _Levels(steps, uses, deepest, _Levels(steps, uses, deepest, {}).deadlines(steps, tested))
    results = [Step(step.name, levels.exprs[own.name]) for step, own in zip(results, last, strict=True)]
    top = max(map(levels.level, [*filters, *(step.expr for step in results)]))
    layers: list[Layer] = []
    wanted: dict[str, None] = {}
    for height in range(top, -1, -1):
        new = [Step(n, x) for n, x in levels.exprs.items() if n in wanted and levels.ready[n] == height + 1]
        own = new if height < top else results
        tests = [test for test in filters if levels.level(test) == height]
        carried = [name for name in wanted if levels.ready.get(name, 0) <= height]
        layers.append(Layer(tuple(tests), tuple(carried), tuple(own)))
        used = [name for expr in (*(step.expr for step in own), *tests) for name in names(expr)]
        wanted = dict.fromkeys([*carried, *used])
    return layers[::-1]
