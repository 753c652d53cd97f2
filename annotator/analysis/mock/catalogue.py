"""A magnitude-limited mock survey with known redshifts, masses and mass function."""

from collections.abc import Sequence

import numpy as np

from annotator import __version__
from annotator.analysis.mock import galaxies as model
from annotator.analysis.mock.galaxies import COSMOLOGY, DEVIATES, WIDEST_DEVIATE, Galaxies
from annotator.arrays import Array, FloatArray
from annotator.errors import InputError
from annotator.formula.photometry import Photometry
from annotator.science.cosmology import WHOLE_SKY
from annotator.science.noise import magnitude_error, observe
from annotator.tables.formats import Columns

BANDS = tuple(model.FILTERS)
SELECTION_BAND = "i"
LIMIT = 22.5
#: 5 sigma depths, typical of a wide survey from the ground.
DEPTHS = (25.2, 25.6, 24.9, 24.5, 23.5)
FIELDS = 2
MOST_ROWS = 20_000_000
_BATCH = 32_768


class Mock(Columns):
    """A mock survey. Its cards hold the true parameters."""

    #: In square degrees.
    area: float
    photometry: Photometry


def mock_catalogue(
    rows: int, *, seed: int = 0, noise: bool = True, limit: float = LIMIT, depths: Sequence[float] = DEPTHS
) -> Mock:
    """`rows` galaxies with an observed i below `limit`, in random order, over the area that holds as many.

    The columns are id, field, the magnitudes u g r i z, with `noise` their errors u_err and so on,
    and the truth: z_true, log_mstar_true, is_red and kcorr_i.
    """
    _check(rows, seed, limit, depths, noise)
    depth = dict(zip(BANDS, depths, strict=True)) if noise else {}
    # Noise brings galaxies from beyond the limit into the sample.
    reach = limit + (8 * float(magnitude_error(limit, depth[SELECTION_BAND])) if noise else 0)
    lightcone, rng = _Lightcone(reach), np.random.default_rng(seed)
    mock, done, drawn = Mock(id=np.arange(rows)), 0, 0
    while done < rows:
        galaxies = lightcone.draw(_BATCH, rng)
        selection = _observed(galaxies, SELECTION_BAND, depth, rng)
        seen = np.flatnonzero(selection[SELECTION_BAND].astype(np.float32) < limit)
        batch = _columns(galaxies.take(seen), {name: v[seen] for name, v in selection.items()}, depth, rng)
        count = min(len(seen), rows - done)
        for name, values in batch.items():
            if name not in mock:
                mock[name] = np.empty(rows, np.float32 if values.dtype.kind == "f" else values.dtype)
            mock[name][done : done + count] = values[:count]
        done += count
        drawn += _BATCH if done < rows else int(seen[count - 1]) + 1
        if drawn / lightcone.density > WHOLE_SKY:
            raise InputError(
                f"the whole sky has fewer than {rows:,} galaxies to i = {limit:g}: ask for fewer."
            )
    mock.area = float(f"{drawn / lightcone.density:.6g}")
    mock.cards = _cards(mock.area, seed, limit, depth)
    mock.photometry = Photometry(bands=BANDS, mag_err="{band}_err" if noise else None)
    return mock


def _check(rows: int, seed: int, limit: float, depths: Sequence[float], noise: bool) -> None:
    if not 1 <= rows <= MOST_ROWS:
        raise InputError(f"--rows must lie between 1 and {MOST_ROWS:,}.")
    if not 0 <= seed < 2**63:
        raise InputError("--seed must not be negative, and must fit in 63 bits.")
    if not 15 <= limit <= 27:
        raise InputError("--limit is the faintest i magnitude, from 15 to 27.")
    if len(depths) != len(BANDS) or not all(15 <= depth <= 32 for depth in depths):
        raise InputError(f"--depths takes a 5 sigma depth from 15 to 32 for each of {','.join(BANDS)}.")
    if noise and limit > depths[BANDS.index(SELECTION_BAND)]:
        raise InputError(f"--limit {limit:g} is fainter than the 5 sigma depth in i: give deeper --depths.")


