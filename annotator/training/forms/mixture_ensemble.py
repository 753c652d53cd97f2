"""Fitting a mixture to an ensemble of larger ones (distillation; Hinton et al. 2015).

One mixture learns the accidents of its training galaxies, and the mean of several mostly cancels them. So the
formula learns from targets that the ensemble draws for a great many galaxies like the training ones.
"""

from dataclasses import dataclass, replace

import numpy as np

from annotator.arrays import FloatArray
from annotator.options import Progress, no_progress
from annotator.training.cores import on_all_cores
from annotator.training.forms.complete import is_complete
from annotator.training.forms.mixture import Kernel, Layout, Mixture, peak
from annotator.training.forms.mixture_descent import Rows, Scaling, Schedule, descend, random_mixture
from annotator.training.forms.optimiser import draw
from annotator.training.rounding import significant

MEMBERS = 4
#: The steps of each kind of descent, for each root of the number of galaxies, up to so many galaxies.
PILOT_EFFORT, MEMBER_EFFORT, TAUGHT_EFFORT, DIRECT_EFFORT, MOST_GALAXIES = 6, 20, 55, 90, 60_000
#: A second fit goes on from the first, so its members need only this share of the steps.
FURTHER = 0.7
#: The risk of learning accidents is the target's scatter, in standard deviations, times the root of so many
#: over the number of galaxies. Below LEAST_RISK the formula learns best from the galaxies themselves.
TYPICAL_GALAXIES, LEAST_RISK = 10_000, 0.035
#: The members' variables are blurred by so much for each unit of risk, and their weights decay by so much
#: for each unit of its square, up to limits.
BLUR, MOST_BLUR, DECAY, MOST_DECAY = 0.5, 0.05, 2.5, 1.0
#: The ensemble draws for so many galaxies for each real one, up to a limit, each moved by so many blurs.
DRAWN_PER_GALAXY, MOST_DRAWN, JITTER = 30, 300_000, 1.4
#: Members explain away the few redshifts that photometry cannot predict, so this share is drawn from all.
STRAY_SHARE = 0.002
#: With fewer galaxies, starting processes would cost more than it saves.
PARALLEL_GALAXIES = 1_000
SAMPLE_ROWS, TRIAL_ROWS = 4_000, 30_000
#: The kernels that are tried, in scatters of the target: from near the mode to near the mean.
KERNELS = (Kernel(0.1, 4, 0), Kernel(0.1, 4, 0.01), Kernel(0.1, 4, 0.04), Kernel(1, 16, 0.1))
OUTLIER = 0.15


