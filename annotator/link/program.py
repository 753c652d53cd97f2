"""A program: formulas bound to columns, with their limits and flags, ready to run or to print."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntFlag
from functools import cached_property
from typing import Literal

from annotator import __version__
from annotator.formula.expression import Expr, is_condition
from annotator.formula.model import Formula, MassScale, cautions
from annotator.formula.photometry import Photometry
from annotator.formula.steps import Step, needed
from annotator.tables.inputs import Input
from annotator.tables.provenance import Provenance


class Flag(IntFlag):
    MISSING = 1
    AT_LIMIT = 2
    AT_EDGE = 4
    OUTSIDE = 8
    UNSELECTED = 16
    USED_Z_PHOT = 32
    WITHOUT_BAND = 64


#: Rows with any of these get NaN.
NO_VALUE = Flag.MISSING | Flag.OUTSIDE | Flag.UNSELECTED
FLAG_MEANINGS = {
    Flag.MISSING: "an input is missing",
    Flag.AT_LIMIT: "a band is undetected, and its limit stands in",
    Flag.AT_EDGE: "a little outside the training range, or an error is unusable",
    Flag.OUTSIDE: "far outside the training range",
    Flag.UNSELECTED: "not a galaxy, or not selected",
    Flag.USED_Z_PHOT: "z_phot filled a gap in the redshift column",
    Flag.WITHOUT_BAND: "the value does without a missing band",
}


@dataclass(frozen=True)
class Output:
    """A new column: `value` where the condition `valid` holds, and NaN or NULL elsewhere."""

    name: str
    value: Expr
    valid: Expr = True
    dtype: Literal["float64", "float32", "int16"] = "float64"
    description: str = ""
    #: The name of the quantity that it tells of, and what it tells: "value", "error", "flag" and so on.
    quantity: str = ""
    role: str = ""

    @property
    def is_integer(self) -> bool:
        return self.dtype == "int16"


@dataclass(frozen=True)
class Probes:
    """Expressions of a program's steps that tell how one formula fares on a table."""

    selected: Expr
    #: Why a row may get no value, each with the condition that it does not apply.
    reasons: Mapping[str, Expr]
    #: The formula's axes, and the condition that a row's can be compared with those in training.
    axes: Sequence[Expr]
    comparable: Expr


@dataclass(frozen=True)
class Program:
    """Steps from inputs to outputs.

    An input may be null, NaN or huge, so it is only used inside `select(finite(x), x, ...)`, or in a
    comparison beside `finite(x)`. Every step is finite and inside its functions' domains on every row.
    """

    inputs: tuple[Input, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]
    formulas: tuple[Formula, ...] = ()
    #: The binding of each formula.
    photometry: tuple[Photometry, ...] = ()
    #: The user's condition, which is also part of the flags, and its text.
    where: Expr = True
    where_text: str | None = None
    #: The scale of the masses that come out.
    mass: MassScale | None = None
    #: What the user should know of the bindings.
    notes: tuple[str, ...] = ()
    #: The user gave a zero point, which may be a mistake.
    stated_zeropoint: bool = False
    probes: tuple[Probes, ...] = ()

    @cached_property
    def conditions(self) -> frozenset[str]:
        """The names of the inputs and steps that are true or false."""
        found = {item.name for item in self.inputs if item.test}
        for step in self.steps:
            if is_condition(step.expr, found):
                found.add(step.name)
        return frozenset(found)

    def output(self, formula: Formula, role: str) -> Output | None:
        """The column with this role among those of a formula's quantity."""
        return next((o for o in self.outputs if (o.quantity, o.role) == (formula.quantity.name, role)), None)

    def giving(self, outputs: tuple[Output, ...]) -> "Program":
        """The same program with only the steps and inputs that these outputs need."""
        results = [self.where, *(part for output in outputs for part in (output.value, output.valid))]
        steps, used = needed(self.steps, results)
        inputs = tuple(item for item in self.inputs if item.name in used)
        return replace(self, inputs=inputs, steps=steps, outputs=outputs)

    @cached_property
    def columns_read(self) -> list[str]:
        """The columns that are read, a line for each kind."""
        groups: dict[str, list[str]] = {}
        for item in self.inputs:
            entry = f"{item.band}={item.label}" if item.band else item.label
            groups.setdefault(replace(item, band=None).role, []).append(entry)
        lines = [f"{role}: {', '.join(dict.fromkeys(entries))}" for role, entries in groups.items()]
        if any(
            f.uses_errors and not p.has_errors for f, p in zip(self.formulas, self.photometry, strict=False)
        ):
            lines.append("no error columns: the error estimates do without them")
        return lines

    @cached_property
    def introduction(self) -> list[str]:
        """The survey and the formulas, and what must be said wherever these are used."""
        surveys = [
            f"Survey: {name}" for name in {binding.survey: None for binding in self.photometry} if name
        ]
        return [*surveys, f"Formulas: {', '.join(f.name for f in self.formulas)}", *cautions(self.formulas)]

    @cached_property
    def provenance(self) -> Provenance:
        values: dict[str, str | float] = {"ANNOTATE": f"galaxy-annotator {__version__}"}
        for letter in dict.fromkeys(formula.quantity.letter for formula in self.formulas):
            own = [formula for formula in self.formulas if formula.quantity.letter == letter]
            values[f"{letter}FORMULA"] = ",".join(formula.name for formula in own)
            values[f"{letter}FORMID"] = ",".join(formula.identity for formula in own)
        if scale := self.mass:
            stated = {"H0": scale.h0, "OM": scale.omega_m, "IMF": scale.imf, "SRC": scale.source}
            values |= {f"MSTAR{key}": value or "unknown" for key, value in stated.items()}
        for item in (item for item in self.inputs if item.kind == "redshift"):
            values["MSTARZ" if self.mass else "PFORMZ"] = item.label
        if self.where_text:
            values["ANNWHERE"] = self.where_text
        bits = [f"flag bit {int(flag)}: {meaning}" for flag, meaning in FLAG_MEANINGS.items()]
        notes = [*cautions(self.formulas), *self.columns_read, *bits]
        return Provenance(values, [output.name for output in self.outputs], notes)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for programs that compute the same numbers from inputs in the same order."""
        inputs = [(item.name, item.test is None) for item in self.inputs]
        return hashlib.sha256(repr((inputs, self.steps, self.outputs)).encode()).hexdigest()
