"""Choosing a mass function's redshift bins from a first pass over the catalogue."""

import math
from collections.abc import Sequence

import numpy as np

from annotator.analysis.mass_function.galaxies import Galaxies
from annotator.analysis.mass_function.number_counts import abrupt_ends
from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.science.targets import HIGHEST_REDSHIFT

#: Nearer than this, peculiar velocities spoil even a spectrum's distance.
NEAREST = 0.01
#: Photometric redshifts count from this many times their error. docs/mass-function.md has the measurement.
NEAREST_IN_ERRORS = 4.0
#: For photometric redshifts that come without errors: a polynomial's, for the mock's nearby galaxies.
TYPICAL_ERROR = 0.04
MOST_BINS = 30
_CELL = 0.001
_CELLS = round(HIGHEST_REDSHIFT / _CELL) + 1


def check_bins(edges: Sequence[float] | None, z_min: float | None) -> None:
    if z_min is not None and not 0 <= z_min < HIGHEST_REDSHIFT:
        raise InputError(f"--z-min must lie between 0 and {HIGHEST_REDSHIFT:g}.")
    if edges is not None and not (
        2 <= len(edges) <= MOST_BINS + 1
        and edges[0] >= 0
        and edges[-1] <= HIGHEST_REDSHIFT
        and (np.diff(edges) > 0).all()
    ):
        raise InputError(
            f"--z-bins takes 2 to {MOST_BINS + 1} rising edges from 0 to {HIGHEST_REDSHIFT:g}, "
            "such as 0.2,0.4,0.6."
        )


class RedshiftCounts:
    """A fine histogram of redshifts, with the sum of their errors."""

    def __init__(self, *, photometric: bool) -> None:
        self._photometric = photometric
        self._counts, self._errors = np.zeros(_CELLS), np.zeros(_CELLS)

    def add(self, block: Galaxies) -> None:
        cell = (block.z / _CELL).astype(np.intp)
        errors = np.where((block.z_error > 0) & (block.z_error < 9), np.minimum(block.z_error, 0.5), 0)
        self._counts += np.bincount(cell, minlength=_CELLS)
        self._errors += np.bincount(cell, errors, minlength=_CELLS)

    @property
    def total(self) -> int:
        return int(self._counts.sum())

    def _cell_of(self, share: float) -> int:
        return int(np.searchsorted(np.cumsum(self._counts), share * self.total))

    def edges(self, given: Sequence[float] | None, z_min: float | None) -> tuple[FloatArray, list[str]]:
        """The bins' edges, and what the user should know of them."""
        low, notes = self._nearest(z_min)
        high = HIGHEST_REDSHIFT
        start, end = abrupt_ends(self._counts)
        if start is not None and start * _CELL > max(low, (given or [0])[0]):
            low = round(start * _CELL, 3)
            notes.append(f"The catalogue's redshifts start abruptly at {low:g}, so the bins do too.")
        edges = np.array(given, float) if given is not None else self._even_edges(low)
        if end is not None and (end + 0.5) * _CELL < edges[-1]:
            high = round(end * _CELL, 3)
            notes.append(f"The catalogue's redshifts end abruptly at {high:g}, so the bins do too.")
        edges = np.unique(np.clip(edges, max(low, 1e-4), high))
        if len(edges) < 2:
            raise InputError(f"no redshift bin is left: change --z-bins or --z-min. {' '.join(notes)}")
        return edges, notes

    def _nearest(self, z_min: float | None) -> tuple[float, list[str]]:
        near = slice(self._cell_of(0.1) + 1)
        error = float(self._errors[near].sum() / self._counts[near].sum())
        source = f"the mean error of the nearest tenth of the redshifts ({error:.3f})"
        if self._photometric and error == 0:
            error, source = TYPICAL_ERROR, f"a typical error ({TYPICAL_ERROR:g}), for want of --redshift-err"
        safe = max(NEAREST, math.ceil(round(100 * NEAREST_IN_ERRORS * error, 4)) / 100)
        reason = f"{NEAREST_IN_ERRORS:g} times {source}"
        if z_min is not None:
            warning = f"Warning: photometric redshifts bias the result below z = {safe:g}, {reason}."
            return z_min, [warning] if z_min < safe and safe > NEAREST else []
        if safe > NEAREST:
            return safe, [f"Redshifts below {safe:g} are left out: that is {reason}. --z-min changes it."]
        if error > 0:
            return safe, [f"Redshifts are used from {safe:g}."]
        return safe, [
            f"Redshifts are taken as exact, and used from {safe:g}. "
            "If they are photometric, add --redshift-err."
        ]

    def _even_edges(self, low: float) -> FloatArray:
        """About six bins of a round width, over all but the farthest 2% of the galaxies."""
        high = (self._cell_of(0.98) + 1) * _CELL
        width = next(width for width in (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0) if high - low <= 6 * width)
        inner = width * np.arange(math.ceil(low / width + 0.5), math.ceil(high / width) + 1)
        return np.round([low, *inner], 6)
