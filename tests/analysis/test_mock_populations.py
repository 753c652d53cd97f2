"""The mock with the spectra of stellar populations."""

import sys

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table

import annotator
from annotator.analysis.mock import mock_catalogue, population, spectra
from annotator.analysis.mock.filters import filter_set, load_curve
from annotator.errors import InputError
from annotator.link.surveys import presets

speclite = pytest.importorskip("speclite.filters", reason="needs the simulate extra")
ASTROPY = FlatLambdaCDM(H0=70, Om0=0.3)


@pytest.fixture(scope="module")
def bright():
    return mock_catalogue(12_000, seed=1, survey="sdss", limit=19.0)


def curve_file(path, low, high, separator=" "):
    rows = [(0.99 * low, 0), (low, 1), (high, 1), (1.01 * high, 0)]
    path.write_text("# wavelength, response\n" + "".join(f"{w}{separator}{r}\n" for w, r in rows))
    return str(path)


@pytest.mark.filterwarnings("ignore:Spectres")
@pytest.mark.parametrize("z", [0.05, 0.9, 2.5])
def test_a_shifted_spectrum_gives_what_bagpipes_and_speclite_give_at_that_redshift(z, tmp_path):
    names = ["sdss2010-u", "decamDR1-r", "suprime-IB827", "wise2010-W1"]
    models = population.draw_models(np.array([10.5]), np.array([z]), np.random.default_rng(2))
    spectrum, rate = spectra.synthesise(models)
    ours = spectra.magnitudes(spectrum, [*map(load_curve, names)], np.array([z]))[0, 0]

    import bagpipes

    galaxy = bagpipes.model_galaxy(
        {**spectra.components(models, 0), "redshift": z}, spec_wavs=np.array([2500.0, 45000.0])
    )
    filters = speclite.load_filters(*names)
    theirs = filters.get_ab_magnitudes(galaxy.spectrum_full, galaxy.wavelengths * (1 + z))[0]
    # A Chabrier IMF gives the same light with 0.04 dex less mass.
    log_mass = galaxy.sfh.stellar_mass - 0.04
    assert ours - 2.5 * log_mass + ASTROPY.distmod(z).value == pytest.approx(list(theirs), abs=0.03)
    assert rate[0] == pytest.approx(galaxy.sfh.ssfr, abs=0.01)


def test_no_star_is_older_than_the_universe():
    z = np.linspace(0, 3, 300)
    assert population.cosmic_age(z) == pytest.approx(ASTROPY.age(z).value, rel=1e-3)
    history = population.draw_models(np.full(300, 11.0), z, np.random.default_rng(0)).history
    assert not history[ASTROPY.age(z).value[:, None] < population.LOOKBACK].any()


def test_the_area_holds_the_galaxies_of_the_mass_function(bright):
    # Nearer than z = 0.1 no galaxy above 10^10.4 solar masses is too faint.
    masses, z = np.linspace(10.4, 12.4, 400), np.linspace(0, 0.1, 100)
    volumes = ASTROPY.differential_comoving_volume(z).value * 10 ** (-population.THINNING * z)
    expected = np.trapezoid(volumes, z) * np.trapezoid(population.mass_function(masses), masses)
    expected *= bright.area * np.radians(1) ** 2
    found = np.count_nonzero((bright["z_true"] < 0.1) & (bright["log_mstar_true"] > 10.4))
    assert abs(found - expected) < 3.5 * np.sqrt(expected)
    assert bright["r"].max() < 19


def test_at_rest_passive_galaxies_are_red_and_heavy_for_their_light(bright):
    colour, rate = (
        bright["abs_g_true"] - bright["abs_r_true"],
        bright["log_sfr_true"] - bright["log_mstar_true"],
    )
    passive, active = rate < -11.5, rate > -10
    assert 0.7 < np.median(colour[passive]) < 0.85
    assert 0.25 < np.median(colour[active]) < 0.6
    # Taylor et al. (2011), eq. 8, from GAMA's galaxies.
    gama = 1.15 + 0.7 * (bright["abs_g_true"] - bright["abs_i_true"]) - 0.4 * bright["abs_i_true"]
    assert abs(np.median(bright["log_mstar_true"] - gama)) < 0.25
    nearby = bright["z_true"] < 0.03
    apparent = bright["abs_r_true"][nearby] + ASTROPY.distmod(bright["z_true"][nearby]).value
    assert abs(np.median(bright["r"][nearby] - apparent)) < 0.04


