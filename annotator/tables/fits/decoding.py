"""From raw rows to the values of one input."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from annotator.arrays import Array
from annotator.tables.fits.cards import Header
from annotator.tables.fits.fields import NUMBER_TYPES, Field, string_length
from annotator.tables.inputs import Input
from annotator.tables.values import prepare

#: Takes a block of rows, as a two-dimensional array of bytes.
Decoder: TypeAlias = Callable[[Array], Array]
#: Values, and which of them are null.
Nullable: TypeAlias = tuple[Array, Array | None]


def view(rows: Array, offset: int, dtype: Any) -> Array:
    """One value of each row, in place."""
    dtype = np.dtype(dtype)
    return rows[:, offset : offset + dtype.itemsize].view(dtype)[:, 0]


def decoder(header: Header, field: Field, item: Input, *, is_ascii: bool) -> Decoder:
    """Elements count from 0 in the order of storage, in which the first axis of TDIM varies fastest."""
    index = item.index or 0
    if field.code == "A":
        size = string_length(header, field)
        start = field.offset + index * size
        return lambda rows: prepare(
            item, *strings(header, field, rows[:, start : start + size], is_ascii=is_ascii)
        )
    if field.code == "X":
        return lambda rows: prepare(item, rows[:, field.offset + index // 8] & (128 >> index % 8) != 0)
    if field.code == "L":
        return lambda rows: prepare(item, *logicals(rows[:, field.offset + index]))
    dtype = np.dtype(f"S{field.size}" if is_ascii else NUMBER_TYPES[field.code])
    numbers = number_decoder(header, field, is_ascii=is_ascii)
    return lambda rows: prepare(item, *numbers(view(rows, field.offset + index * dtype.itemsize, dtype)))


def number_decoder(header: Header, field: Field, *, is_ascii: bool) -> Callable[[Array], Nullable]:
    """From stored numbers to those that they stand for."""
    scale, zero = header.number(f"TSCAL{field.number}", 1), header.number(f"TZERO{field.number}", 0)
    ascii_null = header.text(f"TNULL{field.number}").encode()
    stored_null = None if is_ascii else _stored_null(header, field, np.dtype(NUMBER_TYPES[field.code]), zero)

    def numbers(values: Array) -> Nullable:
        null: Array | None
        if is_ascii:
            values, null = _ascii_numbers(values.ravel(), field, ascii_null)
        else:
            null = None if stored_null is None else values == stored_null
        return _scaled(values, scale, zero), null

    return numbers


def _stored_null(header: Header, field: Field, dtype: np.dtype[Any], zero: float) -> float | None:
    """TNULL is a stored value, before any scaling."""
    if not (text := header.text(f"TNULL{field.number}")):
        return None
    try:
        null = int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        return None
    # For unsigned integers astropy writes the scaled value. One that cannot be stored must be meant so.
    is_storable = dtype.kind == "f" or np.iinfo(dtype).min <= null <= np.iinfo(dtype).max
    return null if is_storable else null - int(zero)


def _scaled(values: Array, scale: float, zero: float) -> Array:
    if (scale, zero) == (1, 0):
        return values
    # Offset integers stay integers, so that identifiers compare digit for digit.
    if scale == 1 and values.dtype.kind in "iu":
        if zero == 2**63 and values.dtype.itemsize == 8:
            return np.asarray(values.astype(np.uint64) ^ np.uint64(2**63))
        if abs(zero) < 2**62 and zero == int(zero):
            return values.astype(np.int64) + int(zero)
    with np.errstate(all="ignore"):
        return values.astype(np.float64) * float(scale) + float(zero)


def logicals(letters: Array) -> Nullable:
    true = letters == ord("T")
    return true, ~true & (letters != ord("F"))


def strings(header: Header, field: Field, letters: Array, *, is_ascii: bool) -> Nullable:
    """A string for each row of bytes. A NUL ends it, and what follows that is undefined."""
    text = view(letters * np.logical_and.accumulate(letters != 0, axis=1), 0, f"S{letters.shape[1]}")
    marker = header.text(f"TNULL{field.number}").encode() if is_ascii else b""
    return text, np.strings.strip(text) == marker if marker else None


def _ascii_numbers(fields: Array, field: Field, marker: bytes) -> tuple[Array, Array]:
    """Fortran's fixed fields. One that is blank, or is not a number, is null."""
    text: Array = np.strings.strip(fields)
    null = (text == b"") | (text == marker)
    text[null] = b"0"
    letters = text.view(np.uint8)
    letters[(letters | 32) == ord("d")] = ord("E")
    dtype = np.int64 if field.code == "I" else np.float64
    try:
        values: Array = text.astype(dtype)
    except (ValueError, OverflowError):
        values, read = np.zeros(len(text), dtype), np.zeros(len(text), bool)
        for row, entry in enumerate(text.tolist()):
            with suppress(ValueError, OverflowError):
                values[row], read[row] = dtype(_with_exponent_letter(entry)), True
        null |= ~read
    if field.code != "I" and field.decimals:
        values[np.strings.find(text, b".") < 0] *= 10.0**-field.decimals
    return values, null


def _with_exponent_letter(entry: bytes) -> bytes:
    """Fortran may write 1.5E-101 as 1.5-101."""
    if b"E" in entry.upper():
        return entry
    return entry[:1] + entry[1:].replace(b"-", b"E-").replace(b"+", b"E+")
