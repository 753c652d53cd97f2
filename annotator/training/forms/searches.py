"""The sizes that are tried for each form."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.training.forms.blend import Shape
from annotator.training.forms.blend_descent import Descent
from annotator.training.forms.complete import is_complete, on_complete_rows
from annotator.training.forms.mixture import CONSTANTS, Layout
from annotator.training.forms.mixture_ensemble import Distillation
from annotator.training.forms.polynomial import fit_robustly, gram_matrix, monomials, trusted
from annotator.training.forms.selection import Candidate, Fit, Search
from annotator.training.forms.short_search import short_search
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
ROWS_PER_COEFFICIENT, LARGEST_BLEND = 5, 850
#: A mixture learns from its ensemble, so it may be large for its galaxies. More would only be slower.
MIXTURE_PER_GALAXY, SMALLEST_MIXTURE = 0.5, 200
#: More rows than this would choose the same terms.
CHOOSING_ROWS = 100_000
#: The terms, of lowest degree, of the fit that finds wrong targets.
PILOT_TERMS = 21


def form_search(options: TrainOptions, frame: Frame, rng: np.random.Generator, *, parts: int = 1) -> Search:
    """Candidates of which `parts` fit in one formula, beside the error."""
    form, terms, degree, relative = options.form, options.terms, options.degree, frame.quantity.relative
    if form == "linear":
        raise InputError("--form linear needs the galaxies' own redshifts: choose another form.")
    room = room_for_value(frame, distribution=relative and options.tries_mixture)
    most = max((min(room, frame.short or room) - (parts - 1)) // parts, 1)
    if terms is not None or degree is not None:
        if form in ("blend", "mixture"):
            raise InputError(
                f"--terms and --degree describe a polynomial: size a {form} with --max-coefficients."
            )
        form = "polynomial"
    if form == "mixture" and frame.compact:
        raise InputError("a mixture has layers, which need sub-queries: leave out --compact or --form.")

    if frame.short:
        polynomials = partial(_polynomials, sizes=POLYNOMIAL_SIZES, most=most, terms=terms, degree=degree)
        return short_search(form, polynomials, frame, most, rng)

    def search(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        if not options.tries_mixture:
            yield from plain(x, y, weights)
            return
        # A redshift always gets a distribution. For anything else the simpler forms compete.
        if form == "auto" and not relative:
            yield from on_complete_rows(plain, len(frame.optional))(x, y, weights)
        distillation = Distillation(
            _layout(frame, x, most), len(frame.optional), relative, rng.spawn(1)[0], frame.progress
        )
        yield Candidate(distillation.fit(x, y, weights), distillation.fit)

    def plain(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        if form != "blend":
            sizes = POLYNOMIAL_SIZES if form == "polynomial" and not frame.compact else SIZES_BESIDE_BLENDS
            yield from _polynomials(x, y, weights, sizes, most, terms, degree)
        if form != "polynomial":
            trials = [(shape, False) for shape in _shapes(frame, x, most, required=form == "blend")]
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


def _layout(frame: Frame, x: FloatArray, most: int) -> Layout:
    variables, indicators = x.shape[1], len(frame.optional)
    useful = max(MIXTURE_PER_GALAXY * is_complete(x, indicators).sum(), SMALLEST_MIXTURE + 12 * variables)
    if not (layout := Layout.largest(variables, indicators, min(most, round(useful)) - CONSTANTS)):
        raise InputError("a mixture needs more coefficients: raise --max-coefficients, or use --form blend.")
    return layout


def _shapes(frame: Frame, x: FloatArray, most: int, *, required: bool) -> list[Shape]:
    rows, variables = x.shape
    smallest = Shape(2, 0).coefficients(variables)
    if required and most < smallest:
        raise InputError(
            f"the smallest blend needs {smallest - most} more coefficients: "
            "raise --max-coefficients, or use --form polynomial."
        )
    most = min(most, LARGEST_BLEND, max(rows // ROWS_PER_COEFFICIENT, smallest * required))
    if frame.compact:
        return [shape for shape in COMPACT_SHAPES if shape.coefficients(variables) <= most]
    shapes = [Shape.largest(variables, round(share * most)) for share in BLEND_SHARES]
    return list(dict.fromkeys(shape for shape in shapes if shape))
