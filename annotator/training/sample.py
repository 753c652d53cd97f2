"""The rows of a table that a formula can learn from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from annotator.arrays import Array, FloatArray
from annotator.catalogue.reading import Reader
from annotator.errors import InputError
from annotator.formula.expression import LARGEST, apply, total
from annotator.formula.photometry import SDSS_SOFTENING, Photometry
from annotator.link.fitting import as_spelt
from annotator.link.linker import Linker
from annotator.link.magnitudes import Measurement, measure, measure_total
from annotator.science.magnitudes import FAINTEST, UNDETECTED
from annotator.science.targets import is_weight, placeholders, property_values
from annotator.tables.formats import TableChoice
from annotator.training.rounding import significant

FEWEST_ROWS = 50
#: In a fit, no row counts for more than so many average ones: the form would learn it by heart.
HEAVIEST = 3.0
#: So many galaxies, drawn at random, stand for the table that is to be matched.
CATALOGUE_ROWS = 100_000
#: A program has no NaN of its own, so it gives this for a missing magnitude.
_ABSENT = -LARGEST


@dataclass(frozen=True, kw_only=True)
class SampleOptions(TableChoice):
    """What to read of a training table."""

    target: str
    photometry: Photometry | None = None
    where: str | None = None
    reference: str | None = None
    asinh: bool = False
    weights: str | None = None
    #: A table of held-out rows, with the same columns.
    validation: Any = None
    #: A table, with the same photometry, to whose magnitudes and colours the rows are weighted.
    match: Any = None
    #: The uncertainty of the target: a number, or a column whose median is taken.
    target_err: float | str | None = None


@dataclass(frozen=True)
class Sample:
    """Usable rows. `columns` holds, for each band B, `mag_B` (dereddened; 99 if undetected) and, if there
    are errors, `err_B` (0 if unusable); `total`, if there is a total magnitude; and the columns asked for,
    under their kinds: `target`, `redshift`, `weight`. `match.matched` adds its weights.
    """

    columns: Mapping[str, FloatArray]
    #: The binding to the table that the rows came from.
    photometry: Photometry
    reference: str
    softening: Mapping[str, float]
    #: The exact names of the table's columns that were asked for, by kind.
    names: Mapping[str, str]
    columns_read: list[str]
    #: The number of rows left out, by reason.
    left_out: Mapping[str, int] = field(default_factory=dict)
    #: The rows of a table that the user gave for validation.
    validation: "Sample | None" = None
    #: Galaxies of the table that is to be matched, in random order. They have only photometry.
    catalogue: "Sample | None" = None
    #: The rows that lack one band, whose `mag_B` is NaN, once `parted` has set them aside.
    incomplete: "Sample | None" = None
    target_error: float = 0.0

    def __len__(self) -> int:
        return len(self.columns[f"mag_{self.reference}"])

    def __getitem__(self, name: str) -> FloatArray:
        return self.columns[name]

    @property
    def bands(self) -> tuple[str, ...]:
        return tuple(self.photometry.bands)

    @property
    def magnitudes(self) -> FloatArray:
        return np.column_stack([self[f"mag_{band}"] for band in self.bands])

    @property
    def given_weights(self) -> FloatArray:
        return self["weight"] / self["weight"].mean() if "weight" in self.columns else np.ones(len(self))

    @property
    def weights(self) -> FloatArray:
        """For fitting the value. Matching only adds weight, so that every galaxy is still fitted."""
        weights = self.given_weights + self.columns.get("smooth_match", 0.0)
        weights = np.minimum(weights, HEAVIEST) * self.columns.get("share", 1.0)
        return np.asarray(weights / weights.mean())

    @property
    def error_weights(self) -> FloatArray:
        """For fitting the error. A galaxy that stands for many says no more about its own error."""
        return np.minimum(self.given_weights, 1)

    @property
    def own_photometry(self) -> Photometry:
        """The binding to `columns`."""
        return Photometry(
            bands=self.bands,
            mag="mag_{band}",
            mag_err="err_{band}" if self.photometry.has_errors else None,
            total_mag="total" if "total" in self.columns else None,
            whole=True,
        )

    def take(self, rows: Array) -> "Sample":
        return replace(self, columns={name: values[rows] for name, values in self.columns.items()})

    def thinned(self, most: int) -> "Sample":
        return self.take(np.arange(0, len(self), (len(self) - 1) // most + 1))

    def joined(self, *others: "Sample") -> "Sample":
        """A weight that only some of the samples have is 1 in the rest."""
        parts = self, *others
        columns = {
            name: np.concatenate([part.columns.get(name, np.ones(len(part))) for part in parts])
            for name in dict.fromkeys(name for part in parts for name in part.columns)
        }
        return self.changed(**columns)

    def parted(self) -> "Sample":
        """The complete rows, with the others as `incomplete`."""
        if not (lacking := np.isnan(self.magnitudes.sum(1))).any():
            return self
        self.keeping(~lacking, "a band is missing").checked()
        return replace(self.take(~lacking), incomplete=self.take(lacking))

    def with_validation(self, change: Callable[["Sample"], "Sample"]) -> "Sample":
        """Make the same change to these rows and to the validation rows."""
        changed = change(self)
        try:
            return (
                changed if self.validation is None else replace(changed, validation=change(self.validation))
            )
        except InputError as error:
            raise InputError(f"--validation: {error}") from error

    def changed(self, **columns: FloatArray) -> "Sample":
        return replace(self, columns={**self.columns, **columns})

    def keeping(self, good: Array, reason: str) -> "Sample":
        """The good rows, with the others counted under the reason."""
        if good.all():
            return self
        return replace(self.take(good), left_out={**self.left_out, reason: int(np.count_nonzero(~good))})

    def with_known_target(self, known: Array, reason: str) -> "Sample":
        """The rows whose target is known, and is not a catalogue's own sentinel either."""
        return self.keeping(known & ~placeholders(self["target"]), reason).checked()

    def checked(self) -> "Sample":
        if len(self) < FEWEST_ROWS:
            reasons = "".join(f"; {count:,} left out: {reason}" for reason, count in self.left_out.items())
            raise InputError(f"training needs {FEWEST_ROWS} usable rows and has {len(self)}{reasons}.")
        if (worth := len(self) / np.mean(self.given_weights**2)) < FEWEST_ROWS / 2:
            raise InputError(f"--weights are so unequal that the rows count as {worth:.0f}: cap the largest.")
        return self


