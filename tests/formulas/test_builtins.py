"""The built-in formulas and the gallery of their exports."""

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table

from annotator import Photometry, evaluate, load, survey
from annotator.formula.file import built_in_names
from annotator.formulas import gallery
from annotator.formulas.build import RECIPES, build
from annotator.formulas.learned import SDSS_MAIN, UGRIZ

PLAIN = Photometry(bands="u,g,r,i")


def test_every_recipe_has_its_file():
    assert built_in_names() == sorted(RECIPES)


@pytest.mark.parametrize("name", RECIPES)
def test_each_states_what_it_is(cli, name):
    formula, headings = load(name), [line[2:20].strip() for line in cli("show", name).out.splitlines()]
    assert {"population", "photometry", "range", "held-out scores", "credit", "limits"} <= set(headings)
    assert formula.name == name and not formula.needs_errors
    assert formula.coefficients + formula.training.get("range_numbers", 0) <= 2500
    assert formula.components or formula.coefficients <= 900


def test_the_gallery_is_current():
    texts = gallery.texts()
    stale = [path.name for path, text in texts.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run: python -m annotator.formulas.gallery"
    assert {path for path in gallery.FOLDER.iterdir() if path.is_file()} == set(texts)


def test_the_short_formula_fits_rubins_sql(cli):
    query = cli(
        "export", "-f", "lsst-dc2-z-short", "--to", "sql", "--dialect", "qserv", "--survey", "rubin"
    ).out
    assert "i_cModelFlux" in query and "simulation" in query


def test_paus_gives_the_papers_expressions_in_solar_masses():
    z, g_r = np.array([0.5, 0.5]), np.array([1.6, 0.7])
    table = {"u": [23.8, 22.4], "g": 21.4 + g_r, "r": [21.4, 21.4], "i": [20.6, 21.0], "zs": z}
    modulus = FlatLambdaCDM(100, 0.307).distmod(z).value
    u, i = table["u"] - modulus, table["i"] - modulus
    expected = {
        "paus-mass": (
            2.738 + 0.004 * u + 0.811 * g_r - 0.334 * i - 0.498 * z,
            3.524 + 0.209 * u + 0.114 * g_r - 0.493 * i + 0.195 * z,
        ),
        "paus-mass-ideal": (
            1.866 + 0.057 * u + 0.097 * g_r - 0.457 * i - 0.038 * z,
            1.725 + 0.305 * u + 0.102 * g_r - 0.674 * i + 0.149 * z,
        ),
    }
    for name, (red, blue) in expected.items():
        mass = load(name).predict(table, photometry=PLAIN, redshift="zs")["log_mstar"]
        np.testing.assert_allclose(mass + np.log10(0.6777), [red[0], blue[1]], atol=1e-3)


def test_bryant_gives_the_papers_expression():
    z, i, g_i = np.array([0.004, 0.05, 0.1]), np.array([13.0, 16.0, 17.0]), np.array([0.5, 1.0, 1.3])
    modulus = FlatLambdaCDM(70, 0.3).distmod(z).value
    expected = -0.4 * i + 0.4 * modulus - np.log10(1 + z) + 1.2117 - 0.5893 * z + (0.7106 - 0.1467 * z) * g_i
    mass = load("bryant2015-mass").predict({"g": i + g_i, "i": i, "zs": z}, redshift="zs")["log_mstar"]
    np.testing.assert_allclose(mass, expected, atol=1e-3)


@pytest.mark.parametrize("name", ["paus-mass", "bryant2015-mass"])
def test_published_formulas_rebuild_exactly(data, name):
    assert build(name, data).identity == load(name).identity


@pytest.mark.parametrize(
    ("name", "table", "target", "score", "most"),
    [
        ("gaz-2slaq", "redshift/2slaq_test", "z_spec", "rms", 0.0416),
        ("sdss-main-z", "mass/sdss_test", "Z", "nmad", 0.016),
        ("sdss-main-mass", "mass/sdss_test", "LOGMASS", "mae", 0.0055),
        ("sdss-boss-z", "redshift/boss_test", "Z", "nmad", 0.023),
        ("lsst-dc2-z", "redshift/dc2_test", "redshift", "nmad", 0.022),
        ("lsst-dc2-z-short", "redshift/dc2_test", "redshift", "nmad", 0.035),
        ("legacy-bgs-z", "mass/bgs", "Z", "nmad", 0.025),
        ("legacy-bgs-mass", "mass/bgs", "PROVABGS_LOGMSTAR_BF", "mae", 0.1),
    ],
)
def test_each_works_on_its_own_survey_with_no_options(data, name, table, target, score, most):
    table = Table.read(data / f"{table}.fits")[:20_000]
    found = evaluate(table, [name], target=target)
    assert found[score] <= most and found["n"] >= 0.995 * len(table)
    # kcorrect's masses share the noise of the fluxes, which the error counts and the residuals do not show.
    assert 0.64 < found["coverage_68"] < (1 if name == "sdss-main-mass" else 0.72)


def test_the_main_galaxy_formula_flags_every_2slaq_galaxy(data):
    result = load("sdss-main-z").predict(
        data / "redshift/2slaq_test.fits", photometry=Photometry(bands=UGRIZ)
    )
    assert result["z_phot_flag"].all() and np.isnan(result["z_phot"]).mean() > 0.99


@pytest.mark.parametrize("name", [name for name in RECIPES if load(name).mass])
def test_each_mass_states_the_uncertainty_of_what_it_follows(name):
    formula = load(name)
    assert formula.target_error >= 0.1 and f"{formula.target_error} dex" in formula.about["error"]


@pytest.mark.parametrize("name", ["sdss-main-mass", "legacy-bgs-mass", "paus-mass", "bryant2015-mass"])
def test_a_mass_error_holds_the_scatter_that_noisy_magnitudes_give(name):
    formula, rng, size = load(name), np.random.default_rng(0), 0.15
    typical = {"u": 19.3, "g": 17.7, "r": 16.9, "i": 16.5, "z": 16.25, "w1": 16.4, "w2": 16.9}
    table = {band: rng.normal(typical[band], size, 500) for band in formula.band_names}
    table |= {"zs": np.full(500, 0.08), **{f"{band}_err": np.full(500, size) for band in formula.band_names}}
    photometry = Photometry(bands=formula.band_names, mag="{band}", mag_err="{band}_err", dereddened=True)
    mass, error, _ = formula.predict(table, photometry=photometry, redshift="zs").values()
    scatter = np.nanquantile(np.abs(mass - np.nanmedian(mass)), 0.68)
    assert np.nanmin(error) > 0.9 * np.hypot(scatter, formula.target_error)


def test_kcorrects_masses_convert_from_chabrier(data):
    formula, path = load("sdss-main-mass"), data / "mass/sdss_test.fits"
    own, heavier = (formula.predict(path, imf=imf)["log_mstar"] for imf in ("chabrier", "salpeter"))
    np.testing.assert_array_equal(own, formula.predict(path)["log_mstar"])
    assert np.nanmean(heavier - own) == pytest.approx(0.23, abs=0.03)


def test_the_2slaq_formula_flags_sdss_main_galaxies(data):
    result = load("gaz-2slaq").predict(data / "mass/sdss_train.fits", photometry=SDSS_MAIN)
    assert np.mean(result["z_phot_flag"] == 0) < 0.001
    assert np.isnan(result["z_phot"]).mean() > 0.98


@pytest.mark.parametrize(
    ("name", "preset", "file"),
    [("sdss-main-z", "sdss", "photoObj-001000-1-0100"), ("legacy-bgs-z", "legacy", "sweep-310m005-320p000")],
)
def test_a_surveys_own_file_needs_no_options(data, name, preset, file):
    formula, path = load(name), data / f"survey_files/{file}.fits"
    np.testing.assert_equal(formula.predict(path), formula.predict(path, photometry=survey(preset)))
