"""The built-in redshifts with no options on each survey's test file, and `train --start-from`.

    python benchmarks/built_ins.py DATA [--only DES,HSC,BGS,others,adapt] [--no-training]

Each test file is given its preset's column names, zero extinction and a passing cut. Its galaxies within the
formula's limit are scored, beside a formula trained on the whole of that file's own _train. `adapt` adapts
des-z to three draws of hsc_train. It scores the rows of hsc_test to which des-z gives a value, then all.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from astropy.table import Table

import annotator
from annotator import Photometry
from annotator.science.metrics import nmad

#: Each set's file, preset or formula, bands, and the band and magnitude of its limit.
SETS = {
    "SDSS": ("redshift/sdss17", "sdss-db", "ugriz", "r", 21.5),
    "SDSS main": ("mass/sdss", "sdss", "ugriz", "r", 21.5),
    "2SLAQ": ("redshift/2slaq", "sdss-db", "ugriz", "r", 21.5),
    "DES": ("redshift/des", "des", "grizy", "i", 23.5),
    "HSC": ("redshift/hsc", "hsc", "grizy", "i", 24),
    "CFHTLS": ("redshift/cfhtls", "cfhtls-z", "ugriz", "i", 24),
}
#: The built-ins for narrower populations, each with its test file and that file's true values.
OTHERS = {
    "sdss-main-z": ("mass/sdss", "Z"),
    "sdss-boss-z": ("redshift/boss", "Z"),
    "gaz-2slaq": ("redshift/2slaq", "z_spec"),
    "lsst-dc2-z": ("redshift/dc2", "redshift"),
    "lsst-dc2-z-short": ("redshift/dc2", "redshift"),
    "sdss-main-mass": ("mass/sdss", "LOGMASS"),
}
CUTS = {"sdss-db": {"type": 3}, "des": {"EXTENDED_CLASS_COADD": 3}, "hsc": {"i_extendedness_value": 1}}


def galaxies(path):
    """With plain columns of magnitudes for choosing rows, and the redshifts in z_spec."""
    table = Table.read(path)
    if "MODELFLUX" in table.colnames:
        table["z_spec"], table["OBJC_TYPE"] = table["Z"], 3
        table["r"] = 22.5 - 2.5 * np.log10(table["MODELFLUX"][:, 2])
        del table["Z"]
    return table[table["class"] == "GALAXY"] if "class" in table.colnames else table


def as_released(table, name, bands):
    """The table as the preset expects it. One without errors gets those of no consequence, 0.02 mag."""
    if name not in CUTS:
        return table
    preset, columns = annotator.survey(name), dict(CUTS[name])
    for band, own in zip(preset.bands, bands, strict=True):
        columns[preset.column("mag", band)] = table[own]
        columns[preset.column("mag_err", band)] = table.columns.get(f"{own}_err", 0.02)
        if preset.extinction:
            columns[preset.column("extinction", band)] = 0.0
    return Table({name: np.broadcast_to(values, len(table)) for name, values in columns.items()})


def legacy_bgs(data):
    """BGS's odd rows as a sweep file holds them, with no errors. The even ones set legacy-z's offsets."""
    table = Table.read(data / "mass/bgs.fits")[1::2]
    sweep = Table(
        {f"flux_{band}": table[f"FLUX_{band.upper()}_DERED"] for band in ("g", "r", "z", "w1", "w2")}
    )
    for name in sweep.colnames:
        sweep[name.replace("flux", "mw_transmission")] = 1.0
    sweep["type"], sweep["z_spec"], sweep["r"] = "REX", table["Z"], 22.5 - 2.5 * np.log10(sweep["flux_r"])
    return sweep


def scored(table, formulas, z, magnitude):
    """Shares are in per cent."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = annotator.annotate(table, formulas)
    value, error, z = (
        np.ma.filled(c, np.nan).astype(float) for c in (found["z_phot"], found["z_phot_err"], z)
    )
    given, inside = np.isfinite(value), np.abs(value - z) <= error
    misses = ((value - z) / (1 + z))[given]
    third = np.digitize(magnitude, np.quantile(magnitude, [1 / 3, 2 / 3]))
    masses = np.ma.filled(found["log_mstar"], np.nan) if "log_mstar" in found.colnames else np.nan
    return {
        "rows": len(z),
        "redshifts": 100 * given.mean(),
        "masses": 100 * np.isfinite(masses).mean(),
        "nmad": nmad(misses),
        "bias": np.median(misses),
        "outliers": 100 * np.mean(np.abs(misses) > 0.15),
        "covered": 100 * inside[given].mean(),
        "thirds": [100 * inside[given & (third == place)].mean() for place in range(3)],
        "colour warning": any("colours are offset" in str(warning.message) for warning in caught),
    }


