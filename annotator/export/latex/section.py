"""One formula's part of the page: which equations it has, and in what groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sympy import Symbol

from annotator.export.latex.algebra import APERTURE, Algebra
from annotator.export.latex.equations import Equations
from annotator.export.latex.matrices import Outline
from annotator.formula.expression import Expr, apply, substitute, walk
from annotator.formula.model import Formula, MassScale
from annotator.formula.photometry import Photometry
from annotator.formula.steps import Step, needed, renamed
from annotator.formula.symbolic import exact, inside_range
from annotator.science.mass_scale import scale_shift

#: Without `full`, a value or an error of more numbers than this is left to the formula's file.
MOST_PRINTED = 90
_VALUE, _ERROR = Symbol("value"), Symbol("error")


def _is_printable(steps: Sequence[Step]) -> bool:
    return sum(isinstance(item, float) for step in steps for item in walk(step.expr)) <= MOST_PRINTED


class Section:
    """What the template says of one formula. An equation is a list of rows."""

    def __init__(
        self, formula: Formula, photometry: Photometry, scale: MassScale | None, roles: set[str], full: bool
    ) -> None:
        self.formula, self.scale, self.roles, self.full = formula, scale, roles, full
        self.further = [name for name in formula.outputs if name in roles]
        has_distribution = formula.components and (
            full or roles - {"value", "error", "flag", "formula", "err_phot", *formula.outputs}
        )
        steps = _steps(formula, photometry, scale, full)
        of_value = needed(steps, ["value"])[0]
        is_large = not full and not _is_printable(of_value)
        mixture = formula.mixture_steps if has_distribution or is_large else []
        others = [*["error"] * ("error" in roles), *self.further, *mixture]
        rest = [step for step in needed(steps, others)[0] if step not in of_value]
        #: Whether the error and further columns are too long to print.
        self.is_abridged = not full and bool(others) and (is_large or not _is_printable(rest))
        printed = ["value", *([] if self.is_abridged else others)]
        ranged = [step for step in steps if step.range]
        held = [replace(s, expr=s.range.hold(s.expr)) if full and s.range else s for s in steps]
        kept = needed(held, [*printed, *(step.name for step in ranged)])[0]
        self.algebra = algebra = Algebra(formula, kept, ["value", *others])
        tested = [s for step in ranged if full and (s := Symbol(step.name)) in algebra.definitions]
        used = {*algebra.leading_to([*printed, *(s.name for s in (*tested, algebra.modulus) if s)])}
        self.equations = Equations(algebra, {s: e for s, e in algebra.definitions.items() if s in used})
        self.has_mixture = bool(mixture) and (is_large or not self.is_abridged)
        self.outline = Outline(self.equations, _VALUE) if is_large else None
        if not is_large:
            self.equations.simplify(Symbol(step.name) for step in ranged)
        of_modulus = self.equations.behind([algebra.modulus])
        self.modulus, self._set = [*map(self.equations.inline, of_modulus[::-1])], {*of_modulus}
        self.value = self.outline.rows if self.outline else self._rows([_VALUE])
        self.error, self.columns, self.mixture, self.tests = (
            [] if self.outline else self._rows(symbols)
            for symbols in ([_ERROR], [*map(Symbol, self.further)], [*map(Symbol, mixture)], tested)
        )
        self._find_ranges(ranged)
        self._list_inputs()

    def _rows(self, results: Sequence[Any]) -> list[list[str]]:
        """The equations for these that have not been set yet, the results first."""
        fresh = [symbol for symbol in self.equations.behind(results) if symbol not in self._set]
        self._set.update(fresh)
        fresh.sort(key=lambda symbol: symbol not in results)
        return [self.equations.rows(symbol, self.equations.definitions[symbol]) for symbol in fresh]

    def symbol(self, name: str) -> str:
        return self.equations.symbols[Symbol(name)]

    def _list_inputs(self) -> None:
        equations, algebra = self.equations, self.algebra
        used = set().union(*(expr.free_symbols for expr in equations.definitions.values()))
        self.variables = [
            f"{equations.symbols[symbol]} = {equations.plain(algebra.variables[symbol])}"
            for symbol in equations.named
            if symbol in used
        ]
        self.absolute = [
            f"{equations.symbols[symbol]} = {equations.plain(expr)}"
            for symbol, expr in algebra.absolute.items()
        ]
        self.uses_aperture = APERTURE in used or any(e.has(APERTURE) for e in algebra.absolute.values())
        self.bands = [self.symbol(f"mag_{band}") for band in self.formula.band_names]
        self.uses = {symbol.name.split("_")[0] for symbol in used}
        inputs = self.outline.inputs if self.outline else set()
        self.vector = [equations.printer.bare(symbol) for symbol in equations.symbols if symbol in inputs]

    def _find_ranges(self, ranged: Sequence[Step]) -> None:
        """`ranges` holds the four edges of each quantity. `has_more_ranges` says that some are left out."""
        edges: dict[str, list[Any]] = {}
        self.has_more_ranges = False
        for step in ranged:
            assert step.range is not None
            if shape := self.algebra.shape(
                self.algebra.converted(step.expr).xreplace(self.algebra.variables)
            ):
                text, shift = self.equations.plain(shape[0]), shape[1]
            elif Symbol(step.name) in self.equations.symbols:
                text, shift = self.equations.printer.bare(Symbol(step.name)), 0
            else:
                self.has_more_ranges = True
                continue
            own = step.range.low, step.range.high, step.range.far_low, step.range.far_high
            _narrow(edges, text, [None if edge is None else exact(edge) - shift for edge in own])
        for band in self.formula.bands:
            if band.limit is not None and not self.full:
                _narrow(edges, self.symbol(f"mag_{band.name}"), [None, exact(band.limit), None, None])
        self.ranges = {
            text: ["" if edge is None else self.equations.printer.doprint(edge) for edge in own]
            for text, own in edges.items()
            if self.full or own[:2] != [None, None]
        }


def _narrow(edges: dict[str, list[Any]], text: str, new: list[Any]) -> None:
    pairs = zip(edges.get(text, new), new, (max, min, max, min), strict=True)
    edges[text] = [tighter((e for e in pair if e is not None), default=None) for *pair, tighter in pairs]


def _steps(formula: Formula, photometry: Photometry, scale: MassScale | None, full: bool) -> list[Step]:
    """The steps that apply to this photometry, and give masses on this scale."""
    known: dict[str, Expr] = {"has_errors": float(photometry.has_errors)}
    known |= {} if photometry.total_mag or photometry.total_flux else {"aperture": 0.0}
    known |= {} if photometry.has_errors else {f"err_{b.name}": b.error or 0.0 for b in formula.bands}
    known |= {} if full else {f"has_{band.name}": 1.0 for band in formula.bands if band.optional}
    steps = [replace(step, expr=substitute(step.expr, known)) for step in formula.steps]
    # Six decimals are all that a mass's column holds.
    if formula.mass and scale and (shift := round(scale_shift(formula.mass, scale), 6)):
        fitted = {"value": "value as_fitted"}
        steps = renamed(steps, fitted)
        steps.append(Step("value", apply("+", fitted["value"], shift)))
    return steps if full else inside_range(steps, {})
