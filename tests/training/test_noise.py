"""Training on a simulation with observational errors added, and the split by redshift."""

import numpy as np
import pytest
from astropy.table import Table

from annotator import Photometry, load, train_mass, train_redshift
from annotator.analysis.mock.catalogue import BANDS, mock_catalogue
from annotator.training.noise import Noise, add_noise, resampled_errors
from annotator.training.sample import SampleOptions, read_sample

TRUE = Photometry(bands=BANDS)
COLUMNS = {"target": "log_mstar_true", "redshift": "z_true"}
SHALLOW = (23.5, 23.5, 23.0, 22.5, 22.0)


@pytest.fixture(scope="module")
def simulation():
    return mock_catalogue(3000, seed=1, noise=False, limit=21.5)


def with_noise(table, photometry=TRUE, **noise):
    return add_noise(
        read_sample(
            table, SampleOptions(target=COLUMNS["target"], photometry=photometry), COLUMNS["redshift"]
        ),
        Noise(**noise),
        np.random.default_rng(0),
    )


def identical_galaxies(z=0.5):
    return dict.fromkeys([*BANDS, "whole"], np.full(8000, 22.0)) | {
        "z_true": np.full(8000, z),
        "log_mstar_true": np.full(8000, 10.0),
    }


def pairs(rows, rng):
    """Errors of 0.01 below z = 0.5; above, of 0.05, with a tenth of the galaxies put 0.4 too high."""
    true = rng.uniform(0.05, 1, rows)
    errors = np.where(true < 0.5, 0.01, 0.05) * rng.standard_normal(rows)
    errors[(true > 0.5) & (rng.random(rows) < 0.1)] = 0.4
    return {"z_spec": true, "z_b": true + errors * (1 + true)}


def test_magnitudes_scatter_by_eq_2_and_nothing_else_moves():
    noisy = with_noise(identical_galaxies(), depths=[19, 22.5, 23, 24.5, 27])
    assert (noisy["mag_u"] == 99).all() and (noisy["target"] == 10).all() and (noisy["redshift"] == 0.5).all()
    for band, depth in zip("griz", [22.5, 23, 24.5, 27], strict=True):
        signal_to_noise = 5 * 10 ** (0.4 * (depth - 22))
        assert noisy[f"mag_{band}"].std() == pytest.approx(2.5 / np.log(10) / signal_to_noise, rel=0.03)


def test_the_total_magnitude_moves_with_the_reference_band():
    noisy = with_noise(identical_galaxies(), Photometry(bands=BANDS, total_mag="whole"), depths=[23])
    np.testing.assert_allclose(noisy["total"], noisy["mag_i"])


def test_a_stated_scatter_grows_with_1_plus_z_and_lost_rows_are_counted():
    assert with_noise(identical_galaxies(1.0), redshift_scatter=0.03)["redshift"].std() == pytest.approx(
        0.06, rel=0.03
    )
    nearby = with_noise(identical_galaxies(0.001), redshift_scatter=0.03)
    assert nearby["redshift"].min() > 0 and len(nearby) + sum(nearby.left_out.values()) == 8000


def test_resampling_recovers_the_scatter_and_outliers_at_each_redshift():
    rng = np.random.default_rng(0)
    z = rng.uniform(0.05, 1, 40_000)
    errors = resampled_errors(z, *pairs(10_000, rng).values(), rng)
    low, high = errors[z < 0.47], errors[z > 0.53]
    assert low.std() == pytest.approx(0.01, rel=0.05)
    assert high[high < 0.3].std() == pytest.approx(0.05, rel=0.05)
    assert np.mean(high > 0.3) == pytest.approx(0.1, abs=0.015)


def test_pairs_at_one_redshift_are_all_drawn_whatever_their_order():
    true, rng = np.repeat([0.2, 0.5], 2000), np.random.default_rng(0)
    estimated = true + np.tile(np.linspace(-0.1, 0.1, 2000), 2) * (1 + true)
    errors = resampled_errors(np.full(20_000, 0.5), true, estimated, rng)
    assert abs(errors.mean()) < 0.003 and errors.std() == pytest.approx(0.2 / 12**0.5, rel=0.03)


def test_errors_are_not_invented_beyond_the_pairs():
    table = identical_galaxies() | {"z_true": np.repeat([0.3, 1.5], 4000)}
    known = pairs(1000, np.random.default_rng(0))
    known["z_b"][:100] = -99
    noisy = with_noise(table, redshift_pairs=known, pair_columns=["z_spec", "z_b"])
    assert list(noisy.left_out.values()) == [4000] and np.abs(noisy["redshift"] - 0.3).max() < 0.06


