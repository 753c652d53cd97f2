"""The uncertainty of the values that a formula learns from, which its residuals cannot show."""

from dataclasses import replace

from annotator.formula.derivative import quadrature
from annotator.formula.expression import substitute
from annotator.formula.model import Formula
from annotator.formula.steps import Step, fill


def with_target_error(formula: Formula, size: float) -> Formula:
    """The formula with this uncertainty in its error, in quadrature."""
    if not size:
        return formula
    widths = formula.mixture_steps[2::3]
    renamed = {name: f"own_{name}" for name in ("error", *widths)}
    steps = [Step(renamed.get(s.name, s.name), substitute(s.expr, renamed), s.range) for s in formula.steps]
    # A logistic distribution's 68% half-width is 1.658 times its scale.
    scale = fill("size / (1.658 * (1 + value))", size=size)
    steps += [Step(name, quadrature([renamed[name], scale])) for name in widths]
    return replace(formula, steps=(*steps, Step("error", quadrature(["own_error", size]))), target_error=size)
