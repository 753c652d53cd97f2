"""Output files that appear whole or not at all."""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from annotator.errors import InputError

_TEMPORARY = re.compile(r"\.(?P<name>.+)\.(?P<process>[1-9]\d{0,8})-[0-9a-f]{8}\.partial", re.DOTALL)
_ACCESS_LIST = "system.posix_acl_access"


def check_writable(path: str | PathLike[str], *, overwrite: bool, inputs: Iterable[str | None] = ()) -> None:
    """Refuse, before any work is done, an output that could not be written or would destroy an input."""
    if os.path.exists(path) and any(i and os.path.exists(i) and os.path.samefile(i, path) for i in inputs):
        raise InputError(f"{path} is an input: give the output another name.")
    _checked_target(path, overwrite)


def _checked_target(path: str | PathLike[str], overwrite: bool) -> Path:
    """The file that `path` names, through any symbolic links."""
    try:
        mode = os.stat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        raise _failure(path, error) from error
    else:
        if not stat.S_ISREG(mode):
            raise InputError(f"{path} is not an ordinary file: give the name of a file to write.")
        if not overwrite:
            raise InputError(f"{path} exists: add --overwrite to replace it.")
    target = _followed(path)
    if target.is_dir():
        raise InputError("the output has no name: give the name of a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no directory {Path(path).parent}.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: no permission to write in {target.parent}.")
    return target


def _followed(path: str | PathLike[str]) -> Path:
    return Path(os.path.realpath(path) if os.path.islink(path) else path).absolute()


@contextmanager
def whole_file(path: str | PathLike[str], *, overwrite: bool, only_copy: bool = False) -> Iterator[Path]:
    """A new, empty file beside `path`, which takes that name if the block succeeds and is removed if not.

    `only_copy` says that the file to be replaced cannot be made again, as when it is the input. The new
    one then reaches the disk first, so that a power cut cannot lose both.
    """
    target = _checked_target(path, overwrite)
    temporary = target.with_name(f".{_short_name(target)}.{os.getpid()}-{os.urandom(4).hex()}.partial")
    try:
        # A replacement is private until it has the permissions of the file that it replaces.
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary
        if only_copy:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        if overwrite:
            with suppress(FileNotFoundError):
                _copy_permissions(target, temporary)
            temporary.replace(target)
        else:
            _rename_unless_taken(temporary, target, path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _failure(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_leftovers(paths: Iterable[str | PathLike[str]]) -> None:
    """Delete the temporary files for these outputs whose processes were killed before they could."""
    names: dict[Path, set[str]] = {}
    for target in map(_followed, paths):
        names.setdefault(target.parent, set()).add(_short_name(target))
    for folder, wanted in names.items():
        with suppress(OSError):
            for match in filter(None, map(_TEMPORARY.fullmatch, os.listdir(folder))):
                if match["name"] in wanted and not _is_running(int(match["process"])):
                    with suppress(OSError):
                        os.unlink(folder / match[0])


def _short_name(target: Path) -> str:
    """A stand-in for the name that leaves room for more, within any file system's limit."""
    if len(target.name) <= 50:
        return target.name
    return f"{target.name[:40]}~{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}"


def _is_running(process: int) -> bool:
    # On Windows os.kill would stop the process, and a file that is in use cannot be deleted anyway.
    if sys.platform == "win32":
        return False
    try:
        os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _failure(path: str | PathLike[str], error: OSError) -> InputError:
    return InputError(f"cannot write {path}: {error.strerror or error}.")


def _rename_unless_taken(temporary: Path, target: Path, shown: str | PathLike[str]) -> None:
    """Looking first and then renaming would let two runs both succeed, and one lose its result."""
    try:
        try:
            os.link(temporary, target)
        except FileExistsError:
            raise
        except OSError:
            # This file system has no hard links, so an empty file claims the name.
            target.touch(exist_ok=False)
            temporary.replace(target)
    except FileExistsError as error:
        raise InputError(
            f"{shown} was made by something else during this run: choose another name, or add --overwrite."
        ) from error


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
        if new.stat().st_gid != status.st_gid:
            # Another group gets no more than everyone had.
            mode &= ~0o070 | (mode & 0o007) << 3
        elif sys.platform == "linux":
            # An access list may come from the directory, and the old file's may differ.
            with suppress(OSError):
                os.removexattr(new, _ACCESS_LIST)
            with suppress(OSError):
                os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    # Some file systems, FAT among them, have no permissions to set.
    with suppress(PermissionError):
        new.chmod(mode)
