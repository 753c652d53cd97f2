"""Any number of formulas, linked by what they need and give."""

from dataclasses import replace

import numpy as np
import pytest
from planted import COLOUR, MASS, NARROW_REDSHIFT, REDSHIFT, galaxies, true_mass, true_redshift

from annotator import InputError, annotate
from annotator.formula.expression import parse
from annotator.formula.file import dumps, loads
from annotator.formula.model import MassScale
from annotator.formula.quantity import Property
from annotator.formula.steps import Range, Step


def test_a_row_takes_the_first_unflagged_value_else_the_first_value():
    i = np.array([18.5, 19.5, 20.5, 19.5, 22.5, 25, np.nan])
    table = {"i": i, "r": i + np.array([0.5, 0.5, 0.5, 1.2, 0.5, 0.5, 0.5])}
    table["g"] = table["r"] + 0.5
    found = annotate(table, [MASS, NARROW_REDSHIFT, REDSHIFT])
    assert found["z_phot_formula"].tolist() == [1, 2, 2, 1, 2, 0, 0]
    assert found["z_phot_flag"].tolist() == [0, 0, 0, 4, 4, 10, 1]
    z = np.where(found["z_phot_formula"] == 1, 0.3 + 0.1 * (i - 19), true_redshift(table))
    np.testing.assert_allclose(found["z_phot"][:4], z[:4], rtol=1e-6)
    np.testing.assert_allclose(found["z_phot_err"][:5], [0.01, 0.06, 0.06, 0.01, 0.06], rtol=1e-6)
    np.testing.assert_allclose(found["log_mstar"][:3], true_mass(table, z)[:3], rtol=1e-6)
    assert found["log_mstar_flag"][[0, 1, 3, 6]].tolist() == [0, 0, 4, 1]
    assert np.isnan(found["z_phot"][5:]).all() and "log_mstar_formula" not in found


def test_a_formula_runs_after_those_it_needs_and_inherits_their_errors():
    steps = Step("value", parse("2 * mass + rest_gr")), Step("error", 0.0)
    quantity = Property("heavy", 0.1, ["mass", "rest_gr"]).quantity
    heavy = replace(COLOUR, quantity=quantity, steps=steps, outputs={})
    table = galaxies(50)
    found = annotate(table, [loads(dumps(heavy).encode(), "file"), COLOUR, MASS])
    colour = table["g"] - table["r"] - 0.5 * table["z_spec"]
    np.testing.assert_allclose(found["heavy"], 2 * true_mass(table, table["z_spec"]) + colour, rtol=1e-6)
    np.testing.assert_allclose(found["heavy_err"], np.hypot(0.2, 0.03), rtol=1e-6)
    np.testing.assert_allclose(found["rest_gr_shift"], 0.5 * table["z_spec"], rtol=1e-6)
    with pytest.raises(InputError, match="needs a mass"):
        annotate(table, [heavy, COLOUR])


BRIGHT_MASS = replace(MASS, steps=(Step("depth", "mag_i", Range(high=19.5, held=False)), *MASS.steps))


def test_masses_are_brought_to_the_first_scale():
    table = galaxies(50)
    found = annotate(table, [BRIGHT_MASS, replace(MASS, mass=MassScale(35.0, 0.3, "salpeter"))])
    second = found["log_mstar_formula"] == 2
    assert 10 < second.sum() < 40
    expected = true_mass(table, table["z_spec"]) + second * (-0.218 - 2 * np.log10(2))
    np.testing.assert_allclose(found["log_mstar"], expected, rtol=1e-6)


@pytest.mark.parametrize("scale", [MassScale(70.0, 0.3), MassScale(70.0, 0.25, "chabrier")])
def test_masses_that_cannot_be_converted_are_not_mixed(scale):
    with pytest.raises(InputError, match="use one of them"):
        annotate(galaxies(5), [BRIGHT_MASS, replace(MASS, mass=scale)])
