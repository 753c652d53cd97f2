import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from annotator.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there means that a check silently did not run."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public catalogues, which is not part of the repository."""
    folder = Path(os.environ.get("ANNOTATOR_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the public catalogues are absent: set ANNOTATOR_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def program():
    """The path of an installed program."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@dataclass
class Result:
    status: int
    out: str
    err: str

    def refusal(self):
        """The one line with which the command refused its input."""
        assert self.status == 2, self
        assert self.err.startswith("error: ") and self.err.count("\n") == 1, self.err
        return self.err


@pytest.fixture
def cli(capsys):
    """Run a command in this process. It must succeed unless `check` is false."""

    def call(*words, check=True):
        capsys.readouterr()
        result = Result(run([str(word) for word in words]), *capsys.readouterr())
        assert not check or result.status == 0, result.err
        return result

    return call
