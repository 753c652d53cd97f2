"""Headers as their original 80-character cards (FITS standard 4.0, section 4.2).

Values are read and written here, and tested against astropy's: importing that takes as long as annotating
several million rows.
"""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from annotator.errors import InputError

CARD = 80
BLOCK = 2880
END = "END".ljust(CARD)

Value: TypeAlias = str | float | bool | None

_STRING = re.compile(r" *'((?:[^']|'')*)' *(?:/.*)?")
# Some writers leave a quote inside a string undoubled.
_LOOSE_STRING = re.compile(r" *'(.*?)' *(?:/.*)?")
_NUMBER = re.compile(r"[-+]? *(\d+\.?\d*|\.\d+)( *[ED] *[-+]? *\d+)?", re.IGNORECASE)


class Header:
    """A card with its CONTINUE cards is one entry. Bytes map to characters one for one, as in Latin-1."""

    def __init__(self, cards: Iterable[str], label: str = "") -> None:
        self.label = label
        self.cards: list[str] = []
        for card in cards:
            if card.startswith("CONTINUE") and self.cards and "&" in self.cards[-1][-CARD:]:
                self.cards[-1] += card
            else:
                self.cards.append(card)
        # The first of two cards with one keyword counts.
        self._by_keyword = {keyword_of(card): card for card in reversed(self.cards)}

    @property
    def keywords(self) -> Iterable[str]:
        return self._by_keyword

    def __contains__(self, keyword: str) -> bool:
        return keyword in self._by_keyword

    def get(self, keyword: str) -> Value:
        card = self._by_keyword.get(keyword)
        return None if card is None else value_of(card)

    def text(self, keyword: str) -> str:
        value = self.get(keyword)
        return "" if value is None else str(value).strip()

    def count(self, keyword: str, default: int | None = None) -> int:
        value = self.get(keyword) if keyword in self else default
        if type(value) is not int or value < 0:
            raise self.damaged(f"{keyword} should be a whole number, and is {_shown(value)}")
        return value

    def number(self, keyword: str, default: float) -> float:
        value = self.get(keyword)
        if value is not None and (isinstance(value, bool) or not _is_finite(value)):
            raise self.damaged(f"{keyword} should be a number, and is {_shown(value)}")
        return default if value is None else value  # type: ignore[return-value]

    def damaged(self, cause: str) -> InputError:
        return InputError(
            f"the header of {self.label} is damaged: {cause}. Mend it, or fetch the file again."
        )


def _is_finite(value: Value) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _shown(value: Value) -> str:
    return "missing" if value is None else repr(value)[:CARD]


@lru_cache(maxsize=8192)
def keyword_of(card: str) -> str:
    return card[:8].partition("=")[0].strip().upper()


# Tiles of one survey share most of their cards.
@lru_cache(maxsize=8192)
def value_of(card: str) -> Value:
    """A card's value. One that breaks the standard, as an unquoted string does, comes back as text."""
    card = re.sub("[^ -~]", "?", card)
    field = card[:CARD].partition("=")[2]
    if (text := _string(field)) is None:
        return _unquoted(field.partition("/")[0].strip())
    for start in range(CARD, len(card), CARD):
        text = text.removesuffix("&") + (_string(card[start + 8 : start + CARD]) or "")
    return text


def _string(field: str) -> str | None:
    match = _STRING.fullmatch(field) or _LOOSE_STRING.fullmatch(field)
    return match[1].replace("''", "'").rstrip() if match else None


def _unquoted(word: str) -> Value:
    if _NUMBER.fullmatch(word):
        digits = word.replace(" ", "").upper().replace("D", "E")
        return int(digits) if digits.lstrip("+-").isdecimal() else float(digits)
    return {"T": True, "F": False, "": None}.get(word, word)


@lru_cache(maxsize=1024, typed=True)
def new_card(keyword: str, value: str | float, comment: str = "") -> str:
    """One card or, for long text, several. Text beyond printable ASCII gets Python's backslash escapes."""
    if keyword in ("COMMENT", "HISTORY"):
        lines = re.findall(f".{{1,{CARD - 8}}}", _escaped(str(value))) or [""]
        return "".join(f"{keyword} {line}".ljust(CARD) for line in lines)
    if isinstance(value, str):
        image = _text_card(keyword, _escaped(value))
    else:
        word = "FT"[value] if isinstance(value, bool) else str(value).upper()
        image = f"{keyword:8}= {word:>20}".ljust(CARD)
    with_comment = f"{image.rstrip():30} / {comment}"
    return with_comment.ljust(CARD) if comment and len(with_comment) <= CARD else image


def _escaped(text: str) -> str:
    """Also escapes what readers misread: a final &, a slash after a quote, and the colon of 'a: 1'."""
    text = text.encode("unicode_escape").decode("ascii")
    for pattern in (r"()(&)(?= *$)", r"(' *)(/)", r"(^ *[\w.]+)(:)(?= *[-+]? *[\d.][-+\d.deDE ]*$)"):
        text = re.sub(pattern, lambda match: f"{match[1]}\\x{ord(match[2]):02x}", text)
    return text


def _text_card(keyword: str, text: str) -> str:
    """A doubled quote is never split between two cards."""
    pieces = [""]
    for character in text:
        if len(pieces[-1]) + 1 + (character == "'") > CARD - 13:
            pieces[-1] += "&"
            pieces.append("")
        pieces[-1] += character.replace("'", "''")
    starts = [f"{keyword:8}= ", *["CONTINUE  "] * len(pieces[1:])]
    return "".join(f"{start}'{piece:8}'".ljust(CARD) for start, piece in zip(starts, pieces, strict=True))


def with_values(cards: Iterable[str], values: dict[str, str | int]) -> list[str]:
    """The cards, with new values for those keywords that are there. A card that is already right stays."""

    def updated(card: str) -> str:
        keyword = keyword_of(card)
        if keyword not in values or value_of(card) == values[keyword]:
            return card
        comment = re.sub("[^ -~]", "?", card[:CARD].partition("/")[2]).strip()
        return new_card(keyword, values[keyword], comment)

    return [updated(card) for card in cards]


def padding(size: int) -> int:
    """The number of bytes that complete the last block."""
    return -size % BLOCK


def header_bytes(cards: Iterable[str]) -> bytes:
    text = "".join(cards) + END
    return (text + " " * padding(len(text))).encode("latin-1")
