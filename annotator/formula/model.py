"""A formula: what it needs, its steps, and what is known about it."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any

from annotator.errors import InputError
from annotator.formula.expression import FUNCTIONS, Expr, Op, check_types, is_condition, names
from annotator.formula.photometry import Photometry, check_bands
from annotator.formula.printer import render
from annotator.formula.quantity import REDSHIFT, Quantity
from annotator.formula.steps import Step, needed

MAX_STEPS = 2_000
#: The most steps that may each depend on the one before. Exporters follow such chains recursively.
MAX_CHAIN = 80
MAX_COMPONENTS = 30


@dataclass(frozen=True)
class Band:
    name: str
    #: Stands in for a non-detection and for anything fainter. None if the band was always detected.
    limit: float | None = None
    #: The median magnitude in training.
    median: float | None = None
    #: The median error in training. None if the formula was trained without errors.
    error: float | None = None
    #: The error that goes with `limit`.
    limit_error: float | None = None
    #: For asinh magnitudes, in units of the flux at magnitude zero. None for ordinary AB magnitudes.
    softening: float | None = None
    #: The formula can do without this band, if it has all the others. `has_B` is then 0, and `mag_B` and
    #: `err_B` are the medians.
    optional: bool = field(default=False, repr=False)


@dataclass(frozen=True)
class MassScale:
    """What a formula's masses, in log10 solar masses, assume. None is unknown."""

    h0: float | None = None
    omega_m: float | None = None
    imf: str | None = None
    #: The masses it was trained on.
    source: str | None = None

    def describe(self) -> str:
        h0, omega_m = (f"{value:g}" if value else "unknown" for value in (self.h0, self.omega_m))
        text = f"log10 solar masses; H0 {h0}, Omega_m {omega_m}, IMF {self.imf or 'unknown'}"
        return f"{text}; trained on {self.source}" if self.source else text


class _Delegated:
    """A method whose function lives in a later package, which is imported on first use."""

    def __init__(self, module: str, function: str) -> None:
        self._module, self._function = f"annotator.{module}", function

    def __get__(self, instance: object, owner: type) -> Any:
        return getattr(import_module(self._module), self._function).__get__(instance, owner)


