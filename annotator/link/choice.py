"""Choosing a formula's binding. An option replaces its own part of a stored binding, and no other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from annotator.errors import InputError
from annotator.formula.model import Formula
from annotator.formula.photometry import PARTS, PATTERNS, Photometry
from annotator.link.fitting import bands_found, can_test, fitted, match
from annotator.tables.columns import Schema
from annotator.tables.inputs import Input

#: What describes the columns of light themselves, and so holds only for those very columns.
_OF_THE_LIGHT = ("zeropoint", "softening", "survey", "aperture", "vega", "undetected", "factors", "observed")


def choose(
    formula: Formula, together: Sequence[Formula], given: Photometry | None, schema: Schema | None
) -> tuple[Photometry, list[str]]:
    """The binding, and what the user should know of it. An export has no schema."""
    given = given or Photometry()
    stored = [_renamed(binding, given) for binding in formula.photometry]
    absent = _absent_band(formula, given, stored, schema)
    bands = [band for band in formula.band_names if band != absent]
    binding, notes = _chosen(formula, together, given, stored, bands, schema)
    if absent is None:
        return binding, notes
    return replace(binding, absent=absent), [
        *notes,
        f"there is no band {absent}: {formula.name} does without it",
    ]


def _absent_band(
    formula: Formula, given: Photometry, stored: Sequence[Photometry], schema: Schema | None
) -> str | None:
    """An optional band that the user's bands leave out, or that is the only one to lack a column."""
    if not any(band.optional for band in formula.bands):
        return None
    lacking = [band for band in formula.band_names if given.bands and not _names(given, [band])]
    # A column that the user has listed by name must be there.
    if not lacking and schema is not None and not given.is_positional:
        named = given.mag or given.flux or given.bands
        own = [replace(given, bands=given.bands or formula.band_names)] if named else stored
        found = max(
            (bands_found(binding, formula.band_names, schema) for binding in own), key=len, default=[]
        )
        lacking = [band for band in formula.band_names if band not in found]
    return next((band.name for band in formula.bands if band.optional and lacking == [band.name]), None)


def _chosen(
    formula: Formula,
    together: Sequence[Formula],
    given: Photometry,
    stored: list[Photometry],
    bands: Sequence[str],
    schema: Schema | None,
) -> tuple[Photometry, list[str]]:
    if schema is not None:
        stored.sort(key=lambda binding: match(binding, bands, schema), reverse=True)
    if given == Photometry(rename=given.rename) and not given.whole:
        if not stored:
            raise InputError(f"{formula.name} names no columns of its own: give --mag, --flux or --survey.")
        return fitted(stored[0], bands, schema, stored=True), []
    if given.filters and formula.filters and given.filters != formula.filters:
        raise InputError(
            f"{formula.name} was trained on {formula.filters} filters, and --survey {given.survey} has "
            f"{given.filters} filters: train one there, or map the columns by hand with --mag or --flux."
        )
    names_light = bool(given.mag or given.flux or (given.bands and _has_light(given, bands, schema)))
    if not given.bands:
        given = replace(given, bands=_default_bands(formula, together, given))
        _check_index(formula, given, schema)
    notes: list[str] = []
    binding = given
    if not (given.survey or given.whole):
        binding = fitted(given, bands, schema, stored=False) if names_light else given
        binding, notes = _completed(
            binding, bands, [b for b in stored if _names(b, bands)], schema, names_light
        )
    _check_total(formula, binding)
    return fitted(binding, bands, schema, stored=not (given.survey or given.whole)), notes


def _names(binding: Photometry, bands: Sequence[str]) -> list[str]:
    """The columns of light in lower case, or none if the binding lacks one of these bands."""
    try:
        return [name.lower() for name in binding.columns("light", bands)]
    except InputError:
        return []


def _has_light(binding: Photometry, bands: Sequence[str], schema: Schema | None) -> bool:
    return schema is None or all(map(schema.has, binding.columns("light", bands)))


