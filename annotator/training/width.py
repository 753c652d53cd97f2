"""The 68% half-width of a formula's error, as a closed form fitted to its residuals.

    error = exp(a linear function of some features)                            without error columns
    error = exp(another) × sqrt(floor + Σ (s_B × err_B)²)                  with them

s_B is how steeply the value typically follows band B, so the error grows with the magnitudes' errors as
propagation says, with no derivatives in the formula. The error widens where training galaxies are few, and
that of a mass or a property is never below sqrt(Σ (s_B × err_B)²).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.formula.expression import Expr, apply, total
from annotator.formula.steps import Step, fill
from annotator.science.metrics import COVERAGE, quantile
from annotator.training.frame import Frame
from annotator.training.rounding import linear, significant
from annotator.training.sample import Sample
from annotator.training.short import ERROR_FEATURES, NOISY_BANDS, most_telling
from annotator.training.thin import beyond, widening

MOST_FEATURES = 32
ROWS_PER_FEATURE = 40
#: With fewer held-out rows, finer corrections would only fit their noise.
FEW_HELD_OUT = 500
#: Larger magnitude errors say no more than "undetected".
LARGEST_ERROR = 1.0
#: The floors that are tried, as multiples of the variance that photometry leaves unexplained.
FLOORS = (1, 3, 9)
_RIDGE = 10.0


@dataclass(frozen=True)
class Residuals:
    """The residuals of a fit that did not see the rows marked `held_out`."""

    sample: Sample
    misses: FloatArray
    held_out: Array

    @property
    def are_few(self) -> bool:
        return bool(self.held_out.sum() < FEW_HELD_OUT)

    def after_refit(self, misses: FloatArray) -> "Residuals":
        """The residuals to expect of a later fit that saw every row.

        Its held-out rows are no longer new to it. So they keep the earlier fit's residuals, shrunk by the
        factor by which the later fit improved on the other rows.
        """
        if self.are_few:
            return self
        before, after = (
            np.quantile(np.abs(m[~self.held_out]), COVERAGE) + 1e-9 for m in (self.misses, misses)
        )
        return replace(self, misses=np.where(self.held_out, self.misses * min(after / before, 1), misses))

    def log_sizes(self) -> FloatArray:
        """ln |residual|. Those of fitted rows are too small, and are scaled up to match the others."""
        sizes = np.abs(self.misses) + 1e-6
        fitted, held_out = (np.quantile(sizes[rows], COVERAGE) for rows in (~self.held_out, self.held_out))
        return np.asarray(np.log(np.where(self.held_out, sizes, sizes * held_out / fitted)))


def width_coefficients(frame: Frame, features: int) -> int:
    """The size of an error with so many features."""
    if frame.short:
        noisy = 0 if frame.quantity.relative else min(len(frame.bands), NOISY_BANDS)
        return min(features, ERROR_FEATURES) + 1 + noisy
    if frame.bands[0].error is None:
        return features + 1 + len(frame.bands) * (not frame.quantity.relative)
    return (1 if frame.needs_errors else 2) * (features + 1) + len(frame.bands) + 1


def affordable_features(frame: Frame) -> int:
    """The error may take a fifth of the formula's coefficients."""
    counts = range(1, MOST_FEATURES + 1)
    return max((count for count in counts if width_coefficients(frame, count) <= frame.most // 5), default=0)


def width_steps(
    frame: Frame, residuals: Residuals, features: Sequence[Expr], value: Callable[[Sample], FloatArray]
) -> tuple[list[Step], int]:
    """Steps that end in `error`, and the number of their coefficients. The frame defines the features."""
    sample, sizes = residuals.sample, residuals.log_sizes()
    features = features[: min(affordable_features(frame), len(sample) // ROWS_PER_FEATURE)]
    if frame.short and features:
        tried = frame.values(sample, features)
        chosen = most_telling(
            len(features), lambda some: _log_width(tried[:, some], ["x"] * len(some), sizes, residuals)[0]
        )
        features = [features[place] for place in chosen]
    steps = [
        Step(f"cue{place}", feature)
        for place, feature in enumerate(features, 1)
        if not isinstance(feature, str)
    ]
    names = [
        feature if isinstance(feature, str) else f"cue{place}" for place, feature in enumerate(features, 1)
    ]
    x = frame.values(sample, [frame.variables[0], *features])[:, 1:]

    def fitted(log_noise: FloatArray) -> tuple[float, Expr]:
        return _log_width(x, names, sizes - log_noise, residuals)

    error: Expr = 0.0
    if not frame.needs_errors:
        steps.append(Step("log_width", fitted(np.zeros(len(sizes)))[1]))
        error = apply("exp", "log_width")
    # A target that was computed from the same magnitudes shares their noise, which residuals then hide.
    floored, follows_errors = not frame.quantity.relative, sample.photometry.has_errors and not frame.short
    shifts = noise_steps(frame, sample, value) if floored or follows_errors else []
    steps += shifts
    squares = total([apply("*", shift.name, shift.name) for shift in shifts])
    if follows_errors:
        noise = frame.with_steps(*shifts).values(sample, [squares])[:, 0]
        variance = np.exp(2 * np.quantile(sizes, COVERAGE))
        floors = [significant(k * max(variance - np.median(noise), 0.1 * variance), 2) for k in FLOORS]
        fits = {floor: fitted(0.5 * np.log(floor + noise)) for floor in floors}
        floor = min(floors, key=lambda floor: fits[floor][0])
        steps.append(Step("log_gain", fits[floor][1]))
        noisy = fill("exp(log_gain) * sqrt(floor + squares)", floor=floor, squares=squares)
        error = noisy if frame.needs_errors else fill("select(has_errors > 0, a, b)", a=noisy, b=error)
    if floored:
        error = apply("max", error, apply("sqrt", squares))
    unseen, distance = residuals.held_out, beyond(frame.steps, compact=frame.compact)
    widths, distances = frame.with_steps(*steps).values(sample.take(unseen), [error, distance]).T
    error = apply("*", error, widening(distance, distances, np.abs(residuals.misses[unseen]) / widths))
    return [*steps, Step("error", error)], width_coefficients(frame, len(features))


def noise_steps(frame: Frame, sample: Sample, value: Callable[[Sample], FloatArray]) -> list[Step]:
    """For each band, its error times the value's typical slope."""
    sample = sample.thinned(1000)
    template = "e" if frame.short else "min(e, most)"
    errors = [fill(template, e=f"err_{band.name}", most=LARGEST_ERROR) for band in frame.bands]
    found = frame.values(sample, errors) if sample.photometry.has_errors else np.ones((1, len(errors)))
    steps, before, nudge = [], value(sample), 0.02
    typical = {}
    for band, error, sizes in zip(frame.bands, errors, found.T, strict=True):
        moved = {f"mag_{band.name}", *["total"] * (band.name == frame.reference)} & sample.columns.keys()
        slopes = (
            np.abs(value(sample.changed(**{name: sample[name] - nudge for name in moved})) - before) / nudge
        )
        slope = np.quantile(slopes * sizes, COVERAGE) / np.quantile(sizes, COVERAGE)
        steps.append(Step(f"noise_{band.name}", apply("*", significant(max(slope, 1e-4), 2), error)))
        typical[steps[-1]] = np.quantile(slopes * sizes, COVERAGE)
    largest = sorted(steps, key=typical.__getitem__)[-NOISY_BANDS:] if frame.short else steps
    return [step for step in steps if step in largest]


def covering(sizes: FloatArray, weights: FloatArray) -> float:
    """The size that 68% of new galaxies will stay within, given those of the held-out rows."""
    # A new galaxy ranks among one more than the held-out rows, and those chose the fit that suits them.
    return quantile(sizes, min(COVERAGE * (1 + (len(sizes) < FEW_HELD_OUT) * 1.5 / len(sizes)), 1), weights)


def _log_width(
    x: FloatArray, names: list[str], sizes: FloatArray, residuals: Residuals
) -> tuple[float, Expr]:
    """The loss and expression of the sizes' 68% quantile: shaped on all rows, set on held-out ones."""
    weights, held_out = residuals.sample.error_weights, residuals.held_out
    design = np.column_stack([np.ones(len(x)), x])
    values = _quantile_line(x, sizes, weights)
    if not residuals.are_few:
        # Fitted rows understate how much harder the hard galaxies are.
        shape = design[held_out] @ values
        values *= 1 + _quantile_line(shape[:, None], sizes[held_out] - shape, weights[held_out])[1]
    excess = sizes - design @ values
    level = covering(excess[held_out], weights[held_out])
    values[0] += level
    loss = np.average((excess - level) * (COVERAGE - (excess < level)), weights=weights)
    line = linear(values, names, 0.002 / (np.sqrt((design**2).mean(0)) + 0.01))
    # Held near what was seen, so that no input can overflow the exponential.
    low, high = np.quantile(design @ values, [0.002, 1]).tolist()
    return float(loss), apply("clamp", line, round(low - 0.1, 1), round(high + 0.5, 1))


def _quantile_line(x: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """The constant and slopes of a quantile regression with a ridge penalty, by reweighted least squares."""
    mean, spread = x.mean(0), x.std(0) + 1e-3
    design = np.column_stack([np.ones(len(x)), (x - mean) / spread])
    penalty = np.diag([0.0] + [_RIDGE] * x.shape[1])
    miss, weights = np.ones(len(y)), weights / weights.mean()
    for _ in range(20):
        weighted = design.T * (weights * np.abs(COVERAGE - (miss < 0)) / np.maximum(np.abs(miss), 0.05))
        values = np.linalg.solve(weighted @ design + penalty, weighted @ y)
        miss = y - design @ values
    return np.concatenate([[values[0] - values[1:] @ (mean / spread)], values[1:] / spread])
