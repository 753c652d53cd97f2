"""A program as SELECTs: one with every step written out, or a stack in which each reads the one before."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from annotator.export.layers import Layer, nesting, plan
from annotator.export.rewrite import builder_for, inlined
from annotator.export.sections import sections
from annotator.export.sql.expressions import Printer, as_number, check_limit
from annotator.export.sql.names import alias
from annotator.formula.expression import ARITHMETIC, Expr, Op, is_condition, names
from annotator.formula.printer import literal
from annotator.formula.steps import Step, needed
from annotator.link.program import Output

#: In --keep, all of the table's columns.
EVERY = "*"


@dataclass(frozen=True)
class Select:
    columns: Sequence[str]
    filters: Sequence[str]
    carried: Sequence[str] = ()
    #: What limits the rows, or fences the SELECT off from the next.
    clause: str = ""
    comment: str = ""
    distinct: bool = False
    #: The conditions on which it joins the table to the SELECT before it.
    joins: Sequence[str] = ()


def flat(printer: Printer, filters: Sequence[Expr], keep: Sequence[str], first_rows: str) -> list[Select]:
    outputs = printer.program.outputs
    exprs = [*filters, *(output.value for output in outputs)]
    printer.check_length(exprs)
    deepest = max(nesting(inlined(expr, printer.program.steps)) for expr in exprs)
    check_limit(deepest, printer.spelling.dialect.flat_nesting, "levels of brackets")
    kept = ["t.*"] if EVERY in keep else [f"t.{printer.spelling.column(name)}" for name in keep]
    columns = [f"{printer.on_table(output.value)} AS {output.name}" for output in outputs]
    # Engines test conditions in order, or the cheapest first: either way plain bounds shield the arithmetic.
    bounds = [t for t in filters if (t.args[0] if isinstance(t, Op) else t) in printer.columns]
    others = sorted((printer.filter_on_table(test) for test in filters if test not in bounds), key=len)
    tests = [*map(printer.filter_on_table, bounds), *others]
    return [Select([*kept, *columns], [*printer.selection(), *tests], clause=first_rows)]


def stacked(printer: Printer, filters: Sequence[Expr], keep: Sequence[str], first_rows: str) -> list[Select]:
    program, dialect = printer.program, printer.spelling.dialect
    inputs = {item.name: printer.widened(item) for item in program.inputs}
    on_table = [test for test in filters if inputs.keys() >= set(names(test))]
    filters = [test for test in filters if test not in on_table]
    tests = [*printer.selection(), *map(printer.filter_on_table, on_table)]
    results = [Step(output.name, _result(output, printer)) for output in program.outputs]
    steps, used = needed(program.steps, [*filters, *(result.expr for result in results)])
    namer = builder_for(program)
    for name in (*(step.name for step in program.steps), *(output.name for output in program.outputs)):
        namer.reserve(name)
    if EVERY in keep:
        # SQL cannot carry columns of unknown names without the working ones, so the results are joined back.
        kept = {namer.reserve(f"key_{name}"): text for name, text in inputs.items() if name in used}
        labels = list(map(alias, kept))
    else:
        labels = list(map(printer.spelling.column, keep))
        kept = {namer.reserve(f"kept_{name}"): f"t.{label}" for name, label in zip(keep, labels, strict=True)}
    layers = plan(steps, [*map(Step, labels, kept), *results], filters, dialect.nesting)
    printer.columns |= kept
    selects = _selects(printer, layers, inputs | kept)
    # Where rows are filtered later on, the first rows must be counted at the end.
    early, late = ("", first_rows) if filters else (first_rows, "")
    selects[-1] = replace(selects[-1], clause=late)
    selects[0] = replace(selects[0], filters=tests, clause=early or selects[0].clause, distinct=EVERY in keep)
    if EVERY in keep:
        selects.append(
            Select(
                ["t.*", *(f"a.{output.name}" for output in program.outputs)],
                tests,
                clause=first_rows,
                comment="Each row of the table, with the results for its inputs",
                joins=[dialect.same.format(text, f"a.{alias(key)}") for key, text in kept.items()]
                or ["1 = 1"],
            )
        )
    check_limit(len(selects), dialect.most_selects, "SELECTs")
    widest = max(len(select.columns) + len(select.carried) for select in selects)
    check_limit(widest, dialect.most_columns, "columns in one SELECT")
    return selects


def _selects(printer: Printer, layers: Sequence[Layer], sources: Mapping[str, str]) -> list[Select]:
    """The first reads the table, where `sources` has the text for each name."""
    program, dialect = printer.program, printer.spelling.dialect
    purposes = {step.name: title for title, steps in sections(program) for step in steps}
    selects = []
    for height, layer in enumerate(layers):
        is_last = layer is layers[-1]
        spell: Callable[[Expr], str] = printer.on_layer if height else printer.on_table
        columns = [] if height else [f"{sources[name]} AS {alias(name)}" for name in layer.carried]
        for step in layer.steps:
            expr = as_number(step.expr) if is_condition(step.expr, program.conditions) else step.expr
            text, name = spell(expr), step.name if is_last else alias(step.name)
            text = text if is_last or _is_double(expr) else dialect.refloat.format(text)
            columns.append(text if text == name else f"{text} AS {name}")
        own = {"the results"} if is_last else {purposes[step.name] for step in layer.steps}
        titles = [title for title in dict.fromkeys([*purposes.values(), *own]) if title in own]
        # Pushed down a stack, a filter would repeat every step that it depends on.
        is_filtered = not is_last and layers[height + 1].filters
        selects.append(
            Select(
                columns,
                list(map(printer.filter_on_layer, layer.filters)),
                [alias(name) for name in layer.carried if height],
                dialect.fence or (dialect.filter_fence if is_filtered else ""),
                f"Stage {height + 1} of {len(layers)}: {', '.join(titles)}",
            )
        )
    return selects


def _is_double(expr: Expr) -> bool:
    """Whether a column outside any function gives the expression its type."""
    if isinstance(expr, Op) and expr.name in (*ARITHMETIC.values(), "neg"):
        return any(map(_is_double, expr.args))
    return isinstance(expr, str)


def _result(output: Output, printer: Printer) -> Expr:
    if not output.is_integer:
        return output.value if output.valid is True else Op("only", (output.valid, output.value))
    if not printer.spelling.dialect.has_case:
        return output.value
    definitions = {step.name: step.expr for step in printer.program.steps}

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
