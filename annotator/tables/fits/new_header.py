"""The header of the annotated table: the input's cards, then the new columns and the record."""

import re
from collections.abc import Iterator
from functools import lru_cache

from annotator.errors import InputError
from annotator.tables.fits.cards import CARD, Header, keyword_of, new_card, with_values
from annotator.tables.fits.layout import ASCII_FORMATS, ASCII_ZERO, Layout
from annotator.tables.fits.reading import FitsTable
from annotator.tables.fits.record import record_cards, with_records
from annotator.tables.provenance import plain_keyword
from annotator.tables.table import Additions

# Keywords that hold a column's number: the standard's (tables 22, C.2 and C.3), and those of common writers.
_COLUMN_KEYWORD = re.compile(
    r"""(?x)
    ( T(?:TYPE|FORM|BCOL|UNIT|NULL|SCAL|ZERO|DISP|DIM|[DL]MIN|[DL]MAX|RPOS|RDIR
         |COMM|B?UCD|UTYP|XTYP|DESC|DOC|CCLS|FLAG|INDX|PRIC|DBIN)
    | [T1-9]C(?:TYP?|UNI?|RVL?|DLT|DE|RPX?|ROT|NA|RD|SY|ZPH?|PER|PR)
    | [1-9][1-9](?:PC|CD) | TWCS | WCSN | WCAX | LONP | LATP | EQUI | RADE | RFRQ | RWAV | MJDOB | DOBS
    ) ([1-9]\d*) ([A-Z]?)"""
)
_PARAMETER_KEYWORD = re.compile(r"([T1-9]P?[VS])([1-9]\d*)(_(?:\d+|X)[A-Z]?)")
_MATRIX_KEYWORD = re.compile(r"(TPC?|TCD?)([1-9]\d*)_([1-9]\d*)([A-Z]?)")
_ASTROPY_BLOCK = re.compile(r"COMMENT +--(BEGIN|END)-ASTROPY-SERIALIZED-COLUMNS--")


def annotated_cards(table: FitsTable, additions: Additions, layout: Layout) -> list[str]:
    header = table.hdu.header
    values: dict[str, str | int] = {
        "NAXIS1": layout.width,
        "PCOUNT": layout.heap,
        "TFIELDS": len(layout.kept) + len(layout.added),
    }
    if start := header.count("THEAP", 0):
        values["THEAP"] = start + table.rows * (layout.width - table.width) - layout.closed_gap
    if layout.keeps_all:
        # A card left over from a column that was once there, such as a TZERO, would apply to a new one.
        taken = {new.number for new in layout.added}
        cards = [card for card in header.cards if taken.isdisjoint(columns_of(keyword_of(card))[1])]
    else:
        cards = list(_kept_cards(header, layout))
        if table.hdu.is_ascii:
            values |= {f"TBCOL{n}": field.offset + 1 for n, field in enumerate(layout.kept, 1)}
    if any(plain_keyword(keyword) == "ANNCOLS" for keyword in header.keywords):
        cards = with_records(additions.provenance.still_true(table.meta, additions.keep), cards)
    earlier = Header(with_values(cards, values))
    new = [
        *_column_cards(additions, layout, table.hdu.is_ascii),
        *record_cards(additions.provenance, earlier),
    ]
    if "LONGSTRN" not in earlier and any(card.startswith("CONTINUE", CARD) for card in new):
        new.insert(0, new_card("LONGSTRN", "OGIP 1.0", "long strings go on in CONTINUE cards"))
    return earlier.cards + new


@lru_cache(maxsize=8192)
def columns_of(keyword: str) -> tuple[str, list[int]]:
    """A keyword with {} for each column number in it, and those numbers."""
    if match := _COLUMN_KEYWORD.fullmatch(keyword) or _PARAMETER_KEYWORD.fullmatch(keyword):
        return f"{match[1]}{{}}{match[3]}", [int(match[2])]
    if match := _MATRIX_KEYWORD.fullmatch(keyword):
        return f"{match[1]}{{}}_{{}}{match[4]}", [int(match[2]), int(match[3])]
    return keyword, []


def _kept_cards(header: Header, layout: Layout) -> Iterator[str]:
    """The cards that are still true of the kept columns, renumbered."""
    renumbered = {field.number: number for number, field in enumerate(layout.kept, 1)}
    for card in without_column_lists(header.cards):
        pattern, numbers = columns_of(keyword_of(card))
        if not numbers:
            if layout.heap or pattern != "THEAP":
                yield card
        elif all(number in renumbered for number in numbers):
            keyword = pattern.format(*map(renumbered.get, numbers))
            if len(keyword) > 8:
                raise InputError(
                    f"{keyword_of(card)} cannot become {keyword}: list its column earlier in --keep."
                )
            yield f"{keyword:8}={card[:CARD].partition('=')[2]}".ljust(CARD)[:CARD] + card[CARD:]


def without_column_lists(cards: list[str]) -> Iterator[str]:
    """astropy's description of the columns and STIL's of those past the 999th fail if a column is gone."""
    inside = False
    for card in cards:
        if edge := _ASTROPY_BLOCK.match(card):
            inside = edge[1] == "BEGIN"
        elif not (inside and card.startswith("COMMENT")) and not re.match("XT_[IN]COL|HIERARCH XT ", card):
            yield card


def _column_cards(additions: Additions, layout: Layout, is_ascii: bool) -> Iterator[str]:
    for new, (name, description) in zip(layout.added, additions.descriptions.items(), strict=True):
        card = new_card(f"TTYPE{new.number}", name)
        if len(card) > CARD or not name.isascii():
            raise InputError(f"{name} cannot name a FITS column: give a shorter, plain --prefix.")
        yield card
        yield new_card(f"TFORM{new.number}", ASCII_FORMATS[new.code] if is_ascii else new.code)
        if is_ascii:
            yield new_card(f"TBCOL{new.number}", new.offset + 1)
        if is_ascii and new.code == "E":
            yield new_card(f"TZERO{new.number}", ASCII_ZERO, "so that a blank field is never read as 0")
        if description:
            yield new_card(f"TCOMM{new.number}", description)
