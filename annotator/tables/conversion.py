"""From any format to any other, as batches of Arrow arrays.

A header must say what only the last row settles: the type of a column of text, or the width of its strings.
The first batch nearly always tells, so writing starts at once, and again if a later one proves it wrong.
"""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from annotator.arrays import Array
from annotator.tables import arrow
from annotator.tables.provenance import Cards, with_cards
from annotator.tables.table import Additions, Outgrown, Table, Target, Unwritable

_BLOCK_BYTES = 8 << 20


@dataclass(frozen=True)
class Extent:
    """What a format with fields of fixed size must know of a column's values."""

    #: Whether any element but a float is null.
    nulls: bool = False
    #: The bytes of the longest string.
    width: int = 1
    #: Whether an integer is the least of its signed type, which could else stand for null, or 2**63 or more.
    extreme: bool = False
    #: Of lists: the least and greatest lengths above 0, and 0 if one is empty.
    lengths: frozenset[int] = frozenset()

    @classmethod
    def of(cls, array: pa.Array) -> "Extent":
        nulls, lengths = bool(array.null_count), frozenset[int]()
        if pa.types.is_list(array.type):
            lengths = frozenset(np.unique(arrow.lengths(array.drop_null())).tolist())
        while arrow.is_list(array.type):
            array = array.flatten()
            nulls |= bool(array.null_count)
        kind, width, extreme = array.type, 1, False
        if kind == pa.string():
            width = pc.max(pc.binary_length(array)).as_py() or 1
        elif pa.types.is_signed_integer(kind):
            extreme = pc.min(array).as_py() == -(2 ** (kind.bit_width - 1))
        elif kind == pa.uint64():
            extreme = (pc.max(array).as_py() or 0) >= 2**63
        return cls(nulls and not pa.types.is_floating(kind), width, extreme, lengths)

    def __or__(self, other: "Extent") -> "Extent":
        lengths = self.lengths | other.lengths
        filled = sorted(lengths - {0})
        ends = frozenset(filled[:1] + filled[-1:]) | lengths & {0}
        return Extent(
            self.nulls | other.nulls, max(self.width, other.width), self.extreme | other.extreme, ends
        )


@dataclass(frozen=True)
class Cell:
    """A column's cells, as a format with fields of fixed size holds them."""

    name: str
    notes: dict[str, str]
    #: Of one element. Text is UTF-8.
    dtype: np.dtype[Any]
    #: None for lists of varying length.
    shape: tuple[int, ...] | None
    extent: Extent

    @classmethod
    def of(cls, field: pa.Field, extent: Extent) -> "Cell":
        kind, axes = arrow.layout(field.type)
        shape: Any = tuple(axes)
        if None in axes:
            shape = tuple(extent.lengths) if len(extent.lengths) == 1 and 0 not in extent.lengths else None
        dtype = np.dtype(f"S{extent.width}") if kind == pa.string() else arrow.dtype_of(kind)
        return cls(field.name, arrow.notes_of(field), dtype, shape, extent)

    def values(self, array: pa.Array) -> Array:
        """Masked if any is null, with NaN, zero or no text under the mask. Ragged lists come end to end."""
        flat = array.flatten() if self.shape is None else arrow.elements(array, self.shape)
        values = _padded(flat, self.dtype) if self.dtype.kind == "S" else arrow.to_numpy(flat)
        if self.dtype.kind == "S" and flat.null_count:
            values = np.ma.array(values, mask=np.asarray(flat.is_null()))
        return values.reshape(-1, *self.shape or ())

    def lists(self, array: pa.Array) -> Array:
        """Lists of varying length as an array of arrays."""
        values = self.values(array)
        if self.dtype.kind == "S" or (self.dtype.kind != "f" and np.ma.is_masked(values)):
            raise Unwritable(self.name, "lists of varying length with text or nulls in them")
        return np.fromiter(np.split(np.ma.getdata(values), np.cumsum(arrow.lengths(array)))[:-1], object)

    def signed(self) -> np.dtype[Any]:
        """The least signed type, of 16 bits or more, that holds these integers and has room for a null."""
        is_unsigned = self.dtype.kind == "u"
        if self.dtype.itemsize == 8 and self.extent.extreme and (is_unsigned or self.extent.nulls):
            beyond = "integers beyond 2**63" if is_unsigned else "the integer -2**63"
            raise Unwritable(self.name, beyond + " as well as nulls" * self.extent.nulls)
        is_full = is_unsigned or (self.extent.extreme and self.extent.nulls)
        return np.dtype(f"i{min(max(self.dtype.itemsize * (1 + is_full), 2), 8)}")


