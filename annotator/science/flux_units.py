"""What a column's unit says of its fluxes or magnitudes."""

import math
import re
import warnings
from functools import cache
from typing import Any

#: The AB magnitude of a unit flux, for the usual units. These need no import of astropy, which is slow.
ZEROPOINTS = {"nanomaggies": 22.5, "µJy": 23.9, "nJy": 31.4, "mJy": 16.4, "Jy": 8.9, "maggies": 0.0}
_MAGGIES = re.compile(r"(?i)(?<![a-z])(nano-?|n)?(maggy|maggies|mgy|mgys)(?![a-z])")
_INVERSE_SQUARE = re.compile(r"1 ?/ ?\(?(\w+?)\)?(?:\^|\*\*)?2|(\w+)(?:\^|\*\*)?[({]?-2[)}]?")


def unit_name(zeropoint: float) -> str | None:
    return next((name for name, known in ZEROPOINTS.items() if abs(known - zeropoint) < 1e-3), None)


def _parsed(unit: str) -> Any:
    from astropy import units

    # astropy's maggy is no flux density, so it is spelt out.
    text = _MAGGIES.sub(lambda match: f"({3630.780547701 * (1e-9 if match[1] else 1)!r} Jy)", unit)
    text = re.sub(
        r"(?i)(nano|micro|milli|)-?janskys?|(micro)Jy", lambda m: f"{m[1] or m[2] or ''}jansky".lower(), text
    )
    with warnings.catch_warnings(action="ignore"):
        for style in ("generic", "cds", "vounit"):
            found = units.Unit(text, format=style, parse_strict="silent")
            if not isinstance(found, units.UnrecognizedUnit):
                return found
    return None


@cache
def zeropoint_of(unit: str, *, inverse_variance: bool = False) -> float | None:
    """The AB magnitude of a flux of 1 in this unit. None if the unit is no flux density per frequency."""
    unit = unit.strip()
    if inverse_variance and (match := _INVERSE_SQUARE.fullmatch(unit)):
        return zeropoint_of(match[1] or match[2])
    if not unit or (not inverse_variance and unit in ZEROPOINTS):
        return ZEROPOINTS.get(unit)
    if not inverse_variance and (match := _MAGGIES.fullmatch(unit)):
        return ZEROPOINTS["nanomaggies" if match[1] else "maggies"]
    if magnitude_system(unit) or (found := _parsed(unit)) is None:
        return None
    try:
        return round(8.9 - 2.5 * math.log10((found**-0.5 if inverse_variance else found).to("Jy")), 9)
    except (ValueError, TypeError):
        return None


def magnitude_system(unit: str) -> str | None:
    """For a unit of magnitudes: "AB" unless it states another system, such as "Vega". Else None."""
    words = r"m?mag(?:nitude)?s?"
    match = re.fullmatch(
        rf"(?i){words}[ _]?(?:\((.+)\)|(AB|Vega|ST))?|(AB|Vega|ST)[ _-]?(?:{words})?", unit.strip()
    )
    system = match and (match[1] or match[2] or match[3] or "AB")
    return system and {"ab": "AB", "vega": "Vega"}.get(system.lower(), system)


@cache
def is_per_wavelength(unit: str) -> bool:
    found = _parsed(unit) if re.search("erg|W", unit) else None
    return found is not None and bool(found.is_equivalent("W / m3"))
