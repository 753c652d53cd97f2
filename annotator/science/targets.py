"""True values as catalogues give them: in various units, and with sentinels for those that are missing."""

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.errors import InputError
from annotator.formula.quantity import Quantity

#: Each unit's power of 1/h.
UNITS = {f"{form}msun{h}": power for form in ("log-", "") for power, h in enumerate(("", "/h", "/h2"))}
PLAUSIBLE = (3.0, 14.0)
#: Beyond this a "redshift" is a sentinel such as 99, or another quantity.
HIGHEST_REDSHIFT = 9.0
_SENTINELS = [10.0**power - less for power in range(1, 10) for less in (0, 1, 0.1, 0.01, 0.001)]


def is_redshift(values: FloatArray) -> Array:
    return (values > 0) & (values < HIGHEST_REDSHIFT)


def is_weight(values: FloatArray) -> Array:
    return (values > 0) & (values < 1e30)


def placeholders(values: FloatArray) -> Array:
    """Where a number that stands for no measurement lies: many rows have it, far beyond all the others."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    measured = distinct[counts < 10]
    if len(measured) < max(len(distinct) / 2, 20):
        return np.zeros(len(values), bool)
    low, high = np.quantile(measured, [0.001, 0.999])
    apart = np.abs(distinct - np.clip(distinct, low, high)) > 0.25 * (high - low)
    return np.isin(values, distinct[apart & (counts >= 10)])


def redshifts(values: FloatArray, column: str) -> FloatArray:
    """The redshifts, with NaN for nulls and sentinels."""
    known, others = is_redshift(values), values[values >= HIGHEST_REDSHIFT]
    # Sentinels repeat; masses and velocities do not.
    if len(others) > known.sum() and len(np.unique(others)) > 3:
        raise InputError(
            f"column {column} has values around {np.median(others):.3g}, which are no redshifts: "
            "name the true redshifts with --target, or add a mass formula to score masses."
        )
    return np.where(known, values, np.nan)


def property_values(values: FloatArray, column: str) -> FloatArray:
    """The values, with NaN for nulls and for numbers such as -99 or 999.9 that lie far from the rest."""
    finite = np.isfinite(values)
    suspect = np.isin(
        np.abs(np.where(np.abs(values) < 1e10, values, 0)).astype("f4"), np.array(_SENTINELS, "f4")
    )
    if not len(rest := values[finite & ~suspect]):
        return np.full(len(values), np.nan)
    low, high = np.quantile(rest, [0.001, 0.999])
    if max(-low, high) > 1e30:
        raise InputError(f"column {column} has values up to {max(-low, high):.3g}: give their logarithms.")
    apart = (values < low - 0.1 * (high - low)) | (values > high + 0.1 * (high - low))
    return np.where(finite & ~(apart & (suspect | (np.abs(values) > 1e30))), values, np.nan)


def true_values(
    quantity: Quantity, values: FloatArray, column: str, unit: str | None = None, h0: float | None = None
) -> FloatArray:
    """A column of any quantity, with NaN where it has no value. `unit` and `h0` are those of a mass."""
    if quantity.h0_power:
        return log_solar_masses(values, unit or "log-msun", h0, column)
    return redshifts(values, column) if quantity.relative else property_values(values, column)


def log_solar_masses(values: FloatArray, unit: str, h0: float | None, column: str) -> FloatArray:
    """log10(M / Msun), with NaN for nulls and sentinels."""
    if unit not in UNITS:
        raise InputError(f"unknown --unit {unit!r}: choose from {', '.join(UNITS)}.")
    if UNITS[unit] and h0 is None:
        raise InputError(f"masses in {unit} need --h0 to become solar masses.")
    with np.errstate(all="ignore"):
        masses = (values if unit.startswith("log-") else np.log10(values)) - UNITS[unit] * np.log10(
            (h0 or 100) / 100
        )
    plausible = (masses > PLAUSIBLE[0]) & (masses < PLAUSIBLE[1])
    others = values[~plausible & np.isfinite(values)]
    # Sentinels repeat; values in another unit do not.
    if len(np.unique(others)) > max(plausible.sum(), 3):
        raise InputError(
            f"column {column} has values around {np.median(others):.3g}, which are no stellar masses "
            f"in {unit}: state their --unit ({', '.join(UNITS)})."
        )
    return np.where(plausible, masses, np.nan)
