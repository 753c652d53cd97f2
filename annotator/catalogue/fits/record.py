"""The header's record of how columns were made. A table that was annotated twice has two."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from annotator.catalogue.annotation import Annotation
from annotator.catalogue.fits.cards import Header, keyword_of, new_card, value_of, with_values
from annotator.catalogue.provenance import cards_of

_FIRST = re.compile(r"ANNOT(ATE|AT\d|A\d\d|\d{3})")
_LAST = re.compile(r"ANNCO(LS\d?|L\d\d|\d{3})")
_INSIDE = re.compile("ANN|[ZM]FORM|MSTAR|COMMENT")


def record_cards(annotation: Annotation, header: Header) -> list[str]:
    """The record that every format gets, with its notes as COMMENT cards."""
    taken = dict.fromkeys(header.keywords, "")
    *cards, last = [
        new_card(keyword, *entry)
        for keyword, entry in cards_of(replace(annotation, keep=None), taken).items()
        if keyword not in taken and not keyword.startswith("ANNNO")
    ]
    lines = [line for note in annotation.notes() for line in _wrapped(note)]
    return [*cards, *(new_card("COMMENT", line) for line in lines), last]


@lru_cache(maxsize=64)
def _wrapped(note: str) -> list[str]:
    return textwrap.wrap(note, 72, subsequent_indent="  ")


def with_records_of(kept: Sequence[str], cards: list[str]) -> list[str]:
    """The cards, with each earlier record cut down to the columns that are kept, or gone if none is."""
    result: list[str] = []
    start = None
    for card in cards:
        keyword = keyword_of(card)
        if _FIRST.fullmatch(keyword):
            start = len(result)
        if start is None or not _LAST.fullmatch(keyword):
            result.append(card)
            continue
        if names := [name for name in str(value_of(card)).split(",") if name in kept]:
            result += with_values([card], {keyword: ",".join(names)})
        else:
            result[start:] = [other for other in result[start:] if not _INSIDE.match(other)]
        start = None
    return result
