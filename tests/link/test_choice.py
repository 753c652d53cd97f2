"""An option replaces its own part of a binding, and tables say "missing" and "undetected" in many ways."""

from dataclasses import replace

import numpy as np
import pytest
from planted import MASS, REDSHIFT, galaxies, true_mass, true_redshift

from annotator import InputError, Photometry, annotate, survey
from annotator.formula.expression import parse
from annotator.formula.steps import Step
from annotator.link.binding import bind
from annotator.link.request import Request

TRUE = galaxies(40)
STORED = Photometry(
    bands="u,g,r,i", mag="m_{band}", mag_err="{band}_err", extinction="A[{index}]", galaxies="kind == 3"
)
FORMULA = replace(REDSHIFT, photometry=(STORED,))
DUST = np.tile([0.5, 0.4, 0.3, 0.1], (40, 1))
TABLE = TRUE | {f"m_{b}": TRUE[b] + DUST[:, n] for n, b in enumerate("gri", 1)}
TABLE |= {"A": DUST, "kind": np.where(np.arange(40) < 5, 6, 3), **{f"x_{b}": np.full(40, 0.2) for b in "gri"}}


def predict(table=TABLE, formula=FORMULA, **options):
    return formula.predict(table, photometry=Photometry(**options))


@pytest.mark.parametrize(
    "options",
    [
        {"mag": "M_{band}"},
        {"mag": "m_i,m_r,m_g", "bands": "i,r,g"},
        {"mag_err": "{band}_err"},
        {"extinction": "A[1],A[2],A[3]", "bands": "g,r,i", "mag": "m_{band}"},
        {"mag": "{band}", "dereddened": True},
        {"undetected": "nan"},
    ],
)
def test_the_extinction_the_cut_and_the_errors_stay(options):
    found = predict(**options)
    assert found["z_phot_flag"].tolist() == [16] * 5 + [0] * 35
    np.testing.assert_allclose(found["z_phot"][5:], true_redshift(TRUE)[5:], rtol=1e-5)
    np.testing.assert_allclose(found["z_phot_err"][5:], REDSHIFT.predict(TRUE)["z_phot_err"][5:])


def test_an_option_replaces_its_own_part():
    np.testing.assert_allclose(predict(mag_err="x_{band}")["z_phot_err"][5:], np.sqrt(0.0804), rtol=1e-6)
    dusty = REDSHIFT.predict({band: TABLE[f"m_{band}"] for band in "gri"})["z_phot"]
    np.testing.assert_allclose(predict(dereddened=True)["z_phot"][5:], dusty[5:], rtol=1e-5)


def test_other_light_beside_extinction_columns_must_say_which_it_is():
    with pytest.raises(InputError, match=r"--extinction.*--dereddened"):
        predict(mag="{band}")
    without = {name: values for name, values in TABLE.items() if name != "A"}
    assert np.isfinite(predict(without, mag="{band}")["z_phot"]).sum() == 35
    with pytest.warns(UserWarning, match="extinction is not removed"):
        predict(without, mag="m_{band}")


def test_an_export_says_what_it_leaves_out():
    program = bind([FORMULA], Request(photometry=Photometry(mag="{band}")))
    assert [item.label for item in program.inputs] == ["g", "r", "i"]
    assert "leaves out the stored errors and extinction and cut" in program.notes[0]


def test_a_list_may_name_the_formulas_own_bands():
    found = MASS.predict(TRUE, photometry=Photometry(mag="r,i"))
    np.testing.assert_allclose(found["log_mstar"], true_mass(TRUE, TRUE["z_spec"]), rtol=1e-6)


def test_a_missing_column_suggests_the_pattern_that_fits():
    with pytest.raises(InputError, match=r"try --mag '\{band\}'"):
        FORMULA.predict(TRUE)


def test_vega_offsets_give_ab():
    vega = TRUE | {"r": TRUE["r"] - 0.16, "i": TRUE["i"] - 0.37}
    found = predict(vega, REDSHIFT, vega={"r": 0.16, "I": 0.37})
    np.testing.assert_allclose(found["z_phot"], true_redshift(TRUE), rtol=1e-5)
    with pytest.raises(InputError, match="--vega names band K"):
        predict(vega, REDSHIFT, vega={"K": 1.85})


@pytest.mark.parametrize(("mark", "declared"), [(np.inf, None), (np.nan, "nan"), (-99, -99), (23.9, "23.9")])
def test_every_mark_of_a_non_detection_gives_the_values_of_99(mark, declared):
    def marked(value):
        return TRUE | {"g": np.where(np.arange(40) % 2, TRUE["g"], np.float32(value))}

    expected, found = REDSHIFT.predict(marked(99)), predict(marked(mark), REDSHIFT, undetected=declared)
    assert (expected["z_phot_flag"][::2] & 2).all()
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values)


