"""Remembering which outputs are finished, so that a rerun can skip them.

A receipt is a small file in the output directory. It is named after one output's size and time, and is
written before that output takes its name: whenever a run is killed, each output has its receipt.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from annotator import __version__
from annotator.catalogue.job import Job
from annotator.formula.file import dumps


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Receipts:
    #: The output directory, as an absolute path.
    folder: str
    #: Changes with anything but the input that could change an output.
    settings: str

    @classmethod
    def of(cls, job: Job, folder: Path) -> "Receipts":
        parts = [*map(dumps, job.formulas)], job.options
        return cls(os.path.abspath(folder), _digest(__version__, *parts))

    @property
    def store(self) -> str:
        return os.path.join(self.folder, ".annotator")

    def place(self, path: Path) -> tuple[str, str]:
        """Where a file lies, in words that hold when the inputs and the outputs are moved together."""
        folder, name = os.path.split(os.path.abspath(path))
        return _relative(folder, self.folder), name


_relative = lru_cache(maxsize=64)(os.path.relpath)


class Receipt:
    """One file's receipt, as it stands before the file is annotated."""

    def __init__(self, receipts: Receipts, source: Path, output: Path) -> None:
        self._store, self._output = receipts.store, output
        self._places = receipts.place(source), receipts.place(output)
        status, exists = source.stat(), os.path.exists(output)
        self.in_place = exists and source.samefile(output)
        state = None if self.in_place else (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        self._content = f"{receipts.settings} {_digest(state)}".encode()
        self._old = self._path(output) if exists else None
        found = Path(self._old).read_bytes() if self._old and os.path.exists(self._old) else b""
        same_settings = found.startswith(receipts.settings.encode())
        #: The output is what these settings made from an earlier state of this file, untouched since.
        self.is_ours = same_settings and not self.in_place
        self.has_other_settings = bool(found) and not same_settings
        self.is_current = found == self._content

    def _path(self, output: Path) -> str:
        status = output.stat()
        return os.path.join(self._store, _digest(self._places, status.st_size, status.st_mtime_ns))

    def renew(self, temporary: Path) -> None:
        if not os.path.isdir(self._store):
            os.makedirs(self._store, exist_ok=True)
        with open(self._path(temporary), "wb", buffering=0) as file:
            file.write(self._content)

    def discard_old(self) -> None:
        if self._old is not None and self._old != self._path(self._output):
            with suppress(FileNotFoundError):
                os.unlink(self._old)
