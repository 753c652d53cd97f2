"""Opening the tables of a FITS file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables.fits.cards import BLOCK, CARD, Value
from annotator.tables.fits.decoding import Decoder, decoder
from annotator.tables.fits.fields import Field, read_fields
from annotator.tables.fits.hdus import Hdu, scan
from annotator.tables.fits.source import Source, Stream
from annotator.tables.inputs import Input
from annotator.tables.table import Column, Marked

# Enough rows to repay the cost of each call, in few enough bytes to stay in cache.
MAX_BLOCK_ROWS = 16_384
MAX_BLOCK_BYTES = 4 << 20


@dataclass(frozen=True)
class FitsTable(Marked):
    """A binary or ASCII table. It holds no open file, and can be sent to another process."""

    source: Source
    hdu: Hdu
    primary: Hdu
    label: str

    @property
    def path(self) -> Path:
        return self.source.path

    @property
    def index(self) -> int:
        return self.hdu.number

    @cached_property
    def rows(self) -> int:
        return self.hdu.header.count("NAXIS2")

    @cached_property
    def width(self) -> int:
        return self.hdu.header.count("NAXIS1")

    @cached_property
    def fields(self) -> list[Field]:
        if self.hdu.header.get("ZTABLE") is True:
            raise InputError(f"{self.label} is a tile-compressed table: unpack it with funpack first.")
        return read_fields(self.hdu.header, is_ascii=self.hdu.is_ascii)

    @cached_property
    def columns(self) -> list[Column]:
        return [field.column for field in self.fields]

    @cached_property
    def meta(self) -> dict[str, Value]:
        """The table's keywords, and those of the primary header that it lacks."""
        return self.primary.header.values() | self.hdu.header.values()

    @property
    def block_rows(self) -> int:
        return max(1, min(self.rows, MAX_BLOCK_ROWS, MAX_BLOCK_BYTES // max(self.width, 1)))

    def fields_named(self, names: Sequence[str]) -> list[Field]:
        by_name = {field.column.name: field for field in self.fields}
        return [by_name[name] for name in names]

    def decoders(self, inputs: Sequence[Input]) -> list[Decoder]:
        fields = self.fields_named([item.column for item in inputs])
        return [
            decoder(self.hdu.header, field, item, is_ascii=self.hdu.is_ascii)
            for field, item in zip(fields, inputs, strict=True)
        ]

    def new_buffer(self) -> Array:
        return np.empty((min(self.block_rows, self.rows), self.width), np.uint8)

    def read_rows(self, stream: Stream, first: int, buffer: Array) -> Array:
        """The block that starts at row `first`, where the stream stands."""
        rows = buffer[: self.rows - first]
        flat = rows.reshape(-1)
        stream.fill(flat.data)
        self._check_for_header(flat[-first * self.width % BLOCK :])
        return rows

    def _check_for_header(self, blocks: Array) -> None:
        """A row count that is too large runs into the next HDU, whose bytes would pass for galaxies."""
        suspects = np.flatnonzero(blocks[::BLOCK] == ord("X")) * BLOCK
        found = any(blocks[start : start + 11].tobytes() == b"XTENSION= '" for start in suspects)
        # A column that is wide enough may rightly hold header cards.
        if found and not any(field.code in "AB" and field.size >= CARD for field in self.fields):
            raise self.hdu.header.damaged(f"it claims {self.rows} rows, and the next HDU begins sooner")

    def batches(self, keep: Sequence[str] | None) -> Iterator[Any]:
        from annotator.tables.fits.conversion import read

        yield read(self.path, self.index, keep)

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        decoders, buffer = self.decoders(inputs), self.new_buffer()
        with self.source.open() as stream:
            stream.seek(self.hdu.data_start)
            for first in range(0, max(self.rows, 1), self.block_rows):
                rows = self.read_rows(stream, first, buffer)
                # Copies, since a caller that kept views would keep every column of the table.
                yield [_native_copy(decode(rows)) for decode in decoders]
            if self.source.is_gzip:
                for _ in stream.rest():
                    pass


def _native_copy(values: Array) -> Array:
    return values.astype(values.dtype.newbyteorder("="))


def open_fits(path: Path, hdu: int | str | None) -> list[FitsTable]:
    """Every table of a file, or those that `hdu` names by number (0 is the primary) or EXTNAME."""
    source = Source.at(Path(path))
    wanted = int(hdu) if isinstance(hdu, str) and hdu.isdecimal() else hdu
    hdus = []
    with source.open() as stream:
        for found in scan(source, stream):
            hdus.append(found)
            if source.is_gzip and found.number == wanted and found.is_table:
                break
    tables = [found for found in hdus if found.is_table]
    if not tables:
        raise InputError(f"{path} holds no table, only images or headers: give a catalogue.")
    chosen = [table for table in tables if wanted is None or _is_called(table, wanted)]
    if not chosen:
        listed = ", ".join(map(_title, tables[:8])) + ", ..." * (len(tables) > 8)
        raise InputError(f"{path} has no table in HDU {hdu}. Its tables: {listed}.")
    return [
        FitsTable(source, table, hdus[0], f"{path} {_title(table)}" if len(tables) > 1 else str(path))
        for table in chosen
    ]


def _is_called(hdu: Hdu, wanted: int | str) -> bool:
    return hdu.name.upper() == wanted.strip().upper() if isinstance(wanted, str) else hdu.number == wanted


def _title(hdu: Hdu) -> str:
    return f"HDU {hdu.number} ({hdu.name})" if hdu.name else f"HDU {hdu.number}"
