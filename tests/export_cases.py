"""Formulas, bindings and hostile tables that exports must get right, and the comparison with annotate."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from hypothesis import strategies as st
from planted import COLOUR, MASS, NARROW_REDSHIFT, REDSHIFT, galaxies

from annotator import Photometry, annotate, load, train_mass, train_redshift
from annotator.analysis.mock.catalogue import mock_catalogue
from annotator.export.targets import ExportOptions, export, export_program
from annotator.formula.expression import parse
from annotator.formula.model import Band
from annotator.formula.steps import Step
from annotator.link.binding import bind
from annotator.link.request import Request, load_all

BAD_VALUES = [
    np.nan,
    np.nan,
    np.inf,
    -np.inf,
    0,
    -1,
    99,
    -99,
    -9999,
    37.5,
    14750,
    1e-30,
    3e38,
    -3e38,
    1e15,
    -0.0,
]
#: Text that would end a comment or a string in one target or another.
HOSTILE = 'a\'b"c`d]e\\\n; DROP TABLE galaxies; -- */ /* ??/\r%s ${x} é ☉ \u2028 \\input{x} & # ^ ~ """ \\'


@dataclass(frozen=True)
class Case:
    formulas: list
    table: dict = field(repr=False)
    options: dict = field(default_factory=dict)

    @cached_property
    def without_errors(self):
        """What a dialect without CASE agrees with: the table without its optional error columns."""
        bindings = bind(load_all(self.formulas), Request(**self.options)).photometry
        if self.options.get("propagated_error") or not any(binding.has_errors for binding in bindings):
            return self
        return replace(self, options=self.options | {"photometry": bindings[0].without_errors()})

    @cached_property
    def without_infinity(self):
        """The table as a database holds it that has only NULL for what is not finite."""
        floats = {name: values for name, values in self.table.items() if values.dtype.kind == "f"}
        return replace(
            self, table=self.table | {k: np.where(np.isinf(v), np.nan, v) for k, v in floats.items()}
        )

    def export(self, to, **more):
        return export(self.formulas, to, **(self.options | more))

    @cached_property
    def expected(self):
        # An export reads the columns that are named, whatever others the table has.
        named = (
            {"photometry": replace(given, whole=True)} if (given := self.options.get("photometry")) else {}
        )
        whole = annotate(self.table, self.formulas, **self.options | named)
        return {name: np.asarray(values) for name, values in whole.items() if name not in self.table}

    @property
    def unflagged(self):
        return np.all(
            [values == 0 for name, values in self.expected.items() if name.endswith("flag")], axis=0
        )

    def check(self, found, rows=slice(None)):
        """The columns agree with annotate's on these rows: flags exactly, and values to 1e-6."""
        assert found.keys() & self.expected.keys()
        for name in found.keys() & self.expected.keys():
            ours, theirs = np.array(found[name], float), self.expected[name][rows].astype(float)
            allowed = 0 if name.endswith(("flag", "formula")) else 1e-6 * np.maximum(1, np.abs(theirs))
            wrong = ~((np.abs(ours - theirs) <= allowed) | (np.isnan(ours) & np.isnan(theirs)))
            first = self.table["id"][rows][wrong][:1]
            row = {column: values[first].tolist() for column, values in self.table.items()}
            assert not wrong.any(), (name, wrong.sum(), ours[wrong][:3], theirs[wrong][:3], row)


def spoiled(columns, seed=0):
    """The table as float32 with an id. After the good rows come each bad value in each column, and nudges."""
    rng = np.random.default_rng(seed)
    floats = [name for name, values in columns.items() if values.dtype.kind == "f"]
    good, each = min(len(columns[floats[0]]), 200), len(BAD_VALUES) + 8
    picks = np.concatenate([np.arange(good), rng.integers(good, size=each * len(floats))])
    table = {name: np.asarray(values)[picks] for name, values in columns.items()}
    for place, name in enumerate(floats):
        values = table[name] = table[name].astype(np.float32)
        cells = values.reshape(len(values), -1)[good + each * place :][:each, -1]
        cells[: len(BAD_VALUES)] = BAD_VALUES
        cells[len(BAD_VALUES) :] *= np.array([0.2, 0.9, 0.95, 0.98, 1.02, 1.05, 1.15, 3], np.float32)
    return {"id": np.arange(len(picks)), **table}


def planted():
    """Magnitudes, a redshift column with gaps and errors, and a selection."""
    table = galaxies(200)
    table["z_spec"][::3], table["z_spec"][1::9] = -1, 0
    table |= {"z_spec_err": np.full(200, 0.01), "type": np.arange(200) % 7}
    where = "type != 6 and (r < 21.2 or (g - r) / (r - i) > 2)"
    options = {"redshift": "z_spec", "redshift_err": "z_spec_err", "where": where, "propagated_error": True}
    return Case([REDSHIFT, MASS], spoiled(table), options)


