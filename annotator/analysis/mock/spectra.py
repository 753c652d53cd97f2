"""The spectra of model galaxies, from bagpipes (Carnall et al. 2018), and their magnitudes."""

import contextlib
import io
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from annotator.analysis.mock.filters import Curve
from annotator.analysis.mock.population import LOOKBACK, Models
from annotator.arrays import FloatArray
from annotator.errors import InputError, needs_extra
from annotator.science.cosmology import LIGHT_SPEED
from annotator.science.mass_scale import TO_CHABRIER

#: In Å, at rest: in steps of 0.5% where stars shine, and coarser where only the dust's energy matters.
WAVELENGTHS = np.concatenate(
    [
        np.geomspace(100, 800, 40, endpoint=False),
        np.geomspace(800, 6e4, 860, endpoint=False),
        np.geomspace(6e4, 1e7, 150),
    ]
)
#: Stars younger than 10 Myr lie behind so many times the dust, and ionise gas with this log U.
BIRTH_CLOUD, IONISATION = 2.0, -3.0
_TEN_PARSECS = 3.0857e19  # cm
_AB_ZERO = 3.631e-20  # erg/s/cm²/Hz


def components(models: Models, row: int) -> dict[str, Any]:
    """One model as bagpipes describes it, at rest."""
    history = np.column_stack([LOOKBACK * 1e9, models.history[row]])
    return {
        "redshift": 0.0,
        "custom": {"history": history, "massformed": 0.0, "metallicity": models.metallicity[row]},
        "nebular": {"logU": IONISATION},
        "dust": {
            "type": "CF00",
            "Av": models.attenuation[row],
            "n": models.dust_slope[row],
            "eta": BIRTH_CLOUD,
            "qpah": models.pah[row],
        },
    }


@cache
def _galaxy() -> Any:
    # Importing bagpipes prints notes on fitting and plotting, neither of which is used.
    with needs_extra("simulate", "simulating stellar populations"), contextlib.redirect_stdout(io.StringIO()):
        try:
            import bagpipes
        except PermissionError as error:
            raise InputError(
                f"bagpipes must write {error.filename} when it is first used: "
                'run python -c "import bagpipes" once as the user who installed it.'
            ) from error

    class Galaxy(bagpipes.model_galaxy):
        def _get_wavelength_sampling(self) -> FloatArray:
            return WAVELENGTHS

        def _calculate_uvj_mags(self) -> None:
            """They are not needed."""

    ones = np.ones(1)
    return Galaxy(components(Models(np.ones((1, len(LOOKBACK))), ones, ones, ones, ones), 0))


def synthesise(models: Models) -> tuple[FloatArray, FloatArray]:
    """Each model's spectrum in erg/s/Å and its log10 rate of star formation over 100 Myr, in Msun/yr.

    Both are for one solar mass of stars and remnants, with a Chabrier IMF where bagpipes has Kroupa's.
    """
    galaxy, count = _galaxy(), len(models.history)
    spectra, rates = np.empty((count, len(WAVELENGTHS))), np.empty(count)
    for row in range(count):
        galaxy.update(components(models, row))
        spectra[row] = galaxy.spectrum_full / 10 ** (galaxy.sfh.stellar_mass + TO_CHABRIER["kroupa"])
        rates[row] = galaxy.sfh.ssfr
    return spectra, rates


def magnitudes(spectra: FloatArray, curves: Sequence[Curve], redshifts: FloatArray) -> FloatArray:
    """AB magnitudes less the distance modulus, by spectrum, redshift and filter."""
    edges = np.concatenate([WAVELENGTHS[:1], np.sqrt(WAVELENGTHS[1:] * WAVELENGTHS[:-1]), WAVELENGTHS[-1:]])
    to_ab = WAVELENGTHS**2 / (LIGHT_SPEED * 1e13 * 4 * math.pi * _TEN_PARSECS**2 * _AB_ZERO)
    weights = [
        np.diff(curve.share_below(edges * (1 + z))) * to_ab * (1 + z) * _galaxy().igm.trans(z)
        for z in redshifts
        for curve in curves
    ]
    # No light is left below the Lyman limit.
    fluxes = np.maximum(spectra @ np.transpose(weights), 1e-12)
    return -2.5 * np.log10(fluxes).reshape(len(spectra), len(redshifts), len(curves))
