"""From a sample, a frame and a search to a finished formula with held-out scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annotator.analysis.metrics import scores
from annotator.catalogue.annotate import predict
from annotator.errors import InputError
from annotator.formula.expression import Expr, apply
from annotator.formula.model import Formula
from annotator.formula.numpy_kernel import FloatArray
from annotator.formula.steps import Range, Step
from annotator.training.frame import Frame
from annotator.training.sample import Sample
from annotator.training.selection import Fit, Search, simplest
from annotator.training.width import width_steps

VALIDATION_SHARE = 0.2


def generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise InputError("--seed must not be negative.")
    return np.random.default_rng(seed)


def fit_formula(
    sample: Sample,
    frame: Frame,
    search: Search,
    rng: np.random.Generator,
    *,
    baseline: Expr = 0.0,
    limits: Range | None = None,
) -> Formula:
    """The formula `baseline + form(variables)`, held within `limits`."""
    x = frame.values(sample, frame.variables)
    y = sample["target"] - frame.values(sample, [baseline])[:, 0]
    weights = sample.columns.get("weight", np.ones(len(y)))
    order = rng.permutation(len(y))
    held_out, training = np.split(order, [round(VALIDATION_SHARE * len(y))])
    candidates = list(search(x[training], y[training], weights[training]))
    misses = [candidate.fit.predict(x[held_out]) - y[held_out] for candidate in candidates]
    losses = [float(np.sqrt(np.average(miss**2, weights=weights[held_out]))) for miss in misses]
    best = simplest(candidates, losses)
    validation = sample.take(held_out)
    width, width_size = width_steps(frame, validation, misses[best], list(frame.variables))

    def assemble(fit: Fit) -> Formula:
        steps, result = fit.steps(frame.variables)
        value = Step("value", apply("+", baseline, result), limits)
        formula = frame.formula([*steps, value, *width], fit.form)
        return replace(formula, coefficients=frame.coefficients + fit.coefficients + width_size)

    sizes = [
        {
            "form": item.fit.form,
            "coefficients": item.fit.coefficients,
            "score": round(loss, 6),
            "kept": place == best,
        }
        for place, (item, loss) in enumerate(zip(candidates, losses, strict=True))
    ]
    return replace(
        assemble(candidates[best].refit(x, y, weights)),
        photometry=(sample.photometry,),
        aperture=sample.photometry.aperture,
        dereddened=sample.photometry.removes_extinction or None,
        scores=_held_out_scores(assemble(candidates[best].fit), validation),
        training={
            "target": sample.names["target"],
            "rows": len(sample),
            "left_out": dict(sample.left_out),
            "columns": sample.columns_read,
            "size_score": "rms",
            "sizes": sizes,
        },
    )


def predict_sample(formula: Formula, sample: Sample) -> Sequence[FloatArray]:
    """The formula's value, error and flag for each row."""
    redshift = "redshift" if formula.mass else None
    return list(
        predict(sample.columns, formula, photometry=sample.own_photometry, redshift=redshift).values()
    )


def _held_out_scores(formula: Formula, sample: Sample) -> dict[str, float]:
    value, error, _ = predict_sample(formula, sample)
    return {
        name: round(score, 6) for name, score in scores(formula.kind, value, sample["target"], error).items()
    }