def test_a_formula_from_the_mock_gives_real_galaxies_their_masses(bright, data):
    formula = annotator.train_mass(
        bright, target="log_mstar_true", redshift="z_true", photometry=bright.photometry, terms=20
    )
    table = Table.read(data / "mass/sdss_test.fits")
    table["OBJC_TYPE"] = 3
    found = annotator.evaluate(
        table, [formula], target="LOGMASS", redshift="Z", photometry=annotator.survey("sdss")
    )
    assert found["n"] > 0.95 * len(table) and found["nmad"] < 0.08 and abs(found["bias"]) < 0.2


def test_files_and_names_of_filters_can_be_mixed(cli, tmp_path):
    filters = f"galex-nuv,{curve_file(tmp_path / 'my camera.V.csv', 5000, 6000, ',')},twomass-Ks"
    words = "--filters", filters, "--depths", 22, "--limit", 16, "--rows", 50
    cli("mock", "-o", tmp_path / "mock.fits", *words)
    table = Table.read(tmp_path / "mock.fits")
    assert {"nuv", "V_err", "abs_Ks_true", "log_sfr_true"} < set(table.colnames)
    assert table["V"].max() < 16 and np.median(table["nuv"] - table["Ks"]) > 2
    assert table.meta["IMF"] == "chabrier"


def test_a_seed_gives_the_same_rows():
    first, again = (mock_catalogue(20, survey="des", bands="r,i", limit=15) for _ in range(2))
    assert all(np.array_equal(first[name], again[name]) for name in first)


@pytest.mark.parametrize("name", sorted(presets().keys() - {"kids"}))
def test_each_preset_has_its_curves_from_blue_to_red(name):
    curves = filter_set(name, (), ()).curves
    assert tuple(curves) == tuple(annotator.survey(name).bands)
    assert all(curve.name.split("-")[1].lower().startswith(band.lower()) for band, curve in curves.items())
    assert (np.diff([curve.middle for curve in curves.values()]) > 0).all()


def test_bands_that_would_share_a_name_keep_their_groups():
    names = filter_set(None, ["sdss2010-g", "decamDR1-g", "wise2010-W1"], ()).curves
    assert list(names) == ["sdss2010_g", "decamDR1_g", "W1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"survey": "kids"}, "--filters with a file"),
        ({"survey": "euclid"}, "unknown survey"),
        ({"survey": "des", "bands": "u,g"}, "no band u"),
        ({"survey": "des", "filters": "sdss2010-g"}, "lists 1 curves"),
        ({"survey": "des", "depths": [24, 24]}, "each of g,r,i,z,Y"),
        ({"filters": "sdss2010-q"}, "neither a file nor a filter"),
        ({"filters": "sdss2010-g,"}, "neither a file nor a filter"),
        ({"filters": "sdss2010-g,sdss2010-r", "bands": "g,G"}, "named twice"),
        ({"filters": "sdss2010-g,sdss2010-r", "bands": "g,g_err"}, "name of another column"),
        ({"bands": "g,r"}, "--survey or --filters"),
    ],
)
def test_impossible_filters_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        mock_catalogue(10, **options)


@pytest.mark.parametrize("text", ["", "5000\n6000\n", "a b\nc d\n", "5000 0\n6000 0\n", "5000 nan\n6000 1\n"])
def test_a_file_that_is_no_curve_is_refused(tmp_path, text):
    (tmp_path / "g.txt").write_text(text)
    with pytest.raises(InputError, match="not a filter curve"):
        load_curve(tmp_path / "g.txt")


def test_a_curve_in_nanometres_is_refused(tmp_path):
    with pytest.raises(InputError, match="wavelengths are in Å"):
        load_curve(curve_file(tmp_path / "r.txt", 550, 690))


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "speclite", None)
    with pytest.raises(InputError, match="'simulate' extra"):
        mock_catalogue(10, survey="des")