class _Lightcone:
    """Cells of redshift, mass and population, without those whose galaxies are all too faint to be seen."""

    def __init__(self, faintest: float) -> None:
        self._z = np.geomspace(*model.REDSHIFTS, 400)
        masses, self._mass_step = np.linspace(*model.MASSES, 540, endpoint=False, retstep=True)
        grids: Sequence[Array] = np.meshgrid(
            np.arange(len(self._z) - 1), masses, [False, True], indexing="ij"
        )
        shell, mass, red = (grid.ravel() for grid in grids)
        best = Galaxies(self._z[shell], mass + self._mass_step, red, np.full((DEVIATES, 1), WIDEST_DEVIATE))
        visible = best.magnitude(SELECTION_BAND) < faintest + 0.02
        self._shell: Array = shell[visible]
        self._mass, self._red = mass[visible], red[visible]
        middle = self._mass + self._mass_step / 2
        share = model.red_fraction(middle)
        counts = np.diff(COSMOLOGY.volume(self._z))[self._shell] * model.schechter(middle) * self._mass_step
        self._running = np.cumsum(counts * np.where(self._red, share, 1 - share))
        #: Galaxies in these cells, for each square degree.
        self.density = float(self._running[-1])

    def draw(self, count: int, rng: np.random.Generator) -> Galaxies:
        # Searching in order is far kinder to the cache.
        cell = rng.permutation(np.searchsorted(self._running, np.sort(rng.random(count)) * self.density))
        shell = self._shell[cell]
        z = self._z[shell] + rng.random(count) * np.diff(self._z)[shell]
        deviates = np.clip(rng.standard_normal((DEVIATES, count)), -WIDEST_DEVIATE, WIDEST_DEVIATE)
        return Galaxies(z, self._mass[cell] + self._mass_step * rng.random(count), self._red[cell], deviates)


def _observed(
    galaxies: Galaxies, band: str, depth: dict[str, float], rng: np.random.Generator
) -> dict[str, FloatArray]:
    true = galaxies.magnitude(band)
    if not depth:
        return {band: true}
    return dict(zip((band, f"{band}_err"), observe(true, depth[band], rng), strict=True))


def _columns(
    galaxies: Galaxies, selection: dict[str, FloatArray], depth: dict[str, float], rng: np.random.Generator
) -> dict[str, Array]:
    measured = dict(selection)
    for band in BANDS:
        if band != SELECTION_BAND:
            measured |= _observed(galaxies, band, depth, rng)
    return {
        "field": rng.integers(1, FIELDS + 1, len(galaxies.z), dtype=np.int16),
        **{name: measured[name] for name in (*BANDS, *(f"{band}_err" for band in depth))},
        "z_true": galaxies.z,
        "log_mstar_true": galaxies.log_mass,
        "is_red": galaxies.is_red.astype(np.int16),
        "kcorr_i": galaxies.k_correction(SELECTION_BAND),
    }


def _cards(
    area: float, seed: int, limit: float, depth: dict[str, float]
) -> dict[str, tuple[str | float, str]]:
    return {
        "MOCK": (f"galaxy-annotator {__version__}", "program that simulated the rows"),
        "SEED": (seed, "of the random numbers"),
        "AREA": (area, f"[deg2] shared equally by {FIELDS} fields"),
        "MAGLIMIT": (float(limit), "faintest observed i magnitude"),
        "H0": (COSMOLOGY.h0, "[km/s/Mpc] Hubble constant"),
        "OMEGAM": (COSMOLOGY.omega_m, "matter density of a flat universe"),
        "LOGMKNEE": (model.KNEE, "Schechter function: log10(M*/Msun)"),
        "ALPHA": (model.SLOPE, "Schechter function: low-mass slope"),
        "PHISTAR": (model.DENSITY, "[Mpc-3] Schechter function: normalisation"),
        "LOGMMIN": (model.MASSES[0], "lowest log10(M/Msun)"),
        "LOGMMAX": (model.MASSES[1], "highest log10(M/Msun)"),
        "ZMIN": (model.REDSHIFTS[0], "lowest redshift"),
        "ZMAX": (model.REDSHIFTS[1], "highest redshift"),
        **{f"DEPTH_{band.upper()}": (float(value), "5 sigma depth") for band, value in depth.items()},
    }