def test_a_mass_formula_trained_with_noise_has_honest_errors_on_noisy_data(simulation):
    survey = mock_catalogue(3000, seed=2, limit=21.5, depths=SHALLOW)
    z = survey["z_true"] + 0.02 * (1 + survey["z_true"]) * np.random.default_rng(0).standard_normal(3000)
    survey |= {"z_b": z, "z_b_err": 0.02 * (1 + z)}

    def coverage(noise, **options):
        formula = train_mass(simulation, **COLUMNS, photometry=TRUE, form="linear", noise=noise)
        found = formula.predict(survey, redshift="z_b", **options)
        miss = np.abs(found["log_mstar"] - survey["log_mstar_true"])
        return np.mean((miss < found["log_mstar_err"])[np.isfinite(miss)])

    noise = Noise(depths=SHALLOW, redshift_scatter=0.02)
    assert coverage(None) < 0.6
    assert coverage(noise) == pytest.approx(0.68, abs=0.05)
    # The redshift's error is already in the width, and naming it must not count it twice.
    assert coverage(noise, redshift_err="z_b_err") == pytest.approx(coverage(noise), abs=0.01)


def test_a_redshift_formula_trained_with_noise_has_honest_errors_on_noisy_data(simulation):
    survey = mock_catalogue(3000, seed=2, limit=21.5, depths=SHALLOW)

    def coverage(noise):
        formula = train_redshift(simulation, target="z_true", photometry=TRUE, form="polynomial", noise=noise)
        found = formula.predict(survey)
        return np.mean(np.abs(found["z_phot"] - survey["z_true"]) < found["z_phot_err"])

    assert coverage(None) < 0.5
    assert coverage(Noise(depths=SHALLOW)) == pytest.approx(0.68, abs=0.05)


@pytest.mark.parametrize("form", ["linear", "polynomial", "blend"])
def test_a_split_by_redshift_fits_a_step_there(simulation, form, tmp_path):
    table = {name: values[:1200] for name, values in simulation.items()}
    table["log_mstar_true"] = table["log_mstar_true"] + (table["z_true"] > 0.3)
    train_mass(table, **COLUMNS, photometry=TRUE, form=form, redshift_split=0.3).save(tmp_path / "f.json")
    miss = load(tmp_path / "f.json").predict(table)["log_mstar"] - table["log_mstar_true"]
    for low in (0.28, 0.3):
        assert abs(np.nanmedian(miss[(table["z_true"] > low) & (table["z_true"] < low + 0.02)])) < 0.1


@pytest.fixture
def command(cli, simulation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Table(simulation | {f"{band}_err": np.full(3000, 0.02) for band in BANDS}).write("in.fits")
    Table(pairs(500, np.random.default_rng(0))).write("pairs.fits")
    Table(pairs(20, np.random.default_rng(0))).write("few.fits")
    start = "train mass in.fits --target log_mstar_true --redshift z_true --bands u,g,r,i,z --form linear"
    return lambda words: cli(*f"{start} -o f.json {words}".split(), check=False)


def test_the_command_records_the_noise_in_the_file(command):
    result = command("--depths 24 --redshift-pairs pairs.fits --pair-columns z_spec,z_b --redshift-split 0.3")
    assert result.status == 0, result.err
    formula = load("f.json")
    assert formula.training["depths"] == [24] and "z_b against z_spec" in formula.training["redshift_noise"]
    assert 0.008 < formula.redshift_scatter < 0.03


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--depths 24,24", "lists 2 numbers"),
        ("--depths 0.1", "limiting magnitudes"),
        ("--depths 11", "too faint in i"),
        ("--depths 24 --mag-err {band}_err", "true magnitudes"),
        ("--redshift-scatter -1", "--redshift-scatter"),
        ("--redshift-pairs pairs.fits", "go together"),
        ("--redshift-pairs pairs.fits --pair-columns z_spec,z_b --redshift-scatter 0.1", "give one"),
        ("--redshift-pairs pairs.fits --pair-columns z_spec,z_x", "no column z_x"),
        ("--redshift-pairs pairs.fits --pair-columns z_spec,z_spec", "both"),
        ("--redshift-pairs few.fits --pair-columns z_spec,z_b", "20 pairs"),
        ("--redshift-split 5", "try the median"),
        ("--redshift-split nan", "try the median"),
    ],
)
def test_mistakes_are_refused(command, words, cause):
    assert cause in command(words).refusal()
