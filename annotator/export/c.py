"""A program as a C99 header."""

import re
from collections.abc import Iterator
from dataclasses import replace

from annotator.errors import InputError
from annotator.export import reserved
from annotator.export.facts import Facts, conjuncts
from annotator.export.header import comment, describe
from annotator.export.layout import fill_template
from annotator.export.rewrite import rewritten
from annotator.export.sections import sections
from annotator.formula.expression import FUNCTIONS, LARGEST, Expr, Op
from annotator.formula.printer import STORED, Syntax, render, shortest
from annotator.formula.steps import Builder, needed
from annotator.link.program import Program
from annotator.tables.inputs import Input

_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_VECTORISED = Syntax(
    number=repr,
    operators={"and": "&", "or": "|"},
    functions={name: f"ga_{name}({', '.join(['{}'] * count)})" for name, count in FUNCTIONS.items()}
    | {sign: f"ga_{name}({{}}, {{}})" for sign, name in _COMPARISONS.items()},
    truth=("0", "GA_TRUE"),
    bitwise_logic=True,
)
_LIBM = Syntax(
    number=repr,
    operators={"and": "&&", "or": "||"},
    functions={
        "abs": "fabs({})",
        "min": "fmin({}, {})",
        "max": "fmax({}, {})",
        "clamp": "fmin(fmax({}, {}), {})",
        "select": "({} ? {} : {})",
        "finite": f"(fabs({{}}) < {LARGEST})",
    },
    truth=("0", "1"),
    bitwise_logic=True,  # the brackets that gcc asks for around && within ||
)
_CALLED = {"fabs", "fmin", "fmax", "sqrt", "exp", "log10"}


def _meaning(item: Input) -> str:
    if item.test is None:
        return f"{item.label}: {'a column that selects rows' if item.kind == 'condition' else item.role}"
    return f"1 if {item.label} {item.test.operator} {item.test.value!r}, and 0 if not or if it is null"


def c(program: Program, *, function: str = "annotate", plain: bool = False) -> str:
    """With `plain`, the program is one from `bare`."""
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", function, re.ASCII) or function in reserved.C | _CALLED:
        raise InputError(f"--function {function!r} cannot name a C function: use letters, digits and _.")
    taken = reserved.C | _CALLED | {"n", "row", "result"}
    reserved.check_outputs(program, taken | {"nan", "null", *[function.lower()] * (not plain)})
    taken |= {function.lower(), *(output.name.lower() for output in program.outputs)}

    def identifier(name: str) -> str:
        # Lower case keeps clear of macros. A program's names differ in more than case, and none ends with _.
        name = name.lower()
        return f"{name}_" if name in taken or name.startswith((f"{function.lower()}_", "ga_")) else name

    notes = list(describe(program))
    if plain:
        notes += _valid_range(program, replace(STORED, name=identifier))
        program = replace(program, where=True).giving(program.outputs)
    else:
        program = _safe_for_nan(program)
    tests = {item.name for item in program.inputs if item.test}
    syntax = replace(
        _LIBM if plain else _VECTORISED,
        name=lambda name: f"ga_is({identifier(name)})" if name in tests else identifier(name),
    )
    return fill_template(
        "plain.h" if plain else "formula.h",
        header=comment(notes, "//"),
        function=function,
        largest=LARGEST,
        inputs=[
            (identifier(i.name), i.test is not None, comment([_meaning(i)], "//")) for i in program.inputs
        ],
        sections=[
            (
                title,
                [(identifier(s.name), s.name in program.conditions, render(s.expr, syntax)) for s in steps],
            )
            for title, steps in sections(program)
        ],
        outputs=[(o, render(o.valid, syntax), render(o.value, syntax)) for o in program.outputs],
    )


def _safe_for_nan(program: Program) -> Program:
    """The header compares by the sign of a difference, which a NaN may have too: inputs are checked first."""
    raw = {x for item in program.inputs for x in (item.name, Op("neg", (item.name,)))}

    def rule(builder: Builder, hint: str, operation: Op) -> Expr:
        if operation.name in _COMPARISONS and (given := [x for x in operation.args if x in raw]):
            return Op("and", (*(Op("ga_known", (x,)) for x in given), operation))
        return operation

    return rewritten(program, rule)


def _valid_range(program: Program, syntax: Syntax) -> Iterator[str]:
    """The bare formula's condition, with the steps and inputs that it needs and the function lacks."""
    facts = Facts(conjuncts(program.where, {step.name: step.expr for step in program.steps}))
    inside = needed(program.steps, [output.value for output in program.outputs])[1]
    steps, used = needed(program.steps, facts.conditions())
    yield "This is the bare formula, which checks nothing. It holds for galaxies with"
    for x, bounds in facts.bounds.items():
        low = f"{shortest(bounds.low)} {'<' if bounds.open_low else '<='} " * (bounds.low > -LARGEST)
        high = f" {'<' if bounds.open_high else '<='} {shortest(bounds.high)}" * (bounds.high < LARGEST)
        if bounds.low == bounds.high:
            low, high = "", f" == {shortest(bounds.low)}"
        yield from [f"  {low}{render(x, syntax)}{high}"] if low or high else []
    yield from (f"  {render(test, syntax)}" for test in facts.conditions() if test in facts.others)
    others = [f"  {syntax.name(i.name)} ({_meaning(i)})" for i in program.inputs if i.name in used - inside]
    others += [f"  {syntax.name(s.name)} = {render(s.expr, syntax)}" for s in steps if s.name not in inside]
    yield from ["Those conditions also use", *others] if others else []
