"""Formulas as text for other systems."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from annotator.errors import InputError
from annotator.export.c import c
from annotator.export.latex.document import latex
from annotator.export.plain import bare
from annotator.export.python import python
from annotator.export.selection import selecting, tested_outputs
from annotator.export.sql.expressions import TooLargeError
from annotator.export.sql.query import rules_of, sql
from annotator.export.topcat import topcat
from annotator.formula.file import Formulas, built_in_names, load
from annotator.formula.model import Formula
from annotator.link.binding import bind
from annotator.link.formulas import link
from annotator.link.program import Output, Program
from annotator.link.recognition import survey_formulas
from annotator.link.request import Request, load_all
from annotator.options import keywords, option, type_hints

#: Each writer takes a program. Its keyword arguments are the options that apply to it.
TARGETS: dict[str, Callable[..., str]] = {
    "python": python,
    "c": c,
    "sql": sql,
    "latex": latex,
    "topcat": topcat,
}
_RUBIN = ("rubin", "rubin-cmodel")


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Request):
    """Those after `outputs` apply to the targets whose writers take them."""

    outputs: Sequence[str] | None = None
    keep: Sequence[str] | None = None
    dialect: str | None = None
    table: str | None = None
    limit: int | None = None
    exact_case: bool = False
    function: str | None = None
    document: bool = False
    full: bool = False
    plain: bool = False


@keywords
def export(formulas: Formulas | None, to: str, *, options: ExportOptions) -> str:
    """Formulas as "python", "c", "sql", "latex" or "topcat". The options are those of the command."""
    return export_program(formulas, to, options)[1]


def export_program(formulas: Formulas | None, to: str, request: ExportOptions) -> tuple[Program, str]:
    """The program that the formulas make, and its text. None stands for the built-ins of the survey."""
    if to not in TARGETS:
        raise InputError(f"cannot export to {to!r}: choose from {', '.join(TARGETS)}.")
    options = _writer_options(to, request)
    if formulas is None:
        formulas, request = _built_ins(to, request)
    program = _program(load_all(formulas), to, request)
    new = {output.name.lower() for output in program.outputs}
    if clashes := [name for name in request.keep or () if name.lower() in new]:
        raise InputError(f"--keep names {clashes[0]}, which is also a new column: give those a --prefix.")
    is_rubin = any(binding.survey in _RUBIN for binding in program.photometry)
    try:
        if to == "sql" and is_rubin and request.dialect in (None, "adql", "qserv"):
            return _for_rubin(program, request, options)
        return program, TARGETS[to](program, **options)
    except RecursionError:
        raise InputError(f"the formula's steps are nested too deeply to be written as {to}.") from None
    except TooLargeError as error:
        raise InputError(f"{error}: {_smaller(request)}.") from None


def _built_ins(to: str, request: ExportOptions) -> tuple[Formulas, ExportOptions]:
    """The formulas of the request's survey, as far as this export can hold them."""
    formulas, request = survey_formulas(request, None)
    if request.plain or to == "latex":
        formulas = tuple({formula.quantity: formula for formula in reversed(formulas)}.values())
    is_rubin = request.photometry is not None and request.photometry.survey in _RUBIN
    if to == "sql" and is_rubin and request.dialect in (None, "qserv"):
        # One SELECT holds one short formula: the mass if the redshifts are given, and else the redshift.
        wanted = [formula for formula in formulas if formula.uses_distance == bool(request.redshift)]
        if wanted and (name := next(_flat_built_ins(_program(wanted, to, request), request), None)):
            return name, request
    return formulas, request


def _writer_options(to: str, request: ExportOptions) -> dict[str, Any]:
    own = type_hints(type(request)).keys() - type_hints(Request).keys() - {"outputs"}
    options = {
        name: value for name in own if (value := getattr(request, name)) is not None and value is not False
    }
    if foreign := sorted(options.keys() - inspect.signature(TARGETS[to]).parameters.keys()):
        raise InputError(f"{option(foreign[0])} does not apply to --to {to}: leave it out.")
    if request.quantiles:
        raise InputError("--quantiles have no closed form to export: use --probability, --pdf or annotate.")
    if "limit" in options and not 0 < options["limit"] < 2**31:
        raise InputError("--limit takes a number of rows, from 1 to 2,147,483,647.")
    if "keep" in options:
        options["keep"] = list(dict.fromkeys(options["keep"]))
    return options


