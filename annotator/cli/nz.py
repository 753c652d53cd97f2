"""annotator nz"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from annotator.cli import options
from annotator.cli.plots import add_table_and_plot, table_and_plot
from annotator.cli.reporting import columns_read, progress_bar, say, warn
from annotator.formula.model import cautions

if TYPE_CHECKING:
    from annotator.analysis.nz.estimate import RedshiftDistributions


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("tables", metavar="TABLE", nargs="+", help="catalogues, whose galaxies are taken together")
    add("--bins", metavar="Z,Z,...", type=options.number_list, required=True, help="edges in z_phot")
    add("--weights", metavar="COL", help="each galaxy's weight")
    add("--z-max", metavar="Z", type=float, help="the table's end (default: 4, or beyond the training set)")
    add("--z-step", metavar="DZ", type=float, help="(default: 0.01)")
    add_table_and_plot(parser)
    options.add_formula_options(parser)
    options.add_table_options(parser)


def run(arguments: Namespace) -> None:
    from annotator.analysis.nz.estimate import NzOptions, nz

    output, plot = table_and_plot(arguments, arguments.tables)
    with progress_bar("rows") as progress:
        settings = options.gather(NzOptions, arguments, progress=progress)
        result = nz(arguments.tables, arguments.formulas, **settings)
    result.save(output, overwrite=arguments.overwrite)
    result.plot(plot, overwrite=arguments.overwrite)
    say([*_report(result), f"Wrote {output} and {plot}"])
    warn(result.warnings)


def _report(result: "RedshiftDistributions") -> Iterator[str]:
    yield from columns_read(result.columns_read)
    yield f"Counted {sum(item.galaxies for item in result.bins):,} of {result.rows:,} rows"
    yield from (f"  {count:,} left out: {reason}" for reason, count in result.left_out.items())
    yield f"  {'z_phot':<15}{'galaxies':>12}{'flagged':>10}{'mean z':>9}  off the grid"
    for item in result.bins:
        span, counts = f"{item.low:g} to {item.high:g}", f"{item.galaxies:>12,}{item.flagged:>10,}"
        yield f"  {span:<15}{counts}" + f"{item.mean:>9.4f}  {item.off_grid:.2%}" * bool(item.galaxies)
    yield from cautions(result.formulas)
