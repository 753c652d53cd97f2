"""The keywords of a header that say something of the table, and not of how it is stored."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from annotator.tables.fits.cards import CARD, keyword_of, new_card, value_of
from annotator.tables.fits.new_header import columns_of, without_column_lists
from annotator.tables.provenance import Cards, numbered, plain_keyword, suffix_of

_STRUCTURE = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|TFIELDS|THEAP|CHECKSUM|DATASUM|LONGSTRN|CONTINUE|END"
    r"|BSCALE|BZERO|BLANK|GROUPS|VOTMETA|NTABLE|STIL(VERS|CLAS)|XT_[IN]COL"
)
#: Under astropy's names for them.
_COMMENTARY = {"COMMENT": "comments", "HISTORY": "HISTORY"}


def _is_structure(keyword: str) -> bool:
    return bool(_STRUCTURE.fullmatch(keyword) or columns_of(keyword)[1])


def read_keywords(cards: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    notes = None
    for card in without_column_lists(cards):
        keyword = keyword_of(card)
        text = card[8:].rstrip()
        if keyword == "COMMENT" and notes is not None:
            notes += text[1:] if text.startswith("  ") else f"; {text}"
        elif keyword in _COMMENTARY:
            values.setdefault(_COMMENTARY[keyword], []).append(text)
        elif keyword == "HIERARCH" and "=" in card[:CARD]:
            values.setdefault(text.partition("=")[0].strip(), value_of(card))
        elif card[8] == "=" and not _is_structure(keyword):
            values.setdefault(keyword, value_of(card))
        # The comments inside a record are its notes.
        if plain_keyword(keyword) == "ANNOTATE":
            notes = ""
        elif plain_keyword(keyword) == "ANNCOLS":
            if notes:
                values[numbered("ANNNOTES", suffix_of(keyword))] = notes.removeprefix("; ")
            notes = None
    return values


def keyword_cards(values: Mapping[str, Any], comments: Cards) -> Iterator[str]:
    """The cards for those values that a header can hold."""
    commentary = {name.upper(): keyword for keyword, name in _COMMENTARY.items()} | {"COMMENT": "COMMENT"}
    for key, value in values.items():
        value, keyword = value.item() if isinstance(value, np.generic) else value, key.upper()
        if keyword in commentary:
            for line in value if isinstance(value, list) else [value]:
                yield new_card(commentary[keyword], str(line))
        elif _is_structure(keyword) or not isinstance(value, str | int | float) or value in (np.inf, -np.inf):
            continue
        elif value == value and re.fullmatch(r"[A-Z\d_-]{1,8}", keyword):
            yield new_card(keyword, value, comments.get(key, ("", ""))[1])
        else:
            from astropy.io.fits import Card

            with suppress(ValueError):
                yield Card(f"HIERARCH {key}", value).image
