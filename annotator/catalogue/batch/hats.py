"""The parts of a catalogue or a collection in the HATS layout, and its description once annotated."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from annotator.errors import InputError

PROPERTIES = ("hats.properties", "properties")
COLLECTION = "collection.properties"
#: A cache of figures for each column. Readers that do not find it take them from _metadata.
STATISTICS = "per_partition_statistics.parquet"
THUMBNAIL = "data_thumbnail.parquet"
# Readers find rows by these columns, and by those that the properties name.
_PLACE_COLUMNS = ("_healpix_29", "Norder", "Dir", "Npix", "margin_Norder", "margin_Dir", "margin_Npix")
_COLUMN_KEYS = ("hats_col_ra", "hats_col_dec", "hats_col_healpix", "hats_cols_sort", "hats_cols_survey_id")
_ENTRY = re.compile(r"^[ \t]*(\w+)[ \t]*[=:][ \t]*(.*?)[ \t]*$", re.MULTILINE)


class Catalogue(NamedTuple):
    """One whose partitions are annotated."""

    folder: Path
    #: The columns that --keep must not drop.
    needed: tuple[str, ...]
    #: Its rows are copies of those near the edges of another catalogue's partitions.
    is_margin: bool


def is_hats(folder: Path) -> bool:
    has_properties = any((folder / name).is_file() for name in PROPERTIES)
    return (folder / COLLECTION).is_file() or (has_properties and (folder / "dataset").is_dir())


def catalogues(folder: Path) -> list[Catalogue]:
    """A collection's main catalogue and then its margins, or the folder itself if it is such a catalogue."""
    if not (folder / COLLECTION).is_file():
        kind = _properties(folder).get("dataproduct_type")
        return [] if kind in ("index", "association", "map") else [_catalogue(folder, ())]
    collection = _read(folder / COLLECTION)
    margins = _words(f"{collection.get('all_margins', '')} {collection.get('default_margin', '')}")
    joined = _words(collection.get("all_indexes", ""))[::2]
    joined += [_read(path).get("hats_col_assn_primary", "") for path in folder.glob("*.properties")]
    found = []
    for name in dict.fromkeys([collection.get("hats_primary_table_url", ""), *margins]):
        if Path(name).is_absolute() or ".." in Path(name).parts or not (folder / name / "dataset").is_dir():
            raise InputError(
                f"{folder / COLLECTION} names the catalogue {name!r}, which is not a directory inside the "
                "collection: put it there under a relative name, or annotate each catalogue by itself."
            )
        found.append(_catalogue(folder / name, joined))
    return found


def _catalogue(folder: Path, joined: Sequence[str]) -> Catalogue:
    properties = _properties(folder)
    named = [word for key in _COLUMN_KEYS for word in _words(properties.get(key, ""))]
    return Catalogue(
        folder, (*_PLACE_COLUMNS, *named, *joined), properties.get("dataproduct_type") == "margin"
    )


def unchanged_files(folder: Path, annotated: Collection[Path]) -> Iterator[Path]:
    """The files outside the `annotated` catalogues' data: properties, sky maps, indexes and extensions."""
    for path in sorted(folder.iterdir()):
        is_data = folder in annotated and path.name in ("dataset", STATISTICS, THUMBNAIL)
        if not is_data and not path.name.startswith("."):
            yield from unchanged_files(path, annotated) if path.is_dir() else [path]


def updated_properties(path: Path, columns: Collection[str], new: Sequence[str]) -> bytes:
    """The file, with default columns that are among `columns` and take in the `new` ones."""

    def updated(entry: re.Match[str]) -> str:
        if entry[1] != "hats_cols_default" or not entry[2]:
            return entry[0]
        old = [word for word in _words(entry[2]) if word in columns or word.partition(".")[0] in columns]
        return f"{entry[1]}={' '.join(dict.fromkeys([*old, *new]))}"

    return _ENTRY.sub(updated, path.read_text("latin-1")).encode("latin-1")


def _properties(folder: Path) -> dict[str, str]:
    return next((_read(folder / name) for name in PROPERTIES if (folder / name).is_file()), {})


def _read(path: Path) -> dict[str, str]:
    """Java's properties, which are in Latin-1."""
    return dict(_ENTRY.findall(path.read_text("latin-1")))


def _words(text: str) -> list[str]:
    return re.findall(r"[^;,\s]+", text)
