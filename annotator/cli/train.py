"""annotator train"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from annotator.cli import options
from annotator.cli.paper_options import add_evolution_options, add_noise_options, paper_options
from annotator.cli.reporting import columns_read, progress_bar, say, score_line
from annotator.cli.show import equations
from annotator.formula.model import Formula
from annotator.output import check_writable

#: A longer formula would push the scores off the screen.
_LONGEST_PRINTED = 60
_MOST_FOR_A_PAPER = 100


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    redshift = kinds.add_parser("redshift", help="a formula for z_phot")
    _add_form_options(redshift, ("mixture", "polynomial", "blend"))
    redshift.add_argument(
        "--error-features",
        action="store_true",
        help="use the errors as inputs, tying the formula to one depth",
    )
    add_evolution_options(redshift)
    add_noise_options(redshift, redshifts=False)
    mass = kinds.add_parser("mass", help="a formula for log M*")
    _add_form_options(mass, ("linear", "polynomial", "blend", "mixture"))
    add_mass_options(mass)
    add_noise_options(mass, redshifts=True)
    other = kinds.add_parser("property", help="a formula for any other column, such as a star-formation rate")
    _add_form_options(other, ("linear", "polynomial", "blend", "mixture"))
    other.add_argument("--name", required=True, help="of the new columns: NAME, NAME_err and NAME_flag")
    other.add_argument("--redshift", metavar="COL", help="the galaxies' redshifts, as a further input")
    _add_linear_options(other)
    add_noise_options(other, redshifts=True)


def add_sample_options(parser: ArgumentParser) -> None:
    """For a command that learns from a table."""
    parser.add_argument("table", metavar="TABLE", help="galaxies with known values")
    parser.add_argument("--target", metavar="COL", required=True, help="the column to learn")
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="the same seed gives the same result"
    )
    parser.add_argument(
        "--reference", metavar="BAND", help="the band that gives brightness (default: i, else r)"
    )
    parser.add_argument("--asinh", action="store_true", help="work in SDSS's asinh magnitudes")
    options.add_table_options(parser)
    options.add_photometry(parser)


def add_mass_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--redshift", metavar="COL", required=True, help="the galaxies' redshifts")
    add("--unit", default="log-msun", help="of the target: [log-]msun[/h|/h2] (default: log-msun)")
    add("--h0", type=float, help="the Hubble constant of the target, in km/s/Mpc")
    add("--omega-m", type=float, help="the matter density of the target")
    add("--imf", help="of the target: chabrier, kroupa, salpeter or kennicutt")
    _add_linear_options(parser)


def _add_linear_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--magnitudes", metavar="u,i", type=options.name_list, help="for the linear form")
    add("--colour", metavar="g,r", type=options.name_list, help="for the linear form")
    add("--split", metavar="A,B", type=options.number_list, help="red is colour > A + B z")


def _add_form_options(parser: ArgumentParser, forms: tuple[str, ...]) -> None:
    add_sample_options(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="F.json", required=True, help="the formula file to write")
    options.add_overwrite(parser)
    add(
        "--form",
        choices=("auto", *forms),
        default="auto",
        help="auto is a mixture for a redshift, and else the simplest within 1%% of the best",
    )
    add("--terms", metavar="N", type=int, help="a polynomial's number of terms")
    add("--degree", metavar="N", type=int, help="a polynomial's highest degree")
    add("--max-coefficients", metavar="N", type=int, help="the most for the value and its error together")
    add(
        "--short",
        metavar="N",
        type=int,
        nargs="?",
        const=True,
        help="a formula for a paper, whose value has at most N coefficients (default: 30)",
    )
    add("--compact", action="store_true", help="stay short enough for SQL without sub-queries (qserv)")
    add(
        "--start-from",
        metavar="FORMULA",
        help="adapt this formula, a file or a built-in, to the table's photometry; a hundred rows will do",
    )
    add("--weights", metavar="COL", help="each galaxy's weight in the fit")
    add("--match", metavar="TABLE", help="weight the galaxies to this table's magnitudes and colours")
    add(
        "--target-err",
        metavar="COL|NUMBER",
        type=_number_or_column,
        help="the target's own uncertainty, added to the error in quadrature (for a mass, in dex)",
    )
    add(
        "--validation",
        metavar="TABLE",
        help="choose the size and calibrate on this table, not on a random fifth",
    )


def _number_or_column(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def run(arguments: Namespace) -> None:
    from annotator.training.mass import MassOptions, train_mass
    from annotator.training.property import PropertyOptions, train_property
    from annotator.training.redshift import RedshiftOptions, train_redshift

    tables = (
        arguments.table,
        arguments.validation,
        arguments.match,
        arguments.start_from,
        getattr(arguments, "redshift_pairs", None),
    )
    check_writable(arguments.output, overwrite=arguments.overwrite, inputs=tables)
    train, record = {
        "redshift": (train_redshift, RedshiftOptions),
        "mass": (train_mass, MassOptions),
        "property": (train_property, PropertyOptions),
    }[arguments.kind]
    name = getattr(arguments, "name", Path(arguments.output).stem)
    with progress_bar("rounds") as progress:
        settings = options.gather(record, arguments, name=name, progress=progress, **paper_options(arguments))
        formula = train(arguments.table, **settings)
    formula.save(arguments.output, overwrite=arguments.overwrite)
    say([*report(formula), f"Wrote {arguments.output}"])


def report(formula: Formula) -> Iterator[str]:
    training = formula.training
    yield from columns_read(training["columns"])
    yield f"Trained on {training['rows']:,} rows; left out {sum(training['left_out'].values()):,}"
    yield from (f"  {count:,}: {reason}" for reason, count in training["left_out"].items())
    if "start" in training:
        yield from _adaptation(formula)
    if "sizes" in training:
        yield f"  {'form':<12}{'coefficients':>12}  validation {training['size_score']}"
    for row in training.get("sizes", ()):
        yield f"  {row['form']:<12}{row['coefficients']:>12}  {row['score']:.5f}{'  kept' * row['kept']}"
    yield f"With its error the formula has {formula.coefficients} coefficients."
    lines = list(equations(formula))
    yield from lines if len(lines) <= _LONGEST_PRINTED else ["annotator show prints it in full."]
    if formula.coefficients > _MOST_FOR_A_PAPER:
        yield "It is too long for a paper: --short trains a less accurate one that takes half a column."
    if formula.target_error:
        yield f"The error holds {formula.target_error:g} for the target's own; coverage_68 is without that."
    if match := training.get("match"):
        yield (
            f"Of {match['galaxies']:,} galaxies of the --match table, {match['unlike']:.1%} have no training "
            f"galaxies like them, and another {match['thin']:.1%} too few to calibrate an error."
        )
    yield f"Held-out scores{', weighted to that table' * bool(match)}: {score_line(formula.scores)}"


def _adaptation(formula: Formula) -> Iterator[str]:
    start, reference = formula.training["start"], formula.reference
    yield f"Offsets that take the table's magnitudes to those of {start['formula']}, with {reference} fixed:"
    for band, offset in start["offsets"].items():
        term, median = start["colour_terms"][band], start["median_colours"][band]
        colour = f"{band} - {reference} {'+' if median < 0 else '-'} {abs(median):.2f}"
        yield f"  {band:<4}{offset:+.3f} +/- {start['offset_errors'][band]:.3f}, and {term:+.3f} ({colour})"
    value = f"ln(1 + {formula.quantity.column})" if formula.quantity.relative else formula.quantity.column
    yield "  and then {0} becomes {1:+.4g} + {2:.4g} {0}".format(value, *start["line"])
    yield f"  {'method':<12}{'held-out rows':>15}{'with a value':>14}{'nmad':>10}{'bias':>11}"
    for row in start["trials"]:
        figures = f"{row['nmad']:>10.4g}{row['bias']:>+11.2g}" if row["given"] else ""
        kept = "  kept" * (row["method"] == start["kept"])
        yield f"  {row['method']:<12}{row['rows']:>15,}{row['given']:>14,}{figures}{kept}"