def test_a_flux_that_was_not_observed_is_no_dropout():
    table = {f"f_{b}": np.full(4, flux) for b, flux in zip("gri", [1.0, 2, 3], strict=True)}
    table |= {f"e_{b}": np.full(4, 0.1) for b in "gri"}
    table["f_g"][:], table["e_g"][:] = [-100, 1, -100, -0.2], [-100, -1, 0.1, 0.1]
    found = predict(table, REDSHIFT, flux="f_{band}", flux_err="e_{band}", zeropoint=22.5)
    assert found["z_phot_flag"].tolist() == [1, 1, 1, 2]


def test_sentinel_redshifts_are_gaps_and_unselected_rows_have_one_flag():
    table = galaxies(5) | {"z_spec": np.array([99, 9.99, 0.3, 99, 0.3]), "keep": np.array([1, 1, 1, 0, 0])}
    table["r"][4] = np.nan
    found = annotate(table, [REDSHIFT, MASS], redshift="z_spec", where="keep == 1")
    assert found["log_mstar_flag"].tolist() == [32, 32, 0, 16, 16]
    np.testing.assert_allclose(found["log_mstar"][:2], true_mass(table, true_redshift(table))[:2], rtol=1e-6)
    assert MASS.predict(table)["log_mstar_flag"][:2].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("steps", "flags"),
    [
        (["value = sqrt(x)"], [8, 0, 0]),
        (["value = min(log10(x), 3)"], [8, 8, 0]),
        (["value = 1 / x"], [0, 8, 0]),
        (["value = exp(1000 * x)"], [0, 0, 8]),
        (["root = sqrt(x)", "value = select(x > 0, root, 0.5)"], [0, 0, 0]),
    ],
)
def test_a_value_that_is_not_finite_has_flag_8(steps, flags):
    pairs = (text.split(" = ") for text in ["x = mag_r - mag_i", *steps, "error = 0.1"])
    formula = replace(REDSHIFT, steps=tuple(Step(name, parse(text)) for name, text in pairs))
    found = formula.predict({"g": np.full(3, 21.0), "r": np.array([19.5, 20, 20.5]), "i": np.full(3, 20.0)})
    assert found["z_phot_flag"].tolist() == flags
    assert np.isfinite(found["z_phot"]).tolist() == [not flag for flag in flags]


def test_a_band_may_be_optional_but_only_one_at_a_time():
    bands = tuple(replace(band, optional=band.name != "i") for band in REDSHIFT.bands)
    steps = Step("value", parse("0.01 * mag_g + has_g + 2 * has_r")), Step("error", 0.1)
    table = {"g": np.array([22, -99, 22, np.nan, 22]), "r": np.array([20, 20, np.nan, 0, 20])}
    found = replace(REDSHIFT, bands=bands, steps=steps).predict(
        table | {"i": np.array([19, 19, 19, 19, -99])}
    )
    assert found["z_phot_flag"].tolist() == [0, 64, 64, 1, 1]
    np.testing.assert_allclose(found["z_phot"][:3], [3.22, 2.21, 1.22], rtol=1e-6)


def test_rubin_takes_colours_from_gaap_and_light_from_cmodel_or_all_from_cmodel():
    flux = {band: 10 ** (0.4 * (31.4 - TRUE[band].astype(float))) for band in "gri"}
    common = {"ebv": np.zeros(40), "refExtendedness": np.ones(40), "z_spec": TRUE["z_spec"]}
    cmodel = common | {f"{band}_cModelFlux": values for band, values in flux.items()}
    both = cmodel | {f"{band}_gaap1p0Flux": 0.4 * values for band, values in flux.items()}
    for table in cmodel, both | {"g_cModelFlux": 2 * flux["g"], "r_cModelFlux": 3 * flux["r"]}:
        found = annotate(table, [REDSHIFT, MASS], photometry=survey("rubin"), redshift="z_spec")
        np.testing.assert_allclose(found["z_phot"], true_redshift(TRUE), rtol=1e-5)
        np.testing.assert_allclose(found["log_mstar"], true_mass(TRUE, TRUE["z_spec"]), rtol=1e-6)


def test_the_total_light_of_kids_is_dereddened():
    table = {f"MAG_GAAP_{band}": TRUE[band] + 0.5 for band in "gri"} | {"z_spec": TRUE["z_spec"]}
    table |= {"MAG_AUTO": TRUE["r"] + 0.2, "EXTINCTION_r": np.full(40, 0.2), "SG2DPHOT": np.zeros(40)}
    found = MASS.predict(table, photometry=survey("kids"))
    np.testing.assert_allclose(found["log_mstar"], true_mass(TRUE, TRUE["z_spec"]), rtol=1e-6)
