"""The options that all training shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from annotator.errors import InputError
from annotator.formula.file import FormulaSource
from annotator.formula.model import Formula
from annotator.options import Progress, no_progress, option
from annotator.training.noise import Noise, noise_record
from annotator.training.sample import SampleOptions
from annotator.training.short import DEFAULT_SIZE, LARGEST_SIZE, SMALLEST_SIZE

#: Within fewer coefficients than this, a blend does better than a mixture.
ROOM_FOR_MIXTURE = 500
#: An adapted formula keeps its form, and is cross-validated on the table's own rows.
_NOT_WITH_START = (
    *("terms", "degree", "max_coefficients", "compact", "short", "method", "error_features"),
    *("magnitudes", "colour", "split", "redshift_split", "validation", "match"),
)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(SampleOptions):
    form: Literal["auto", "mixture", "polynomial", "blend", "linear"] = "auto"
    terms: int | None = None
    degree: int | None = None
    max_coefficients: int | None = None
    compact: bool = False
    #: The most coefficients of a value that is meant for print. True is the command's default.
    short: int | None = None
    #: A formula to adapt to the table's photometry, or its file or built-in name.
    start_from: FormulaSource | None = None
    noise: Noise | None = None
    seed: int = 0
    name: str | None = None
    #: Told of each round of work: a fit, a generation, or some steps of a long descent.
    progress: Progress = no_progress

    def __post_init__(self) -> None:
        if isinstance(self.short, bool):
            object.__setattr__(self, "short", DEFAULT_SIZE if self.short else None)
        super().__post_init__()
        if self.short is not None and not SMALLEST_SIZE <= self.short <= LARGEST_SIZE:
            raise InputError(
                f"--short takes {SMALLEST_SIZE} to {LARGEST_SIZE} coefficients, not {self.short}."
            )
        if self.short and self.form == "mixture":
            raise InputError("a mixture is too long for --short: leave out one of the two.")
        if self.start_from is not None:
            for name in _NOT_WITH_START:
                if not any(getattr(self, name, None) is default for default in (None, False)):
                    raise InputError(
                        f"--start-from does not go with {option(name)}: leave out one of the two."
                    )
            if self.form != "auto":
                raise InputError("--start-from keeps the form of its formula: leave out --form.")

    @property
    def tries_mixture(self) -> bool:
        """If so, the formula can also do without one band."""
        if self.form != "auto":
            return self.form == "mixture"
        roomy = self.max_coefficients is None or self.max_coefficients >= ROOM_FOR_MIXTURE
        return roomy and not (self.compact or self.short) and self.terms is None and self.degree is None

    def generator(self) -> np.random.Generator:
        if self.seed < 0:
            raise InputError("--seed must not be negative.")
        return np.random.default_rng(self.seed)

    def finished(self, formula: Formula, **record: Any) -> Formula:
        """The formula with its name, and these entries and the options' in its summary of training."""
        training = {**formula.training, **record, **noise_record(self.noise), "seed": self.seed}
        return replace(formula, name=self.name or formula.quantity.name, training=training)


@dataclass(frozen=True, kw_only=True)
class RestFrameOptions(TrainOptions):
    """For a quantity that is learned at a known redshift."""

    redshift: str | None = None
    #: The inputs of the linear form, and its line between red and blue.
    magnitudes: Sequence[str] | None = None
    colour: Sequence[str] | None = None
    split: Sequence[float] | None = None
    redshift_split: float | None = None

    @property
    def tries_mixture(self) -> bool:
        own = self.magnitudes or self.colour or self.split is not None or self.redshift_split is not None
        return self.form == "mixture" if own else super().tries_mixture
