"""IRSA's IPAC tables, and the journals' machine-readable tables (MRT)."""

import io
import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.io import ascii
from astropy.table import Column, MaskedColumn, Table

from annotator.tables.files import cause, open_output, reading
from annotator.tables.memory import MemoryTable
from annotator.tables.table import Additions, Target, Unwritable
from annotator.tables.whole.limits import read_whole, whole_columns

if TYPE_CHECKING:
    from annotator.tables.conversion import Batches

_RULE = re.compile(r"[-=]{7,}\s*")


def _lines(path: Path, kind: str) -> list[str]:
    lines = read_whole(path, kind).removeprefix(BOM_UTF8).splitlines()
    return [line.decode(errors="surrogateescape") for line in lines if line.strip()]


def _parsed(lines: list[str], kind: str) -> Table:
    with warnings.catch_warnings(action="ignore"):
        return ascii.read(lines, format=kind.lower(), guess=False)


def open_ipac(path: Path) -> MemoryTable:
    with reading(path, "IPAC"):
        table = _parsed(_lines(path, "IPAC"), "IPAC")
    keywords = {key: entry["value"] for key, entry in table.meta.pop("keywords", {}).items()}
    table.meta = {key: value for key, value in table.meta.items() if value} | keywords
    return MemoryTable(table, str(path), path)


def open_mrt(path: Path) -> MemoryTable:
    with reading(path, "MRT"):
        return MemoryTable(_parsed(_lines(path, "MRT"), "MRT"), str(path), path)


def _columns(batches: "Batches", element: str) -> Iterator[Column]:
    """Scalars that are 64-bit numbers or text. A vector becomes a column for each `element`."""
    for cell, array in whole_columns(batches):
        if cell.shape is None:
            raise Unwritable(cell.name, "lists of varying length")
        values: Any = np.ma.asarray(cell.values(array)).reshape(len(array), int(np.prod(cell.shape)))
        null = np.ma.getmaskarray(values) | (values.data != values.data)
        if values.dtype.kind == "S":
            values = np.strings.decode(values.data, "utf-8")
        elif values.dtype.kind == "f":
            values = values.data.astype(str).astype(float)  # the digits that a float32 is written with
        else:
            values = values.data.astype(cell.signed() if cell.dtype == np.uint64 else np.int64)
        notes = {key: cell.notes.get(key) for key in ("unit", "description")}
        for index in range(values.shape[1]):
            name = element.format(cell.name, index) if cell.shape else cell.name
            column = MaskedColumn(values[:, index], name, null[:, index], **notes)
            yield column if null[:, index].any() else Column(column)


def _write(table: Table, kind: str, target: Target) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            table.write(text := io.StringIO(), format=f"ascii.{kind.lower()}")
    except Exception as error:
        raise Unwritable(None, f"what astropy cannot write ({cause(error)})") from error
    _save(text.getvalue().splitlines(), table, kind, target)


def _save(lines: list[str], table: Table, kind: str, target: Target) -> None:
    """Write the lines if they read back as the table. Fixed fields lose outer blanks and may round."""
    try:
        found = _parsed(lines, kind)
    except Exception as error:
        raise Unwritable(None, f"what astropy cannot read back ({cause(error)})") from error
    for column in table.itercols():
        if column.name not in found.colnames or _cells(found[column.name]) != _cells(column):
            raise Unwritable(column.name, "values that would not read back as they are")
    with open_output(target.path, gzipped=target.gzipped) as stream:
        stream.writelines(f"{line}\n".encode(errors="surrogateescape") for line in lines)


def _cells(column: Column) -> list[Any]:
    return [cell.strip() or None if isinstance(cell, str) else cell for cell in column.tolist()]


def write_ipac(batches: "Batches", target: Target) -> None:
    values = {key: value for key, value in batches.meta.items() if isinstance(value, str | int | float)}
    meta = {"keywords": {key.replace(" ", "_"): {"value": value} for key, value in values.items()}}
    _write(
        Table(list(_columns(batches, "{}_{}")), meta=meta | {"comments": batches.meta.get("comments", [])}),
        "IPAC",
        target,
    )


def write_mrt(batches: "Batches", target: Target) -> None:
    _write(Table(list(_columns(batches, "{}[{}]"))), "MRT", target)


def annotate_mrt(table: MemoryTable, additions: Additions, target: Target) -> None:
    """Add to the file's own lines, since astropy's writer leaves out the title, the authors and the notes."""
    assert table.path is not None
    lines, expected = _lines(table.path, "MRT"), table.data.copy(copy_data=False)
    heading = next(n for n, line in enumerate(lines) if line.strip().lower().startswith("byte-by-byte"))
    rules = [n for n, line in enumerate(lines) if n > heading and _RULE.fullmatch(line)]
    rows = lines[rules[-1] + 1 :]
    ends = (re.match(r"\s*(?:\d+\s*-)?\s*(\d+)\s+[AIFE]\d", line) for line in lines[rules[1] : rules[2]])
    width = max([*map(len, rows), *(int(end[1]) for end in ends if end)])
    rows, described = [row.ljust(width) for row in rows], []
    for name, values in additions.columns(next(table.blocks(additions.inputs))).items():
        form, size = ("E15.8", 15) if values.dtype.kind == "f" else ("I5", 5)
        cells = ["" if v != v else f"{v:.8E}" if form[0] == "E" else str(v) for v in values.tolist()]
        rows = [f"{row} {cell:>{size}}" for row, cell in zip(rows, cells, strict=True)]
        note = "? " * (form[0] == "E") + additions.descriptions[name]
        described.append(f"{width + 2:4}-{width + 1 + size:3} {form:6} ---    {name} {note}")
        width += 1 + size
        expected[name] = MaskedColumn([float(cell or 0) for cell in cells], mask=[not cell for cell in cells])
    _save([*lines[: rules[2]], *described, *lines[rules[2] : rules[-1] + 1], *rows], expected, "MRT", target)
