"""Scores of p(z), weighted scores, and n(z)."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from planted import MASS, REDSHIFT, galaxies, true_mass, true_redshift
from planted_mixture import MIXTURE, drawn, true_cdf, true_pdf
from scipy.stats import kstest

from annotator import InputError, evaluate, nz
from annotator.training.target_error import with_target_error

EDGES = [0.25, 0.35, 0.45, 0.55]


def test_the_scores_of_distributions_follow_their_definitions():
    table, grid = drawn(3000), np.arange(0, 4.001, 0.005)
    found, levels = evaluate(table, MIXTURE, target="z_spec"), true_cdf(table, table["z_spec"])
    loss = 0.005 * (true_pdf(table, grid[:, None]) ** 2).sum(0) - 2 * true_pdf(table, table["z_spec"])
    assert found["cde_loss"] == pytest.approx(loss.mean(), rel=1e-4)
    assert found["pit_distance"] == pytest.approx(kstest(levels, "uniform").statistic, abs=1e-5)
    assert found["outside_99"] == np.mean((levels < 0.005) | (levels > 0.995))
    assert found["outside_95"] == pytest.approx(0.05, abs=0.012) and found["pit_distance"] < 0.03
    biased = evaluate(table | {"z_spec": table["z_spec"] + 0.02}, MIXTURE, target="z_spec")
    assert biased["pit_distance"] > 0.2 and biased["cde_loss"] > found["cde_loss"]
    assert "cde_loss" not in evaluate(table, [MIXTURE, REDSHIFT], target="z_spec")


@pytest.mark.parametrize("how", [{"formulas": MIXTURE}, {"estimate": "z_phot"}], ids=["formula", "column"])
def test_a_weight_counts_as_that_many_copies(how):
    table = Table(drawn(2000))
    table["w"], table["z_phot"] = np.where(table["i"] > 20, 3.0, 1.0), true_redshift(table)
    table["w"][:4] = 0, -99, np.nan, np.inf
    weighted = evaluate(table, target="z_spec", weights="w", **how)
    copies = evaluate(
        table[np.repeat(np.arange(4, 2000), table["w"][4:].astype(int))], target="z_spec", **how
    )
    assert (weighted["n"], weighted["not_scored_no_weight"]) == (1996, 4)
    assert weighted.scores | {"n": 0} == pytest.approx(copies.scores | {"n": 0}, rel=1e-3, abs=5e-5)


def test_coverage_of_the_training_column_is_without_its_own_error(cli, tmp_path):
    table = galaxies(4000)
    table["sed"] = table["other"] = true_mass(table, table["z_spec"]) + np.random.default_rng(1).normal(
        0, 0.1, 4000
    )
    formula = replace(with_target_error(MASS, 0.2), training={"target": "sed"}, about={"caution": "Planted."})
    assert evaluate(table, formula, target="other")["coverage_68"] == pytest.approx(0.975, abs=0.01)
    Table(table).write(tmp_path / "t.fits"), formula.save(tmp_path / "m.json")
    run = cli("evaluate", tmp_path / "t.fits", "-f", tmp_path / "m.json", "--target", "sed", "--json")
    assert json.loads(run.out)["coverage_68"] == pytest.approx(0.68, abs=0.02)
    assert "without the 0.2" in run.err and "planted-mass: Planted." in run.err


def test_the_report_draws_pit_tails_and_outliers(tmp_path):
    table = drawn(1000) | {"w": np.linspace(1, 2, 1000)}
    evaluate(table, MIXTURE, target="z_spec", weights="w", report=tmp_path)
    assert {"pit", "tails", "outliers"} <= {path.stem for path in tmp_path.glob("*.pdf")}
    page = (tmp_path / "index.html").read_text("utf-8")
    assert "cde_loss" in page and "weighted by w" in page


def test_nz_is_the_weighted_sum_of_each_bins_distributions():
    table = drawn(3000)
    table["w"] = np.random.default_rng(1).uniform(0.1, 5, 3000)
    result, place = nz(table, MIXTURE, bins=EDGES, weights="w"), np.digitize(true_redshift(table), EDGES)
    cells = np.diff(true_cdf(table, np.arange(0, 4.001, 0.01)[:, None]), axis=0)
    for number, item in enumerate(result.bins, 1):
        weights = table["w"] * (place == number)
        expected = cells @ weights / (0.01 * (cells @ weights).sum())
        np.testing.assert_allclose(result[f"bin{number}"], expected, atol=1e-3 * expected.max())
        assert (item.galaxies, item.weight) == (np.sum(place == number), pytest.approx(weights.sum()))
        assert item.mean == pytest.approx(0.01 * expected @ result["z_mid"], abs=1e-4)
        assert item.mean == pytest.approx(np.average(table["z_spec"], weights=weights), abs=0.03)


def test_nz_of_several_files_accounts_for_every_row(cli, tmp_path):
    table = Table(drawn(2000))
    table["r"][:7], table["i"][7:10] = np.nan, 26
    table[:900].write(tmp_path / "a.fits"), table[900:].write(tmp_path / "b.csv")
    MIXTURE.save(tmp_path / "z.json")
    words = "nz", tmp_path / "a.fits", tmp_path / "b.csv", "-f", tmp_path / "z.json", "--bins", "0,0.4,2,3"
    said = cli(*words, "-o", tmp_path / "nz.fits").out
    assert "Counted 1,990 of 2,000 rows" in said and "7 left out" in said and "3 left out" in said
    written, whole = Table.read(tmp_path / "nz.fits"), nz(table, MIXTURE, bins=[0, 0.4, 2, 3])
    np.testing.assert_allclose(written["bin2"], whole["bin2"], atol=1e-4)
    assert written.meta["NGAL1"] + written.meta["NGAL2"] == 1990 and not written["bin3"].any()
    assert (tmp_path / "nz.pdf").read_bytes().startswith(b"%PDF")
    assert "--overwrite" in cli(*words, "-o", tmp_path / "nz.fits", check=False).refusal()


def test_nz_says_how_much_a_short_grid_leaves_out():
    table = drawn(500)
    (only,) = nz(table, MIXTURE, bins=[0, 2], z_max=0.7).bins
    assert only.off_grid == pytest.approx(1 - np.mean(true_cdf(table, 0.7) - true_cdf(table, 0)), abs=1e-4)


@pytest.mark.parametrize(
    ("formulas", "options", "words"),
    [
        (REDSHIFT, {}, "no distribution"),
        ([MIXTURE, MASS], {}, "redshift formulas alone"),
        (MIXTURE, {"bins": [0.4]}, "--bins"),
        (MIXTURE, {"bins": [0.4, 0.2]}, "--bins"),
        (MIXTURE, {"bins": [2, 3]}, "100: z_phot is outside the bins"),
        (MIXTURE, {"z_step": 1e-9}, "--z-step"),
        (MIXTURE, {"z_max": float("nan")}, "--z-max"),
    ],
)
def test_nz_refuses(formulas, options, words):
    with pytest.raises(InputError, match=words):
        nz(drawn(100), formulas, **{"bins": EDGES} | options)
