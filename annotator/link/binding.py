"""Binding formulas to the table that has their columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from annotator.errors import InputError
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.link.choice import choose
from annotator.link.fitting import check_vega, match
from annotator.link.formulas import link, redshift_column
from annotator.link.program import Program
from annotator.link.request import Request
from annotator.link.surveys import presets, survey
from annotator.tables.columns import Schema
from annotator.tables.inputs import Input
from annotator.tables.table import Table

T = TypeVar("T")
AnyTable = TypeVar("AnyTable", bound=Table)


def bind(
    formulas: Sequence[Formula], request: Request, table: Table | None = None, extra: Sequence[Input] = ()
) -> Program:
    """The program for a table. Without one, as for an export, column names are taken as given."""
    schema = Schema(table) if table is not None else None
    known = {band for formula in formulas for band in formula.band_names}
    if strangers := [band for band in (request.photometry or Photometry()).rename if band not in known]:
        raise InputError(f"--band {strangers[0]}=...: the formulas' bands are {','.join(sorted(known))}.")
    given = request.photometry or Photometry()
    check_vega(given, [*dict.fromkeys([*given.bands, *given.rename.values(), *sorted(known)])])
    chosen = [choose(formula, formulas, request.photometry, schema) for formula in formulas]
    bindings = [binding for binding, _ in chosen]
    try:
        program = link(formulas, bindings, request, schema.resolve if schema else Input.split_index, extra)
    except InputError as error:
        for formula, binding in zip(formulas, bindings, strict=True):
            if schema and match(binding, formula.band_names, schema).lacks_columns:
                raise InputError(f"{error}{_advice(formula, schema)}") from error
        raise
    notes = dict.fromkeys(note for _, own in chosen for note in own)
    program = replace(
        program, notes=tuple(notes), stated_zeropoint=given.zeropoint is not None and not given.survey
    )
    if not request.redshift:
        _check_stored_redshift(program, redshift_column(formulas, request))
    return program


def _check_stored_redshift(program: Program, stored: str | None) -> None:
    """A missing `Z` may be matched to the band `z`, which the linker sees only if a formula reads it."""
    loose = {item.label for item in program.inputs if item.kind == "redshift"} - {stored}
    for binding, band in ((b, band) for b in program.photometry for band in b.bands if loose and not b.flux):
        if binding.column("mag", band) in loose:
            raise InputError(
                f"there is no column {stored}, only {band}-band magnitudes: name the --redshift."
            )


def _advice(formula: Formula, schema: Schema) -> str:
    bands = formula.band_names
    for preset in map(survey, presets()):
        if formula.filters in (None, preset.filters) and match(preset, bands, schema).is_whole:
            return f" It has the columns of a preset: try --survey {preset.survey}."
    for pattern in ("{band}", "mag_{band}", "{band}_mag", "{band}mag", "mag_auto_{band}", "dered_{band}"):
        if match(Photometry(bands=bands, mag=pattern), bands, schema).is_whole:
            return f" If its bands are magnitudes, try --mag '{pattern}'."
    return ""


def choose_table(tables: Sequence[AnyTable], attempt: Callable[[AnyTable], T]) -> tuple[AnyTable, T]:
    """The one table of a file that has the needed columns, and what `attempt` made of it."""
    found, failures = [], []
    for table in tables:
        try:
            found.append((table, attempt(table)))
        except InputError as error:
            failures.append((len(table.columns), error))
    if len(found) > 1:
        labels = " and ".join(table.label for table, _ in found[:2])
        raise InputError(f"both {labels} have the needed columns: choose one with --hdu.")
    if not found:
        raise max(failures, key=lambda failure: failure[0])[1]
    return found[0]
