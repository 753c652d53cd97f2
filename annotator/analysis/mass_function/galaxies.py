"""Reading, block by block, the galaxies that count towards a mass function."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annotator.analysis.mass_function.vmax import Spectra, band_wavelengths
from annotator.arrays import Array, FloatArray
from annotator.catalogue.reading import Reader
from annotator.catalogue.tally import remaining
from annotator.errors import InputError
from annotator.formula.expression import Expr, apply
from annotator.formula.photometry import Photometry
from annotator.link.fitting import as_spelt
from annotator.link.linker import Linker
from annotator.link.magnitudes import measure, measure_total
from annotator.link.program import NO_VALUE, Flag
from annotator.options import Progress, no_progress
from annotator.science.targets import is_redshift, log_solar_masses
from annotator.tables.formats import TableChoice
from annotator.tables.inputs import Input, Test
from annotator.tables.provenance import Provenance
from annotator.tables.table import Table

MASS_COLUMN = "log_mstar"
NO_REDSHIFT = "lost: within the magnitude limits, but with no redshift"


@dataclass(frozen=True, kw_only=True)
class Survey(TableChoice):
    """What the user says of a catalogue: its selection and its columns."""

    #: In square degrees: with `field`, a mapping from each of that column's values to its area.
    area: float | Mapping[Any, float]
    selection_band: str
    faint_limit: float
    bright_limit: float | None = None
    photometry: Photometry = Photometry()  # noqa: RUF009 (it is frozen)
    mass: str = MASS_COLUMN
    unit: str = "log-msun"
    redshift: str | None = None
    redshift_err: str | None = None
    weight: str | None = None
    field: str | None = None
    k_correction: str | None = None
    wavelengths: Sequence[float] | None = None
    where: str | None = None

    @property
    def fields(self) -> list[str]:
        return list(map(str, self.area)) if isinstance(self.area, Mapping) else [""]


@dataclass(frozen=True)
class Galaxies:
    """Galaxies within the magnitude limits that have a redshift."""

    z: FloatArray
    #: Zero where the redshift is taken as exact.
    z_error: FloatArray
    magnitude: FloatArray
    log_mass: FloatArray
    weight: FloatArray
    field: Array
    flagged: Array
    #: False for a galaxy that is lost: it has no mass, weight or k-correction.
    usable: Array
    spectra: Spectra


def _stated(header: Mapping[str, object], mass: str, is_annotated: bool) -> dict[str, object]:
    """The cards that describe one mass column. A table that was annotated twice has a record for each."""
    if not is_annotated:
        return {name: header.get(name) for name in ("H0", "OMEGAM")}
    record = Provenance.read(header, mass)
    # Only a header that lists no columns at all is taken to describe this one.
    values = (
        record.values if record else header if "ANNCOLS" not in header and mass.lower() == MASS_COLUMN else {}
    )
    keywords = {"H0": "MSTARH0", "OMEGAM": "MSTAROM", "IMF": "MSTARIMF", "REDSHIFT": "MSTARZ"}
    return {name: values.get(key) for name, key in keywords.items()}


class Selection:
    """The galaxies of a table that a survey selects."""

    def __init__(self, table: Table, survey: Survey) -> None:
        self.table, self.reader = table, Reader(table)
        self.survey = survey = replace(survey, photometry=as_spelt(survey.photometry, self.reader.schema))
        #: What the header says of the masses: any of H0, OMEGAM, IMF and REDSHIFT.
        self.stated = _stated(table.meta, survey.mass, self.is_annotated)
        self._place = survey.photometry.index(survey.selection_band)
        self._bands = () if survey.k_correction else survey.photometry.bands
        if not survey.k_correction and len(self._bands) < 2:
            raise InputError(
                "the k-correction needs colours or a column: add --bands, or --k-correction COL."
            )
        self._wavelengths = band_wavelengths(self._bands, survey.wavelengths if self._bands else None)
        self.reader.add_columns(self._columns().items())
        self._add_magnitudes()
        self.reader.add("field", self._field(self.reader.linker))
        self.reader.select(survey.where, survey.photometry)

    @property
    def is_annotated(self) -> bool:
        return self.survey.mass.lower().endswith(MASS_COLUMN)

    @property
    def is_photometric(self) -> bool:
        """Whether the name of the redshift column says so."""
        return any(
            item.kind == "redshift" and "phot" in item.column.lower() for item in self.reader.program.inputs
        )

    def _columns(self) -> dict[str, str]:
        """The columns other than photometry, by kind. Those that `annotate` wrote need no naming."""
        survey, has = self.survey, self.reader.schema.has
        if not has(survey.mass) and survey.mass == MASS_COLUMN:
            raise InputError(
                f"{self.table.label} has no {MASS_COLUMN}: annotate it, or name a --mass column."
            )
        z_phot = (survey.mass[: -len(MASS_COLUMN)] if self.is_annotated else "") + "z_phot"
        redshift = survey.redshift or str(self.stated.get("REDSHIFT") or z_phot)
        if not survey.redshift and self.is_annotated and not any(self.stated.values()):
            raise InputError(
                f"{self.table.label} does not record which redshifts gave its masses: "
                f"name them, as in --redshift {z_phot}."
            )
        if not survey.redshift and not has(redshift):
            raise InputError(
                f"{self.table.label} has no column {redshift}: name the redshifts in --redshift."
            )
        columns = {"mass": survey.mass, "redshift": redshift, "redshift_err": survey.redshift_err}
        columns |= {"weight": survey.weight, "k-correction": survey.k_correction}
        if has(f"{survey.mass}_flag") and self.is_annotated:
            columns["flag"] = f"{survey.mass}_flag"
        if redshift.lower().endswith("z_phot"):
            if has(f"{redshift}_err"):
                columns["redshift_err"] = survey.redshift_err or f"{redshift}_err"
        elif "flag" in columns and has(z_phot) and has(f"{z_phot}_err"):
            columns |= {"z_phot": z_phot, "z_phot_err": f"{z_phot}_err"}
        return {kind: name for kind, name in columns.items() if name is not None}

    def _add_magnitudes(self) -> None:
        photometry, linker = self.survey.photometry, self.reader.linker
        band = photometry.bands[self._place]
        found = {name: measure(linker, photometry, name, None, errors=False) for name in self._bands}
        if (photometry.total_mag or photometry.total_flux) and photometry.total_band in (None, band):
            selection = measure_total(linker, photometry, band, None)
        else:
            selection = found.get(band) or measure(linker, photometry, band, None, errors=False)
        items = {f"mag_{name}": item for name, item in found.items()} | {"magnitude": selection}
        for name, item in items.items():
            self.reader.add(name, item.value, apply("and", item.present, item.detected))

    def _field(self, linker: Linker) -> Expr:
        """The place of a row's field among those listed, or -1."""
        if self.survey.field is None:
            return 0.0
        is_text = self.reader.schema.find(self.survey.field, "--field").kind == "text"
        try:
            values = [name if is_text else int(name) for name in self.survey.fields]
        except ValueError:
            raise InputError(
                f"column {self.survey.field} holds numbers: give --area like 1=12.5,2=20."
            ) from None
        place: Expr = -1.0
        for number, value in enumerate(values):
            inside = linker.read(Input(self.survey.field, test=Test("==", value)))
            place = linker.add("field_place", apply("select", inside, float(number), place))
        return place

    def blocks(
        self, h0: float, left_out: Counter[str], progress: Progress = no_progress
    ) -> Iterator[Galaxies]:
        """The galaxies that count. The other rows are counted in `left_out`."""
        return (self._block(columns, h0, left_out) for columns in self.reader.blocks(progress))

    def _block(self, columns: dict[str, FloatArray], h0: float, left_out: Counter[str]) -> Galaxies:
        survey, magnitude = self.survey, columns["magnitude"]
        flag = np.nan_to_num(columns.get("flag", np.zeros(len(magnitude)))).astype(np.int64)
        z, z_error = columns["redshift"], columns.get("redshift_err", np.zeros(len(magnitude)))
        if "z_phot" in columns:
            filled = (flag & Flag.USED_Z_PHOT.value > 0) & ~is_redshift(z)
            z, z_error = (
                np.where(filled, columns["z_phot"], z),
                np.where(filled, columns["z_phot_err"], z_error),
            )
        reasons = {
            "not a galaxy, or not selected": (columns["selected"] == 0) | (flag & Flag.UNSELECTED.value > 0),
            "in none of the fields": columns["field"] < 0,
            "with no selection magnitude": np.isnan(magnitude),
            "outside the magnitude limits": (magnitude > survey.faint_limit)
            | (magnitude < (survey.bright_limit or -99)),
            NO_REDSHIFT: ~is_redshift(z),
        }
        kept = remaining(reasons, left_out)
        columns = {name: values[kept] for name, values in columns.items()}
        z, flag = z[kept], flag[kept]
        log_mass = log_solar_masses(columns["mass"], survey.unit, h0, survey.mass)
        weight, spectra = columns.get("weight", np.ones(len(z))), self._spectra(columns, z)
        usable = np.isfinite(log_mass + weight + spectra.redness[0]) & (weight >= 0)
        return Galaxies(
            z,
            z_error[kept],
            columns["magnitude"],
            log_mass,
            weight,
            columns["field"].astype(np.intp),
            flag != 0,
            usable & (flag & NO_VALUE.value == 0),
            spectra,
        )

    def _spectra(self, columns: Mapping[str, FloatArray], z: FloatArray) -> Spectra:
        if (k := columns.get("k-correction")) is not None:
            return Spectra.from_k_correction(np.where(np.abs(k) < 9, k, np.nan), z)
        magnitudes = np.array([columns[f"mag_{band}"] for band in self._bands])
        return Spectra.from_colours(magnitudes, self._wavelengths, self._place)
