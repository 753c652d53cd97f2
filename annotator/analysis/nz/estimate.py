"""n(z) in bins of z_phot, as the weighted sum of the galaxies' p(z)."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from annotator import __version__
from annotator.analysis.nz.stack import Stack
from annotator.arrays import Array, FloatArray
from annotator.catalogue.annotation import Annotation
from annotator.catalogue.job import Job, JobOptions
from annotator.catalogue.tally import remaining
from annotator.errors import InputError
from annotator.formula.file import Formulas
from annotator.formula.model import Formula
from annotator.formula.quantity import REDSHIFT
from annotator.link.program import FLAG_MEANINGS, Flag
from annotator.options import Progress, keywords, no_progress
from annotator.science.calibration import mixture_of
from annotator.science.targets import is_weight
from annotator.tables.formats import Columns
from annotator.tables.inputs import Input

MOST_BINS, MOST_CELLS = 20, 5_000


class Bin(NamedTuple):
    """The galaxies with low <= z_phot < high."""

    low: float
    high: float
    galaxies: int
    #: Those of them whose flag is not 0.
    flagged: int
    weight: float
    #: The mean of n(z), and the share of probability that lies off its grid. NaN for an empty bin.
    mean: float
    off_grid: float


class RedshiftDistributions(Columns):
    """The columns z_low, z_mid and z_high, and bin1, bin2 and so on, each with an integral of 1."""

    bins: list[Bin]
    formulas: tuple[Formula, ...]
    columns_read: list[str]
    warnings: list[str]
    rows: int
    #: The number of rows that are in no bin, by reason.
    left_out: dict[str, int]

    def plot(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Draw a curve for each bin, as PDF, PNG or SVG by the file's name."""
        from annotator.analysis.nz.figure import draw
        from annotator.analysis.style import write_plot

        write_plot(lambda: draw(self), path, overwrite=overwrite)


@dataclass(frozen=True, kw_only=True)
class NzOptions(JobOptions):
    #: The edges, in z_phot.
    bins: Sequence[float]
    weights: str | None = None
    z_max: float | None = None
    z_step: float = 0.01
    progress: Progress = no_progress


@keywords
def nz(table: Any, formulas: Formulas, *, options: NzOptions) -> RedshiftDistributions:
    """n(z) for each bin of a table, or of a list of tables. The options are those of the command."""
    edges, job = np.array(options.bins, float), Job.of(formulas, replace(options, pdf=True))
    if not 2 <= len(edges) <= MOST_BINS + 1 or not (np.isfinite(edges).all() and all(np.diff(edges) > 0)):
        raise InputError(f"--bins takes the rising edges of 1 to {MOST_BINS} bins, such as 0.2,0.4,0.6.")
    if any(formula.quantity != REDSHIFT for formula in job.formulas):
        raise InputError("n(z) comes from redshift formulas alone: leave out the others.")
    grid, result, count = _grid(job.formulas, options), RedshiftDistributions(), len(edges) - 1
    stack, sums, left_out = Stack(count), np.zeros((3, count)), Counter[str]()
    result.formulas, result.columns_read, result.warnings = job.formulas, [], []
    for source in table if isinstance(table, list | tuple) else [table]:
        for block in _blocks(job, source, options, result):
            rows = _in_bins(block, edges, left_out)
            stack.add(rows["bin"], rows["weight"], mixture_of(rows))
            sums += [np.bincount(rows["bin"], w, count) for w in (None, rows["flag"] > 0, rows["weight"])]
    result.left_out, result.rows = dict(+left_out), int(sums[0].sum()) + left_out.total()
    if not sums.any():
        reasons = "; ".join(f"{number:,}: {reason}" for reason, number in result.left_out.items())
        raise InputError(f"no galaxy is in any of the bins ({reasons or 'there are no rows'}).")
    result.update(z_low=grid[:-1], z_mid=np.round(grid[:-1] + options.z_step / 2, 12), z_high=grid[1:])
    result.bins = []
    for place, ((low, high), (galaxies, flagged, weight)) in enumerate(
        zip(pairwise(edges.tolist()), sums.T.tolist(), strict=True)
    ):
        cells = np.maximum(np.diff(stack.below(place, grid)), 0)
        total = float(cells.sum())
        result[f"bin{place + 1}"] = cells / ((total or 1) * options.z_step)
        mean, off = (float(cells @ result["z_mid"]) / total, 1 - total / weight) if total else (math.nan,) * 2
        result.bins.append(Bin(low, high, int(galaxies), int(flagged), weight, mean, max(off, 0)))
    result.cards = _cards(result, options)
    return result


