"""One table's annotation, as the writers of every format see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from annotator import __version__
from annotator.catalogue.table import Table
from annotator.catalogue.tally import Tally
from annotator.formula.kernel import kernel_for
from annotator.formula.model import cautions
from annotator.formula.numpy_kernel import Array
from annotator.formula.program import FLAG_MEANINGS, Program

#: Told the number of rows just finished, and the number in all if that is known.
Progress = Callable[[int, int | None], None]
_THREAD_ROWS = 1 << 16


@dataclass(frozen=True)
class Annotation:
    """A program and the input columns to keep (None for all). It can be sent to another process."""

    program: Program
    keep: tuple[str, ...] | None = None
    #: The number of rows that the run will compute, where known: a large one repays compiling.
    rows: int = 0

    @property
    def dtypes(self) -> dict[str, np.dtype[np.generic]]:
        """The new columns' names and types."""
        return {o.name: np.dtype(np.int16 if o.is_flag else np.float32) for o in self.program.outputs}

    def warm_up(self) -> None:
        """Get ready to compute. Processes forked afterwards need not."""
        kernel_for(self.program, self.rows)

    def compute_into(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> Tally:
        """Fill the new columns for a block. Any array may be a strided, big-endian view of raw rows."""
        kernel_for(self.program, self.rows)(inputs, outputs)
        return Tally.of(self.program, inputs, outputs)

    def compute(self, inputs: Sequence[Array], threads: int = 1) -> tuple[dict[str, Array], Tally]:
        """New columns for a block. Only compiled code gains from threads: numpy's calls are too short."""
        rows = len(inputs[0])
        new = {name: np.empty(rows, dtype) for name, dtype in self.dtypes.items()}
        if threads < 2 or rows <= _THREAD_ROWS or not kernel_for(self.program, self.rows).is_compiled:
            return new, self.compute_into(inputs, list(new.values()))
        from concurrent.futures import ThreadPoolExecutor

        def compute_from(start: int) -> Tally:
            part = slice(start, start + _THREAD_ROWS)
            return self.compute_into([a[part] for a in inputs], [a[part] for a in new.values()])

        tally = Tally()
        with ThreadPoolExecutor(threads) as pool:
            for counted in pool.map(compute_from, range(0, rows, _THREAD_ROWS)):
                tally.add(counted)
        return new, tally

    def compute_table(
        self, table: Table, *, threads: int = 1, progress: Progress = lambda done, total: None
    ) -> tuple[dict[str, Array], Tally]:
        """New columns for a whole table, in memory."""
        blocks, tally, total = [], Tally(), getattr(table, "rows", None)
        for inputs in table.blocks(self.program.inputs):
            new, part = replace(self, rows=self.rows or total or len(inputs[0])).compute(inputs, threads)
            blocks.append(new)
            tally.add(part)
            progress(part.rows, total)
        if len(blocks) == 1:
            return blocks[0], tally
        return {
            name: np.concatenate([np.empty(0, dtype), *(block[name] for block in blocks)])
            for name, dtype in self.dtypes.items()
        }, tally

    def provenance(self) -> list[tuple[str, str | float, str]]:
        """What a file's header records, as (FITS keyword, value, comment). Text may be any Unicode."""
        program = self.program
        cards: list[tuple[str, str | float, str]] = [
            ("ANNOTATE", f"galaxy-annotator {__version__}", "program that added the columns")
        ]
        for formula in program.formulas:
            letter = "M" if formula.mass else "Z"
            cards.append((f"{letter}FORMULA", formula.name, f"{formula.kind} formula"))
            cards.append((f"{letter}FORMID", formula.identity, "its identity"))
        if scale := program.mass:
            cards += [
                ("MSTARH0", scale.h0 or "unknown", "[km/s/Mpc] Hubble constant of the masses"),
                ("MSTAROM", scale.omega_m or "unknown", "matter density of the masses"),
                ("MSTARIMF", scale.imf or "unknown", "initial mass function of the masses"),
                ("MSTARSRC", scale.source or "unknown", "masses trained on"),
            ]
        redshifts = [item.label for item in program.inputs if item.kind == "redshift"]
        cards += [("MSTARZ", label, "redshift column of the masses") for label in redshifts]
        if program.where_text:
            cards.append(("ANNWHERE", program.where_text, "rows selected"))
        return cards

    def notes(self) -> list[str]:
        """Lines for a header's comments: any cautions, the columns read and the flag bits."""
        bits = [f"flag bit {int(flag)}: {meaning}" for flag, meaning in FLAG_MEANINGS.items()]
        return [*cautions(self.program.formulas), *self.program.columns_read, *bits]
