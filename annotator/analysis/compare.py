"""Methods of estimating stellar mass, compared on one split as in Kumar et al. (2025, section 4.3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annotator.analysis.compare_methods import Settings, method_search
from annotator.analysis.compare_table import FORMATS, METHODS, POLYNOMIALS, Score, score_methods
from annotator.catalogue.annotation import Progress
from annotator.errors import InputError
from annotator.formula.model import Formula, MassScale, uncentred
from annotator.formula.numpy_kernel import Array, FloatArray
from annotator.formula.photometry import Photometry
from annotator.formula.printer import render
from annotator.training.frame import Frame
from annotator.training.mass import dividing_line, fit_mass, linear_frame, read_mass_sample
from annotator.training.noise import Noise, add_noise, added_redshift_scatter, noise_record
from annotator.training.pipeline import fit_formula, generator, predict_sample
from annotator.training.red_blue import COLOUR, REDSHIFT, is_red
from annotator.training.redshift_split import split_by_redshift
from annotator.training.sample import Sample
from annotator.training.selection import Search

TEST_SHARE = 0.2
FEWEST_TESTED = 5
COMPONENTS = (1, 2, 3, 4)


@dataclass(frozen=True)
class Comparison:
    scores: Sequence[Score]
    #: By method, for those that have one: the very formulas that were scored.
    formulas: Mapping[str, Formula]
    #: What was read, how it was divided and which rows were left out.
    notes: Sequence[str]

    def table(self, style: str = "text") -> str:
        """The scores as "text", "csv" or "latex"."""
        if style not in FORMATS:
            raise InputError(f"unknown format {style!r}: choose from {', '.join(FORMATS)}.")
        return FORMATS[style](self.scores)


def compare(
    table: Any,
    *,
    target: str,
    redshift: str,
    photometry: Photometry | None,
    test: Any = None,
    methods: Sequence[str] | None = None,
    degree: int = 3,
    components: int | None = None,
    magnitudes: Sequence[str] | None = None,
    colour: Sequence[str] | None = None,
    split: Sequence[float] | None = None,
    noise: Noise | None = None,
    redshift_split: float | None = None,
    seed: int = 0,
    progress: Progress = lambda done, total: None,
    **reading: Any,
) -> Comparison:
    """Train each method and score it on `test`, or on a random fifth. The options are the command's."""
    methods, rng = _checked(methods, degree, components), generator(seed)
    reading |= {"target": target, "redshift": redshift}
    whole, scale = read_mass_sample(table, photometry=photometry, **reading)
    whole = add_noise(whole, noise, rng)
    notes = ["Columns read:", *(f"  {line}" for line in whole.columns_read), *_left_out(whole, "table")]
    if test is None:
        tested, training = map(
            whole.take, np.split(rng.permutation(len(whole)), [round(TEST_SHARE * len(whole))])
        )
    else:
        tested = read_mass_sample(test, photometry=whole.photometry, **reading)[0]
        training, tested = whole, add_noise(tested, noise, rng)
        notes += _left_out(tested, "test table")
    frame = linear_frame(training.checked(), scale, magnitudes, colour)
    x, x_tested = (frame.values(part, frame.variables) for part in (training, tested))
    centres = [uncentred(step.expr)[1] for step in frame.steps if step.name in frame.variables]
    sizes = (components,) if components else COMPONENTS
    settings = Settings(
        dividing_line(frame, split, x), centres[REDSHIFT], degree, sizes, int(rng.integers(2**31))
    )
    red = _enough_of_each(is_red(x_tested, settings.line))

    estimates: dict[str, FloatArray] = {}
    formulas: dict[str, Formula] = {}
    record = {"unit": reading.get("unit", "log-msun"), **noise_record(noise), "seed": seed}
    for name in methods:
        # A generator each, so that a method's fit does not depend on which others run.
        own_rng, formula = generator(seed), None
        if name.startswith("train-"):
            form = name.removeprefix("train-")
            inputs: Any = (
                {"magnitudes": magnitudes, "colour": colour, "split": split} if form == "linear" else {}
            )
            formula = fit_mass(training, scale, own_rng, form=form, redshift_split=redshift_split, **inputs)
        else:
            search = split_by_redshift(method_search(name, settings), frame, redshift_split)
            formula = _formula(training, scale, frame, search, own_rng) if name in POLYNOMIALS else None
        if formula is None:
            estimates[name] = next(search(x, training["target"], training.weights)).fit.predict(x_tested)
        else:
            formulas[name] = replace(formula, name=name, training={**formula.training, **record})
            estimates[name] = predict_sample(formula, tested)[0]
        progress(1, len(methods))

    given = np.isfinite([*estimates.values()]).all(0)
    misses = {name: (values - tested["target"])[given] for name, values in estimates.items()}
    notes += [
        _describe_inputs(frame, settings, centres),
        f"Trained on {len(training):,} rows; tested on {given.sum():,}",
    ]
    if not given.all():
        notes.append(
            f"  {np.sum(~given):,} more are far outside a formula's range, and no method is scored on them"
        )
    return Comparison(score_methods(misses, _enough_of_each(red[given]), rng), formulas, notes)


def _checked(methods: Sequence[str] | None, degree: int, components: int | None) -> list[str]:
    if not 1 <= degree <= 6:
        raise InputError("--degree must be 1 to 6.")
    if components not in (None, *COMPONENTS):
        raise InputError("--components must be 1 to 4, since there are four inputs.")
    if methods is not None and (not methods or set(methods) - METHODS.keys()):
        raise InputError(f"--methods takes some of {','.join(METHODS)}.")
    return [name for name in METHODS if methods is None or name in methods]


def _enough_of_each(red: Array) -> Array:
    if min(red.sum(), np.sum(~red)) < FEWEST_TESTED:
        raise InputError(
            f"{red.sum():,} red and {np.sum(~red):,} blue test galaxies can be scored, and each colour needs "
            f"{FEWEST_TESTED}: give more rows like the training ones, or move the dividing line with --split."
        )
    return red


def _formula(
    sample: Sample, scale: MassScale, frame: Frame, search: Search, rng: np.random.Generator
) -> Formula:
    return replace(
        fit_formula(sample, frame, search, rng),
        mass=scale,
        redshift_column=sample.names["redshift"],
        redshift_scatter=added_redshift_scatter(sample),
    )


def _left_out(sample: Sample, label: str) -> list[str]:
    return [f"Left out of the {label}: {count:,} ({reason})" for reason, count in sample.left_out.items()]


def _describe_inputs(frame: Frame, settings: Settings, centres: Sequence[float]) -> str:
    first, second = (name.removeprefix("abs_") for name in frame.variables[:2])
    centred = next(step.expr for step in frame.steps if step.name == frame.variables[COLOUR])
    colour = render(uncentred(centred)[0]).replace("mag_", "")
    level, slope = settings.line
    at_zero = level + centres[COLOUR] - slope * centres[REDSHIFT]
    return (
        f"The paper's inputs: {first} - DM, {second} - DM, {colour} and the redshift; "
        f"red is {colour} > {at_zero:.6g} {'-' if slope < 0 else '+'} {abs(slope):.6g} × redshift"
    )
