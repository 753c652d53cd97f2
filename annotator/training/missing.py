"""Doing without one band: its magnitude is guessed from the others, and the form is told which it was."""

from dataclasses import replace

import numpy as np

from annotator.formula.expression import Expr, substitute
from annotator.formula.steps import Step, fill
from annotator.training.frame import Frame
from annotator.training.rounding import linear
from annotator.training.sample import Sample
from annotator.training.width import covering

#: The share of a fit's weight that goes to copies of the galaxies with one band dropped. Among many bands
#: a guess is nearly as good as a measurement, so the share is at most so much over their number.
DROPPED_SHARE, AMONG_MANY = 0.4, 2.0
MOST_COPIES = 400_000
#: A guess uses at most so many of the nearest bands.
NEIGHBOURS = 5


def with_optional_bands(frame: Frame, sample: Sample) -> Frame:
    """The frame for galaxies that may lack any one band but the reference. It gains a variable for each."""
    names = [band.name for band in frame.bands]
    magnitudes = frame.values(sample.thinned(MOST_COPIES), [f"mag_{name}" for name in names])
    mean, covariance = magnitudes.mean(0), np.cov(magnitudes.T) + 1e-4 * np.eye(len(names))
    guesses = {}
    for place, name in enumerate(names):
        if name != frame.reference:
            near = sorted(np.abs(np.arange(len(names)) - place).argsort(kind="stable")[1 : NEIGHBOURS + 1])
            slopes = np.linalg.solve(covariance[np.ix_(near, near)], covariance[near, place]).round(2)
            values = [round(mean[place] - slopes @ mean[near], 2), *slopes]
            guesses[name] = linear(values, [f"mag_{names[other]}" for other in near])
    filled = [
        Step(f"band_{name}", fill(f"select(has_{name} > 0, mag_{name}, guess)", guess=guess))
        for name, guess in guesses.items()
    ]
    renamed = {f"mag_{name}": f"band_{name}" for name in guesses}
    steps = [replace(step, expr=substitute(step.expr, renamed)) for step in frame.steps]
    indicators = [Step(f"no_{name}", fill(f"1 - has_{name}")) for name in guesses]
    return replace(
        frame,
        bands=tuple(replace(band, optional=band.name in guesses) for band in frame.bands),
        steps=(*filled, *steps, *indicators),
        variables=(*frame.variables, *(step.name for step in indicators)),
    )


def without(sample: Sample, band: str) -> Sample:
    return sample.changed(**{f"mag_{band}": np.full(len(sample), np.nan)})


def with_gaps(sample: Sample, frame: Frame, rng: np.random.Generator) -> Sample:
    """The rows to fit: these, those that really lack a band, and copies of these without each band."""
    if not frame.optional:
        return sample
    count = min(len(sample), MOST_COPIES // len(frame.optional))
    dropped = min(DROPPED_SHARE, AMONG_MANY / len(frame.optional))
    share = dropped / (1 - dropped) * len(sample) / (count * len(frame.optional))
    parts = [
        without(sample.take(rng.permutation(len(sample))[:count]), band).changed(share=np.full(count, share))
        for band in frame.optional
    ]
    return sample.joined(*parts, *filter(None, [sample.incomplete]))


def gap_factor(frame: Frame, held_out: Sample, error: Expr, least: float) -> Expr:
    """What the error needs to cover 68% of the held-out galaxies without each band. With all, it is 1."""
    excess = []
    for band in frame.optional:
        values, errors = frame.values(without(held_out, band), ["value", error]).T
        factor = covering(np.abs(values - held_out["target"]) / errors, held_out.error_weights)
        excess.append(round(max(factor, least) - 1, 2))
    return linear([1.0, *excess], [f"no_{band}" for band in frame.optional])
