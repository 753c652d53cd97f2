"""The rows of a table that a formula can learn from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from annotator.catalogue.binding import choose_table, usable_errors
from annotator.catalogue.columns import Schema
from annotator.catalogue.formats import open_tables
from annotator.catalogue.plausibility import check_magnitudes
from annotator.catalogue.table import Table
from annotator.errors import InputError
from annotator.formula.condition import condition
from annotator.formula.estimate import galaxy_cut
from annotator.formula.expression import LARGEST, Expr, apply
from annotator.formula.inputs import Input, Linker
from annotator.formula.magnitudes import Measurement, measure, measure_total
from annotator.formula.numpy_kernel import Array, FloatArray, run_exactly
from annotator.formula.photometry import SDSS_SOFTENING, Photometry
from annotator.formula.program import Output, Program

FEWEST_ROWS = 50
#: Beyond this a "redshift" is a sentinel such as 99, or another quantity.
HIGHEST_REDSHIFT = 9.0
UNDETECTED = 99.0


@dataclass(frozen=True)
class Sample:
    """Usable rows. `columns` holds, for each band B, `mag_B` (dereddened; 99 if undetected) and, if there
    are errors, `err_B` (0 if unusable); `total`, if there is a total magnitude; and the columns asked for,
    under their kinds: `target`, `redshift`, `weight`.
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

    def __len__(self) -> int:
        return len(self.columns["target"])

    def __getitem__(self, name: str) -> FloatArray:
        return self.columns[name]

    @property
    def bands(self) -> tuple[str, ...]:
        return tuple(self.photometry.bands)

    @property
    def weights(self) -> FloatArray:
        return self["weight"] / self["weight"].mean() if "weight" in self.columns else np.ones(len(self))

    @property
    def own_photometry(self) -> Photometry:
        """The binding to `columns`."""
        return Photometry(
            bands=self.bands,
            mag="mag_{band}",
            mag_err="err_{band}" if self.photometry.has_errors else None,
            total_mag="total" if "total" in self.columns else None,
        )

    def take(self, rows: Array) -> "Sample":
        return replace(self, columns={name: values[rows] for name, values in self.columns.items()})

    def thinned(self, most: int) -> "Sample":
        return self.take(np.arange(0, len(self), (len(self) - 1) // most + 1))

    def joined(self, other: "Sample") -> "Sample":
        return self.changed(**{name: np.concatenate([self[name], other[name]]) for name in self.columns})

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

    def checked(self) -> "Sample":
        if len(self) < FEWEST_ROWS:
            reasons = "".join(f"; {count:,} left out: {reason}" for reason, count in self.left_out.items())
            raise InputError(f"training needs {FEWEST_ROWS} usable rows and has {len(self)}{reasons}.")
        if (worth := len(self) / np.mean(self.weights**2)) < FEWEST_ROWS / 2:
            raise InputError(f"--weights are so unequal that the rows count as {worth:.0f}: cap the largest.")
        return self


def is_redshift(values: FloatArray) -> Array:
    return (values > 0) & (values < HIGHEST_REDSHIFT)


def read_sample(
    source: Any,
    photometry: Photometry | None,
    wanted: Mapping[str, str | None],
    *,
    weights: str | None = None,
    validation: Any = None,
    **options: Any,
) -> Sample:
    """The rows with usable photometry. `wanted` names further columns by kind; their values are unchecked."""
    wanted = {**wanted, "weight": weights}
    sample = _read_rows(source, photometry, wanted, **options)
    if validation is None:
        return sample
    rows = _read_rows(validation, sample.photometry, wanted, **options)
    if rows.columns.keys() != sample.columns.keys():
        raise InputError("the --validation table lacks the bands' errors, which the training table has.")
    return replace(sample, validation=rows)


def _read_rows(
    source: Any,
    photometry: Photometry | None,
    wanted: Mapping[str, str | None],
    *,
    reference: str | None = None,
    asinh: bool = False,
    where: str | None = None,
    hdu: int | str | None = None,
    names: list[str] | None = None,
) -> Sample:
    if photometry is None or len(photometry.bands) < 2:
        raise InputError("training needs two or more bands: give --bands, blue to red, or --survey.")
    if photometry.rename:
        raise InputError("--band renames a formula's bands; for training, name them in --bands.")
    reference = _reference(photometry, reference)
    softening = _softening(photometry, asinh)
    extra = [Input(column, kind=kind) for kind, column in wanted.items() if column is not None]
    table, program = choose_table(
        open_tables(source, hdu=hdu, names=names),
        lambda table: _program(table, photometry, reference, softening, where, extra),
    )
    blocks = list(table.blocks(program.inputs)) or [[np.empty(0)] * len(program.inputs)]
    inputs = [np.concatenate(parts) for parts in zip(*blocks, strict=True)]
    columns = run_exactly(program, inputs)
    selected, complete = columns.pop("selected") > 0, columns.pop("complete") > 0
    rows = np.flatnonzero(selected)[:: len(selected) // 5000 + 1]
    thinned = {item: values[rows].astype(float) for item, values in zip(program.inputs, inputs, strict=True)}
    check_magnitudes(table.label, thinned, photometry, photometry.bands, {})
    found = {item.kind: item.label for item in program.inputs if item.kind in wanted}
    sample = Sample(columns, program.photometry[0], reference, softening, found, program.columns_read)
    sample = sample.keeping(selected, "not a galaxy, or not selected")
    sample = sample.keeping(complete[selected], "a band is missing")
    if "weight" in columns:
        usable = (sample["weight"] > 0) & (sample["weight"] < LARGEST)
        sample = sample.keeping(usable, "the weight is not a positive number")
    brightness = np.maximum(sample[f"mag_{reference}"], sample.columns.get("total", 0.0))
    return sample.keeping(brightness < 35, f"undetected in the reference band {reference}")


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


def _program(
    table: Table,
    photometry: Photometry,
    reference: str,
    softening: Mapping[str, float],
    where: str | None,
    extra: list[Input],
) -> Program:
    schema = Schema(table)
    photometry = usable_errors(photometry, photometry.bands, schema) if photometry.survey else photometry
    linker = Linker(schema.resolve)
    found = {band: _measure(linker, photometry, band, softening.get(band)) for band in photometry.bands}
    values: dict[str, Expr] = {}
    for band, item in found.items():
        values[f"mag_{band}"] = apply("select", item.detected, item.value, UNDETECTED)
        if photometry.has_errors:
            values[f"err_{band}"] = apply("select", item.error_known, item.error, 0.0)
    present = [item.present for item in found.values()]
    if photometry.total_mag or photometry.total_flux:
        band = photometry.bands[photometry.index(photometry.total_band or reference)]
        whole = measure_total(linker, photometry, band, softening.get(band))
        total = apply("+", found[reference].value, apply("-", whole.value, found[band].value))
        values["total"] = apply(
            "select", apply("and", whole.detected, found[band].detected), total, UNDETECTED
        )
        present.append(whole.present)
    cuts = [galaxy_cut(linker, photometry), True if where is None else condition(linker, where)]
    values["selected"] = apply("select", apply("and", *cuts), 1.0, 0.0)
    values["complete"] = apply("select", apply("and", *present), 1.0, 0.0)
    values |= {item.kind: linker.read(item) for item in extra}
    outputs = tuple(Output(name, value) for name, value in values.items())
    return Program(linker.inputs, tuple(linker.steps), (), photometry=(photometry,)).giving(outputs)
