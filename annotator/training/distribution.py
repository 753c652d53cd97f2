"""The calibrated widths of a redshift's mixture, and its 68% half-width about the value.

    s_k = stretch × scale_k,   error = stretch × half_width

The stretch makes the error cover 68% of held-out galaxies, with every band and without each. It grows where
training galaxies are few, and where a galaxy's magnitudes are noisier than is usual at its brightness.
"""

import math
from collections.abc import Callable

import numpy as np

from annotator.arrays import FloatArray
from annotator.formula.expression import Expr, apply, total
from annotator.formula.steps import Step, fill
from annotator.science.metrics import COVERAGE, quantile
from annotator.training.forms.mixture import Mixture
from annotator.training.frame import Frame
from annotator.training.missing import gap_factor
from annotator.training.rounding import linear, significant
from annotator.training.sample import Sample
from annotator.training.thin import beyond, widening
from annotator.training.width import FLOORS, covering, noise_steps

#: Each round brings the half-width nearer to holding 68% of the distribution.
ROUNDS = 2
#: The likelihood has set the widths. Held-out rows, which may be few, narrow them by no more than this.
LEAST_STRETCH = 0.9


def distribution_coefficients(frame: Frame) -> int:
    return 1 + (frame.bands[0].error is not None) * (4 * len(frame.bands) + 1)


def distribution_steps(
    frame: Frame, mixture: Mixture, held_out: Sample, value: Callable[[Sample], FloatArray]
) -> list[Step]:
    """The steps sK and `error`, after the value of a mixture that did not see these rows."""
    steps, weights = _half_width(mixture), held_out.error_weights
    gains: list[Expr] = [1.0]
    if held_out.photometry.has_errors:
        steps += _noise(frame, held_out, noise_steps(frame, held_out, value))
        gain = "sqrt((floor * h * h + noise) / (floor * h * h + usual_noise))"
        gains = [
            fill(f"select(has_errors > 0, {gain}, 1)", floor=float(floor), h="half_width") for floor in FLOORS
        ]
    wanted = ["value", "half_width", distance := beyond(frame.steps, compact=False), *gains]
    values, widths, distances, *found = frame.with_steps(*steps).values(held_out, wanted).T
    ratios = [(np.abs(values - held_out["target"]) + 1e-9) / (widths * gain) for gain in found]
    best = int(np.argmin([_quantile_loss(np.log(ratio), weights) for ratio in ratios]))
    level = significant(max(covering(ratios[best], weights), LEAST_STRETCH), 3)
    thin = widening(distance, distances, ratios[best] / level)
    steps.append(Step("gain", fill("level * gain * thin", level=level, gain=gains[best], thin=thin)))
    gaps = gap_factor(frame.with_steps(*steps), held_out, fill("gain * half_width"), LEAST_STRETCH / level)
    steps.append(Step("stretch", apply("*", "gain", gaps)))
    return [*steps, *mixture.for_each("s", "stretch * scale#"), Step("error", fill("stretch * half_width"))]


def _quantile_loss(sizes: FloatArray, weights: FloatArray) -> float:
    excess = sizes - quantile(sizes, COVERAGE, weights)
    return float(np.average(excess * (COVERAGE - (excess < 0)), weights=weights))


def _half_width(mixture: Mixture) -> list[Step]:
    """The odds of lying within h of the value go about as h², so each round is close to Newton's."""
    below = "1 / (1 + exp(clamp((mu# - {}) / scale#, -30, 30)))"
    steps = [
        Step("root_spread", mixture.root_spread),
        Step("reach1", fill("(1 + value) * root_spread * root_spread")),
    ]
    for turn in range(1, ROUNDS + 1):
        reach, low, high, inside = (f"{stem}{turn}" for stem in ("reach", "low", "high", "inside"))
        share = mixture.summed(f"w# * ({below.format(high)} - {below.format(low)})")
        odds = f"{COVERAGE / (1 - COVERAGE):.4g} * max(1 - {inside}, 0.05) / max({inside}, 0.2)"
        steps += [
            Step(low, fill(f"{math.log(10):.7g} * log10(max(1 + value - {reach}, 0.01))")),
            Step(high, fill(f"{math.log(10):.7g} * log10(1 + value + {reach})")),
            Step(inside, share),
            Step("half_width" if turn == ROUNDS else f"reach{turn + 1}", fill(f"{reach} * sqrt({odds})")),
        ]
    return steps


def _noise(frame: Frame, sample: Sample, shifts: list[Step]) -> list[Step]:
    """The variance that the magnitudes' errors give the value, and what is usual at these magnitudes."""
    names, usual = [f"mag_{band.name}" for band in frame.bands], []
    columns = frame.with_steps(*shifts).values(sample, [*names, *(shift.name for shift in shifts)]).T
    for name, magnitudes, sizes in zip(names, *np.split(columns, 2), strict=True):
        # Errors level off among bright galaxies, where they are too small to matter.
        faint = magnitudes >= np.quantile(magnitudes, 0.3)
        centred, logs = magnitudes[faint] - (centre := magnitudes[faint].mean()), 2 * np.log(sizes[faint])
        slope = round(float(centred @ logs / (centred @ centred + 0.01)), 2)
        line = linear([round(np.median(logs - slope * centred) - slope * centre, 2), slope], [name])
        usual.append(apply("exp", apply("clamp", line, -60.0, round(max(float(logs.max()), -59), 1))))
    noise = total([apply("*", shift.name, shift.name) for shift in shifts])
    return [*shifts, Step("noise", noise), Step("usual_noise", total(usual))]