def _grid(formulas: Sequence[Formula], options: NzOptions) -> FloatArray:
    """The cells' edges. By default they reach 4, or beyond the training redshifts if those are higher."""
    ends = [s.range.high or 0 for f in formulas for s in f.steps if s.name == "value" and s.range]
    highest = math.ceil(max([3.5, *ends]) + 0.5) if options.z_max is None else options.z_max
    if not 0 < options.z_step <= highest <= MOST_CELLS * options.z_step < math.inf:
        raise InputError(f"--z-max and --z-step must be positive, and give 1 to {MOST_CELLS:,} steps.")
    return np.round(np.arange(math.ceil(highest / options.z_step - 1e-6) + 1) * options.z_step, 12)


def _blocks(
    job: Job, source: Any, options: NzOptions, result: RedshiftDistributions
) -> Iterator[dict[str, Array]]:
    """The new columns, by role. The columns read, and any warnings, are noted in the result."""
    table, program = job.open(source, (Input(options.weights, kind="weight"),) if options.weights else ())
    result.columns_read = list(dict.fromkeys([*result.columns_read, *program.columns_read]))
    annotation = Annotation(program, table, progress=options.progress)
    for columns in map(annotation.columns, table.blocks(program.inputs)):
        yield {output.role: columns[output.name] for output in program.outputs}
    result.warnings = list(dict.fromkeys([*result.warnings, *annotation.finish().warnings]))


def _in_bins(block: Mapping[str, Array], edges: FloatArray, left_out: Counter[str]) -> dict[str, Array]:
    """The rows that count, with their `bin` and `weight`. The others are counted in `left_out`."""
    flag, place = block["flag"], np.searchsorted(edges, block["value"], side="right") - 1
    rows = {"weight": np.ones(len(flag)), **block, "bin": place}
    reasons = {
        **{
            f"{FLAG_MEANINGS[bit]} (flag {bit:d})": flag & bit.value > 0
            for bit in (Flag.UNSELECTED, Flag.MISSING, Flag.OUTSIDE)
        },
        "the weight is not a positive number": ~is_weight(rows["weight"]),
        "z_phot is outside the bins": (place < 0) | (place >= len(edges) - 1),
    }
    kept = remaining(reasons, left_out)
    return {name: values[kept] for name, values in rows.items()}


def _cards(result: RedshiftDistributions, options: NzOptions) -> dict[str, tuple[str | float, str]]:
    cards: dict[str, tuple[str | float, str]] = {
        "NZ": (f"galaxy-annotator {__version__}", "summed p(z), per unit redshift"),
        "FORMULA": (", ".join(f"{f.name} {f.identity}" for f in result.formulas), "name and identity"),
        "WEIGHTS": (options.weights or "none", "column of weights"),
        "WHERE": (options.where or "all rows", "selection"),
    }
    for number, item in enumerate(result.bins, 1):
        cards |= {
            f"ZLOW{number}": (item.low, "least z_phot"),
            f"ZHIGH{number}": (item.high, "z_phot is below this"),
            f"NGAL{number}": (item.galaxies, "galaxies"),
            f"WSUM{number}": (item.weight, "sum of their weights"),
            **({} if math.isnan(item.mean) else {f"ZMEAN{number}": (round(item.mean, 6), "mean of n(z)")}),
        }
    return cards
