"""The plain mock's galaxies: how many there are of each mass, and what light they give.

A galaxy is a mix of old and young stars behind a screen of dust. The spectra are sketches with the
features that broad bands see (the 4000 Å and Balmer breaks), not the output of a population model.
Nothing evolves, so every change with redshift comes from distance and from the shifting of the bands.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.science.cosmology import Cosmology
from annotator.science.magnitudes import POGSON

COSMOLOGY = Cosmology(h0=70.0, omega_m=0.3)
#: The Schechter function, the same at every redshift: log10 M*, the faint slope, and phi* in Mpc⁻³.
KNEE, SLOPE, DENSITY = 10.8, -1.2, 2.0e-3
MASSES = (7.0, 12.4)
REDSHIFTS = (0.005, 1.2)
#: Top-hat filters, from and to, in Å.
FILTERS = {"u": (3250, 3850), "g": (4000, 5400), "r": (5500, 6900), "i": (6950, 8300), "z": (8350, 9600)}
SELECTION_BAND = "i"
#: Deviates end here, so that every mass has a brightest possible galaxy.
WIDEST_DEVIATE = 2.5
DEVIATES = 3 + len(FILTERS)

# The absolute AB magnitude of one solar mass of stars, by rest wavelength in Å.
_OLD = {1200: 12.9, 1500: 12.2, 2300: 11.4, 2700: 10.3, 3000: 9.3, 3500: 8.35, 3850: 7.95, 4050: 7.15}
_OLD |= {4400: 6.8, 4700: 6.4, 5500: 6.0, 6200: 5.77, 7500: 5.4, 9000: 5.13, 12000: 4.85}
_YOUNG = {1200: 4.6, 1500: 4.45, 2500: 4.35, 3600: 4.25, 3900: 3.7, 4700: 3.55, 7500: 3.4, 12000: 3.3}
_STEP = 0.001


def schechter(log_mass: FloatArray) -> FloatArray:
    """Galaxies in each Mpc³ and dex."""
    x = 10 ** (log_mass - KNEE)
    return np.asarray(math.log(10) * DENSITY * x ** (1 + SLOPE) * np.exp(-x))


def red_fraction(log_mass: FloatArray) -> FloatArray:
    return 0.95 / (1 + np.exp((10.4 - log_mass) / 0.45))


@dataclass(frozen=True)
class Galaxies:
    z: FloatArray
    log_mass: FloatArray
    is_red: Array
    #: Rows of normal deviates that each brighten: more young stars, less dust, more light for the mass,
    #: then one for each band, which stands for emission lines and all else that the spectra lack.
    deviates: FloatArray

    def take(self, rows: Array) -> "Galaxies":
        return Galaxies(self.z[rows], self.log_mass[rows], self.is_red[rows], self.deviates[:, rows])

    def magnitude(self, band: str) -> FloatArray:
        """Apparent, without noise."""
        modulus = 5 * np.log10(self.z) + _look_up(_modulus_excess(), self.z)
        return self._less_modulus(band, self.z) + modulus

    def k_correction(self, band: str) -> FloatArray:
        """K in m = M + DM + K, with M in the same band at rest."""
        return self._less_modulus(band, self.z) - self._less_modulus(band, np.zeros_like(self.z))

    def truth(self) -> dict[str, Array]:
        return {
            "z_true": self.z,
            "log_mstar_true": self.log_mass,
            "is_red": self.is_red.astype(np.int16),
            "kcorr_i": self.k_correction(SELECTION_BAND),
        }

    def _less_modulus(self, band: str, shift: FloatArray) -> FloatArray:
        youth, clearness, light = self.deviates[:3]
        own = self.deviates[3 + list(FILTERS).index(band)]
        heavy = self.log_mass - 10
        blue_young = -0.6 - 0.2 * heavy + 0.2 * youth
        young = np.where(self.is_red, -2.2 + 0.3 * youth, blue_young)
        young = np.exp(math.log(10) * np.minimum(young, 0))
        dust = np.where(self.is_red, 0.08, np.clip(0.45 + 0.15 * heavy, 0.1, None))
        dust = dust * np.exp(-0.35 * clearness) * (5500 * (1 + shift) / np.mean(FILTERS[band])) ** 0.8
        old_flux, young_flux = (_look_up(table, shift) for table in _fluxes(band))
        flux = old_flux + young * (young_flux - old_flux)
        return np.asarray(-POGSON * np.log(flux) - 2.5 * self.log_mass + dust - 0.15 * light - 0.035 * own)


class Lightcone:
    """Cells of redshift, mass and population, without those whose galaxies are all too faint to be seen."""

    def __init__(self, faintest: float) -> None:
        self._z = np.geomspace(*REDSHIFTS, 400)
        masses, self._mass_step = np.linspace(*MASSES, 540, endpoint=False, retstep=True)
        grids: Sequence[Array] = np.meshgrid(
            np.arange(len(self._z) - 1), masses, [False, True], indexing="ij"
        )
        shell, mass, red = (grid.ravel() for grid in grids)
        best = Galaxies(self._z[shell], mass + self._mass_step, red, np.full((DEVIATES, 1), WIDEST_DEVIATE))
        visible = best.magnitude(SELECTION_BAND) < faintest + 0.02
        self._shell: Array = shell[visible]
        self._mass, self._red = mass[visible], red[visible]
        middle = self._mass + self._mass_step / 2
        share = red_fraction(middle)
        counts = np.diff(COSMOLOGY.volume(self._z))[self._shell] * schechter(middle) * self._mass_step
        self._running = np.cumsum(counts * np.where(self._red, share, 1 - share))
        #: Galaxies in these cells, for each square degree.
        self.density = float(self._running[-1])

    def draw(self, count: int, rng: np.random.Generator) -> Galaxies:
        # Searching in order is far kinder to the cache.
        cell = rng.permutation(np.searchsorted(self._running, np.sort(rng.random(count)) * self.density))
        shell = self._shell[cell]
        z = self._z[shell] + rng.random(count) * np.diff(self._z)[shell]
        deviates = np.clip(rng.standard_normal((DEVIATES, count)), -WIDEST_DEVIATE, WIDEST_DEVIATE)
        return Galaxies(z, self._mass[cell] + self._mass_step * rng.random(count), self._red[cell], deviates)

    @property
    def cards(self) -> dict[str, tuple[str | float, str]]:
        return {
            "LOGMKNEE": (KNEE, "Schechter function: log10(M*/Msun)"),
            "ALPHA": (SLOPE, "Schechter function: low-mass slope"),
            "PHISTAR": (DENSITY, "[Mpc-3] Schechter function: normalisation"),
            "LOGMMIN": (MASSES[0], "lowest log10(M/Msun)"),
            "LOGMMAX": (MASSES[1], "highest log10(M/Msun)"),
            "ZMIN": (REDSHIFTS[0], "lowest redshift"),
            "ZMAX": (REDSHIFTS[1], "highest redshift"),
        }


def _grid() -> FloatArray:
    return np.arange(0, REDSHIFTS[1] + 3 * _STEP, _STEP)


def _look_up(table: FloatArray, z: FloatArray) -> FloatArray:
    """Linear interpolation on the even grid, several times faster than np.interp's search."""
    place = z / _STEP
    below = place.astype(np.intp)
    return np.asarray(table[below] + (place - below) * np.diff(table)[below])


@cache
def _modulus_excess() -> FloatArray:
    z = np.maximum(_grid(), 1e-9)
    return COSMOLOGY.modulus(z) - 5 * np.log10(z)


@cache
def _fluxes(band: str) -> list[FloatArray]:
    """The old and the young spectrum through a filter, on the grid of redshifts."""
    z = _grid()
    rest = np.geomspace(*FILTERS[band], 60) / (1 + z[:, None])
    return [
        (1 + z) * np.mean(10 ** (-0.4 * np.interp(rest, list(knots), list(knots.values()))), axis=1)
        for knots in (_OLD, _YOUNG)
    ]
