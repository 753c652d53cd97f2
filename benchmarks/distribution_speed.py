"""The speed of p(z) parameters beside FlexZBoost and a network ensemble, and of training, on DC2 and BOSS.

    python benchmarks/distribution_speed.py DATA [--only predicting training]

The peers need flexcode and xgboost, and get their features ready-made.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from accuracy import SETS, tables
from timing import ANNOTATOR, call

import annotator

DC2 = SETS["DC2"][1]
ROWS = 2_000_000


def features(table):
    magnitudes = np.minimum([table[DC2.column("mag", band)] for band in DC2.bands], 30)
    return np.ascontiguousarray(np.vstack([magnitudes[3], -np.diff(magnitudes, axis=0)]).T, np.float32)


def ensemble(inputs):
    """Three networks of two layers of 96 SiLU units and eight Gaussians. Their speed needs no training."""
    rng = np.random.default_rng(0)
    shapes = (inputs, 96), (96, 96), (96, 24)
    networks = [[0.05 * rng.standard_normal((a + 1, b), np.float32) for a, b in shapes] for _ in range(3)]

    def parameters(layers, x):
        for layer in layers[:-1]:
            x = x @ layer[1:] + layer[0]
            x /= 1 + np.exp(-x)
        logits, centres, log_widths = np.split(x @ layers[-1][1:] + layers[-1][0], 3, axis=1)
        odds = np.exp(logits)
        return odds / odds.sum(1, keepdims=True), centres, np.exp(log_widths)

    return lambda x: [
        parameters(n, x[start : start + 1024]) for start in range(0, len(x), 1024) for n in networks
    ]


def flexzboost(x, z):
    """With 35 cosines and trees of depth 8."""
    from flexcode import FlexCodeModel
    from flexcode.regression_models import XGBoost

    trees = {"max_depth": 8, "objective": "reg:squarederror"}
    model = FlexCodeModel(XGBoost, 35, "cosine", z_min=0.0, z_max=3.0, regression_params=trees)
    model.fit(x, z)
    model.bump_threshold, model.sharpen_alpha = 0.1, 1.2
    return model


def predicting(data):
    train, test = tables(data / SETS["DC2"][0], False, 0)
    formula = annotator.train_redshift(train, target="redshift", photometry=DC2)
    rows = np.random.default_rng(0).integers(len(test), size=ROWS)
    many = {name: np.asarray(test[name], np.float32)[rows] for name in test.colnames}
    x, trees = features(many), flexzboost(features(train), np.asarray(train["redshift"], float))
    seconds = {
        "default formula, with z_phot, its error and flags": call(formula.predict, many, pdf=True, repeat=5)
        / ROWS,
        "network ensemble, float32 numpy": call(ensemble(x.shape[1]), x[:200_000]) / 200_000,
        "FlexZBoost, 301 points": call(trees.predict, x[:20_000], 301, repeat=2) / 20_000,
        "FlexZBoost, basis coefficients alone": call(trees.model.predict, x[:20_000], repeat=2) / 20_000,
    }
    print("\n| p(z) of DC2 galaxies in memory | µs a row | × the formula |\n|---|---|---|")
    for name, cost in seconds.items():
        print(f"| {name} | {1e6 * cost:.3g} | {cost / next(iter(seconds.values())):.4g} |")


def training(data):
    command = [ANNOTATOR, "train", "redshift", data / "redshift/boss_train.fits", "--target", "Z"]
    command += ["--bands", "u,g,r,i,z", "--mag", "MAG_{band}", "--mag-err", "MAGERR_{band}", "-o"]

    def at_once(count):
        with tempfile.TemporaryDirectory() as folder:
            runs = [
                subprocess.Popen([*command, f"{folder}/{n}.json"], stdout=subprocess.DEVNULL)
                for n in range(count)
            ]
            assert all(run.wait() == 0 for run in runs)

    one, two = (call(at_once, count, repeat=1) for count in (1, 2))
    print(f"\nTraining on BOSS: {one:.1f} s; two runs at once: {two:.1f} s ({two / one:.2f} times)")


def main():
    parts = {part.__name__: part for part in (predicting, training)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
