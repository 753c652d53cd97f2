"""The stellar mass function by 1/Vmax (Schmidt 1968)."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from annotator import __version__
from annotator.analysis.mass_function.galaxies import NO_REDSHIFT, Selection, Survey
from annotator.analysis.mass_function.number_counts import NumberCounts
from annotator.analysis.mass_function.redshift_bins import RedshiftCounts, check_bins
from annotator.analysis.mass_function.sums import COMPLETENESS, MassSums
from annotator.errors import InputError
from annotator.formula.photometry import Photometry
from annotator.link.binding import choose_table
from annotator.options import Progress, keywords, no_progress
from annotator.science.cosmology import WHOLE_SKY, Cosmology, check_cosmology
from annotator.tables.formats import Columns, open_tables

ALL_FIELDS = "all"
MOST_FIELDS = 20


class MassFunction(Columns):
    """Columns by name, with a row for each field, redshift bin and mass bin."""

    #: The columns read, and what was assumed.
    columns_read: list[str]
    notes: list[str]
    rows: int
    #: The number of rows that are in no bin, by reason.
    left_out: dict[str, int]

    def plot(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Draw a panel for each redshift bin, as PDF, PNG or SVG by the file's name."""
        from annotator.analysis.mass_function.figure import draw
        from annotator.analysis.style import write_plot

        write_plot(lambda: draw(self), path, overwrite=overwrite)


@dataclass(frozen=True, kw_only=True)
class MassFunctionOptions(Survey):
    z_bins: Sequence[float] | None = None
    z_min: float | None = None
    mass_step: float = 0.2
    h0: float | None = None
    omega_m: float | None = None
    progress: Progress = no_progress


@keywords
def mass_function(table: Any, *, options: MassFunctionOptions) -> MassFunction:
    """Galaxies for each comoving Mpc³ and dex of mass. The options are those of the command."""
    check_bins(options.z_bins, options.z_min)
    _check_limits(options.bright_limit, options.faint_limit, options.mass_step)
    areas = _areas(options.area, options.field)
    survey = replace(options, photometry=_photometry(options.photometry, options.selection_band))
    tables = open_tables(table, hdu=options.hdu, names=options.names)
    selection = choose_table(tables, lambda one: Selection(one, survey))[1]
    own, cosmology = _cosmologies(selection, options.h0, options.omega_m)
    result = MassFunction()
    redshifts, warnings = _first_pass(selection, own.h0)
    edges, bin_notes = redshifts.edges(options.z_bins, options.z_min)
    sums, left_out, inside = MassSums(survey, edges, options.mass_step, own, cosmology), Counter[str](), 0
    for block in selection.blocks(own.h0, left_out, options.progress):
        left_out["outside the redshift bins"] += (outside := sums.add(block))
        inside += len(block.z) - outside
    result.rows = inside + left_out.total()
    curves = {ALL_FIELDS: list(range(len(areas)))} | {
        name: [n] for n, name in enumerate(areas) if survey.field
    }
    result.update(sums.columns(curves, list(areas.values())))
    result.left_out = {reason: count for reason, count in left_out.items() if count}
    result.columns_read = selection.reader.program.columns_read
    result.notes = [*_assumptions(selection, own, cosmology), *bin_notes, *warnings]
    result.cards = _cards(selection, cosmology, sum(areas.values()), left_out[NO_REDSHIFT])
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


def _photometry(given: Photometry, band: str) -> Photometry:
    if given.rename:
        raise InputError("--band renames a formula's bands; here, name them in --bands.")
    if not given.bands and given.is_positional:
        raise InputError("the order of the photometry's columns needs --bands.")
    if given.bands and band.lower() not in map(str.lower, given.bands):
        raise InputError(f"--selection-band {band} is not among the bands {','.join(given.bands)}.")
    return given if given.bands else replace(given, bands=[band])


def _cosmologies(
    selection: Selection, h0: float | None, omega_m: float | None
) -> tuple[Cosmology, Cosmology]:
    """That of the masses as they stand, and that of the result."""
    stated = [_number(selection.stated.get(name)) for name in ("H0", "OMEGAM")]
    own_h0, own_omega_m = stated[0] or h0, stated[1] or omega_m
    if own_h0 is None or own_omega_m is None:
        raise InputError(
            f"{selection.table.label} does not state the cosmology of {selection.survey.mass}: "
            "give the one that the masses assume, as in --h0 70 --omega-m 0.3."
        )
    own = Cosmology(own_h0, own_omega_m)
    wanted = Cosmology(own_h0 if h0 is None else h0, own_omega_m if omega_m is None else omega_m)
    for cosmology in (wanted, own):
        check_cosmology(cosmology.h0, cosmology.omega_m)
    return own, wanted


def _number(value: object) -> float | None:
    try:
        return float(str(value))
    except ValueError:
        return None


def _first_pass(selection: Selection, h0: float) -> tuple[RedshiftCounts, list[str]]:
    """Count the redshifts, and refuse or warn of a selection that does not fit the catalogue."""
    survey, label = selection.survey, selection.table.label
    counts = RedshiftCounts(photometric=selection.is_photometric)
    magnitudes, left_out = NumberCounts(), Counter[str]()
    in_field = np.zeros(len(survey.fields), int)
    for block in selection.blocks(h0, left_out):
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


def _assumptions(selection: Selection, own: Cosmology, cosmology: Cosmology) -> list[str]:
    survey = selection.survey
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
    selection: Selection, cosmology: Cosmology, area: float, lost: int
) -> dict[str, tuple[str | float, str]]:
    survey = selection.survey
    return {
        "MASSFUNC": (f"galaxy-annotator {__version__}", "1/Vmax; phi is in Mpc-3 dex-1"),
        "H0": (float(cosmology.h0), "[km/s/Mpc] Hubble constant"),
        "OMEGAM": (float(cosmology.omega_m), "matter density of a flat universe"),
        "IMF": (str(selection.stated.get("IMF") or "unknown"), "initial mass function of the masses"),
        "AREA": (area, "[deg2] of all fields"),
        "SELBAND": (survey.selection_band, "selection band"),
        "BRIGHT": ("none" if survey.bright_limit is None else float(survey.bright_limit), "bright limit"),
        "FAINT": (float(survey.faint_limit), "faint limit"),
        "KCORR": (survey.k_correction or "from colours", "source of k-corrections"),
        "NOREDSH": (lost, "rows within the limits with no redshift"),
    }
