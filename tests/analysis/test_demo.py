import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from annotator.analysis.demo import unused_folder

WITHOUT_EXTRAS = """
import sys
class WithoutPandas:
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, WithoutPandas)
sys.modules.update(dict.fromkeys("llvmlite sklearn gplearn h5py dask scipy bagpipes speclite rail".split()))
from annotator.cli.main import main
main()
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo")
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS, "demo"], cwd=home, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return home / "annotator-demo", run.stdout


def test_the_demo_recovers_the_truth_and_names_its_files(demo):
    folder, text = demo
    table = Table.read(folder / "annotated.fits", mask_invalid=False)
    assert np.isfinite(table["log_mstar"]).mean() > 0.99
    assert np.nanmedian(abs(table["z_phot"] - table["z_true"])) < 0.04
    assert np.nanmedian(abs(table["log_mstar"] - table["log_mstar_true"])) < 0.15
    for name in ("training.fits", "catalogue.fits", "redshift.json", "mass.json", "report/index.html"):
        assert name in text and (folder / name).is_file()
    assert {path.suffix for path in folder.glob("formulas.*")} == {".py", ".c", ".sql", ".tex", ".topcat"}
    assert runpy.run_path(str(folder / "formulas.py"))["__doc__"]


def test_the_suggested_commands_run(demo, cli, monkeypatch):
    folder, text = demo
    monkeypatch.chdir(folder.parent)
    (_, place), *commands = [
        shlex.split(line, comments=True) for line in text.split("next:\n")[1].splitlines()
    ]
    os.chdir(place)
    for name, *words in commands:
        assert name == "annotator" and cli(*words).out
    assert (folder / "mass-function.pdf").is_file()


def test_a_second_run_gets_a_directory_of_its_own(demo, monkeypatch):
    monkeypatch.chdir(demo[0].parent)
    assert unused_folder("annotator-demo") == Path("annotator-demo-2")


@pytest.mark.parametrize("mine", ["mass.json", "formulas.py", "report"])
def test_a_users_file_stops_the_demo_before_it_writes(cli, tmp_path, mine):
    (tmp_path / mine).write_text("mine")
    assert f"{mine} exists" in cli("demo", tmp_path, check=False).refusal()
    assert "not a directory" in cli("demo", tmp_path / mine, "--overwrite", check=False).refusal()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {mine: "mine"}
