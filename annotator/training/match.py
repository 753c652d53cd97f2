"""Weights that give a training sample the magnitudes and colours of the catalogue that it is for."""

from dataclasses import replace

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError
from annotator.formula.quantity import REDSHIFT
from annotator.link.program import Flag
from annotator.training.frame import observed_frame
from annotator.training.sample import FEWEST_ROWS, Sample

#: Scores are weighted by a galaxy's nearest few. A fit would learn those few by heart, so it gets many.
NEAREST, NEIGHBOURHOOD = 10, 500
#: Training rows are matched so many at a time, each lot to so many of the catalogue's galaxies.
LOT_ROWS, LOT_GALAXIES = 20_000, 10_000


def matched(sample: Sample) -> tuple[Sample, dict[str, dict[str, float]]]:
    """The sample with the weights `match` and `smooth_match`, if it has a catalogue, and a record of that."""
    if (catalogue := sample.catalogue) is None:
        return sample, {}
    frame = observed_frame(sample, REDSHIFT)
    near, inside = frame.unflagged(catalogue, Flag.OUTSIDE, Flag.AT_EDGE)
    if near.sum() < FEWEST_ROWS:
        raise InputError(
            f"--match needs {FEWEST_ROWS} galaxies like the training galaxies, and has {near.sum()} "
            f"among {len(catalogue):,}."
        )
    wanted = frame.values(catalogue.take(near), frame.variables)

    def weighted(part: Sample) -> Sample:
        rows = frame.values(part, frame.variables), wanted, part.given_weights
        smooth = match_weights(*rows, min(NEIGHBOURHOOD, len(part) // 4))
        return part.changed(match=match_weights(*rows, NEAREST), smooth_match=smooth)

    shares = {"unlike": 1 - near.mean(), "thin": 1 - inside.mean()}
    record = {"galaxies": len(catalogue), **{name: round(float(share), 4) for name, share in shares.items()}}
    return replace(sample.with_validation(weighted), catalogue=None), {"match": record}


def match_weights(x: FloatArray, wanted: FloatArray, given: FloatArray, count: int) -> FloatArray:
    """Each wanted galaxy shares one vote among its nearest rows of x, by their given weights."""
    centre, spread = x.mean(0), x.std(0) + 1e-3
    x, wanted = (((values - centre) / spread).astype(np.float32) for values in (x, wanted))
    votes, lots = np.zeros(len(x)), (len(x) - 1) // LOT_ROWS + 1
    for lot in range(lots):
        rows, halves = x[lot::lots], (x[lot::lots] ** 2).sum(1) / 2
        voters = np.roll(wanted, -lot * LOT_GALAXIES, axis=0)[:LOT_GALAXIES]
        for block in np.array_split(voters, len(voters) // 256 + 1):
            nearest = lot + lots * (halves - block @ rows.T).argpartition(count)[:, :count]
            shares = given[nearest] / given[nearest].sum(1, keepdims=True)
            votes += np.bincount(nearest.ravel(), shares.ravel(), len(x))
    return votes / votes.mean()
