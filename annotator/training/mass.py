"""Training a stellar-mass formula."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from annotator.errors import InputError
from annotator.formula.expression import Expr, apply, parse
from annotator.formula.mass_scale import TO_CHABRIER
from annotator.formula.model import Formula, MassScale, uncentred
from annotator.formula.numpy_kernel import FloatArray
from annotator.formula.photometry import Photometry
from annotator.formula.steps import Step
from annotator.training.distance import distance_modulus
from annotator.training.frame import Frame, colour_name, colours, range_of, start_frame
from annotator.training.noise import Noise, add_noise, added_redshift_scatter, noise_record
from annotator.training.pipeline import fit_formula, generator
from annotator.training.red_blue import COLOUR, REDSHIFT, Line, fit_red_blue, valley
from annotator.training.redshift_split import split_by_redshift
from annotator.training.sample import Sample, is_redshift, read_sample
from annotator.training.searches import form_search
from annotator.training.selection import Candidate, Search
from annotator.training.units import log_solar_masses

FORMS = ("auto", "linear", "polynomial", "blend")
#: Distances use these where the masses' own cosmology is not stated. The fit absorbs the difference.
DEFAULT_H0, DEFAULT_OMEGA_M = 70.0, 0.3
#: Mass goes on scaling with luminosity, so this many magnitudes beyond the range still get a flagged value.
LUMINOSITY_MARGIN = 5.0


def train_mass(
    table: Any,
    *,
    target: str,
    redshift: str,
    photometry: Photometry | None,
    form: str = "auto",
    terms: int | None = None,
    degree: int | None = None,
    max_coefficients: int | None = None,
    compact: bool = False,
    unit: str = "log-msun",
    h0: float | None = None,
    omega_m: float | None = None,
    imf: str | None = None,
    magnitudes: Sequence[str] | None = None,
    colour: Sequence[str] | None = None,
    split: Sequence[float] | None = None,
    noise: Noise | None = None,
    redshift_split: float | None = None,
    seed: int = 0,
    name: str = "mass",
    **reading: Any,
) -> Formula:
    """Learn a formula for the stellar masses in column `target`. The options are those of the command."""
    rng = generator(seed)
    sample, scale = read_mass_sample(
        table,
        target=target,
        redshift=redshift,
        photometry=photometry,
        unit=unit,
        h0=h0,
        omega_m=omega_m,
        imf=imf,
        **reading,
    )
    formula = fit_mass(
        sample.with_validation(lambda part: add_noise(part, noise, rng)),
        scale,
        rng,
        form=form,
        terms=terms,
        degree=degree,
        max_coefficients=max_coefficients,
        compact=compact,
        magnitudes=magnitudes,
        colour=colour,
        split=split,
        redshift_split=redshift_split,
    )
    record = {"unit": unit, **noise_record(noise), "seed": seed}
    return replace(formula, name=name, training={**formula.training, **record})


def read_mass_sample(
    table: Any,
    *,
    target: str,
    redshift: str,
    photometry: Photometry | None,
    unit: str = "log-msun",
    h0: float | None = None,
    omega_m: float | None = None,
    imf: str | None = None,
    **reading: Any,
) -> tuple[Sample, MassScale]:
    """The usable rows, with the target in log10 solar masses, and what those masses assume."""
    if (h0 is not None and not 20 <= h0 <= 200) or (omega_m is not None and not 0.05 <= omega_m <= 1):
        raise InputError("--h0 is in km/s/Mpc, such as 70, and --omega-m lies between 0.05 and 1.")
    if imf is not None and imf.lower() not in TO_CHABRIER:
        raise InputError(f"unknown IMF {imf!r}: choose from {', '.join(TO_CHABRIER)}, or leave it unstated.")

    def usable(part: Sample) -> Sample:
        part = part.keeping(is_redshift(part["redshift"]), "the redshift is missing")
        part = part.changed(target=log_solar_masses(part["target"], unit, h0, target))
        return part.keeping(np.isfinite(part["target"]), "the mass is missing").checked()

    sample = read_sample(table, photometry, {"target": target, "redshift": redshift}, **reading)
    return sample.with_validation(usable), MassScale(h0, omega_m, imf and imf.lower(), sample.names["target"])


def fit_mass(
    sample: Sample,
    scale: MassScale,
    rng: np.random.Generator,
    *,
    form: str = "auto",
    terms: int | None = None,
    degree: int | None = None,
    max_coefficients: int | None = None,
    compact: bool = False,
    magnitudes: Sequence[str] | None = None,
    colour: Sequence[str] | None = None,
    split: Sequence[float] | None = None,
    redshift_split: float | None = None,
) -> Formula:
    if form not in FORMS:
        raise InputError(f"unknown form {form!r}: choose from {', '.join(FORMS)}.")
    if magnitudes or colour or split is not None:
        if form not in ("auto", "linear"):
            raise InputError(
                f"--magnitudes, --colour and --split set the linear form: leave out --form {form}."
            )
        form = "linear"
    baseline: Expr = 0.0
    if form == "linear":
        if terms is not None or degree is not None:
            raise InputError("--terms and --degree describe a polynomial, not the linear form.")
        frame = replace(
            linear_frame(sample, scale, magnitudes, colour), cap=max_coefficients, compact=compact
        )
        search = _linear_search(frame, split)
    else:
        frame = replace(_colour_frame(sample, scale), cap=max_coefficients, compact=compact)
        # The form gives the mass-to-light ratio. The luminosity is never held at an edge.
        baseline = apply("*", -0.4, absolute(sample.reference))
        parts = 1 if redshift_split is None else 2
        search = form_search(form, frame, rng, terms=terms, degree=degree, parts=parts)
    formula = fit_formula(
        sample, frame, split_by_redshift(search, frame, redshift_split), rng, baseline=baseline
    )
    return replace(
        formula,
        mass=scale,
        redshift_column=sample.names["redshift"],
        redshift_scatter=added_redshift_scatter(sample),
    )


def absolute(band: str) -> Expr:
    """A band's total magnitude less the distance modulus, with no k-correction."""
    return parse(f"mag_{band} + aperture - dm")


