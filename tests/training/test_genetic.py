from itertools import combinations

import numpy as np
import pytest

from annotator import InputError
from annotator.training.genetic import Evolution, crossover, evolve, mutate, roulette, tournament


def individuals(count, candidates, terms, rng):
    return np.sort([rng.choice(candidates, terms, replace=False) for _ in range(count)])


def test_the_defaults_are_the_papers_table_1():
    chosen = Evolution()
    assert (chosen.selection, chosen.tournament, chosen.population) == ("tournament", 10, 100)
    assert (chosen.mutation, chosen.recombination) == (0.03, 0.5)


@pytest.mark.parametrize("size", [1, 3, 8])
def test_a_tournament_has_the_odds_of_every_possible_subsample(size):
    rng = np.random.default_rng(0)
    errors = rng.random(8)
    winners = [min(group, key=errors.__getitem__) for group in combinations(range(8), size)]
    drawn = np.concatenate([tournament(errors, size, rng) for _ in range(3000)])
    expected = np.bincount(winners, minlength=8) / len(winners)
    np.testing.assert_allclose(np.bincount(drawn, minlength=8) / len(drawn), expected, atol=0.01)
    assert set(drawn) == set(winners)


def test_one_spin_gives_each_individual_its_share_to_within_one():
    rng = np.random.default_rng(0)
    fitness = rng.exponential(size=30)
    counts = np.array([np.bincount(roulette(fitness, rng), minlength=30) for _ in range(2000)])
    share = fitness / fitness.mean()
    assert (np.abs(counts - share) < 1).all()
    np.testing.assert_allclose(counts.mean(0), share, atol=0.05)


def test_crossover_deals_out_the_parents_terms_without_repeats():
    rng = np.random.default_rng(0)
    parents = individuals(2001, 40, 20, rng)
    offspring = np.sort(crossover(parents, 0.3, rng))
    assert (np.diff(offspring) > 0).all()
    pooled = (np.sort(rows[:-1].reshape(1000, 40)) for rows in (parents, offspring))
    np.testing.assert_array_equal(*pooled)
    np.testing.assert_array_equal(offspring[-1], parents[-1])
    assert (offspring != parents).any(1).mean() == pytest.approx(0.3, abs=0.04)


def test_mutation_replaces_terms_at_its_rate_by_any_other():
    rng = np.random.default_rng(0)
    before = individuals(3000, 252, 20, rng)
    after = mutate(before, 252, 0.03, rng)
    new = [term for old, row in zip(before, after, strict=True) for term in set(row) - set(old)]
    assert len(new) / before.size == pytest.approx(0.03, abs=0.003)
    assert len(set(new)) > 245
    assert (np.diff(after) > 0).all()


@pytest.mark.parametrize("candidates", [10, 11, 15])
def test_mutation_repeats_no_term_when_few_are_free(candidates):
    rng = np.random.default_rng(0)
    assert (np.diff(mutate(individuals(50, candidates, 10, rng), candidates, 1.0, rng)) > 0).all()


@pytest.mark.parametrize("selection", ["tournament", "roulette"])
def test_evolution_finds_a_planted_subset(selection):
    planted = [3, 17, 40, 41, 77, 99]

    def errors(population):
        return 4.0 ** -np.isin(population, planted).sum(1)

    run = evolve(errors, 100, 6, Evolution(selection=selection, generations=150), np.random.default_rng(0))
    assert run.best.tolist() == planted
    assert len(run.history) == 151 and run.history[0] > run.history[-1] == 4.0**-6
    assert (np.diff(run.history) <= 0).all()


def test_restarts_keep_the_best_run():
    def errors(population):
        return 1.0 + population.sum(1)

    rng = np.random.default_rng(1)
    single = [evolve(errors, 200, 8, Evolution(generations=2), rng).history[-1] for _ in range(5)]
    best = evolve(errors, 200, 8, Evolution(generations=2, restarts=5), np.random.default_rng(1))
    assert best.history[-1] == errors(best.best[None])[0] == min(single) < max(single)


@pytest.mark.parametrize(
    "wrong",
    [
        {"selection": "rank"},
        {"tournament": 101},
        {"mutation": float("nan")},
        {"recombination": 1.5},
        {"population": 1},
        {"generations": 0},
        {"restarts": 0},
    ],
)
def test_settings_out_of_range_are_refused_by_name(wrong):
    with pytest.raises(InputError, match=f"--{next(iter(wrong))}"):
        Evolution(**wrong)
