"""What happened to the rows of a run."""

from collections.abc import Sequence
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


@cache
def _having(bits: int) -> Array:
    return np.sign(_FLAG_VALUES & int(bits))


def _count(flags: Array) -> Array:
    raised = flags[flags != 0]
    counts = np.bincount(raised, minlength=len(_FLAG_VALUES))
    counts[0] = len(flags) - len(raised)
    return counts
