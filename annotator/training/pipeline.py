"""From a sample, a frame and a search to a finished formula with held-out scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from annotator.arrays import FloatArray
from annotator.catalogue.annotate import predict
from annotator.errors import InputError
from annotator.formula.expression import Expr, apply
from annotator.formula.model import Formula
from annotator.formula.steps import Range, Step
from annotator.science.metrics import residual, scores
from annotator.training.cores import one_blas_thread
from annotator.training.distribution import distribution_coefficients, distribution_steps
from annotator.training.forms.blend import Blend
from annotator.training.forms.complete import OnMeasured
from annotator.training.forms.mixture import Mixture
from annotator.training.forms.selection import Fit, Search, loss_name, losses, simplest
from annotator.training.frame import Frame
from annotator.training.match import matched
from annotator.training.missing import gap_factor, with_gaps
from annotator.training.noise import added_redshift_scatter
from annotator.training.rounding import significant
from annotator.training.sample import Sample
from annotator.training.split import split_rows
from annotator.training.target_error import with_target_error
from annotator.training.width import Residuals, affordable_features, width_coefficients, width_steps

VALIDATION_SHARE = 0.2
#: The error is fitted to at most so many training rows, and as many held-out ones.
WIDTH_ROWS = 40_000


def room_for_value(frame: Frame, *, distribution: bool = False) -> int:
    """The coefficients that are left when the error has its share."""
    error = width_coefficients(frame, affordable_features(frame))
    error = len(frame.optional) + (distribution_coefficients(frame) if distribution else error)
    if frame.most <= error:
        raise InputError(f"--max-coefficients must be above the {error} that the error needs here.")
    return frame.most - error


@one_blas_thread()
def fit_formula(
    sample: Sample,
    frame: Frame,
    search: Search,
    rng: np.random.Generator,
    *,
    baseline: Expr = 0.0,
    limits: Range | None = None,
) -> Formula:
    """The formula `baseline + form(variables)`, held within `limits`.

    Without validation rows of the sample's own, a fifth is held out, and joins the rest in the last fit.
    """

    def rows(part: Sample) -> tuple[FloatArray, FloatArray, FloatArray]:
        values = frame.values(part, [*frame.variables, baseline])
        return values[:, :-1], part["target"] - values[:, -1], part.weights

    def value(fit: Fit, part: Sample) -> FloatArray:
        x, y, _ = rows(part)
        return part["target"] - y + fit.predict(x)

    def valued(fit: Fit) -> Frame:
        steps, result = fit.steps(frame.variables)
        return frame.with_steps(*steps, Step("value", apply("+", baseline, result), limits))

    def width(fit: Fit, residuals: Residuals) -> tuple[list[Step], int]:
        features = _error_features(frame, fit, baseline, residuals)
        return width_steps(valued(fit), residuals, features, partial(value, fit))

    def assemble(fit: Fit, steps: list[Step], size: int, factor: Expr = 1.0) -> Formula:
        if (size := size + len(frame.optional) + fit.coefficients) > frame.most:
            raise InputError(
                f"this formula needs {size} coefficients: raise --max-coefficients, or leave it out."
            )
        *steps, error = steps
        formula = valued(fit).formula([*steps, Step("error", apply("*", error.expr, factor))], fit.form)
        return replace(formula, coefficients=size)

    sample, match = matched(sample)
    training, held_out = _split(sample, rng)
    validation = _within_range(frame, held_out)
    candidates = []
    for candidate in search(*rows(with_gaps(training, frame, rng))):
        candidates.append(candidate)
        frame.progress(1, None)
    misses = [
        residual(frame.quantity, value(item.fit, validation), validation["target"]) for item in candidates
    ]
    measured = losses(frame.quantity, misses, validation.weights)
    kept = candidates[simplest(candidates, measured)]
    fitted, unseen = training.thinned(WIDTH_ROWS), validation.thinned(WIDTH_ROWS)
    fit = kept.fit if sample.validation else kept.refit(*rows(with_gaps(sample, frame, rng)))
    if isinstance(kept.fit, Mixture) and kept.fit.logarithmic:
        steps = distribution_steps(valued(kept.fit), kept.fit, unseen, partial(value, kept.fit))
        tested, final = (
            replace(assemble(one, steps, distribution_coefficients(frame)), components=kept.fit.components)
            for one in (kept.fit, fit)
        )
    else:
        both = fitted.joined(unseen)
        residuals = Residuals(
            both, value(kept.fit, both) - both["target"], np.arange(len(both)) >= len(fitted)
        )
        steps, size = width(kept.fit, residuals)
        gaps = gap_factor(valued(kept.fit).with_steps(*steps), unseen, "error", 1.0)
        final = tested = assemble(kept.fit, steps, size, gaps)
        if fit is not kept.fit:
            final = assemble(fit, *width(fit, residuals.after_refit(value(fit, both) - both["target"])), gaps)
    sizes = [
        {
            "form": item.fit.form,
            "coefficients": item.fit.coefficients,
            "score": round(score, 6),
            "kept": item is kept,
        }
        for item, score in zip(candidates, measured, strict=True)
    ]
    record = {"validation_rows": len(held_out), "size_score": loss_name(frame.quantity), "sizes": sizes}
    return described(final, sample, frame, held_out_scores(tested, validation), **match, **record)


def described(
    formula: Formula, sample: Sample, frame: Frame, found: Mapping[str, float], **record: Any
) -> Formula:
    """The formula with its scores, what it learned from, and these entries in its summary of training."""
    return replace(
        with_target_error(formula, sample.target_error),
        photometry=(sample.photometry,),
        redshift_column=sample.names.get("redshift"),
        redshift_scatter=added_redshift_scatter(sample),
        aperture=sample.photometry.aperture,
        dereddened=sample.photometry.removes_extinction or None,
        scores={name: round(score, 6) for name, score in found.items()},
        training={
            "target": sample.names["target"],
            **({"weights": sample.names["weight"]} if "weight" in sample.names else {}),
            "rows": len(sample) + len(sample.incomplete or ()),
            "left_out": dict(sample.left_out),
            "columns": sample.columns_read,
            "range_numbers": frame.numbers,
            **record,
        },
    )


def _split(sample: Sample, rng: np.random.Generator) -> tuple[Sample, Sample]:
    if sample.validation:
        return sample, sample.validation
    training, held_out = split_rows(sample.magnitudes, sample["target"], VALIDATION_SHARE, rng)
    return sample.take(training), sample.take(held_out)


def _within_range(frame: Frame, sample: Sample) -> Sample:
    """The rows that will get values. The others say nothing of the formula."""
    unlike = InputError("most validation rows lie outside the training range: use one population for both.")
    try:
        given = np.isfinite(predict_sample(frame.formula([]), sample)[0])
    except InputError as error:  # their magnitudes are implausible
        raise unlike from error
    if given.mean() < 0.5:
        raise unlike
    return sample.take(given)


def _error_features(frame: Frame, fit: Fit, baseline: Expr, residuals: Residuals) -> list[Expr]:
    """What the size of the error may depend on, the most telling first."""
    # The bands' errors enter the error by propagation alone, so that it is sure to grow with them.
    variables: list[Expr] = [name for name in frame.variables if not name.startswith(("log_err_", "no_"))]
    brightness, *others = variables
    if frame.quantity.needs:
        (band,) = (band for band in frame.bands if band.name == frame.reference)
        others = [apply("-", f"mag_{band.name}", band.median or 0.0), *others]
    if frame.compact and not frame.short:
        return [brightness, *others]
    result = apply("-", "value", baseline)
    if frame.short:
        return [brightness, *others, *([] if frame.quantity.per_magnitude else [result])]
    fit = fit.fit if isinstance(fit, OnMeasured) else fit
    if isinstance(fit, Mixture):
        return [apply("log10", fit.root_spread), brightness, result, *others]
    if isinstance(fit, Blend):
        spread, *bends = fit.error_features(significant(np.median(np.abs(residuals.misses)) + 1e-4, 1))
        return [spread, brightness, result, *others, *bends]
    return [brightness, result, *others, *(apply("abs", name) for name in (brightness, *others))]


def predict_sample(formula: Formula, sample: Sample) -> Sequence[FloatArray]:
    """The formula's value, error and flag for each row."""
    redshift = "redshift" if formula.uses_distance else None
    return list(
        predict(formula, sample.columns, photometry=sample.own_photometry, redshift=redshift).values()
    )


def held_out_scores(formula: Formula, sample: Sample) -> dict[str, float]:
    value, error, _ = predict_sample(formula, sample)
    found = scores(formula.quantity, value, sample["target"], error, sample.columns.get("match"))
    return {name: round(score, 6) for name, score in found.items()}
