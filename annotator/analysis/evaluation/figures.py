"""The figures of a report. Each is drawn from binned numbers, so its size does not grow with the rows."""

from collections.abc import Iterator, Mapping
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from annotator.analysis.evaluation.training_figures import training_charts
from annotator.analysis.style import BLUE, GUIDE, ORANGE, Chart, new_figure
from annotator.arrays import Array
from annotator.formula.model import Formula
from annotator.formula.quantity import Quantity
from annotator.science.calibration import mixture_of, pit
from annotator.science.metrics import nmad, residual
from annotator.science.mixture import cdf

_FEWEST_IN_BIN, _FEWEST_FOR_SHARE = 5, 30
_STACKED = {"height_ratios": [2, 1], "hspace": 0.1}


class _Labels(NamedTuple):
    truth: str
    estimate: str
    residual: str
    unit: str


def _labels(quantity: Quantity) -> _Labels:
    residual = rf"$\Delta {quantity.axis}$" + r"$\,/\,(1+z_\mathrm{true})$" * quantity.relative
    unit = f" ({quantity.unit})" * bool(quantity.unit)
    return _Labels(f"True ${quantity.axis}$", f"Estimated ${quantity.axis}$", residual, unit)


def charts(quantity: Quantity, rows: Mapping[str, Array], formula: Formula | None) -> Iterator[Chart]:
    """The figures for scored rows, as `Evaluation.scored` holds them."""
    rows = _resampled(rows) if "weight" in rows else rows
    labels, truth, estimate = _labels(quantity), rows["truth"], rows["estimate"]
    residuals = residual(quantity, estimate, truth)
    yield _density(quantity, truth, estimate, labels)
    trends = {quantity.name: (f"the true {quantity.name}", truth, labels.truth)}
    if formula and formula.uses_distance:
        trends["redshift"] = ("the redshift used", rows["redshift"], "Redshift")
    if formula:
        trends["magnitude"] = (
            f"the {formula.reference} magnitude",
            rows["magnitude"],
            f"{formula.reference} (mag)",
        )
    trends["estimate"] = ("the estimate", estimate, labels.estimate)
    for name, (words, values, label) in trends.items():
        caption = "Above, the median residual and its 25–75% range; below, its NMAD."
        figure = _trend(values, residuals, label, labels)
        yield Chart(f"against-{name}", f"Bias and scatter against {words}", caption, figure)
    if formula:
        yield _outliers(quantity, rows, *trends["magnitude"])
    yield _histogram(residuals, labels)
    if "error" in rows:
        yield _calibration(np.abs(estimate - truth), rows["error"], labels)
        yield _quantiles((estimate - truth) / np.maximum(rows["error"], 1e-30))
    if "w1" in rows:
        levels = pit(mixture_of(rows), truth)
        yield from (_pit(levels), _tails(levels))
    if formula and formula.uses_distance:
        yield _distribution("redshift", {"Used": rows["redshift"]}, "Redshift")
    yield _distribution(quantity.name, {"True": truth, "Estimated": estimate}, f"${quantity.axis}$")
    if formula:
        yield from training_charts(formula)


def _resampled(rows: Mapping[str, Array]) -> dict[str, Array]:
    """As many rows, each repeated in proportion to its weight."""
    ends = np.cumsum(rows["weight"])
    drawn = np.searchsorted(ends, (np.arange(len(ends)) + 0.5) * ends[-1] / len(ends))
    return {name: values[drawn] for name, values in rows.items()}


