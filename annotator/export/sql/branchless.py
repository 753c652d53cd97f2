"""A program in plain arithmetic, for dialects that have no CASE, min or max.

Rows that would get no value, or that have a null input, are filtered out. The choices that remain become
products with step functions, which are exactly 0 or 1.
"""

from collections.abc import Sequence
from dataclasses import replace

from annotator.export.facts import Facts, as_bounds, conjuncts
from annotator.export.rewrite import as_selects, builder_for, rewritten
from annotator.export.sql.shorten import Terms, collected, factored
from annotator.formula.expression import COMPARISONS, Expr, Op, apply, names, total, walk
from annotator.formula.printer import literal
from annotator.formula.spans import Bounds, span
from annotator.formula.steps import Builder, fill
from annotator.link.program import Program

#: Far below TINY: adding it changes no value that passes a guard, and its inverse overflows no product.
NEGLIGIBLE = 1e-99
#: A clamp spelt with ABS is good to 1e-12 for arguments up to this size.
MODERATE = 1e4
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}

Assumed = frozenset[Expr]


def without_branches(program: Program, tests: Sequence[Expr], *, flat: bool) -> tuple[Program, list[Expr]]:
    """The program, and the filters that it and `tests` need. With `flat`, repeat as little as possible."""
    finite: list[Expr] = []
    measured = {item.name for item in program.inputs if item.kind != "condition"}

    def unguarded(builder: Builder, hint: str, operation: Op) -> Expr:
        match operation:
            case Op("select", (Op("finite", (x,)) as test, chosen, _)) if chosen == x:
                finite.extend([test] if x in measured else [])
                return x
            case Op("min" | "max" | "clamp" as name, args) if not flat:
                # Their arithmetic repeats each argument.
                return Op(name, tuple(builder.add(f"{hint}_part", arg) for arg in args))
        return operation

    outputs = [replace(output, valid=apply("and", output.valid, *tests)) for output in program.outputs]
    program = rewritten(replace(program, outputs=tuple(outputs)), unguarded)
    arithmetic = _Arithmetic(program, [*finite, *(output.valid for output in program.outputs)], flat)
    outputs = [
        replace(o, value=arithmetic.number(o.value, exact=not flat), valid=True) for o in program.outputs
    ]
    filters = arithmetic.filters()
    where = arithmetic.condition(program.where, Facts([]))
    return replace(
        program, steps=tuple(arithmetic.builder.steps), outputs=tuple(outputs), where=where
    ), filters