@dataclass(frozen=True, kw_only=True, repr=False)
class Formula:
    """A closed formula for one quantity, such as redshift or log10 stellar mass.

    Its steps may use `mag_B` and `err_B` for each band B, `has_errors` (1, or 0 for a table without them)
    and each quantity that its own needs. With `redshift` comes `aperture`: the total magnitude less the
    aperture's. The steps named `value` and `error` are the result and its 68% half-width.
    """

    name: str
    quantity: Quantity
    form: str
    bands: tuple[Band, ...]
    reference: str
    steps: tuple[Step, ...]
    #: Further steps that become columns, named like z_phot_STEP, each with its description.
    outputs: Mapping[str, str] = field(default_factory=dict)
    #: The size K of its distribution: a mixture of logistic distributions in ln(1 + value), whose weights,
    #: centres and widths are the steps w1, mu1, s1 to wK, muK, sK. 0 for a formula without one.
    components: int = 0
    #: The uncertainty of the values that it was trained on, which `error` holds in quadrature.
    target_error: float = 0.0
    #: The value itself depends on the errors, so a table without them is refused.
    needs_errors: bool = False
    #: Bindings to try, in order, where the user gives none. Exports use the first.
    photometry: tuple[Photometry, ...] = ()
    redshift_column: str | None = None
    #: The 68% half-width of Δz / (1 + z) that the redshifts had in training, which `error` already holds.
    redshift_scatter: float = 0.0
    aperture: str | None = None
    dereddened: bool | None = None
    mass: MassScale | None = None
    #: The number of fitted numbers, errors and training range included.
    coefficients: int = 0
    #: Text for readers, by heading: population, credit, limits.
    about: Mapping[str, str] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)
    #: Scores on held-out rows.
    scores: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_bands(self.band_names)
        if self.reference not in self.band_names:
            raise InputError(f"the reference band {self.reference!r} is not among the bands.")
        if bool(self.quantity.h0_power) != (self.mass is not None):
            raise InputError("a mass formula, and no other, states its mass scale.")
        if not all(1e-20 < band.softening < 1 for band in self.bands if band.softening is not None):
            raise InputError("the softening of asinh magnitudes must lie between 1e-20 and 1.")
        if any(band.optional and (band.median is None or band.name == self.reference) for band in self.bands):
            raise InputError("an optional band needs its median, and cannot be the reference band.")
        if not 0 <= self.components <= MAX_COMPONENTS * self.quantity.relative:
            raise InputError(f"only a redshift has a distribution, of at most {MAX_COMPONENTS} components.")
        if len(self.steps) > MAX_STEPS:
            raise InputError(f"there are {len(self.steps):,} steps; the limit is {MAX_STEPS:,}.")
        self._check_steps()

    def _check_steps(self) -> None:
        known = {f"{prefix}_{band}" for band in self.band_names for prefix in ("mag", "err")}
        known |= {f"has_{band.name}" for band in self.bands if band.optional}
        known |= {"has_errors", *self.quantity.needs, *["aperture"] * self.uses_distance}
        conditions: set[str] = set()
        chains: dict[str, int] = {}
        for step in self.steps:
            if not re.fullmatch(r"[A-Za-z]\w{0,63}", step.name, re.ASCII) or step.name in FUNCTIONS:
                raise InputError(f"{step.name[:80]!r} cannot name a step.")
            if step.name in known:
                raise InputError(f"{step.name} is defined twice.")
            used = names(step.expr)
            if unknown := [name for name in used if name not in known]:
                raise InputError(
                    f"step {step.name} uses {unknown[0][:80]!r}, which is not defined before it."
                )
            check_types(step.expr, conditions)
            chains[step.name] = 1 + max((chains.get(name, 0) for name in used), default=0)
            if chains[step.name] > MAX_CHAIN:
                raise InputError(f"step {step.name} ends a chain of more than {MAX_CHAIN} steps, the limit.")
            known.add(step.name)
            if is_condition(step.expr, conditions):
                conditions.add(step.name)
            _check_range(step, step.name in conditions)
        if lacking := {"value", "error", *self.outputs, *self.mixture_steps} - (known - conditions):
            raise InputError(f"there is no step that gives a number named {min(lacking)}.")

    @property
    def band_names(self) -> tuple[str, ...]:
        return tuple(band.name for band in self.bands)

    @property
    def mixture_steps(self) -> list[str]:
        return [f"{stem}{k}" for k in range(1, self.components + 1) for stem in ("w", "mu", "s")]

    @property
    def axes(self) -> list[Step]:
        """Linear steps that each have mean 0 and variance 1 in training, and are uncorrelated there."""
        return [step for step in self.steps if re.fullmatch(r"axis\d+", step.name)]

    @property
    def uses_distance(self) -> bool:
        """Whether it turns magnitudes into luminosities, and so needs a redshift and the total light."""
        return REDSHIFT.name in self.quantity.needs

    @property
    def filters(self) -> str | None:
        return next((binding.filters for binding in self.photometry if binding.filters), None)

    @property
    def uses_errors(self) -> bool:
        wanted = {f"err_{band}" for band in self.band_names}
        return any(not wanted.isdisjoint(names(step.expr)) for step in self.steps)

    @cached_property
    def identity(self) -> str:
        """Twelve hexadecimal digits that change whenever the formula's numbers would."""
        steps = [(step.name, render(step.expr), step.range) for step in self.steps]
        parts = (self.quantity.name, self.bands, self.reference, self.redshift_scatter, steps)
        optional = "".join(f",{band.name}" for band in self.bands if band.optional)
        return hashlib.sha256((repr(parts) + optional).encode()).hexdigest()[:12]

    def equations(self) -> list[str]:
        """The steps that lead to the value, as text."""
        return [f"{step.name} = {render(step.expr)}" for step in needed(self.steps, ["value"])[0]]

    def describe_magnitudes(self) -> str:
        system = "asinh" if any(band.softening for band in self.bands) else "ordinary"
        dust = {True: "dereddened", False: "not dereddened", None: "as in the training table"}[
            self.dereddened
        ]
        words = [f"{system} AB magnitudes in {', '.join(self.band_names)}", dust, self.aperture]
        return "; ".join(filter(None, words))

    def describe_ranges(self) -> list[str]:
        """The faint limits, and where each step lay in training, as text."""
        lines = [f"{band.name} limit {band.limit:g}" for band in self.bands if band.limit is not None]
        for step in self.steps:
            if step.range is not None:
                expr, centre = uncentred(step.expr)
                text = render(expr) if len(names(expr)) <= 3 and step.name != "value" else None
                text, centre = (
                    (text, centre)
                    if text
                    else (self.quantity.name if step.name == "value" else step.name, 0.0)
                )
                low, high = step.range.low, step.range.high
                lower = "" if low is None else f"{low + centre:.6g} <= "
                lines.append(f"{lower}{text}" + ("" if high is None else f" <= {high + centre:.6g}"))
        return lines

    def __repr__(self) -> str:
        return f"<Formula {self.name}: {self.quantity.name}, {self.form}, bands {','.join(self.band_names)}>"

    predict = _Delegated("catalogue.annotate", "predict")
    pdf = _Delegated("catalogue.annotate", "pdf")
    to_sympy = _Delegated("formula.symbolic", "to_sympy")
    export = _Delegated("export.targets", "export")
    save = _Delegated("formula.file", "save")
    _repr_latex_ = _Delegated("export.latex.document", "notebook")


def cautions(formulas: Iterable[Formula]) -> list[str]:
    """What must be said wherever these formulas are used."""
    return [
        f"{formula.name}: {formula.about['caution']}" for formula in formulas if "caution" in formula.about
    ]


def uncentred(expr: Expr) -> tuple[Expr, float]:
    """For `g - r - 1.6`, the expression `g - r` and the centre 1.6."""
    match expr:
        case Op("+" | "-" as sign, (rest, float() as number)):
            return rest, number if sign == "-" else -number
    return expr, 0.0


def _check_range(step: Step, is_test: bool) -> None:
    if step.range is not None:
        edges = [step.range.far_low, step.range.low, step.range.high, step.range.far_high]
        given = [edge for edge in edges if edge is not None]
        if is_test or given != sorted(given):
            raise InputError(f"the range of step {step.name} is not in order, or the step is no number.")
