"""Distances and volumes in a flat ΛCDM cosmology."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from annotator.arrays import FloatArray
from annotator.errors import InputError

LIGHT_SPEED = 299792.458  # km/s
WHOLE_SKY = 4 * math.pi * math.degrees(1) ** 2  # square degrees


def mean_inverse_expansion(z: ArrayLike, omega_m: float) -> FloatArray:
    """The comoving distance over c z / H0."""
    nodes, weights = np.polynomial.legendre.leggauss(48)
    along = 1 + np.multiply.outer(z, nodes + 1) / 2
    return np.asarray((omega_m * along**3 + 1 - omega_m) ** -0.5 @ weights / 2)


@dataclass(frozen=True)
class Cosmology:
    """Each value costs an integral: for many galaxies, interpolate on a grid."""

    h0: float
    omega_m: float

    def distance(self, z: ArrayLike) -> FloatArray:
        """Comoving, in Mpc."""
        return LIGHT_SPEED / self.h0 * np.asarray(z) * mean_inverse_expansion(z, self.omega_m)

    def modulus(self, z: ArrayLike) -> FloatArray:
        return np.asarray(5 * np.log10(self.distance(z) * np.add(z, 1)) + 25)

    def volume(self, z: ArrayLike) -> FloatArray:
        """The comoving volume out to z, in Mpc³ for each square degree."""
        return 4 * math.pi / 3 / WHOLE_SKY * self.distance(z) ** 3


def check_cosmology(h0: float | None, omega_m: float | None = None) -> None:
    if h0 is not None and not 20 <= h0 <= 200:
        raise InputError(f"H0 {h0:g} is not a Hubble constant: --h0 is in km/s/Mpc, such as 70.")
    if omega_m is not None and not 0.05 <= omega_m <= 1:
        raise InputError(f"Omega_m {omega_m:g} is not a matter density: --omega-m lies between 0.05 and 1.")
