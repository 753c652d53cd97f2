"""Writing a copy of a FITS file in which one table has new columns."""

import itertools
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

from annotator.arrays import Array
from annotator.tables.fits.cards import header_bytes, padding
from annotator.tables.fits.checksum import has_checksum, sealed, word_sum
from annotator.tables.fits.layout import Layout, plan
from annotator.tables.fits.new_header import annotated_cards
from annotator.tables.fits.plus import is_fits_plus, updated_primary
from annotator.tables.fits.reading import FitsTable
from annotator.tables.fits.rows import RowAnnotator, Written
from annotator.tables.fits.sinks import GzipSink, PlainSink, open_sink
from annotator.tables.fits.source import Stream
from annotator.tables.table import Additions, Target
from annotator.tables.workers import run_tasks

#: A worker's task. A table of fewer than three is done before workers could repay their start.
BLOCKS_IN_A_TASK = 8


def write_fits(table: FitsTable, additions: Additions, target: Target) -> None:
    """Write the whole output, in one forward pass over the input."""
    temporary, gzip, jobs = target.path, target.gzipped, target.jobs
    layout = plan(table, additions)
    cards = annotated_cards(table, additions, layout)
    header = sealed(cards, 0) if has_checksum(table.hdu.header) else header_bytes(cards)
    annotator = RowAnnotator(table, additions, layout)
    tasks = _tasks(table)
    jobs = min(jobs, len(tasks)) if len(tasks) > 2 else 1
    # A plain file gets this header last, so that what a killed run leaves cannot pass for a table.
    header_comes_last = not gzip or has_checksum(table.hdu.header)
    data_sum = 0
    with table.source.open() as stream, open_sink(temporary, gzip=gzip, jobs=jobs) as sink:
        primary = updated_primary(stream, table, additions, layout) if is_fits_plus(table) else b""
        earlier = table.hdu.start - (table.primary.end if primary else 0)
        if isinstance(sink, PlainSink):
            sink.allocate(len(primary) + earlier + len(header) + _size_after_header(table, layout))
        for piece in itertools.chain([memoryview(primary)], stream.pieces(earlier)):
            sink.write(piece)
        if header_comes_last:
            sink.leave_room(len(header))
        else:
            sink.write(header)
        stream.seek(table.hdu.data_start)
        if jobs > 1 and isinstance(sink, PlainSink) and not table.source.is_gzip:
            parts = _in_parallel(table, annotator, layout, sink, temporary, jobs)
        else:
            parts = _in_order(table, annotator, stream, sink, read_ahead=jobs > 1 and table.source.is_gzip)
        with closing(parts):
            for part in parts:
                additions.count(part.tally)
                data_sum += part.data_sum
        data_sum += _finish_data(stream, sink, table, layout)
        for rest in stream.rest():
            sink.write(rest)
        if header_comes_last:
            sink.fill_room(sealed(cards, data_sum) if has_checksum(table.hdu.header) else header)


def _tasks(table: FitsTable) -> range:
    """The first row of each task."""
    return range(0, table.rows, BLOCKS_IN_A_TASK * table.block_rows)


def _size_after_header(table: FitsTable, layout: Layout) -> int:
    """Of the output, or less: what follows the table in a gzipped input is not known yet."""
    data = table.rows * layout.width + layout.heap
    later = 0 if table.source.is_gzip else max(0, table.source.size - table.hdu.end)
    return data + padding(data) + later


def _in_parallel(
    table: FitsTable,
    annotator: RowAnnotator,
    layout: Layout,
    sink: PlainSink,
    path: Path,
    jobs: int,
) -> Generator[Written, None, None]:
    """Every row's place in both files is known, so workers need not wait for each other."""
    origin, tasks = sink.file.tell(), _tasks(table)
    sink.file.seek(origin + table.rows * layout.width)

    def annotate_from(first: int) -> list[Written]:
        with table.source.open() as reader, path.open("r+b") as writer:
            reader.seek(table.hdu.data_start + first * table.width)
            writer.seek(origin + first * layout.width)
            blocks = annotator.read(reader, range(first, min(first + tasks.step, table.rows)))
            return list(annotator.annotate(blocks, first, writer.write))

    with closing(run_tasks(annotate_from, tasks, jobs)) as results:
        yield from (part for _, parts in results for part in parts)


def _in_order(
    table: FitsTable, annotator: RowAnnotator, stream: Stream, sink: PlainSink | GzipSink, *, read_ahead: bool
) -> Generator[Written, None, None]:
    if not read_ahead:
        yield from annotator.annotate(annotator.read(stream, range(table.rows)), 0, sink.write)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:

        def blocks() -> Iterator[Array]:
            """One buffer is annotated while a thread decompresses into the others."""
            buffers = itertools.cycle([table.new_buffer() for _ in range(3)])
            firsts = range(0, table.rows, table.block_rows)
            reads = (pool.submit(table.read_rows, stream, first, next(buffers)) for first in firsts)
            started = list(itertools.islice(reads, 2))
            while started:
                started += itertools.islice(reads, 1)
                yield started.pop(0).result()

        yield from annotator.annotate(blocks(), 0, sink.write)


def _finish_data(stream: Stream, sink: PlainSink | GzipSink, table: FitsTable, layout: Layout) -> int:
    """Copy the heap, pad the data and leave the stream at the next HDU. Returns what that adds to DATASUM."""
    position, data_sum = table.rows * layout.width, 0
    fill = (b" " if table.hdu.is_ascii else b"\0") * padding(position + layout.heap)
    needs_sum = has_checksum(table.hdu.header)
    stream.seek(table.hdu.data_start + table.rows * table.width + layout.closed_gap)
    for piece in itertools.chain(stream.pieces(layout.heap), [memoryview(fill)]):
        sink.write(piece)
        data_sum += word_sum(piece, position) if needs_sum else 0
        position += len(piece)
    # The input's own padding may be missing, if it ends here.
    stream.seek(table.hdu.end)
    return data_sum
