"""One run of a program over a table: the loop that computes, counts and shows progress."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from annotator.arrays import Array
from annotator.catalogue.tally import Tally
from annotator.engine.kernel import kernel_for
from annotator.link.program import Program
from annotator.options import Progress, no_progress
from annotator.tables.table import Table

_THREAD_ROWS = 1 << 16


class Annotation:
    """The `Additions` that a program makes. The table is this `share` of all that the run has to do."""

    def __init__(
        self,
        program: Program,
        table: Table,
        keep: tuple[str, ...] | None = None,
        *,
        progress: Progress = no_progress,
        threads: int = 1,
        share: float = 1.0,
    ) -> None:
        self.program, self.keep, self.provenance = program, keep, program.provenance
        self.inputs: Sequence[Any] = program.inputs
        self.dtypes: Mapping[str, np.dtype[Any]] = {o.name: np.dtype(o.dtype) for o in program.outputs}
        self.descriptions: Mapping[str, str] = {o.name: o.description for o in program.outputs}
        self.tally = Tally.of_nothing(program)
        self._table, self._progress, self._threads = table, progress, threads
        # Many rows repay compiling. Doing it now spares the processes that are forked later.
        kernel_for(program, round((table.rows or 0) / share))

    def compute(self, inputs: Sequence[Array], into: Sequence[Array] = ()) -> tuple[dict[str, Array], Tally]:
        """Any array may be a strided, big-endian view of raw rows."""
        rows = len(inputs[0])
        outputs = into or [np.empty(rows, dtype) for dtype in self.dtypes.values()]
        kernel = kernel_for(self.program, rows)
        # Only compiled code gains from threads: numpy's calls are too short.
        if self._threads < 2 or rows <= _THREAD_ROWS or not kernel.is_compiled:
            kernel(inputs, outputs)
        else:
            from concurrent.futures import ThreadPoolExecutor

            parts = [slice(start, start + _THREAD_ROWS) for start in range(0, rows, _THREAD_ROWS)]
            with ThreadPoolExecutor(self._threads) as pool:
                list(pool.map(lambda p: kernel([a[p] for a in inputs], [a[p] for a in outputs]), parts))
        return dict(zip(self.dtypes, outputs, strict=True)), Tally.of(self.program, inputs, outputs)

    def count(self, tally: Tally) -> None:
        self.tally.add(tally)
        self._progress(tally.rows, self._table.rows)

    def columns(self, inputs: Sequence[Array]) -> dict[str, Array]:
        columns, tally = self.compute(inputs)
        self.count(tally)
        return columns

    def whole(self, table: Table) -> dict[str, Array]:
        return self.joined(map(self.columns, table.blocks(self.inputs)))

    def joined(self, parts: Iterator[dict[str, Array]]) -> dict[str, Array]:
        blocks = list(parts)
        if len(blocks) == 1:
            return blocks[0]
        return {
            name: np.concatenate([np.empty(0, dtype), *(block[name] for block in blocks)])
            for name, dtype in self.dtypes.items()
        }

    def finish(self) -> Tally:
        """The counts. Raises InputError if they show that the table was read wrongly."""
        self.tally.check(self.program, self._table.label)
        self.tally.suspects = []
        return self.tally