def read_sample(
    source: Any, options: SampleOptions, redshift: str | None = None, *, incomplete: bool = False
) -> Sample:
    """The rows with usable photometry, and with `incomplete` those that lack one band but the reference.

    The values of the target and the redshift are not checked.
    """
    wanted = {"target": options.target, "redshift": redshift, "weight": options.weights}
    column = options.target_err if isinstance(options.target_err, str) else None
    sample = _read_rows(source, options, {**wanted, "target error": column}, gaps=int(incomplete))
    columns = dict(sample.columns)
    size = _target_error(columns.pop("target error", None), options.target_err)
    sample = replace(sample, columns=columns, target_error=size)
    if options.match is not None:
        # A cut on the training table, such as on the quality of its spectra, is not one on the catalogue.
        own = replace(options, photometry=sample.photometry.without_errors(), where=None)
        try:
            sample = replace(sample, catalogue=_read_rows(options.match, own, {}, _drawn))
        except InputError as error:
            raise InputError(f"--match: {error}") from error
    if options.validation is None:
        return sample
    rows = _read_rows(options.validation, replace(options, photometry=sample.photometry), wanted)
    if rows.columns.keys() != sample.columns.keys():
        raise InputError("the --validation table lacks the bands' errors, which the training table has.")
    return replace(sample, validation=rows)


def _target_error(column: FloatArray | None, given: float | str | None) -> float:
    if column is not None:
        known = column[(property_values(column, str(given)) > 0) & ~placeholders(column)]
        if not len(known):
            raise InputError(f"--target-err: column {given} has no positive number.")
        return significant(np.median(known), 3)
    if not 0 <= (size := float(given or 0)) < LARGEST:
        raise InputError(f"--target-err is {given}: give a column, or a number that is not negative.")
    return size


def _drawn(reader: Reader) -> dict[str, FloatArray]:
    """Random galaxies of a table that may not fit in memory."""
    rng, kept = np.random.default_rng(0), dict[str, FloatArray]()
    for block in reader.blocks():
        block["lot"] = rng.random(len(block["selected"])) - block["selected"] * (block["gaps"] == 0)
        kept = {name: np.concatenate([kept.get(name, []), values]) for name, values in block.items()}
        first = kept["lot"].argsort()[:CATALOGUE_ROWS]
        kept = {name: values[first] for name, values in kept.items()}
    if not kept:
        raise InputError(f"{reader.table.label} has no rows.")
    return kept


