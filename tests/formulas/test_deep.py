"""The built-ins that run with no options, on each survey's test file."""

import numpy as np
import pytest

from annotator import load
from annotator.formulas.deep import megacam_as_sdss
from annotator.link.surveys import presets
from benchmarks.built_ins import as_released, built_in, legacy_bgs, scored


@pytest.mark.parametrize(
    ("name", "source", "nmad", "bias"),
    [
        ("SDSS", None, 0.024, 0.006),
        ("SDSS main", None, 0.0135, 0.003),
        ("2SLAQ", None, 0.024, 0.003),
        ("DES", "DEEP", 0.047, 0.006),
        ("HSC", None, 0.016, 0.003),
        ("CFHTLS", None, 0.018, 0.003),
    ],
)
def test_a_surveys_galaxies_get_redshifts_and_masses(data, name, source, nmad, bias):
    found = built_in(data, name, source)
    assert found["redshifts"] >= 97 and found["masses"] >= 95
    assert found["nmad"] <= nmad and abs(found["bias"]) < bias
    assert found["thirds"] == pytest.approx([68] * 3, abs=6)
    assert not found["colour warning"]


def test_sdss_z_serves_faint_galaxies_of_every_colour(data):
    table = megacam_as_sdss(data / "redshift/cfhtls_test.fits", 3, np.random.default_rng(1))
    table = table[table["r"] < 21.5]
    found = scored(as_released(table, "sdss-db", "ugriz"), ["sdss-z"], table["z_spec"], table["r"])
    assert abs(found["bias"]) < 0.01 and found["covered"] == pytest.approx(68, abs=6)
    assert not found["colour warning"]


def test_the_formula_from_des_holds_on_legacy_fluxes(data):
    sweep = legacy_bgs(data)[::5]
    found = scored(sweep, ["legacy-z"], sweep["z_spec"], sweep["r"])
    assert found["redshifts"] > 99 and found["nmad"] < 0.044 and abs(found["bias"]) < 0.01
    assert found["covered"] == pytest.approx(68, abs=4) and not found["colour warning"]


@pytest.mark.parametrize("name", presets())
def test_each_preset_has_a_mass_and_each_of_its_redshifts_a_distribution(name):
    formulas = [load(listed) for listed in presets()[name]["formulas"]]
    assert formulas[-1].mass and all(formula.components or formula.mass for formula in formulas)
