"""A program as a C99 header."""

import re

from annotator.errors import InputError
from annotator.export import reserved
from annotator.export.header import comment, describe
from annotator.export.layout import fill_template
from annotator.formula.expression import FUNCTIONS, LARGEST
from annotator.formula.inputs import Input
from annotator.formula.printer import Syntax, render
from annotator.formula.program import Program


def _meaning(item: Input) -> str:
    if item.test is None:
        return f"{item.label}: {'a column that selects rows' if item.kind == 'condition' else item.role}"
    return f"1 if {item.label} {item.test.operator} {item.test.value!r}, and 0 if not or if it is null"


def c(program: Program, *, function: str = "annotate") -> str:
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", function, re.ASCII) or function in reserved.C:
        raise InputError(f"--function {function!r} cannot name a C function: use letters, digits and _.")
    taken = reserved.C | {"n", "row", "result", function.lower(), *(o.name.lower() for o in program.outputs)}

    def identifier(name: str) -> str:
        # Lower case keeps clear of macros. A program's names differ in more than case, and none ends with _.
        name = name.lower()
        return f"{name}_" if name in taken or name.startswith((f"{function.lower()}_", "ga_")) else name

    syntax = Syntax(
        number=repr,
        name=identifier,
        operators={"and": "&", "or": "|"},
        functions={name: f"ga_{name}({', '.join(['{}'] * count)})" for name, count in FUNCTIONS.items()},
        truth=("0", "1"),
        bitwise_logic=True,
    )
    return fill_template(
        "formula.h",
        header=comment(describe(program), "//"),
        function=function,
        largest=LARGEST,
        inputs=[
            (identifier(i.name), i.test is not None, comment([_meaning(i)], "//")) for i in program.inputs
        ],
        steps=[
            (identifier(s.name), s.name in program.conditions, render(s.expr, syntax)) for s in program.steps
        ],
        outputs=[(o, render(o.valid, syntax), render(o.value, syntax)) for o in program.outputs],
    )
