"""Forms and their choice, against planted truths."""

import json

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table

from annotator import InputError, Photometry, load, train_mass, train_redshift
from annotator.formula.file import dumps
from annotator.training.forms.blend import Blend, Shape
from annotator.training.forms.blend_descent import Descent

GRI = Photometry(bands="g,r,i")
NOISE = 0.01


def galaxies(rows, seed=0):
    """`smooth` is a short polynomial; `z` jumps between two populations, as no polynomial can."""
    rng = np.random.default_rng(seed)
    i, ri, gr = rng.uniform(18, 22, rows), rng.uniform(0, 1, rows), rng.uniform(0, 2, rows)
    noise = rng.normal(0, NOISE, rows)
    z = np.where(gr > 0.5 + ri, 0.3 + 0.3 * ri, 0.9 - 0.2 * gr + 0.05 * (i - 20))
    smooth = 0.5 + 0.05 * (i - 20) + 0.4 * (ri - 0.5) * (gr - 1)
    return {"g": i + ri + gr, "r": i + ri, "i": i, "z": z + noise, "smooth": smooth + noise}


def with_masses(table):
    modulus = FlatLambdaCDM(70, 0.3).distmod(table["z"]).value
    gr = table["g"] - table["r"]
    ratio = np.where(gr > 0.4 + table["z"], 1.9 + 0.1 * gr, 1.2 + 0.5 * gr)
    return {**table, "mass": ratio - 0.4 * (table["i"] - modulus)}


def redshifts(table, target="z", **options):
    return train_redshift(table, target=target, photometry=GRI, **options)


def masses(table, **options):
    return train_mass(table, target="mass", redshift="z", photometry=GRI, **options)


def typical_miss(formula, table, target):
    value, _, _ = formula.predict(table).values()
    return np.nanmedian(np.abs(value - table[target]))


@pytest.fixture(scope="module")
def blend():
    return redshifts(galaxies(1500), max_coefficients=80)


def test_auto_keeps_a_short_polynomial_where_one_is_true():
    formula = redshifts(galaxies(1500), "smooth", max_coefficients=60)
    (kept,) = (size for size in formula.training["sizes"] if size["kept"])
    assert (kept["form"], kept["coefficients"]) == ("polynomial", 5)
    assert typical_miss(formula, galaxies(2000, 1), "smooth") < 0.75 * NOISE


def test_auto_finds_two_populations_with_a_blend(blend):
    polynomial, fresh = redshifts(galaxies(1500), terms=30), galaxies(2000, 1)
    assert blend.form == "blend"
    assert typical_miss(blend, fresh, "z") < 0.8 * NOISE < 0.5 * typical_miss(polynomial, fresh, "z")


def test_the_kept_size_is_the_smallest_within_one_percent(blend):
    sizes = blend.training["sizes"]
    best = min(size["score"] for size in sizes)
    good = [size for size in sizes if size["score"] <= 1.01 * best]
    assert {size["form"] for size in sizes} == {"polynomial", "blend"}
    assert [size for size in sizes if size["kept"]] == [
        min(good, key=lambda size: (size["coefficients"], size["score"]))
    ]


def test_a_seed_gives_one_formula_and_its_file_keeps_it(blend, tmp_path):
    assert dumps(redshifts(galaxies(1500), max_coefficients=80)) == dumps(blend)
    assert redshifts(galaxies(1500), max_coefficients=80, seed=1).identity != blend.identity
    blend.save(tmp_path / "f.json")
    assert load(tmp_path / "f.json").identity == blend.identity


@pytest.mark.parametrize("cap", [4, 12, 40])
def test_the_cap_holds_for_the_value_and_its_error(cap):
    formula = redshifts(galaxies(400), max_coefficients=cap)
    assert cap / 2 <= formula.coefficients <= cap


def test_many_bands_stay_within_a_thousand_numbers():
    rng = np.random.default_rng(0)
    bands, z = [f"b{place}" for place in range(24)], rng.uniform(0.1, 1, 600)
    table = {band: 21 + np.sin(place * z / 4) + rng.normal(0, 0.05, 600) for place, band in enumerate(bands)}
    table |= {f"{band}_err": rng.uniform(0.04, 0.06, 600) for band in bands}
    photometry = Photometry(bands=bands, mag_err="{band}_err")
    formula = train_redshift(
        {**table, "z": z}, target="z", photometry=photometry, error_features=True, form="blend"
    )
    assert formula.coefficients + formula.training["range_numbers"] <= 1000
    assert formula.scores["rms"] < 0.25 * z.std()


@pytest.mark.parametrize("form", ["polynomial", "blend"])
def test_weights_decide_between_conflicting_rows(form):
    table = galaxies(1000)
    trusted = np.arange(1000) % 3 == 0
    table |= {"told": table["smooth"] + 0.2 * ~trusted, "w": np.where(trusted, 1000.0, 1.0)}
    table["w"][:2] = -1, np.nan
    formula = redshifts(table, "told", weights="w", form=form, max_coefficients=60)
    assert typical_miss(formula, galaxies(500, 1), "smooth") < 1.5 * NOISE
    assert formula.training["left_out"] == {"the weight is not a positive number": 2}


