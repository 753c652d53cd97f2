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
from annotator.tables import arrow
from annotator.tables.conversion import Batches, new_columns
from annotator.tables.files import read_each, reading
from annotator.tables.inputs import Input
from annotator.tables.memory import and_masks, check_names
from annotator.tables.provenance import with_cards
from annotator.tables.table import Additions, Column, Marked, Target

BATCH_BYTES = 8 << 20
_GROUP_BYTES = 24 << 20
#: The key of the file's metadata that holds the keywords and the provenance, as a JSON object.
_KEYWORDS = b"galaxy-annotator"
_ASTROPY = b"table_meta_yaml"
_PANDAS = b"pandas"


class ParquetTable(Marked):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.label = str(path)
        with reading(path, "Parquet"), self._open() as file:
            self.schema: pa.Schema = file.schema_arrow
            self.layout = file.metadata
            self.metadata: dict[bytes, bytes] = self.schema.metadata or {}
            self.meta: Mapping[str, Any] = json.loads(self.metadata.get(_KEYWORDS, "{}"))
            self._notes = {field.name: arrow.notes_of(field) for field in self.schema}
            if _ASTROPY in self.metadata:
                from annotator.tables import astropy_meta

                self.header = astropy_meta.load(self.metadata[_ASTROPY].decode().splitlines())
                self.meta = astropy_meta.keywords(self.header) | dict(self.meta)
                self._notes |= astropy_meta.notes(self.header)
            # pandas stores an index that counts evenly as its start and step alone.
            self._ranges = {
                str(index["name"]): index
                for index in json.loads(self.metadata.get(_PANDAS, "{}")).get("index_columns", [])
                if isinstance(index, dict) and index["name"] not in (None, *self.schema.names)
            }
        self.rows: int = self.layout.num_rows

    def _open(self) -> pq.ParquetFile:
        # Unbuffered, pyarrow holds whole row groups, and a file may have only one.
        return pq.ParquetFile(
            self.path, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
        )

    def read(self, names: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        """At least one batch of these columns and their masks, or of all that are stored."""
        groups = map(self.layout.row_group, range(self.layout.num_row_groups))
        size = sum(group.total_byte_size for group in groups) // max(self.rows, 1)
        rows = min(max(BATCH_BYTES // max(size, 8 * len(self.schema), 1), 64), 1 << 17)
        wanted = None if names is None else [*dict.fromkeys([*names, *and_masks(names, self.schema.names)])]
        stored = None if wanted is None else [name for name in wanted if name not in self._ranges]

        def read() -> Iterator[pa.RecordBatch]:
            start = 0
            with self._open() as file:
                empty = [] if self.rows else [pa.RecordBatch.from_pylist([], self.schema)]
                for batch in empty or file.iter_batches(rows, columns=stored):
                    for name, index in self._ranges.items():
                        if name in (wanted or ()):
                            values = index["start"] + index["step"] * np.arange(start, start + len(batch))
                            batch = batch.append_column(name, pa.array(values))
                    start += len(batch)
                    yield batch

        return read_each(read(), self.path, "Parquet")

    @cached_property
    def columns(self) -> list[Column]:
        return [*(Column(name, "number") for name in self._ranges), *map(self._describe, self.schema)]

    def _describe(self, field: pa.Field) -> Column:
        kind, shape = arrow.layout(field.type)
        if shape == [None] and not pa.types.is_nested(kind):
            lengths = (arrow.lengths(batch.column(field.name)) for batch in self.read([field.name]))
            shape = [next((int(found.max()) for found in lengths if found.any()), 0)]
        return arrow.column_of(field.name, kind, shape, str(self._notes[field.name].get("unit") or ""))

    def inputs(self, batch: pa.RecordBatch, inputs: Sequence[Input]) -> list[Array]:
        names = and_masks([item.column for item in inputs], batch.schema.names)
        return arrow.inputs_of(arrow.with_masks({n: batch.column(n) for n in names}), inputs, self.columns)

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        return (self.inputs(batch, inputs) for batch in self.read([item.column for item in inputs]))

    def batches(
        self, keep: Sequence[str] | None, inputs: Sequence[Input], jobs: int
    ) -> Iterator[tuple[pa.RecordBatch, list[Array]]]:
        known = [column.name for column in self.columns]
        names = known if keep is None else and_masks(keep, known)
        check_names(names, self.label)
        for batch in self.read([*names, *(item.column for item in inputs)]):
            arrays = arrow.with_masks({name: batch.column(name) for name in names})
            yield arrow.batch_of(arrays, self._notes), self.inputs(batch, inputs)


def annotate_parquet(table: ParquetTable, additions: Additions, target: Target) -> None:
    """Write the table with its new columns. Those it had keep their Arrow types."""
    keep, inputs = additions.keep, additions.inputs
    kept = None if keep is None else and_masks(keep, [column.name for column in table.columns])
    metadata = table.metadata | _metadata(
        with_cards(table.meta, additions.provenance.cards(table.meta, keep))
    )
    if kept is not None:
        metadata.pop(_PANDAS, None)  # it describes columns that are gone
    if _ASTROPY in metadata:
        from annotator.tables import astropy_meta

        metadata[_ASTROPY] = "\n".join(
            astropy_meta.dump(astropy_meta.annotated(table.header, kept, additions))
        ).encode()
    stored = table.schema.names
    needed = [*(stored if kept is None else kept), *(item.column for item in inputs)]

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in table.read(None if kept is None and set(needed) <= set(stored) else needed):
            new = new_columns(additions.columns(table.inputs(batch, inputs)), additions, nulls=True)
            old = batch.select(range(len(stored)) if kept is None else kept)
            schema = pa.schema([*old.schema, *new.schema])
            yield pa.RecordBatch.from_arrays([*old.columns, *new.columns], schema=schema)

    used = table.layout.row_group(0).column(0).compression if table.layout.num_row_groups else None
    _write(batches(), target.path, metadata, used if used in ("ZSTD", "GZIP", "BROTLI", "LZ4") else None)


def write_parquet(batches: Batches, target: Target) -> None:
    _write(batches, target.path, _metadata(batches.meta))


def _metadata(keywords: Mapping[str, Any]) -> dict[bytes, bytes]:
    text = json.dumps(dict(keywords), default=lambda v: v.item() if isinstance(v, np.generic) else str(v))
    return {_KEYWORDS: text.encode()}


def _write(
    batches: Iterable[pa.RecordBatch],
    path: Path,
    metadata: dict[bytes, bytes],
    compression: str | None = None,
) -> None:
    rest = iter(batches)
    group = [next(rest)]
    schema, size = group[0].schema.with_metadata(metadata), group[0].nbytes
    # Measurements and identifiers never repeat, so looking for a dictionary of them only takes time.
    repeating = [f.name for f in schema if not pa.types.is_floating(f.type) and f.type != pa.int64()]
    with pq.ParquetWriter(
        path, schema, compression=compression or _codecs(group[0]), use_dictionary=repeating
    ) as writer:
        for batch in rest:
            if size > _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
            group.append(batch)
            size += batch.nbytes
        writer.write_table(pa.Table.from_batches(group))


def _codecs(sample: pa.RecordBatch) -> str | dict[str, str]:
    """Snappy, but for floats that it cannot shrink: trying takes most of the time of writing them."""
    if len(sample) < 1000 or any(pa.types.is_nested(field.type) for field in sample.schema):
        return "SNAPPY"
    codecs = dict.fromkeys(sample.schema.names, "SNAPPY")
    for name, array in zip(sample.schema.names, sample.columns, strict=True):
        if pa.types.is_floating(array.type):
            data = array[:4096].drop_null().to_numpy().tobytes()
            codecs[name] = "NONE" if len(pa.compress(data, "snappy")) > 0.9 * len(data) > 0 else "SNAPPY"
    return codecs
