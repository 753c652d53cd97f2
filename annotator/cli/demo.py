"""annotator demo"""

import os
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from annotator.cli import options
from annotator.cli.reporting import say

_FOLDER = "annotator-demo"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        help=f"for the files (default: {_FOLDER}, numbered if that exists)",
    )
    options.add_overwrite(parser)


def run(arguments: Namespace) -> None:
    from annotator.analysis import demo
    from annotator.analysis.evaluation.report import PAGE
    from annotator.analysis.mock import catalogue as mock

    folder = Path(arguments.folder or (_FOLDER if arguments.overwrite else demo.unused_folder(_FOLDER)))
    catalogue = demo.run_demo(folder, overwrite=arguments.overwrite, tell=lambda line: say([line]))
    files = {
        f"{demo.TRAINING}, {demo.CATALOGUE}": "the mock survey, with its true redshifts and masses",
        f"{demo.REDSHIFT}, {demo.MASS}": "the formulas",
        demo.ANNOTATED: "the catalogue with z_phot, log_mstar, their errors and flags",
        "formulas.{py,c,sql,tex,topcat}": "the formulas for Python, C, ADQL, LaTeX and TOPCAT",
        f"{demo.REPORT}/{PAGE}": "scores and figures for the redshifts: open it in a browser",
    }
    both = f"-f {demo.REDSHIFT} -f {demo.MASS}"
    say(
        [
            "",
            f"The files are in {os.path.join(folder, '')}",
            *(f"  {name:<32}{text}" for name, text in files.items()),
            "",
            "To try next:",
            f"  cd {shlex.quote(str(folder))}",
            f"  annotator show {demo.REDSHIFT}",
            f"  annotator evaluate {demo.CATALOGUE} {both} --target log_mstar_true --report mass-report",
            f"  annotator mass-function {demo.ANNOTATED} --bands {','.join(mock.BANDS)} "
            f"--selection-band {mock.SELECTION_BAND} --faint-limit {mock.LIMIT:g} --area {catalogue.area:g} "
            "-o mass-function.csv",
            f"  annotator export {both} --to sql --dialect postgres",
            "  annotator show    # the built-in formulas, for real surveys",
        ]
    )
