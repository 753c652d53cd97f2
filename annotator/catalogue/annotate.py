"""The library's ways to apply formulas: to a table in memory, to a file, or to many."""

import os
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from annotator.catalogue.annotation import Annotation, Progress
from annotator.catalogue.job import Formulas, Job
from annotator.catalogue.memory import MemoryTable
from annotator.catalogue.table import Table
from annotator.errors import InputError
from annotator.formula.numpy_kernel import Array
from annotator.formula.program import Program
from annotator.output import remove_leftovers


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_bound(source: Any, formulas: Formulas, **options: Any) -> tuple[Table, Program]:
    return Job.of(formulas, **options).open(source)


def compute_all(table: Table, program: Program) -> dict[str, Array]:
    """The program's outputs. Implausible magnitudes raise InputError."""
    columns, tally = Annotation(program).compute_table(table, threads=available_cores())
    tally.check(program, table.label)
    return columns


def predict(source: Any, formulas: Formulas, **options: Any) -> dict[str, Array]:
    return compute_all(*open_bound(source, formulas, **options))


def is_batch(table: Any, output: str | PathLike[str]) -> bool:
    """Whether the output is a directory of files."""
    if not isinstance(table, str | PathLike):
        return isinstance(table, list | tuple)
    return os.path.isdir(table) or os.path.isdir(output) or os.fspath(output).endswith(("/", os.sep))


def annotate(
    table: Any,
    formulas: Formulas,
    output: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = lambda done, total: None,
    on_failure: Callable[[str], None] | None = None,
    **options: Any,
) -> Any:
    """Add the formulas' columns to a table.

    For a table in memory and no `output`, the result is a new table of the same kind. A file is streamed to
    `output`, and a Summary returned. A list of files or a directory goes to the directory `output`: a file
    that fails stops no other, and is then raised as InputError unless `on_failure` is there to be told.
    The other options are `photometry`, `redshift`, `redshift_err`, `where`, `keep`, `prefix`,
    `propagated_error`, `imf`, `h0`, `hdu` and `names`, as on the command line.
    """
    if jobs is not None and jobs < 1:
        raise InputError("--jobs must be at least 1.")
    job, jobs = Job.of(formulas, **options), jobs or available_cores()
    is_list, is_path = isinstance(table, list | tuple), isinstance(table, str | PathLike)
    if output is None:
        if is_list or is_path:
            raise InputError(
                "annotating a file needs an output; Formula.predict gives the new columns alone."
            )
        opened, program = job.open(table)
        assert isinstance(opened, MemoryTable)
        keep = job.annotation(opened, program).keep
        return opened.with_columns(compute_all(opened, program), keep)
    if is_batch(table, output):
        from annotator.catalogue.batch import annotate_files

        return annotate_files(
            [Path(item) for item in (table if is_list else [table])],
            job,
            Path(output),
            overwrite=overwrite,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            on_failure=on_failure,
        )
    if scheduler is not None:
        raise InputError(
            f"--scheduler spreads files over a cluster: make the output a directory, as {output}/."
        )
    remove_leftovers([Path(output)])
    return job.write(table, Path(output), overwrite=overwrite, jobs=jobs, progress=progress)
