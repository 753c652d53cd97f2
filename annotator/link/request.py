"""What the user asks of formulas, and the order in which they run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from annotator.errors import InputError
from annotator.formula.file import Formulas, load
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formula.quantity import MASS, REDSHIFT
from annotator.options import Options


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
