import numpy as np
import pytest
from astropy.table import Table

from annotator import Photometry, load, train_redshift
from annotator.training.forms.gaz import fit_raw_terms
from annotator.training.forms.polynomial import monomials
from annotator.training.forms.raw_subsets import RawSubsets
from annotator.training.genetic import Evolution

BANDS = "ugriz"
PHOTOMETRY = Photometry(bands=list(BANDS))
SCATTER = 0.004


def planted(rows, seed=0):
    """Colours as narrow as a sample of red galaxies has, and a redshift that is cubic in the magnitudes."""
    rng = np.random.default_rng(seed)
    i = rng.uniform(18, 20, rows)
    r = i + rng.uniform(0.7, 1.1, rows)
    g = r + rng.uniform(1.4, 2.0, rows)
    table = {"u": g + rng.uniform(1, 2, rows), "g": g, "r": r, "i": i, "z": i - rng.uniform(0.3, 0.6, rows)}
    table["truth"] = 0.1 + 9 * (r - i) / 20 + 40 * g * (r - i) ** 2 / 20**3
    return table | {"z_spec": table["truth"] + rng.normal(0, SCATTER, rows)}


def scaled(table):
    return np.column_stack([table[band] for band in BANDS]) / 20


def design(x, terms):
    return np.column_stack([x[:, list(term)].prod(1) for term in terms])


def train(table, **options):
    return train_redshift(table, target="z_spec", photometry=PHOTOMETRY, method="gaz", **options)


@pytest.mark.parametrize("size", [1, 5, 20, 40])
def test_fitness_is_that_of_lstsq_on_the_rows(size):
    table, terms, rng = planted(2500), monomials(5, 5), np.random.default_rng(size)
    x, y = scaled(table), table["z_spec"]
    subsets = np.array([rng.choice(len(terms), size, replace=False) for _ in range(20)])
    expected = [np.linalg.lstsq(design(x, [terms[k] for k in row]), y, rcond=0)[1][0] for row in subsets]
    np.testing.assert_allclose(RawSubsets(x, y, terms).errors(subsets), expected, rtol=1e-5)


def test_terms_that_cancel_keep_enough_digits():
    table, terms = planted(2000), monomials(5, 2)
    x, y = scaled(table), table["z_spec"]
    columns = design(x, terms)
    exact = columns @ np.linalg.lstsq(columns, y, rcond=0)[0]
    assert np.abs(columns @ fit_raw_terms(x, y, terms).values - exact).max() < 0.01 * SCATTER


def test_a_repeated_band_does_no_harm():
    table = planted(500)
    table["u"] = table["g"].copy()
    found = train(table, terms=12, evolution=Evolution(generations=30)).predict(table)["z_phot"]
    assert np.nanstd(found - table["truth"]) < SCATTER / 2


@pytest.mark.parametrize("reference", ["u", "i", "z"])
def test_the_steps_are_the_magnitudes_over_20(reference):
    table = planted(300)
    formula = train(table, terms=6, reference=reference, evolution=Evolution(generations=50))
    polynomial = formula.equations()[-1].removeprefix("value = ")
    by_hand = eval(polynomial, {f"x_{band}": table[band] / 20 for band in BANDS})
    found = formula.predict(table)
    clean = found["z_phot_flag"] == 0
    assert clean.mean() > 0.95
    np.testing.assert_allclose(found["z_phot"][clean], by_hand[clean], atol=1e-6)


def test_it_recovers_a_planted_relation_with_errors_flags_and_history(tmp_path):
    train(planted(2000)).save(tmp_path / "gaz.json")
    formula, new = load(tmp_path / "gaz.json"), planted(2000, seed=1)
    new["g"][0] += 5
    found = formula.predict(new)
    assert found["z_phot_flag"][0] & 8 and np.isfinite(found["z_phot"]).mean() > 0.995
    assert np.nanstd(found["z_phot"] - new["truth"]) < SCATTER / 4
    assert np.mean(np.abs(found["z_phot"] - new["z_spec"]) < found["z_phot_err"]) == pytest.approx(
        0.68, abs=0.06
    )
    sizes, history = formula.training["sizes"], formula.training["generations"]
    assert [row for row in sizes if row["kept"]] == [min(sizes, key=lambda row: row["score"])]
    assert (history[0]["generation"], history[-1]["generation"]) == (0, 500) and len(history) <= 50
    assert history[-1]["rms"] == pytest.approx(SCATTER, rel=0.06)


def test_a_long_polynomial_survives_its_file(tmp_path):
    table = planted(1500)
    train(table, terms=150, evolution=Evolution(generations=1, population=10)).save(tmp_path / "long.json")
    assert np.nanstd(load(tmp_path / "long.json").predict(table)["z_phot"] - table["truth"]) < SCATTER


@pytest.fixture
def command(cli, tmp_path):
    Table(planted(400) | {f"{band}_err": np.full(400, 0.02) for band in BANDS}).write(tmp_path / "in.fits")
    words = ["train", "redshift", tmp_path / "in.fits", "--target", "z_spec", "--bands", ",".join(BANDS)]
    return lambda text: cli(*words, "-o", tmp_path / "f.json", "--overwrite", *text.split(), check=False)


def test_the_command_passes_every_setting_and_the_seed_decides(command, tmp_path):
    settings = {"selection": "roulette", "tournament": 3, "mutation": 0.1, "recombination": 0.9}
    settings |= {"population": 21, "generations": 7, "restarts": 2, "degree": 4}
    words = " ".join(f"--{name} {value}" for name, value in settings.items())
    formulas = []
    for seed in (1, 1, 2):
        assert command(f"--method gaz --terms 6 {words} --seed {seed}").status == 0
        formulas.append(load(tmp_path / "f.json"))
    assert formulas[0].training["evolution"] == settings
    assert formulas[0].identity == formulas[1].identity != formulas[2].identity


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--generations 5", "add --method gaz"),
        ("--method gaz --form blend", "finds a polynomial"),
        ("--method gaz --terms 0", "--terms"),
        ("--method gaz --terms 7 --degree 1", "--terms must be 1 to 6"),
        ("--method gaz --degree 30", "--degree"),
        ("--method gaz --mag-err {band}_err --error-features", "magnitudes alone"),
    ],
)
def test_what_gaz_cannot_do_is_refused(command, words, cause):
    assert cause in command(words).refusal()


def test_2slaq_scores_as_in_the_paper(data):
    formula = train(data / "redshift/2slaq_train.fits", terms=20)
    test = Table.read(data / "redshift/2slaq_test.fits")
    miss = formula.predict(test)["z_phot"] - np.array(test["z_spec"])
    assert np.isfinite(miss).mean() > 0.995
    assert np.sqrt(np.nanmean(miss**2)) == pytest.approx(0.0414, abs=0.0005)
    assert np.mean(np.abs(miss) > 0.1) == pytest.approx(0.027, abs=0.004)