def chain():
    """Two redshift formulas, of which the second takes over, and a property with a further output."""
    return Case([NARROW_REDSHIFT, REDSHIFT, MASS, COLOUR], spoiled(galaxies(200)))


def _fluxes(table, zeropoint, dust):
    return {band: 10 ** (0.4 * (zeropoint - table[band].astype(float) - dust)) for band in "gri"}


def legacy():
    """Fluxes with inverse variances and transmissions, and cuts on text and a logical column."""
    table = {"z_spec": galaxies(200)["z_spec"], "primary": np.arange(200) % 9 > 0}
    table["type"] = np.array(["EXP", "PSF", "DEV", "PSF ", "it's", ""])[np.arange(200) % 6]
    for band, flux in _fluxes(galaxies(200), 22.5, 0.1).items():
        table |= {f"flux_{band}": flux, f"ivar_{band}": (30 / flux) ** 2, f"mw_{band}": np.full(200, 0.912)}
    photometry = Photometry(
        bands="g,r,i",
        flux="flux_{band}",
        flux_ivar="ivar_{band}",
        zeropoint=22.5,
        transmission="mw_{band}",
        observed="flux_{band} != 0",
        galaxies="type != 'PSF' and type != \"it's\"",
    )
    options = {"photometry": photometry, "where": "primary", "redshift": "z_spec"}
    return Case([REDSHIFT, MASS], spoiled(table), options)


def asinh():
    """Fluxes converted to asinh magnitudes, with extinction and a total flux."""
    table = {"z_spec": galaxies(200)["z_spec"]}
    for band, flux in _fluxes(galaxies(200), 22.5, 0.1).items():
        table |= {f"f_{band}": flux, f"e_{band}": flux / 30, f"a_{band}": np.full(200, 0.1)}
    table["total"] = 1.3 * table["f_i"]
    photometry = Photometry(
        bands="g,r,i",
        flux="f_{band}",
        flux_err="e_{band}",
        zeropoint=22.5,
        extinction="a_{band}",
        total_flux="total",
    )
    bands = tuple(Band(band, median=20.0, softening=1.2e-10) for band in "ri")
    return Case([replace(MASS, bands=bands)], spoiled(table), {"photometry": photometry})


def vectors():
    table = galaxies(200)
    columns = {"mag": np.column_stack([table[band] for band in "gri"]), "z_spec": table["z_spec"]}
    return Case(
        [REDSHIFT, MASS], spoiled(columns), {"photometry": Photometry(bands="g,r,i", mag="mag[{index}]")}
    )


@cache
def mock():
    return mock_catalogue(2500, seed=1)


_UGRIZ = Photometry(bands="u,g,r,i,z", mag_err="{band}_err")


def polynomial():
    """Twenty trained terms, read from fluxes in nJy with E(B-V), as on Rubin."""
    survey = mock()
    formula = train_redshift(survey, target="z_true", photometry=_UGRIZ, form="polynomial", terms=20)
    table = {"ebv": np.full(len(survey["u"]), 0.03)}
    dust = [4.81, 3.64, 2.7, 2.06, 1.58]
    for band, ratio in zip("ugriz", dust, strict=True):
        flux = np.where(survey[band] < 35, 10 ** (0.4 * (31.4 - survey[band] - 0.03 * ratio)), -20)
        table |= {f"{band}_cmodelflux": flux, f"{band}_cmodelfluxerr": np.abs(flux) * survey[f"{band}_err"]}
    photometry = Photometry(
        bands="u,g,r,i,z",
        flux="{band}_cmodelflux",
        flux_err="{band}_cmodelfluxerr",
        zeropoint=31.4,
        ebv="ebv",
        ebv_coefficients=dust,
    )
    return Case([formula], spoiled(table), {"photometry": photometry})


def blend():
    """A trained blend that feeds the red/blue mass relation."""
    survey = mock()
    redshift = train_redshift(survey, target="z_true", photometry=_UGRIZ, form="blend")
    mass = train_mass(survey, target="log_mstar_true", redshift="z_true", photometry=_UGRIZ, form="linear")
    return Case([redshift, mass], _magnitudes())


def gaz():
    """Terms that cancel to five digits, and their propagated error."""
    formula = train_redshift(mock(), target="z_true", photometry=_UGRIZ, method="gaz", terms=20)
    return Case([formula], _magnitudes(), {"propagated_error": True})


def _dense(rng, stems, inputs, scale):
    return [
        f"{stem} = 0.1 + " + " + ".join(f"{rng.normal(0, scale):.4f} * {name}" for name in inputs)
        for stem in stems
    ]


