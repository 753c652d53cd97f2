"""Exported LaTeX: it compiles in journals' classes, fits their columns, and holds every digit."""

import re
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from export_cases import CASES, HOSTILE, RANDOM_FORMULAS, mock
from hypothesis import given
from latex_reader import Page
from planted import COLOUR, MASS, NARROW_REDSHIFT, REDSHIFT, true_mass

from annotator import InputError, Photometry, load, train_redshift
from annotator.export.targets import export
from annotator.formula.expression import parse
from annotator.formula.file import built_in_names
from annotator.formula.steps import Step

pytestmark = pytest.mark.filterwarnings("ignore:the colours are offset")
PREAMBLES = {
    "mnras": r"\documentclass[fleqn,usenatbib]{mnras}",
    "aastex631": r"\documentclass[twocolumn]{aastex631}",
}


def polynomial(terms):
    photometry = Photometry(bands="u,g,r,i,z", mag_err="{band}_err")
    return train_redshift(mock(), target="z_true", photometry=photometry, form="polynomial", terms=terms)


def handmade():
    """Shapes that no trainer writes, so that the setting is seen to follow the steps and not the form."""
    steps = {
        "far": "c_g_r > 0.2 and c_r_i * c_r_i + m_i * m_i / 7 < 0.9 "
        "or m_i <= -1.25 and c_g_r != 0.123456789012",
        "mixed": "(m_i + 1) * (c_g_r - 2) / (3 + c_r_i) * 1e-9 "
        "- c_r_i * (2 * m_i) + exp(m_i) * 2 / (1 + abs(m_i))",
        "value": "0.1 * select(far, sqrt(9 + mixed * mixed + 0.3 * m_i - 0.1 * c_g_r + c_r_i), -mixed) "
        "+ max(m_i, 0)",
        "error": "0.05",
    }
    return replace(
        REDSHIFT, steps=(*REDSHIFT.steps[:3], *(Step(name, parse(text)) for name, text in steps.items()))
    )


PAPER = [name for name in built_in_names() if name.endswith("-paper")]
SHORT = {
    "planted redshift": lambda: REDSHIFT,
    "planted mass": lambda: MASS,
    "planted property": lambda: COLOUR,
    "handmade": handmade,
    "version 1": lambda: load(Path(__file__).parents[1] / "formula_version_1.json"),
    "eight terms": lambda: polynomial(8),
    "linear mass": lambda: CASES["blend"]().formulas[1],
    **{name: partial(load, name) for name in ("gaz-2slaq", "paus-mass", "bryant2015-mass", *PAPER)},
}
FORMULAS = {
    **SHORT,
    "long polynomial": lambda: polynomial(100),
    "blend": lambda: CASES["blend"]().formulas[0],
    "mixture": lambda: CASES["mixture"]().formulas[0],
}


@pytest.fixture(scope="module")
def formulas():
    return {name: make() for name, make in FORMULAS.items()}


@pytest.fixture(scope="module")
def pages(formulas):
    texts = [formula.export("latex", full=full) for formula in formulas.values() for full in (False, True)]
    return "\n\\clearpage\n".join(texts)


