"""Which reader and writer each kind of file has. Each is imported only when it is needed."""

import re
import stat
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from annotator.errors import InputError
from annotator.options import Options
from annotator.output import whole_file
from annotator.tables.files import cause, is_gzipped, open_input, open_output, reading
from annotator.tables.memory import MemoryTable
from annotator.tables.provenance import Cards, with_cards
from annotator.tables.table import Additions, Table

_SUFFIXES = {
    "FITS": (".fits", ".fit", ".fts", ".ldac"),
    "CSV": (".csv",),
    "TSV": (".tsv", ".tab"),
    "text": (".txt", ".dat", ".asc", ".ascii"),
    "ECSV": (".ecsv",),
    "VOTable": (".vot", ".votable", ".xml"),
    "HDF5": (".hdf5", ".h5", ".hdf"),
    "Parquet": (".parquet", ".parq", ".pq"),
}
_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
#: These name tables without settling how they are written.
_OTHER_SUFFIXES = (".cat", ".fz")
_SIGNATURES = {
    b"SIMPLE ": "FITS",
    b"PAR1": "Parquet",
    b"\x89HDF": "HDF5",
    b"<": "VOTable",
    b"# %ECSV": "ECSV",
}
#: The delimiters that each kind of text may have. A new file gets the first.
_DELIMITERS = {"CSV": ",;", "TSV": "\t", "text": " "}
_NEVER_GZIPPED = ("HDF5", "Parquet")


@dataclass(frozen=True, kw_only=True)
class TableChoice(Options):
    """Which table of a file to read, and the names of its columns if it has none."""

    hdu: int | str | None = None
    names: Sequence[str] | None = None


def _suffix(path: str | PathLike[str]) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _wants_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def is_table_name(path: str | PathLike[str]) -> bool:
    """Whether a file found in a directory is named like a table."""
    # One that is packed in a way that cannot be read is still a table, and must be refused aloud.
    suffix = _suffix(re.sub(r"(?i)\.(bz2|xz|zst|zip|z)$", "", str(path)))
    is_known = suffix in _BY_SUFFIX or suffix in _OTHER_SUFFIXES
    return is_known and not Path(path).name.lower().startswith("readme")


def _input_format(path: Path) -> str:
    """The format that a file's first bytes declare, or else "text"."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is a directory or a stream: give the file that holds the table.")
        gzipped = is_gzipped(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {cause(error)}.") from error
    with reading(path, "gzip"), open_input(path) as stream:
        start = stream.read(64).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise InputError(f"{path} is empty.")
    found = next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)
    if found in _NEVER_GZIPPED and gzipped:
        raise InputError(f"{path} is gzipped {found}, which cannot be read in place: gunzip it first.")
    named = _BY_SUFFIX.get(_suffix(path), "text")
    # A signature may be damaged or, in HDF5, follow a user block: the named format's reader has the say.
    return found or ("text" if named in _DELIMITERS else named)


def open_tables(
    source: Any, *, hdu: int | str | None = None, names: Sequence[str] | None = None
) -> list[Table]:
    """The tables in a file, at least one, or the table in memory that `source` is."""
    if not isinstance(source, str | PathLike):
        return [MemoryTable(source)]
    path = Path(source)
    kind = _input_format(path)
    if names is not None and kind != "text":
        raise InputError(f"{path} is {kind}, which names its own columns: leave out --names.")
    if hdu is not None and kind not in ("FITS", "HDF5", "VOTable"):
        raise InputError(f"{path} is {kind}, which holds one table: leave out --hdu.")
    if kind == "FITS":
        from annotator.tables.fits.reading import open_fits

        return list(open_fits(path, hdu))
    if kind == "HDF5":
        from annotator.tables.hdf5 import open_hdf5

        return list(open_hdf5(path, hdu))
    if kind == "VOTable":
        from annotator.tables.votable import open_votable

        return list(open_votable(path, hdu))
    if kind == "Parquet":
        from annotator.tables.parquet import ParquetTable

        return [ParquetTable(path)]
    if kind == "ECSV":
        from annotator.tables import ecsv

        return [ecsv.read(path)]
    from annotator.tables.text.reading import TextTable

    return [TextTable(path, names)]


def _output_format(output: Path, source: Path | None = None, own: str | None = None) -> str:
    """The format that a name asks for. One that asks for none may get the source's `own`."""
    suffix = _suffix(output)
    kind = _BY_SUFFIX.get(suffix)
    if source is not None and suffix in ("", ".cat", _suffix(source)):
        # Some archives give ECSV the suffix .csv.
        kind = own if kind is None or (kind, own) == ("CSV", "ECSV") else kind
    if kind is None:
        usual = ", ".join(suffixes[0] for suffixes in _SUFFIXES.values())
        raise InputError(f"cannot tell which format {output} should have: end its name in one of {usual}.")
    if kind in _NEVER_GZIPPED and _wants_gzip(output):
        raise InputError(f"{kind} cannot be read once gzipped: leave .gz out of {output}.")
    return kind


