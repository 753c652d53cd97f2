"""Converting stellar masses between initial mass functions and Hubble constants."""

import math
from dataclasses import replace

from annotator.errors import InputError
from annotator.formula.model import MassScale

#: Added to log M to reach a Chabrier IMF (Furlong et al. 2015; Kennicutt from Kumar et al. 2025).
TO_CHABRIER = {"chabrier": 0.0, "kroupa": -0.040, "salpeter": -0.218, "kennicutt": 0.09}


def convert_scale(scale: MassScale, *, imf: str | None, h0: float | None) -> tuple[float, MassScale]:
    """The shift in dex that takes masses to another IMF and H0, and the scale they then have."""
    shift = 0.0
    if imf is not None:
        imf, own = imf.lower(), (scale.imf or "").lower()
        if imf not in TO_CHABRIER:
            raise InputError(f"unknown IMF {imf!r}: choose from {', '.join(TO_CHABRIER)}.")
        if own not in TO_CHABRIER:
            raise InputError("the IMF of this formula's masses is unknown, so --imf cannot convert them.")
        shift += TO_CHABRIER[own] - TO_CHABRIER[imf]
    if h0 is not None:
        if not 20 <= h0 <= 200:
            raise InputError(f"--h0 {h0:g} is not a Hubble constant in km/s/Mpc, such as 70.")
        if scale.h0 is None or scale.h0 <= 0:
            raise InputError("the H0 of this formula's masses is unknown, so --h0 cannot convert them.")
        # Mass follows luminosity, which goes as the square of the distance.
        shift += 2 * math.log10(scale.h0 / h0)
    return round(shift, 6), replace(scale, imf=imf or scale.imf, h0=h0 or scale.h0)
