"""Telling a table that was read wrongly from one that merely holds no usable galaxy."""

from collections.abc import Mapping, Sequence

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.formula.photometry import Photometry
from annotator.tables.inputs import Input

PLAUSIBLE = (8.0, 32.0)
#: No population of galaxies spreads this far in magnitude between its quartiles, or in median colour.
WIDEST_SPREAD = 6.0
# How far the median may lie from that of the training set. The common zero points are 7.5 or 8.9 apart;
# a stated zero point is the likelier mistake, so fluxes get less room.
LARGEST_OFFSET = {"mag": 6.5, "flux": 4.5}


def check_magnitudes(
    label: str,
    sample: Mapping[Input, FloatArray],
    photometry: Photometry,
    bands: Sequence[str],
    trained: Mapping[str, float],
) -> None:
    """Refuse a sample of rows whose magnitudes cannot be galaxies'. `trained` holds medians in training."""
    kind = "flux" if photometry.flux else "mag"
    previous = None
    for band in bands:
        wanted = photometry.column(kind, band).lower()
        item = next((item for item in sample if item.label.lower() == wanted), None)
        magnitudes = _measured(sample[item], photometry) if item else ()
        if item is None or not len(magnitudes):
            continue
        lower, median, upper = np.percentile(magnitudes, [25, 50, 75])
        offset = 0.0 if photometry.survey else abs(median - trained.get(band, median))
        spread = max(upper - lower, abs(median - (previous or median))) if kind == "mag" else 0.0
        previous = median
        if PLAUSIBLE[0] < median < PLAUSIBLE[1] and offset < LARGEST_OFFSET[kind] and spread < WIDEST_SPREAD:
            continue
        found = f"{item.label} of {label} gives magnitudes around {median:.3g}"
        found += f", with a spread of {spread:.3g}" if spread >= WIDEST_SPREAD else ""
        expected = f" ({trained[band]:.3g} in training)" if band in trained else ""
        remedy = (
            f"the zero point {photometry.zeropoint:g} is probably wrong (22.5 for nanomaggies, "
            "23.9 for µJy, 31.4 for nJy), or they are magnitudes: use --mag"
            if kind == "flux"
            else "they are probably fluxes read as magnitudes (use --flux with --zeropoint), "
            "or have a wrong zero point"
        )
        raise InputError(f"{found}{expected}, which is implausible: {remedy}.")


def _measured(values: FloatArray, photometry: Photometry) -> FloatArray:
    """The magnitudes among the values, without anything that could be a sentinel."""
    values = values[np.isfinite(values)]
    if len(values) > 1 and np.ptp(values) == 0:
        return values[:0]  # one value throughout is a placeholder
    if photometry.flux:
        return (photometry.zeropoint or 0.0) - 2.5 * np.log10(values[values > 0])
    doubtful = (values <= 0) | (values >= 35)
    sentinel = (values <= -90) | ((values > 90) & (values < 101)) | (doubtful & (values * 2 % 1 == 0))
    return values[~sentinel]
