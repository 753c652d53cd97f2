"""What each step is for, so that exported code can say so."""

from typing import NamedTuple

from annotator.formula.expression import Expr, names
from annotator.formula.steps import Step, needed
from annotator.link.program import Program


class Section(NamedTuple):
    title: str
    steps: list[Step]


def sections(program: Program) -> list[Section]:
    """The steps in titled groups, each of which uses only itself and those before it."""
    bands = {item.name: {item.band} - {None} for item in program.inputs}
    for step in program.steps:
        bands[step.name] = set().union(*(bands[name] for name in names(step.expr)))
    values = [output.value for output in program.outputs if not output.is_integer]
    # A formula's own steps, such as a colour, are told from the photometry by their names.
    own = {step.name for formula in program.formulas for step in formula.steps}
    photometry: list[Expr] = []
    for step in needed(program.steps, values)[0]:
        is_own = step.name.removesuffix("_raw") in own or not own.isdisjoint(names(step.expr))
        own |= {step.name} if is_own else set()
        if not is_own and len(bands[step.name]) == 1:
            photometry.append(step.name)
    goals = {"the photometry": photometry}
    goals |= {f"terms of {o.name}": [o.value] for o in program.outputs if not o.is_integer}
    goals["tests of the inputs and the range"] = [step.name for step in program.steps]
    found, placed = [], set()
    for title, results in goals.items():
        if steps := [step for step in needed(program.steps, results)[0] if step.name not in placed]:
            found.append(Section(title, steps))
            placed |= {step.name for step in steps}
    return found
