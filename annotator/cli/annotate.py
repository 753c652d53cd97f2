"""annotator annotate"""

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from annotator.cli import options
from annotator.cli.reporting import columns_read, progress_bar, say, warn
from annotator.errors import InputError

if TYPE_CHECKING:
    from annotator.catalogue.annotation import Summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tables", metavar="TABLE", nargs="+", help="catalogues, or directories of them")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the new file, or a directory")
    options.add_overwrite(parser)
    options.add_formula_options(parser, required=False)
    options.add_new_column_options(parser)
    options.add_table_options(parser)
    parser.add_argument("--jobs", metavar="N", type=int, help="processes (default: the cores available)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="spread the files over a dask cluster")


def run(arguments: Namespace) -> None:
    from annotator.catalogue.annotate import annotate, is_batch
    from annotator.catalogue.job import RunOptions

    tables = arguments.tables if len(arguments.tables) > 1 else arguments.tables[0]
    many = is_batch(tables, arguments.output)
    with progress_bar("files" if many else "rows") as progress:
        settings = options.gather(RunOptions, arguments, progress=progress, on_failure=_report_failure)
        summary = annotate(tables, arguments.formulas, arguments.output, **settings)
    say(summary.notes)
    report(summary)
    if arguments.redshift and "phot" in arguments.redshift.lower() and not arguments.redshift_err:
        warn([f"the error estimates take {arguments.redshift} as exact: add --redshift-err."])
    if not many:
        say([f"Wrote {arguments.output}"])
        return
    folder = os.path.join(arguments.output, "")
    say([f"Files written to {folder}: {summary.written:,}; skipped as finished: {summary.skipped:,}"])
    if summary.failures:
        raise InputError(f"files that failed: {len(summary.failures):,}. Mend them and run this again.")


def _report_failure(reason: str) -> None:
    say([f"failed: {reason}"], aside=True)


def report(summary: "Summary") -> None:
    from annotator.link.program import FLAG_MEANINGS

    tally = summary.tally
    if summary.columns_read:
        say(columns_read(summary.columns_read))
    for column in tally.counts:
        name, given, galaxies = (
            column.removesuffix("_flag"),
            tally.with_values(column),
            tally.galaxies(column),
        )
        reason = (
            f"; the main reason for the rest is that {summary.reasons[column]}"
            if column in summary.reasons
            else ""
        )
        say([f"{name}: {given:,} of {galaxies:,} galaxies got values{reason}"])
        counts = {flag: tally.flagged(column, flag) for flag in FLAG_MEANINGS}
        say(f"  flag {flag:>2d}: {n:,} ({FLAG_MEANINGS[flag]})" for flag, n in counts.items() if n)
        if not given:
            warn([f"no row got a value of {name}: there is no usable galaxy."])
    warn(summary.warnings)
