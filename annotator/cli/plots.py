"""The outputs of a command that writes a table of results and its plot."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from annotator.cli import options
from annotator.errors import InputError
from annotator.output import check_writable


def add_table_and_plot(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the table to write")
    parser.add_argument(
        "--plot", metavar="FILE", help="a .pdf, .png or .svg (default: the table's name, as .pdf)"
    )
    options.add_overwrite(parser)


def table_and_plot(arguments: Namespace, catalogues: Iterable[str]) -> tuple[Path, Path]:
    """The two paths, checked before any work is done."""
    from annotator.analysis.style import check_plot

    output = Path(arguments.output)
    check_writable(output, overwrite=arguments.overwrite)
    plot = Path(arguments.plot or output.with_name(output.name.removesuffix(".gz")).with_suffix(".pdf"))
    check_plot(plot, overwrite=arguments.overwrite)
    if len({output.resolve(), plot.resolve()} - {Path(name).resolve() for name in catalogues}) < 2:
        raise InputError("the catalogue, the table of results and its plot need three different names.")
    return output, plot
