"""A text table's rows, in blocks of lines, and their fields as Arrow parses them."""

import csv
import io
import itertools
import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables.files import open_input
from annotator.tables.text.head import WHITESPACE, Head

T = TypeVar("T")
R = TypeVar("R")
BLOCK_BYTES = 2 << 20
MAX_LINE = 1 << 20
_LINE_END = re.compile(rb"[\r\n]")
#: One thread reads and writes, and cannot keep more than these busy.
_MOST_THREADS = 4


def in_threads(function: Callable[[T], R], blocks: Iterable[T], jobs: int) -> Iterator[R]:
    """Results in order, with few blocks in memory. Arrow parses and prints without Python's lock."""
    if (threads := min(jobs, _MOST_THREADS)) < 2:
        yield from map(function, blocks)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for block in blocks:
            pending.append(pool.submit(function, block))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def run_together(lines: pa.Array) -> pa.Buffer:
    """The bytes of a new array's cells, which Arrow stores end to end."""
    return (lines.buffers()[2] or pa.py_buffer(b"")).slice(
        0, pc.sum(pc.binary_length(lines), min_count=0).as_py()
    )


def joined(lines: pa.Array) -> pa.Buffer:
    """Lines without their ends as the text of a file."""
    return run_together(pc.binary_join_element_wise(lines.view(pa.binary()), b"", b"\n"))


def to_text(data: bytes) -> str:
    # Bytes that are not UTF-8, such as a name in Latin-1, pass through unchanged.
    return data.decode(errors="surrogateescape")


@contextmanager
def open_text(path: Path) -> Iterator[Any]:
    with open_input(path) as stream:
        stream.seek(len(BOM_UTF8) * (stream.read(len(BOM_UTF8)) == BOM_UTF8))
        yield stream


def read_lines(stream: Any, label: str, size: int = 0) -> bytes:
    """So many bytes and the rest of the line, with each line's end as LF. Decoding them would take long."""
    parts, length = [stream.read(size)], 0
    while ahead := stream.peek(1):
        end = _LINE_END.search(ahead)
        parts.append(stream.read(end.end() if end else len(ahead)))
        if end:
            if end[0] == b"\r" and stream.peek(1).startswith(b"\n"):
                stream.read(1)
            break
        if (length := length + len(ahead)) >= MAX_LINE:
            if b"\0" in ahead:
                break
            raise InputError(f"{label} has a line of over {MAX_LINE:,} bytes: is it a table?")
    data = b"".join(parts)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


@dataclass(frozen=True)
class Lines:
    """Consecutive lines, as bytes with their ends. A row with a quoted line break counts as one."""

    lines: pa.Array
    #: Which of them are rows; the others are comments.
    is_row: Array
    #: The line of the file on which each row starts.
    numbers: Array
    has_quotes: bool
    head: Head
    label: str

    def place(self, row: int) -> str:
        return f"line {self.numbers[row]} of {self.label}"

    @cached_property
    def rows(self) -> pa.Array:
        return self.lines if self.is_row.all() else self.lines.filter(self.is_row)

    @cached_property
    def text(self) -> pa.Buffer:
        """The rows, with one delimiter between fields."""
        text = run_together(self.rows)
        if self.head.delimiter == WHITESPACE and len(text):
            letters = np.frombuffer(text, np.uint8)
            blank = letters <= ord(" ")
            if blank[0] or (blank[1:] & blank[:-1]).any() or (letters == ord("\t")).any():
                return joined(_single_spaced(self.rows, self.has_quotes))
        return text

    def cells(self, places: Iterable[int]) -> dict[int, pa.Array]:
        """The text in the columns at these places."""
        return self.parsed(dict.fromkeys(places, pa.string()))

    def parsed(self, types: Mapping[int, pa.DataType], nulls: Sequence[str] = ()) -> dict[int, pa.Array]:
        """The columns at these places, in these types. If a cell is not plainly of its type, all as text."""
        if not len(self.numbers) or not types:
            return {place: pa.nulls(0, kind) for place, kind in types.items()}
        wanted, wrong = {str(place): kind for place, kind in types.items()}, []

        def refuse(row: Any) -> str:
            wrong.append(row)
            return "error"

        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(self.text),
                pyarrow.csv.ReadOptions(
                    column_names=[str(place) for place in range(len(self.head.names))],
                    block_size=len(self.text) + 1,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.head.delimiter, newlines_in_values=True, invalid_row_handler=refuse
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=wanted, include_columns=list(wanted), null_values=nulls
                ),
            )
        except pa.ArrowInvalid as error:
            if not wrong and set(types.values()) != {pa.string()}:
                return self.cells(types)
            raise InputError(self._misfit(wrong)) from error
        if len(table) != len(self.numbers):
            raise InputError(self._misfit([]))
        return {
            place: c.chunk(0) if c.num_chunks == 1 else c.combine_chunks()
            for place, c in zip(types, table.columns, strict=True)
        }

    def _misfit(self, wrong: Sequence[Any]) -> str:
        if not wrong:
            return (
                f"{self.label} has a row with stray quotes or missing fields from line {self.numbers[0]} on."
            )
        row = wrong[0]
        return (
            f"{self.place(row.number - 1)} has {row.actual_columns} fields "
            f"for {row.expected_columns} columns: mend it, or begin a title or a note with #."
        )


