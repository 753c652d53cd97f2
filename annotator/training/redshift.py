"""Training a redshift formula."""

from dataclasses import replace
from typing import Any

from annotator.errors import InputError
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formula.steps import Range
from annotator.training.frame import colours, log_errors, start_frame
from annotator.training.pipeline import fit_formula, generator
from annotator.training.rounding import significant
from annotator.training.sample import HIGHEST_REDSHIFT, is_redshift, read_sample
from annotator.training.selection import polynomial_search


def train_redshift(
    table: Any,
    *,
    target: str,
    photometry: Photometry | None,
    form: str = "auto",
    terms: int | None = None,
    degree: int | None = None,
    error_features: bool = False,
    seed: int = 0,
    name: str = "redshift",
    **reading: Any,
) -> Formula:
    """Learn a formula for the redshifts in column `target`. The options are those of the command."""
    rng = generator(seed)
    sample = read_sample(table, photometry, {"target": target}, **reading)
    sample = sample.keeping(
        is_redshift(sample["target"]), f"the redshift is not between 0 and {HIGHEST_REDSHIFT:g}"
    ).checked()
    if error_features and not sample.photometry.has_errors:
        raise InputError("--error-features needs the bands' errors: add --mag-err or --flux-err.")
    frame = start_frame(sample, is_mass=False)
    frame = frame.with_variables(
        sample, {f"m_{sample.reference}": f"mag_{sample.reference}", **colours(sample.bands)}
    )
    if error_features:
        frame = frame.with_variables(sample, log_errors(sample.bands))
    frame = frame.with_ellipsoid(sample, frame.variables)
    limits = Range(significant(sample["target"].min(), 3), significant(sample["target"].max(), 3))
    formula = fit_formula(sample, frame, polynomial_search(terms, degree), rng, limits=limits)
    return replace(
        formula, name=name, needs_errors=error_features, training={**formula.training, "seed": seed}
    )
