"""The exported command file, run by STILTS."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from export_cases import CASES, HOSTILE, Case, spoiled
from planted import MASS, REDSHIFT, galaxies

from annotator import Photometry


@pytest.fixture
def stilts(program, tmp_path):
    def run(case, table=None, **options):
        Table(table or case.table).write(tmp_path / "in.fits")
        (tmp_path / "commands").write_text(case.export("topcat", **options))
        command = [
            program("stilts"),
            "tpipe",
            "in=in.fits",
            "out=out.fits",
            "ofmt=fits-basic",
            "cmd=@commands",
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:2000]
        with fits.open(tmp_path / "out.fits") as hdus:
            data = np.asarray(hdus[1].data)
            return {name: np.array(data[name]) for name in data.dtype.names}

    return run


@pytest.mark.parametrize("name", ["planted", "legacy", "vectors", "chain", "mixture"])
def test_stilts_agrees_with_annotate(stilts, name):
    case = CASES[name]()
    found = stilts(case)
    assert list(found) == [*case.table, *case.expected]
    case.check(found)


def test_kept_columns_first_rows_and_names_in_another_case(stilts):
    case = Case([REDSHIFT], spoiled(galaxies(20)))
    found = stilts(case, {name.upper(): values for name, values in case.table.items()}, keep=["id"], limit=60)
    assert list(found) == ["ID", *case.expected]
    case.check(found, slice(60))


def test_names_and_text_stay_data_and_Z_is_not_z(stilts):
    names = {"z_spec": "Z", "g": 'g\'; "mag" \\', "r": "index", "i": "z"}
    given = spoiled(galaxies(20))
    table = {"id": given["id"], **{names[name]: given[name] for name in names}, "big": given["id"] + 2**60}
    photometry = Photometry(bands="g,r,i", mag=[names[band] for band in "gri"])
    formulas = [replace(REDSHIFT, about={"caution": f"; delcols id; {HOSTILE}"}), MASS]
    where = f"big != {2**60 + 1} and kind != {HOSTILE!r}"
    table["kind"] = np.full(len(given["id"]), "x")
    case = Case(formulas, table, {"photometry": photometry, "redshift": "Z", "where": where})
    found = stilts(case)
    assert "id" in found and found["z_phot_flag"][:3].tolist() == [0, 16, 0]
    case.check(found)
