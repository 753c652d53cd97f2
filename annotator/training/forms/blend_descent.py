"""Fitting a blend by stochastic gradient descent.

The descent starts on the likelihood of a mixture of Student's t distributions, one for each relation. That
makes the relations specialise, where colours are ambiguous, rather than average. It then shifts to a robust
loss on the blended value, which is what the formula gives.
"""

import math
from collections.abc import Iterator

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.training.forms.blend import Blend, Shape, blend_inputs
from annotator.training.forms.optimiser import Adam, Soap, draw, whitening

RATE = 0.015
#: The number of steps for the largest blend: so many for each row, within these bounds.
STEPS_PER_ROW, FEWEST_STEPS, MOST_STEPS = 1.2, 600, 16_000
BATCHES_PER_PASS = 24
#: The weight that the mixture's likelihood keeps at the end, which steadies the fit of a noisy target:
#: so much for each unit of scatter, up to a limit.
MIXTURE, MOST_MIXTURE = 1.3, 0.3
#: The loss is Cauchy's, this many scatters wide, plus a little |residual| so that no galaxy is given up.
CAUCHY_WIDTH, TAIL = 1.2, 0.2
#: Ridge penalties on the slopes, times the unexplained share of the variance: noisy targets need more.
GATE_PENALTY, RELATION_PENALTY, RIDGE_PENALTY = 50.0, 1000.0, 400.0
#: A blurred descent adds so many scatters of noise to the variables, and needs only part of the penalties.
BLUR, BLURRED_PENALTY = 0.4, 0.3
BEND_CENTRE = 1.3
SAMPLE_ROWS = 4_000


