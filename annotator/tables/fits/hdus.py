"""Finding a file's header-data units (FITS standard 4.0, sections 3 and 4.4)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from annotator.errors import InputError
from annotator.tables.fits.cards import BLOCK, CARD, Header, padding
from annotator.tables.fits.source import COPY_BYTES, Source, Stream

MAX_CARDS = 360_000
#: The most that gzip can shrink anything by.
_DEFLATE_LIMIT = 1032


@dataclass(frozen=True)
class Hdu:
    """Positions count bytes of the uncompressed file."""

    number: int
    header: Header
    start: int
    data_start: int
    #: The length of the data, heap included and padding not.
    size: int

    @property
    def data_end(self) -> int:
        return self.data_start + self.size

    @property
    def end(self) -> int:
        return self.data_end + padding(self.size)

    @property
    def name(self) -> str:
        return self.header.text("EXTNAME")

    @property
    def is_ascii(self) -> bool:
        return self.header.text("XTENSION") == "TABLE"

    @property
    def is_table(self) -> bool:
        """A tile-compressed image is stored as a binary table, but is none."""
        kind = self.header.text("XTENSION")
        return kind in ("BINTABLE", "A3DTABLE", "TABLE") and self.header.get("ZIMAGE") is not True


def scan(source: Source, stream: Stream) -> Iterator[Hdu]:
    """Every HDU in turn. Whatever follows the last one is not looked at."""
    number = start = 0
    block = stream.read(BLOCK)
    if not block.startswith(b"SIMPLE"):
        cause = "does not begin with SIMPLE" if block else "is empty"
        raise InputError(f"{source.path} is not a FITS file: it {cause}. Check its name, or fetch it again.")
    while True:
        header, length = _read_header(source, stream, block, number)
        hdu = Hdu(number, header, start, start + length, _data_size(header))
        if hdu.data_end > source.size * (_DEFLATE_LIMIT if source.is_gzip else 1):
            raise _too_short(source, hdu)
        yield hdu
        if _ends_gzip(source, hdu):
            return
        stream.seek(hdu.data_end - 1)
        if not (last_bytes := stream.read(1 + hdu.end - hdu.data_end)):
            raise _too_short(source, hdu)
        if not (block := stream.read(BLOCK)):
            return
        if not b"XTENSION".startswith(block[:8]):
            if hdu.is_table and last_bytes[1:].strip(b"\0 "):
                raise header.damaged(f"it claims {header.get('NAXIS2')} rows, and the data go on after them")
            return
        number, start = number + 1, hdu.end


def _too_short(source: Source, hdu: Hdu) -> InputError:
    claim = f"{hdu.header.get('NAXIS2')} rows" if hdu.is_table else f"{hdu.size} bytes"
    return InputError(
        f"{source.path} is truncated, or its header is wrong: it ends before the {claim} "
        f"that HDU {hdu.number} claims. Fetch or write it again."
    )


def _ends_gzip(source: Source, hdu: Hdu) -> bool:
    """Whether the gzip trailer says that the file ends with this table, which saves unpacking it to see."""
    return hdu.is_table and hdu.size > COPY_BYTES and source.gzip_length == hdu.end % 2**32


def _read_header(source: Source, stream: Stream, block: bytes, number: int) -> tuple[Header, int]:
    """The header that begins with this block, and its length in bytes."""
    label = f"{source.path} (HDU {number})"
    cards: list[str] = []
    while len(block) == BLOCK and len(cards) < MAX_CARDS:
        text = block.decode("latin-1")
        for start in range(0, BLOCK, CARD):
            if text.startswith("END", start) and not text[start + 3 : start + 9].strip(" \0"):
                return Header(cards, label), len(cards) * CARD + BLOCK - start
            cards.append(text[start : start + CARD])
        block = stream.read(BLOCK)
    if len(block) == BLOCK:
        raise Header([], label).damaged(f"there is no END in its first {MAX_CARDS:,} cards")
    raise InputError(f"{source.path} is truncated in the header of HDU {number}: fetch or write it again.")


def _data_size(header: Header) -> int:
    bits = header.get("BITPIX")
    if type(bits) is not int or bits not in (8, 16, 32, 64, -32, -64):
        raise header.damaged(f"BITPIX is {bits}")
    axes = [header.count(f"NAXIS{axis + 1}") for axis in range(header.count("NAXIS"))]
    if not axes:
        return 0
    if axes[0] == 0 and header.get("GROUPS") is True:
        axes = axes[1:]
    elif "XTENSION" not in header:
        return abs(bits) // 8 * math.prod(axes)
    return abs(bits) // 8 * header.count("GCOUNT", 1) * (header.count("PCOUNT", 0) + math.prod(axes))
