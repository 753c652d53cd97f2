"""Annotating many files: each is a task, for a local process or a cluster's worker."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from annotator.catalogue.batch.description import describe
from annotator.catalogue.batch.receipts import Receipt, Receipts
from annotator.catalogue.batch.tiles import Inventory, Tile
from annotator.catalogue.job import Job, RunOptions, Summary
from annotator.catalogue.tally import Tally
from annotator.errors import InputError
from annotator.output import remove_leftovers
from annotator.tables.formats import open_tables
from annotator.tables.workers import run_tasks

#: What became of a file: its summary, None if it was finished already, or the reason it failed.
Outcome = Summary | None | str
_MOST_WARNINGS = 5
# A worker is given small files several at a time, since each task costs a message each way.
_TASK_FILES = 16
_TASK_BYTES = 4 << 20


@dataclass
class BatchSummary:
    """The rows counted are those of the files written in this run."""

    columns_read: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    written: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)
    #: For each flag column, the main reason why rows got no value, in the file that had most such rows.
    reasons: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _most_lacking: dict[str, int] = field(default_factory=dict, repr=False)

    def add(self, part: Summary) -> None:
        self.tally.add(part.tally)
        self.columns_read = list(dict.fromkeys(self.columns_read + part.columns_read))
        self.notes = list(dict.fromkeys(self.notes + part.notes))
        self.warnings = list(dict.fromkeys(self.warnings + part.warnings))[:_MOST_WARNINGS]
        for column, reason in part.reasons.items():
            lacking = part.tally.rows - part.tally.with_values(column)
            if lacking > self._most_lacking.get(column, 0):
                self.reasons[column], self._most_lacking[column] = reason, lacking


@dataclass(frozen=True)
class Batch:
    """All that a worker needs to know besides its file."""

    job: Job
    receipts: Receipts
    overwrite: bool
    total_bytes: int

    def run(self, tile: Tile, jobs: int = 1) -> Outcome:
        try:
            receipt = Receipt(self.receipts, tile.source, tile.output)
            if receipt.is_current:
                return None
            if not os.path.isdir(os.path.dirname(tile.output)):
                tile.output.parent.mkdir(parents=True, exist_ok=True)
            summary = self._job_for(tile).write(
                tile.source,
                tile.output,
                overwrite=self.overwrite or receipt.is_ours,
                jobs=jobs,
                share=max(tile.size, 1) / max(self.total_bytes, 1),
                when_whole=receipt.renew,
            )
            receipt.discard_old()
        except (InputError, OSError) as error:
            return str(error) if str(tile.source) in str(error) else f"{tile.source}: {error}"
        return summary

    def _job_for(self, tile: Tile) -> Job:
        keep = self.job.options.keep
        if keep is None or not tile.needed:
            return self.job
        present = [column.name for column in open_tables(tile.source)[0].columns]
        keep = [*keep, *(name for name in present if name in tile.needed)]
        return replace(self.job, options=replace(self.job.options, keep=keep))


def annotate_files(sources: Sequence[Path], job: Job, folder: Path, options: RunOptions) -> BatchSummary:
    scheduler, on_failure = options.scheduler, options.on_failure
    if scheduler is not None:
        sources, folder = [source.absolute() for source in sources], folder.absolute()
    inventory = Inventory(sources, folder)
    tiles = inventory.tiles
    batch = Batch(job, Receipts.of(job, folder), options.overwrite, sum(tile.size for tile in tiles))
    _check_earlier_results(batch, tiles)
    summary, finished = BatchSummary(), []
    if passed := inventory.passed_over:
        listed = ", ".join(map(str, passed[:3])) + (f" and {len(passed) - 3:,} more" if passed[3:] else "")
        summary.warnings.append(f"passed over {listed}: to annotate a table among them, name it as an input.")
    with closing(_outcomes(batch, tiles, options.workers, scheduler)) as outcomes:
        for tile, outcome in outcomes:
            if isinstance(outcome, Summary):
                finished.append(tile.output)
                summary.written += 1
                if tile.is_counted:
                    summary.add(outcome)
            elif outcome is None:
                summary.skipped += 1
            else:
                summary.failures.append(outcome)
                if on_failure is not None:
                    on_failure(outcome)
            options.progress(1, len(tiles))
    remove_leftovers(finished)
    if not summary.failures:
        for mirror in inventory.mirrors:
            describe(mirror, tiles, job, batch.receipts, overwrite=options.overwrite)
    elif on_failure is None:
        raise InputError(
            f"{len(summary.failures):,} of {len(tiles):,} files failed, first {summary.failures[0]}"
        )
    return summary


def _check_earlier_results(batch: Batch, tiles: Sequence[Tile]) -> None:
    """Refuse before any work, or the directory would be left with results of two kinds."""
    for tile in tiles if not batch.overwrite and os.path.isdir(batch.receipts.store) else ():
        with suppress(OSError):
            if Receipt(batch.receipts, tile.source, tile.output).has_other_settings:
                raise InputError(
                    f"{tile.output} was made with another formula, other options or another version: "
                    "choose another directory, or add --overwrite to replace the earlier results."
                )


def _outcomes(
    batch: Batch, tiles: list[Tile], jobs: int, scheduler: str | None
) -> Generator[tuple[Tile, Outcome], None, None]:
    tiles = sorted(tiles, key=lambda tile: -tile.size)  # so that no core is left with a large file at the end
    if scheduler is not None:
        from annotator.catalogue.batch.cluster import run_on_cluster

        yield from run_on_cluster(batch, tiles, scheduler)
        return
    # A file that is more than one core's share gets all the cores. So does the first, after which
    # the workers start with the libraries imported and the kernel compiled.
    large = max(1, sum(tile.size * jobs > 1.2 * batch.total_bytes for tile in tiles))
    yield from ((tile, batch.run(tile, jobs)) for tile in tiles[:large])
    tasks: list[list[Tile]] = []
    most = min(_TASK_FILES, len(tiles) // (8 * jobs))
    for tile in tiles[large:]:
        if not tasks or len(tasks[-1]) >= most or len(tasks[-1]) * tasks[-1][0].size > _TASK_BYTES:
            tasks.append([])
        tasks[-1].append(tile)
    with closing(run_tasks(lambda task: [*map(batch.run, task)], tasks, jobs)) as results:
        for task, outcomes in results:
            yield from zip(task, outcomes, strict=True)
