"""What happened to the rows of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.link.plausibility import check_magnitudes
from annotator.link.program import NO_VALUE, Flag, Program

_FLAG_VALUES = np.arange(2 * max(Flag))
SAMPLE_ROWS = 2048


@dataclass
class Tally:
    """Counts of each value of each flag column. Tallies of blocks add up, in any order."""

    rows: int = 0
    counts: dict[str, Array] = field(default_factory=dict)
    #: The inputs of a few selected rows, kept only from blocks in which most got no value.
    suspects: list[FloatArray] = field(default_factory=list)

    @classmethod
    def of(cls, program: Program, inputs: Sequence[Array], outputs: Sequence[Array]) -> "Tally":
        flags = {
            o.name: values for o, values in zip(program.outputs, outputs, strict=True) if o.role == "flag"
        }
        tally = cls(len(outputs[0]), {name: _count(values) for name, values in flags.items()})
        if any(map(tally.mostly_failed, flags)):
            rows = np.flatnonzero(next(iter(flags.values())) != Flag.UNSELECTED)
            rows = rows[:: len(rows) // 256 + 1]
            tally.suspects.append(np.array([values[rows] for values in inputs], dtype=np.float64))
        return tally

    @classmethod
    def of_nothing(cls, program: Program) -> "Tally":
        return cls(0, {output.name: 0 * _FLAG_VALUES for output in program.outputs if output.role == "flag"})

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        for name, counts in other.counts.items():
            self.counts[name] = self.counts.get(name, 0) + counts
        self.suspects += other.suspects
        if sum(part.shape[1] for part in self.suspects) > SAMPLE_ROWS:
            self.suspects = [np.hstack(self.suspects)[:, ::2]]

    def flagged(self, column: str, bits: int) -> int:
        """The number of rows with any of these bits in a flag column."""
        return int(self.counts[column][_FLAG_VALUES & bits != 0].sum()) if column in self.counts else 0

    def with_values(self, column: str) -> int:
        return self.rows - self.flagged(column, NO_VALUE)

    def mostly_failed(self, column: str) -> bool:
        if column not in self.counts or 2 * self.counts[column][0] > self.rows:
            return False
        return self.with_values(column) < self.flagged(column, Flag.MISSING | Flag.OUTSIDE)

    def check(self, program: Program, label: str) -> None:
        """Raise InputError if most rows got no value because the table was read wrongly."""
        for formula, photometry in zip(program.formulas, program.photometry, strict=True):
            if (flag := program.output(formula, "flag")) and self.mostly_failed(flag.name):
                sample = dict(zip(program.inputs, np.hstack(self.suspects), strict=True))
                trained = {band.name: band.median for band in formula.bands if band.median is not None}
                check_magnitudes(label, sample, photometry, formula.band_names, trained)


def _count(flags: Array) -> Array:
    raised = flags[flags != 0]
    counts = np.bincount(raised, minlength=len(_FLAG_VALUES))
    counts[0] = len(flags) - len(raised)
    return counts
