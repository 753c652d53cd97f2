"""A program as one SQL query."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from annotator.errors import InputError
from annotator.export import reserved
from annotator.export.header import comment, describe
from annotator.export.layers import DEEPEST, nesting, plan
from annotator.export.layout import fill_template
from annotator.export.rewrite import as_selects, builder_for, rewritten
from annotator.export.sql.branchless import without_branches
from annotator.export.sql.dialects import DIALECTS, Dialect
from annotator.export.sql.expressions import Printer, as_number
from annotator.export.sql.names import Names, alias
from annotator.formula.expression import Expr, Op, is_condition, names, substitute
from annotator.formula.printer import literal
from annotator.formula.steps import Builder, Step, needed
from annotator.link.program import Output, Program


@dataclass(frozen=True)
class Select:
    """One SELECT of a stack: each reads the one before, and the first reads the table."""

    columns: Sequence[str]
    filters: Sequence[str]
    carried: Sequence[str] = ()
    clause: str = ""


def sql(
    program: Program,
    *,
    dialect: str = "adql",
    table: str = "catalogue",
    keep: Sequence[str] = (),
    limit: int | None = None,
    exact_case: bool = False,
) -> str:
    if dialect not in DIALECTS:
        raise InputError(f"unknown dialect {dialect!r}: choose from {', '.join(DIALECTS)}.")
    rules = DIALECTS[dialect]
    reserved.check_outputs(program, reserved.SQL)
    spelling = Names(rules, program, keep, exact_case)
    if not rules.has_case:
        program = program.giving(tuple(output for output in program.outputs if not output.is_integer))
        if not program.outputs:
            raise InputError(f"{dialect} has no CASE, so it cannot give flags: choose other --outputs.")
    notes = [*describe(program), *_notes(dialect, rules)]
    program, filters = _lowered(program, rules)
    printer = Printer(program, spelling)
    first_rows = rules.limit.format(limit) if limit is not None else ""
    build: Callable[..., list[Select]] = _flat if rules.layout == "flat" else _stacked
    selects = build(program, filters, printer, keep, first_rows)
    text = fill_template(
        "query.sql",
        header=comment(notes, "--", bare=True),
        selects=selects,
        table=spelling.table(table),
        dialect=rules,
    )
    printer.refuse_beyond_limit(len(text))
    return text


def _notes(name: str, dialect: Dialect) -> Iterator[str]:
    yield f"Dialect: {name}. {dialect.advice}"
    if dialect.has_case:
        yield "A row that gets no value has NULL, and its flag says why."
    else:
        yield (
            "This dialect has no CASE, so a row is left out if any of these columns would have no value "
            "(missing input, far outside the range, not a galaxy), or if a column that is read, "
            "errors and redshifts included, is NULL, NaN or infinite."
        )
    if dialect.layout != "flat":
        yield "A table joined to a, at the end, can add columns. One joined to t can choose the rows."


def _lowered(program: Program, dialect: Dialect) -> tuple[Program, list[Expr]]:
    """The program in the dialect's own operations, and the filters that it needs besides the user's."""
    # The user's condition filters the rows, so the flags can take it as true.
    known = {program.where: True} if isinstance(program.where, str) else {}
    steps = [Step(s.name, s.expr == program.where or substitute(s.expr, known)) for s in program.steps]
    program = replace(program, steps=tuple(steps))
    if not dialect.has_case:
        return without_branches(program, flat=dialect.layout == "flat")

    def lower(builder: Builder, hint: str, operation: Op) -> Expr:
        def named(expr: Expr) -> Expr:
            return builder.add(f"{hint}_part", expr)

        if operation.name in ("min", "max", "clamp") and not dialect.extremes:
            return as_selects(Op(operation.name, tuple(map(named, operation.args))))
        return Op(operation.name, tuple(named(x) if nesting(x) >= DEEPEST else x for x in operation.args))

    return rewritten(program, lower), []


def _kept(printer: Printer, keep: Sequence[str]) -> list[str]:
    return [f"t.{printer.spelling.column(name)}" for name in keep]


def _flat(
    program: Program, filters: list[Expr], printer: Printer, keep: Sequence[str], first: str
) -> list[Select]:
    printer.check_length([*filters, *(output.value for output in program.outputs)])
    columns = [f"{printer.on_table(output.value)} AS {output.name}" for output in program.outputs]
    # Engines test conditions in order, or the cheapest first: either way plain bounds shield the arithmetic.
    tests = sorted(map(printer.filter_on_table, filters), key=len)
    return [Select([*_kept(printer, keep), *columns], [*printer.selection(), *tests], clause=first)]


def _result(output: Output, program: Program) -> Expr:
    if not output.is_integer:
        return output.value if output.valid is True else Op("only", (output.valid, output.value))
    definitions = {step.name: step.expr for step in program.steps}

    def whole(expr: Expr) -> Expr:
        match definitions.get(expr, expr) if isinstance(expr, str) else expr:
            case float() as bit:
                return literal(f"{bit:.0f}")
            case Op("select", (test, *branches)):
                return Op("select", (test, *map(whole, branches)))
            case Op(name, args):
                return Op(name, tuple(map(whole, args)))
        return expr

    return whole(output.value)


def _stacked(
    program: Program, filters: list[Expr], printer: Printer, keep: Sequence[str], first: str
) -> list[Select]:
    dialect, inputs = printer.spelling.dialect, {item.name for item in program.inputs}
    on_table = [test for test in filters if inputs.issuperset(names(test))]
    filters = [test for test in filters if test not in on_table]
    namer = builder_for(program)
    for step in program.steps:
        namer.reserve(step.name)
    kept = [namer.reserve(f"kept_{name}") for name in keep]
    results = [Step(printer.spelling.column(name), own) for name, own in zip(keep, kept, strict=True)]
    results += [Step(output.name, _result(output, program)) for output in program.outputs]
    steps, used = needed(program.steps, [*filters, *(result.expr for result in results)])
    *layers, last = plan(steps, results, filters)

    def column(step: Step) -> str:
        is_test = is_condition(step.expr, program.conditions)
        return printer.on_layer(as_number(step.expr) if is_test else step.expr)

    read = [f"{text} AS {alias(name)}" for text, name in zip(_kept(printer, keep), kept, strict=True)]
    read += [f"{printer.widened(item)} AS {alias(item.name)}" for item in program.inputs if item.name in used]
    # Where rows are filtered later on, the first rows must be counted at the end.
    early, late = (first, "") if dialect.has_case else ("", first)
    tests = [*printer.selection(), *map(printer.filter_on_table, on_table)]
    selects = [Select(read, tests, clause=early or dialect.fence)]
    for layer in layers:
        columns = [f"{column(step)} AS {alias(step.name)}" for step in layer.steps]
        tests = list(map(printer.filter_on_layer, layer.filters))
        selects.append(Select(columns, tests, list(map(alias, layer.carried)), dialect.fence))
    columns = [f"{printer.on_layer(step.expr)} AS {step.name}" for step in last.steps]
    return [*selects, Select(columns, list(map(printer.filter_on_layer, last.filters)), clause=late)]
