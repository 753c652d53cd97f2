"""annotator annotate"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from annotator.cli import options
from annotator.cli.reporting import progress_bar, say

if TYPE_CHECKING:
    from annotator.catalogue.annotate import Summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tables", metavar="TABLE", nargs="+", help="catalogues to annotate")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the new file")
    options.add_overwrite(parser)
    options.add_formula_options(parser)
    options.add_new_column_options(parser)
    options.add_table_options(parser)
    parser.add_argument("--jobs", metavar="N", type=int, help="processes (default: the cores available)")


def run(arguments: Namespace) -> None:
    from annotator.catalogue.annotate import annotate

    settings = (
        options.formula_options(arguments)
        | options.new_column_options(arguments)
        | options.table_options(arguments)
        | {"overwrite": arguments.overwrite, "jobs": arguments.jobs}
    )
    with progress_bar("rows") as progress:
        summary = annotate(
            arguments.tables[0], arguments.formulas, arguments.output, progress=progress, **settings
        )
    report(summary)
    say([f"Wrote {arguments.output}"])


def report(summary: "Summary") -> None:
    from annotator.formula.program import FLAG_MEANINGS

    tally = summary.tally
    say(["Columns read:", *(f"  {line}" for line in summary.program.describe_inputs())])
    for column in (output.name for output in summary.program.outputs if output.is_flag):
        name, given = column.removesuffix("_flag"), tally.with_values(column)
        say([f"{name}: {given:,} of {tally.rows:,} rows got values"])
        counts = {flag: tally.flagged(column, flag) for flag in FLAG_MEANINGS}
        say(f"  flag {flag:>2d}: {n:,} ({FLAG_MEANINGS[flag]})" for flag, n in counts.items() if n)
        if not given:
            say([f"warning: no row got a value of {name}: there is no usable galaxy."], aside=True)
