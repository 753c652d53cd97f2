"""HDF5 tables: a dataset of records, or a group with one dataset for each column, as RAIL writes them."""

import posixpath
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from annotator.arrays import Array
from annotator.errors import InputError, needs_extra
from annotator.tables.astropy_meta import set_units, with_new_columns
from annotator.tables.files import cause, read_each, reading
from annotator.tables.inputs import Input
from annotator.tables.memory import MemoryTable, and_masks, astropy_table, describe, gathered, with_masks
from annotator.tables.provenance import Cards, with_cards
from annotator.tables.table import Additions, Column, Marked

with needs_extra("formats", "HDF5"):
    import h5py

BLOCK_BYTES = 16 << 20
_ASTROPY = ".__table_column_meta__"


def open_hdf5(path: Path, hdu: int | str | None) -> list["Hdf5Table"]:
    with reading(path, "HDF5"), h5py.File(path, "r") as file:
        nodes = [file]
        file.visititems(lambda name, node: nodes.append(node))
        tables = [Hdf5Table(path, node) for node in nodes if _is_records(node) or _datasets(node)]
    chosen = [table for table in tables if hdu is None or table.name == "/" + str(hdu).strip("/")]
    if not tables:
        raise InputError(f"{path} holds no table: neither a dataset of records nor a group of columns.")
    if not chosen:
        raise InputError(f"{path} has no table {hdu}: --hdu takes {', '.join(t.name for t in tables[:8])}.")
    return chosen