def _span(*columns: Array, tail: float = 0.05) -> tuple[float, float]:
    """A range that holds all but `tail` per cent at each end."""
    ends = np.array(
        [np.percentile(values[:: len(values) // 100_000 + 1], [tail, 100 - tail]) for values in columns]
    )
    low, high = float(ends.min()), float(ends.max())
    margin = max(0.03 * (high - low), 1e-4)
    return low - margin, high + margin


def _cells(values: Array, span: tuple[float, float], count: int) -> Array:
    """Each value's bin from 1, with 0 and count + 1 for those beyond the span."""
    return np.clip((values - span[0]) * (count / (span[1] - span[0])) + 1, 0, count + 1).astype(np.int16)


def _groups(x: Array, *columns: Array) -> list[list[Array]]:
    """The rows of x and of other columns in even bins of x, without the nearly empty bins."""
    count = int(np.clip(len(x) // 100, 1, 20))
    cells = _cells(x, _span(x, tail=0.2), count)
    order, ends = np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells, minlength=count + 2))
    parts = [
        rows for rows in np.split(order, ends)[1 : count + 1] if len(rows) >= min(_FEWEST_IN_BIN, len(x))
    ]
    return [[values[rows] for values in (x, *columns)] for rows in parts or [order]]


def _density(quantity: Quantity, truth: Array, estimate: Array, labels: _Labels) -> Chart:
    figure, span = new_figure(2.8, right=0.53), _span(truth, estimate)
    axes, count = figure.subplots(), int(np.clip(np.sqrt(len(truth)), 20, 120))
    cells = _cells(estimate, span, count).astype(np.intp) * (count + 2) + _cells(truth, span, count)
    counts = np.bincount(cells, minlength=(count + 2) ** 2).reshape(count + 2, -1)[1:-1, 1:-1]
    scale = LogNorm(1, max(counts.max(), 10))
    image = axes.imshow(counts, "viridis", scale, interpolation="none", origin="lower", extent=(*span, *span))
    line = np.array(span)
    axes.plot(line, line, color=ORANGE, linewidth=0.7)
    for sign in (-1, 1):
        axes.plot(line, line + sign * quantity.outlier * (1 + line * quantity.relative), **GUIDE)
    axes.set(xlim=span, ylim=span, xlabel=labels.truth, ylabel=labels.estimate)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    bar = figure.colorbar(image, axes.inset_axes((1.02, 0, 0.04, 1)), format=LogFormatter(labelOnlyBase=True))
    bar.set_label("Galaxies per cell", labelpad=1)
    bar.minorticks_off()
    caption = "The solid line is equality. Galaxies beyond the dashed lines are outliers."
    return Chart("density", "Estimated against true", caption, figure)


def _trend(x: Array, residuals: Array, label: str, labels: _Labels) -> Figure:
    figure = new_figure(2.8)
    above, below = figure.subplots(2, sharex=True, gridspec_kw=_STACKED)
    binned = [(np.median(a), *np.percentile(b, [25, 50, 75]), nmad(b)) for a, b in _groups(x, residuals)]
    middle, lower, median, upper, scatter = np.transpose(binned)
    above.axhline(0, **GUIDE)
    above.fill_between(middle, lower, upper, color=BLUE, alpha=0.25, linewidth=0, label="25–75%")
    above.plot(middle, median, "o-", color=BLUE, label="Median")
    above.set(ylabel=labels.residual, ymargin=0.2)
    above.legend(ncols=2, loc="upper center", borderaxespad=0.2)
    below.plot(middle, scatter, "s-", color=ORANGE)
    below.set(xlabel=label, ylabel=r"$\sigma_\mathrm{NMAD}$", ylim=(0, max(1.25 * scatter.max(), 1e-6)))
    below.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], prune="upper"))
    figure.align_ylabels()
    return figure


