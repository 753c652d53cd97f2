"""A program as commands for `stilts tpipe cmd=@FILE`, in the expression language of TOPCAT."""

from collections.abc import Sequence

from annotator.export.header import comment, describe
from annotator.export.layers import plan
from annotator.export.layout import fill_template, verbatim
from annotator.formula.expression import LARGEST, Op
from annotator.formula.inputs import Input
from annotator.formula.printer import Syntax, literal, render
from annotator.formula.program import Program
from annotator.formula.steps import Step

#: Marks the working columns, which are deleted at the end.
_WORKING = "ga__"
_SYNTAX = Syntax(
    number=repr,
    name=lambda name: _WORKING + name,
    operators={"and": "&&", "or": "||"},
    functions={
        "clamp": "min(max({}, {}), {})",
        "select": "({} ? {} : {})",
        "finite": f"abs({{}}) < {LARGEST}",
    },
    truth=("false", "true"),
)


def _read(item: Input) -> str:
    return item.column if item.test else f"NULL_{item.column} ? NaN : 1.0 * {item.label}"


def topcat(program: Program, *, keep: Sequence[str] = (), limit: int | None = None) -> str:
    results = [Step(o.name, Op("select", (o.valid, o.value, literal("NaN")))) for o in program.outputs]
    *layers, last = plan(program.steps, results)
    return fill_template(
        "commands.stilts",
        header=comment(describe(program), "#"),
        limit=limit,
        inputs=[(_SYNTAX.name(item.name), verbatim(_read(item))) for item in program.inputs],
        layers=[[(_SYNTAX.name(s.name), render(s.expr, _SYNTAX)) for s in layer.steps] for layer in layers],
        outputs=[(o, render(s.expr, _SYNTAX)) for o, s in zip(program.outputs, last.steps, strict=True)],
        working=_WORKING,
    )
