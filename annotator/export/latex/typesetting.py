"""Setting text and sympy's expressions in LaTeX, to the width of a journal's column."""

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal, localcontext
from itertools import groupby
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from annotator.export.header import plain

#: In widths of a digit: 10pt type in the narrowest of journals' columns.
LINE = 45.0

_ESCAPES = {sign: f"\\{sign}" for sign in "#$%&{}"} | {
    "\\": r"\textbackslash{}",
    "_": r"\_\allowbreak{}",
    "/": r"/\allowbreak{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    '"': "''",
    "[": "{[}",
    "]": "{]}",
}
_INDEX = re.compile(r"(?<!\\log)_\{([1-9]\d*)\}")
_WIDTHS = {";": 0.33, ".": 0.56, "|": 0.56, "(": 0.78, ")": 0.78, "w": 1.45, "m": 1.7}
_WIDTHS |= dict.fromkeys("+-=<>", 2.5)
_FUNCTIONS = {
    "abs": "|{}|",
    "exp": r"\exp({})",
    "log10": r"\log_{{10}}({})",
    "min": r"\min({}, {})",
    "max": r"\max({}, {})",
    "clamp": r"\min(\max({}, {}), {})",
}


def escaped(text: str) -> str:
    """Anyone's text as text, with places to break in its long words."""
    words = (re.findall(".{1,20}", word) for word in plain(text).split())
    return " ".join(
        r"\allowbreak{}".join(part.translate(str.maketrans(_ESCAPES)) for part in w) for w in words
    )


def upright(name: str) -> str:
    return r"\mathrm{" + name.replace("_", r"\_") + "}"


def number(value: float | Decimal) -> str:
    """Every digit of the value."""
    digits = Decimal(str(value))
    if digits and not -7 < digits.adjusted() < 9:
        mantissa, exponent = f"{digits:e}".split("e")
        return rf"{_trimmed(mantissa)}\times10^{{{int(exponent)}}}"
    return _trimmed(f"{digits or 0:f}")


def _trimmed(digits: str) -> str:
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def width(mathematics: str) -> float:
    """Roughly, in widths of a digit."""
    text = re.sub(r"\\(?:log|exp|min|max|land|lor|times|[lgn]eq|quad)", "xxx.", mathematics)
    text = re.sub(r"\\[A-Za-z]+", "X", re.sub(r"\\(?:math\w+|text\w*|boldsymbol|big.)", "", text))
    text = re.sub(r"[{}^_ ]", "", text.replace(r"\,", ";"))
    return sum(_WIDTHS.get(c, 1.5 if c.isupper() else 1) for c in text)


