"""ECSV: plain text below a YAML header that gives each column's type (astropy's APE 6)."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables import arrow, astropy_meta
from annotator.tables.conversion import Batches
from annotator.tables.inputs import Input
from annotator.tables.memory import and_masks
from annotator.tables.table import Additions, Column, Target
from annotator.tables.text import cells as text_cells
from annotator.tables.text.head import WHITESPACE, Head, split
from annotator.tables.text.lines import Lines, in_threads
from annotator.tables.text.reading import TextTable
from annotator.tables.text.writing import copy_lines, header, printed, write_rows

_TYPES = {
    f"{sign}int{bits}": pa.type_for_alias(f"{sign}int{bits}")
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
_TYPES |= {"bool": pa.bool_(), "float16": pa.float32(), "float32": pa.float32(), "string": pa.string()}
_TYPES |= dict.fromkeys(["float64", "float"], pa.float64()) | {"int": pa.int64()}


def _declared(entry: Mapping[str, Any]) -> pa.DataType:
    """A column's type. One that Arrow lacks is carried as its text."""
    element, bracket, axes = str(entry.get("subtype", "")).partition("[")
    shape = json.loads(bracket + axes) if bracket else []
    if not shape or element not in _TYPES or (None in shape and len(shape) > 1):
        return _TYPES.get(entry["datatype"], pa.string())
    kind = _TYPES[element]
    for length in reversed(shape):
        kind = pa.list_(kind, length or -1)
    return kind


class EcsvTable(TextTable):
    def _read_head(self, lines: Iterator[str], names: Sequence[str] | None) -> Head:
        yaml, number, line = [], 0, ""
        while (line := next(lines, "")) and line.strip()[:1] in ("", "#"):
            yaml.append(line.strip()[1:])
            number += 1
        self.header = astropy_meta.load([text for text in yaml if text])
        self._declared = {entry["name"]: _declared(entry) for entry in self.header["datatype"]}
        delimiter = self.header.get("delimiter", WHITESPACE)
        if split(line, delimiter) != [name.strip() for name in self._declared]:
            raise InputError(
                f"line {number + 1} of {self.label} does not name the columns that its header lists."
            )
        notes = astropy_meta.notes(self.header)
        return Head(list(self._declared), delimiter, lines=number + 1, has_null_rows=True, notes=notes)

    @cached_property
    def meta(self) -> Mapping[str, Any]:
        return astropy_meta.keywords(self.header)

    @cached_property
    def columns(self) -> list[Column]:
        return [
            arrow.column_of(name, *arrow.layout(kind), str(self.head.notes[name].get("unit") or ""))
            for name, kind in self._declared.items()
        ]

    def _arrays(self, block: Lines, names: Sequence[str]) -> dict[str, pa.Array]:
        places = {name: self._by_name[name][1][0] for name in and_masks(names, self.head.names)}
        kinds = {name: self._declared[name] for name in places}
        cells = block.parsed(
            {places[n]: pa.string() if arrow.is_list(k) else k for n, k in kinds.items()}, [""]
        )
        return arrow.with_masks({n: _typed(cells[places[n]], kind, n, block) for n, kind in kinds.items()})

    def inputs(self, block: Lines, inputs: Sequence[Input], known: Any = None) -> list[Array]:
        return arrow.inputs_of(self._arrays(block, [item.column for item in inputs]), inputs, self.columns)

    def batches(
        self, keep: Sequence[str] | None, inputs: Sequence[Input], jobs: int
    ) -> Iterator[tuple[pa.RecordBatch, list[Array]]]:
        names = self.head.names if keep is None else keep

        def parsed(block: Lines) -> tuple[pa.RecordBatch, list[Array]]:
            arrays = self._arrays(block, [*names, *(item.column for item in inputs)])
            batch = arrow.batch_of({name: arrays[name] for name in names if name in arrays}, self.head.notes)
            return batch, arrow.inputs_of(arrays, inputs, self.columns)

        return in_threads(parsed, self.line_blocks(), jobs)


def _typed(cells: pa.Array, kind: pa.DataType, name: str, block: Lines) -> pa.Array:
    if cells.type != pa.string():
        return cells
    if kind == pa.string():
        return pc.if_else(pc.equal(cells, ""), None, cells)

    def parse(part: pa.Array) -> pa.Array:
        if arrow.is_list(kind):
            return pa.array([json.loads(cell or "null") for cell in part.to_pylist()], kind)
        return text_cells.declared(part, kind)

    return text_cells.parsed_or_refused(parse, cells, name, f"of its type, {kind}", block.place)


def _head_lines(description: Mapping[str, Any], delimiter: str) -> list[str]:
    names = header([entry["name"] for entry in description["datatype"]], delimiter)
    return [*(f"# {line}" for line in ["%ECSV 1.0", "---", *astropy_meta.dump(description)]), names]


def annotate_ecsv(table: EcsvTable, additions: Additions, target: Target) -> None:
    kept = None if additions.keep is None else and_masks(additions.keep, table.head.names)
    head = _head_lines(astropy_meta.annotated(table.header, kept, additions), table.head.delimiter)
    copy_lines(table, kept, additions, head, table.head.delimiter, target)


def write_ecsv(batches: Batches, target: Target) -> None:
    cells, entries = batches.cells(), []
    for cell in cells:
        entry = astropy_meta.entry(cell.name, cell.dtype, cell.notes)
        if cell.shape != ():
            axes = json.dumps(cell.shape or [None], separators=(",", ":"))
            entry |= {"datatype": "string", "subtype": entry["datatype"] + axes}
        entries.append(entry)
    recipes = (batches.schema.metadata or {}).get(astropy_meta.RECIPES.encode())
    meta = batches.meta | (astropy_meta.load(recipes.decode().splitlines())["meta"] if recipes else {})

    def fields(batch: pa.RecordBatch) -> Iterator[pa.Array]:
        for array in batch.columns:
            if arrow.is_list(array.type):
                lists = array.to_pylist()
                array = pa.array(
                    [None if c is None else json.dumps(c, separators=(",", ":")) for c in lists], pa.string()
                )
            yield printed(
                pc.if_else(array, "True", "False") if array.type == pa.bool_() else array, WHITESPACE
            )

    head = _head_lines({"datatype": entries, "meta": meta, "schema": "astropy-2.0"}, WHITESPACE)
    has_lists = any(pa.types.is_list(field.type) for field in batches.schema)
    write_rows(head, batches.fitting() if has_lists else batches, fields, WHITESPACE, target)
