"""Reading, block by block, the galaxies that count towards a mass function."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from annotator.analysis.vmax import Spectra, band_wavelengths
from annotator.catalogue.columns import Schema
from annotator.catalogue.plausibility import check_magnitudes
from annotator.catalogue.table import Table
from annotator.errors import InputError
from annotator.formula.condition import condition
from annotator.formula.estimate import galaxy_cut
from annotator.formula.expression import Expr, apply
from annotator.formula.inputs import Input, Linker, Test
from annotator.formula.magnitudes import measure, measure_total
from annotator.formula.numpy_kernel import Array, FloatArray, run_exactly
from annotator.formula.photometry import Photometry
from annotator.formula.program import NO_VALUE, Flag, Output, Program
from annotator.training.sample import is_redshift
from annotator.training.units import log_solar_masses

MASS_COLUMN = "log_mstar"
NO_REDSHIFT = "lost: within the magnitude limits, but with no redshift"
_BLOCK_ROWS = 65_536


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What the user says of a catalogue: its selection and its columns."""

    photometry: Photometry
    band: str
    bright: float | None
    faint: float
    mass: str
    unit: str
    redshift: str | None
    redshift_err: str | None
    weight: str | None
    k_correction: str | None
    wavelengths: Sequence[float] | None
    field: str | None
    fields: Sequence[str]
    where: str | None


@dataclass(frozen=True)
class Block:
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
    keywords = {"H0": "MSTARH0", "OMEGAM": "MSTAROM", "IMF": "MSTARIMF", "REDSHIFT": "MSTARZ"}
    for suffix in ("", *map(str, range(2, 100))):
        # Only a header that lists no columns at all is taken to describe this one.
        listed = header.get("ANNCOLS"[: 8 - len(suffix)] + suffix, "" if suffix else MASS_COLUMN)
        if mass.lower() in str(listed).lower().split(","):
            return {name: header.get(key[: 8 - len(suffix)] + suffix) for name, key in keywords.items()}
    return {}


class Census:
    """A survey bound to a table."""

    def __init__(self, table: Table, survey: Survey) -> None:
        self.table, self.survey, self._schema = table, survey, Schema(table)
        #: What the header says of the masses: any of H0, OMEGAM, IMF and REDSHIFT.
        self.stated = _stated(table.meta, survey.mass, self.is_annotated)
        linker = Linker(self._schema.resolve)
        self._place = survey.photometry.index(survey.band)
        self._bands = () if survey.k_correction else survey.photometry.bands
        if not survey.k_correction and len(self._bands) < 2:
            raise InputError(
                "the k-correction needs colours or a column: add --bands, or --k-correction COL."
            )
        self._wavelengths = band_wavelengths(self._bands, survey.wavelengths if self._bands else None)
        outputs = [
            Output(kind, linker.read(Input(name, kind=kind))) for kind, name in self._columns().items()
        ]
        outputs += [*self._magnitudes(linker), Output("field", self._field(linker))]
        where = condition(linker, survey.where) if survey.where is not None else True
        cuts = [galaxy_cut(linker, survey.photometry), where]
        outputs.append(Output("selected", apply("select", apply("and", *cuts), 1.0, 0.0)))
        self.program = Program(linker.inputs, tuple(linker.steps), ()).giving(tuple(outputs))

    @property
    def is_annotated(self) -> bool:
        return self.survey.mass.lower().endswith(MASS_COLUMN)

    @property
    def is_photometric(self) -> bool:
        """Whether the name of the redshift column says so."""
        return any(item.kind == "redshift" and "phot" in item.column.lower() for item in self.program.inputs)

    def _columns(self) -> dict[str, str]:
        """The columns other than photometry, by kind. Those that `annotate` wrote need no naming."""
        survey, has = self.survey, self._schema.has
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

    def _magnitudes(self, linker: Linker) -> list[Output]:
        photometry = self.survey.photometry
        band = photometry.bands[self._place]
        found = {name: measure(linker, photometry, name, None, errors=False) for name in self._bands}
        if (photometry.total_mag or photometry.total_flux) and photometry.total_band in (None, band):
            selection = measure_total(linker, photometry, band, None)
        else:
            selection = found.get(band) or measure(linker, photometry, band, None, errors=False)
        items = {f"mag_{name}": item for name, item in found.items()} | {"magnitude": selection}
        return [Output(name, m.value, apply("and", m.present, m.detected)) for name, m in items.items()]

    def _field(self, linker: Linker) -> Expr:
        """The place of a row's field among those listed, or -1."""
        if self.survey.field is None:
            return 0.0
        is_text = self._schema.find(self.survey.field, "--field").kind == "text"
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

    def blocks(self, h0: float, left_out: Counter[str]) -> Iterator[tuple[int, Block]]:
        """The number of rows read, and the galaxies among them. The others are counted in `left_out`."""
        checked = False
        for whole in self.table.blocks(self.program.inputs):
            for start in range(0, len(whole[0]), _BLOCK_ROWS):
                inputs = [values[start : start + _BLOCK_ROWS] for values in whole]
                columns = run_exactly(self.program, inputs)
                checked = checked or self._check_magnitudes(inputs, columns["selected"] > 0)
                yield len(inputs[0]), self._block(columns, h0, left_out)

    def _check_magnitudes(self, inputs: Sequence[Array], selected: Array) -> bool:
        sample = {
            item: v[selected].astype(float) for item, v in zip(self.program.inputs, inputs, strict=True)
        }
        check_magnitudes(self.table.label, sample, self.survey.photometry, self.survey.photometry.bands, {})
        return bool(selected.any())

    def _block(self, columns: dict[str, FloatArray], h0: float, left_out: Counter[str]) -> Block:
        survey, magnitude = self.survey, columns["magnitude"]
        flag = np.nan_to_num(columns.get("flag", np.zeros(len(magnitude)))).astype(np.int64)
        z, z_error = columns["redshift"], columns.get("redshift_err", np.zeros(len(magnitude)))
        if "z_phot" in columns:
            filled = (flag & Flag.USED_Z_PHOT.value > 0) & ~is_redshift(z)
            z, z_error = (
                np.where(filled, columns["z_phot"], z),
                np.where(filled, columns["z_phot_err"], z_error),
            )
        kept = np.ones(len(z), bool)
        for reason, applies in {
            "not a galaxy, or not selected": (columns["selected"] == 0) | (flag & Flag.UNSELECTED.value > 0),
            "in none of the fields": columns["field"] < 0,
            "with no selection magnitude": np.isnan(magnitude),
            "outside the magnitude limits": (magnitude > survey.faint) | (magnitude < (survey.bright or -99)),
            NO_REDSHIFT: ~is_redshift(z),
        }.items():
            left_out[reason] += int(np.count_nonzero(kept & applies))
            kept &= ~applies
        columns = {name: values[kept] for name, values in columns.items()}
        z, flag = z[kept], flag[kept]
        log_mass = log_solar_masses(columns["mass"], survey.unit, h0, survey.mass)
        weight, spectra = columns.get("weight", np.ones(len(z))), self._spectra(columns, z)
        usable = np.isfinite(log_mass + weight + spectra.redness[0]) & (weight >= 0)
        return Block(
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
