"""Formulas as LaTeX that fits a journal's column and needs amsmath alone."""

from annotator import __version__
from annotator.export.layout import fill_template
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.link.program import Program


def latex(program: Program, *, document: bool = False, full: bool = False) -> str:
    # These import sympy, which other exports should not wait for.
    from annotator.export.latex import typesetting as tex
    from annotator.export.latex import wording
    from annotator.export.latex.section import Section

    sections = []
    for formula, photometry in zip(program.formulas, program.photometry, strict=True):
        name = formula.quantity.name
        roles = {output.role for output in program.outputs if output.quantity == name}
        users = {other.quantity.name for other in program.formulas if name in other.quantity.needs}
        if roles or any(output.quantity in users for output in program.outputs):
            sections.append(Section(formula, photometry, program.mass if formula.mass else None, roles, full))
    return fill_template(
        "formulas.tex",
        sections=sections,
        document=document,
        version=__version__,
        tex=tex,
        words=wording,
    )


def notebook(formula: Formula) -> str:
    """The value's equations, for MathJax."""
    from annotator.export.latex.section import Section
    from annotator.export.latex.typesetting import escaped

    photometry = Photometry(mag_err="{band}_err")
    section = Section(formula, photometry, formula.mass, {"value"}, full=False)
    equations = [
        *section.value,
        *([text] for text in section.absolute + section.variables + section.modulus),
    ]
    rows = [f"& {row}" for equation in equations for row in equation]
    if section.outline:
        rows.append(r'& \text{The coefficients are in export("latex", full=True).}')
    caution = f"\n\n{escaped(formula.about['caution'])}" if "caution" in formula.about else ""
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$" + caution
