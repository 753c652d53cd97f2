"""Formulas with the user's options, ready to be applied to any number of tables."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from annotator.catalogue.annotation import Annotation, Summary
from annotator.errors import InputError
from annotator.formula.file import Formulas
from annotator.formula.model import Formula
from annotator.link.binding import bind, choose_table
from annotator.link.program import Program
from annotator.link.recognition import survey_formulas
from annotator.link.request import Request, load_all
from annotator.options import Progress, no_progress
from annotator.output import check_writable, whole_file
from annotator.tables.columns import Schema
from annotator.tables.formats import TableChoice, open_tables, write_annotated
from annotator.tables.inputs import Input
from annotator.tables.table import Table

# Binding a large formula takes longer than annotating a small tile, and tiles share their columns.
# Each program holds on to its formulas, so their ids stay theirs.
_programs: dict[tuple[Any, ...], Program] = {}
_MOST_PROGRAMS = 32
_DIAGNOSED_ROWS = 20_000


@dataclass(frozen=True, kw_only=True)
class JobOptions(Request, TableChoice):
    """The options that decide what an output holds."""

    keep: Sequence[str] | None = None


@dataclass(frozen=True)
class Job:
    formulas: tuple[Formula, ...]
    options: JobOptions
    _diagnosed: set[int] = field(default_factory=set, compare=False)

    @classmethod
    def of(cls, formulas: Formulas | None, options: JobOptions) -> "Job":
        """Without formulas, each table gets the built-in ones of its survey."""
        if formulas is None:
            return cls((), options.only(JobOptions))
        job = cls(load_all(formulas), options.only(JobOptions))
        options.check(job.formulas)  # here, or it would be reported once for each file
        return job

    def open(self, source: Any, extra: tuple[Input, ...] = ()) -> tuple[Table, Program]:
        """The table that has the columns which the formulas need, and their program for it."""

        def bound(table: Table) -> Program:
            key = (*map(id, self.formulas), repr(self.options), extra, tuple(table.columns))
            if (program := _programs.get(key)) is None:
                if len(_programs) >= _MOST_PROGRAMS:
                    _programs.clear()
                formulas, options = self.formulas, self.options
                if not formulas:
                    formulas, options = survey_formulas(options, Schema(table))
                program = _programs[key] = bind(formulas, options, table, extra)
            return program

        return choose_table(open_tables(source, hdu=self.options.hdu, names=self.options.names), bound)

    def kept(self, table: Table, program: Program) -> tuple[str, ...] | None:
        return Schema(table).kept(self.options.keep, [item.name for item in program.outputs])

    def write(
        self,
        source: Any,
        output: Path,
        *,
        overwrite: bool,
        jobs: int,
        progress: Progress = no_progress,
        share: float = 1.0,
        when_whole: Callable[[Path], None] = lambda temporary: None,
    ) -> Summary:
        """Annotate a table, which is this `share` of all that the run has to do, into a file."""
        check_writable(output, overwrite=overwrite)
        table, program = self.open(source)
        in_place = isinstance(source, str | PathLike) and output.exists() and os.path.samefile(source, output)
        if in_place and self.options.keep is not None:
            raise InputError(f"--keep would drop columns of {source} for good: write to another file.")
        annotation = Annotation(program, table, self.kept(table, program), progress=progress, share=share)
        with whole_file(output, overwrite=overwrite, only_copy=in_place) as temporary:
            write_annotated(table, annotation, temporary, output, jobs=jobs)
            # Of many small files with the same columns, one speaks for the others.
            is_repeat = (
                share < 1 and annotation.tally.rows < _DIAGNOSED_ROWS and id(program) in self._diagnosed
            )
            summary = annotation.finish(diagnose=not is_repeat)
            self._diagnosed.add(id(program))
            when_whole(temporary)
        return summary


@dataclass(frozen=True, kw_only=True)
class RunOptions(JobOptions):
    overwrite: bool = False
    #: Processes or threads. By default, one for each core.
    jobs: int | None = None
    scheduler: str | None = None
    progress: Progress = no_progress
    #: Told of each file that fails, among many. Without it, InputError is raised at the end.
    on_failure: Callable[[str], None] | None = None

    @property
    def workers(self) -> int:
        if self.jobs is not None and self.jobs < 1:
            raise InputError("--jobs must be at least 1.")
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.jobs or cores or 1
