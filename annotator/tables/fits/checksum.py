"""CHECKSUM and DATASUM (FITS standard 4.0, section 4.4.2.7 and appendix J)."""

import numpy as np

from annotator.tables.fits.cards import Header, header_bytes, with_values

_ALL_ONES = 2**32 - 1
_PUNCTUATION = frozenset(b":;<=>?@[\\]^_`")


def has_checksum(header: Header) -> bool:
    return "CHECKSUM" in header or "DATASUM" in header


def word_sum(data: bytes | memoryview, position: int = 0) -> int:
    """What bytes at this position in an HDU's data add to its sum. Parts add up in any order."""
    whole = len(data) // 4
    total = int(np.frombuffer(data, ">u4", whole).sum(dtype=np.uint64))
    total += int.from_bytes(bytes(data[4 * whole :]).ljust(4, b"\0"))
    # In ones' complement arithmetic, moving every byte along rotates the sum.
    return total << 8 * (-position % 4)


def sealed(cards: list[str], data_sum: int) -> bytes:
    """The header, with whichever of the two keywords it has made true."""
    data_sum = _folded(data_sum)
    header = header_bytes(with_values(cards, {"DATASUM": str(data_sum), "CHECKSUM": "0" * 16}))
    code = _encoded(_ALL_ONES - _folded(word_sum(header) + data_sum))
    return header_bytes(with_values(cards, {"DATASUM": str(data_sum), "CHECKSUM": code}))


def _folded(total: int) -> int:
    return total and (total - 1) % _ALL_ONES + 1


def _encoded(value: int) -> str:
    """Sixteen letters and digits that add `value` to the sum when they replace sixteen zeros."""
    quarters = []
    for byte in value.to_bytes(4):
        codes = [ord("0") + byte // 4] * 4
        codes[0] += byte % 4
        for first in (0, 2):
            while _PUNCTUATION.intersection(codes[first : first + 2]):
                codes[first] += 1
                codes[first + 1] -= 1
        quarters.append(codes)
    text = "".join(chr(codes[place]) for place in range(4) for codes in quarters)
    # The value begins at the last byte of a word.
    return text[-1] + text[:-1]
