"""Recipes for the built-in formulas that are fitted to public catalogues."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from annotator.analysis.evaluation.scoring import evaluate
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formula.quantity import REDSHIFT
from annotator.link.surveys import survey
from annotator.science.metrics import COVERAGE
from annotator.training.forms.gaz import fit_given_terms
from annotator.training.frame import colours, observed_frame, start_frame
from annotator.training.mass import train_mass
from annotator.training.options import TrainOptions
from annotator.training.redshift import fit_redshift, read_redshift_sample, redshift_limits, train_redshift
from annotator.training.rounding import significant

UGRIZ = "u,g,r,i,z"
SDSS_PRESETS = (survey("sdss-db"), survey("sdss"))
#: The table has only galaxies, and no column for the preset's cut.
SDSS_MAIN = replace(survey("sdss"), survey=None, galaxies=None)
BGS = Photometry(
    bands="g,r,z,w1,w2", flux="FLUX_{band}_DERED", zeropoint=22.5, dereddened=True, aperture="model"
)
#: A mass's derivative in redshift is run and exported too, which more than doubles its cost.
MASS_COEFFICIENTS = 900
#: The appendix of Hogan et al. (2015).
GAZ_TERMS = ",u,g,r,z,gr,rr,ggg,ggi,gii,rri,rrz,iii,uizz,rzzz,zzzz,uuurz,uugzz,gggrz,izzzz"


def for_surveys(formula: Formula, presets: Sequence[Photometry]) -> Formula:
    """With the presets tried first, and the training table's own columns last."""
    bindings = (*presets, *formula.photometry)
    return replace(formula, photometry=bindings, aperture=formula.aperture or presets[0].aperture)


@cache
def sed_mass_error(data: Path) -> float:
    """The uncertainty of a mass from SED fitting: how far kcorrect and PROVABGS disagree, offset included.

    No table has both. So kcorrect is imitated in g, r and z, and applied to DESI galaxies with r < 17.8.
    """
    photometry = SDSS_MAIN.with_bands(["g", "r", "z"]).without_errors()
    imitation = train_mass(
        data / "mass/sdss_train.fits", target="LOGMASS", redshift="Z", photometry=photometry, terms=20
    )
    bright = f"FLUX_R_DERED > {_flux(17.8)}"
    rows = evaluate(
        data / "mass/bgs.fits", imitation, target="PROVABGS_LOGMSTAR_BF", photometry=BGS, where=bright
    ).scored
    return significant(np.quantile(np.abs(rows["estimate"] - rows["truth"]), COVERAGE), 2)


def gaz_2slaq(data: Path) -> Formula:
    # The sample's colour cuts are sharp in these columns, and were made on dereddened model magnitudes.
    photometry = Photometry(bands=UGRIZ, mag_err="{band}_err", dereddened=True, aperture="model")
    options = TrainOptions(
        target="z_spec",
        photometry=photometry,
        asinh=True,
        validation=data / "redshift/2slaq_valid.fits",
    )
    sample = read_redshift_sample(data / "redshift/2slaq_train.fits", options)
    terms = [tuple(sorted(map("ugriz".index, term))) for term in GAZ_TERMS.split(",")]
    frame, limits = observed_frame(sample, REDSHIFT), redshift_limits(sample)
    return for_surveys(fit_given_terms(sample, frame, options.generator(), limits, terms), SDSS_PRESETS)


def _flux(magnitude: float) -> float:
    """In nanomaggies."""
    return float(round(10 ** (0.4 * (22.5 - magnitude)), 2))


def sdss_main_z(data: Path) -> Formula:
    # The sample was cut on Petrosian magnitudes. The few far fainter model magnitudes are no fair draw.
    where = f"MODELFLUX[2] > {_flux(18.5)}"
    formula = train_redshift(
        data / "mass/sdss_train.fits",
        target="Z",
        photometry=SDSS_MAIN,
        asinh=True,
        reference="r",
        where=where,
    )
    return for_surveys(formula, SDSS_PRESETS)


def sdss_main_mass(data: Path) -> Formula:
    table = data / "mass/sdss_train.fits"
    # The masses were fitted in the cosmology of Planck 2018.
    formula = train_mass(
        table,
        target="LOGMASS",
        redshift="Z",
        photometry=SDSS_MAIN,
        asinh=True,
        h0=67.66,
        omega_m=0.31,
        imf="chabrier",
        target_err=sed_mass_error(data),
        max_coefficients=MASS_COEFFICIENTS,
    )
    return for_surveys(with_source(formula, "kcorrect fits to SDSS model fluxes"), SDSS_PRESETS)


def sdss_boss_z(data: Path) -> Formula:
    """From colours alone: the table's magnitudes are about one fainter than model magnitudes."""
    photometry = Photometry(bands=UGRIZ, mag="MAG_{band}", mag_err="MAGERR_{band}")
    options = TrainOptions(target="Z", photometry=photometry, asinh=True)
    sample = read_redshift_sample(data / "redshift/boss_train.fits", options)
    frame = start_frame(sample, REDSHIFT).with_variables(sample, {"m_i": "mag_i"}, held=False)
    frame = replace(frame, variables=()).with_variables(sample, colours(sample.bands))
    frame = frame.with_ellipsoid(sample, frame.variables).limited(options)
    formula = fit_redshift(sample, frame, options, options.generator())
    return replace(for_surveys(formula, SDSS_PRESETS), aperture=None)


def legacy_bgs_z(data: Path) -> Formula:
    formula = train_redshift(data / "mass/bgs.fits", target="Z", photometry=BGS)
    return for_surveys(formula, [survey("legacy").with_bands(BGS.bands)])


def legacy_bgs_mass(data: Path) -> Formula:
    formula = train_mass(
        data / "mass/bgs.fits",
        target="PROVABGS_LOGMSTAR_BF",
        redshift="Z",
        photometry=BGS,
        target_err=sed_mass_error(data),
        max_coefficients=MASS_COEFFICIENTS,
    )
    return for_surveys(with_source(formula, "PROVABGS best fits"), [survey("legacy").with_bands(BGS.bands)])


def lsst_dc2_z(data: Path, **options: Any) -> Formula:
    table = data / "redshift/dc2_train.fits"
    formula = train_redshift(table, target="redshift", photometry=survey("dc2"), **options)
    return replace(for_surveys(formula, [survey("rubin")]), aperture=None)


def with_source(formula: Formula, source: str) -> Formula:
    assert formula.mass is not None
    return replace(formula, mass=replace(formula.mass, source=source))


RECIPES = {
    "gaz-2slaq": gaz_2slaq,
    "sdss-main-z": sdss_main_z,
    "sdss-main-mass": sdss_main_mass,
    "sdss-boss-z": sdss_boss_z,
    "legacy-bgs-z": legacy_bgs_z,
    "legacy-bgs-mass": legacy_bgs_mass,
    "lsst-dc2-z": lsst_dc2_z,
    "lsst-dc2-z-short": partial(lsst_dc2_z, compact=True),
}
