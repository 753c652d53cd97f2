"""Arrow's arrays to numpy's and back."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from annotator.arrays import Array
from annotator.errors import InputError


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def to_numpy(array: pa.Array, name: str) -> Array:
    """The values, masked if any is null. A list column gets a second axis."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        return to_numpy(array.dictionary_decode(), name)
    if is_list(kind):
        return _from_lists(array, name)
    null = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
    if is_text(kind) or is_bytes(kind):
        # Columns that select rows have few distinct values, and only those pass through Python.
        coded = array.cast(pa.large_string() if is_text(kind) else pa.large_binary()).fill_null("")
        coded = coded.dictionary_encode()
        words = np.array(coded.dictionary.to_pylist(), str if is_text(kind) else bytes)
        values = words[coded.indices.to_numpy()]
    elif pa.types.is_decimal(kind) or pa.types.is_null(kind):
        values = _from_digits(array.cast(pa.string()).fill_null("0"))
    else:
        if null is not None and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
            array = array.fill_null(pa.scalar(0).cast(kind))
        values = array.to_numpy(zero_copy_only=False)
    return values if null is None else np.ma.array(values, mask=null)


def _from_digits(digits: pa.Array) -> Array:
    return np.asarray(exact_integers(digits) or digits.cast(pa.float64()))


def exact_integers(digits: pa.Array) -> pa.Array | None:
    """Text as 64-bit integers, if all of it fits."""
    for kind in (pa.int64(), pa.uint64()):
        try:
            return digits.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _from_lists(array: pa.Array, name: str) -> Array:
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    length = int(lengths.max(initial=0))
    full = lengths == length
    if lengths[~full].any():
        raise InputError(f"the lists in column {name} differ in length, so they are not a vector.")
    elements = to_numpy(array.flatten(), name)
    elements = elements.reshape(int(full.sum()), length, *elements.shape[1:])
    if full.all():
        return elements
    values = np.ma.array(np.zeros((len(array), *elements.shape[1:]), elements.dtype), mask=True)
    values[full] = elements
    return values


def from_numpy(column: Any) -> pa.Array:
    """A column as an Arrow array, with null where it is masked and lists for its further axes."""
    values = np.asarray(column)
    if values.dtype.kind == "O":
        cells = [from_numpy(cell) if isinstance(cell, np.ndarray) else cell for cell in values.flat]
        flat = np.fromiter((c.to_pylist() if isinstance(c, pa.Array) else c for c in cells), object)
    else:
        flat = values.astype(values.dtype.newbyteorder("="), copy=False).ravel()
    if flat.dtype.kind == "S":
        flat = np.strings.decode(flat, "utf-8")
    array = pa.array(flat, mask=np.ma.getmaskarray(column).ravel() if np.ma.is_masked(column) else None)
    if isinstance(array, pa.ChunkedArray):
        array = array.cast(pa.large_string()).combine_chunks()
    for length in reversed(values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, length)
    return array