class _Arithmetic:
    def __init__(self, program: Program, required: Sequence[Expr], flat: bool) -> None:
        self.flat = flat
        self.builder = builder_for(program)
        self.definitions = {step.name: step.expr for step in program.steps}
        tests = list(conjuncts(Op("and", tuple(required)), self.definitions))
        self.alternatives = [test for test in tests if isinstance(test, Op) and test.name == "or"]
        self.facts = Facts(test for test in tests if test not in self.alternatives)
        self.spelt: dict[tuple[str, Assumed, bool], Expr] = {}
        self.opened: dict[str, Terms] = {}
        self.hint = "part"
        #: For each step, the conditions of the guards on which it depends.
        self.guards: dict[str, Assumed] = {}
        self.moderate: dict[str, bool] = {}
        self.spans: dict[str, Bounds] = {}
        sizes: dict[str, int] = {}
        for name, expr in self.definitions.items():
            own = [test for item in walk(expr) if (test := self._guard(item))]
            self.guards[name] = frozenset(own).union(*(self.guards.get(other, ()) for other in names(expr)))
            self.moderate[name] = self._is_moderate(expr)
            self.spans[name] = span(expr, self.spans)
            sizes[name] = sum(sizes.get(item, 1) if isinstance(item, str) else 1 for item in walk(expr))
            if flat:
                self.definitions[name] = factored(expr, lambda other: sizes.get(other, 1))

    def _parts(self, test: Expr) -> list[Expr]:
        return list(conjuncts(test, self.definitions))

    def _guard(self, expr: Expr) -> Expr | None:
        """For `select(x > tiny, x, 1)`, which keeps a logarithm or a division safe, its condition."""
        match expr:
            case Op("select", (test, chosen, float() as other)) if other == 1:
                match self._parts(test):
                    case [Op(">", (x, float() as limit)) as part] if (
                        x == chosen and limit > 1e20 * NEGLIGIBLE
                    ):
                        return part
        return None

    def _is_moderate(self, expr: Expr) -> bool:
        """Whether the expression cannot be huge merely because an input is."""
        bounds = self.facts.bounds.get(expr)
        if isinstance(expr, float) or (bounds and max(-bounds.low, bounds.high) <= MODERATE):
            return True
        if not isinstance(expr, Op):
            return self.moderate.get(str(expr), False)
        args = expr.args[1:] if expr.name in ("select", "clamp") else expr.args
        return expr.name == "log10" or all(map(self._is_moderate, args))

    def filters(self) -> list[Expr]:
        required = [self.condition(test, Facts([])) for test in self.facts.conditions()]
        return [*required, *conjuncts(self.condition(apply("and", *self.alternatives), self.facts), {})]

    def condition(self, test: Expr, known: Facts) -> Expr:
        if isinstance(test, str) and test in self.definitions:
            return self.condition(self.definitions[test], known)
        if known.imply(test):
            return True
        if not isinstance(test, Op):
            return test
        if test.name in ("and", "or"):
            return apply(test.name, *(self.condition(part, known) for part in test.args))
        return Op(test.name, tuple(self.number(side, exact=not self.flat) for side in test.args))

    def number(self, expr: Expr, assumed: Assumed = frozenset(), *, exact: bool) -> Expr:
        """The expression on rows where `assumed` holds. Unless `exact`, it may be off by about 1e-15."""
        if isinstance(expr, str) and expr in self.definitions:
            key = (expr, assumed & self.guards[expr], exact)
            if key not in self.spelt:
                outer, self.hint = self.hint, expr
                spelt = self.number(self.definitions[expr], key[1], exact=exact)
                self.spelt[key] = self.builder.add(expr, spelt if exact else self._collected(spelt))
                self.hint = outer
            return self.spelt[key]
        match expr:
            case Op("select", (test, chosen, other)):
                return self._select(expr, test, chosen, other, assumed, exact)
            case Op("exp", (Op("clamp", (x, float() as low, float() as high)),)) if not exact and low < -35:
                # exp is as good as zero below such an edge, which is there to keep it from underflowing.
                reach = span(x, self.spans)
                held = x if reach.low > -600 and reach.high <= high else expr.args[0]
                return Op("exp", (self.number(held, assumed, exact=False),))
            case Op("exp", (x,)):
                # A small absolute error in x is a small relative one in the result, which harms nothing.
                return apply("exp", self.number(x, assumed, exact=not self.flat))
            case Op("clamp", (x, float() as low, float() as high)) if self._is_moderate(x):
                return self._clamp(x, low, high, assumed)
            case Op("min" | "max" | "clamp"):
                return self.number(as_selects(expr), assumed, exact=exact)
            case Op("*", (left, right)) if left == right and self.flat:
                return self.number(Op("power", (left, literal("2"))), assumed, exact=exact)
            case Op("power", (base, exponent)):
                return Op("power", (self.number(base, assumed, exact=exact), exponent))
            case Op(name, (*others, last)):
                # Near zero, a small absolute error is a large one to a logarithm, a root or a divisor.
                is_delicate = name in ("log10", "sqrt", "/") and span(last, self.spans).low < 1e-6
                args = [self.number(arg, assumed, exact=exact) for arg in others]
                return apply(name, *args, self.number(last, assumed, exact=exact or is_delicate))
        return expr

    def _collected(self, expr: Expr) -> Expr:
        if not self.flat:
            return expr
        return collected(expr, {step.name: step.expr for step in self.builder.steps}, self.opened)

    def _clamp(self, x: Expr, low: float, high: float, assumed: Assumed) -> Expr:
        value = self._named(self.number(x, assumed, exact=not self.flat))
        gap = Op("gap", tuple(self._collected(apply("-", value, edge)) for edge in (low, high)))
        return fill("0.5 * gap + middle", gap=gap, middle=float(f"{(low + high) / 2:.15g}"))

    def _select(
        self, whole: Expr, test: Expr, chosen: Expr, other: Expr, assumed: Assumed, exact: bool
    ) -> Expr:
        if (guard := self._guard(whole)) and (guard in assumed or self.facts.imply(guard)):
            return fill("abs(x) + small", x=self.number(chosen, assumed, exact=True), small=NEGLIGIBLE)
        parts = self._parts(test)
        if not isinstance(other, float) and all(map(self.facts.imply, parts)):
            return self.number(chosen, assumed, exact=exact)
        inner = assumed | frozenset(parts)
        a, b = self.number(chosen, inner, exact=exact), self.number(other, assumed, exact=exact)
        yes, no = self._indicators(test, assumed)
        if isinstance(b, float) and not exact:
            return apply("+", b, apply("*", yes, self._collected(apply("-", a, b))))
        if isinstance(a, float) and not exact:
            return apply("+", a, apply("*", no, self._collected(apply("-", b, a))))
        return fill("yes * a + no * b", a=a, b=b, yes=yes, no=no)

    def _indicators(self, test: Expr, assumed: Assumed) -> tuple[Expr, Expr]:
        """Numbers that are 1 and 0 where the condition holds, and 0 and 1 elsewhere."""
        parts = self._parts(test)
        needed = [
            part
            for place, part in enumerate(parts)
            if not (as_bounds(part) and Facts(parts[place + 1 :]).imply(part))
        ]
        if self.flat and len(needed) == 1 and isinstance(only := needed[0], Op) and only.name in _OPPOSITE:
            opposite = Op(_OPPOSITE[only.name], only.args)
            return self._indicator(only, assumed), self._indicator(opposite, assumed)
        yes: Expr = 1.0
        for place, part in enumerate(needed):
            yes = apply("*", yes, self._indicator(part, assumed | frozenset(needed[:place])))
        yes = self._named(yes, "test")
        return yes, apply("-", 1.0, yes)

    def _indicator(self, test: Expr, assumed: Assumed) -> Expr:
        if not isinstance(test, Op) or test.name == "finite":
            return float(test is not False)
        if test.name == "or":
            none: Expr = 1.0
            for part in test.args:
                none = apply("*", none, self._indicators(part, assumed)[1])
            return apply("-", 1.0, none)
        assert test.name in COMPARISONS.values()
        a, b = (self.number(side, assumed, exact=not self.flat) for side in test.args)
        below, above = self._below_zero(apply("-", a, b)), self._below_zero(apply("-", b, a))
        signs = {"<": [below], ">=": [below], ">": [above], "<=": [above]}.get(test.name, [below, above])
        count = total(signs)
        return apply("+", count, 1.0) if test.name in ("<=", ">=", "==") else apply("neg", count)

    def _below_zero(self, x: Expr) -> Expr:
        """-1 for negative x, and otherwise 0."""
        # The short form underflows for |x| < 1e-225, which only PostgreSQL takes as an error.
        scaled = fill("x * small" if self.flat else "x / (2 * abs(x) + 1)", x=x, small=NEGLIGIBLE)
        return Op("floor", (scaled,))

    def _named(self, expr: Expr, suffix: str = "part") -> Expr:
        return expr if self.flat else self.builder.add(f"{self.hint}_{suffix}", expr)
