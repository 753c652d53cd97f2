"""Recipes for the built-in redshifts that reach a survey's faint galaxies.

The training tables' apertures, depths and dereddening are not quite those of the surveys' catalogues. So each
galaxy is also fitted as a shallower survey would measure it, and with a random offset in each band.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from annotator.arrays import FloatArray
from annotator.formula.model import Formula
from annotator.formula.photometry import SDSS_SOFTENING, Photometry
from annotator.formula.quantity import REDSHIFT
from annotator.formula.steps import Step, fill
from annotator.formulas.learned import BGS, SDSS_MAIN, SDSS_PRESETS, UGRIZ, for_surveys
from annotator.link.surveys import survey
from annotator.science.magnitudes import FAINTEST, POGSON
from annotator.science.noise import observe
from annotator.training.forms.optimiser import draw
from annotator.training.frame import Frame, observed_frame
from annotator.training.options import TrainOptions
from annotator.training.redshift import fit_redshift, read_redshift_sample
from annotator.training.sample import Sample
from annotator.training.split import split_rows

HELD_OUT = 0.15
#: The added noise is that of a survey from so much shallower than `depths` to so much deeper, in magnitudes.
SHALLOWER, DEEPER = 0.5, 1.5
#: The scatter of one band's depth about the others'.
DEPTH_SCATTER = 0.25
#: VIPERS chose galaxies at z > 0.5, so at full weight it would pull faint galaxies' redshifts up.
VIPERS_WEIGHT = 0.4
#: Beside the DR17 spectra, whose extinction is unknown and whose faint galaxies are no fair draw.
OTHERS_WEIGHT = 2.5
#: How many times a faint galaxy of a fair sample counts in the range of colours.
FAINT_ABUNDANCE = 3.0
#: The colour terms of CADC's MegaPipe pages, with a row for each MegaCam band.
SDSS_TO_MEGACAM = (
    (0.759, 0.241, 0, 0, 0),
    (0, 0.847, 0.153, 0, 0),
    (0, -0.024, 1.024, 0, 0),
    (0, 0, -0.085, 1.085, 0),
    (0, 0, 0, 0.074, 0.926),
)
#: At 5 sigma, about as the errors of 2SLAQ's model magnitudes imply.
SDSS_DEPTHS = (21.7, 22.7, 22.2, 21.7, 20.2)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    #: The faintest magnitude in the reference band.
    limit: float
    #: The standard deviation of each band's offset.
    offset: float
    #: Each band's 5 sigma depth, for the noise that is added to each of `copies` further copies.
    depths: Sequence[float] = ()
    copies: int = 0
    #: The band whose error is a variable, where the training table is far deeper than the survey.
    depth_band: str | None = None
    coefficients: int = 1_500

    def fit(self, sample: Sample, presets: Sequence[Photometry], **about: str) -> Formula:
        options = TrainOptions(target=sample.names["target"], max_coefficients=self.coefficients)
        rng = options.generator()
        rows = split_rows(sample.magnitudes, sample["target"], HELD_OUT, rng)
        training, held_out = (self._varied(sample.take(part), rng).parted() for part in rows)
        training = replace(training, validation=held_out)
        # A catalogue's colours are compared with those of the frame, which should be as like it as may be.
        typical = training.take(draw(training.columns.get("abundance", training.given_weights), rng))
        frame = observed_frame(typical, REDSHIFT).limited(options)
        if band := self.depth_band:
            frame = _with_noise_level(frame, band, self.depths[sample.bands.index(band)])
        formula = options.finished(fit_redshift(training, frame, options, rng))
        formula = for_surveys(formula, presets) if presets else formula
        return replace(formula, about={**about, **self._about(sample)})

    def _varied(self, sample: Sample, rng: np.random.Generator) -> Sample:
        """The galaxies and their noisier copies, all with offsets."""
        sample = sample.joined(*(self._shallower(sample, rng) for _ in range(self.copies)))
        moved = sample.magnitudes + rng.normal(0, self.offset, sample.magnitudes.shape)
        moved = np.where(sample.magnitudes < FAINTEST, moved, sample.magnitudes)
        sample = sample.changed(
            **{f"mag_{b}": values for b, values in zip(sample.bands, moved.T, strict=True)}
        )
        return sample.take(sample[f"mag_{sample.reference}"] < self.limit)

    def _shallower(self, sample: Sample, rng: np.random.Generator) -> Sample:
        shift, columns = rng.uniform(-SHALLOWER, DEEPER, len(sample)), {}
        for band, depth in zip(sample.bands, self.depths, strict=True):
            true, depths = sample[f"mag_{band}"], rng.normal(depth + shift, DEPTH_SCATTER)
            noisy, errors = observe(np.nan_to_num(true, nan=FAINTEST), depths, rng)
            columns[f"mag_{band}"] = np.where(np.isnan(true), np.nan, noisy)
            columns[f"err_{band}"] = np.hypot(sample[f"err_{band}"], errors)
        return sample.changed(**columns)

    def _about(self, sample: Sample) -> dict[str, str]:
        error = (
            f"It allows for a random offset of {self.offset:g} mag in each band. A catalogue's own offsets "
            "are shared by its galaxies, and may be larger: train --start-from measures and removes them."
        )
        scores = "Those below are for held-out galaxies with those offsets"
        if self.copies:
            depths = ", ".join(f"{b} {depth:g}" for b, depth in zip(sample.bands, self.depths, strict=True))
            scores += f", and for copies of them with the noise of 5 sigma depths around {depths}"
        return {"error": error, "scores": f"{scores}."}


def _with_noise_level(frame: Frame, band: str, depth: float) -> Frame:
    """A table without errors is taken to have this 5 sigma depth."""
    usual = f"{POGSON / 5:.3f} * exp(clamp(mag_{band} - {depth}, -9, 1) * {1 / POGSON:.3f})"
    level = fill(f"log10(clamp(select(has_errors > 0, err_{band}, {usual}), 0.005, 0.3))")
    return replace(frame.with_steps(Step("noise_level", level)), variables=(*frame.variables, "noise_level"))


def _read(table: Path | Table, photometry: Photometry, target: str = "z_spec", **options: Any) -> Sample:
    given = TrainOptions(target=target, photometry=photometry, **options)
    return read_redshift_sample(table, given, incomplete=True)


def megacam_as_sdss(path: Path, copies: int, rng: np.random.Generator) -> Table:
    """CFHTLS's galaxies from r = 19 to 22 in SDSS's filters, each measured so many times at SDSS's depth."""
    table = Table.read(path)
    magnitudes = np.array([table[band] for band in SDSS_SOFTENING], float)
    usable = (np.abs(table["r"] - 20.5) < 1.5) & (magnitudes < FAINTEST).all(0) & (magnitudes > 0).all(0)
    true = np.tile(np.linalg.solve(SDSS_TO_MEGACAM, magnitudes[:, usable]), copies).T
    flux = rng.normal(10 ** (-0.4 * true), 10 ** (-0.4 * np.array(SDSS_DEPTHS)) / 5)
    softening = np.array([*SDSS_SOFTENING.values()])
    measured = Table(
        -POGSON * (np.arcsinh(flux / (2 * softening)) + np.log(softening)), names=[*SDSS_SOFTENING]
    )
    measured["z_spec"] = np.tile(table["z_spec"][usable], copies)
    return measured


