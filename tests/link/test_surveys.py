from dataclasses import replace

import numpy as np
import planted
import pytest
from astropy.io import fits
from astropy.table import Table

from annotator import Formula, InputError, Photometry, load, survey
from annotator.formula.expression import parse
from annotator.formula.model import Band
from annotator.formula.photometry import SDSS_SOFTENING
from annotator.formula.steps import Step
from annotator.link.surveys import presets

PHOTO_OBJ = "survey_files/photoObj-001000-1-0100.fits"


def magnitude_of(band, softening=None, photometry=()):
    """A formula whose "redshift" is a tenth of one band's dereddened magnitude."""
    steps = (Step("value", parse(f"0.1 * mag_{band}")), Step("error", 0.1))
    return replace(
        planted.REDSHIFT,
        bands=(Band(band, softening=softening),),
        reference=band,
        steps=steps,
        photometry=photometry,
    )


def magnitudes(table, photometry, band, softening=None):
    return 10 * magnitude_of(band, softening).predict(table, photometry=photometry)["z_phot"].astype(float)


@pytest.mark.parametrize(("index", "band"), list(enumerate("ugriz")))
def test_sdss_fluxes_and_magnitudes_feed_both_systems(data, index, band):
    rows = fits.getdata(data / PHOTO_OBJ)
    flux, asinh, dust = (
        rows[name][:, index].astype(float) for name in ("MODELFLUX", "MODELMAG", "EXTINCTION")
    )
    ordinary = 22.5 - 2.5 * np.log10(np.where(flux > 0, flux, np.nan))
    download = {f"modelMag_{band}": asinh, f"extinction_{band}": dust}
    for table, name in ((data / PHOTO_OBJ, "sdss"), (download, "sdss-db")):
        photometry = replace(survey(name), galaxies=None)
        found = magnitudes(table, photometry, band, SDSS_SOFTENING[band])
        np.testing.assert_allclose(found, np.where(asinh > 0, asinh - dust, np.nan), atol=2e-4)
        np.testing.assert_allclose(magnitudes(table, photometry, band), ordinary - dust, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "file", "column", "star", "count"),
    [
        ("sdss", PHOTO_OBJ, "OBJC_TYPE", 6, 11),
        ("legacy", "survey_files/sweep-310m005-320p000.fits", "TYPE", "PSF", 4),
        ("legacy", "survey_files/tractor-3301m002.fits", "TYPE", "PSF", 1),
    ],
)
def test_stars_get_no_value(data, name, file, column, star, count):
    kinds = np.array(fits.getdata(data / file)[column].tolist(), object)
    stars = fits.getdata(data / file)[column] == star
    new = magnitude_of("r", SDSS_SOFTENING["r"]).predict(data / file, photometry=survey(name))
    assert stars.sum() == count and np.array_equal(new["z_phot_flag"] == 16, stars | (kinds == 0))
    assert np.isnan(new["z_phot"][stars]).all() and np.isfinite(new["z_phot"]).any()


@pytest.mark.parametrize("band", ["g", "r", "z", "w1", "w2"])
def test_legacy_bands(data, band):
    rows = fits.getdata(file := data / "survey_files/tractor-3301m002.fits")
    flux = np.where(rows["TYPE"] != "PSF", rows[f"FLUX_{band}"] / rows[f"MW_TRANSMISSION_{band}"], np.nan)
    expected = 22.5 - 2.5 * np.log10(np.where(flux > 0, flux, np.nan))
    np.testing.assert_allclose(magnitudes(file, survey("legacy"), band), expected, atol=1e-4)


def test_an_unobserved_legacy_band_is_missing_even_without_inverse_variances():
    table = {"flux_i": [0.0, 5.0], "mw_transmission_i": 0.9, "type": "EXP"}
    assert list(magnitude_of("i").predict(table, photometry=survey("legacy"))["z_phot_flag"]) == [1, 0]


def test_dc2_fits_rails_file(data):
    file = data / "redshift/dc2_train.fits"
    np.testing.assert_allclose(
        magnitudes(file, survey("dc2"), "i"), fits.getdata(file)["mag_i_lsst"], atol=1e-5
    )


def _fluxes(m, zeropoint):
    return 10 ** (-0.4 * (m - zeropoint))


