"""A program as one SQL query."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from annotator.errors import InputError
from annotator.export import reserved
from annotator.export.facts import Facts, conjuncts
from annotator.export.header import comment, describe
from annotator.export.layers import nesting
from annotator.export.layout import fill_template
from annotator.export.rewrite import as_selects, rewritten
from annotator.export.selection import split_where
from annotator.export.sql.branchless import NEGLIGIBLE, without_branches
from annotator.export.sql.dialects import DIALECTS, FLAT, Dialect
from annotator.export.sql.expressions import Printer, TooLargeError, check_limit
from annotator.export.sql.names import Names
from annotator.export.sql.selects import EVERY, flat, stacked
from annotator.export.sql.shorten import shortened
from annotator.formula.expression import Expr, Op, apply
from annotator.formula.spans import Bounds, span
from annotator.formula.steps import Builder, fill
from annotator.link.program import Program


def rules_of(dialect: str) -> Dialect:
    if dialect not in DIALECTS:
        raise InputError(f"unknown dialect {dialect!r}: choose from {', '.join(DIALECTS)}.")
    return DIALECTS[dialect]


def sql(
    program: Program,
    *,
    dialect: str = "adql",
    table: str = "catalogue",
    keep: Sequence[str] = (),
    limit: int | None = None,
    exact_case: bool = False,
    plain: bool = False,
) -> str:
    """The query for a program from `selecting` or, with `plain`, from `bare`."""
    reserved.check_outputs(program, reserved.SQL)
    if not rules_of(dialect).has_case:
        program = program.giving(tuple(output for output in program.outputs if output.role != "flag"))
        if not program.outputs:
            raise InputError(f"{dialect} has no CASE, so it cannot give flags: choose other --outputs.")

    def query(rules: Dialect) -> str:
        spelling = Names(rules, program, keep, exact_case)
        lowered, filters = _lowered(_defined_everywhere(program) if plain else program, rules)
        build = flat if rules.layout == "flat" else stacked
        first_rows = rules.limit.format(limit) if limit is not None else ""
        notes = [*describe(program), *_notes(program, dialect, rules, keep, plain)]
        text = fill_template(
            "query.sql",
            header=comment(notes, "--", bare=True),
            selects=build(Printer(lowered, spelling), filters, keep, first_rows),
            table=spelling.table(table),
            dialect=rules,
        )
        check_limit(len(text), rules.longest, "characters")
        return text

    if plain and DIALECTS[dialect].layout != "flat":
        with suppress(TooLargeError):
            return query(replace(DIALECTS[dialect], **FLAT))
    return query(DIALECTS[dialect])


def _notes(program: Program, name: str, dialect: Dialect, keep: Sequence[str], plain: bool) -> Iterator[str]:
    yield f"Dialect: {name}. {'' if plain else dialect.advice}"
    if plain:
        yield "This is the bare formula. WHERE keeps the galaxies that are measured and inside its range."
        yield from ["It is too long for one SELECT."] * (dialect.layout != "flat")
    elif dialect.has_case:
        yield "A row that gets no value has NULL, and its flag says why."
    else:
        yield (
            "This dialect has no CASE, so it gives no flags, and a row is left out if any of these columns "
            "would have no value, or if any column listed under Reads is NULL, NaN or infinite."
        )
        if any(output.role == "formula" for output in program.outputs):
            yield "That holds for the bands of every formula: a later one cannot stand in for a NULL."
    if dialect.refloat != "{}" and dialect.layout != "flat":
        yield "Adding 0*PI() keeps a result in floating point, where a service would use slow decimals."
    if EVERY in keep and dialect.layout != "flat":
        yield "Keeping every column reads the table twice. It is quicker to name them."


def _defined_everywhere(program: Program) -> Program:
    """A bare program whose logarithms and roots abort no engine that computes them before it filters."""
    spans: dict[str, Bounds] = {}

    def guard(builder: Builder, hint: str, operation: Op) -> Expr:
        for step in builder.steps[len(spans) :]:
            spans[step.name] = span(step.expr, spans)
        match operation:
            case Op("log10", (x,)) if span(x, spans).low <= 0:
                return fill("log10(abs(x) + small)", x=x, small=NEGLIGIBLE)
            case Op("sqrt", (x,)) if span(x, spans).low < 0:
                return fill("sqrt(abs(x))", x=x)
        return operation

    return rewritten(program, guard)


def _lowered(program: Program, dialect: Dialect) -> tuple[Program, list[Expr]]:
    """The program in the dialect's own operations, and its filters but for the user's on the table."""
    if not dialect.has_case:
        return without_branches(*split_where(program), flat=dialect.layout == "flat")

    def lower(builder: Builder, hint: str, operation: Op) -> Expr:
        def named(expr: Expr) -> Expr:
            return builder.add(f"{hint}_part", expr)

        if operation.name in ("min", "max", "clamp") and not dialect.extremes:
            return as_selects(Op(operation.name, tuple(map(named, operation.args))))
        return Op(
            operation.name, tuple(named(x) if nesting(x) >= dialect.nesting else x for x in operation.args)
        )

    program, filters = split_where(rewritten(program, lower))
    program = shortened(program) if dialect.layout == "flat" else program
    return program, Facts(conjuncts(apply("and", *filters), {})).conditions()