def sdss_z(data: Path) -> Formula:
    read = partial(_read, photometry=Photometry(bands=UGRIZ, dereddened=True), asinh=True, reference="r")
    # This table is not dereddened and gives no extinction, so the main galaxies' median is removed.
    spectra = Table.read(data / "redshift/sdss17_train.fits")
    extinction = np.median(Table.read(data / "mass/sdss_train.fits")["EXTINCTION"], axis=0)
    for band, dimming in zip(SDSS_SOFTENING, extinction, strict=True):
        spectra[band] -= dimming
    # SDSS's own faint spectra are of red galaxies, which are few among a catalogue's.
    faint = read(megacam_as_sdss(data / "redshift/cfhtls_train.fits", 12, np.random.default_rng(0)))
    others = (
        faint.changed(abundance=np.full(len(faint), FAINT_ABUNDANCE)),
        read(data / "mass/sdss_train.fits", photometry=SDSS_MAIN.without_errors(), target="Z"),
        read(data / "redshift/2slaq_train.fits"),
    )
    sample = read(spectra, where="class == 'GALAXY'").joined(
        *(part.changed(weight=np.full(len(part), OTHERS_WEIGHT)) for part in others)
    )
    return Recipe(limit=21.5, offset=0.005).fit(
        sample,
        SDSS_PRESETS,
        population="SDSS galaxies: r < 21.5, mostly at z < 0.8.",
        limits="Beyond r = 17.8 SDSS took spectra mostly of luminous red galaxies. Other faint galaxies are "
        "learned from about 1,000 of CFHTLS, moved to SDSS's filters and depth, and are untested on SDSS's "
        "own photometry. The DR17 magnitudes are probably model magnitudes, and only a typical extinction "
        "was removed from them. They have no errors, so z_phot_err does not follow a galaxy's own.",
        credit="Data: SDSS DR17 (Abdurro'uf et al. 2022), from KirstenBauck/StellarClassification; the SDSS "
        "sample in blanton144/kcorrect; 2SLAQ (Cannon et al. 2006), from rbrthogan/GAz; CFHTLS (Zhou et al. "
        "2019), from dirac-institute/photoz_template_learning.",
    )


_DES_SAMPLE = (
    "The spectra are an uneven mixture of GAMA, VIPERS and deeper surveys. VIPERS, which chose z > 0.5, has "
    "a lower weight. Most galaxies of the deeper surveys, a quarter of all, are not dereddened."
)
_DES_CREDIT = (
    "Data: DES DR2 (Abbott et al. 2021) with redshifts from GAMA, VIPERS (Scodeggio et al. 2018), VVDS, "
    "ACES, OzDES and others, from iagolops/IC_Photo-z."
)


