"""annotator train"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from annotator.cli import options
from annotator.cli.reporting import say, score_line
from annotator.cli.show import equations
from annotator.formula.model import Formula
from annotator.output import check_writable

_SHARED = ("target", "form", "seed", "reference", "asinh")
_OWN = {
    "redshift": ("terms", "degree", "error_features"),
    "mass": ("redshift", "unit", "h0", "omega_m", "imf", "magnitudes", "colour", "split"),
}


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    redshift = _add_kind(kinds.add_parser("redshift", help="a formula for z_phot"), ("polynomial",))
    redshift.add_argument("--terms", metavar="N", type=int, help="a polynomial's number of terms")
    redshift.add_argument("--degree", metavar="N", type=int, help="a polynomial's highest degree")
    redshift.add_argument(
        "--error-features",
        action="store_true",
        help="use the errors as inputs, tying the formula to one depth",
    )
    mass = _add_kind(kinds.add_parser("mass", help="a formula for log M*"), ("linear",))
    mass.add_argument("--redshift", metavar="COL", required=True, help="the galaxies' redshifts")
    mass.add_argument(
        "--unit", default="log-msun", help="of the target: [log-]msun[/h|/h2] (default: log-msun)"
    )
    mass.add_argument("--h0", type=float, help="the Hubble constant of the target, in km/s/Mpc")
    mass.add_argument("--omega-m", type=float, help="the matter density of the target")
    mass.add_argument("--imf", help="of the target: chabrier, kroupa, salpeter or kennicutt")
    mass.add_argument("--magnitudes", metavar="u,i", type=options.name_list, help="for the linear form")
    mass.add_argument("--colour", metavar="g,r", type=options.name_list, help="for the linear form")
    mass.add_argument("--split", metavar="A,B", type=options.number_list, help="red is colour > A + B z")


def _add_kind(parser: ArgumentParser, forms: tuple[str, ...]) -> ArgumentParser:
    parser.add_argument("table", metavar="TABLE", help="galaxies with known values")
    parser.add_argument("--target", metavar="COL", required=True, help="the column to learn")
    parser.add_argument("-o", "--output", metavar="F.json", required=True, help="the formula file to write")
    options.add_overwrite(parser)
    parser.add_argument("--form", choices=("auto", *forms), default="auto")
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="the same seed gives the same formula"
    )
    parser.add_argument(
        "--reference", metavar="BAND", help="the band that gives brightness (default: i, else r)"
    )
    parser.add_argument("--asinh", action="store_true", help="work in SDSS's asinh magnitudes")
    options.add_table_options(parser)
    options.add_photometry(parser)
    return parser


def run(arguments: Namespace) -> None:
    import annotator

    check_writable(arguments.output, overwrite=arguments.overwrite)
    formula = getattr(annotator, f"train_{arguments.kind}")(
        arguments.table,
        photometry=options.photometry(arguments),
        name=Path(arguments.output).stem,
        **{name: getattr(arguments, name) for name in (*_SHARED, *_OWN[arguments.kind])},
        **options.table_options(arguments),
    )
    formula.save(arguments.output, overwrite=arguments.overwrite)
    say([*report(formula), f"Wrote {arguments.output}"])


def report(formula: Formula) -> Iterator[str]:
    training = formula.training
    yield from ["Columns read:", *(f"  {line}" for line in training["columns"])]
    yield f"Trained on {training['rows']:,} rows; left out {sum(training['left_out'].values()):,}"
    yield from (f"  {count:,}: {reason}" for reason, count in training["left_out"].items())
    yield f"  {'form':<12}{'coefficients':>12}  validation {training['size_score']}"
    for row in training["sizes"]:
        yield f"  {row['form']:<12}{row['coefficients']:>12}  {row['score']:.5f}{'  kept' * row['kept']}"
    yield from equations(formula)
    yield f"Held-out scores: {score_line(formula.scores)}"
