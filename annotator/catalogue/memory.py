"""Tables in memory: an astropy Table, a DataFrame, a structured array or a dict of arrays."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from annotator.catalogue.table import Column
from annotator.catalogue.values import prepare
from annotator.errors import InputError
from annotator.formula.inputs import Input
from annotator.formula.numpy_kernel import Array


class MemoryTable:
    def __init__(self, data: Any, label: str = "the table") -> None:
        self.data = data
        self.label = label
        if isinstance(data, np.ndarray) and data.dtype.names:
            self._keys = list(data.dtype.names)
        elif callable(getattr(data, "keys", None)):
            self._keys = list(data.keys())
        else:
            raise InputError(
                f"a {type(data).__name__} is not a table: give a file name, an astropy Table, "
                "a DataFrame, a structured array or a dict of arrays."
            )

    @cached_property
    def columns(self) -> list[Column]:
        return [_describe(str(key), self.data[key]) for key in self._keys]

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        keys = {str(key): key for key in self._keys}
        arrays = []
        for item in inputs:
            values, null = _unmask(self.data[keys[item.column]])
            if item.index is not None:
                values = values.reshape(len(values), np.prod(values.shape[1:]))[:, item.index]
                null = None if null is None else null.reshape(len(null), -1)[:, item.index]
            arrays.append(prepare(item, values, null))
        if len({len(array) for array in arrays}) > 1:
            raise InputError(f"the columns of {self.label} differ in length.")
        yield arrays

    def with_columns(self, new: Mapping[str, Array], keep: Sequence[str] | None) -> Any:
        """A table of the same kind: the columns to keep, or all, then the new ones."""
        data, kept = self.data, self._keys if keep is None else list(keep)
        if isinstance(data, np.ndarray):
            fields = {name: np.asanyarray(data[name]) for name in kept} | dict(new)
            dtype = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
            result: Any = (np.ma.empty if np.ma.isMaskedArray(data) else np.empty)(len(data), dtype)
            for name, values in fields.items():
                result[name] = values
            return result
        result = {key: data[key] for key in kept} if isinstance(data, Mapping) else data[kept].copy()
        for name, values in new.items():
            result[name] = values
        return result


def _unmask(column: Any) -> tuple[Array, Array | None]:
    """A column's values, and where they are null if any are."""
    if hasattr(column, "isna"):
        null = column.isna().to_numpy()
        filler = "" if column.dtype.kind == "O" else 0
        values = column.to_numpy(
            getattr(column.dtype, "numpy_dtype", None), na_value=column.dtype.kind != "b" and filler
        )
    else:
        null = np.asarray(getattr(column, "mask", False))
        values = np.atleast_1d(np.asarray(getattr(column, "unmasked", column)))
        if values.dtype.kind == "O":
            null = null | np.equal(values, None)  # type: ignore[call-overload]
    if values.dtype.kind == "O":
        values = _from_objects(values, null)
    return values, np.broadcast_to(null, values.shape[: null.ndim] or values.shape) if null.any() else None


def _from_objects(values: Array, null: Array) -> Array:
    """Python objects as an array of the type that they share, or unchanged if they share none."""
    try:
        present = np.array(values[~null].tolist())
    except ValueError:
        return values
    if present.ndim > 1 and null.any():
        return values
    result = np.zeros((len(values), *present.shape[1:]), present.dtype)
    result[~null] = present
    return result


def _describe(name: str, column: Any) -> Column:
    if getattr(getattr(column, "dtype", None), "kind", "O") in "biuf":
        kind, shape = column.dtype.kind, column.shape
    else:
        # The first rows are enough to tell text from numbers, and a large unused column costs nothing.
        values = _unmask(column[:1000] if np.ndim(column) else column)[0]
        kind, shape = values.dtype.kind, values.shape
    length = int(np.prod(shape[1:])) if len(shape) > 1 else None
    unit = str(getattr(column, "unit", None) or "") if not hasattr(column, "isna") else ""
    if kind in "iuf":
        return Column(name, "number", length, unit)
    return Column(name, "logical" if kind == "b" else "text" if kind in "SUT" else "other", length, unit)
