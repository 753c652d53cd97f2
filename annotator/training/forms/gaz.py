"""GAz: redshift as a few monomials of magnitudes / 20 (Hogan, Fairbairn & Seeburn 2015)."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.errors import InputError
from annotator.formula.expression import Expr, apply, total
from annotator.formula.model import Formula
from annotator.formula.steps import Range, Step
from annotator.training.forms.polynomial import Monomial, Polynomial, monomials
from annotator.training.forms.raw_subsets import RawSubsets
from annotator.training.forms.selection import Candidate
from annotator.training.frame import Frame
from annotator.training.genetic import Evolution, Run, evolve
from annotator.training.options import TrainOptions
from annotator.training.pipeline import fit_formula, room_for_value
from annotator.training.rounding import rounded
from annotator.training.sample import Sample
from annotator.training.split import split_rows

REFERENCE_MAGNITUDE = 20.0
DEGREE = 5
MAX_TERMS = 400
#: The numbers of terms that cross-validation tries.
SIZES = (5, 10, 15, 20, 30, 40)
#: The paper, too, tunes on runs of 100 generations.
TUNING_GENERATIONS = 100
# A longer sum would nest deeper than a formula file allows.
_TERMS_PER_STEP = 40
#: Magnitudes / 20 and redshifts.
Rows = tuple[FloatArray, FloatArray]


@dataclass(frozen=True)
class Basis:
    """Magnitudes / 20, rebuilt from a frame's magnitude and colours so that they are held in its range."""

    bands: tuple[str, ...]
    reference: int
    centres: tuple[float, ...]

    @classmethod
    def of(cls, frame: Frame) -> "Basis":
        bands = tuple(band.name for band in frame.bands)
        if len(frame.variables) != len(bands):
            raise InputError("--method gaz uses the magnitudes alone: leave out --error-features.")
        return cls(bands, bands.index(frame.reference), tuple(frame.centres))

    @property
    def names(self) -> list[str]:
        return [f"x_{band}" for band in self.bands]

    def values(self, x: FloatArray) -> FloatArray:
        plain = x + self.centres
        below_first = np.column_stack([np.zeros(len(x)), np.cumsum(plain[:, 1:], axis=1)])
        return np.asarray(plain[:, :1] + below_first[:, [self.reference]] - below_first) / REFERENCE_MAGNITUDE

    def steps(self, variables: Sequence[str]) -> list[Step]:
        brightness, *colours = (
            apply("/", apply("+", name, centre), REFERENCE_MAGNITUDE)
            for name, centre in zip(variables, self.centres, strict=True)
        )
        names, start = self.names, self.reference
        return [
            Step(names[start], brightness),
            *(Step(names[k], apply("+", names[k + 1], colours[k])) for k in reversed(range(start))),
            *(Step(names[k + 1], apply("-", names[k], colours[k])) for k in range(start, len(colours))),
        ]


@dataclass(frozen=True)
class GazPolynomial:
    """The paper's eq. 1, as a function of a frame's variables."""

    basis: Basis
    polynomial: Polynomial
    form = "gaz"

    @property
    def coefficients(self) -> int:
        return self.polynomial.coefficients

    def predict(self, x: FloatArray) -> FloatArray:
        return self.polynomial.predict(self.basis.values(x))

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]:
        steps, names = self.basis.steps(variables), self.basis.names
        products: list[Expr] = []
        for term, value in zip(self.polynomial.terms, self.polynomial.values, strict=True):
            products.append(value)
            for place in term:
                products[-1] = apply("*", products[-1], names[place])
        if len(products) <= _TERMS_PER_STEP:
            return steps, total(products)
        parts = [
            Step(f"part{count}", total(products[start : start + _TERMS_PER_STEP]))
            for count, start in enumerate(range(0, len(products), _TERMS_PER_STEP), 1)
        ]
        return steps + parts, total([part.name for part in parts])


def fit_raw_terms(x: FloatArray, y: FloatArray, terms: Sequence[Monomial]) -> Polynomial:
    """The least-squares polynomial in x = magnitudes / 20 with these terms."""
    subsets, everything = RawSubsets(x, y, terms), np.arange(len(terms))
    # The terms are all close to 1 and cancel, so it is decimal places that count, not significant digits.
    scatter = math.sqrt(subsets.errors(everything[None])[0] / len(y))
    tolerance = max(1e-3 * scatter / math.sqrt(len(terms)), 1e-12)
    values = (rounded(value, tolerance) for value in subsets.coefficients(everything))
    return Polynomial(tuple(terms), tuple(values))


