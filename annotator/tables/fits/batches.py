"""From raw rows to Arrow arrays, for a table that goes to another format."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from annotator.arrays import Array
from annotator.tables import arrow
from annotator.tables.fits import decoding
from annotator.tables.fits.cards import Header
from annotator.tables.fits.fields import NUMBER_TYPES, Field, axes, string_length
from annotator.tables.fits.reading import FitsTable
from annotator.tables.fits.source import Stream
from annotator.tables.inputs import Input
from annotator.tables.memory import check_names
from annotator.tables.table import Unwritable

_NOTES = {"unit": ["TUNIT"], "description": ["TCOMM", "TDOC"], "ucd": ["TUCD"]}
#: By format and TZERO: the integers that FITS stores with an offset.
_OFFSET_TYPES = {("B", -(2**7)): "i1", ("I", 2**15): "u2", ("J", 2**31): "u4"}


def read_batches(
    table: FitsTable, keep: Sequence[str] | None, inputs: Sequence[Input]
) -> Iterator[tuple[pa.RecordBatch, list[Array]]]:
    header, fields, decoders = table.hdu.header, table.kept(keep), table.decoders(inputs)
    check_names([field.column.name for field in fields], table.label)
    notes = {field.column.name: _notes(header, field) for field in fields}
    with ExitStack() as stack:
        # A stream for each list, since the heap may hold them column by column and gzip only goes forwards.
        heaps = {field: stack.enter_context(table.source.open()) for field in fields if field.in_heap}
        for rows in table.raw_blocks(with_heap=bool(heaps)):
            arrays = {
                field.column.name: _array(
                    table, field, rows[:, field.offset :][:, : field.size], heaps.get(field)
                )
                for field in fields
            }
            yield arrow.batch_of(arrays, notes), [decode(rows) for decode in decoders]


def _notes(header: Header, field: Field) -> dict[str, str]:
    found = {key: [header.text(f"{word}{field.number}") for word in words] for key, words in _NOTES.items()}
    return {key: max(texts, key=bool) for key, texts in found.items()}


def _array(table: FitsTable, field: Field, cells: Array, heap: Stream | None) -> pa.Array:
    header = table.hdu.header
    if not field.size:
        return (
            pa.repeat("", len(cells))
            if field.code == "A"
            else arrow.shaped(pa.array([], "u1"), (len(cells), 0))
        )
    if heap is not None:
        return _lists(table, field, cells, heap)
    shape = axes(header, field)
    count = math.prod(shape)
    if field.code == "X":
        elements = pa.array(np.unpackbits(cells, axis=1, count=count).view(bool).ravel())
    elif field.code == "A":
        size = string_length(header, field)
        letters = np.ascontiguousarray(cells[:, : count * size]).reshape(-1, size)
        elements = _strings(*decoding.strings(header, field, letters, is_ascii=table.hdu.is_ascii))
    else:
        elements = _elements(header, field, cells, count, is_ascii=table.hdu.is_ascii)
    return arrow.shaped(elements, (len(cells), *shape))


def _strings(values: Array, null: Array | None) -> pa.Array:
    """Trailing blanks are padding."""
    return pc.ascii_rtrim(pa.array(values, pa.binary(), mask=null).view(pa.string()), " ")


def _elements(header: Header, field: Field, cells: Array, count: int, *, is_ascii: bool = False) -> pa.Array:
    """The first `count` numbers or logicals of each cell."""
    if field.code in "CM":
        raise Unwritable(field.column.name, "complex numbers")
    if field.code == "L":
        values, null = decoding.logicals(cells[:, :count])
    else:
        stored = cells.view(f"S{field.size}" if is_ascii else NUMBER_TYPES[field.code])[:, :count]
        values, null = decoding.number_decoder(header, field, is_ascii=is_ascii)(stored)
        narrow = _OFFSET_TYPES.get((field.code, header.number(f"TZERO{field.number}", 0)))  # type: ignore[arg-type]
        is_narrow = narrow and not is_ascii and values.dtype.kind == "i"
        values = values.astype(narrow if is_narrow else values.dtype.newbyteorder("="))
    return pa.array(values.ravel(), mask=None if null is None else null.ravel())


def _lists(table: FitsTable, field: Field, cells: Array, heap: Stream) -> pa.Array:
    """A column of variable length (FITS standard 4.0, section 7.3.5)."""
    header = table.hdu.header
    code = re.sub(r"[\d ]*[PQ](.?).*", r"\1", header.text(f"TFORM{field.number}").upper())
    if code not in (*NUMBER_TYPES, "L", "A"):
        raise Unwritable(field.column.name, f"lists in the format {code or field.code}")
    size = np.dtype(NUMBER_TYPES.get(code, "u1")).itemsize
    counts, starts = cells.view(">u4" if field.code == "P" else ">i8")[:, :2].astype(np.int64).T
    origin = header.count("THEAP", 0) or table.rows * table.width
    sizes, used = counts * size, counts != 0
    first, last = (starts[used].min(), (starts + sizes)[used].max()) if used.any() else (0, 0)
    if first < 0 or origin + last > table.hdu.size or ((counts < 0) | (counts > table.hdu.size)).any():
        raise header.damaged(f"column {field.column.name} points outside the heap")
    span = np.empty(last - first, np.uint8)
    heap.seek(table.hdu.data_start + origin + first)
    heap.fill(span.data)
    pieces = [span[start:][:length] for start, length in zip(starts - first, sizes, strict=True)]
    if code == "A":
        return _strings(np.array([piece.tobytes() for piece in pieces], bytes), None)
    joined = np.concatenate([span[:0], *pieces]).reshape(-1, size)
    return arrow.lists_of(_elements(header, field._replace(code=code), joined, 1), counts)
