"""Training a formula for any numeric column, such as a star-formation rate or a rest-frame colour."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from annotator.errors import InputError
from annotator.formula.expression import apply
from annotator.formula.model import Formula
from annotator.formula.quantity import REDSHIFT, Quantity
from annotator.formula.steps import Step, renamed
from annotator.options import keywords
from annotator.science.metrics import SCORES_WITH_UNIT, property_of
from annotator.science.targets import property_values
from annotator.training.adapt import adapt, starting
from annotator.training.forms.searches import form_search
from annotator.training.frame import observed_frame
from annotator.training.missing import with_optional_bands
from annotator.training.noise import add_noise
from annotator.training.options import RestFrameOptions
from annotator.training.pipeline import fit_formula
from annotator.training.rest_frame import colour_frame, fit_at_redshift, with_redshifts
from annotator.training.sample import Sample, read_sample


@dataclass(frozen=True, kw_only=True)
class PropertyOptions(RestFrameOptions):
    #: Of the formula, and of its columns: NAME, NAME_err and NAME_flag.
    name: str = field()


@keywords
def train_property(table: Any, *, options: PropertyOptions) -> Formula:
    """Learn a formula for column `target`, with or without a `redshift`. The options are the command's."""
    options = starting(options)
    rng, needs = options.generator(), (REDSHIFT.name,) if options.redshift else ()
    if not needs and (options.magnitudes or options.colour or options.split or options.redshift_split):
        raise InputError("--magnitudes, --colour, --split and --redshift-split need a --redshift.")

    def usable(part: Sample) -> Sample:
        part = with_redshifts(part) if needs else part
        part = part.changed(target=property_values(part["target"], options.target))
        part = part.with_known_target(np.isfinite(part["target"]), "the target is missing")
        return add_noise(part, options.noise, rng)

    sample = read_sample(table, options, options.redshift, incomplete=options.tries_mixture)
    sample = sample.with_validation(usable).parted()
    quantity = property_of(options.name, sample["target"], needs)
    if not quantity.outlier:
        raise InputError(f"column {options.target} has one value throughout: there is nothing to learn.")
    fit = partial(_fit, quantity=quantity, rng=rng, options=options)
    if not options.start_from:
        return options.finished(fit(sample))
    frame = colour_frame(sample, quantity, None) if needs else observed_frame(sample, quantity)
    return options.finished(adapt(sample, frame, options, fit))


def _fit(sample: Sample, quantity: Quantity, rng: np.random.Generator, options: PropertyOptions) -> Formula:
    # The fitters' tolerances suit numbers like magnitudes, so any other target gets a new unit.
    unit = 1.0 if 0.01 <= quantity.outlier <= 3 else float(f"1e{round(np.log10(quantity.outlier / 0.3))}")

    def scaled(part: Sample) -> Sample:
        return part.changed(target=part["target"] / unit)

    sample = replace(
        sample.with_validation(scaled),
        incomplete=sample.incomplete and scaled(sample.incomplete),
        target_error=sample.target_error / unit,
    )
    fitted = replace(quantity, outlier=quantity.outlier / unit)
    if quantity.needs:
        formula = fit_at_redshift(sample, fitted, None, rng, options)
    else:
        frame = observed_frame(sample, fitted).limited(options)
        if options.tries_mixture:
            frame = with_optional_bands(frame, sample)
        formula = fit_formula(sample, frame, form_search(options, frame, rng), rng)
    return replace(_multiplied(formula, unit), quantity=quantity)


def _multiplied(formula: Formula, factor: float) -> Formula:
    if factor == 1:
        return formula
    scaled = {name: f"scaled_{name}" for name in ("value", "error")}
    steps = renamed(formula.steps, scaled)
    steps += [Step(name, apply("*", factor, step)) for name, step in scaled.items()]
    scores = {
        name: score * (factor if name in SCORES_WITH_UNIT else 1) for name, score in formula.scores.items()
    }
    del scores["beyond_0.1"]
    return replace(formula, steps=tuple(steps), scores=scores, target_error=formula.target_error * factor)
