"""The search for a formula of few coefficients, among polynomials and pruned blends."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.training.forms.polynomial import Polynomial
from annotator.training.forms.selection import Candidate, Fit, Search
from annotator.training.forms.short_blend import Fitter, ShortBlend
from annotator.training.frame import Frame
from annotator.training.rounding import significant

#: Blends are pruned on so many rows, and the best few are finished on more.
PRUNING_ROWS, FINISHING_ROWS, MOST_ROWS = 3_000, 10_000, 50_000
STARTS, FINALISTS = 21, 4
#: The numbers of relations that starts have, if each can keep three coefficients.
RELATIONS = (5, 7, 9)
#: How many zeros are freed in each round of growing and pruning again.
REGROWTH = (10, 5, 8, 3)
#: A start has at most so many coefficients, if two relations allow it. Pruning costs their third power.
LARGEST_START = 130
SMALLEST_BLEND = 8
ROWS_PER_COEFFICIENT = 10
#: The ratio of two weights must neither overflow nor underflow, which some databases treat as an error.
LARGEST_GATE = 300.0


def short_search(form: str, polynomials: Search, frame: Frame, most: int, rng: np.random.Generator) -> Search:
    def search(*rows: FloatArray) -> Iterator[Candidate]:
        blends = [] if form == "polynomial" else list(_pruned_blends(frame, most, rng)(*rows))
        if form == "blend" and not blends:
            raise InputError(
                f"a short blend needs {SMALLEST_BLEND} coefficients, and {ROWS_PER_COEFFICIENT} rows for "
                "each: leave out --form."
            )
        yield from blends if form == "blend" else [*_with_four_digits(polynomials)(*rows), *blends]

    return search


def _with_four_digits(polynomials: Search) -> Search:
    def shortened(fit: Fit) -> Fit:
        assert isinstance(fit, Polynomial)
        return Polynomial(fit.terms, tuple(significant(value, 4) for value in fit.values))

    def refit(candidate: Candidate, *rows: FloatArray) -> Fit:
        return shortened(candidate.refit(*rows))

    return lambda *rows: (Candidate(shortened(c.fit), partial(refit, c)) for c in polynomials(*rows))


def _pruned_blends(frame: Frame, most: int, rng: np.random.Generator) -> Search:
    """The best blend of `most` coefficients, and what is left of it at two thirds and half of that size."""
    ranges = [step.range for step in frame.steps if step.name in frame.variables]
    low, high = np.array([(limits.low, limits.high) for limits in ranges if limits], float).T

    def is_safe(table: FloatArray) -> bool:
        return ShortBlend(table).largest_gate(low, high) < LARGEST_GATE

    def fitter(count: int, x: FloatArray, y: FloatArray, weights: FloatArray) -> Fitter:
        some = rng.permutation(len(y))[:count]
        factor = 1 / (1 + y[some]) if frame.quantity.relative else np.ones(len(some))
        return Fitter(x[some], y[some], weights[some], factor)

    def finished(table: FloatArray, *rows: FloatArray) -> Fit:
        last = fitter(MOST_ROWS, *rows)
        last.set_width(table)
        better = last.improved(table, 15)
        return ShortBlend(last.rounded(better if is_safe(better) else table))

    def search(*rows: FloatArray) -> Iterator[Candidate]:
        size = min(most, len(rows[1]) // ROWS_PER_COEFFICIENT)
        if size < SMALLEST_BLEND:
            return
        judge, tables = fitter(FINISHING_ROWS, *rows), []
        largest = max((LARGEST_START // (len(low) + 1) - 1) // 2, 2)
        counts = [min(count, size // 3, largest) for count in RELATIONS]
        for count in islice(cycle(counts), STARTS):
            own = fitter(PRUNING_ROWS, *rows)
            tables.append(own.regrown(own.pruned(own.start(count, rng), size), REGROWTH[0]))
            judge.width = min(judge.width, own.width)
            frame.progress(1, None)
        finalists = sorted(filter(is_safe, tables), key=judge.loss)[:FINALISTS]
        for more in REGROWTH:
            finalists = [judge.regrown(judge.improved(table, 5), more) for table in finalists]
        for table in sorted(filter(is_safe, finalists), key=judge.loss)[:1]:
            for smaller in (size, 2 * size // 3, size // 2):
                if smaller >= SMALLEST_BLEND and is_safe(table := judge.pruned(table, smaller)):
                    yield Candidate(finished(table, *rows), partial(finished, table))

    return search
