"""Accuracy and training time of `train --short`, as the table of docs/papers.md.

    python benchmarks/short.py DATA [--only SET,...] [--sizes 30,20] [--seeds 3] [--develop]

Each formula is trained on a set's _train file and scored on its _test file. With --develop the _test files
stay closed, and a fifth of each _train file stands in for them.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from astropy.table import Table

import annotator
from annotator import Photometry

SETS = {
    "DC2": ("dc2", annotator.survey("dc2"), "redshift"),
    "HSC": ("hsc", Photometry(bands="g,r,i,z,y", mag_err="{band}_err"), "z_spec"),
    "CFHTLS": ("cfhtls", Photometry(bands="u,g,r,i,z", mag_err="{band}_err"), "z_spec"),
    "DES": ("des", Photometry(bands="g,r,i,z,y", mag_err="{band}_err"), "z_spec"),
    "BOSS": ("boss", Photometry(bands="u,g,r,i,z", mag="MAG_{band}", mag_err="MAGERR_{band}"), "Z"),
}


def measure(data, name, size, seed, develop):
    stem, photometry, target = SETS[name]
    train = Table.read(data / f"redshift/{stem}_train.fits")
    if develop:
        held_out = np.random.default_rng(1).permutation(len(train)) % 5 == seed % 5
        train, test = train[~held_out], train[held_out]
    else:
        test = Table.read(data / f"redshift/{stem}_test.fits")
    start = time.process_time()
    formula = annotator.train_redshift(train, target=target, photometry=photometry, short=size, seed=seed)
    seconds = time.process_time() - start
    found = annotator.evaluate(test, [formula], target=target)
    return found["nmad"], 100 * found["outlier_fraction"], 100 * found["coverage_68"], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default=",".join(SETS))
    parser.add_argument("--sizes", default="30,20")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--develop", action="store_true")
    options = parser.parse_args()
    print(
        "| Set | Coefficients | σ_NMAD | Each seed | Outliers, % | Covered, % | CPU s |\n" + "|---" * 7 + "|"
    )
    for name in options.only.split(","):
        for size in map(int, options.sizes.split(",")):
            runs = [measure(options.data, name, size, seed, options.develop) for seed in range(options.seeds)]
            nmad, outliers, covered, seconds = np.mean(runs, axis=0)
            each = ", ".join(f"{run[0]:.4f}" for run in runs)
            cells = f"{nmad:.4f} | {each} | {outliers:.1f} | {covered:.1f} | {seconds:.1f}"
            print(f"| {name} | {size} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
