"""Remembering which outputs are finished, so that a rerun can skip them.

A receipt is a small file in the output directory. It is named after one output's size and time, and is
written before that output takes its name: whenever a run is killed, each output has its receipt.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from annotator import __version__
from annotator.catalogue.batch.tiles import Tile
from annotator.catalogue.job import Job
from annotator.formula.file import dumps


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Receipts:
    folder: Path
    #: Changes with anything but the input that could change an output.
    settings: str

    @classmethod
    def of(cls, job: Job, folder: Path) -> "Receipts":
        parts = [*map(dumps, job.formulas)], job.options
        return cls(folder, _digest(__version__, *parts))


class Receipt:
    """One file's receipt, as it stands before the file is annotated."""

    def __init__(self, receipts: Receipts, tile: Tile) -> None:
        self._folder, self._output = receipts.folder / ".annotator", tile.output
        self._places = [os.path.relpath(path, receipts.folder) for path in (tile.source, tile.output)]
        status, exists = tile.source.stat(), tile.output.exists()
        in_place = exists and tile.source.samefile(tile.output)
        state = None if in_place else (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        self._content = _digest(receipts.settings, state).encode()
        self._old = self._path(tile.output) if exists else None
        found = self._old.read_bytes() if self._old and self._old.exists() else None
        #: The output is what an earlier run made from this file, untouched since.
        self.is_ours = found is not None and not in_place
        self.is_current = found == self._content

    def _path(self, output: Path) -> Path:
        status = output.stat()
        return self._folder / _digest(self._places, status.st_size, status.st_mtime_ns)

    def renew(self, temporary: Path) -> None:
        self._folder.mkdir(exist_ok=True)
        self._path(temporary).write_bytes(self._content)

    def discard_old(self) -> None:
        if self._old is not None and self._old != self._path(self._output):
            self._old.unlink(missing_ok=True)
