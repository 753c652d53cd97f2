"""How figures look: sized for a journal's column, and legible in grey or to the colour-blind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure

from annotator.errors import InputError
from annotator.output import check_writable, whole_file

#: Inches.
COLUMN, PAGE_WIDTH = 3.4, 7.0
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#6b6b6b"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "os^vD"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "linestyle": "--", "zorder": 1.5}
LOG_MASS = r"$\log_{10}(M_*/\mathrm{M}_\odot)$"

_SETTINGS = {
    "font.family": "STIXGeneral",
    "font.size": 9,
    "mathtext.fontset": "stix",
    # Journals refuse matplotlib's default, Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "annotator",
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "xtick.top": True,
    "ytick.right": True,
    **{f"{axis}tick.direction": "in" for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
}
# Without dates, the same input gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
FORMATS = tuple(_METADATA)


class Chart(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure


@contextmanager
def paper_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _SETTINGS]):
        yield


def new_figure(height: float, width: float = COLUMN, *, right: float = 0.1) -> Figure:
    """A figure with fixed margins in inches, so that figures line up and need no costly layout pass."""
    figure = Figure((width, height))
    figure.subplots_adjust(0.66 / width, 0.45 / height, 1 - right / width, 1 - 0.1 / height, 0, 0)
    return figure


def rendered(figure: Figure, kind: str) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=kind, dpi=250, metadata=_METADATA[kind])
    return buffer.getvalue()


def check_plot(path: str | PathLike[str], *, overwrite: bool) -> str:
    """The format that the name asks for."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(f"cannot draw {path}: end the name in .{', .'.join(FORMATS)}.")
    check_writable(path, overwrite=overwrite)
    return kind


def write_plot(draw: Callable[[], Figure], path: str | PathLike[str], *, overwrite: bool) -> None:
    kind = check_plot(path, overwrite=overwrite)
    with paper_style(), whole_file(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(rendered(draw(), kind))
