"""Which files a run of many annotates, and where each goes."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from annotator.catalogue.batch import hats
from annotator.errors import InputError
from annotator.tables.formats import is_table_name


class Tile(NamedTuple):
    source: Path
    output: Path
    size: int
    #: The columns that stay whatever --keep names.
    needed: tuple[str, ...] = ()
    #: False if its rows are copies of those in other tiles.
    is_counted: bool = True


class Mirror(NamedTuple):
    """A directory, the one that gets its layout, and the HATS catalogues that it is made of."""

    source: Path
    output: Path
    catalogues: Sequence[hats.Catalogue] = ()

    def of(self, path: Path) -> Path:
        return self.output / path.relative_to(self.source)


class Inventory:
    """What the sources hold, for a run into `folder`."""

    def __init__(self, sources: Sequence[Path], folder: Path) -> None:
        if folder.is_file() or (not folder.exists() and is_table_name(folder)):
            raise InputError(
                f"{folder} names one file, and many tables need a directory: give -o a directory."
            )
        self.tiles: list[Tile] = []
        self.mirrors: list[Mirror] = []
        #: The files in directories that are not named like tables.
        self.passed_over: list[Path] = []
        self._folder = folder.resolve()
        for source in sources:
            if not source.is_dir():
                self._add_table(source, folder / source.name)
                continue
            mirror = Mirror(source, folder if len(sources) == 1 else folder / source.resolve().name)
            before = len(self.tiles)
            self._add_directory(*mirror[:2])
            if len(self.tiles) == before:
                raise InputError(f"the directory {source} holds no table.")
            self.mirrors += [] if hats.is_hats(source) else [mirror]
        if not self.tiles:
            raise InputError("there is no table to annotate.")
        if not any(tile.is_counted for tile in self.tiles):  # a margin by itself
            self.tiles = [tile._replace(is_counted=True) for tile in self.tiles]
        _check_distinct(self.tiles)

    def _add_table(self, source: Path, output: Path, owner: hats.Catalogue | None = None) -> None:
        try:
            size = source.stat().st_size
        except OSError:
            size = 0  # it fails in its turn, and stops no other
        is_copy = owner is not None and (owner.is_margin or source.name == hats.THUMBNAIL)
        self.tiles.append(Tile(source, output, size, owner.needed if owner else (), not is_copy))

    def _add_directory(self, directory: Path, output: Path, owner: hats.Catalogue | None = None) -> None:
        if owner is None and hats.is_hats(directory):
            return self._add_hats(Mirror(directory, output, hats.catalogues(directory)))
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            name, path = entry.name, directory / entry.name
            # Such names are not data, by the convention of Parquet's readers.
            if name.startswith((".", "_")):
                self.passed_over += [path] * (
                    name.startswith("_") and (entry.is_dir() or is_table_name(name))
                )
            elif entry.is_dir():
                if path.resolve() != self._folder and not directory.resolve().is_relative_to(path.resolve()):
                    self._add_directory(path, output / name, owner)
            elif is_table_name(name):
                self._add_table(path, output / name, owner)
            elif not name.lower().startswith("readme"):
                self.passed_over.append(path)

    def _add_hats(self, mirror: Mirror) -> None:
        if self._folder.is_relative_to(mirror.source.resolve()) and self._folder != mirror.source.resolve():
            raise InputError(
                f"the output would lie inside the HATS catalogue {mirror.source}: put it beside."
            )
        before = len(self.tiles)
        for catalogue in mirror.catalogues:
            dataset, thumbnail = catalogue.folder / "dataset", catalogue.folder / hats.THUMBNAIL
            self._add_directory(dataset, mirror.of(dataset), catalogue)
            if len(self.tiles) == before:
                break
            if thumbnail.is_file():
                self._add_table(thumbnail, mirror.of(thumbnail), catalogue)
        if len(self.tiles) == before:
            self.passed_over.append(mirror.source)
        else:
            self.mirrors.append(mirror)


def _check_distinct(tiles: Sequence[Tile]) -> None:
    """Names are compared without case, as some file systems do."""
    real_folder = cache(os.path.realpath)

    def real(path: Path) -> str:
        folder, name = os.path.split(path)
        return os.path.realpath(path) if os.path.islink(path) else os.path.join(real_folder(folder), name)

    readers = {real(tile.source): tile.source for tile in tiles}
    writers: dict[str, Path] = {}
    for source, output, *_ in tiles:
        place = real(output)
        if place.lower() in writers:
            raise InputError(
                f"{writers[place.lower()]} and {source} would both be written to {output}: "
                "give their parent directory, whose layout is kept, or annotate them separately."
            )
        if readers.get(place, source) != source:
            raise InputError(f"{source} would be written over the input {output}: choose another directory.")
        writers[place.lower()] = source
