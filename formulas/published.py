"""Recipes for the built-in formulas whose coefficients come from papers.

The catalogues give only what the papers do not: the range, the line between red and blue, and scores.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from annotator.formula.derivative import quadrature
from annotator.formula.expression import Expr, apply, parse
from annotator.formula.model import Band, Formula, MassScale
from annotator.formula.photometry import Photometry
from annotator.formula.quantity import MASS
from annotator.formula.steps import Range, Step, fill
from annotator.formulas.learned import BGS, SDSS_MAIN, SDSS_PRESETS, UGRIZ, sed_mass_error
from annotator.training.forms.red_blue import valley
from annotator.training.frame import Frame, range_of
from annotator.training.mass import MassOptions, read_mass_sample
from annotator.training.pipeline import held_out_scores, predict_sample
from annotator.training.rest_frame import LUMINOSITY_MARGIN, absolute, with_distance
from annotator.training.rounding import linear, significant
from annotator.training.sample import Sample
from annotator.training.target_error import with_target_error
from annotator.training.width import LARGEST_ERROR

PAUS_SCALE = MassScale(h0=67.77, omega_m=0.307, imf="kennicutt", source="the GALFORM mock of PAUS")
#: Kumar et al. (2025), section 4.4: the constant and the slopes in u, g - r, i and z, by whether the mock
#: had observational errors. Then the mean |Δ log M| of linear regression, from its tables 1 and 2.
PAUS = {
    False: {
        "red": ((1.866, 0.057, 0.097, -0.457, -0.038), 0.1741),
        "blue": ((1.725, 0.305, 0.102, -0.674, 0.149), 0.1502),
    },
    True: {
        "red": ((2.738, 0.004, 0.811, -0.334, -0.498), 0.2241),
        "blue": ((3.524, 0.209, 0.114, -0.493, 0.195), 0.2677),
    },
}
#: The 68% half-width of PAUS's Δz / (1 + z), which the mock's errors imitate.
PAUS_REDSHIFT_SCATTER = 0.02
#: In dex, the mean difference from CIGALE's masses of real PAUS galaxies, in the paper's figure 10.
PAUS_OFFSET = 0.13
#: The red sequence stops reddening in g - r when the 4000 Å break leaves the g band.
BREAK_REDSHIFT = 0.4
BRYANT = "-0.4 * abs_i - log10(1 + z_dm) + (1.2117 - 0.5893 * z_dm) + (0.7106 - 0.1467 * z_dm) * g_i"
_PLAIN = Photometry(bands=UGRIZ)


def _detected(path: Path, target: str, redshift: str, photometry: Photometry) -> Sample:
    sample, _ = read_mass_sample(path, MassOptions(target=target, redshift=redshift, photometry=photometry))
    return sample.take(np.all([sample[f"mag_{band}"] < 35 for band in sample.bands], axis=0))


def _sdss(data: Path) -> Sample:
    sample = _detected(data / "mass/sdss_train.fits", "LOGMASS", "Z", SDSS_MAIN)
    return replace(
        sample, photometry=_PLAIN, columns={n: v for n, v in sample.columns.items() if n[:4] != "err_"}
    )


def _scotch(data: Path) -> Sample:
    """To the depth of the PAUS mock."""
    photometry = Photometry(bands=UGRIZ, mag="mag_{band}_host")
    sample = _detected(data / "mass/scotch_train.fits", "logMstar", "z_host", photometry)
    return sample.take(sample["mag_i"] < 24)


def _frame(bands: str, sample: Sample, scale: MassScale) -> Frame:
    return with_distance(Frame(tuple(map(Band, bands)), "i", MASS, scale), sample)


def _ranged(frame: Frame, sample: Sample, name: str, expr: Expr, margin: float = 0.05) -> Step:
    """A step that is flagged, but not held, outside the range that it has in the sample."""
    return Step(name, expr, replace(range_of(frame.values(sample, [expr])[:, 0], margin), held=False))


def _at_least_noise(error: Expr, slopes: Mapping[str, Expr]) -> Step:
    """The error, or what the magnitudes' errors imply if that is more."""
    shifts = [apply("*", slope, apply("min", f"err_{band}", LARGEST_ERROR)) for band, slope in slopes.items()]
    return Step("error", apply("max", error, quadrature(shifts)))


