"""Reading columns, and expressions of them, in double precision."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from annotator.arrays import FloatArray
from annotator.catalogue.annotation import Annotation
from annotator.formula.expression import Expr, apply
from annotator.formula.photometry import Photometry
from annotator.link.binding import choose_table
from annotator.link.condition import condition
from annotator.link.estimate import galaxy_cut
from annotator.link.linker import Linker
from annotator.link.plausibility import check_magnitudes
from annotator.link.program import Output, Program
from annotator.options import Progress, no_progress
from annotator.tables.columns import Schema
from annotator.tables.formats import TableChoice, open_tables
from annotator.tables.inputs import Input
from annotator.tables.table import Table

_BLOCK_ROWS = 65_536
_CHECKED_ROWS = 5_000


class Reader:
    """Collects what is wanted of a table, by name, and then reads it."""

    def __init__(self, table: Table) -> None:
        self.table, self.schema = table, Schema(table)
        self.linker = Linker(self.schema.resolve)
        self.photometry: Photometry | None = None
        self._outputs: list[Output] = []

    @classmethod
    def open(cls, source: Any, choice: TableChoice, define: Callable[["Reader"], object]) -> "Reader":
        """The reader of the one table that has what `define` asks of it."""

        def defined(table: Table) -> Reader:
            define(reader := cls(table))
            return reader

        return choose_table(open_tables(source, hdu=choice.hdu, names=choice.names), defined)[1]

    @cached_property
    def program(self) -> Program:
        """To be asked for once everything has been added."""
        return self.linker.program(self._outputs)

    def add(self, name: str, value: Expr, valid: Expr = True) -> None:
        self._outputs.append(Output(name, value, valid))

    def add_columns(self, columns: Iterable[tuple[str, str | None]]) -> None:
        """Columns as they stand, each under the name of its kind. None is passed over."""
        for kind, column in columns:
            if column is not None:
                self.add(kind, self.linker.read(Input(column, kind=kind)))

    def select(self, where: str | None, photometry: Photometry | None = None) -> None:
        """Add `selected`, 1 for galaxies that pass `where`. Their photometry is checked as it is read."""
        self.photometry = photometry
        cuts = [True if photometry is None else galaxy_cut(self.linker, photometry)]
        cuts.append(True if where is None else condition(self.linker, where))
        self.add("selected", apply("select", apply("and", *cuts), 1.0, 0.0))

    def blocks(self, progress: Progress = no_progress) -> Iterator[dict[str, FloatArray]]:
        annotation = Annotation(self.program, self.table, progress=progress)
        sample: list[FloatArray] = []
        for whole in self.table.blocks(self.program.inputs):
            for start in range(0, len(whole[0]), _BLOCK_ROWS):
                inputs = [values[start : start + _BLOCK_ROWS] for values in whole]
                columns = annotation.columns(inputs)
                if self.photometry and sum(part.shape[1] for part in sample) < _CHECKED_ROWS:
                    sample.append(np.array([values[columns["selected"] > 0] for values in inputs], float))
                    if sum(part.shape[1] for part in sample) >= _CHECKED_ROWS:
                        self._check(sample)
                yield columns
        if 0 < sum(part.shape[1] for part in sample) < _CHECKED_ROWS:
            self._check(sample)

    def _check(self, parts: list[FloatArray]) -> None:
        assert self.photometry is not None
        sample = dict(zip(self.program.inputs, np.hstack(parts), strict=True))
        check_magnitudes(self.table.label, sample, self.photometry, self.photometry.bands)

    def whole(self, progress: Progress = no_progress) -> dict[str, FloatArray]:
        return Annotation(self.program, self.table).joined(self.blocks(progress))
