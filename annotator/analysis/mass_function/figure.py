"""A mass function's figure: a panel for each redshift bin, and a curve for each field."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from annotator.analysis import style
from annotator.arrays import Array


def draw(table: Mapping[str, Array]) -> Figure:
    starts, fields = np.unique(table["z_low"]), list(dict.fromkeys(table["field"].tolist()))
    across = 2 if len(starts) == 4 else min(len(starts), 3)
    down = math.ceil(len(starts) / across)
    figure = style.new_figure(0.55 + 2.1 * down, style.PAGE_WIDTH if across > 1 else style.COLUMN)
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for place, axes in enumerate(panels):
        if place >= len(starts):
            axes.set_visible(False)
            continue
        rows = table["z_low"] == starts[place]
        _panel(axes, {name: values[rows] for name, values in table.items()}, fields)
        if place + across >= len(starts):
            axes.set_xlabel(style.LOG_MASS)
            axes.tick_params(labelbottom=True)
        if place % across == 0:
            axes.set_ylabel(r"$\phi$ (Mpc$^{-3}$ dex$^{-1}$)")
    seen = table["phi"][table["phi"] > 0]
    powers = np.log10(seen if len(seen) else [1.0])
    # Ends halfway between decades keep the labels of stacked panels apart.
    top = math.ceil(powers.max() + 0.1) + 0.5
    panels[0].set_ylim(10 ** max(math.floor(powers.min()) - 0.5, top - 8), 10**top)
    panels[0].set_xlim(table["log_mass_low"].min() - 0.1, table["log_mass_high"].max() + 0.1)
    panels[0].xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], prune="both"))
    _legend(figure, fields)
    return figure


def _panel(axes: Axes, table: Mapping[str, Array], fields: Sequence[str]) -> None:
    axes.set_yscale("log")
    axes.minorticks_off()
    low, width = table["log_mass_low"], table["log_mass_high"] - table["log_mass_low"]
    for place, field in enumerate(fields):
        # Fields stand a little apart, so that equal values do not hide each other.
        x = low + width * (0.5 + 0.4 * place / len(fields))
        for complete, face in ((False, "white"), (True, None)):
            rows = (table["field"] == field) & (table["phi"] > 0) & (table["complete"] == complete)
            phi, error = table["phi"][rows], table["phi_err"][rows]
            axes.errorbar(x[rows], phi, error, markerfacecolor=face, elinewidth=0.6, **_look(place))
    if np.isfinite(limit := table["log_mass_limit"][0]):
        axes.axvline(limit, ymax=0.86, **style.GUIDE)
    title = f"${table['z_low'][0]:g} \\leq z < {table['z_high'][0]:g}$"
    axes.text(0.95, 0.95, title, transform=axes.transAxes, ha="right", va="top")


def _look(place: int) -> dict[str, Any]:
    """A curve's markers. The first is that of the whole survey."""
    colour = style.COLOURS[(place - 1) % len(style.COLOURS)] if place else "black"
    marker = style.MARKERS[place % len(style.MARKERS)]
    return {"color": colour, "marker": marker, "linestyle": "", "markeredgewidth": 0.6}


def _legend(figure: Figure, fields: Sequence[str]) -> None:
    """Above the panels, where it hides nothing. The figure grows to hold it."""
    handles = [Line2D([], [], **_look(place)) for place in range(len(fields))]
    handles += [Line2D([], [], markerfacecolor="white", **_look(0)), Line2D([], [], **style.GUIDE)]
    names = ["Complete"] if len(fields) == 1 else ["All fields", *(f"Field {name}" for name in fields[1:])]
    width, height = figure.get_size_inches().tolist()
    across, margins = int(width / 1.1), figure.subplotpars
    taller = height + 0.18 * math.ceil(len(handles) / across) + 0.06
    figure.set_size_inches(width, taller)
    figure.subplots_adjust(bottom=margins.bottom * height / taller, top=margins.top * height / taller)
    drawn = figure.legend(handles, [*names, "Incomplete", "Mass limit"], loc="upper right", ncols=across)
    for text in drawn.get_texts():
        text.set_parse_math(False)
