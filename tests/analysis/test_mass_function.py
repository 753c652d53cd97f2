from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table
from planted import MASS, REDSHIFT, galaxies
from scipy.optimize import brentq

import annotator
from annotator import InputError, Photometry
from annotator.analysis.mock.catalogue import mock_catalogue
from annotator.analysis.mock.galaxies import schechter

ASTROPY = FlatLambdaCDM(H0=70, Om0=0.3)
TRUTH = {"mass": "log_mstar_true", "redshift": "z_true"}


@pytest.fixture(scope="module")
def mock():
    return mock_catalogue(200_000, seed=7)


@pytest.fixture(scope="module")
def formulas(mock):
    training = mock_catalogue(5000, seed=8)
    shared = {"photometry": mock.photometry}
    redshift = annotator.train_redshift(training, target="z_true", form="polynomial", terms=20, **shared)
    mass = annotator.train_mass(training, target="log_mstar_true", redshift="z_true", form="linear", **shared)
    return redshift, mass


@pytest.fixture
def measure(mock):
    survey = {"area": mock.area, "selection_band": "i", "faint_limit": 22.5, "photometry": mock.photometry}
    return lambda table, **options: annotator.mass_function(
        table, **(survey | {"h0": 70, "omega_m": 0.3} | options)
    )


def true_phi(result, shift=0.0):
    edges = np.linspace(result["log_mass_low"], result["log_mass_high"], 41)
    return schechter((edges[1:] + edges[:-1]) / 2 + shift).mean(axis=0)


@pytest.mark.parametrize(
    "options", [{}, {"bright_limit": 18.0}, {"k_correction": "kcorr_i", "z_bins": [0, 0.3]}]
)
def test_true_masses_give_the_input_schechter_function(mock, measure, options):
    result = measure(mock, **TRUTH, **options)
    rows = (result["complete"] == 1) & (result["n"] >= 20)
    pulls = (result["phi"] - true_phi(result))[rows] / result["phi_err"][rows]
    assert len(pulls) >= 15
    assert np.mean(pulls**2) < 1.8
    # Broad bands do not resolve the 4000 Å break, which costs a few per cent just above the mass limit.
    assert (abs(pulls) < 3 + 0.03 * result["phi"][rows] / result["phi_err"][rows]).all()


def test_the_limit_marks_where_galaxies_start_to_be_missed(mock, measure):
    result = measure(mock, **TRUTH, z_bins=[0.4, 0.6, 0.8, 1.0, 1.2])
    below = result["log_mass_limit"] - result["log_mass_high"]
    assert (result["phi"] / true_phi(result))[below > 0.6].max() < 0.8
    assert not result["complete"][below > -0.19].any()
    # No red galaxy is seen in the last bin, and its limit must know of them all the same.
    assert result["log_mass_limit"][-1] > 11.4


def test_scatter_in_estimated_masses_gives_an_excess_at_high_mass(mock, formulas, measure):
    z = mock["z_true"]
    table = mock | {"z_noisy": np.random.default_rng(0).normal(z, 0.05 * (1 + z))}
    table = annotator.annotate(table, formulas[1], redshift="z_noisy")
    result = measure(table, redshift="z_noisy", z_bins=[0.4, 0.8])
    excess = dict(zip(result["log_mass_low"], result["phi"] / true_phi(result), strict=True))
    assert excess[10.6] == pytest.approx(1, abs=0.15)
    assert excess[11.4] > 1.2 and excess[11.6] > 1.5


def test_gaussian_scatter_gives_the_schechter_function_convolved_with_it(mock, measure):
    scattered = np.random.default_rng(0).normal(mock["log_mstar_true"], 0.2)
    result = measure(mock | {"log_mstar_true": scattered}, **TRUTH, z_bins=[0.2, 0.5])
    shifts = np.linspace(-1, 1, 101)
    kernel = np.exp(-0.5 * (shifts / 0.2) ** 2)
    expected = np.average([true_phi(result, shift) for shift in shifts], axis=0, weights=kernel)
    rows = (result["log_mass_low"] > 10.5) & (result["n"] >= 20)
    assert (abs(result["phi"] - expected) < 3.5 * result["phi_err"])[rows].all()
    assert (result["phi"] / true_phi(result))[rows][-1] > 3


