"""Giving an annotated directory the files that describe its source."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from annotator.catalogue.batch import hats
from annotator.catalogue.batch.receipts import Receipt, Receipts
from annotator.catalogue.batch.tiles import Mirror, Tile
from annotator.catalogue.job import Job
from annotator.output import whole_file

_SUMMARIES = ("_common_metadata", "_metadata")


def describe(mirror: Mirror, tiles: Sequence[Tile], job: Job, receipts: Receipts, *, overwrite: bool) -> None:
    """To be called once every table is written."""
    if not mirror.catalogues and not any((mirror.source / name).is_file() for name in _SUMMARIES):
        return
    from pyarrow import parquet

    def partitions(folder: Path) -> list[Tile]:
        return [
            tile for tile in tiles if folder in tile.source.parents and tile.source.name != hats.THUMBNAIL
        ]

    folders = [catalogue.folder for catalogue in mirror.catalogues]
    datasets = [folder / "dataset" for folder in folders] or [mirror.source]
    # A margin may have no rows, and so no partition that could tell its columns.
    first = partitions(datasets[0])[0]
    schemas = [parquet.read_schema((partitions(dataset) or [first])[0].output) for dataset in datasets]
    new = [output.name for output in job.open(first.source)[1].outputs]
    for source in hats.unchanged_files(mirror.source, folders) if folders else ():
        is_properties = source.parent in folders and source.name in hats.PROPERTIES
        content = hats.updated_properties(source, schemas[0].names, new) if is_properties else None
        _copy(source, mirror.of(source), content, receipts, overwrite=overwrite)
    for folder in folders:
        # It is there only after annotating in place, and would lack the new columns.
        mirror.of(folder / hats.STATISTICS).unlink(missing_ok=True)
    for dataset, schema in zip(datasets, schemas, strict=True):
        for name in _SUMMARIES:
            if (dataset / name).is_file():
                files = [tile.output for tile in partitions(dataset) if name == "_metadata"]
                _write_summary(mirror.of(dataset / name), schema, files)


def _copy(source: Path, output: Path, content: bytes | None, receipts: Receipts, *, overwrite: bool) -> None:
    receipt = Receipt(receipts, source, output)
    if receipt.is_current or (receipt.in_place and content is None):
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(output, overwrite=overwrite or receipt.is_ours, only_copy=receipt.in_place) as temporary:
        if content is None:
            shutil.copyfile(source, temporary)
        else:
            temporary.write_bytes(content)
        receipt.renew(temporary)
    receipt.discard_old()


def _write_summary(path: Path, schema: Any, files: Sequence[Path]) -> None:
    """A Parquet data set's schema, with the row groups of these files."""
    from pyarrow import parquet

    footers = [parquet.read_metadata(file) for file in files]
    for file, footer in zip(files, footers, strict=True):
        footer.set_file_path(file.relative_to(path.parent).as_posix())
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path, overwrite=True) as temporary:
        parquet.write_metadata(schema, temporary, metadata_collector=footers or None)