def write_annotated(table: Any, additions: Additions, temporary: Path, output: Path, *, jobs: int) -> None:
    """Write the annotated table to `temporary`, in the format that the name of `output` asks for."""
    source = table.path
    old = _input_format(source) if source else None
    new = _output_format(output, source, old)
    gzipped = _wants_gzip(output)
    if old == new == "FITS":
        from annotator.tables.fits.writing import write_fits

        return write_fits(table, additions, temporary, gzip=gzipped, jobs=jobs)
    if old == "text" and new in _DELIMITERS:
        from annotator.tables.text.writing import annotate_text

        delimiter = table.head.delimiter
        if delimiter not in _DELIMITERS[new] and _suffix(output) not in ("", _suffix(source)):
            delimiter = _DELIMITERS[new][0]
        with open_output(temporary, gzipped=gzipped) as stream:
            return annotate_text(table, additions, stream, delimiter, jobs=jobs)
    cards = additions.provenance.cards(table.meta, additions.keep)
    if old == new and new in ("HDF5", "Parquet"):
        return table.annotate(additions, temporary, cards)
    columns = additions.whole(table)
    if old == new == "VOTable" and additions.keep is None:
        with open_output(temporary, gzipped=gzipped) as stream:
            table.write_with(columns, stream, cards)
    else:
        _convert(table, additions.keep, columns, cards, new, temporary, output)


def write_table(
    columns: Any,
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
    meta: Mapping[str, Any] | None = None,
) -> None:
    """Write a table in memory in the format that its name asks for.

    `meta` maps FITS keywords to values or to (value, comment). All formats but plain text record them.
    """
    kind = _output_format(Path(path))
    cards = {key: card if isinstance(card, tuple) else (card, "") for key, card in (meta or {}).items()}
    with whole_file(path, overwrite=overwrite) as temporary:
        _convert(MemoryTable(columns), None, {}, cards, kind, temporary, Path(path))


def _convert(
    opened: Any, keep: Any, new: Mapping[str, Any], cards: Cards, kind: str, temporary: Path, output: Path
) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            _write(_extended(opened, keep, new, cards, kind), cards, kind, temporary, _wants_gzip(output))
    except InputError:
        raise
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"cannot write {opened.label} as {kind}: {cause(error)}. Choose another format, or use --keep."
        ) from error


def _extended(table: Table, keep: Any, new: Mapping[str, Any], cards: Cards, kind: str) -> Iterator[Any]:
    from astropy.table import represent_mixins_as_columns

    start = 0
    for batch in table.batches(keep):
        rows, meta = len(batch), with_cards(batch.meta, cards)
        for name, values in new.items():
            batch[name] = values[start : start + rows]
        # Outside ECSV, quantities, times and coordinates become ordinary columns.
        batch = batch if kind == "ECSV" else represent_mixins_as_columns(batch)
        batch.meta, start = meta, start + rows
        yield batch


def _write(batches: Iterator[Any], cards: Cards, kind: str, path: Path, gzipped: bool) -> None:
    """A column that the format cannot hold raises ValueError or TypeError."""
    if kind == "Parquet":
        from annotator.tables.parquet import write_parquet

        return write_parquet(batches, path)
    if kind == "HDF5":
        from annotator.tables.hdf5 import write_hdf5

        return write_hdf5(batches, path)
    with open_output(path, gzipped=gzipped) as stream:
        if kind == "FITS":
            from annotator.tables.fits import conversion

            conversion.write(batches, stream, cards)
        elif kind == "ECSV":
            from annotator.tables import ecsv

            ecsv.write(batches, stream)
        elif kind == "VOTable":
            from annotator.tables.votable import write_votable

            write_votable(batches, stream, cards)
        else:
            from annotator.tables.text.writing import write_text

            write_text(batches, stream, _DELIMITERS[kind][0])


class Columns(dict[str, Any]):
    """A table of results: its columns by name, and its header's keywords as (value, comment)."""

    cards: dict[str, tuple[str | float, str]]

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        write_table(self, path, meta=self.cards, overwrite=overwrite)
