"""The compiled loop against numpy."""

import sys
from dataclasses import replace

import numpy as np
import planted
import pytest

from annotator import InputError, Photometry, annotate
from annotator.catalogue.annotation import Annotation
from annotator.catalogue.job import Job, JobOptions
from annotator.engine import kernel as engine
from annotator.engine.compiled import code_cache
from annotator.engine.layers import stages
from annotator.engine.numpy_kernel import numpy_kernel
from annotator.formula.expression import parse
from annotator.formula.steps import Step

pytest.importorskip("llvmlite")

from annotator.engine.compiled.loader import CompiledKernel

BAD = [np.nan, np.inf, -np.inf, 0, -1, -99, -9999, 99, 35, 1e-30, 3e38, 14750]


def open_bound(table, formulas, **options):
    return Job.of(formulas, JobOptions(**options)).open(table)


def test_values_and_flags_match_on_raw_rows():
    rng = np.random.default_rng(1)
    columns = planted.galaxies(5003)
    for band in "gri":
        columns[band] = 10 ** (-0.4 * (columns[band] + rng.normal(0, 0.3, 5003) - 22.5))
    for values in columns.values():
        values[rng.choice(5003, 240)] = BAD * 20
    columns["kind"] = rng.choice([b"PSF", b"EXP"], 5003, p=[0.1, 0.9])
    types = [">f4", "<f4", ">f8", "<f8", ">f4", ">f4", ">f4", "S3"]
    table = np.rec.fromarrays(list(columns.values()), dtype=list(zip(columns, types, strict=True)))
    opened, program = open_bound(
        table,
        [planted.REDSHIFT, planted.MASS],
        photometry=Photometry(flux="{band}", flux_err="{band}_err", zeropoint=22.5, bands="g,r,i"),
        redshift="z_spec",
        where="kind != 'PSF'",
    )
    results = []
    for kernel in numpy_kernel(program), CompiledKernel(program, stages(program)):
        rows = np.zeros(
            5003, [("pad", "u1")] + [(o.name, ">i2" if o.is_integer else ">f4") for o in program.outputs]
        )
        kernel(next(opened.blocks(program.inputs)), [rows[output.name] for output in program.outputs])
        results.append(rows)
    assert np.bitwise_or.reduce(results[0]["log_mstar_flag"]) == 63
    for name in results[0].dtype.names:
        np.testing.assert_allclose(results[1][name], results[0][name], rtol=1.2e-7)


def test_inline_exp_and_log10_are_good_to_double_precision(monkeypatch):
    """Each result is the tiny difference from numpy's own value, which the table carries."""
    steps = (
        ("value", "1e13 * (exp(err_g - 80) / err_r - 1)"),
        ("error", "1e13 * (log10(err_r) - mag_g + 34.9)"),
    )
    formula = replace(planted.REDSHIFT, steps=tuple(Step(name, parse(text)) for name, text in steps))
    formula = replace(formula, bands=tuple(replace(band, limit=None) for band in formula.bands))
    table = planted.galaxies(4000) | {"g_err": np.linspace(1, 80.1, 4000)}
    table["r_err"] = np.exp(table["g_err"] - 80)
    table["g"] = np.log10(table["r_err"]) + 34.9
    monkeypatch.setenv("ANNOTATOR_KERNEL", "compiled")
    result = annotate(table, formula)
    assert 0 < np.abs(result["z_phot"]).max() < 1 and np.abs(result["z_phot_err"]).max() < 1


def test_threads_share_a_large_table_in_memory(monkeypatch):
    monkeypatch.setenv("ANNOTATOR_KERNEL", "compiled")
    table = planted.galaxies(200_003)
    opened, program = open_bound(table, planted.REDSHIFT)
    new = (annotation := Annotation(program, opened, threads=3)).whole(opened)
    np.testing.assert_allclose(new["z_phot"], planted.true_redshift(table), rtol=1e-7)
    assert annotation.tally.with_values("z_phot_flag") == 200_003


def test_code_is_compiled_once_and_then_comes_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    table = planted.galaxies(100)
    opened, program = open_bound(table, planted.REDSHIFT)
    CompiledKernel(program, stages(program))
    monkeypatch.delattr("llvmlite.binding.TargetMachine.emit_object")
    outputs = [np.empty(100, output.dtype) for output in program.outputs]
    CompiledKernel(program, stages(program))(next(opened.blocks(program.inputs)), outputs)
    np.testing.assert_allclose(outputs[0], planted.true_redshift(table), rtol=1e-6)


@pytest.mark.parametrize("error", ["ImportError", "OSError"])
def test_a_broken_llvmlite_leaves_the_work_to_numpy(tmp_path, monkeypatch, error):
    (tmp_path / "llvmlite.py").write_text(f"raise {error}('built for another system')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in "llvmlite", "llvmlite.binding", "annotator.engine.compiled.loader":
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(engine, "WORTH_COMPILING", 1)
    monkeypatch.setattr(engine, "_runners", {})
    table = planted.galaxies(100)
    result = annotate(table, planted.REDSHIFT)
    np.testing.assert_allclose(result["z_phot"], planted.true_redshift(table), rtol=1e-6)
    monkeypatch.setenv("ANNOTATOR_KERNEL", "numba")
    with pytest.raises(InputError, match="built for another system"):
        annotate(table, planted.REDSHIFT)


def test_the_cache_gives_out_nothing_damaged_or_open_to_others(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    code_cache.store("key", b"code")
    assert code_cache.fetch("key") == b"code"
    (path,) = tmp_path.glob("*/*")
    path.parent.chmod(0o777)
    assert code_cache.fetch("key") is None
    path.parent.chmod(0o700)
    path.write_bytes(path.read_bytes()[:-1])
    assert code_cache.fetch("key") is None
