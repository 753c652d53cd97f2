"""The phrases that say what a formula reads, what it learned from and how well it does."""

import re
from collections.abc import Iterator, Mapping, Sequence

from annotator.export.latex import typesetting as tex
from annotator.formula.model import Formula


def magnitudes(formula: Formula) -> str:
    system = "asinh" if any(band.softening for band in formula.bands) else "AB"
    words = ["dereddened" * bool(formula.dereddened), formula.filters, formula.aperture, system, "magnitudes"]
    return tex.escaped(" ".join(filter(None, words))) + " (not dereddened)" * (formula.dereddened is False)


def prose(text: str) -> str:
    """Anyone's sentence without its full stop, and with an inequality such as r < 17.8 as mathematics."""
    inequality = r"(-?[\d.]+ \$<\$ )?\b[a-z]( - [a-z])? \$[<>]\$ -?[\d.]*\d"
    return re.sub(inequality, lambda found: f"${found[0].replace('$', '')}$", tex.escaped(text).rstrip("."))


def sample(formula: Formula) -> str:
    if not isinstance(rows := formula.training.get("rows"), int):
        return ""
    source = formula.mass and formula.mass.source and f"masses from {formula.mass.source}"
    notes = "; ".join(prose(note) for note in (formula.about.get("population"), source) if note)
    return f"{rows:,} galaxies" + f" ({notes})" * bool(notes)


def scores(formula: Formula) -> str:
    found, unit = formula.scores, f"~{formula.quantity.unit}" * bool(formula.quantity.unit)
    texts = {
        "nmad": r"$\sigma_{{\mathrm{{NMAD}}}} = {}$" + unit,
        "mae": "a mean absolute error of ${}$" + unit,
    }
    if formula.quantity.relative:
        texts = {
            "nmad": r"$\sigma_{{\mathrm{{NMAD}}}} = {}$",
            "outlier_fraction": r"${}$~per~cent outliers ($>0.15$) in ${{\delta z/(1+z)}}$",
        }
    parts = [
        text.format(tex.number(float(f"{found[key] * (100 if 'fraction' in key else 1):.2g}")))
        for key, text in texts.items()
        if key in found
    ]
    # Such a note says that the scores come from other galaxies.
    where = "in a test on" if "scores" in formula.about else "on held-out"
    count = f" {found['n']:,.0f}" if "scores" in formula.about and "n" in found else ""
    return f"{' and '.join(parts)} {where}{count} galaxies" if parts else ""


def file(formula: Formula) -> str:
    name = tex.escaped(formula.name)
    identity = rf"(identity \texttt{{{formula.identity}}})"
    return rf"the \textsc{{galaxy-annotator}} formula file \texttt{{{name}}} {identity}"


def stand_ins(formula: Formula, symbols: list[str], *, optional: bool) -> Iterator[str]:
    """The magnitude and error that take the place of an undetected band or, if `optional`, a missing one."""
    for band, symbol in zip(formula.bands, symbols, strict=True):
        value = band.median if optional and band.optional else None if optional else band.limit
        error = band.error if optional else band.limit_error or band.error
        if value is not None:
            yield f"{symbol} = {tex.number(value)}" + (rf" \pm {tex.number(error)}" if error else "")


def softening(formula: Formula, symbols: list[str]) -> list[str]:
    pairs = zip(formula.bands, symbols, strict=True)
    return [rf"{tex.number(band.softening)} \text{{ in }} {s}" for band, s in pairs if band.softening]


def inequalities(ranges: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        r" \leq ".join(filter(None, (low, f"{{{text}}}" if " " in text else text, high)))
        for text, (low, high, *_) in ranges.items()
    ]
