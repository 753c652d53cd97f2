import csv
import io
import subprocess
import sys

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table

from annotator import Photometry
from annotator.analysis.compare.comparison import compare
from annotator.analysis.compare.table import METHODS, as_latex, score_methods

SCATTER = 0.05
#: The mean size of a Gaussian deviate.
FLOOR = SCATTER * np.sqrt(2 / np.pi)
COLUMNS = {"target": "mass", "redshift": "redshift", "photometry": Photometry(bands="u,g,r,i")}


def planted(rows, seed, bend=0.0):
    """The paper's form: one linear relation on each side of g - r = 0.8 + 0.5 z, with a gap between."""
    rng = np.random.default_rng(seed)
    z, red, i = rng.uniform(0.1, 0.8, rows), rng.random(rows) < 0.4, rng.uniform(19, 22, rows)
    colour = 0.8 + 0.5 * z + np.where(red, 1, -1) * rng.uniform(0.15, 0.45, rows)
    r = i + rng.uniform(0.2, 0.6, rows)
    u = r + colour + rng.uniform(0.3, 1.5, rows)
    dm = FlatLambdaCDM(70, 0.3).distmod(z).value
    mass = np.where(
        red,
        1.9 + 0.06 * (u - dm) + 0.1 * colour - 0.46 * (i - dm),
        1.7 + 0.3 * (u - dm) + 0.1 * colour - 0.67 * (i - dm) + 0.15 * z,
    )
    mass += bend * (z - 0.45) ** 2 + rng.normal(0, SCATTER, rows)
    return Table({"u": u, "g": r + colour, "r": r, "i": i, "redshift": z, "mass": mass, "red": red})


def metrics(comparison, sample="all"):
    return {score.method: score.metric for score in comparison.scores if score.sample == sample}


def test_every_method_comes_close_to_the_planted_scatter():
    test = planted(1000, 1)
    comparison = compare(planted(900, 0), test=test, **COLUMNS)
    found = metrics(comparison)
    assert list(found) == list(METHODS)
    for name in ("linear", "pls", "lasso", "pca", "train-linear"):
        assert found[name] == pytest.approx(FLOOR, rel=0.08), name
    assert max(metric for name, metric in found.items() if name != "gp") < 2 * FLOOR
    assert found["gp"] < 0.3 * test["mass"].std()
    assert comparison.scores[0].n == pytest.approx(test["red"].sum(), abs=5)


def test_curvature_components_and_the_split_by_redshift_have_their_effects():
    def run(methods, **options):
        return metrics(compare(planted(2000, 0, bend=4), methods=methods, **COLUMNS, **options))

    plain = run(["linear", "polynomial"])
    assert plain["polynomial"] < 1.15 * FLOOR and plain["linear"] > 2.5 * FLOOR
    assert run(["linear"], redshift_split=0.45)["linear"] < 0.6 * plain["linear"]
    assert min(run(["pls", "pca"], components=1).values()) > 1.1 * plain["linear"]
    assert run(["linear"]) == {"linear": plain["linear"]}


def test_bootstrap_errors_are_standard_errors_and_ratios_are_paired():
    rng = np.random.default_rng(0)
    miss, other, red = rng.normal(0, 0.1, 3000), rng.normal(0, 0.1, 3000), np.arange(3000) < 1000
    scores = score_methods({"network": miss, "linear": -2 * miss, "pls": other}, red, rng)
    found = {(score.method, score.sample): score for score in scores}
    for sample, rows in (("red", red), ("blue", ~red), ("all", slice(None))):
        sizes, linear = 2 * np.abs(miss[rows]), found["linear", sample]
        assert (linear.n, linear.metric) == (len(sizes), pytest.approx(sizes.mean()))
        assert linear.metric_error == pytest.approx(sizes.std() / np.sqrt(len(sizes)), rel=0.1)
        assert (linear.ratio, linear.ratio_error) == pytest.approx((2, 0))
        assert found["pls", sample].ratio_error == pytest.approx(np.sqrt((np.pi - 2) / len(sizes)), rel=0.15)


def test_the_latex_table_compiles_and_fits_a_journals_page(program, tmp_path):
    rng = np.random.default_rng(0)
    table = as_latex(score_methods({name: rng.random(20) for name in METHODS}, np.arange(20) < 9, rng))
    assert table.count(r"\pm") == 6 * len(METHODS) - 3
    start = r"\documentclass{article}\setlength{\textwidth}{17.5cm}\begin{document}"
    (tmp_path / "table.tex").write_text(start + table + r"\end{document}")
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "table.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0 and rb"Overfull \hbox" not in done.stdout, done.stdout


@pytest.fixture
def command(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planted(600, 0, bend=2).write("train.fits")
    test = planted(300, 1, bend=2)
    test["g"][0] += 6
    test.write("test.fits")
    start = "compare train.fits --target mass --redshift redshift --bands u,g,r,i"
    return lambda words: cli(*f"{start} {words}".split(), check=False)


@pytest.mark.parametrize("more", ["", "--redshift-split 0.45"])
def test_annotate_gives_the_tables_numbers_from_the_saved_formulas(command, cli, more):
    result = command(f"--test test.fits --methods linear,polynomial --format csv --save formulas {more}")
    assert result.status == 0 and "far outside" in result.err
    rows = list(csv.DictReader(io.StringIO(result.out)))
    assert len(rows) == 6
    for row in rows:
        cli("annotate", "test.fits", "-f", f"formulas/{row['method']}.json", "-o", "out.fits", "--overwrite")
        table = Table.read("out.fits", mask_invalid=False)
        chosen = {"red": table["red"], "blue": ~table["red"], "all": True}[row["sample"]]
        miss = np.array(table["log_mstar"] - table["mass"])[chosen & np.isfinite(table["log_mstar"])]
        assert (int(row["n"]), float(row["metric"])) == (
            len(miss),
            pytest.approx(np.abs(miss).mean(), rel=1e-5),
        )


def test_added_errors_reach_the_test_rows_too(command):
    def metric(words):
        return float(
            command(f"--test test.fits --methods polynomial --format csv {words}").out.split(",")[-4]
        )

    assert metric("--redshift-scatter 0.05") > 1.5 * metric("") < metric("--depths 23")


def test_the_ending_chooses_the_format_and_nothing_is_overwritten(command, tmp_path):
    for name, start in (("t.csv", "method,sample,n,"), ("t.tex", r"\begin{table*}"), ("t.txt", "Mean |Δ")):
        assert command(f"--methods linear -o {name}").out == ""
        assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)
    assert "--overwrite" in command("--methods linear -o t.csv").refusal()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--methods forest", "--methods takes some of network,"),
        ("--degree 0", "--degree"),
        ("--components 5", "--components"),
        ("--split 9,0", "0 red"),
        ("--methods gp --save formulas", "has a formula"),
        ("--save test.fits", "not a directory"),
        ("-o train.fits --overwrite", "is an input"),
    ],
)
def test_mistakes_are_refused(command, words, cause):
    assert cause in command(words).refusal()


def test_without_scikit_learn_it_names_the_extra(command, monkeypatch):
    for module in ("annotator.analysis.compare.comparison", "annotator.analysis.compare.methods"):
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "gplearn.genetic", None)
    assert "'compare' extra" in command("").refusal()
