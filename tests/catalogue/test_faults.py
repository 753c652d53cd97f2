"""Damaged input, a failing disk and signals: each ends the run quickly and loses nothing."""

import contextlib
import gzip
import os
import signal
import stat
import subprocess
import sys
import time

import fitsio
import numpy as np
import planted
import psutil
import pytest
from fits_files import NEW, PRIMARY, Col, annotated, magnitudes, save, table_hdu, use_small_blocks
from hypothesis import given, settings
from hypothesis import strategies as st

from annotator.errors import InputError
from annotator.output import remove_leftovers

resource = pytest.importorskip("resource")

TABLE = table_hdu(magnitudes(1000))
LATER = table_hdu([Col("x", "J", np.arange(5000, dtype="i4"))])
WHOLE = PRIMARY + TABLE + LATER
PACKED = gzip.compress(PRIMARY + table_hdu(magnitudes(100_000)), 1)
EARLIER = b"an earlier result"


@pytest.fixture(scope="module")
def formula(tmp_path_factory):
    path = tmp_path_factory.mktemp("formula") / "z.json"
    planted.REDSHIFT.save(path)
    return path


@contextlib.contextmanager
def nothing_lost(source):
    """An earlier output, which must still be there afterwards, with no new file beside it."""
    output = source.with_name("out.fits")
    output.write_bytes(EARLIER)
    before = source.stat()
    yield output
    assert set(source.parent.iterdir()) == {source, output}
    assert output.read_bytes() == EARLIER
    assert (source.stat().st_size, source.stat().st_mtime_ns) == (before.st_size, before.st_mtime_ns)


def edited(old, new):
    assert old in WHOLE and len(old) == len(new)
    return WHOLE.replace(old, new, 1)


DAMAGED = {
    "empty": ("in.fits", b"", "is empty"),
    "cut in a header": ("in.fits", WHOLE[:3500], "truncated"),
    "cut in the rows": ("in.fits", WHOLE[:9000], "truncated"),
    "cut in a later HDU": ("in.fits", WHOLE[:-5000], "truncated"),
    "too many rows": ("in.fits", PRIMARY + table_hdu(magnitudes(9), claimed_rows=10**15), "rows that HDU 1"),
    "rows run into the next HDU": (
        "in.fits",
        PRIMARY + table_hdu(magnitudes(1000), claimed_rows=1500) + LATER,
        "claims 1500 rows",
    ),
    "too few rows": ("in.fits", PRIMARY + table_hdu(magnitudes(1000), claimed_rows=10), "data go on"),
    "negative rows": ("in.fits", edited(b" 1000", b"-1000"), "NAXIS2"),
    "no such format": ("in.fits", edited(b"'E    ", b"'Y    "), "TFORM1"),
    "wrong width": ("in.fits", edited(b"'E    ", b"'D    "), "NAXIS1"),
    "text for a scale": ("in.fits", PRIMARY + table_hdu(magnitudes(2), cards=[("TSCAL1", "x")]), "TSCAL1"),
    "cut gzip": ("in.fits.gz", PACKED[:-5000], "truncated"),
    "gzip of a cut file": ("in.fits.gz", gzip.compress(WHOLE[:9000]), "truncated"),
    "bad CRC": ("in.fits.gz", PACKED[:-8] + bytes(4) + PACKED[-4:], "damaged gzip"),
    "bad deflate": ("in.fits.gz", PACKED[:10] + b"\xff" * 50 + PACKED[60:], "damaged"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_damaged_input_is_refused(tmp_path, cli, formula, monkeypatch, case):
    name, data, cause = DAMAGED[case]
    (source := tmp_path / name).write_bytes(data)
    use_small_blocks(monkeypatch, 600 if name == "in.fits" else 20_000)
    with nothing_lost(source) as output:
        result = cli("annotate", source, "-f", formula, "-o", output, "--overwrite", "--jobs", 2, check=False)
    assert cause in result.refusal() and name in result.err
    with pytest.raises(InputError, match=cause):
        planted.REDSHIFT.predict(source)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.integers(2880, 2880 + 15 * 80), st.sampled_from(b"09-.'=/ TEAX&\0\xff")), max_size=6
    )
)
def test_any_damage_to_a_header_gives_a_result_or_a_refusal(tmp_path_factory, changes):
    data = bytearray(WHOLE)
    for position, byte in changes:
        data[position] = byte
    folder = tmp_path_factory.mktemp("damage")
    try:
        output = annotated(save(folder / "in.fits", data))
    except InputError:
        assert os.listdir(folder) == ["in.fits"]
    else:
        assert output.read_bytes().endswith(LATER)


