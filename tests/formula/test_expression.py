import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator import InputError
from annotator.formula.derivative import derivative
from annotator.formula.expression import parse, substitute
from annotator.formula.printer import render
from annotator.formula.steps import Builder

FUNCTIONS = {
    "sqrt": math.sqrt,
    "log10": math.log10,
    "exp": math.exp,
    "clamp": lambda x, low, high: min(max(x, low), high),
    "select": lambda test, a, b: a if test else b,
}
SHAPES = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / (abs({}) + 1))",
    "(-({} - {}))",
    "min({}, {})",
    "max({}, {})",
    "select({} < 0.37 or y > 1 and x < 2, {}, x)",
    "sqrt(abs({} * {}) + 1)",
    "log10(abs({} - {}) + 1)",
    "exp(clamp({}, -2, 2)) * {}",
]
TEXTS = st.recursive(
    st.sampled_from(["x", "y", "0.0", "1.0", "-1.0", "2.5", "-0.3", "1e-05"]),
    lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner),
    max_leaves=12,
)
POINT = {"x": 0.7310585, "y": -1.2345678}


@given(TEXTS)
def test_parsing_and_printing_change_no_digit(text):
    expected = eval(text, dict(FUNCTIONS), POINT)
    assert eval(render(parse(text)), dict(FUNCTIONS), POINT) == expected
    assert substitute(parse(render(parse(text))), POINT) == expected


@given(TEXTS)
def test_derivatives_match_finite_differences(text):
    builder = Builder()
    inner = builder.add("inner", parse(text))
    result = builder.let("result", "inner * x + inner", inner=inner)
    slope = derivative(builder, list(builder.steps), result, "x", "x")
    values = dict(POINT)
    for step in builder.steps:
        values[step.name] = substitute(step.expr, values)
    below, above = (
        eval(f"({text}) * (x + 1)", dict(FUNCTIONS), POINT | {"x": POINT["x"] + d}) for d in (-1e-7, 1e-7)
    )
    assert substitute(slope, values) == pytest.approx((above - below) / 2e-7, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').system('true')",
        "x.real",
        "x[0]",
        "9 ** 9 ** 9",
        "lambda: 1",
        "[x for x in y]",
        "'text'",
        "abs(x, y)",
        "abs(x=1)",
        "(y := 1)",
        "1e999",
        "1 / 0",
        "exp(1000)",
        "x +",
        "x\0",
        "-" * 500 + "x",
        "(" * 500 + "x" + ")" * 500,
        "x + " * 4000 + "x",
        "x + " * 40000 + "x",
    ],
    ids=lambda text: repr(text[:20]),
)
def test_anything_outside_the_language_is_refused(text):
    with pytest.raises(InputError):
        parse(text)