def test_nearby_photometric_redshifts_are_left_out_unless_asked_for(mock, formulas, measure):
    annotated = annotator.annotate({name: values[:20_000] for name, values in mock.items()}, formulas)
    nearest = annotated["z_phot"] <= np.nanquantile(annotated["z_phot"], 0.1)
    expected = 4 * annotated["z_phot_err"][nearest].mean()
    assert measure(annotated, redshift="z_phot", z_bins=[0, 0.3])["z_low"][0] == pytest.approx(
        expected, abs=0.012
    )
    without_errors = {name: values for name, values in annotated.items() if name != "z_phot_err"}
    assert measure(without_errors, redshift="z_phot", z_bins=[0, 0.3])["z_low"][0] == 0.16
    assert measure(annotated, **TRUTH, z_bins=[0, 0.3])["z_low"][0] == 0.01
    with pytest.raises(InputError, match="which redshifts"):
        measure(annotated)
    asked = measure(annotated, redshift="z_phot", z_bins=[0, 0.3], z_min=0.02)
    assert asked["z_low"][0] == 0.02 and "Warning: photometric" in asked.notes[-1]


@pytest.mark.parametrize("source", ["colours", "column"])
def test_vmax_of_a_power_law_spectrum_agrees_with_astropy(source):
    slope, z, wavelengths = -2.0, 0.5, np.array([4000.0, 6000.0, 9000.0])
    k = lambda z: -2.5 * (1 + slope) * np.log10(1 + z)  # noqa: E731
    table = {"m": np.array([10.1]), "zs": np.array([z]), "K": np.array([k(z)]), "w": np.array([3.0])}
    table |= dict(zip("abc", 20 + 2.5 * slope * np.log10(wavelengths / 6000)[:, None], strict=True))
    result = annotator.mass_function(
        table,
        **{"mass": "m", "redshift": "zs", "weight": "w", "z_bins": [0.1, 1.5], "h0": 70, "omega_m": 0.3},
        **{"area": 10, "selection_band": "b", "bright_limit": 19, "faint_limit": 21.5},
        **{"colours": {"photometry": Photometry(bands="a,b,c"), "wavelengths": wavelengths}}.get(
            source, {"k_correction": "K"}
        ),
    )
    absolute = 20 - ASTROPY.distmod(z).value - k(z)
    ends = [brentq(lambda z, m=m: absolute + ASTROPY.distmod(z).value + k(z) - m, 0.1, 2) for m in (19, 21.5)]
    volume = np.diff(ASTROPY.comoving_volume(ends).value) * 10 / 41252.96
    assert result["phi"] == pytest.approx(3 / volume / 0.2, rel=1e-3)
    assert result["phi_err"] == pytest.approx(result["phi"])


def test_lost_rows_are_counted_in_their_bins_and_every_row_is_accounted_for(mock, measure):
    table = {name: values[:20_000].copy() for name, values in mock.items()}
    table |= {"log_mstar": table["log_mstar_true"], "log_mstar_flag": np.zeros(20_000, np.int16)}
    table["w"] = np.ones(20_000)
    near, far = (np.flatnonzero(abs(table["z_true"] - z) < 0.05) for z in (0.3, 0.5))
    table["log_mstar_flag"][near[:5]], table["log_mstar"][near[:5]] = 8, np.nan
    table["log_mstar_flag"][near[5:11]] = 4
    table["log_mstar_flag"][near[11:20]] = 16
    table["log_mstar"][far[:2]], table["w"][far[2]], table["z_true"][far[3:7]] = -99, np.nan, -1
    result = measure(table, redshift="z_true", weight="w", z_bins=[0.2, 0.4, 0.6])
    assert dict(zip(result["z_low"], result["n_lost"], strict=True)) == {0.2: 5, 0.4: 3}
    assert result["n_flagged"].sum() == 6
    assert sorted(result.left_out.values())[:2] == [4, 9]
    assert result["n"].sum() + 8 + sum(result.left_out.values()) == 20_000


@pytest.mark.parametrize("names", [(1, 2), ("W1", "W $3")])
def test_each_field_has_the_curve_that_it_would_have_alone(mock, measure, names, tmp_path):
    table = {name: values[:20_000] for name, values in mock.items()}
    table["patch"] = np.array(names)[table["field"] - 1]
    options = TRUTH | {"z_bins": [0.2, 0.5]}
    result = measure(table, field="patch", area={names[0]: 1.0, names[1]: 3.0}, **options)
    for field, alone in (
        ("all", measure(table, area=4.0, **options)),
        (str(names[1]), measure(table, area=3.0, where="field == 2", **options)),
    ):
        assert np.trim_zeros(result["phi"][result["field"] == field]) == pytest.approx(alone["phi"])
    result.plot(tmp_path / "fields.png")
    assert (tmp_path / "fields.png").read_bytes().startswith(b"\x89PNG")


def test_bins_end_where_the_catalogue_was_cut(mock, measure):
    cut = measure(mock, **TRUTH, where="0.25 < z_true < 0.5", z_bins=[0.1, 0.4, 0.7])
    assert cut["phi"] == pytest.approx(measure(mock, **TRUTH, z_bins=[0.25, 0.4, 0.5])["phi"])


