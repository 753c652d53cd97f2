"""Fitting a mixture to an ensemble of larger ones (distillation; Hinton et al. 2015).

One mixture learns the accidents of its training galaxies, and the mean of several mostly cancels them. So the
formula learns from targets that the ensemble draws for a great many galaxies like the training ones.
"""

from dataclasses import dataclass, replace

import numpy as np

from annotator.arrays import FloatArray
from annotator.training.cores import on_all_cores
from annotator.training.forms.complete import is_complete
from annotator.training.forms.mixture import Layout, Mixture
from annotator.training.forms.mixture_descent import Scaling, Schedule, descend, random_mixture
from annotator.training.forms.optimiser import draw

MEMBERS = 4
#: The steps of a member and of the formula, for each root of the number of galaxies, up to so many galaxies.
MEMBER_EFFORT, EFFORT, MOST_GALAXIES = 20, 55, 100_000
#: A second fit goes on from the first, so its members need only this share of the steps.
FURTHER = 0.7
#: The members' variables are blurred by so many scatters of the target, up to a limit.
BLUR, MOST_BLUR = 0.5, 0.05
#: The ensemble draws for so many galaxies for each real one, up to a limit, moved by so much on average.
DRAWN_PER_GALAXY, MOST_DRAWN, JITTER = 30, 300_000, 0.07
#: With fewer galaxies, starting processes would cost more than it saves.
PARALLEL_GALAXIES = 1_000
SAMPLE_ROWS = 4_000


@dataclass
class Distillation:
    """A mixture while it is fitted. With a `mixture` to start from, the fit goes on from its coefficients."""

    layout: Layout
    #: How many of the variables, at their end, are 1 for a missing band.
    indicators: int
    logarithmic: bool
    rng: np.random.Generator
    mixture: Mixture | None = None
    members: tuple[Mixture, ...] = ()

    def fit(self, x: FloatArray, y: FloatArray, weights: FloatArray) -> Mixture:
        """The rounded mixture for these rows. A second call goes on from where the first ended."""
        target = np.log1p(y) if self.logarithmic else y
        scaling = Scaling.of(x, target, self.indicators)
        complete = np.flatnonzero(is_complete(x, self.indicators))
        galaxies, some = min(len(complete), MOST_GALAXIES), complete[:: len(complete) // SAMPLE_ROWS + 1]
        batch = int(np.clip(galaxies // 12, 64, 512))

        def start(layout: Layout, rng: np.random.Generator) -> Mixture:
            return random_mixture(layout, scaling, target, rng, logarithmic=self.logarithmic)

        def scatter(mixture: Mixture) -> float:
            return 1.4826 * float(np.median(np.abs(mixture.predict(x[some]) - y[some]))) + 1e-5

        rows, steps = (x, target, weights), round(MEMBER_EFFORT * np.sqrt(galaxies))
        pilot = self.mixture or descend(
            start(self.layout, self.rng), scaling, rows, Schedule(100 + steps // 5, batch, 0.025), self.rng
        )
        blur = min(BLUR * scatter(pilot) / (float(y.std()) + 1e-4), MOST_BLUR)
        schedule = Schedule(round(steps * (FURTHER if self.members else 1)), batch, 0.015, 0.02, blur)
        drawn = self._like(x, weights, scaling, min(DRAWN_PER_GALAXY * galaxies, MOST_DRAWN), blur)
        larger = Layout(tuple(2 * count for count in self.layout.units), self.layout.components)
        generators = self.rng.spawn(MEMBERS)

        def member(place: int) -> tuple[Mixture, FloatArray]:
            rng = generators[place]
            first = self.members[place] if self.members else replace(start(larger, rng), gated=True)
            fitted = descend(first, scaling, rows, schedule, rng)
            return fitted, drawn_targets(fitted, drawn, rng)

        members, targets = zip(*on_all_cores(member, MEMBERS, galaxies >= PARALLEL_GALAXIES), strict=True)
        schedule = Schedule(round(EFFORT * np.sqrt(galaxies)), batch, 0.025)
        taught = drawn, np.column_stack(targets), np.ones(len(drawn))
        self.members, self.mixture = members, descend(pilot, scaling, taught, schedule, self.rng)
        return self.mixture.rounded(x[some], 0.01 * scatter(self.mixture))

    def _like(
        self, x: FloatArray, weights: FloatArray, scaling: Scaling, count: int, blur: float
    ) -> FloatArray:
        """Rows of x, each moved a little. A few move far, and teach what lies between and around them."""
        found, own = x[draw(weights, self.rng, count)], scaling.measured
        sizes = JITTER * blur / MOST_BLUR * self.rng.exponential(size=(count, 1))
        moves = sizes * self.rng.standard_normal((count, own.stop - 1))
        found[:, : own.stop - 1] += moves @ np.linalg.inv(scaling.matrix[own, own]).T
        return found


def drawn_targets(mixture: Mixture, x: FloatArray, rng: np.random.Generator) -> FloatArray:
    """A draw from each row's distribution."""
    weights, centres, widths = mixture.distribution(x)
    chosen = (weights.cumsum(0)[:-1] < rng.random(len(x))).sum(0), np.arange(len(x))
    return np.asarray(rng.logistic(centres[chosen], widths[chosen]))
