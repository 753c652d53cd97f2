"""Methods of estimating stellar mass, compared on one split as in Kumar et al. (2025, section 4.3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annotator.analysis.compare.methods import Settings, method_search
from annotator.analysis.compare.table import FORMATS, METHODS, POLYNOMIALS, Score, score_methods
from annotator.arrays import Array, FloatArray
from annotator.errors import InputError
from annotator.formula.model import Formula, uncentred
from annotator.formula.printer import render
from annotator.formula.quantity import MASS
from annotator.options import Progress, keywords, no_progress
from annotator.training.forms.red_blue import COLOUR, REDSHIFT, is_red
from annotator.training.forms.redshift_split import split_by_redshift
from annotator.training.frame import Frame
from annotator.training.mass import MassOptions, read_mass_sample
from annotator.training.noise import add_noise
from annotator.training.pipeline import fit_formula, predict_sample
from annotator.training.rest_frame import dividing_line, fit_at_redshift, linear_frame
from annotator.training.sample import Sample
from annotator.training.split import split_rows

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


@dataclass(frozen=True, kw_only=True)
class CompareOptions(MassOptions):
    test: Any = None
    methods: Sequence[str] | None = None
    degree: int = 3
    components: int | None = None
    progress: Progress = no_progress


@keywords
def compare(table: Any, *, options: CompareOptions) -> Comparison:
    """Train each method and score it on `test`, or on a random fifth. The options are the command's."""
    methods, rng = _checked(options.methods, options.degree, options.components), options.generator()
    whole, scale = read_mass_sample(table, options)
    whole = add_noise(whole, options.noise, rng)
    notes = ["Columns read:", *(f"  {line}" for line in whole.columns_read), *_left_out(whole, "table")]
    if options.test is None:
        training, tested = map(whole.take, split_rows(whole.magnitudes, whole["target"], TEST_SHARE, rng))
    else:
        tested = read_mass_sample(options.test, replace(options, photometry=whole.photometry))[0]
        training, tested = whole, add_noise(tested, options.noise, rng)
        notes += _left_out(tested, "test table")
    frame = linear_frame(training.checked(), MASS, scale, options)
    x, x_tested = (frame.values(part, frame.variables) for part in (training, tested))
    sizes = (options.components,) if options.components else COMPONENTS
    settings = Settings(
        dividing_line(frame, options.split, x),
        frame.centres[REDSHIFT],
        options.degree,
        sizes,
        int(rng.integers(2**31)),
    )
    red = _enough_of_each(is_red(x_tested, settings.line))

    estimates: dict[str, FloatArray] = {}
    formulas: dict[str, Formula] = {}
    for name in methods:
        # A generator each, so that a method's fit does not depend on which others run.
        own_rng, formula = options.generator(), None
        if name.startswith("train-"):
            own: Any = {"form": name.removeprefix("train-"), "degree": None}
            own |= {} if name == "train-linear" else dict.fromkeys(["magnitudes", "colour", "split"])
            formula = fit_at_redshift(
                training, MASS, scale, own_rng, replace(options.only(MassOptions), **own)
            )
        else:
            search = split_by_redshift(method_search(name, settings), frame, options.redshift_split)
            formula = fit_formula(training, frame, search, own_rng) if name in POLYNOMIALS else None
        if formula is None:
            estimates[name] = next(search(x, training["target"], training.weights)).fit.predict(x_tested)
        else:
            formulas[name] = replace(options.finished(formula, unit=options.unit), name=name)
            estimates[name] = predict_sample(formula, tested)[0]
        options.progress(1, len(methods))

    given = np.isfinite([*estimates.values()]).all(0)
    misses = {name: (values - tested["target"])[given] for name, values in estimates.items()}
    notes += [
        _describe_inputs(frame, settings),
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


def _left_out(sample: Sample, label: str) -> list[str]:
    return [f"Left out of the {label}: {count:,} ({reason})" for reason, count in sample.left_out.items()]


def _describe_inputs(frame: Frame, settings: Settings) -> str:
    first, second = (name.removeprefix("abs_") for name in frame.variables[:2])
    centred = next(step.expr for step in frame.steps if step.name == frame.variables[COLOUR])
    colour = render(uncentred(centred)[0]).replace("mag_", "")
    level, slope = settings.line
    at_zero = level + frame.centres[COLOUR] - slope * frame.centres[REDSHIFT]
    return (
        f"The paper's inputs: {first} - DM, {second} - DM, {colour} and the redshift; "
        f"red is {colour} > {at_zero:.6g} {'-' if slope < 0 else '+'} {abs(slope):.6g} × redshift"
    )
