"""Formulas for columns of the user's own, and the scoring of other codes' columns."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from planted import MASS, PHOTOMETRY, REDSHIFT, galaxies

from annotator import InputError, annotate, evaluate, load, train_property
from annotator.export.targets import export


def planted(rows, seed):
    table = galaxies(rows, seed)
    clean = table["g"] - table["r"] - 1.5 * table["z_spec"] ** 2
    return table | {"colour": clean + np.random.default_rng(seed).normal(0, 0.05, rows), "clean": clean}


@pytest.mark.parametrize("unit", [1, 1e-11, 1e9])
def test_a_planted_relation_is_found_in_any_unit_despite_sentinels(unit):
    training, test = planted(3000, 1), planted(3000, 2)
    training["colour"], test["colour"] = unit * training["colour"], unit * test["colour"]
    training["colour"][:100] = -999 if unit < 1e3 else np.nan
    exact = PHOTOMETRY.without_errors()  # these magnitudes have no noise
    formula = train_property(
        training, target="colour", name="rest", redshift="z_spec", photometry=exact, terms=8
    )
    assert formula.training["left_out"] == {"the target is missing": 100}
    scores = evaluate(test, formula, target="colour")
    assert scores["rms"] == pytest.approx(0.05 * unit, rel=0.06) == formula.scores["rms"]
    assert scores["coverage_68"] == pytest.approx(0.68, abs=0.05)


def test_properties_run_beside_redshift_and_mass_in_one_run_and_one_query(cli, tmp_path):
    table = pd.DataFrame(planted(1000, 1))
    table.to_csv(tmp_path / "t.csv", index=False)
    common = "train", "property", tmp_path / "t.csv", "--target", "colour", "--bands", "g,r,i", "--terms", 6
    cli(*common, "--name", "at_z", "--redshift", "z_spec", "-o", tmp_path / "a.json")
    cli(*common, "--name", "bare", "-o", tmp_path / "b.json")
    formulas = [load(tmp_path / "a.json"), MASS, load(tmp_path / "b.json"), REDSHIFT]
    found = annotate(table, formulas)
    queried = duckdb.sql(export(formulas, "sql", dialect="duckdb", table="found")).df()
    assert {"z_phot", "log_mstar", "at_z", "at_z_err", "at_z_flag", "bare"} <= set(queried)
    np.testing.assert_allclose(queried.astype(float), found[list(queried)], rtol=1e-6, atol=1e-7)
    with pytest.raises(InputError, match="--quantity"):
        evaluate(table, formulas, target="colour")
    result = evaluate(table, formulas, target="colour", quantity="bare", report=tmp_path / "report")
    assert result["mae"] == pytest.approx((found["bare"] - found["colour"]).abs().mean(), rel=1e-5)
    assert (tmp_path / "report" / "bare-distribution.pdf").exists()


@pytest.mark.parametrize("name", ["z_phot", "Mass", "a b", "x;--"])
def test_a_name_that_cannot_be_a_new_column_is_refused(name):
    with pytest.raises(InputError, match="cannot name a property"):
        train_property(planted(100, 1), target="colour", name=name, photometry=PHOTOMETRY)


def test_another_codes_column_is_scored(cli, tmp_path):
    z = np.linspace(0.1, 1, 101)
    other = np.where(np.arange(101) < 11, -99, z + 0.02 * (1 + z))
    table = {"z_spec": z, "bpz": other, "bpz_err": np.full(101, 0.031), "a": z, "b": other}
    found = evaluate(table, target="z_spec", estimate="bpz", estimate_err="bpz_err")
    assert (found["n"], found["not_scored_missing_input"]) == (90, 11)
    assert found["bias"] == pytest.approx(0.02) and found["coverage_68"] == pytest.approx(40 / 90, abs=0.012)
    plain = evaluate(table, target="a", estimate="b", where="a > 0.5", report=tmp_path / "report")
    assert plain["bias"] == pytest.approx(0.035, abs=0.0002) and "coverage_68" not in plain
    pd.DataFrame(table).to_csv(tmp_path / "t.csv")
    assert (
        "Scored as a redshift"
        in cli("evaluate", tmp_path / "t.csv", "--target", "z_spec", "--estimate", "b").out
    )
