"""One run of a program over a table: the loop that computes, counts and shows progress."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.catalogue.diagnosis import colour_warning, main_reason
from annotator.catalogue.tally import Tally
from annotator.engine.kernel import kernel_for
from annotator.link.plausibility import check_run
from annotator.link.program import Flag, Program
from annotator.options import Progress, no_progress
from annotator.tables.table import Table

_THREAD_ROWS = 1 << 16
_SAMPLE_ROWS = 4096


@dataclass(frozen=True)
class Summary:
    """What annotating did."""

    #: A line for each kind of column.
    columns_read: list[str]
    tally: Tally
    #: For each flag column, the main reason why galaxies got no value.
    reasons: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    #: The survey and the formulas that were used, and their cautions.
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return self.tally.rows


class _Counted(NamedTuple):
    tally: Tally
    #: The inputs of some of the block's galaxies, a row for each input.
    sample: FloatArray | None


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
        self._samples: list[FloatArray] = []
        self._sampled, self._thinning = 0, 1
        # Many rows repay compiling. Doing it now spares the processes that are forked later.
        kernel_for(program, round((table.rows or 0) / share))

    def compute(
        self, inputs: Sequence[Array], into: Sequence[Array] = ()
    ) -> tuple[dict[str, Array], _Counted]:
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
        return dict(zip(self.dtypes, outputs, strict=True)), self._counted(inputs, outputs)

    def _counted(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> _Counted:
        tally = Tally.of(self.program, outputs)
        flags = next(
            (v for o, v in zip(self.program.outputs, outputs, strict=True) if o.role == "flag"), None
        )
        if flags is None:
            return _Counted(tally, None)
        # An odd stride, so that it does not fall into step with a table's own period.
        rows: Any = slice(None, None, (self._table.rows or tally.rows) // _SAMPLE_ROWS | 1)
        if tally.galaxies(next(iter(tally.counts))) < tally.rows:
            rows = np.flatnonzero(flags != Flag.UNSELECTED)
            rows = rows[:: len(rows) * (self._table.rows or tally.rows) // tally.rows // _SAMPLE_ROWS | 1]
        return _Counted(tally, np.array([values[rows] for values in inputs], np.float64))

    def count(self, tally: _Counted) -> None:
        self.tally.add(tally.tally)
        if tally.sample is not None:
            self._samples.append(tally.sample[:, :: self._thinning].copy())  # a view would keep all rows
            self._sampled += self._samples[-1].shape[1]
            if self._sampled > 4 * _SAMPLE_ROWS:
                self._samples, self._thinning = [np.hstack(self._samples)[:, ::2]], 2 * self._thinning
                self._sampled = self._samples[0].shape[1]
        self._progress(tally.tally.rows, self._table.rows)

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

    def finish(self, *, diagnose: bool = True) -> Summary:
        """Raises InputError if the rows show that the table was read wrongly."""
        program, tally = self.program, self.tally
        summary = Summary(
            program.columns_read, tally, {}, [*program.notes, *self._table.warnings], program.introduction
        )
        if not self._sampled:
            return summary
        sample, offset, checked = np.hstack(self._samples), None, set[str]()
        for formula, photometry, probes in zip(
            program.formulas, program.photometry, program.probes, strict=True
        ):
            flag = program.output(formula, "flag")
            assert flag is not None
            share = tally.with_values(flag.name) / max(tally.galaxies(flag.name), 1)
            check_run(
                self._table.label,
                dict(zip(program.inputs, sample, strict=True)),
                formula,
                photometry,
                share,
                program.stated_zeropoint,
            )
            if diagnose and share < 1 and (reason := main_reason(program, probes, sample)):
                summary.reasons[flag.name] = reason
            if diagnose and not offset and not photometry.whole and not checked >= {*formula.band_names}:
                offset = colour_warning(program, formula, probes, sample)
            # Once a survey's bands suit one formula, what another finds odd is the population.
            checked.update(formula.band_names if photometry.survey and formula.axes else ())
        summary.warnings.extend(filter(None, [offset]))
        return summary
