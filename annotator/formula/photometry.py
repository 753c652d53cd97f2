"""Where a table keeps its bands."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from annotator.errors import InputError
from annotator.options import Options, option

MAX_BANDS = 40
#: The softening of SDSS's asinh magnitudes, in units of the flux at magnitude zero.
SDSS_SOFTENING = {"u": 1.4e-10, "g": 0.9e-10, "r": 1.2e-10, "i": 1.8e-10, "z": 7.4e-10}
ERROR_PATTERNS = ("mag_err", "flux_err", "flux_ivar")
PATTERNS = ("mag", "flux", *ERROR_PATTERNS, "extinction", "transmission")
#: The parts of a binding, each with its fields when it is absent. An option replaces its own part whole.
PARTS: dict[str, dict[str, Any]] = {
    "errors": dict.fromkeys(ERROR_PATTERNS),
    "extinction": {
        **dict.fromkeys(["extinction", "transmission", "ebv"]),
        "ebv_coefficients": (),
        "dereddened": False,
    },
    "total light": {
        **dict.fromkeys(["total_mag", "total_flux", "total_band", "total_extinction"]),
        "scale_to_total": False,
    },
}
_NUMBERS = ("ebv_coefficients", "softening")
_RIVALS = (
    ("mag", "flux"),
    ERROR_PATTERNS,
    ("extinction", "transmission", "ebv"),
    ("total_mag", "total_flux"),
)


def _marker(value: Any) -> str:
    try:
        return repr(float(value))
    except (TypeError, ValueError):
        raise InputError("--undetected takes nan or a number.") from None


def check_bands(bands: Sequence[str]) -> None:
    for band in bands:
        if not re.fullmatch(r"[A-Za-z0-9_]{1,24}", band):
            raise InputError(
                f"{band!r} cannot name a band: use letters, digits and _, and list the columns in --mag."
            )
    if len(set(bands)) < len(bands):
        raise InputError(f"a band is named twice in {','.join(bands)}.")
    if len(bands) > MAX_BANDS:
        raise InputError(f"there are {len(bands)} bands; the limit is {MAX_BANDS}.")


@dataclass(frozen=True, kw_only=True)
class Photometry(Options):
    """The columns that hold each band, and how to turn them into dereddened magnitudes.

    A pattern is a column name with `{band}`, `{BAND}` (in capitals) or `{index}` (the band's place in
    `bands`, from 0) in it, or a comma-separated list with one column for each band.
    `NAME[2]` is an element of a vector column.
    """

    bands: Sequence[str] = ()
    mag: str | None = None
    mag_err: str | None = None
    flux: str | None = None
    flux_err: str | None = None
    flux_ivar: str | None = None
    zeropoint: float | None = None
    extinction: str | None = None
    transmission: str | None = None
    ebv: str | None = None
    ebv_coefficients: Sequence[float] = ()
    #: The total light in `total_band`, or else in the formula's reference band.
    total_mag: str | None = None
    total_flux: str | None = None
    total_band: str | None = None
    #: A formula's name for a band, mapped to this table's.
    rename: Mapping[str, str] = field(default_factory=dict)
    #: The columns are already corrected for Galactic extinction.
    dereddened: bool = False
    #: What the table writes for a non-detection, besides the usual values: "nan", or a number.
    undetected: str | None = None
    #: For each band in Vega magnitudes, what is added to give AB.
    vega: Mapping[str, float] = field(default_factory=dict)
    #: Take nothing from the bindings that a formula has stored.
    whole: bool = field(default=False, compare=False)
    #: An optional band of the formula that the table lacks altogether.
    absent: str | None = None
    #: For a column in a unit of its own, the factor that gives magnitudes or the unit of `zeropoint`.
    factors: Mapping[str, float] = field(default_factory=dict)

    # The rest describes a survey's preset.
    survey: str | None = None
    #: The filter set: a formula trained on one is refused on another.
    filters: str | None = None
    aperture: str | None = None
    #: The extinction still to remove from the total light, where the bands are dereddened already.
    total_extinction: str | None = None
    #: Every band is scaled by the ratio of total to aperture light, which keeps the colours.
    scale_to_total: bool = False
    #: The preset for a table that lacks this one's columns of light.
    otherwise: str | None = None
    #: For asinh magnitudes, each band's softening.
    softening: Sequence[float] = ()
    #: A condition on `{band}` that holds where the band was observed.
    observed: str | None = None
    #: A condition that holds for galaxies.
    galaxies: str | None = None

    def __post_init__(self) -> None:
        for name in PATTERNS:
            if isinstance(columns := getattr(self, name), list | tuple):
                object.__setattr__(self, name, ",".join(map(str, columns)))
        if self.undetected is not None:
            object.__setattr__(self, "undetected", _marker(self.undetected))
        super().__post_init__()
        object.__setattr__(self, "bands", tuple(band.strip() for band in self.bands))
        for name in _NUMBERS:
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        check_bands(self.bands)
        self._check_options()

    def _check_options(self) -> None:
        for rivals in _RIVALS:
            if len(given := [option(name) for name in rivals if getattr(self, name) is not None]) > 1:
                raise InputError(f"{' and '.join(given)} cannot be used together: give one.")
        if self.flux is None and (self.flux_err or self.flux_ivar):
            raise InputError("--flux-err and --flux-ivar go with --flux; magnitudes take --mag-err.")
        if self.flux and self.mag_err:
            raise InputError("--mag-err goes with magnitudes; fluxes take --flux-err or --flux-ivar.")
        if not all(isinstance(offset, Real) and abs(float(offset)) < 10 for offset in self.vega.values()):
            raise InputError("--vega takes each band's offset to AB, of less than 10 magnitudes.")
        if self.zeropoint is not None and not (self.flux or self.total_flux):
            raise InputError("--zeropoint goes with fluxes: name their columns with --flux.")
        if self.zeropoint is not None and not abs(self.zeropoint) < 100:
            raise InputError(f"--zeropoint {self.zeropoint} is not the magnitude of a unit flux.")
        if bool(self.ebv) != bool(self.ebv_coefficients):
            raise InputError("--ebv and --ebv-coefficients go together.")
        if not all(0 <= value < 100 for value in self.ebv_coefficients):
            raise InputError("--ebv-coefficients must be numbers from 0 to 100.")
        if not all(1e-20 < value < math.inf for value in self.softening):
            raise InputError("the softening of asinh magnitudes must be positive.")

    @property
    def has_errors(self) -> bool:
        return any(getattr(self, name) for name in ERROR_PATTERNS)

    @property
    def removes_extinction(self) -> bool:
        return self.dereddened or bool(self.extinction or self.transmission or self.ebv)

    @property
    def light(self) -> str:
        """The name of the pattern that gives the bands."""
        return "flux" if self.flux else "mag"

    def has(self, part: str) -> bool:
        return any(getattr(self, name) for name in PARTS[part])

    def columns(self, part: str, bands: Sequence[str]) -> list[str]:
        """The columns that "light", or one of PARTS, reads for these bands."""
        kinds = [self.light] if part == "light" else [name for name in PARTS[part] if getattr(self, name)]
        found = [self.column(kind, band) for kind in kinds if kind in PATTERNS for band in bands]
        single = [kind for kind in kinds if kind in ("ebv", "total_mag", "total_flux")]
        return found + [self.column(kind, self.scaling_band(bands)) for kind in single]

    def scaling_band(self, bands: Sequence[str] = ()) -> str:
        """The band of the total light if the table has it, or else the middle one."""
        bands = bands or self.bands
        return (
            self.total_band if self.total_band and self.total_band in self.bands else bands[len(bands) // 2]
        )

    def offset(self, band: str) -> float:
        """What takes a band to the AB system."""
        own = self.bands[self.index(band)]
        others = (offset for name, offset in self.vega.items() if name.lower() == own.lower())
        return float(self.vega.get(own, next(others, 0.0)))

    @property
    def is_positional(self) -> bool:
        """Whether the order of `bands` matters."""
        patterns = [getattr(self, name) or "" for name in PATTERNS]
        return bool(self.ebv) or any("," in text or "{index}" in text for text in patterns)

    def without_errors(self) -> "Photometry":
        return replace(self, **PARTS["errors"], whole=True)

    def with_bands(self, bands: Sequence[str]) -> "Photometry":
        """The same photometry for some of its bands."""
        patterns = {
            name: ",".join(self.column(name, band) for band in bands)
            for name in PATTERNS
            if "," in (pattern := getattr(self, name) or "") or "{index}" in pattern
        }
        numbers = {
            name: [self.number(name, band) for band in bands] for name in _NUMBERS if getattr(self, name)
        }
        changes: dict[str, Any] = patterns | numbers
        own = [self.bands[self.index(band)] for band in bands]
        if self.scale_to_total and self.total_band not in own:
            changes["total_band"] = own[len(own) // 2]
        return replace(self, bands=own, **changes)

    def index(self, band: str) -> int:
        """The place in `bands` of a formula's band."""
        wanted = self.rename.get(band, band)
        matches = [name for name in self.bands if name == wanted]
        matches = matches or [name for name in self.bands if name.lower() == wanted.lower()]
        if len(matches) != 1:
            raise InputError(
                f"the formula needs band {wanted}, and the bands are {','.join(self.bands)}: "
                f"add it to --bands, or name its stand-in with --band {band}=BAND."
            )
        return self.bands.index(matches[0])

    def expand(self, pattern: str, band: str) -> str:
        index = self.index(band)
        name = self.bands[index]
        return pattern.replace("{band}", name).replace("{BAND}", name.upper()).replace("{index}", str(index))

    def column(self, name: str, band: str) -> str:
        """The column that the pattern of this name gives for a band."""
        pattern = getattr(self, name) or "{band}"
        if "," in pattern:
            pattern = pattern.split(",")[self._place(name, pattern.count(",") + 1, band)]
        return self.expand(pattern.strip(), band)

    def number(self, name: str, band: str) -> float:
        values = getattr(self, name)
        return float(values[self._place(name, len(values), band)])

    def _place(self, name: str, count: int, band: str) -> int:
        if count != len(self.bands):
            raise InputError(f"{option(name)} lists {count} items for the bands {','.join(self.bands)}.")
        return self.index(band)
