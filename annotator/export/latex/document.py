"""Formulas as LaTeX that fits a journal's column and needs amsmath alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from annotator import __version__
from annotator.export.latex import typesetting as tex
from annotator.export.latex.equations import Coefficients, Equation, Setter
from annotator.export.layout import fill_template
from annotator.formula.expression import Expr, apply, names, substitute
from annotator.formula.model import Formula, MassScale
from annotator.formula.steps import Step, needed
from annotator.link.program import Program
from annotator.science.mass_scale import scale_shift

#: Kept free for an equation's number, in points.
_TAG = 24.0
#: The most rows in one float, which cannot be broken across pages.
_ROWS = 48


def latex(program: Program, *, document: bool = False) -> str:
    sections = []
    for formula, photometry in zip(program.formulas, program.photometry, strict=True):
        has_total = bool(photometry.total_mag or photometry.total_flux)
        scale = program.mass if formula.mass else None
        sections.append(_section(formula, _steps(formula, photometry.has_errors, has_total, scale), scale))
    propagated = any(output.role == "err_phot" for output in program.outputs)
    return fill_template(
        "formulas.tex", sections=sections, propagated=propagated, document=document, version=__version__
    )


def notebook(formula: Formula) -> str:
    """The value's equations, for MathJax."""
    steps = needed(_steps(formula, True, False, formula.mass), ["value"])[0]
    setter = Setter(formula, steps, most_inline=200)
    rows = [row for equation in setter.equations(steps) for row in _rows(equation, 2 * tex.COLUMN)]
    if setter.tables:
        rows.append(r'& \text{The coefficients $C$ of the terms $T$ are in export("latex").}')
    caution = f"\n\n{tex.escaped(formula.about['caution'])}" if "caution" in formula.about else ""
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$" + caution


def _steps(formula: Formula, has_errors: bool, has_total: bool, scale: MassScale | None) -> tuple[Step, ...]:
    """The steps that apply to this photometry, and give masses on this scale."""
    values: dict[str, Expr] = {"has_errors": float(has_errors)}
    values |= {} if has_total else {"aperture": 0.0}
    if not has_errors:
        values |= {f"err_{band.name}": band.error or 0.0 for band in formula.bands}
    steps = [replace(step, expr=substitute(step.expr, values)) for step in formula.steps]
    own = formula.mass
    if own and scale and scale_shift(own, scale):
        shift = scale_shift(own, scale)
        renamed = {"value": "value_as_fitted"}
        steps = [Step(renamed.get(s.name, s.name), substitute(s.expr, renamed), s.range) for s in steps]
        steps.append(Step("value", apply("+", "value_as_fitted", shift)))
    return needed(steps, ["value", "error", *(step.name for step in steps if step.range)])[0]


def _section(formula: Formula, steps: Sequence[Step], scale: MassScale | None) -> dict[str, Any]:
    setter = Setter(formula, steps)
    label = f"{formula.quantity.name.replace('_', '')}-{formula.identity[:6]}"
    of_value = needed(steps, ["value"])[0]
    of_error = [step for step in needed(steps, ["error"])[0] if step not in of_value]
    parts = {}
    tables: list[dict[str, Any]] = []
    for name, own in (
        ("value", of_value),
        ("error", of_error),
        ("range", [step for step in steps if step not in of_value and step not in of_error]),
    ):
        equations = list(setter.equations(own))
        fresh = [{"left": table.left, "floats": _floats(table)} for table in setter.tables[len(tables) :]]
        for table in fresh:
            tables.append(table | {"label": f"tab:{label}-{len(tables) + 1}"})
        parts[name] = {"rows": _aligned(equations), "tables": tables[len(tables) - len(fresh) :]}
    used = {name for step in steps for name in names(step.expr)}
    return {
        "formula": formula,
        "label": label,
        "title": tex.escaped(formula.quantity.title),
        "name": tex.escaped(formula.name),
        "about": {key: tex.escaped(text).rstrip(".") for key, text in formula.about.items()},
        "magnitudes": tex.escaped(formula.describe_magnitudes()),
        "scale": scale
        and replace(scale, imf=tex.escaped(scale.imf or ""), source=tex.escaped(scale.source or "")),
        "symbols": setter.symbols,
        "uses_errors": any(f"err_{band}" in used for band in formula.band_names),
        "limits": list(_limits(formula, used)),
        "softening": [
            (tex.band_symbol(band.name), tex.number(band.softening))
            for band in formula.bands
            if band.softening
        ],
        "parts": parts,
        "tables": tables,
        "ranges": [_range(setter.symbols[step.name], step) for step in steps if step.range],
        "scores": _scores(formula),
    }


