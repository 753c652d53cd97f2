"""Small formulas written by hand, and galaxies for them, so that tests know every right answer."""

from dataclasses import replace

import numpy as np

from annotator import Formula, Photometry
from annotator.formula import quantity
from annotator.formula.expression import parse
from annotator.formula.model import Band, MassScale
from annotator.formula.steps import Range, Step

PHOTOMETRY = Photometry(bands="g,r,i", mag_err="{band}_err")

REDSHIFT = Formula(
    name="planted-z",
    quantity=quantity.REDSHIFT,
    form="polynomial",
    bands=(
        Band("g", limit=24.0, median=21.0, error=0.05, limit_error=0.5),
        Band("r", median=20.0, error=0.03),
        Band("i", median=19.5, error=0.02),
    ),
    reference="i",
    steps=(
        Step("m_i", parse("mag_i - 19.5"), Range(-2.5, 2.5, -3.5, 3.5)),
        Step("c_g_r", parse("mag_g - mag_r - 1"), Range(-1.0, 3.5, -1.5, 5.0)),
        Step("c_r_i", parse("mag_r - mag_i - 0.5"), Range(-0.5, 0.5, -1.0, 1.0)),
        Step("value", parse("0.4 + 0.05 * m_i + c_r_i * (0.2 - 0.04 * c_g_r) + 0.02 * c_g_r")),
        Step(
            "error",
            parse("select(has_errors > 0, sqrt(0.0004 + min(err_g * err_g + err_r * err_r, 1)), 0.06)"),
        ),
    ),
    photometry=(PHOTOMETRY,),
    scores={"n": 1000, "rms": 0.05, "nmad": 0.03},
)

MASS = Formula(
    name="planted-mass",
    quantity=quantity.MASS,
    form="linear",
    bands=(Band("r", median=20.0), Band("i", median=19.5)),
    reference="i",
    steps=(
        Step("dz", parse("redshift - 0.4"), Range(-0.39, 0.6, -0.4, 1.0)),
        Step("dm", parse("43.2 + 5 * log10(max(redshift, 1e-4))")),
        Step("abs_i", parse("mag_i + aperture - dm + 21"), Range(-5.0, 5.0, -8.0, 8.0, held=False)),
        Step("c_r_i", parse("mag_r - mag_i - 0.5"), Range(-0.5, 0.5, -1.0, 1.0)),
        Step("value", parse("10.3 - 0.4 * abs_i + select(c_r_i > 0.1 * dz, 0.2 + c_r_i, 1.5 * c_r_i)")),
        Step("error", 0.1),
    ),
    photometry=(PHOTOMETRY,),
    redshift_column="z_spec",
    mass=MassScale(70.0, 0.3, "chabrier", "planted masses"),
    scores={"n": 1000, "mae": 0.08},
)

#: Has flag 0 for i < 19, flag 4 up to 20, and no value beyond.
NARROW_REDSHIFT = replace(
    REDSHIFT,
    name="narrow-z",
    steps=(
        Step("m_i", parse("mag_i - 19"), Range(high=0.0, far_high=1.0, held=False)),
        Step("value", parse("0.3 + 0.1 * m_i")),
        Step("error", 0.01),
    ),
)

COLOUR = Formula(
    name="planted-colour",
    quantity=quantity.Property("rest_gr", 0.1, ["redshift"]).quantity,
    form="linear",
    bands=REDSHIFT.bands,
    reference="i",
    steps=(
        Step("shift", parse("0.5 * redshift")),
        Step("value", parse("mag_g - mag_r - shift")),
        Step("error", 0.03),
    ),
    outputs={"shift": "the k-correction; it's taken from g - r"},
    photometry=(PHOTOMETRY,),
    redshift_column="z_spec",
)


def galaxies(rows, seed=0):
    """Columns, as float32, of galaxies inside the range of both formulas."""
    rng = np.random.default_rng(seed)
    i = rng.uniform(18, 21, rows)
    r = i + rng.uniform(0.1, 0.9, rows)
    columns = {"g": r + rng.uniform(0.3, 1.8, rows), "r": r, "i": i, "z_spec": rng.uniform(0.1, 0.8, rows)}
    columns |= {f"{band}_err": rng.uniform(0.01, 0.1, rows) for band in "gri"}
    return {name: values.astype(np.float32) for name, values in columns.items()}


def true_redshift(table):
    """REDSHIFT's value for such galaxies, worked out without the product."""
    g, r, i = (np.asarray(table[band], float) for band in "gri")
    return 0.4 + 0.05 * (i - 19.5) + (r - i - 0.5) * (0.2 - 0.04 * (g - r - 1)) + 0.02 * (g - r - 1)


def true_mass(table, z):
    r, i, z = (np.asarray(values, float) for values in (table["r"], table["i"], z))
    colour = r - i - 0.5
    light = i - 43.2 - 5 * np.log10(z) + 21
    return 10.3 - 0.4 * light + np.where(colour > 0.1 * (z - 0.4), 0.2 + colour, 1.5 * colour)
