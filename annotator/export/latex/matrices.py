"""A large formula in outline: each numbered family of steps is a vector, and fitted numbers are matrices."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import sympy
from sympy import Symbol

from annotator.export.latex import typesetting as tex
from annotator.export.latex.algebra import families, numbered
from annotator.export.latex.equations import Equations

#: An outline of more equations than this stops at its last matrix, and one of twice as many is left out.
MOST_EQUATIONS = 8
_ARGUMENT = Symbol("t t")
_GREEK = "phi", "psi", "chi", "xi", "omega", "eta", "kappa", "lambda"


class Outline:
    """The equations that lead to a result, without their coefficients. `inputs` make the vector x."""

    def __init__(self, equations: Equations, result: Symbol) -> None:
        self.equations, self.symbols, self.definitions = equations, equations.symbols, equations.definitions
        self.symbols[_ARGUMENT] = "t"
        self._set([result])
        #: Whether the equations go all the way to the result.
        self.is_whole = len(self.rows) <= MOST_EQUATIONS and not equations.algebra.formula.components
        if not self.is_whole:
            self._set([s for family in self.families.values() if self._is_layer(family) for s in family])
        widths = [tex.width(row) for rows in self.rows for row in rows]
        if len(widths) > 2 * MOST_EQUATIONS or max(widths, default=0) > 1.5 * tex.LINE:
            self._set([])

    def _set(self, results: Sequence[Symbol]) -> None:
        given = self.equations.behind([self.equations.algebra.modulus])
        self.families = families(s for s in self.equations.behind(results) if s not in given)
        self.inputs: set[Symbol] = set()
        self._matrices = cycle("ABCDEFGHJKLNPQ")
        self._functions: dict[Any, Symbol] = {}
        self.rows = [*self._rows(), *(self.equations.rows(s, body) for body, s in self._functions.items())]

    def _is_layer(self, family: list[Symbol]) -> bool:
        exprs = [self.definitions[symbol] for symbol in family]
        return len(family) > 1 and all(map(_is_linear, exprs)) and any(map(_is_fitted, exprs))

    def _rows(self) -> list[list[str]]:
        rows: dict[str, list[str]] = {}
        products: dict[Symbol, tuple[str, str]] = {}
        for stem, family in self.families.items():
            exprs, vector = [self.definitions[symbol] for symbol in family], self._vector(family[0])
            if self._is_layer(family):
                product = self._product(exprs, r"\mathsf")
                rows[stem], products[self._member(family[0])] = [f"{vector} = {product}"], (stem, product)
                continue
            numbers = [numbered(symbol)[1] if len(family) > 1 else None for symbol in family]
            shape, *others = set(map(self._indexed, exprs, numbers))
            argument, *more = shape.free_symbols or [None]
            if others:
                rows[stem] = [rf"{vector} = \Phi_{{{self._letter(family[0])}}}{self._arguments(exprs)}"]
            elif not more and argument in products and self._users(products[argument][0]) == {stem}:
                layer, product = products[argument]
                del rows[layer]
                rows[stem] = [rf"{vector} = {self._function(shape, argument)}\bigl({product}\bigr)"]
            else:
                left = self._member(family[0]) if len(family) > 1 else family[0]
                rows[stem] = self.equations.rows(left, shape.replace(_is_fitted, self._abridged))
        return list(rows.values())

    def _users(self, stem: str) -> set[str]:
        members = self.families[stem]
        return {
            other
            for other, family in self.families.items()
            if any(not self.definitions[symbol].free_symbols.isdisjoint(members) for symbol in family)
        }

    def _function(self, shape: Any, argument: Symbol) -> str:
        """The name of the function that is applied to each element."""
        body, count = shape.xreplace({argument: _ARGUMENT}), len(self._functions)
        if body not in self._functions:
            self._functions[body] = Symbol(f"function {count}")
            self.symbols[self._functions[body]] = f"\\{_GREEK[count % len(_GREEK)]}(t)"
        return self.symbols[self._functions[body]].removesuffix("(t)")

    def _letter(self, symbol: Symbol) -> str:
        return self.symbols[symbol].rpartition("_{")[0] or self.symbols[symbol]

    def _vector(self, symbol: Symbol) -> str:
        return rf"\boldsymbol{{{self._letter(symbol)}}}"

    def _is_member(self, symbol: Symbol) -> bool:
        family = self.families.get(numbered(symbol)[0], [])
        return len(family) > 1 and symbol in family

    def _member(self, symbol: Symbol) -> Symbol:
        general = Symbol(f"{numbered(symbol)[0]} k")
        self.symbols.setdefault(general, f"{self._letter(symbol)}_{{k}}")
        return general

    def _indexed(self, expr: Any, number: int | None) -> Any:
        """With k for the step's own number."""
        own = (s for s in self.symbols.copy() if s in expr.free_symbols and self._is_member(s))
        return expr.xreplace({s: self._member(s) for s in own if numbered(s)[1] == number})

    def _arguments(self, exprs: Sequence[Any], *first: str) -> str:
        used = set().union(*(expr.free_symbols for expr in exprs))
        parts = dict.fromkeys(first)
        for symbol in (symbol for symbol in self.symbols if symbol in used):
            if self._is_member(symbol):
                parts[self._vector(symbol)] = None
            else:
                self.inputs.add(symbol)
                parts[r"\boldsymbol{x}"] = None
        return f"({', '.join(parts)})"

    def _product(self, exprs: Sequence[Any], font: str) -> str:
        return rf"{font}{{{next(self._matrices)}}}\cdot{self._arguments(exprs, '1')}"

    def _abridged(self, expr: Any) -> Any:
        """A sum with fitted coefficients, as a scalar product or a polynomial."""
        terms = [term for term in expr.args if term.is_polynomial()]
        symbol, fitted = Symbol(f"sum {len(self.symbols)}"), sympy.Add(*terms)
        self.symbols[symbol] = (
            self._product([fitted], r"\boldsymbol")
            if _is_linear(fitted)
            else tex.upright("polynomial") + self._arguments([fitted])
        )
        return expr - fitted + symbol


def _is_linear(expr: Any) -> bool:
    return all(term.as_coeff_Mul()[1].is_Atom for term in sympy.Add.make_args(expr))


def _is_fitted(expr: Any) -> bool:
    """Whether it is a sum of more fitted terms than a form itself has."""
    terms = expr.args if expr.is_Add else ()
    return len({abs(term.as_coeff_Mul()[0]) for term in terms if term.is_polynomial()}) > 3
