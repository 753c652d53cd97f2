"""What every command shares."""

import subprocess
import sys

import planted
import pytest
from astropy.table import Table


def test_no_output_replaces_an_input(cli, tmp_path):
    table, formula = tmp_path / "t.fits", tmp_path / "z.json"
    Table(planted.galaxies(100)).write(table)
    planted.REDSHIFT.save(formula)
    before = table.read_bytes(), formula.read_bytes()
    for command in (
        ("train", "redshift", table, "--target", "z_spec", "--bands", "g,r,i", "-o", table),
        ("export", "-f", formula, "--to", "c", "-o", formula),
    ):
        assert "is an input" in cli(*command, "--overwrite", check=False).refusal()
    assert (table.read_bytes(), formula.read_bytes()) == before


def test_a_run_says_when_it_found_no_error_columns(cli, tmp_path):
    table = Table(planted.galaxies(10))
    planted.REDSHIFT.save(tmp_path / "z.json")
    for name, columns in ("with", table), ("without", table["g", "r", "i"]):
        columns.write(tmp_path / f"{name}.fits")
        result = cli("annotate", tmp_path / f"{name}.fits", "-f", tmp_path / "z.json", "-o", tmp_path / name)
        assert ("no error columns" in result.out) == (name == "without")


@pytest.mark.parametrize("words", [["frobnicate"], ["annotate", "t.fits"], ["show", "nothing"]])
def test_a_usage_error_is_one_line(cli, words):
    assert cli(*words, check=False).refusal()


def test_a_closed_standard_output_gives_no_traceback(program):
    command = [program("sh"), "-c", '"$0" -m annotator show >&-', sys.executable]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "annotator", "annotate", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--redshift" in result.stdout and "numpy" not in result.stderr
