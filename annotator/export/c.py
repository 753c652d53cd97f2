"""A program as a C99 header."""

import re

from annotator.errors import InputError
from annotator.export import reserved
from annotator.export.header import comment, describe
from annotator.export.layout import fill_template
from annotator.formula.expression import FUNCTIONS, LARGEST
from annotator.formula.printer import Syntax, render
from annotator.link.program import Program
from annotator.tables.inputs import Input

_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_FUNCTIONS = {name: f"ga_{name}({', '.join(['{}'] * count)})" for name, count in FUNCTIONS.items()}
_FUNCTIONS |= {sign: f"ga_{name}({{}}, {{}})" for sign, name in _COMPARISONS.items()}


def _meaning(item: Input) -> str:
    if item.test is None:
        return f"{item.label}: {'a column that selects rows' if item.kind == 'condition' else item.role}"
    return f"1 if {item.label} {item.test.operator} {item.test.value!r}, and 0 if not or if it is null"


def c(program: Program, *, function: str = "annotate") -> str:
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", function, re.ASCII) or function in reserved.C:
        raise InputError(f"--function {function!r} cannot name a C function: use letters, digits and _.")
    reserved.check_outputs(program, reserved.C | {"n", "row", "result", "nan", "null", function.lower()})
    taken = reserved.C | {"n", "row", "result", function.lower(), *(o.name.lower() for o in program.outputs)}

    def identifier(name: str) -> str:
        # Lower case keeps clear of macros. A program's names differ in more than case, and none ends with _.
        name = name.lower()
        return f"{name}_" if name in taken or name.startswith((f"{function.lower()}_", "ga_")) else name

    tests = {item.name for item in program.inputs if item.test}
    syntax = Syntax(
        number=repr,
        name=lambda name: f"ga_is({identifier(name)})" if name in tests else identifier(name),
        operators={"and": "&", "or": "|"},
        functions=_FUNCTIONS,
        truth=("0", "GA_TRUE"),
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
