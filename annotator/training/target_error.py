"""The uncertainty of the values that a formula learns from, which its residuals cannot show."""

from dataclasses import replace

from annotator.formula.derivative import quadrature
from annotator.formula.model import Formula
from annotator.formula.steps import Step, fill, renamed


def with_target_error(formula: Formula, size: float) -> Formula:
    """The formula with this uncertainty in its error, in quadrature."""
    if not size:
        return formula
    widths = formula.mixture_steps[2::3]
    own = {name: f"own_{name}" for name in ("error", *widths)}
    steps = renamed(formula.steps, own)
    # A logistic distribution's 68% half-width is 1.658 times its scale.
    scale = fill("size / (1.658 * (1 + value))", size=size)
    steps += [Step(name, quadrature([own[name], scale])) for name in widths]
    return replace(formula, steps=(*steps, Step("error", quadrature(["own_error", size]))), target_error=size)
