"""The stellar mass function by 1/Vmax (Schmidt 1968)."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from annotator import __version__
from annotator.analysis.census import MASS_COLUMN, NO_REDSHIFT, Census, Survey
from annotator.analysis.cosmology import WHOLE_SKY, Cosmology
from annotator.analysis.mass_sums import COMPLETENESS, MassSums
from annotator.analysis.number_counts import NumberCounts
from annotator.analysis.redshift_bins import RedshiftCounts, check_bins
from annotator.catalogue.annotation import Progress
from annotator.catalogue.binding import choose_table
from annotator.catalogue.formats import open_tables
from annotator.errors import InputError
from annotator.formula.numpy_kernel import Array
from annotator.formula.photometry import Photometry

ALL_FIELDS = "all"
MOST_FIELDS = 20


class MassFunction(dict[str, Array]):
    """Columns by name, with a row for each field, redshift bin and mass bin."""

    #: The columns read, and what was assumed.
    columns_read: list[str]
    notes: list[str]
    rows: int
    #: The number of rows that are in no bin, by reason.
    left_out: dict[str, int]
    #: The settings, by FITS keyword, as (value, comment).
    cards: dict[str, tuple[str | float, str]]

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        from annotator.catalogue.formats import write_table

        write_table(self, path, meta=self.cards, overwrite=overwrite)

    def plot(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Draw a panel for each redshift bin, as PDF, PNG or SVG by the file's name."""
        from annotator.analysis.mass_function_figure import draw

        draw(self, path, overwrite=overwrite)


def mass_function(
    table: Any,
    *,
    area: float | Mapping[Any, float],
    selection_band: str,
    faint_limit: float,
    bright_limit: float | None = None,
    photometry: Photometry | None = None,
    mass: str = MASS_COLUMN,
    unit: str = "log-msun",
    redshift: str | None = None,
    redshift_err: str | None = None,
    z_bins: Sequence[float] | None = None,
    z_min: float | None = None,
    mass_step: float = 0.2,
    weight: str | None = None,
    field: str | None = None,
    k_correction: str | None = None,
    wavelengths: Sequence[float] | None = None,
    h0: float | None = None,
    omega_m: float | None = None,
    where: str | None = None,
    hdu: int | str | None = None,
    names: list[str] | None = None,
    progress: Progress = lambda done, rows: None,
) -> MassFunction:
    """Galaxies for each comoving Mpc³ and dex of mass. The options are those of the command.

    `area` is in square degrees: with `field`, a mapping from each of that column's values to its area.
    """
    z_bins = None if z_bins is None else list(z_bins)
    check_bins(z_bins, z_min)
    _check_limits(bright_limit, faint_limit, mass_step)
    areas = _areas(area, field)
    survey = Survey(
        photometry=_photometry(photometry, selection_band),
        band=selection_band,
        bright=bright_limit,
        faint=faint_limit,
        mass=mass,
        unit=unit,
        redshift=redshift,
        redshift_err=redshift_err,
        weight=weight,
        k_correction=k_correction,
        wavelengths=wavelengths,
        field=field,
        fields=list(areas),
        where=where,
    )
    opened, census = choose_table(open_tables(table, hdu=hdu, names=names), lambda one: Census(one, survey))
    own, cosmology = _cosmologies(census, h0, omega_m)
    result = MassFunction()
    redshifts, warnings = _first_pass(census, own.h0)
    edges, bin_notes = redshifts.edges(z_bins, z_min)
    sums, left_out, result.rows = MassSums(survey, edges, mass_step, own, cosmology), Counter[str](), 0
    for rows, block in census.blocks(own.h0, left_out):
        left_out["outside the redshift bins"] += sums.add(block)
        result.rows += rows
        progress(rows, getattr(opened, "rows", None))
    curves = {ALL_FIELDS: list(range(len(areas)))} | {name: [n] for n, name in enumerate(areas) if field}
    result.update(sums.columns(curves, list(areas.values())))
    result.left_out = {reason: count for reason, count in left_out.items() if count}
    result.columns_read = census.program.columns_read
    result.notes = [*_assumptions(census, own, cosmology), *bin_notes, *warnings]
    result.cards = _cards(census, cosmology, sum(areas.values()), left_out[NO_REDSHIFT])
    return result


def _check_limits(bright: float | None, faint: float, mass_step: float) -> None:
    if not 5 < faint < 35 or (bright is not None and not 0 <= bright < faint):
        raise InputError("--faint-limit and --bright-limit are magnitudes, and the faint one is the larger.")
    if not 0.01 <= mass_step <= 2:
        raise InputError("--mass-step is the width of a mass bin, from 0.01 to 2 dex.")


