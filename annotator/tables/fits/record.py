"""Provenance as the cards of a FITS header."""

import textwrap
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from annotator.tables.fits.cards import Header, keyword_of, new_card, with_values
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


def with_records(values: Mapping[str, Any], cards: list[str]) -> list[str]:
    """The cards, with only these values of their records. A record that is gone takes its notes along."""
    result, is_gone = [], False
    for card in cards:
        keyword = keyword_of(card)
        word = plain_keyword(keyword)
        if word == "ANNOTATE":
            is_gone = keyword not in values
        if word == "ANNCOLS":
            is_gone = False
            result += with_values([card], {keyword: values[keyword]}) if keyword in values else []
        elif keyword in values if word else not (is_gone and keyword == "COMMENT"):
            result.append(card)
    return result
