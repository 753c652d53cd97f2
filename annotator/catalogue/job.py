"""Formulas with the user's options, ready to be applied to any number of tables."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from annotator.catalogue.annotation import Annotation, Progress
from annotator.catalogue.binding import bind, choose_table
from annotator.catalogue.columns import Schema
from annotator.catalogue.formats import open_tables, write_annotated
from annotator.catalogue.table import Table
from annotator.catalogue.tally import Tally
from annotator.errors import InputError
from annotator.formula.file import load
from annotator.formula.inputs import Input
from annotator.formula.link import Request, check_request, in_order
from annotator.formula.model import Formula
from annotator.formula.program import Program
from annotator.output import check_writable, whole_file

FormulaSource: TypeAlias = Formula | str | PathLike[str]
Formulas: TypeAlias = FormulaSource | Sequence[FormulaSource]

# Binding a large formula takes longer than annotating a small tile, and tiles share their columns.
# Each program holds on to its formulas, so their ids stay theirs.
_programs: dict[tuple[Any, ...], Program] = {}
_MOST_PROGRAMS = 32


@dataclass(frozen=True)
class Summary:
    """What annotating did: the columns that were read, a line for each kind, and the counts of rows."""

    columns_read: list[str]
    tally: Tally


def load_all(formulas: Formulas) -> tuple[Formula, ...]:
    return in_order([*map(load, [formulas] if isinstance(formulas, Formula | str | PathLike) else formulas)])


@dataclass(frozen=True)
class Job:
    formulas: tuple[Formula, ...]
    request: Request
    hdu: int | str | None = None
    names: list[str] | None = None
    keep: Sequence[str] | None = None
    #: Columns to pass through as further outputs.
    extra: tuple[Input, ...] = ()

    @classmethod
    def of(
        cls,
        formulas: Formulas,
        *,
        hdu: int | str | None = None,
        names: list[str] | None = None,
        keep: Sequence[str] | None = None,
        extra: Sequence[Input] = (),
        **request: Any,
    ) -> "Job":
        keep = keep.split(",") if isinstance(keep, str) else keep
        job = cls(load_all(formulas), Request(**request), hdu, names, keep, tuple(extra))
        check_request(job.formulas, job.request)  # here, or it would be reported once for each file
        return job

    def open(self, source: Any) -> tuple[Table, Program]:
        """The table that has the columns which the formulas need, and their program for it."""
        return choose_table(open_tables(source, hdu=self.hdu, names=self.names), self._bind)

    def _bind(self, table: Table) -> Program:
        key = (*map(id, self.formulas), repr(self.request), self.extra, tuple(table.columns))
        program = _programs.get(key)
        if program is None:
            if len(_programs) >= _MOST_PROGRAMS:
                _programs.clear()
            program = _programs[key] = bind(self.formulas, self.request, table, self.extra)
        return program

    def annotation(self, table: Table, program: Program) -> Annotation:
        return Annotation(program, Schema(table).kept(self.keep, [item.name for item in program.outputs]))

    def write(
        self,
        source: Any,
        output: Path,
        *,
        overwrite: bool,
        jobs: int,
        progress: Progress,
        share: float = 1.0,
        when_whole: Callable[[Path], None] = lambda temporary: None,
    ) -> Summary:
        """Annotate a table, which is this `share` of all that the run has to do, into a file."""
        check_writable(output, overwrite=overwrite)
        table, program = self.open(source)
        in_place = isinstance(source, str | PathLike) and output.exists() and os.path.samefile(source, output)
        if in_place and self.keep is not None:
            raise InputError(f"--keep would drop columns of {source} for good: write to another file.")
        rows = round((getattr(table, "rows", None) or 0) / share)
        annotation = replace(self.annotation(table, program), rows=rows)
        with whole_file(output, overwrite=overwrite, only_copy=in_place) as temporary:
            tally = write_annotated(table, annotation, temporary, output, jobs=jobs, progress=progress)
            tally.check(program, table.label)
            when_whole(temporary)
        counted = Tally.of_nothing(program)
        counted.add(replace(tally, suspects=[]))
        return Summary(program.columns_read, counted)
