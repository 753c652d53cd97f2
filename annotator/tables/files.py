"""Opening table files, gzipped or not, and turning their readers' failures into one line."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from annotator.errors import InputError
from annotator.tables.table import Unwritable

T = TypeVar("T")


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def open_input(path: Path) -> IO[bytes]:
    if not is_gzipped(path):
        return path.open("rb")
    from isal import igzip

    return cast(IO[bytes], igzip.open(path))


@contextmanager
def open_output(path: Path, *, gzipped: bool) -> Iterator[IO[bytes]]:
    with path.open("wb") as stream:
        if not gzipped:
            yield stream
            return
        from isal import igzip

        # No name or time in the header: the name is a temporary one, and equal runs give equal files.
        with igzip.IGzipFile("", "wb", fileobj=stream, mtime=0) as compressed:
            yield cast(IO[bytes], compressed)


def cause(error: Exception) -> str:
    """A library's complaint, on one line."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return "".join(filter(str.isprintable, " ".join(text.split())))[:200].rstrip(".")


@contextmanager
def reading(path: Any, kind: str) -> Iterator[None]:
    """Around a library's parser, which may raise nearly anything on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError, Unwritable):
        raise
    except Exception as error:
        raise InputError(
            f"cannot read {path} as {kind}: {cause(error)}. Is it cut short or damaged?"
        ) from error


def read_each(items: Iterator[T], path: Any, kind: str) -> Iterator[T]:
    """The items of a reader, whose failures are kept apart from those of whatever consumes them."""
    while True:
        with reading(path, kind):
            item = next(items, None)
        if item is None:
            return
        yield item
