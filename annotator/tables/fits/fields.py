"""Where each column lies in a row (FITS standard 4.0, sections 7.2 and 7.3)."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from annotator.tables.fits.cards import Header
from annotator.tables.table import Column

MAX_COLUMNS = 999
#: The binary formats that hold real numbers.
NUMBER_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_BITS = {"X": 1, "L": 8, "A": 8, "B": 8, "I": 16, "J": 32, "K": 64, "E": 32, "D": 64}
_BITS |= {"C": 64, "M": 128, "P": 64, "Q": 128}
_BINARY_FORMAT = re.compile(r"(\d{0,18}) *([XLABIJKEDCMPQ]).*")
_ASCII_FORMAT = re.compile(r"([AIFED])(\d{1,9})(?:\.(\d{1,3}))?(?:E\d+)?")


class Field(NamedTuple):
    column: Column
    #: The n of its TFORMn, and the letter of that format.
    number: int
    code: str
    offset: int
    size: int
    #: In an ASCII table, the digits after a decimal point that is left out.
    decimals: int = 0

    @property
    def in_heap(self) -> bool:
        return self.code in "PQ"


def read_fields(header: Header, *, is_ascii: bool) -> list[Field]:
    width, count = header.count("NAXIS1"), header.count("TFIELDS")
    if (header.get("BITPIX"), header.get("NAXIS"), header.count("GCOUNT", 1)) != (8, 2, 1):
        raise header.damaged("a table needs BITPIX = 8, NAXIS = 2 and GCOUNT = 1")
    fields: list[Field] = []
    end = 0
    for number in range(1, count + 1):
        field = _ascii_field(header, number) if is_ascii else _binary_field(header, number, end)
        fields.append(field)
        end = max(end, field.offset + field.size)
    if end > width or (end < width and not is_ascii):
        raise header.damaged(f"its columns take {end} bytes of a row, and NAXIS1 is {width}")
    return fields


def _format(header: Header, number: int, pattern: re.Pattern[str]) -> re.Match[str]:
    text = header.text(f"TFORM{number}")
    if match := pattern.fullmatch(text.upper()):
        return match
    raise header.damaged(f"TFORM{number} is {f'{text!r}, which is no format' if text else 'missing'}")


def _labels(header: Header, number: int) -> tuple[str, str]:
    return header.text(f"TTYPE{number}") or f"col{number}", header.text(f"TUNIT{number}")


def _binary_field(header: Header, number: int, offset: int) -> Field:
    digits, code = _format(header, number, _BINARY_FORMAT).groups()
    dimensions = header.text(f"TDIM{number}")
    return _described(number, offset, int(digits or 1), code, dimensions, *_labels(header, number))


@lru_cache(maxsize=2048)
def _described(
    number: int, offset: int, repeat: int, code: str, dimensions: str, name: str, unit: str
) -> Field:
    shape = [int(axis) for axis in re.findall(r"\d+", dimensions)]
    if not 0 < math.prod(shape) <= repeat:
        shape = []
    size = (repeat * _BITS[code] + 7) // 8
    if repeat == 0 or code in "CMPQ":
        column = Column(name, "other", None if repeat == 1 else repeat, unit)
    elif code == "A":
        # The first axis runs along each string.
        column = Column(name, "text", math.prod(shape[1:]) if shape[1:] else None, unit)
    else:
        length = math.prod(shape) if shape else None if repeat == 1 else repeat
        column = Column(name, "number" if code in NUMBER_TYPES else "logical", length, unit)
    return Field(column, number, code, offset, size)


def string_length(header: Header, field: Field) -> int:
    """The characters in each string of a text column."""
    if field.column.length is None:
        return field.size
    return int(re.findall(r"\d+", header.text(f"TDIM{field.number}"))[0])


def axes(header: Header, field: Field) -> list[int]:
    """The shape of a cell, as numpy has it. Text counts whole strings."""
    if (length := field.column.length) is None:
        return []
    shape = [int(axis) for axis in re.findall(r"\d+", header.text(f"TDIM{field.number}"))]
    shape = shape[1:] if field.code == "A" else shape
    return shape[::-1] if shape and math.prod(shape) == length else [length]


def _ascii_field(header: Header, number: int) -> Field:
    code, size, decimals = _format(header, number, _ASCII_FORMAT).groups()
    start = header.count(f"TBCOL{number}")
    if start < 1 or int(size) < 1:
        raise header.damaged(f"column {number} has no place in the row")
    name, unit = _labels(header, number)
    column = Column(name, "text" if code == "A" else "number", None, unit)
    return Field(column, number, code, start - 1, int(size), int(decimals or 0))
