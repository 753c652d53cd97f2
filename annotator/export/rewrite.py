"""Rearranging a program's steps without changing what they compute."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from annotator.formula.expression import Expr, Op, apply, substitute
from annotator.formula.steps import Builder, Step, needed
from annotator.link.program import Program


def builder_for(program: Program) -> Builder:
    """A builder whose new names cannot clash with the program's inputs."""
    builder = Builder()
    for item in program.inputs:
        builder.reserve(item.name)
    return builder


def rewritten(program: Program, rule: Callable[[Builder, str, Op], Expr]) -> Program:
    """The program with `rule(builder, step's name, operation)` for each operation, innermost first."""
    builder = builder_for(program)
    values: dict[str, Expr] = {}

    def visit(expr: Expr, hint: str) -> Expr:
        if not isinstance(expr, Op):
            return substitute(expr, values)
        result = apply(expr.name, *(visit(arg, hint) for arg in expr.args))
        return rule(builder, hint, result) if isinstance(result, Op) else result

    for step in program.steps:
        values[step.name] = builder.add(step.name, visit(step.expr, step.name))
    outputs = tuple(
        replace(output, value=visit(output.value, output.name), valid=visit(output.valid, output.name))
        for output in program.outputs
    )
    where = visit(program.where, "selected")
    return replace(program, steps=tuple(builder.steps), where=where).giving(outputs)


def as_selects(operation: Op) -> Expr:
    """min, max or clamp, spelt with select."""
    x, *limits = operation.args
    if operation.name == "clamp":
        low, high = limits
        return apply("select", apply("<", x, low), low, apply("select", apply(">", x, high), high, x))
    return apply("select", apply(">" if operation.name == "min" else "<", x, limits[0]), limits[0], x)


def inlined(expr: Expr, steps: Sequence[Step]) -> Expr:
    """The expression in terms of the inputs alone."""
    values: dict[str, Expr] = {}
    for step in needed(steps, [expr])[0]:
        values[step.name] = graft(step.expr, values)
    return graft(expr, values)


def graft(expr: Expr, values: Mapping[str, Expr]) -> Expr:
    """The expression with names replaced, and nothing simplified."""
    if isinstance(expr, Op):
        return Op(expr.name, tuple(graft(arg, values) for arg in expr.args))
    return values.get(expr, expr) if isinstance(expr, str) else expr