def _scores(formula: Formula) -> list[str]:
    unit = f"~{formula.quantity.unit}" * bool(formula.quantity.unit)
    texts = {"rms": "an rms error of {:.3g}" + unit, "mae": "a mean absolute error of {:.3g}" + unit}
    if formula.quantity.relative:
        texts = {
            "rms": r"an rms error in $z$ of {:.3g}",
            "nmad": r"$\sigma_{{\mathrm{{NMAD}}}} = {:.3g}$ in the error over $1+z$",
            "outlier_fraction": "a fraction {:.3g} of outliers (beyond 0.15 in that measure)",
        }
    return [text.format(formula.scores[key]) for key, text in texts.items() if key in formula.scores]


def _limits(formula: Formula, used: set[str]) -> Iterator[str]:
    for band in formula.bands:
        if band.limit is not None:
            symbol, error = tex.band_symbol(band.name), band.limit_error or band.error
            text = f"$m_{{{symbol}}} = {tex.number(band.limit)}$"
            has_error = error and f"err_{band.name}" in used
            yield text + (rf" with $\sigma_{{{symbol}}} = {tex.number(error or 0.0)}$" if has_error else "")


def _range(symbol: str, step: Step) -> list[str]:
    assert step.range is not None
    edges = (step.range.low, step.range.high, step.range.far_low, step.range.far_high)
    return [symbol, *("" if edge is None else tex.number(edge) for edge in edges)]


def _rows(equation: Equation, room: float) -> list[str]:
    scope = rf", \quad {equation.scope}" if equation.scope else ""
    first, *rest = [equation.right] if "{cases}" in equation.right else tex.lines(equation.right, room)
    rows = [f"{equation.left} &{equation.relation} {first}", *(rf"&\quad {{}} {line}" for line in rest)]
    if tex.width(equation.right + scope) > room and scope:
        return [*rows[:-1], f"{rows[-1]},", rf"&\quad {equation.scope}"]
    return [*rows[:-1], rows[-1] + scope]


def _aligned(equations: Sequence[Equation]) -> list[str]:
    """The rows of an align environment, with a number for each equation."""
    left = max((tex.width(f"{equation.left} {equation.relation}") for equation in equations), default=0)
    room = tex.COLUMN - _TAG - left
    return [" \\nonumber \\\\\n".join(_rows(equation, room)) for equation in equations]


def _floats(table: Coefficients) -> list[list[list[list[str]]]]:
    """The table as floats, each of blocks that fit a column, each of rows of cells with headings first."""
    decimals = min(8, max(tex.places(value) for column in table.columns for value in column))
    cells = [[tex.number(value, decimals) for value in column] for column in table.columns]

    def size(texts: Sequence[str]) -> float:
        # A sign is narrower than an operator, and tables are set small.
        return 0.88 * max(tex.width(text) - 5 * text.startswith("-") for text in texts) + 6

    term, cell = size(table.terms), max(size([*column, *table.headings]) for column in cells)
    blocks = []
    if len(cells) == 1:
        across = max(1, int(tex.COLUMN // (term + cell + 2)))
        pairs = [[*pair] for pair in zip(table.terms, cells[0], strict=True)]
        for part in _chunks(pairs, across * _ROWS):
            down = math.ceil(len(part) / across)
            rows = [[text for pair in part[row::down] for text in pair] for row in range(down)]
            blocks.append([["T_{j}", "C_{j}"] * (len(rows[0]) // 2), *rows])
    else:
        for chosen in _chunks(range(len(cells)), max(1, int((tex.COLUMN - term) // cell))):
            rows = [[name, *(cells[k][j] for k in chosen)] for j, name in enumerate(table.terms)]
            blocks += [
                [["T_{j}", *(table.headings[k] for k in chosen)], *part] for part in _chunks(rows, _ROWS)
            ]
    return [list(group) for group in _chunks(blocks, max(1, _ROWS // (len(blocks[0]) + 1)))]


def _chunks(items: Sequence[Any], most: int) -> list[Sequence[Any]]:
    """The items in the fewest parts of at most that many, as even as they can be."""
    size = math.ceil(len(items) / math.ceil(len(items) / most))
    return [items[start : start + size] for start in range(0, len(items), size)]
