"""What every kind of table offers: its columns, and their values in blocks. What writers are given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from annotator.arrays import Array
from annotator.tables.inputs import Input
from annotator.tables.provenance import Provenance


@dataclass(frozen=True)
class Column:
    name: str
    #: "unknown" is a column of a text file with no value in its first rows.
    kind: Literal["number", "logical", "text", "other", "unknown"]
    #: The number of elements of a vector column. None for a scalar.
    length: int | None = None
    unit: str = ""


#: The keyword by which an archive says that it cut its answer short. Conversions carry it along.
STATUS = "QUERY_STATUS"
_INCOMPLETE = {"OVERFLOW": "cut it short at a limit on rows", "ERROR": "met an error while writing it"}


class Marked:
    """The `warnings` of a table, from the marks in its header."""

    @property
    def warnings(self: Any) -> list[str]:
        if (status := str(self.meta.get(STATUS))) not in _INCOMPLETE:
            return []
        return [f"{self.label} is truncated: the archive {_INCOMPLETE[status]} ({STATUS} is {status})."]


class Table(Protocol):
    @property
    def label(self) -> str:
        """How messages name the table."""

    @property
    def columns(self) -> Sequence[Column]: ...

    @property
    def meta(self) -> Mapping[str, Any]:
        """The values of its header, by keyword."""

    @property
    def path(self) -> Path | None:
        """The file that it was read from, if any."""

    @property
    def rows(self) -> int | None:
        """None where only reading the table would tell."""

    @property
    def warnings(self) -> list[str]:
        """Sentences for the user, such as that the table is a truncated download."""

    def batches(
        self, keep: Sequence[str] | None, inputs: Sequence[Input], jobs: int
    ) -> Iterator[tuple[Any, list[Array]]]:
        """Arrow batches of the columns to keep or else all, each with its block of inputs.

        There is at least one, and all have one schema. A table that finds its types too narrow widens them
        and raises Outgrown; read again, it gives the same rows in each batch.
        """

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        """Consecutive blocks of rows, each with one array for each input, as `values.prepare` makes them."""


class Additions(Protocol):
    """The columns that a writer adds to a table, and the way to compute them."""

    inputs: Sequence[Input]
    #: The table's own columns that stay. None for all.
    keep: tuple[str, ...] | None
    dtypes: Mapping[str, np.dtype[Any]]
    descriptions: Mapping[str, str]
    provenance: Provenance

    def columns(self, inputs: Sequence[Array]) -> dict[str, Array]:
        """The new columns for a block of inputs: `compute`, then `count`."""

    def compute(self, inputs: Sequence[Array], into: Sequence[Array] = ()) -> tuple[dict[str, Array], Any]:
        """In any thread or process: a block's new columns, made `into` given arrays if any, and its tally."""

    def count(self, tally: Any) -> None:
        """In the main thread: take note of a finished block."""


@dataclass(frozen=True)
class Format:
    """A kind of file. Its functions are named from `annotator.tables`, so that none is imported in vain."""

    name: str
    #: The first is the usual one.
    suffixes: tuple[str, ...]
    #: From a path, and the value of the `option` if there is one, to a Table or a list of them.
    reader: str
    #: Takes `conversion.Batches` and a Target.
    writer: str
    #: Takes a Table that this format's reader opened, Additions and a Target, and converts nothing.
    copier: str | None = None
    #: Whether the copier can leave columns out.
    copier_selects: bool = True
    #: A pattern that the file's first bytes match.
    signature: bytes | None = None
    option: Literal["hdu", "names", ""] = ""
    #: Those that plain text may have. A new file gets the first.
    delimiters: str = ""
    #: Whether such files often have a suffix of plain text.
    passes_for_text: bool = False
    can_be_gzipped: bool = True
    has_nan_and_null: bool = False
    has_all_types: bool = False


@dataclass(frozen=True)
class Target:
    """Where and how to write."""

    path: Path
    format: Format
    gzipped: bool
    jobs: int
    #: Whether the output is named like the input, so that text keeps its delimiter.
    is_alike: bool
    #: Whether NaN is the input's way to write null.
    nan_is_null: bool


class Outgrown(Exception):
    """Later rows do not fit what the first ones suggested, and the table must be written again."""


class Unwritable(Exception):
    """The output's format cannot hold a column, or with no name the table."""

    def __init__(self, column: str | None, what: str) -> None:
        super().__init__(f"{'it' if column is None else f'column {column}'} holds {what}")
