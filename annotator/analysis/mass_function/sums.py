"""The running sums of a 1/Vmax mass function, by field, redshift bin and mass bin."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from annotator.analysis.mass_function.galaxies import Galaxies, Survey
from annotator.analysis.mass_function.vmax import Distances, Redshifted
from annotator.arrays import Array, FloatArray
from annotator.errors import InputError
from annotator.science.cosmology import Cosmology

COMPLETENESS = 0.95
#: A bin's completeness is also judged by galaxies nearer than it by up to this factor in 1 + z. Its own
#: are not enough: a kind of galaxy that has dropped out of the bin altogether is not among them.
_LOOK_BACK = 1.3
_HEAVIEST = 20.0
_LIMIT_STEP = 0.01


class MassSums:
    def __init__(
        self, survey: Survey, edges: FloatArray, step: float, own: Cosmology, cosmology: Cosmology
    ) -> None:
        """`own` is the cosmology of the masses as they come, and `cosmology` that of the result."""
        self._survey, self._edges, self._step = survey, edges, step
        self._distances, self._own = Distances(cosmology, edges[-1]), Distances(own, edges[-1])
        shape = (len(survey.fields), len(edges) - 1, math.ceil(_HEAVIEST / step))
        self._sums = {name: np.zeros(shape) for name in ("n", "n_flagged", "density", "variance")}
        self._lost = np.zeros(shape[:2], int)
        #: For each redshift bin, a histogram of the masses that galaxies would have at the faint limit.
        self._limits = np.zeros((shape[1], round(_HEAVIEST / _LIMIT_STEP)))

    def add(self, block: Galaxies) -> int:
        """Count a block's galaxies. The result is the number outside the redshift bins."""
        edges, survey = self._edges, self._survey
        z_bin = np.searchsorted(edges, block.z, side="right") - 1
        inside = (z_bin >= 0) & (z_bin < len(edges) - 1)
        lost = inside & ~block.usable
        np.add.at(self._lost, (block.field[lost], z_bin[lost]), 1)

        rows = np.flatnonzero(block.usable & (block.z < edges[-1]))
        z, modulus = block.z[rows], self._distances.modulus(block.z[rows])
        galaxies = Redshifted(self._distances, z, block.magnitude[rows] - modulus, block.spectra.take(rows))
        # Mass follows luminosity, so a change of cosmology changes it with the distance.
        log_mass = block.log_mass[rows] + 0.4 * (modulus - self._own.modulus(z))
        self._add_limits(galaxies, log_mass)

        binned = inside[rows]
        rows, galaxies, log_mass = rows[binned], galaxies.take(binned), log_mass[binned]
        z_bin = z_bin[rows]
        density = block.weight[rows] / galaxies.vmax(
            edges[z_bin], edges[z_bin + 1], survey.bright_limit, survey.faint_limit
        )
        # A mass rounded to a bin's edge, such as 10.2, belongs above it however it was stored.
        mass_bin = ((log_mass + 1e-6) / self._step).astype(np.intp)
        cell = np.ravel_multi_index((block.field[rows], z_bin, mass_bin), self._sums["n"].shape)
        for sums, values in zip(
            self._sums.values(), (None, block.flagged[rows], density, density**2), strict=True
        ):
            sums += np.bincount(cell, values, sums.size).reshape(sums.shape)
        return int(np.count_nonzero(~inside))

    def _add_limits(self, galaxies: Redshifted, log_mass: FloatArray) -> None:
        for counts, low, high in zip(self._limits, self._edges, self._edges[1:], strict=False):
            rows = np.flatnonzero((1 + galaxies.z > (1 + low) / _LOOK_BACK) & (galaxies.z < high))
            magnitude = galaxies.take(rows).magnitude_at(np.sqrt([low * high]))
            cell = (log_mass[rows] + 0.4 * (magnitude - self._survey.faint_limit)) / _LIMIT_STEP
            counts += np.bincount(np.clip(cell, 0, len(counts) - 1).astype(np.intp), minlength=len(counts))

    def _limit(self, share: float) -> FloatArray:
        """For each redshift bin, the mass at which this share of galaxies passes the faint limit."""
        running = np.cumsum(self._limits, axis=1)
        cell = np.argmax(running >= share * running[:, -1:], axis=1)
        return np.where(running[:, -1] > 0, np.round((cell + 1) * _LIMIT_STEP, 2), np.nan)

    def _heaviest(self, bright: float) -> FloatArray:
        """The mass above which the bright limit hides galaxies from all but the far quarter of each bin."""
        low, high, modulus = self._edges[:-1], self._edges[1:], self._distances.modulus
        farther = modulus((low + 3 * high) / 4) - modulus(np.sqrt(low * high))
        return self._limit(1 - COMPLETENESS) + 0.4 * (self._survey.faint_limit - bright + farther)

    def columns(self, curves: Mapping[str, Sequence[int]], areas: Sequence[float]) -> dict[str, Array]:
        """The table, with a curve for each named group of fields."""
        occupied = np.flatnonzero(self._sums["n"].sum(axis=(0, 1)))
        if not len(occupied):
            raise InputError(
                f"no galaxy with a mass lies between z = {self._edges[0]:g} and {self._edges[-1]:g} "
                f"({self._lost.sum():,} there have no mass, weight or k-correction): "
                "check --z-bins and --z-min."
            )
        bins = np.arange(occupied[0], occupied[-1] + 1)
        low, high = np.round(bins * self._step, 6), np.round((bins + 1) * self._step, 6)
        lightest, survey = self._limit(COMPLETENESS)[:, None], self._survey
        heaviest = np.inf if survey.bright_limit is None else self._heaviest(survey.bright_limit)[:, None]
        groups = [list(fields) for fields in curves.values()]
        sums = {
            name: np.array([v[g].sum(axis=0) for g in groups])[..., bins] for name, v in self._sums.items()
        }
        scale = self._step * np.array([np.take(areas, group).sum() for group in groups])[:, None, None]
        columns = {
            "field": np.array(list(curves))[:, None, None],
            "z_low": self._edges[:-1, None],
            "z_high": self._edges[1:, None],
            "log_mass_low": low,
            "log_mass_high": high,
            "phi": sums["density"] / scale,
            "phi_err": np.sqrt(sums["variance"]) / scale,
            "n": sums["n"].astype(int),
            "n_flagged": sums["n_flagged"].astype(int),
            "complete": ((low >= lightest) & (high <= heaviest)).astype(np.int16),
            "log_mass_limit": lightest,
            "n_lost": np.array([self._lost[group].sum(axis=0) for group in groups])[..., None],
        }
        return {name: np.broadcast_to(values, sums["n"].shape).flatten() for name, values in columns.items()}
