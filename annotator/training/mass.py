"""Training a stellar-mass formula."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from annotator.errors import InputError
from annotator.formula.model import Formula, MassScale
from annotator.formula.quantity import MASS
from annotator.options import keywords
from annotator.science.cosmology import check_cosmology
from annotator.science.mass_scale import check_imf
from annotator.science.targets import log_solar_masses
from annotator.training.adapt import adapt, starting
from annotator.training.noise import add_noise
from annotator.training.options import RestFrameOptions
from annotator.training.rest_frame import colour_frame, fit_at_redshift, with_redshifts
from annotator.training.sample import Sample, read_sample


@dataclass(frozen=True, kw_only=True)
class MassOptions(RestFrameOptions):
    redshift: str = field()
    #: What the target assumes.
    unit: str = "log-msun"
    h0: float | None = None
    omega_m: float | None = None
    imf: str | None = None


@keywords
def train_mass(table: Any, *, options: MassOptions) -> Formula:
    """Learn a formula for the stellar masses in column `target`. The options are those of the command."""
    rng, options = options.generator(), starting(options)
    sample, scale = read_mass_sample(table, options, incomplete=options.tries_mixture)
    sample = sample.with_validation(lambda part: add_noise(part, options.noise, rng)).parted()
    fit = partial(fit_at_redshift, quantity=MASS, scale=scale, rng=rng, options=options)
    formula = (
        adapt(sample, colour_frame(sample, MASS, scale), options, fit) if options.start_from else fit(sample)
    )
    return options.finished(formula, unit=options.unit)


def read_mass_sample(
    table: Any, options: MassOptions, *, incomplete: bool = False
) -> tuple[Sample, MassScale]:
    """The usable rows, with the target in log10 solar masses, and what those masses assume."""
    check_cosmology(options.h0, options.omega_m)
    check_imf(options.imf)

    def usable(part: Sample) -> Sample:
        part = with_redshifts(part)
        part = part.changed(target=log_solar_masses(part["target"], options.unit, options.h0, options.target))
        return part.with_known_target(np.isfinite(part["target"]), "the mass is missing")

    sample = read_sample(table, options, options.redshift, incomplete=incomplete)
    if sample.target_error > 2:
        raise InputError(
            f"--target-err is in dex whatever the --unit, and cannot be {sample.target_error:g}."
        )
    scale = MassScale(
        options.h0, options.omega_m, options.imf and options.imf.lower(), sample.names["target"]
    )
    return sample.with_validation(usable), scale
