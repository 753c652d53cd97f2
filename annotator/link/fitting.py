"""How well a binding fits a table, and the binding as that table spells it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from annotator.errors import InputError
from annotator.formula.photometry import PARTS, PATTERNS, Photometry
from annotator.link.condition import condition
from annotator.link.linker import Linker
from annotator.link.surveys import presets, survey
from annotator.link.units import with_units
from annotator.tables.columns import Schema
from annotator.tables.inputs import Input


class Match(NamedTuple):
    """The better match is the greater."""

    names_bands: bool
    share_found: float = 0.0
    can_select: bool = False

    @property
    def lacks_columns(self) -> bool:
        return self.names_bands and self.share_found < 1

    @property
    def is_whole(self) -> bool:
        return self == (True, 1.0, True)


def match(binding: Photometry, bands: Sequence[str], schema: Schema) -> Match:
    try:
        binding = _or_otherwise(binding, bands, schema)
        wanted = binding.columns("light", bands) + binding.columns("extinction", bands)
    except InputError:
        return Match(False)
    tests = [binding.expand(binding.observed, band) for band in bands if binding.observed]
    can_select = all(can_test(test, schema) for test in [*tests, binding.galaxies])
    return Match(True, sum(map(schema.has, wanted)) / len(wanted), can_select)


def bands_found(binding: Photometry, bands: Sequence[str], schema: Schema) -> list[str]:
    """Those of the bands whose light the table has."""
    found = []
    for band in bands:
        with suppress(InputError):
            found += [band] * schema.has(_or_otherwise(binding, [band], schema).column(binding.light, band))
    return found


def can_test(text: str | None, schema: Schema) -> bool:
    try:
        return text is None or condition(Linker(schema.resolve), text) is not None
    except InputError:
        return False


def _or_otherwise(binding: Photometry, bands: Sequence[str], schema: Schema) -> Photometry:
    """The preset, with its second choice of light if the table has none of the first."""
    if binding.otherwise is None or any(map(schema.has, binding.columns("light", bands))):
        return binding
    first, other = survey(binding.survey or binding.otherwise), survey(binding.otherwise)
    names = ["mag", "flux", "aperture", "otherwise", *PARTS["errors"], *PARTS["total light"]]
    same = [
        name
        for name in names
        if name in ("flux", "mag", "total_band") or getattr(binding, name) == getattr(first, name)
    ]
    changed = replace(binding, **{name: getattr(other, name) for name in same})
    return changed if any(map(schema.has, changed.columns("light", bands))) else binding


def fitted(binding: Photometry, bands: Sequence[str], schema: Schema | None, *, stored: bool) -> Photometry:
    """The binding in the table's units. A `stored` one, or a preset, can do without its errors."""
    if schema is None:
        return binding
    if stored or binding.survey:
        binding = _or_otherwise(binding, bands, schema)
        if binding.has_errors and not any(map(schema.has, binding.columns("errors", bands))):
            binding = replace(binding, **PARTS["errors"])
        if binding.total_extinction and not schema.has(binding.total_extinction):
            binding = replace(binding, total_extinction=None)
    is_presets = binding.survey is not None and binding.zeropoint == _own_zeropoint(binding.survey)
    return with_units(binding, bands, schema, stated=not (stored or is_presets))


def _own_zeropoint(name: str) -> float | None:
    return presets().get(name, {}).get("zeropoint")


def check_vega(given: Photometry, bands: Sequence[str]) -> None:
    if strangers := [band for band in given.vega if band.lower() not in map(str.lower, bands)]:
        raise InputError(f"--vega names band {strangers[0]}, and the bands are {','.join(bands)}.")


def as_spelt(binding: Photometry, schema: Schema) -> Photometry:
    """The binding to store: in the table's units, and with the table's own spelling of each column."""
    check_vega(binding, binding.bands)
    binding = fitted(binding, binding.bands, schema, stored=False)

    def spelt(kind: str, band: str) -> str:
        column = binding.column(kind, band)
        found = schema.resolve(Input(column, kind=kind, band=band)).column if schema.has(column) else column
        return found + column[len(found) :]

    changes: dict[str, Any] = {"whole": False}
    for kind in (kind for kind in PATTERNS if getattr(binding, kind) or kind == binding.light):
        names, pattern = [spelt(kind, band) for band in binding.bands], getattr(binding, kind) or "{band}"
        if names != [binding.column(kind, band) for band in binding.bands]:
            before, mark, after = pattern.partition("{band}" if "{band}" in pattern else "{index}")
            ends = names[0][: len(before)], names[0][len(names[0]) - len(after) :]
            patterns = [middle.join(ends) for middle in (mark, "{BAND}")]
            fits = (p for p in patterns if names == [binding.expand(p, band) for band in binding.bands])
            changes[kind] = next(fits, ",".join(names))
    for kind in ("ebv", "total_mag", "total_flux"):
        if getattr(binding, kind) and "{" not in getattr(binding, kind):
            changes[kind] = spelt(kind, binding.scaling_band())
    return replace(binding, **changes)
