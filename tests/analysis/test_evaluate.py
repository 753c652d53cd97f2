import json

import numpy as np
import pytest
from astropy.table import Table
from planted import MASS, REDSHIFT, galaxies, true_mass, true_redshift
from scipy.stats import median_abs_deviation

import annotator
from annotator import InputError, evaluate
from annotator.analysis.mock.catalogue import mock_catalogue


@pytest.fixture
def table():
    columns, rng = galaxies(2000), np.random.default_rng(1)
    columns["z_true"] = np.abs(true_redshift(columns) + 0.04 * rng.standard_t(3, 2000))
    columns["mass"] = true_mass(columns, columns["z_spec"]) - 0.05
    return columns


@pytest.fixture
def run(cli, tmp_path, table):
    def call(*words, **settings):
        Table(table).write(tmp_path / "table.fits", overwrite=True)
        REDSHIFT.save(tmp_path / "z.json", overwrite=True)
        return cli("evaluate", tmp_path / "table.fits", "-f", tmp_path / "z.json", *words, **settings)

    return call


def test_json_holds_the_scores_as_defined_and_nothing_else(run, table):
    result = run("--target", "z_true", "--json")
    found = json.loads(result.out, parse_constant=pytest.fail)
    miss = true_redshift(table) - table["z_true"]
    relative = miss / (1 + table["z_true"])
    expected = {
        "n": 2000,
        "rms": np.sqrt(np.mean(miss**2)),
        "nmad": median_abs_deviation(relative, scale="normal"),
        "bias": np.median(relative),
        "outlier_fraction": np.mean(abs(relative) > 0.15),
        "beyond_0.1": np.mean(abs(miss) > 0.1),
        "mae": np.mean(abs(miss)),
        "coverage_68": np.mean(abs(miss) <= np.sqrt(0.0004 + table["g_err"] ** 2 + table["r_err"] ** 2)),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert 0 < found["outlier_fraction"] < found["beyond_0.1"]
    assert all(isinstance(value, int | float) for value in found.values())
    assert "target: z_true" in result.err


def test_every_row_is_scored_or_counted_under_one_reason(run, table):
    table["z_true"][:7] = [np.nan, np.inf, 0, -1, -99, 9.99, 99]
    table["r"][5:10] = -9999
    table["r"][10:14] = table["i"][10:14] + 3
    table["id"] = np.arange(2000)
    words = ("--target", "z_true", "--where", "id < 1980")
    found = json.loads(run(*words, "--json").out)
    reasons = {"unselected": 20, "no_target": 7, "missing_input": 3, "outside_range": 4}
    assert {name: found[f"not_scored_{name}"] for name in reasons} == reasons
    assert (found["rows"], found["not_scored"], found["n"]) == (2000, 34, 1966)
    text = run(*words).out
    assert "Scored 1,966 of 2,000 rows" in text and "4 not scored: far outside" in text


def test_with_two_formulas_the_target_is_the_mass(table):
    alone = evaluate(table, MASS, target="mass")
    assert (alone["bias"], alone["rms"], alone["coverage_68"]) == pytest.approx((0.05, 0.05, 1), abs=1e-5)
    chained = evaluate(table, [MASS, REDSHIFT], target="mass")
    miss = true_mass(table, true_redshift(table)) - table["mass"]
    assert chained["mae"] == pytest.approx(np.mean(abs(miss)), abs=1e-5)
    assert chained.scored["redshift"] == pytest.approx(true_redshift(table), abs=1e-6)
    assert chained.scored["magnitude"] == pytest.approx(table["i"])


@pytest.mark.parametrize(
    ("unit", "convert"), [("msun", lambda m: 10**m), ("log-msun/h2", lambda m: m + 2 * np.log10(0.7))]
)
def test_a_mass_target_may_have_another_unit(table, unit, convert):
    table["mass"] = convert(table["mass"])
    table["mass"][:3] = -99
    found = evaluate(table, MASS, target="mass", unit=unit)
    assert (found["bias"], found["not_scored_no_target"]) == pytest.approx((0.05, 3), abs=1e-5)


def test_the_unit_of_the_column_that_was_trained_on_is_remembered():
    mock = mock_catalogue(2000)
    mock["per_h"] = mock["log_mstar_true"] + np.log10(0.7)
    formula = annotator.train_mass(
        mock,
        target="per_h",
        redshift="z_true",
        photometry=mock.photometry,
        form="linear",
        unit="log-msun/h",
        h0=70,
    )
    for target in ("per_h", "log_mstar_true"):
        assert abs(evaluate(mock, formula, target=target)["bias"]) < 0.03


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        (REDSHIFT, {"target": "z_ture"}, "nearest are z_true"),
        (REDSHIFT, {"target": "r"}, "would be both"),
        (REDSHIFT, {"target": "mass"}, "no redshifts"),
        (REDSHIFT, {"target": "z_true", "unit": "msun"}, "no mass formula"),
        (REDSHIFT, {"target": "z_true", "where": "r < 0"}, "2,000: not a galaxy"),
        (MASS, {"target": "z_true"}, "no stellar masses"),
        (MASS, {"target": "mass", "unit": "kg"}, "unknown --unit"),
    ],
)
def test_a_wrong_target_is_refused(table, formula, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(table, formula, **options)


def test_an_empty_table_is_refused_with_no_json(run, table):
    table.update({name: values[:0] for name, values in table.items()})
    result = run("--target", "z_true", "--json", check=False)
    assert "it is empty" in result.refusal() and not result.out


def test_fluxes_read_as_magnitudes_are_refused(table):
    table |= {band: 10 ** (-0.4 * (table[band] - 22.5)) / 10 for band in "gri"}
    with pytest.raises(InputError, match="fluxes read as magnitudes"):
        evaluate(table, REDSHIFT, target="z_true")
