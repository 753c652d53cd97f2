"""The whole job on a mock survey: train, annotate, export and report."""

import itertools
from collections.abc import Callable
from pathlib import Path

from annotator.analysis.evaluation.report import PAGE
from annotator.analysis.evaluation.scoring import evaluate
from annotator.analysis.mock.catalogue import Mock, mock_catalogue
from annotator.analysis.mock.galaxies import COSMOLOGY
from annotator.catalogue.annotate import annotate
from annotator.errors import InputError
from annotator.export.targets import export
from annotator.formula.model import Formula
from annotator.output import check_writable, whole_file
from annotator.training.mass import train_mass
from annotator.training.redshift import train_redshift

TRAINING_ROWS, CATALOGUE_ROWS = 10_000, 100_000
TRAINING, CATALOGUE, ANNOTATED = "training.fits", "catalogue.fits", "annotated.fits"
REDSHIFT, MASS, REPORT = "redshift.json", "mass.json", "report"
EXPORTS = {
    "python": "formulas.py",
    "c": "formulas.c",
    "sql": "formulas.sql",
    "latex": "formulas.tex",
    "topcat": "formulas.topcat",
}


def unused_folder(stem: str) -> Path:
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for path in map(Path, names) if not path.exists() and not path.is_symlink())


def run_demo(folder: Path, *, overwrite: bool, tell: Callable[[str], None]) -> Mock:
    """Fill a directory, with a line to `tell` for each step. The result is the catalogue."""
    _prepare(folder, overwrite)
    training, catalogue = mock_catalogue(TRAINING_ROWS, seed=1), mock_catalogue(CATALOGUE_ROWS, seed=2)
    training.save(folder / TRAINING, overwrite=overwrite)
    catalogue.save(folder / CATALOGUE, overwrite=overwrite)
    tell(f"Simulated {TRAINING_ROWS:,} galaxies to train on and {CATALOGUE_ROWS:,} others to annotate")

    redshift, mass = formulas = _train(training)
    redshift.save(folder / REDSHIFT, overwrite=overwrite)
    mass.save(folder / MASS, overwrite=overwrite)
    tell("Trained a polynomial for redshift, and a linear relation for the masses of red and blue galaxies")

    annotate(folder / CATALOGUE, formulas, folder / ANNOTATED, overwrite=overwrite, jobs=1)
    z = evaluate(folder / CATALOGUE, redshift, target="z_true", report=folder / REPORT, overwrite=overwrite)
    m = evaluate(catalogue, formulas, target="log_mstar_true")
    tell("Annotated the catalogue, and compared it with the truth:")
    for name, scores, unit in (("z_phot", z, "in dz/(1+z)"), ("log_mstar", m, "dex")):
        tell(
            f"  {name:<10}{scores['n']:,} values, scatter {scores['nmad']:.3f} {unit}, "
            f"{scores['coverage_68']:.0%} within their 68% errors"
        )

    for target, name in EXPORTS.items():
        text = export(formulas, target)
        with whole_file(folder / name, overwrite=overwrite) as temporary:
            temporary.write_text(text, "utf-8")
    return catalogue


def _prepare(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a directory: name one for the demo's files.")
    names = (TRAINING, CATALOGUE, ANNOTATED, REDSHIFT, MASS, *EXPORTS.values())
    if not overwrite and (taken := [name for name in (*names, REPORT) if (folder / name).exists()]):
        raise InputError(f"{folder / taken[0]} exists: name another directory, or add --overwrite.")
    (folder / REPORT).mkdir(parents=True, exist_ok=True)
    for name in (*names, f"{REPORT}/{PAGE}"):
        check_writable(folder / name, overwrite=overwrite)


def _train(mock: Mock) -> tuple[Formula, Formula]:
    """The two papers' forms: the quickest to train, and short enough to read."""
    redshift = train_redshift(mock, target="z_true", photometry=mock.photometry, form="polynomial", degree=3)
    mass = train_mass(
        mock,
        target="log_mstar_true",
        redshift="z_true",
        photometry=mock.photometry,
        form="linear",
        h0=COSMOLOGY.h0,
        omega_m=COSMOLOGY.omega_m,
    )
    return redshift, mass