def _areas(area: float | Mapping[Any, float], field: str | None) -> dict[str, float]:
    if isinstance(area, Mapping) != (field is not None):
        raise InputError("--field goes with an area for each field, as in --area W1=12.5,W3=20.")
    areas = {str(k): float(v) for k, v in area.items()} if isinstance(area, Mapping) else {"": float(area)}
    if not all(value > 0 for value in areas.values()) or not 0 < sum(areas.values()) <= math.ceil(WHOLE_SKY):
        raise InputError("--area is in square degrees: above 0, and no more than the whole sky's 41,253.")
    if len(areas) > MOST_FIELDS or ALL_FIELDS in areas:
        raise InputError(f"--area takes up to {MOST_FIELDS} fields, and none may be called {ALL_FIELDS}.")
    return areas


def _photometry(given: Photometry | None, band: str) -> Photometry:
    given = given or Photometry()
    if given.rename:
        raise InputError("--band renames a formula's bands; here, name them in --bands.")
    if not given.bands and given.is_positional:
        raise InputError("the order of the photometry's columns needs --bands.")
    if given.bands and band.lower() not in map(str.lower, given.bands):
        raise InputError(f"--selection-band {band} is not among the bands {','.join(given.bands)}.")
    return given if given.bands else replace(given, bands=[band])


def _cosmologies(census: Census, h0: float | None, omega_m: float | None) -> tuple[Cosmology, Cosmology]:
    """That of the masses as they stand, and that of the result."""
    stated = [_number(census.stated.get(name)) for name in ("H0", "OMEGAM")]
    own_h0, own_omega_m = stated[0] or h0, stated[1] or omega_m
    if own_h0 is None or own_omega_m is None:
        raise InputError(
            f"{census.table.label} does not state the cosmology of {census.survey.mass}: "
            "give the one that the masses assume, as in --h0 70 --omega-m 0.3."
        )
    own = Cosmology(own_h0, own_omega_m)
    wanted = Cosmology(own_h0 if h0 is None else h0, own_omega_m if omega_m is None else omega_m)
    for cosmology in (wanted, own):
        if not (20 <= cosmology.h0 <= 200 and 0.05 <= cosmology.omega_m <= 1):
            raise InputError(
                f"H0 {cosmology.h0:g} and Omega_m {cosmology.omega_m:g} are no cosmology: "
                "H0 is in km/s/Mpc, such as 70, and Omega_m lies between 0.05 and 1."
            )
    return own, wanted


def _number(value: object) -> float | None:
    try:
        return float(str(value))
    except ValueError:
        return None


def _first_pass(census: Census, h0: float) -> tuple[RedshiftCounts, list[str]]:
    """Count the redshifts, and refuse or warn of a selection that does not fit the catalogue."""
    survey, label = census.survey, census.table.label
    counts = RedshiftCounts(photometric=census.is_photometric)
    magnitudes, left_out = NumberCounts(), Counter[str]()
    in_field = np.zeros(len(survey.fields), int)
    for _, block in census.blocks(h0, left_out):
        counts.add(block)
        magnitudes.add(block.magnitude)
        in_field += np.bincount(block.field, minlength=len(in_field))
    if not counts.total:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
        raise InputError(f"{label} has no galaxy to count ({reasons or 'it is empty'}).")
    if not in_field.all():
        raise InputError(
            f"{label} has no galaxy in field {survey.fields[int(in_field.argmin())]}: check --area."
        )
    return counts, magnitudes.check(survey, label)


def _assumptions(census: Census, own: Cosmology, cosmology: Cosmology) -> list[str]:
    survey = census.survey
    spectrum = (
        f"the power-law spectrum that has its {survey.k_correction}"
        if survey.k_correction
        else f"its own {','.join(survey.photometry.bands)} photometry, interpolated in wavelength"
    )
    converted = f"; the masses are converted from {own.h0:g} and {own.omega_m:g}" if own != cosmology else ""
    return [
        f"Flat cosmology with H0 {cosmology.h0:g} and Omega_m {cosmology.omega_m:g}{converted}.",
        f"A galaxy's k-correction at other redshifts follows {spectrum}; it does not evolve within its bin.",
        f"At the mass limit, {COMPLETENESS:.0%} of galaxies would be seen at the bin's geometric middle.",
        "Errors are Poisson only. Scatter in the masses and redshifts is not corrected for.",
    ]


def _cards(
    census: Census, cosmology: Cosmology, area: float, lost: int
) -> dict[str, tuple[str | float, str]]:
    survey = census.survey
    return {
        "MASSFUNC": (f"galaxy-annotator {__version__}", "1/Vmax; phi is in Mpc-3 dex-1"),
        "H0": (float(cosmology.h0), "[km/s/Mpc] Hubble constant"),
        "OMEGAM": (float(cosmology.omega_m), "matter density of a flat universe"),
        "IMF": (str(census.stated.get("IMF") or "unknown"), "initial mass function of the masses"),
        "AREA": (area, "[deg2] of all fields"),
        "SELBAND": (survey.band, "selection band"),
        "BRIGHT": ("none" if survey.bright is None else float(survey.bright), "bright limit"),
        "FAINT": (float(survey.faint), "faint limit"),
        "KCORR": (survey.k_correction or "from colours", "source of k-corrections"),
        "NOREDSH": (lost, "rows within the limits with no redshift"),
    }
