"""What a formula estimates. Redshift, stellar mass and users' properties differ only in these facts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from annotator.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Quantity:
    #: What steps, files and messages call it.
    name: str
    #: The name of its column, and the stem of the names of its other columns.
    column: str
    #: The stem of the names of its steps in a program.
    label: str
    description: str
    #: For a heading.
    title: str
    #: In LaTeX's mathematics: the estimate, its error, and the quantity itself as a figure's axis names it.
    symbol: str
    error_symbol: str
    axis: str
    #: A residual beyond this is an outlier.
    outlier: float
    #: The unit of its errors, if it has one.
    unit: str = ""
    #: The names of the quantities that are inputs of its formulas.
    needs: tuple[str, ...] = ()
    #: Residuals are divided by 1 + the true value.
    relative: bool = False
    #: It is the logarithm of something that goes as H0 to this power, so its formulas state their scale.
    h0_power: int = 0
    #: Its change for each magnitude of luminosity at fixed colours, where that is known beforehand.
    per_magnitude: float = 0.0
    #: The first letter of the header keywords that name its formulas.
    letter: str = "P"


REDSHIFT = Quantity(
    name="redshift",
    column="z_phot",
    label="z",
    description="photometric redshift",
    title="Photometric redshift",
    symbol=r"z_{\mathrm{phot}}",
    error_symbol=r"\Delta z",
    axis="z",
    outlier=0.15,
    relative=True,
    letter="Z",
)
MASS = Quantity(
    name="mass",
    column="log_mstar",
    label="mass",
    description="log10 of the stellar mass in solar masses",
    title="Stellar mass",
    symbol=r"\mathcal{M}",
    error_symbol=r"\Delta\mathcal{M}",
    axis=r"\log_{10}(M_\star/\mathrm{M}_\odot)",
    outlier=0.3,
    unit="dex",
    needs=(REDSHIFT.name,),
    h0_power=-2,
    per_magnitude=-0.4,
    letter="M",
)
STANDARD = {quantity.name: quantity for quantity in (REDSHIFT, MASS)}


@dataclass(frozen=True)
class Property:
    """What a formula file says of a quantity of the user's own."""

    name: str
    outlier: float
    needs: Sequence[str] = ()

    @property
    def quantity(self) -> Quantity:
        taken = [word for known in STANDARD.values() for word in (known.name, known.column)]
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,23}", self.name) or self.name.lower() in taken:
            raise InputError(
                f"{self.name[:40]!r} cannot name a property: use a letter, then up to 23 letters, digits "
                f"or _, and none of {', '.join(taken)}."
            )
        symbol = r"\mathrm{" + self.name.replace("_", r"\_") + "}"
        return Quantity(
            name=self.name,
            column=self.name,
            label=self.name,
            description=f"estimate of {self.name}",
            title=self.name,
            symbol=symbol,
            error_symbol=rf"\Delta{symbol}",
            axis=symbol,
            outlier=self.outlier,
            needs=tuple(self.needs),
        )
