"""Adapting a formula to a table's own photometry, by whichever method does best in cross-validation.

The methods, from the nearest to the starting formula: leaving it as it stood, correcting its magnitudes,
going on with the fit of its coefficients, and training from scratch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import Any, TypeVar

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.errors import InputError
from annotator.formula.expression import apply
from annotator.formula.file import load
from annotator.formula.model import Formula
from annotator.formula.quantity import STANDARD
from annotator.formula.steps import Range, Step, fill, renamed
from annotator.science.metrics import residual, scores
from annotator.training.adapt_mixture import continued, layout_of, mixture_formula, transplanted
from annotator.training.adapt_offsets import Correction, Start
from annotator.training.cores import one_blas_thread
from annotator.training.forms.mixture import Layout
from annotator.training.forms.selection import CAP
from annotator.training.frame import Frame
from annotator.training.missing import with_optional_bands
from annotator.training.options import TrainOptions
from annotator.training.pipeline import described, predict_sample
from annotator.training.rounding import linear, significant
from annotator.training.sample import Sample
from annotator.training.split import fold_numbers
from annotator.training.width import covering

AnyOptions = TypeVar("AnyOptions", bound=TrainOptions)
FOLDS = 5
#: Once so many rows are held out, further folds would change no choice.
ENOUGH_HELD_OUT, ENOUGH_FOR_SCRATCH = 1_500, 350
#: A method replaces an earlier one if it is better by so many standard errors.
SIGNIFICANCE, PLAIN = 0.7, 2.0
#: The error's trend with brightness is held to about 0.1 in its logarithm for each magnitude.
TREND_RIDGE = 120.0
#: The least share of held-out rows to which an adapted formula must give a value.
LEAST_GIVEN = 0.5
EFFORTS = {"refit": 1.0, "short refit": 0.4}
SCRATCH = "scratch"


def starting(options: AnyOptions) -> AnyOptions:
    """The options with the formula to start from loaded, and the table read as that formula reads."""
    if options.start_from is None:
        return options
    start, photometry = load(options.start_from), options.photometry
    if photometry is None or len(photometry.bands) < 2:
        raise InputError(f"--start-from needs the table's bands: give --bands {','.join(start.band_names)}.")
    own = {band.lower(): band for band in photometry.bands}
    lacking = [band for band in start.bands if band.name.lower() not in own]
    if lacking and (len(lacking) > 1 or not lacking[0].optional):
        raise InputError(
            f"{start.name} needs the bands {','.join(start.band_names)}, and {lacking[0].name} is not among "
            "the table's: give the nearest filters those names in --bands, and list their columns in --mag."
        )
    reference = own[start.reference.lower()]
    if options.reference not in (None, reference):
        raise InputError(f"{start.name} has the reference band {reference}: leave out --reference.")
    asinh = options.asinh or any(band.softening for band in start.bands)
    return replace(options, start_from=start, reference=reference, asinh=asinh)


@dataclass(frozen=True)
class Trial:
    """A method, and what it gives for rows that it has not seen. A row without a value has NaN."""

    name: str
    #: The formula for a fold's training rows, or with None for all rows.
    fit: Callable[[int | None], Formula]
    values: FloatArray
    errors: FloatArray


@one_blas_thread()
def adapt(
    sample: Sample,
    frame: Frame,
    options: TrainOptions,
    scratch: Callable[[Sample], Formula],
    limits: Range | None = None,
) -> Formula:
    """`frame` and `limits` are those with which `scratch` would train on the sample."""
    start, rng = _start(sample, frame, options), options.generator()
    numbers = fold_numbers(sample.magnitudes, sample["target"], FOLDS, rng)
    folds = [np.flatnonzero(numbers == fold) for fold in range(FOLDS)]
    folds = folds[: ENOUGH_HELD_OUT // len(folds[0]) + 1]
    held_out = sample.take(np.concatenate(folds))

    def training(fold: int | None) -> Sample:
        return sample if fold is None else sample.take(numbers != fold)

    @cache
    def correction(fold: int | None) -> Correction:
        return start.fit(training(fold))

    def tried(name: str, fit: Callable[[int | None], Formula], folds: Sequence[Array] = folds) -> Trial:
        found = []
        for fold, rows in enumerate(folds):
            found.append(_predicted(fit(fold), sample.take(rows)))
            options.progress(1, None)
        return Trial(name, fit, *np.hstack(found))

    def refit(layout: Layout, effort: float, fold: int | None, *, distilled: bool = False) -> Formula:
        mixture = transplanted(start, layout, correction(fold), rng)
        mixture = continued(mixture, start.frame, training(fold), effort, rng, distilled=distilled)
        return mixture_formula(mixture, start.frame, training(fold), limits)

    def better(earlier: Trial, later: Trial) -> Trial:
        return later if _gain(later, earlier, held_out, frame) > SIGNIFICANCE else earlier

    unchanged = start.adapted(start.unchanged)
    trials = [
        Trial("as it stood", lambda _: unchanged, *_predicted(unchanged, held_out)),
        tried("offsets", lambda fold: start.adapted(correction(fold))),
    ]
    if layout := layout_of(start.formula):
        trials += [tried(name, partial(refit, layout, effort)) for name, effort in EFFORTS.items()]
    kept = reduce(better, trials)
    # Scratch is slow, so its folds end once the choice is plain.
    anew = cache(lambda fold: scratch(training(fold)))
    for count in range(1, len(folds) + 1):
        trial = tried(SCRATCH, anew, folds[:count])
        if abs(_gain(trial, kept, held_out, frame)) > PLAIN or len(trial.values) >= ENOUGH_FOR_SCRATCH:
            break
    trials.append(trial)
    # Rows without a value are the user's own galaxies, and scratch would give them one.
    kept = better(kept, trial) if np.isfinite(kept.values).mean() >= LEAST_GIVEN else trial
    if layout and kept.name in EFFORTS:
        # The slower and better fit has widths of its own, so it is cross-validated afresh.
        kept = tried(kept.name, partial(refit, layout, EFFORTS[kept.name], distilled=True))
        trials = [kept if trial.name == kept.name else trial for trial in trials]
    record = _record(start, correction(None), trials, kept, held_out)
    if kept.name == SCRATCH:
        formula = kept.fit(None)
        return replace(formula, training={**formula.training, "start": record})
    formula, errors = _rescaled(kept.fit(None), kept, held_out, start.frame)
    found = scores(frame.quantity, kept.values, held_out["target"], errors)
    credit = f"Adapted from {start.formula.name}. {start.formula.about.get('credit', '')}".strip()
    formula = replace(formula, about={"credit": credit})
    return described(formula, sample, start.frame, found, validation_rows=len(held_out), start=record)


def _start(sample: Sample, frame: Frame, options: TrainOptions) -> Start:
    formula = load(options.start_from or "")
    ours, theirs = frame.quantity, formula.quantity
    if STANDARD.get(ours.name) != STANDARD.get(theirs.name):
        raise InputError(
            f"{formula.name} is a formula for {theirs.name}, so it cannot start one for {ours.name}."
        )
    if ours.needs != theirs.needs:
        advice = "takes a redshift: add" if theirs.needs else "takes no redshift: leave out"
        raise InputError(f"{formula.name} {advice} --redshift.")
    if formula.needs_errors and not sample.photometry.has_errors:
        raise InputError(f"{formula.name} uses the bands' errors: name them with --mag-err or --flux-err.")
    start = Start(formula, frame, sample)
    if len(start.own_names) == len(formula.bands) and all(band.optional for band in start.corrected):
        return replace(start, frame=with_optional_bands(frame, sample))
    return start


def _predicted(formula: Formula, sample: Sample) -> FloatArray:
    """A row of values and a row of errors."""
    try:
        return np.array(predict_sample(formula, sample)[:2], float)
    except InputError:  # the magnitudes are so far from the formula's that they seem to be misread
        return np.full((2, len(sample)), np.nan)


def _gain(trial: Trial, other: Trial, held_out: Sample, frame: Frame) -> float:
    """The fall in capped |residual| on the rows of both, in standard errors. No value counts as the cap."""
    rows = min(len(trial.values), len(other.values))
    misses = residual(
        frame.quantity, np.array([trial.values[:rows], other.values[:rows]]), held_out["target"][:rows]
    )
    sizes = np.nan_to_num(np.abs(misses), nan=1e30)
    sizes = np.minimum(sizes, CAP * np.median(sizes, axis=1).min())
    gains = (sizes[1] - sizes[0]) * held_out.weights[:rows]
    return float(gains.mean() * np.sqrt(rows) / (gains.std() + 1e-30))


def _rescaled(formula: Formula, trial: Trial, held_out: Sample, frame: Frame) -> tuple[Formula, FloatArray]:
    """The formula with errors that cover 68% of the held-out rows, bright and faint, and their errors."""
    name, given = frame.variables[0], np.isfinite(trial.values)
    brightness = frame.values(held_out, [name])[:, 0]
    ratios = ((np.abs(trial.values - held_out["target"]) + 1e-9) / (trial.errors + 1e-30))[given]
    logs, centred = (
        np.log(ratios / np.median(ratios)).clip(-2, 2),
        brightness[given] - brightness[given].mean(),
    )
    trend = round(float(centred @ logs / (centred @ centred + TREND_RIDGE)), 2)
    level = covering(ratios / np.exp(trend * brightness[given]), held_out.error_weights[given])
    factor = apply("*", significant(level, 3), apply("exp", linear([0.0, trend], [name])))
    widths = ["error", *formula.mixture_steps[2::3]]
    steps = renamed(formula.steps, {width: f"unscaled_{width}" for width in widths})
    steps += [Step("rescaling", factor), *(Step(w, fill(f"rescaling * unscaled_{w}")) for w in widths)]
    formula = replace(formula, steps=tuple(steps), coefficients=formula.coefficients + 2)
    return formula, trial.errors * level * np.exp(trend * brightness)


def _record(
    start: Start, correction: Correction, trials: Sequence[Trial], kept: Trial, held_out: Sample
) -> dict[str, Any]:
    """What the formula's summary of training says of the adaptation."""
    bands = [start.own_names[band.name] for band in start.corrected]

    def summary(trial: Trial) -> dict[str, Any]:
        given, truth = np.isfinite(trial.values), held_out["target"][: len(trial.values)]
        found = scores(start.frame.quantity, trial.values, truth, None) if given.any() else {}
        figures = {name: significant(found[name], 4) for name in ("nmad", "bias") if found}
        return {"method": trial.name, "rows": len(given), "given": int(given.sum()), **figures}

    return {
        "formula": start.formula.name,
        "identity": start.formula.identity,
        "offsets": dict(zip(bands, correction.offsets.tolist(), strict=True)),
        "offset_errors": dict(zip(bands, correction.offset_errors, strict=True)),
        "colour_terms": dict(zip(bands, correction.terms.tolist(), strict=True)),
        "median_colours": dict(zip(bands, start.centres.tolist(), strict=True)),
        "line": [correction.intercept, correction.slope],
        "trials": [*map(summary, trials)],
        "kept": kept.name,
    }
