"""The condition on rows, for exports that leave rows out and so need no flag for them."""

from collections.abc import Mapping
from dataclasses import replace

from annotator.errors import InputError
from annotator.export.facts import conjuncts
from annotator.export.rewrite import builder_for, rewritten
from annotator.formula.expression import Expr, Op, apply, names, substitute
from annotator.formula.steps import Step
from annotator.link.program import Output, Program


def tested_outputs(program: Program) -> dict[str, Output]:
    """The new columns that the condition names, by the input that the linker took each for."""
    outputs = {output.name.lower(): output for output in program.outputs}
    return {
        item.name: outputs[item.label.lower()]
        for item in program.inputs
        if item.kind == "condition" and item.label.lower() in outputs
    }


def selecting(program: Program) -> Program:
    """The program for the selected rows alone. Its condition may then test the new columns."""
    tested = tested_outputs(program)
    meanings = _meanings(program, tested)
    known = {program.where: True} if isinstance(program.where, str) else {}
    steps: list[Step] = []
    later: list[Step] = []
    waiting = set(tested)
    for step in program.steps:
        expr = step.expr == program.where or substitute(step.expr, known)
        if waiting.isdisjoint(names(expr)):
            steps.append(Step(step.name, expr))
        else:
            waiting.add(step.name)
            later.append(Step(step.name, _replaced(expr, meanings)))
    parts = list(conjuncts(program.where, {}))
    early = [part for part in parts if waiting.isdisjoint(names(part))]
    late = [_replaced(part, meanings) for part in parts if part not in early]
    program = replace(program, steps=(*steps, *later), where=apply("and", *early))
    return rewritten(requiring(program, apply("and", *late)), lambda builder, hint, operation: operation)


def requiring(program: Program, test: Expr) -> Program:
    """The program with a further condition, on computed values, which `split_where` knows as a step."""
    if test is True:
        return program
    namer = builder_for(program)
    for step in program.steps:
        namer.reserve(step.name)
    step = Step(namer.reserve("wanted"), test)
    return replace(program, steps=(*program.steps, step), where=apply("and", program.where, step.name))


def split_where(program: Program) -> tuple[Program, list[Expr]]:
    """The program with its condition on the table's columns alone, and the conditions on computed values."""
    definitions = {step.name: step.expr for step in program.steps}
    parts = list(conjuncts(program.where, {}))
    early = apply("and", *(part for part in parts if part not in definitions))
    return replace(program, where=early), [
        test for part in parts if part in definitions for test in conjuncts(definitions[part], {})
    ]


def _meanings(program: Program, tested: Mapping[str, Output]) -> dict[Expr, Expr]:
    found: dict[Expr, Expr] = {}
    for item in (item for item in program.inputs if item.name in tested):
        output = tested[item.name]
        if item.test is None:
            found |= {Op("finite", (item.name,)): output.valid, item.name: output.value}
        elif isinstance(item.test.value, bool):
            test = apply("!=" if item.test.value else "==", output.value, 0.0)
            found[item.name] = apply("and", output.valid, test)
        else:
            raise InputError(f"the new column {output.name} cannot be compared with {item.test.value!r}.")
    return found


def _replaced(expr: Expr, meanings: Mapping[Expr, Expr]) -> Expr:
    if isinstance(expr, Op) and expr not in meanings:
        return apply(expr.name, *(_replaced(arg, meanings) for arg in expr.args))
    return meanings.get(expr, expr)
