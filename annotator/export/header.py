"""What every export says of itself: the estimate, its inputs, range, accuracy and identity."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from textwrap import wrap

from annotator import __version__
from annotator.export.layout import WIDTH
from annotator.export.units import describe_units
from annotator.formula.model import Formula
from annotator.link.program import FLAG_MEANINGS, Program

_SPELT = {"−": "-", "–": "-", "—": "-", "☉": "sun", "≤": "<=", "≥": ">=", "×": "x", "±": "+-", "’": "'"}
_QUIET = str.maketrans({";": ",", "'": "", '"': "", "`": "", "%": " per cent", "&": "and", "?": ""})
_ABOUT = ("caution", "population", "limits", "credit")


def plain(text: str) -> str:
    """Text as one line of printable ASCII."""

    def spelt(character: str) -> str:
        if character.isascii():
            return character
        if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, "")):
            return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
        return _SPELT.get(character, "" if unicodedata.combining(character) else " ")

    letters = "".join(map(spelt, unicodedata.normalize("NFKD", text)))
    return re.sub(r"[^!-~]+", " ", letters).strip()


def quiet(text: str) -> str:
    """Text that can stand between quotes."""
    return re.sub(r"['\"\\;]", "", plain(text))


def comment(paragraphs: Iterable[str], marker: str, *, bare: bool = False, width: int = WIDTH) -> str:
    """Paragraphs as line comments that nothing in them can end or extend.

    `bare` is for readers that split statements, match quotes or fill in parameters even within comments.
    """
    lines = []
    for paragraph in paragraphs:
        # A backslash or trigraph would join the next line, and Spark substitutes ${...} even in comments.
        text = plain(paragraph).translate(_QUIET if bare else {})
        text = re.sub(r"\?\?+", "?", text).replace("\\", "/").replace("${", "$ {")
        lead = f"{marker}{' ' * (1 + len(paragraph) - len(paragraph.lstrip(' ')))}"
        lines += wrap(
            text, width, initial_indent=lead, subsequent_indent=f"{lead}    ", break_on_hyphens=False
        )
        lines += [] if text else [marker]
    return "\n".join(lines)


def accuracy(formula: Formula) -> str:
    scores = formula.scores.items()
    return ", ".join(
        f"{name} {value:.0f}" if name == "n" else f"{name} {value:.3g}" for name, value in scores
    )


def describe(program: Program) -> Iterator[str]:
    """The paragraphs at the head of an exported program."""
    yield f"Written by galaxy-annotator {__version__}."
    for formula in program.formulas:
        kind = formula.quantity.name.capitalize()
        yield f"{kind} formula {formula.name} ({formula.form}, id {formula.identity})"
        yield from (f"  {key.capitalize()}: {formula.about[key]}" for key in _ABOUT if key in formula.about)
        yield f"  Magnitudes: {formula.describe_magnitudes()}"
        if formula.mass and program.mass:
            yield f"  Masses: {program.mass.describe()}"
        if ranges := formula.describe_ranges():
            yield f"  Valid range: {', '.join(ranges)}"
        if formula.scores:
            yield f"  Held-out accuracy: {accuracy(formula)}"
    yield "Reads"
    yield from (f"  {line}" for line in program.columns_read)
    if program.where_text:
        yield f"  rows with {program.where_text}"
    yield "Units"
    yield from (f"  {line}" for line in describe_units(program))
    yield from (f"Note: {note}" for note in program.notes)
    yield "Gives"
    yield from (f"  {output.name}: {output.description}" for output in program.outputs)
    if any(output.role == "formula" for output in program.outputs):
        yield "Of formulas for one quantity, the first with flag 0 is used, or else the first with a value."
    if any(output.role == "flag" for output in program.outputs):
        yield "Flag bits (with 1, 8 or 16 there is no value)"
        yield from (f"  {flag:d}: {meaning}" for flag, meaning in FLAG_MEANINGS.items())
