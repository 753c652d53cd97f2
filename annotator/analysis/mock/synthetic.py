"""A light cone of galaxies with the spectra of stellar populations.

Redshift and mass are divided into cells. Each cell gets model spectra in proportion to the galaxies that a
survey will see in it, and each spectrum serves for several galaxies of nearby redshift and mass.
"""

from dataclasses import dataclass, replace

import numpy as np

from annotator.analysis.mock import population
from annotator.analysis.mock.filters import FilterSet
from annotator.analysis.mock.galaxies import COSMOLOGY, WIDEST_DEVIATE
from annotator.analysis.mock.spectra import magnitudes, synthesise
from annotator.arrays import Array, FloatArray

SHELLS, MASS_BINS = 32, 32
#: Magnitudes are computed at so many steps across a shell, and interpolated between.
STEPS = 8
GALAXIES_PER_MODEL, MOST_MODELS, FEWEST_IN_CELL = 8, 20_000, 2
#: The absolute magnitude of a typical solar mass of stars, its spread, and the brightest.
TYPICAL, SPREAD, BRIGHTEST = 4.8, 0.7, 1.5
#: In magnitudes, what the models lack in each band. Beyond this wavelength in Å, that includes hot dust.
SCATTER, INFRARED_SCATTER, INFRARED = 0.04, 0.15, 25_000

_LOG_Z = np.linspace(np.log1p(population.REDSHIFTS[0]), np.log1p(population.REDSHIFTS[1]), SHELLS * STEPS + 1)
_Z, _MASS = np.expm1(_LOG_Z), np.linspace(*population.MASSES, MASS_BINS * STEPS + 1)


