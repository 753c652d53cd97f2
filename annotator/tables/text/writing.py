"""Writing CSV, TSV and whitespace text."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from annotator.tables import arrow
from annotator.tables.memory import element, gathered
from annotator.tables.table import Additions
from annotator.tables.text.head import WHITESPACE
from annotator.tables.text.reading import Lines, TextTable, joined, to_bytes

T = TypeVar("T")
_ROWS = 1 << 15
#: One thread reads and writes, and cannot keep more than these busy.
_MOST_THREADS = 4


def annotate_text(
    table: TextTable,
    additions: Additions,
    stream: IO[bytes],
    delimiter: str,
    *,
    jobs: int,
) -> None:
    """Write each line as it stands (each field, for --keep or a new delimiter), then its new fields."""
    head, keep = table.head, additions.keep
    whole_lines = keep is None and delimiter == head.delimiter
    places = range(len(head.names)) if keep is None else table.places(keep)
    names = _header([head.names[place] for place in places], delimiter)
    if whole_lines and head.header is not None:
        names = to_bytes(head.header)
    stream.writelines(to_bytes(line + "\n") for line in head.comments)
    stream.write(names + delimiter.encode() + _header(list(additions.dtypes), delimiter) + b"\n")
    computing = threading.Lock()

    def annotated(block: Lines) -> tuple[pa.Buffer, Any]:
        if not len(block.numbers):
            return joined(block.lines), None
        inputs = table.inputs(block, additions.inputs)
        with computing:
            new, part = additions.compute(inputs)
        old = (
            [block.rows]
            if whole_lines
            else [_quoted(cells, delimiter) for cells in table.cells(block, places)]
        )
        rows = _rows([*old, *(_printed(pa.array(values)) for values in new.values())], delimiter)
        if block.is_row.false_count:
            rows = pc.replace_with_mask(block.lines, block.is_row, rows)
        return joined(rows), part

    for text, part in _in_threads(annotated, table.line_blocks(), min(jobs, _MOST_THREADS)):
        stream.write(text)
        if part is not None:
            additions.count(part)


def _in_threads(function: Callable[[Lines], T], blocks: Iterable[Lines], threads: int) -> Iterator[T]:
    """Results in order, with few blocks in memory. Arrow parses and prints without Python's lock."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[T]] = deque()
        for block in blocks:
            pending.append(pool.submit(function, block))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def write_text(batches: Iterable[Any], stream: IO[bytes], delimiter: str) -> None:
    """Write the batches, with each float in the shortest form that reads back as itself."""
    table = gathered(batches)
    columns = dict(item for column in table.itercols() for item in _scalar_columns(column))
    stream.write(_header(list(columns), delimiter) + b"\n")
    for start in range(0, len(table), _ROWS):
        fields = []
        for name, column in columns.items():
            array = arrow.from_numpy(column[start : start + _ROWS])
            if pa.types.is_nested(array.type):
                raise ValueError(f"column {name} holds lists of varying length")
            text = _printed(array).fill_null(b"")
            fields.append(_quoted(text, delimiter))
        stream.write(joined(_rows(fields, delimiter)))


def _scalar_columns(column: Any) -> list[tuple[str, Any]]:
    """A column, or each element of a vector column under the name by which patterns know it."""
    if column.ndim == 1:
        return [(column.name, column)]
    return [(f"{column.name}[{i}]", element(column, i)) for i in range(math.prod(column.shape[1:]))]


def _printed(array: pa.Array) -> pa.Array:
    return array.cast(pa.string()).view(pa.binary())


def _rows(fields: Sequence[pa.Array], delimiter: str) -> pa.Array:
    return pc.binary_join_element_wise(*fields, delimiter.encode())


def _header(names: Sequence[str], delimiter: str) -> bytes:
    return delimiter.encode().join(
        _quoted(pa.array(map(to_bytes, names), pa.binary()), delimiter).to_pylist()
    )


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    """The cells, in quotes where a reader would otherwise split, skip or drop them."""
    cells = cells.view(pa.binary())
    pattern = r'[\s"]|^#|^$' if delimiter == WHITESPACE else rf'[{delimiter}"\r\n]|^#'
    needs = pc.match_substring_regex(cells, pattern)
    if not needs.true_count:
        return cells
    return pc.if_else(
        needs, pc.binary_join_element_wise(b'"', pc.replace_substring(cells, '"', '""'), b'"', b""), cells
    )
