"""Recognising a survey from its columns, and choosing its built-in formulas."""

from dataclasses import replace
from functools import cache
from typing import TypeVar

from annotator.errors import InputError
from annotator.formula.file import load
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formula.quantity import MASS, REDSHIFT
from annotator.link.choice import overridden
from annotator.link.fitting import bands_found
from annotator.link.request import Request
from annotator.link.surveys import presets, survey
from annotator.tables.columns import Schema

AnyRequest = TypeVar("AnyRequest", bound=Request)
#: A table is taken for a survey's if it has the light of so many of its bands.
FEWEST_BANDS = 3
_built_in = cache(load)


def survey_formulas(request: AnyRequest, schema: Schema | None) -> tuple[tuple[Formula, ...], AnyRequest]:
    """The built-ins of the request's survey, or else the table's, and the request with that preset."""
    given = request.photometry or Photometry()
    preset = given if given.survey else _recognised(given, schema)
    listed = [*map(_built_in, presets().get(str(preset.survey), {}).get("formulas", ()))]
    found = preset.bands if schema is None else bands_found(preset, preset.bands, schema)

    def best(formulas: list[Formula]) -> list[Formula]:
        """Those that have their bands. Failing that, one, whose binding will say what it lacks."""
        lacking = [[b for b in f.bands if b.name.lower() not in map(str.lower, found)] for f in formulas]
        usable = [not bands or (len(bands) == 1 and bands[0].optional) for bands in lacking]
        return [formula for formula, has in zip(formulas, usable, strict=True) if has] or formulas[-1:]

    redshifts, masses = (best([f for f in listed if f.quantity == wanted]) for wanted in (REDSHIFT, MASS))
    if not redshifts and not (request.redshift and masses):
        raise InputError(
            f"{preset.survey} has no built-in redshift formula: name a column of redshifts with --redshift "
            f"to get masses, or make a formula with annotator train redshift --survey {preset.survey}."
        )
    # Masses from two formulas would differ by more than either's scatter, so one serves all rows.
    return (*redshifts, *masses[:1]), replace(request, photometry=preset)


def _recognised(given: Photometry, schema: Schema | None) -> Photometry:
    if schema is None or given.mag or given.flux:
        raise InputError("name formulas with -f, or a survey whose built-in formulas to use with --survey.")
    second_choices = {record.get("otherwise") for record in presets().values()}
    candidates = [survey(name) for name in presets() if name not in second_choices]
    fitting = [p for p in candidates if len(bands_found(p, p.bands, schema)) >= FEWEST_BANDS]
    if not fitting:
        raise InputError(
            f"{schema.label} has the columns of no known survey: name formulas with -f and, if need be, "
            "the bands with --mag or --flux. annotator show lists the surveys and the built-in formulas."
        )
    if len(fitting) > 1:
        names = " and ".join(str(preset.survey) for preset in fitting)
        raise InputError(f"{schema.label} has the columns of {names}: choose one with --survey.")
    preset = fitting[0].with_bands(given.bands) if given.bands else fitting[0]
    return overridden(preset, replace(given, bands=preset.bands), preset.bands)
