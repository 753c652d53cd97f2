"""Sparse polynomials: a few monomials of the variables, chosen from all up to some degree."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.formula.expression import Expr, apply, total
from annotator.formula.steps import Step
from annotator.science.metrics import quantile
from annotator.training.forms.subsets import Subsets
from annotator.training.rounding import rounded

#: The numbers of the variables that are multiplied: (0, 0, 2) is x0² x2, and () is the constant.
Monomial = tuple[int, ...]
MAX_CANDIDATES = 5_000
DEFAULT_CANDIDATES = 1_400
DEFAULT_DEGREE = 4
#: A row that misses by so many times the scatter has half its weight.
WILD = 5.0


def monomials(variables: int, degree: int | None) -> list[Monomial]:
    """Every monomial up to the degree, the constant first and each after its factors."""
    if degree is None:
        degrees = range(1, DEFAULT_DEGREE + 1)
        degree = max(d for d in degrees if d == 1 or math.comb(variables + d, d) <= DEFAULT_CANDIDATES)
    if not 1 <= degree <= 8 or math.comb(variables + degree, degree) > MAX_CANDIDATES:
        raise InputError(
            f"--degree must be 1 to 8, and give at most {MAX_CANDIDATES:,} candidate terms "
            f"in these {variables} variables: lower it."
        )
    return [term for d in range(degree + 1) for term in combinations_with_replacement(range(variables), d)]


def term_values(x: FloatArray, terms: Sequence[Monomial]) -> FloatArray:
    """A row of values for each term."""
    columns = np.ascontiguousarray(x.T)
    values = np.empty((len(terms), len(x)))
    places: dict[Monomial, int] = {}
    for place, term in enumerate(terms):
        if term and term[:-1] in places:
            np.multiply(values[places[term[:-1]]], columns[term[-1]], out=values[place])
        else:
            values[place] = columns[list(term)].prod(0)
        places[term] = place
    return values


def term_blocks(
    x: FloatArray, y: FloatArray, weights: FloatArray, terms: Sequence[Monomial]
) -> Iterator[FloatArray]:
    """The weighted terms and, in the last row, the target, for a few thousand galaxies at a time."""
    for start in range(0, len(x), 2048):
        rows = slice(start, start + 2048)
        yield np.vstack([term_values(x[rows], terms), y[rows]]) * np.sqrt(weights[rows])


def gram_matrix(x: FloatArray, y: FloatArray, weights: FloatArray, terms: Sequence[Monomial]) -> FloatArray:
    return np.asarray(sum(block @ block.T for block in term_blocks(x, y, weights, terms)))


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[Monomial, ...]
    values: tuple[float, ...]
    form = "polynomial"

    @property
    def coefficients(self) -> int:
        return len(self.terms)

    def predict(self, x: FloatArray) -> FloatArray:
        return np.concatenate(
            [
                self.values @ term_values(x[start : start + 8192], self.terms)
                for start in range(0, len(x), 8192)
            ]
        )

    def steps(self, variables: Sequence[str]) -> tuple[list[Step], Expr]:
        """Any steps that the form needs, and the expression for its result."""
        return [], horner(self, variables)


def fit_terms(x: FloatArray, y: FloatArray, weights: FloatArray, terms: Sequence[Monomial]) -> Polynomial:
    """The least-squares polynomial with these terms, rounded so that its scatter hardly grows."""
    subsets = Subsets(gram_matrix(x, y, weights, terms))
    everything = list(range(len(terms)))
    scatter = math.sqrt(subsets.errors(np.array([everything]))[0])
    tolerances = 0.02 * scatter / math.sqrt(len(terms)) / subsets.scale[:-1]
    return Polynomial(tuple(terms), tuple(map(rounded, subsets.coefficients(everything), tolerances)))


def trusted(x: FloatArray, y: FloatArray, weights: FloatArray, fit: Polynomial) -> FloatArray:
    """The weights, with next to none left to rows that lie many times the scatter from the fit."""
    misses = np.abs(y - fit.predict(x))
    scatter = 1.4826 * quantile(misses, 0.5, weights) + 1e-3 * y.std() + 1e-12
    return np.asarray(weights / (1 + (misses / (WILD * scatter)) ** 4))


def fit_robustly(
    x: FloatArray, y: FloatArray, weights: FloatArray, terms: Sequence[Monomial], start: FloatArray
) -> Polynomial:
    """By least squares, reweighted from `start` so that a few wrong targets do not bend the polynomial."""
    fit = fit_terms(x, y, start, terms)
    for _ in range(3):
        fit = fit_terms(x, y, trusted(x, y, weights, fit), terms)
    return fit


def horner(polynomial: Polynomial, variables: Sequence[str]) -> Expr:
    """The polynomial in sympy's Horner form, which needs one product for each term."""
    import sympy

    symbols = sympy.symbols(f"x:{len(variables)}")
    powers = [tuple(term.count(place) for place in range(len(symbols))) for term in polynomial.terms]
    # Whole numbers stand in for the coefficients, which sympy therefore cannot round or combine.
    labels = {power: place + 2 for place, power in enumerate(powers)}
    uses = [sum(power[place] > 0 for power in powers) for place in range(len(symbols))]
    order = sorted(symbols, key=lambda symbol: -uses[symbols.index(symbol)])
    nested = sympy.horner(sympy.Poly.from_dict(labels, *symbols).as_expr(), *order)

    def convert(node: sympy.Expr) -> Expr:
        if node.is_Integer:
            return polynomial.values[int(node) - 2]
        if node.is_Symbol:
            return variables[symbols.index(node)]
        if node.is_Add:
            return total([convert(term) for term in sorted(node.args, key=sympy.count_ops)])
        product: Expr = 1.0
        for factor in node.args if node.is_Mul else [node]:
            base, power = factor.as_base_exp()
            for _ in range(power):
                product = apply("*", product, convert(base))
        return product

    return convert(nested)
