"""Writing CSV, TSV and whitespace text."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from annotator.tables import arrow
from annotator.tables.conversion import Batches
from annotator.tables.files import open_output
from annotator.tables.table import Additions, Target, Unwritable
from annotator.tables.text.head import WHITESPACE, Head
from annotator.tables.text.lines import Lines, in_threads, joined, to_bytes, to_text
from annotator.tables.text.reading import TextTable

#: Of the numbers that a thread prints at a time. Their text takes several times as much.
_PART_BYTES = 1 << 20


def annotate_text(table: TextTable, additions: Additions, target: Target) -> None:
    delimiter = table.head.delimiter
    if delimiter not in target.format.delimiters and not target.is_alike:
        delimiter = target.format.delimiters[0]
    head = _head_lines(table.head, table.kept(additions.keep), additions, delimiter)
    copy_lines(table, additions.keep, additions, head, delimiter, target)


def _head_lines(head: Head, kept: list[tuple[str, range]], additions: Additions, delimiter: str) -> list[str]:
    """The lines above the rows. With the same delimiter they keep their style, for the same reader's sake."""
    places, new = [place for _, own in kept for place in own], list(additions.dtypes)
    names = header([*(head.names[place] for place in places), *new], delimiter)
    comments = list(head.comments)
    if delimiter != head.delimiter:
        return [*comments, names]
    if head.is_numbered:
        notes = head.notes | {name: {"description": text} for name, text in additions.descriptions.items()}
        return [*_numbered([*((n, len(own)) for n, own in kept), *((n, 1) for n in new)], notes), *comments]
    keeps_all = additions.keep is None
    if head.header is not None:
        mark = "# " * head.header.lstrip().startswith("#")
        names = head.header + delimiter + header(new, delimiter) if keeps_all else mark + names
    under = [
        delimiter.join(
            [*(fields[p] for p in places), *("-" * len(n) if fields is head.under[-1] else " " for n in new)]
        )
        for fields in head.under
    ]
    return [names, *comments] if head.names_come_first else [*comments, names, *under]


def _numbered(columns: Iterable[tuple[str, int]], notes: dict[str, Any]) -> Iterator[str]:
    """SExtractor's header: a line for each column, with the number of its first field."""
    number = 1
    for name, length in columns:
        description, unit = notes[name].get("description") or "", notes[name].get("unit")
        # Square brackets hold the unit.
        description = description.replace("[", "(").replace("]", ")")
        yield f"#{number:4} {name:22} {description:58} {f'[{unit}]' if unit else ''}".rstrip()
        number += length


def copy_lines(
    table: TextTable,
    keep: Sequence[str] | None,
    additions: Additions,
    head: list[str],
    delimiter: str,
    target: Target,
) -> None:
    """Write each line as it stands (each field, for --keep or a new delimiter), then its new fields."""
    whole_lines = keep is None and delimiter == table.head.delimiter
    places = [place for _, own in table.kept(keep) for place in own]
    computing = threading.Lock()

    def annotated(block: Lines) -> tuple[pa.Buffer, Any]:
        lines = pc.binary_slice(block.lines, 0, -1)
        if not len(block.numbers):
            return joined(lines), None
        inputs = table.inputs(block, additions.inputs)
        with computing:
            new, part = additions.compute(inputs)
        if whole_lines:
            old = [lines if block.is_row.all() else lines.filter(block.is_row)]
        else:
            old = [_quoted(cells, delimiter) for cells in block.cells(places).values()]
        rows = _rows([*old, *(printed(pa.array(values), delimiter) for values in new.values())], delimiter)
        return joined(rows if block.is_row.all() else pc.replace_with_mask(lines, block.is_row, rows)), part

    with open_output(target.path, gzipped=target.gzipped) as stream:
        stream.writelines(to_bytes(line + "\n") for line in head)
        for text, part in in_threads(annotated, table.line_blocks(), target.jobs):
            stream.write(text)
            if part is not None:
                additions.count(part)


def write_text(batches: Batches, target: Target) -> None:
    """A vector gives a column for each element, under the name by which patterns know it."""
    delimiter = target.format.delimiters[0]
    has_lists = any(pa.types.is_list(field.type) for field in batches.schema)
    names, shapes = list[str](), []
    for cell in batches.cells():
        shape = tuple(cell.extent.lengths - {0}) or (0,) if cell.shape is None else cell.shape
        if cell.shape is None and len(shape) > 1:
            raise Unwritable(cell.name, "lists of varying length")
        names += [f"{cell.name}[{index}]" for index in range(math.prod(shape))] if shape else [cell.name]
        shapes.append(shape)

    def fields(batch: pa.RecordBatch) -> Iterator[pa.Array]:
        for array, shape in zip(batch.columns, shapes, strict=True):
            elements, length = arrow.elements(array, shape), math.prod(shape)
            for part in (
                (arrow.every(elements, index, length) for index in range(length)) if shape else [array]
            ):
                is_float = delimiter == WHITESPACE and pa.types.is_floating(part.type)
                yield printed(part.fill_null(math.nan) if is_float else part, delimiter)

    write_rows(
        [header(names, delimiter)], batches.fitting() if has_lists else batches, fields, delimiter, target
    )


def write_rows(
    head: list[str],
    batches: Iterable[pa.RecordBatch],
    fields: Callable[[pa.RecordBatch], Iterable[pa.Array]],
    delimiter: str,
    target: Target,
) -> None:
    def parts() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            step = max(len(batch) * _PART_BYTES // max(batch.nbytes, 1), 1)
            yield from (batch.slice(start, step) for start in range(0, len(batch), step))

    with open_output(target.path, gzipped=target.gzipped) as stream:
        stream.writelines(to_bytes(line + "\n") for line in head)
        for text in in_threads(
            lambda batch: joined(_rows([*fields(batch)], delimiter)), parts(), target.jobs
        ):
            stream.write(text)


def printed(array: pa.Array, delimiter: str) -> pa.Array:
    """Scalars as fields. A float gets the shortest form that reads back as itself."""
    text = array.cast(pa.string()).view(pa.binary())
    if array.type == pa.string():
        return _quoted(text.fill_null(b""), delimiter)
    return text.fill_null(b'""' if delimiter == WHITESPACE else b"") if text.null_count else text


def _rows(fields: Sequence[pa.Array], delimiter: str) -> pa.Array:
    if len(fields) == 1:  # or a null would be an empty line
        return pc.if_else(pc.equal(fields[0], b""), b'""', fields[0])
    return pc.binary_join_element_wise(*fields, delimiter.encode())


def header(names: Sequence[str], delimiter: str) -> str:
    quoted = _quoted(pa.array(map(to_bytes, names), pa.binary()), delimiter)
    return to_text(delimiter.encode().join(quoted.to_pylist()))


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    """The cells, in quotes where a reader would otherwise split, skip or drop them."""
    cells = cells.view(pa.binary())
    pattern = r'[\s"]|^#|^$' if delimiter == WHITESPACE else rf'[{delimiter}"\r\n]|^\s*#'
    needs = pc.match_substring_regex(cells, pattern)
    if not needs.true_count:
        return cells
    return pc.if_else(
        needs, pc.binary_join_element_wise(b'"', pc.replace_substring(cells, '"', '""'), b'"', b""), cells
    )