def _padded(strings: pa.Array, dtype: np.dtype[Any]) -> Array:
    strings = strings.fill_null("")
    offsets = np.frombuffer(strings.buffers()[1] or bytes(4), np.int32)[strings.offset :][: len(strings) + 1]
    letters = np.zeros((len(strings), dtype.itemsize), np.uint8)
    text = np.frombuffer(strings.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    letters[np.arange(dtype.itemsize) < np.diff(offsets)[:, None]] = text
    return letters.view(dtype)[:, 0]


def _simple_type(kind: pa.DataType, name: str) -> pa.DataType:
    """The type among logicals, integers, floats, text and lists of them that holds the same values."""
    if arrow.is_list(kind):
        if None in (axes := arrow.layout(kind)[1]) and len(axes) > 1:
            raise Unwritable(name, "lists of lists")
        return pa.list_(_simple_type(kind.value_type, name), axes[0] or -1)
    if pa.types.is_dictionary(kind):
        return _simple_type(kind.value_type, name)
    if pa.types.is_decimal(kind):
        exact = pa.float64() if kind.scale else pa.int64()
        return exact if kind.precision <= (15 if kind.scale else 18) else pa.string()
    if pa.types.is_null(kind) or pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return kind
    is_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind)
    if is_time or arrow.is_text(kind) or arrow.is_bytes(kind):
        return pa.string()
    raise Unwritable(name, f"values of the type {str(kind)[:40]}")


def _simple(array: pa.Array, name: str) -> pa.Array:
    kind = _simple_type(array.type, name)
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # the direct cast does not give the nearest double
    return array if array.type == kind else array.cast(kind)


class Batches:
    """What a writer writes: the kept columns and the new ones, in at least one batch. It can be read once.

    Unless the format has all of Arrow's types, cells are logicals, integers, floats, text or lists of them.
    """

    def __init__(self, table: Table, additions: Additions | None, cards: Cards, target: Target) -> None:
        self._table, self._additions, self._target = table, additions, target
        self.rows = table.rows
        #: The keywords that have a comment, and the values of all.
        self.cards, self.meta = cards, with_cards(table.meta, cards)
        self._counted = 0
        self._extents: dict[tuple[str, pa.DataType], Extent] = {}

    def write(self, writer: Callable[["Batches", Target], None]) -> None:
        while True:
            with suppress(Outgrown), closing(self._read()) as self._rest:
                self._first = next(self._rest)
                self.schema: pa.Schema = self._first.schema
                return writer(self, self._target)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        yield self._first
        yield from self._rest

    def _read(self) -> Generator[pa.RecordBatch, None, None]:
        additions, target = self._additions, self._target
        keep, inputs = (additions.keep, additions.inputs) if additions else (None, ())
        for number, (batch, block) in enumerate(self._table.batches(keep, inputs, target.jobs)):
            fields, arrays = list(batch.schema), batch.columns
            for place, field in enumerate(fields):
                with arrow.naming(field.name):
                    arrays[place] = self._checked(arrays[place], field.name)
                fields[place] = field.with_type(arrays[place].type)
            if additions:
                new, tally = additions.compute(block)
                if number == self._counted:
                    additions.count(tally)
                    self._counted += 1
                added = new_columns(new, additions, nulls=target.format.has_all_types)
                fields, arrays = [*fields, *added.schema], [*arrays, *added.columns]
            yield pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields, batch.schema.metadata))

    def _checked(self, array: pa.Array, name: str) -> pa.Array:
        if not self._target.format.has_all_types:
            array = _simple(array, name)
        elif self._target.nan_is_null:
            array = arrow.without_nan(array)
        if arrow.layout(array.type)[0] == pa.string():
            try:
                array.validate(full=True)
            except pa.ArrowInvalid:
                raise Unwritable(name, "text that is not UTF-8") from None
        return array

    def cells(self) -> list[Cell]:
        """The room that each column needs, as far as is known. `fitting` then gives the rows."""
        self._widen(self._first)
        return [Cell.of(field, self._extents[field.name, field.type]) for field in self.schema]

    def fitting(self) -> Iterator[pa.RecordBatch]:
        """The batches, in parts that are small once padded. Raises Outgrown if the cells are too small."""
        width = sum(cell.dtype.itemsize * math.prod(cell.shape or ()) for cell in self.cells())
        step = max(_BLOCK_BYTES // max(width, 1), 1)
        for batch in self:
            if self._widen(batch):
                for later in self._rest:
                    self._widen(later)
                raise Outgrown
            yield from (batch.slice(start, step) for start in range(0, max(len(batch), 1), step))

    def _widen(self, batch: pa.RecordBatch) -> bool:
        before = dict(self._extents)
        for field, array in zip(batch.schema, batch.columns, strict=True):
            key = field.name, field.type
            self._extents[key] = before.get(key, Extent()) | Extent.of(array)
        return before != self._extents


def new_columns(new: dict[str, Array], additions: Additions, *, nulls: bool) -> pa.RecordBatch:
    """Computed columns as a batch, with null or else NaN where a row has no value."""
    arrays = {name: pa.array(values, from_pandas=nulls) for name, values in new.items()}
    return arrow.batch_of(arrays, {name: {"description": additions.descriptions[name]} for name in new})
