"""Remembering which outputs are finished, so that a rerun can skip them.

A receipt is a small file in the output directory. It is named after one output's size and time, and is
written before that output takes its name: whenever a run is killed, each output has its receipt.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from annotator import __version__
from annotator.catalogue.job import Job
from annotator.catalogue.tiles import Tile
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
        parts = [*map(dumps, job.formulas)], job.request, job.hdu, job.names, job.keep
        return cls(folder, _digest(__version__, *parts))

    def check(self, tile: Tile) -> "Receipt":
        status = tile.source.stat()
        in_place = tile.output.exists() and tile.source.samefile(tile.output)
        state = None if in_place else (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        old = self.path(tile, tile.output) if tile.output.exists() else None
        found = old.read_bytes() if old and old.exists() else None
        wanted = _digest(self.settings, state).encode()
        return Receipt(
            self, tile, wanted, old, is_ours=found is not None and not in_place, is_current=found == wanted
        )

    def path(self, tile: Tile, content: Path) -> Path:
        """The receipt for this tile's output, when it has the size and time of `content`."""
        status = content.stat()
        places = [
            os.path.relpath(path.resolve(), self.folder.resolve()) for path in (tile.source, tile.output)
        ]
        return self.folder / ".annotator" / _digest(places, status.st_size, status.st_mtime_ns)


@dataclass(frozen=True)
class Receipt:
    receipts: Receipts
    tile: Tile
    content: bytes
    old: Path | None
    #: The output is what an earlier run made from this file, untouched since.
    is_ours: bool
    is_current: bool

    def renew(self, temporary: Path) -> None:
        path = self.receipts.path(self.tile, temporary)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(self.content)

    def discard_old(self) -> None:
        if self.old is not None and self.old != self.receipts.path(self.tile, self.tile.output):
            self.old.unlink(missing_ok=True)
