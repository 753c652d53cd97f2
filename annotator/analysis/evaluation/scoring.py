"""Scoring formulas, or a column of estimates, on a table whose true values are known."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from annotator.analysis.evaluation.report import check_folder, write_report
from annotator.arrays import Array, FloatArray
from annotator.catalogue.annotation import Annotation
from annotator.catalogue.job import Job, JobOptions
from annotator.catalogue.reading import Reader
from annotator.catalogue.tally import remaining
from annotator.errors import InputError
from annotator.formula.file import Formulas
from annotator.formula.model import Formula
from annotator.formula.quantity import MASS, REDSHIFT, STANDARD, Quantity
from annotator.link.program import FLAG_MEANINGS, Flag, Program
from annotator.link.request import Request
from annotator.options import Progress, keywords, no_progress
from annotator.science.calibration import distribution_scores, mixture_of
from annotator.science.metrics import property_of, scores
from annotator.science.targets import is_weight, property_values, true_values
from annotator.tables.inputs import Input

#: Why a row is not scored. It counts under the first reason that applies.
REASONS = {
    "unselected": f"{FLAG_MEANINGS[Flag.UNSELECTED]} (flag 16)",
    "no_target": "the true value is missing or a sentinel",
    "no_weight": "the weight is not a positive number",
    "missing_input": f"{FLAG_MEANINGS[Flag.MISSING]} (flag 1)",
    "outside_range": f"{FLAG_MEANINGS[Flag.OUTSIDE]} (flag 8)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, float]):
    """The scores and the counts of rows, by name, and the scored rows themselves."""

    label: str
    program: Program
    quantity: Quantity
    #: The name of the formulas that are scored, or of the column.
    name: str
    target: str
    #: The unit in which a mass target was read.
    unit: str | None
    rows: int
    #: The number of rows for each of REASONS.
    left_out: Mapping[str, int]
    #: estimate, flag and truth; where there are such, error, weight, magnitude (in the reference band),
    #: redshift, and the distribution's w1, mu1, s1 and so on.
    scored: Mapping[str, Array]
    #: How the scores are to be read.
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def formulas(self) -> list[Formula]:
        return [formula for formula in self.program.formulas if formula.quantity.name == self.quantity.name]

    @cached_property
    def scores(self) -> dict[str, float]:
        rows, weights = self.scored, self.scored.get("weight")
        found = scores(self.quantity, rows["estimate"], rows["truth"], rows.get("error"), weights)
        return found | (distribution_scores(mixture_of(rows), rows["truth"], weights) if "w1" in rows else {})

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


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(JobOptions):
    target: str
    #: A column by which the scores are weighted.
    weights: str | None = None
    #: Of a mass target.
    unit: str | None = None
    #: Columns of estimates, and of their errors, to score in place of formulas.
    estimate: str | None = None
    estimate_err: str | None = None
    #: What is scored, where the formulas or the columns' names leave that open.
    quantity: str | None = None
    #: A directory for a page with figures.
    report: str | PathLike[str] | None = None
    overwrite: bool = False
    progress: Progress = no_progress


@keywords
def evaluate(table: Any, formulas: Formulas | None = None, *, options: EvaluateOptions) -> Evaluation:
    """Score formulas, or the column `estimate`, against column `target`. The options are the command's."""
    if (formulas is None) == (options.estimate is None) or (options.estimate_err and not options.estimate):
        raise InputError(
            "give formulas with -f, or else a column with --estimate and perhaps --estimate-err."
        )
    if options.report is not None:
        check_folder(options.report, overwrite=options.overwrite)
    found = _of_column(table, options) if formulas is None else _of_formulas(table, formulas, options)
    flag = found.scored["flag"]
    reasons = {
        "unselected": flag & Flag.UNSELECTED.value > 0,
        "no_target": np.isnan(found.scored["truth"]),
        **({"no_weight": ~is_weight(found.scored["weight"])} if options.weights else {}),
        "missing_input": flag == Flag.MISSING.value,
        "outside_range": np.isnan(found.scored["estimate"]),
    }
    left_out = Counter[str]()
    kept = remaining(reasons, left_out)
    if not kept.any():
        why = "; ".join(f"{count:,}: {REASONS[reason]}" for reason, count in left_out.items() if count)
        raise InputError(
            f"no row of {found.label} can be scored against {found.target} ({why or 'it is empty'})."
        )
    scored, notes = {name: rows[kept] for name, rows in found.scored.items()}, list(found.notes)
    if (weights := scored.get("weight")) is not None:
        worth = weights.sum() ** 2 / (weights**2).sum()
        notes.append(f"The scores are weighted by {options.weights}, so the rows count as {worth:,.0f}")
    found = replace(found, left_out=dict(left_out), scored=scored, notes=notes)
    if options.report is not None:
        write_report(found, options.report, overwrite=options.overwrite)
    return found


