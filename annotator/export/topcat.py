"""A program as commands for `stilts tpipe cmd=@FILE`, in the expression language of TOPCAT."""

import re
from collections.abc import Sequence

from annotator.errors import InputError
from annotator.export.columns import case_twins
from annotator.export.header import comment, describe, quiet
from annotator.export.layers import plan
from annotator.export.layout import fill_template
from annotator.formula.expression import LARGEST, Op
from annotator.formula.printer import Syntax, literal, render
from annotator.formula.steps import Step
from annotator.link.program import Program
from annotator.tables.inputs import Input

#: Marks the working columns, which are deleted at the end.
_WORKING = "ga__"
# The word NaN would find a column of that name first.
_NAN = "(0.0 / 0.0)"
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
# Words with a meaning of their own in expressions.
_SPECIAL = (
    r"index|random|e|pi|nan|infinity|true|false|null(_.*)?|instanceof|byte|char|short|int|long|float|double"
)


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(rf"(?!(?:{_SPECIAL})\Z)[a-z_]\w*", name, re.ASCII | re.IGNORECASE))


def _string(text: str) -> str:
    """A Java string. Backslashes are doubled, since the command file's own quoting takes one."""
    units = text.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    letters = [(chr(int(unit, 16)), unit) for unit in units]
    return (
        '"' + "".join(x if re.fullmatch(r"[\w .+-]", x, re.ASCII) else rf"\\u{u}" for x, u in letters) + '"'
    )


def _read(item: Input, twins: set[str]) -> str:
    """An input, from the column of exactly that name or else from one that differs in case.

    A bare name finds the first column in any case, so that `Z` may give the z band; valueObject is exact,
    and gives null if there is no such column. Together they match names as `annotate` does.
    """
    name, quoted = item.column, _string(item.column)
    is_bare = _is_plain(name) and name not in twins
    if item.index is not None:
        if not is_bare:
            raise InputError(f"STILTS cannot read an element of a column named {name!r}: rename the column.")
        return _from_value(item, f"NULL_{name}", item.label, item.label, f"1.0 * {item.label}")
    fallback = _from_value(item, f"NULL_{name}", name, name, f"1.0 * {name}") if is_bare else None
    exact = [f"value{kind}({quoted})" for kind in ("Object", "Long", "Double")]
    return _from_value(item, f"{exact[0]} == null", exact[0], exact[1], exact[2], fallback)


def _from_value(
    item: Input, is_null: str, value: str, whole: str, number: str, fallback: str | None = None
) -> str:
    blank, text = "false", f"toString({value})"
    match item.test:
        case None:
            blank, outcome = _NAN, number
        case (operator, str() as wanted):
            # STILTS reads blank text as null; in FITS it is an ordinary value.
            wanted = wanted.rstrip(" ")
            blank = str((operator == "==") == (wanted == "")).lower()
            outcome = f'{"!" * (operator == "!=")}equals(replaceAll({text}, " +$", ""), {_string(wanted)})'
        case (_, bool() as wanted):
            outcome = f'{"!" * wanted}matches({text}, "false|-?0(.0)?") && !equals({text}, "NaN")'
        case (operator, integer):
            outcome = f"{whole} {operator} {integer}L"
    return f"{is_null} ? ({fallback or blank}) : {outcome}"


def topcat(program: Program, *, keep: Sequence[str] = (), limit: int | None = None) -> str:
    keep = () if "*" in keep else keep
    twins = case_twins(program, keep)
    if odd := [name for name in keep if not _is_plain(name) or name in twins]:
        raise InputError(f"STILTS cannot be sure to pick column {odd[0]!r} by name: leave out --keep.")
    results = [Step(o.name, Op("select", (o.valid, o.value, literal(_NAN)))) for o in program.outputs]
    *layers, last = plan(program.steps, results)
    # A column that no later layer reads is dropped, or every cache would copy it again.
    held, spent = [item.name for item in program.inputs], []
    for layer in layers:
        spent.append([_SYNTAX.name(name) for name in held if name not in layer.carried])
        held = [*layer.carried, *(step.name for step in layer.steps)]
    notes = [
        *describe(program),
        "Run: stilts tpipe in=IN.fits out=OUT.fits cmd=@THIS_FILE",
        "Each cache keeps later columns from computing the earlier ones again.",
    ]
    return fill_template(
        "commands.stilts",
        header=comment(notes, "#", bare=True),
        limit=limit,
        inputs=[(_SYNTAX.name(item.name), _read(item, twins)) for item in program.inputs],
        layers=[[(_SYNTAX.name(s.name), render(s.expr, _SYNTAX)) for s in layer.steps] for layer in layers],
        spent=spent,
        outputs=[
            (o, quiet(o.description), render(s.expr, _SYNTAX))
            for o, s in zip(program.outputs, last.steps, strict=True)
        ],
        working=_WORKING,
        keep=keep,
    )