def compiled(program, folder, text):
    """pdflatex's log for the text, which must have no error."""
    (folder / "paper.tex").write_text(text)
    command = [program("pdflatex"), "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def galaxies(formula):
    """A table of galaxies around the formula's range, and its columns under the page's symbols."""
    rng = np.random.default_rng(0)
    table = {"zz": rng.uniform(0.02, 0.5, 4000)}
    inputs = {"z": table["zz"]}
    brighter = rng.uniform(-2, 0.5, 4000)
    for place, band in enumerate(formula.bands):
        symbol = band.name if len(band.name) == 1 else rf"\mathrm{{{band.name.upper()}}}"
        typical = band.median or 20 - 0.6 * place
        magnitudes = np.minimum(typical + brighter + rng.normal(0, 0.1, 4000), band.limit or 99)
        table[band.name] = inputs["m_{z}" if symbol == "z" and formula.uses_distance else symbol] = magnitudes
        table[f"{band.name}_err"] = inputs[rf"\sigma_{{{symbol}}}"] = rng.uniform(0.01, 0.1, 4000)
        inputs[rf"\theta_{{{symbol}}}"] = 1.0
    return table, inputs


def assert_reads_back(formula, *, full=False, **options):
    """The page gives the value and error of galaxies with flag 0 or, in full, of all that get them."""
    table, inputs = galaxies(formula)
    options |= {"photometry": Photometry(bands=formula.band_names, mag_err="{band}_err")}
    page = Page(formula.export("latex", full=full, **options), inputs)
    expected = formula.predict(table, **options, **({"redshift": "zz"} if formula.uses_distance else {}))
    value, error, flag = list(expected.values())[:3]
    rows = np.isfinite(value) if full else flag == 0
    assert rows.sum() > 50
    with np.errstate(all="ignore"):
        for symbol, column in ((formula.quantity.symbol, value), (formula.quantity.error_symbol, error)):
            found = np.broadcast_to(page[symbol], rows.shape)
            np.testing.assert_allclose(found[rows], column[rows], rtol=2e-7, atol=1e-9)
        assert all(page.value(inequality)[rows].all() for inequality in page.range)


@pytest.mark.parametrize("name", SHORT)
def test_the_page_gives_the_values_of_unflagged_galaxies(formulas, name):
    assert_reads_back(formulas[name])


@pytest.mark.parametrize("name", FORMULAS)
def test_the_full_account_gives_every_value(formulas, name):
    assert_reads_back(formulas[name], full=True)


@given(RANDOM_FORMULAS)
def test_any_formula_reads_back(formula):
    assert_reads_back(formula)


def test_the_stated_range_is_that_of_flag_0():
    table, inputs = galaxies(REDSHIFT)
    table["r"] += np.linspace(-1, 1, 4000)
    page = Page(REDSHIFT.export("latex"), inputs)
    inside = np.all([page.value(inequality) for inequality in page.range], axis=0)
    assert 0.1 < inside.mean() < 0.9
    np.testing.assert_equal(inside, REDSHIFT.predict(table)["z_phot_flag"] == 0)


def test_the_page_converts_masses_as_annotate_does():
    assert_reads_back(MASS, imf="salpeter", h0=67.7)
    assert "Salpeter" in MASS.export("latex", imf="salpeter")


def test_a_distance_modulus_is_given_a_cosmology_only_if_it_follows_one():
    assert r"H_0 = 67.77$~km~s$^{-1}$~Mpc$^{-1}$ and $\Omega_{\mathrm{m}} = 0.307" in export(
        "paus-mass", "latex"
    )
    assert "CDM" not in MASS.export("latex") and r"M_{i} = i - \mu" in MASS.export("latex")


def test_a_range_of_absolute_magnitude_brings_its_distance_modulus():
    steps = (*MASS.steps[:4], Step("value", parse("10 + c_r_i")), Step("error", 0.1))
    assert_reads_back(replace(MASS, steps=steps))


def test_a_total_magnitude_enters_the_absolute_magnitude():
    text = MASS.export("latex", photometry=Photometry(bands="r,i", total_mag="total"))
    page = Page(text, {"r": 20.0, "i": 19.6, "z": 0.3, r"\delta m": -0.5})
    assert page[r"\mathcal{M}"] == pytest.approx(true_mass({"r": 20.0, "i": 19.6}, 0.3) + 0.2)


def test_outputs_are_obeyed():
    assert r"\Delta z" not in REDSHIFT.export("latex", outputs="z_phot")
    assert r"\mathcal{M}" not in export([REDSHIFT, MASS], "latex", outputs="z_phot")
    assert "k-correction" in COLOUR.export("latex")
    assert "k-correction" not in COLOUR.export("latex", outputs="rest_gr")


@pytest.mark.parametrize("name", ["linear mass", "eight terms", *PAPER])
def test_a_short_formula_has_four_numbered_equations_at_most(formulas, name):
    text = formulas[name].export("latex")
    numbers = text.count(r"\end{align}") + len(re.findall(r"(?<!\\nonumber) \\\\\n", text))
    assert numbers <= 4 and "table" not in text


@pytest.mark.parametrize("name", PAPER)
def test_a_short_blend_takes_half_a_column_at_most(program, tmp_path, name):
    box = rf"\setbox0\vbox{{{export(name, 'latex')}}}\typeout{{HEIGHTS \the\ht0 : \the\textheight}}"
    log = compiled(
        program,
        tmp_path,
        rf"{PREAMBLES['mnras']}\usepackage{{amsmath}}\begin{{document}}{box}x\end{{document}}",
    )
    height, column = map(float, re.search(r"HEIGHTS ([\d.]+)pt: ([\d.]+)pt", log).groups())
    assert 100 < height <= column / 2


@pytest.mark.parametrize("name", ["blend", "mixture", "long polynomial"])
def test_a_large_formula_is_outlined_and_points_to_its_file(formulas, name):
    text = formulas[name].export("latex")
    assert len(text.splitlines()) < 40 and rf"\texttt{{{formulas[name].identity}}}" in text
    assert r"(1, \boldsymbol{x})" in text or r"\mathrm{polynomial}(\boldsymbol{x})" in text


def test_a_mixture_is_stated_as_a_density_and_in_full_by_its_components(formulas):
    formula = formulas["mixture"]
    assert r"\mathrm{sech}^2" in formula.export("latex")
    table, inputs = galaxies(formula)
    options = {"photometry": Photometry(bands=formula.band_names, mag_err="{band}_err")}
    page, z = Page(formula.export("latex", full=True, **options), inputs), 0.3
    density = 0
    for k in range(1, formula.components + 1):
        weight, centre, width = (page[rf"\{name}_{{{k}}}"] for name in ("pi", "nu", "tau"))
        density += weight / (4 * width) / np.cosh(np.clip((np.log1p(z) - centre) / (2 * width), -99, 99)) ** 2
    expected = formula.pdf(table, [z], **options)[:, 0]
    given = np.isfinite(expected)
    np.testing.assert_allclose(density[given] / (1 + z), expected[given], rtol=1e-3, atol=1e-6)


def test_equations_that_differ_from_the_steps_are_refused():
    """The steps lose these digits to rounding, and exact arithmetic keeps them."""
    steps = (*REDSHIFT.steps[:3], Step("value", parse("m_i + 1e15 - 1e15")), Step("error", 0.1))
    with pytest.raises(InputError, match="cannot be set as equations"):
        replace(REDSHIFT, steps=steps).export("latex")


@pytest.mark.parametrize("style", ["document", *PREAMBLES])
def test_no_line_overflows_a_column(pages, program, tmp_path, style):
    if style == "document":
        text = export([REDSHIFT, NARROW_REDSHIFT, MASS, COLOUR], "latex", document=True)
        text = text.replace(r"\end{document}", f"\\clearpage\n{pages}\\end{{document}}")
    else:
        text = f"{PREAMBLES[style]}\\usepackage{{amsmath}}\\begin{{document}}\n{pages}\\end{{document}}"
    log = compiled(program, tmp_path, text)
    assert not re.findall(r"Overfull \\hbox.*|Float too large.*", log)


def test_text_from_a_formula_file_stays_text(program, tmp_path):
    formula = replace(
        MASS, name=HOSTILE, about={"caution": HOSTILE + "x" * 200}, mass=replace(MASS.mass, imf=HOSTILE)
    )
    log = compiled(program, tmp_path, formula.export("latex", document=True))
    page = subprocess.run([program("pdftotext"), tmp_path / "paper.pdf", "-"], capture_output=True, text=True)
    assert "Overfull" not in log and "Caution:" in page.stdout and "input{" in page.stdout.replace("\n", "")


def test_the_propagated_error_is_defined_on_request():
    assert r"\partial m_b" in REDSHIFT.export("latex", propagated_error=True)
    assert r"\partial m_b" not in REDSHIFT.export("latex")


def test_a_notebook_shows_the_values_equations():
    text = REDSHIFT._repr_latex_()
    assert text.startswith(r"$$\begin{aligned}") and r"z_{\mathrm{phot}} = 0.4 + 0.05\,x_{i}" in text
