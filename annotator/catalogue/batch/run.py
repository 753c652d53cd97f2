"""Annotating many files: each is a task, for a local process or a cluster's worker."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from annotator.catalogue.batch import hats
from annotator.catalogue.batch.receipts import Receipt, Receipts
from annotator.catalogue.batch.tiles import Tile, find_tiles
from annotator.catalogue.job import Job, RunOptions, Summary
from annotator.catalogue.tally import Tally
from annotator.errors import InputError
from annotator.output import remove_leftovers
from annotator.tables.workers import run_tasks

#: What became of a file: its summary, None if it was finished already, or the reason it failed.
Outcome = Summary | None | str


@dataclass
class BatchSummary:
    """The rows counted are those of the files written in this run."""

    columns_read: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    written: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Batch:
    """All that a worker needs to know besides its file."""

    job: Job
    receipts: Receipts
    overwrite: bool
    total_bytes: int

    def run(self, tile: Tile, jobs: int = 1) -> Outcome:
        try:
            receipt = Receipt(self.receipts, tile)
            if receipt.is_current:
                return None
            tile.output.parent.mkdir(parents=True, exist_ok=True)
            summary = self.job.write(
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


def annotate_files(sources: Sequence[Path], job: Job, folder: Path, options: RunOptions) -> BatchSummary:
    scheduler, on_failure = options.scheduler, options.on_failure
    if scheduler is not None:
        sources, folder = [source.absolute() for source in sources], folder.absolute()
    tiles, mirrors = find_tiles(sources, folder)
    batch = Batch(job, Receipts.of(job, folder), options.overwrite, sum(tile.size for tile in tiles))
    summary, finished = BatchSummary(), []
    with closing(_outcomes(batch, tiles, options.workers, scheduler)) as outcomes:
        for tile, outcome in outcomes:
            if isinstance(outcome, Summary):
                finished.append(tile.output)
                summary.written += 1
                summary.tally.add(outcome.tally)
                summary.columns_read += [
                    line for line in outcome.columns_read if line not in summary.columns_read
                ]
            elif outcome is None:
                summary.skipped += 1
            else:
                summary.failures.append(outcome)
                if on_failure is not None:
                    on_failure(outcome)
            options.progress(1, len(tiles))
    remove_leftovers(finished)
    if not summary.failures:
        for source, mirror in mirrors.items():
            hats.finish(source, mirror, [tile.output for tile in tiles if tile.output.is_relative_to(mirror)])
    elif on_failure is None:
        raise InputError(
            f"{len(summary.failures):,} of {len(tiles):,} files failed, first {summary.failures[0]}"
        )
    return summary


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
    yield from run_tasks(batch.run, tiles[large:], jobs)
