"""Fitting a mixture by maximum likelihood, from random coefficients or from those of another."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.options import Progress, no_progress
from annotator.training.forms.complete import is_complete
from annotator.training.forms.mixture import Layout, Mixture
from annotator.training.forms.optimiser import Soap, draw, whitening

#: The limits of a component's ln width, and of its centre beyond the targets, in their standard deviations.
NARROWEST, WIDEST, REACH = -7.0, 1.0, 1.0
#: One galaxy moves a width by no more than this, so that a wrong target cannot throw the descent.
STEEPEST = 8.0
WARM_UP_STEPS, COOLING_SHARE = 100, 0.7
STEPS_PER_REPORT = 250

#: The variables, what the mixture is a distribution of, and the weights. The second may have a further axis,
#: for several draws of each row's target.
Rows = tuple[FloatArray, FloatArray, FloatArray]


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    decay: float = 0.0
    #: The noise that is added to the whitened variables.
    blur: float = 0.0

    def rates(self) -> Iterator[float]:
        for step in range(self.steps):
            yield self.rate * min((step + 1) / WARM_UP_STEPS, 1, (1 - step / self.steps) / COOLING_SHARE)


@dataclass(frozen=True)
class Scaling:
    """The descent works on whitened variables and a standardised target. Indicators stay as they are."""

    #: Takes (1, x) to 1 and the whitened variables.
    matrix: FloatArray
    indicators: int
    centre: float
    unit: float

    @classmethod
    def of(cls, x: FloatArray, y: FloatArray, indicators: int) -> "Scaling":
        matrix, end = np.eye(1 + x.shape[1]), x.shape[1] - indicators
        matrix[: end + 1, : end + 1] = whitening(x[is_complete(x, indicators), :end])
        return cls(matrix, indicators, float(np.median(y)), float(y.std()) + 1e-4)

    @property
    def measured(self) -> slice:
        """The rows of `inputs` that are neither the constant nor indicators."""
        return slice(1, len(self.matrix) - self.indicators)

    def inputs(self, x: FloatArray) -> Array:
        """A column for each galaxy."""
        return np.asarray(self.matrix[:, 1:] @ x.T + self.matrix[:, :1], np.float32)

    def unscaled(self, layers: list[Array]) -> tuple[FloatArray, ...]:
        """The layers of a mixture, for those of the descent, whose units are (h - 1) / 2."""
        found = [layer @ change for layer, change in zip(layers, self._changes(layers), strict=True)]
        gain, offset = self._outputs(len(layers[-1]) // 3)
        found[-1] *= gain
        found[-1][:, 0] += offset
        return tuple(found)

    def scaled(self, layers: tuple[FloatArray, ...]) -> list[Array]:
        """The inverse of `unscaled`."""
        gain, offset = self._outputs(len(layers[-1]) // 3)
        found = [*layers[:-1], layers[-1] / gain]
        found[-1][:, 0] -= offset / gain[:, 0]
        changes = zip(found, self._changes(found), strict=True)
        return [(layer @ np.linalg.inv(change)).astype(np.float32) for layer, change in changes]

    def _changes(self, layers: list[Array]) -> Iterator[FloatArray]:
        yield self.matrix
        for before, layer in pairwise(layers):
            change, units = np.eye(layer.shape[1]), slice(1, 1 + len(before))
            change[units] /= 2
            change[units, 0] = -0.5
            yield change

    def _outputs(self, components: int) -> tuple[FloatArray, FloatArray]:
        gain, offset = np.repeat([[1, self.unit, 1], [0, self.centre, np.log(self.unit)]], components, axis=1)
        return gain[:, None], offset


def random_mixture(
    layout: Layout, scaling: Scaling, y: FloatArray, rng: np.random.Generator, *, logarithmic: bool
) -> Mixture:
    """A start whose components are spread over the targets, whatever the variables."""
    shapes, count = layout.shapes(len(scaling.matrix) - 1, scaling.indicators), layout.components
    layers = [np.zeros(shape) for shape in shapes]
    for layer, inputs in zip(layers, [scaling.measured.stop - 1, *layout.units], strict=True):
        size = 0.01 if layer is layers[-1] else 1.5 / np.sqrt(inputs)
        layer[:, : 1 + inputs] = rng.normal(0, size, (len(layer), 1 + inputs))
    quantiles = np.quantile(y, (np.arange(count) + 0.5) / count)
    layers[-1][count:, 0] = np.concatenate([(quantiles - scaling.centre) / scaling.unit, [-1.2] * count])
    low, high = np.array([y.min() - REACH * scaling.unit, y.max() + REACH * scaling.unit]).round(4).tolist()
    narrowest, widest = (np.log(scaling.unit) + np.array([NARROWEST, WIDEST])).round(1).tolist()
    return Mixture(scaling.unscaled(layers), logarithmic, (low, high), (narrowest, widest))


def descend(
    start: Mixture,
    scaling: Scaling,
    rows: Rows,
    schedule: Schedule,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Mixture:
    layers = scaling.scaled(start.layers)
    optimisers = [Soap(layer) for layer in layers]
    for rate, batch in zip(schedule.rates(), _batches(scaling, rows, schedule, rng), strict=False):
        for optimiser, gradient in zip(optimisers, gradients(layers, *batch, start.gated), strict=True):
            optimiser.step(gradient, rate)
            if schedule.decay:
                optimiser.values[:, 1:] *= 1 - rate * schedule.decay
        if optimisers[0].count % STEPS_PER_REPORT == 0:
            progress(1, None)
    return replace(start, layers=scaling.unscaled(layers))


def _batches(
    scaling: Scaling,
    rows: Rows,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Iterator[tuple[Array, Array]]:
    x, y, weights = rows
    targets = ((y.reshape(len(x), -1) - scaling.centre) / scaling.unit).astype(np.float32)
    table, size = np.hstack([scaling.inputs(x).T, targets]), min(schedule.batch, len(x))
    noise = schedule.blur * rng.standard_normal((scaling.measured.stop - 1, 64 * size), np.float32)
    while True:
        order = draw(weights, rng)
        for end in range(size, len(order) + 1, size):
            batch, first = np.ascontiguousarray(table[order[end - size : end]].T), rng.integers(63 * size)
            batch[scaling.measured] += noise[:, first : first + size]
            yield batch[: len(scaling.matrix)], batch[len(scaling.matrix) :]


def gradients(layers: list[Array], inputs: Array, targets: Array, gated: bool) -> list[Array]:
    """Of -ln(likelihood), summed over the galaxies and averaged over the draws of their targets."""
    seen, slopes = [inputs], []
    for layer, following in pairwise(layers):
        sums, after = layer @ seen[-1], np.empty((following.shape[1], inputs.shape[1]), inputs.dtype)
        units, repeated = after[1 : 1 + len(sums)], after[1 + len(sums) :]
        after[0], repeated[:] = 1, inputs[len(inputs) - len(repeated) :]
        roots = sums * sums
        roots += 1
        np.sqrt(roots, out=roots)
        halves = sums + roots
        halves *= 0.5
        slope = halves / roots
        if gated:
            np.multiply(sums, slope, out=units)
            slope += (slope - 0.5) / (roots * roots)
        else:
            np.subtract(halves, 0.5, out=units)
        slopes.append(slope)
        seen.append(after)
    gradient = _output_gradients(layers[-1] @ seen[-1], targets)
    found = [gradient @ seen.pop().T]
    for layer, slope in zip(layers[:0:-1], slopes[::-1], strict=True):
        gradient = layer[:, 1 : 1 + len(slope)].T @ gradient
        gradient *= slope
        found.append(gradient @ seen.pop().T)
    return found[::-1]


def _output_gradients(outputs: Array, targets: Array) -> Array:
    logits, centres, log_widths = outputs.reshape(3, -1, outputs.shape[1])
    weights = np.exp(np.maximum(logits - logits.max(0), -30))
    weights /= weights.sum(0)
    held = log_widths.clip(NARROWEST, WIDEST)
    precisions = np.exp(-held)
    residuals = (targets[:, None] - centres) * precisions
    # A logistic density is (1 - tanh²(u / 2)) / 4 s. Its floor makes a target far from every component
    # pull on all of them, and by a bounded amount.
    slopes = np.tanh(0.5 * residuals)
    shares = (1 + 1e-6 - slopes * slopes) * (weights * precisions)
    shares /= len(targets) * shares.sum(1, keepdims=True)
    responsibilities = shares.sum(0)
    shares *= slopes
    for_widths = np.maximum(responsibilities - (shares * residuals).sum(0), -STEEPEST)
    # Beyond its limits a width has no effect, and is drawn back.
    for_widths = np.where(held == log_widths, for_widths, 0.1 * (log_widths - held))
    return np.concatenate([weights - responsibilities, -shares.sum(0) * precisions, for_widths])
