"""What galaxies of each mass and redshift are like: their numbers, histories, metals and dust.

One model serves all surveys. docs/simulated-masses.md says how its numbers were chosen.
"""

import math
from dataclasses import dataclass

import numpy as np

from annotator.analysis.mock.galaxies import COSMOLOGY
from annotator.arrays import FloatArray

MASSES = (6.0, 12.4)
REDSHIFTS = (0.002, 3.0)
#: A double Schechter function: log10 M*, and each part's slope and phi* in Mpc⁻³ at z = 0.
KNEE, PARTS = 10.8, ((-0.6, 2.9e-3), (-1.45, 0.6e-3))
#: Numbers fall by so many dex for each unit of redshift.
THINNING = 0.4
#: The times before observation at which a history is given, in Gyr.
LOOKBACK = np.geomspace(0.001, 13.5, 240)
#: The rate wanders about its smooth course, by one factor in each of these last spans, in Gyr.
RECENT, EARLIER = 0.1, 1.0
_HUBBLE_TIME = 977.8 / COSMOLOGY.h0  # Gyr


@dataclass(frozen=True)
class Relation:
    """A normal distribution, whose mean is linear in log M - 10 and in ln(1 + z)."""

    mean: float
    per_dex: float = 0.0
    per_expansion: float = 0.0
    scatter: float = 0.0

    def draw(self, log_mass: FloatArray, z: FloatArray, rng: np.random.Generator) -> FloatArray:
        # The relations flatten among dwarfs and among the giants.
        trend = self.per_dex * (np.clip(log_mass, 8.0, 11.3) - 10) + self.per_expansion * np.log1p(z)
        return np.asarray(self.mean + trend + self.scatter * rng.standard_normal(len(z)).clip(-3, 3))


RELATIONS = {
    # The logit of the share of the universe's age for which the galaxy has formed stars.
    "age": Relation(3.78, 0.11, -0.98, 0.6),
    # log10 of tau over that age, in a rate of t exp(-t / tau).
    "tau": Relation(-0.84, -0.14, 0.33, 0.1),
    # Where this is positive the galaxy has been quenched, and the larger the longer ago.
    "quenching": Relation(-0.31, 0.76, -0.67, 1.32),
    # log10 of the share of the rate that outlasts quenching.
    "residue": Relation(-2.64, 0.0, 0.0, 0.6),
    # log10 of the factors on the rate.
    "recent": Relation(0.23, 0.08, 0.24, 0.18),
    "earlier": Relation(0.51, -0.18, 0.25, 0.45),
    # log10 Z / Zsun.
    "metals": Relation(-0.65, 0.46, -0.28, 0.21),
    # log10 A_V while stars form, and of the share of that which is left long after quenching.
    "dust": Relation(-0.17, 0.22, 0.13, 0.22),
    "dust_left": Relation(-0.3, 0.0, -0.2, 0.2),
    # The attenuation goes as wavelength to minus this power.
    "dust_slope": Relation(0.82, -0.03, -0.09, 0.1),
    # log10 of the percentage of dust in polycyclic aromatic hydrocarbons, which shine at 3.3 µm.
    "pah": Relation(-0.3, 0.2, 0.0, 0.2),
}


@dataclass(frozen=True)
class Models:
    """One row for each model galaxy."""

    #: The rate of star formation at each of LOOKBACK, in any unit.
    history: FloatArray
    metallicity: FloatArray
    attenuation: FloatArray
    dust_slope: FloatArray
    pah: FloatArray


def mass_function(log_mass: FloatArray) -> FloatArray:
    """Galaxies in each Mpc³ and dex, at z = 0."""
    x = 10 ** (log_mass - KNEE)
    return np.asarray(math.log(10) * np.exp(-x) * sum(phi * x ** (1 + slope) for slope, phi in PARTS))


def cosmic_age(z: FloatArray) -> FloatArray:
    """In Gyr."""
    vacuum = 1 - COSMOLOGY.omega_m
    growth = np.arcsinh(np.sqrt(vacuum / COSMOLOGY.omega_m / (1 + z) ** 3))
    return np.asarray(2 / 3 * _HUBBLE_TIME / math.sqrt(vacuum) * growth)


def draw_models(log_mass: FloatArray, z: FloatArray, rng: np.random.Generator) -> Models:
    drawn = {name: relation.draw(log_mass, z, rng) for name, relation in RELATIONS.items()}
    age = cosmic_age(z) / (1 + np.exp(-drawn["age"]))
    quenched = np.tanh(np.maximum(drawn["quenching"], 0))

    # Times are in units of the galaxy's age. Quenching takes 4% of it, and comes in its last 70%.
    time = np.maximum(1 - LOOKBACK / age[:, None], 0)
    since_quenching = np.maximum(time - 1 + 0.7 * quenched[:, None], 0)
    history = time * np.exp(-time / 10 ** drawn["tau"][:, None])
    history *= np.maximum(np.exp(-since_quenching / 0.04), 10 ** np.minimum(drawn["residue"], 0)[:, None])
    history[:, LOOKBACK < RECENT] *= 10 ** drawn["recent"][:, None]
    history[:, LOOKBACK < EARLIER] *= 10 ** drawn["earlier"][:, None]
    return Models(
        history=history,
        metallicity=np.clip(10 ** drawn["metals"], 0.02, 2.5),
        attenuation=np.minimum(10 ** (drawn["dust"] + drawn["dust_left"] * np.tanh(3 * quenched)), 4.0),
        dust_slope=np.clip(drawn["dust_slope"], 0.3, 1.6),
        pah=np.clip(10 ** drawn["pah"], 0.5, 4.5),
    )
