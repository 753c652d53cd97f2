"""Steps from a table's columns to dereddened magnitudes in a formula's own system."""

import math
from dataclasses import dataclass, replace

from annotator.errors import InputError
from annotator.formula.expression import LARGEST, TINY, Expr, apply
from annotator.formula.photometry import Photometry
from annotator.formula.steps import fill
from annotator.link.condition import condition
from annotator.link.linker import Linker
from annotator.science.magnitudes import FAINTEST, POGSON, UNDETECTED
from annotator.tables.inputs import Input

_NO_FLUX = -9999.0
#: A flux that is negative by more than so many times its error is a sentinel.
_MOST_NEGATIVE = 10.0


@dataclass(frozen=True)
class Measurement:
    """One band of one row. `value` and `error` are always finite, but need the conditions to hold."""

    value: Expr
    present: Expr
    detected: Expr
    error: Expr = 0.0
    error_known: Expr = False


def measure(
    linker: Linker, photometry: Photometry, band: str, softening: float | None, *, errors: bool
) -> Measurement:
    """A band's dereddened magnitude: asinh with the given softening, or else ordinary."""
    found = _in_aperture(linker, photometry, band, softening, errors)
    if not photometry.scale_to_total:
        return found
    part = _in_aperture(linker, photometry, photometry.scaling_band(), None, False)
    whole = measure_total(linker, photometry, photometry.scaling_band(), None)
    known = linker.add("has_total", apply("and", part.present, whole.present, part.detected, whole.detected))
    shift = linker.add("to_total", apply("-", whole.value, part.value))
    value = linker.add(f"total_{band}", apply("+", found.value, shift))
    return replace(found, value=value, present=apply("and", found.present, known))


def _in_aperture(
    linker: Linker, photometry: Photometry, band: str, softening: float | None, errors: bool
) -> Measurement:
    if photometry.flux:
        flux = _read_flux(linker, photometry, band, "flux")
        found = _flux_to_magnitude(linker, flux, band, _zeropoint(photometry, band), softening)
    else:
        found = _read_magnitude(linker, photometry, band, "mag", errors)
        found = _change_system(linker, found, photometry, band, softening)
    if photometry.observed:
        observed = condition(linker, photometry.expand(photometry.observed, band))
        found = replace(found, present=apply("and", found.present, observed))
    return _deredden(linker, found, photometry, band)


def measure_total(linker: Linker, photometry: Photometry, band: str, softening: float | None) -> Measurement:
    """A band's total light, dereddened like the light in its aperture."""
    if photometry.total_flux:
        flux = _read_flux(linker, photometry, band, "total_flux")
        found = _flux_to_magnitude(linker, flux, "total", _zeropoint(photometry, band), softening)
    else:
        found = _read_magnitude(linker, photometry, band, "total_mag", False)
    if photometry.total_extinction and photometry.dereddened:
        photometry = replace(photometry, extinction=photometry.total_extinction)
    return _deredden(linker, found, photometry, band)


def _zeropoint(photometry: Photometry, band: str) -> float:
    if photometry.zeropoint is None:
        raise InputError(
            "fluxes need --zeropoint, unless the table states their unit: "
            "22.5 for nanomaggies, 23.9 for µJy, 31.4 for nJy."
        )
    return photometry.zeropoint + photometry.offset(band)


def _factor(photometry: Photometry, kind: str, band: str) -> float:
    return float(photometry.factors.get(photometry.column(kind, band).lower(), 1.0))


def _read(linker: Linker, photometry: Photometry, kind: str, band: str, otherwise: float) -> Expr:
    factor = _factor(photometry, kind, band)
    return apply(
        "*", factor, linker.number(photometry.column(kind, band), kind, band, otherwise=otherwise / factor)
    )


def _is_marked(linker: Linker, photometry: Photometry, kind: str, band: str) -> Expr:
    """Whether the column holds the user's own mark for a non-detection."""
    if photometry.undetected is None:
        return False
    x, mark = (
        linker.read(Input(photometry.column(kind, band), kind=kind, band=band)),
        float(photometry.undetected),
    )
    # A mark such as 29.9 may have been stored in single precision.
    near = "select(finite(x), 0, 1) > 0" if not abs(mark) < LARGEST else "finite(x) and low <= x <= high"
    return linker.let(f"marked_{band}", near, x=x, low=mark - 2e-7 * abs(mark), high=mark + 2e-7 * abs(mark))


def _read_magnitude(
    linker: Linker, photometry: Photometry, band: str, kind: str, errors: bool
) -> Measurement:
    column = photometry.column(kind, band)
    # Negated, because NaN is the largest number to some databases, and it is no non-detection.
    x = linker.read(Input(column, kind=kind, band=band))
    otherwise = fill("select(-x < -largest, undetected, 0)", x=x, largest=LARGEST, undetected=1e6)
    value = apply(
        "*", _factor(photometry, kind, band), linker.number(column, kind, band, otherwise=otherwise)
    )
    value = linker.add(
        f"light_{band}", apply("select", _is_marked(linker, photometry, kind, band), UNDETECTED, value)
    )
    detected = linker.add(f"detected_{band}", apply("<", value, FAINTEST))
    error = _read(linker, photometry, "mag_err", band, 0.0) if errors and photometry.mag_err else 0.0
    known = linker.add(f"has_err_{band}", apply(">", error, TINY))
    ab = linker.add(f"ab_{band}", apply("+", value, photometry.offset(band)))
    return Measurement(ab, apply(">", value, 0.0), detected, error, known)


