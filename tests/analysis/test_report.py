import base64
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from planted import MASS, REDSHIFT, galaxies, true_mass, true_redshift

from annotator import InputError, evaluate
from annotator.analysis.evaluation.figures import charts
from annotator.analysis.style import paper_style, rendered
from annotator.science.metrics import definitions

MARKUP = '<script>alert("$x_{$")</script>'
TRAINING = {
    "size_score": MARKUP,
    "sizes": [{"form": MARKUP, "coefficients": n, "score": 1 / n, "kept": n == 8} for n in (4, 8, 400)],
    "generations": [{"generation": n, "rms": 0.04 + 0.01 / (1 + n)} for n in (0, 1, 10, 500)],
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    table, folder = galaxies(1000), tmp_path_factory.mktemp("report") / "new" / "folder"
    table[MARKUP] = true_mass(table, true_redshift(table)) + np.random.default_rng(0).normal(0, 0.2, 1000)
    table["r"][:3] = np.nan
    mass = replace(MASS, about={"caution": f"Mind {MARKUP}"}, training=TRAINING)
    return folder, evaluate(table, [REDSHIFT, mass], target=MARKUP, report=folder)


def test_each_figure_is_in_the_page_and_in_a_pdf_without_type_3_fonts(report):
    folder, _ = report
    page, pdfs = Page(folder / "index.html"), sorted(folder.glob("*.pdf"))
    assert {path.stem for path in pdfs} == {
        *("density", "against-redshift", "against-magnitude", "against-mass", "against-estimate"),
        *("calibration", "residuals", "quantiles", "redshift-distribution", "mass-distribution"),
        *("outliers", "size", "generations"),
    }
    assert all(path.read_bytes().startswith(b"%PDF") and b"/Type3" not in path.read_bytes() for path in pdfs)
    assert sorted(found["href"] for _, found in page.tags if "href" in found) == [path.name for path in pdfs]
    sources = [found["src"] for _, found in page.tags if "src" in found]
    assert len(sources) == len(pdfs)
    for source in sources:
        image = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert ElementTree.fromstring(image).tag.endswith("svg")


def test_the_page_gives_each_score_with_its_definition_and_the_rows_left_out(report):
    folder, evaluation = report
    text = Page(folder / "index.html").text
    for name in evaluation.scores:
        definition = definitions(MASS.quantity)[name]
        assert f"{name}{997 if name == 'n' else format(evaluation[name], '.5f')}{definition}" in text
    assert "3 not scored: an input is missing" in text


def test_the_users_text_stays_text(report):
    page = Page(report[0] / "index.html")
    assert "script" not in dict(page.tags)
    assert f"column {MARKUP}" in page.text and f"Mind {MARKUP}" in page.text


@pytest.mark.parametrize("mine", ["index.html", "residuals.pdf"])
def test_no_file_is_replaced_unasked(tmp_path, mine):
    (tmp_path / mine).write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        evaluate(galaxies(50), REDSHIFT, target="z_spec", report=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {mine: "mine"}
    with pytest.raises(InputError, match="not a directory"):
        evaluate(galaxies(50), REDSHIFT, target="z_spec", report=tmp_path / mine, overwrite=True)


def test_the_curves_show_a_planted_bias_and_errors_that_are_too_small():
    rng = np.random.default_rng(0)
    truth, magnitude = rng.uniform(9, 11, 100_000), rng.uniform(18, 22, 100_000)
    error = rng.uniform(0.1, 0.2, 100_000)
    estimate = truth + 0.02 * (magnitude - 20) + rng.normal(0, 2 * error)
    rows = {
        "truth": truth,
        "estimate": estimate,
        "error": error,
        "magnitude": magnitude,
        "redshift": truth / 20,
    }
    axes = {chart.name: chart.figure.axes for chart in charts(MASS.quantity, rows, MASS)}
    assert np.polyfit(*axes["against-magnitude"][0].lines[-1].get_data(), 1)[0] == pytest.approx(
        0.02, abs=0.003
    )
    assert axes["against-magnitude"][1].lines[-1].get_ydata() == pytest.approx(0.29, abs=0.02)
    quoted, found = axes["calibration"][0].lines[-1].get_data()
    assert found == pytest.approx(2 * quoted, rel=0.05)
    expected, found = axes["quantiles"][0].lines[-1].get_data()
    assert np.polyfit(expected, found, 1)[0] == pytest.approx(2, abs=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [1, 7])
def test_a_few_perfect_rows_and_a_foreign_training_summary_can_be_drawn(count):
    values = np.linspace(0.3, 0.6, count)
    rows = {"truth": values, "estimate": values, "error": 0 * values, "magnitude": 20 + 0 * values}
    formula = replace(REDSHIFT, training={"sizes": [{"score": "low"}, 3], "generations": "many"})
    with paper_style():
        assert len([rendered(chart.figure, "svg") for chart in charts(formula.quantity, rows, formula)]) == 9