def fit_given_terms(
    sample: Sample, frame: Frame, rng: np.random.Generator, limits: Range | None, terms: Sequence[Monomial]
) -> Formula:
    """The formula with these terms, each the places of its bands: in u, g, r, i, z, (1, 1, 3) is g² i."""
    return _fit(sample, frame, rng, limits, lambda x, y: terms)


def _fit(
    sample: Sample,
    frame: Frame,
    rng: np.random.Generator,
    limits: Range | None,
    choose: Callable[[FloatArray, FloatArray], Sequence[Monomial]],
) -> Formula:
    basis = Basis.of(frame)

    def search(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        terms = choose(basis.values(x), y)

        def fit(x: FloatArray, y: FloatArray, weights: FloatArray) -> GazPolynomial:
            # The paper's eq. 5 has no weights.
            return GazPolynomial(basis, fit_raw_terms(basis.values(x), y, terms))

        yield Candidate(fit(x, y, weights), fit)

    return fit_formula(sample, frame, search, rng, limits=limits)


def fit_gaz(
    sample: Sample,
    frame: Frame,
    rng: np.random.Generator,
    limits: Range | None,
    options: TrainOptions,
    settings: Evolution,
) -> Formula:
    """The formula whose terms the genetic algorithm chooses, with no help from the greedy search."""
    if options.form not in ("auto", "polynomial"):
        raise InputError(f"--method gaz finds a polynomial: leave out --form {options.form}.")
    terms, degree = options.terms, DEGREE if options.degree is None else options.degree
    candidates = monomials(len(frame.bands), degree)
    most = min(len(candidates), len(sample) // 4, room_for_value(frame), MAX_TERMS)
    if terms is not None and not 1 <= terms <= most:
        raise InputError(f"--terms must be 1 to {most} for these rows, bands, degree and --max-coefficients.")
    record: dict[str, Any] = {"method": "gaz", "evolution": {**asdict(settings), "degree": degree}}

    def choose(x: FloatArray, y: FloatArray) -> list[Monomial]:
        size = terms
        if size is None:
            sizes = sorted({min(size, most) for size in SIZES})
            scores = cross_validate(*_divided(sample, frame, x, y, rng), candidates, sizes, settings, rng)
            size = sizes[int(np.argmin(scores))]
            record["size_score"] = "rms"
            record["sizes"] = [
                {"form": "gaz", "coefficients": tried, "score": round(score, 6), "kept": tried == size}
                for tried, score in zip(sizes, scores, strict=True)
            ]
        run = evolve(
            RawSubsets(x, y, candidates).errors, len(candidates), size, settings, rng, frame.progress
        )
        record["generations"] = _thinned(run, len(y))
        return [candidates[place] for place in run.best]

    formula = _fit(sample, frame, rng, limits, choose)
    return replace(formula, training={**formula.training, **record})


def _divided(
    sample: Sample, frame: Frame, x: FloatArray, y: FloatArray, rng: np.random.Generator
) -> tuple[Rows, Rows]:
    """Rows to train on and to validate with: the user's table, or else a third, as in the paper."""
    if own := sample.validation:
        return (x, y), (Basis.of(frame).values(frame.values(own, frame.variables)), own["target"])
    training, validation = split_rows(x, y, 1 / 3, rng)
    return (x[training], y[training]), (x[validation], y[validation])


def cross_validate(
    training: Rows,
    validation: Rows,
    candidates: Sequence[Monomial],
    sizes: Sequence[int],
    settings: Evolution,
    rng: np.random.Generator,
) -> list[float]:
    """For each number of terms, the rms on the validation rows after a short run on the training rows."""
    subsets, (x, y) = RawSubsets(*training, candidates), validation
    short = replace(settings, generations=min(settings.generations, TUNING_GENERATIONS), restarts=1)

    def rms(chosen: Array) -> float:
        fit = Polynomial(tuple(candidates[place] for place in chosen), tuple(subsets.coefficients(chosen)))
        return math.sqrt(np.mean((fit.predict(x) - y) ** 2))

    return [rms(evolve(subsets.errors, len(candidates), size, short, rng).best) for size in sizes]


def _thinned(run: Run, rows: int) -> list[dict[str, float]]:
    """The least training rms so far, at up to 50 generations that crowd towards the start."""
    kept = np.unique(np.geomspace(1, len(run.history), 50).round().astype(int) - 1)
    return [{"generation": int(k), "rms": round(math.sqrt(run.history[k] / rows), 6)} for k in kept]
