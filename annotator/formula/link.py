"""Joining formulas and their bindings into one program."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from annotator.errors import InputError
from annotator.formula.condition import condition
from annotator.formula.derivative import derivative, quadrature
from annotator.formula.estimate import Estimate, add_steps, read_bands
from annotator.formula.expression import TINY, Expr, apply, total
from annotator.formula.inputs import Input, Linker, Resolver
from annotator.formula.mass_scale import convert_scale
from annotator.formula.model import Formula
from annotator.formula.photometry import Photometry
from annotator.formula.program import NO_VALUE, Flag, Output, Program
from annotator.formula.steps import needed

_CLEAR_NAMES = {
    Flag.MISSING: "complete",
    Flag.AT_LIMIT: "detected",
    Flag.AT_EDGE: "inside",
    Flag.OUTSIDE: "near",
    Flag.UNSELECTED: "selected",
    Flag.USED_Z_PHOT: "own_redshift",
}
_TAPER = "e / sqrt(1 + 0.5 * e * e / (max(z, 1e-6) * max(z, 1e-6)))"


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asks of the formulas. These are the keyword options of the library's functions."""

    photometry: Photometry | None = None
    redshift: str | None = None
    redshift_err: str | None = None
    where: str | None = None
    prefix: str = ""
    #: Add z_phot_err_phot: the magnitude errors alone, propagated (Hogan et al. 2015, eq. 7).
    propagated_error: bool = False
    #: Convert masses to this IMF and Hubble constant.
    imf: str | None = None
    h0: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.photometry, Photometry | None):
            raise InputError('photometry takes a Photometry(...), or a preset such as survey("sdss").')


def in_order(formulas: Sequence[Formula]) -> tuple[Formula, ...]:
    """The redshift formula, then the mass formula."""
    kinds = [formula.kind for formula in formulas]
    if not kinds or len(set(kinds)) < len(kinds):
        raise InputError("give one redshift formula, one mass formula, or one of each.")
    return tuple(sorted(formulas, key=lambda formula: formula.kind == "mass"))


def link(
    formulas: Sequence[Formula],
    bindings: Sequence[Photometry],
    request: Request,
    resolve: Resolver = Input.split_index,
    extra: Sequence[Input] = (),
) -> Program:
    """The program for formulas `in_order`. Each `extra` column passes through, named after its kind."""
    check_request(formulas, request)
    linker = Linker(resolve)
    estimates = [
        read_bands(linker, formula, binding, errors=formula.uses_errors or _propagates(formula, request))
        for formula, binding in zip(formulas, bindings, strict=True)
    ]
    where = condition(linker, request.where) if request.where is not None else True
    selected = linker.add("selected", where)
    for estimate in estimates:
        estimate.clear[Flag.UNSELECTED].append(selected)
    outputs: list[Output] = []
    scale = None
    if formulas[0].kind == "redshift":
        outputs += _redshift_outputs(linker, estimates[0], formulas[0], request)
    if formulas[-1].mass is not None:
        shift, scale = convert_scale(formulas[-1].mass, imf=request.imf, h0=request.h0)
        z_phot = estimates[0] if len(estimates) == 2 else None
        outputs += _mass_outputs(linker, estimates[-1], formulas[-1], z_phot, request, shift)
    outputs = [replace(output, name=request.prefix + output.name) for output in outputs]
    outputs += [Output(item.kind, linker.read(item)) for item in extra]
    program = Program(
        linker.inputs, tuple(linker.steps), (), tuple(formulas), tuple(bindings), where, request.where, scale
    )
    return program.giving(tuple(outputs))


def _propagates(formula: Formula, request: Request) -> bool:
    return request.propagated_error and formula.kind == "redshift"


def check_request(formulas: Sequence[Formula], request: Request) -> None:
    kinds = {formula.kind for formula in formulas}
    if not re.fullmatch(r"([A-Za-z]\w{0,39})?", request.prefix, re.ASCII):
        raise InputError(f"--prefix {request.prefix!r} must be a letter, then up to 39 letters, digits or _.")
    if "mass" not in kinds and (request.redshift or request.imf or request.h0 is not None):
        raise InputError("--redshift, --imf and --h0 apply to a mass formula, and none was given.")
    if request.redshift_err and not request.redshift:
        raise InputError("--redshift-err goes with --redshift: name both columns.")
    if request.propagated_error and "redshift" not in kinds:
        raise InputError("--propagated-error applies to a redshift formula, and none was given.")


