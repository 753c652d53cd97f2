"""Writing batches as a new binary table."""

import math
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pyarrow as pa

from annotator.arrays import Array
from annotator.tables import arrow
from annotator.tables.conversion import Batches, Cell
from annotator.tables.fits.cards import CARD, header_bytes, new_card, padding, with_values
from annotator.tables.fits.fields import MAX_COLUMNS, NUMBER_TYPES
from annotator.tables.fits.keywords import keyword_cards
from annotator.tables.fits.sinks import open_sink
from annotator.tables.fits.source import COPY_BYTES
from annotator.tables.table import Target, Unwritable

_CODES = {np.dtype(dtype).str[1:]: code for code, dtype in NUMBER_TYPES.items()}
_PRIMARY = {"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True}


class _Encoder:
    """How one column is stored."""

    def __init__(self, cell: Cell) -> None:
        self.cell, dtype = cell, cell.dtype
        if not (cell.name.isascii() and cell.name.isprintable()) or len(new_card("TTYPE", cell.name)) > CARD:
            raise Unwritable(cell.name, "a name that is too long, or is not ASCII")
        # astropy and fitsio take a null logical for false, and disagree on the null of unsigned integers.
        if dtype == np.int8 or (cell.extent.nulls and dtype.kind in "biu"):
            dtype = cell.signed()
        self.null = np.iinfo(dtype).min if cell.extent.nulls and dtype.kind == "i" else None
        self.zero = 2 ** (8 * dtype.itemsize - 1) if dtype.kind == "u" and dtype.itemsize > 1 else 0
        self.code = (
            {"S": "A", "b": "L"}.get(dtype.kind) or _CODES.get(dtype.str[1:]) or _CODES[f"i{dtype.itemsize}"]
        )
        self.element = dtype.newbyteorder(">") if self.code != "L" else np.dtype("u1")
        if cell.shape is None and self.code == "A":
            raise Unwritable(cell.name, "lists of text that vary in length")
        self.stored: Any = (">i8", (2,)) if cell.shape is None else (self.element, cell.shape)

    def cards(self, number: int) -> Iterator[str]:
        cell = self.cell
        axes = [cell.dtype.itemsize] * (self.code == "A") + list(reversed(cell.shape or ()))
        form = f"{math.prod(axes) if axes else ''}{self.code}"
        needs_axes = cell.shape and (len(axes) > 1 or axes == [1])
        values = {
            "TTYPE": cell.name,
            "TFORM": f"Q{self.code}({max(cell.extent.lengths, default=0)})" if cell.shape is None else form,
            "TDIM": f"({','.join(map(str, axes))})" if needs_axes else None,
            "TNULL": self.null,
            "TZERO": self.zero,
            "TUNIT": _in_fits_syntax(cell.notes.get("unit", "")),
            "TCOMM": cell.notes.get("description"),
            "TUCD": cell.notes.get("ucd"),
        }
        return (new_card(f"{word}{number}", value) for word, value in values.items() if value)

    def encoded(self, array: pa.Array, heap: IO[bytes]) -> Array:
        masked = self.cell.values(array)
        values = np.ma.getdata(masked)
        if self.code == "A":
            letters = np.ascontiguousarray(values).view(np.uint8)
            if ((letters > 126) | ((letters < 32) & (letters > 0))).any():
                raise Unwritable(self.cell.name, "text that is not ASCII, or has tabs or line breaks")
        elif self.code == "L":
            values = np.where(values, ord("T"), ord("F"))
        elif self.zero:
            values = values ^ values.dtype.type(self.zero)
        elif self.null is not None:
            values = np.ma.filled(masked.astype(self.element), self.null)
        if self.cell.shape is not None:
            return values
        counts = arrow.lengths(array).astype(np.int64)
        starts = heap.tell() + (np.cumsum(counts) - counts) * self.element.itemsize
        heap.write(values.astype(self.element).tobytes())
        return np.column_stack([counts, starts])


def _in_fits_syntax(unit: str) -> str:
    """A unit that FITS does not know, such as the nanomaggy, stays as it is."""
    if not unit or unit.isalpha():
        return unit
    from astropy.units import Unit

    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        return str(Unit(unit).to_string("fits"))
    return unit


def write_table(batches: Batches, target: Target) -> None:
    encoders = [_Encoder(cell) for cell in batches.cells()]
    if len(encoders) > MAX_COLUMNS:
        raise Unwritable(None, f"{len(encoders)} columns, and FITS holds {MAX_COLUMNS}")
    dtype = np.dtype([(str(number), *encoder.stored) for number, encoder in enumerate(encoders)])
    shape = {"BITPIX": 8, "NAXIS": 2, "NAXIS1": dtype.itemsize, "NAXIS2": 0, "PCOUNT": 0, "GCOUNT": 1}
    cards = [new_card("XTENSION", "BINTABLE"), *map(new_card, shape, shape.values())]
    cards.append(new_card("TFIELDS", len(encoders)))
    cards += [card for number, encoder in enumerate(encoders, 1) for card in encoder.cards(number)]
    cards += keyword_cards(batches.meta, batches.cards)
    if any(card.startswith("CONTINUE", CARD) for card in cards):
        cards.append(new_card("LONGSTRN", "OGIP 1.0"))
    with (
        open_sink(target.path, gzip=target.gzipped, jobs=target.jobs) as sink,
        tempfile.TemporaryFile(dir=target.path.parent) as heap,
    ):
        sink.write(header_bytes(map(new_card, _PRIMARY, _PRIMARY.values())))
        sink.leave_room(len(header_bytes(cards)))
        count = 0
        for batch in batches.fitting():
            rows = np.empty(len(batch), dtype)
            for number, (encoder, array) in enumerate(zip(encoders, batch.columns, strict=True)):
                rows[str(number)] = encoder.encoded(array, heap)
            sink.write(rows.view(np.uint8).data)
            count += len(rows)
        size = heap.tell()
        heap.seek(0)
        while piece := heap.read(COPY_BYTES):
            sink.write(piece)
        sink.write(bytes(padding(count * dtype.itemsize + size)))
        sink.fill_room(header_bytes(with_values(cards, {"NAXIS2": count, "PCOUNT": size})))
