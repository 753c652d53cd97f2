"""The RAIL stages, run by RAIL and followed by RAIL's own."""

import numpy as np
import pytest
from planted import true_redshift
from planted_mixture import MIXTURE, drawn, true_cdf

pytest.importorskip("rail.core", reason="the extra rail is not installed")
import qp
import tables_io
from rail.core.data import TableHandle
from rail.estimation.algos.naive_stack import NaiveStackSummarizer

from annotator import nz
from annotator.rail import FormulaEstimator, FormulaInformer

COLUMNS = {"bands": ["g", "r", "i"], "err_bands": ["g_err", "r_err", "i_err"]}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # RAIL writes its files where it is run


def handle(name, table):
    tables_io.write({"photometry": table}, f"{name}.hdf5")
    return TableHandle(name, path=f"{name}.hdf5")


def test_the_ensemble_holds_the_formulas_distributions_in_chunks():
    table = drawn(300)
    table["r"][0], table["g"][1] = -1.0, np.nan
    marks = {"nonobserved_val": -1.0, "nondetect_val": np.nan}
    stage = FormulaEstimator.make_stage(name="planted", model=MIXTURE, chunk_size=128, **COLUMNS, **marks)
    ensemble = qp.read(stage.estimate(handle("test", table)).path)
    assert list(ensemble.ancil["z_phot_flag"][:3]) == [1, 6, 0] and np.isnan(ensemble.ancil["zmode"][0])
    np.testing.assert_allclose(ensemble.ancil["zmode"][2:], true_redshift(table)[2:], atol=0.007)
    z = np.array([0.3, 0.45, 1.0])
    np.testing.assert_allclose(ensemble.cdf(z)[2:], true_cdf(table, z[:, None]).T[2:], atol=0.015)


def test_rails_own_stack_agrees_with_nz():
    table = drawn(300)
    output = FormulaEstimator.make_stage(name="pz", model=MIXTURE, **COLUMNS).estimate(handle("test", table))
    stack = NaiveStackSummarizer.make_stage(name="stack", n_samples=2)
    stack.summarize(output)
    single = qp.read(stack.get_handle("single_NZ").path)
    assert single.mean() == pytest.approx(nz(table, MIXTURE, bins=[0, 3]).bins[0].mean, abs=0.002)


def test_a_model_goes_from_the_informers_file_to_the_estimator():
    options = {"ref_band": "i", "redshift_col": "z_spec", "train_options": {"form": "mixture"}}
    informer = FormulaInformer.make_stage(name="inform", model="formula.pkl", **COLUMNS, **options)
    informer.inform(handle("train", drawn(2000, 1)))
    test = drawn(500, 2)
    stage = FormulaEstimator.make_stage(name="learned", model="formula.pkl", **COLUMNS)
    ensemble = stage.estimate(handle("test", test)).data
    assert np.nanmedian(np.abs(ensemble.ancil["z_phot"] - true_redshift(test))) < 0.01
    below = ensemble.cdf(test["z_spec"][:, None]).ravel()
    assert np.mean(np.abs(below - 0.5) < 0.34) == pytest.approx(0.68, abs=0.08)
