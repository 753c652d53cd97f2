"""The scores of a comparison of methods, and their tables."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields

import numpy as np

from annotator.arrays import Array, FloatArray

#: Each method's name in a table. Those with "train-" are the forms of `annotator train mass`.
METHODS = {
    "network": "Network, 4 inputs",
    "network6": "Network, 6 inputs",
    "linear": "Linear",
    "polynomial": "Polynomial",
    "pls": "PLS",
    "lasso": "LASSO",
    "pca": "PCA",
    "gp": "Genetic programming",
    "train-linear": "Annotator linear",
    "train-polynomial": "Annotator polynomial",
    "train-blend": "Annotator blend",
}
#: Those of the paper's methods whose result is a polynomial, and so can be a formula.
POLYNOMIALS = ("linear", "polynomial", "pls", "lasso", "pca")
BENCHMARK = "network"
SAMPLES = ("red", "blue", "all")
RESAMPLINGS = 1000


@dataclass(frozen=True)
class Score:
    """A method's mean |Δ log M| in dex on some test galaxies, and its ratio to the network's, if that ran."""

    method: str
    sample: str
    n: int
    metric: float
    metric_error: float
    ratio: float | None
    ratio_error: float | None


def score_methods(misses: Mapping[str, FloatArray], red: Array, rng: np.random.Generator) -> list[Score]:
    """Eq. 4 of Kumar et al. (2025). All methods share each resampling, so a ratio's error is a paired one."""
    names, scores = list(misses), []
    for sample, rows in zip(SAMPLES, (red, ~red, np.ones_like(red)), strict=True):
        sizes, n = np.abs([misses[name][rows] for name in names]), int(rows.sum())
        counts = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(RESAMPLINGS))
        trials, metrics = np.array([sizes @ count / n for count in counts]), sizes.mean(1)
        for place, name in enumerate(names):
            ratio = ratio_error = None
            if BENCHMARK in names:
                ratio = float(metrics[place] / metrics[names.index(BENCHMARK)])
                ratio_error = float(np.std(trials[:, place] / trials[:, names.index(BENCHMARK)]))
            error = float(trials[:, place].std())
            scores.append(Score(name, sample, n, float(metrics[place]), error, ratio, ratio_error))
    return sorted(scores, key=lambda score: names.index(score.method))


def as_csv(scores: Sequence[Score]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(item.name for item in fields(Score))
    for score in scores:
        writer.writerow(f"{value:.6g}" if isinstance(value, float) else value for value in astuple(score))
    return text.getvalue()


def _cells(scores: Sequence[Score], pair: str) -> list[list[str]]:
    """A heading, then a row for each method. `pair` sets a value and its error."""
    rows: dict[str, list[str]] = {"": ["Method"]}
    for score in scores:
        if score.method == scores[0].method:
            rows[""] += [f"{score.sample.title()} ({score.n:,})", *["Ratio"] * (score.ratio is not None)]
        row = rows.setdefault(score.method, [METHODS[score.method]])
        row.append(pair.format(f"{score.metric:.4f}", f"{score.metric_error:.4f}"))
        if score.ratio is not None:
            ratio = pair.format(f"{score.ratio:.2f}", f"{score.ratio_error:.2f}")
            row.append("1" if score.method == BENCHMARK else ratio)
    return list(rows.values())


def _caption(scores: Sequence[Score], metric: str) -> str:
    ratio = ", and its ratio to the 4-input network's" * (scores[0].ratio is not None)
    return f"Mean {metric} in dex on the test galaxies{ratio}. Errors from {RESAMPLINGS:,} resamplings."


def as_text(scores: Sequence[Score]) -> str:
    rows = _cells(scores, "{} ± {}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([_caption(scores, "|Δ log M|"), *lines, ""])


def as_latex(scores: Sequence[Score]) -> str:
    rows = _cells(scores, r"${} \pm {}$")
    heading, *body = (" & ".join(row) + r" \\" for row in rows)
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\footnotesize",
            r"\caption{" + _caption(scores, r"$|\Delta \log M_*|$") + "}",
            r"\begin{tabular}{l" + "c" * (len(rows[0]) - 1) + "}",
            *(r"\hline", heading, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table*}",
            "",
        ]
    )


FORMATS = {"text": as_text, "csv": as_csv, "latex": as_latex}
