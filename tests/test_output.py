"""Outputs appear whole, private and once."""

import contextlib
import os
import stat
import struct
import tempfile
from pathlib import Path

import pytest

from annotator.errors import InputError
from annotator.output import remove_leftovers, whole_file
from annotator.tables.workers import run_tasks


def test_only_dead_runs_to_the_same_name_are_cleaned_up(tmp_path):
    names = [tmp_path / ("x" * 60 + letter) for letter in "ab"]

    def die_writing(name):
        with whole_file(name, overwrite=False) as temporary:
            temporary.write_text(name.name)
            os._exit(1)

    for name in names:
        with pytest.raises(InputError, match="killed"):
            list(run_tasks(lambda task: task and die_writing(task), [name, None], 2))
    with whole_file(names[0], overwrite=False) as running:
        running.write_text("running")
        remove_leftovers(names[:1])
        assert {path.read_text() for path in tmp_path.iterdir()} == {"running", names[1].name}


def test_a_replacement_is_private_until_it_is_whole(tmp_path):
    (target := tmp_path / "out").touch()
    target.chmod(0o444)
    with whole_file(target, overwrite=True) as temporary:
        assert temporary.parent == tmp_path and stat.S_IMODE(temporary.stat().st_mode) == 0o600
        temporary.write_text("new")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o444)


@pytest.mark.parametrize("has_links", [True, False])
def test_of_two_runs_to_one_name_the_later_is_refused(tmp_path, monkeypatch, has_links):
    def no_link(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(os, "link", no_link)
    target = tmp_path / "out"
    with pytest.raises(InputError, match="during this run"), whole_file(target, overwrite=False) as slow:
        slow.write_text("slow")
        with whole_file(target, overwrite=False) as quick:
            quick.write_text("quick")
    assert (target.read_text(), os.listdir(tmp_path)) == ("quick", ["out"])


def test_an_unwritable_directory():
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        os.chmod(folder, 0o555)
        if os.geteuid() == 0:
            # Permissions do not bind root.
            os.seteuid(65534)
            stack.callback(os.seteuid, 0)
        with (
            pytest.raises(InputError, match=r"cannot write.*ermission"),
            whole_file(Path(folder, "out"), overwrite=False),
        ):
            pass


def test_a_replacement_does_not_inherit_the_directorys_access_list(tmp_path):
    (target := tmp_path / "out").touch()
    target.chmod(0o640)
    # Linux's form of u::rw, u:12345:r, g::r, m::r, o::-
    entries = [(1, 6, -1), (2, 4, 12345), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    # Where the system has no such lists, only the mode is left to check.
    with contextlib.suppress(OSError, AttributeError):
        os.setxattr(tmp_path, "system.posix_acl_default", access)
    with whole_file(target, overwrite=True):
        pass
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert not hasattr(os, "listxattr") or "system.posix_acl_access" not in os.listxattr(target)