def _completed(
    given: Photometry,
    bands: Sequence[str],
    stored: Sequence[Photometry],
    schema: Schema | None,
    names_light: bool,
) -> tuple[Photometry, list[str]]:
    """The user's options, with the parts that they leave open taken from the stored bindings."""
    if not names_light:
        usable = (b for b in stored if _has_light(b, bands, schema) and not (b.flux and given.mag_err))
        if base := next(usable, None):
            return overridden(base, given, bands), []
    same = next(
        (b for b in stored if (b.light, _names(b, bands)) == (given.light, _names(given, bands))), None
    )
    open_parts = [part for part in PARTS if not given.has(part)]
    if schema is None:
        own = same or next(iter(stored), given)
        lost = [part for part in open_parts if own.columns(part, bands)] + ["cut for galaxies"] * bool(
            own.galaxies
        )
        return given, [
            f"Only the columns named are read, which leaves out the stored {' and '.join(lost)}."
        ] * bool(lost)

    def offers(binding: Photometry, part: str) -> bool:
        columns = binding.columns(part, bands)
        return bool(columns) and all(map(schema.has, columns))

    changes: dict[str, Any] = {}
    notes = []
    sources = [same] if same else stored
    for part in open_parts:
        source = next((b for b in sources if offers(b, part) and (same or _suits(b, given, part))), None)
        if source and part == "extinction" and not same:
            raise InputError(
                f"{schema.label} has extinction columns, such as {source.columns(part, bands)[0]}: name them "
                "with --extinction, --transmission or --ebv or, if it is removed, add --dereddened."
            )
        if source:
            changes |= _part(source, part, bands)
        elif same and part == "extinction" and same.columns(part, bands):
            notes.append(f"no column {same.columns(part, bands)[0]}: Galactic extinction is not removed")
    changes["galaxies"] = given.galaxies or next(
        (b.galaxies for b in stored if b.galaxies and can_test(b.galaxies, schema)), None
    )
    if same:
        own = same.with_bands(bands)
        changes |= {
            name: getattr(own, name) for name in _OF_THE_LIGHT if getattr(given, name) in (None, (), {})
        }
    return _changed(given, bands, changes), notes


def _suits(stored: Photometry, given: Photometry, part: str) -> bool:
    """Whether a stored part can go with other columns of light."""
    if part == "errors":
        return (stored.light, stored.zeropoint) == (given.light, given.zeropoint)
    return part == "extinction" or not (stored.scale_to_total or stored.total_flux)


def _part(source: Photometry, part: str, bands: Sequence[str]) -> dict[str, Any]:
    """A part's fields, with a list of columns for these bands in place of each pattern."""
    own = source.with_bands(bands)
    fields = {name: getattr(own, name) for name in PARTS[part]}
    return fields | {
        n: [own.column(n, band) for band in bands] for n in fields if n in PATTERNS and fields[n]
    }


def _changed(binding: Photometry, bands: Sequence[str], changes: dict[str, Any]) -> Photometry:
    """The binding with these fields. Those that are lists follow `bands`, to which it is then narrowed."""
    is_listed = any(isinstance(value, list | tuple) and value for value in changes.values())
    return replace(binding.with_bands(bands) if is_listed else binding, **changes)


def overridden(stored: Photometry, given: Photometry, bands: Sequence[str]) -> Photometry:
    """A stored binding, with the user's options in place of its own parts."""
    changes = {name: value for name in ("vega", "undetected", "galaxies") if (value := getattr(given, name))}
    for part in filter(given.has, PARTS):
        changes |= _part(given, part, bands)
    return _changed(stored, bands, changes | ({"zeropoint": given.zeropoint} if given.total_flux else {}))


def _renamed(binding: Photometry, given: Photometry) -> Photometry:
    if not given.rename:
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

    listed = (given.flux or given.mag or "").count(",") + 1
    if listed == len(formula.bands) != len(trained(formula)) and len({f.band_names for f in together}) == 1:
        return tuple(given.rename.get(band, band) for band in formula.band_names)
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
    trained_with_total = any(
        binding.total_mag or binding.total_flux
        for binding in formula.photometry[-1:]
        if not binding.scale_to_total
    )
    if formula.uses_distance and trained_with_total and not (given.total_mag or given.total_flux):
        raise InputError(
            f"{formula.name} was trained with a total magnitude: add --total-mag or --total-flux. "
            f"If the bands are total already, name the {formula.reference}-band column there again."
        )
