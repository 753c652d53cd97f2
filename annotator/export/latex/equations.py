"""Equations as an author would set them: few names, each with a letter, and none too wide for a column."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import sympy
from sympy import Symbol

from annotator.export.latex import typesetting as tex
from annotator.export.latex.algebra import FUNCTIONS, REDSHIFT, Algebra, families, numbered

#: The room for one term, on a row of its own.
_TERM = tex.LINE - 5
_LETTERS = "fhabsuvndj"
_PART = "part "
_MIXTURE = {"w": r"\pi", "mu": r"\nu", "s": r"\tau"}


class Equations:
    """Sets some of an algebra's definitions."""

    def __init__(self, algebra: Algebra, definitions: dict[Symbol, Any]) -> None:
        self.algebra, self.definitions = algebra, definitions
        self.symbols = dict(algebra.symbols)
        self.printer, self._ruler = tex.Printer(self.symbols), tex.Printer(self.symbols, measuring=True)
        self._widths: dict[Any, float] = {}
        self._spare = (Symbol(f"{_PART}{n}") for n in count(1))
        self._name_variables()
        self._fixed = dict(self.symbols)
        self._name_definitions()

    def simplify(self, kept: Iterable[Symbol] = ()) -> None:
        """Write steps that are used once where they are used, and name the parts that are too wide."""
        kept = {*kept, *map(Symbol, self.algebra.results), self.algebra.modulus}
        for family in families(self.definitions).values():
            if kept.isdisjoint(family):
                self._inline(family)
        self.definitions = dict(new for old in self.definitions.items() for new in self._narrowed(*old))
        self._name_definitions()
        self.algebra.check(self.definitions)

    def _inline(self, family: list[Symbol]) -> None:
        """A numbered family goes or stays as one, so that its members look alike."""
        values = {symbol: self.definitions[symbol] for symbol in family}
        users = {s: expr for s, expr in self.definitions.items() if not expr.free_symbols.isdisjoint(family)}
        uses = Counter(part for expr in users.values() for part in sympy.preorder_traversal(expr))
        if users.keys().isdisjoint(family) and all(uses[symbol] <= 1 for symbol in family):
            changed = {symbol: expr.xreplace(values) for symbol, expr in users.items()}
            is_slight = len(family) == 1 and values[family[0]].is_Mul and self._width(values[family[0]]) < 16
            if is_slight or not any(self._too_wide(expr) for expr in changed.values()):
                self.definitions = {s: e for s, e in (self.definitions | changed).items() if s not in values}

    def _width(self, expr: Any) -> float:
        if expr not in self._widths:
            self._widths[expr] = tex.width(self._ruler.doprint(expr))
        return self._widths[expr]

    def _too_wide(self, expr: Any) -> Any:
        """A term that fits on no row, if there is one."""
        inner = _solved(expr)[1]
        terms = inner.args if isinstance(inner, sympy.Add | sympy.And | sympy.Or) else [inner]
        return next(((term,) for term in terms if self._width(term) > _TERM), None)

    def _narrowed(self, symbol: Symbol, expr: Any) -> Iterator[tuple[Symbol, Any]]:
        while symbol != self.algebra.modulus and (wide := self._too_wide(expr)):
            parts = [p for p in sympy.preorder_traversal(wide[0]) if p != wide[0] and not p.is_Atom]
            parts = [part for part in parts if not (part.is_Pow and part.exp < 0) and self._width(part) > 7]
            if not parts:
                break
            # A sum can run over several rows.
            part = max(parts, key=lambda part: self._width(part) * (1.6 if part.is_Add else 1))
            self.symbols[name := next(self._spare)] = "q_{1}"
            yield from self._narrowed(name, part)
            expr = expr.xreplace({part: name})
        yield symbol, expr

    def _name_variables(self) -> None:
        """A variable is written out, as (g - r - 1), unless it is shifted or scaled within a polynomial."""
        order = [symbol for symbol in self.symbols if symbol.name.startswith("mag_")]
        multiplied: set[Symbol] = set()

        def place(item: tuple[Symbol, Any]) -> tuple[bool, int, int]:
            inputs = item[1].free_symbols
            return (
                REDSHIFT in inputs,
                len(inputs),
                min((order.index(s) for s in inputs & {*order}), default=0),
            )

        variables = dict(sorted(self.algebra.variables.items(), key=place))
        for expr in self.definitions.values():
            for term in expr.atoms(sympy.Mul, sympy.Pow):
                powers = {s: n for s, n in term.as_powers_dict().items() if s in variables}
                multiplied |= powers.keys() if sum(powers.values()) > 1 else set()
        changed = {s for s, expr in variables.items() if expr.is_Mul or expr.as_coeff_Add()[0]}
        #: The variables that have a letter.
        self.named = [s for s in variables if s in changed and (variables[s].is_Mul or changed & multiplied)]
        if any(variables[symbol].is_Mul for symbol in multiplied):
            self.named = [symbol for symbol in self.named if variables[symbol].is_Mul]
        for symbol, expr in variables.items():
            text = self.plain(expr)
            self.symbols[symbol] = f"({text})" if expr.is_Add else text
            if symbol in self.named:
                self.symbols[symbol] = self._variable_letter(expr)
        for symbol in (REDSHIFT, Symbol("value")):
            self.symbols[symbol] = self.symbols.pop(symbol)

    def plain(self, expr: Any) -> str:
        """A variable in the usual order: g - r - 1."""
        shift, base = expr.as_coeff_Add()
        first, *rest = sorted(sympy.Add.make_args(base), key=lambda term: term.could_extract_minus_sign())
        texts = [self.printer.doprint(term) for term in (first, *rest, *[shift] * bool(shift))]
        return " + ".join(texts).replace("+ -", "- ")

    def _variable_letter(self, expr: Any) -> str:
        inputs = [symbol for symbol in self.symbols if symbol in expr.free_symbols]
        label = "".join(self.symbols[s] if len(inputs) == 1 else self._band(s) for s in inputs)
        return self._unique("c" if len(inputs) > 1 else "x", label)

    def _band(self, symbol: Symbol) -> str:
        return self.algebra.band(symbol.name.removeprefix("mag_").removeprefix("M "))

    def _unique(self, letter: str, label: str) -> str:
        options = (letter + "'" * primes + f"_{{{label}}}" * bool(label) for primes in count())
        return next(text for text in options if text not in self.symbols.values())

    def _name_definitions(self) -> None:
        """A letter for each numbered family, w for one of exponentials, and one letter for all the rest."""
        self.symbols.clear()
        self.symbols |= self._fixed
        free = (letter for letter in _LETTERS if letter not in self.symbols.values())
        letters = {"": "f", _PART: "q"}
        parts = count(1)
        for symbol, expr in self.definitions.items():
            if symbol in self._fixed:
                continue
            stem, number = numbered(symbol)
            inner = _solved(expr)[1] if isinstance(expr, FUNCTIONS["clamp"]) else expr
            if self.algebra.is_variable(symbol, inner):
                self.symbols[symbol] = self._variable_letter(inner)
            elif symbol.name in self.algebra.formula.mixture_steps:
                self.symbols[symbol] = self._unique(_MIXTURE[stem], str(number))
            else:
                family = stem if number else ""
                if family not in letters:
                    taken = {*letters.values(), *self.symbols.values()}
                    members = (self.definitions[member] for member in families(self.definitions)[stem])
                    is_weight = "w" not in taken and any(isinstance(one, sympy.exp) for one in members)
                    letters[family] = "w" if is_weight else next(free, None) or tex.upright(stem)
                label = str(next(parts) if stem == _PART else number or _label(stem))
                self.symbols[symbol] = self._unique(letters[family], label)
        # Weights are written before what they multiply.
        for symbol in [s for s in self.definitions if not self.symbols[s].startswith("w")]:
            self.symbols[symbol] = self.symbols.pop(symbol)

    def behind(self, results: Iterable[Symbol]) -> list[Symbol]:
        """The definitions that these need, themselves included, in order."""
        used = set(results)
        for symbol, expr in [*self.definitions.items()][::-1]:
            used |= expr.free_symbols if symbol in used else set()
        return [symbol for symbol in self.definitions if symbol in used]

    def inline(self, symbol: Symbol) -> str:
        """An equation for the running text."""
        printer = tex.Printer(self.symbols, inline=True)
        return f"{self.symbols[symbol]} = {printer.doprint(self.definitions[symbol])}"

    def rows(self, symbol: Symbol, expr: Any) -> list[str]:
        left = self.symbols[symbol]
        form, inner, limits = _solved(expr)
        if "^" in form and not limits and self._width(expr) + tex.width(left) + 3 <= tex.LINE:
            form, inner = "{}", expr
        is_test = isinstance(inner, sympy.logic.boolalg.Boolean) and not inner.is_Symbol
        left = form.format(f"({left})" if "^" in form and "Delta" in left else left)
        start = f"{left} " + (r"\iff" if is_test else "=")
        pieces = [self.plain(inner)] if self.algebra.shape(inner) else self.printer.pieces(inner)
        if limits:
            pieces[-1] += ","
            pieces.append(r"\text{{ held within }} [{}, {}]".format(*map(self.printer.doprint, limits)))
        measured = [pieces[0]] if self.algebra.shape(inner) else self._ruler.pieces(inner)
        widths = [*map(tex.width, measured), tex.width(pieces[-1])]
        return tex.lines(start, zip(pieces, widths, strict=False))


def _label(name: str) -> str:
    """The name's last word, if that says enough."""
    words = name.split("_")
    return tex.upright(words[-1] if len(words[-1]) > 2 else r"\,".join(words))


def _solved(expr: Any) -> tuple[str, Any, tuple[Any, ...]]:
    """With an outer exponential or root moved to the left side, and outer limits put in words."""
    form = "{}"
    if isinstance(expr, sympy.exp):
        form, expr = r"\ln {}", expr.args[0]
    elif expr.is_Pow and expr.exp == sympy.S.Half and expr.base.is_Add:
        form, expr = "{}^{{2}}", expr.base
    if isinstance(expr, FUNCTIONS["clamp"]) and expr.args[1].is_Number and expr.args[2].is_Number:
        return form, expr.args[0], expr.args[1:]
    return form, expr, ()
