"""Where training galaxies are too few to calibrate an error, and how much wider errors are there."""

import numpy as np

from annotator.arrays import FloatArray
from annotator.formula.expression import Expr, apply, total
from annotator.formula.steps import Range, Step, fill
from annotator.science.metrics import COVERAGE, quantile
from annotator.training.rounding import significant

#: An error is calibrated at magnitudes that have so many galaxies within so many magnitudes.
ENOUGH, WINDOW = 50, 0.15
#: A small sample is thin everywhere, so no more than these shares of it count as too bright and too faint.
MOST_BRIGHT, MOST_FAINT = 0.002, 0.012
#: The bounds on how fast errors widen, for each magnitude beyond the edge.
LEAST_SLOPE, MOST_SLOPE = 1.2, 4.0
#: One standard deviation beyond the edge of the ellipsoid counts as so many magnitudes.
PER_DEVIATION = 0.3


def depth_step(band: str, magnitudes: FloatArray) -> Step:
    """The step `depth`: magnitudes beyond the faint end of the well-sampled range, which it flags."""
    ordered = np.sort(magnitudes)
    near = np.searchsorted(ordered, ordered + WINDOW) - np.searchsorted(ordered, ordered - WINDOW)
    ends = np.concatenate([ordered[near >= ENOUGH], np.quantile(ordered, [MOST_BRIGHT, 1 - MOST_FAINT])])
    bright, faint = float(np.floor(100 * ends.min()) / 100), float(np.ceil(100 * ends.max()) / 100)
    return Step("depth", apply("-", f"mag_{band}", faint), Range(round(bright - faint, 2), 0.0, held=False))


def beyond(steps: tuple[Step, ...], *, compact: bool) -> Expr:
    """How far a galaxy lies into the thin parts of a frame with these steps. Elsewhere it is 0."""
    edges = {step.name: step.range.high for step in steps if step.range}
    parts = [fill("max(depth, 0)")] if "depth" in edges else []
    if (edge := edges.get("distance")) and not compact:
        # Rounded up, so that nothing widens inside the edge.
        root = float(np.ceil(100 * edge**0.5) / 100)
        parts.append(fill("scale * max(sqrt(distance) - edge, 0)", scale=PER_DEVIATION, edge=root))
    return total(parts)


def widening(distance: Expr, distances: FloatArray, ratios: FloatArray) -> Expr:
    """The factor for an error, or for a distribution's widths, at `distance` into the thin parts.

    It is set by held-out rows: their distances, and their |residual| over the error that they would have had.
    """
    thin = distances > 0
    needed = (ratios[thin] - 1) / distances[thin]
    # A new galaxy ranks among one more than these few.
    slope = quantile(needed, min(COVERAGE * (1 + 1 / thin.sum()), 1), distances[thin]) if thin.any() else 0
    return apply("+", 1.0, apply("*", significant(np.clip(slope, LEAST_SLOPE, MOST_SLOPE), 2), distance))
