"""The formula file: versioned JSON. Loading one parses its text and never runs it."""

import json
from collections.abc import Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from annotator.errors import InputError
from annotator.formula.expression import parse
from annotator.formula.model import Formula
from annotator.formula.printer import render
from annotator.formula.quantity import STANDARD, Property, Quantity
from annotator.formula.records import from_record, to_record
from annotator.formula.steps import Range, Step
from annotator.output import whole_file

FORMAT = "galaxy-annotator formula"
VERSION = 2
MAX_BYTES = 500_000
FormulaSource: TypeAlias = Formula | str | PathLike[str]
Formulas: TypeAlias = FormulaSource | Sequence[FormulaSource]


def built_in_names() -> list[str]:
    entries = files("annotator.formulas").iterdir()
    return sorted(entry.name.removesuffix(".json") for entry in entries if entry.name.endswith(".json"))


def load(source: FormulaSource) -> Formula:
    """The formula in a file, or the built-in formula of that name."""
    if isinstance(source, Formula):
        return source
    if not isinstance(source, str | PathLike):
        raise InputError(f"a {type(source).__name__} is no formula: give a Formula, a file or a built-in.")
    if isinstance(source, str) and source in built_in_names():
        if Path(source).is_file():
            raise InputError(
                f"{source} is both a file and a built-in formula: write ./{source} for the file."
            )
        return loads((files("annotator.formulas") / f"{source}.json").read_bytes(), source)
    try:
        with open(source, "rb") as stream:
            return loads(stream.read(MAX_BYTES + 1), str(source))
    except FileNotFoundError:
        known = ", ".join(built_in_names())
        raise InputError(f"{source} is neither a file nor a built-in formula ({known}).") from None
    except OSError as error:
        raise InputError(f"cannot read the formula {source}: {error.strerror}.") from error


def loads(content: bytes, label: str) -> Formula:
    if len(content) > MAX_BYTES:
        raise InputError(f"{label} is not a formula file: those are JSON of at most {MAX_BYTES:,} bytes.")
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(
            f"{label} is not a formula file, or is damaged: it is not valid JSON{place}."
        ) from error
    if not isinstance(record, dict) or record.pop("format", None) != FORMAT:
        raise InputError(f"{label} is not a formula file: make one with annotator train.")
    version = record.pop("version", None)
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{label} has format version {version}, newer than this release's {VERSION}: "
            "upgrade galaxy-annotator."
        )
    try:
        if type(version) is not int or version < 1:
            raise InputError("its format version is not valid.")
        if version == 1:
            record["quantity"] = record.pop("kind", None)
        quantity = _read_quantity(record.pop("quantity", None))
        steps = record.pop("steps", None)
        if not isinstance(steps, list):
            raise InputError("it has no list of steps.")
        return from_record(
            Formula, record, "the formula", quantity=quantity, steps=tuple(map(_read_step, steps))
        )
    except InputError as error:
        raise InputError(f"{label} is damaged: {error}") from error


def _read_quantity(record: Any) -> Quantity:
    if isinstance(record, str) and record in STANDARD:
        return STANDARD[record]
    if not isinstance(record, dict):
        raise InputError(f"its quantity must be {', '.join(STANDARD)} or the description of a property.")
    return from_record(Property, record, "the quantity").quantity


def _quantity_record(quantity: Quantity) -> Any:
    is_standard = quantity in STANDARD.values()
    return (
        quantity.name if is_standard else to_record(Property(quantity.name, quantity.outlier, quantity.needs))
    )


def _read_step(record: Any) -> Step:
    match record:
        case str(text):
            limits = None
        case {"step": str(text), **edges}:
            limits = from_record(Range, edges, "a step's range")
        case _:
            raise InputError('each step must be text like "x = 1 + y", alone or with a range.')
    name, _, expression = text.partition("=")
    return Step(name.strip(), parse(expression), limits)


def _step_record(step: Step) -> Any:
    text = f"{step.name} = {render(step.expr)}"
    return text if step.range is None else {"step": text, **to_record(step.range)}


def dumps(formula: Formula) -> str:
    """JSON with one line for each entry, band, binding and step."""
    record = {"format": FORMAT, "version": VERSION, **to_record(formula)}
    record["quantity"] = _quantity_record(formula.quantity)
    record["steps"] = [_step_record(step) for step in formula.steps]

    def line(value: Any) -> str:
        return json.dumps(value, allow_nan=False)

    def entry(value: Any) -> str:
        if isinstance(value, list):
            return "[\n    " + ",\n    ".join(map(line, value)) + "\n  ]"
        if isinstance(value, dict):
            return "{\n    " + ",\n    ".join(f"{line(k)}: {line(v)}" for k, v in value.items()) + "\n  }"
        return line(value)

    return "{\n" + ",\n".join(f"  {line(key)}: {entry(value)}" for key, value in record.items()) + "\n}\n"


def save(formula: Formula, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write the formula's file."""
    content = dumps(formula).encode()
    loads(content, "the formula")  # never write a file that would be refused later
    with whole_file(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(content)
