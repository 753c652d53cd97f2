import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table

from annotator.analysis.mock.catalogue import mock_catalogue
from annotator.science.cosmology import WHOLE_SKY, Cosmology
from annotator.science.noise import magnitude_error, observe

ASTROPY = FlatLambdaCDM(H0=70, Om0=0.3)


@pytest.fixture(scope="module")
def clean():
    return mock_catalogue(100_000, seed=1, noise=False)


def test_distances_and_volumes_agree_with_astropy():
    z, ours = np.array([0.001, 0.1, 1.0, 8.0]), Cosmology(70, 0.3)
    assert ours.modulus(z) == pytest.approx(ASTROPY.distmod(z).value, abs=1e-6)
    assert ours.volume(z) * WHOLE_SKY == pytest.approx(ASTROPY.comoving_volume(z).value, rel=1e-6)


def test_the_error_is_that_of_a_signal_to_noise_of_five_at_the_depth():
    assert magnitude_error([24.0, 21.5], 24.0) == pytest.approx([1.0857 / 5, 1.0857 / 50], rel=1e-4)


def test_noise_has_the_quoted_size_in_each_band():
    noisy, errors = observe(np.full((40_000, 2), 21.5), [24.0, 26.5], np.random.default_rng(0))
    assert noisy.mean(axis=0) == pytest.approx([21.5, 21.5], abs=5e-4)
    assert noisy.std(axis=0) == pytest.approx([0.02171, 0.002171], rel=0.02)
    assert errors == pytest.approx(magnitude_error(noisy, [24.0, 26.5]))


def test_a_band_far_below_the_depth_is_undetected():
    noisy, errors = observe(np.repeat([26.0, 40.0, 99.0], 100), 24.0, np.random.default_rng(0))
    assert (noisy == 99).all()
    assert errors == pytest.approx(1.0857, rel=1e-4)


def test_a_seed_gives_the_same_rows_and_another_does_not():
    first, again, other = (mock_catalogue(500, seed=seed) for seed in (3, 3, 4))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.isin(first["z_true"], other["z_true"]).all()


def test_the_file_holds_the_schechter_function_that_its_header_states(cli, tmp_path):
    cli("mock", "-o", tmp_path / "mock.fits", "--rows", 100_000, "--seed", 5)
    table = Table.read(tmp_path / "mock.fits")
    header = table.meta
    assert len(table) == 100_000 and table["i"].max() < header["MAGLIMIT"]
    # Nearer than z = 0.3 no galaxy above 1e10 solar masses is too faint, so plain counting will do.
    cosmology = FlatLambdaCDM(H0=header["H0"], Om0=header["OMEGAM"])
    volume = cosmology.comoving_volume(0.3).value * header["AREA"] / 41252.96
    for low in (10.0, 10.4, 10.8, 11.2):
        x = 10 ** (np.linspace(low, low + 0.4, 200) - header["LOGMKNEE"])
        expected = volume * np.trapezoid(header["PHISTAR"] * x ** header["ALPHA"] * np.exp(-x), x)
        found = np.count_nonzero((table["z_true"] < 0.3) & (abs(table["log_mstar_true"] - low - 0.2) < 0.2))
        assert abs(found - expected) < 3.5 * np.sqrt(expected)


def test_the_valley_between_red_and_blue_drifts_with_redshift(clean):
    colour, valleys = clean["g"] - clean["r"], []
    for z in (0.1, 0.25, 0.4):
        near = abs(clean["z_true"] - z) < 0.01
        red, blue = (colour[near & (clean["is_red"] == kind)] for kind in (1, 0))
        assert np.percentile(red, 10) > np.percentile(blue, 90)
        valleys.append((np.median(red) + np.median(blue)) / 2)
    assert (np.diff(valleys) > 0.15).all()


def test_the_k_correction_takes_red_galaxies_to_one_mass_to_light_ratio(clean):
    rows = np.flatnonzero((clean["is_red"] == 1) & (clean["log_mstar_true"] > 11) & (clean["z_true"] < 0.7))
    z = clean["z_true"][rows]
    light = clean["i"][rows] - ASTROPY.distmod(z).value + 2.5 * clean["log_mstar_true"][rows]
    at_rest = light - clean["kcorr_i"][rows]
    assert np.polyfit(z, light, 1)[0] > 0.8
    assert abs(np.polyfit(z, at_rest, 1)[0]) < 0.1


def test_without_noise_there_are_no_errors_and_no_sentinels(clean):
    assert not any(name.endswith("_err") for name in clean)
    assert clean["u"].max() < 35


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--rows", "0"], "--rows"),
        (["--rows", "10000000000"], "--rows"),
        (["--seed", "-1"], "--seed"),
        (["--limit", "nan"], "--limit"),
        (["--limit", "26"], "deeper --depths"),
        (["--depths", "25,25"], "each of u,g,r,i,z"),
        (["--limit", "15", "--rows", "1000000"], "whole sky"),
    ],
)
def test_impossible_surveys_are_refused(cli, tmp_path, words, cause):
    assert cause in cli("mock", "-o", tmp_path / "mock.fits", *words, check=False).refusal()
    assert not list(tmp_path.iterdir())


def test_a_file_is_replaced_only_on_request(cli, tmp_path):
    path = tmp_path / "mock.csv"
    path.write_text("mine")
    assert "--overwrite" in cli("mock", "-o", path, check=False).refusal()
    assert path.read_text() == "mine"
    cli("mock", "-o", path, "--rows", 7, "--overwrite")
    assert len(Table.read(path)) == 7
