"""What a formula for print does differently: plain variables, and an error of few coefficients."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace

from annotator.formula.expression import Expr, apply, substitute
from annotator.formula.model import uncentred
from annotator.formula.steps import Range, Step

DEFAULT_SIZE, SMALLEST_SIZE, LARGEST_SIZE = 30, 3, 60
#: The error follows so many features, and its floor the noise of so many bands.
ERROR_FEATURES, NOISY_BANDS = 3, 3


def plain_variables(steps: Sequence[Step], variables: Sequence[str]) -> tuple[Step, ...]:
    """With the first variable, a magnitude, centred on a whole number, and the others not at all."""
    changed, former = [], dict[str, Expr]()
    for step in steps:
        if step.name in variables and step.range is not None:
            expr, centre = uncentred(step.expr)
            new = float(round(centre)) if step.name == variables[0] else 0.0
            shift = round(centre - new, 6)
            low, high, far_low, far_high = (round(edge + shift, 6) for edge in astuple(step.range)[:4])
            limits = Range(low, high, far_low, far_high, step.range.held)
            changed.append(Step(step.name, apply("-", expr, new), limits))
            former[step.name] = apply("-", step.name, shift)
        else:
            changed.append(replace(step, expr=substitute(step.expr, former)))
    return tuple(changed)


def most_telling(count: int, loss: Callable[[list[int]], float]) -> list[int]:
    """The places of the few features that, added one at a time, lower the loss most."""
    chosen: list[int] = []
    while len(chosen) < min(ERROR_FEATURES, count):
        others = [place for place in range(count) if place not in chosen]
        chosen.append(min(others, key=lambda place: loss([*chosen, place])))
    return sorted(chosen)
