"""The exported Python file, as a module and as a script with nothing installed."""

import ast
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from export_cases import CASES, HOSTILE, Case, built_in, spoiled
from planted import MASS, REDSHIFT, galaxies, true_redshift

from annotator import Photometry, annotate
from annotator.export.targets import export
from annotator.formula.file import built_in_names


def module(text):
    namespace = {}
    exec(text, namespace)
    return namespace


def arguments(namespace, table):
    columns = namespace["COLUMNS"].items()
    return {
        name: table[column] if index is None else table[column][:, index] for name, (column, index) in columns
    }


@pytest.fixture
def script(tmp_path):
    """Run an exported file on in.fits, without site-packages."""

    def run(text, *more):
        (tmp_path / "formula.py").write_text(text)
        command = [sys.executable, "-I", "-S", "formula.py", "in.fits", "out.fits", *more]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("name", CASES)
def test_the_function_agrees_with_annotate_on_arrays_and_on_floats(name):
    case = CASES[name]()
    namespace = module(case.export("python"))
    given = arguments(namespace, case.table)
    with np.errstate(all="raise"):
        case.check(namespace["predict"](**given))
    rows = [
        namespace["predict"](**dict(zip(given, row, strict=True)))
        for row in zip(*(v.tolist() for v in given.values()), strict=True)
    ]
    case.check({column: [row[column] for row in rows] for column in case.expected})


@pytest.mark.parametrize("name", built_in_names())
def test_built_ins_agree_with_annotate(name):
    case = built_in(name)
    namespace = module(case.export("python"))
    columns = {name: case.table[column.lower()] for name, (column, _) in namespace["COLUMNS"].items()}
    case.check(namespace["predict"](**columns))


def test_none_and_masked_values_are_missing():
    predict = module(REDSHIFT.export("python"))["predict"]
    galaxy = {"g": 21.0, "r": 20.0, "i": 19.4, "g_err": 0.1, "r_err": 0.1, "i_err": 0.1}
    assert predict(**galaxy)["z_phot"] == pytest.approx(true_redshift(galaxy))
    assert predict(**galaxy | {"r": None})["z_phot_flag"] == 1
    found = predict(**galaxy | {"r": np.ma.array([20.0, 20.0], mask=[False, True])})
    assert found["z_phot_flag"].tolist() == [0, 1] and math.isnan(found["z_phot"][1])


@pytest.mark.parametrize("name", CASES)
def test_the_script_agrees_with_annotate_and_keeps_every_byte(script, program, tmp_path, name):
    case = CASES[name]()
    fits.BinTableHDU(Table(case.table)).writeto(tmp_path / "in.fits", checksum=True)
    done = script(case.export("python"))
    assert done.returncode == 0, done.stderr
    with fits.open(tmp_path / "in.fits") as before, fits.open(tmp_path / "out.fits") as after:
        old, new = (
            np.asarray(hdus[1].data).view(np.uint8).reshape(len(case.table["id"]), -1)
            for hdus in (before, after)
        )
        assert (new[:, : old.shape[1]] == old).all()
        case.check({column: after[1].data[column] for column in case.expected})
        assert case.formulas[0].identity in str(list(after[1].header.values()))
    assert subprocess.run([program("fitsverify"), "-q", tmp_path / "out.fits"]).returncode == 0


def test_the_script_reads_scaled_integers_nulls_and_names_in_any_case(script, tmp_path):
    table = galaxies(3)
    stored = Table({name.upper(): table[name] for name in ("r", "i", "g_err", "r_err", "i_err")})
    stored["G"] = MaskedColumn(np.round((table["g"] - 20) * 1000).astype("i2"), mask=[0, 1, 0], fill_value=-7)
    stored.write(tmp_path / "in.fits")
    with fits.open(tmp_path / "in.fits", mode="update") as hdus:
        hdus[1].header.update(TSCAL6=0.001, TZERO6=20)
    assert script(REDSHIFT.export("python")).returncode == 0
    found = fits.getdata(tmp_path / "out.fits")
    assert found["z_phot_flag"].tolist() == [0, 1, 0]
    np.testing.assert_allclose(found["z_phot"][::2], true_redshift(table)[::2], atol=1e-4)


def _two_tables(path, table):
    fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(table), fits.BinTableHDU(table)]).writeto(path)


def _heap(path, table):
    table["spectrum"] = np.array([np.ones(n % 3 + 1) for n in range(len(table))], object)
    table.write(path)


def _cut_short(path, table):
    table.write(path)
    path.write_bytes(path.read_bytes()[:6000])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (_two_tables, "more than one table"),
        (_heap, "variable-length"),
        (_cut_short, "cut short"),
        (lambda path, table: path.write_text("g,r,i\n1,2,3\n"), "uncompressed FITS"),
        (lambda path, table: table[["g", "i"]].write(path), "needs one column"),
        (lambda path, table: Table({**table, "z_phot": table["g"]}).write(path), "already has"),
        (lambda path, table: Table({**table, "g": np.ones((50, 2))}).write(path), "wrong type or length"),
        (lambda path, table: None, "No such file"),
    ],
)
def test_the_script_refuses_anything_else_and_leaves_nothing(script, tmp_path, make, cause):
    make(tmp_path / "in.fits", Table(galaxies(50)))
    done = script(REDSHIFT.export("python"))
    assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1
    assert {path.name for path in tmp_path.iterdir()} <= {"formula.py", "in.fits"}


