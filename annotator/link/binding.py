"""Choosing the photometry for each formula, and the table that has it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from annotator.errors import InputError
from annotator.formula.model import Formula
from annotator.formula.photometry import ERROR_PATTERNS, Photometry
from annotator.link.condition import condition
from annotator.link.formulas import link, redshift_column
from annotator.link.linker import Linker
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
    bindings = [_photometry(formula, formulas, request.photometry, schema) for formula in formulas]
    try:
        program = link(formulas, bindings, request, schema.resolve if schema else Input.split_index, extra)
    except InputError as error:
        for formula, binding in zip(formulas, bindings, strict=True):
            if schema and _match(binding, formula.band_names, schema).lacks_columns:
                raise InputError(f"{error}{_preset_advice(formula, schema)}") from error
        raise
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


def _preset_advice(formula: Formula, schema: Schema) -> str:
    for preset in map(survey, presets()):
        if formula.filters in (None, preset.filters) and _match(preset, formula.band_names, schema) == _WHOLE:
            return f" It has the columns of a preset: try --survey {preset.survey}."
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


def _photometry(
    formula: Formula, together: Sequence[Formula], given: Photometry | None, schema: Schema | None
) -> Photometry:
    if given is not None and not given.only_renames:
        if given.filters and formula.filters and given.filters != formula.filters:
            raise InputError(
                f"{formula.name} was trained on {formula.filters} filters, and --survey {given.survey} has "
                f"{given.filters} filters: train a formula there, "
                "or map the columns by hand with --mag or --flux."
            )
        if not given.bands:
            given = replace(given, bands=_default_bands(formula, together, given))
            _check_index(formula, given, schema)
        _check_total(formula, given)
        return usable_errors(given, formula.band_names, schema) if given.survey else given
    if not formula.photometry:
        raise InputError(f"{formula.name} names no columns of its own: give --mag, --flux or --survey.")
    stored = [_renamed(binding, given) for binding in formula.photometry]
    if schema is not None:
        stored.sort(key=lambda binding: _match(binding, formula.band_names, schema), reverse=True)
    return usable_errors(stored[0], formula.band_names, schema)


def _renamed(binding: Photometry, given: Photometry | None) -> Photometry:
    if given is None or not given.rename:
        return binding
    bands = binding.bands
    if not binding.is_positional and not binding.softening:
        bands = tuple(dict.fromkeys([*bands, *given.rename.values()]))
    return replace(binding, bands=bands, rename=given.rename)


def _default_bands(formula: Formula, together: Sequence[Formula], given: Photometry) -> tuple[str, ...]:
    """The bands of the training table, which an index or a list of columns is then taken to follow."""

    def trained(formula: Formula) -> tuple[str, ...]:
        bands = formula.photometry[-1].bands if formula.photometry else formula.band_names
        return tuple(dict.fromkeys(given.rename.get(band, band) for band in bands))

    if given.is_positional and len({trained(other) for other in together}) > 1:
        raise InputError("the formulas have different bands, so the order of the columns needs --bands.")
    return trained(formula)


def _check_index(formula: Formula, given: Photometry, schema: Schema | None) -> None:
    """Without --bands, {index} is safe where training used it too, or the vector has one element a band."""
    if "{index}" not in (given.flux or given.mag or ""):
        return
    trained = formula.photometry[-1] if formula.photometry else Photometry()
    if "{index}" in (trained.flux or trained.mag or ""):
        return
    vector = Input(given.column("flux" if given.flux else "mag", formula.reference)).split_index().column
    if not (schema and schema.has(vector) and schema.find(vector, "the bands").length == len(given.bands)):
        raise InputError(f"{{index}} counts the bands of {vector}: list all of them, in order, with --bands.")


def _check_total(formula: Formula, given: Photometry) -> None:
    trained_with_total = any(binding.total_mag or binding.total_flux for binding in formula.photometry[-1:])
    if formula.uses_distance and trained_with_total and not (given.total_mag or given.total_flux):
        raise InputError(
            f"{formula.name} was trained with a total magnitude: add --total-mag or --total-flux. "
            f"If the bands are total already, name the {formula.reference}-band column there again."
        )


class _Match(NamedTuple):
    """How well a binding fits a table. The better match is the greater."""

    names_bands: bool
    share_found: float = 0.0
    can_select: bool = False

    @property
    def lacks_columns(self) -> bool:
        return self.names_bands and self.share_found < 1


_WHOLE = _Match(True, 1.0, True)


def _match(binding: Photometry, bands: Sequence[str], schema: Schema) -> _Match:
    kinds = ["flux" if binding.flux else "mag"]
    kinds += [kind for kind in ("extinction", "transmission") if getattr(binding, kind)]
    try:
        wanted = [binding.column(kind, band) for kind in kinds for band in bands]
    except InputError:
        return _Match(False)
    return _Match(True, sum(map(schema.has, wanted)) / len(wanted), _can_select(binding, bands, schema))


def _can_select(binding: Photometry, bands: Sequence[str], schema: Schema) -> bool:
    tests = [binding.expand(binding.observed, band) for band in bands if binding.observed]
    try:
        for test in [*tests, *filter(None, [binding.galaxies])]:
            condition(Linker(schema.resolve), test)
    except InputError:
        return False
    return True


def usable_errors(binding: Photometry, bands: Sequence[str], schema: Schema | None) -> Photometry:
    """A stored binding or preset, without its errors if the table has none of those columns."""
    wanted = [
        binding.column(kind, band) for kind in ERROR_PATTERNS if getattr(binding, kind) for band in bands
    ]
    return binding if schema is None or any(map(schema.has, wanted)) else binding.without_errors()
