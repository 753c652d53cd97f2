"""Every way of naming the bands must lead to the same numbers, or to a clear refusal."""

from dataclasses import replace

import numpy as np
import planted
import pytest
from planted import MASS, REDSHIFT

from annotator import InputError, Photometry, annotate

TABLE = {name: values.astype(float) for name, values in planted.galaxies(200).items()}
MAGS = np.column_stack([TABLE[band] for band in "gri"])
ERRORS = np.column_stack([TABLE[f"{band}_err"] for band in "gri"])
FLUX = 10 ** (-0.4 * (MAGS - 22.5))
FLUX_ERRORS = FLUX * ERRORS * np.log(10) / 2.5
EBV = np.linspace(0, 0.2, 200)
DUST = np.outer(EBV, [3.2, 2.2, 1.6])
VECTORS = {
    "M": MAGS,
    "E": ERRORS,
    "F": FLUX,
    "FE": FLUX_ERRORS,
    "IVAR": FLUX_ERRORS**-2,
    "DUSTY": MAGS + DUST,
    "DIM": FLUX * 10 ** (-0.4 * DUST),
    "DIME": FLUX_ERRORS * 10 ** (-0.4 * DUST),
    "A": DUST,
    "T": 10 ** (-0.4 * DUST),
    "EBV": EBV,
}
FLUXES = {"flux": "F[{index}]", "flux_ivar": "IVAR[{index}]", "zeropoint": 22.5}


def predict(table, formula=REDSHIFT, **options):
    return formula.predict(table, photometry=Photometry(**options))


@pytest.mark.parametrize(
    "options",
    [
        {"mag": "M[{index}]", "mag_err": "e[{index}]"},
        {"bands": "i,g,r", "mag": "M[2],M[0],M[1]", "mag_err": ["E[2]", "E[0]", "E[1]"]},
        {"bands": "V,r,i", "mag": "M[{index}]", "mag_err": "E[{index}]", "rename": {"g": "V"}},
        FLUXES,
        {"flux": "F[{index}]", "flux_err": "FE[{index}]", "zeropoint": 22.5},
        {"mag": "DUSTY[{index}]", "mag_err": "E[{index}]", "extinction": "A[{index}]"},
        {"mag": "DUSTY[{index}]", "mag_err": "E[{index}]", "ebv": "EBV", "ebv_coefficients": [3.2, 2.2, 1.6]},
        {
            "flux": "DIM[{index}]",
            "flux_err": "DIME[{index}]",
            "zeropoint": 22.5,
            "transmission": "T[{index}]",
        },
    ],
)
def test_bindings_agree(options):
    result = predict(VECTORS, **options)
    for name, expected in REDSHIFT.predict(TABLE).items():
        np.testing.assert_allclose(result[name], expected, rtol=1e-6)


def test_dereddened_columns_do_without_the_stored_extinction():
    stored = replace(
        REDSHIFT, photometry=(Photometry(bands="g,r,i", mag="DUSTY[{index}]", extinction="A[{index}]"),)
    )
    for result in stored.predict(VECTORS), predict(VECTORS, stored, mag="M[{index}]", dereddened=True):
        np.testing.assert_allclose(result["z_phot"], planted.true_redshift(TABLE), rtol=1e-6)


def test_a_renaming_alone_keeps_the_stored_patterns():
    table = {name.replace("g", "V"): values for name, values in TABLE.items()}
    assert list(predict(table, rename={"g": "V"})["z_phot_err"]) == list(
        REDSHIFT.predict(TABLE)["z_phot_err"]
    )


@pytest.mark.parametrize(
    ("column", "value", "flag"),
    [("F", value, 1) for value in (np.nan, np.inf, -99, -999, -9999)]
    + [("F", 0, 2), ("F", -3.5, 2), ("IVAR", 0, 1), ("IVAR", -1, 1), ("IVAR", np.nan, 4)]
    + [("T", 0, 1), ("T", np.nan, 1)],
)
def test_bad_fluxes(column, value, flag):
    table = VECTORS | {column: VECTORS[column].copy()}
    table[column][0, 0] = value
    assert predict(table, **FLUXES, transmission="T[{index}]")["z_phot_flag"][0] == flag


def test_sentinels_are_judged_before_dereddening():
    table = VECTORS | {"DUSTY": VECTORS["DUSTY"].copy(), "A": DUST.copy()}
    table["DUSTY"][-1, 1], table["A"][-2, 0] = 35.0, -9999
    flags = predict(table, mag="DUSTY[{index}]", extinction="A[{index}]")["z_phot_flag"]
    assert flags[-1] & 8 and flags[-2] == 1


