"""Recipes for the built-in masses that are learned from simulated stellar populations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from annotator.analysis.mock import mock_catalogue
from annotator.analysis.mock.filters import filter_set, instrument
from annotator.analysis.mock.galaxies import COSMOLOGY
from annotator.arrays import FloatArray
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formulas.learned import with_source
from annotator.link.surveys import survey
from annotator.training.mass import train_mass

#: In dex. With it, errors cover about 68% of the differences from four real catalogues' masses.
MODEL_ERROR = 0.125
#: In dex. Given exact masses, a formula spends itself on sharp ridges in the models that real galaxies lack.
MASS_BLUR = 0.15
COEFFICIENTS = 400
#: Mocks to several limits, from the survey's own, so that bright and nearby galaxies are well sampled too.
ROWS_BY_LIMIT = {0.5: 36_000, -1.5: 20_000, -4.0: 14_000}
#: Each galaxy's depths lie between these of the survey's, and each band's varies by so much besides.
SHALLOWEST, DEEPEST, BAND_DEPTH_SCATTER = -0.5, 2.0, 0.3
ZEROPOINT = 22.5


@dataclass(frozen=True)
class Recipe:
    title: str
    #: The first gives the filters, depths and limit that the recipe does not.
    presets: Sequence[str] = ()
    bands: Sequence[str] = ()
    #: speclite's names, or files in the folder of public data.
    filters: Sequence[str] = ()
    depths: Sequence[float] = ()
    limit: float | None = None
    tested: str = "The model has been compared with real masses only in other filters."


def training_table(recipe: Recipe, data: Path) -> tuple[dict[str, FloatArray], Sequence[str], str]:
    """Noisy fluxes with the true redshifts and masses; the bands; and the band that selects."""
    preset = next(iter(recipe.presets), None)
    filters = [data / name if "/" in name else name for name in recipe.filters]
    own = filter_set(preset, filters, recipe.bands)
    bands, limit = list(own.curves), recipe.limit or own.limit
    mocks = [
        mock_catalogue(
            rows, seed=seed, noise=False, limit=limit + shift, survey=preset, filters=filters, bands=bands
        )
        for seed, (shift, rows) in enumerate(ROWS_BY_LIMIT.items())
    ]
    true = {name: np.concatenate([mock[name] for mock in mocks]).astype(float) for name in mocks[0]}
    rng, count = np.random.default_rng(0), len(true["id"])
    table = {name: true[name] for name in ("z_true", "log_mstar_true")}
    deeper = rng.uniform(SHALLOWEST, DEEPEST, count)
    for band, depth in zip(bands, recipe.depths or own.depths, strict=True):
        error = _flux(depth + deeper + rng.normal(0, BAND_DEPTH_SCATTER, count)) / 5
        table |= {band: rng.normal(_flux(true[band]), error), f"{band}_err": error}
    detected = table[own.selection] > 3 * table[f"{own.selection}_err"]
    return {name: values[detected] for name, values in table.items()}, bands, own.selection


def _flux(magnitude: FloatArray) -> FloatArray:
    return 10 ** (0.4 * (ZEROPOINT - magnitude))


def simulated_mass(recipe: Recipe, data: Path) -> Formula:
    table, bands, reference = training_table(recipe, data)
    held_out = np.arange(len(table["z_true"])) % 6 == 0
    fitted, validation = ({name: v[rows] for name, v in table.items()} for rows in (~held_out, held_out))
    fitted["log_mstar_true"] = np.random.default_rng(1).normal(fitted["log_mstar_true"], MASS_BLUR)
    formula = train_mass(
        fitted,
        validation=validation,
        target="log_mstar_true",
        redshift="z_true",
        photometry=Photometry(
            bands=bands, flux="{band}", flux_err="{band}_err", zeropoint=ZEROPOINT, dereddened=True
        ),
        reference=reference,
        asinh="sdss" in recipe.presets,
        h0=COSMOLOGY.h0,
        omega_m=COSMOLOGY.omega_m,
        imf="chabrier",
        target_err=MODEL_ERROR,
        form="mixture",
        max_coefficients=COEFFICIENTS,
    )
    presets = [survey(name).with_bands(bands) for name in recipe.presets]
    return replace(
        with_source(formula, "simulated stellar populations"),
        photometry=(*presets, Photometry(bands=bands, mag_err="{band}_err")),
        redshift_column=None,
        about=_about(recipe, reference, recipe.limit or instrument(recipe.presets[0]).limit),
    )


def _about(recipe: Recipe, band: str, limit: float) -> dict[str, str]:
    return {
        "population": f"Galaxies of {recipe.title}, simulated to {band} = {limit:g} and at most z = 3.",
        "method": "It is fitted to simulated galaxies alone, and the scores are for those. They have "
        "Bruzual & Charlot (2003) stars with nebular emission and dust, and delayed histories with bursts "
        "and quenching. Masses are of stars and remnants, converted from a Kroupa IMF to Chabrier's.",
        "limits": f"{recipe.tested} The simulation has no active nuclei. Masses follow the light that the "
        "table's magnitudes hold.",
        "error": f"It holds {MODEL_ERROR} dex in quadrature for the faults of the simulation. That is set by "
        "the differences from four real catalogues' masses, and does not average down in a sample.",
        "credit": "Spectra: bagpipes (Carnall et al. 2018). Filters: "
        + ("lephare-photoz/lephare-data." if any("/" in name for name in recipe.filters) else "speclite."),
    }


def _each(pattern: str, bands: str) -> list[str]:
    return [pattern.format(band) for band in bands.split()]


_LEGACY = "The filters are those of the south (DECam), and the north's differ slightly."
SURVEYS = {
    "sdss-mass": Recipe(
        "SDSS", ["sdss-db", "sdss"], tested="It has been compared with real masses only for r < 17.8."
    ),
    "legacy-mass": Recipe(
        "the Legacy Surveys",
        ["legacy"],
        ["g", "r", "z", "w1", "w2"],
        tested=f"It has been compared with real masses only for r < 20.3. {_LEGACY}",
    ),
    "legacy-grz-mass": Recipe(
        "the Legacy Surveys without WISE",
        ["legacy"],
        ["g", "r", "z"],
        tested=f"It has been compared with real masses only for r < 20.3. {_LEGACY}",
    ),
    "des-mass": Recipe("DES", ["des"], tested="It has been compared with real masses only for z < 1.2."),
    "hsc-mass": Recipe("HSC", ["hsc"]),
    "cfhtls-mass": Recipe(
        "CFHTLS",
        bands=list("ugriz"),
        filters=_each("cfht_megacam-{}", "ustar g r i z"),
        depths=(25.2, 25.5, 25.0, 24.8, 23.9),
        limit=24.0,
    ),
    "kids-mass": Recipe(
        "KiDS and VIKING", ["kids"], filters=_each("filters/KiDSVIKING_aibn139_{}.res", "u g r i Z Y J H Ks")
    ),
    "panstarrs-mass": Recipe("Pan-STARRS1", ["panstarrs"]),
    "rubin-mass": Recipe(
        "Rubin's LSST",
        ["rubin", "dc2"],
        tested="The model has been compared with real masses only in other filters, and to i = 24. It "
        "scatters by 0.44 dex about the masses of the SCOTCH simulation, whose galaxies are mostly at z > 1.",
    ),
}
RECIPES = {name: partial(simulated_mass, recipe) for name, recipe in SURVEYS.items()}
