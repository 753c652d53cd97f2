"""A program as a Python module that needs only the standard library."""

import keyword
import re
from collections.abc import Iterator

from annotator.export.facts import MIRRORED
from annotator.export.header import comment, describe, plain
from annotator.export.layout import fill_template, verbatim
from annotator.export.rewrite import rewritten
from annotator.export.sections import sections
from annotator.export.units import expected_units
from annotator.formula.expression import FUNCTIONS, LARGEST, Expr, Op, walk
from annotator.formula.printer import Syntax, literal, render
from annotator.formula.steps import Builder
from annotator.link.program import Program

#: The longest line that Python's linters take by default.
WIDTH = 88
_RENAMED = {"min": "minimum", "max": "maximum"}
_FUNCTIONS = [_RENAMED.get(name, name) for name in FUNCTIONS if name != "abs"]
_TAKEN = {*keyword.kwlist, *_FUNCTIONS, "abs", "nan"}


def _identifier(name: str) -> str:
    return f"{name}_" if name in _TAKEN else name


def _parameters(program: Program) -> dict[str, str]:
    """The argument for each column: its own name where Python allows that."""
    own = {item.name for item in program.inputs} | {step.name for step in program.steps}
    found: dict[str, str] = {}
    for item in program.inputs:
        is_free = re.fullmatch(r"[A-Za-z](\w*[^\W_])?", item.label, re.ASCII) and item.label not in own
        found.setdefault(item.label, _identifier(item.label if is_free else item.name))
    return found


def _literal(value: object) -> str:
    text = ascii(value)
    return verbatim(text if '"' in text or "\\" in text else text.replace("'", '"'))


def _provenance(program: Program) -> Iterator[tuple[str, list[str]]]:
    """The cards that `annotate` writes. Text comes in pieces that fit a card, and a line of the script."""
    for key, (value, _) in program.provenance.cards({}).items():
        if isinstance(value, str):
            pieces = re.findall(r"(?:''|[^']{1,2}){1,32}", plain(value).replace("'", "''"))
            yield key, [*map(_literal, pieces or [""])]
        else:
            yield key, [repr(value)]


def _number_last(builder: Builder, hint: str, operation: Op) -> Expr:
    """`x > 0` for `0 < x`, as linters prefer."""
    if operation.name in MIRRORED and isinstance(operation.args[0], float):
        return Op(MIRRORED[operation.name], operation.args[::-1])
    return operation


def python(program: Program) -> str:
    program = rewritten(program, _number_last)
    parameters = _parameters(program)
    numbers = {item.name: parameters[item.label] for item in program.inputs if item.test is None}
    tests = {item.name: f"_is_{item.name}" for item in program.inputs if item.test}
    syntax = Syntax(
        number=repr,
        name=lambda name: numbers.get(name) or tests.get(name) or _identifier(name),
        operators={"and": "&", "or": "|"},
        functions={name: f"{spelt}({{}}, {{}})" for name, spelt in _RENAMED.items()},
        bitwise_logic=True,
    )
    results = [
        Op("_maths.whole", (o.value,)) if o.is_integer else Op("select", (o.valid, o.value, literal("_NAN")))
        for o in program.outputs
    ]
    exprs = [*results, *(step.expr for step in program.steps)]
    used = {_RENAMED.get(x.name, x.name) for expr in exprs for x in walk(expr) if isinstance(x, Op)}
    return fill_template(
        "formula.py",
        header=comment(describe(program), "#", width=WIDTH),
        width=WIDTH,
        columns={parameters[i.label]: _literal((i.column, i.index)) for i in program.inputs},
        units={parameters[item.label]: unit for item, unit in expected_units(program).items()},
        numbers=list(numbers.values()),
        tests=[
            (tests[i.name], parameters[i.label], i.test.operator, _literal(i.test.value))
            for i in program.inputs
            if i.test
        ],
        functions=[name for name in _FUNCTIONS if name in used],
        largest=LARGEST,
        sections=[
            (title, [(syntax.name(step.name), render(step.expr, syntax)) for step in steps])
            for title, steps in sections(program)
        ],
        outputs=[(o, render(expr, syntax)) for o, expr in zip(program.outputs, results, strict=True)],
        text_inputs=[parameters[i.label] for i in program.inputs if i.test and isinstance(i.test.value, str)],
        measured=[parameters[item.label] for item in program.inputs if item.kind != "condition"],
        provenance=list(_provenance(program)),
    )
