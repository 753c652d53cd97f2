"""Filter curves, and the filters and depths of the surveys."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotator.arrays import FloatArray
from annotator.errors import InputError, needs_extra
from annotator.formula.photometry import check_bands
from annotator.link.surveys import survey as preset

Filter = str | PathLike[str]
#: In Å. A curve in nanometres or micrometres usually falls outside.
BLUEST, REDDEST = 1300.0, 3e5
#: For filters of no known survey.
LIMIT, DEPTH = 22.5, 25.0


class Instrument(NamedTuple):
    #: speclite's name for each of the preset's bands, if it has them.
    filters: Sequence[str]
    #: Round 5 sigma depths for galaxies.
    depths: Sequence[float]
    selection: str
    limit: float


def _group(name: str, bands: str) -> list[str]:
    return [f"{name}-{band}" for band in bands.split()]


#: By the presets' name for their filter set.
INSTRUMENTS = {
    "SDSS": Instrument(_group("sdss2010", "u g r i z"), (21.6, 22.8, 22.4, 21.9, 20.4), "r", 21.5),
    "Legacy Surveys": Instrument(
        _group("decamDR1", "g r i z") + _group("wise2010", "W1 W2"),
        (24.2, 23.7, 23.3, 22.8, 21.4, 20.6),
        "r",
        22.5,
    ),
    "LSST": Instrument(_group("lsst2023", "u g r i z y"), (25.3, 26.6, 26.7, 26.1, 25.4, 24.2), "i", 25.0),
    "DECam": Instrument(_group("decamDR1", "g r i z Y"), (24.6, 24.3, 23.7, 23.0, 21.7), "i", 23.5),
    "OmegaCAM and VIRCAM": Instrument((), (24.2, 25.1, 25.0, 23.7, 23.1, 22.3, 22.1, 21.5, 21.2), "r", 24.0),
    "HSC": Instrument(_group("hsc2017", "g r2 i2 z y"), (26.0, 25.7, 25.6, 24.7, 23.9), "i", 24.0),
    "Pan-STARRS1": Instrument(_group("panstarrs", "g r i z y"), (22.6, 22.5, 22.4, 21.6, 20.6), "i", 21.0),
}


def instrument(survey: str) -> Instrument:
    return INSTRUMENTS[str(preset(survey).filters)]


@dataclass(frozen=True)
class Curve:
    """The response of a photon-counting detector, against wavelength in Å."""

    name: str
    wavelength: FloatArray
    response: FloatArray

    def share_below(self, wavelength: FloatArray) -> FloatArray:
        """Of the photons that a source of constant AB magnitude gives."""
        photons = self.response / self.wavelength
        running = np.append(0, np.cumsum(np.diff(self.wavelength) * (photons[1:] + photons[:-1])))
        return np.asarray(np.interp(wavelength, self.wavelength, running / running[-1]))

    @property
    def middle(self) -> float:
        return float(np.interp(0.5, self.share_below(self.wavelength), self.wavelength))


@dataclass(frozen=True)
class FilterSet:
    """Each band's curve and default depth, and the band and default limit that select galaxies."""

    curves: dict[str, Curve]
    depths: Sequence[float]
    selection: str
    limit: float


def filter_set(survey: str | None, filters: Sequence[Filter], bands: Sequence[str]) -> FilterSet:
    """With a survey, `bands` chooses among its own. Without, it names the filters."""
    depths: Sequence[float]
    if not survey:
        curves = [*map(load_curve, filters)]
        bands = bands or _band_names(curves)
        depths, selection, limit = [DEPTH] * len(bands), "i", LIMIT
    else:
        photometry = preset(survey)
        own, bands = instrument(survey), bands or photometry.bands
        if unknown := set(bands) - set(photometry.bands):
            raise InputError(f"{survey} has no band {min(unknown)}: it has {','.join(photometry.bands)}.")
        if not (filters or own.filters):
            raise InputError(
                f"speclite lacks the curves of {survey}: add --filters with a file of wavelength in Å and "
                f"response for each of {','.join(bands)}. lephare-photoz/lephare-data on GitHub has them."
            )
        places = [photometry.bands.index(band) for band in bands]
        curves = [*map(load_curve, filters or [own.filters[place] for place in places])]
        depths, selection, limit = [own.depths[place] for place in places], own.selection, own.limit
    if len(curves) != len(bands):
        raise InputError(f"--filters lists {len(curves)} curves for the bands {','.join(bands)}.")
    # Most formats do not tell the cases of column names apart.
    check_bands([band.lower() for band in bands])
    if taken := [band for band in bands if re.fullmatch("id|field|.+_(err|true)|kcorr_.+", band.lower())]:
        raise InputError(f"{taken[0]} is like the name of another column: name the filters with --bands.")
    selection = next((band for band in (selection, "i", "r") if band in bands), bands[len(bands) // 2])
    return FilterSet(dict(zip(bands, curves, strict=True)), depths, selection, limit)


def _band_names(curves: Sequence[Curve]) -> list[str]:
    """The last word of each name or, where that leaves two alike or is a number, the whole of it."""
    words = [re.findall("[A-Za-z0-9]+", curve.name) or [""] for curve in curves]
    last = [name[-1].lower() for name in words]
    return [
        name[-1] if last.count(name[-1].lower()) == 1 and name[-1][:1].isalpha() else "_".join(name)[-24:]
        for name in words
    ]


def load_curve(name: Filter) -> Curve:
    """A text file of wavelength and response, or else one of speclite's curves."""
    if Path(name).is_file():
        return _read_curve(Path(name))
    with needs_extra("simulate", "simulating stellar populations"):
        from speclite import filters
    # speclite would also take the name of a file, and its errors would then be its own.
    if re.fullmatch(r"\w+-\w+", str(name)):
        try:
            found = filters.load_filter(str(name))
            return Curve(str(name), found.wavelength, found.response)
        except ValueError:
            pass
    raise InputError(
        f"{name} is neither a file nor a filter of speclite, whose names are GROUP-BAND, such as sdss2010-g. "
        f"Its groups are {', '.join(filters.filter_group_names)}."
    )


def _read_curve(path: Path) -> Curve:
    advice = f"{path} is not a filter curve: give two columns of numbers, wavelength in Å and response."
    try:
        lines = path.read_text(encoding="utf-8-sig").replace(",", " ").splitlines()
        rows = np.array([row[:2] for line in lines if (row := line.partition("#")[0].split())], float)
        wavelength, response = rows[np.argsort(rows[:, 0], kind="stable")].T
    except (ValueError, IndexError) as error:
        raise InputError(advice) from error
    if not (np.isfinite(rows).all() and 0 < wavelength[0] < wavelength[-1] and response.max() > 0):
        raise InputError(advice)
    # Measured curves dip just below zero in their wings.
    curve = Curve(path.stem, wavelength, np.maximum(response, 0))
    if not BLUEST <= curve.middle <= REDDEST:
        raise InputError(
            f"{path} is centred on {curve.middle:g}: wavelengths are in Å, from {BLUEST:g} to {REDDEST:g}."
        )
    return curve