def read_blocks(path: Path, head: Head) -> Iterator[Lines]:
    """At least one block."""
    with open_text(path) as stream:
        number, label = head.lines + 1, str(path)
        for _ in range(head.lines):
            read_lines(stream, label)
        data = read_lines(stream, label, BLOCK_BYTES) or b"\n"
        while data:
            lines, has_quotes = _split(data if data.endswith(b"\n") else data + b"\n"), b'"' in data
            starts = np.arange(len(lines) + 1)
            if has_quotes and _has_odd_quotes(lines, head):
                lines, starts = _records(to_text(data), stream, number, head, label)
            yield _without_blanks(lines, number + starts[:-1], has_quotes, head, label)
            number += int(starts[-1])
            data = read_lines(stream, label, BLOCK_BYTES)


def _split(data: bytes) -> pa.Array:
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    offsets = np.concatenate([[0], ends + 1]).astype(np.int32)
    return pa.Array.from_buffers(pa.binary(), len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def _has_odd_quotes(lines: pa.Array, head: Head) -> bool:
    is_odd = np.asarray(pc.count_substring(lines, '"')) % 2 > 0
    if head.delimiter == WHITESPACE and is_odd.any():
        is_odd &= ~np.asarray(pc.starts_with(lines, "#"))
    return bool(is_odd.any())


def _records(text: str, stream: Any, number: int, head: Head, label: str) -> tuple[pa.Array, Array]:
    """Where quotes may span lines: the records that start in the text, and the lines before each."""
    lines = io.StringIO(text, newline="\n").readlines()
    count, starts = len(lines), [0]

    def further() -> Iterator[str]:
        while line := to_text(read_lines(stream, label)):
            lines.append(line)
            yield line

    every = itertools.chain(lines[:], further())
    reader = csv.reader(
        (line.replace("\t", " ") for line in every) if head.delimiter == WHITESPACE else every,
        delimiter=head.delimiter,
        strict=True,
    )
    try:
        while starts[-1] < count:
            next(reader)
            starts.append(reader.line_num)
    except csv.Error:
        raise InputError(f"line {number + starts[-1]} of {label} opens a quote that is not closed.") from None
    records = ["".join(lines[a:b]).removesuffix("\n") + "\n" for a, b in itertools.pairwise(starts)]
    return pa.array(map(to_bytes, records), pa.binary()), np.array(starts)


def _without_blanks(lines: pa.Array, numbers: Array, has_quotes: bool, head: Head, label: str) -> Lines:
    blanks = " \t\n" + head.delimiter * (not head.has_null_rows)
    _, offsets, data = lines.buffers()
    initials = np.frombuffer(data, np.uint8)[np.frombuffer(offsets, np.int32)[: len(lines)]]
    if not np.isin(initials, list(f"#{blanks}".encode())).any():
        return Lines(lines, np.ones(len(lines), bool), numbers, has_quotes, head, label)
    filled = pc.greater(pc.binary_length(pc.ascii_ltrim(lines.view(pa.string()), blanks)), 0)
    if filled.false_count:
        lines, numbers = lines.filter(filled), numbers[np.asarray(filled)]
    is_comment = pc.starts_with(pc.ascii_ltrim_whitespace(lines.view(pa.string())), "#")
    if is_comment.true_count and head.delimiter != WHITESPACE and not head.under:
        # A whole row may begin with #, as in a spreadsheet's #N/A.
        is_comment = pc.and_(
            is_comment, pc.less(pc.count_substring(lines, head.delimiter), len(head.names) - 1)
        )
    is_row = ~np.asarray(is_comment)
    return Lines(lines, is_row, numbers[is_row], has_quotes, head, label)


def _single_spaced(rows: pa.Array, has_quotes: bool) -> pa.Array:
    rows = pc.ascii_trim_whitespace(rows.view(pa.string()))
    if has_quotes:
        rows = pc.replace_substring_regex(
            rows.view(pa.binary()), r'("(?:[^"]|"")*"|[^ \t]+)(?:[ \t]+|$)', r"\1 "
        )
        return pc.ascii_trim_whitespace(rows.view(pa.string()))
    return pc.binary_join(pc.ascii_split_whitespace(rows), " ")
