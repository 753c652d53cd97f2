"""The library's ways to apply formulas: to a table in memory, to a file, or to many."""

import os
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from annotator.arrays import Array
from annotator.catalogue.annotation import Annotation
from annotator.catalogue.job import Job, RunOptions
from annotator.errors import InputError
from annotator.formula.file import Formulas
from annotator.link.program import Program
from annotator.options import keywords
from annotator.output import remove_leftovers
from annotator.science import mixture
from annotator.science.calibration import mixture_of
from annotator.tables.memory import MemoryTable
from annotator.tables.table import Table

#: The densities that are computed at a time, few enough to stay in cache.
_CELLS = 1 << 15


def compute_all(table: Table, program: Program, options: RunOptions) -> dict[str, Array]:
    """The program's outputs. Implausible magnitudes raise InputError."""
    annotation = Annotation(program, table, progress=options.progress, threads=options.workers)
    columns = annotation.whole(table)
    for warning in annotation.finish().warnings:
        warnings.warn(warning, stacklevel=4)
    return columns


@keywords
def predict(formulas: Formulas, table: Any, *, options: RunOptions) -> dict[str, Array]:
    """The new columns for a table, by name. The options are those of `annotate`."""
    return compute_all(*Job.of(formulas, options).open(table), options)


def is_batch(table: Any, output: str | PathLike[str]) -> bool:
    """Whether the output is a directory of files."""
    if not isinstance(table, str | PathLike):
        return isinstance(table, list | tuple)
    return os.path.isdir(table) or os.path.isdir(output) or os.fspath(output).endswith(("/", os.sep))


@keywords
def annotate(
    table: Any,
    formulas: Formulas | None = None,
    output: str | PathLike[str] | None = None,
    *,
    options: RunOptions,
) -> Any:
    """Add the formulas' columns to a table. The options are those of the command.

    Without `formulas`, the table's survey is recognised and its built-in formulas are used.
    For a table in memory and no `output`, the result is a new table of the same kind. A file is streamed to
    `output`, and a Summary returned. A list of files or a directory goes to the directory `output`: a file
    that fails stops no other, and is then raised as InputError unless `on_failure` is there to be told.
    """
    job, jobs, is_list = Job.of(formulas, options), options.workers, isinstance(table, list | tuple)
    if output is None:
        if is_list or isinstance(table, str | PathLike):
            raise InputError(
                "annotating a file needs an output; Formula.predict gives the new columns alone."
            )
        opened, program = job.open(table)
        assert isinstance(opened, MemoryTable)
        keep = job.kept(opened, program)
        return opened.with_columns(compute_all(opened, program, options), keep, program.provenance)
    if is_batch(table, output):
        from annotator.catalogue.batch.run import annotate_files

        return annotate_files([*map(Path, table if is_list else [table])], job, Path(output), options)
    if options.scheduler is not None:
        raise InputError(
            f"--scheduler spreads files over a cluster: make the output a directory, as {output}/."
        )
    remove_leftovers([Path(output)])
    return job.write(table, Path(output), overwrite=options.overwrite, jobs=jobs, progress=options.progress)


@keywords
def pdf(formulas: Formulas, table: Any, grid: ArrayLike, *, options: RunOptions) -> Array:
    """p(z) per unit redshift, of shape (rows, len(grid)). A row without a value has NaN."""
    try:
        redshifts = np.array(grid, float, ndmin=1)
    except (TypeError, ValueError):
        redshifts = np.empty((0, 0))
    if redshifts.ndim != 1:
        raise InputError("the grid is a list of redshifts.")
    opened, program = Job.of(formulas, replace(options, pdf=True)).open(table)
    columns = compute_all(opened, program, options)
    named = {output.role: columns[output.name] for output in program.outputs if output.quantity == "redshift"}
    w, mu, s = mixture_of(named)
    density, step = np.empty((len(w), len(redshifts))), _CELLS // (len(redshifts) + 1) + 1
    for rows in (slice(start, start + step) for start in range(0, len(w), step)):
        density[rows] = mixture.pdf(w[rows], mu[rows], s[rows], redshifts)
    return density
