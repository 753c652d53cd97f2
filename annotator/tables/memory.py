"""Tables in memory: an astropy Table, a DataFrame, a structured array or a dict of arrays."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables.inputs import Input
from annotator.tables.provenance import Provenance, with_cards
from annotator.tables.table import Column, Marked
from annotator.tables.values import prepare

#: Rows enough to tell text from numbers, so that a large unused column of Python objects costs little.
_SAMPLE_ROWS = 1000
_BATCH_ROWS = 1 << 15


class MemoryTable(Marked):
    def __init__(self, data: Any, label: str = "the table", path: Path | None = None) -> None:
        self.data = data
        self.label = label
        #: The file that it was read from, if any.
        self.path = path
        self.rows: int | None = None
        self._items = [(str(key), column) for key, column in _items(data)]

    @property
    def meta(self) -> Mapping[str, Any]:
        meta = getattr(self.data, "meta", None)
        return meta if isinstance(meta, Mapping) else {}

    @cached_property
    def columns(self) -> list[Column]:
        columns = [_sampled(name, column) for name, column in self._items]
        if isinstance(self.data, np.ndarray) and hasattr(self.data, "columns"):  # astropy's FITS_rec
            return [replace(column, unit=self.data.columns[column.name].unit or "") for column in columns]
        return columns

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        columns = dict(self._items)
        arrays = self._arrays({item.column: columns[item.column] for item in inputs})
        yield [self._prepare(item, arrays[item.column]) for item in inputs]

    def _arrays(self, columns: Mapping[str, Any], rows: int = 1) -> dict[str, Array]:
        """Each column as an array, masked if it has nulls. A scalar stands for every row."""
        arrays = {name: _array(column) for name, column in columns.items()}
        lengths = {len(array) for array in arrays.values() if array.ndim}
        if len(lengths) > 1:
            raise InputError(
                f"the columns of {self.label} differ in length: {min(lengths)} and {max(lengths)}."
            )
        rows = max(lengths, default=rows)
        return {name: array if array.ndim else array.repeat(rows) for name, array in arrays.items()}

    def _prepare(self, item: Input, array: Array) -> Array:
        if item.index is not None:
            array = element(array, item.index)
        if array.dtype.kind not in "biuf" and not (item.test and isinstance(item.test.value, str)):
            raise InputError(f"column {item.column} of {self.label} holds something other than numbers.")
        return prepare_masked(item, array)

    def batches(
        self, keep: Sequence[str] | None, inputs: Sequence[Input], jobs: int
    ) -> Iterator[tuple[Any, list[Array]]]:
        whole, block = self._as_batch(keep), next(self.blocks(inputs))
        # Inputs that are all scalars stand for every row.
        rows = max([len(whole), *map(len, block)])
        block = [np.broadcast_to(values, rows) for values in block]
        for start in range(0, max(rows, 1), _BATCH_ROWS):
            yield whole.slice(start, _BATCH_ROWS), [values[start : start + _BATCH_ROWS] for values in block]

    def _as_batch(self, keep: Sequence[str] | None) -> Any:
        from annotator.tables import arrow

        if keep is None and hasattr(self.data, "columns") and any(_index_names(self.data)):
            return MemoryTable(self.data.reset_index(), self.label)._as_batch(None)
        columns, metadata = self._kept(keep), None
        if getattr(self.data, "has_mixin_columns", False) and columns:
            columns, metadata = _without_mixins(self.data[list(columns)])
        arrays = {}
        is_frame = hasattr(self.data, "assign")
        for name, values in (columns if is_frame else self._arrays(columns, self._length)).items():
            with arrow.naming(name):
                arrays[name] = arrow.from_series(values) if is_frame else arrow.from_numpy(values)
        units = {column.name: {"unit": column.unit} for column in self.columns if column.unit}
        notes = {name: _notes(column) | units.get(name, {}) for name, column in columns.items()}
        return arrow.batch_of(arrays, notes).replace_schema_metadata(metadata)

    @property
    def _length(self) -> int:
        shapes = ([len(c)] if isinstance(c, list) else getattr(c, "shape", ()) for _, c in self._items)
        return int(next((shape[0] for shape in shapes if shape), 1))

    def _kept(self, keep: Sequence[str] | None) -> dict[str, Any]:
        columns = dict(self._items)
        if keep is None:
            check_names([name for name, _ in self._items], self.label)
        return columns if keep is None else {name: columns[name] for name in keep}

    def with_columns(
        self, new: Mapping[str, Array], keep: Sequence[str] | None, provenance: Provenance
    ) -> Any:
        """A table of the same kind: the columns to keep, or all, then the new ones, and their record."""
        data = self.data
        if isinstance(data, np.ndarray):
            return _extended_array(data, list(self._kept(keep)), new)
        if hasattr(data, "assign"):
            keys = {str(key): key for key in data.columns}
            return (data if keep is None else data[[keys[name] for name in keep]]).assign(**new)
        if not hasattr(data, "add_columns"):
            return self._kept(keep) | dict(new)
        result = data[list(self._kept(keep))]
        result.add_columns(list(new.values()), names=list(new), copy=False)
        result.meta = with_cards(self.meta, provenance.cards(self.meta, keep))
        return result


def _without_mixins(table: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """Quantities, times and coordinates as plain columns, and astropy's recipes to build them again."""
    from astropy.table import represent_mixins_as_columns

    from annotator.tables.astropy_meta import RECIPES, dump

    plain = represent_mixins_as_columns(table)
    header = {"datatype": [], "meta": {RECIPES: plain.meta.get(RECIPES, {})}}
    return dict(plain.items()), {RECIPES: "\n".join(dump(header))}


