"""Short numbers. The printed formula is the model, so coefficients are rounded before it is scored."""

import math
from collections.abc import Iterable, Sequence

from annotator.formula.expression import Expr, apply, total


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def rounded(value: float, tolerance: float) -> float:
    """The value with the fewest decimals that keep it within the tolerance."""
    return round(float(value), -math.floor(math.log10(2 * tolerance))) + 0.0


def linear(values: Iterable[float], names: Sequence[Expr], tolerances: Iterable[float] | None = None) -> Expr:
    """A constant, then a multiple of each name, with each coefficient rounded to its tolerance if given."""
    if tolerances is not None:
        values = [rounded(value, tolerance) for value, tolerance in zip(values, tolerances, strict=True)]
    terms = zip(values, [1.0, *names], strict=True)
    return total([apply("*", float(value), name) for value, name in terms])
