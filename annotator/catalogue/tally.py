"""What happened to the rows of a run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from annotator.arrays import Array
from annotator.link.program import NO_VALUE, Flag, Program

_FLAG_VALUES = np.arange(2 * max(Flag))


@dataclass
class Tally:
    """Counts of each value of each flag column. Tallies of blocks add up, in any order."""

    rows: int = 0
    counts: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, program: Program, outputs: Sequence[Array]) -> "Tally":
        pairs = zip(program.outputs, outputs, strict=True)
        return cls(
            len(outputs[0]), {output.name: _count(flags) for output, flags in pairs if output.role == "flag"}
        )

    @classmethod
    def of_nothing(cls, program: Program) -> "Tally":
        return cls(0, {output.name: 0 * _FLAG_VALUES for output in program.outputs if output.role == "flag"})

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        for name, counts in other.counts.items():
            self.counts[name] = self.counts.get(name, 0) + counts

    def flagged(self, column: str, bits: int) -> int:
        """The number of rows with any of these bits in a flag column."""
        return int(self.counts[column] @ _having(bits)) if column in self.counts else 0

    def with_values(self, column: str) -> int:
        return self.rows - self.flagged(column, NO_VALUE)

    def galaxies(self, column: str) -> int:
        return self.rows - self.flagged(column, Flag.UNSELECTED)


def remaining(reasons: Mapping[str, Array], left_out: Counter[str]) -> Array:
    """The rows to which no reason applies. Each of the others is counted under the first that does."""
    dropped: Array = np.zeros((), bool)
    for reason, applies in reasons.items():
        left_out[reason] += int(np.count_nonzero(applies & ~dropped))
        dropped = dropped | applies
    return ~dropped


@cache
def _having(bits: int) -> Array:
    return np.sign(_FLAG_VALUES & int(bits))


def _count(flags: Array) -> Array:
    raised = flags[flags != 0]
    counts = np.bincount(raised, minlength=len(_FLAG_VALUES))
    counts[0] = len(flags) - len(raised)
    return counts
