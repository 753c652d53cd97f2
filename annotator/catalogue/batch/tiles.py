"""Which files a run of many annotates, and where each goes."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from annotator.catalogue.batch import hats
from annotator.errors import InputError
from annotator.tables.formats import is_table_name


class Tile(NamedTuple):
    source: Path
    output: Path
    size: int


def find_tiles(sources: Sequence[Path], folder: Path) -> tuple[list[Tile], dict[Path, Path]]:
    """The files, and for each directory among the sources the one that mirrors it."""
    if folder.is_file() or (not folder.exists() and is_table_name(folder)):
        raise InputError(f"{folder} names one file, and many tables need a directory: give -o a directory.")
    pairs, mirrors = [], {}
    for source in sources:
        if source.is_dir():
            mirror = mirrors[source] = folder if len(sources) == 1 else folder / source.resolve().name
            found = hats.partitions(source, list(_tables_in(source, folder.resolve())))
            if not found:
                raise InputError(f"the directory {source} holds no table.")
            pairs += [(path, mirror / path.relative_to(source)) for path in found]
        else:
            pairs.append((source, folder / source.name))
    if not pairs:
        raise InputError("there is no table to annotate.")
    _check_distinct(pairs)
    return [
        Tile(path, output, path.stat().st_size if path.exists() else 0) for path, output in pairs
    ], mirrors


def _tables_in(directory: Path, outputs: Path) -> Iterator[Path]:
    """Names that begin with a dot or an underscore are not data, by the convention of Parquet's readers."""
    for path in sorted(directory.iterdir()):
        if path.name.startswith((".", "_")):
            continue
        if not path.is_dir():
            yield from [path] * is_table_name(path)
        elif path.resolve() != outputs and not directory.resolve().is_relative_to(path.resolve()):
            yield from _tables_in(path, outputs)


def _check_distinct(pairs: Sequence[tuple[Path, Path]]) -> None:
    """Names are compared without case, as some file systems do."""
    readers = {os.path.realpath(source): source for source, _ in pairs}
    writers: dict[str, Path] = {}
    for source, output in pairs:
        place = os.path.realpath(output)
        if place.lower() in writers:
            raise InputError(
                f"{writers[place.lower()]} and {source} would both be written to {output}: "
                "give their parent directory, whose layout is kept, or annotate them separately."
            )
        if readers.get(place, source) != source:
            raise InputError(f"{source} would be written over the input {output}: choose another directory.")
        writers[place.lower()] = source
