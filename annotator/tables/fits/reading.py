"""Opening the tables of a FITS file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables.fits.cards import BLOCK, CARD, value_of
from annotator.tables.fits.decoding import Decoder, decoder
from annotator.tables.fits.fields import MAX_COLUMNS, Field, read_fields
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
        by_stil = "ColFits" in self.hdu.header.text("STILCLAS") or self.primary.header.get("COLFITS") is True
        if by_stil and self.rows == 1:
            raise InputError(
                f"{self.label} is in TOPCAT's colfits layout, with each column in one cell: "
                f"convert it with 'stilts tcopy {self.path} table.fits ifmt=colfits-basic'."
            )
        return read_fields(self.hdu.header, is_ascii=self.hdu.is_ascii)

    @cached_property
    def columns(self) -> list[Column]:
        return [field.column for field in self.fields] + [Column(name, "unknown") for name in self._packed]

    @cached_property
    def _packed(self) -> list[str]:
        """The names of the columns from the 999th on, which TOPCAT packs into one."""
        cards = self.hdu.header.cards if "XT_ICOL" in self.hdu.header else []
        return [str(value_of(card)) for card in cards if card.startswith("HIERARCH XT TTYPE")]

    @cached_property
    def meta(self) -> dict[str, Any]:
        """The table's keywords, and those of the primary header that it lacks."""
        from annotator.tables.fits.keywords import read_keywords

        primary = read_keywords(self.primary.header.cards)
        primary.pop("comments", None)  # as a rule, only a definition of FITS
        return primary | read_keywords(self.hdu.header.cards)

    @property
    def warnings(self) -> list[str]:
        # The mark has a long keyword. Reading every card would slow a run over many small files.
        return super().warnings if "HIERARCH" in self.hdu.header else []

    @property
    def block_rows(self) -> int:
        return max(1, min(self.rows, MAX_BLOCK_ROWS, MAX_BLOCK_BYTES // max(self.width, 1)))

    def kept(self, names: Sequence[str] | None) -> list[Field]:
        """The fields of these columns, or of all."""
        if self._packed and (names is None or not set(names).isdisjoint(self._packed)):
            raise InputError(
                f"{self.label} is in TOPCAT's wide layout for over {MAX_COLUMNS} columns, of which only the "
                f"first {MAX_COLUMNS - 1} can be read: name some of those with --keep, or choose others "
                "with 'stilts tpipe cmd=keepcols'."
            )
        by_name = {field.column.name: field for field in self.fields}
        return self.fields if names is None else [by_name[name] for name in names]

    def decoders(self, inputs: Sequence[Input]) -> list[Decoder]:
        fields = self.kept([item.column for item in inputs])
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

    def raw_blocks(self, *, with_heap: bool = False) -> Iterator[Array]:
        """At least one block of rows, fewer if their lists are read too. Each overwrites the last."""
        step = self.block_rows
        if with_heap:
            step = max(1, min(step, MAX_BLOCK_BYTES * self.rows // max(self.hdu.size, 1)))
        buffer = self.new_buffer()[:step]
        with self.source.open() as stream:
            stream.seek(self.hdu.data_start)
            for first in range(0, max(self.rows, 1), step):
                yield self.read_rows(stream, first, buffer)
            if self.source.is_gzip:
                for _ in stream.rest():
                    pass

    def batches(
        self, keep: Sequence[str] | None, inputs: Sequence[Input], jobs: int
    ) -> Iterator[tuple[Any, list[Array]]]:
        from annotator.tables.fits.batches import read_batches

        return read_batches(self, keep, inputs)

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        decoders = self.decoders(inputs)
        # Copies, since a caller that kept views would keep every column of the table.
        return ([_native_copy(decode(rows)) for decode in decoders] for rows in self.raw_blocks())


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