def _of_formulas(source: Any, formulas: Formulas, options: EvaluateOptions) -> Evaluation:
    job = Job.of(formulas, options)
    if _scores_distributions(job.formulas):
        job = replace(job, options=replace(job.options, pdf=True))
    named = {"target": options.target, "weight": options.weights}
    table, program = job.open(source, tuple(Input(name, kind=kind) for kind, name in named.items() if name))
    target = next(item.label for item in program.inputs if item.kind == "target")
    scored = _scored_formulas(job.formulas, target, options.quantity)
    quantity = scored[0].quantity
    # Like the photometry, the unit of the column that was trained on is remembered.
    trained = [str(f.training.get("unit", "")) for f in scored if _learned_from(f, target)]
    unit, h0 = _unit(quantity, options.unit, *trained), program.mass.h0 if program.mass else None
    if unit and "/h" in unit and h0 is None:
        raise InputError(f"the H0 of this formula's masses is unknown, so masses in {unit} cannot score it.")
    annotation = Annotation(program, table, progress=options.progress)
    columns = annotation.whole(table)
    summary = annotation.finish()
    own = {
        output.role: columns[output.name] for output in program.outputs if output.quantity == quantity.name
    }
    own["estimate"], own["truth"] = (
        own.pop("value"),
        true_values(quantity, columns["target"], target, unit, h0),
    )
    if quantity == REDSHIFT:
        own["redshift"] = own["truth"]
    if options.weights:
        own["weight"] = columns["weight"]
    # Residuals from the very values that a formula imitates cannot show those values' own error.
    hidden = np.array([formula.target_error * _learned_from(formula, target) for formula in scored])
    notes = []
    if hidden.any():
        each = hidden[own["formula"] - 1] if "formula" in own else hidden[0]
        own["error"] = np.sqrt(np.maximum(own["error"].astype(float) ** 2 - each**2, 0))
        notes.append(f"The errors are scored without the {hidden.max():g} that they hold for {target} itself")
    name = ", ".join(formula.name for formula in scored)
    return Evaluation(
        table.label, program, quantity, name, target, unit, summary.rows, {}, own, notes, summary.warnings
    )


def _scores_distributions(formulas: Sequence[Formula]) -> bool:
    redshifts = [formula for formula in formulas if formula.quantity == REDSHIFT]
    return bool(redshifts) and all(formula.components for formula in redshifts)


def _learned_from(formula: Formula, column: str) -> bool:
    return str(formula.training.get("target")).lower() == column.lower()


def _scored_formulas(formulas: Sequence[Formula], target: str, wanted: str | None) -> list[Formula]:
    """Those for the quantity that is named, or that no other needs, or that was trained on this column."""
    needed = {name for formula in formulas for name in formula.quantity.needs}
    last = [formula for formula in formulas if formula.quantity.name not in needed]
    named = [formula for formula in formulas if formula.quantity.name == wanted]
    for some in (
        [named] if wanted else [last, [formula for formula in last if _learned_from(formula, target)]]
    ):
        if len(names := {formula.quantity.name for formula in some}) == 1:
            return [formula for formula in formulas if formula.quantity.name in names]
    choices = " or ".join(dict.fromkeys(formula.quantity.name for formula in formulas))
    raise InputError(f"say what {target} holds with --quantity: {choices}.")


def _unit(quantity: Quantity, given: str | None, *trained: str) -> str | None:
    if given is not None and not quantity.h0_power:
        raise InputError("--unit is that of a mass target, and no mass formula or column is scored.")
    return next(filter(None, [given, *trained, "log-msun"])) if quantity.h0_power else None


def _of_column(source: Any, options: EvaluateOptions) -> Evaluation:
    named = {"target": options.target, "estimate": options.estimate, "estimate error": options.estimate_err}

    def define(reader: Reader) -> None:
        reader.add_columns([*named.items(), ("weight", options.weights)])
        reader.select(options.where)

    if options.only(Request) != Request(where=options.where):
        raise InputError(
            "--estimate scores a column as it stands: leave out the options that are for formulas."
        )
    reader, name = Reader.open(source, options, define), str(options.estimate)
    columns = reader.whole(options.progress)
    quantity = _quantity_of(options, property_values(columns["target"], options.target))
    unit = _unit(quantity, options.unit)
    own = {"truth": true_values(quantity, columns["target"], options.target, unit)}
    # An estimate may be out of bounds, as a negative redshift is, and still be no sentinel.
    own["estimate"] = property_values(columns["estimate"], name)
    if unit:
        own["estimate"] = true_values(quantity, columns["estimate"], name, unit)
    elif quantity.relative:
        own["estimate"][own["estimate"] <= -1] = np.nan
    missing = np.isnan(own["estimate"])
    if options.estimate_err:
        own["error"] = columns["estimate error"]
        missing |= ~(np.isfinite(own["error"]) & (own["error"] >= 0))
    own["flag"] = np.where(columns["selected"] > 0, missing * Flag.MISSING.value, Flag.UNSELECTED.value)
    if options.weights:
        own["weight"] = columns["weight"]
    label = reader.table.label
    return Evaluation(label, reader.program, quantity, name, options.target, unit, len(missing), {}, own)


def _quantity_of(options: EvaluateOptions, truth: FloatArray) -> Quantity:
    """The quantity that is named, or else the one that the columns' names declare."""
    names = f"{options.target} {options.estimate}".lower()
    if options.quantity is None and (options.unit or re.search("mass|mstar", names)):
        return MASS
    if options.quantity is None and re.search(
        r"redshift|(^| )z(\b|_|spec|phot)|(spec|phot|photo|true)_?z\b", names
    ):
        return REDSHIFT
    known = truth[np.isfinite(truth)]
    name = options.quantity or "property"
    return STANDARD.get(name) or property_of(name, known if len(known) else np.zeros(1))
