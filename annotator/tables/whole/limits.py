"""The most that is held in memory, and the way from batches to whole columns."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annotator.errors import InputError
from annotator.tables.files import is_gzipped, open_input, reading
from annotator.tables.table import Unwritable

if TYPE_CHECKING:
    from annotator.tables.conversion import Batches, Cell

MAX_BYTES = 500_000_000
MAX_VALUES = 50_000_000


def read_whole(path: Path, kind: str) -> bytes:
    with reading(path, kind), open_input(path) as stream:
        is_small = is_gzipped(path) or path.stat().st_size <= MAX_BYTES
        data = stream.read(MAX_BYTES + 1) if is_small else b""
    if not is_small or len(data) > MAX_BYTES:
        raise InputError(
            f"{path} is {kind}, which is read whole, and has over {MAX_BYTES // 10**6} MB: "
            f"download it as FITS, or convert it with 'stilts tcopy {path} table.fits'."
        )
    return data


def whole_columns(batches: "Batches") -> Iterator[tuple["Cell", Any]]:
    """Each column as one Arrow array."""
    import pyarrow as pa

    # Text is padded to its greatest length, at four bytes a character.
    row = sum(math.prod(cell.shape or ()) * max(cell.dtype.itemsize // 8, 1) for cell in batches.cells())
    parts, rows = [], 0
    for part in batches.fitting():
        parts.append(part)
        rows += len(part)
        if max(rows, batches.rows or 0) * row > MAX_VALUES:
            raise Unwritable(None, f"over {MAX_VALUES:,} values, the most for a format that is written whole")
    columns = pa.Table.from_batches(parts).columns
    return zip(batches.cells(), (column.combine_chunks() for column in columns), strict=True)
