"""Checking the stated magnitude limits against the catalogue's own counts."""

import numpy as np

from annotator.analysis.mass_function.galaxies import Survey
from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.science.magnitudes import FAINTEST

_CELL = 0.01
_CELLS = round(FAINTEST / _CELL)
# So many galaxies in the last ten cells, and none beyond, are a cut and not a dwindling tail.
_ABRUPT = 20


def abrupt_ends(counts: FloatArray) -> tuple[int | None, int | None]:
    """The first and the last edge of a fine histogram's occupied cells, each if it is a cut."""
    first, last = np.flatnonzero(counts)[[0, -1]].tolist()
    start, end = counts[first:][:10].sum(), counts[: last + 1][-10:].sum()
    return first if start >= _ABRUPT else None, last + 1 if end >= _ABRUPT else None


class NumberCounts:
    """A fine histogram of the selection magnitude."""

    def __init__(self) -> None:
        self._counts = np.zeros(_CELLS)

    def add(self, magnitudes: FloatArray) -> None:
        self._counts += np.bincount(
            np.clip(magnitudes / _CELL, 0, _CELLS - 1).astype(np.intp), minlength=_CELLS
        )

    def check(self, survey: Survey, label: str) -> list[str]:
        """Refuse limits that the counts contradict. The result is a warning, if they merely cast doubt."""
        start, end = abrupt_ends(self._counts)
        if end is not None and end * _CELL < survey.faint_limit - 0.05:
            raise InputError(
                f"{label} is cut at {survey.selection_band} = {end * _CELL:.2f}, "
                f"short of --faint-limit {survey.faint_limit:g}: "
                "give a limit to which the catalogue is complete."
            )
        if start is not None and survey.bright_limit is None:
            raise InputError(
                f"{label} is cut at {survey.selection_band} = {start * _CELL:.2f} on the bright side: "
                "give that as --bright-limit."
            )
        quarters = np.convolve(self._counts[: int(survey.faint_limit / _CELL)], np.ones(25), "valid")
        if quarters[-1] + 5 * np.sqrt(quarters.max()) < 0.7 * quarters.max():
            peak = (quarters.argmax() + 25) * _CELL
            return [
                f"Warning: the counts fall beyond {survey.selection_band} = {peak:.1f}. "
                f"Unless the sample is limited by volume, it is not complete to {survey.faint_limit:g}."
            ]
        return []
