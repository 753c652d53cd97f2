"""What all forms share: the bands' limits, the centred variables and the training range."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import pairwise

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.catalogue.reading import Reader
from annotator.errors import InputError
from annotator.formula.expression import Expr, apply, parse, walk
from annotator.formula.model import Band, Formula, MassScale, uncentred
from annotator.formula.quantity import Quantity
from annotator.formula.steps import Range, Step
from annotator.link.estimate import Estimate, add_steps, read_bands
from annotator.link.program import Flag
from annotator.options import Progress, no_progress
from annotator.science.magnitudes import FAINTEST
from annotator.tables.memory import MemoryTable
from annotator.training.ellipsoid import axis_steps, distance_range, squared_distance
from annotator.training.options import TrainOptions
from annotator.training.rounding import significant
from annotator.training.sample import Sample
from annotator.training.short import plain_variables
from annotator.training.thin import depth_step

#: The share of training rows beyond each end of a variable's bulk.
BULK_SHARE = 0.0005
#: A formula holds at most so many fitted numbers, those of its training range included.
MOST_NUMBERS = 2_500
#: Without a redshift, a galaxy gets no value if it is this many magnitudes fainter than the training range.
FAINT_MARGIN = 0.5
#: That margin grows by this share of the magnitudes over which the sample thins out.
TAPER_MARGIN = 0.15


@dataclass(frozen=True)
class Frame:
    """The start of a formula. A form is a function of `variables`, which `steps` define."""

    bands: tuple[Band, ...]
    reference: str
    quantity: Quantity
    scale: MassScale | None = None
    steps: tuple[Step, ...] = ()
    variables: tuple[str, ...] = ()
    #: The variables include the bands' errors.
    needs_errors: bool = False
    #: The user's limit on the coefficients of the value and its error.
    cap: int | None = None
    #: Keep the formula short even when each step is written out at every use, as Rubin's SQL needs.
    compact: bool = False
    #: The most coefficients of a value that is meant for print.
    short: int | None = None
    progress: Progress = no_progress

    @property
    def centres(self) -> list[float]:
        """What was subtracted from each variable."""
        return [uncentred(step.expr)[1] for step in self.steps if step.name in self.variables]

    @property
    def optional(self) -> list[str]:
        """The bands that may be missing. The variables end with an indicator for each."""
        return [band.name for band in self.bands if band.optional]

    def limited(self, options: TrainOptions) -> "Frame":
        frame = replace(
            self, cap=options.max_coefficients, compact=options.compact, progress=options.progress
        )
        if options.short:
            return replace(frame, short=options.short, steps=plain_variables(self.steps, self.variables))
        return frame

    @property
    def numbers(self) -> int:
        """How many numbers the limits, the distance modulus and the training range take."""
        own = self.steps[: [step.name for step in self.steps].index("distance") + 1]
        items = [item for step in own for item in walk(step.expr)]
        items += [
            item for part in (*self.bands, *(step.range for step in own)) if part for item in astuple(part)
        ]
        # The value and the two kinds of error have two limits each. Widening and the target's error take 5.
        return sum(isinstance(item, float) for item in items) + 11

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
            quantity=self.quantity,
            form=form,
            bands=self.bands,
            reference=self.reference,
            steps=(*steps, *blanks),
            needs_errors=self.needs_errors,
            mass=self.scale,
        )

    def values(self, sample: Sample, exprs: Sequence[Expr]) -> FloatArray:
        """A column for each expression of the frame's names, just as annotating would compute it."""
        probes = [Step(f"probe{place}", expr) for place, expr in enumerate(exprs)]
        reader, estimate = self._linked(sample, probes)
        for probe in probes:
            reader.add(probe.name, estimate.values[probe.name])
        return np.array(list(reader.whole().values())).T

    def unflagged(self, sample: Sample, *flags: Flag) -> list[Array]:
        """For each flag, the rows that the frame's range does not give it."""
        reader, estimate = self._linked(sample, [])
        for flag in flags:
            reader.add(f"clear{flag:d}", apply("select", estimate.holds(flag), 1.0, 0.0))
        return [clear > 0 for clear in reader.whole().values()]

    def _linked(self, sample: Sample, steps: Sequence[Step]) -> tuple[Reader, Estimate]:
        formula, reader = self.formula(steps), Reader(MemoryTable(sample.columns))
        estimate = read_bands(reader.linker, formula, sample.own_photometry, errors=True)
        for name in self.quantity.needs:
            estimate.values[name] = reader.linker.number(name, name, otherwise=0.0)
        add_steps(reader.linker, estimate, formula, "fit")
        return reader, estimate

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


def start_frame(
    sample: Sample, quantity: Quantity, scale: MassScale | None = None, bands: Sequence[str] | None = None
) -> Frame:
    return Frame(
        tuple(_band(sample, name) for name in bands or sample.bands), sample.reference, quantity, scale
    )


def observed_frame(sample: Sample, quantity: Quantity, *, error_features: bool = False) -> Frame:
    """The reference magnitude and the adjacent colours."""
    if error_features and not sample.photometry.has_errors:
        raise InputError("--error-features needs the bands' errors: add --mag-err or --flux-err.")
    variables = {f"m_{sample.reference}": f"mag_{sample.reference}", **colours(sample.bands)}
    frame = replace(start_frame(sample, quantity), needs_errors=error_features)
    frame = frame.with_variables(sample, variables | (log_errors(sample.bands) if error_features else {}))
    # Most of a catalogue lies just beyond a spectroscopic sample's end. One that tapers gets more room.
    (brightness, *others), depth = (
        frame.steps,
        depth_step(sample.reference, sample[f"mag_{sample.reference}"]),
    )
    limits = brightness.range
    assert limits is not None and limits.high is not None and limits.far_high is not None
    taper = max(limits.high + frame.centres[0] - uncentred(depth.expr)[1], 0)
    far_high = min(limits.far_high, round(limits.high + FAINT_MARGIN + TAPER_MARGIN * taper, 2))
    brightness = replace(brightness, range=replace(limits, far_high=far_high))
    frame = replace(frame, steps=(brightness, *others, depth))
    return frame.with_ellipsoid(sample, frame.variables)


def _band(sample: Sample, name: str) -> Band:
    magnitudes = sample[f"mag_{name}"]
    detected = magnitudes < FAINTEST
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
