"""Output files, plain or gzipped, in which one header can be written after the data that it sums."""

import ctypes
import errno
import os
import struct
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

# No name and no time, so that equal tables give equal files.
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\x04\xff"
_LAST_DEFLATE_BLOCK = b"\x03\0"
_MAX_STORED_BLOCK = 65535
_MAX_COMPRESSING_THREADS = 6


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


class PlainSink:
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.write = file.write

    def leave_room(self, size: int) -> None:
        self._room = self.file.tell()
        self.file.seek(size, os.SEEK_CUR)

    def fill_room(self, data: bytes) -> None:
        self.file.seek(self._room)
        self.file.write(data)

    def allocate(self, size: int) -> None:
        """Claim the disk space for a file of this size, on systems that can do so without writing.

        A full disk then shows at once. On ext4 the writes are faster too, and a rename over an older file
        need not wait for them. os.posix_fallocate would write every block where the system cannot.
        """
        if sys.platform == "linux" and sys.maxsize > 2**32:
            start, length = ctypes.c_int64(0), ctypes.c_int64(size)
            failed = _c_library().fallocate(self.file.fileno(), 0, start, length)
            if failed and (code := ctypes.get_errno()) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise OSError(code, os.strerror(code))


class GzipSink:
    """One gzip member, since CFITSIO reads no more, made of pieces that are compressed side by side."""

    def __init__(self, file: BinaryIO, pool: "Executor", backlog: int) -> None:
        self._file, self._pool, self._backlog = file, pool, backlog
        self._pending: deque[Future[tuple[bytes, int, int]]] = deque()
        #: The CRC and length of what is before the room, in it and after it.
        self._parts = [(0, 0)]
        file.write(_GZIP_HEADER)

    def write(self, data: bytes | memoryview) -> None:
        self._pending.append(self._pool.submit(_deflated, bytes(data)))
        self._drain(self._backlog)

    def leave_room(self, size: int) -> None:
        self._drain(0)
        self._room = self._file.tell()
        self._file.write(_stored(bytes(size)))
        self._parts += [(0, size), (0, 0)]

    def fill_room(self, data: bytes) -> None:
        from isal.isal_zlib import crc32

        self._file.seek(self._room)
        self._file.write(_stored(data))
        self._file.seek(0, os.SEEK_END)
        self._parts[1] = (crc32(data), len(data))

    def finish(self) -> None:
        self._drain(0)
        crc, size = _joined(*self._parts)
        self._file.write(_LAST_DEFLATE_BLOCK + struct.pack("<II", crc, size % 2**32))

    def _drain(self, backlog: int) -> None:
        while len(self._pending) > backlog:
            packed, crc, size = self._pending.popleft().result()
            self._file.write(packed)
            self._parts[-1] = _joined(self._parts[-1], (crc, size))


def _joined(*parts: tuple[int, int]) -> tuple[int, int]:
    from isal.isal_zlib import crc32_combine

    crc = 0
    for part in parts:
        crc = crc32_combine(crc, *part)
    return crc, sum(size for _, size in parts)


def _deflated(data: bytes) -> tuple[bytes, int, int]:
    from isal import isal_zlib

    compressor = isal_zlib.compressobj(1, wbits=-15)
    # A sync flush ends on a whole byte without ending the stream, so that pieces can be joined.
    packed = compressor.compress(data) + compressor.flush(isal_zlib.Z_SYNC_FLUSH)
    return packed, isal_zlib.crc32(data), len(data)


def _stored(data: bytes) -> bytes:
    """Uncompressed deflate blocks (RFC 1951, section 3.2.4), whose length does not depend on the contents."""
    pieces = (data[start : start + _MAX_STORED_BLOCK] for start in range(0, len(data), _MAX_STORED_BLOCK))
    return b"".join(struct.pack("<BHH", 0, len(piece), len(piece) ^ 0xFFFF) + piece for piece in pieces)


@contextmanager
def open_sink(path: Path, *, gzip: bool, jobs: int) -> Iterator[PlainSink | GzipSink]:
    # Without O_TRUNC, after which ext4 flushes a file when it is closed.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666), "wb") as file:
        if os.fstat(file.fileno()).st_size:
            file.truncate()
        if not gzip:
            yield PlainSink(file)
            return
        from concurrent.futures import ThreadPoolExecutor

        threads = min(jobs, _MAX_COMPRESSING_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            sink = GzipSink(file, pool, backlog=threads if jobs > 1 else 0)
            yield sink
            sink.finish()