@cache
def planted_mixture(units=(12, 10)):
    """Layers of random units and three components. g and r are optional, and some weights are all but 0."""
    rng, inputs, lines = np.random.default_rng(0), ["m_i", "c_g_r", "c_r_i", "has_g", "has_r"], []
    for depth, count in enumerate(units):
        sums = [f"sum{depth}_{n}" for n in range(count)]
        lines += _dense(rng, sums, inputs, 1 / len(inputs))
        inputs = [name.replace("sum", "unit") for name in sums]
        lines += [f"{h} = {r} + sqrt(1 + {r} * {r})" for h, r in zip(inputs, sums, strict=True)]
    for stem, scale in (("logit", 8), ("centre", 0.03), ("width", 0.5)):
        lines += _dense(rng, [stem + k for k in "123"], inputs, scale)
    lines.append("top = max(max(logit1, logit2), logit3)")
    for line in (
        "odds# = exp(max(logit# - top, -20))",
        "w# = odds# / (odds1 + odds2 + odds3)",
        "mu# = clamp(0.3 + centre#, 0.05, 0.6)",
        "s# = exp(clamp(width# - 4, -7, -1))",
    ):
        lines += [line.replace("#", k) for k in "123"]
    lines += [
        "value = exp(w1 * mu1 + w2 * mu2 + w3 * mu3) - 1",
        "error = w1 * s1 + w2 * s2 + w3 * s3 + err_i",
    ]
    steps = [Step(name, parse(text)) for name, text in (line.split(" = ") for line in lines)]
    bands = tuple(replace(band, optional=band.name != "i") for band in REDSHIFT.bands)
    return replace(REDSHIFT, form="mixture", bands=bands, components=3, steps=(*REDSHIFT.steps[:3], *steps))


def mixture():
    """Every column of a distribution, missing bands, and a mass from that redshift."""
    options = {"probability": ["0.35:", "0.2:0.4"], "outlier_probability": True, "pdf": True}
    return Case([planted_mixture(), MASS], spoiled(galaxies(200)), options)


def _magnitudes():
    return spoiled({name: mock()[name] for band in "ugriz" for name in (band, f"{band}_err")})


@cache
def built_in(name):
    """A built-in formula on its own survey's columns, filled with galaxies near its median colours."""
    formula, rng = load(name), np.random.default_rng(0)
    photometry = formula.photometry[0]
    brighter = rng.normal(-0.3, 0.4, 200)
    magnitudes = {
        band.name: (band.median or 20) + brighter + rng.normal(0, 0.06, 200) for band in formula.bands
    }
    options = {"redshift": "z_spec"} if formula.mass else {}
    table = {}
    for item in export_program(formula, "c", ExportOptions(**options))[0].inputs:
        light = magnitudes.get(item.band, magnitudes[formula.reference])
        flux = 10 ** (0.4 * ((photometry.zeropoint or 0) - light))
        by_kind = {"mag": light, "flux": flux, "flux_err": flux / 30, "flux_ivar": (30 / flux) ** 2}
        by_kind |= {"total_mag": light, "total_flux": flux, "redshift": rng.uniform(0.05, 0.3, 200)}
        by_kind |= {"transmission": np.full(200, 0.97), "condition": rng.integers(4, size=200)}
        values = by_kind.get(item.kind, rng.uniform(0.01, 0.05, 200))
        table[item.column.lower()] = rng.choice(["EXP", "PSF", "DEV"], 200) if item.test else values
    return Case([formula], spoiled(table), options)


CASES = {
    make.__name__: cache(make)
    for make in (planted, chain, legacy, asinh, vectors, polynomial, blend, gaz, mixture)
}


def _operation(numbers):
    test = st.builds("{} {} {}".format, numbers, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), numbers)
    tests = test | st.builds("({} {} {})".format, test, st.sampled_from(["and", "or"]), test)
    forms = ["({} + {})", "({} - {})", "{} * {}", "-{} / (1 + abs({}))", "min({}, {})", "max({}, {})"]
    forms += ["clamp({}, -0.3, 0.4) - log10(max({}, 1e-9))", "sqrt(abs({})) * exp(clamp({}, -2, 2))"]
    return st.builds(str.format, st.sampled_from(forms), numbers, numbers) | st.builds(
        "select({}, {}, {})".format, tests, numbers, numbers
    )


def _with_value(text):
    return replace(REDSHIFT, steps=(*REDSHIFT.steps[:3], Step("value", parse(text)), Step("error", 0.1)))


_LEAVES = st.sampled_from(["m_i", "c_g_r", "c_r_i", "0.25", "1", "-2.5"])
#: Formulas of every operation in the language, for the planted galaxies.
RANDOM_FORMULAS = st.recursive(_LEAVES, _operation, max_leaves=8).map(_with_value)