class SyntheticLightcone:
    def __init__(self, filters: FilterSet, faintest: float, rows: int, rng: np.random.Generator) -> None:
        self.bands, self.selection = list(filters.curves), filters.selection
        curves = list(filters.curves.values())
        self.scatter = [INFRARED_SCATTER if curve.middle > INFRARED else SCATTER for curve in curves]
        self._modulus_excess = COSMOLOGY.modulus(_Z) - 5 * np.log10(_Z)
        # Running counts for each square degree, whose product is the number of galaxies in a cell.
        thinning = 10 ** (-population.THINNING * _middles(_Z))
        self._volume = np.append(0, np.cumsum(np.diff(COSMOLOGY.volume(_Z)) * thinning))
        self._number = np.append(0, np.cumsum(np.diff(_MASS) * population.mass_function(_middles(_MASS))))
        counts = np.outer(np.diff(self._volume[::STEPS]), np.diff(self._number[::STEPS]))

        models = self._models_by_cell(counts, faintest, rows)
        self._shell, self._bin = (
            np.repeat(index.ravel(), models.ravel()) for index in np.indices(counts.shape)
        )
        observed, rest, rates = [], [], []
        for shell in np.unique(self._shell):
            log_mass = self._masses(self._bin[self._shell == shell], rng)
            z = _Z[shell * STEPS : (shell + 1) * STEPS + 1]
            # At the shell's far side, so that no star is older than the universe.
            spectra, rate = synthesise(population.draw_models(log_mass, np.full(len(log_mass), z[-1]), rng))
            observed.append(magnitudes(spectra, curves, z))
            rest.append(magnitudes(spectra, curves, np.zeros(1))[:, 0])
            rates.append(rate)
        #: For one solar mass of each model.
        self.observed, self.rest, self.log_rate = map(np.concatenate, (observed, rest, rates))

        place = self.bands.index(self.selection)
        brightest = self.observed[:, :, place].min(1) - WIDEST_DEVIATE * self.scatter[place]
        brightest += self.modulus(_Z[self._shell * STEPS]) - 2.5 * _MASS[(self._bin + 1) * STEPS]
        cell = self._shell, self._bin
        self._running = np.cumsum(counts[cell] / models[cell] * (brightest < faintest))
        self.density = float(self._running[-1])

    def _models_by_cell(self, counts: FloatArray, faintest: float, rows: int) -> Array:
        # The absolute magnitude that a solar mass needs if the cell's galaxies are to be seen.
        needed = faintest - self.modulus(_Z[STEPS // 2 :: STEPS])[:, None] + 2.5 * _MASS[STEPS // 2 :: STEPS]
        seen = counts / (1 + np.exp((TYPICAL - needed) / SPREAD)) * (needed > BRIGHTEST)
        models = np.ceil(min(rows / GALAXIES_PER_MODEL, MOST_MODELS) * seen / seen.sum())
        return np.asarray(np.maximum(models, FEWEST_IN_CELL) * (seen > 0), int)

    def modulus(self, z: FloatArray) -> FloatArray:
        return np.asarray(5 * np.log10(z) + np.interp(z, _Z, self._modulus_excess))

    def _masses(self, bins: Array, rng: np.random.Generator) -> FloatArray:
        return _within(bins, self._number, _MASS, rng)

    def draw(self, count: int, rng: np.random.Generator) -> "SyntheticGalaxies":
        model = np.searchsorted(self._running, rng.random(count) * self.density, "right")
        shell = self._shell[model]
        # Nearby, the volume grows as z³.
        z = np.cbrt(_within(shell, self._volume, _Z**3, rng))
        step = (np.log1p(z) - _LOG_Z[shell * STEPS]) / (_LOG_Z[1] - _LOG_Z[0])
        deviates = rng.standard_normal((count, len(self.bands))).clip(-WIDEST_DEVIATE, WIDEST_DEVIATE)
        return SyntheticGalaxies(self, model, z, step, self._masses(self._bin[model], rng), deviates)

    @property
    def cards(self) -> dict[str, tuple[str | float, str]]:
        return {
            "SPECTRA": ("bagpipes", "Bruzual & Charlot (2003) stars, with gas and dust"),
            "NMODELS": (len(self.rest), "distinct spectra"),
            "IMF": ("chabrier", "of masses and rates of star formation"),
            "LOGMMIN": (population.MASSES[0], "lowest log10(M/Msun)"),
            "LOGMMAX": (population.MASSES[1], "highest log10(M/Msun)"),
            "ZMIN": (population.REDSHIFTS[0], "lowest redshift"),
            "ZMAX": (population.REDSHIFTS[1], "highest redshift"),
        }


@dataclass(frozen=True)
class SyntheticGalaxies:
    cone: SyntheticLightcone
    model: Array
    z: FloatArray
    #: The place of z among the steps of its shell.
    step: FloatArray
    log_mass: FloatArray
    deviates: FloatArray

    def take(self, rows: Array) -> "SyntheticGalaxies":
        names = "model", "z", "step", "log_mass", "deviates"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def magnitude(self, band: str) -> FloatArray:
        """Apparent, without noise."""
        place, below = self.cone.bands.index(band), np.clip(self.step.astype(int), 0, STEPS - 1)
        near, far = (self.cone.observed[self.model, below + side, place] for side in (0, 1))
        own = near + (self.step - below) * (far - near) + self.cone.scatter[place] * self.deviates[:, place]
        return np.asarray(own - 2.5 * self.log_mass + self.cone.modulus(self.z))

    def truth(self) -> dict[str, Array]:
        cone = self.cone
        rest = dict(zip(cone.bands, cone.rest[self.model].T - 2.5 * self.log_mass, strict=True))
        correction = self.magnitude(cone.selection) - cone.modulus(self.z) - rest[cone.selection]
        return {
            "z_true": self.z,
            "log_mstar_true": self.log_mass,
            "log_sfr_true": self.log_mass + cone.log_rate[self.model],
            **{f"abs_{band}_true": values for band, values in rest.items()},
            f"kcorr_{cone.selection}": correction,
        }


def _middles(edges: FloatArray) -> FloatArray:
    return (edges[1:] + edges[:-1]) / 2


def _within(cells: Array, running: FloatArray, values: FloatArray, rng: np.random.Generator) -> FloatArray:
    """A random value in each cell, from the distribution with these running counts."""
    low, high = running[cells * STEPS], running[(cells + 1) * STEPS]
    return np.asarray(np.interp(low + rng.random(len(cells)) * (high - low), running, values))
