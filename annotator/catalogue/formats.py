"""Which reader and writer each kind of file has. Each is imported only when it is needed."""

import stat
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from annotator.catalogue.annotation import Annotation, Progress
from annotator.catalogue.files import cause, is_gzipped, open_input, open_output, reading
from annotator.catalogue.memory import MemoryTable
from annotator.catalogue.provenance import Cards, cards_of
from annotator.catalogue.table import Table
from annotator.catalogue.tally import Tally
from annotator.errors import InputError
from annotator.output import whole_file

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


def _suffix(path: str | PathLike[str]) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _wants_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def is_table_name(path: str | PathLike[str]) -> bool:
    """Whether a file found in a directory is named like a table."""
    is_known = _suffix(path) in _BY_SUFFIX or _suffix(path) in _OTHER_SUFFIXES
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


def open_tables(source: Any, *, hdu: int | str | None = None, names: list[str] | None = None) -> list[Table]:
    """The tables in a file, at least one, or the table in memory that `source` is.

    Each also has `meta`, the keywords that it records, and most know their number of `rows`.
    """
    if not isinstance(source, str | PathLike):
        return [MemoryTable(source)]
    path = Path(source)
    kind = _input_format(path)
    if names is not None and kind != "text":
        raise InputError(f"{path} is {kind}, which names its own columns: leave out --names.")
    if hdu is not None and kind not in ("FITS", "HDF5", "VOTable"):
        raise InputError(f"{path} is {kind}, which holds one table: leave out --hdu.")
    if kind == "FITS":
        from annotator.catalogue.fits.reading import open_fits

        return list(open_fits(path, hdu))
    if kind == "HDF5":
        from annotator.catalogue.hdf5 import open_hdf5

        return list(open_hdf5(path, hdu))
    if kind == "VOTable":
        from annotator.catalogue.votable import open_votable

        return list(open_votable(path, hdu))
    if kind == "Parquet":
        from annotator.catalogue.parquet import ParquetTable

        return [ParquetTable(path)]
    if kind == "ECSV":
        from annotator.catalogue.conversion import read_ecsv

        return [read_ecsv(path)]
    from annotator.catalogue.text import TextTable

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


def write_annotated(
    table: Any, annotation: Annotation, temporary: Path, output: Path, *, jobs: int, progress: Progress
) -> Tally:
    """Write the annotated table to `temporary`, in the format that the name of `output` asks for."""
    source = table.path
    old = _input_format(source) if source else None
    new = _output_format(output, source, old)
    gzipped = _wants_gzip(output)
    if old == new == "FITS":
        from annotator.catalogue.fits.writing import write_fits

        return write_fits(table, annotation, temporary, gzip=gzipped, jobs=jobs, progress=progress)
    if old == "text" and new in _DELIMITERS:
        from annotator.catalogue.text_writing import annotate_text

        delimiter = table.layout.delimiter
        if delimiter not in _DELIMITERS[new] and _suffix(output) not in ("", _suffix(source)):
            delimiter = _DELIMITERS[new][0]
        with open_output(temporary, gzipped=gzipped) as stream:
            return annotate_text(table, annotation, stream, delimiter, jobs=jobs, progress=progress)
    cards = cards_of(annotation, table.meta)
    if old == new and new in ("HDF5", "Parquet"):
        return table.annotate(annotation, temporary, cards, progress)
    columns, tally = annotation.compute_table(table, progress=progress)
    if old == new == "VOTable" and annotation.keep is None:
        with open_output(temporary, gzipped=gzipped) as stream:
            table.write_with(columns, stream, cards)
    else:
        _convert(table, annotation.keep, columns, cards, new, temporary, output)
    return tally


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
    from annotator.catalogue import conversion

    try:
        table = conversion.load(opened, keep)
        for name, values in new.items():
            table[name] = values
        conversion.write(
            table, cards, kind, temporary, _DELIMITERS.get(kind, ",")[0], gzipped=_wants_gzip(output)
        )
    except InputError:
        raise
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"cannot write {opened.label} as {kind}: {cause(error)}. Choose another format, or use --keep."
        ) from error
