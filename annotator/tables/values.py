"""From a column's stored values to the array that a kernel takes."""

import operator

import numpy as np

from annotator.arrays import Array
from annotator.tables.inputs import Input, Test

_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def prepare(item: Input, values: Array, null: Array | None = None) -> Array:
    """Numbers with NaN for null or, for an input with a test, its outcome with false for null.

    `values` has one element for each row. Numbers without nulls are passed on as they are, uncopied.
    """
    if item.test is not None:
        outcome = _outcome(item.test, values)
        return outcome if null is None else outcome & ~null
    return values if null is None else np.where(null, np.nan, values.astype(np.float64))


def _outcome(test: Test, values: Array) -> Array:
    compare = _COMPARE[test.operator]
    if isinstance(test.value, str):
        # Trailing blanks are padding in FITS, and in SQL's CHAR.
        wanted = test.value.rstrip(" ")
        if values.dtype.kind == "S":
            return np.asarray(compare(np.strings.rstrip(values), wanted.encode()))
        return np.asarray(compare(np.strings.rstrip(values.astype(str)), wanted))
    if isinstance(test.value, bool):
        return np.asarray(np.abs(values) > 0 if test.value else values == 0)
    return np.asarray(compare(values, test.value) & (values == values))