def test_counts_that_dwindle_before_the_limit_bring_a_warning(mock, measure):
    fading = mock["i"] + np.random.default_rng(0).exponential(0.4, len(mock["i"])).astype(np.float32)
    result = measure({**mock, "i": fading}, **TRUTH, faint_limit=23.5)
    assert "not complete to 23.5" in result.notes[-1]


def test_a_file_gives_the_same_as_memory_in_the_cosmology_of_its_header(cli, mock, measure, tmp_path):
    mock.save(tmp_path / "mock.fits")
    words = ["mass-function", tmp_path / "mock.fits", "--mass", "log_mstar_true", "--redshift", "z_true"]
    words += ["--bands", "u,g,r,i,z", "--selection-band", "i", "--faint-limit", 22.5, "--area", mock.area]
    assert "H0 70 and Omega_m 0.3" in cli(*words, "-o", tmp_path / "phi.fits").out
    found = Table.read(tmp_path / "phi.fits")
    assert found["phi"].data == pytest.approx(measure(mock, **TRUTH)["phi"])
    assert (found.meta["H0"], found.meta["FAINT"]) == (70, 22.5)
    assert (tmp_path / "phi.pdf").read_bytes().startswith(b"%PDF")
    assert "--overwrite" in cli(*words, "-o", tmp_path / "phi.csv", check=False).refusal()
    assert (
        "different names" in cli(*words, "-o", tmp_path / "mock.fits", "--overwrite", check=False).refusal()
    )
    # At this H0 masses are 0.2 dex lower and volumes 0.3 dex smaller.
    cli(*words, "-o", tmp_path / "other.csv", "--h0", 70 * 10**0.1)
    other = Table.read(tmp_path / "other.csv")
    assert other["log_mass_low"].data == pytest.approx(found["log_mass_low"].data - 0.2)
    assert other["phi"].data == pytest.approx(found["phi"].data * 10**0.3)


def test_each_annotation_keeps_its_own_cosmology_and_redshifts(tmp_path):
    table = galaxies(100)
    table["z_spec"][:10] = -1
    Table(table, meta={"H0": 50, "OMEGAM": 1}).write(tmp_path / "0.fits")
    unknown = replace(MASS, mass=replace(MASS.mass, h0=None))
    annotator.annotate(tmp_path / "0.fits", [REDSHIFT, unknown], tmp_path / "1.fits")
    annotator.annotate(
        tmp_path / "1.fits", [REDSHIFT, MASS], tmp_path / "2.fits", prefix="b_", redshift="z_spec", h0=60
    )
    survey = {"area": 1, "selection_band": "i", "faint_limit": 21, "photometry": Photometry(bands="g,r,i")}
    with pytest.raises(InputError, match="does not state the cosmology of log_mstar"):
        annotator.mass_function(tmp_path / "2.fits", **survey)
    result = annotator.mass_function(
        tmp_path / "2.fits", mass="b_log_mstar", z_bins=[0, 1], z_min=0, **survey
    )
    assert "H0 60 " in result.notes[0] and "redshift: z_spec" in result.columns_read
    assert result["n"].sum() == 100 and result["n_flagged"].sum() == 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"h0": None}, "does not state the cosmology"),
        ({"h0": 0.7}, "km/s/Mpc"),
        ({"area": 0}, "square degrees"),
        ({"area": float("nan")}, "square degrees"),
        ({"field": "field"}, "an area for each field"),
        ({"field": "field", "area": {1: 1, 3: 1}}, "no galaxy in field 3"),
        ({"field": "field", "area": {"W1": 1}}, "holds numbers"),
        ({"faint_limit": 24}, r"is cut at i = 22\.5"),
        ({"faint_limit": 6}, "no galaxy to count"),
        ({"where": "i > 20"}, "give that as --bright-limit"),
        ({"bright_limit": 23}, "the faint one is the larger"),
        ({"selection_band": "y"}, "not among the bands"),
        ({"photometry": None}, "needs colours or a column"),
        ({"photometry": Photometry(bands="i,r,g")}, "blue to red"),
        ({"photometry": Photometry(bands="F1,i", mag="r,i")}, "--wavelengths"),
        ({"z_bins": [0.5, 0.2]}, "rising edges"),
        ({"z_bins": [3, 4]}, "--z-bins"),
        ({"mass_step": 0}, "--mass-step"),
        ({"mass": "log_mstar"}, "annotate it"),
        ({"mass": "kcorr_i"}, "no stellar masses"),
        ({"redshift": None}, "--redshift"),
    ],
)
def test_what_would_give_a_wrong_curve_is_refused(mock, measure, options, cause):
    with pytest.raises(InputError, match=cause):
        measure({name: values[:5000] for name, values in mock.items()}, **(TRUTH | options))
