"""Scoring formulas on a table whose true redshifts or masses are known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from annotator.analysis.metrics import scores
from annotator.analysis.report import check_folder, write_report
from annotator.catalogue.annotate import open_bound
from annotator.catalogue.annotation import Annotation, Progress
from annotator.catalogue.columns import Schema
from annotator.catalogue.job import Formulas
from annotator.catalogue.table import Table
from annotator.catalogue.tally import Tally
from annotator.errors import InputError
from annotator.formula.inputs import Input, Linker
from annotator.formula.magnitudes import measure
from annotator.formula.model import Formula
from annotator.formula.numpy_kernel import Array, FloatArray, numpy_kernel
from annotator.formula.program import FLAG_MEANINGS, Flag, Output, Program
from annotator.training.sample import HIGHEST_REDSHIFT, is_redshift
from annotator.training.units import log_solar_masses

#: Why a row is not scored. It counts under the first reason that applies.
REASONS = {
    "unselected": f"{FLAG_MEANINGS[Flag.UNSELECTED]} (flag 16)",
    "no_target": "the true value is missing or a sentinel",
    "missing_input": f"{FLAG_MEANINGS[Flag.MISSING]} (flag 1)",
    "outside_range": f"{FLAG_MEANINGS[Flag.OUTSIDE]} (flag 8)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, float]):
    """The scores and the counts of rows, by name, and the scored rows themselves."""

    label: str
    program: Program
    target: str
    #: The unit in which a mass target was read.
    unit: str | None
    rows: int
    #: The number of rows for each of REASONS.
    left_out: Mapping[str, int]
    #: estimate, error, flag, truth, magnitude (in the reference band) and redshift (true, or the mass's).
    scored: Mapping[str, Array]

    @property
    def formula(self) -> Formula:
        """The formula that is scored: of two, that for mass."""
        return self.program.formulas[-1]

    @cached_property
    def scores(self) -> dict[str, float]:
        return scores(self.formula.kind, self.scored["estimate"], self.scored["truth"], self.scored["error"])

    @cached_property
    def flagged(self) -> dict[Flag, int]:
        """The scored rows that carry each flag."""
        counts = {flag: int(np.count_nonzero(self.scored["flag"] & flag.value)) for flag in Flag}
        return {flag: count for flag, count in counts.items() if count}

    def describe_rows(self) -> list[str]:
        """How many rows were scored, why the others were not, and which flags the scored ones carry."""
        return [
            f"Scored {self['n']:,} of {self.rows:,} rows",
            *(f"{n:,} not scored: {REASONS[reason]}" for reason, n in self.left_out.items() if n),
            *(f"{n:,} scored with flag {flag:d}: {FLAG_MEANINGS[flag]}" for flag, n in self.flagged.items()),
        ]

    @cached_property
    def _flat(self) -> dict[str, float]:
        reasons = {f"not_scored_{reason}": count for reason, count in self.left_out.items()}
        return {**self.scores, "rows": self.rows, "not_scored": sum(reasons.values()), **reasons}

    def __getitem__(self, name: str) -> float:
        return self._flat[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._flat)

    def __len__(self) -> int:
        return len(self._flat)

    def __repr__(self) -> str:
        return f"Evaluation({self._flat})"


def evaluate(
    table: Any,
    formulas: Formulas,
    *,
    target: str,
    unit: str | None = None,
    report: str | PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Progress = lambda done, rows: None,
    **options: Any,
) -> Evaluation:
    """Score a formula against column `target`. Given a redshift and a mass formula, the target is the mass.

    `unit` is that of a mass target, and `report` a directory for a page with figures. The other options
    are those of `annotate`.
    """
    if report is not None:
        check_folder(report, overwrite=overwrite)
    opened, program = open_bound(table, formulas, extra=[Input(target, kind="target")], prefix="", **options)
    target = next(item.label for item in program.inputs if item.kind == "target")
    unit = _unit(program.formulas[-1], target, unit)
    columns = _compute(opened, program, progress)
    columns["truth"] = _truth(columns["truth"], program, target, unit)
    if program.mass is None:
        columns["redshift"] = columns["truth"]
    flag = columns["flag"]
    reasons = [flag & Flag.UNSELECTED.value > 0, np.isnan(columns["truth"]), flag == Flag.MISSING.value]
    reasons.append(np.isnan(columns["estimate"]))
    kept, left_out = np.ones(len(flag), bool), {}
    for reason, applies in zip(REASONS, reasons, strict=True):
        left_out[reason] = int(np.count_nonzero(kept & applies))
        kept &= ~applies
    if not kept.any():
        found = "; ".join(f"{count:,}: {REASONS[reason]}" for reason, count in left_out.items() if count)
        raise InputError(
            f"no row of {opened.label} can be scored against {target} ({found or 'it is empty'})."
        )
    scored = {name: values[kept] for name, values in columns.items()}
    evaluation = Evaluation(opened.label, program, target, unit, len(flag), left_out, scored)
    if report is not None:
        write_report(evaluation, report, overwrite=overwrite)
    return evaluation


def _unit(formula: Formula, target: str, given: str | None) -> str | None:
    if formula.mass is None:
        if given is not None:
            raise InputError("--unit is that of a mass target, and no mass formula was given.")
        return None
    # Like the photometry, the unit of the column that was trained on is remembered.
    same_column = str(formula.training.get("target")).lower() == target.lower()
    return given or (same_column and str(formula.training.get("unit", ""))) or "log-msun"


def _truth(values: FloatArray, program: Program, target: str, unit: str | None) -> FloatArray:
    """Redshifts or log10 solar masses, with NaN for nulls and sentinels."""
    if program.mass is not None and unit is not None:
        if "/h" in unit and program.mass.h0 is None:
            raise InputError(
                f"the H0 of this formula's masses is unknown, so masses in {unit} cannot score it."
            )
        return log_solar_masses(values, unit, program.mass.h0, target)
    known = is_redshift(values)
    others = values[values >= HIGHEST_REDSHIFT]
    # Sentinels repeat; masses and velocities do not.
    if len(others) > known.sum() and len(np.unique(others)) > 3:
        raise InputError(
            f"column {target} has values around {np.median(others):.3g}, which are no redshifts: "
            "name the true redshifts with --target, or add a mass formula to score masses."
        )
    return np.where(known, values, np.nan)


def _reference_magnitude(table: Table, program: Program) -> Program:
    """The program for the scored formula's reference magnitude. Its inputs are among the formula's."""
    formula, linker = program.formulas[-1], Linker(Schema(table).resolve)
    softening = formula.bands[formula.band_names.index(formula.reference)].softening
    found = measure(linker, program.photometry[-1], formula.reference, softening, errors=False)
    return Program(linker.inputs, tuple(linker.steps), ()).giving((Output("magnitude", found.value),))


def _compute(table: Table, program: Program, progress: Progress) -> dict[str, Array]:
    reference = _reference_magnitude(table, program)
    places = {(item.label, item.test): place for place, item in enumerate(program.inputs)}
    kinds = {item.kind: place for place, item in enumerate(program.inputs)}
    magnitude_kernel = numpy_kernel(reference)
    stem = "log_mstar" if program.mass else "z_phot"
    tally, parts = Tally(), []
    for inputs in table.blocks(program.inputs):
        new, counted = Annotation(program, rows=tally.rows + len(inputs[0])).compute(inputs)
        tally.add(counted)
        magnitude = np.empty(counted.rows, np.float32)
        magnitude_kernel([inputs[places[item.label, item.test]] for item in reference.inputs], [magnitude])
        redshift = new.get("z_phot", magnitude * np.nan)
        if "redshift" in kinds:
            given = inputs[kinds["redshift"]]
            redshift = np.where(np.isfinite(given) & (given > 0), given, redshift)
        estimates = [new[stem + ending] for ending in ("", "_err", "_flag")]
        parts.append([*estimates, inputs[kinds["target"]].astype(np.float64), magnitude, redshift])
        progress(counted.rows, getattr(table, "rows", None))
    tally.check(program, table.label)
    names = ("estimate", "error", "flag", "truth", "magnitude", "redshift")
    return {
        name: np.concatenate([np.empty(0, np.int16), *(part[place] for part in parts)])
        for place, name in enumerate(names)
    }
