"""The bytes of an input file, plain or gzipped."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from annotator.errors import InputError

COPY_BYTES = 1 << 20


@dataclass(frozen=True)
class Source:
    """A file as it was when its headers were read. It holds nothing open."""

    path: Path
    size: int
    modified: int
    #: For gzip, the length that its last member records, modulo 2**32. None for a plain file.
    gzip_length: int | None

    @classmethod
    def at(cls, path: Path) -> "Source":
        with _Reading(path):
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise InputError(f"{path} is not an ordinary file: save the table to one first.")
            with path.open("rb", buffering=0) as file:
                is_gzip = file.read(2) == b"\x1f\x8b"
                file.seek(max(status.st_size - 4, 0))
                length = int.from_bytes(file.read(4), "little") if is_gzip else None
        return cls(path, status.st_size, status.st_mtime_ns, length)

    @property
    def is_gzip(self) -> bool:
        return self.gzip_length is not None

    @contextmanager
    def open(self) -> Iterator["Stream"]:
        with _Reading(self.path):
            file = self.path.open("rb", buffering=0)
        with file:
            self._check_unchanged(file.fileno())
            if self.is_gzip:
                from isal import igzip, isal_zlib

                with igzip.open(file) as unpacked:
                    yield Stream(unpacked, self.path, (igzip.BadGzipFile, isal_zlib.error))
            else:
                yield Stream(file, self.path)
            self._check_unchanged(file.fileno())

    def _check_unchanged(self, descriptor: int) -> None:
        status = os.fstat(descriptor)
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise InputError(f"{self.path} changed while it was being read: run again once it is complete.")


class Stream:
    """An open source, whose every failure names the input."""

    def __init__(self, file: Any, path: Path, gzip_errors: tuple[Any, ...] = ()) -> None:
        self._file = file
        self._reading = _Reading(path, gzip_errors)

    def seek(self, position: int) -> None:
        with self._reading:
            self._file.seek(position)

    def read(self, size: int) -> bytes:
        """Fewer bytes come only at the end of the file."""
        with self._reading:
            return bytes(self._file.read(size))

    def fill(self, buffer: memoryview) -> None:
        with self._reading:
            while buffer.nbytes:
                count = self._file.readinto(buffer)
                if not count:
                    raise EOFError
                buffer = buffer[count:]

    def pieces(self, size: int) -> Iterator[memoryview]:
        """Exactly `size` bytes. Each piece is overwritten by the next."""
        buffer = memoryview(bytearray(min(size, COPY_BYTES)))
        for start in range(0, size, COPY_BYTES):
            piece = buffer[: size - start]
            self.fill(piece)
            yield piece

    def rest(self) -> Iterator[bytes]:
        """Everything that is left. Reaching the end is what checks a gzip file's CRC."""
        return iter(lambda: self.read(COPY_BYTES), b"")


class _Reading(NamedTuple):
    """Turns a failure into one line. A small file enters it often, and @contextmanager is slow."""

    path: Path
    gzip_errors: tuple[type[Exception], ...] = ()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, EOFError):
            raise InputError(f"{self.path} is truncated: fetch or write it again.") from error
        if isinstance(error, self.gzip_errors):
            raise InputError(
                f"{self.path} is a damaged gzip file ({error}): fetch or write it again."
            ) from error
        if isinstance(error, OSError):
            raise InputError(f"cannot read {self.path}: {error.strerror or error}.") from error
