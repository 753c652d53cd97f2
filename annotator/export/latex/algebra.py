"""A formula's steps as sympy's expressions, in the magnitudes, colours and variables that a reader knows."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy
from sympy import Symbol

from annotator.errors import InputError
from annotator.export.latex.typesetting import upright
from annotator.formula.expression import LARGEST, Expr, apply, substitute
from annotator.formula.model import Formula
from annotator.formula.quantity import STANDARD
from annotator.formula.steps import Step, needed
from annotator.formula.symbolic import OPERATIONS, exact, symbolic
from annotator.science.cosmology import Cosmology

REDSHIFT, APERTURE = sympy.symbols("redshift aperture")
#: The cosmology of trained formulas' distances, where their target states none.
_USUAL = Cosmology(70.0, 0.3)


def opaque(name: str) -> Any:
    """A function that sympy leaves as it is written, unless its arguments decide it."""

    def evaluated(cls: type, *args: Any) -> Any:
        if name == "select":
            return {sympy.true: args[1], sympy.false: args[2]}.get(args[0])
        return exact(_number(apply(name, *map(float, args)))) if all(a.is_number for a in args) else None

    return type(name, (sympy.Function,), {"eval": classmethod(evaluated), "is_commutative": True})


def _number(value: Expr) -> float:
    assert isinstance(value, float)
    return value


def _times(left: Any, right: Any) -> Any:
    """The product, multiplied out where that repeats only a monomial, so that Horner's form becomes terms."""
    for factor, other in ((left, right), (right, left)):
        is_fitted = other.is_Add and other.is_polynomial() and other.atoms(sympy.Number) - {1, -1}
        if is_fitted and factor.is_polynomial() and not factor.has(sympy.Add):
            return sympy.Add(*(factor * term for term in other.args))
    return left * right


FUNCTIONS = {name: opaque(name) for name in ("abs", "log10", "min", "max", "clamp", "select")}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **OPERATIONS,
    **FUNCTIONS,
    "*": _times,
    "finite": lambda x: FUNCTIONS["abs"](x) < exact(LARGEST),
}


def values_of(steps: Sequence[Step], inputs: Mapping[str, float]) -> dict[str, Expr]:
    """Each step's value for one galaxy. A step outside its functions' domains leaves none at all."""
    values: dict[str, Expr] = dict(inputs)
    try:
        for step in steps:
            values[step.name] = substitute(step.expr, values)
    except InputError:
        return {}
    return values


def numbered(symbol: Symbol) -> tuple[str, int | None]:
    """For weight2, its family `weight` and its number."""
    match = re.fullmatch(r"(.*\D)([1-9]\d{0,3})", symbol.name)
    return (match[1], int(match[2])) if match else (symbol.name, None)


def families(symbols: Iterable[Symbol]) -> dict[str, list[Symbol]]:
    found: dict[str, list[Symbol]] = {}
    for symbol in symbols:
        found.setdefault(numbered(symbol)[0], []).append(symbol)
    return found


