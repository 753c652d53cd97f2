"""How well mass-function recovers the mock's Schechter function: the tables of docs/mass-function.md."""

import numpy as np

import annotator
from annotator.analysis.mock.catalogue import mock_catalogue
from annotator.analysis.mock.galaxies import schechter

ROWS = 1_000_000
SURVEYS = {
    "default": {"limit": 22.5},
    "noisier": {"limit": 22.5, "depths": (24.2, 24.6, 23.9, 23.5, 22.8)},
    "shallow": {"limit": 18.5, "depths": (22.3, 23.3, 23.1, 22.3, 20.8)},
}
TRUTH = {"mass": "log_mstar_true", "redshift": "z_true"}


class Survey:
    """A mock, with masses from true redshifts and from z_phot by formulas trained on another mock."""

    def __init__(self, settings):
        training, self.mock = (
            mock_catalogue(20_000, seed=1, **settings),
            mock_catalogue(ROWS, seed=2, **settings),
        )
        self.limit, shared = settings["limit"], {"photometry": training.photometry}
        z = annotator.train_redshift(training, target="z_true", **shared)
        shared |= {"target": "log_mstar_true", "redshift": "z_true"}
        mass, linear = (annotator.train_mass(training, form=form, **shared) for form in ("auto", "linear"))
        self.linear = annotator.annotate(dict(self.mock), [z, linear])
        z_true = self.mock["z_true"]
        noisy = self.mock | {"z_noisy": np.random.default_rng(0).normal(z_true, 0.05 * (1 + z_true))}
        self.noisy = annotator.annotate(noisy, linear, redshift="z_noisy")
        self.exact = annotator.annotate(dict(self.mock), mass)
        self.photometric = annotator.annotate(dict(self.mock), [z, mass])

    def measure(self, table, redshift="z_phot", **options):
        selection = {"area": self.mock.area, "selection_band": "i", "faint_limit": self.limit}
        cosmology = {"h0": 70, "omega_m": 0.3}
        return annotator.mass_function(
            table, photometry=self.mock.photometry, redshift=redshift, **selection, **cosmology, **options
        )


def over_truth(result):
    edges = np.linspace(result["log_mass_low"], result["log_mass_high"], 41)
    return result["phi"] / schechter((edges[1:] + edges[:-1]) / 2).mean(axis=0)


def recovery(survey):
    for options in ({}, {"k_correction": "kcorr_i"}):
        result = survey.measure(survey.mock, **TRUTH, **options)
        rows = (result["complete"] == 1) & (result["n"] >= 100)
        ratio = over_truth(result)[rows]
        pulls = (1 - 1 / ratio) * result["phi"][rows] / result["phi_err"][rows]
        print(
            f"true masses {options}: {rows.sum()} bins, chi2 per bin {np.mean(pulls**2):.1f}, "
            f"{np.mean(abs(pulls) < 2):.0%} within 2 sigma, ratio {ratio.min():.2f} to {ratio.max():.2f}"
        )
    scattered = np.random.default_rng(0).normal(survey.mock["log_mstar_true"], 0.15)
    for label, table, options in (
        ("true masses", survey.mock, TRUTH),
        ("true masses, scattered", survey.mock | {"log_mstar_true": scattered}, TRUTH),
        ("linear, scattered redshifts", survey.noisy, {"redshift": "z_noisy"}),
        ("linear, z_phot", survey.linear, {}),
        ("auto, z_phot", survey.photometric, {}),
    ):
        result = survey.measure(table, z_bins=[0.4, 0.8], **options)
        ratios = zip(result["log_mass_low"], over_truth(result), result["n"], strict=True)
        print(label, *(f"{low:.1f}: {ratio:.2f} (n {n})" for low, ratio, n in ratios if 10.5 < low < 11.7))


def nearby_bias(name, survey):
    """The largest change that z_phot makes to a complete bin below 11.2 dex, in slices an error wide."""
    error = survey.measure(survey.photometric)["z_low"][0] / 4
    edges = np.maximum(error * np.arange(8), 0.01)
    options = {"z_bins": edges, "z_min": 0, "mass_step": 0.4}
    exact = survey.measure(survey.exact, redshift="z_true", **options)
    found = survey.measure(survey.photometric, **options)
    phi = dict(zip(zip(found["z_low"], found["log_mass_low"], strict=True), found["phi"], strict=True))
    good = (exact["complete"] == 1) & (exact["n"] >= 30) & (exact["log_mass_low"] < 11)
    worst = {}
    for z, mass, value in zip(*(exact[key][good] for key in ("z_low", "log_mass_low", "phi")), strict=True):
        change = np.log10(max(phi.get((z, mass), 0) / value, 1e-3))
        worst[z] = max(worst.get(z, 0), change, key=abs)
    print(f"{name}, error {error:.3f}:", *(f"{z / error:.0f}: {change:+.2f}" for z, change in worst.items()))


if __name__ == "__main__":
    for name, settings in SURVEYS.items():
        survey = Survey(settings)
        if name == "default":
            recovery(survey)
        nearby_bias(name, survey)
