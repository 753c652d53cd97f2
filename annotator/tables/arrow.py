"""Arrow's arrays to numpy's and back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables.files import cause
from annotator.tables.inputs import Input
from annotator.tables.memory import describe, prepare_masked
from annotator.tables.table import Column, Unwritable

#: What a field's metadata may say of its column.
NOTES = ("unit", "description", "ucd", "format")


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def layout(kind: pa.DataType) -> tuple[pa.DataType, list[int | None]]:
    """The type of a cell's elements, and its shape, with None for an axis of any length."""
    shape = []
    while is_list(kind):
        shape.append(kind.list_size if pa.types.is_fixed_size_list(kind) else None)
        kind = kind.value_type
    return kind, shape


def dtype_of(kind: pa.DataType) -> np.dtype[Any]:
    return to_numpy(pa.nulls(0, kind)).dtype


def notes_of(field: pa.Field) -> dict[str, str]:
    found = {key: (field.metadata or {}).get(key.encode()) for key in NOTES}
    return {key: value.decode(errors="replace") for key, value in found.items() if value}


def batch_of(arrays: Mapping[str, pa.Array], notes: Mapping[str, Mapping[str, Any]]) -> pa.RecordBatch:
    """The arrays as a batch, with whichever of the NOTES each has."""
    fields = []
    for name, array in arrays.items():
        own = {key: str(value) for key in NOTES if (value := notes.get(name, {}).get(key))}
        fields.append(pa.field(name, array.type, metadata=own or None))
    return pa.RecordBatch.from_arrays(list(arrays.values()), schema=pa.schema(fields))


def column_of(name: str, kind: pa.DataType, shape: Sequence[int | None], unit: str) -> Column:
    if None in shape or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return Column(name, "other")
    return describe(name, dtype_of(kind), [length or 0 for length in shape], unit)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Around the conversion of one column."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
        raise Unwritable(name, f"what cannot be converted ({cause(error)})") from error


def to_numpy(array: pa.Array) -> Array:
    """The values of scalars, masked if any is null."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return to_numpy(array.dictionary_decode())
    null = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
    if is_text(kind) or is_bytes(kind):
        values = np.array([cell or "" for cell in array.to_pylist()], str if is_text(kind) else bytes)
    elif pa.types.is_decimal(kind) or pa.types.is_null(kind):
        digits = array.cast(pa.string()).fill_null("0")
        values = np.asarray(exact_integers(digits) or digits.cast(pa.float64()))
    else:
        if null is not None and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
            array = array.fill_null(pa.scalar(0).cast(kind))
        values = array.to_numpy(zero_copy_only=False)
    return values if null is None else np.ma.array(values, mask=null)


def exact_integers(digits: pa.Array) -> pa.Array | None:
    """Text as 64-bit integers, if all of it fits."""
    for kind in (pa.int64(), pa.uint64()):
        try:
            return digits.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def lengths(lists: pa.Array) -> Array:
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def elements(array: pa.Array, shape: Sequence[int]) -> pa.Array:
    """The elements of cells of this shape, row after row. A null or empty list stands for nulls."""
    for length in shape:
        flat = array.flatten()
        if len(flat) != len(array) * length:
            present = np.repeat(lengths(array) > 0, length)
            flat = flat.take(pa.array(np.cumsum(present) - 1, mask=~present))
        array = flat
    return array


def every(elements: pa.Array, index: int, length: int) -> pa.Array:
    """One element of each row."""
    return elements.take(np.arange(index, len(elements), length))


def input_of(item: Input, array: pa.Array, column: Column | None = None) -> Array:
    """The array that a kernel takes."""
    if is_list(array.type):
        assert column is not None and column.length
        shape = [length or column.length for length in layout(array.type)[1]]
        if not np.isin(lengths(array), (0, shape[0])).all():
            raise InputError(f"the lists in column {item.column} differ in length, so they are not a vector.")
        array = every(elements(array, shape), item.index or 0, column.length)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if is_text(array.type) or is_bytes(array.type):
        # Columns that select rows have few distinct values, and only those pass through Python.
        coded = array.cast(pa.large_binary()).dictionary_encode(null_encoding="encode")
        return prepare_masked(item, to_numpy(coded.dictionary))[np.asarray(coded.indices)]
    return prepare_masked(item, to_numpy(array))


def inputs_of(
    arrays: Mapping[str, pa.Array], inputs: Iterable[Input], columns: Sequence[Column]
) -> list[Array]:
    vectors = {column.name: column for column in columns if column.length}
    return [input_of(item, arrays[item.column], vectors.get(item.column)) for item in inputs]


def from_numpy(column: Any, holds: Any = None) -> pa.Array:
    """A column as an Arrow array, with null where it is masked and lists for its further axes.

    Of a column of objects, it may be known what each `holds`: str, bytes, or arrays of some dtype.
    """
    values = np.asarray(column)
    flat = values.astype(values.dtype.newbyteorder("="), copy=False).ravel()
    null = np.ma.getmaskarray(column).ravel() if np.ma.is_masked(column) else None
    if flat.dtype.kind == "S" or holds in (str, bytes):
        array = _whole(pa.array(flat, pa.binary(), mask=null)).view(pa.string())
    elif holds is not None or (flat.dtype == object and len(flat) and all(np.ndim(c) == 1 for c in flat)):
        filled = [cell for cell in flat if len(cell)] or [np.asarray(flat[0] if len(flat) else [], holds)]
        join = np.ma.concatenate if any(map(np.ma.is_masked, filled)) else np.concatenate
        array = lists_of(from_numpy(join(filled)), [len(cell) for cell in flat], null)
    else:
        array = _whole(pa.array(flat, mask=null))
    return shaped(array, values.shape)


def from_series(series: Any) -> pa.Array:
    return _whole(pa.array(series))


def _whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def lists_of(elements: pa.Array, lengths: Any, null: Array | None = None) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    return pa.ListArray.from_arrays(offsets, elements, mask=None if null is None else pa.array(null))


def shaped(elements: pa.Array, shape: Sequence[int]) -> pa.Array:
    """Elements as cells. The first axis counts the rows."""
    if 0 in shape[1:]:
        return lists_of(elements, np.zeros(shape[0], int))
    for length in reversed(shape[1:]):
        elements = pa.FixedSizeListArray.from_arrays(elements, length)
    return elements


def without_nan(array: pa.Array) -> pa.Array:
    """The array with null in place of NaN."""
    if pa.types.is_fixed_size_list(array.type) and not array.null_count:
        return shaped(without_nan(array.flatten()), (len(array), array.type.list_size))
    if array.type in (pa.float32(), pa.float64()):
        is_nan = pc.is_nan(array)
        return pc.if_else(is_nan, None, array) if is_nan.true_count else array
    return array


def with_masks(arrays: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """Arrays with their masks applied: astropy may store that of `x` as a column `x.mask`."""
    result = dict(arrays)
    for name, array in arrays.items():
        mask = arrays.get(f"{name}.mask")
        if mask is None or layout(mask.type)[0] != pa.bool_():
            continue
        shape = [length or int(lengths(mask).max(initial=0)) for length in layout(mask.type)[1]]
        masked = pc.if_else(elements(result.pop(f"{name}.mask"), shape), None, elements(array, shape))
        result[name] = shaped(masked, [len(array), *shape])
    return result
