"""CSV, TSV and whitespace text, streamed in blocks of lines."""

import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from annotator.arrays import Array
from annotator.tables import arrow
from annotator.tables.files import open_input, read_each, reading
from annotator.tables.inputs import Input
from annotator.tables.memory import check_names
from annotator.tables.table import STATUS, Column, Marked, Outgrown
from annotator.tables.text import cells as text_cells
from annotator.tables.text.head import Head, read_head
from annotator.tables.text.lines import Lines, in_threads, joined, open_text, read_blocks, read_lines, to_text

_NUMBERS = (pa.int64(), pa.float64())
_TAIL_BYTES = 4096


class TextTable(Marked):
    rows = None

    def __init__(self, path: Path, names: Sequence[str] | None = None) -> None:
        self.path = path
        self.label = str(path)
        with reading(path, "text"), open_text(path) as stream:
            self.head = self._read_head(iter(lambda: to_text(read_lines(stream, self.label)), ""), names)
        #: By place, the narrowest types that hold the cells seen so far.
        self._types: dict[int, pa.DataType] = {}

    def _read_head(self, lines: Iterator[str], names: Sequence[str] | None) -> Head:
        return read_head(lines, names, self.label)

    @cached_property
    def meta(self) -> Mapping[str, Any]:
        """VizieR marks a truncated answer in a comment, which may follow the rows."""
        if not self.head.under:
            return {}
        with reading(self.path, "text"), open_input(self.path) as stream:
            stream.seek(max(stream.seek(0, io.SEEK_END) - _TAIL_BYTES, 0))
            text = "\n".join([*self.head.comments, stream.read().decode(errors="replace")])
        mark = re.search(rf"(?m)^#INFO\s+(?:{STATUS}=(OVERFLOW|ERROR)|Warning=truncated)", text)
        return {STATUS: mark[1] or "OVERFLOW"} if mark else {}

    @cached_property
    def columns(self) -> list[Column]:
        with closing(self.line_blocks()) as blocks:
            first = next((block for block in blocks if len(block.numbers)), None)
        cells = first.cells(range(len(self.head.names))) if first else {}
        return [
            Column(
                name,
                text_cells.kind_of(cells[places[0]]) if cells else "unknown",
                len(places) if len(places) > 1 else None,
                self.head.notes.get(name, {}).get("unit") or "",
            )
            for name, places in self.head.columns
        ]

    def line_blocks(self) -> Any:
        return read_each(read_blocks(self.path, self.head), self.path, "text")

    def kept(self, keep: Sequence[str] | None) -> list[tuple[str, range]]:
        """Columns with their places among the fields."""
        return self.head.columns if keep is None else [(name, self._by_name[name][1]) for name in keep]

    @cached_property
    def _by_name(self) -> dict[str, tuple[Column, range]]:
        return {c.name: (c, places) for c, (_, places) in zip(self.columns, self.head.columns, strict=True)}

    def inputs(
        self, block: Lines, inputs: Sequence[Input], known: Mapping[int, pa.Array] = {}
    ) -> list[Array]:
        """A block's inputs. Numbers that are `known` already are not parsed again."""
        places = [self._by_name[item.column][1][item.index or 0] for item in inputs]
        columns = [self._by_name[item.column][0] for item in inputs]
        as_text = {
            p for item, p, c in zip(inputs, places, columns, strict=True) if item.test or c.kind == "logical"
        }
        arrays = {
            p: known[p] for p in places if p in known and known[p].type in _NUMBERS and p not in as_text
        }
        types = {p: pa.string() if p in as_text else pa.float64() for p in places if p not in arrays}
        arrays |= block.parsed(types, text_cells.NULLS)
        return [
            text_cells.values(item, column, arrays[place], block.place)
            for item, place, column in zip(inputs, places, columns, strict=True)
        ]

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        return (self.inputs(block, inputs) for block in self.line_blocks() if len(block.numbers))

    def batches(
        self, keep: Sequence[str] | None, inputs: Sequence[Input], jobs: int
    ) -> Iterator[tuple[pa.RecordBatch, list[Array]]]:
        kept = [(name or f"col{places[0]}", places) for name, places in self.kept(keep)]
        check_names([name for name, _ in kept], self.label)

        def parsed(block: Lines) -> tuple[dict[int, pa.Array], list[Array]]:
            arrays = self._typed(block, [place for _, places in kept for place in places])
            return arrays, self.inputs(block, inputs, arrays)

        blocks = self.line_blocks()
        first = next(blocks)
        while self._widen(parsed(first)[0], kept):
            pass
        is_outgrown = False
        for arrays, block in in_threads(parsed, itertools.chain([first], blocks), jobs):
            # Once the types have changed, the rest is read only to settle them.
            is_outgrown |= self._widen(arrays, kept)
            if not is_outgrown:
                cells = {name: _cells([arrays[place] for place in places]) for name, places in kept}
                yield arrow.batch_of(cells, self.head.notes), block
        if is_outgrown:
            raise Outgrown

    def _typed(self, block: Lines, places: Sequence[int]) -> dict[int, pa.Array]:
        """Each column in its type so far or, if these cells need it, a wider one."""
        types = {place: self._types.get(place, pa.null()) for place in places}
        arrays = block.parsed(
            {p: t if t in _NUMBERS else pa.string() for p, t in types.items()}, text_cells.NULLS
        )
        # Arrow's parser would also take an identifier with leading zeros, or round one of 17 digits.
        numbers = [place for place, array in arrays.items() if array.type in _NUMBERS]
        delimiter = self.head.delimiter
        if padded := text_cells.count_padded(block.text, delimiter):
            texts = (joined(array) for array in arrays.values() if array.type == pa.string())
            padded -= sum(text_cells.count_padded(text, delimiter) for text in texts)
        arrays |= block.cells(place for place in numbers if padded or _may_be_rounded(arrays[place]))
        return {
            place: array
            if array.type in _NUMBERS
            else text_cells.typed(array, types[place], is_padded=bool(self.head.under))
            for place, array in arrays.items()
        }

    def _widen(self, arrays: Mapping[int, pa.Array], kept: Sequence[tuple[str, range]]) -> bool:
        before = dict(self._types)
        for _, places in kept:
            kinds = [kind for p in places for kind in (arrays[p].type, before.get(p, pa.null()))]
            self._types |= dict.fromkeys(places, max(kinds, key=text_cells.TYPES.index))
        return before != self._types


def _may_be_rounded(numbers: pa.Array) -> bool:
    if numbers.type != pa.float64() or not len(numbers):
        return False
    values = np.frombuffer(numbers.buffers()[1], np.float64, len(numbers))  # with 0 under each null
    return not -1e15 < values.min() <= values.max() < 1e15


def _cells(elements: Sequence[pa.Array]) -> pa.Array:
    """One column, from a field or from the fields of a vector. One that is all null holds numbers."""
    elements = [part.cast(pa.float64()) if part.type == pa.null() else part for part in elements]
    if len(elements) == 1:
        return elements[0]
    order = np.arange(len(elements) * len(elements[0])).reshape(len(elements), -1).T
    return arrow.shaped(pa.concat_arrays(elements).take(order.ravel()), order.shape)
