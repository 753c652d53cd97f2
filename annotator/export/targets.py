"""Formulas as text for other systems."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from annotator.errors import InputError
from annotator.export.c import c
from annotator.export.latex.document import latex
from annotator.export.python import python
from annotator.export.sql.query import sql
from annotator.export.topcat import topcat
from annotator.formula.file import Formulas
from annotator.link.binding import bind
from annotator.link.program import Program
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
def export(formulas: Formulas, to: str, *, options: ExportOptions) -> str:
    """Formulas as "python", "c", "sql", "latex" or "topcat". The options are those of the command."""
    return export_program(formulas, to, options)[1]


def export_program(formulas: Formulas, to: str, request: ExportOptions) -> tuple[Program, str]:
    """The program that the formulas make, and its text."""
    if to not in TARGETS:
        raise InputError(f"cannot export to {to!r}: choose from {', '.join(TARGETS)}.")
    loaded = load_all(formulas)
    if to == "latex" and any(formula.uses_distance for formula in loaded) and not request.redshift:
        request = replace(request, redshift="redshift")  # equations read no column, so none need be named
    program = _by_kind(_with_outputs(bind(loaded, request), request.outputs))
    own = type_hints(type(request)).keys() - type_hints(Request).keys() - {"outputs"}
    options = {
        name: value for name in own if (value := getattr(request, name)) is not None and value is not False
    }
    if foreign := sorted(options.keys() - inspect.signature(TARGETS[to]).parameters.keys()):
        raise InputError(f"{option(foreign[0])} does not apply to --to {to}: leave it out.")
    if "limit" in options and not 0 < options["limit"] < 2**31:
        raise InputError("--limit takes a number of rows, from 1 to 2,147,483,647.")
    if "keep" in options:
        options["keep"] = list(dict.fromkeys(options["keep"]))
        new = {output.name.lower() for output in program.outputs}
        if clashes := [name for name in options["keep"] if name.lower() in new]:
            raise InputError(f"--keep names {clashes[0]}, which is also a new column: give those a --prefix.")
    try:
        return program, TARGETS[to](program, **options)
    except RecursionError:
        raise InputError(f"the formula's steps are nested too deeply to be written as {to}.") from None


def _by_kind(program: Program) -> Program:
    """The inputs in the order that a caller expects: all the bands, then all their errors, and so on."""
    kinds = [item.kind for item in program.inputs]
    return replace(program, inputs=tuple(sorted(program.inputs, key=lambda item: kinds.index(item.kind))))


def _with_outputs(program: Program, wanted: Sequence[str] | None) -> Program:
    if wanted is None:
        return program
    known = {output.name: output for output in program.outputs}
    chosen = list(dict.fromkeys(wanted))
    if not chosen or not known.keys() >= set(chosen):
        raise InputError(f"--outputs takes some of {', '.join(known)}.")
    return program.giving(tuple(known[name] for name in chosen))
