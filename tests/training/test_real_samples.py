"""Samples as people have them: bright, weighted, with copies, wrong redshifts and sentinels."""

import numpy as np
import pytest
from astropy.table import Table

from annotator import InputError, Photometry, load, train_mass, train_property, train_redshift
from annotator.analysis.mock.catalogue import mock_catalogue
from annotator.science.metrics import nmad
from annotator.training.match import match_weights
from annotator.training.split import split_rows

GRI = Photometry(bands="g,r,i")
SMALL = {"target": "z", "photometry": GRI, "terms": 8}


def plain(rows, seed=0, low=17.0, high=20.0):
    """Redshifts that follow the colours, with a scatter of 0.02."""
    rng = np.random.default_rng(seed)
    i, gr, ri = rng.uniform(low, high, rows), rng.normal(1, 0.25, rows), rng.normal(0.5, 0.12, rows)
    z = 0.5 + 0.1 * (gr - 1) + 0.5 * (ri - 0.5) + rng.normal(0, 0.02, rows)
    return Table({"g": i + ri + gr, "r": i + ri, "i": i, "z": z})


def test_stray_faint_galaxies_do_not_extend_flag_0():
    table = plain(3000)
    for band in "gri":  # i comes last
        table[band][:12] += np.linspace(20.4, 21.2, 12) - table["i"][:12]
    formula = train_redshift(table, **SMALL)
    inside, thin = (formula.predict(plain(2000, 1, *span)) for span in ((17, 20), (20.4, 20.8)))
    assert np.mean(inside["z_phot_flag"] == 0) > 0.97
    assert (thin["z_phot_flag"] > 0).all() and np.mean(thin["z_phot_flag"] == 4) > 0.99
    assert np.nanmedian(thin["z_phot_err"]) > 1.15 * np.nanmedian(inside["z_phot_err"])


@pytest.mark.parametrize("way", ["weights", "match"])
def test_a_bright_sample_of_real_galaxies_covers_faint_ones(data, way):
    table, test = (Table.read(data / f"redshift/des_{part}.fits") for part in ("train", "test"))
    chance = np.minimum(1, 10 ** (-0.9 * (table["i"] - 19)))
    table["w"], test = np.minimum(1 / chance, 100), test[test["i"] > 20.5]
    formula = train_redshift(
        table[np.random.default_rng(0).random(len(table)) < chance],
        target="z_spec",
        photometry=Photometry(bands="g,r,i,z,y", mag_err="{band}_err"),
        max_coefficients=300,
        **{way: "w" if way == "weights" else test},
    )
    value, error, flag = formula.predict(test).values()
    given = np.isfinite(value)
    assert given.mean() > 0.8 and np.sum(flag == 0) < 300
    assert 0.6 < np.mean((np.abs(value - test["z_spec"]) <= error)[given]) < 0.85


def test_match_weights_are_the_ratio_of_the_densities():
    rng = np.random.default_rng(0)
    x, wanted = rng.normal(size=(25_000, 2)), rng.normal((0.5, 0), 1, (3000, 2))
    weights, true = match_weights(x, wanted, np.ones(len(x)), 10), np.exp(0.5 * x[:, 0] - 0.125)
    for rows in np.array_split(x[:, 0].argsort(), 4):
        assert weights[rows].mean() == pytest.approx(true[rows].mean(), rel=0.12)


def test_match_weights_the_scores_and_counts_the_unlike(tmp_path, cli):
    table = plain(4000)
    table["z"] += (table["i"] > 19) * np.random.default_rng(1).normal(0, 0.06, len(table))
    catalogue = Table(np.concatenate([plain(1500, 2, 19.1, 20), plain(500, 3, 22, 23)]))["g", "r", "i"]
    table.write(tmp_path / "train.fits"), catalogue.write(tmp_path / "all.fits")
    words = f"train redshift {tmp_path}/train.fits --target z --bands g,r,i --terms 8 -o {tmp_path}/z.json"
    said = cli(*words.split(), "--match", tmp_path / "all.fits").out
    assert "Of 2,000 galaxies of the --match table, 25." in said and "weighted to that table" in said
    matched = train_redshift(table, match=catalogue, **SMALL).scores["rms"]
    assert matched == pytest.approx(np.hypot(0.02, 0.06), rel=0.15)
    assert train_redshift(table, **SMALL).scores["rms"] < 0.75 * matched
    with pytest.raises(InputError, match="--match needs 50 galaxies like"):
        train_redshift(table, match=catalogue[1500:], **SMALL)


@pytest.mark.parametrize("noise", [0, 0.02], ids=["copies", "observed again"])
def test_a_galaxy_is_never_on_both_sides(noise):
    rng = np.random.default_rng(0)
    galaxy = rng.permutation(np.repeat(np.arange(400), 5))
    magnitudes = rng.normal(size=(400, 3))[galaxy] + rng.normal(0, noise, (2000, 3))
    z = rng.uniform(0, 1, 400)[galaxy] + rng.normal(0, 1e-4 * (not noise), 2000)
    fitted, held_out = split_rows(magnitudes, z, 0.2, rng)
    assert not set(galaxy[fitted]) & set(galaxy[held_out])
    assert sorted([*fitted, *held_out]) == list(range(2000)) and len(held_out) == 400


