"""Opening the tables of a FITS file."""

from pathlib import Path

from annotator.catalogue.memory import MemoryTable


def open_fits(path: Path, hdu: int | str | None) -> list[MemoryTable]:
    from astropy.io import fits

    return [MemoryTable(fits.getdata(path, 1 if hdu is None else hdu), str(path))]
