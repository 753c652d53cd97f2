"""The distance modulus of a flat ΛCDM cosmology, as a closed form."""

import numpy as np

from annotator.errors import InputError
from annotator.formula.expression import Expr, apply
from annotator.formula.steps import fill
from annotator.science.cosmology import LIGHT_SPEED, mean_inverse_expansion
from annotator.training.rounding import significant

TOLERANCE = 0.0005  # mag


def distance_modulus(z: Expr, highest: float, h0: float, omega_m: float) -> Expr:
    """DM = 5 log10(z (1 + z) / P(z)) + constant, with the shortest polynomial P that is close enough."""
    grid = np.linspace(0, highest, 200)
    shape = 1 / mean_inverse_expansion(grid, omega_m)
    for degree in range(1, 16):
        fitted = np.polynomial.Polynomial.fit(grid, shape, degree, w=1 / shape).convert().coef
        for digits in (5, 8, 12):
            values = [significant(value, digits) for value in np.real(fitted).tolist()]
            if np.abs(5 * np.log10(np.abs(np.polyval(values[::-1], grid)) / shape)).max() < TOLERANCE:
                polynomial: Expr = values[-1]
                for value in values[-2::-1]:
                    polynomial = apply("+", value, apply("*", z, polynomial))
                constant = round(float(5 * np.log10(LIGHT_SPEED / h0) + 25), 4)
                return fill("constant + 5 * log10(z * (1 + z) / p)", constant=constant, z=z, p=polynomial)
    raise InputError(
        f"no short form gives distances up to z = {highest:g}: limit the redshifts with --where."
    )
