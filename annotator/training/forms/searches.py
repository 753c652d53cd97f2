"""The sizes that are tried for each form."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.training.forms.blend import Shape
from annotator.training.forms.blend_descent import Descent
from annotator.training.forms.polynomial import fit_robustly, gram_matrix, monomials, trusted
from annotator.training.forms.selection import Candidate, Fit, Search
from annotator.training.forms.subsets import Subsets
from annotator.training.frame import Frame
from annotator.training.options import TrainOptions
from annotator.training.pipeline import room_for_value

POLYNOMIAL_SIZES = (3, 5, 8, 12, 16, 20, 30, 40, 60, 100)
#: Longer polynomials seldom beat a blend of their size.
SIZES_BESIDE_BLENDS = (5, 10, 20, 40)
#: Each blend's size, as a share of the largest that is allowed.
BLEND_SHARES = (0.1, 0.22, 0.48, 1.0)
#: Bends are used many times each, so without steps of their own they would make the text long.
COMPACT_SHAPES = tuple(Shape(relations, bends=0) for relations in (2, 3, 5, 7))
ROWS_PER_COEFFICIENT = 5
#: More rows than this would choose the same terms.
CHOOSING_ROWS = 100_000
#: The terms, of lowest degree, of the fit that finds wrong targets.
PILOT_TERMS = 21


def form_search(options: TrainOptions, frame: Frame, rng: np.random.Generator, *, parts: int = 1) -> Search:
    """Candidates of which `parts` fit in one formula, beside the error."""
    form, terms, degree, relative = options.form, options.terms, options.degree, frame.quantity.relative
    if form == "linear":
        raise InputError("--form linear needs the galaxies' own redshifts: choose polynomial or blend.")
    most = max((room_for_value(frame) - (parts - 1)) // parts, 1)
    if terms is not None or degree is not None:
        if form == "blend":
            raise InputError(
                "--terms and --degree describe a polynomial: size a blend with --max-coefficients."
            )
        form = "polynomial"

    def search(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        if form != "blend":
            sizes = POLYNOMIAL_SIZES if form == "polynomial" and not frame.compact else SIZES_BESIDE_BLENDS
            yield from _polynomials(x, y, weights, sizes, most, terms, degree)
        if form != "polynomial":
            trials = [(shape, False) for shape in _shapes(frame, len(x), most, required=form == "blend")]
            if trials and relative:
                # Blurring helps where rows are few for the detail there is, and harms where they are not.
                trials.append((trials[-1][0], True))
            for shape, blurred in trials:
                own = rng.spawn(1)[0]
                descent = Descent(shape, x, y, weights, own, relative=relative, blurred=blurred)
                yield Candidate(descent.fit(x, y, weights), descent.fit)

    return search


def _polynomials(
    x: FloatArray,
    y: FloatArray,
    weights: FloatArray,
    sizes: Sequence[int],
    most: int,
    terms: int | None,
    degree: int | None,
) -> Iterator[Candidate]:
    candidates = monomials(x.shape[1], degree)
    most = min(most, len(candidates), len(x) // 3)
    if terms is not None and not 1 <= terms <= most:
        raise InputError(f"--terms must be 1 to {most} for these rows, bands, degree and --max-coefficients.")

    def best(sizes: Sequence[int], x: FloatArray, y: FloatArray, weights: FloatArray) -> list[Fit]:
        some = slice(None, None, len(x) // CHOOSING_ROWS + 1)
        # Terms chosen by plain least squares would be those that chase wrong targets.
        lowest = candidates[: min(PILOT_TERMS, len(x) // 20 + 1)]
        start = trusted(x, y, weights, fit_robustly(x[some], y[some], weights[some], lowest, weights[some]))
        chosen = Subsets(gram_matrix(x[some], y[some], start[some], candidates)).search(sizes)
        return [fit_robustly(x, y, weights, [candidates[i] for i in sorted(c)], start) for c in chosen]

    def refit(size: int, *rows: FloatArray) -> Fit:
        return best([size], *rows)[0]

    for fit in best([terms] if terms else sorted({min(size, most) for size in sizes}), x, y, weights):
        yield Candidate(fit, partial(refit, fit.coefficients))


def _shapes(frame: Frame, rows: int, most: int, *, required: bool) -> list[Shape]:
    variables = len(frame.variables)
    smallest = Shape(2, 0).coefficients(variables)
    if required and most < smallest:
        raise InputError(
            f"the smallest blend needs {smallest - most} more coefficients: "
            "raise --max-coefficients, or use --form polynomial."
        )
    most = min(most, max(rows // ROWS_PER_COEFFICIENT, smallest * required))
    if frame.compact:
        return [shape for shape in COMPACT_SHAPES if shape.coefficients(variables) <= most]
    shapes = [Shape.largest(variables, round(share * most)) for share in BLEND_SHARES]
    return list(dict.fromkeys(shape for shape in shapes if shape))