def _valley(bgs: Sample, scotch: Sample) -> Expr:
    """The g - r between red and blue: rising with redshift, then level."""
    near = bgs.take(bgs["redshift"] < BREAK_REDSHIFT)
    rising = np.round(valley(near["mag_g"] - near["mag_r"], near["redshift"]), 2)
    # Further out red galaxies are too few to fit: go halfway from the typical galaxy to the reddest ones.
    far = scotch.take((scotch["redshift"] > BREAK_REDSHIFT) & (scotch["redshift"] < 0.6))
    level = np.quantile(far["mag_g"] - far["mag_r"], [0.5, 0.97]).mean()
    return apply("min", linear(rising, ["z"]), round(float(level), 2))


def paus(data: Path, *, errors: bool) -> Formula:
    sdss, scotch = _sdss(data), _scotch(data)
    bgs = _detected(data / "mass/bgs.fits", "PROVABGS_LOGMSTAR_BF", "Z", BGS)
    both, log_h = sdss.joined(scotch), math.log10(0.6777)
    frame = _frame("ugri", both, PAUS_SCALE)
    magnitudes = {f"{band}_mag": apply("+", absolute(band), round(-5 * log_h, 3)) for band in "ui"}
    frame = frame.with_steps(
        Step("depth", "mag_i", Range(high=24.0, far_high=25.0, held=False)),
        *(_ranged(frame, both, name, expr, LUMINOSITY_MARGIN) for name, expr in magnitudes.items()),
        _ranged(frame, both, "g_r", parse("mag_g - mag_r")),
        Step("z", "redshift", Range(high=2.0, far_high=2.2, held=False)),
    ).with_ellipsoid(both, [parse("u_mag - i_mag"), "g_r", "z"])
    sides = PAUS[errors]
    # For a Gaussian, the 68% half-width is sqrt(π / 2) times the mean absolute error.
    red, blue = (significant(math.sqrt(math.pi / 2) * mean, 2) for _, mean in sides.values())
    # The steeper of the two sides' slopes.
    _, u, g_r, i, _ = np.abs([values for values, _ in sides.values()]).max(0).tolist()
    steps = [
        Step("valley", _valley(bgs, scotch)),
        *(Step(side, linear(values, ["u_mag", "g_r", "i_mag", "z"])) for side, (values, _) in sides.items()),
        Step("value", fill("select(g_r > valley, red, blue) + to_solar", to_solar=round(-log_h, 3))),
        _at_least_noise(
            fill("select(g_r > valley, a, b)", a=red, b=blue), {"u": u, "g": g_r, "r": g_r, "i": i}
        ),
    ]
    formula = replace(
        frame.formula(steps, "linear"),
        mass=PAUS_SCALE,
        photometry=(replace(_PLAIN, filters="MegaCam"),),
        redshift_scatter=PAUS_REDSHIFT_SCATTER * errors,
        coefficients=16,
    )
    other = held_out_scores(formula, scotch)
    note = (
        "Those below are against kcorrect's masses of SDSS main galaxies, with no conversion of filters or "
        f"IMF. Against the true masses of {other['n']:,} simulated SCOTCH hosts with i < 24, the mean "
        f"|difference| is {other['mae']:.2f} dex and the median {other['bias']:+.2f}."
    )
    formula = replace(formula, scores=held_out_scores(formula, sdss), about={"scores": note})
    return with_target_error(formula, PAUS_OFFSET)


def bryant(data: Path) -> Formula:
    scale = MassScale(h0=70.0, omega_m=0.3, imf="chabrier", source="the relation of Bryant et al. (2015)")
    sample = _sdss(data)
    frame = _frame("gi", sample, scale)
    frame = frame.with_steps(
        _ranged(frame, sample, "abs_i", absolute("i"), LUMINOSITY_MARGIN),
        Step("g_i", parse("mag_g - mag_i"), Range(-0.2, 1.6, -0.6, 2.1)),
        Step("z", "redshift", Range(high=0.15, far_high=0.3, held=False)),
        Step("value", parse(BRYANT)),
    )
    value, _, flag = predict_sample(frame.formula([]), sample)
    sample, misses = sample.take(flag == 0), (value - sample["target"])[flag == 0]
    error = significant(np.quantile(np.abs(misses), 0.68), 2)
    formula = replace(
        frame.formula([_at_least_noise(error, {"g": 0.71, "i": 1.11})], "linear"),
        mass=scale,
        photometry=(*SDSS_PRESETS, _PLAIN),
        dereddened=True,
        coefficients=5,
    )
    return with_target_error(replace(formula, scores=held_out_scores(formula, sample)), sed_mass_error(data))


RECIPES = {
    "paus-mass": partial(paus, errors=True),
    "paus-mass-ideal": partial(paus, errors=False),
    "bryant2015-mass": bryant,
}