def with_distance(frame: Frame, sample: Sample, scale: MassScale) -> Frame:
    """Add the step `dm`, which holds well beyond the highest redshift that gets a value."""
    z = sample["redshift"]
    highest = round(max(1.5 * float(z.max()), range_of(z).far_high or 0) + 0.06, 2)
    modulus = distance_modulus("z_dm", highest, scale.h0 or DEFAULT_H0, scale.omega_m or DEFAULT_OMEGA_M)
    steps = Step("z_dm", parse(f"clamp(redshift, 1e-4, {highest})")), Step("dm", modulus)
    return frame.with_steps(*steps)


def _colour_frame(sample: Sample, scale: MassScale) -> Frame:
    frame, band = with_distance(start_frame(sample, is_mass=True), sample, scale), sample.reference
    frame = frame.with_variables(sample, {f"abs_{band}": absolute(band)}, margin=LUMINOSITY_MARGIN)
    frame = frame.with_variables(sample, {**colours(sample.bands), "dz": "redshift"})
    return frame.with_ellipsoid(sample, frame.variables[1:])


def linear_frame(
    sample: Sample, scale: MassScale, magnitudes: Sequence[str] | None, colour: Sequence[str] | None
) -> Frame:
    """Two absolute magnitudes, a colour and the redshift."""
    bands = sample.bands
    magnitudes = magnitudes or (bands[0] if bands[0] != sample.reference else bands[-1], sample.reference)
    colour = colour or (("g", "r") if {"g", "r"} <= set(bands) else bands[:2])
    for given, label in ((magnitudes, "--magnitudes"), (colour, "--colour")):
        if len(set(given)) != 2 or len(given) != 2 or not set(given) <= set(bands):
            raise InputError(f"{label} takes two of the bands {','.join(bands)}.")
    used = [band for band in bands if band in {*magnitudes, *colour, sample.reference}]
    frame = with_distance(start_frame(sample, is_mass=True, bands=used), sample, scale)
    absolutes = {f"abs_{band}": absolute(band) for band in magnitudes}
    frame = frame.with_variables(sample, absolutes, held=False, margin=LUMINOSITY_MARGIN)
    held = {colour_name(*colour): parse(f"mag_{colour[0]} - mag_{colour[1]}"), "dz": "redshift"}
    frame = frame.with_variables(sample, held)
    # The two magnitudes may move together, but their difference is a colour like any other.
    return frame.with_ellipsoid(sample, [apply("-", *absolutes), *held])


def dividing_line(frame: Frame, split: Sequence[float] | None, x: FloatArray) -> Line:
    """In the linear frame's centred variables: the user's line, or else the valley among these rows."""
    if split is None:
        return valley(x[:, COLOUR], x[:, REDSHIFT])
    if len(split) != 2 or not np.isfinite(split).all():
        raise InputError("--split takes two numbers A,B: galaxies are red where colour > A + B z.")
    centres = [uncentred(step.expr)[1] for step in frame.steps if step.name in frame.variables]
    return round(split[0] + split[1] * centres[REDSHIFT] - centres[COLOUR], 9), float(split[1])


def _linear_search(frame: Frame, split: Sequence[float] | None) -> Search:
    def search(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        line = dividing_line(frame, split, x)
        yield Candidate(fit_red_blue(line, x, y, weights), partial(fit_red_blue, line))

    return search
