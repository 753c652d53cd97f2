"""The rows of the output: which bytes are copied, and where the new columns go."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotator.catalogue.annotation import Annotation
from annotator.catalogue.fits.cards import padding
from annotator.catalogue.fits.fields import MAX_COLUMNS, Field
from annotator.catalogue.fits.reading import FitsTable
from annotator.catalogue.table import Column
from annotator.errors import InputError

#: In an ASCII table. Nine significant digits give back every float32.
ASCII_FORMATS = {"E": "E16.8", "I": "I4"}
_ASCII_SIZES = {"E": 16, "I": 4}


class Run(NamedTuple):
    """Bytes that move together from an input row to an output row."""

    source: int
    target: int
    size: int


@dataclass(frozen=True)
class Layout:
    #: The input's fields that stay, under their old numbers, at their new offsets and in their new order.
    kept: list[Field]
    added: list[Field]
    runs: list[Run]
    width: int
    #: Whether the input's columns all stay, in their order.
    keeps_all: bool
    #: The bytes after the rows that are copied: the heap, and any gap before it.
    heap: int
    #: The bytes of that gap which are left out.
    closed_gap: int


def plan(table: FitsTable, annotation: Annotation) -> Layout:
    is_ascii = table.hdu.is_ascii
    kept = table.fields if annotation.keep is None else table.fields_named(annotation.keep)
    if len(kept) + len(annotation.dtypes) > MAX_COLUMNS:
        raise InputError(
            f"{table.label} would have {len(kept) + len(annotation.dtypes)} columns, and FITS allows "
            f"{MAX_COLUMNS}: name the few that you need, such as identifiers, with --keep."
        )
    keeps_all = kept == table.fields
    kept, runs = (kept, [Run(0, 0, table.width)]) if keeps_all else _packed(kept, gap=int(is_ascii))
    width = runs[-1].target + runs[-1].size if runs else 0
    added = []
    for number, (name, dtype) in enumerate(annotation.dtypes.items(), len(kept) + 1):
        code = "E" if dtype == np.float32 else "I"
        size = _ASCII_SIZES[code] if is_ascii else dtype.itemsize
        added.append(Field(Column(name, "number"), number, code, width, size))
        width += size
    needs_heap = keeps_all or any(field.in_heap for field in kept)
    heap = table.hdu.size - table.rows * table.width if needs_heap else 0
    gap = _gap(table) if heap else 0
    # CFITSIO counts a gap twice, and loses its place in the file if that takes it into another block.
    closed = gap if gap > padding(table.rows * width + heap) else 0
    return Layout(kept, added, runs, width, keeps_all, heap - closed, closed)


def _gap(table: FitsTable) -> int:
    start = table.hdu.header.count("THEAP", 0) or table.rows * table.width
    if not table.rows * table.width <= start <= table.hdu.size:
        raise table.hdu.header.damaged(f"THEAP is {start}, which is not in the space after the rows")
    return start - table.rows * table.width


def _packed(fields: list[Field], gap: int) -> tuple[list[Field], list[Run]]:
    moved, offset = [], 0
    runs: list[Run] = []
    for field in fields:
        moved.append(field._replace(offset=offset))
        if runs and not gap and runs[-1].source + runs[-1].size == field.offset:
            runs[-1] = runs[-1]._replace(size=runs[-1].size + field.size)
        elif field.size:
            runs.append(Run(field.offset, offset, field.size))
        offset += field.size + gap
    return moved, runs
