"""Annotating blocks of raw rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from annotator.catalogue.annotation import Annotation
from annotator.catalogue.fits.checksum import has_checksum, word_sum
from annotator.catalogue.fits.decoding import view
from annotator.catalogue.fits.fields import NUMBER_TYPES, Field
from annotator.catalogue.fits.layout import ASCII_FORMATS, Layout
from annotator.catalogue.fits.reading import FitsTable
from annotator.catalogue.fits.source import Stream
from annotator.catalogue.tally import Tally
from annotator.formula.numpy_kernel import Array


@dataclass
class Written:
    """What a stretch of rows adds to the counts and to DATASUM."""

    tally: Tally = field(default_factory=Tally)
    data_sum: int = 0

    def add(self, other: "Written") -> None:
        self.tally.add(other.tally)
        self.data_sum += other.data_sum


class RowAnnotator:
    """Turns input rows into output rows, in buffers that it reuses so that they stay in cache."""

    def __init__(self, table: FitsTable, annotation: Annotation, layout: Layout) -> None:
        self._table, self._annotation, self._layout = table, annotation, layout
        self._decoders = table.decoders(annotation.program.inputs)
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

    def _fill(self, block: Array, output: Array) -> Tally:
        for source, target, size in self._layout.runs:
            # As one opaque value for each row, which numpy moves whole and not byte by byte.
            view(output, target, f"V{size}")[:] = view(block, source, f"V{size}")
        inputs = [decode(block) for decode in self._decoders]
        if not self._is_ascii:
            places = [view(output, new.offset, NUMBER_TYPES[new.code]) for new in self._layout.added]
            return self._annotation.compute_into(inputs, places)
        columns, tally = self._annotation.compute(inputs)
        for new, values in zip(self._layout.added, columns.values(), strict=True):
            view(output, new.offset, f"S{new.size}")[:] = _printed(values, new)
        return tally


def _printed(values: Array, new: Field) -> Array:
    pattern = f"%{ASCII_FORMATS[new.code][1:]}{'d' if new.code == 'I' else 'E'}"
    text = (pattern * len(values)) % tuple(values.tolist())
    return np.frombuffer(text.replace("NAN", "   ").encode(), f"S{new.size}")
