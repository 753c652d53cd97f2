"""What all forms share: the bands' limits, the centred variables and the training range."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from annotator.catalogue.columns import Schema
from annotator.catalogue.memory import MemoryTable
from annotator.errors import InputError
from annotator.formula.estimate import add_steps, read_bands
from annotator.formula.expression import Expr, apply, parse, walk
from annotator.formula.inputs import Linker
from annotator.formula.model import Band, Formula, MassScale
from annotator.formula.numpy_kernel import FloatArray, run_exactly
from annotator.formula.program import Output, Program
from annotator.formula.steps import Range, Step
from annotator.training.ellipsoid import axis_steps, distance_range, squared_distance
from annotator.training.rounding import significant
from annotator.training.sample import Sample

#: The share of training rows beyond each end of a variable's bulk.
BULK_SHARE = 0.0005
#: A formula holds at most so many fitted numbers, those of its training range included.
MOST_NUMBERS = 1_000


@dataclass(frozen=True)
class Frame:
    """The start of a formula. A form is a function of `variables`, which `steps` define."""

    bands: tuple[Band, ...]
    reference: str
    is_mass: bool
    steps: tuple[Step, ...] = ()
    variables: tuple[str, ...] = ()
    #: The variables include the bands' errors.
    needs_errors: bool = False
    #: The user's limit on the coefficients of the value and its error.
    cap: int | None = None
    #: Keep the formula short even when each step is written out at every use, as Rubin's SQL needs.
    compact: bool = False

    @property
    def kind(self) -> Literal["redshift", "mass"]:
        return "mass" if self.is_mass else "redshift"

    @property
    def numbers(self) -> int:
        """How many numbers the limits, the distance modulus and the training range take."""
        own = self.steps[: [step.name for step in self.steps].index("distance") + 1]
        items = [item for step in own for item in walk(step.expr)]
        items += [
            item for part in (*self.bands, *(step.range for step in own)) if part for item in astuple(part)
        ]
        # The value and the two kinds of error have an upper and a lower limit each.
        return sum(isinstance(item, float) for item in items) + 6

    @property
    def most(self) -> int:
        """The coefficients that the value and its error may have together."""
        room = MOST_NUMBERS - self.numbers
        return room if self.cap is None else min(self.cap, room)

    def formula(self, steps: Sequence[Step], form: str = "") -> Formula:
        """With these further steps. A value or an error that none of them gives is zero."""
        steps = (*self.steps, *steps)
        blanks = [Step(name, 0.0) for name in ("value", "error") if all(step.name != name for step in steps)]
        return Formula(
            name=form,
            kind=self.kind,
            form=form,
            bands=self.bands,
            reference=self.reference,
            steps=(*steps, *blanks),
            needs_errors=self.needs_errors,
            mass=MassScale() if self.is_mass else None,
        )

    def values(self, sample: Sample, exprs: Sequence[Expr]) -> FloatArray:
        """A column for each expression of the frame's names, just as annotating would compute it."""
        probes = [Step(f"probe{place}", expr) for place, expr in enumerate(exprs)]
        formula, table = self.formula(probes), MemoryTable(sample.columns)
        linker = Linker(Schema(table).resolve)
        estimate = read_bands(linker, formula, sample.own_photometry, errors=True)
        if self.is_mass:
            estimate.values["redshift"] = linker.number("redshift", "redshift", otherwise=0.0)
        add_steps(linker, estimate, formula, "fit")
        outputs = tuple(Output(probe.name, estimate.values[probe.name]) for probe in probes)
        program = Program(linker.inputs, tuple(linker.steps), ()).giving(outputs)
        return np.array(list(run_exactly(program, next(table.blocks(program.inputs))).values())).T

    def with_steps(self, *steps: Step) -> "Frame":
        return replace(self, steps=(*self.steps, *steps))

    def with_variables(
        self, sample: Sample, exprs: Mapping[str, Expr], *, held: bool = True, margin: float = 0.05
    ) -> "Frame":
        """Add variables, each centred on a round number and given the range that it has in the sample."""
        steps = []
        for (name, expr), values in zip(exprs.items(), self.values(sample, [*exprs.values()]).T, strict=True):
            centre = round(float(np.median(values)), 1)
            limits = replace(range_of(values - centre, margin), held=held)
            steps.append(Step(name, apply("-", expr, centre), limits))
        return replace(self.with_steps(*steps), variables=(*self.variables, *exprs))

    def with_ellipsoid(self, sample: Sample, variables: Sequence[Expr]) -> "Frame":
        """Add the step `distance`, whose range tests the variables together."""
        axes = axis_steps(self.values(sample, variables), variables)
        frame, squares = self.with_steps(*axes), squared_distance(axes)
        return frame.with_steps(Step("distance", squares, distance_range(frame.values(sample, [squares]))))


def range_of(values: FloatArray, margin: float = 0.05) -> Range:
    """The far edges lie beyond the bulk by about a quarter of its width, and at least by `margin`."""
    least, low, high, most = np.quantile(values, [0, BULK_SHARE, 1 - BULK_SHARE, 1])
    # The edges take in the rarest galaxies, but not wild measurements.
    reach = 0.15 * (high - low)
    # A small sample has not seen its population's tails, so it leaves more room.
    margin = max((0.25 + 80 / len(values)) * (high - low), margin)
    edges = np.array([max(least, low - reach), min(most, high + reach), low - margin, high + margin]) * 100
    return Range(*(np.where([True, False, True, False], np.floor(edges), np.ceil(edges)) / 100).tolist())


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
