"""Formulas as LaTeX."""

from annotator.formula.printer import Syntax, render
from annotator.formula.program import Program

_SYNTAX = Syntax(name=lambda name: r"\mathrm{" + name.replace("_", r"\_") + "}", operators={"*": r"\,"})


def latex(program: Program, *, document: bool = False) -> str:
    steps = [step for formula in program.formulas for step in formula.steps]
    lines = [f"{_SYNTAX.name(step.name)} &= {render(step.expr, _SYNTAX)}" for step in steps]
    return "\\begin{align}\n" + " \\\\\n".join(lines) + "\n\\end{align}\n"
