"""Values and flag bits, row by row, for formulas whose answers are known."""

from dataclasses import replace

import numpy as np
import planted
import pytest
from planted import MASS, REDSHIFT

from annotator import InputError, Photometry, annotate
from annotator.formula.steps import Range

GOOD = {"g": 21.0, "r": 20.0, "i": 19.5, "g_err": 0.05, "r_err": 0.03, "i_err": 0.02, "z_spec": 0.3}


def one(formulas=REDSHIFT, options=(), **changes):
    """The results for one changed galaxy, in a table of good ones."""
    table = {name: np.array([changes.get(name, value), value, value]) for name, value in GOOD.items()}
    return {name: values[0] for name, values in annotate(table, formulas, **dict(options)).items()}


def test_values_are_those_planted():
    table = planted.galaxies(20_000)
    result = annotate(table, [MASS, REDSHIFT])
    z = planted.true_redshift(table)
    np.testing.assert_allclose(result["z_phot"], z, rtol=1e-7)
    np.testing.assert_allclose(result["log_mstar"], planted.true_mass(table, z), rtol=1e-7)
    assert not result["z_phot_flag"].any()
    assert [result[name].dtype for name in list(result)[-6:]] == ["f4", "f4", "i2"] * 2


@pytest.mark.parametrize("value", [np.nan, -np.inf, 0, -10, -99, -9999])
def test_a_missing_band_overrides_the_other_bits(value):
    row = one(r=value, g=99.0, i_err=-1.0)
    assert row["z_phot_flag"] == 1
    assert np.isnan(row["z_phot"]) and np.isnan(row["z_phot_err"])


@pytest.mark.parametrize("value", [24.01, 35, 37.5, 98.9, 99, 1e30])
def test_the_limit_stands_in_for_a_non_detection(value):
    row, at_limit = one(g=value, g_err=-99.0), one(g=24.0, g_err=0.5)
    assert (row["z_phot_flag"], at_limit["z_phot_flag"]) == (2, 0)
    assert (row["z_phot"], row["z_phot_err"]) == (at_limit["z_phot"], at_limit["z_phot_err"])


def test_a_little_outside_is_held_at_the_edge():
    row = one(g=22.2, r=21.2, i=20.0)
    assert row["z_phot_flag"] == 4
    assert row["z_phot"] == pytest.approx(one(g=22.0, r=21.0, i=20.0)["z_phot"])


@pytest.mark.parametrize(
    "changes", [{"r": 21.9}, {"r": 99.0}, {"i": 99.0}, {"g": 15.0, "r": 14.0, "i": 13.5}]
)
def test_far_outside_gets_no_value(changes):
    row = one(**changes)
    assert row["z_phot_flag"] == 8 and np.isnan(row["z_phot"])


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_an_unusable_error_takes_the_median(value):
    row = one(g_err=value)
    assert (row["z_phot_flag"], row["z_phot_err"]) == (4, one()["z_phot_err"])


def test_a_held_redshift_keeps_its_propagated_error():
    *first, value, error = REDSHIFT.steps
    held = replace(REDSHIFT, steps=(*first, replace(value, range=Range(0.1, 0.2)), error))
    row, free = (one(formula, {"propagated_error": True}) for formula in (held, REDSHIFT))
    assert (row["z_phot"], row["z_phot_flag"]) == (np.float32(0.2), 4)
    assert row["z_phot_err_phot"] == free["z_phot_err_phot"] > 0


def test_a_huge_error_is_no_sentinel():
    row = one(g_err=14750.0)
    assert row["z_phot_flag"] == 0 and row["z_phot_err"] > 1


def test_errors_do_without_error_columns():
    table = {band: planted.galaxies(3)[band] for band in "gri"}
    result = REDSHIFT.predict(table)
    assert result["z_phot_err"] == pytest.approx(0.06) and not result["z_phot_flag"].any()
    with pytest.raises(InputError, match="errors as inputs"):
        replace(REDSHIFT, needs_errors=True).predict(table)
    with pytest.raises(InputError, match="no column r_err"):
        REDSHIFT.predict(table | {"g_err": table["g"]})


