"""Scores of estimates against true values."""

from collections.abc import Mapping

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.formula.quantity import Property, Quantity

#: The share of true values that an error should hold.
COVERAGE = 0.68
#: The scores that are in the unit of the quantity.
SCORES_WITH_UNIT = ("rms", "nmad", "bias", "mae")


def definitions(quantity: Quantity) -> dict[str, str]:
    """What each score means for this quantity."""
    e, unit = "e" if quantity.relative else "Δ", f", in {quantity.unit}" * bool(quantity.unit)
    return {
        "n": "rows with both an estimate and a true value",
        "rms": f"root mean square of Δ = estimate − true value{unit}",
        "nmad": f"1.4826 × median |{e} − median {e}|" + ", with e = Δ / (1 + true value)" * quantity.relative,
        "bias": f"median of {e}",
        "outlier_fraction": f"fraction with |{e}| > {quantity.outlier:g}",
        "beyond_0.1": "fraction with |Δ| > 0.1",
        "mae": "mean |Δ|",
        "coverage_68": "fraction with |Δ| within the quoted error",
        "cde_loss": "mean of ∫p² dz − 2 p(true value); lower is better",
        "pit_distance": "Kolmogorov-Smirnov distance of P(z < true value) from uniform",
        "outside_95": "fraction of true values outside the central 95% of p(z)",
        "outside_99": "fraction of true values outside the central 99% of p(z)",
    }


def property_of(name: str, truth: FloatArray, needs: tuple[str, ...] = ()) -> Quantity:
    """A quantity of the user's own. A miss by half the spread of its values is an outlier."""
    low, high = np.quantile(truth, [0.16, 0.84])
    return Property(name, float(f"{(high - low) / 4 or truth.std() / 2:.1g}"), needs).quantity


def residual(quantity: Quantity, estimate: FloatArray, truth: FloatArray) -> FloatArray:
    """The estimate less the true value, over 1 + z for a redshift."""
    return (estimate - truth) / (1 + truth) if quantity.relative else estimate - truth


def quantile(values: FloatArray, share: float, weights: FloatArray | None = None) -> float:
    if weights is None:
        return float(np.quantile(values, share))
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def nmad(residuals: FloatArray, weights: FloatArray | None = None) -> float:
    """Scatter from the median absolute deviation, equal to sigma for a Gaussian."""
    return 1.4826 * quantile(np.abs(residuals - quantile(residuals, 0.5, weights)), 0.5, weights)


def scores(
    quantity: Quantity,
    estimate: FloatArray,
    truth: FloatArray,
    error: FloatArray | None,
    weights: FloatArray | None = None,
) -> dict[str, float]:
    """The scores of `definitions`, over the rows that have an estimate. At least one must."""
    given = np.isfinite(estimate)
    estimate, truth = (np.asarray(values[given], float) for values in (estimate, truth))
    miss, relative = np.abs(estimate - truth), residual(quantity, estimate, truth)
    weights = None if weights is None else weights[given]

    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    return {
        "n": len(miss),
        "rms": mean(miss**2) ** 0.5,
        "nmad": nmad(relative, weights),
        "bias": quantile(relative, 0.5, weights),
        "outlier_fraction": mean(np.abs(relative) > quantity.outlier),
        "beyond_0.1": mean(miss > 0.1),
        "mae": mean(miss),
        **({} if error is None else {"coverage_68": mean(miss <= error[given])}),
    }


def score_text(name: str, value: float) -> str:
    return (
        f"{value:,.0f}"
        if name == "n"
        else f"{value:.5f}"
        if not value or 1e-4 < abs(value) < 1e4
        else f"{value:.3g}"
    )


def score_lines(quantity: Quantity, found: Mapping[str, float]) -> list[tuple[str, str, str]]:
    """Each score's name, value and definition, as text."""
    return [(name, score_text(name, value), definitions(quantity)[name]) for name, value in found.items()]