def _is_records(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and node.dtype.names is not None and node.ndim == 1


def _datasets(node: Any) -> dict[str, Any]:
    """The datasets of a group that could be columns."""
    members = node.items() if isinstance(node, h5py.Group) else ()
    return {
        name: member
        for name, member in members
        if isinstance(member, h5py.Dataset) and member.shape and not member.dtype.names
        if not name.endswith(_ASTROPY)
    }


def _column(name: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Column:
    return describe(name, np.dtype(bytes) if h5py.check_string_dtype(dtype) else dtype, shape)


class Hdf5Table(Marked):
    def __init__(self, path: Path, node: Any) -> None:
        self.path = path
        self.name: str = node.name
        self.label = f"{path}[{self.name}]"
        self.meta = {key: v.item() if isinstance(v, np.generic) else v for key, v in node.attrs.items()}
        self._is_records = _is_records(node)
        if self._is_records:
            cells = {name: (node.dtype[name].base, node.dtype[name].shape) for name in node.dtype.names}
            self._lengths = dict.fromkeys(cells, len(node))
        else:
            cells = {name: (member.dtype, member.shape[1:]) for name, member in _datasets(node).items()}
            self._lengths = {name: len(node[name]) for name in cells}
        self.columns = [_column(name, *cell) for name, cell in cells.items()]
        self.rows = max(self._lengths.values())
        self._step = max(BLOCK_BYTES // max(sum(np.dtype(cell).itemsize for cell in cells.values()), 1), 1)

    def _length(self, names: Sequence[str]) -> int:
        lengths = {self._lengths[name]: name for name in names}
        if len(lengths) > 1:
            raise InputError(f"{' and '.join(list(lengths.values())[:2])} of {self.label} differ in length.")
        return next(iter(lengths))

    def _read(self, node: Any, names: Sequence[str], rows: slice) -> dict[str, Array]:
        if self._is_records:
            records = node.fields(list(names))[rows]
            return with_masks({name: records[name] for name in names})
        return with_masks({name: node[name][rows] for name in names})

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        names = and_masks([item.column for item in inputs], self.columns)

        def read() -> Iterator[dict[str, Array]]:
            with h5py.File(self.path, "r") as file:
                for start in range(0, self._length(names), self._step):
                    yield self._read(file[self.name], names, slice(start, start + self._step))

        for arrays in read_each(read(), self.path, "HDF5"):
            yield from MemoryTable(arrays, self.label).blocks(inputs)

    def batches(self, keep: Sequence[str] | None) -> Iterator[Any]:
        names = list(self._lengths) if keep is None else and_masks(keep, self.columns)
        with reading(self.path, "HDF5"), h5py.File(self.path, "r") as file:
            arrays = self._read(file[self.name], names, slice(self._length(names)))
            table = astropy_table({name: _plain(values) for name, values in arrays.items()}, self.columns)
            if self.name + _ASTROPY in file:
                set_units(table, _description(file, self.name))
        table.meta.update({key: v for key, v in self.meta.items() if isinstance(v, str | int | float)})
        yield table

    def annotate(self, additions: Additions, path: Path, cards: Cards) -> None:
        """Write the table with its new columns and, without --keep, the rest of the file."""
        inputs = additions.inputs
        kept = None if additions.keep is None else and_masks(additions.keep, self.columns)
        rows = self._length([*(item.column for item in inputs), *(kept or ())])
        if kept is None:
            shutil.copyfile(self.path, path)
        with h5py.File(self.path, "r") as source, _writing(path, "r+" if kept is None else "w") as file:
            old = source[self.name]
            node = (_new_records if self._is_records else _new_datasets)(old, file, kept, additions, rows)
            node.attrs.update(with_cards(old.attrs, cards))
            place = slice(0, 0)
            for block in self.blocks(inputs):
                new, place = additions.columns(block), slice(place.stop, place.stop + len(block[0]))
                if self._is_records:
                    node[place] = _joined(old[place], new, node.dtype)
                else:
                    for name, values in new.items():
                        node[name][place] = values


@contextmanager
def _writing(path: Path, mode: str) -> Iterator[Any]:
    try:
        with h5py.File(path, mode) as file:
            yield file
    except (OSError, RuntimeError) as error:
        # h5py reports a full disk as either, and over several lines.
        raise OSError(cause(error)) from error


def _description(file: Any, name: str) -> str:
    return b"\n".join(file[name + _ASTROPY][:]).decode()


def _plain(values: Array) -> Array:
    """Strings of any length as numpy's own."""
    return (
        values.astype(bytes) if values.dtype == object and h5py.check_string_dtype(values.dtype) else values
    )


def _joined(records: Array, new: dict[str, Array], dtype: np.dtype[Any]) -> Array:
    joined = np.empty(len(records), dtype)
    for name in dtype.names or ():
        joined[name] = new[name] if name in new else records[name]
    return joined


def _new_records(old: Any, file: Any, kept: list[str] | None, additions: Additions, rows: int) -> Any:
    fields = [(name, old.dtype[name]) for name in kept or old.dtype.names] + list(additions.dtypes.items())
    if old.name in file:
        del file[old.name]
    if (name := old.name + _ASTROPY) in file:
        header = with_new_columns(_description(file, old.name), additions.dtypes)
        del file[name]
        file[name] = np.array(header.encode().split(b"\n"))
    packing = {"compression": old.compression, "compression_opts": old.compression_opts} if rows else {}
    return file.create_dataset(old.name, (rows,), np.dtype(fields), **packing)


def _new_datasets(old: Any, file: Any, kept: list[str] | None, additions: Additions, rows: int) -> Any:
    group = file.require_group(old.name)
    for name in kept or ():
        old.copy(name, group)
    for name, dtype in additions.dtypes.items():
        if name in group:
            raise InputError(f"{posixpath.join(old.name, name)} exists: give the new columns a --prefix.")
        group.create_dataset(name, (rows,), dtype)
    return group


def write_hdf5(batches: Iterable[Any], path: Path) -> None:
    """One dataset of records, /data, with astropy's description of its units and masks."""
    from astropy.io.misc.hdf5 import write_table_hdf5

    table = gathered(batches)
    for column in table.itercols():
        if column.dtype.kind == "f" and np.ma.is_masked(column):
            table[column.name] = column.filled(np.nan)
    with _writing(path, "w") as file:
        write_table_hdf5(table, file, "data", serialize_meta=True)
        file["data"].attrs.update({k: v for k, v in table.meta.items() if isinstance(v, str | int | float)})
