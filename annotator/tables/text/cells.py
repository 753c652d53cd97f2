"""From the cells of a text table to values. Whatever is not plainly a number never becomes one."""

import contextlib
from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables import arrow
from annotator.tables.inputs import Input
from annotator.tables.table import Column

#: A column takes the first of these that holds all of its cells exactly.
TYPES = [pa.null(), pa.bool_(), pa.int64(), pa.uint64(), pa.float64(), pa.string()]
_NO_TEXT = ["", "null"]
_NO_NUMBER = [*_NO_TEXT, "nan", "na", "n/a", "#n/a", "none", "--", "---", "...", "indef", "\\n"]
#: Their usual spellings, for Arrow's parser.
NULLS = ["NaN", *{spell(word) for word in _NO_NUMBER for spell in (str.lower, str.upper, str.title)}]
_LOGICALS = ["true", "t", "false", "f"]
#: Looser than a number, so that `20,5` is reported as a bad number and not as a column of text.
_LIKE_A_NUMBER = r"^[-+−]?([.,]?\d[-+\d.,ed %]*|inf|infinity)$"
_INTEGER = r"^[-+]?(0|[1-9]\d*)$"
#: A leading zero, or an integer that a double would round.
_IDENTIFIER = r"^[-+]?(0\d|\d{16,}\.?0*$)"
_WHOLE_IDENTIFIER = r"^[-+]?(0\d+|\d{16,}\.?0*)$"
_CACHED_BYTES = 1 << 18
_FAILURES = (ValueError, TypeError, OverflowError)


def _words(cells: pa.Array, nulls: list[str] = _NO_NUMBER) -> pa.Array:
    """The cells trimmed and in lower case, with null for the words that stand for no value."""
    words = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
    return pc.if_else(pc.is_in(words, pa.array(nulls)), None, words)


def _numbers(words: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_integer(kind):
        return pc.ascii_ltrim(words, "+").cast(kind)
    with contextlib.suppress(pa.ArrowInvalid):
        return words.cast(kind)
    # Fortran writes the exponent of a double with a D.
    return (
        pc.replace_substring_regex(words.view(pa.binary()), r"(\.\d*)d", r"\1e").view(pa.string()).cast(kind)
    )


def _matches(words: pa.Array, pattern: str) -> int:
    return int(pc.match_substring_regex(words.view(pa.binary()), pattern).true_count)


def _is_logical(words: pa.Array) -> bool:
    return bool(0 < len(words) - words.null_count == pc.is_in(words, pa.array(_LOGICALS)).true_count)


def kind_of(cells: pa.Array) -> Literal["number", "logical", "text", "unknown"]:
    """What most of these cells hold."""
    words = _words(cells[:200]).drop_null()
    if len(words) < 200:
        words = _words(cells).drop_null()[:200]
    if not len(words):
        return "unknown"
    if _is_logical(words):
        return "logical"
    return "number" if 2 * _matches(words, _LIKE_A_NUMBER) >= len(words) else "text"


def values(item: Input, column: Column, cells: pa.Array, place: Callable[[int], str]) -> Array:
    """The array that a kernel takes. `place` tells where a row stands in the file."""
    if cells.type != pa.string():
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if item.test is not None and isinstance(item.test.value, str):
        return arrow.input_of(item, _text(pc.ascii_trim_whitespace(cells)))
    is_exact = item.test is not None and not isinstance(item.test.value, bool)

    def parse(part: pa.Array) -> pa.Array:
        if column.kind == "logical" or (item.test is not None and kind_of(part) == "logical"):
            return _logicals(_words(part))
        if is_exact and (integers := arrow.exact_integers(_words(part))) is not None:
            return integers
        return _numbers(_words(part), pa.float64())

    wanted = "true or false" if column.kind == "logical" else "a number"
    return arrow.input_of(item, parsed_or_refused(parse, cells, item.label, wanted, place))


def parsed_or_refused(
    parse: Callable[[pa.Array], pa.Array],
    cells: pa.Array,
    name: str,
    wanted: str,
    place: Callable[[int], str],
) -> pa.Array:
    try:
        return parse(cells)
    except _FAILURES:
        row = _first_failure(parse, cells)
    text = cells.view(pa.binary())[row].as_py().decode(errors="replace")[:40]
    has_comma = "," in text and "[" not in text
    advice = "write decimals with a point, not a comma" if has_comma else "correct it, or leave it empty"
    raise InputError(f"{place(row)} has {text!r} for {name}, which is not {wanted}: {advice}.")


def _text(cells: pa.Array) -> pa.Array:
    return pc.if_else(_words(cells, _NO_TEXT).is_null(), None, cells)


def _logicals(words: pa.Array) -> pa.Array:
    """Words as booleans. Any but true, false, their initials, 1 and 0 is invalid."""
    for initial, word in (("t", "true"), ("f", "false")):
        words = pc.if_else(pc.equal(words, initial), word, words)
    return words.cast(pa.bool_())


def _first_failure(parse: Callable[[pa.Array], pa.Array], cells: pa.Array) -> int:
    start, stop = 0, len(cells)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            parse(cells[start:middle])
            start = middle
        except _FAILURES:
            stop = middle
    return start


def declared(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """Cells whose type is stated, and among which NaN is a float."""
    words = _words(cells, [word for word in _NO_NUMBER if word != "nan" or not pa.types.is_floating(kind)])
    return _logicals(words) if kind == pa.bool_() else _numbers(words, kind)


def typed(cells: pa.Array, least: pa.DataType, *, is_padded: bool) -> pa.Array:
    """The cells in the first of the TYPES, from the `least` on, that holds them exactly.

    A file that `is_padded` fills its fields with blanks, and its decimals with zeros.
    """
    words = cells if least == pa.string() else _words(cells)
    present = len(words) - words.null_count
    for kind in TYPES[TYPES.index(least) : -1]:
        with contextlib.suppress(pa.ArrowInvalid):
            if not present:
                return pa.nulls(len(cells), kind)
            if kind == pa.bool_() and _is_logical(words):
                return _logicals(words)
            if pa.types.is_integer(kind) and _matches(words, _INTEGER) == present:
                return _numbers(words, kind)
            if kind == pa.float64() and not _matches(words, _WHOLE_IDENTIFIER if is_padded else _IDENTIFIER):
                return _numbers(words, kind)
    return _text(pc.ascii_trim_whitespace(cells) if is_padded else cells)


def count_padded(text: pa.Buffer, delimiter: str) -> int:
    """How many words of some lines begin like 007 or 0x7."""
    letters = np.frombuffer(text, np.uint8)
    found = [np.zeros(0, int)]
    for start in range(0, len(letters) - 1, _CACHED_BYTES):
        part = letters[start : start + _CACHED_BYTES + 1]
        # The text ends with a line break, which thus also stands before its first word.
        before = np.concatenate([letters[[start - 1]], part[:-2]])
        # Blanks, quotes, signs and the comma come before the point in ASCII.
        is_start = before < ord(".") if delimiter < "." else (before < ord(".")) | (before == ord(delimiter))
        found.append(start + np.flatnonzero(is_start & (part[:-1] == ord("0")) & (part[1:] >= ord("0"))))
    zeros = np.concatenate(found)
    is_exponent = (letters[zeros - 2] | 32 == ord("e")) & np.isin(letters[zeros - 1], list(b"+-"))
    return int((~is_exponent & np.isin(letters[zeros + 1], list(b"0123456789xX"))).sum())
