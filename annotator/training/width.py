"""The 68% half-width of a formula's error, as a closed form fitted to held-out residuals."""

import numpy as np

from annotator.formula.expression import Expr, apply, parse
from annotator.formula.numpy_kernel import FloatArray
from annotator.formula.steps import Step
from annotator.training.frame import Frame
from annotator.training.rounding import linear
from annotator.training.sample import Sample


def width_steps(frame: Frame, sample: Sample, misses: FloatArray, names: list[str]) -> tuple[list[Step], int]:
    """Steps that end in `error`, and the number of their coefficients."""
    plain = _log_width(frame.values(sample, names), misses, names)
    if not sample.photometry.has_errors:
        return [Step("log_width", plain), Step("error", parse("exp(log_width)"))], len(names) + 1
    squares = " + ".join(f"min(err_{b.name}, 1) * {1 / (b.error or 1):.3g}" for b in frame.bands)
    noise = Step("noise", parse(f"log10({squares})"))
    full = _log_width(frame.with_steps(noise).values(sample, [*names, "noise"]), misses, [*names, "noise"])
    choice = apply("select", parse("has_errors > 0"), full, plain)
    return [noise, Step("log_width", choice), Step("error", parse("exp(log_width)"))], 2 * len(names) + 3


def _log_width(x: FloatArray, misses: FloatArray, names: list[str]) -> Expr:
    design = np.column_stack([np.ones(len(x)), x])
    misses = np.abs(misses) + 1e-9
    values = np.zeros(design.shape[1])
    values[0] = np.log(np.median(misses))
    solve = np.linalg.pinv(design)
    for _ in range(30):
        values += solve @ ((misses > np.exp(design @ values)) - 0.32)
    values[0] += np.log(np.quantile(misses / np.exp(design @ values), 0.68))
    return linear(values, names, 0.002 / (np.sqrt((design**2).mean(0)) + 0.01))
