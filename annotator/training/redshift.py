"""Training a redshift formula."""

from dataclasses import replace
from typing import Any, Literal

from annotator.errors import InputError
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formula.steps import Range
from annotator.training.frame import Frame, colours, log_errors, start_frame
from annotator.training.gaz import fit_gaz
from annotator.training.genetic import Evolution
from annotator.training.noise import Noise, add_noise, noise_record
from annotator.training.pipeline import fit_formula, generator
from annotator.training.rounding import significant
from annotator.training.sample import HIGHEST_REDSHIFT, Sample, is_redshift, read_sample
from annotator.training.searches import form_search

FORMS = ("auto", "polynomial", "blend")

#: A galaxy gets no redshift if it is this many magnitudes fainter than the training range.
FAINT_MARGIN = 0.5


def train_redshift(
    table: Any,
    *,
    target: str,
    photometry: Photometry | None,
    form: str = "auto",
    terms: int | None = None,
    degree: int | None = None,
    max_coefficients: int | None = None,
    compact: bool = False,
    error_features: bool = False,
    method: Literal["gaz"] | None = None,
    evolution: Evolution | None = None,
    noise: Noise | None = None,
    seed: int = 0,
    name: str = "redshift",
    **reading: Any,
) -> Formula:
    """Learn a formula for the redshifts in column `target`. The options are those of the command."""
    rng = generator(seed)
    if form not in FORMS:
        raise InputError(f"unknown form {form!r}: choose from {', '.join(FORMS)}.")
    if method not in (None, "gaz") or (evolution and not method):
        raise InputError('method is None or "gaz", and evolution goes with "gaz".')
    if method and reading.get("weights"):
        raise InputError("--method gaz weights no galaxy above another: leave out --weights.")
    sample = read_redshift_sample(table, target=target, photometry=photometry, **reading)
    sample = sample.with_validation(lambda part: add_noise(part, noise, rng))
    frame, limits = redshift_frame(sample, error_features=error_features)
    frame = replace(frame, cap=max_coefficients, compact=compact)
    if method:
        formula = fit_gaz(
            sample, frame, rng, limits, form=form, terms=terms, degree=degree, evolution=evolution
        )
    else:
        search = form_search(form, frame, rng, terms=terms, degree=degree)
        formula = fit_formula(sample, frame, search, rng, limits=limits)
    return replace(formula, name=name, training={**formula.training, **noise_record(noise), "seed": seed})


def read_redshift_sample(table: Any, *, target: str, photometry: Photometry | None, **reading: Any) -> Sample:
    reason = f"the redshift is not between 0 and {HIGHEST_REDSHIFT:g}"
    sample = read_sample(table, photometry, {"target": target}, **reading)
    return sample.with_validation(lambda part: part.keeping(is_redshift(part["target"]), reason).checked())


def redshift_frame(sample: Sample, *, error_features: bool = False) -> tuple[Frame, Range]:
    """The reference magnitude and adjacent colours, and the limits of the result."""
    if error_features and not sample.photometry.has_errors:
        raise InputError("--error-features needs the bands' errors: add --mag-err or --flux-err.")
    variables = {f"m_{sample.reference}": f"mag_{sample.reference}", **colours(sample.bands)}
    frame = replace(start_frame(sample, is_mass=False), needs_errors=error_features)
    frame = frame.with_variables(sample, variables | (log_errors(sample.bands) if error_features else {}))
    frame = _with_faint_edge(frame)
    limits = Range(significant(sample["target"].min(), 3), significant(sample["target"].max(), 3))
    return frame.with_ellipsoid(sample, frame.variables), limits


def _with_faint_edge(frame: Frame) -> Frame:
    """Spectroscopic samples end sharply, and most of a photometric catalogue lies just beyond that end."""
    brightness, *others = frame.steps
    limits = brightness.range
    assert limits is not None and limits.high is not None and limits.far_high is not None
    far_high = min(limits.far_high, round(limits.high + FAINT_MARGIN, 2))
    return replace(frame, steps=(replace(brightness, range=replace(limits, far_high=far_high)), *others))
