"""From the cells of a text table to values. Whatever is not plainly a number never becomes one."""

import contextlib
from collections.abc import Callable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables import arrow
from annotator.tables.inputs import Input
from annotator.tables.memory import prepare_masked
from annotator.tables.table import Column
from annotator.tables.values import prepare

_NO_TEXT = pa.array(["", "null"])
_NO_NUMBER = pa.array(["", "null", "nan", "na", "n/a", "#n/a", "none", "--", "\\n"])
_LOGICALS = pa.array(["true", "t", "false", "f"])
#: Looser than a number, so that `20,5` is reported as a bad number and not as a column of text.
_LIKE_A_NUMBER = r"^[-+−]?([.,]?\d[-+\d.,ed %]*|inf|infinity)$"
_INTEGER = r"^-?(0|[1-9]\d*)$"
#: A leading zero, or an integer that a double would round.
_IDENTIFIER = r"^[-+]?(0\d|\d{16,}$)"


def _words(cells: pa.Array, nulls: pa.Array = _NO_NUMBER) -> pa.Array:
    """The cells trimmed and in lower case, with null for the words that stand for no value."""
    words = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
    return pc.if_else(pc.is_in(words, nulls), None, words)


def _matches(words: pa.Array, pattern: str) -> int:
    return int(pc.match_substring_regex(words.view(pa.binary()), pattern).true_count)


def _is_logical(words: pa.Array) -> bool:
    return bool(0 < len(words) - words.null_count == pc.is_in(words, _LOGICALS).true_count)


def kind_of(cells: pa.Array) -> Literal["number", "logical", "text", "unknown"]:
    """What most of these cells hold."""
    words = _words(cells).drop_null()[:200]
    if not len(words):
        return "unknown"
    if _is_logical(words):
        return "logical"
    return "number" if 2 * _matches(words, _LIKE_A_NUMBER) >= len(words) else "text"


def values(item: Input, column: Column, cells: pa.Array, place: Callable[[int], str]) -> Array:
    """The array that a kernel takes. `place` tells where a row stands in the file."""
    if item.test is not None and isinstance(item.test.value, str):
        null = _words(cells, _NO_TEXT).is_null().to_numpy(zero_copy_only=False)
        return prepare(
            item, arrow.to_numpy(pc.ascii_trim_whitespace(cells).view(pa.binary()), column.name), null
        )
    is_exact = item.test is not None and not isinstance(item.test.value, bool)

    def parse(part: pa.Array) -> pa.Array:
        if column.kind == "logical" or (item.test is not None and kind_of(part) == "logical"):
            return _logicals(_words(part))
        if is_exact and (integers := arrow.exact_integers(_words(part))) is not None:
            return integers
        with contextlib.suppress(pa.ArrowInvalid):
            return part.cast(pa.float64())
        return _words(part).cast(pa.float64())

    try:
        array = arrow.to_numpy(parse(cells), column.name)
    except pa.ArrowInvalid:
        row = _first_failure(parse, cells)
        text = cells.view(pa.binary())[row].as_py().decode(errors="replace")[:40]
        advice = (
            "write decimals with a point, not a comma" if "," in text else "correct it, or leave it empty"
        )
        wanted = "true or false" if column.kind == "logical" else "a number"
        raise InputError(
            f"{place(row)} has {text!r} for {column.name}, which is not {wanted}: {advice}."
        ) from None
    return prepare_masked(item, array)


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
        except pa.ArrowInvalid:
            stop = middle
    return start


def typed(cells: pa.Array) -> pa.Array:
    """A whole column in the type that holds all of it exactly, for a format that has types."""
    words = _words(cells)
    present = len(words) - words.null_count
    if _is_logical(words):
        return _logicals(words)
    is_whole = present and _matches(words, _INTEGER) == present
    if is_whole and (integers := arrow.exact_integers(words)) is not None:
        return integers
    if not _matches(words, _IDENTIFIER):
        with contextlib.suppress(pa.ArrowInvalid):
            return words.cast(pa.float64())
    return pc.if_else(_words(cells, _NO_TEXT).is_null(), None, cells)
