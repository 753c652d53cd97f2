"""Training a redshift formula."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from annotator.errors import InputError
from annotator.formula.model import Formula
from annotator.formula.quantity import REDSHIFT
from annotator.formula.steps import Range
from annotator.options import keywords
from annotator.science.targets import HIGHEST_REDSHIFT, is_redshift
from annotator.training.adapt import adapt, starting
from annotator.training.forms.gaz import fit_gaz
from annotator.training.forms.searches import form_search
from annotator.training.frame import Frame, observed_frame
from annotator.training.genetic import Evolution
from annotator.training.missing import with_optional_bands
from annotator.training.noise import add_noise
from annotator.training.options import TrainOptions
from annotator.training.pipeline import fit_formula
from annotator.training.rounding import significant
from annotator.training.sample import Sample, SampleOptions, read_sample


@dataclass(frozen=True, kw_only=True)
class RedshiftOptions(TrainOptions):
    error_features: bool = False
    method: Literal["gaz"] | None = None
    evolution: Evolution | None = None

    @property
    def tries_mixture(self) -> bool:
        return not self.method and super().tries_mixture


@keywords
def train_redshift(table: Any, *, options: RedshiftOptions) -> Formula:
    """Learn a formula for the redshifts in column `target`. The options are those of the command."""
    rng, options = options.generator(), starting(options)
    if options.evolution and not options.method:
        raise InputError('evolution goes with method="gaz".')
    if options.method and (options.weights or options.match is not None):
        raise InputError("--method gaz weights no galaxy above another: leave out --weights and --match.")
    if options.short and (options.method or options.error_features):
        raise InputError(
            "--short has its own search, on magnitudes alone: leave out --method and --error-features."
        )
    sample = read_redshift_sample(table, options, incomplete=options.tries_mixture)
    sample = sample.with_validation(lambda part: add_noise(part, options.noise, rng)).parted()
    frame = observed_frame(sample, REDSHIFT, error_features=options.error_features).limited(options)
    if options.method:
        evolution = options.evolution or Evolution()
        return options.finished(fit_gaz(sample, frame, rng, redshift_limits(sample), options, evolution))
    fit = partial(fit_redshift, frame=frame, options=options, rng=rng)
    if options.start_from:
        return options.finished(adapt(sample, frame, options, fit, redshift_limits(sample)))
    return options.finished(fit(sample))


def fit_redshift(sample: Sample, frame: Frame, options: TrainOptions, rng: np.random.Generator) -> Formula:
    """In the form that the options ask for, as a function of this frame's variables."""
    if options.tries_mixture:
        frame = with_optional_bands(frame, sample)
    return fit_formula(sample, frame, form_search(options, frame, rng), rng, limits=redshift_limits(sample))


def read_redshift_sample(table: Any, options: SampleOptions, *, incomplete: bool = False) -> Sample:
    reason = f"the redshift is a sentinel, or not between 0 and {HIGHEST_REDSHIFT:g}"
    sample = read_sample(table, options, incomplete=incomplete)
    return sample.with_validation(lambda part: part.with_known_target(is_redshift(part["target"]), reason))


def redshift_limits(sample: Sample) -> Range:
    z = sample.joined(*filter(None, [sample.incomplete]))["target"]
    return Range(significant(z.min(), 3), significant(z.max(), 3))
