"""Training on bright DES galaxies and scoring on faint ones, with no weights, with weights and with --match.

    python benchmarks/bright_sample.py DATA [--seeds 3] [--develop]

Each training row is kept with probability min(1, 10^(-0.9 (i - 19))), and weighted by the inverse, up to 100.
"""

import numpy as np
from accuracy import SETS, parser_for, print_table, tables

import annotator
from annotator.science.metrics import nmad

FORMATS = {"with values %": ".1f", "covered %": ".1f", "flag-0 rows": ".0f", "nmad": ".4f"}


def run(arguments, way, seed):
    stem, photometry, target, _ = SETS["DES"]
    train, test = tables(arguments.data / stem, arguments.develop, seed)
    chance = np.minimum(1, 10 ** (-0.9 * (train["i"] - 19)))
    train["w"], test = np.minimum(1 / chance, 100), test[test["i"] > 20.5]
    train = train[np.random.default_rng(seed).random(len(train)) < chance]
    options = {"no weights": {}, "--weights": {"weights": "w"}, "--match": {"match": test}}[way]
    formula = annotator.train_redshift(train, target=target, photometry=photometry, seed=seed, **options)
    value, error, flag = formula.predict(test).values()
    given, z = np.isfinite(value), np.asarray(test[target], float)
    row = {
        "with values %": 100 * given.mean(),
        "covered %": 100 * np.mean((np.abs(value - z) <= error)[given]),
        "flag-0 rows": np.sum(flag == 0),
        "nmad": nmad(((value - z) / (1 + z))[given]),
    }
    print(f"{way}, seed {seed}:", ", ".join(f"{key} {row[key]:{style}}" for key, style in FORMATS.items()))
    return row


def main():
    arguments = parser_for(__doc__, []).parse_args()
    ways = "no weights", "--weights", "--match"
    print_table(
        {way: [run(arguments, way, seed) for seed in range(arguments.seeds)] for way in ways}, FORMATS
    )


if __name__ == "__main__":
    main()
