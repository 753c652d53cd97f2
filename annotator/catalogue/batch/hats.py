"""What a partitioned Parquet catalogue, such as one in the HATS layout, has besides its partitions."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from annotator.output import whole_file

# These describe which pixels hold how many rows, which annotating does not change.
_UNCHANGED = (
    "properties",
    "hats.properties",
    "partition_info.csv",
    "point_map.fits",
    "skymap.fits",
    "skymap.*.fits",
)


def partitions(directory: Path, tables: list[Path]) -> list[Path]:
    """Of a directory's tables, those that hold galaxies."""
    if not any((directory / name).is_file() for name in _UNCHANGED[:2]):
        return tables
    return [path for path in tables if path.is_relative_to(directory / "dataset")]


def finish(source: Path, mirror: Path, outputs: Sequence[Path]) -> None:
    """Give the annotated directory the description that its source has."""
    if (source / "dataset").is_dir():
        for path in (path for pattern in _UNCHANGED for path in source.glob(pattern)):
            if not (mirror / path.name).exists():
                with whole_file(mirror / path.name, overwrite=False) as temporary:
                    shutil.copyfile(path, temporary)
        source, mirror = source / "dataset", mirror / "dataset"
    # A thumbnail of rows may lie among the summaries; only the files below them are partitions.
    below = [path for path in outputs if path.parent != mirror] or outputs
    for name in ("_common_metadata", "_metadata"):
        if (source / name).is_file():
            _write_summary(mirror / name, sorted(below), with_row_groups=name == "_metadata")


def _write_summary(path: Path, files: Sequence[Path], *, with_row_groups: bool) -> None:
    from pyarrow import parquet

    footers = [parquet.read_metadata(file) for file in files if with_row_groups]
    for file, footer in zip(files, footers, strict=False):
        footer.set_file_path(file.relative_to(path.parent).as_posix())
    with whole_file(path, overwrite=True) as temporary:
        parquet.write_metadata(parquet.read_schema(files[0]), temporary, metadata_collector=footers or None)
