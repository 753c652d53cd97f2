"""A magnitude-limited mock survey with known redshifts and masses."""

from collections.abc import Sequence

import numpy as np

from annotator import __version__
from annotator.analysis.mock.filters import LIMIT, Filter, filter_set
from annotator.analysis.mock.galaxies import COSMOLOGY, FILTERS, SELECTION_BAND, Galaxies, Lightcone
from annotator.analysis.mock.synthetic import SyntheticGalaxies, SyntheticLightcone
from annotator.arrays import Array, FloatArray
from annotator.errors import InputError
from annotator.formula.photometry import Photometry
from annotator.science.cosmology import WHOLE_SKY
from annotator.science.noise import magnitude_error, observe
from annotator.tables.formats import Columns

#: The plain mock's bands and 5 sigma depths, typical of a wide survey from the ground.
BANDS = tuple(FILTERS)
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
    rows: int,
    *,
    seed: int = 0,
    noise: bool = True,
    limit: float | None = None,
    depths: Sequence[float] | None = None,
    survey: str | None = None,
    filters: Sequence[Filter] = (),
    bands: Sequence[str] = (),
) -> Mock:
    """`rows` galaxies brighter than `limit`, in random order, over the area that holds as many.

    With `survey` or `filters` their spectra are those of stellar populations, and otherwise sketches seen
    through ugriz. The columns are id, field, each band's magnitude, with `noise` its error, and the truth.
    """
    filters = filters.split(",") if isinstance(filters, str) else filters
    bands = bands.split(",") if isinstance(bands, str) else bands
    chosen = filter_set(survey, filters, bands) if survey or filters else None
    if bands and not chosen:
        raise InputError("--bands goes with --survey or --filters: the plain mock always has u,g,r,i,z.")
    bands, selection = (tuple(chosen.curves), chosen.selection) if chosen else (BANDS, SELECTION_BAND)
    if limit is None:
        limit = chosen.limit if chosen else LIMIT
    if depths is None:
        depths = chosen.depths if chosen else DEPTHS
    depth = _depth_by_band(bands, depths) if noise else {}
    _check(rows, seed, limit, selection, depth)
    # Noise brings galaxies from beyond the limit into the sample.
    reach = limit + (8 * float(magnitude_error(limit, depth[selection])) if noise else 0)
    rng = np.random.default_rng(seed)
    lightcone = SyntheticLightcone(chosen, reach, rows, rng) if chosen else Lightcone(reach)
    mock, done, drawn = Mock(id=np.arange(rows)), 0, 0
    while done < rows and drawn < WHOLE_SKY * lightcone.density:
        galaxies = lightcone.draw(_BATCH, rng)
        measured = _observed(galaxies, selection, depth, rng)
        seen = np.flatnonzero(measured[selection].astype(np.float32) < limit)
        batch = _columns(
            galaxies.take(seen), bands, {name: v[seen] for name, v in measured.items()}, depth, rng
        )
        count = min(len(seen), rows - done)
        for name, values in batch.items():
            if name not in mock:
                mock[name] = np.empty(rows, np.float32 if values.dtype.kind == "f" else values.dtype)
            mock[name][done : done + count] = values[:count]
        done += count
        drawn += _BATCH if done < rows else int(seen[count - 1]) + 1
    if drawn >= WHOLE_SKY * lightcone.density:
        raise InputError(
            f"the whole sky has fewer than {rows:,} galaxies to {selection} = {limit:g}: ask for fewer."
        )
    mock.area = float(f"{drawn / lightcone.density:.6g}")
    mock.cards = {
        "MOCK": (f"galaxy-annotator {__version__}", "program that simulated the rows"),
        "SEED": (seed, "of the random numbers"),
        "AREA": (mock.area, f"[deg2] shared equally by {FIELDS} fields"),
        "MAGLIMIT": (float(limit), f"faintest observed {selection} magnitude"),
        "H0": (COSMOLOGY.h0, "[km/s/Mpc] Hubble constant"),
        "OMEGAM": (COSMOLOGY.omega_m, "matter density of a flat universe"),
        **lightcone.cards,
        **{f"DEPTH_{band.upper()}": (float(value), "5 sigma depth") for band, value in depth.items()},
    }
    mock.photometry = Photometry(bands=bands, mag_err="{band}_err" if noise else None)
    return mock


def _depth_by_band(bands: Sequence[str], depths: Sequence[float]) -> dict[str, float]:
    if len(depths) not in (1, len(bands)) or not all(15 <= depth <= 32 for depth in depths):
        raise InputError(
            f"--depths takes a 5 sigma depth from 15 to 32 for each of {','.join(bands)}, or one for all."
        )
    return dict(zip(bands, np.broadcast_to(depths, len(bands)).tolist(), strict=True))


def _check(rows: int, seed: int, limit: float, selection: str, depth: dict[str, float]) -> None:
    if not 1 <= rows <= MOST_ROWS:
        raise InputError(f"--rows must lie between 1 and {MOST_ROWS:,}.")
    if not 0 <= seed < 2**63:
        raise InputError("--seed must not be negative, and must fit in 63 bits.")
    if not 15 <= limit <= 27:
        raise InputError(f"--limit is the faintest {selection} magnitude, from 15 to 27.")
    if depth and limit > depth[selection]:
        raise InputError(
            f"--limit {limit:g} is fainter than the 5 sigma depth in {selection}: give deeper --depths."
        )


def _observed(
    galaxies: Galaxies | SyntheticGalaxies, band: str, depth: dict[str, float], rng: np.random.Generator
) -> dict[str, FloatArray]:
    true = galaxies.magnitude(band)
    if not depth:
        return {band: true}
    return dict(zip((band, f"{band}_err"), observe(true, depth[band], rng), strict=True))


def _columns(
    galaxies: Galaxies | SyntheticGalaxies,
    bands: Sequence[str],
    measured: dict[str, FloatArray],
    depth: dict[str, float],
    rng: np.random.Generator,
) -> dict[str, Array]:
    for band in bands:
        if band not in measured:
            measured = measured | _observed(galaxies, band, depth, rng)
    return {
        "field": rng.integers(1, FIELDS + 1, len(galaxies.z), dtype=np.int16),
        **{name: measured[name] for name in (*bands, *(f"{band}_err" for band in depth))},
        **galaxies.truth(),
    }
