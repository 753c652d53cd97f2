"""Timing whole processes and calls, and making tables to time them on."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.io import fits

ANNOTATOR = str(Path(sys.executable).with_name("annotator"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def process(*command, output=None, repeat=3, **environment) -> Cost:
    """The best of some runs, each without the last one's output, and the largest process's peak memory."""
    costs = []
    for _ in range(repeat):
        if output is not None:
            subprocess.run(["rm", "-rf", output], check=True)
        os.sync()
        start = time.perf_counter()
        # GNU time, since a child of this large process would start with its peak.
        result = subprocess.run(
            ["time", "-f", "%M", *map(str, command)],
            # An installed package has its bytecode.
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            sys.exit(f"{command} failed: {result.stderr}")
        costs.append(Cost(time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024))
    return min(costs)


def call(function, *arguments, repeat=3, **options) -> float:
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times)


def records(columns, width=64) -> np.ndarray:
    """The columns as float32 after a 64-bit identifier, with further columns up to this many bytes."""
    rng, rows = np.random.default_rng(0), len(next(iter(columns.values())))
    fields = {"id": np.arange(rows, dtype=">i8")} | {k: np.asarray(v, ">f4") for k, v in columns.items()}
    spare = width - sum(values[0].nbytes for values in fields.values())
    fields |= {f"other{n}": rng.normal(size=rows).astype(">f4") for n in range(spare // 4)}
    result = np.empty(rows, [(name, values.dtype, values.shape[1:]) for name, values in fields.items()])
    for name, values in fields.items():
        result[name] = values
    return result


def write_fits(path, block, rows) -> Path:
    """A table of this many rows, made by repeating a block."""
    header = fits.BinTableHDU(block[:1].copy()).header
    header["NAXIS2"] = rows
    with open(path, "wb") as file:
        file.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
        for start in range(0, rows, len(block)):
            file.write(block[: rows - start].tobytes())
        file.write(bytes(-file.tell() % 2880))
    return path


def show(title, costs, reference) -> None:
    """A table of costs, each also as a multiple of the reference's time."""
    print(f"\n| {title} | Seconds | × {reference} | MB |\n|---|---|---|---|")
    for name, cost in costs.items():
        ratio = cost.seconds / costs[reference].seconds
        print(f"| {name} | {cost.seconds:.3g} | {ratio:.3g} | {cost.megabytes:.0f} |", flush=True)
