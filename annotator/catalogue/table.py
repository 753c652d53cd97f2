"""What every kind of table offers: its columns, and their values in blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from annotator.formula.inputs import Input
from annotator.formula.numpy_kernel import Array


@dataclass(frozen=True)
class Column:
    name: str
    #: "unknown" is a column of a text file with no value in its first rows.
    kind: Literal["number", "logical", "text", "other", "unknown"]
    #: The number of elements of a vector column. None for a scalar.
    length: int | None = None
    unit: str = ""


class Table(Protocol):
    @property
    def label(self) -> str:
        """How messages name the table."""

    @property
    def columns(self) -> Sequence[Column]: ...

    @property
    def meta(self) -> Mapping[str, Any]:
        """The values of its header, by keyword."""

    def blocks(self, inputs: Sequence[Input]) -> Iterator[list[Array]]:
        """Consecutive blocks of rows, each with one array for each input, as `values.prepare` makes them."""
