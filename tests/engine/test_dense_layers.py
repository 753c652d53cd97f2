"""Dense layers, in both engines, against plain matrix products."""

import numpy as np
import pytest

from annotator import Photometry, load
from annotator.engine.layers import Layer, stages
from annotator.engine.numpy_kernel import numpy_kernel
from annotator.formula.expression import parse
from annotator.formula.steps import Step
from annotator.link.binding import bind
from annotator.link.program import Output, Program
from annotator.link.request import Request
from annotator.tables.inputs import Input
from annotator.tables.memory import MemoryTable

ACTIVATIONS = {
    "R + sqrt(1 + R * R)": lambda r: r + np.hypot(1, r),
    "select(R > -9 and R < 1, R, 0.5)": lambda r: np.where((r > -9) & (r < 1), r, 0.5),
    "1 / (1 + exp(-R))": lambda r: 1 / (1 + np.exp(-r)),
}


@pytest.fixture(params=["numpy", 8, 16])
def engine(request, monkeypatch):
    if request.param == "numpy":
        return numpy_kernel
    loader = pytest.importorskip("annotator.engine.compiled.loader", exc_type=ImportError)
    monkeypatch.setattr(loader, "_lanes", lambda: request.param)
    return loader.CompiledKernel


def network(rng, columns, activation):
    """A program and its true outputs. Some weights are absent, and one hidden sum is also an output."""
    inputs = tuple(Input(f"c{n}", name=f"c{n}") for n in range(len(columns)))
    texts = {f"x{n}": f"select(finite(c{n}), c{n}, 0)" for n in range(len(columns))}
    names, values, true = list(texts), np.nan_to_num(columns), {}
    for depth, units in enumerate([13, 9, 5]):
        weights, biases = rng.normal(0, 0.3, (units, len(names))), rng.normal(size=units)
        weights[np.arange(units), rng.integers(len(names), size=units)] = 0
        sums = weights @ values + biases[:, None]
        for unit in range(units):
            terms = "".join(f" {w:+.17g} * {name}" for w, name in zip(weights[unit], names, strict=True))
            texts[f"r{depth}_{unit}"] = f"{biases[unit]:.17g}{terms}"
            texts[f"h{depth}_{unit}"] = activation.replace("R", f"r{depth}_{unit}")
        names, values = [f"h{depth}_{unit}" for unit in range(units)], ACTIVATIONS[activation](sums)
        true = true or {"r0_2": sums[2], "h0_3": values[3]}
    true |= dict(zip(names, values, strict=True))
    steps = tuple(Step(name, parse(text)) for name, text in texts.items())
    return Program(inputs, steps, tuple(Output(name, name) for name in true)), np.array([*true.values()])


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_network_gives_its_values_wherever_a_row_lies(engine, activation):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(6, 8300))
    columns[2, ::50] = np.nan
    program, true = network(rng, columns, activation)
    found = stages(program)
    assert [stage.weights.shape for stage in found if isinstance(stage, Layer)] == [(12, 6), (9, 13), (5, 9)]
    kernel, whole = engine(program, found), np.empty_like(true)
    kernel(list(columns), list(whole))
    np.testing.assert_allclose(whole, true, atol=1e-11)
    for rows in slice(0, 0), slice(77, 78), slice(200, 3, -1):
        part = np.empty_like(true[:, rows])
        kernel(list(columns[:, rows]), list(part))
        np.testing.assert_allclose(part, whole[:, rows], rtol=0, atol=1e-14)


def test_a_redshift_and_a_mass_agree_with_their_steps_run_one_by_one(engine):
    formulas, rng = (load("sdss-main-z"), load("sdss-main-mass")), np.random.default_rng(0)
    brightness = rng.normal(0, 1, 2000)
    table = MemoryTable(
        {b.name: b.median + brightness + rng.normal(0, 0.05, 2000) for b in formulas[0].bands}
    )
    program = bind(formulas, Request(photometry=Photometry(mag="{band}")), table)
    results = []
    for kernel in numpy_kernel(program), engine(program, stages(program)):
        results.append(np.empty((len(program.outputs), 2000)))
        kernel(next(table.blocks(program.inputs)), list(results[-1]))
    assert np.isfinite(results[0]).mean() > 0.6 and len(stages(program)) < 0.8 * len(program.steps)
    np.testing.assert_allclose(*results, rtol=1e-10)