def _program(formulas: Sequence[Formula], to: str, request: ExportOptions) -> Program:
    if to == "latex" and any(formula.uses_distance for formula in formulas) and not request.redshift:
        request = replace(request, redshift="redshift")  # equations read no column, so none need be named
    program = bind(formulas, request)
    if to == "sql" and not rules_of(request.dialect or "adql").has_case:
        note = "Error columns are not read: without CASE, a NULL error would cost its row."
        program = _without_optional_errors(program, request, note)
    elif request.plain and all(output.role == "value" for output in _wanted(program, request)):
        program = _without_optional_errors(program, request)
    if to == "sql":
        program = selecting(program)
    elif tested := [output.name for output in tested_outputs(program).values()]:
        raise InputError(f"only --to sql can select on the new column {tested[0]}: change --where.")
    outputs = _wanted(program, request)
    program = bare(program, outputs) if request.plain else program.giving(outputs)
    # A caller expects all the bands, then all their errors, and so on.
    kinds = [item.kind for item in program.inputs]
    return replace(program, inputs=tuple(sorted(program.inputs, key=lambda item: kinds.index(item.kind))))


def _without_optional_errors(program: Program, request: Request, *notes: str) -> Program:
    bindings = tuple(
        binding if formula.needs_errors or request.propagated_error else binding.without_errors()
        for formula, binding in zip(program.formulas, program.photometry, strict=True)
    )
    if bindings == program.photometry:
        return program
    return replace(link(program.formulas, bindings, request), notes=(*program.notes, *notes))


def _wanted(program: Program, request: ExportOptions) -> tuple[Output, ...]:
    if request.outputs is None:
        # The bare formula gives its value, and what an option asked for.
        skipped = ("error", "flag", "formula") if request.plain else ()
        return tuple(output for output in program.outputs if output.role not in skipped)
    known = {output.name: output for output in program.outputs}
    if not request.outputs or not known.keys() >= set(request.outputs):
        raise InputError(f"--outputs takes some of {', '.join(known)}.")
    return tuple(known[name] for name in dict.fromkeys(request.outputs))


def _smaller(request: ExportOptions) -> str:
    shorter = "use a formula trained with --compact or --short, or ask for fewer --outputs"
    return shorter if request.plain else f"{shorter}, or for --plain"


def _for_rubin(program: Program, request: ExportOptions, options: dict[str, Any]) -> tuple[Program, str]:
    """One SELECT if that fits. Sub-selects are for those who may be using Rubin's columns elsewhere."""
    try:
        return program, TARGETS["sql"](program, **options | {"dialect": "qserv"})
    except TooLargeError:
        fitting = " or ".join(f"-f {name}" for name in _flat_built_ins(program, request))
        remedy = f"use {fitting}" if fitting else _smaller(request)
    advice = f"Rubin refuses sub-selects, and this query is too long without them: {remedy}."
    if request.dialect == "qserv":
        raise InputError(advice)
    if request.dialect is None and request.photometry and request.photometry.survey:
        raise InputError(f"{advice} For another service, give --dialect adql.")
    program = replace(program, notes=(*program.notes, advice))
    return program, sql(program, **options)


def _flat_built_ins(program: Program, request: ExportOptions) -> Iterator[str]:
    """The built-in formulas for the same filters and quantities that fit in one SELECT."""
    pairs = zip(program.formulas, program.photometry, strict=True)
    kinds = {(formula.quantity, binding.filters) for formula, binding in pairs}
    for formula in map(load, built_in_names()):
        if (formula.quantity, formula.filters) in kinds and not formula.components:
            redshift = request.redshift if formula.uses_distance else None
            own = ExportOptions(photometry=request.photometry, redshift=redshift, plain=request.plain)
            with suppress(InputError):
                sql(_program([formula], "sql", own), dialect="qserv", plain=own.plain)
                yield formula.name
