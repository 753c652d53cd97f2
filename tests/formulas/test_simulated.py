"""The built-in masses from simulated stellar populations."""

import numpy as np
import pytest
from astropy.table import Table

from annotator import Photometry, annotate, load
from annotator.formulas.simulated import SURVEYS
from benchmarks.simulated_mass import measure


@pytest.mark.parametrize(
    ("catalogue", "most"), [("DES hosts griz", 0.15), ("SDSS ugriz", 0.06), ("BGS grz W1 W2", 0.16)]
)
def test_they_agree_with_real_catalogues(data, catalogue, most):
    given, offset, nmad, covered = measure(data, catalogue, develop=False)
    assert given > 0.99 and abs(offset) < 0.2 and nmad <= most and 0.55 < covered < 0.85


@pytest.mark.parametrize("name", SURVEYS)
def test_each_gives_a_red_galaxy_the_mass_of_its_light(name):
    # A passive galaxy at z = 0.1 with M_r = -21.4 and M/L = 3 has log M = 10.9.
    light = {"u": 19.9, "g": 18.0, "r": 17.0, "i": 16.6, "z": 16.3, "y": 16.15, "j": 15.95, "h": 15.7}
    light |= {"ks": 15.7, "w1": 16.5, "w2": 17.1}
    formula = load(name)
    table = {band: [light[band.lower()]] for band in formula.band_names} | {"zs": [0.1]}
    photometry = Photometry(bands=formula.band_names, mag="{band}", dereddened=True)
    mass, error, flag = formula.predict(table, photometry=photometry, redshift="zs").values()
    assert mass[0] == pytest.approx(10.9, abs=0.2) and 0.125 < error[0] < 0.25 and flag[0] == 0


@pytest.mark.parametrize(
    ("survey", "sample", "band", "limit"),
    [
        ("sdss", "sdss17", "r", 21.5),
        ("des", "des", "i", 23.5),
        ("hsc", "hsc", "i", 24),
        ("cfhtls", "cfhtls", "i", 24),
    ],
)
def test_real_galaxies_get_a_mass_at_their_photometric_redshifts(data, survey, sample, band, limit):
    table = Table.read(data / f"redshift/{sample}_train.fits")[::5]
    table = table[(table[band] < limit) & (table["class"] == "GALAXY" if survey == "sdss" else True)]
    photometry = Photometry(bands=load(f"{survey}-mass").band_names, mag="{band}", dereddened=True)
    found = annotate(table, [f"{survey}-z", f"{survey}-mass"], photometry=photometry)
    assert np.isfinite(np.ma.filled(found["log_mstar"], np.nan)).mean() > 0.97


def test_a_negative_wise_flux_still_gives_a_mass():
    fluxes = {"g": 0.9, "r": 1.5, "z": 2.0, "w1": -0.3, "w2": -1.0}
    table = {f"flux_{band}": [flux] for band, flux in fluxes.items()}
    table |= {f"flux_ivar_{band}": [2.0 if "w" in band else 200.0] for band in fluxes}
    table |= {f"mw_transmission_{band}": [1.0] for band in fluxes} | {"type": ["REX"], "zs": [0.3]}
    with_wise, without = (
        load(name).predict(table, redshift="zs")["log_mstar"][0]
        for name in ("legacy-mass", "legacy-grz-mass")
    )
    assert without - 0.6 < with_wise <= without
