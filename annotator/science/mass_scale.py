"""Converting stellar masses between initial mass functions and Hubble constants."""

import math
from collections.abc import Sequence
from dataclasses import replace

from annotator.errors import InputError
from annotator.formula.model import MassScale
from annotator.formula.quantity import MASS
from annotator.science.cosmology import check_cosmology

#: Added to log M to reach a Chabrier IMF (Furlong et al. 2015; Kennicutt from Kumar et al. 2025).
TO_CHABRIER = {"chabrier": 0.0, "kroupa": -0.040, "salpeter": -0.218, "kennicutt": 0.09}


#: Matter densities this close give masses within 0.01 dex of each other at z = 1.
SAME_OMEGA_M = 0.02


def check_imf(imf: str | None) -> None:
    if imf is not None and imf.lower() not in TO_CHABRIER:
        raise InputError(f"unknown IMF {imf!r}: choose from {', '.join(TO_CHABRIER)}.")


def common_scale(scales: Sequence[MassScale], *, imf: str | None, h0: float | None) -> MassScale:
    """The scale on which the masses of these formulas are all given: as asked for, or else the first's."""
    check_imf(imf)
    check_cosmology(h0)
    first = scales[0]
    for other in scales[1:]:
        # Masses from one source share their scale, whatever it is.
        is_same = other == first and first.source is not None
        if not is_same and not all(scale.imf and scale.h0 and scale.omega_m for scale in (first, other)):
            raise InputError(
                "the mass formulas may be on different scales, since an IMF or a cosmology is unknown: "
                "use one of them, or train each with --imf, --h0 and --omega-m."
            )
        if abs((first.omega_m or 0) - (other.omega_m or 0)) > SAME_OMEGA_M + 1e-9:
            raise InputError("the mass formulas assume different values of Omega_m: use one of them.")
    source = " and ".join(dict.fromkeys(scale.source for scale in scales if scale.source)) or None
    return replace(first, imf=imf.lower() if imf else first.imf, h0=h0 or first.h0, source=source)


def scale_shift(own: MassScale, wanted: MassScale) -> float:
    """What is added to log M to take it to another IMF and H0."""
    shift, imfs = 0.0, [(scale.imf or "").lower() for scale in (own, wanted)]
    if imfs[0] != imfs[1]:
        if not TO_CHABRIER.keys() >= set(imfs):
            raise InputError("the IMF of this formula's masses is unknown, so --imf cannot convert them.")
        shift += TO_CHABRIER[imfs[0]] - TO_CHABRIER[imfs[1]]
    if wanted.h0 is not None and own.h0 != wanted.h0:
        if own.h0 is None or own.h0 <= 0:
            raise InputError("the H0 of this formula's masses is unknown, so --h0 cannot convert them.")
        shift += MASS.h0_power * math.log10(wanted.h0 / own.h0)
    return round(shift, 6)
