"""Formulas in sympy, which also gives an independent check of their derivatives."""

from dataclasses import replace

import numpy as np
import pytest
import sympy
from planted import MASS, REDSHIFT, galaxies, true_mass, true_redshift

from annotator import InputError
from annotator.formula.expression import parse
from annotator.formula.printer import render
from annotator.formula.steps import Step
from annotator.formula.symbolic import inside_range, to_sympy


def values(expr, table):
    inputs = {f"mag_{band}": table[band] for band in "gri"} | {"redshift": table["z_spec"]}
    function = sympy.lambdify(list(inputs), expr, "math")
    return np.array([function(*map(float, row)) for row in zip(*inputs.values(), strict=True)])


def with_value(text):
    return replace(REDSHIFT, steps=(*REDSHIFT.steps[:3], Step("value", parse(text)), Step("error", 0.1)))


def test_the_expression_is_the_planted_one():
    table = galaxies(50)
    np.testing.assert_allclose(values(to_sympy(REDSHIFT), table), true_redshift(table), rtol=1e-12)
    np.testing.assert_allclose(values(to_sympy(MASS), table), true_mass(table, table["z_spec"]), rtol=1e-12)
    assert to_sympy(REDSHIFT).diff("mag_g", "mag_r") == sympy.Rational("-0.04")


def test_layers_too_large_for_one_expression_come_as_steps():
    layers = [Step(f"h{n + 1}", parse(f"0.5 * h{n} + sqrt(1 + h{n} * h{n}) / 4")) for n in range(20)]
    steps = Step("h0", parse("mag_g - mag_r")), *layers, Step("value", "h20"), Step("error", 0.1)
    formula = replace(REDSHIFT, steps=steps)
    with pytest.raises(InputError, match="steps=True"):
        formula.to_sympy()
    known = {"mag_g": 21.0, "mag_r": 20.0}
    for symbol, expr in formula.to_sympy(steps=True).items():
        known[symbol.name] = float(expr.subs(known))
    assert known["value"] == pytest.approx(1 / 3**0.5, abs=1e-4)  # the fixed point


@pytest.mark.parametrize(
    "text",
    [
        "m_i * (0.3 - c_g_r * c_r_i) / (2 + c_g_r * c_g_r) - -c_r_i",
        "sqrt(1 + c_g_r * c_g_r) * exp(0.3 * c_r_i) + log10(3 + m_i * c_r_i)",
        "abs(c_g_r - c_r_i) + min(c_g_r, 0.2 * m_i) + max(c_r_i * m_i, 0.1)",
        "clamp(c_g_r, c_r_i - 0.2, 0.5 + 0.1 * m_i) + select(m_i > c_r_i, c_g_r * m_i, 2 * c_r_i)",
    ],
)
def test_propagated_errors_follow_sympys_derivatives(text):
    formula, table = with_value(text), galaxies(40)
    real = {f"mag_{band}": sympy.Symbol(f"mag_{band}", real=True) for band in "gri"}
    expr = to_sympy(formula).subs(real)
    shifts = [values(expr.diff(real[f"mag_{band}"]), table) * table[f"{band}_err"] for band in "gri"]
    found = formula.predict(table, propagated_error=True)["z_phot_err_phot"]
    np.testing.assert_allclose(found, np.linalg.norm(shifts, axis=0), rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("clamp(2 * m_i - c_r_i, -5.5, 5.5)", "2 * m_i - c_r_i"),
        ("clamp(2 * m_i - c_r_i, -5.4, 5.5)", "clamp(2 * m_i - c_r_i, -5.4, 5.5)"),
        ("min(mag_i, 22) + max(mag_g, 10)", "mag_i + max(mag_g, 10)"),
    ],
)
def test_only_limits_that_the_range_cannot_reach_are_dropped(text, left):
    assert render(inside_range(with_value(text).steps, {})[3].expr) == left
