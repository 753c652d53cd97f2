"""Reproduce Hogan, Fairbairn & Seeburn (2015) with `train redshift --method gaz`, and time it.

DATA is the folder of public catalogues, with redshift/2slaq_{train,valid,test}.fits and
redshift/phat0_{train,test}.fits.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack

from annotator import Photometry, train_redshift
from annotator.training.genetic import Evolution

SDSS = {"target": "z_spec", "photometry": Photometry(bands="u,g,r,i,z", mag_err="{band}_err")}
PHAT0 = {"target": "redshift", "photometry": Photometry(bands="up,gp,rp,ip,zp,Y,J,H,K,IRAC_1,IRAC_2")}


def run(training: Table, test: Table, columns: dict, **options) -> dict[str, float]:
    formula = train_redshift(training, method="gaz", **columns, **options)
    z_phot, truth = formula.predict(test)["z_phot"], np.array(test[columns["target"]], float)
    given = np.isfinite(z_phot)
    # The paper scores every row, so one that is refused a value counts as the training set's median.
    miss = np.where(given, z_phot, np.median(training[columns["target"]])) - truth
    return {
        "rms": np.sqrt(np.mean(miss**2)),
        "beyond": np.mean(np.abs(miss) > 0.1),
        "given": given.mean(),
        "rms_given": np.sqrt(np.mean(miss[given] ** 2)),
        "beyond_given": np.mean(np.abs(miss[given]) > 0.1),
        "terms": next(row["coefficients"] for row in formula.training["sizes"] if row["kept"]),
    }


def show(label: str, results: list[dict[str, float]], paper: str) -> None:
    column = {key: np.array([row[key] for row in results]) for key in results[0]}
    print(f"{label} (paper: {paper})")
    for rows, ending in (("all rows", ""), (f"the {column['given'].mean():.2%} with values", "_given")):
        rms, beyond = column[f"rms{ending}"], column[f"beyond{ending}"]
        spread = f" ± {rms.std(ddof=1):.4f}" if len(rms) > 1 else ""
        print(f"  {rows}: rms {rms.mean():.4f}{spread}, {beyond.mean():.3%} beyond 0.1", flush=True)


def published_split(folder: Path) -> None:
    training, test = (Table.read(folder / f"2slaq_{part}.fits") for part in ("train", "test"))
    for label, options in (
        ("20 terms", {"terms": 20}),
        ("20 terms, roulette", {"terms": 20, "evolution": Evolution(selection="roulette")}),
        ("terms by cross-validation", {}),
    ):
        results = [run(training, test, SDSS, seed=seed, **options) for seed in range(10)]
        show(f"2SLAQ, {label}, 10 seeds", results, "0.0414, 2.70%")
    print("  terms chosen:", sorted(result["terms"] for result in results), "(paper: 20)")


def all_2slaq(folder: Path) -> Table:
    return vstack([Table.read(folder / f"2slaq_{part}.fits") for part in ("train", "valid", "test")])


def floor(folder: Path) -> None:
    """Held-out rows cannot be expected to do better than the rows that were fitted."""
    galaxies = all_2slaq(folder)
    result = run(galaxies, galaxies, SDSS, terms=20, evolution=Evolution(restarts=10))
    show("2SLAQ, 20 terms, best of 10 runs, trained and scored on all rows", [result], "not given")


def random_splits(folder: Path) -> None:
    galaxies, results = all_2slaq(folder), []
    for seed in range(200):
        shuffled = galaxies[np.random.default_rng([2015, seed]).permutation(len(galaxies))]
        options = {"terms": 20, "evolution": Evolution(restarts=5), "seed": seed}
        results.append(run(shuffled[:6000], shuffled[-3153:], SDSS, **options))
    show("2SLAQ, 200 random splits, best of 5 runs", results, "0.0408 ± 0.0006")


def phat0(folder: Path) -> None:
    training, test = (Table.read(folder / f"phat0_{part}.fits") for part in ("train", "test"))
    show("PHAT0, 200 terms", [run(training, test, PHAT0, terms=200)], "0.0188, 0.096%")


def timing(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "annotator", "train", "redshift", folder / "2slaq_train.fits"]
        command += ["--target", "z_spec", "--bands", "u,g,r,i,z", "--mag-err", "{band}_err"]
        command += ["--method", "gaz", "--overwrite", "-o", Path(scratch) / "gaz.json"]
        for label, words in (("20 terms", ["--terms", "20"]), ("terms by cross-validation", [])):
            seconds = []
            for _ in range(5):
                start = time.perf_counter()
                subprocess.run(command + words, check=True, stdout=subprocess.DEVNULL)
                seconds.append(time.perf_counter() - start)
            print(f"2SLAQ, 500 generations, {label}: {np.median(seconds):.2f} s, whole process, median of 5")


PARTS = {"time": timing, "2slaq": published_split, "floor": floor, "phat0": phat0, "splits": random_splits}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    arguments = parser.parse_args()
    for part in arguments.only or PARTS:
        PARTS[part](arguments.data / "redshift")