def test_fluxes_and_presets_are_converted_to_the_formulas_system():
    b = 1e-9
    asinh = replace(REDSHIFT, bands=tuple(replace(band, softening=b) for band in REDSHIFT.bands))
    flux = FLUX.copy()
    flux[0, 0] = -0.2
    luptitudes = -2.5 / np.log(10) * (np.arcsinh(flux * 1e-9 / (2 * b)) + np.log(b))
    errors = 2.5 / np.log(10) * FLUX_ERRORS / np.hypot(flux, 2e9 * b)
    table = {"F": flux, "IVAR": VECTORS["IVAR"], "L": luptitudes, "LE": errors}
    by_hand = {"bands": "g,r,i", "mag": "L[{index}]", "mag_err": "LE[{index}]"}
    preset = by_hand | {"survey": "test", "softening": [b] * 3}
    for formula, options in ((asinh, by_hand), (asinh, preset), (REDSHIFT, preset)):
        result = predict(table, formula, **options)
        for name, expected in predict(table, formula, **FLUXES).items():
            np.testing.assert_allclose(result[name], expected, rtol=1e-6)


def test_an_exact_name_wins_over_another_case():
    table = TABLE | {"I": TABLE["z_spec"]}
    np.testing.assert_array_equal(
        MASS.predict(table, redshift="I")["log_mstar"], MASS.predict(TABLE)["log_mstar"]
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mag": "{band}_er"}, "no column g_er for the g-band magnitude. The nearest are g_err"),
        ({"mag": "mag,r,i"}, "could be Mag or MAG"),
        ({"mag": "g,g,i"}, "both the g-band magnitude and the r-band magnitude"),
        ({"mag_err": "{band}"}, "both the g-band magnitude and the g-band magnitude error"),
        ({"mag": "g,r"}, "lists 2 items"),
        ({"rename": {"R": "g"}}, "bands are g,i,r"),
        ({"bands": "r,i"}, "needs band g"),
        ({"mag": "M,r,i"}, "is a vector of 3"),
        ({"mag": "M[3],r,i"}, "no element 3"),
        ({"mag": "name,r,i"}, "holds text"),
        ({"flux": "{band}"}, "--zeropoint"),
        ({"mag": "{band}", "flux": "{band}", "zeropoint": 22.5}, "cannot be used together"),
        ({"ebv": "EBV"}, "--ebv-coefficients"),
    ],
)
def test_wrong_options_name_the_cause(options, cause):
    table = TABLE | {"Mag": EBV, "MAG": EBV, "M": MAGS, "name": np.array(["a"] * 200)}
    with pytest.raises(InputError, match=cause):
        predict(table, **options)


def test_a_table_with_a_presets_columns_is_pointed_to_it():
    table = {f"{kind}_{band}": FLUX[:, 0] for kind in ("FLUX", "MW_TRANSMISSION") for band in "GRI"}
    with pytest.raises(InputError, match=r"no column MAG_g.*FLUX_G.*try --survey legacy"):
        predict(table | {"TYPE": ["EXP"] * 200}, mag="MAG_{band}")


def test_an_index_into_a_longer_vector_needs_the_bands():
    table = {"M": np.column_stack([MAGS[:, 0] + 1, MAGS])}
    with pytest.raises(InputError, match="--bands"):
        predict(table, mag="M[{index}]")
    result = predict(table, mag="M[{index}]", bands="u,g,r,i")
    np.testing.assert_allclose(result["z_phot"], planted.true_redshift(TABLE), rtol=1e-6)


def test_a_formula_trained_with_total_light_needs_it():
    formula = replace(MASS, photometry=(Photometry(bands="g,r,i", total_mag="auto"),))
    with pytest.raises(InputError, match="--total-mag"):
        predict(TABLE, formula, mag="{band}")
    result = predict(TABLE, formula, total_mag="i")
    np.testing.assert_allclose(result["log_mstar"], planted.true_mass(TABLE, TABLE["z_spec"]), rtol=1e-6)


def test_a_missing_redshift_is_not_matched_to_an_unread_band():
    with pytest.raises(InputError, match="g-band magnitudes"):
        replace(MASS, redshift_column="G").predict(TABLE)


def test_a_band_cannot_be_another_formulas_redshift():
    with pytest.raises(InputError, match="both the g-band magnitude and the redshift"):
        annotate(TABLE, [REDSHIFT, MASS], redshift="G")


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (FLUX, {}, "fluxes read as magnitudes"),
        (FLUX * 3631, {}, "fluxes read as magnitudes"),
        (MAGS - 22.5, {}, "zero point"),
        (FLUX, {"zeropoint": 31.4}, "zero point 31.4"),
        (FLUX * 3631, {"zeropoint": 22.5}, "zero point 22.5"),
    ],
)
def test_implausible_magnitudes_are_an_error(values, options, cause):
    with pytest.raises(InputError, match=cause):
        predict({"X": values}, **{"flux" if options else "mag": "X[{index}]"}, **options)


@pytest.mark.parametrize("values", [MAGS * 0 + 99, MAGS * 0 - 9999, MAGS * np.nan, MAGS * 0, MAGS + 8.9])
def test_a_tile_without_a_usable_galaxy_is_no_error(values):
    assert np.isnan(predict({"X": values}, mag="X[{index}]")["z_phot"]).all()