def test_rounded_redshifts_are_not_taken_for_copies():
    rng = np.random.default_rng(0)
    z = rng.uniform(0, 1, 2000).round(1)
    assert all(len(set(z[rows])) == 11 for rows in split_rows(rng.normal(size=(2000, 3)), z, 0.2, rng))


def test_copies_do_not_flatter_the_scores():
    formula = train_redshift(plain(60)[np.tile(np.arange(60), 15)], **SMALL | {"terms": 30})
    assert formula.scores["rms"] > 0.022


def test_a_few_wrong_redshifts_leave_a_polynomial_alone():
    table, test = plain(2000), plain(4000, 1)
    wrong = table.copy()
    wrong["z"][:20] = np.random.default_rng(2).uniform(1.5, 4, 20)

    def rms(table):
        formula = train_redshift(table, **SMALL | {"terms": 20})
        return np.sqrt(np.nanmean((formula.predict(test)["z_phot"] - test["z"]) ** 2))

    assert rms(wrong) < 1.03 * rms(table)


def test_a_catalogues_own_sentinels_are_not_learned():
    table = plain(1500)
    table["z"][:40], table["g"][40:80], table["r"][80:100] = 5.0, 30.0, 1.0
    formula = train_redshift(table, **SMALL)
    assert sorted(formula.training["left_out"].values()) == [20, 40]
    assert formula.bands[0].limit < 23
    assert nmad((formula.predict(table[100:])["z_phot"] - table["z"][100:]).data) < 0.022


@pytest.fixture(scope="module")
def emulated():
    """Masses that were computed from the noisy magnitudes, so that a fit to them has no residuals."""
    mock = mock_catalogue(1500, seed=1, limit=21.0)
    table = {name: np.asarray(mock[name], float) for name in ("g", "r", "i", "z_true")}
    table |= {f"{band}_err": np.full(1500, 0.05) for band in "gri"}
    modulus = 43.2 + 5 * np.log10(table["z_true"] * (1 + 0.7 * table["z_true"]))
    table["mass"] = 1.15 + 0.7 * (table["g"] - table["i"]) - 0.4 * (table["i"] - modulus)
    return table | {"mass_err": np.where(np.arange(1500) % 5, 0.15, -99.0)}


MASS = {"target": "mass", "redshift": "z_true", "terms": 8}
WITH_ERRORS = Photometry(bands="g,r,i", mag_err="{band}_err")


@pytest.mark.parametrize("photometry", [WITH_ERRORS, GRI], ids=["trained with errors", "trained without"])
def test_a_mass_error_is_at_least_what_the_magnitudes_imply(emulated, photometry):
    formula = train_mass(emulated, photometry=photometry, **MASS)
    error = formula.predict(emulated, photometry=WITH_ERRORS)["log_mstar_err"]
    assert formula.scores["nmad"] < 0.01
    assert np.nanquantile(error, [0, 0.9]) == pytest.approx(0.05 * np.hypot(0.7, 1.1), rel=0.04)


@pytest.mark.parametrize("given", [0.15, "mass_err"])
def test_the_targets_error_is_added_in_quadrature_and_not_scored(emulated, given):
    without, formula = (train_mass(emulated, photometry=GRI, target_err=e, **MASS) for e in (None, given))
    own, whole = (item.predict(emulated)["log_mstar_err"] for item in (without, formula))
    np.testing.assert_allclose(whole, np.hypot(own, 0.15), rtol=1e-6)
    assert formula.target_error == 0.15 and formula.scores == without.scores


def test_the_targets_error_is_in_a_propertys_own_unit():
    table = plain(500)
    table["z"] *= 1e4
    formula = train_property(table, name="speed", target_err=5000, **SMALL)
    assert formula.target_error == pytest.approx(5000)
    assert np.nanmedian(formula.predict(table)["speed_err"]) == pytest.approx(5004, abs=3)


@pytest.mark.parametrize("given", [-0.1, float("nan"), 1e9, "nothing"])
def test_an_impossible_target_error_is_refused(emulated, given):
    with pytest.raises(InputError, match=r"--target-err|no column nothing"):
        train_mass(emulated, photometry=GRI, target_err=given, **MASS)


def test_progress_is_told_of_every_fit():
    told = []
    formula = train_redshift(
        plain(300), target="z", photometry=GRI, form="polynomial", progress=lambda done, _: told.append(done)
    )
    assert sum(told) == len(formula.training["sizes"]) > 1


def test_a_small_population_needs_no_tournament_size(tmp_path, cli):
    plain(300).write(tmp_path / "t.fits")
    words = "--target z --bands g,r,i --method gaz --population 5 --terms 4 --generations 5"
    cli("train", "redshift", tmp_path / "t.fits", *words.split(), "-o", tmp_path / "z.json")
    assert load(tmp_path / "z.json").training["evolution"]["tournament"] == 5
