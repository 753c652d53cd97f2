"""The header's record of how columns were made. A table that was annotated twice has two."""

import itertools
import re
import textwrap
from collections.abc import Sequence

from annotator.catalogue.annotation import Annotation
from annotator.catalogue.fits.cards import Header, keyword_of, new_card, value_of

_FIRST = re.compile(r"ANNOT(ATE|AT\d|A\d\d|\d{3})")
_LAST = re.compile(r"ANNCO(LS\d?|L\d\d|\d{3})")
_INSIDE = re.compile("ANN|[ZM]FORM|MSTAR|COMMENT")


def record_cards(annotation: Annotation, header: Header) -> list[str]:
    """A record whose keywords end in 2, 3 and so on if the plain ones are taken."""
    entries = [*annotation.provenance(), _column_list(list(annotation.dtypes))]
    for suffix in itertools.chain([""], map(str, itertools.count(2))):
        keywords = [keyword[: 8 - len(suffix)] + suffix for keyword, _, _ in entries]
        if not any(keyword in header for keyword in keywords):
            break
    *cards, last = [new_card(keyword, *entry[1:]) for keyword, entry in zip(keywords, entries, strict=True)]
    lines = [line for note in annotation.notes() for line in textwrap.wrap(note, 72, subsequent_indent="  ")]
    return [*cards, *(new_card("COMMENT", line) for line in lines), last]


def _column_list(names: Sequence[str]) -> tuple[str, str, str]:
    return "ANNCOLS", ",".join(names), "columns that this record describes"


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
            result.append(new_card(keyword, *_column_list(names)[1:]))
        else:
            result[start:] = [other for other in result[start:] if not _INSIDE.match(other)]
        start = None
    return result
