"""The genetic algorithm of Hogan, Fairbairn & Seeburn (2015, section 2).

An individual is a sorted row of distinct term numbers, and a population is an array of such rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.errors import InputError
from annotator.options import Options, Progress, no_progress

#: The sum of squared residuals of each individual. Its inverse is the fitness.
Errors = Callable[[Array], FloatArray]
_REMEMBERED = 50_000
_UNSET: Any = None


@dataclass(frozen=True, kw_only=True)
class Evolution(Options):
    """The algorithm's settings. The first five are the paper's Table 1."""

    selection: str = "tournament"
    #: 10, or the whole of a smaller population.
    tournament: int = _UNSET
    #: The chance that a term is replaced.
    mutation: float = 0.03
    #: The chance that a pair breeds, and is not cloned.
    recombination: float = 0.5
    population: int = 100
    generations: int = 500
    #: The number of runs from independent populations, of which the best is kept.
    restarts: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tournament is None:
            object.__setattr__(self, "tournament", min(10, self.population))
        if self.selection not in ("tournament", "roulette"):
            raise InputError(f"unknown --selection {self.selection!r}: choose tournament or roulette.")
        for name, low, high in (
            ("population", 2, 2_000),
            ("tournament", 1, self.population if self.selection == "tournament" else 2_000),
            ("mutation", 0, 1),
            ("recombination", 0, 1),
            ("generations", 1, 1_000_000),
            ("restarts", 1, 1_000),
        ):
            if not low <= getattr(self, name) <= high:
                raise InputError(f"--{name} is {getattr(self, name)}: it must be {low} to {high:,}.")


class Run(NamedTuple):
    """The fittest individual ever seen, and the least error up to each generation, from generation 0."""

    best: Array
    history: FloatArray


def evolve(
    errors: Errors,
    candidates: int,
    terms: int,
    settings: Evolution,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Run:
    """The best of the runs that choose `terms` of `candidates` terms."""
    runs = (
        _run(_remembering(errors), candidates, terms, settings, rng, progress)
        for _ in range(settings.restarts)
    )
    return min(runs, key=lambda run: run.history[-1])


def _run(
    errors: Errors,
    candidates: int,
    terms: int,
    settings: Evolution,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Run:
    drawn = [rng.choice(candidates, terms, replace=False) for _ in range(settings.population)]
    population = np.sort(np.array(drawn, np.int16))
    current = errors(population)
    best, history = population[current.argmin()], [current.min()]
    for _ in range(settings.generations):
        progress(1, None)
        if settings.selection == "roulette":
            parents = roulette(1 / current, rng)
        else:
            parents = tournament(current, settings.tournament, rng)
        offspring = crossover(population[parents], settings.recombination, rng)
        population = mutate(offspring, candidates, settings.mutation, rng)
        current = errors(population)
        if current.min() < history[-1]:
            best = population[current.argmin()]
        history.append(min(history[-1], current.min()))
    return Run(best, np.array(history))


def _remembering(errors: Errors) -> Errors:
    """The same errors, solved only for individuals not seen lately: most of a generation are clones."""
    known: dict[bytes, float] = {}

    def recall(population: Array) -> FloatArray:
        if len(known) > _REMEMBERED:
            known.clear()
        keys = population.view(f"V{population[0].nbytes}").ravel().tolist()
        if new := {key: place for place, key in enumerate(keys) if key not in known}:
            known.update(zip(new, errors(population[list(new.values())]).tolist(), strict=True))
        return np.array([known[key] for key in keys])

    return recall


def tournament(errors: FloatArray, size: int, rng: np.random.Generator) -> Array:
    """The winner of each of as many random subsamples as there are individuals."""
    # The best of a subsample has rank k if it holds k and otherwise only worse ranks, so the winner
    # can be drawn directly, with the same odds as if the subsample had been.
    left = np.arange(len(errors), 0, -1)
    unbeaten = np.cumprod(np.maximum(left - size, 0) / left)
    return np.argsort(errors, kind="stable")[np.searchsorted(-unbeaten, -rng.random(len(errors)))]


def roulette(fitness: FloatArray, rng: np.random.Generator) -> Array:
    """One spin of a wheel with a segment for each individual and as many equally spaced marks."""
    marks = (rng.random() + np.arange(len(fitness))) * fitness.mean()
    # Neighbours breed, and the marks alone would often put an individual next to itself.
    return rng.permutation(np.searchsorted(np.cumsum(fitness)[:-1], marks, side="right"))


def crossover(parents: Array, chance: float, rng: np.random.Generator) -> Array:
    """Neighbours breed with this chance: both offspring get the shared terms, and the rest are dealt out."""
    offspring = parents.copy()
    pairs = offspring[: len(parents) // 2 * 2].reshape(len(parents) // 2, -1)
    breeding = np.flatnonzero(rng.random(len(pairs)) < chance)
    pool = np.sort(pairs[breeding])
    order, shared = rng.random(pool.shape), pool[:, 1:] == pool[:, :-1]
    order[:, :-1][shared], order[:, 1:][shared] = -1, 2
    pairs[breeding] = np.take_along_axis(pool, order.argsort(), axis=1)
    return offspring


def mutate(population: Array, candidates: int, chance: float, rng: np.random.Generator) -> Array:
    """Each term replaced, with this chance, by one that the individual does not have."""
    population = population.copy()
    rows, places = np.nonzero(rng.random(population.shape) < chance * (population.shape[1] < candidates))
    while len(rows):
        new = rng.integers(candidates, size=len(rows))
        free = np.zeros(len(rows), bool)
        free[np.unique(rows * candidates + new, return_index=True)[1]] = True
        free &= (population[rows] != new[:, None]).all(1)
        population[rows[free], places[free]] = new[free]
        rows, places = rows[~free], places[~free]
    return np.sort(population)
