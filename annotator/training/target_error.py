"""The uncertainty of the values that a formula learns from, which its residuals cannot show."""

from dataclasses import replace

from annotator.formula.derivative import quadrature
from annotator.formula.expression import substitute
from annotator.formula.model import Formula
from annotator.formula.steps import Step


def with_target_error(formula: Formula, size: float) -> Formula:
    """The formula with this uncertainty in its error, in quadrature."""
    if not size:
        return formula
    renamed = {"error": "own_error"}
    steps = [Step(renamed.get(s.name, s.name), substitute(s.expr, renamed), s.range) for s in formula.steps]
    return replace(formula, steps=(*steps, Step("error", quadrature(["own_error", size]))), target_error=size)
