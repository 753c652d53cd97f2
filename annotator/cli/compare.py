"""annotator compare"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from annotator.analysis.compare.table import FORMATS, METHODS, POLYNOMIALS
from annotator.cli import options
from annotator.cli.paper_options import add_noise_options, paper_options
from annotator.cli.reporting import progress_bar, say
from annotator.cli.train import add_mass_options, add_sample_options
from annotator.errors import InputError
from annotator.output import check_writable, whole_file

_ENDINGS = {".csv": "csv", ".tex": "latex"}


def add_arguments(parser: ArgumentParser) -> None:
    add_sample_options(parser)
    add_mass_options(parser)
    add = parser.add_argument
    add("--test", metavar="TABLE", help="score on this table, not on a random fifth of the first")
    add("--methods", metavar="NAMES", type=options.name_list, help=f"some of {', '.join(METHODS)}")
    add("--degree", metavar="N", type=int, default=3, help="of the paper's polynomial (default: 3)")
    add("--components", metavar="N", type=int, help="of PLS and PCA (default: by cross-validation)")
    add("--format", choices=FORMATS, help="default: by the output's ending, .csv or .tex, else text")
    add("-o", "--output", metavar="FILE", help="write the table here, not to standard output")
    add("--save", metavar="DIR", type=Path, help="write each method's formula, if it has one, as METHOD.json")
    options.add_overwrite(parser)
    add_noise_options(parser, redshifts=True)


def run(arguments: Namespace) -> None:
    from annotator.analysis.compare.comparison import CompareOptions, compare

    _check_outputs(arguments)
    with progress_bar("methods") as progress:
        settings = options.gather(CompareOptions, arguments, progress=progress, **paper_options(arguments))
        comparison = compare(arguments.table, **settings)
    say(comparison.notes, aside=True)
    text = comparison.table(
        arguments.format or _ENDINGS.get(Path(arguments.output or "").suffix.lower(), "text")
    )
    if arguments.output is None:
        print(text, end="")
    else:
        with whole_file(arguments.output, overwrite=arguments.overwrite) as temporary:
            temporary.write_text(text, encoding="utf-8")
        say([f"Wrote {arguments.output}"], aside=True)
    for name, formula in comparison.formulas.items() if arguments.save else ():
        arguments.save.mkdir(exist_ok=True)
        formula.save(path := arguments.save / f"{name}.json", overwrite=arguments.overwrite)
        say([f"Wrote {path}"], aside=True)


def _check_outputs(arguments: Namespace) -> None:
    paths = [] if arguments.output is None else [Path(arguments.output)]
    if (folder := arguments.save) is not None:
        names = [
            name for name in arguments.methods or METHODS if name in POLYNOMIALS or name.startswith("train-")
        ]
        if not names:
            raise InputError(
                "--save needs a method that has a formula: networks and genetic programs have none."
            )
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is not a directory: --save takes one, and makes it if need be.")
        paths += [folder / f"{name}.json" for name in names] if folder.exists() else [folder]
    tables = arguments.table, arguments.test, arguments.redshift_pairs
    for path in paths:
        check_writable(path, overwrite=arguments.overwrite, inputs=tables)
