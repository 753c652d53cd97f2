"""Masses learned from the simulation against real catalogues' masses, as in docs/simulated-masses.md.

    python benchmarks/simulated_mass.py DATA [--only SET,...] [--develop]

The _test files and BGS's odd rows are scored, at their known redshifts. With --develop they stay closed, and
the _train files and BGS's even rows, on which the population model was chosen, are scored. COSMOS has no
built-in, so its formula is made here by the same recipe, which needs the `simulate` extra.
"""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from astropy.table import Table

import annotator
from annotator import Photometry
from annotator.formulas.learned import BGS, SDSS_MAIN
from annotator.formulas.simulated import Recipe, simulated_mass

#: speclite lacks Suprime-Cam's broad bands, and these are the nearest that it has.
COSMOS = Recipe(
    "COSMOS",
    bands=list("Vriz"),
    filters=["bessell-V", "hsc2017-r", "hsc2017-i", "decamDR1-z"],
    depths=(25.8, 26.0, 25.7, 25.4),
    limit=24.0,
)
VRIZ = Photometry(bands="V,r,i,z", mag="mag_{band}", mag_err="magerr_{band}")
GRZ = replace(BGS, bands=("g", "r", "z"))
#: The file, the formula, the photometry, the redshift and the mass.
SETS = {
    "COSMOS Vriz": ("cosmos", COSMOS, VRIZ, "redshift", "logmass"),
    "COSMOS Vriz z > 1.2": ("cosmos", COSMOS, VRIZ, "redshift", "logmass"),
    "DES hosts griz": ("des_hosts", "des-mass", Photometry(bands="g,r,i,z", whole=True), "z_spec", "logmass"),
    "SDSS ugriz": ("sdss", "sdss-mass", SDSS_MAIN, "Z", "LOGMASS"),
    "BGS grz W1 W2": ("bgs", "legacy-mass", BGS, "Z", "PROVABGS_LOGMSTAR_BF"),
    "BGS grz": ("bgs", "legacy-grz-mass", GRZ, "Z", "PROVABGS_LOGMSTAR_BF"),
    "SCOTCH ugrizy": (
        "scotch",
        "rubin-mass",
        Photometry(bands="u,g,r,i,z,y", mag="mag_{band}_host"),
        "z_host",
        "logMstar",
    ),
}


@cache
def cosmos_formula(data):
    return simulated_mass(COSMOS, data)


def measure(data, name, develop):
    stem, formula, photometry, redshift, target = SETS[name]
    if stem == "bgs":
        table = Table.read(data / "mass/bgs.fits")[0 if develop else 1 :: 2]
    else:
        table = Table.read(data / f"mass/{stem}_{'train' if develop else 'test'}.fits")
    table = table[(table[target] > 0) & (table[redshift] > float(name.partition("z > ")[2] or 0))]
    if formula is COSMOS:
        formula = cosmos_formula(data)
    found = annotator.evaluate(table, [formula], target=target, photometry=photometry, redshift=redshift)
    offset = np.median(found.scored["estimate"] - found.scored["truth"])
    return found["n"] / len(table), offset, found["nmad"], found["coverage_68"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default=",".join(SETS))
    parser.add_argument("--develop", action="store_true")
    options = parser.parse_args()
    print("| Catalogue | Given a mass | Offset, dex | σ_NMAD, dex | Within the error |\n" + "|---" * 5 + "|")
    for name in options.only.split(","):
        given, offset, nmad, covered = measure(options.data, name, options.develop)
        print(f"| {name} | {given:.1%} | {offset:+.2f} | {nmad:.3f} | {covered:.0%} |", flush=True)


if __name__ == "__main__":
    main()
