"""The regression methods of Kumar et al. (2025, sections 3 and 4.2), for red and for blue galaxies.

Their inputs are those of the linear form: two absolute magnitudes, a colour and the redshift.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError, needs_extra
from annotator.training.forms.polynomial import Polynomial, monomials, term_values
from annotator.training.forms.red_blue import REDSHIFT, Line, RedBlue, is_red
from annotator.training.forms.selection import Candidate, Search
from annotator.training.rounding import rounded

with needs_extra("compare", "compare"):
    from gplearn.genetic import SymbolicRegressor
    from sklearn.cross_decomposition import PLSRegression
    from sklearn.decomposition import PCA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LassoCV, LinearRegression
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

LAYERS = (16, 32, 64, 128)
GP_ROWS = 10_000
FEWEST_OF_A_COLOUR = 20


@dataclass(frozen=True)
class Settings:
    line: Line
    #: What was subtracted from the redshift to centre it.
    redshift_centre: float
    degree: int
    #: The numbers of components among which PLS and PCA choose by cross-validation.
    components: Sequence[int]
    seed: int


@dataclass(frozen=True)
class BlackBox:
    """A fit that has no formula."""

    predict: Callable[[FloatArray], FloatArray]
    coefficients = 0


def _polynomial(regressor: Any, degree: int, x: FloatArray, y: FloatArray) -> Polynomial:
    """The polynomial that a regressor of scikit-learn fits to the standardised monomials."""
    terms = monomials(x.shape[1], degree)
    design = term_values(x, terms)
    model = make_pipeline(StandardScaler(), regressor).fit(design[1:].T, y)
    # Every such model is affine, so its values at the origin and at the unit vectors give its coefficients.
    values = model.predict(np.eye(len(terms))[:, 1:]).ravel()
    values[1:] -= values[0]
    tolerances = 1e-4 / (np.sqrt((design**2).mean(1)) + 0.01)
    return Polynomial(tuple(terms), tuple(map(rounded, values, tolerances)))


def _standardised(
    train: Callable[[FloatArray, FloatArray], Any],
    x: FloatArray,
    y: FloatArray,
    inputs: Callable[[FloatArray], FloatArray] = lambda x: x,
) -> BlackBox:
    scaler, mean, spread = StandardScaler().fit(inputs(x)), y.mean(), y.std() or 1.0
    model = train(scaler.transform(inputs(x)), (y - mean) / spread)
    return BlackBox(lambda x: mean + spread * model.predict(scaler.transform(inputs(x))))


def _network(seed: int, x: FloatArray, y: FloatArray) -> Any:
    epochs = int(np.clip(200_000 // len(x), 5, 100))
    model = MLPRegressor(
        hidden_layer_sizes=LAYERS,
        alpha=1e-3,
        batch_size=min(128, len(x) // 4),
        max_iter=epochs,
        n_iter_no_change=4 * epochs,
        warm_start=True,
        random_state=seed,
    )
    for rate in (3e-3, 1e-3, 3e-4, 1e-4):
        model.set_params(learning_rate_init=rate).fit(x.astype(np.float32), y.astype(np.float32))
    return model


def _with_functions_of_redshift(centre: float, x: FloatArray) -> FloatArray:
    z = x[:, REDSHIFT] + centre
    return np.column_stack([x, z**2, np.log10(1 + z)])


def _genetic_program(seed: int, x: FloatArray, y: FloatArray) -> Any:
    model = SymbolicRegressor(
        population_size=500,
        generations=40,
        function_set=("add", "sub", "mul"),
        init_depth=(2, 4),
        parsimony_coefficient=2e-4,
        p_crossover=0.6,
        p_subtree_mutation=0.15,
        p_point_mutation=0.15,
        p_hoist_mutation=0.05,
        low_memory=True,
        random_state=seed,
    )
    rows = np.random.default_rng(seed).permutation(len(x))[:GP_ROWS]
    return model.fit(x[rows], y[rows])


def _regression(name: str, settings: Settings) -> Callable[[FloatArray, FloatArray], Any]:
    network = partial(_standardised, partial(_network, settings.seed))
    folds = KFold(5, shuffle=True, random_state=settings.seed)

    def best_size(regressor: Any, size: str) -> Any:
        return GridSearchCV(
            regressor, {size: settings.components}, scoring="neg_mean_absolute_error", cv=folds
        )

    regressions: dict[str, Callable[[FloatArray, FloatArray], Any]] = {
        "network": network,
        "network6": partial(network, inputs=partial(_with_functions_of_redshift, settings.redshift_centre)),
        "linear": partial(_polynomial, LinearRegression(), 1),
        "polynomial": partial(_polynomial, LinearRegression(), settings.degree),
        "pls": partial(_polynomial, best_size(PLSRegression(), "n_components"), 1),
        "lasso": partial(_polynomial, LassoCV(max_iter=10_000, cv=folds), 1),
        "pca": partial(
            _polynomial, best_size(make_pipeline(PCA(), LinearRegression()), "pca__n_components"), 1
        ),
        "gp": partial(_standardised, partial(_genetic_program, settings.seed)),
    }
    return regressions[name]


def method_search(name: str, settings: Settings) -> Search:
    """A search whose one candidate is this method's fit. The paper weights no galaxy above another."""
    regress = _regression(name, settings)

    def fit(x: FloatArray, y: FloatArray, weights: FloatArray) -> RedBlue:
        red = is_red(x, settings.line)
        for colour, side in (("red", red), ("blue", ~red)):
            if side.sum() < FEWEST_OF_A_COLOUR:
                raise InputError(
                    f"a fit needs {FEWEST_OF_A_COLOUR} {colour} galaxies and has {side.sum()}: "
                    "give more rows, or move the dividing line with --split."
                )
        with warnings.catch_warnings():
            # The network is meant to use all its epochs.
            warnings.simplefilter("ignore", ConvergenceWarning)
            return RedBlue(settings.line, regress(x[red], y[red]), regress(x[~red], y[~red]), name)

    def search(x: FloatArray, y: FloatArray, weights: FloatArray) -> Iterator[Candidate]:
        yield Candidate(fit(x, y, weights), fit)

    return search
