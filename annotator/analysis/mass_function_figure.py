"""A mass function's figure: a panel for each redshift bin, and a curve for each field."""

import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from annotator.analysis import style
from annotator.errors import InputError
from annotator.formula.numpy_kernel import Array
from annotator.output import check_writable, whole_file


def check_plot(path: str | PathLike[str], *, overwrite: bool) -> str:
    """The format that the name asks for."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in style.FORMATS:
        raise InputError(f"cannot draw {path}: end the name in .{', .'.join(style.FORMATS)}.")
    check_writable(path, overwrite=overwrite)
    return kind


def draw(table: Mapping[str, Array], path: str | PathLike[str], *, overwrite: bool) -> None:
    kind = check_plot(path, overwrite=overwrite)
    with style.paper_style(), whole_file(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(style.rendered(_figure(table), kind))


def _figure(table: Mapping[str, Array]) -> Figure:
    starts = np.unique(table["z_low"])
    across = 2 if len(starts) == 4 else min(len(starts), 3)
    down = math.ceil(len(starts) / across)
    figure = style.new_figure(0.55 + 2.1 * down, style.PAGE_WIDTH if across > 1 else style.COLUMN)
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for place, axes in enumerate(panels):
        if place >= len(starts):
            axes.set_visible(False)
            continue
        rows = table["z_low"] == starts[place]
        _panel(axes, {name: values[rows] for name, values in table.items()}, legend=place == 0)
        if place + across >= len(starts):
            axes.set_xlabel(style.LOG_MASS)
            axes.tick_params(labelbottom=True)
        if place % across == 0:
            axes.set_ylabel(r"$\phi$ (Mpc$^{-3}$ dex$^{-1}$)")
    seen = table["phi"][table["phi"] > 0]
    top = float(seen.max()) if len(seen) else 1.0
    panels[0].set_ylim(max(seen.min(initial=top) / 3, top * 1e-6), top * 12)
    panels[0].set_xlim(table["log_mass_low"].min() - 0.1, table["log_mass_high"].max() + 0.1)
    panels[0].xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], prune="both"))
    return figure


def _panel(axes: Axes, table: Mapping[str, Array], *, legend: bool) -> None:
    axes.set_yscale("log")
    axes.minorticks_off()
    middle, handles = (table["log_mass_low"] + table["log_mass_high"]) / 2, []
    fields = list(dict.fromkeys(table["field"].tolist()))
    for place, field in enumerate(fields):
        colour = style.COLOURS[(place - 1) % len(style.COLOURS)] if place else "black"
        marker, rows = (
            style.MARKERS[place % len(style.MARKERS)],
            (table["field"] == field) & (table["phi"] > 0),
        )
        # Fields stand a little apart, so that equal values do not hide each other.
        x = middle + 0.4 * (table["log_mass_high"] - table["log_mass_low"]) * place / len(fields)
        for complete in (False, True):
            shown = rows & (table["complete"] == complete)
            axes.errorbar(
                x[shown],
                table["phi"][shown],
                table["phi_err"][shown],
                fmt=marker,
                color=colour,
                markerfacecolor=colour if complete else "white",
                markeredgewidth=0.6,
                linewidth=0.6,
            )
        handles.append(Line2D([], [], color=colour, marker=marker, linestyle=""))
    if np.isfinite(limit := table["log_mass_limit"][0]):
        axes.axvline(limit, ymax=0.86, **style.GUIDE)
    title = f"${table['z_low'][0]:g} \\leq z < {table['z_high'][0]:g}$"
    axes.text(0.95, 0.95, title, transform=axes.transAxes, ha="right", va="top")
    if legend:
        handles += [
            Line2D(
                [], [], color="black", marker="o", markerfacecolor="white", markeredgewidth=0.6, linestyle=""
            )
        ]
        handles += [Line2D([], [], **style.GUIDE)]
        names = (
            ["Complete"] if len(fields) == 1 else ["All fields", *(f"Field {name}" for name in fields[1:])]
        )
        drawn = axes.legend(handles, [*names, "Incomplete", "Mass limit"], loc="lower left", frameon=True)
        drawn.get_frame().set_linewidth(0)
        for text in drawn.get_texts():
            text.set_parse_math(False)