def test_an_input_that_changes_during_the_run(tmp_path):
    source = save(tmp_path / "in.fits", WHOLE)
    with pytest.raises(InputError, match="changed while"):
        annotated(source, progress=lambda *_: os.utime(source, (1, 1)))
    assert os.listdir(tmp_path) == ["in.fits"]


@pytest.mark.parametrize("name", ["out.fits", "out.fits.gz"])
@pytest.mark.parametrize("can_allocate", [True, False])
def test_a_full_disk(tmp_path, monkeypatch, name, can_allocate):
    source = save(tmp_path / "in.fits", WHOLE)
    use_small_blocks(monkeypatch)
    if not can_allocate:
        monkeypatch.setattr("annotator.tables.fits.sinks.PlainSink.allocate", lambda *_: None)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with nothing_lost(source), pytest.raises(InputError, match=f"cannot write .*{name}: File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            annotated(source, name, jobs=2)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextlib.contextmanager
def long_run(folder, formula):
    """A command with two workers, well into a sparse table that would take minutes."""
    columns = [*magnitudes(0), Col("spectrum", "99988B", np.zeros((0, 99988), "u1"))]
    source = save(folder / "in.fits", PRIMARY, table_hdu(columns, claimed_rows=1_800_000))
    os.truncate(source, source.stat().st_size + 100_000 * 1_800_000)
    with nothing_lost(source) as output:
        words = ["annotate", source, "-f", formula, "-o", output, "--overwrite", "--jobs", "2", "--keep", "g"]
        with psutil.Popen(
            [sys.executable, "-m", "annotator", *words],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env=os.environ | {"ANNOTATOR_KERNEL": "numpy"},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as command:
            workers = []
            try:
                while len(workers := command.children()) < 2:
                    assert command.poll() is None, command.stderr.read()
                    time.sleep(0.01)
                yield command, workers
                deadline = time.monotonic() + 10
                while any(map(is_alive, workers)) and time.monotonic() < deadline:
                    time.sleep(0.01)
                assert not any(map(is_alive, workers))
            finally:
                for process in filter(is_alive, [command, *workers]):
                    process.kill()
    source.unlink()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_a_scheduler_stops_every_process_quietly(tmp_path, formula, number):
    with long_run(tmp_path, formula) as (command, _):
        os.killpg(command.pid, number)
        assert (command.communicate(timeout=20)[1], command.returncode) == ("", 130)


def test_a_killed_worker_ends_the_run_with_one_line(tmp_path, formula):
    with long_run(tmp_path, formula) as (command, workers):
        workers[0].kill()
        (line,) = command.communicate(timeout=20)[1].splitlines()
        assert line.startswith("error: a worker process was killed") and command.returncode == 2


def test_a_killed_parent_leaves_no_worker_and_no_table(tmp_path, formula):
    with long_run(tmp_path, formula) as (command, _):
        command.kill()
        assert command.communicate(timeout=20)[1] == ""
        (partial,) = tmp_path.glob(".out.fits.*.partial")
        assert b"XTENSION" not in partial.read_bytes()
        remove_leftovers([tmp_path / "out.fits"])


def test_a_closed_pipe_gives_no_traceback(tmp_path, formula):
    reader, writer = os.pipe()
    os.close(reader)
    words = ["annotate", save(tmp_path / "in.fits", WHOLE), "-f", formula, "-o", tmp_path / "out.fits"]
    result = subprocess.run(
        [sys.executable, "-m", "annotator", *words], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert result.stderr == b""
    assert len(fitsio.read(tmp_path / "out.fits")) == 1000


def test_writing_over_the_input(tmp_path):
    source = save(tmp_path / "in.fits", WHOLE)
    source.chmod(0o640)
    with pytest.raises(InputError, match="--overwrite"):
        annotated(source, "in.fits", overwrite=False)
    (tmp_path / "link.fits").symlink_to(source)
    with pytest.raises(InputError, match="--keep"):
        annotated(source, "link.fits", keep=["g"])
    assert source.read_bytes() == WHOLE
    assert annotated(source, "link.fits").is_symlink()
    assert fitsio.read(source).dtype.names == ("g", "r", "i", *NEW)
    assert stat.S_IMODE(source.stat().st_mode) == 0o640


@pytest.mark.parametrize("name", ["missing/out.fits", "in.fits/out.fits", "x" * 300])
def test_an_impossible_output(tmp_path, cli, formula, name):
    source = save(tmp_path / "in.fits", WHOLE)
    cli("annotate", source, "-f", formula, "-o", tmp_path / name, "--overwrite", check=False).refusal()
    assert os.listdir(tmp_path) == ["in.fits"]
