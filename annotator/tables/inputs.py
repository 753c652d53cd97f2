"""A request for the values of one column."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple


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
