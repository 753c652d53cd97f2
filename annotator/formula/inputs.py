"""The columns that a program reads."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from annotator.errors import InputError
from annotator.formula.expression import Expr
from annotator.formula.steps import Builder


class Test(NamedTuple):
    """An exact comparison with a value that no double stands for: text, a logical or a 64-bit integer."""

    operator: str
    value: str | bool | int


@dataclass(frozen=True)
class Input:
    """A column, or an element of a vector column, under the name by which steps know it.

    It is a number, which may be null, NaN or huge; or with a `test`, a condition that is false for null.
    `kind` is the photometry option that named it, "redshift", "redshift_err", "target" and the like,
    or "condition" for a column that only selects rows.
    """

    column: str
    index: int | None = None
    test: Test | None = None
    kind: str = "condition"
    band: str | None = None
    name: str = ""

    @property
    def label(self) -> str:
        return self.column if self.index is None else f"{self.column}[{self.index}]"

    @property
    def role(self) -> str:
        words = _ROLES.get(self.kind, self.kind)
        return f"{self.band}-band {words}" if self.band else words

    def split_index(self) -> "Input":
        """Read a trailing `[2]` in the column's name as an index."""
        match = re.fullmatch(r"(.+)\[(\d{1,9})\]", self.column)
        return replace(self, column=match[1], index=int(match[2])) if match else self


_ROLES = {
    "mag": "magnitude",
    "mag_err": "magnitude error",
    "flux_err": "flux error",
    "flux_ivar": "inverse variance",
    "ebv": "E(B-V)",
    "total_mag": "total magnitude",
    "total_flux": "total flux",
    "redshift_err": "redshift error",
}

#: Finds the column that an input asks for, or raises InputError.
Resolver = Callable[[Input], Input]


class Linker(Builder):
    """A builder whose steps may read columns."""

    def __init__(self, resolve: Resolver = Input.split_index) -> None:
        super().__init__()
        self._resolve = resolve
        self._inputs: dict[tuple[str, Test | None], Input] = {}
        self._bands: dict[str, Input] = {}

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(self._inputs.values())

    def next_formula(self) -> None:
        """Two formulas may know one column as different bands; one formula may not."""
        self._bands = {}

    def read(self, wanted: Input) -> str:
        found = self._resolve(wanted)
        key = (found.label, found.test)
        if key not in self._inputs:
            self._inputs[key] = replace(found, name=self.reserve(found.label))
        known = self._inputs[key]
        if found.kind == "condition":
            return known.name
        if known.kind == "condition":
            known = self._inputs[key] = replace(found, name=known.name)
        same_formula = self._bands.setdefault(found.label, found)
        # A band's own column may be named as its total light.
        same_kind = known.kind.removeprefix("total_") == found.kind.removeprefix("total_")
        if not same_kind or same_formula.band != found.band:
            other = same_formula if same_kind else known
            raise InputError(
                f"column {found.label} would be both the {other.role} and the {found.role}: "
                "name a different column for each."
            )
        return known.name

    def number(self, column: str, kind: str, band: str | None = None, *, otherwise: float) -> Expr:
        """A column's value, with `otherwise` for null, NaN and infinity. All later steps are finite."""
        name = self.read(Input(column, kind=kind, band=band))
        hint = f"{kind}_{band}_in" if band else f"{kind}_in"
        return self.let(hint, "select(finite(x), x, otherwise)", x=name, otherwise=otherwise)
