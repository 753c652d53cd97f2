"""--imf and --h0."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.io import fits
from astropy.table import Table
from planted import MASS, galaxies, true_mass

from annotator import InputError
from annotator.formula.model import MassScale

TABLE = galaxies(200)


def shift(formula=MASS, **conversion):
    converted, plain = formula.predict(TABLE, **conversion), formula.predict(TABLE)
    for name in ("log_mstar_err", "log_mstar_flag"):
        np.testing.assert_array_equal(converted[name], plain[name])
    return converted["log_mstar"] - plain["log_mstar"]


@pytest.mark.parametrize(
    ("own", "wanted", "dex"),
    [
        ("chabrier", "chabrier", 0.0),
        ("chabrier", "Salpeter", 0.218),
        ("chabrier", "kroupa", 0.040),
        # Kumar et al. (2025): Kennicutt masses are 0.81 of Chabrier ones.
        ("chabrier", "kennicutt", np.log10(0.81)),
        ("salpeter", "kroupa", -0.178),
    ],
)
def test_an_imf_shifts_every_mass_by_the_published_offset(own, wanted, dex):
    formula = replace(MASS, mass=replace(MASS.mass, imf=own))
    np.testing.assert_allclose(shift(formula, imf=wanted), dex, atol=0.002)


def test_h0_scales_masses_as_the_square_of_astropys_distance():
    own, wanted = (FlatLambdaCDM(h0, 0.3).luminosity_distance(TABLE["z_spec"]).value for h0 in (70, 100))
    np.testing.assert_allclose(shift(h0=100), 2 * np.log10(wanted / own), atol=5e-6)


@pytest.mark.parametrize(
    ("scale", "conversion", "cause"),
    [
        (MassScale(h0=70.0), {"imf": "kroupa"}, "IMF of this formula's masses is unknown"),
        (MassScale(imf="kroupa"), {"h0": 70}, "H0 of this formula's masses is unknown"),
        (MASS.mass, {"imf": "scalo"}, "unknown IMF"),
        (MASS.mass, {"h0": 0.7}, "km/s/Mpc"),
    ],
)
def test_a_conversion_without_both_ends_is_refused(scale, conversion, cause):
    with pytest.raises(InputError, match=cause):
        replace(MASS, mass=scale).predict(TABLE, **conversion)


def test_annotate_converts_both_and_its_header_states_the_new_scale(cli, tmp_path):
    source, formula, output = (tmp_path / name for name in ("in.fits", "mass.json", "out.fits"))
    Table(TABLE).write(source)
    MASS.save(formula)
    cli("annotate", source, "-f", formula, "-o", output, "--imf", "salpeter", "--h0", 67.4)
    rows, header = fits.getdata(output, header=True)
    expected = true_mass(TABLE, TABLE["z_spec"]) + 0.218 + 2 * np.log10(70 / 67.4)
    np.testing.assert_allclose(rows["log_mstar"], expected, atol=5e-6)
    assert (header["MSTARH0"], header["MSTARIMF"]) == (67.4, "salpeter")
