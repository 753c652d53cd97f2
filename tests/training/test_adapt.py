"""Adapting a formula to photometry whose differences from the formula's own are planted."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from planted import COLOUR, MASS, PHOTOMETRY, REDSHIFT, galaxies, true_mass, true_redshift

from annotator import InputError, Photometry, load, train_mass, train_property, train_redshift
from annotator.formula.quantity import REDSHIFT as Z
from annotator.science.metrics import nmad
from annotator.training.adapt_mixture import layout_of, transplanted
from annotator.training.adapt_offsets import Correction, Start
from annotator.training.frame import observed_frame
from annotator.training.missing import with_optional_bands
from annotator.training.redshift import RedshiftOptions, read_redshift_sample

GRIZY = Photometry(bands="g,r,i,z,y", mag_err="{band}_err")


def shifted(rows, seed, **offsets):
    """Galaxies that follow the planted formulas, with these offsets then added to their magnitudes."""
    table, rng = Table(galaxies(rows, seed)), np.random.default_rng(seed + 1)
    table["z"] = true_redshift(table) + rng.normal(0, 0.002, rows)
    table["mass"] = true_mass(table, table["z_spec"]) + rng.normal(0, 0.02, rows)
    table["colour"] = table["g"] - table["r"] - 0.5 * table["z_spec"] + rng.normal(0, 0.02, rows)
    for band, offset in offsets.items():
        table[band] += offset
    return table


def covered(value, error, truth):
    return np.mean(np.abs(value - truth) <= error)


def test_the_command_removes_and_prints_offsets_and_rescales_the_error(cli, tmp_path):
    start, table, output = (tmp_path / name for name in ("start.json", "table.fits", "own.json"))
    REDSHIFT.save(start)
    shifted(150, 0, r=0.2).write(table)
    options = "--target", "z", "--bands", "g,r,i", "--start-from", start
    said = cli("train", "redshift", table, *options, "-o", output).out
    formula, new = load(output), shifted(2000, 5, r=0.2)
    assert f"r   {formula.training['start']['offsets']['r']:+.3f}" in said and "planted-z" in said
    value, error, _ = formula.predict(new).values()
    assert np.std(value - new["z"]) < 0.003 and abs(np.mean(value - new["z"])) < 0.001
    assert covered(value, error, new["z"]) == pytest.approx(0.68, abs=0.1)
    assert (
        "input"
        in cli("train", "redshift", table, *options, "-o", start, "--overwrite", check=False).refusal()
    )


def test_a_mass_moves_to_the_tables_scale_and_keeps_to_its_range():
    table, new = (shifted(rows, rows, r=-0.15) for rows in (200, 1000))
    table["mass"] += 0.25
    options = {"photometry": PHOTOMETRY, "redshift": "z_spec", "imf": "salpeter", "target_err": 0.1}
    formula = train_mass(table[table["z_spec"] < 0.5], target="mass", start_from=MASS, **options)
    assert formula.training["start"]["offsets"]["r"] == pytest.approx(0.15, abs=0.02)
    value, error, flag = formula.predict(new).values()
    near = new["z_spec"] < 0.45
    assert np.median(np.abs(value - new["mass"] - 0.25)[near]) < 0.025 and formula.mass.imf == "salpeter"
    assert np.nanmin(error) > 0.1 and flag[new["z_spec"] > 0.55].all()


def test_a_property_adapts_under_a_new_name():
    table, new = shifted(100, 0, g=0.3), shifted(500, 7, g=0.3)
    options = {"photometry": PHOTOMETRY, "redshift": "z_spec", "name": "own"}
    found = train_property(table, target="colour", start_from=COLOUR, **options).predict(new)
    assert np.nanstd(found["own"] - new["colour"]) < 0.025


def test_a_formula_that_does_not_suit_gives_way_to_scratch():
    table = shifted(200, 0)
    table["z"] = 0.2 + (table["g"] - table["r"] - 1) ** 2
    formula = train_redshift(table, target="z", photometry=PHOTOMETRY, start_from=REDSHIFT)
    assert formula.training["start"]["kept"] == "scratch" and formula.scores["nmad"] < 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start_from": MASS}, "formula for mass"),
        ({"start_from": "des-z"}, "needs the bands"),
        ({"start_from": "no-such"}, "neither a file"),
        ({"short": 20}, "--short"),
        ({"form": "blend"}, "--form"),
        ({"reference": "r"}, "reference band i"),
        ({"photometry": None}, "--bands g,r,i"),
        (
            {"start_from": replace(REDSHIFT, needs_errors=True), "photometry": Photometry(bands="g,r,i")},
            "errors",
        ),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        train_redshift(
            shifted(60, 0), target="z", **{"photometry": PHOTOMETRY, "start_from": REDSHIFT, **options}
        )


@pytest.mark.filterwarnings("ignore:there is no band")
@pytest.mark.parametrize("bands", ["g,r,i,z,y", "g,r,i,z"])
def test_a_mixture_is_the_same_corrected_transplanted_or_given_corrected_magnitudes(data, bands):
    table = Table.read(data / "redshift/des_train.fits")
    table = table[(table["source"] == "GAMA") & (table["i"] > 17.5) & (table["y"] < 21)][:300]
    photometry, formula = Photometry(bands=bands, mag_err="{band}_err"), load("des-z")
    sample = read_redshift_sample(table, RedshiftOptions(target="z_spec", photometry=photometry))
    frame = observed_frame(sample, Z)
    start = Start(formula, with_optional_bands(frame, sample) if "y" in bands else frame, sample)
    count = len(start.corrected)
    correction = Correction(np.eye(count)[0] * 0.1, np.zeros(count), 0.01, 1.1)
    adapted = start.adapted(correction).predict(table, photometry=photometry, pdf=True)
    table["g"] += 0.1
    own = formula.predict(table, photometry=photometry, pdf=True)
    for name in ("z_phot_mu2", "z_phot_s2", "z_phot_w2"):
        expected = {"m": 0.01 + 1.1 * own[name], "s": 1.1 * own[name], "w": own[name]}[name[7]]
        assert np.nanmedian(np.abs(adapted[name] - expected)) < 1e-6
    moved = transplanted(start, layout_of(formula), correction, np.random.default_rng(0))
    centres = moved.distribution(start.frame.values(sample, start.frame.variables))[1]
    assert np.nanmedian(np.abs(centres[1] - adapted["z_phot_mu2"])) < 2e-3


def test_300_hsc_spectra_improve_the_des_formula_and_calibrate_its_distribution(data):
    table = Table.read(data / "redshift/hsc_train.fits")
    table = table[np.random.default_rng(0).permutation(len(table))]
    formula = train_redshift(table[:300], target="z_spec", photometry=GRIZY, start_from="des-z")
    new = table[300:3300]
    found, z = formula.predict(new, pdf=True), np.array(new["z_spec"])
    given = np.isfinite(found["z_phot"])
    assert given.mean() > 0.99 and nmad(((found["z_phot"] - z) / (1 + z))[given]) < 0.033
    assert covered(found["z_phot"], found["z_phot_err"], z) == pytest.approx(0.68, abs=0.08)
    parts = ([found[f"z_phot_{stem}{k + 1}"] for k in range(formula.components)] for stem in ("w", "mu", "s"))
    w, mu, s = map(np.array, parts)
    below = (w / (1 + np.exp(((mu - np.log1p(z)) / s).clip(-40, 40)))).sum(0)[given]
    assert np.mean(np.abs(below - 0.5) < 0.34) == pytest.approx(0.68, abs=0.08)