class Descent:
    """A blend while it is fitted: in float32, on whitened variables and a standardised target."""

    def __init__(
        self,
        shape: Shape,
        x: FloatArray,
        y: FloatArray,
        weights: FloatArray,
        rng: np.random.Generator,
        *,
        relative: bool,
        blurred: bool = False,
    ) -> None:
        self.rng, self.relative, self.count = rng, relative, shape.relations
        self.blurred, self.fresh = blurred, True
        self.whitening = whitening(x)
        self.centre, self.unit = float(np.median(y)), float(y.std()) + 1e-6
        some = draw(weights, rng)[:SAMPLE_ROWS]
        rows = self._rows(x[some], y[some]).astype(float)
        inputs, target = rows[:-2], rows[-2]
        line = np.linalg.lstsq(inputs.T, target, rcond=1e-6)[0]
        self.scatter = 1.5 * float(np.median(np.abs(target - line @ inputs))) + 1e-4
        # Each relation starts as half the overall trend, through one cluster, and with weight near it.
        stretch = np.sqrt(len(inputs) - 1)
        centres = _clusters(np.vstack([inputs[1:] / stretch, target]).T, self.count, rng)
        places, levels = centres[:, :-1] * stretch, centres[:, -1]
        gates = np.column_stack([-0.5 * (places**2).sum(1), places])
        relations = np.column_stack([levels - places @ line[1:] / 2, np.tile(line[1:] / 2, (self.count, 1))])
        #: The gates above the relations.
        self.table = np.pad(np.vstack([gates, relations]), ((0, 0), (0, shape.bends))).astype(np.float32)
        self.ridges = (2 * rng.normal(size=(shape.bends, len(inputs))) / stretch).astype(np.float32)
        self.log_widths = np.full((self.count, 1), np.log(self.scatter), np.float32)

    def _rows(self, x: FloatArray, y: FloatArray) -> Array:
        """A column for each galaxy: 1, its variables, its target and its residual's scale."""
        scale = (1 + self.centre) / (1 + y) if self.relative else np.ones(len(y))
        inputs = self.whitening[:, 1:] @ x.T + self.whitening[:, :1]
        return np.vstack([inputs, (y - self.centre) / self.unit, scale], dtype=np.float32)

    def fit(self, x: FloatArray, y: FloatArray, weights: FloatArray) -> Blend:
        """The rounded blend for these rows. A second call goes on gently from where the first ended."""
        size = int(np.clip(len(y) // BATCHES_PER_PASS, min(128, len(y)), 1024))
        # Each batch bears its part of the penalty. Unequal weights make the rows count as fewer.
        part = (
            size * float((weights**2).sum() / weights.sum() ** 2) * (BLURRED_PENALTY if self.blurred else 1)
        )
        penalties = np.repeat([[GATE_PENALTY], [RELATION_PENALTY]], self.count, axis=0).astype(np.float32)
        optimisers = Soap(self.table), Soap(self.ridges), Adam(self.log_widths)
        batches = self._batches(self._rows(x, y), weights, size)
        for (rate, mixture), batch in zip(self._schedule(len(y)), batches, strict=False):
            gradients, self.scatter = self._gradients(batch, mixture)
            noise = part * self.scatter**2
            gradients[0][:, 1:] += noise * penalties * self.table[:, 1:]
            gradients[1][:, 1:] += noise * RIDGE_PENALTY * self.ridges[:, 1:]
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient, rate)
            np.clip(self.log_widths, -9, 2, out=self.log_widths)
        self.fresh = False
        some = x[:: len(x) // SAMPLE_ROWS + 1]
        return self._blend(some).rounded(some, 0.015 * self.scatter * self.unit)

    def _schedule(self, rows: int) -> Iterator[tuple[float, float]]:
        """For each step, the learning rate and the weight of the mixture's likelihood."""
        effort = math.sqrt((self.table.size + self.ridges.size) / 800) * (1 if self.fresh else 0.6)
        steps = 200 + int(effort * np.clip(STEPS_PER_ROW * rows, FEWEST_STEPS, MOST_STEPS))
        for step in range(steps):
            left = 1 - step / steps
            rate = RATE * min((step + 1) / 100, 1, 2 * left)
            kept = min(MIXTURE * self.scatter, MOST_MIXTURE)
            yield (rate, min(1.0, max(kept, (left - 0.5) / 0.3))) if self.fresh else (rate / 2, kept)

    def _batches(self, rows: Array, weights: FloatArray, size: int) -> Iterator[Array]:
        while True:
            drawn = rows.take(draw(weights, self.rng), axis=1)
            for end in range(size, len(weights) + 1, size):
                batch = drawn[:, end - size : end]
                if self.blurred:
                    batch[1:-2] += (
                        BLUR * self.scatter * self.rng.standard_normal((len(rows) - 3, size), np.float32)
                    )
                yield batch

    def _gradients(self, batch: Array, mixture: float) -> tuple[list[Array], float]:
        """The gradients of the batch's loss with respect to the table, the ridges and the widths.

        With gates a_k, shares p_k = softmax(a), relations v_k, widths s_k and residuals r_k = v_k - y,
        each galaxy adds

            -mixture × ln Σ p_k (1 + r_k² / 3 s_k²)^-2 / s_k  +  (1 - mixture) × (ln(c² + r²) + TAIL |r| / σ)

        where r = Σ p_k r_k, and the Cauchy width c and the scatter σ count as constants. σ is a running
        estimate, whose new value is returned too.
        """
        plain, (target, scale) = batch[:-2], batch[-2:]
        ridges = self.ridges @ plain
        bends = np.sqrt(1 + ridges * ridges)
        inputs = np.concatenate([plain, bends - BEND_CENTRE])
        outputs = self.table @ inputs
        gates, values = outputs[: self.count], outputs[self.count :]
        shares = np.exp(np.maximum(gates - gates.max(0), -30))
        shares /= shares.sum(0)

        # The mixture. The responsibility is the chance that a relation made the galaxy.
        precision = np.exp(-self.log_widths)
        residuals = (values - target) * scale * precision
        damping = 3 / (3 + residuals * residuals)
        responsibility = shares * precision * damping * damping + 1e-20
        responsibility *= mixture / responsibility.sum(0)
        mixture_slopes = responsibility * damping * residuals * (4 / 3)
        for_widths = (responsibility - mixture_slopes * residuals).sum(1, keepdims=True)

        # The blended value. Galaxies that the mixture finds easy are held to a narrower loss.
        value = (shares * values).sum(0)
        residual = (value - target) * scale
        middle = len(residual) // 2
        found = 1.48 * float(np.partition(np.abs(residual), middle)[middle]) + 1e-5
        scatter = self.scatter + 0.01 * (found - self.scatter)
        log_width = self.log_widths[:, 0] @ shares
        width = CAUCHY_WIDTH * scatter * np.exp(log_width - log_width.mean())
        slope = 2 * residual / (width * width + residual * residual) + TAIL / scatter * np.sign(residual)
        blend_slopes = shares * ((1 - mixture) * slope * scale)

        for_gates = shares * mixture - responsibility + blend_slopes * (values - value)
        for_outputs = np.concatenate([for_gates, mixture_slopes * precision * scale + blend_slopes])
        for_bends = self.table[:, len(plain) :].T @ for_outputs
        return [for_outputs @ inputs.T, (for_bends * ridges / bends) @ plain.T, for_widths], scatter

    def _blend(self, x: FloatArray) -> Blend:
        """The same function in the frame's own variables and the target's own unit."""
        plain = len(self.whitening)
        on_bends = self.table[:, plain:].astype(float)
        table = np.column_stack([self.table[:, :plain] @ self.whitening, on_bends])
        table[:, 0] -= BEND_CENTRE * on_bends.sum(1)
        gates, relations = table[: self.count], table[self.count :] * self.unit
        relations[:, 0] += self.centre
        ridges = self.ridges @ self.whitening
        # The weight of 1 goes to the relation that is never far behind, so that the exponents stay small.
        levels = gates @ blend_inputs(ridges, x)
        order = np.argsort((levels.max(0) - levels).max(1), kind="stable")
        return Blend(ridges, gates[order[1:]] - gates[order[0]], relations[order])


def _clusters(points: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """The centres after a few rounds of k-means."""
    centres = points[rng.choice(len(points), count, replace=False)]
    for _ in range(8):
        members = ((centres**2).sum(1) - 2 * points @ centres.T).argmin(1) == np.arange(count)[:, None]
        centres = (centres + members @ points) / (1 + members.sum(1, keepdims=True))
    return np.asarray(centres)