def test_a_validation_table_scores_the_very_formula_that_is_saved():
    validation = galaxies(300, 1)
    formula = redshifts(galaxies(600), validation=validation, form="blend", max_coefficients=40)
    miss = formula.predict(validation)["z_phot"] - validation["z"]
    assert formula.scores["n"] == np.isfinite(miss).sum() > 295
    assert formula.scores["rms"] == pytest.approx(np.sqrt(np.nanmean(miss**2)), abs=1e-6)
    assert formula.training["rows"] == 600


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_coefficients": 1}, "--max-coefficients"),
        ({"form": "blend", "max_coefficients": 8}, "smallest blend"),
        ({"form": "blend", "terms": 5}, "describe a polynomial"),
        ({"terms": 20, "max_coefficients": 10}, "--terms must be"),
        ({"form": "forest"}, "form takes one of"),
        ({"error_features": True}, "needs the bands' errors"),
        ({"weights": "nothing"}, "no column nothing"),
        ({"weights": "heavy"}, "rows count as 1:"),
        ({"validation": galaxies(10)}, "--validation: .* has 10"),
        ({"validation": {n: v - 7 * (n in "gri") for n, v in galaxies(99).items()}}, "one population"),
    ],
)
def test_impossible_requests_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        redshifts({**galaxies(200), "heavy": np.r_[1e9, np.ones(199)]}, **options)


@pytest.mark.parametrize("form", ["auto", "blend"])
def test_the_smallest_and_dullest_table_still_gives_a_formula(form):
    table = galaxies(50)
    table |= {"g": table["r"] + 1, "z": np.full(50, 0.5)}
    result = redshifts(table, form=form).predict(table)
    np.testing.assert_allclose(result["z_phot"], 0.5, atol=1e-3)
    assert (result["z_phot_err"] < 0.01).all()


@pytest.mark.parametrize(("form", "tolerance"), [("blend", 0.005), ("polynomial", 0.04)])
def test_mass_scales_with_luminosity_beyond_the_range(form, tolerance):
    formula = masses(with_masses(galaxies(1500)), form=form, max_coefficients=80)
    fresh = with_masses(galaxies(500, 1))
    assert formula.form == form
    assert typical_miss(formula, fresh, "mass") < tolerance
    modulus = FlatLambdaCDM(70, 0.3).distmod(0.5).value
    i = modulus - np.array([27.0, 28.0, 40.0])
    mass, _, flag = formula.predict({"g": i + 2, "r": i + 0.5, "i": i, "z": np.full(3, 0.5)}).values()
    assert mass[1] - mass[0] == pytest.approx(0.4, abs=1e-4)
    assert list(flag[:2]) == [4, 4] and flag[2] & 8


def test_the_linear_form_recovers_both_relations():
    formula = masses(with_masses(galaxies(1500)), split=(0.4, 1.0), magnitudes=("g", "i"))
    assert formula.form == "linear"
    assert typical_miss(formula, with_masses(galaxies(500, 1)), "mass") < 0.002


def test_a_blend_stays_finite_however_steep_its_gates():
    steep = Blend(np.zeros((0, 2)), np.array([[0.0, 1e4]]), np.array([[1.0, 0.0], [2.0, 0.0]]))
    with np.errstate(all="raise"):
        assert list(steep.predict(np.array([[-5.0], [5.0]]))) == [1, 2]


@pytest.mark.parametrize("mixture", [1.0, 0.3])
def test_gradients_match_differences_of_the_loss(mixture):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 2)), rng.uniform(0.1, 1, 40)
    descent = Descent(Shape(3, 2), x, y, np.ones(40), rng, relative=True)
    descent.table, descent.ridges = rng.normal(size=(6, 5)), rng.normal(size=(2, 3))
    descent.log_widths = rng.normal(size=(3, 1))
    batch = descent._rows(x, y).astype(float)

    gradients, scatter = descent._gradients(batch, mixture)
    cauchy = []

    def loss():
        plain, (target, scale) = batch[:3], batch[3:]
        outputs = descent.table @ np.vstack([plain, np.hypot(1, descent.ridges @ plain) - 1.3])
        shares, widths = np.exp(outputs[:3]) / np.exp(outputs[:3]).sum(0), np.exp(descent.log_widths)
        densities = (1 + ((outputs[3:] - target) * scale / widths) ** 2 / 3) ** -2 / widths
        log_width = descent.log_widths[:, 0] @ shares
        cauchy.append(1.2 * scatter * np.exp(log_width - log_width.mean()))
        miss = ((shares * outputs[3:]).sum(0) - target) * scale
        blended = np.log(cauchy[0] ** 2 + miss**2) + 0.2 * np.abs(miss) / scatter
        return (-mixture * np.log((shares * densities).sum(0)) + (1 - mixture) * blended).sum()

    arrays = descent.table, descent.ridges, descent.log_widths
    for array, gradient in zip(arrays, gradients, strict=True):
        before, nudge = loss(), 1e-7 * rng.normal(size=array.shape)
        array += nudge
        assert loss() - before == pytest.approx((gradient * nudge).sum(), rel=1e-3)


def test_the_command_prints_sizes_the_formula_and_scores(cli, tmp_path):
    for name, seed in (("train", 0), ("valid", 1)):
        Table({**galaxies(400, seed), "w": np.ones(400)}).write(tmp_path / f"{name}.fits")
    out = cli(
        *("train", "redshift", tmp_path / "train.fits", "--target", "z", "--bands", "g,r,i"),
        *("--max-coefficients", 40, "--weights", "w", "--validation", tmp_path / "valid.fits"),
        *("--compact", "-o", tmp_path / "z.json"),
    ).out
    record = json.loads((tmp_path / "z.json").read_text())
    assert out.count("  kept") == 1 and "value = " in out and "Held-out scores: n " in out
    assert record["training"]["validation_rows"] == 400 and record["training"]["weights"] == "w"
    assert "bend1" not in out