@dataclass
class Distillation:
    """A mixture while it is fitted. With a `mixture` to start from, the fit goes on from its coefficients."""

    layout: Layout
    #: How many of the variables, at their end, are 1 for a missing band.
    indicators: int
    logarithmic: bool
    rng: np.random.Generator
    progress: Progress = no_progress
    mixture: Mixture | None = None
    members: tuple[Mixture, ...] = ()
    risk: float | None = None

    def fit(self, x: FloatArray, y: FloatArray, weights: FloatArray) -> Mixture:
        """The rounded mixture for these rows. A second call goes on from where the first ended."""
        target = np.log1p(y) if self.logarithmic else y
        rows, scaling = (x, target, weights), Scaling.of(x, target, self.indicators)
        complete = np.flatnonzero(is_complete(x, self.indicators))
        galaxies, some = len(complete), complete[:: len(complete) // SAMPLE_ROWS + 1]

        def scatter(mixture: Mixture) -> float:
            misses = peak(*mixture.distribution(x[some]), mixture.kernel) - target[some]
            return 1.4826 * float(np.median(np.abs(misses))) + 1e-5

        if self.mixture is None:
            start = random_mixture(self.layout, scaling, target, self.rng, logarithmic=self.logarithmic)
            schedule = _schedule(PILOT_EFFORT, galaxies, 0.025)
            self.mixture = descend(start, scaling, rows, schedule, self.rng, self.progress)
        if self.risk is None:
            # The mean of two sharp peaks misses both, which is no sign of a noisy target.
            about_peak = scatter(replace(self.mixture, kernel=KERNELS[0]._replace(core=0.0)))
            noise = min(scatter(self.mixture), 1.5 * about_peak)
            self.risk = noise / scaling.unit * (TYPICAL_GALAXIES / galaxies) ** 0.5
        if self.risk < LEAST_RISK:
            schedule = _schedule(DIRECT_EFFORT, galaxies, 0.015)
        else:
            rows = self._taught(rows, scaling, galaxies, self.risk)
            schedule = _schedule(TAUGHT_EFFORT, galaxies, 0.025)
        fitted = descend(self.mixture, scaling, rows, schedule, self.rng, self.progress)
        trial = np.flatnonzero(is_complete(rows[0], self.indicators))[:TRIAL_ROWS]
        self.mixture = with_best_kernel(fitted, rows[0][trial], rows[1][trial].T)
        return self.mixture.rounded(x[some], 0.01 * scatter(self.mixture))

    def _taught(self, rows: Rows, scaling: Scaling, galaxies: int, risk: float) -> Rows:
        """Galaxies like these, each with a target from each member, which is first fitted to these."""
        schedule = replace(
            _schedule(MEMBER_EFFORT * (FURTHER if self.members else 1), galaxies, 0.015),
            blur=min(BLUR * risk, MOST_BLUR),
            decay=min(DECAY * risk**2, MOST_DECAY),
        )
        x, target, weights = rows
        count = min(DRAWN_PER_GALAXY * galaxies, MOST_DRAWN)
        like = jittered(x[draw(weights, self.rng, count)], scaling, JITTER * schedule.blur, self.rng)
        larger = Layout(tuple(2 * count for count in self.layout.units), self.layout.components)
        starts = self.members or [
            replace(
                random_mixture(larger, scaling, target, self.rng, logarithmic=self.logarithmic), gated=True
            )
            for _ in range(MEMBERS)
        ]
        generators = self.rng.spawn(MEMBERS)

        def member(place: int) -> tuple[Mixture, FloatArray]:
            fitted = descend(starts[place], scaling, rows, schedule, generators[place])
            return fitted, drawn_targets(fitted, like, generators[place])

        self.members, drawn = zip(*on_all_cores(member, MEMBERS, galaxies >= PARALLEL_GALAXIES), strict=True)
        targets = np.column_stack(drawn)
        stray = self.rng.random(targets.shape) < STRAY_SHARE * self.logarithmic
        targets[stray] = self.rng.choice(target, stray.sum())
        return like, targets, np.ones(len(like))


def jittered(x: FloatArray, scaling: Scaling, size: float, rng: np.random.Generator) -> FloatArray:
    """Most rows move a little. A few move far, and teach what lies between and around the real galaxies."""
    own = scaling.measured
    moves = size * rng.exponential(size=(len(x), 1)) * rng.standard_normal((len(x), own.stop - 1))
    return np.asarray(
        x + np.pad(moves @ np.linalg.inv(scaling.matrix[own, own]).T, ((0, 0), (0, scaling.indicators)))
    )


def _schedule(effort: float, galaxies: int, rate: float) -> Schedule:
    steps = max(round(effort * min(galaxies, MOST_GALAXIES) ** 0.5), 150)
    return Schedule(steps, int(np.clip(galaxies // 12, 64, 512)), rate)


def with_best_kernel(mixture: Mixture, x: FloatArray, targets: FloatArray) -> Mixture:
    """A value near the mode has the least scatter, and one near the mean the least rms. This weighs them."""
    distribution = mixture.distribution(x)
    variance = (1.4826 * np.median(np.abs(peak(*distribution, None) - targets)) + 1e-5) ** 2
    kernels = [
        Kernel(significant(core * variance, 2), float(spread), significant(floor / variance, 2))
        for core, spread, floor in KERNELS
    ]

    def score(kernel: Kernel | None) -> float:
        misses = np.abs(peak(*distribution, kernel) - targets)
        rms, outliers = np.sqrt(np.mean(misses**2)), np.mean(misses > OUTLIER) + 0.005
        return float(np.median(misses) ** 2 * rms**2 * outliers)

    return replace(mixture, kernel=min([None, *kernels], key=score))


def drawn_targets(mixture: Mixture, x: FloatArray, rng: np.random.Generator) -> FloatArray:
    """A draw from each row's distribution."""
    weights, centres, widths = mixture.distribution(x)
    chosen = (weights.cumsum(0)[:-1] < rng.random(len(x))).sum(0), np.arange(len(x))
    return np.asarray(rng.logistic(centres[chosen], widths[chosen]))