def _read_flux(linker: Linker, photometry: Photometry, band: str, kind: str) -> Measurement:
    stored = linker.number(photometry.column(kind, band), kind, band, otherwise=_NO_FLUX)
    present = fill("x != -99 and x != -999 and x != -9999", x=stored)
    value = linker.add(f"flux_{band}", apply("*", _factor(photometry, kind, band), stored))
    error: Expr = 0.0
    known: Expr = False
    if photometry.flux_ivar and kind == "flux":
        # A null inverse variance says nothing of the flux, only that its error is unknown.
        ivar = _read(linker, photometry, "flux_ivar", band, TINY / 10)
        present = apply("and", present, apply(">", ivar, 0.0))
        known = linker.add(f"has_err_{band}", apply(">", ivar, TINY))
        error = linker.let(f"flux_err_{band}", "1 / sqrt(select(known, ivar, 1))", known=known, ivar=ivar)
        present = apply(
            "and",
            present,
            fill("ivar <= tiny or f >= k * e", ivar=ivar, tiny=TINY, f=value, k=-_MOST_NEGATIVE, e=error),
        )
    elif photometry.flux_err and kind == "flux":
        error = _read(linker, photometry, "flux_err", band, 0.0)
        known = linker.add(f"has_err_{band}", apply(">", error, TINY))
        present = apply(
            "and",
            present,
            fill("e >= 0 and (e <= tiny or f >= k * e)", tiny=TINY, f=value, k=-_MOST_NEGATIVE, e=error),
        )
    if (marked := _is_marked(linker, photometry, kind, band)) is False:
        return Measurement(value, present, True, error, known)
    return Measurement(
        value, apply("or", present, marked), fill("select(m, 0, 1) > 0", m=marked), error, known
    )


def _flux_to_magnitude(
    linker: Linker, flux: Measurement, band: str, zeropoint: float, softening: float | None
) -> Measurement:
    if softening is None:
        detected = linker.add(f"detected_{band}", apply("and", flux.detected, apply(">", flux.value, TINY)))
        size = linker.let(f"light_{band}", "select(detected, f, 1)", detected=detected, f=flux.value)
        value = fill("zeropoint - 2.5 * log10(f)", zeropoint=float(zeropoint), f=size)
        error = fill("k * e / f", k=POGSON, e=flux.error, f=size)
    else:
        # Lupton, Gunn & Szalay (1999): m = -POGSON * (asinh(x) + ln b), defined for negative fluxes too.
        detected = flux.detected
        scale = 10 ** (-0.4 * zeropoint) / (2 * softening)
        size = linker.let(f"light_{band}", "scale * (abs(f) + tiny)", scale=scale, f=flux.value, tiny=TINY)
        root = linker.let(f"root_{band}", "sqrt(x * x + 1)", x=size)
        value = fill(
            "zero - select(f < 0, -2.5, 2.5) * log10(x + root)",
            zero=-2.5 * math.log10(softening),
            f=flux.value,
            x=size,
            root=root,
        )
        error = fill("k * e / root", k=POGSON * scale, e=flux.error, root=root)
    return replace(flux, value=linker.add(f"observed_{band}", value), detected=detected, error=error)


def _change_system(
    linker: Linker, found: Measurement, photometry: Photometry, band: str, softening: float | None
) -> Measurement:
    """Convert a preset's magnitudes by way of the flux. Those named by hand are taken as they are."""
    own = photometry.number("softening", band) if photometry.softening else None
    if own == softening or not (photometry.survey or own):
        return found
    plain = linker.let(
        f"plain_{band}", "exp(k * clamp(m, 0, faint))", k=-1 / POGSON, m=found.value, faint=FAINTEST
    )
    spread = apply("/", (own or 0.0) ** 2, plain)
    flux = linker.add(f"flux_{band}", apply("-", plain, spread))
    error = fill("k * e * (plain + spread)", k=1 / POGSON, e=found.error, plain=plain, spread=spread)
    return _flux_to_magnitude(linker, replace(found, value=flux, error=error), band, 0.0, softening)


def _deredden(linker: Linker, found: Measurement, photometry: Photometry, band: str) -> Measurement:
    if photometry.transmission:
        part = _read(linker, photometry, "transmission", band, 0.0)
        known = apply(">", part, TINY)
        extinction = fill("-2.5 * log10(select(known, part, 1))", known=known, part=part)
    elif photometry.extinction or photometry.ebv:
        if photometry.ebv:
            given = linker.number(photometry.ebv, "ebv", otherwise=-99.0)
            extinction = apply("*", photometry.number("ebv_coefficients", band), given)
        else:
            extinction = given = _read(linker, photometry, "extinction", band, -99.0)
        known = fill("-1 < x < 90", x=given)
    else:
        return found
    value = linker.add(f"dered_{band}", apply("-", found.value, extinction))
    return replace(found, value=value, present=apply("and", found.present, known))
