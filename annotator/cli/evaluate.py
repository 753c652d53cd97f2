"""annotator evaluate"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from annotator.cli import options
from annotator.cli.reporting import columns_read, progress_bar, say, warn
from annotator.formula.model import cautions

if TYPE_CHECKING:
    from annotator.analysis.evaluation.scoring import Evaluation


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="galaxies with known values")
    parser.add_argument("--target", metavar="COL", required=True, help="the true values")
    parser.add_argument(
        "--unit", help="of a mass target: [log-]msun[/h|/h2] (default: as in training, else log-msun)"
    )
    parser.add_argument("--weights", metavar="COL", help="each galaxy's weight in the scores")
    parser.add_argument("--estimate", metavar="COL", help="score this column, in place of formulas")
    parser.add_argument("--estimate-err", metavar="COL", help="its 68%% half-widths")
    parser.add_argument(
        "--quantity", metavar="NAME", help="what is scored: redshift, mass or a property's name"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    parser.add_argument("--report", metavar="DIR", help="write an HTML page, and each figure as a PDF")
    options.add_overwrite(parser)
    options.add_formula_options(parser, required=False)
    options.add_table_options(parser)


def run(arguments: Namespace) -> None:
    from annotator.analysis.evaluation.scoring import EvaluateOptions, evaluate

    with progress_bar("rows") as progress:
        settings = options.gather(EvaluateOptions, arguments, progress=progress)
        evaluation = evaluate(arguments.table, arguments.formulas, **settings)
    say(_what_was_scored(evaluation), aside=arguments.json)
    say([json.dumps(dict(evaluation), allow_nan=False)] if arguments.json else _scores(evaluation))
    warn(evaluation.warnings)
    if arguments.report is not None:
        from annotator.analysis.evaluation.report import PAGE

        say([f"Wrote {Path(arguments.report, PAGE)}, and each figure as a PDF"], aside=arguments.json)


def _what_was_scored(evaluation: "Evaluation") -> Iterator[str]:
    yield from columns_read(evaluation.program.columns_read)
    if not evaluation.formulas:
        yield f"Scored as a {evaluation.quantity.name}; --quantity changes that"
    if evaluation.unit and (scale := evaluation.program.mass):
        yield f"Target read as {evaluation.unit}; estimates are {scale.describe()}"
    first, *others = evaluation.describe_rows()
    yield from [first, *(f"  {line}" for line in others), *evaluation.notes]
    yield from cautions(evaluation.program.formulas)


def _scores(evaluation: "Evaluation") -> Iterator[str]:
    from annotator.science.metrics import score_lines

    for name, value, definition in score_lines(evaluation.quantity, evaluation.scores):
        yield f"{name:<17}{value:>11}  {definition}"
