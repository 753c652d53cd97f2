"""Which reader and writer each kind of file has."""

from os import PathLike
from pathlib import Path
from typing import Any

from annotator.catalogue.annotation import Annotation, Progress
from annotator.catalogue.memory import MemoryTable
from annotator.catalogue.table import Table
from annotator.catalogue.tally import Tally


def open_tables(source: Any, *, hdu: int | str | None = None, names: list[str] | None = None) -> list[Table]:
    """The tables in a file, at least one, or the table in memory that `source` is."""
    if not isinstance(source, str | PathLike):
        return [MemoryTable(source)]
    from annotator.catalogue.fits.reading import open_fits

    return list(open_fits(Path(source), hdu))


def write_annotated(
    table: Any, annotation: Annotation, temporary: Path, output: Path, *, jobs: int, progress: Progress
) -> Tally:
    """Write the annotated table to `temporary`, in the format that the name of `output` asks for."""
    from annotator.catalogue.fits.writing import write_fits

    return write_fits(table, annotation, temporary, gzip=output.suffix == ".gz", jobs=jobs, progress=progress)
