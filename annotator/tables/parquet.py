"""Parquet files, streamed in batches of rows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables import arrow
from annotator.tables.astropy_meta import set_units, with_new_columns
from annotator.tables.files import read_each, reading
from annotator.tables.inputs import Input
from annotator.tables.memory import (
    MemoryTable,
    and_masks,
    astropy_table,
    check_names,
    describe,
    gathered,
    with_masks,
)
from annotator.tables.provenance import Cards, with_cards
from annotator.tables.table import Additions, Column, Marked

BATCH_BYTES = 32 << 20
#: The key of the file's metadata that holds the provenance, as a JSON object.
_PROVENANCE = b"galaxy-annotator"
_ASTROPY = b"table_meta_yaml"


class ParquetTable(Marked):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.label = str(path)
        with reading(path, "Parquet"), self._open() as file:
            self.schema: pa.Schema = file.schema_arrow
            self._layout = file.metadata
            self.meta: Mapping[str, Any] = json.loads((self.schema.metadata or {}).get(_PROVENANCE, "{}"))
        self.rows: int = self._layout.num_rows

    def _open(self) -> pq.ParquetFile:
        # Unbuffered, pyarrow holds whole row groups, and a file may have only one.
        return pq.ParquetFile(
            self.path, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
        )

    def _batches(self, names: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        groups = map(self._layout.row_group, range(self._layout.num_row_groups))
        stored = sum(group.total_byte_size for group in groups) // max(self.rows, 1)
        rows = min(max(BATCH_BYTES // max(stored, 8 * len(self.schema), 1), 64), 1 << 17)

        def read() -> Iterator[pa.RecordBatch]:
            with self._open() as file:
                yield from file.iter_batches(rows, columns=names)

        return read_each(read(), self.path, "Parquet")

    @cached_property
    def columns(self) -> list[Column]:
        return [self._describe(field) for field in self.schema]

    def _describe(self, field: pa.Field) -> Column:
        kind = field.type
        shape: list[int] = []
        while pa.types.is_fixed_size_list(kind):
            kind, shape = kind.value_type, [*shape, kind.list_size]
        if arrow.is_list(kind) and not shape:
            kind, shape = kind.value_type, [self._list_length(field.name)]
        unit = (field.metadata or {}).get(b"unit", b"").decode(errors="replace")
        if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
            return Column(field.name, "other")
        return describe(field.name, arrow.to_numpy(pa.nulls(0, kind), field.name).dtype, shape, unit)

    def _list_length(self, name: str) -> int:
        lengths = (batch.column(0).value_lengths().drop_null().to_numpy() for batch in self._batches([name]))
        return next((int(found.max()) for found in lengths if found.any()), 0)

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        for batch in self._batches(and_masks([item.column for item in inputs], self.columns)):
            yield self._inputs(batch, inputs)

    def _inputs(self, batch: pa.RecordBatch, inputs: Sequence[Input]) -> list[Array]:
        names = and_masks([item.column for item in inputs], self.columns)
        arrays = {name: arrow.to_numpy(batch.column(name), name) for name in names}
        for column in (column for column in self.columns if column.name in arrays and column.length):
            if not arrays[column.name].size:
                arrays[column.name] = np.ma.array(np.zeros((len(batch), column.length or 0)), mask=True)
            elif arrays[column.name][0].size != column.length:
                raise InputError(f"the lists in column {column.name} of {self.label} differ in length.")
        return next(MemoryTable(with_masks(arrays), self.label).blocks(inputs))

    def batches(self, keep: Sequence[str] | None) -> Iterator[Any]:
        with reading(self.path, "Parquet"), self._open() as file:
            whole = file.read(None if keep is None else and_masks(keep, self.columns))
        check_names(whole.column_names, self.label)
        arrays = {}
        for name, array in zip(whole.column_names, whole.columns, strict=True):
            if pa.types.is_decimal(array.type) and array.type.precision > (15 if array.type.scale else 18):
                array = array.cast(pa.string())  # no type of numpy's holds so many digits
            arrays[name] = arrow.to_numpy(array, name)
        table = astropy_table(with_masks(arrays), self.columns)
        table.meta.update(self.meta)
        if description := (self.schema.metadata or {}).get(_ASTROPY):
            with reading(self.path, "Parquet"):
                set_units(table, description.decode())
        yield table

    def annotate(self, additions: Additions, path: Path, cards: Cards) -> None:
        """Write the table with its new columns. Those it had keep their Arrow types."""
        inputs = additions.inputs
        kept, needed = None, None
        if additions.keep is not None:
            kept = and_masks(additions.keep, self.columns)
            needed = and_masks([*kept, *(item.column for item in inputs)], self.columns)
        fields = list(self.schema) if kept is None else [self.schema.field(name) for name in kept]
        fields += [pa.field(name, pa.from_numpy_dtype(dtype)) for name, dtype in additions.dtypes.items()]
        # What pandas and astropy note of the columns would describe some that --keep has dropped.
        metadata = dict(self.schema.metadata or {}) if kept is None else {}
        if _ASTROPY in metadata:
            metadata[_ASTROPY] = with_new_columns(metadata[_ASTROPY].decode(), additions.dtypes).encode()
        schema = pa.schema(fields, metadata | _metadata(with_cards(self.meta, cards)))
        with _writer(path, schema, self._compression()) as writer:
            for batch in self._batches(needed):
                new = additions.columns(self._inputs(batch, inputs))
                old = batch.columns if kept is None else batch.select(kept).columns
                writer.write_batch(pa.record_batch([*old, *map(pa.array, new.values())], schema=schema))

    def _compression(self) -> str:
        used = self._layout.row_group(0).column(0).compression if self._layout.num_row_groups else None
        return str(used) if used in ("ZSTD", "GZIP", "BROTLI", "LZ4") else "SNAPPY"


def _metadata(header: Mapping[str, Any]) -> dict[bytes, bytes]:
    return {_PROVENANCE: json.dumps(dict(header), default=str).encode()}


def _writer(path: Path, schema: pa.Schema, compression: str = "SNAPPY") -> pq.ParquetWriter:
    # Measurements never repeat, so looking for a dictionary of them only takes time.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(path, schema, compression=compression, use_dictionary=repeating)


def write_parquet(batches: Iterable[Any], path: Path) -> None:
    table = gathered(batches)
    arrays = [arrow.from_numpy(column) for column in table.itercols()]
    fields = [
        pa.field(column.name, array.type, metadata={"unit": str(column.unit)} if column.unit else None)
        for column, array in zip(table.itercols(), arrays, strict=True)
    ]
    schema = pa.schema(fields, _metadata(table.meta))
    with _writer(path, schema) as writer:
        writer.write_table(pa.table(arrays, schema=schema))
