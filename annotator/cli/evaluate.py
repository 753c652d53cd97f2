"""annotator evaluate"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from annotator.cli import options
from annotator.cli.reporting import progress_bar, say

if TYPE_CHECKING:
    from annotator.analysis.evaluation import Evaluation


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="galaxies with known values")
    parser.add_argument(
        "--target", metavar="COL", required=True, help="the true redshifts or, with a mass formula, masses"
    )
    parser.add_argument(
        "--unit", help="of a mass target: [log-]msun[/h|/h2] (default: as in training, else log-msun)"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    parser.add_argument("--report", metavar="DIR", help="write an HTML page, and each figure as a PDF")
    options.add_overwrite(parser)
    options.add_formula_options(parser)
    options.add_table_options(parser)


def run(arguments: Namespace) -> None:
    from annotator.analysis.evaluation import evaluate

    settings = options.formula_options(arguments) | options.table_options(arguments)
    settings |= {name: getattr(arguments, name) for name in ("target", "unit", "report", "overwrite")}
    with progress_bar("rows") as progress:
        evaluation = evaluate(arguments.table, arguments.formulas, progress=progress, **settings)
    say(_what_was_scored(evaluation), aside=arguments.json)
    say([json.dumps(dict(evaluation), allow_nan=False)] if arguments.json else _scores(evaluation))
    if arguments.report is not None:
        from annotator.analysis.report import PAGE

        say([f"Wrote {Path(arguments.report, PAGE)}, and each figure as a PDF"], aside=arguments.json)


def _what_was_scored(evaluation: "Evaluation") -> Iterator[str]:
    yield from ["Columns read:", *(f"  {line}" for line in evaluation.program.columns_read)]
    if scale := evaluation.program.mass:
        yield f"Target read as {evaluation.unit}; estimates are {scale.describe()}"
    first, *others = evaluation.describe_rows()
    yield from [first, *(f"  {line}" for line in others)]


def _scores(evaluation: "Evaluation") -> Iterator[str]:
    from annotator.analysis.metrics import DEFINITIONS, score_text

    for name, definition in DEFINITIONS[evaluation.formula.kind].items():
        yield f"{name:<17}{score_text(name, evaluation[name]):>11}  {definition}"
