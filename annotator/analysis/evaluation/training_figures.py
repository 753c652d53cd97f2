"""The figures of a report that show how its formula was found."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from annotator.analysis.style import BLUE, COLOURS, GREY, MARKERS, Chart, new_figure
from annotator.arrays import FloatArray
from annotator.formula.model import Formula


def training_charts(formula: Formula) -> Iterator[Chart]:
    if len(sizes := _records(formula, "sizes", "coefficients", "score")) > 1:
        yield _sizes(sizes, str(formula.training.get("size_score", "score")))
    if generations := _records(formula, "generations", "generation", "rms"):
        yield _generations(generations)


def _records(formula: Formula, key: str, *numbers: str) -> list[Mapping[str, Any]]:
    """The well-formed rows of a list in the training summary, which a file from elsewhere may lack."""
    listed = formula.training.get(key)
    return [
        row
        for row in (listed if isinstance(listed, list | tuple) else ())
        if isinstance(row, Mapping) and all(isinstance(row.get(name), int | float) for name in numbers)
    ]


def _points(rows: Sequence[Mapping[str, Any]], x: str, y: str) -> FloatArray:
    return np.array(sorted((row[x], row[y]) for row in rows), float).T


def _sizes(sizes: Sequence[Mapping[str, Any]], score: str) -> Chart:
    figure = new_figure(2.8)
    axes = figure.subplots()
    for place, form in enumerate(dict.fromkeys(str(row.get("form")) for row in sizes)):
        x, y = _points([row for row in sizes if str(row.get("form")) == form], "coefficients", "score")
        axes.plot(x, y, marker=MARKERS[place % len(MARKERS)], color=COLOURS[place % len(COLOURS)], label=form)
    if kept := [row for row in sizes if row.get("kept")]:
        axes.plot(*_points(kept, "coefficients", "score"), "o", color=GREY, ms=9, mfc="none", label="kept")
    counts = [row["coefficients"] for row in sizes]
    if max(counts) > 20 * max(min(counts), 1):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="Coefficients", ylabel=f"Validation {score}", ymargin=0.1)
    for text in (*axes.legend().get_texts(), axes.yaxis.label):
        text.set_parse_math(False)
    caption = "The candidates of the training run, scored on its validation rows, not on this table."
    return Chart("size", "Accuracy against formula size", caption, figure)


def _generations(generations: Sequence[Mapping[str, Any]]) -> Chart:
    figure = new_figure(2.8)
    axes = figure.subplots()
    axes.plot(*_points(generations, "generation", "rms"), "o-", color=BLUE)
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Generation", ylabel="Least training rms", xlim=(-0.3, None))
    caption = "The best formula that the genetic algorithm had found, scored on its training rows."
    return Chart("generations", "Accuracy against generation", caption, figure)
