"""annotator mass-function"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from annotator.cli import options
from annotator.cli.plots import add_table_and_plot, table_and_plot
from annotator.cli.reporting import columns_read, progress_bar, say

if TYPE_CHECKING:
    from annotator.analysis.mass_function.estimate import MassFunction


def _area(text: str) -> float | dict[str, float]:
    try:
        if "=" not in text:
            return float(text)
        pairs = [item.rpartition("=")[::2] for item in text.split(",")]
        areas = {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is neither a number nor like W1=12.5,W3=20") from None
    if len(areas) < len(pairs) or "" in areas:
        raise ArgumentTypeError(f"{text!r} must name each field once")
    return areas


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "table", metavar="TABLE", help="an annotated catalogue, or one with masses and redshifts"
    )
    add_table_and_plot(parser)
    options.add_table_options(parser)

    add = parser.add_argument_group("the survey's selection").add_argument
    add("--area", metavar="DEG2", type=_area, required=True, help="or, with --field, like W1=12.5,W3=20")
    add("--selection-band", metavar="BAND", required=True, help="the band of the magnitude limits")
    add("--faint-limit", metavar="MAG", type=float, required=True, help="to which the catalogue is complete")
    add("--bright-limit", metavar="MAG", type=float, help="brighter galaxies are left out (default: none)")
    add("--field", metavar="COL", help="give a curve for each value of this column, too")
    add("--weight", metavar="COL", help="the number of galaxies that each row stands for")

    add = parser.add_argument_group("masses and redshifts").add_argument
    add("--mass", metavar="COL", default="log_mstar", help="(default: log_mstar)")
    add("--unit", default="log-msun", help="of the masses: [log-]msun[/h|/h2] (default: log-msun)")
    add("--redshift", metavar="COL", help="(default: those that the masses used, else z_phot)")
    add("--redshift-err", metavar="COL", help="their errors, if they are photometric")
    add("--h0", type=float, help="the Hubble constant in km/s/Mpc (default: the header's)")
    add("--omega-m", type=float, help="the matter density (default: the header's)")

    add = parser.add_argument_group("bins and k-corrections").add_argument
    add("--z-bins", metavar="Z,Z,...", type=options.number_list, help="edges (default: about six even bins)")
    add("--z-min", metavar="Z", type=float, help="(default: four times the nearby redshifts' error, or 0.01)")
    add("--mass-step", metavar="DEX", type=float, default=0.2, help="(default: 0.2)")
    add("--k-correction", metavar="COL", help="in the selection band (default: from the colours of --bands)")
    add(
        "--wavelengths",
        metavar="A,B,...",
        type=options.number_list,
        help="of --bands, if their names are unusual",
    )
    options.add_photometry(parser)


def run(arguments: Namespace) -> None:
    from annotator.analysis.mass_function.estimate import MassFunctionOptions, mass_function

    (output, plot), overwrite = table_and_plot(arguments, [arguments.table]), arguments.overwrite
    with progress_bar("rows") as progress:
        result = mass_function(
            arguments.table, **options.gather(MassFunctionOptions, arguments, progress=progress)
        )
    result.save(output, overwrite=overwrite)
    result.plot(plot, overwrite=overwrite)
    say([*_report(result), f"Wrote {output} and {plot}"])


def _report(result: "MassFunction") -> Iterator[str]:
    yield from [*columns_read(result.columns_read), *result.notes]
    whole = result["field"] == result["field"][0]
    yield f"Counted {result['n'][whole].sum():,} of {result.rows:,} rows"
    yield from (f"  {count:,} {reason}" for reason, count in result.left_out.items())
    yield f"  {'redshift':<15}{'galaxies':>12}{'flagged':>10}{'lost':>10}  complete above log M"
    for low in dict.fromkeys(result["z_low"].tolist()):
        rows = {name: values[whole & (result["z_low"] == low)] for name, values in result.items()}
        counts = f"{rows['n'].sum():>12,}{rows['n_flagged'].sum():>10,}{rows['n_lost'][0]:>10,}"
        span = f"{low:g} to {rows['z_high'][0]:g}"
        yield f"  {span:<15}{counts}  {rows['log_mass_limit'][0]:.2f}"
