"""A program as a Python module that needs only the standard library."""

import keyword
import re

from annotator.export.header import comment, describe, plain
from annotator.export.layout import fill_template, verbatim
from annotator.formula.expression import LARGEST, Op
from annotator.formula.printer import Syntax, literal, render
from annotator.link.program import Program

_FUNCTIONS = ("sqrt", "log10", "exp", "minimum", "maximum", "clamp", "select", "finite")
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


def _provenance(program: Program) -> str:
    """The cards that `annotate` writes, with text cut to what one card holds."""
    entries = []
    for key, (value, _) in program.provenance.cards({}).items():
        if isinstance(value, str):
            value = plain(value).replace("'", "''")
            value = value if len(value) <= 68 else value[:65].rstrip("'") + "..."
        entries.append(verbatim(f"{key!r}: {value!r}"))
    return "{" + ", ".join(entries) + "}"


def python(program: Program) -> str:
    parameters = _parameters(program)
    numbers = {item.name: parameters[item.label] for item in program.inputs if item.test is None}
    tests = {item.name: f"_is_{item.name}" for item in program.inputs if item.test}
    syntax = Syntax(
        number=repr,
        name=lambda name: numbers.get(name) or tests.get(name) or _identifier(name),
        operators={"and": "&", "or": "|"},
        functions={"min": "minimum({}, {})", "max": "maximum({}, {})"},
        bitwise_logic=True,
    )
    return fill_template(
        "formula.py",
        header=comment(describe(program), "#"),
        columns={parameters[i.label]: verbatim(ascii((i.column, i.index))) for i in program.inputs},
        numbers=list(numbers.values()),
        tests=[
            (tests[i.name], parameters[i.label], i.test.operator, verbatim(ascii(i.test.value)))
            for i in program.inputs
            if i.test
        ],
        functions=_FUNCTIONS,
        largest=LARGEST,
        steps=[(syntax.name(step.name), render(step.expr, syntax)) for step in program.steps],
        outputs=[
            (
                o,
                render(
                    o.value if o.valid is True else Op("select", (o.valid, o.value, literal("_NAN"))), syntax
                ),
            )
            for o in program.outputs
        ],
        text_inputs=[parameters[i.label] for i in program.inputs if i.test and isinstance(i.test.value, str)],
        measured=repr([parameters[item.label] for item in program.inputs if item.kind != "condition"]),
        provenance=_provenance(program),
    )
