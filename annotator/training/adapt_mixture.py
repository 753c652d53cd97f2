"""Going on with the fit of a redshift formula's mixture, on the variables of another table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile

import numpy as np

from annotator.arrays import FloatArray
from annotator.formula.expression import Expr, substitute
from annotator.formula.model import Formula
from annotator.formula.steps import Range, Step
from annotator.training.adapt_offsets import Correction, Start, started
from annotator.training.distribution import distribution_coefficients, distribution_steps
from annotator.training.forms.complete import is_complete
from annotator.training.forms.mixture import Layout, Mixture
from annotator.training.forms.mixture_descent import Scaling, Schedule, descend, random_mixture
from annotator.training.forms.mixture_ensemble import MEMBERS, drawn_targets, jittered, with_best_kernel
from annotator.training.forms.optimiser import draw
from annotator.training.frame import Frame
from annotator.training.missing import with_gaps
from annotator.training.sample import Sample

#: The descent for a hundred galaxies. With more it is longer, faster and less blurred, up to limits.
STEPS, RATE, BLUR = 350, 0.006, 0.2
MOST_GALAXIES, FASTEST = 60_000, 0.016
#: An ensemble cancels its members' accidents, so they may go on for longer, with more blur.
LONGER = 1.6
#: The ensemble draws for so many galaxies, and more with a larger sample.
DRAWN = 20_000
MOST_ROWS = 4_000
#: Rounding the coefficients moves a redshift by about this much.
TOLERANCE = 1e-4


def layout_of(formula: Formula) -> Layout | None:
    """That of a redshift formula with the steps that training gives a mixture, and else None."""
    known = {step.name for step in formula.steps}
    sizes = (len([*takewhile(known.__contains__, (f"sum{d}_{k}" for k in count(1)))]) for d in count(1))
    units = tuple(takewhile(bool, sizes))
    return Layout(units, formula.components) if units and f"log_scale{formula.components}" in known else None


def transplanted(start: Start, layout: Layout, correction: Correction, rng: np.random.Generator) -> Mixture:
    """The corrected formula as a mixture of the frame's variables, which needs no corrections."""
    frame, exprs = start.frame, {step.name: step.expr for step in start.formula.steps}
    sample, indicators = with_gaps(start.sample.thinned(MOST_ROWS), frame, rng), len(frame.optional)
    sums = [[f"sum{depth}_{k + 1}" for k in range(size)] for depth, size in enumerate(layout.units, 1)]
    outputs = [
        f"{stem}{k + 1}" for stem in ("logit", "centre", "log_scale") for k in range(layout.components)
    ]
    wanted = [*frame.variables, *map(started, sums[0])]
    values = frame.with_steps(*start.steps(correction)).values(sample, wanted)
    x, first = np.hsplit(values, [len(frame.variables)])
    # With every band, both sets of variables are linear in the magnitudes, except where a range holds them.
    complete = is_complete(x, indicators)
    measured, gaps = np.hsplit(np.column_stack([np.ones(len(x)), x]), [1 + x.shape[1] - indicators])
    slopes = np.linalg.lstsq(measured[complete], first[complete], rcond=1e-6)[0]
    layers = [np.vstack([slopes, np.linalg.lstsq(gaps, first - measured @ slopes)[0]]).T]
    target = np.log1p(sample["target"])
    blank = random_mixture(layout, Scaling.of(x, target, indicators), target, rng, logarithmic=True)
    theirs = {own: f"no_{band}" for band, own in start.own_names.items()}
    repeated = [theirs.get(band, "") for band in frame.optional[: blank.repeated]]
    fixed = {f"no_{band}": float(band not in start.own_names) for band in start.formula.band_names}
    for before, after in zip(sums, [*sums[1:], outputs], strict=True):
        inputs = [*(name.replace("sum", "unit") for name in before), *repeated]
        layers.append(np.array([_coefficients(exprs[name], inputs, fixed) for name in after]))
    _, centres, log_widths = np.split(layers[-1], 3)
    centres *= correction.slope
    centres[:, 0] += correction.intercept
    log_widths[:, 0] += np.log(correction.slope)
    return replace(blank, layers=tuple(layers))


def _coefficients(line: Expr, inputs: Sequence[str], fixed: Mapping[str, float]) -> FloatArray:
    """The constant and the slopes of a linear expression."""
    zeros = {**dict.fromkeys(inputs, 0.0), **fixed}
    values = np.array(
        [substitute(line, zeros), *(substitute(line, {**zeros, n: 1.0}) for n in inputs)], float
    )
    values[1:] -= values[0]
    return values


def continued(
    mixture: Mixture,
    frame: Frame,
    sample: Sample,
    effort: float,
    rng: np.random.Generator,
    *,
    distilled: bool,
) -> Mixture:
    """Less effort than 1 stops the descent sooner, nearer to the starting coefficients.

    With `distilled` the result learns from several longer descents, which is slower and a little better.
    """
    hundreds, longer = min(len(sample), MOST_GALAXIES) / 100, LONGER if distilled else 1
    schedule = Schedule(
        steps=round(effort * longer * STEPS * hundreds**0.5),
        batch=128 if hundreds < 10 else 256,
        rate=effort * min(RATE * hundreds**0.3, FASTEST),
        blur=min(longer * BLUR / hundreds**0.7, BLUR),
    )
    gapped = with_gaps(sample, frame, rng)
    x, target = frame.values(gapped, frame.variables), np.log1p(gapped["target"])
    scaling, rows = Scaling.of(x, target, len(frame.optional)), (x, target, gapped.weights)
    fitted, *others = (
        descend(mixture, scaling, rows, schedule, rng, frame.progress)
        for _ in range(MEMBERS if distilled else 1)
    )
    if others:
        like = jittered(
            x[draw(gapped.weights, rng, round(DRAWN * max(hundreds / 3, 1) ** 0.5))],
            scaling,
            schedule.blur,
            rng,
        )
        targets = np.column_stack([drawn_targets(member, like, rng) for member in (fitted, *others)])
        taught = replace(schedule, batch=256, blur=0.0)
        fitted = descend(fitted, scaling, (like, targets, np.ones(len(like))), taught, rng, frame.progress)
    some = x[: min(len(sample), MOST_ROWS)]
    # The galaxies' own redshifts have been learned, so they would favour the narrowest kernel.
    drawn = np.array([drawn_targets(fitted, some, rng) for _ in range(MOST_ROWS // len(some))])
    return with_best_kernel(fitted, some, drawn).rounded(some, TOLERANCE)


def mixture_formula(mixture: Mixture, frame: Frame, sample: Sample, limits: Range | None) -> Formula:
    """Its errors are set on the rows that it was fitted to, so they still need rescaling."""
    steps, result = mixture.steps(frame.variables)
    valued = frame.with_steps(*steps, Step("value", result, limits))
    errors = distribution_steps(
        valued, mixture, sample, lambda part: mixture.predict(frame.values(part, frame.variables))
    )
    size = mixture.coefficients + distribution_coefficients(frame) + len(frame.optional)
    return replace(valued.formula(errors, mixture.form), components=mixture.components, coefficients=size)
