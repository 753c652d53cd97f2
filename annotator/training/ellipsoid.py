"""A test of a galaxy's variables together: their Mahalanobis distance from the training population."""

from collections.abc import Sequence

import numpy as np

from annotator.arrays import FloatArray
from annotator.formula.expression import Expr, apply, total
from annotator.formula.steps import Range, Step
from annotator.training.rounding import linear, significant

#: With many variables, each is compared with only a few of those before it, to stay within so many slopes.
MOST_SLOPES = 150


def axis_steps(x: FloatArray, variables: Sequence[Expr]) -> list[Step]:
    """For each variable, how many standard deviations it lies from what those before it predict."""
    covariance = np.atleast_2d(np.cov(x.T)) + 1e-4 * np.eye(len(variables))
    mean, spread, reach = x.mean(0), np.sqrt(covariance.diagonal()), max(MOST_SLOPES // len(variables), 2)
    steps = []
    for end in range(1, len(variables) + 1):
        some = slice(max(end - reach, 0), end)
        slopes = np.linalg.inv(np.linalg.cholesky(covariance[some, some]))[-1]
        line = linear([-slopes @ mean[some], *slopes], variables[some], [0.01, *0.01 / spread[some]])
        steps.append(Step(f"axis{end}", line))
    return steps


def squared_distance(axes: Sequence[Step]) -> Expr:
    return total([apply("*", axis.name, axis.name) for axis in axes])


def distance_range(squares: FloatArray) -> Range:
    """1% of training rows lie beyond the edge, and at most 0.1% beyond the far edge."""
    edge, rare, rarest = np.quantile(squares, [0.99, 0.995, 0.999]) + 1
    # A small sample has not seen its population's tail, so it leaves more room.
    far = max(rarest, (1.5 + 500 / len(squares)) * rare)
    return Range(high=significant(edge, 3), far_high=significant(far, 3), held=False)