#: For each survey: its columns for a band b of magnitude m, under 0.1 mag of dust where the table says
#: how much; and its columns that classify a galaxy, and a star.
SURVEYS = {
    "sdss-db": (
        lambda b, m: {f"modelMag_{b}": m + 0.1, f"modelMagErr_{b}": 0.05, f"extinction_{b}": 0.1},
        {"type": (3, 6)},
    ),
    "legacy": (
        lambda b, m: {
            f"FLUX_{b}": _fluxes(m + 0.1, 22.5),
            f"FLUX_IVAR_{b}": 50,
            f"MW_TRANSMISSION_{b}": 0.912011,
        },
        {"TYPE": ("SER", "DUP")},
    ),
    "rubin": (
        lambda b, m: {f"{b}_cModelFlux": _fluxes(m + 0.1, 31.4), f"{b}_cModelFluxErr": 20, "ebv": 0.1 / 2.70},
        {"refExtendedness": (1.0, 0.0)},
    ),
    "des": (
        lambda b, m: {f"mag_auto_{b}_dered": m, f"magerr_auto_{b}": 0.05},
        {"extended_class_coadd": (2, 1)},
    ),
    "kids": (
        lambda b, m: {f"MAG_GAAP_{b}": m, f"MAGERR_GAAP_{b}": 0.05, "MAG_AUTO": 19.0},
        {"SG2DPHOT": (0, 1)},
    ),
    "hsc": (
        lambda b, m: {f"{b}_cmodel_mag": m + 0.1, f"{b}_cmodel_magerr": 0.05, f"a_{b}": 0.1},
        {"i_extendedness_value": (1, 0)},
    ),
    "panstarrs": (lambda b, m: {f"{b}KronMag": m, f"{b}KronMagErr": 0.05}, {"iPSFMag": (25.0, 15.0)}),
}


@pytest.mark.parametrize("name", SURVEYS)
def test_training_on_a_survey(cli, tmp_path, name):
    band_columns, classes = SURVEYS[name]
    rng = np.random.default_rng(0)
    z, r, is_star = rng.uniform(0.1, 0.8, 300), rng.uniform(18, 20, 300), np.arange(300) % 10 == 0
    columns = {"z_spec": np.where(is_star, 1e-4, z)}
    for place, band in enumerate(bands := survey(name).bands):
        step = bands.index("r") - place
        columns |= band_columns(band, r + step * (0.3 * z + rng.normal(0, 0.003, 300)))
    columns |= {column: np.where(is_star, star, galaxy) for column, (galaxy, star) in classes.items()}
    table = Table({column: np.broadcast_to(values, 300) for column, values in columns.items()})
    np.testing.assert_allclose(magnitudes(table, survey(name), "r"), np.where(is_star, np.nan, r), atol=1e-3)
    table.write(file := tmp_path / "a.csv")
    options = ["--target", "z_spec", "--form", "polynomial", "--degree", "1", "-o", tmp_path / "a.json"]
    cli("train", "redshift", file, "--survey", name, *options)
    new = load(tmp_path / "a.json").predict(file)
    assert np.array_equal(new["z_phot_flag"] & 16 > 0, is_star)
    assert np.nanmedian(abs(new["z_phot"] - z)) < 0.02


def test_other_filters_are_refused_unless_mapped_by_hand():
    formula: Formula = magnitude_of("r", photometry=(survey("dc2"),))
    table = {"r_cModelFlux": 1e4, "ebv": 0.0, "refExtendedness": 1, "MAG_r": 21.4}
    for photometry in (survey("rubin"), Photometry(mag="MAG_{band}")):
        assert formula.predict(table, photometry=photometry)["z_phot"] == pytest.approx([2.14])
    with pytest.raises(InputError, match=r"trained on LSST filters.*map the columns by hand"):
        formula.predict(table, photometry=survey("hsc"))
    assert survey("sdss").filters == survey("sdss-db").filters


@pytest.mark.parametrize("name", presets())
def test_each_preset_is_shown_with_its_source(cli, name):
    shown = cli("show", name).out
    assert "tables" in shown and "source" in shown and survey(name).filters


def test_a_download_without_the_cuts_column(cli, tmp_path):
    (tmp_path / "a.csv").write_text("#Table1\nobjID,modelMag_r,extinction_r\n1237648720693755918,18.1,0.1\n")
    magnitude_of("r", SDSS_SOFTENING["r"]).save(tmp_path / "f.json")
    command = ["annotate", tmp_path / "a.csv", "-f", tmp_path / "f.json", "-o", tmp_path / "b.csv"]
    assert "--survey sdss-db --no-cut" in cli(*command, "--survey", "sdss-db", check=False).refusal()
    cli(*command, "--survey", "sdss-db", "--no-cut")
    assert (tmp_path / "b.csv").read_text().endswith("1237648720693755918,18.1,0.1,1.8,0.1,0\n")
