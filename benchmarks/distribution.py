"""The default redshift distributions on the public catalogues, as the table of docs/accuracy.md.

    python benchmarks/distribution.py DATA [--only SET ...] [--seeds 3] [--develop] [--missing]

Each formula is trained on a set's _train file and scored on the complete rows of its _test file. --missing
also hides each band in turn, and compares with a formula that was trained without it.
"""

import time

import numpy as np
from accuracy import SETS, parser_for, print_table, tables

import annotator
from annotator.science import calibration, mixture
from annotator.science.metrics import nmad

GRID = np.arange(0, 4.001, 0.005)
#: Galaxies with P(z > FOREGROUND) above SURE are taken for background galaxies.
FOREGROUND, SURE = 0.35, 0.99
FORMATS = {
    "CDE loss": ".2f",
    "nmad": ".4f",
    "outliers %": ".2f",
    "PIT distance": ".3f",
    "outside the 99% interval, %": ".2f",
    "covered %": ".1f",
    "p(z) within the error, %: 5th percentile": ".1f",
    "95th percentile": ".1f",
    "foreground galaxies": ".1f",
    "predicted": ".1f",
    "worst bin's bias / (1 + z)": ".4f",
    "in sampling errors": ".1f",
    "with values %": ".2f",
    "flag 4 %": ".2f",
    "band missing: nmad over that without it, mean": ".3f",
    "worst": ".3f",
    "covered %, least": ".1f",
    "most": ".1f",
    "numbers": ".0f",
    "training s": ".1f",
}


def distribution_scores(parameters, value, error, z):
    density = mixture.pdf(*parameters, GRID)
    scores = calibration.distribution_scores(parameters, z)
    foreground = mixture.cdf(*parameters, [FOREGROUND])[:, 0]
    background = foreground < 1 - SURE
    within = 100 * np.diff(mixture.cdf(*parameters, np.column_stack([value - error, value + error])))
    excess = density @ GRID / density.sum(1) - z
    bins = np.array_split(np.argsort(value), 4)
    return {
        "CDE loss": scores["cde_loss"],
        "nmad": nmad((value - z) / (1 + z)),
        "outliers %": 100 * np.mean(np.abs(value - z) > 0.15 * (1 + z)),
        "PIT distance": scores["pit_distance"],
        "outside the 99% interval, %": 100 * scores["outside_99"],
        "covered %": 100 * np.mean(np.abs(value - z) <= error),
        "p(z) within the error, %: 5th percentile": np.percentile(within, 5),
        "95th percentile": np.percentile(within, 95),
        "foreground galaxies": np.sum(z[background] < FOREGROUND),
        "predicted": foreground[background].sum(),
        "worst bin's bias / (1 + z)": max(abs(excess[rows].mean()) / (1 + z[rows].mean()) for rows in bins),
        "in sampling errors": max(abs(excess[b].mean()) / excess[b].std() * np.sqrt(len(b)) for b in bins),
    }


def column_of(formula, table, band):
    wanted = formula.photometry[0].column("mag", band).lower()
    return next(name for name in table.colnames if name.lower() == wanted)


def measure(formula, test, target):
    columns = formula.predict(test, pdf=True)
    flag, z = columns["z_phot_flag"], np.asarray(test[target], float)
    valid = (flag & (1 | 64) == 0) & (np.asarray(test[column_of(formula, test, formula.reference)]) < 90)
    rows = valid & np.isfinite(columns["z_phot"])
    parameters = calibration.mixture_of(
        {name: columns[f"z_phot_{name}"][rows] for name in formula.mixture_steps}
    )
    return distribution_scores(parameters, columns["z_phot"][rows], columns["z_phot_err"][rows], z[rows]) | {
        "with values %": 100 * rows.sum() / valid.sum(),
        "flag 4 %": 100 * np.mean(flag[valid] & 4 > 0),
        "numbers": formula.coefficients + formula.training["range_numbers"],
    }


def without_each_band(formula, train, test, target, seed):
    photometry, z = formula.photometry[0], np.asarray(test[target], float)
    ratios, covered = [], []
    for band in (band.name for band in formula.bands if band.optional):
        fewer = photometry.with_bands([other for other in photometry.bands if other != band])
        rival = annotator.train_redshift(train, target=target, photometry=fewer, seed=seed).predict(test)
        hidden = test.copy()
        hidden[column_of(formula, test, band)] = np.nan
        value, error, _ = formula.predict(hidden).values()
        rows = np.isfinite(value + rival["z_phot"])
        own, other = (nmad(((found - z) / (1 + z))[rows]) for found in (value, rival["z_phot"]))
        ratios.append(own / other)
        covered.append(100 * np.mean((np.abs(value - z) <= error)[rows]))
    return {
        "band missing: nmad over that without it, mean": np.mean(ratios),
        "worst": max(ratios),
        "covered %, least": min(covered),
        "most": max(covered),
    }


def run(name, seed, arguments):
    stem, photometry, target, _ = SETS[name]
    train, test = tables(arguments.data / stem, arguments.develop, seed)
    test, start = test[test[target] > 0], time.perf_counter()
    formula = annotator.train_redshift(train, target=target, photometry=photometry, seed=seed)
    row = {"training s": time.perf_counter() - start, **measure(formula, test, target)}
    return row | (without_each_band(formula, train, test, target, seed) if arguments.missing else {})


def main():
    parser = parser_for(__doc__, ["DC2", "HSC", "CFHTLS", "DES", "BOSS"])
    parser.add_argument("--missing", action="store_true")
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)
    print_table({name: [run(name, seed, arguments) for seed in seeds] for name in arguments.only}, FORMATS)


if __name__ == "__main__":
    main()
