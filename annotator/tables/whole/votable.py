"""VOTables."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.io import votable
from astropy.io.votable import exceptions, tree

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.tables.files import open_output, reading
from annotator.tables.memory import MemoryTable
from annotator.tables.provenance import Cards, plain_keyword
from annotator.tables.table import STATUS, Additions, Target, Unwritable
from annotator.tables.whole.limits import read_whole, whole_columns

if TYPE_CHECKING:
    from annotator.tables.conversion import Batches, Cell

_DATATYPES = {"b1": "boolean", "u1": "unsignedByte", "i2": "short", "i4": "int", "i8": "long"}
_DATATYPES |= {"f4": "float", "f8": "double"}
_DTYPES = {datatype: dtype for dtype, datatype in _DATATYPES.items()}
#: astropy only warns where it cuts text short or clips a number.
_SPOILS_A_CELL = (exceptions.W46, exceptions.W51)
#: Archives leave a null integer empty. Before version 1.3 that was not allowed, and astropy then reads 0.
_OLD_VERSION = re.compile(rb"(<(?:\w+:)?VOTABLE\b)([^>]*)")
#: Text with no arraysize is one letter long, which those who leave it out never mean.
_NO_SIZE = re.compile(
    rb"""(<(?:\w+:)?(?:FIELD|PARAM))(?=\s[^>]*datatype=["'](?:unicodeC|c)har)(?![^>]*arraysize)"""
)
_BAD_CELL = re.compile(r":(?P<line>\d+):\d+: (\w+: )*(?P<reason>.*) \(in row \d+, col '(?P<id>.*)'\)")


class VoTable(MemoryTable):
    def __init__(self, document: Any, element: Any, label: str, path: Path) -> None:
        table = element.to_table(use_names_over_ids=True)
        table.meta = {param.name: _plain(param.value) for param in element.params}
        for column, field in zip(list(table.itercols()), element.fields, strict=True):
            column.format = None
            if column.dtype == object and field.datatype in ("char", "unicodeChar"):
                table[column.name] = column.astype(str)
        # A status may follow the table, to take back the OK before it.
        for info in document.iter_info():
            if info.name == STATUS and info.value != "OK":
                table.meta.setdefault(STATUS, info.value)
        super().__init__(table, label, path)
        self.document, self.element = document, element
        self.rows = len(table)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _as_version_1_3(tag: re.Match[bytes]) -> bytes:
    if re.search(rb"""\sversion\s*=\s*["']v?1\.[3-9]""", tag[2]):
        return tag[0]
    return tag[1] + b' version="1.3"' + re.sub(rb"""\sversion\s*=\s*["'][^"']*.""", b"", tag[2])


def _parse(path: Path) -> Any:
    data = _OLD_VERSION.sub(_as_version_1_3, read_whole(path, "a VOTable"), count=1)
    if inner := re.search(rb"<(?:\w+:)?(FITS|PARQUET)[\s>]|<(?:\w+:)?STREAM\s[^>]*href", data):
        where = f"as {inner[1].decode()} inside the XML" if inner[1] else "in another file"
        raise InputError(
            f"{path} is a VOTable with its rows {where}: convert it with 'stilts tcopy {path} table.fits'."
        )
    if not re.search(rb"<(?:\w+:)?BINARY", data):
        data = _NO_SIZE.sub(rb'\1 arraysize="*"', data)
    with reading(path, "a VOTable"):
        for category in _SPOILS_A_CELL:
            warnings.filterwarnings("always", category=category)
        # astropy adds the column to a ValueError, but not to a warning that is raised.
        warnings.showwarning = _raise_as_error
        try:
            return votable.parse(io.BytesIO(data), verify="warn", invalid="exception")
        except ValueError as error:
            if not (found := _BAD_CELL.search(str(error.args[0]))):
                raise
            raise InputError(
                f"line {found['line']} of {path} does not fit the declared type of column "
                f"{_name_of(found['id'], data)} ({found['reason'][:80]}): "
                "mend the datatype or arraysize of its FIELD, or leave a null cell empty."
            ) from error


def _raise_as_error(message: Any, *_: Any, **__: Any) -> None:
    raise ValueError(str(message))


def _name_of(identifier: str, data: bytes) -> str:
    fields = (tag.decode(errors="replace") for tag in re.findall(rb"<(?:\w+:)?FIELD\s[^>]*", data))
    attributes = (dict(re.findall(r"""(\w+)=["']([^"']*)""", tag)) for tag in fields)
    return next((a.get("name", identifier) for a in attributes if a.get("ID") == identifier), identifier)


def open_votable(path: Path, hdu: int | str | None) -> list[VoTable]:
    document = _parse(path)
    elements = list(document.iter_tables())
    with reading(path, "a VOTable"):
        tables = [
            VoTable(document, element, f"{path}[{number}]" if len(elements) > 1 else str(path), path)
            for number, element in enumerate(elements)
            if hdu in (None, number) or hdu in (element.name, element.ID)
        ]
    if not elements:
        errors = (info.content for info in document.iter_info() if info.value == "ERROR" and info.content)
        said = next((f"the archive says {' '.join(text.split())[:200]!r}" for text in errors), None)
        raise InputError(
            f"{path} holds no table: {said or 'if an archive sent it, it may hold an error message'}."
        )
    if not tables:
        raise InputError(f"{path} has no table {hdu}: --hdu takes a name, or 0 to {len(elements) - 1}.")
    return tables


def annotate_votable(table: VoTable, additions: Additions, target: Target) -> None:
    """Write the whole document, with new columns in this table."""
    document, element = table.document, table.element
    columns = [element.array[name] for name in element.array.dtype.names]
    for name, values in additions.columns(next(table.blocks(additions.inputs))).items():
        element.fields.append(
            _field(document, name, values.dtype, None, {"description": additions.descriptions[name]})
        )
        columns.append(values)
    for param in [param for param in element.params if plain_keyword(param.name)]:
        element.params.remove(param)
    _write(document, element, columns, additions.provenance.cards(table.meta), target)


def write_votable(batches: "Batches", target: Target) -> None:
    document = tree.VOTableFile(version="1.4")
    document.resources.append(resource := tree.Resource())
    resource.tables.append(element := tree.TableElement(document))
    columns = []
    for cell, array in whole_columns(batches):
        field, values = _column(document, cell, array)
        element.fields.append(field)
        columns.append(values)
    cards = {key: (_plain(value), batches.cards.get(key, ("", ""))[1]) for key, value in batches.meta.items()}
    if STATUS in cards:
        resource.infos.append(tree.Info(name=STATUS, value=cards.pop(STATUS)[0]))
    _write(document, element, columns, cards, target)


def _column(document: Any, cell: "Cell", array: Any) -> tuple[Any, Array]:
    dtype, shape = cell.dtype, cell.shape
    if dtype.kind == "S":
        if shape != ():
            raise Unwritable(cell.name, "arrays of text")
        text = array.fill_null("").to_numpy(zero_copy_only=False)
        letters = "".join(text)
        if max(letters, default=" ") > "\uffff":
            raise Unwritable(cell.name, "characters beyond U+FFFF")
        field = _field(document, cell.name, np.dtype("S" if letters.isascii() else "U"), "*", cell.notes)
        return field, np.ma.array(text, mask=array.is_null().to_numpy(zero_copy_only=False))
    # Only whole cells can be flagged as null, so integers in a vector need a value that stands for it.
    needs_null = dtype.kind in "iu" and bool(shape) and cell.extent.nulls
    if needs_null or dtype.str[1:] not in _DATATYPES:
        dtype = cell.signed()
    if shape is None:
        return _field(document, cell.name, dtype, "*", cell.notes), cell.lists(array)
    field = _field(document, cell.name, dtype, "x".join(map(str, reversed(shape))) or None, cell.notes)
    values = cell.values(array).astype(dtype)
    if needs_null:
        field.values.null = np.iinfo(dtype).min
        field._setup(field._config, None)
        values = np.ma.filled(values, field.values.null)
    return field, np.ma.getdata(values) if dtype.kind == "f" else values


def _field(document: Any, name: str, dtype: np.dtype[Any], size: str | None, notes: Mapping[str, str]) -> Any:
    datatype = {"S": "char", "U": "unicodeChar"}.get(dtype.kind) or _DATATYPES[dtype.str[1:]]
    with warnings.catch_warnings(action="ignore"):
        stated = {key: notes[key] for key in ("unit", "ucd") if key in notes}
        field = tree.Field(document, name=name, datatype=datatype, arraysize=size, **stated)
    field.description = notes.get("description")
    return field


def _params(document: Any, cards: Cards) -> Iterator[Any]:
    datatypes = {str: "unicodeChar", bool: "boolean", int: "long", float: "double"}
    for key, (value, note) in cards.items():
        if datatype := datatypes.get(type(value)):
            size = "*" if isinstance(value, str) else None
            param = tree.Param(document, name=key, datatype=datatype, arraysize=size, value=value)
            param.description = note or None
            yield param


def _make_writable(field: Any, cells: Array) -> None:
    """astropy reads more than it can write in binary."""
    if field.datatype == "char" and not all(str(cell).isascii() for cell in cells):
        field.datatype = "unicodeChar"
        field._setup(field._config, None)  # there is no public way to renew a field's converter
    elif cells.dtype == object and field.datatype in _DTYPES:
        # It would write each list in the type that the list happens to have, and not in the field's.
        for row, cell in enumerate(cells):
            cells[row] = np.ma.array(cell, _DTYPES[field.datatype], mask=np.ma.getmaskarray(cell))


def _write(document: Any, element: Any, columns: list[Array], cards: Cards, target: Target) -> None:
    with warnings.catch_warnings(action="ignore"), open_output(target.path, gzipped=target.gzipped) as stream:
        element.params.extend(_params(document, cards))
        element.create_arrays(len(columns[0]))
        for name, values in zip(element.array.dtype.names, columns, strict=True):
            element.array[name] = values
        for table in document.iter_tables():
            for field, name in zip(table.fields, table.array.dtype.names or (), strict=False):
                _make_writable(field, table.array[name].data)
        # BINARY2 keeps every bit and every null; text is rounded to a field's `precision`.
        document.to_xml(stream, tabledata_format="binary2")
