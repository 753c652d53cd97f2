"""The bare formula: a program for galaxies with flag 0, without the guards that other rows need."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from annotator.errors import InputError
from annotator.export.facts import Facts, as_bounds, conjuncts
from annotator.export.rewrite import graft
from annotator.export.selection import requiring
from annotator.formula.expression import Expr, Op, apply, names, substitute
from annotator.formula.spans import Bounds, span
from annotator.formula.steps import Step
from annotator.link.program import Output, Program

#: A formula holds a smaller redshift up to keep its distance finite. The bare one leaves such rows out.
NEAREST = 1e-4


def bare(program: Program, outputs: Sequence[Output]) -> Program:
    """The program for these outputs, whose condition also holds just where their flags are 0."""
    if any(output.role == "formula" for output in program.outputs):
        raise InputError("--plain writes one formula for each quantity: export them one at a time.")
    if any(output.is_integer for output in outputs):
        raise InputError("--plain gives no flags, since it is for flag 0 alone: choose other --outputs.")
    definitions = {step.name: step.expr for step in program.steps}
    quantities = {output.quantity for output in outputs}
    flags = [o.value for o in program.outputs if o.role == "flag" and o.quantity in quantities]
    required = apply("and", *(test for flag in flags for test in _clear(flag, definitions)))
    program = program.giving(tuple(replace(o, valid=apply("and", required)) for o in outputs))
    # A condition such as "inside, or else far outside" yields its bounds only once the others are known.
    while (simpler := _Simplifier(program).program()) != program:
        program = simpler
    in_range = requiring(program, program.outputs[0].valid)
    return _tidied(in_range).giving(tuple(replace(output, valid=True) for output in program.outputs))


def _tidied(program: Program) -> Program:
    """The program with each function's argument written in place, unless something else uses it."""
    uses = Counter(name for step in program.steps for name in names(step.expr))
    once = {step.name: step.expr for step in program.steps if uses[step.name] == 1}
    steps = []
    for step in program.steps:
        is_call = isinstance(step.expr, Op) and len(step.expr.args) == 1 and step.expr.args[0] in once
        steps.append(Step(step.name, graft(step.expr, once)) if is_call else step)
    return replace(program, steps=tuple(steps))


def _clear(flag: Expr, definitions: Mapping[str, Expr]) -> Iterator[Expr]:
    """The conditions under which a sum of flag bits is 0."""
    match definitions.get(flag, flag) if isinstance(flag, str) else flag:
        case Op("select", (test, rest, _)):
            yield test
            yield from _clear(rest, definitions)
        case Op("+", parts):
            yield from (test for part in parts for test in _clear(part, definitions))
        case bit:
            yield bit == 0


class _Simplifier:
    """One pass over a program whose outputs share a condition, which is taken as true."""

    def __init__(self, program: Program) -> None:
        self.given = program
        self.measured = {item.name for item in program.inputs if item.kind != "condition"}
        self.redshifts = {item.name for item in program.inputs if item.kind == "redshift"}
        self.tests = list(conjuncts(program.outputs[0].valid, {s.name: s.expr for s in program.steps}))
        self.facts = Facts(test for test in self.tests if not _is_alternative(test))
        self.further: list[Expr] = []
        self.values: dict[str, Expr] = {}
        self.spans = {name: self.facts.bounds.get(name, Bounds()) for name in self.measured}

    def program(self) -> Program:
        steps = []
        taken = {i.name.lower() for i in self.given.inputs} | {s.name.lower() for s in self.given.steps}
        for step in self.given.steps:
            expr = self.simple(step.expr)
            reach = span(expr, self.spans)
            self.spans[step.name] = reach.meet(self.facts.bounds.get(step.name, Bounds()))
            if self.spans[step.name] == reach:  # the ranges of earlier steps keep this one within its own
                self.tests = [t for t in self.tests if (as_bounds(t) or [None])[0] != step.name]
            # Once a step is no longer held in its range, the value before that can have its name.
            short = step.name.removesuffix("_raw")
            name = step.name if short.lower() in taken else short
            self.values[step.name] = name if isinstance(expr, Op) else expr
            steps += [Step(name, expr)] * isinstance(expr, Op)
        values = [self.simple(output.value) for output in self.given.outputs]
        tests = [self.simple_parts(test) if isinstance(test, Op) else test for test in self.tests]
        valid = apply("and", *self.further, *tests)
        outputs = (replace(o, value=v, valid=valid) for o, v in zip(self.given.outputs, values, strict=True))
        where = substitute(self.given.where, self.values)
        return replace(self.given, steps=tuple(steps), outputs=tuple(outputs), where=where)

    def simple_parts(self, operation: Op) -> Expr:
        return apply(operation.name, *map(self.simple, operation.args))

    def simple(self, expr: Expr) -> Expr:
        if not isinstance(expr, float | bool) and self.facts.imply(expr):
            return True
        match expr:
            case str():
                return self.values.get(expr, expr)
            case Op("select", (Op("finite", (x,)) as test, chosen, _)) if chosen == x and x in self.measured:
                self.further.append(test)
                return x
            case Op("clamp", (x, float() as low, float() as high)):
                reach = span(x, self.spans)
                if reach.low >= low or reach.high <= high:
                    return self.simple(Op("min", (Op("max", (x, low)), high)))
            case Op("max", (x, float() as low)) if span(x, self.spans).low >= low:
                return self.simple(x)
            case Op("max", (x, float() as low)) if self.simple(x) in self.redshifts and 0 < low <= NEAREST:
                self.further.append(Op(">=", (self.simple(x), low)))
                return self.simple(x)
            case Op("min", (x, float() as high)) if span(x, self.spans).high <= high:
                return self.simple(x)
        return self.simple_parts(expr) if isinstance(expr, Op) else expr


def _is_alternative(test: Expr) -> bool:
    return isinstance(test, Op) and test.name == "or"
