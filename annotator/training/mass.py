"""Training a stellar-mass formula."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from annotator.errors import InputError
from annotator.formula.expression import parse
from annotator.formula.mass_scale import TO_CHABRIER
from annotator.formula.model import Formula, MassScale, uncentred
from annotator.formula.numpy_kernel import FloatArray
from annotator.formula.photometry import Photometry
from annotator.formula.steps import Step
from annotator.training.distance import distance_modulus
from annotator.training.frame import Frame, colour_name, start_frame
from annotator.training.pipeline import fit_formula, generator
from annotator.training.red_blue import COLOUR, REDSHIFT, fit_red_blue, valley
from annotator.training.sample import Sample, is_redshift, read_sample
from annotator.training.selection import Candidate, Search
from annotator.training.units import log_solar_masses

#: Distances use these where the masses' own cosmology is not stated. The fit absorbs the difference.
DEFAULT_H0, DEFAULT_OMEGA_M = 70.0, 0.3


def train_mass(
    table: Any,
    *,
    target: str,
    redshift: str,
    photometry: Photometry | None,
    form: str = "auto",
    unit: str = "log-msun",
    h0: float | None = None,
    omega_m: float | None = None,
    imf: str | None = None,
    magnitudes: Sequence[str] | None = None,
    colour: Sequence[str] | None = None,
    split: Sequence[float] | None = None,
    seed: int = 0,
    name: str = "mass",
    **reading: Any,
) -> Formula:
    """Learn a formula for the stellar masses in column `target`. The options are those of the command."""
    rng = generator(seed)
    if (h0 is not None and not 20 <= h0 <= 200) or (omega_m is not None and not 0.05 <= omega_m <= 1):
        raise InputError("--h0 is in km/s/Mpc, such as 70, and --omega-m lies between 0.05 and 1.")
    if imf is not None and imf.lower() not in TO_CHABRIER:
        raise InputError(f"unknown IMF {imf!r}: choose from {', '.join(TO_CHABRIER)}, or leave it unstated.")
    sample = read_sample(table, photometry, {"target": target, "redshift": redshift}, **reading)
    sample = sample.keeping(is_redshift(sample["redshift"]), "the redshift is missing")
    sample = sample.changed(target=log_solar_masses(sample["target"], unit, h0, target))
    sample = sample.keeping(np.isfinite(sample["target"]), "the mass is missing").checked()
    scale = MassScale(h0, omega_m, imf and imf.lower(), sample.names["target"])
    frame = _linear_frame(sample, scale, magnitudes, colour)
    formula = fit_formula(sample, frame, _linear_search(frame, split), rng)
    return replace(
        formula,
        name=name,
        mass=scale,
        redshift_column=sample.names["redshift"],
        training={**formula.training, "seed": seed},
    )


def _with_distance(frame: Frame, sample: Sample, scale: MassScale) -> Frame:
    highest = round(1.5 * float(sample["redshift"].max()) + 0.06, 2)
    modulus = distance_modulus("z_dm", highest, scale.h0 or DEFAULT_H0, scale.omega_m or DEFAULT_OMEGA_M)
    return frame.with_steps(Step("z_dm", parse(f"clamp(redshift, 1e-4, {highest})")), Step("dm", modulus))


def _linear_frame(
    sample: Sample, scale: MassScale, magnitudes: Sequence[str] | None, colour: Sequence[str] | None
) -> Frame:
    bands = sample.bands
    magnitudes = magnitudes or (bands[0] if bands[0] != sample.reference else bands[-1], sample.reference)
    colour = colour or (("g", "r") if {"g", "r"} <= set(bands) else bands[:2])
    for given, label in ((magnitudes, "--magnitudes"), (colour, "--colour")):
        if len(set(given)) != 2 or len(given) != 2 or not set(given) <= set(bands):
            raise InputError(f"{label} takes two of the bands {','.join(bands)}.")
    used = [band for band in bands if band in {*magnitudes, *colour, sample.reference}]
    frame = _with_distance(start_frame(sample, is_mass=True, bands=used), sample, scale)
    absolute = {f"abs_{band}": parse(f"mag_{band} + aperture - dm") for band in magnitudes}
    frame = frame.with_variables(sample, absolute, held=False)
    held = {colour_name(*colour): parse(f"mag_{colour[0]} - mag_{colour[1]}"), "dz": "redshift"}
    frame = frame.with_variables(sample, held)
    return frame.with_ellipsoid(sample, frame.variables[2:])


def _linear_search(frame: Frame, split: Sequence[float] | None) -> Search:
    centres = [uncentred(step.expr)[1] for step in frame.steps if step.name in frame.variables]
    if split is not None and (len(split) != 2 or not np.isfinite(split).all()):
        raise InputError("--split takes two numbers A,B: galaxies are red where colour > A + B z.")

    def search(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        if split is None:
            line = valley(x[:, COLOUR], x[:, REDSHIFT])
        else:
            line = (split[0] + split[1] * centres[REDSHIFT] - centres[COLOUR], split[1])
        yield Candidate(fit_red_blue(line, x, y, weights), partial(fit_red_blue, line))

    return search
