"""CSV, TSV and whitespace text, streamed in blocks of lines."""

import csv
import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables import arrow
from annotator.tables.files import open_input, read_each, reading
from annotator.tables.inputs import Input
from annotator.tables.memory import astropy_table, check_names
from annotator.tables.table import Column, Marked
from annotator.tables.text import cells as text_cells
from annotator.tables.text.head import WHITESPACE, read_head

BLOCK_CHARACTERS = 2 << 20
MAX_LINE = 1 << 20


@dataclass(frozen=True)
class Lines:
    """Consecutive lines, as bytes without their ends. A row with a quoted line break counts as one."""

    lines: pa.Array
    #: Which of them are rows; the others are comments.
    is_row: pa.Array
    #: The line of the file on which each row starts.
    numbers: Array
    has_quotes: bool

    @cached_property
    def rows(self) -> pa.Array:
        return self.lines.filter(self.is_row) if self.is_row.false_count else self.lines


def joined(lines: pa.Array) -> pa.Buffer:
    """Lines of bytes as the text of a file."""
    ended = pc.binary_join_element_wise(lines, b"", b"\n")
    return ended.buffers()[2].slice(0, pc.sum(pc.binary_length(ended), min_count=0).as_py())


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class TextTable(Marked):
    meta: Mapping[str, Any] = {}
    rows = None

    def __init__(self, path: Path, names: Sequence[str] | None) -> None:
        self.path = path
        self.label = str(path)
        with reading(path, "text"), self._open() as stream:
            self.head = read_head(iter(lambda: self._line(stream), ""), names, self.label)

    def _open(self) -> IO[str]:
        # Bytes that are not UTF-8, such as a name in Latin-1, pass through unchanged.
        return io.TextIOWrapper(open_input(self.path), "utf-8-sig", "surrogateescape")

    def _line(self, stream: IO[str]) -> str:
        if len(line := stream.readline(MAX_LINE)) == MAX_LINE and "\0" not in line:
            raise InputError(f"{self.label} has a line of over {MAX_LINE:,} characters: is it a table?")
        return line

    @cached_property
    def columns(self) -> list[Column]:
        names = self.head.names
        with closing(self._read()) as blocks:
            first = next(
                read_each((block for block in blocks if len(block.numbers)), self.path, "text"), None
            )
        cells = self.cells(first, range(len(names))) if first else [pa.array([], pa.string())] * len(names)
        return [Column(name, text_cells.kind_of(part)) for name, part in zip(names, cells, strict=True)]

    def line_blocks(self) -> Iterator[Lines]:
        return read_each(self._read(), self.path, "text")

    def _read(self) -> Any:
        with self._open() as stream:
            number = self.head.lines + 1
            for _ in range(self.head.lines):
                stream.readline()
            while text := stream.read(BLOCK_CHARACTERS) + self._line(stream):
                lines = pc.split_pattern(pa.array([to_bytes(text.removesuffix("\n"))]), b"\n").values
                starts = np.arange(len(lines) + 1)
                if '"' in text and self.head.delimiter != WHITESPACE and _has_odd_quotes(lines):
                    lines, starts = self._records(text, stream, number)
                yield self._block(lines, number + starts[:-1], has_quotes='"' in text)
                number += int(starts[-1])

    def _records(self, text: str, stream: IO[str], number: int) -> tuple[pa.Array, Array]:
        """Where quotes may span lines: the records that start in the text, and the lines before each."""
        lines = io.StringIO(text, newline="\n").readlines()
        count, starts = len(lines), [0]

        def further() -> Iterator[str]:
            while line := self._line(stream):
                lines.append(line)
                yield line

        reader = csv.reader(itertools.chain(lines[:], further()), delimiter=self.head.delimiter, strict=True)
        try:
            while starts[-1] < count:
                next(reader)
                starts.append(reader.line_num)
        except csv.Error:
            raise InputError(
                f"line {number + starts[-1]} of {self.label} opens a quote that is not closed."
            ) from None
        records = ["".join(lines[a:b]).removesuffix("\n") for a, b in itertools.pairwise(starts)]
        return pa.array(map(to_bytes, records), pa.binary()), np.array(starts)

    def _block(self, lines: pa.Array, numbers: Array, *, has_quotes: bool) -> Lines:
        delimiter = self.head.delimiter
        filled = pc.greater(pc.binary_length(pc.ascii_ltrim(lines.view(pa.string()), f" \t{delimiter}")), 0)
        if filled.false_count:
            lines, numbers = lines.filter(filled), numbers[np.asarray(filled)]
        is_comment = pc.starts_with(pc.ascii_ltrim_whitespace(lines.view(pa.string())), "#")
        if is_comment.true_count and delimiter != WHITESPACE:
            # A whole row may begin with #, as in a spreadsheet's #N/A.
            is_short = pc.less(pc.count_substring(lines, delimiter), len(self.head.names) - 1)
            is_comment = pc.and_(is_comment, is_short)
        return Lines(lines, pc.invert(is_comment), numbers[~np.asarray(is_comment)], has_quotes)

    def cells(self, block: Lines, places: Sequence[int]) -> list[pa.Array]:
        """The text of a block's rows in the columns at these places."""
        if not len(block.numbers):
            return [pa.array([], pa.string()) for _ in places]
        rows = block.rows
        if self.head.delimiter == WHITESPACE:
            rows = _single_spaced(rows, block.has_quotes)
        text, wrong = joined(rows), []
        names = [str(place) for place in range(len(self.head.names))]
        wanted = {names[place]: pa.string() for place in places}

        def refuse(row: Any) -> str:
            wrong.append(row)
            return "error"

        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=self.head.delimiter, newlines_in_values=True, invalid_row_handler=refuse
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=wanted, include_columns=list(wanted)
                ),
            )
        except pa.ArrowInvalid as error:
            raise InputError(self._misfit(block, wrong)) from error
        if len(table) != len(rows):
            raise InputError(self._misfit(block, []))
        return [table[names[place]].combine_chunks() for place in places]

    def _misfit(self, block: Lines, wrong: Sequence[Any]) -> str:
        if not wrong:
            return (
                f"{self.label} has a row with stray quotes or missing fields from line {block.numbers[0]} on."
            )
        row = wrong[0]
        return (
            f"line {block.numbers[row.number - 1]} of {self.label} has {row.actual_columns} fields "
            f"for {row.expected_columns} columns: mend it, or begin a title or a note with #."
        )

    def places(self, names: Sequence[str]) -> list[int]:
        return [self.head.names.index(name) for name in names]

    def inputs(self, block: Lines, inputs: Sequence[Input]) -> list[Array]:
        places = self.places([item.column for item in inputs])
        return [
            text_cells.values(
                item, self.columns[place], cells, lambda row: f"line {block.numbers[row]} of {self.label}"
            )
            for item, place, cells in zip(inputs, places, self.cells(block, places), strict=True)
        ]

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        return (self.inputs(block, inputs) for block in self.line_blocks() if len(block.numbers))

    def batches(self, keep: Sequence[str] | None) -> Iterator[Any]:
        names = [name or f"col{n}" for n, name in enumerate(self.head.names)] if keep is None else keep
        check_names(names, self.label)
        places = range(len(names)) if keep is None else self.places(keep)
        parts = [self.cells(block, places) for block in self.line_blocks()]
        arrays = {}
        for number, name in enumerate(names):
            cells = pa.chunked_array([part[number] for part in parts], pa.string()).combine_chunks()
            arrays[name] = arrow.to_numpy(text_cells.typed(cells), name)
        yield astropy_table(arrays, [])


def _has_odd_quotes(lines: pa.Array) -> bool:
    return bool((np.asarray(pc.count_substring(lines, '"')) % 2).any())


def _single_spaced(rows: pa.Array, has_quotes: bool) -> pa.Array:
    if has_quotes:
        rows = pc.replace_substring_regex(rows, r'("(?:[^"]|"")*"|[^ \t]+)(?:[ \t]+|$)', r"\1 ")
        return pc.ascii_trim_whitespace(rows.view(pa.string())).view(pa.binary())
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(rows.view(pa.string())))
    return pc.binary_join(words, " ").view(pa.binary())
