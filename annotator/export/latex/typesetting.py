"""Setting LaTeX to the width of a journal's column: text, numbers, symbols and broken lines."""

import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import pairwise, permutations

from annotator.export.header import plain
from annotator.export.terms import ANY, numbered
from annotator.formula.model import Formula

#: In points at 10pt. MNRAS, A&A and AAS columns are wider, and so is that of a two-column article.
COLUMN = 225.0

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
_NAMES = {
    "redshift": "z",
    "aperture": r"\delta m",
    "dz": r"\tilde{z}",
    "z_dm": r"z_{\mu}",
    "dm": r"\mu",
    "distance": "D",
    "weights": "W",
    "log_width": r"\ell",
    "log_gain": r"\gamma",
    "valley": "v",
    "red": r"y_{\mathrm{red}}",
    "blue": r"y_{\mathrm{blue}}",
    "noise": "N",
}
_PER_BAND = {
    "mag": "m",
    "err": r"\sigma",
    "m": r"\tilde{m}",
    "abs": r"\tilde{M}",
    "log_err": "s",
    "noise": "n",
    "x": "x",
}
_STEMS = {
    "axis": "a",
    "ridge": r"\rho",
    "bend": "b",
    "gate": r"\eta",
    "weight": "w",
    "relation": "y",
    "cue": "q",
}
_STEMS |= {"aside": "t", "part": "p"}
_WIDTHS = {".": 2.8, ",": 4.5, "(": 3.9, ")": 3.9, "[": 2.8, "]": 2.8, "|": 2.8, "m": 8.8, "w": 7.5, " ": 0.0}
_WIDTHS |= {r"\,": 1.7, r"\quad": 10.0, r"\sum": 17.0, r"\sqrt": 10.0, r"\log": 15.0, r"\exp": 17.0}
_WIDTHS |= {r"\min": 19.0, r"\max": 21.0, r"\ldots": 14.0, r"\iff": 30.0, **dict.fromkeys("{}", 0.0)}
_WIDTHS |= dict.fromkeys([r"\mathrm", r"\mathcal", r"\tilde", r"\text"], 0.0)
_WIDTHS |= dict.fromkeys([*"+-=<>", r"\le", r"\ge", r"\ne", r"\times", r"\land", r"\lor"], 13.0)


def escaped(text: str) -> str:
    """Anyone's text as text, with places to break in its long words."""
    words = (re.findall(".{1,20}", word) for word in plain(text).split())
    return " ".join(
        r"\allowbreak{}".join(part.translate(str.maketrans(_ESCAPES)) for part in w) for w in words
    )


def number(value: float | Decimal, decimals: int = 0) -> str:
    """Every digit of the value, padded with zeros to at least so many decimals."""
    exact = Decimal(str(value)).normalize()
    if exact and not -7 < exact.adjusted() < 9:
        return rf"{exact.scaleb(-exact.adjusted()):f}\times10^{{{exact.adjusted()}}}"
    return f"{exact + 0:.{max(decimals, places(exact))}f}"


def places(value: Decimal) -> int:
    return max(0, -int(value.normalize().as_tuple().exponent))


def band_symbol(band: str) -> str:
    return band if len(band) == 1 and band != "_" else _upright(band)


def _upright(name: str) -> str:
    return r"\mathrm{" + name.replace("_", r"\_") + "}"


def symbols(formula: Formula, names: Iterable[str]) -> dict[str, str]:
    """A distinct symbol for each name, and for each family's general member."""
    bands = {band: band_symbol(band) for band in formula.band_names}
    known = _NAMES | {"value": formula.quantity.symbol, "error": formula.quantity.error_symbol}
    known |= {
        f"{kind}_{band}": f"{s}_{{{own}}}" for kind, s in _PER_BAND.items() for band, own in bands.items()
    }
    known |= {f"{band}_mag": f"M_{{{own}}}" for band, own in bands.items()}
    for a, b in permutations(bands, 2):
        known |= dict.fromkeys([f"c_{a}_{b}", f"{a}_{b}"], f"c_{{{bands[a]}-{bands[b]}}}")
    found: dict[str, str] = {}
    for name in names:
        symbol = known.get(name, _upright(name))
        if name not in known and (part := numbered(name)):
            stem = _STEMS.get(part[0], _upright(part[0]))
            symbol, found[part[0] + ANY] = f"{stem}_{{{part[1]}}}", f"{stem}_{{k}}"
        found[name] = _upright(name) if symbol in found.values() and name not in found else symbol
    return found


def width(mathematics: str) -> float:
    """An estimate in points, on the generous side."""
    total, scales, small = 0.0, [1.0], False
    for token in re.findall(r"\\[A-Za-z]+|\\?.", mathematics):
        if token == "{":
            scales.append(scales[-1] * (0.75 if small else 1))
        elif token == "}":
            scales.pop()
        elif token not in "_^":
            natural = _WIDTHS.get(token, 5.0 if token.isdigit() else 5.8 if token.islower() else 9.0)
            total += scales[-1] * (natural if scales[-1] == 1 else min(natural, 9.5))
        small = token in "_^"
    return total


def _pieces(mathematics: str, room: float) -> list[str]:
    """The text, split at its outermost operators, and further only where a piece is still too wide."""
    if width(mathematics) <= room:
        return [mathematics]
    braces, brackets, costs = 0, 0, {}
    for token in re.finditer(r"[{}()]| (?:[-+<>]|\\l(?:and|or|e)|\\ge) |( / |\\,)", mathematics):
        braces += {"{": 1, "}": -1}.get(token[0], 0)
        brackets += {"(": 1, ")": -1}.get(token[0], 0)
        if len(token[0]) > 1 and not braces and token.start():
            costs[token.start()] = brackets + 10 * bool(token[1])
    cuts = [place for place, cost in costs.items() if cost == min(costs.values())]
    if not cuts:
        return [mathematics]
    parts = (mathematics[start:end] for start, end in pairwise([0, *cuts, len(mathematics)]))
    return [piece for part in parts for piece in _pieces(part, room)]


def lines(mathematics: str, room: float) -> list[str]:
    """The text in lines of that width, broken between terms or, failing that, between factors."""
    pieces = _pieces(mathematics, room - 10) if width(mathematics) > room else [mathematics]
    result = [pieces[0]]
    for piece in pieces[1:]:
        if width(result[-1] + piece) <= room - 10 * (len(result) > 1):
            result[-1] += piece
        else:
            result.append(
                r"\times " + piece.removeprefix(r"\,") if piece.startswith(r"\,") else piece.strip()
            )
    return result
