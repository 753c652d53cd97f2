"""The formats, and which reader and writer each has. Each is imported only when it is needed."""

import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from annotator.errors import InputError
from annotator.options import Options
from annotator.output import whole_file
from annotator.tables.files import cause, open_input, reading
from annotator.tables.memory import MemoryTable
from annotator.tables.provenance import Cards
from annotator.tables.table import Additions, Format, Table, Target, Unwritable

TEXT = Format(
    "text",
    (".txt", ".dat", ".asc", ".ascii"),
    reader="text.reading.TextTable",
    writer="text.writing.write_text",
    copier="text.writing.annotate_text",
    option="names",
    delimiters=" ",
)
FORMATS = (
    Format(
        "FITS",
        (".fits", ".fit", ".fts", ".ldac"),
        signature=rb"SIMPLE +=",
        reader="fits.reading.open_fits",
        writer="fits.new_table.write_table",
        copier="fits.writing.write_fits",
        option="hdu",
    ),
    replace(TEXT, name="CSV", suffixes=(".csv",), delimiters=",;"),
    replace(TEXT, name="TSV", suffixes=(".tsv", ".tab"), delimiters="\t"),
    TEXT,
    Format(
        "ECSV",
        (".ecsv",),
        signature=rb"# %ECSV",
        reader="text.ecsv.EcsvTable",
        writer="text.ecsv.write_ecsv",
        copier="text.ecsv.annotate_ecsv",
        passes_for_text=True,
        has_nan_and_null=True,
    ),
    Format(
        "VOTable",
        (".vot", ".votable", ".xml"),
        signature=rb"<(\?xml|!--|!DOCTYPE|(\w+:)?VOTABLE)",
        reader="whole.votable.open_votable",
        writer="whole.votable.write_votable",
        copier="whole.votable.annotate_votable",
        copier_selects=False,
        option="hdu",
    ),
    Format(
        "HDF5",
        (".hdf5", ".h5", ".hdf"),
        signature=rb"\x89HDF",
        reader="hdf5.open_hdf5",
        writer="hdf5.write_hdf5",
        copier="hdf5.annotate_hdf5",
        option="hdu",
        can_be_gzipped=False,
    ),
    Format(
        "Parquet",
        (".parquet", ".parq", ".pq"),
        signature=rb"PAR1[\x00-\x08\x0e-\x1f]",
        reader="parquet.ParquetTable",
        writer="parquet.write_parquet",
        copier="parquet.annotate_parquet",
        can_be_gzipped=False,
        has_nan_and_null=True,
        has_all_types=True,
    ),
    Format(
        "IPAC",
        (".tbl", ".ipac"),
        # Keywords, or else a header with bars above a row without them.
        signature=rb"\\(?:[^\n]*\n\s*\\)*[^\n]*(\n\s*\||\Z)|(\|[^\n]*\n){1,4}[^|\n]*(\n|\Z)",
        reader="whole.fixed_width.open_ipac",
        writer="whole.fixed_width.write_ipac",
        passes_for_text=True,
    ),
    Format(
        "MRT",
        (".mrt",),
        signature=rb"(?is)(?!#).*?\n *Byte-by-byte Description",
        reader="whole.fixed_width.open_mrt",
        writer="whole.fixed_width.write_mrt",
        copier="whole.fixed_width.annotate_mrt",
        copier_selects=False,
        passes_for_text=True,
    ),
)
_BY_SUFFIX = {suffix: kind for kind in FORMATS for suffix in kind.suffixes}
#: These name tables without settling how they are written.
_OTHER_SUFFIXES = (".cat", ".fz")
_SIGNATURE_BYTES = 4096


@dataclass(frozen=True, kw_only=True)
class TableChoice(Options):
    """Which table of a file to read, and the names of its columns if it has none."""

    hdu: int | str | None = None
    names: Sequence[str] | None = None


