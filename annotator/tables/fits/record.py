"""Provenance as the cards of a FITS header."""

import textwrap
from collections.abc import Sequence
from functools import lru_cache

from annotator.tables.fits.cards import Header, keyword_of, new_card, value_of, with_values
from annotator.tables.provenance import Provenance, plain_keyword


def record_cards(provenance: Provenance, header: Header) -> list[str]:
    """The record that every format gets, with its notes as COMMENT cards."""
    taken = dict.fromkeys(header.keywords, "")
    *cards, last = [
        new_card(keyword, *entry)
        for keyword, entry in provenance.cards(taken).items()
        if keyword not in taken and plain_keyword(keyword) != "ANNNOTES"
    ]
    lines = [line for note in provenance.notes for line in _wrapped(note)]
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
        if plain_keyword(keyword) == "ANNOTATE":
            start = len(result)
        if start is None or plain_keyword(keyword) != "ANNCOLS":
            result.append(card)
            continue
        if names := [name for name in str(value_of(card)).split(",") if name in kept]:
            result += with_values([card], {keyword: ",".join(names)})
        else:
            result[start:] = [other for other in result[start:] if not _is_recorded(keyword_of(other))]
        start = None
    return result


def _is_recorded(keyword: str) -> bool:
    return keyword == "COMMENT" or plain_keyword(keyword) is not None
