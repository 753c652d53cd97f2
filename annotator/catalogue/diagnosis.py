"""What a sample of rows says of a run: why galaxies got no value, and whether colours are offset."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from annotator.arrays import FloatArray
from annotator.engine.kernel import kernel_for
from annotator.errors import InputError
from annotator.formula.expression import Expr, apply, substitute
from annotator.formula.model import Formula
from annotator.formula.steps import needed
from annotator.link.program import Output, Probes, Program

FEWEST_ROWS = 30
#: Half of a population, chosen by colour, lies about 0.8 standard deviations from its mean and is narrower
#: than the whole. An offset moves the mean and keeps the width. These bound the shift and the mean square.
LEAST_SHIFT, LEAST_SQUARE = 0.83, 1.55


def _values(program: Program, exprs: Sequence[Expr], sample: FloatArray) -> FloatArray:
    outputs = tuple(Output(f"probe{place}", expr) for place, expr in enumerate(exprs))
    probe = Program(program.inputs, needed(program.steps, exprs)[0], outputs)
    values = np.empty((len(exprs), sample.shape[1]))
    kernel_for(probe, 0)(list(sample), list(values))
    return values


def _number(test: Expr) -> Expr:
    return apply("select", test, 1.0, 0.0)


def main_reason(program: Program, probes: Probes, sample: FloatArray) -> str | None:
    """The commonest reason for a galaxy to get no value. Each counts under the first that applies."""
    selected, *passed = _values(program, [*map(_number, [probes.selected, *probes.reasons.values()])], sample)
    failed = (np.array(passed) == 0) & (selected > 0)
    if not failed.any():
        return None
    return list(probes.reasons)[np.bincount(failed.argmax(0)[failed.any(0)]).argmax()]


def colour_warning(program: Program, formula: Formula, probes: Probes, sample: FloatArray) -> str | None:
    """A sentence, if the colours at equal brightness (or redshift) are offset from those in training."""
    if (slopes := _slopes(formula)) is None:
        return None
    comparable, *rows = _values(program, [_number(probes.comparable), *probes.axes], sample)
    axes = np.array(rows)[:, comparable > 0]
    if axes.shape[1] < FEWEST_ROWS:
        return None
    # Only the part of a shift that offsets of the colours could cause is counted.
    inverse = np.linalg.pinv(slopes)
    axes = slopes @ inverse @ axes
    held = axes.clip(-6, 6)
    shift = float(np.linalg.norm(mean := held.mean(1))) + 1e-9
    chance = (np.linalg.matrix_rank(slopes) + 4 * shift) / axes.shape[1] * 3
    if shift**2 < LEAST_SHIFT**2 + chance or np.mean((mean @ held / shift) ** 2) < LEAST_SQUARE + chance:
        return None
    lower, upper = np.percentile(axes, [1, 99], axis=1, keepdims=True)
    offsets = inverse @ axes.clip(lower, upper).mean(1)
    offsets -= np.sort(offsets)[np.argmin(np.abs(np.sort(offsets)[:, None] - offsets).sum(1))]
    listed = [
        f"{band} {offset:+.2f}"
        for band, offset in zip(formula.band_names, offsets, strict=True)
        if abs(offset) > 0.03
    ]
    anchor = formula.band_names[int(np.abs(offsets).argmin())]
    return (
        f"the colours are offset from those that {formula.name} was trained on, by about "
        f"{', '.join(listed)} mag against {anchor}. Unless the galaxies were selected by colour, the results "
        "are biased: check the zero points, the extinction and the order of the bands, and give Vega "
        "magnitudes their offsets with --vega."
    )


def _slopes(formula: Formula) -> FloatArray | None:
    """How each axis follows each band, with the reference band's brightness held fixed."""
    steps = needed(formula.steps, [axis.name for axis in formula.axes])[0]

    def axes(moved: str | None) -> FloatArray:
        values: dict[str, Expr] = {
            **dict.fromkeys(formula.quantity.needs, 0.3),
            "aperture": 0.0,
            "has_errors": 1.0,
        }
        for band in formula.band_names:
            values |= {f"mag_{band}": 20.0 + (band == moved), f"err_{band}": 0.1, f"has_{band}": 1.0}
        for step in steps:
            values[step.name] = substitute(step.expr, values)
        return np.array([values[axis.name] for axis in formula.axes], float)

    with suppress(InputError):
        if steps:
            slopes = np.column_stack([axes(band) for band in formula.band_names]) - axes(None)[:, None]
            slopes[:, formula.band_names.index(formula.reference)] -= slopes.sum(1)
            return np.asarray(slopes.round(9))
    return None
