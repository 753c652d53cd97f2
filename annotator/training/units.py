"""The units in which a catalogue may give stellar masses."""

import numpy as np

from annotator.errors import InputError
from annotator.formula.numpy_kernel import FloatArray

#: Each unit's power of 1/h.
UNITS = {f"{form}msun{h}": power for form in ("log-", "") for power, h in enumerate(("", "/h", "/h2"))}
PLAUSIBLE = (3.0, 14.0)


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