@pytest.mark.parametrize("gap", [0, -1, np.nan])
def test_z_phot_fills_gaps_in_a_redshift_column(gap):
    both, column = [REDSHIFT, MASS], {"redshift": "z_spec"}
    filled = one(both, column, z_spec=gap, g=99.0)
    assert filled["log_mstar_flag"] == 32 + 2
    assert filled["log_mstar"] == one(both, g=99.0)["log_mstar"]
    assert one(both, column, z_spec=gap, g=np.nan)["log_mstar_flag"] == 1
    assert one(MASS, z_spec=gap)["log_mstar_flag"] == 1


def test_a_known_redshift_frees_the_mass_from_z_phot():
    row = one([REDSHIFT, MASS], {"redshift": "z_spec"}, g=np.nan)
    assert (row["z_phot_flag"], row["log_mstar_flag"]) == (1, 0)
    assert row["log_mstar"] == pytest.approx(planted.true_mass(GOOD, 0.3))
    assert row["log_mstar_err"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("z", "error"), [(0.3, 0.003), (0.3, 0.03), (0.1, 0.04), (0.03, 0.03), (0.015, 0.05)]
)
def test_the_redshift_error_reaches_the_mass(z, error):
    """Against the scatter of masses at redshifts drawn from that error."""
    rng = np.random.default_rng(0)
    drawn = rng.normal(z, error, 100_000)
    drawn = drawn[drawn > 0]
    misses = 2 * np.log10(drawn / z) + rng.normal(0, 0.1, len(drawn))
    table = {name: np.array([value] * 2) for name, value in (GOOD | {"z_spec": z}).items()}
    result = MASS.predict(table | {"dz": np.array([error, np.nan])}, redshift="z_spec", redshift_err="dz")
    assert result["log_mstar_err"][0] == pytest.approx(
        np.quantile(abs(misses), 0.68), rel=0.03 + 0.1 * min(error / z, 1)
    )
    assert result["log_mstar_err"][1] == pytest.approx(0.1) and result["log_mstar_flag"][1] == 4


def test_z_phot_err_reaches_the_mass_as_a_column_of_errors_does():
    table = annotate(planted.galaxies(100), [REDSHIFT, MASS])
    by_column = MASS.predict(table, redshift="z_phot", redshift_err="z_phot_err")
    np.testing.assert_allclose(table["log_mstar_err"], by_column["log_mstar_err"], rtol=1e-5)
    assert table["log_mstar_err"].min() > 0.1


def test_redshift_errors_present_in_training_are_not_counted_twice():
    table = {name: np.array([value] * 2) for name, value in GOOD.items()}
    options = {"redshift": "z_spec", "redshift_err": "dz"}
    result = replace(MASS, redshift_scatter=0.03).predict(table | {"dz": np.array([0.02, 0.065])}, **options)
    expected = MASS.predict(table | {"dz": np.array([0.0, 0.052])}, **options)
    assert result["log_mstar_err"] == pytest.approx(expected["log_mstar_err"])


def test_mass_goes_on_scaling_with_luminosity():
    row = one(MASS, r=14.0, i=13.5)
    assert row["log_mstar_flag"] == 4
    assert row["log_mstar"] == pytest.approx(one(MASS)["log_mstar"] + 2.4)


def test_total_light_scales_the_mass_and_not_the_colours():
    table = planted.galaxies(10)
    table["auto"] = table["i"].astype(float) - 0.5
    result = annotate(table, [REDSHIFT, MASS], photometry=Photometry(bands="g,r,i", total_mag="auto"))
    z = planted.true_redshift(table)
    np.testing.assert_allclose(result["z_phot"], z, rtol=1e-6)
    np.testing.assert_allclose(result["log_mstar"], planted.true_mass(table, z) + 0.2, rtol=1e-6)
