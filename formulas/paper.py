"""Recipes for the built-in formulas that are short enough to print in a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formulas.learned import BGS, SDSS_MAIN, SDSS_PRESETS, for_surveys, sed_mass_error, with_source
from annotator.link.surveys import survey
from annotator.training.mass import train_mass
from annotator.training.redshift import train_redshift

REDSHIFT_SIZE = 30
#: A mass needs room for its distance modulus, and is known less well than more coefficients would fit it.
MASS_SIZE = 12


@dataclass(frozen=True)
class Recipe:
    table: str
    photometry: Photometry
    presets: Sequence[Photometry]
    target: str
    reference: str
    about: Mapping[str, str]
    where: str | None = None
    #: For a mass: the column of redshifts, where the masses come from, and what they assume.
    redshift: str | None = None
    source: str = ""
    h0: float | None = None
    omega_m: float | None = None
    imf: str | None = None

    def __call__(self, data: Path) -> Formula:
        formula = for_surveys(self._trained(data), self.presets)
        error = {"error": _ERROR.format(formula.target_error)} if formula.target_error else {}
        return replace(formula, about={**self.about, **error})

    def _trained(self, data: Path) -> Formula:
        options: dict[str, Any] = {
            "target": self.target,
            "photometry": self.photometry,
            "reference": self.reference,
        }
        options |= {"asinh": self.photometry is SDSS_MAIN, "where": self.where}
        if self.redshift is None:
            return train_redshift(data / self.table, short=REDSHIFT_SIZE, **options)
        scale = {"h0": self.h0, "omega_m": self.omega_m, "imf": self.imf, "target_err": sed_mass_error(data)}
        formula = train_mass(data / self.table, redshift=self.redshift, short=MASS_SIZE, **scale, **options)
        return with_source(formula, self.source)


_SHORT = "It is short enough to print, and so less accurate than {}."
_ERROR = (
    "It holds {:g} dex in quadrature for the SED fits themselves: the measured difference between the masses "
    "of kcorrect and PROVABGS. The scores leave that out."
)
_WISE = "It needs W1 and W2. The northern and southern filters are not told apart."
_SDSS = Recipe(
    "mass/sdss_train.fits",
    SDSS_MAIN,
    SDSS_PRESETS,
    "Z",
    "r",
    {
        "population": "SDSS main sample, r < 17.8.",
        "limits": f"{_SHORT.format('sdss-main-z')} Fainter galaxies lie beyond its redshifts.",
        "credit": "Data: SDSS, from the sample in blanton144/kcorrect.",
    },
    # r < 18.5. The sample was cut on Petrosian magnitudes, and far fainter model magnitudes are no fair draw.
    where="MODELFLUX[2] > 39.81",
)
_LEGACY = Recipe(
    "mass/bgs.fits",
    BGS,
    [survey("legacy").with_bands(BGS.bands)],
    "Z",
    "r",
    {
        "population": "DESI bright galaxies, r < 20.3.",
        "limits": f"{_SHORT.format('legacy-bgs-z')} {_WISE}",
        "credit": "Data: the DESI Early Data Release with Legacy Surveys fluxes, from "
        "ValeriaTorresG/SimpleStellarMassModel.",
    },
)
_GRIZ = Photometry(bands="g,r,i,z")
_DES = Recipe(
    "redshift/des_train.fits",
    replace(_GRIZ, dereddened=True),
    [survey("des").with_bands(_GRIZ.bands)],
    "z_spec",
    "i",
    {
        "population": "GAMA, VIPERS and deep fields, i < 24.",
        "limits": "It is short enough to print, at some cost in accuracy. VIPERS was selected for z > 0.5, "
        "so faint galaxies at lower redshift are under-represented. Most of the deep fields' magnitudes "
        "were not dereddened.",
        "credit": "Data: DES DR2 with GAMA, VIPERS, VVDS, ACES and OzDES redshifts, from "
        "iagolops/IC_Photo-z.",
    },
)


def _mass(recipe: Recipe, about: Mapping[str, str], **changes: Any) -> Recipe:
    return replace(recipe, about={**recipe.about, **about}, **changes)


RECIPES = {
    "sdss-z-paper": _SDSS,
    "sdss-mass-paper": _mass(
        _SDSS,
        {
            "limits": f"{_SHORT.format('sdss-main-mass')} It imitates kcorrect 5.1.9, whose masses were "
            f"fitted to these same fluxes.",
            "credit": f"{_SDSS.about['credit']} Masses: kcorrect (Blanton & Roweis 2007).",
        },
        target="LOGMASS",
        redshift="Z",
        source="kcorrect",
        h0=67.66,
        omega_m=0.31,
        imf="chabrier",
    ),
    "legacy-z-paper": _LEGACY,
    "legacy-mass-paper": _mass(
        _LEGACY,
        {
            "limits": f"{_SHORT.format('legacy-bgs-mass')} {_WISE} The table states no IMF or cosmology.",
            "credit": f"{_LEGACY.about['credit']} Masses: PROVABGS (Hahn et al.).",
        },
        target="PROVABGS_LOGMSTAR_BF",
        redshift="Z",
        source="PROVABGS",
    ),
    "des-z-paper": _DES,
    "des-mass-paper": _mass(
        _DES,
        {
            "population": "DES transients' hosts, z < 1.2.",
            "limits": "Hosts of transients are no fair draw from a catalogue, and some are AGN. Their masses "
            "were probably fitted to these same bands, with no stated IMF or cosmology.",
            "credit": "Data: des-science/DES-SN5YR (Wiseman et al. 2020).",
        },
        table="mass/des_hosts_train.fits",
        photometry=_GRIZ,
        target="logmass",
        redshift="z_spec",
        source="SED fits",
    ),
}
