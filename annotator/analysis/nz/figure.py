"""The plot of tomographic bins."""

import math
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from annotator.analysis.style import COLOURS, new_figure

if TYPE_CHECKING:
    from annotator.analysis.nz.estimate import RedshiftDistributions


def draw(result: "RedshiftDistributions") -> Figure:
    figure, z, ends = new_figure(2.8), result["z_mid"], []
    axes, headroom = figure.subplots(), 1.15 + 0.12 * math.ceil(len(result.bins) / 3)
    for number, (item, colour) in enumerate(zip(result.bins, cycle(COLOURS)), 1):
        curve = result[f"bin{number}"]
        axes.plot(z, curve, color=colour, label=f"{item.low:g}–{item.high:g}")
        axes.axvspan(item.low, item.high, ymax=1 / headroom, color=colour, alpha=0.1, linewidth=0)
        ends.append(z[np.searchsorted(np.cumsum(curve), 0.98 * curve.sum())])
    axes.set(xlabel="Redshift", ylabel="$n(z)$", xlim=(0, min(1.15 * max(ends), result["z_high"][-1])))
    axes.set_ylim(0, axes.get_ylim()[1] * headroom)
    axes.legend(title=r"$z_\mathrm{phot}$", ncols=3, loc="upper center", columnspacing=1, handlelength=1.2)
    return figure
