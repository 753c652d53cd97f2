"""FITS files built byte by byte, and checks of their annotated copies that use none of the product."""

import gzip
import io
import re
import shutil
import subprocess
import warnings
from dataclasses import dataclass, field

import fitsio
import numpy as np
import planted
import pytest
from astropy.io import fits

from annotator.catalogue.annotate import annotate
from annotator.tables.fits import reading

NEW = ["z_phot", "z_phot_err", "z_phot_flag"]
CHANGING = (b"NAXIS1 ", b"TFIELDS", b"THEAP  ", b"CHECKSU", b"DATASUM")


@dataclass
class Col:
    """`stored` has the bytes of one row along its first axis. Keywords lack the column's number."""

    name: str | None
    form: str
    stored: np.ndarray
    keywords: dict = field(default_factory=dict)

    @property
    def bytes(self):
        stored = np.ascontiguousarray(self.stored, self.stored.dtype.newbyteorder(">"))
        width = stored.itemsize * int(np.prod(stored.shape[1:]))
        return np.frombuffer(stored.tobytes(), np.uint8).reshape(len(stored), width)


def magnitudes(rows):
    galaxies = planted.galaxies(rows)
    return [Col(band, "E", galaxies[band]) for band in "gri"]


def padded(data, fill=b"\0"):
    return data + fill * (-len(data) % 2880)


def header(cards):
    """Cards are (keyword, value) pairs, or raw bytes."""
    images = [
        card.ljust(80) if isinstance(card, bytes) else fits.Card(*card).image.encode() for card in cards
    ]
    return padded(b"".join(images) + b"END", b" ")


PRIMARY = header([("SIMPLE", True), ("BITPIX", 8), ("NAXIS", 0), ("EXTEND", True)])


def table_hdu(columns, *, heap=b"", gap=0, cards=(), kind="BINTABLE", claimed_rows=None):
    rows = np.hstack([column.bytes for column in columns])
    count = len(rows) if claimed_rows is None else claimed_rows
    start = [("XTENSION", kind), ("BITPIX", 8), ("NAXIS", 2), ("NAXIS1", rows.shape[1]), ("NAXIS2", count)]
    start += [("PCOUNT", gap + len(heap)), ("GCOUNT", 1), ("TFIELDS", len(columns))]
    offset = 1
    for number, column in enumerate(columns, 1):
        keywords = {"TTYPE": column.name, "TFORM": column.form, "TBCOL": offset if kind == "TABLE" else None}
        start += [(f"{k}{number}", v) for k, v in (keywords | column.keywords).items() if v is not None]
        offset += column.bytes.shape[1]
    start += [("THEAP", rows.size + gap)] * bool(gap)
    data = rows.tobytes() + bytes(gap) + heap
    return header([*start, *cards]) + padded(data, b" " if kind == "TABLE" else b"\0")


def ragged(rows, code="P"):
    """A variable-length column, its heap, and the arrays that they hold."""
    arrays = [np.arange(row, row + row % 4 + 1, dtype=">i2") for row in range(rows)]
    lengths = np.array([len(array) for array in arrays], int)
    descriptors = np.stack([lengths, 2 * (np.cumsum(lengths) - lengths)], axis=1)
    column = Col("ragged", f"1{code}I(4)", descriptors.astype("i4" if code == "P" else "i8"))
    return column, b"".join(array.tobytes() for array in arrays), arrays


def save(path, *parts):
    data = b"".join(parts)
    path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)
    return path


def contents(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def annotated(source, name="out.fits", formulas=planted.REDSHIFT, **options):
    output = source.with_name(name)
    annotate(source, formulas, output, **{"overwrite": True, "jobs": 1} | options)
    return output


def use_small_blocks(patch, size=200):
    """Small tables then have many blocks and tasks."""
    patch.setattr(reading, "MAX_BLOCK_BYTES", size)


def complaints(path):
    """fitsverify's warnings and errors for a file, without the numbers that say where."""
    fitsverify = shutil.which("fitsverify") or pytest.skip("fitsverify is not installed")
    result = subprocess.run([fitsverify, path], capture_output=True, encoding="latin-1")
    report = result.stdout + result.stderr
    assert "Verification found" in report or "Abort" in report, report
    return {re.sub(r"#?\d+", "", line) for line in re.findall(r"\*\*\* (?:Warning|Error):(.*)", report)}


def check(source, output, hdu=1, truth=None):
    """Check that an output is its input with right new columns, and nothing else changed."""
    check_bytes(source, output, hdu)
    new = fitsio.read(output, ext=hdu, columns=NEW)
    expected = planted.true_redshift(planted.galaxies(len(new))) if truth is None else truth
    np.testing.assert_allclose(new["z_phot"], expected, atol=1e-6)
    np.testing.assert_array_equal(new["z_phot_flag"] == 0, np.isfinite(expected))
    assert complaints(output) <= complaints(source)


def split(path, hdu):
    """What is before a table, its cards, its rows, its heap and what is after it, as astropy finds them."""
    data = contents(path)
    with warnings.catch_warnings(action="ignore"), fits.open(io.BytesIO(data)) as hdus:
        place, keywords = hdus[hdu].fileinfo(), hdus[hdu].header
    start, width, count = place["datLoc"], keywords["NAXIS1"], keywords["NAXIS2"]
    cards = [data[at : at + 80] for at in range(place["hdrLoc"], start, 80)]
    return (
        data[: place["hdrLoc"]],
        cards[: cards.index(b"END".ljust(80))],
        np.frombuffer(data, np.uint8, width * count, start).reshape(count, width),
        data[start + width * count :][: keywords["PCOUNT"]],
        data[start + place["datSpan"] :],
    )


def check_bytes(source, output, hdu=1):
    before, cards, rows, heap, after = split(source, hdu)
    new_before, new_cards, new_rows, new_heap, new_after = split(output, hdu)
    assert (new_before, new_heap, new_after) == (before, heap, after)
    np.testing.assert_array_equal(new_rows[:, : rows.shape[1]], rows)
    for card, new_card in zip(cards, new_cards[: len(cards)], strict=True):
        assert new_card == card or (card.startswith(CHANGING) and new_card[:10] == card[:10])
