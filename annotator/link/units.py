"""Believing the units that a table states."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from annotator.errors import InputError
from annotator.formula.photometry import PATTERNS, Photometry
from annotator.options import option
from annotator.science.flux_units import is_per_wavelength, magnitude_system, zeropoint_of
from annotator.tables.columns import Schema
from annotator.tables.inputs import Input

_FLUXES = ("flux", "total_flux", "flux_err", "flux_ivar")
#: Zero points that differ by less than this, as 8.9 and 8.90006 do, are one.
_SAME = 0.005


def _units(
    photometry: Photometry, bands: Sequence[str], schema: Schema
) -> Iterator[tuple[str, str, str, str]]:
    """The kind, band, column and unit of each column that the table has."""
    for kind in (*PATTERNS, "total_mag", "total_flux"):
        if getattr(photometry, kind) or kind == photometry.light:
            for band in [photometry.scaling_band(bands)] if kind.startswith("total") else bands:
                if schema.has(column := photometry.column(kind, band)):
                    found = schema.resolve(Input(column, kind=kind, band=band)).column
                    yield kind, band, column, schema.find(found, kind).unit.strip()


def with_units(photometry: Photometry, bands: Sequence[str], schema: Schema, *, stated: bool) -> Photometry:
    """The binding in the table's own units. If the user has `stated` a zero point, it must agree."""
    zeropoint, factors = None, dict(photometry.factors)
    of_band: dict[str, float] = {}
    for kind, band, column, unit in _units(photometry, bands, schema):
        says = f"column {column} of {schema.label} is in {unit}"
        if kind in _FLUXES:
            if magnitude_system(unit) or is_per_wavelength(unit):
                remedy = "name it with --mag" if magnitude_system(unit) else "convert it to Jy, per frequency"
                raise InputError(f"{says}, and {option(kind)} takes fluxes: {remedy}.")
            own = zeropoint_of(unit, inverse_variance=kind == "flux_ivar")
            if own is not None and kind == "flux":
                if stated and photometry.zeropoint is not None and abs(own - photometry.zeropoint) > _SAME:
                    raise InputError(f"{says}, whose zero point is {own:g}: leave out --zeropoint.")
                if photometry.offset(band):
                    raise InputError(f"{says}, which gives AB magnitudes: leave band {band} out of --vega.")
                of_band[band] = own
            # Errors without a unit are in that of their flux.
            if (own := own if own is not None or kind == "total_flux" else of_band.get(band)) is not None:
                if zeropoint is None:
                    is_first = kind == photometry.light or photometry.zeropoint is None or not photometry.flux
                    zeropoint = own if is_first else photometry.zeropoint or 0.0
                factors[column.lower()] = 10 ** (0.4 * (zeropoint - own) * (-2 if kind == "flux_ivar" else 1))
        elif unit and kind != "transmission":
            _check_magnitudes(says, unit, kind, band, photometry)
            factors[column.lower()] = 0.001 if unit.startswith("mmag") else 1.0
    factors = {column: factor for column, factor in factors.items() if abs(factor - 1) > 1e-9}
    if zeropoint is None and factors == photometry.factors:
        return photometry
    return replace(
        photometry, zeropoint=photometry.zeropoint if zeropoint is None else zeropoint, factors=factors
    )


def _check_magnitudes(says: str, unit: str, kind: str, band: str, photometry: Photometry) -> None:
    system = magnitude_system(unit)
    if system is None and (zeropoint_of(unit) is not None or is_per_wavelength(unit)):
        raise InputError(f"{says}, so it holds fluxes, not magnitudes: use --flux and --flux-err.")
    if kind in ("mag", "total_mag") and system not in (None, "AB") and not photometry.offset(band):
        raise InputError(f"{says}, not AB: give the offset to AB, as in --vega {band}=0.5.")
    if kind == "mag" and "ab" in unit.lower() and photometry.offset(band):
        raise InputError(f"{says} already: leave band {band} out of --vega.")
