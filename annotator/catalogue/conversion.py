"""The general way from one format to another: through an astropy Table, held whole in memory."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table, represent_mixins_as_columns

from annotator.catalogue.files import open_input, open_output, reading
from annotator.catalogue.fits.cards import new_card
from annotator.catalogue.fits.reading import FitsTable
from annotator.catalogue.memory import MemoryTable, field_of
from annotator.catalogue.provenance import Cards, with_cards

MAX_FITS_COLUMNS = 999


def read_ecsv(path: Path) -> MemoryTable:
    with reading(path, "ECSV"), io.TextIOWrapper(open_input(path), "utf-8-sig") as stream:
        return MemoryTable(Table.read(stream.read(), format="ascii.ecsv"), str(path), path)


def load(table: Any, keep: Sequence[str] | None) -> Table:
    """An opened table's columns to keep, or all."""
    if not isinstance(table, FitsTable):
        return table.load(keep)
    with reading(table.path, "FITS"), fits.open(table.path, memmap=False) as hdus:
        hdu = hdus[table.index]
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


def write(table: Table, cards: Cards, kind: str, path: Path, delimiter: str, *, gzipped: bool) -> None:
    """Write a table in a format. A column that the format cannot hold raises ValueError or TypeError."""
    meta = with_cards(table.meta, cards)
    if kind != "ECSV":
        # Quantities, times and coordinates become ordinary columns.
        table = represent_mixins_as_columns(Table(table, copy=False))
    table.meta = meta
    if kind == "Parquet":
        from annotator.catalogue.parquet import write_parquet

        return write_parquet(table, path)
    if kind == "HDF5":
        from annotator.catalogue.hdf5 import write_hdf5

        return write_hdf5(table, path)
    with open_output(path, gzipped=gzipped) as stream, warnings.catch_warnings(action="ignore"):
        if kind == "FITS":
            _write_fits(table, stream, cards)
        elif kind == "ECSV":
            table.write(text := io.StringIO(), format="ascii.ecsv")
            stream.write(text.getvalue().encode())
        elif kind == "VOTable":
            from annotator.catalogue.votable import write_votable

            write_votable(table, stream, cards)
        else:
            from annotator.catalogue.text_writing import write_text

            write_text(table, stream, delimiter)


def _write_fits(table: Table, stream: IO[bytes], cards: Cards) -> None:
    if len(table.columns) > MAX_FITS_COLUMNS:
        raise ValueError(f"it would have {len(table.columns)} columns, and FITS holds {MAX_FITS_COLUMNS}")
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
