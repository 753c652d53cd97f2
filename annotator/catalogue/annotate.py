"""Applying formulas to one table."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from annotator.catalogue.annotation import Annotation, Progress
from annotator.catalogue.binding import bind, choose_table
from annotator.catalogue.columns import Schema
from annotator.catalogue.formats import open_tables, write_annotated
from annotator.catalogue.memory import MemoryTable
from annotator.catalogue.table import Table
from annotator.catalogue.tally import Tally
from annotator.errors import InputError
from annotator.formula.file import load
from annotator.formula.inputs import Input
from annotator.formula.link import Request
from annotator.formula.model import Formula
from annotator.formula.numpy_kernel import Array
from annotator.formula.program import Program
from annotator.output import check_writable, whole_file

FormulaSource: TypeAlias = Formula | str | PathLike[str]
Formulas: TypeAlias = FormulaSource | Sequence[FormulaSource]


@dataclass(frozen=True)
class Summary:
    """What annotating a file did."""

    program: Program
    tally: Tally


def load_all(formulas: Formulas) -> list[Formula]:
    return [
        load(item) for item in ([formulas] if isinstance(formulas, Formula | str | PathLike) else formulas)
    ]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_bound(
    source: Any,
    formulas: Formulas,
    *,
    extra: Sequence[Input] = (),
    hdu: int | str | None = None,
    names: list[str] | None = None,
    **options: Any,
) -> tuple[Table, Program]:
    """The table that has the columns which the formulas need, and their program for it."""
    loaded, request = load_all(formulas), Request(**options)
    tables = open_tables(source, hdu=hdu, names=names)
    return choose_table(tables, lambda table: bind(loaded, request, table, extra))


def computed_blocks(table: Table, program: Program) -> Iterator[dict[str, Array]]:
    """The program's outputs for each block of rows. Implausible magnitudes raise InputError at the end."""
    tally = Tally()
    for inputs in table.blocks(program.inputs):
        new, part = Annotation(program, rows=tally.rows + len(inputs[0])).compute(inputs)
        tally.add(part)
        yield new
    tally.check(program, table.label)


def compute_all(table: Table, program: Program) -> dict[str, Array]:
    blocks = list(computed_blocks(table, program))
    if len(blocks) == 1:
        return blocks[0]
    return {
        name: np.concatenate([np.empty(0, dtype), *(block[name] for block in blocks)])
        for name, dtype in Annotation(program).dtypes.items()
    }


def predict(source: Any, formulas: Formulas, **options: Any) -> dict[str, Array]:
    return compute_all(*open_bound(source, formulas, **options))


def annotate(
    table: Any,
    formulas: Formulas,
    output: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    keep: Sequence[str] | None = None,
    jobs: int | None = None,
    progress: Progress = lambda done, rows: None,
    **options: Any,
) -> Any:
    """Add the formulas' columns to a table.

    A file is streamed to `output`, and a Summary returned. For a table in memory and no `output`, the
    result is a new table of the same kind. The other options are `photometry`, `redshift`, `redshift_err`,
    `where`, `prefix`, `propagated_error`, `imf`, `h0`, `hdu` and `names`, as on the command line.
    """
    is_file = isinstance(table, str | PathLike)
    if is_file and output is None:
        raise InputError("annotating a file needs an output; Formula.predict gives the new columns alone.")
    if jobs is not None and jobs < 1:
        raise InputError("--jobs must be at least 1.")
    if output is not None:
        check_writable(output, overwrite=overwrite)
    opened, program = open_bound(table, formulas, **options)
    keep = keep.split(",") if isinstance(keep, str) else keep
    annotation = Annotation(program, Schema(opened).kept(keep, [item.name for item in program.outputs]))
    if output is None:
        assert isinstance(opened, MemoryTable)
        return opened.with_columns(compute_all(opened, program), annotation.keep)
    if is_file and keep is not None and os.path.exists(output) and os.path.samefile(table, output):
        raise InputError(f"--keep would drop columns of {table} for good: write to another file.")
    with whole_file(output, overwrite=overwrite) as temporary:
        annotation = replace(annotation, rows=getattr(opened, "rows", None) or 0)
        tally = write_annotated(
            opened, annotation, temporary, Path(output), jobs=jobs or available_cores(), progress=progress
        )
        tally.check(program, opened.label)
    return Summary(program, tally)
