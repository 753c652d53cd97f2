"""FITS tables to and from batches, through astropy."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table

from annotator.tables.files import reading
from annotator.tables.fits.cards import new_card
from annotator.tables.fits.fields import MAX_COLUMNS
from annotator.tables.memory import field_of, gathered
from annotator.tables.provenance import Cards


def read(path: Path, index: int, keep: Sequence[str] | None) -> Table:
    with reading(path, "FITS"), fits.open(path, memmap=False) as hdus:
        hdu = hdus[index]
        whole = Table.read(hdu, mask_invalid=False, unit_parse_strict="silent")
        # astropy compares TNULL with the scaled values; the standard, with the stored ones.
        for name in (c.name for c in hdu.columns if c.null is not None and (c.bzero or c.bscale)):
            whole[name] = MaskedColumn(field_of(hdu.data, name), unit=whole[name].unit)
    for column in whole.itercols():
        if column.dtype.kind in "SU":
            column[:] = np.strings.rstrip(np.asarray(column))  # trailing blanks are padding
    for keyword in ("CHECKSUM", "DATASUM"):
        whole.meta.pop(keyword, None)
    return whole if keep is None else whole[list(keep)]


def write(batches: Iterable[Table], stream: IO[bytes], cards: Cards) -> None:
    table = gathered(batches)
    if len(table.columns) > MAX_COLUMNS:
        raise ValueError(f"it would have {len(table.columns)} columns, and FITS holds {MAX_COLUMNS}")
    meta = {key: value for key, value in table.meta.items() if key not in cards}
    hdu = fits.table_to_hdu(Table([_for_fits(column) for column in table.itercols()], meta=meta, copy=False))
    hdu.header.extend([fits.Card.fromstring(new_card(key, *card)) for key, card in cards.items()])
    if any(len(card.image) > 80 for card in hdu.header.cards):
        hdu.header["LONGSTRN"] = "OGIP 1.0"
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(stream, output_verify="silentfix")


def _for_fits(column: Column) -> Column:
    """A column in a type that FITS has, with a value for null that none of its rows holds."""
    kind, is_masked = column.dtype.kind, np.ma.is_masked(column)
    if kind not in "biufcSUO" or not column.name.isascii():
        raise ValueError(f"FITS has no place for the name or type of column {column.name}")
    if kind == "U" and not "".join(np.ma.filled(column, "").flat).isascii():
        raise ValueError(f"column {column.name} holds text that is not ASCII")
    if column.dtype == np.int8 or (kind == "b" and is_masked):
        column = column.astype(np.int16)
    elif column.dtype == np.float16:
        column = column.astype(np.float32)
    if not is_masked:
        return Column(column, copy=False)
    if column.dtype.kind not in "iu":
        return column.filled("" if kind in "SU" else np.nan)
    if column.max() > np.iinfo(np.int64).max:
        raise ValueError(f"column {column.name} holds nulls among integers beyond 2**63")
    return MaskedColumn(column, dtype=np.int64, fill_value=np.iinfo(np.int64).min)