def _redshift_outputs(linker: Linker, estimate: Estimate, formula: Formula, request: Request) -> list[Output]:
    add_steps(linker, estimate, formula, "z")
    flag, valid = _flags(linker, estimate, "z")
    values = estimate.values
    outputs = [
        Output("z_phot", values["value"], valid, description="photometric redshift"),
        Output("z_phot_err", values["error"], valid, description="68% half-width of the redshift"),
        Output("z_phot_flag", flag, is_flag=True, description="redshift flag bits"),
    ]
    if request.propagated_error:
        if not values["has_errors"]:
            raise InputError("--propagated-error needs the bands' errors: add --mag-err or --flux-err.")
        # A redshift that is held at the edge of its range has no slope, but it is no more certain for that.
        unheld = estimate.unheld.get("value", values["value"])
        parts = [
            _propagate(linker, unheld, values[f"mag_{band}"], values[f"err_{band}"], band)
            for band in formula.band_names
        ]
        error = linker.add("z_propagated", quadrature(parts))
        outputs.append(Output("z_phot_err_phot", error, valid, description="propagated magnitude errors"))
    return outputs


def _propagate(linker: Linker, result: Expr, variable: Expr, error: Expr, label: str) -> Expr:
    slope = derivative(linker, needed(linker.steps, [result])[0], result, variable, label)
    return linker.add(f"shift_{label}", apply("*", slope, error))


def _mass_outputs(
    linker: Linker,
    estimate: Estimate,
    formula: Formula,
    z_phot: Estimate | None,
    request: Request,
    shift: float,
) -> list[Output]:
    redshift, redshift_error, inherited = _redshift(linker, formula, z_phot, request)
    estimate.values["redshift"] = redshift
    add_steps(linker, estimate, formula, "mass")
    for bit, tests in inherited.clear.items():
        estimate.clear[bit] += tests
    value, error = estimate.values["value"], estimate.values["error"]
    if redshift_error != 0.0 and formula.redshift_scatter:
        counted = linker.let("counted", "s * (1 + z)", s=formula.redshift_scatter, z=redshift)
        redshift_error = linker.let("uncounted", "sqrt(max(e * e - c * c, 0))", e=redshift_error, c=counted)
    if redshift_error != 0.0:
        # Mass follows log z, so the slope overstates the effect of an error that is as large as z itself.
        step = linker.let("redshift_step", _TAPER, e=redshift_error, z=redshift)
        # z_phot comes from the same magnitudes as the mass, so the slope is taken at fixed magnitudes:
        # the width at a known redshift already counts their noise, and it must not be counted twice.
        part = _propagate(linker, value, redshift, step, "z")
        error = linker.add("mass_total_width", quadrature([error, part]))
    flag, valid = _flags(linker, estimate, "mass")
    value = linker.add("mass_converted", apply("+", value, shift))
    return [
        Output("log_mstar", value, valid, description="log10 of the stellar mass in solar masses"),
        Output("log_mstar_err", error, valid, description="68% half-width of the mass in dex"),
        Output("log_mstar_flag", flag, is_flag=True, description="mass flag bits"),
    ]


def _redshift(
    linker: Linker, formula: Formula, z_phot: Estimate | None, request: Request
) -> tuple[Expr, Expr, Estimate]:
    """A mass formula's redshift, its error, and the flags that come with them."""
    estimate = Estimate()
    column = request.redshift or (None if z_phot else formula.redshift_column)
    if column is None and z_phot is None:
        raise InputError(f"{formula.name} needs a redshift: add --redshift COL or a redshift formula.")
    value: Expr = linker.number(column, "redshift", otherwise=0.0) if column else 0.0
    given = linker.add("has_redshift", apply(">", value, 0.0))
    error: Expr = 0.0
    if request.redshift_err:
        error = linker.number(request.redshift_err, "redshift_err", otherwise=0.0)
        estimate.clear[Flag.AT_EDGE].append(apply("or", apply(">", error, TINY), apply("<=", value, 0.0)))
        error = linker.let("redshift_err", "select(e > tiny, min(e, 10), 0)", e=error, tiny=TINY)
    if z_phot is None:
        estimate.clear[Flag.MISSING].append(given)
        return value, error, estimate
    for flag in Flag:
        estimate.clear[flag].append(apply("or", given, apply("and", *z_phot.clear[flag])))
    if column:
        estimate.clear[Flag.USED_Z_PHOT].append(given)
    return (
        linker.add("redshift", apply("select", given, value, z_phot.values["value"])),
        linker.add("redshift_width", apply("select", given, error, z_phot.values["error"])),
        estimate,
    )


def _flags(linker: Linker, estimate: Estimate, label: str) -> tuple[Expr, Expr]:
    """The flag, and the condition that the row gets values."""
    clear = {}
    for flag, name in _CLEAR_NAMES.items():
        clear[flag] = linker.add(f"{label}_{name}", apply("and", *estimate.clear[flag]))
        estimate.clear[flag] = [clear[flag]]
    bits = [apply("select", clear[flag], 0.0, float(flag)) for flag in Flag if flag is not Flag.MISSING]
    return (
        linker.add(f"{label}_bits", apply("select", clear[Flag.MISSING], total(bits), float(Flag.MISSING))),
        linker.add(f"{label}_usable", apply("and", *(clear[flag] for flag in NO_VALUE))),
    )