class Printer(LatexPrinter):
    """Writes decimals in full, and terms in the order of `symbols`, which also spells each symbol.

    With `measuring`, only the widest of parts that stand above each other is written. With `inline`,
    a fraction has a slash.
    """

    def __init__(
        self, symbols: Mapping[sympy.Symbol, str], *, measuring: bool = False, inline: bool = False
    ) -> None:
        super().__init__()
        self.symbols, self.measuring, self.inline = symbols, measuring, inline

    def bare(self, expr: Any) -> str:
        """Without the brackets that a symbol such as (g - r) needs inside a term."""
        text = self._print(expr)
        return str(text[1:-1] if expr.is_Symbol and text.startswith("(") else text)

    def terms(self, expr: Any) -> list[Any]:
        """The constant, then the terms by degree."""
        places = {symbol: place for place, symbol in enumerate(self.symbols)}

        def key(term: Any) -> tuple[bool, int, list[int]]:
            powers = term.as_coeff_Mul()[1].as_powers_dict().items() if term.free_symbols else ()
            if all(base.is_Symbol and power.is_Integer and power > 0 for base, power in powers):
                factors = sorted(places[base] for base, power in powers for _ in range(power))
                return False, len(factors), factors
            return True, 0, sorted(places[symbol] for symbol in term.free_symbols)

        terms = sorted(expr.args, key=key)
        is_shifted = len(terms) == 2 and terms[0].is_Number and terms[0] < 0 and terms[1].is_Symbol
        return terms[::-1] if is_shifted else terms

    def pieces(self, expr: Any) -> list[str]:
        """The text, cut where a line may end."""
        if isinstance(expr, sympy.And | sympy.Or):
            first, *rest = (self._grouped(arg) for arg in expr.args)
            return [first, *(rf"\l{type(expr).__name__.lower()} {text}" for text in rest)]
        first, *rest = _with_sums(map(self._print, self.terms(expr) if expr.is_Add else [expr]))
        return [first, *(f"- {text[1:]}" if text.startswith("-") else f"+ {text}" for text in rest)]

    def _grouped(self, expr: Any) -> str:
        text = self._print(expr)
        return f"({text})" if isinstance(expr, sympy.Add | sympy.And | sympy.Or) else str(text)

    def _print_Add(self, expr: Any, order: None = None) -> str:
        return " ".join(self.pieces(expr))

    _print_And = _print_Or = _print_Add

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "") -> str:
        return self.symbols[symbol]

    def _print_Rational(self, value: sympy.Rational) -> str:
        if not _is_decimal(value):
            return str(super()._print_Rational(value)).replace("- ", "-")
        with localcontext(prec=2000):
            return number(Decimal(value.p) / value.q)

    def _print_Mul(self, expr: Any) -> str:
        coefficient, rest = expr.as_coeff_Mul()
        size = abs(coefficient)
        above, below = ([size], []) if _is_decimal(size) else ([size.numerator], [size.denominator])
        for factor in sorted(sympy.Mul.make_args(rest), key=self._place):
            divides = factor.is_Pow and factor.exp < 0
            (below if divides else above).append(1 / factor if divides else factor)
        top, bottom = (
            self._product(factors, alone=bool(below) and not self.inline) for factors in (above, below)
        )
        if below and self.inline:
            top += f"/({bottom})" if len(below) > 1 else f"/{bottom}"
        elif below:
            top = max(top, bottom, key=width) + "." if self.measuring else rf"\frac{{{top}}}{{{bottom}}}"
        return "-" * bool(coefficient < 0) + top

    def _place(self, factor: Any) -> tuple[bool, int]:
        base = factor.base if factor.is_Pow and factor.exp.is_Integer else factor
        return not base.is_Symbol, min(map([*self.symbols].index, base.free_symbols), default=-1)

    def _product(self, factors: list[Any], *, alone: bool) -> str:
        factors = [sympy.sympify(factor) for factor in factors if factor != 1] or [sympy.S.One]
        if alone and len(factors) == 1:
            return self.bare(factors[0])
        return r"\,".join(map(self._grouped, factors)).replace(r"\,(", "(")

    def _print_Pow(self, expr: Any) -> str:
        base, power = expr.args
        if power < 0:
            return self._print_Mul(expr)
        if power.q > 1:
            root = rf"\sqrt{{{self.bare(sympy.Pow(base, 2 * power))}}}"
            return root + "X" * self.measuring
        text = self._print(base) if base.is_Symbol or base.is_Function else f"({self._print(base)})"
        return f"{text}^{{{power}}}"

    def _print_Function(self, expr: Any, exp: None = None) -> str:
        name, args = type(expr).__name__, [self.bare(arg) for arg in expr.args]
        if name != "select":
            is_tall = r"\frac" in "".join(args)
            form = _FUNCTIONS[name]
            return (form.replace("(", r"\left(").replace(")", r"\right)") if is_tall else form).format(*args)
        test, chosen, other = args
        if self.measuring:
            return max(chosen, other, key=width) + max(f"if{test}", "otherwise", key=width) + "XXX"
        return (
            rf"\begin{{cases}} {chosen} & \text{{if }} {test} \\ {other} & \text{{otherwise}} \end{{cases}}"
        )

    _print_exp = _print_ExpBase = _print_Function

    def _print_Relational(self, expr: Any) -> str:
        sign = {"<=": r"\leq", ">=": r"\geq", "==": "=", "!=": r"\neq"}.get(expr.rel_op, expr.rel_op)
        return f"{self.bare(expr.lhs)} {sign} {self.bare(expr.rhs)}"


def _with_sums(terms: Iterable[str]) -> Iterator[str]:
    """Three or more terms that differ only in a rising index become one sum over k."""

    def key(item: tuple[int, str]) -> tuple[str, int]:
        place, text = item
        indices = set(_INDEX.findall(text))
        if len(indices) != 1 or text.startswith("-") or "_{k" in text:
            return text, place
        return _INDEX.sub("_{k}", text), int(indices.pop()) - place

    for (general, offset), group in groupby(enumerate(terms), key):
        places, texts = zip(*group, strict=True)
        summed = rf"\sum_{{k={places[0] + offset}}}^{{{places[-1] + offset}}} {general}"
        yield from [summed] if len(texts) > 2 else texts


def _is_decimal(value: sympy.Rational) -> bool:
    return bool(pow(10, value.q.bit_length(), value.q) == 0)


def packed(equations: Iterable[list[str]]) -> list[list[str]]:
    """With short equations side by side."""
    result: list[list[str]] = []
    for rows in equations:
        if result and len(result[-1]) == len(rows) == 1 and width(result[-1][0] + rows[0]) + 3 <= LINE:
            result[-1] = [rf"{result[-1][0]},\quad {rows[0]}"]
        else:
            result.append(rows)
    return result


def lines(start: str, pieces: Iterable[tuple[str, float]]) -> list[str]:
    """An equation as rows, from its pieces and their widths. All rows but the first are indented."""
    rows, filled = [start], width(start)
    for piece, size in pieces:
        if filled + size > LINE:
            rows.append(r"\quad {}" if piece[0] in "+-" else r"\quad")
            filled = 2
        rows[-1] += f" {piece}"
        filled += size
    return rows


def block(equations: list[list[str]], each_numbered: bool) -> str:
    """An align environment that ends a sentence, with one number or one for each equation."""
    unnumbered = " \\nonumber \\\\\n"
    texts = [
        unnumbered.join(f"& {row}" for row in rows)
        for rows in (equations if each_numbered else packed(equations))
    ]
    body = ("," + (" \\\\\n" if each_numbered else unnumbered)).join(texts)
    return f"\\begin{{align}}\n{body}.\n\\end{{align}}"