def _read_rows(
    source: Any,
    options: SampleOptions,
    wanted: Mapping[str, str | None],
    read: Callable[[Reader], dict[str, FloatArray]] = Reader.whole,
    gaps: int = 0,
) -> Sample:
    photometry = options.photometry
    if photometry is None or len(photometry.bands) < 2:
        raise InputError("training needs two or more bands: give --bands, blue to red, or --survey.")
    if photometry.rename:
        raise InputError("--band renames a formula's bands; for training, name them in --bands.")
    reference, softening = _reference(photometry, options.reference), _softening(photometry, options.asinh)

    def define(reader: Reader) -> None:
        usable = as_spelt(photometry, reader.schema)
        _add_bands(reader, usable, reference, softening)
        reader.select(options.where, usable)
        reader.add_columns(wanted.items())

    reader = Reader.open(source, options, define)
    columns, program = read(reader), reader.program
    selected, complete = columns.pop("selected") > 0, columns.pop("gaps") <= gaps
    for name in (f"mag_{band}" for band in photometry.bands):
        columns[name] = np.where(columns[name] == _ABSENT, np.nan, columns[name])
    found = {item.kind: item.label for item in program.inputs if item.kind in wanted}
    sample = Sample(
        columns, reader.photometry or photometry, reference, softening, found, program.columns_read
    )
    sample = sample.keeping(selected, "not a galaxy, or not selected")
    sample = _without_placeholders(sample.keeping(complete[selected], "a band is missing"))
    if "weight" in columns:
        sample = sample.keeping(is_weight(sample["weight"]), "the weight is not a positive number")
    brightness = np.maximum(sample[f"mag_{reference}"], sample.columns.get("total", 0.0))
    return sample.keeping(brightness < FAINTEST, f"undetected in the reference band {reference}")


def _without_placeholders(sample: Sample) -> Sample:
    """A catalogue's own sentinel is a non-detection if it is faint, as 30 is, and else a missing band."""
    marked = np.zeros(len(sample), bool)
    for name in (f"mag_{band}" for band in sample.bands):
        values = sample[name]
        if (own := placeholders(values)).any():
            faint = own & (values > np.nanmedian(values[~own]))
            sample, marked = (
                sample.changed(**{name: np.where(faint, UNDETECTED, values)}),
                marked | own & ~faint,
            )
    return sample.keeping(~marked, "a magnitude is a sentinel")


def _reference(photometry: Photometry, given: str | None) -> str:
    bands = photometry.bands
    if given is not None and given not in bands:
        raise InputError(f"--reference {given} is not among the bands {','.join(bands)}.")
    return given or next((band for band in ("i", "r") if band in bands), bands[len(bands) // 2])


def _softening(photometry: Photometry, asinh: bool) -> dict[str, float]:
    if photometry.softening and not photometry.flux:
        return {band: photometry.number("softening", band) for band in photometry.bands}
    if asinh and not all(band.lower() in SDSS_SOFTENING for band in photometry.bands):
        raise InputError("--asinh means SDSS's magnitudes, so the bands must be among u, g, r, i and z.")
    return {band: SDSS_SOFTENING[band.lower()] for band in photometry.bands if asinh}


def _measure(linker: Linker, photometry: Photometry, band: str, softening: float | None) -> Measurement:
    try:
        return measure(linker, photometry, band, softening, errors=True)
    except InputError as error:
        if photometry.survey:
            raise InputError(f"{error} Choose among the survey's bands with --bands.") from error
        raise


def _add_bands(
    reader: Reader, photometry: Photometry, reference: str, softening: Mapping[str, float]
) -> None:
    linker = reader.linker
    found = {band: _measure(linker, photometry, band, softening.get(band)) for band in photometry.bands}
    for band, item in found.items():
        magnitude = apply("select", item.detected, item.value, UNDETECTED)
        reader.add(f"mag_{band}", apply("select", item.present, magnitude, _ABSENT))
        if photometry.has_errors:
            reader.add(f"err_{band}", apply("select", item.error_known, item.error, 0.0))
    present = [found[reference].present]
    if (photometry.total_mag or photometry.total_flux) and not photometry.scale_to_total:
        band = photometry.bands[photometry.index(photometry.total_band or reference)]
        whole = measure_total(linker, photometry, band, softening.get(band))
        light = apply("+", found[reference].value, apply("-", whole.value, found[band].value))
        reader.add(
            "total", apply("select", apply("and", whole.detected, found[band].detected), light, UNDETECTED)
        )
        present += [whole.present, found[band].present]
    gaps = total([apply("select", item.present, 0.0, 1.0) for item in found.values()])
    reader.add("gaps", apply("select", apply("and", *present), gaps, 2.0))
