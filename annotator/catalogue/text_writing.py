"""Writing CSV, TSV and whitespace text."""

import math
from collections.abc import Sequence
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from annotator.catalogue import arrow
from annotator.catalogue.annotation import Annotation, Progress
from annotator.catalogue.memory import element
from annotator.catalogue.tally import Tally
from annotator.catalogue.text import TextTable, joined, to_bytes
from annotator.catalogue.text_layout import WHITESPACE

_ROWS = 1 << 15


def annotate_text(
    table: TextTable, annotation: Annotation, stream: IO[bytes], delimiter: str, progress: Progress
) -> Tally:
    """Write each line as it stands (each field, for --keep or a new delimiter), then its new fields."""
    layout, keep = table.layout, annotation.keep
    whole_lines = keep is None and delimiter == layout.delimiter
    places = range(len(layout.names)) if keep is None else table.places(keep)
    names = _header([layout.names[place] for place in places], delimiter)
    if whole_lines and layout.header is not None:
        names = to_bytes(layout.header)
    stream.writelines(to_bytes(line + "\n") for line in layout.comments)
    stream.write(names + delimiter.encode() + _header(list(annotation.dtypes), delimiter) + b"\n")
    tally = Tally()
    for block in table.line_blocks():
        lines = block.lines
        if len(block.numbers):
            new, part = annotation.compute(table.inputs(block, annotation.program.inputs))
            if whole_lines:
                old = [lines.filter(block.is_row) if block.is_row.false_count else lines]
            else:
                old = [_quoted(cells, delimiter) for cells in table.cells(block, places)]
            rows = _rows([*old, *(_printed(pa.array(values)) for values in new.values())], delimiter)
            lines = pc.replace_with_mask(lines, block.is_row, rows) if block.is_row.false_count else rows
            tally.add(part)
            progress(part.rows, None)
        stream.write(joined(lines))
    return tally


def write_text(table: Any, stream: IO[bytes], delimiter: str) -> None:
    """Write an astropy Table, with each float in the shortest form that reads back as itself."""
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