def within_limit(data, name, source=None):
    stem, _, _, band, limit = SETS[name]
    table = galaxies(data / f"{stem}_test.fits")
    table = table[(table[band] > 0) & (table[band] < limit) & (table["z_spec"] > 0)]
    return table[table["source"] == source] if source else table


def built_in(data, name, source=None):
    (_, preset, bands, band, _), table = SETS[name], within_limit(data, name, source)
    # CFHTLS has no preset, so its formulas are named.
    formulas = [preset, "cfhtls-mass"] if name == "CFHTLS" else None
    return scored(as_released(table, preset, bands), formulas, table["z_spec"], table[band])


def own_nmad(data, name):
    (stem, preset, bands, band, _), test = SETS[name], within_limit(data, name)
    train = galaxies(data / f"{stem}_train.fits")
    plain = Photometry(bands=list(bands), mag_err="{band}_err" if "g_err" in train.colnames else None)
    photometry = annotator.survey(preset) if preset == "sdss" else plain
    formula = annotator.train_redshift(train, target="z_spec", photometry=photometry)
    return scored(test, [formula], test["z_spec"], test[band])["nmad"]


def print_row(name, found, own=np.nan):
    thirds = ", ".join(f"{share:.1f}" for share in found["thirds"])
    print(
        f"| {name} | {found['rows']:,} | {found['redshifts']:.1f} | {found['masses']:.1f} "
        f"| {found['nmad']:.4f} | {own:.4f} | {found['bias']:+.4f} | {found['outliers']:.1f} "
        f"| {found['covered']:.1f} | {thirds} | {'yes' if found['colour warning'] else 'no'} |",
        flush=True,
    )


def adaptation(data):
    train, test = (Table.read(data / f"redshift/hsc_{part}.fits") for part in ("train", "test"))
    photometry, z = Photometry(bands="g,r,i,z,y", mag_err="{band}_err"), np.array(test["z_spec"])
    options = {"target": "z_spec", "photometry": photometry}

    def misses(formula):
        value, error, _ = annotator.load(formula).predict(test, photometry=photometry).values()
        return (value - z) / (1 + z), np.abs(value - z) <= error

    with warnings.catch_warnings(action="ignore"):  # it says, rightly, that the colours are offset
        stood = misses("des-z")[0]
    print("\n| Rows | Draw | Kept | As it stood | Scratch | Adapted | All: scratch | Adapted | Covered |")
    print("|---" * 9 + "|")
    for rows in (100, 300, 2000):
        for draw in range(3):
            some = train[np.random.default_rng(draw).permutation(len(train))[:rows]]
            formula = annotator.train_redshift(some, start_from="des-z", **options)
            (adapted, inside), (scratch, _) = (
                misses(formula),
                misses(annotator.train_redshift(some, **options)),
            )
            common = [
                nmad(found[np.isfinite(stood + adapted + scratch)]) for found in (stood, scratch, adapted)
            ]
            cells = [*common, *(nmad(found[np.isfinite(found)]) for found in (scratch, adapted))]
            figures = " | ".join(f"{cell:.4f}" for cell in cells)
            kept, covered = formula.training["start"]["kept"], 100 * inside[np.isfinite(adapted)].mean()
            print(f"| {rows} | {draw} | {kept} | {figures} | {covered:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default=",".join([*SETS, "BGS", "others", "adapt"]))
    parser.add_argument("--no-training", action="store_true", help="leave out each file's own formula")
    options = parser.parse_args()
    data, names = options.data, options.only.split(",")
    print(
        "| Set | Galaxies | Redshifts, % | Masses, % | σ_NMAD | Own formula's | Bias | Outliers, % | "
        "Covered, % | By thirds | Colour warning |\n" + "|---" * 11 + "|"
    )
    for name in filter(SETS.__contains__, names):
        print_row(name, built_in(data, name), np.nan if options.no_training else own_nmad(data, name))
        if name == "DES":
            print_row("DES, DEEP alone", built_in(data, name, "DEEP"))
    if "BGS" in names:
        sweep = legacy_bgs(data)
        print_row("BGS, which trained legacy-bgs-z", scored(sweep, None, sweep["z_spec"], sweep["r"]))
        print_row("BGS, legacy-z alone", scored(sweep, ["legacy-z"], sweep["z_spec"], sweep["r"]))
    if "others" in names:
        print("\n| Formula | σ_NMAD | Covered, % |\n|---|---|---|")
        for name, (stem, target) in OTHERS.items():
            found = annotator.evaluate(data / f"{stem}_test.fits", [name], target=target)
            print(f"| {name} | {found['nmad']:.4f} | {100 * found['coverage_68']:.1f} |")
    if "adapt" in names:
        adaptation(data)


if __name__ == "__main__":
    main()
