"""Observational errors for a simulated training sample (Kumar et al. 2025, section 2.2.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from annotator.arrays import FloatArray
from annotator.catalogue.reading import Reader
from annotator.errors import InputError
from annotator.options import Options
from annotator.science.magnitudes import FAINTEST
from annotator.science.noise import observe
from annotator.science.targets import is_redshift
from annotator.tables.formats import TableChoice
from annotator.training.rounding import significant
from annotator.training.sample import FEWEST_ROWS, Sample

#: A running bin holds this many of the pairs nearest in true redshift, or a tenth of a small table.
BIN_PAIRS = 200
#: How far beyond the pairs' true redshifts their errors are still taken to hold, over 1 + z.
REACH = 0.05


@dataclass(frozen=True, kw_only=True)
class Noise(Options):
    """The errors to add to a simulation's true magnitudes and redshifts."""

    #: Each band's 5 sigma depth, or one for all.
    depths: Sequence[float] | None = None
    #: The standard deviation of a Gaussian Δz / (1 + z).
    redshift_scatter: float | None = None
    #: A table whose errors are resampled, and its columns of true and estimated redshifts.
    redshift_pairs: Any = None
    pair_columns: Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.depths is not None and not all(10 <= depth < 33 for depth in self.depths):
            raise InputError("--depths are 5 sigma limiting magnitudes, from 10 to 33.")
        if self.redshift_scatter is not None and not 0 < self.redshift_scatter <= 0.5:
            raise InputError("--redshift-scatter is the scatter of Δz / (1 + z): above 0 and at most 0.5.")
        if self.redshift_scatter is not None and self.redshift_pairs is not None:
            raise InputError("--redshift-scatter and --redshift-pairs cannot be used together: give one.")
        if len(self.pair_columns or ()) != 2 * (self.redshift_pairs is not None):
            raise InputError("--redshift-pairs TABLE and --pair-columns TRUE,ESTIMATED go together.")


def noise_record(noise: Noise | None) -> dict[str, Any]:
    """What a formula's training summary says of the noise."""
    if noise is None:
        return {}
    record: dict[str, Any] = {} if noise.depths is None else {"depths": list(map(float, noise.depths))}
    if noise.redshift_scatter is not None:
        record["redshift_noise"] = f"Gaussian, {noise.redshift_scatter:g} (1 + z)"
    if noise.pair_columns:
        record["redshift_noise"] = "resampled from {1} against {0}".format(*noise.pair_columns)
    return record


def added_redshift_scatter(sample: Sample) -> float:
    """The 68% half-width of the Δz / (1 + z) that `add_noise` gave the sample."""
    if "redshift_noise" not in sample.columns:
        return 0.0
    return significant(np.quantile(np.abs(sample["redshift_noise"]), 0.68), 3)


def add_noise(sample: Sample, noise: Noise | None, rng: np.random.Generator) -> Sample:
    """The sample as a survey would measure it. The target stays true."""
    if noise is None:
        return sample
    if noise.depths is not None:
        sample = _with_magnitude_noise(sample, noise.depths, rng)
    if noise.redshift_scatter is not None or noise.pair_columns:
        sample = _with_redshift_noise(sample, noise, rng)
    return sample.checked()


def _with_magnitude_noise(sample: Sample, depths: Sequence[float], rng: np.random.Generator) -> Sample:
    bands, reference = sample.bands, f"mag_{sample.reference}"
    if len(depths) not in (1, len(bands)):
        raise InputError(f"--depths lists {len(depths)} numbers for the bands {','.join(bands)}.")
    if sample.photometry.has_errors:
        raise InputError(
            "--depths adds noise to true magnitudes, which have no errors: leave the errors out."
        )
    names = [f"mag_{band}" for band in bands]
    noisy = observe(np.nan_to_num(sample.magnitudes, nan=FAINTEST), depths, rng)[0]
    columns = dict(zip(names, np.where(np.isnan(sample.magnitudes), np.nan, noisy).T, strict=True))
    if "total" in sample.columns:
        columns["total"] = sample["total"] + columns[reference] - sample[reference]
    detected = columns[reference] < FAINTEST
    return sample.changed(**columns).keeping(detected, f"too faint in {sample.reference} for its depth")


def _with_redshift_noise(sample: Sample, noise: Noise, rng: np.random.Generator) -> Sample:
    if "redshift" not in sample.columns:
        raise InputError(
            "redshift errors apply to a mass formula's input: a redshift formula takes --depths."
        )
    if noise.pair_columns:
        true, estimated = read_pairs(noise.redshift_pairs, noise.pair_columns)
        z = sample["redshift"]
        covered = np.abs(z - np.clip(z, true.min(), true.max())) <= REACH * (1 + z)
        sample = sample.keeping(covered, "the redshift is beyond those of --redshift-pairs")
        errors = resampled_errors(sample["redshift"], true, estimated, rng)
    else:
        errors = rng.normal(0, noise.redshift_scatter or 0, len(sample))
    noisy = sample["redshift"] + errors * (1 + sample["redshift"])
    return sample.changed(redshift=noisy, redshift_noise=errors).keeping(
        is_redshift(noisy), "the redshift with its error is not valid"
    )


def resampled_errors(
    z: FloatArray, true: FloatArray, estimated: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """For each z, the Δz / (1 + z) of a random pair in a running bin of true redshift around it."""
    # Shuffled first, because a simulation's snapshots put many pairs at one redshift.
    order = rng.permutation(len(true))
    order = order[np.argsort(true[order], kind="stable")]
    true, errors = true[order], ((estimated - true) / (1 + true))[order]
    width = min(BIN_PAIRS, len(true) // 10)
    first, last = np.searchsorted(true, z, "left"), np.searchsorted(true, z, "right")
    start = np.clip(rng.integers(first, last + 1) - width // 2, 0, len(true) - width)
    return np.asarray(errors[start + rng.integers(width, size=len(z))])


def read_pairs(source: Any, columns: Sequence[str]) -> tuple[FloatArray, FloatArray]:
    """The true and estimated redshifts of the rows that have both."""
    named = list(zip(("true redshift", "estimated redshift"), columns, strict=True))
    reader = Reader.open(source, TableChoice(), lambda reader: reader.add_columns(named))
    pairs = np.array(list(reader.whole().values()))
    true, estimated = pairs[:, is_redshift(pairs).all(0)]
    if len(true) < FEWEST_ROWS:
        raise InputError(
            f"{reader.table.label} has {len(true)} pairs of redshifts: resampling needs {FEWEST_ROWS}."
        )
    return true, estimated
