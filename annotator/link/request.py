"""What the user asks of formulas, and the order in which they run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any

from annotator.errors import InputError
from annotator.formula.file import Formulas, load
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formula.quantity import MASS, REDSHIFT
from annotator.options import Options

MOST_COLUMNS = 20


@dataclass(frozen=True, kw_only=True)
class Request(Options):
    photometry: Photometry | None = None
    redshift: str | None = None
    redshift_err: str | None = None
    where: str | None = None
    prefix: str = ""
    #: Add z_phot_err_phot: the magnitude errors alone, propagated (Hogan et al. 2015, eq. 7).
    propagated_error: bool = False
    #: Convert masses to this IMF and Hubble constant.
    imf: str | None = None
    h0: float | None = None
    #: Columns from the redshift's distribution. A probability is for "LOW:HIGH" or (low, high).
    probability: Sequence[Any] | None = None
    outlier_probability: bool = False
    quantiles: Sequence[float] | None = None
    pdf: bool = False

    @property
    def wants_distribution(self) -> bool:
        return bool(self.probability or self.outlier_probability or self.quantiles or self.pdf)

    @property
    def ranges(self) -> list[tuple[float | None, float | None]]:
        """The redshift range of each probability. None is an open end."""
        items = self.probability or ()
        is_one = len(items) == 2 and all(isinstance(item, Real | None) for item in items)
        return [*map(_range, [items] if is_one else items)]

    def check(self, formulas: Sequence[Formula]) -> None:
        """Refuse options that none of these formulas could obey."""
        quantities = {formula.quantity for formula in formulas}
        if not re.fullmatch(r"([A-Za-z]\w{0,39})?", self.prefix, re.ASCII):
            raise InputError(
                f"--prefix {self.prefix!r} must be a letter, then up to 39 letters, digits or _."
            )
        if MASS not in quantities and (self.imf or self.h0 is not None):
            raise InputError("--imf and --h0 apply to a mass formula, and none was given.")
        if self.redshift and not any(formula.uses_distance for formula in formulas):
            raise InputError("--redshift applies to a mass formula, or a property's that uses one: add it.")
        if self.redshift_err and not self.redshift:
            raise InputError("--redshift-err goes with --redshift: name both columns.")
        if self.propagated_error and REDSHIFT not in quantities:
            raise InputError("--propagated-error applies to a redshift formula, and none was given.")
        if self.wants_distribution and REDSHIFT not in quantities:
            raise InputError("only a redshift formula has a distribution, and none was given.")
        if not all(1e-6 <= level <= 1 - 1e-6 for level in self.quantiles or ()):
            raise InputError("--quantiles takes probabilities between 0 and 1, such as 0.16,0.84.")
        if max(len(self.ranges), len(self.quantiles or ())) > MOST_COLUMNS:
            raise InputError(
                f"--probability and --quantiles each give up to {MOST_COLUMNS} columns: use --pdf."
            )


def _range(item: Any) -> tuple[float | None, float | None]:
    try:
        ends = item.split(":") if isinstance(item, str) else item
        low, high = (None if end in ("", None) or abs(float(end)) > 1e30 else float(end) for end in ends)
        if (low, high) != (None, None) and -1 < (-0.5 if low is None else low) < (
            1e30 if high is None else high
        ):
            return low, high
    except (TypeError, ValueError):
        pass
    raise InputError(f"--probability {item} is no range of redshifts: write it like 0.2:0.4, 0.35: or :0.1.")


def load_all(sources: Formulas) -> tuple[Formula, ...]:
    """The formulas, each after those that give what it needs. Those for one quantity keep their order."""
    formulas = [
        *map(load, [sources] if isinstance(sources, str) or not isinstance(sources, Sequence) else sources)
    ]
    if not formulas:
        raise InputError("there is no formula to apply: give one or more.")
    needs: dict[str, dict[str, None]] = {}
    for formula in formulas:
        needs.setdefault(formula.quantity.name, {}).update(dict.fromkeys(formula.quantity.needs))
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise InputError(f"the formulas for {' and '.join(error.args[1][1:])} need each other.") from None
    return tuple(sorted(formulas, key=lambda formula: order.index(formula.quantity.name)))