@dataclass
class Algebra:
    """The steps as `variables`, which merely shift or scale a magnitude, colour or redshift, and the rest."""

    formula: Formula
    steps: Sequence[Step]
    #: The steps that the page is about, which keep their names.
    results: Sequence[str]
    #: The LaTeX of the inputs and the results.
    symbols: dict[Symbol, str] = field(default_factory=dict)
    variables: dict[Symbol, Any] = field(default_factory=dict)
    definitions: dict[Symbol, Any] = field(default_factory=dict)
    #: Each absolute magnitude, in terms of its band and `modulus`.
    absolute: dict[Symbol, Any] = field(default_factory=dict)
    modulus: Symbol | None = None
    #: That of the modulus, if it is known.
    cosmology: Cosmology | None = None
    #: What stands for each step that is only another name for a variable or a number.
    aliases: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._name_inputs()
        self._find_modulus()
        values = self.aliases
        for step in self.steps:
            symbol, expr = Symbol(step.name), self.converted(step.expr)
            resolved = expr.xreplace(self.variables)
            is_free = step.name not in self.results and symbol != self.modulus
            if is_free and self.is_variable(symbol, resolved):
                same = (other for other, known in self.variables.items() if known == resolved)
                values[step.name] = next(same, symbol)
                self.variables[values[step.name]] = resolved
            elif is_free and expr.is_Atom and not (expr.is_Number and numbered(symbol)[1]):
                values[step.name] = expr
            else:
                self.definitions[symbol] = expr

    def converted(self, expr: Expr) -> Any:
        return self._with_absolute(symbolic(expr, self.aliases, _OPERATIONS))

    def band(self, name: str) -> str:
        """WISE's bands are in capitals, which also tells them from weights."""
        name = (
            name.upper()
            if re.fullmatch(r"w\d", name) and name.upper() not in self.formula.band_names
            else name
        )
        return name if len(name) == 1 and name.isalpha() else upright(name)

    def _name_inputs(self) -> None:
        formula, quantity = self.formula, self.formula.quantity
        for name in formula.band_names:
            band = self.band(name)
            is_plain = name[0].isalpha() and not (name == "z" and formula.uses_distance)
            self.symbols[Symbol(f"mag_{name}")] = band if is_plain else f"m_{{{band}}}"
            self.symbols[Symbol(f"err_{name}")] = rf"\sigma_{{{band}}}"
            self.symbols[Symbol(f"has_{name}")] = rf"\theta_{{{band}}}"
        for name in quantity.needs:
            self.symbols[Symbol(name)] = STANDARD[name].symbol if name in STANDARD else upright(name)
        self.symbols |= {APERTURE: r"\delta m", REDSHIFT: "z"}
        self.symbols |= {Symbol("value"): quantity.symbol, Symbol("error"): quantity.error_symbol}

    def _find_modulus(self) -> None:
        """The first step that follows a distance modulus at low redshift."""
        scale, redshifts = self.formula.mass, (0.01, 0.06)
        stated = Cosmology((scale and scale.h0) or _USUAL.h0, (scale and scale.omega_m) or _USUAL.omega_m)
        for step in self.steps if self.formula.uses_distance else ():
            own, used = needed(self.steps, [step.name])
            if step.name not in self.results and used - {s.name for s in own} == {REDSHIFT.name}:
                found = [values_of(own, {REDSHIFT.name: z}).get(step.name, math.inf) for z in redshifts]
                if (miss := abs(stated.modulus(redshifts) - found).max()) < 1.5:  # type: ignore[operator]
                    self.modulus, self.cosmology = Symbol(step.name), stated if miss < 0.001 else None
                    self.symbols[self.modulus] = r"\mu"
                    return

    def _with_absolute(self, expr: Any) -> Any:
        """With M_B for a band's magnitude less the distance modulus."""
        for name in self.formula.band_names if self.modulus in expr.free_symbols else ():
            magnitude, symbol = Symbol(f"mag_{name}"), Symbol(f"M {name}")
            total = magnitude + (APERTURE if expr.has(APERTURE) else 0)
            changed = expr.xreplace({self.modulus: total - symbol})
            meaning = total - self.modulus
            if not changed.has(magnitude, APERTURE) and self.absolute.setdefault(symbol, meaning) == meaning:
                self.symbols[symbol] = f"M_{{{self.band(name)}}}"
                return changed
        return expr

    def shape(self, expr: Any) -> tuple[Any, Any] | None:
        """For a magnitude, colour or redshift that is shifted or scaled: that itself, and the shift."""
        if not isinstance(expr, sympy.Expr):
            return None
        shift, base = expr.as_coeff_Add()
        terms = base.as_coefficients_dict()
        if not all(s in self.absolute or s == REDSHIFT or str(s).startswith("mag_") for s in terms):
            return None
        is_known = all(symbol.is_Symbol and symbol not in self.definitions for symbol in terms)
        factors = sorted(terms.values())
        is_colour = factors == [-1, 1] and REDSHIFT not in terms
        is_single = factors == [1] or (len(terms) == 1 and not shift and 0 < factors[0] < 1)
        return (base, shift) if is_known and (is_colour or is_single) else None

    def is_variable(self, symbol: Symbol, expr: Any) -> bool:
        """A member of a family that happens to be a multiple of one input stays with its family."""
        return bool(self.shape(expr)) and not (expr.is_Mul and numbered(symbol)[1])

    def leading_to(self, results: Sequence[str]) -> Iterator[Symbol]:
        """The definitions on which these steps depend."""
        steps = needed(self.steps, results)[0]
        return (symbol for step in steps if (symbol := Symbol(step.name)) in self.definitions)

    def check(self, definitions: Mapping[Symbol, Any]) -> None:
        """Compare the results of these equations with those of the steps, for a few galaxies."""
        for trial in (1, 2, 3):
            inputs = {symbol.name: 0.1 * trial for symbol in self.symbols if symbol not in self.definitions}
            for place, band in enumerate(self.formula.bands):
                inputs[f"mag_{band.name}"] = (band.median or 19) - 0.3 + 0.1 * math.sin(trial + 7 * place)
            expected = values_of(self.steps, inputs)
            known = {s: value for name, value in inputs.items() if (s := Symbol(name)) not in self.absolute}
            every = {**self.absolute, **self.variables, **definitions}
            for name in (name for name in self.results if name in expected and Symbol(name) in definitions):
                found = _evaluated(Symbol(name), every, known)
                if not math.isclose(found, _number(expected[name]), rel_tol=1e-7, abs_tol=1e-9):
                    raise InputError(
                        f"{self.formula.name} cannot be set as equations: its step {name} gives "
                        f"{expected[name]:.9g} as written, and {found:.9g} in exact arithmetic."
                    )


def _evaluated(expr: Any, equations: Mapping[Symbol, Any], known: dict[Symbol, float]) -> float:
    if expr.is_Symbol:
        if expr not in known:
            known[expr] = _evaluated(equations[expr], equations, known)
        return known[expr]
    # sympy's own arithmetic would take seconds over a large formula's sums.
    if expr.is_Add or expr.is_Mul:
        parts = [_evaluated(arg, equations, known) for arg in expr.args]
        return math.fsum(parts) if expr.is_Add else math.prod(parts)
    values = {s: sympy.sympify(_evaluated(s, equations, known)) for s in expr.free_symbols}
    result = expr.xreplace(values)
    return float(result) if isinstance(result, sympy.Expr) else bool(result)
