"""How bright a galaxy would be at another redshift, and the volume in which a survey would see it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.errors import InputError
from annotator.science.cosmology import Cosmology
from annotator.science.magnitudes import POGSON

#: Typical central wavelengths in Å. Only their ratios matter, so one survey's r serves for another's.
WAVELENGTHS = {"fuv": 1530, "nuv": 2300, "u": 3600, "b": 4400, "g": 4750, "v": 5500, "r": 6200, "i": 7600}
WAVELENGTHS |= {"z": 8950, "y": 10000, "j": 12500, "h": 16400, "k": 21600, "ks": 21500}
WAVELENGTHS |= {"w1": 33700, "w2": 46200, "w3": 121000, "w4": 222000}
#: The bluest and reddest slopes that noise is allowed to give, in magnitudes per e-fold of wavelength.
REDNESS = (-1.0, 10.0)
_HALVINGS = 14


def band_wavelengths(bands: Sequence[str], given: Sequence[float] | None) -> FloatArray:
    if given is None:
        if unknown := [band for band in bands if band.lower() not in WAVELENGTHS]:
            raise InputError(
                f"the wavelength of band {unknown[0]} is not known: list every band's in --wavelengths."
            )
        given = [WAVELENGTHS[band.lower()] for band in bands]
    values = np.array(given, float)
    if len(values) != len(bands) or not (
        np.isfinite(values).all() and (np.diff(values, prepend=0) > 0).all()
    ):
        raise InputError(f"the bands {','.join(bands)} must run blue to red, with one of --wavelengths each.")
    return values


@dataclass(frozen=True)
class Spectra:
    """Each galaxy's observed spectrum as power laws, joined at `knots`: ln(wavelength / selection band's)."""

    knots: FloatArray
    #: For each gap between knots and each galaxy, the magnitudes gained per e-fold towards the blue.
    redness: FloatArray

    @classmethod
    def from_colours(cls, magnitudes: FloatArray, wavelengths: FloatArray, selection: int) -> "Spectra":
        """From a row of magnitudes for each band, NaN where there is none."""
        knots = np.log(wavelengths / wavelengths[selection])
        redness = -np.diff(magnitudes, axis=0) / np.diff(knots)[:, None]
        # A gap takes the slope next to it: from the red if it can, since the undetected bands are blue.
        for gap in range(len(redness) - 2, -1, -1):
            redness[gap] = np.where(np.isnan(redness[gap]), redness[gap + 1], redness[gap])
        for gap in range(1, len(redness)):
            redness[gap] = np.where(np.isnan(redness[gap]), redness[gap - 1], redness[gap])
        redness, middles = np.clip(redness, *REDNESS), (knots[:-1] + knots[1:]) / 2
        # Spectra steepen towards the 4000 Å break, and straight lines between bands would fade galaxies too
        # fast. So each gap is halved and bent as its neighbours suggest; the bands themselves stay put.
        curvature = np.gradient(redness, middles, axis=0) if len(middles) > 1 else 0.0
        bend = curvature * np.diff(knots)[:, None] / 4
        halves = np.stack([redness - bend, redness + bend], axis=1).reshape(
            2 * len(middles), redness.shape[1]
        )
        inner = np.sort([*knots[1:-1], *middles])
        return cls(np.array([-np.inf, *inner, np.inf]), np.clip(halves, *REDNESS))

    @classmethod
    def from_k_correction(cls, k: FloatArray, z: FloatArray) -> "Spectra":
        """The one power law that has this k-correction at this redshift."""
        return cls(np.array([-np.inf, np.inf]), np.clip(k / np.log1p(z) + POGSON, *REDNESS)[None])

    def take(self, rows: Array) -> "Spectra":
        return Spectra(self.knots, self.redness[:, rows])

    def fading(self, shift: FloatArray) -> FloatArray:
        """The change in magnitude, distance apart, when ln(1 + z) grows by `shift`."""
        change = -POGSON * shift
        lowest, highest = -shift.max(initial=0), -shift.min(initial=0)
        for redness, low, high in zip(self.redness, self.knots, self.knots[1:], strict=False):
            if low < highest and high > lowest:
                change += redness * (np.clip(0, low, high) - np.clip(-shift, low, high))
        return change


class Distances:
    """A cosmology, tabulated for many galaxies."""

    def __init__(self, cosmology: Cosmology, highest: float) -> None:
        self._z = np.linspace(1e-9, highest, 400)
        self._ratio = cosmology.distance(self._z) / self._z
        self._unit_volume = float(cosmology.volume(1.0) / cosmology.distance(1.0) ** 3)

    def _distance(self, z: FloatArray) -> FloatArray:
        return z * np.interp(z, self._z, self._ratio)

    def modulus(self, z: FloatArray) -> FloatArray:
        return 5 * np.log10(self._distance(z) * (1 + z)) + 25

    def volume(self, z: FloatArray) -> FloatArray:
        return self._unit_volume * self._distance(z) ** 3


@dataclass(frozen=True)
class Redshifted:
    """Galaxies that can be placed at other redshifts, unevolved."""

    distances: Distances
    z: FloatArray
    #: The selection magnitude less the distance modulus.
    light: FloatArray
    spectra: Spectra

    def take(self, rows: Array) -> "Redshifted":
        return Redshifted(self.distances, self.z[rows], self.light[rows], self.spectra.take(rows))

    def magnitude_at(self, z: FloatArray) -> FloatArray:
        return self.light + self.distances.modulus(z) + self.spectra.fading(np.log((1 + z) / (1 + self.z)))

    def reach(self, limit: float, edge: FloatArray) -> FloatArray:
        """The redshift at which each galaxy's magnitude crosses `limit` on its way to `edge`, or `edge`."""
        crosses = np.flatnonzero((self.magnitude_at(edge) > limit) == (edge > self.z))
        moved = self.take(crosses)
        near, far = np.minimum(moved.z, edge[crosses]), np.maximum(moved.z, edge[crosses])
        for _ in range(_HALVINGS):
            middle = np.sqrt(near * far)
            too_faint = moved.magnitude_at(middle) > limit
            near, far = np.where(too_faint, near, middle), np.where(too_faint, middle, far)
        result = edge.copy()
        result[crosses] = np.sqrt(near * far)
        return result

    def vmax(self, low: FloatArray, high: FloatArray, bright: float | None, faint: float) -> FloatArray:
        """Mpc³ for each square degree between redshifts `low` and `high` (Schmidt 1968)."""
        nearest = low if bright is None else self.reach(bright, low)
        return self.distances.volume(self.reach(faint, high)) - self.distances.volume(nearest)
