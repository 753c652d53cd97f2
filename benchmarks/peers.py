"""What annotate is compared with, each as a whole process: peers.py NAME FORMULA.py IN.fits OUT.fits

FORMULA.py is the Python export of the formulas, so every peer computes the same columns.
"""

import os
import runpy
import sys


def new_columns(formula, table):
    arguments = {name: table[column] for name, (column, _) in formula["COLUMNS"].items()}
    results = formula["predict"](**arguments)
    return {name: values.astype("i2" if name.endswith("_flag") else "f4") for name, values in results.items()}


def astropy_table(formula, source, output):
    from astropy.table import Table

    table = Table.read(source)
    table.update(new_columns(formula, table))
    table.write(output)


def astropy_blocks(formula, source, output):
    import numpy as np
    from astropy.table import Table

    table = Table.read(source)
    rows = np.asarray(table)
    parts = [new_columns(formula, rows[start : start + 16_384]) for start in range(0, len(rows), 16_384)]
    table.update({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    table.write(output)


def fitsio_chunks(formula, source, output):
    import fitsio
    import numpy as np

    with fitsio.FITS(source) as reader, fitsio.FITS(output, "rw") as writer:
        for start in range(0, reader[1].get_nrows(), 65_536):
            rows = reader[1][start : start + 65_536]
            columns = {name: rows[name] for name in rows.dtype.names} | new_columns(formula, rows)
            chunk = np.empty(len(rows), [(name, values.dtype) for name, values in columns.items()])
            for name, values in columns.items():
                chunk[name] = values
            (writer[-1].append if start else writer.write)(chunk)


def plain_copy(formula, source, output):
    """The limit: one process reads the input and writes as many bytes as the output has."""
    added = sum(2 if kind == "I" else 4 for kind in formula["OUTPUTS"].values())
    row_bytes, rows = int(os.environ["ROW_BYTES"]), 8192
    buffer = memoryview(bytearray(rows * (row_bytes + added)))
    with open(source, "rb", buffering=0) as reader, open(output, "wb", buffering=0) as writer:
        while count := reader.readinto(buffer[: rows * row_bytes]):
            writer.write(buffer[: count * (row_bytes + added) // row_bytes])


if __name__ == "__main__":
    name, exported, source, output = sys.argv[1:]
    globals()[name](runpy.run_path(exported), source, output)
