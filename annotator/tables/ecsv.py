"""ECSV, which astropy reads and writes whole."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from astropy.table import Table

from annotator.tables.files import open_input, reading
from annotator.tables.memory import MemoryTable, gathered


def read(path: Path) -> MemoryTable:
    with reading(path, "ECSV"), io.TextIOWrapper(open_input(path), "utf-8-sig") as stream:
        return MemoryTable(Table.read(stream.read(), format="ascii.ecsv"), str(path), path)


def write(batches: Iterable[Table], stream: IO[bytes]) -> None:
    gathered(batches).write(text := io.StringIO(), format="ascii.ecsv")
    stream.write(text.getvalue().encode())
