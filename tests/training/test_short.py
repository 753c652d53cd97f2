"""Short formulas: their size and digits, and the planted truths that they recover."""

import numpy as np
import pytest

from annotator import InputError, Photometry, load, train_mass, train_property, train_redshift
from annotator.formula.expression import walk
from annotator.formula.steps import needed
from annotator.science.metrics import nmad

PHOTOMETRY = Photometry(bands="g,r,i", mag_err="{band}_err")


def galaxies(rows, seed):
    """Two sequences, whose redshifts follow different colours. A few redshifts are wrong."""
    rng = np.random.default_rng(seed)
    i, g_r, r_i = rng.uniform(19, 23, rows), rng.uniform(0.2, 1.8, rows), rng.uniform(0, 1, rows)
    red = 1 / (1 + np.exp(20 * (1.2 - g_r - 0.4 * r_i)))
    z = red * (0.1 + 0.5 * r_i) + (1 - red) * (1.2 - 0.3 * g_r) + 0.03 * (i - 21)
    noisy = np.where(rng.random(rows) < 0.02, rng.uniform(0.1, 2, rows), z + rng.normal(0, 0.01, rows))
    errors = {f"{band}_err": np.full(rows, 0.002) for band in "gri"}
    return {"g": i + r_i + g_r, "r": i + r_i, "i": i, "true": z, "zs": noisy, **errors}


def fitted_numbers(formula):
    steps = [step for step in needed(formula.steps, ["value"])[0] if step.name == "value" or not step.range]
    return [item for step in steps for item in walk(step.expr) if isinstance(item, float) and item != 1]


def test_a_planted_blend_is_recovered_in_few_short_numbers():
    formula = train_redshift(galaxies(1500, 0), target="zs", photometry=PHOTOMETRY, short=12)
    numbers, new = fitted_numbers(formula), galaxies(3000, 1)
    assert formula.form == "blend" and len(numbers) <= 12 and formula.coefficients <= 16
    assert all(float(f"{number:.4g}") == number for number in numbers)
    value, error, _ = formula.predict(new).values()
    given = np.isfinite(value)
    assert given.mean() > 0.995 and nmad((value - new["true"])[given]) < 0.003
    assert np.mean(np.abs(value - new["zs"]) < error) == pytest.approx(0.68, abs=0.05)


def test_a_mass_keeps_its_luminosity_and_its_photometric_error():
    table = galaxies(400, 2)
    z = table["true"]
    modulus = 5 * np.log10(z * (1 + 0.77 * z)) + 43.16
    table["mass"] = 1.1 + 0.6 * (table["g"] - table["r"]) - 0.4 * (table["i"] - modulus)
    formula = train_mass(table, target="mass", redshift="true", photometry=PHOTOMETRY, short=10)
    assert formula.coefficients <= 17 and formula.scores["mae"] < 0.005
    noisy = formula.predict(table | {"g_err": np.full(400, 0.2)})["log_mstar_err"]
    assert np.nanmedian(noisy) == pytest.approx(0.6 * 0.2, rel=0.2)


def test_a_property_in_any_unit_may_be_a_polynomial():
    table = galaxies(300, 3)
    table["size"] = 3000 * (table["g"] - table["r"]) * (table["r"] - table["i"]) + 500
    formula = train_property(table, target="size", name="size", photometry=PHOTOMETRY, short=4)
    assert formula.form == "polynomial"
    np.testing.assert_allclose(formula.predict(table)["size"], table["size"], rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"short": 0}, "3 to 60"),
        ({"short": 61}, "3 to 60"),
        ({"short": True, "method": "gaz"}, "leave out --method"),
        ({"short": 5, "form": "blend"}, "needs 8 coefficients"),
    ],
)
def test_what_cannot_be_short_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        train_redshift(galaxies(200, 0), target="zs", photometry=PHOTOMETRY, **options)


def test_the_command_suggests_it_only_for_a_long_formula(cli, tmp_path):
    from astropy.table import Table

    from annotator.cli.train import report

    Table(galaxies(150, 0)).write(tmp_path / "t.fits")
    common = "train", "redshift", tmp_path / "t.fits", "--target", "zs", "--bands", "g,r,i"
    assert "--short" not in cli(*common, "--short", "-o", tmp_path / "f.json").out
    assert any("--short" in line for line in report(load("sdss-main-z")))
