"""An evaluation as one self-contained page, with each figure also as a PDF."""

from base64 import b64encode
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from annotator import __version__
from annotator.errors import InputError
from annotator.output import check_writable, whole_file
from annotator.science.metrics import score_lines

if TYPE_CHECKING:
    from annotator.analysis.evaluation.scoring import Evaluation

PAGE = "index.html"


def check_folder(folder: str | PathLike[str], *, overwrite: bool) -> None:
    """Refuse, before any work is done, a directory that could not take a report."""
    if Path(folder).is_dir():
        check_writable(Path(folder, PAGE), overwrite=overwrite)
    elif Path(folder).exists():
        raise InputError(f"{folder} is not a directory: a report needs one for its page and figures.")


def write_report(evaluation: "Evaluation", folder: str | PathLike[str], *, overwrite: bool = False) -> Path:
    """Write the page and the figures into a directory, which is made if need be. The result is the page."""
    files = _files(evaluation)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in files:
        check_writable(Path(folder, name), overwrite=overwrite)
    for name, content in files.items():
        with whole_file(Path(folder, name), overwrite=overwrite) as temporary:
            temporary.write_bytes(content)
    return Path(folder, PAGE)


def _files(evaluation: "Evaluation") -> dict[str, bytes]:
    import jinja2

    from annotator.analysis.evaluation.figures import charts
    from annotator.analysis.style import paper_style, rendered

    files, figures = {}, []
    with paper_style():
        for chart in charts(evaluation.quantity, evaluation.scored, next(iter(evaluation.formulas), None)):
            files[f"{chart.name}.pdf"] = rendered(chart.figure, "pdf")
            figures.append((chart, b64encode(rendered(chart.figure, "svg")).decode()))
    layout = resources.files("annotator.templates").joinpath("report.html.jinja").read_text("utf-8")
    template = jinja2.Template(
        layout, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = template.render(
        evaluation=evaluation,
        scores=score_lines(evaluation.quantity, evaluation.scores),
        figures=figures,
        version=__version__,
    )
    # A file's name may hold bytes that are no text.
    return files | {PAGE: page.encode("utf-8", "replace")}
