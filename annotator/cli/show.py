"""annotator show"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import wrap

from annotator.cli.reporting import say, score_line
from annotator.formula.file import built_in_names, load
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formula.records import to_record
from annotator.link.surveys import presets, survey


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "formula", metavar="FORMULA", nargs="?", help="a formula file, a built-in or a survey"
    )


def run(arguments: Namespace) -> None:
    name = arguments.formula
    if name is None:
        say(_listing())
    elif name in presets() and not Path(name).is_file():
        say(
            [
                f"Survey {name}",
                *_paragraphs(
                    presets()[name]["about"]
                    | {
                        "photometry": _binding(survey(name)),
                        "formulas": ", ".join(presets()[name].get("formulas", ["none"])),
                    }
                ),
            ]
        )
    else:
        say(describe(load(name)))


def _listing() -> Iterator[str]:
    yield "Built-in formulas (annotator show NAME for one):"
    for formula in map(load, built_in_names()):
        text = " ".join(formula.about.get(key, "") for key in ("population", "caution"))
        yield from _item(formula.name, f"{formula.quantity.name} from {','.join(formula.band_names)}. {text}")
    yield "Surveys (for --survey; annotator show NAME for one):"
    for name, record in presets().items():
        yield from _item(name, record["about"]["tables"])


def _item(heading: str, text: str) -> list[str]:
    return wrap(
        text, 100, initial_indent=f"  {heading:<17} ", subsequent_indent=" " * 20, break_on_hyphens=False
    )


def _paragraphs(about: Mapping[str, str]) -> list[str]:
    return [line for heading, text in about.items() for line in _item(heading, text)]


def _binding(photometry: Photometry) -> str:
    record = to_record(photometry)
    values = (",".join(map(str, value)) if isinstance(value, list) else value for value in record.values())
    return "; ".join(f"{key.replace('_', '-')} {value}" for key, value in zip(record, values, strict=True))


def describe(formula: Formula) -> Iterator[str]:
    """All that a formula file says, for a reader."""
    yield f"{formula.name}: {formula.quantity.name}, {formula.form}, {formula.coefficients} coefficients"
    yield from _item("identity", formula.identity)
    facts = {**formula.about, "magnitudes": formula.describe_magnitudes()}
    if formula.mass:
        facts["masses"] = formula.mass.describe()
    if depths := formula.training.get("depths"):
        facts["added noise"] = f"magnitude errors from the 5 sigma depths {depths}"
    if formula.redshift_scatter:
        facts["redshift noise"] = f"scatter of {formula.redshift_scatter:g} (1 + z) in training"
    yield from _paragraphs(facts)
    for binding in formula.photometry:
        yield from _item("photometry", _binding(binding))
    yield from _item("range", "; ".join(formula.describe_ranges()))
    yield from _item("held-out scores", score_line(formula.scores))
    yield from equations(formula)


def equations(formula: Formula) -> Iterator[str]:
    yield f"Formula (value is {formula.quantity.column}):"
    for line in formula.equations():
        yield from wrap(line, 100, initial_indent="  ", subsequent_indent="      ", break_on_hyphens=False)
