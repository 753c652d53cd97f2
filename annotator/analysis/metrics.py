"""Scores of estimates against true values."""

import numpy as np

from annotator.formula.numpy_kernel import FloatArray

#: Each score's definition, by kind of formula.
DEFINITIONS = {
    "redshift": {
        "n": "rows with both an estimate and a true value",
        "rms": "root mean square of Δz = z_phot − z_true",
        "nmad": "1.4826 × median |e − median e|, with e = Δz / (1 + z_true)",
        "bias": "median of e",
        "outlier_fraction": "fraction with |e| > 0.15",
        "beyond_0.1": "fraction with |Δz| > 0.1",
        "mae": "mean |Δz|",
        "coverage_68": "fraction with |Δz| ≤ z_phot_err",
    },
    "mass": {
        "n": "rows with both an estimate and a true value",
        "rms": "root mean square of Δ = log M − log M_true, in dex",
        "nmad": "1.4826 × median |Δ − median Δ|",
        "bias": "median of Δ",
        "outlier_fraction": "fraction with |Δ| > 0.3",
        "beyond_0.1": "fraction with |Δ| > 0.1",
        "mae": "mean |Δ|",
        "coverage_68": "fraction with |Δ| ≤ log_mstar_err",
    },
}
OUTLIER = {"redshift": 0.15, "mass": 0.3}


def residual(kind: str, estimate: FloatArray, truth: FloatArray) -> FloatArray:
    """Δz / (1 + z), or Δ log M."""
    return (estimate - truth) / (1 + truth) if kind == "redshift" else estimate - truth


def nmad(residuals: FloatArray) -> float:
    """Scatter from the median absolute deviation, equal to sigma for a Gaussian."""
    return float(1.4826 * np.median(np.abs(residuals - np.median(residuals))))


def scores(kind: str, estimate: FloatArray, truth: FloatArray, error: FloatArray) -> dict[str, float]:
    """The scores of DEFINITIONS, over the rows that have an estimate. At least one must."""
    given = np.isfinite(estimate)
    estimate, truth, error = (np.asarray(values[given], float) for values in (estimate, truth, error))
    miss, relative = np.abs(estimate - truth), residual(kind, estimate, truth)
    return {
        "n": len(miss),
        "rms": float(np.sqrt(np.mean(miss**2))),
        "nmad": nmad(relative),
        "bias": float(np.median(relative)),
        "outlier_fraction": float(np.mean(np.abs(relative) > OUTLIER[kind])),
        "beyond_0.1": float(np.mean(miss > 0.1)),
        "mae": float(np.mean(miss)),
        "coverage_68": float(np.mean(miss <= error)),
    }


def score_text(name: str, value: float) -> str:
    return f"{value:,.0f}" if name == "n" else f"{value:.5f}"