def _notes(column: Any) -> dict[str, Any]:
    if hasattr(column, "isna"):  # a Series gives its cells as attributes
        return {}
    info = getattr(column, "info", None)
    notes = {key: getattr(info, key, None) for key in ("description", "format")}
    notes = {key: value for key, value in notes.items() if isinstance(value, str)}
    ucd = (getattr(info, "meta", None) or {}).get("ucd")
    return notes | {"unit": _unit(column), "ucd": ucd}


def _unit(column: Any) -> str:
    unit = None if hasattr(column, "isna") else getattr(column, "unit", None)
    return "" if unit is None else str(unit)


def check_names(names: Sequence[str], label: str) -> None:
    """Refuse columns that would overwrite each other in a table that knows them by name."""
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{label} has two columns called {twice[0]}: rename one, or use --keep.")


def prepare_masked(item: Input, array: Array) -> Array:
    return prepare(item, np.ma.getdata(array), np.ma.getmaskarray(array) if np.ma.is_masked(array) else None)


def element(vectors: Any, index: int) -> Any:
    """A view of one element of each row, counted as if the cells were flat."""
    return vectors[:, *np.unravel_index(index, vectors.shape[1:])]


def and_masks(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Those of the names that are known, and the columns in which astropy stores their masks."""
    among = set(known)
    return list(dict.fromkeys(both for name in names for both in (name, f"{name}.mask") if both in among))


def describe(name: str, dtype: np.dtype[Any], shape: Sequence[int], unit: str = "") -> Column:
    """A column whose cells have this type and shape."""
    length = math.prod(shape) if shape else None
    if dtype.kind in "iuf":
        return Column(name, "number", length, unit)
    if dtype.kind in "SUT":
        return Column(name, "text", length, unit)
    return Column(name, "logical" if dtype.kind == "b" else "other", length, unit)


def _items(data: Any) -> list[tuple[Any, Any]]:
    if isinstance(data, np.ndarray | np.void) and data.dtype.names:
        return [(name, _field_of(data, name)) for name in data.dtype.names]
    if callable(getattr(data, "items", None)):
        return list(data.items())
    if callable(getattr(data, "keys", None)):
        return [(key, data[key]) for key in data.keys()]  # noqa: SIM118 (a Row iterates over its values)
    raise InputError(
        f"a {type(data).__name__} is not a table: give a file name, an astropy Table, "
        "a DataFrame, a structured array or a dict of arrays."
    )


def _field_of(data: Any, name: str) -> Any:
    """A field of a structured array. astropy's FITS_rec scales integers but leaves their TNULL in place."""
    column = data.columns[name] if hasattr(data, "columns") else None
    if column is None or not isinstance(column.null, int | np.integer):
        return data[name]
    return np.ma.array(data[name], mask=data.view(np.ndarray)[name] == column.null)


def _index_names(data: Any) -> list[Any]:
    return list(getattr(getattr(data, "index", None), "names", []))


def _array(column: Any) -> Array:
    """A column's values without their unit, uncopied where possible, and masked if any is null."""
    if hasattr(column, "isna"):
        values, null = _from_pandas(column)
    else:
        null = np.asarray(getattr(column, "mask", False))
        try:
            values = np.asarray(getattr(column, "unmasked", column))
        except ValueError:
            values = np.fromiter(column, object)
    if values.dtype.kind == "O":
        return _from_objects(values, null)
    return np.ma.array(values, mask=null) if null.dtype == bool and null.any() else values


def _from_pandas(column: Any) -> tuple[Array, Array]:
    dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
    if dtype.kind not in "biuf":
        return np.asarray(column), np.asarray(column.isna())
    if dtype is column.dtype and isinstance(dtype, np.dtype):
        return np.asarray(column), np.asarray(False)
    return column.to_numpy(dtype, na_value=dtype.type(0)), np.asarray(column.isna())


def _from_objects(objects: Array, null: Array) -> Array:
    """Python objects as an array of the type that they share, or unchanged if they share none."""
    null = null | np.reshape([cell is None for cell in objects.flat], objects.shape).astype(bool)
    cells = [float(cell) if isinstance(cell, Decimal) else cell for cell in objects[~null]]
    try:
        present = np.array(cells)
    except ValueError:
        return objects
    values = np.ma.masked_all(objects.shape + present.shape[1:], present.dtype)
    values.data[...] = np.zeros((), present.dtype)
    values[~null] = present
    return values if null.any() else values.data


def _sampled(name: str, column: Any) -> Column:
    unit = _unit(column)
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return describe(name, dtype, column.shape[1:], unit)
    if hasattr(column, "isna"):
        column = column.dropna().iloc[:_SAMPLE_ROWS] if column.count() else column.iloc[:0]
    elif isinstance(column, list | tuple | np.ndarray):
        column = column[:_SAMPLE_ROWS]
    elif hasattr(column, "info"):
        return Column(name, "other")  # astropy's coordinates and times
    sample = _array(column)
    return describe(name, sample.dtype, sample.shape[1:], unit)


def _extended_array(data: Any, kept: list[str], new: Mapping[str, Array]) -> Any:
    if hasattr(data, "columns"):
        from astropy.io import fits

        added = fits.ColDefs(_records(new))
        return fits.FITS_rec.from_columns([*(data.columns[name] for name in kept), *added])
    result = _records({name: data[name] for name in kept} | dict(new))
    return result.view(np.recarray) if isinstance(data, np.recarray) else result


def _records(fields: Mapping[str, Array]) -> Any:
    first = next(iter(fields.values()))
    dtype = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
    result: Any = (np.ma.empty if np.ma.isMaskedArray(first) else np.empty)(len(first), dtype)
    for name, values in fields.items():
        result[name] = values
    return result
