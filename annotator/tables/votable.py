"""VOTables, which astropy reads whole."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import votable
from astropy.io.votable import tree

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables.files import open_input, reading
from annotator.tables.memory import MemoryTable, gathered
from annotator.tables.provenance import Cards


class VoTable(MemoryTable):
    def __init__(self, document: Any, element: Any, label: str, path: Path) -> None:
        table = element.to_table(use_names_over_ids=True)
        table.meta.update({param.name: _plain(param.value) for param in element.params})
        super().__init__(table, label, path)
        self.document, self.element = document, element
        self.rows = len(table)

    def load(self, keep: Sequence[str] | None = None) -> Any:
        table = super().load(keep)
        for column in table.itercols():
            if column.dtype == object and all(isinstance(cell, str) for cell in np.asarray(column)):
                table[column.name] = column.astype(str)
        return table

    def write_with(self, new: Mapping[str, Array], stream: IO[bytes], cards: Cards) -> None:
        """Write the whole document, with new columns in this table."""
        element, old = self.element, self.element.array
        for name, values in new.items():
            datatype = "float" if values.dtype.kind == "f" else "short"
            element.fields.append(tree.Field(self.document, name=name, datatype=datatype))
        element.create_arrays(len(old))
        columns = [*(old[name] for name in old.dtype.names), *new.values()]
        for name, values in zip(element.array.dtype.names, columns, strict=True):
            element.array[name] = values
        _write(self.document, element, stream, cards)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def open_votable(path: Path, hdu: int | str | None) -> list[VoTable]:
    with reading(path, "a VOTable"), open_input(path) as stream:
        document = votable.parse(stream, verify="ignore", invalid="exception")
        elements = list(document.iter_tables())
        tables = [
            VoTable(document, element, f"{path}[{number}]" if len(elements) > 1 else str(path), path)
            for number, element in enumerate(elements)
            if hdu in (None, number) or hdu in (element.name, element.ID)
        ]
    if not elements:
        raise InputError(f"{path} holds no table: if an archive sent it, it may hold an error message.")
    if not tables:
        raise InputError(f"{path} has no table {hdu}: --hdu takes a name, or 0 to {len(elements) - 1}.")
    return tables


def write_votable(batches: Iterable[Any], stream: IO[bytes], cards: Cards) -> None:
    table = gathered(batches)
    for column in table.itercols():
        if column.dtype.kind in "SU" and column.ndim > 1:
            raise ValueError(f"column {column.name} holds arrays of text")
        if column.dtype.kind in "iu" and column.dtype.str[1:] not in ("u1", "i2", "i4", "i8"):
            # VOTable has no other integers.
            if np.ma.filled(column, 0).max(initial=0) > np.iinfo(np.int64).max:
                raise ValueError(f"column {column.name} holds integers beyond 2**63")
            table[column.name] = column.astype(np.int64)
    document = votable.from_table(table)
    earlier = {str(key): (value, "") for key, value in table.meta.items() if isinstance(value, str | float)}
    for key in ("ID", "name", "ref", "ucd", "utype", "description"):
        earlier.pop(key, None)
    _write(document, document.get_first_table(), stream, {**earlier, **cards})


def _write(document: Any, element: Any, stream: IO[bytes], cards: Cards) -> None:
    for param in [param for param in element.params if param.name in cards]:
        element.params.remove(param)
    for key, (value, note) in cards.items():
        is_text = isinstance(value, str)
        datatype, size = ("unicodeChar", "*") if is_text else ("double", None)
        param = tree.Param(document, name=key, datatype=datatype, arraysize=size, value=value)
        param.description = note or None
        element.params.append(param)
    # BINARY2, from version 1.3, keeps every bit and every null; text is rounded to a field's `precision`.
    if document.version in ("1.0", "1.1", "1.2"):
        document.version = "1.3"
    document.to_xml(stream, tabledata_format="binary2")
