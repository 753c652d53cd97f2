"""HDF5 tables: a dataset of records, or a group with one dataset for each column, as RAIL writes them."""

import posixpath
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from annotator.arrays import Array
from annotator.errors import InputError, needs_extra
from annotator.tables.files import cause, read_each, reading
from annotator.tables.inputs import Input
from annotator.tables.memory import MemoryTable, and_masks, describe
from annotator.tables.provenance import with_cards
from annotator.tables.table import Additions, Column, Marked, Target, Unwritable

if TYPE_CHECKING:
    from annotator.tables.conversion import Batches

with needs_extra("formats", "HDF5"):
    import h5py

BLOCK_BYTES = 8 << 20
_CHUNK_BYTES = 1 << 18
_ASTROPY = ".__table_column_meta__"


def open_hdf5(path: Path, hdu: int | str | None) -> list["Hdf5Table"]:
    with reading(path, "HDF5"), h5py.File(path, "r") as file:
        nodes = [file]
        file.visititems(lambda name, node: nodes.append(node))
        frames = tuple(f"{node.name}/" for node in nodes if "pandas_type" in node.attrs)
        nodes = [node for node in nodes if not f"{node.name}/".startswith(frames)]
        tables = [Hdf5Table(path, node) for node in nodes if _is_records(node) or _datasets(node)]
    chosen = [table for table in tables if hdu is None or table.name == "/" + str(hdu).strip("/")]
    if frames and not chosen:
        raise InputError(
            f"{path} is in pandas' own layout of HDF5: convert it with "
            f"pandas.read_hdf({str(path)!r}, {frames[0].strip('/')!r}).to_parquet('table.parquet')."
        )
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


def _column(name: str, dtype: np.dtype[Any], shape: tuple[int, ...], notes: Mapping[str, Any]) -> Column:
    dtype = np.dtype(bytes) if h5py.check_string_dtype(dtype) else dtype
    return describe(name, dtype, shape, str(notes.get("unit") or ""))


def _attributes(node: Any) -> dict[str, Any]:
    values = {key: v.item() if isinstance(v, np.generic) else v for key, v in node.attrs.items()}
    values = {key: v.decode(errors="replace") if isinstance(v, bytes) else v for key, v in values.items()}
    return _scalars(values)


def _scalars(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: v for key, v in values.items() if isinstance(v, str | int | float | np.number)}


