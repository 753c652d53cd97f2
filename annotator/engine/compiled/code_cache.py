"""Compiled kernels on disk, in a directory that only this user can write to."""

import contextlib
import hashlib
import os
from pathlib import Path

from annotator.errors import InputError
from annotator.output import whole_file

MOST_FILES = 200


def _directory() -> Path:
    """Raises OSError unless the directory is private: what is in it will be run."""
    home = os.environ.get("XDG_CACHE_HOME", "")
    directory = Path(home if os.path.isabs(home) else os.path.expanduser("~/.cache"), "galaxy-annotator")
    if not directory.is_absolute():
        raise FileNotFoundError("there is no home directory")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = directory.stat()
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        raise PermissionError(f"{directory} is not private")
    return directory


def _seal(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def fetch(key: str) -> bytes | None:
    """The stored code, unless it is absent or damaged."""
    try:
        content = (_directory() / f"{key}.kernel").read_bytes()
    except OSError:
        return None
    return content[32:] if content[:32] == _seal(key, content[32:]) else None


def store(key: str, code: bytes) -> None:
    """Keep the code if that is possible. A run never fails for want of a cache."""
    with contextlib.suppress(OSError, InputError):
        directory = _directory()
        with whole_file(directory / f"{key}.kernel", overwrite=True) as temporary:
            temporary.write_bytes(_seal(key, code) + code)
        for stale in sorted(directory.glob("*.kernel"), key=os.path.getmtime)[:-MOST_FILES]:
            stale.unlink()