def test_a_second_run_keeps_the_first_ones_record(script, tmp_path):
    Table(galaxies(5)).write(tmp_path / "in.fits")
    script(MASS.export("python"))
    (tmp_path / "out.fits").replace(tmp_path / "in.fits")
    script(MASS.export("python", prefix="h_", h0=100))
    header = fits.getheader(tmp_path / "out.fits", 1)
    assert (header["MSTARH0"], header["MSTARH02"]) == (70, 100) and header["ANNCOLS2"].startswith(
        "h_log_mstar,"
    )


def test_the_script_records_long_text_whole(script, program, tmp_path):
    Table(galaxies(5)).write(tmp_path / "in.fits")
    formulas = [replace(REDSHIFT, about={"caution": "It's for " + "'" * 70 + " tests"}), MASS]
    options = {"prefix": "photoz_", "where": " and ".join(f"r < {20 + n}.5" for n in range(12))}
    script(export(formulas, "python", **options))
    annotate(tmp_path / "in.fits", formulas, tmp_path / "own.fits", **options)
    ours, theirs = (fits.getheader(tmp_path / name, 1) for name in ("out.fits", "own.fits"))
    for key in ("ANNCOLS", "ANNWHERE"):
        assert ours[key] == theirs[key] and len(ours[key]) > 68
    assert formulas[0].about["caution"] in ours["ANNNOTES"]
    assert subprocess.run([program("fitsverify"), "-q", tmp_path / "out.fits"]).returncode == 0


@pytest.mark.parametrize(
    ("name", "column", "right", "wrong"),
    [
        ("legacy", "flux_r", "nanomaggy", "uJy"),
        ("legacy", "ivar_r", "1/nanomaggy^2", "uJy-2"),
        ("polynomial", "g_cmodelfluxerr", "nJy", "1e-3 Jy"),
        ("planted", "g", "mag", "nJy"),
        ("planted", "i", "mag(AB)", "mag(Vega)"),
    ],
)
def test_a_unit_that_contradicts_the_export_is_refused(script, tmp_path, name, column, right, wrong):
    case = CASES[name]()
    text, hdu = case.export("python"), fits.BinTableHDU(Table(case.table)[:5])
    for unit, status in ((right, 0), (wrong, 2)):
        hdu.columns[column].unit = unit
        hdu.writeto(tmp_path / "in.fits", overwrite=True)
        done = script(text, "--overwrite")
        assert done.returncode == status, done.stderr
    assert f"{column} is in {wrong}" in done.stderr
    assert script(text, "--overwrite", "--ignore-units").returncode == 0


def test_predict_refuses_a_quantity_in_another_unit():
    namespace = module(REDSHIFT.export("python"))
    given = arguments(namespace, galaxies(3))
    found = namespace["predict"](**given | {"g": given["g"] * units.mag})
    np.testing.assert_allclose(found["z_phot"], true_redshift(given))
    with pytest.raises(ValueError, match="g is in Jy, and must be in AB magnitudes"):
        namespace["predict"](**given | {"g": given["g"] * units.Jy})


def test_ruff_finds_nothing(tmp_path):
    for name in ("planted", "chain", "legacy", "vectors", "mixture"):
        (tmp_path / f"{name}.py").write_text(CASES[name]().export("python"))
        (tmp_path / f"{name}.py").chmod(0o755)
    rules = ["--extend-select", "B,C4,E,F,I,RUF,SIM,UP,W", "--isolated", "--no-cache"]
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "check", *rules, tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_the_script_overwrites_only_when_asked(script, tmp_path):
    Table(galaxies(5)).write(tmp_path / "in.fits")
    (tmp_path / "out.fits").write_text("precious")
    assert "--overwrite" in script(REDSHIFT.export("python")).stderr
    assert (tmp_path / "out.fits").read_text() == "precious"
    assert script(REDSHIFT.export("python"), "--overwrite").returncode == 0


def test_names_and_text_stay_data():
    names = {"g": HOSTILE.replace(",", ""), "r": "lambda", "i": "z", "z_spec": "Z"}
    table = {names.get(name, name): values for name, values in spoiled(galaxies(20)).items()}
    table["sqrt"] = np.array([HOSTILE, "x"])[table["id"] % 2]
    photometry = Photometry(bands="g,r,i", mag=[names[band] for band in "gri"])
    formulas = [replace(REDSHIFT, name=HOSTILE, about={"caution": HOSTILE}), MASS]
    case = Case(formulas, table, {"photometry": photometry, "redshift": "Z", "where": f"sqrt == {HOSTILE!r}"})
    text = case.export("python")
    imported = {
        alias.name
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Import)
        for alias in node.names
    }
    assert imported <= sys.stdlib_module_names and text.isascii()
    namespace = module(text)
    assert {"z", "Z"} <= namespace["COLUMNS"].keys()
    case.check(namespace["predict"](**arguments(namespace, table)))