def _calibration(miss: Array, error: Array, labels: _Labels) -> Chart:
    figure = new_figure(2.8)
    above, below = figure.subplots(2, sharex=True, gridspec_kw=_STACKED)
    # Errors have a long tail, so these bins hold equal numbers of galaxies.
    ladder = np.sort(error[:: len(error) // 1000 + 1])
    groups = _groups(np.searchsorted(ladder, error), error, miss)
    binned = [(np.median(a), np.percentile(b, 68), np.mean(b <= a), len(a)) for _, a, b in groups]
    quoted, found, covered, count = np.array(binned).T
    top = max(1.15 * max(quoted.max(), found.max()), 1e-6)
    above.plot([0, top], [0, top], **GUIDE)
    above.plot(quoted, found, "o", color=BLUE)
    above.set(ylabel=f"68th percentile of |Δ|{labels.unit}", xlim=(0, top), ylim=(0, top))
    below.axhline(0.68, **GUIDE)
    below.errorbar(quoted, covered, np.sqrt(0.68 * 0.32 / count), fmt="s", color=ORANGE, linewidth=0.7)
    below.set(xlabel=f"Quoted error{labels.unit}", ylabel="Covered", ylim=(0, 1.1), yticks=[0, 0.34, 0.68])
    figure.align_ylabels()
    caption = (
        "In bins of the quoted error: the half-width that holds 68% of the misses, and the fraction of "
        "galaxies within their error. Honest errors follow the dashed lines."
    )
    return Chart("calibration", "Error calibration", caption, figure)


def _outliers(quantity: Quantity, rows: Mapping[str, Array], words: str, x: Array, label: str) -> Chart:
    figure, estimate = new_figure(2.8), rows["estimate"]
    axes, misses = figure.subplots(), np.abs(residual(quantity, estimate, rows["truth"]))
    columns: list[Array] = [misses > quantity.outlier]
    caption = f"The share of galaxies whose residual exceeds {quantity.outlier:g}, with binomial errors."
    if "w1" in rows:
        ends = (1 + estimate[:, None]) / (1 + quantity.outlier * np.array([1, -1])) - 1
        columns.append(1 - np.diff(cdf(*mixture_of(rows), ends))[:, 0])
        caption += " The line is the share that their p(z) predict."
    groups = _groups(x, *columns)
    # A share among a handful of galaxies would set the scale, and say nothing.
    groups = [group for group in groups if len(group[0]) >= _FEWEST_FOR_SHARE] or groups
    count, middle, found, *expected = np.transpose([(len(g[0]), *map(np.mean, g)) for g in groups])
    error = np.sqrt(found * (1 - found) / count)
    axes.errorbar(middle, 100 * found, 100 * error, fmt="o", color=BLUE, linewidth=0.7, label="Found")
    for shares in expected:
        axes.plot(middle, 100 * shares, color=ORANGE, label="Predicted by p(z)")
        axes.legend(ncols=2, loc="upper center")
    axes.set(xlabel=label, ylabel="Outliers (%)", ymargin=0.2)
    axes.set_ylim(bottom=0)
    return Chart("outliers", f"Outliers against {words}", caption, figure)


def _pit(levels: Array) -> Chart:
    figure, count = new_figure(2.8), int(np.clip(len(levels) // 200, 5, 40))
    axes, (heights, edges) = figure.subplots(), np.histogram(levels.clip(0, 1), count, (0, 1), density=True)
    axes.stairs(heights, edges, fill=True, color=BLUE, alpha=0.45)
    axes.axhline(1, **GUIDE)
    axes.set(xlabel=r"PIT = $P(z < z_\mathrm{true})$", ylabel="Density", xlim=(0, 1), ymargin=0.2)
    caption = (
        "Calibrated p(z) give a flat histogram. Too narrow ones raise its ends, and biased ones tilt it."
    )
    return Chart("pit", "Probability integral transform", caption, figure)


def _tails(levels: Array) -> Chart:
    figure, shares = new_figure(2.8), np.geomspace(min(max(5 / len(levels), 1e-4), 0.05), 0.5, 12)
    axes = figure.subplots()
    axes.loglog(shares, shares, **GUIDE)
    for tail, style, colour, words in (levels, "o", BLUE, "below"), (1 - levels, "s", ORANGE, "above"):
        found = np.array([np.mean(tail < share) for share in shares])
        axes.loglog(shares[found > 0], found[found > 0], style, color=colour, label=f"True redshift {words}")
    axes.set(xlabel="Probability in the tail of p(z)", ylabel="Share of true redshifts there")
    axes.legend(loc="upper left")
    caption = "Points above the dashed line mean that p(z) understates the chance of a large miss."
    return Chart("tails", "Tails", caption, figure)


def _bins(rows: int) -> int:
    return int(np.clip(np.sqrt(rows) / 1.5, 5, 80))


def _histogram(residuals: Array, labels: _Labels) -> Chart:
    figure, span = new_figure(2.8), _span(residuals, -residuals, tail=0.1)
    axes, (counts, edges) = figure.subplots(), np.histogram(residuals, _bins(len(residuals)), span)
    axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.45, label="Galaxies")
    normal, x = NormalDist(float(np.median(residuals)), max(nmad(residuals), 1e-9)), np.linspace(*span, 300)
    expected = len(residuals) * (edges[1] - edges[0]) * np.array([normal.pdf(value) for value in x])
    axes.plot(x, np.maximum(expected, 1e-3), color=ORANGE, label="Gaussian")
    axes.set(
        xlabel=labels.residual, ylabel="Galaxies per bin", xlim=span, ylim=(0.5, 4 * max(counts.max(), 3))
    )
    axes.set_yscale("log")
    axes.yaxis.set_minor_formatter("")
    axes.legend(loc="upper right")
    caption = "The curve is a Gaussian with the same median and NMAD; what lies above it is the tails."
    return Chart("residuals", "Residuals", caption, figure)


def _quantiles(pulls: Array) -> Chart:
    figure, normal = new_figure(2.8), NormalDist()
    farthest = min(-normal.inv_cdf(0.5 / max(len(pulls), 2)), 3.5)
    expected = np.linspace(-farthest, farthest, min(len(pulls) + 1, 57))
    found = np.sort(pulls)[[int(normal.cdf(value) * len(pulls)) for value in expected]]
    axes = figure.subplots()
    axes.plot(expected, expected, **GUIDE)
    axes.plot(expected, found, "o", color=BLUE)
    axes.set(xlabel="Quantile of a unit Gaussian", ylabel="Quantile of Δ / quoted error")
    caption = (
        "Misses in units of their quoted error. Gaussian errors of the right size follow the dashed line."
    )
    return Chart("quantiles", "Q–Q plot", caption, figure)


def _distribution(name: str, curves: Mapping[str, Array], label: str) -> Chart:
    figure, span = new_figure(2.8), _span(*curves.values())
    axes = figure.subplots()
    for place, (words, values) in enumerate(curves.items()):
        counts, edges = np.histogram(values, min(_bins(len(values)), 50), span)
        if place:
            axes.stairs(counts, edges, label=words, color=ORANGE, linewidth=1.1)
        else:
            axes.stairs(counts, edges, label=words, color=BLUE, alpha=0.45, fill=True)
    axes.set(xlabel=label, ylabel="Galaxies per bin", xlim=span, ymargin=0.2)
    if len(curves) > 1:
        axes.legend(ncols=2, loc="upper center")
    caption = (
        "The true and the estimated values." if len(curves) > 1 else "The redshifts that the estimates used."
    )
    return Chart(f"{name}-distribution", f"{name.capitalize()} distribution", caption, figure)
