"""The unit that an export expects of each column, since it sees no table."""

from typing import NamedTuple

from annotator.formula.photometry import Photometry
from annotator.link.program import Program
from annotator.science.flux_units import unit_name
from annotator.tables.inputs import Input

_FLUXES = {
    "nanomaggies": "n(ano)?m(ag)?g(y|ies)s?",
    "maggies": "m(ag)?g(y|ies)s?",
    "µJy": "(u|micro)(jy|janskys?)",
    "nJy": "n(ano)?(jy|janskys?)",
    "mJy": "m(illi)?(jy|janskys?)",
    "Jy": "jy|janskys?",
}
#: Units that leave the zero point open.
_COUNTS = "(counts?|ct|adu|dn)s?"


class Unit(NamedTuple):
    name: str
    #: A regular expression for the ways of writing it, in lower case and without punctuation.
    spellings: str


def expected_units(program: Program) -> dict[Input, Unit]:
    found = {}
    for formula, binding in zip(program.formulas, program.photometry, strict=True):
        bands = {*formula.band_names, binding.total_band}
        for item in program.inputs:
            if item not in found and item.band in bands and (unit := _unit(item, binding)):
                found[item] = unit
    return found


def _unit(item: Input, binding: Photometry) -> Unit | None:
    if not item.band or not (item.kind == binding.light or getattr(binding, item.kind)):
        return None
    if "flux" in item.kind and binding.zeropoint is not None:
        name = unit_name(binding.zeropoint)
        spellings = f"{_FLUXES[name]}|{_COUNTS}" if name else _COUNTS
        name = f"{name.replace('µ', 'u') if name else 'counts'} (zero point {binding.zeropoint:g})"
        if item.kind == "flux_ivar":
            return Unit(f"inverse square {name}", f"1?({spellings})2")
        return Unit(name, spellings)
    if item.kind in ("mag", "total_mag"):
        system = "Vega" if binding.offset(item.band) else "AB"
        return Unit(f"{system} magnitudes", f"({system.lower()})?(mag(nitude)?s?)?({system.lower()})?")
    if item.kind in ("mag_err", "extinction"):
        return Unit("magnitudes", "(ab|vega)?(mag(nitude)?s?)?(ab|vega)?")
    return None


def describe_units(program: Program) -> list[str]:
    """A line for each unit, with the kinds of column that must be in it."""
    kinds: dict[str, dict[str, None]] = {}
    for item, unit in expected_units(program).items():
        kinds.setdefault(unit.name, {})[item.role.removeprefix(f"{item.band}-band ")] = None
    return [f"{', '.join(roles)}: {name}" for name, roles in kinds.items()]
