"""Output files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from annotator.errors import InputError


def check_writable(path: str | PathLike[str], *, overwrite: bool) -> None:
    """Refuse, before any work is done, an output that could not be written."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not an ordinary file: give the name of a file to write.")
    if target.exists() and not overwrite:
        raise InputError(f"{path} exists: add --overwrite to replace it.")
    folder = target.resolve().parent
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: there is no directory {target.parent}.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: no permission to write in {folder}.")


@contextmanager
def whole_file(path: str | PathLike[str], *, overwrite: bool) -> Iterator[Path]:
    """A new, empty file beside `path`, which takes that name if the block succeeds and is removed if not."""
    check_writable(path, overwrite=overwrite)
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name[:60]}.{os.urandom(6).hex()}.partial")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        check_writable(path, overwrite=overwrite)
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from error
    finally:
        temporary.unlink(missing_ok=True)