def _des_sample(data: Path, bands: str, reference: str) -> Sample:
    table = Table.read(data / "redshift/des_train.fits")
    table["weight"] = np.where(table["source"] == "VIPERS", VIPERS_WEIGHT, 1.0)
    photometry = Photometry(bands=bands, mag_err="{band}_err", dereddened=True)
    return _read(table, photometry, weights="weight", reference=reference)


def des_z(data: Path) -> Formula:
    return Recipe(limit=23.5, offset=0.01, depths=(25.2, 24.9, 24.3, 23.6, 22.2), copies=1).fit(
        _des_sample(data, "g,r,i,z,Y", "i"),
        [survey("des")],
        population="DES galaxies with spectra: i < 23.5, mostly at z < 1.3.",
        limits=_DES_SAMPLE,
        credit=_DES_CREDIT,
    )


def _as_legacy(sample: Sample, data: Path) -> Sample:
    """DES's galaxies with the colour offsets that BGS's even rows show against them, at equal redshift."""
    bgs = _read(Table.read(data / "mass/bgs.fits")[::2], BGS.with_bands(sample.bands), "Z", reference="r")

    def colours(part: Sample, low: float) -> FloatArray:
        rows = (part["mag_r"] < 19.5) & (part["target"] > low) & (part["target"] < low + 0.05)
        return np.asarray(np.nanmedian((part.magnitudes - part["mag_r"][:, None])[rows], axis=0))

    offsets = np.median([colours(bgs, z) - colours(sample, z) for z in np.arange(1, 6) * 0.05], axis=0)
    # If apertures cause the offsets, small galaxies have less of them. No faint spectra can tell.
    shares = np.where(sample["mag_r"] < 20, 1, np.random.default_rng(0).random(len(sample)))
    moved = {
        f"mag_{b}": sample[f"mag_{b}"] + shares * size for b, size in zip(sample.bands, offsets, strict=True)
    }
    return sample.changed(**moved)


def legacy_z(data: Path) -> Formula:
    recipe = Recipe(limit=22.5, offset=0.02, depths=(24.4, 23.9, 23.0), copies=1, coefficients=700)
    formula = recipe.fit(
        _as_legacy(_des_sample(data, "g,r,z", "r"), data),
        [survey("legacy").with_bands(["g", "r", "z"])],
        population="Galaxies with spectra in DES, whose camera took the southern Legacy Surveys: r < 22.5.",
        caution="On Legacy Surveys fluxes it is tested only to r = 20.3. It is untested fainter, and in the "
        "north, whose filters differ.",
        limits="The Legacy Surveys' model colours are redder than DES's Kron colours. That offset was "
        "measured on DESI's bright galaxies and added in training, at random from none to all of it beyond "
        f"r = 20. {_DES_SAMPLE}",
        credit=f"{_DES_CREDIT} Offsets: DESI EDR, from ValeriaTorresG/SimpleStellarMassModel.",
    )
    return replace(formula, aperture=None)


def hsc_z(data: Path) -> Formula:
    sample = _read(data / "redshift/hsc_train.fits", Photometry(bands="g,r,i,z,y", mag_err="{band}_err"))
    recipe = Recipe(limit=24, offset=0.005, depths=(26.0, 25.6, 25.4, 24.7, 23.9), copies=1, depth_band="z")
    formula = recipe.fit(
        sample,
        [survey("hsc")],
        population="HSC galaxies with redshifts in the COSMOS field: i < 24, mostly at z < 1.5.",
        caution="It is tested only on COSMOS2020's photometry, whose aperture and dereddening are not "
        "stated, and not on HSC's cModel magnitudes.",
        limits="COSMOS is one small field, and far deeper than HSC Wide. The error in z tells the formula "
        "the depth, and without errors it assumes Wide's. That the redshifts are spectroscopic is inferred.",
        credit="Data: COSMOS2020 (Weaver et al. 2022), from LSSTDESC/rail_shire.",
    )
    return replace(formula, aperture=None)


def cfhtls_z(data: Path) -> Formula:
    photometry = Photometry(bands=UGRIZ, mag_err="{band}_err", filters="CFHT MegaCam")
    recipe = Recipe(limit=24, offset=0.005, depths=(25.2, 25.5, 25.0, 24.8, 23.9), copies=1, depth_band="z")
    return recipe.fit(
        _read(data / "redshift/cfhtls_train.fits", photometry),
        [],
        population="CFHTLS galaxies with DEEP2, DEEP3 and 3D-HST redshifts: i < 24, mostly at z < 1.5.",
        limits="It is for CFHT MegaCam filters, and was trained on one small field. The magnitudes are "
        "probably aperture-corrected, and whether they are dereddened is not stated. The error in z tells "
        "the formula the depth, and without errors it assumes that of CFHTLS Wide.",
        credit="Data: Zhou et al. (2019), from dirac-institute/photoz_template_learning.",
    )


RECIPES = {"sdss-z": sdss_z, "des-z": des_z, "legacy-z": legacy_z, "hsc-z": hsc_z, "cfhtls-z": cfhtls_z}
