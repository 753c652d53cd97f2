"""Options that several commands share, and their translation into the library's arguments."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from typing import Any

from annotator.errors import InputError
from annotator.formula.photometry import PARTS, Photometry
from annotator.options import option, type_hints

_COLUMNS = {
    "mag": "magnitude columns, such as 'MAG_{band}' or 'MODELMAG[{index}]' (default: {band})",
    "mag_err": "their errors",
    "flux": "flux columns, in place of magnitudes",
    "flux_err": "their errors",
    "flux_ivar": "their inverse variances",
    "extinction": "Galactic extinction still to remove, in magnitudes",
    "transmission": "or as the fraction of light transmitted",
    "ebv": "or the E(B-V) column",
    "total_mag": "the reference band's total magnitude, for masses where colours come from apertures",
    "total_flux": "or its total flux",
}


def name_list(text: str) -> list[str]:
    items = [item.strip() for item in text.split(",")]
    if not all(items):
        raise ArgumentTypeError(f"{text!r} is not a comma-separated list of names")
    return items


def number_list(text: str) -> list[float]:
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a comma-separated list of numbers") from None


def _renaming(text: str) -> tuple[str, str]:
    theirs, _, ours = text.partition("=")
    if not theirs or not ours:
        raise ArgumentTypeError(f"{text!r} is not like V=g")
    return theirs, ours


def _offsets(text: str) -> dict[str, float]:
    try:
        return {band.strip(): float(offset) for band, offset in (item.split("=") for item in text.split(","))}
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not like J=0.91,Ks=1.85") from None


def add_where(parser: ArgumentParser) -> None:
    parser.add_argument("--where", metavar="CONDITION", help="select rows, as in 'r < 21 and type == 3'")


def add_table_options(parser: ArgumentParser) -> None:
    """For a command that reads a table."""
    add_where(parser)
    parser.add_argument(
        "--hdu",
        metavar="N|NAME",
        type=lambda text: int(text) if text.isdecimal() else text,
        help="the table to read, in a file with several (default: the one with the needed columns)",
    )
    parser.add_argument(
        "--names", metavar="COLS", type=name_list, help="column names for a text file with no header"
    )


def gather(record: type, arguments: Namespace, **others: Any) -> dict[str, Any]:
    """The library's keywords for the options in this record."""
    given = vars(arguments) | others | {"photometry": photometry(arguments)}
    return {name: given[name] for name in type_hints(record) if given.get(name) is not None}


def add_photometry(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "photometry",
        "Where the table's bands are. A formula remembers what it was trained with; "
        "each of these replaces its own part of that. "
        "A comma-separated list of columns may stand for a pattern.",
    )
    group.add_argument("--survey", metavar="NAME", help="a survey's preset (annotator show lists them)")
    group.add_argument("--no-cut", action="store_true", help="with --survey: take every row for a galaxy")
    group.add_argument("--bands", metavar="u,g,r,i,z", type=name_list, help="the bands, blue to red")
    for name, text in _COLUMNS.items():
        metavar = "COL" if name in ("ebv", "total_mag", "total_flux") else "PATTERN"
        group.add_argument(option(name), metavar=metavar, help=text)
    group.add_argument("--zeropoint", metavar="MAG", type=float, help="the magnitude of a unit flux")
    group.add_argument("--ebv-coefficients", metavar="R,...", type=number_list, help="A/E(B-V) for each band")
    group.add_argument(
        "--dereddened", action="store_true", default=None, help="the bands are corrected for extinction"
    )
    group.add_argument("--undetected", metavar="nan|NUMBER", help="what the table writes for a non-detection")
    group.add_argument(
        "--vega", metavar="BAND=OFFSET,...", type=_offsets, help="Vega bands; adding OFFSET gives AB"
    )
    group.add_argument("--total-band", metavar="BAND", help="the band of the total light, if another")
    group.add_argument(
        "--band", metavar="V=g", type=_renaming, action="append", help="use band g as the formula's band V"
    )


def photometry(arguments: Namespace) -> Photometry | None:
    names = [
        "bands",
        *_COLUMNS,
        "zeropoint",
        "ebv_coefficients",
        "total_band",
        "dereddened",
        "undetected",
        "vega",
    ]
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if arguments.dereddened and len(given.keys() & PARTS["extinction"]) > 1:
        raise InputError("--dereddened leaves no extinction to remove: leave out one of the two.")
    if arguments.band:
        given["rename"] = dict(arguments.band)
    if arguments.no_cut:
        if arguments.survey is None:
            raise InputError("--no-cut drops a preset's cut for galaxies: name the preset with --survey.")
        given["galaxies"] = None
    if arguments.survey is None:
        return Photometry(**given) if given else None
    from annotator.link.surveys import survey

    preset = survey(arguments.survey)
    if "mag" in given or "flux" in given:
        raise InputError("--survey names the columns itself: leave it out to name them with --mag or --flux.")
    if "bands" in given:
        preset = preset.with_bands(given.pop("bands"))
    cleared = {
        name: empty for group in PARTS.values() if given.keys() & group for name, empty in group.items()
    }
    return replace(preset, **(cleared | given))


def add_formula_options(parser: ArgumentParser, *, required: bool = True) -> None:
    """For a command that applies formulas."""
    parser.add_argument(
        "-f",
        "--formula",
        dest="formulas",
        metavar="FORMULA",
        action="append",
        required=required,
        help="a formula file or a built-in's name; once for each formula (default: the survey's built-ins)",
    )
    parser.add_argument(
        "--redshift", metavar="COL", help="redshifts for a mass or a property; z_phot fills gaps"
    )
    parser.add_argument("--redshift-err", metavar="COL", help="their errors")
    parser.add_argument("--imf", help="convert masses to chabrier, kroupa, salpeter or kennicutt")
    parser.add_argument("--h0", type=float, help="convert masses to this Hubble constant, in km/s/Mpc")
    add_photometry(parser)


def add_new_column_options(parser: ArgumentParser) -> None:
    """For a command that makes the new columns."""
    parser.add_argument("--keep", metavar="COLS", type=name_list, help="carry only these input columns")
    parser.add_argument("--prefix", metavar="TEXT", default="", help="put this before the new columns' names")
    parser.add_argument(
        "--propagated-error", action="store_true", help="add z_phot_err_phot, from the magnitude errors alone"
    )
    add = parser.add_argument_group("from the redshift's distribution").add_argument
    add(
        "--probability",
        metavar="LOW:HIGH",
        action="append",
        help="add z_phot_p1, ...; an end may be left open",
    )
    add(
        "--outlier-probability",
        action="store_true",
        help="add z_phot_outlier: the chance of a miss by 0.15 (1 + z)",
    )
    add("--quantiles", metavar="0.16,0.84", type=number_list, help="add z_phot_q16, z_phot_q84, ...")
    add("--pdf", action="store_true", help="add each component's weight, centre and width in ln(1 + z)")


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
