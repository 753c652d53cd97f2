"""Telling a table that was read wrongly from one that merely holds no usable galaxy."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.science.flux_units import ZEROPOINTS
from annotator.science.magnitudes import FAINTEST
from annotator.tables.inputs import Input

PLAUSIBLE = (8.0, 32.0)
#: No population of galaxies spreads this far in magnitude between its quartiles, or in median colour.
WIDEST_SPREAD = 6.0
#: How much brighter than the training set a table may be. The common zero points are 7.5 or 8.9 apart.
MOST_BRIGHTER = {"mag": 6.5, "flux": 4.5}
_ZEROPOINTS = "22.5 for nanomaggies, 23.9 for µJy, 31.4 for nJy"
Sample = Mapping[Input, FloatArray]


def _quartiles(
    sample: Sample, photometry: Photometry, bands: Sequence[str]
) -> dict[str, tuple[str, FloatArray]]:
    """For each band that has magnitudes, its column and their quartiles."""
    found = {}
    for band in (band for band in bands if band != photometry.absent):
        wanted = photometry.column(photometry.light, band).lower()
        for item in (item for item in sample if item.label.lower() == wanted and not item.test):
            if len(magnitudes := _measured(sample[item] * photometry.factors.get(wanted, 1), photometry)):
                found[band] = item.label, np.percentile(magnitudes, [25, 50, 75]) + photometry.offset(band)
    return found


def check_magnitudes(label: str, sample: Sample, photometry: Photometry, bands: Sequence[str]) -> None:
    """Refuse a sample of rows whose magnitudes cannot be galaxies'."""
    found, previous = _quartiles(sample, photometry, bands), None
    has_magnitudes = any(12 < q[1] < PLAUSIBLE[1] and q[2] - q[0] < 2.5 for _, q in found.values())
    for column, (lower, median, upper) in found.values():
        spread = 0.0 if photometry.flux else max(upper - lower, abs(median - (previous or median)))
        previous = median
        if has_magnitudes and not photometry.flux and 0 < median < 1:
            raise InputError(
                f"{column} of {label} holds what look like errors, around {median:.2g}, and other bands "
                "hold magnitudes: check the order of the columns and their names."
            )
        if not PLAUSIBLE[0] < median < PLAUSIBLE[1] or spread >= WIDEST_SPREAD:
            detail = f", with a spread of {spread:.3g}" * bool(spread >= WIDEST_SPREAD)
            raise _implausible(
                f"{column} of {label} gives magnitudes around {median:.3g}{detail}", photometry
            )


def _implausible(finding: str, photometry: Photometry) -> InputError:
    remedy = (
        f"the zero point {photometry.zeropoint:g} is probably wrong ({_ZEROPOINTS}), "
        "or they are magnitudes: use --mag"
        if photometry.flux
        else "they are probably fluxes read as magnitudes (use --flux with --zeropoint), "
        "or have a wrong zero point"
    )
    return InputError(f"{finding}, which is implausible: {remedy}.")


def check_run(
    label: str, sample: Sample, formula: Formula, photometry: Photometry, share: float, stated: bool
) -> None:
    """Refuse a table that was read wrongly. `share` of its galaxies got values."""
    stored = _stored_zeropoint(formula, photometry) if stated else None
    if share >= 0.5 and stored is None:
        return
    if share < 0.5:
        check_magnitudes(label, sample, photometry, formula.band_names)
    medians = {band.name: band.median for band in formula.bands if band.median is not None}
    found = _quartiles(sample, photometry, list(medians))
    if not found:
        return
    own, trained = np.array([(quartiles[1], medians[band]) for band, (_, quartiles) in found.items()]).T
    offset, column = float(np.median(own - trained)), next(iter(found.values()))[0]
    if stored is not None and abs(offset - (photometry.zeropoint or 0) + stored) < 0.3:
        raise InputError(
            f"--zeropoint {photometry.zeropoint:g} contradicts the unit of {column} in {label}: "
            f"{formula.name} knows that column with {stored:g}, and its values agree. "
            "Leave it out, or give the column a unit."
        )
    # A faint table is only deep, unless no galaxy is bright enough and another zero point would explain that.
    others = [(photometry.zeropoint or 0) - zeropoint for zeropoint in ZEROPOINTS.values()]
    is_mistaken = stated and not share and any(other > 4 and abs(offset - other) < 1 for other in others)
    if is_mistaken or (share < 0.5 and not photometry.survey and -offset > MOST_BRIGHTER[photometry.light]):
        finding = f"{column} of {label} gives magnitudes around {own[0]:.3g} ({trained[0]:.3g} in training)"
        raise _implausible(finding, photometry)
    if share < 0.5 and len(own) > 2 and np.std(own - trained) > max(0.4, 3 * np.std(own[::-1] - trained)):
        raise InputError(
            f"the bands of {label} seem to be in reverse order: its colours are the negatives of those in "
            f"training. List the columns blue to red, as {','.join(formula.band_names)}."
        )


def _stored_zeropoint(formula: Formula, photometry: Photometry) -> float | None:
    """Another zero point, with which the formula knows the same columns."""
    for stored in formula.photometry:
        if (
            stored.flux
            and photometry.flux
            and abs((stored.zeropoint or 0) - (photometry.zeropoint or 0)) > 0.5
        ):
            with suppress(InputError):
                names = [
                    binding.column("flux", formula.reference).lower() for binding in (stored, photometry)
                ]
                if names[0] == names[1]:
                    return stored.zeropoint
    return None


def _measured(values: FloatArray, photometry: Photometry) -> FloatArray:
    """The magnitudes among the values, without anything that could be a sentinel."""
    values = values[np.isfinite(values)]
    if len(values) > 1 and np.ptp(values) == 0:
        return values[:0]  # one value throughout is a placeholder
    if photometry.flux:
        return (photometry.zeropoint or 0.0) - 2.5 * np.log10(values[values > 0])
    doubtful = (values <= 0) | (values >= FAINTEST)
    sentinel = (values <= -90) | ((values > 90) & (values < 101)) | (doubtful & (values * 2 % 1 == 0))
    return values[~sentinel]
