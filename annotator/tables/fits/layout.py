"""The rows of the output: which bytes are copied, and where the new columns go."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotator.errors import InputError
from annotator.tables.fits.cards import padding
from annotator.tables.fits.fields import MAX_COLUMNS, Field
from annotator.tables.fits.reading import FitsTable
from annotator.tables.table import Additions, Column

#: In an ASCII table.
ASCII_FORMATS = {"E": "D24.16", "I": "I4"}
_ASCII_SIZES = {"E": 24, "I": 4}
#: The TZERO of its new floats. A blank field is null to astropy and STILTS, but a stored 0 to the standard
#: and CFITSIO, and astropy's Table cannot read floats with any other null. This makes that 0 no redshift.
ASCII_ZERO = -99


class Span(NamedTuple):
    """Bytes that move together from an input row to an output row."""

    source: int
    target: int
    size: int


@dataclass(frozen=True)
class Layout:
    #: The input's fields that stay, under their old numbers, at their new offsets and in their new order.
    kept: list[Field]
    added: list[Field]
    spans: list[Span]
    width: int
    #: Whether the input's columns all stay, in their order.
    keeps_all: bool
    #: The bytes after the rows that are copied: the heap, and any gap before it.
    heap: int
    #: The bytes of that gap which are left out.
    closed_gap: int


def plan(table: FitsTable, additions: Additions) -> Layout:
    is_ascii = table.hdu.is_ascii
    kept = table.kept(additions.keep)
    if len(kept) + len(additions.dtypes) > MAX_COLUMNS:
        raise InputError(
            f"{table.label} would have {len(kept) + len(additions.dtypes)} columns, and FITS allows "
            f"{MAX_COLUMNS}: name the few that you need, such as identifiers, with --keep."
        )
    keeps_all = kept == table.fields
    kept, spans = (kept, [Span(0, 0, table.width)]) if keeps_all else _packed(kept, gap=int(is_ascii))
    width = spans[-1].target + spans[-1].size if spans else 0
    added = []
    for number, (name, dtype) in enumerate(additions.dtypes.items(), len(kept) + 1):
        code = "E" if dtype == np.float32 else "I"
        size = _ASCII_SIZES[code] if is_ascii else dtype.itemsize
        added.append(Field(Column(name, "number"), number, code, width, size))
        width += size
    needs_heap = keeps_all or any(field.in_heap for field in kept)
    heap = table.hdu.size - table.rows * table.width if needs_heap else 0
    gap = _gap(table) if heap else 0
    # CFITSIO counts a gap twice, and loses its place in the file if that takes it into another block.
    closed = gap if gap > padding(table.rows * width + heap) else 0
    return Layout(kept, added, spans, width, keeps_all, heap - closed, closed)


def _gap(table: FitsTable) -> int:
    start = table.hdu.header.count("THEAP", 0) or table.rows * table.width
    if not table.rows * table.width <= start <= table.hdu.size:
        raise table.hdu.header.damaged(f"THEAP is {start}, which is not in the space after the rows")
    return start - table.rows * table.width


def _packed(fields: list[Field], gap: int) -> tuple[list[Field], list[Span]]:
    moved, offset = [], 0
    spans: list[Span] = []
    for field in fields:
        moved.append(field._replace(offset=offset))
        if spans and not gap and spans[-1].source + spans[-1].size == field.offset:
            spans[-1] = spans[-1]._replace(size=spans[-1].size + field.size)
        elif field.size:
            spans.append(Span(field.offset, offset, field.size))
        offset += field.size + gap
    return moved, spans
