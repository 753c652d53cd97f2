"""Formulas as text for other systems."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

from annotator.catalogue.binding import bind
from annotator.catalogue.job import Formulas, load_all
from annotator.errors import InputError
from annotator.export.c import c
from annotator.export.latex import latex, notebook
from annotator.export.python import python
from annotator.export.sql import sql
from annotator.export.topcat import topcat
from annotator.formula.link import Request
from annotator.formula.model import Formula
from annotator.formula.photometry import option
from annotator.formula.program import Program

#: Each writer takes a program. Its keyword arguments are the options that apply to it.
TARGETS: dict[str, Callable[..., str]] = {
    "python": python,
    "c": c,
    "sql": sql,
    "latex": latex,
    "topcat": topcat,
}


def export(formulas: Formulas, to: str, **options: Any) -> str:
    """Formulas as "python", "c", "sql", "latex" or "topcat".

    The options are those of the command: `dialect`, `table`, `keep`, `outputs`, `limit`, `exact_case`,
    `function` and `document`, and those that `annotate` has for binding formulas to columns.
    """
    return export_program(formulas, to, **options)[1]


def export_program(
    formulas: Formulas, to: str, *, outputs: Sequence[str] | str | None = None, **options: Any
) -> tuple[Program, str]:
    """The program that the formulas make, and its text."""
    if to not in TARGETS:
        raise InputError(f"cannot export to {to!r}: choose from {', '.join(TARGETS)}.")
    request = Request(**{f.name: options.pop(f.name) for f in fields(Request) if f.name in options})
    loaded = load_all(formulas)
    if to == "latex" and loaded[-1].mass and not request.redshift:
        request = replace(request, redshift="redshift")  # equations read no column, so none need be named
    program = _by_kind(_with_outputs(bind(loaded, request), outputs))
    options = {name: value for name, value in options.items() if value is not None and value is not False}
    if foreign := sorted(options.keys() - inspect.signature(TARGETS[to]).parameters.keys()):
        raise InputError(f"{option(foreign[0])} does not apply to --to {to}: leave it out.")
    if "limit" in options and not (isinstance(options["limit"], int) and 0 < options["limit"] < 2**31):
        raise InputError("--limit takes a number of rows, from 1 to 2,147,483,647.")
    if "keep" in options:
        options["keep"] = _listed(options["keep"])
        new = {output.name.lower() for output in program.outputs}
        if clashes := [name for name in options["keep"] if name.lower() in new]:
            raise InputError(f"--keep names {clashes[0]}, which is also a new column: give those a --prefix.")
    try:
        return program, TARGETS[to](program, **options)
    except RecursionError:
        raise InputError(f"the formula's steps are nested too deeply to be written as {to}.") from None


def _listed(names: Sequence[str] | str) -> list[str]:
    return list(dict.fromkeys(names.split(",") if isinstance(names, str) else names))


def _by_kind(program: Program) -> Program:
    """The inputs in the order that a caller expects: all the bands, then all their errors, and so on."""
    kinds = [item.kind for item in program.inputs]
    return replace(program, inputs=tuple(sorted(program.inputs, key=lambda item: kinds.index(item.kind))))


def _with_outputs(program: Program, wanted: Sequence[str] | str | None) -> Program:
    if wanted is None:
        return program
    known = {output.name: output for output in program.outputs}
    chosen = _listed(wanted)
    if not chosen or not known.keys() >= set(chosen):
        raise InputError(f"--outputs takes some of {', '.join(known)}.")
    return program.giving(tuple(known[name] for name in chosen))


def notebook_latex(formula: Formula) -> str:
    return notebook(formula)
