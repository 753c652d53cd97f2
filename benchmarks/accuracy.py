"""Accuracy of the default training on the public catalogues, as the tables of docs/accuracy.md.

    python benchmarks/accuracy.py DATA [--only SET ...] [--seeds 3] [--develop] [--error-features]

Each formula is trained on a set's _train file and scored on its _test file. With --develop the _test files
stay closed, and a fifth of each _train file stands in for them.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.table import Table

import annotator
from annotator import Photometry
from annotator.science.metrics import scores

UGRIZ = "u,g,r,i,z"
#: Each set's files, photometry, target and, for masses, redshift.
SETS = {
    "2SLAQ": ("redshift/2slaq", Photometry(bands=UGRIZ, mag_err="{band}_err"), "z_spec", None),
    "BOSS": ("redshift/boss", Photometry(bands=UGRIZ, mag="MAG_{band}", mag_err="MAGERR_{band}"), "Z", None),
    "DC2": ("redshift/dc2", annotator.survey("dc2"), "redshift", None),
    "HSC": ("redshift/hsc", Photometry(bands="g,r,i,z,y", mag_err="{band}_err"), "z_spec", None),
    "CFHTLS": ("redshift/cfhtls", Photometry(bands=UGRIZ, mag_err="{band}_err"), "z_spec", None),
    "DES": ("redshift/des", Photometry(bands="g,r,i,z,y", mag_err="{band}_err"), "z_spec", None),
    "PHAT0": ("redshift/phat0", Photometry(bands="up,gp,rp,ip,zp,Y,J,H,K,IRAC_1,IRAC_2"), "redshift", None),
    "SDSS": ("mass/sdss", replace(annotator.survey("sdss"), galaxies=None), "LOGMASS", "Z"),
    "COSMOS": (
        "mass/cosmos",
        Photometry(bands="V,r,i,z", mag="mag_{band}", mag_err="magerr_{band}"),
        "logmass",
        "redshift",
    ),
    "SCOTCH": ("mass/scotch", Photometry(bands="u,g,r,i,z,Y", mag="mag_{band}_host"), "logMstar", "z_host"),
}
FORMATS = {
    "nmad": ".5f",
    "rms": ".4f",
    "outliers %": ".2f",
    "mae": ".4f",
    "with values %": ".2f",
    "nmad, all": ".5f",
    "rms, all": ".4f",
    "outliers %, all": ".2f",
    "mae, all": ".4f",
    "mae, the rest": ".3f",
    "covered %": ".1f",
    "bright": ".1f",
    "middle": ".1f",
    "faint": ".1f",
    "small error": ".1f",
    "medium": ".1f",
    "large": ".1f",
    "no error columns": ".1f",
    "coefficients": ".0f",
    "with range": ".0f",
    "training s": ".1f",
}


def tables(stem, develop, seed):
    train = Table.read(f"{stem}_train.fits")
    if not develop:
        return train, Table.read(f"{stem}_test.fits")
    held_out = np.random.default_rng(1).permutation(len(train)) % 5 == seed % 5
    return train[~held_out], train[held_out]


def unguarded(formula):
    """With no far edges and a limit in every band, so that every complete row gets a value."""
    steps = [
        replace(step, range=step.range and replace(step.range, far_low=None, far_high=None))
        for step in formula.steps
    ]
    bands = [replace(band, limit=band.limit or 34.0) for band in formula.bands]
    return replace(formula, steps=tuple(steps), bands=tuple(bands))


def brightness(formula, table):
    """The reference band's magnitude, as the formula reads it."""
    steps = [
        replace(formula.steps[0], name=name, expr=f"mag_{formula.reference}", range=None)
        for name in ("value", "error")
    ]
    return next(iter(replace(formula, steps=tuple(steps), components=0).predict(table).values()))


def headline(kind, value, truth, error):
    found = scores(kind, value, truth, error)
    return {
        "nmad": found["nmad"],
        "rms": found["rms"],
        "outliers %": 100 * found["outlier_fraction"],
        "mae": found["mae"],
    }


def measure(formula, table, target):
    table = table[table[target] > 0]
    truth = np.asarray(table[target], float)
    value, error, _ = formula.predict(table).values()
    forced, _, _ = unguarded(formula).predict(table).values()
    given, complete = np.isfinite(value), np.isfinite(forced)
    covered = 100.0 * (np.abs(value - truth) <= error)[given]
    rest = np.abs(forced - truth)[complete & ~given]
    row = headline(formula.quantity, value, truth, error)
    row |= {f"{name}, all": score for name, score in headline(formula.quantity, forced, truth, error).items()}
    row |= {"with values %": 100 * given.mean(), "mae, the rest": rest.mean() if len(rest) else np.nan}
    row["covered %"] = covered.mean()
    for key, names in (
        (brightness(formula, table), ("bright", "middle", "faint")),
        (error, ("small error", "medium", "large")),
    ):
        row |= zip(names, map(np.mean, np.array_split(covered[np.argsort(key[given])], 3)), strict=True)
    if formula.uses_errors and not formula.needs_errors:
        value, error, _ = formula.predict(table, photometry=formula.photometry[0].without_errors()).values()
        row["no error columns"] = 100 * scores(formula.quantity, value, truth, error)["coverage_68"]
    size = formula.coefficients
    return row | {"coefficients": size, "with range": size + formula.training["range_numbers"]}


def run(data, name, seed, develop, **options):
    stem, photometry, target, redshift = SETS[name]
    train, test = tables(data / stem, develop, seed)
    start = time.perf_counter()
    if redshift:
        formula = annotator.train_mass(
            train, target=target, redshift=redshift, photometry=photometry, seed=seed
        )
    else:
        formula = annotator.train_redshift(train, target=target, photometry=photometry, seed=seed, **options)
    return {"training s": time.perf_counter() - start, **measure(formula, test, target)}


def parser_for(description, sets):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("data", type=Path)
    if sets:
        parser.add_argument("--only", nargs="+", choices=SETS, default=sets)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--develop", action="store_true")
    return parser


def print_table(columns, formats):
    """Each cell is the mean of a column's runs."""
    print("| |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
    for key, style in formats.items():
        found = [[row[key] for row in rows if np.isfinite(row.get(key, np.nan))] for rows in columns.values()]
        if any(found):
            cells = (format(np.mean(values), style) if values else "" for values in found)
            print(f"| {key} |", " | ".join(cells), "|")


def main():
    parser = parser_for(__doc__, ["2SLAQ", "BOSS", "DC2", "PHAT0", "SDSS", "COSMOS", "SCOTCH"])
    parser.add_argument("--error-features", action="store_true")
    arguments = parser.parse_args()
    options = {"error_features": arguments.error_features}
    columns = {
        name: [
            run(arguments.data, name, seed, arguments.develop, **options) for seed in range(arguments.seeds)
        ]
        for name in arguments.only
    }
    print_table(columns, FORMATS)


if __name__ == "__main__":
    main()