@cache
def _function(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(import_module(f"annotator.tables.{module}"), function)


def _suffix(path: str | PathLike[str]) -> str:
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def is_table_name(path: str | PathLike[str]) -> bool:
    """Whether a file found in a directory is named like a table."""
    # One that is packed in a way that cannot be read is still a table, and must be refused aloud.
    suffix = _suffix(re.sub(r"(?i)\.(bz2|xz|zst|zip|z)$", "", str(path)))
    is_known = suffix in _BY_SUFFIX or suffix in _OTHER_SUFFIXES
    return is_known and not os.path.basename(path).lower().startswith("readme")


def _input_format(path: Path) -> Format:
    """The format that a file's first bytes declare, or else its name."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is a directory or a stream: give the file that holds the table.")
        return _declared_format(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {cause(error)}.") from error


def _declared_format(path: Path) -> Format:
    with open(path, "rb", buffering=0) as file:
        start = file.read(_SIGNATURE_BYTES)
    if gzipped := start.startswith(b"\x1f\x8b"):
        with reading(path, "gzip"), open_input(path) as stream:
            start = stream.read(_SIGNATURE_BYTES)
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not start:
        raise InputError(f"{path} is empty.")
    if start.startswith(b"<") and re.search(rb"(?i)<(!doctype )?html", start[:256]):
        title = re.search(r"(?is)<(?:h1|title)[^>]*>([^<]*[a-z][^<]*)", start.decode(errors="replace"))
        says = f" that says {' '.join(title[1].split())[:80]!r}" if title else ""
        raise InputError(f"{path} is a web page (HTML){says}, not a table: repeat the query or the download.")
    found = next((kind for kind in FORMATS if kind.signature and re.match(kind.signature, start)), None)
    if found and gzipped and not found.can_be_gzipped:
        raise InputError(f"{path} is gzipped {found.name}, which cannot be read in place: gunzip it first.")
    # A signature may be damaged, follow HDF5's user block or lie in a long header: the named reader decides.
    named = _BY_SUFFIX.get(_suffix(path), TEXT)
    is_text = named.delimiters or (named.passes_for_text and not start.startswith((b"|", b"\\")))
    return found or (TEXT if is_text else named)


def open_tables(
    source: Any, *, hdu: int | str | None = None, names: Sequence[str] | None = None
) -> list[Table]:
    """The tables in a file, at least one, or the table in memory that `source` is."""
    if not isinstance(source, str | PathLike):
        return [MemoryTable(source)]
    path = Path(source)
    kind = _input_format(path)
    if names is not None and kind.option != "names":
        raise InputError(f"{path} is {kind.name}, which names its own columns: leave out --names.")
    if hdu is not None and kind.option != "hdu":
        raise InputError(f"{path} is {kind.name}, which holds one table: leave out --hdu.")
    found = _function(kind.reader)(path, *[hdu if names is None else names] * bool(kind.option))
    return found if isinstance(found, list) else [found]


def _target(temporary: Path, output: Path, source: Path | None, own: Format | None, jobs: int) -> Target:
    """The format that a name asks for. One that asks for none gets the source's `own`."""
    suffix, gzipped = _suffix(output), output.suffix.lower() == ".gz"
    kind = _BY_SUFFIX.get(suffix)
    is_alike = source is not None and suffix in ("", ".cat", _suffix(source))
    # Archives give ECSV the suffix .csv, journals give MRT .txt, and plain text may be called .tbl.
    if own and is_alike and (not kind or all(k.delimiters or k.passes_for_text for k in (kind, own))):
        kind = own
    if kind is None:
        usual = ", ".join(known.suffixes[0] for known in FORMATS)
        raise InputError(f"cannot tell which format {output} should have: end its name in one of {usual}.")
    if gzipped and not kind.can_be_gzipped:
        raise InputError(f"{kind.name} cannot be read once gzipped: leave .gz out of {output}.")
    nan_is_null = not (own and own.has_nan_and_null)
    return Target(temporary, kind, gzipped, jobs, is_alike and suffix != ".cat", nan_is_null)


def write_annotated(table: Table, additions: Additions, temporary: Path, output: Path, *, jobs: int) -> None:
    """Write the annotated table to `temporary`, in the format that the name of `output` asks for."""
    own = _input_format(table.path) if table.path else None
    target = _target(temporary, output, table.path, own, jobs)
    copier = target.format.copier
    with _refusing(table, target):
        if own and copier and copier == own.copier and (own.copier_selects or additions.keep is None):
            _function(copier)(table, additions, target)
        else:
            _convert(table, additions, additions.provenance.cards(table.meta, additions.keep), target)


def write_table(
    columns: Any,
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
    meta: Mapping[str, Any] | None = None,
) -> None:
    """Write a table in memory in the format that its name asks for.

    `meta` maps FITS keywords to values or to (value, comment). Plain text and MRT leave them out.
    """
    table, target = MemoryTable(columns), _target(Path(path), Path(path), None, None, 1)
    cards = {key: (value, "") for key, value in table.meta.items()}
    cards |= {key: card if isinstance(card, tuple) else (card, "") for key, card in (meta or {}).items()}
    with whole_file(path, overwrite=overwrite) as temporary, _refusing(table, target):
        _convert(table, None, cards, replace(target, path=temporary))


def _convert(table: Table, additions: Additions | None, cards: Cards, target: Target) -> None:
    from annotator.tables.conversion import Batches

    Batches(table, additions, cards, target).write(_function(target.format.writer))


@contextmanager
def _refusing(table: Table, target: Target) -> Iterator[None]:
    try:
        yield
    except Unwritable as error:
        raise InputError(
            f"cannot write {table.label} as {target.format.name}: {error}. "
            "Choose another format, or use --keep."
        ) from error


class Columns(dict[str, Any]):
    """A table of results: its columns by name, and its header's keywords as (value, comment)."""

    cards: dict[str, tuple[str | float, str]]

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        write_table(self, path, meta=self.cards, overwrite=overwrite)
