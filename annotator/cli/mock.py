"""annotator mock"""

from argparse import ArgumentParser, Namespace

from annotator.cli import options
from annotator.cli.reporting import say
from annotator.output import check_writable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the catalogue to write")
    options.add_overwrite(parser)
    parser.add_argument("--rows", metavar="N", type=int, default=100_000, help="galaxies (default: 100000)")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="the same seed gives the same rows")
    parser.add_argument("--survey", metavar="NAME", help="simulate stellar populations in a preset's filters")
    parser.add_argument(
        "--filters",
        metavar="NAME_OR_FILE,...",
        help="or in these: speclite's names, or files of Å and response",
    )
    parser.add_argument(
        "--bands", metavar="B,...", help="some of the survey's bands, or names for the filters"
    )
    parser.add_argument(
        "--limit",
        metavar="MAG",
        type=float,
        help="the faintest magnitude (default: the survey's, or i = 22.5)",
    )
    noise = parser.add_mutually_exclusive_group()
    noise.add_argument(
        "--depths", metavar="MAG,...", type=options.number_list, help="5 sigma depths, which set the noise"
    )
    noise.add_argument("--no-noise", action="store_true", help="true magnitudes, with no error columns")


def run(arguments: Namespace) -> None:
    from annotator.analysis.mock.catalogue import mock_catalogue

    check_writable(arguments.output, overwrite=arguments.overwrite)
    names = "limit", "depths", "survey", "filters", "bands"
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    mock = mock_catalogue(arguments.rows, seed=arguments.seed, noise=not arguments.no_noise, **given)
    mock.save(arguments.output, overwrite=arguments.overwrite)
    say(
        [
            f"Wrote {arguments.output}: {arguments.rows:,} galaxies over {mock.area:g} square degrees",
            f"Columns: {', '.join(mock)}",
        ]
    )
