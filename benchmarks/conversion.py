"""Time `annotate` from one format to another beside programs that only convert, as Markdown tables.

Needs the test extra, STILTS and GNU time. Each 3 million rows of the mock take 2 GB of scratch space.
"""

import argparse
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from astropy.table import Table
from timing import ANNOTATOR, process, show, write_fits

import annotator
from annotator.analysis.mock.catalogue import mock_catalogue

STREAMED = ("fits", "csv", "ecsv", "parquet", "hdf5")
DUCKDB = """import duckdb; duckdb.sql("COPY (FROM 'in.csv') TO 'out.parquet'")"""
PYARROW = """
import fitsio, pyarrow, pyarrow.csv
rows = fitsio.read("in.fits")
columns = {name: rows[name].astype(rows[name].dtype.newbyteorder("=")) for name in rows.dtype.names}
pyarrow.csv.write_csv(pyarrow.table(columns), "out.csv")
"""


def ours(old, new, repeat):
    command = (ANNOTATOR, "annotate", f"in.{old}", "-f", "z.json", "-o", f"out.{new}")
    return process(*command, output=f"out.{new}", repeat=repeat)


def make_inputs(rows, suffixes):
    """The mock, repeated up to this many rows. Each format is streamed from FITS."""
    photometry = annotator.Photometry(bands=list("ugriz"), mag_err="{band}_err")
    training = mock_catalogue(20_000, seed=1)
    formula = annotator.train_redshift(training, target="z_true", photometry=photometry, terms=20)
    formula.save("z.json", overwrite=True)
    block = Table(mock_catalogue(min(rows, 500_000), seed=2)).as_array()
    write_fits("mock.fits", block.astype(block.dtype.newbyteorder(">")), rows)
    for suffix in suffixes:
        # The inputs thus have 3 columns more than the mock, for every program alike.
        annotator.annotate("mock.fits", formula, f"in.{suffix}", prefix="old_", overwrite=True)


def peers(rows):
    make_inputs(rows, ["fits", "csv"])
    duckdb = process(sys.executable, "-c", DUCKDB, output="out.parquet")
    show("CSV to Parquet", {"annotate": ours("csv", "parquet", 3), "DuckDB": duckdb}, "DuckDB")
    pyarrow = process(sys.executable, "-c", PYARROW, output="out.csv")
    show("FITS to CSV", {"annotate": ours("fits", "csv", 3), "pyarrow": pyarrow}, "pyarrow")
    stilts = process("stilts", "tcopy", "in.csv", "out.fits", "ofmt=fits-basic", output="out.fits", repeat=1)
    show("CSV to FITS", {"annotate": ours("csv", "fits", 3), "STILTS": stilts}, "annotate")


def pairs(rows):
    make_inputs(rows, STREAMED)
    print(f"\n| Seconds / peak MB, {rows:,} rows | {' | '.join(f'to {new}' for new in STREAMED)} |")
    print("|---" * (1 + len(STREAMED)) + "|")
    for old in STREAMED:
        costs = []
        for new in STREAMED:
            costs.append(ours(old, new, 1))
            Path(f"out.{new}").unlink()
        print(
            f"| from {old} |", *(f"{cost.seconds:.1f} / {cost.megabytes:.0f} |" for cost in costs), flush=True
        )


def main():
    sections = {"peers": peers, "pairs": pairs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=sections)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--scratch", help="the folder for temporary files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder, chdir(folder):
        for name in [arguments.only] if arguments.only else sections:
            sections[name](arguments.rows)


if __name__ == "__main__":
    main()
