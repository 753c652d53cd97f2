"""Exported LaTeX: it compiles in journals' classes, fits their columns, and holds every digit."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from export_cases import CASES, HOSTILE, RANDOM_FORMULAS, mock
from hypothesis import given
from latex_reader import Page
from planted import MASS, REDSHIFT

from annotator import Photometry, load, train_redshift
from annotator.export.targets import export
from annotator.formula.expression import parse
from annotator.formula.file import built_in_names
from annotator.formula.steps import Step

PREAMBLES = {
    "mnras": r"\documentclass[fleqn,usenatbib]{mnras}",
    "aastex631": r"\documentclass[twocolumn]{aastex631}",
}


def long_polynomial():
    photometry = Photometry(bands="u,g,r,i,z")
    return train_redshift(mock(), target="z_true", photometry=photometry, form="polynomial", terms=70)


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


FORMULAS = {
    "planted redshift": lambda: REDSHIFT,
    "planted mass": lambda: MASS,
    "handmade": handmade,
    "polynomial": lambda: CASES["polynomial"]().formulas[0],
    "long polynomial": long_polynomial,
    "gaz": lambda: CASES["gaz"]().formulas[0],
    "blend": lambda: CASES["blend"]().formulas[0],
    "red and blue": lambda: CASES["blend"]().formulas[1],
    **{name: lambda name=name: load(name) for name in built_in_names()},
}


@pytest.fixture(scope="module")
def formulas():
    return {name: make() for name, make in FORMULAS.items()}


def compiled(program, folder, text):
    """pdflatex's log for the text, which must have no error."""
    (folder / "paper.tex").write_text(text)
    command = [program("pdflatex"), "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def read_back(formula, **options):
    """The value and error as the page gives them, and as the formula does, for galaxies that get them."""
    rng = np.random.default_rng(0)
    table = {"zz": rng.uniform(0.02, 0.5, 4000)}
    inputs = {"z": table["zz"]}
    brighter = rng.uniform(-2, 0.5, 4000)
    for band in formula.bands:
        symbol = band.name if len(band.name) == 1 else r"\mathrm{" + band.name.replace("_", r"\_") + "}"
        magnitudes = np.minimum((band.median or 19) + brighter + rng.normal(0, 0.1, 4000), band.limit or 99)
        table[band.name] = inputs[f"m_{{{symbol}}}"] = magnitudes
        table[f"{band.name}_err"] = inputs[rf"\sigma_{{{symbol}}}"] = rng.uniform(0.01, 0.1, 4000)
    options |= {"photometry": Photometry(bands=formula.band_names, mag_err="{band}_err")}
    page = Page(formula.export("latex", **options), inputs)
    expected = formula.predict(table, **options, **({"redshift": "zz"} if formula.mass else {}))
    value, error = list(expected.values())[:2]
    rows = np.isfinite(value)
    assert rows.sum() > 100
    symbols = (r"\mathcal{M}", r"\Delta\mathcal{M}") if formula.mass else (r"z_{\mathrm{phot}}", r"\Delta z")
    found = [np.broadcast_to(page[symbol], rows.shape)[rows] for symbol in symbols]
    return found, [value[rows], error[rows]]


@pytest.mark.parametrize("name", FORMULAS)
def test_the_page_read_back_gives_the_formulas_values(formulas, name):
    np.testing.assert_allclose(*read_back(formulas[name]), rtol=2e-7, atol=1e-9)


@given(RANDOM_FORMULAS)
def test_any_formula_reads_back(formula):
    np.testing.assert_allclose(*read_back(formula), rtol=2e-7, atol=1e-9)


def test_the_page_converts_masses_as_annotate_does():
    np.testing.assert_allclose(*read_back(MASS, imf="salpeter", h0=67.7), rtol=2e-7)
    assert "Salpeter" in MASS.export("latex", imf="salpeter")


@pytest.mark.parametrize("style", ["document", *PREAMBLES])
def test_no_line_overflows_a_column(formulas, program, tmp_path, style):
    fragments = "\n\\clearpage\n".join(formula.export("latex") for formula in formulas.values())
    if style == "document":
        text = export([REDSHIFT, MASS], "latex", document=True)
        text = text.replace(r"\end{document}", f"\\clearpage\n{fragments}\\end{{document}}")
    else:
        text = f"{PREAMBLES[style]}\\usepackage{{amsmath}}\\begin{{document}}\n{fragments}\\end{{document}}"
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
    assert text.startswith(r"$$\begin{aligned}") and r"z_{\mathrm{phot}} &= 0.4 + 0.05\,\tilde{m}_{i}" in text
