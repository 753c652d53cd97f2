"""Annotating blocks of raw rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from annotator.arrays import Array
from annotator.tables.fits.checksum import has_checksum, word_sum
from annotator.tables.fits.decoding import view
from annotator.tables.fits.fields import NUMBER_TYPES, Field
from annotator.tables.fits.layout import ASCII_FORMATS, ASCII_ZERO, Layout
from annotator.tables.fits.reading import FitsTable
from annotator.tables.fits.source import Stream
from annotator.tables.table import Additions


class Written(NamedTuple):
    """What a block of rows adds to the counts and to DATASUM."""

    tally: Any
    data_sum: int


class RowAnnotator:
    """Turns input rows into output rows, in buffers that it reuses so that they stay in cache."""

    def __init__(self, table: FitsTable, additions: Additions, layout: Layout) -> None:
        self._table, self._additions, self._layout = table, additions, layout
        self._decoders = table.decoders(additions.inputs)
        self._is_ascii, self._needs_sum = table.hdu.is_ascii, has_checksum(table.hdu.header)
        self._input = table.new_buffer()
        self._output = np.full((len(self._input), layout.width), ord(" "), np.uint8)

    def read(self, stream: Stream, rows: range) -> Iterator[Array]:
        """Blocks from a stream that stands at the first of these rows. Each is overwritten by the next."""
        for first in rows[:: self._table.block_rows]:
            yield self._table.read_rows(stream, first, self._input[: rows.stop - first])

    def annotate(
        self, blocks: Iterable[Array], first: int, write: Callable[[memoryview], object]
    ) -> Iterator[Written]:
        """Write the output for consecutive blocks, which begin at row `first`."""
        for block in blocks:
            output = self._output[: len(block)]
            tally = self._fill(block, output)
            data = output.reshape(-1).data
            write(data)
            yield Written(tally, word_sum(data, first * self._layout.width) if self._needs_sum else 0)
            first += len(block)

    def _fill(self, block: Array, output: Array) -> Any:
        for source, target, size in self._layout.spans:
            # As one opaque value for each row, which numpy moves whole and not byte by byte.
            view(output, target, f"V{size}")[:] = view(block, source, f"V{size}")
        inputs = [decode(block) for decode in self._decoders]
        if not self._is_ascii:
            places = [view(output, new.offset, NUMBER_TYPES[new.code]) for new in self._layout.added]
            return self._additions.compute(inputs, places)[1]
        columns, tally = self._additions.compute(inputs)
        for new, values in zip(self._layout.added, columns.values(), strict=True):
            view(output, new.offset, f"S{new.size}")[:] = _printed(values, new)
        return tally


def _printed(values: Array, new: Field) -> Array:
    pattern = f"%{ASCII_FORMATS[new.code][1:]}{'d' if new.code == 'I' else 'E'}"
    values = values if new.code == "I" else values.astype(np.float64) - ASCII_ZERO
    text = (pattern * len(values)) % tuple(values.tolist())
    return np.frombuffer(text.replace("NAN", "   ").encode(), f"S{new.size}")
