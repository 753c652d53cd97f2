"""Training at a known redshift, on an absolute magnitude, the colours and the redshift."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.formula.expression import Expr, apply, parse
from annotator.formula.model import Formula, MassScale
from annotator.formula.quantity import Quantity
from annotator.formula.steps import Step
from annotator.science.targets import is_redshift
from annotator.training.distance import distance_modulus
from annotator.training.forms.red_blue import COLOUR, REDSHIFT, Line, fit_red_blue, valley
from annotator.training.forms.redshift_split import split_by_redshift
from annotator.training.forms.searches import form_search
from annotator.training.forms.selection import Candidate, Search
from annotator.training.frame import Frame, colour_name, colours, range_of, start_frame
from annotator.training.missing import with_optional_bands
from annotator.training.options import RestFrameOptions
from annotator.training.pipeline import fit_formula
from annotator.training.sample import Sample

#: Distances use these where the masses' own cosmology is not stated. The fit absorbs the difference.
DEFAULT_H0, DEFAULT_OMEGA_M = 70.0, 0.3
#: Mass goes on scaling with luminosity, so this many magnitudes beyond the range still get a flagged value.
LUMINOSITY_MARGIN = 5.0


def fit_at_redshift(
    sample: Sample,
    quantity: Quantity,
    scale: MassScale | None,
    rng: np.random.Generator,
    options: RestFrameOptions,
) -> Formula:
    form, baseline = options.form, apply("*", quantity.per_magnitude, absolute(sample.reference))
    if options.magnitudes or options.colour or options.split is not None:
        if form not in ("auto", "linear"):
            raise InputError(
                f"--magnitudes, --colour and --split set the linear form: leave out --form {form}."
            )
        form = "linear"
    if form == "linear":
        if options.terms is not None or options.degree is not None:
            raise InputError("--terms and --degree describe a polynomial, not the linear form.")
        if options.short:
            raise InputError("the linear form has a size of its own: leave out --short.")
        frame, baseline = linear_frame(sample, quantity, scale, options), 0.0
        search = _linear_search(frame, options.split)
    else:
        frame = colour_frame(sample, quantity, scale).limited(options)
        if options.tries_mixture:
            frame = with_optional_bands(frame, sample)
        search = form_search(options, frame, rng, parts=1 if options.redshift_split is None else 2)
    # For mass the form gives the mass-to-light ratio, and the luminosity is never held at an edge.
    return fit_formula(
        sample, frame, split_by_redshift(search, frame, options.redshift_split), rng, baseline=baseline
    )


def absolute(band: str) -> Expr:
    """A band's total magnitude less the distance modulus, with no k-correction."""
    return parse(f"mag_{band} + aperture - dm")


def with_distance(frame: Frame, sample: Sample) -> Frame:
    """Add the step `dm`, which holds well beyond the highest redshift that gets a value."""
    z, scale = sample["redshift"], frame.scale or MassScale()
    highest = round(max(1.5 * float(z.max()), range_of(z).far_high or 0) + 0.06, 2)
    modulus = distance_modulus("z_dm", highest, scale.h0 or DEFAULT_H0, scale.omega_m or DEFAULT_OMEGA_M)
    steps = Step("z_dm", parse(f"clamp(redshift, 1e-4, {highest})")), Step("dm", modulus)
    return frame.with_steps(*steps)


def colour_frame(sample: Sample, quantity: Quantity, scale: MassScale | None) -> Frame:
    frame, band = with_distance(start_frame(sample, quantity, scale), sample), sample.reference
    # Where the dependence on luminosity has to be learned, it is known only inside the training range.
    scales = bool(quantity.per_magnitude)
    frame = frame.with_variables(sample, {f"abs_{band}": absolute(band)}, margin=LUMINOSITY_MARGIN * scales)
    frame = frame.with_variables(sample, {**colours(sample.bands), "dz": "redshift"})
    return frame.with_ellipsoid(sample, frame.variables[scales:])


def linear_frame(
    sample: Sample, quantity: Quantity, scale: MassScale | None, options: RestFrameOptions
) -> Frame:
    """Two absolute magnitudes, a colour and the redshift."""
    bands = sample.bands
    magnitudes = options.magnitudes or (
        bands[0] if bands[0] != sample.reference else bands[-1],
        sample.reference,
    )
    colour = options.colour or (("g", "r") if {"g", "r"} <= set(bands) else bands[:2])
    for given, label in ((magnitudes, "--magnitudes"), (colour, "--colour")):
        if len(set(given)) != 2 or len(given) != 2 or not set(given) <= set(bands):
            raise InputError(f"{label} takes two of the bands {','.join(bands)}.")
    used = [band for band in bands if band in {*magnitudes, *colour, sample.reference}]
    frame = with_distance(start_frame(sample, quantity, scale, used), sample).limited(options)
    absolutes = {f"abs_{band}": absolute(band) for band in magnitudes}
    frame = frame.with_variables(
        sample, absolutes, held=False, margin=LUMINOSITY_MARGIN * bool(quantity.per_magnitude)
    )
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
    return round(split[0] + split[1] * frame.centres[REDSHIFT] - frame.centres[COLOUR], 9), float(split[1])


def _linear_search(frame: Frame, split: Sequence[float] | None) -> Search:
    def search(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        line = dividing_line(frame, split, x)
        yield Candidate(fit_red_blue(line, x, y, weights), partial(fit_red_blue, line))

    return search


def with_redshifts(sample: Sample) -> Sample:
    return sample.keeping(is_redshift(sample["redshift"]), "the redshift is missing")
