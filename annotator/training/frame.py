"""What all forms share: the bands' limits, the centred variables and the training range."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from annotator.catalogue.columns import Schema
from annotator.catalogue.memory import MemoryTable
from annotator.errors import InputError
from annotator.formula.estimate import add_steps, read_bands
from annotator.formula.expression import Expr, apply, parse, total
from annotator.formula.inputs import Linker
from annotator.formula.model import Band, Formula, MassScale
from annotator.formula.numpy_kernel import FloatArray, run_exactly
from annotator.formula.program import Output, Program
from annotator.formula.steps import Range, Step
from annotator.training.rounding import linear, significant
from annotator.training.sample import Sample

#: The share of training rows beyond each edge of a variable's range.
EDGE_SHARE = 0.0005
_NO_RESULT = (Step("value", 0.0), Step("error", 0.0))


@dataclass(frozen=True)
class Frame:
    """The start of a formula. A form is a function of `variables`, which `steps` define."""

    bands: tuple[Band, ...]
    reference: str
    is_mass: bool
    steps: tuple[Step, ...] = ()
    variables: tuple[str, ...] = ()
    coefficients: int = 0

    def formula(self, steps: Sequence[Step], form: str = "") -> Formula:
        return Formula(
            name=form,
            kind="mass" if self.is_mass else "redshift",
            form=form,
            bands=self.bands,
            reference=self.reference,
            steps=(*self.steps, *steps),
            mass=MassScale() if self.is_mass else None,
        )

    def values(self, sample: Sample, exprs: Sequence[Expr]) -> FloatArray:
        """A column for each expression of the frame's names, just as annotating would compute it."""
        probes = [Step(f"probe{place}", expr) for place, expr in enumerate(exprs)]
        formula, table = self.formula([*probes, *_NO_RESULT]), MemoryTable(sample.columns)
        linker = Linker(Schema(table).resolve)
        estimate = read_bands(linker, formula, sample.own_photometry, errors=True)
        if self.is_mass:
            estimate.values["redshift"] = linker.number("redshift", "redshift", otherwise=0.0)
        add_steps(linker, estimate, formula, "fit")
        outputs = tuple(Output(probe.name, estimate.values[probe.name]) for probe in probes)
        program = Program(linker.inputs, tuple(linker.steps), outputs)
        return np.array(list(run_exactly(program, next(table.blocks(program.inputs))).values())).T

    def with_steps(self, *steps: Step, coefficients: int = 0) -> "Frame":
        return replace(self, steps=(*self.steps, *steps), coefficients=self.coefficients + coefficients)

    def with_variables(self, sample: Sample, exprs: dict[str, Expr], *, held: bool = True) -> "Frame":
        """Add variables, each centred on a round number and given the range that it has in the sample."""
        steps = []
        for (name, expr), values in zip(exprs.items(), self.values(sample, [*exprs.values()]).T, strict=True):
            centre = round(float(np.median(values)), 1)
            steps.append(Step(name, apply("-", expr, centre), range_of(values - centre, held=held)))
        return replace(
            self.with_steps(*steps, coefficients=5 * len(steps)), variables=(*self.variables, *exprs)
        )

    def with_ellipsoid(self, sample: Sample, names: Sequence[str]) -> "Frame":
        """Add a test of the variables together: the Mahalanobis distance from the training population."""
        x = self.values(sample, names)
        covariance = np.atleast_2d(np.cov(x.T)) + 1e-4 * np.eye(len(names))
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        axes = [
            Step(
                f"axis{row + 1}",
                linear(
                    [-weights @ x.mean(0), *weights], names, [0.01, *0.01 / np.sqrt(covariance.diagonal())]
                ),
            )
            for row, weights in enumerate(whiten)
        ]
        squares = total([apply("*", axis.name, axis.name) for axis in axes])
        frame = self.with_steps(*axes, coefficients=len(names) * (len(names) + 3) // 2 + 2)
        near, far = np.quantile(frame.values(sample, [squares]), [0.995, 0.999])
        limits = Range(high=significant(near, 3), far_high=significant(max(far, 2 * near), 3), held=False)
        return frame.with_steps(Step("distance", squares, limits))


def range_of(values: FloatArray, *, held: bool = True) -> Range:
    low, high = np.quantile(values, [EDGE_SHARE, 1 - EDGE_SHARE])
    margin = max(0.25 * (high - low), 0.05)
    edges = np.array([low, high, low - margin, high + margin]) * 100
    edges = np.where([True, False, True, False], np.floor(edges), np.ceil(edges)) / 100
    return replace(Range(*edges.tolist()), held=held)


def start_frame(sample: Sample, *, is_mass: bool, bands: Sequence[str] | None = None) -> Frame:
    return Frame(tuple(_band(sample, name) for name in bands or sample.bands), sample.reference, is_mass)


def _band(sample: Sample, name: str) -> Band:
    magnitudes = sample[f"mag_{name}"]
    detected = magnitudes < 35
    if not detected.any():
        raise InputError(f"band {name} is undetected in every usable row: leave it out of --bands.")
    band = Band(
        name, median=round(float(np.median(magnitudes[detected])), 1), softening=sample.softening.get(name)
    )
    if not detected.all():
        # Noise that takes some fluxes below zero takes about as many just above it.
        share = min(1 - detected.mean(), 0.1)
        band = replace(band, limit=round(float(np.quantile(magnitudes[detected], 1 - share)), 1))
    if sample.photometry.has_errors:
        errors = sample[f"err_{name}"]
        known = detected & (errors > 0)
        if not known.any():
            raise InputError(f"no error of band {name} is a positive number: leave the errors out.")
        band = replace(band, error=significant(np.median(errors[known]), 2))
        if band.limit is not None:
            nearest = np.argsort(np.abs(magnitudes[known] - band.limit))[:50]
            band = replace(band, limit_error=significant(np.median(errors[known][nearest]), 2))
    return band


def colours(bands: Sequence[str]) -> dict[str, Expr]:
    """The adjacent colours, by name."""
    return {colour_name(blue, red): parse(f"mag_{blue} - mag_{red}") for blue, red in pairwise(bands)}


def colour_name(blue: str, red: str) -> str:
    return f"c_{blue}_{red}"


def log_errors(bands: Sequence[str]) -> dict[str, Expr]:
    return {f"log_err_{band}": parse(f"log10(err_{band})") for band in bands}