class Hdf5Table(Marked):
    def __init__(self, path: Path, node: Any) -> None:
        self.path = path
        self.name: str = node.name
        self.label = f"{path}[{self.name}]"
        self.meta = _attributes(node)
        #: astropy's description, if there is one.
        self.header: dict[str, Any] | None = None
        self.is_records = _is_records(node)
        if self.is_records:
            cells = {name: (node.dtype[name].base, node.dtype[name].shape) for name in node.dtype.names}
            self._lengths = dict.fromkeys(cells, len(node))
            self._notes: dict[str, Any] = {}
        else:
            cells = {name: (member.dtype, member.shape[1:]) for name, member in _datasets(node).items()}
            self._lengths = {name: len(node[name]) for name in cells}
            self._notes = {name: _attributes(node[name]) for name in cells}
        if self.name + _ASTROPY in node.file:
            from annotator.tables import astropy_meta

            self.header = astropy_meta.load([line.decode() for line in node.file[self.name + _ASTROPY]])
            self.meta = astropy_meta.keywords(self.header) | self.meta
            self._notes = astropy_meta.notes(self.header)
        self.names = list(cells)
        self.columns = [_column(name, *cell, self._notes.get(name, {})) for name, cell in cells.items()]
        self.rows = max(self._lengths.values())
        self._step = max(BLOCK_BYTES // max(sum(np.dtype(cell).itemsize for cell in cells.values()), 1), 1)

    def length(self, names: Sequence[str]) -> int:
        lengths = {self._lengths[name]: name for name in names}
        if len(lengths) > 1:
            raise InputError(f"{' and '.join(list(lengths.values())[:2])} of {self.label} differ in length.")
        return next(iter(lengths))

    def _read(self, names: Sequence[str]) -> Iterator[dict[str, Array]]:
        """At least one block of these columns, with their masks applied."""
        names = and_masks(names, self.names)

        def read() -> Iterator[dict[str, Array]]:
            with h5py.File(self.path, "r") as file:
                node = file[self.name]
                for start in range(0, max(self.length(names), 1), self._step):
                    rows = slice(start, start + self._step)
                    # Whole records are read many times as fast as some of their fields.
                    block = node[rows] if self.is_records else {name: node[name][rows] for name in names}
                    yield _with_masks({name: block[name] for name in names})

        return read_each(read(), self.path, "HDF5")

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        for arrays in self._read([item.column for item in inputs]):
            # Copies, since a caller that kept views would keep every column of the table.
            yield [values.copy() for values in next(MemoryTable(arrays, self.label).blocks(inputs))]

    def batches(
        self, keep: Sequence[str] | None, inputs: Sequence[Input], jobs: int
    ) -> Iterator[tuple[Any, list[Array]]]:
        from annotator.tables import arrow

        names = self.names if keep is None else keep
        for block in self._read([*names, *(item.column for item in inputs)]):
            arrays = {}
            for name in (name for name in names if name in block):
                with arrow.naming(name):
                    arrays[name] = arrow.from_numpy(block[name], h5py.check_vlen_dtype(block[name].dtype))
            yield arrow.batch_of(arrays, self._notes), next(MemoryTable(block, self.label).blocks(inputs))


def _with_masks(arrays: dict[str, Array]) -> dict[str, Array]:
    """astropy stores the mask of `x` as `x.mask`."""
    for name in list(arrays):
        if getattr(arrays.get(f"{name}.mask"), "dtype", None) == np.bool_:
            arrays[name] = np.ma.array(arrays[name], mask=arrays.pop(f"{name}.mask"))
    return arrays


def annotate_hdf5(table: Hdf5Table, additions: Additions, target: Target) -> None:
    """Write the table with its new columns and, without --keep, the rest of the file."""
    kept = None if additions.keep is None else and_masks(additions.keep, table.names)
    rows = table.length([*(item.column for item in additions.inputs), *(kept or ())])
    if kept is None:
        shutil.copyfile(table.path, target.path)
    with h5py.File(table.path, "r") as source, _writing(target.path, "r+" if kept is None else "w") as file:
        old = source[table.name]
        node = (_new_records if table.is_records else _new_datasets)(old, file, kept, additions, rows)
        attributes = with_cards(old.attrs, additions.provenance.cards(table.meta, additions.keep))
        for key in set(node.attrs) - set(attributes):
            del node.attrs[key]
        node.attrs.update(attributes)
        if table.header:
            from annotator.tables.astropy_meta import annotated

            _describe(file, table.name, annotated(table.header, kept, additions))
        place = slice(0, 0)
        for block in table.blocks(additions.inputs):
            new, place = additions.columns(block), slice(place.stop, place.stop + len(block[0]))
            if table.is_records:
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


def _describe(file: Any, name: str, header: Mapping[str, Any]) -> None:
    from annotator.tables.astropy_meta import dump

    file.pop(name + _ASTROPY, None)
    file[name + _ASTROPY] = np.array([line.encode() for line in dump(header)])


def _joined(records: Array, new: dict[str, Array], dtype: np.dtype[Any]) -> Array:
    joined = np.empty(len(records), dtype)
    for name in dtype.names or ():
        joined[name] = new[name] if name in new else records[name]
    return joined


def _new_records(old: Any, file: Any, kept: list[str] | None, additions: Additions, rows: int) -> Any:
    fields = [(name, old.dtype[name]) for name in kept or old.dtype.names] + list(additions.dtypes.items())
    if old.name in file:
        del file[old.name]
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


def write_hdf5(batches: "Batches", target: Target) -> None:
    """One dataset of records, /data, with astropy's description of its units and masks."""
    from annotator.tables.astropy_meta import RECIPES, entry, mask_recipe

    cells, fields, entries, recipes = batches.cells(), list[Any](), [], {}
    for cell in cells:
        is_ragged = cell.shape is None
        fields.append((cell.name, h5py.vlen_dtype(cell.dtype) if is_ragged else cell.dtype, cell.shape or ()))
        entries.append(entry(cell.name, cell.dtype, cell.notes))
        if cell.extent.nulls and not is_ragged:
            fields.append((f"{cell.name}.mask", bool, cell.shape))
            entries.append(entry(f"{cell.name}.mask", np.dtype(bool), {}))
            recipes[cell.name] = mask_recipe(cell.name)
    dtype = np.dtype(fields)
    with _writing(target.path, "w") as file:
        chunk = min(max(_CHUNK_BYTES // dtype.itemsize, 1), batches.rows or _CHUNK_BYTES)
        try:
            data = file.create_dataset("data", (0,), dtype, maxshape=(None,), chunks=(chunk,))
        except ValueError as error:
            raise Unwritable(None, f"more columns than a record has room for ({cause(error)})") from error
        for batch in batches.fitting():
            records = np.empty(len(batch), dtype)
            for cell, array in zip(cells, batch.columns, strict=True):
                records[cell.name] = values = cell.lists(array) if cell.shape is None else cell.values(array)
                if cell.name in recipes:
                    records[f"{cell.name}.mask"] = np.ma.getmaskarray(values)
            data.resize(len(data) + len(records), 0)
            data[len(data) - len(records) :] = records
        data.attrs.update(_scalars(batches.meta))
        _describe(
            file,
            "data",
            {"datatype": entries, "meta": batches.meta | ({RECIPES: recipes} if recipes else {})},
        )
