"""Joining formulas and their bindings into one program, by what each formula needs and gives."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from annotator.errors import InputError
from annotator.formula.derivative import derivative, quadrature
from annotator.formula.expression import TINY, Expr, apply, substitute
from annotator.formula.model import Formula, uncentred
from annotator.formula.photometry import Photometry
from annotator.formula.quantity import REDSHIFT
from annotator.formula.steps import needed
from annotator.link.condition import condition
from annotator.link.distribution import add_distribution
from annotator.link.estimate import Estimate, add_steps, fails, read_bands
from annotator.link.linker import Linker, Resolver
from annotator.link.program import Flag, Output, Probes, Program
from annotator.link.request import Request
from annotator.link.results import Result, first_usable
from annotator.science.mass_scale import common_scale, scale_shift
from annotator.science.targets import HIGHEST_REDSHIFT
from annotator.tables.inputs import Input

_TAPER = "e / sqrt(1 + 0.5 * e * e / (max(z, 1e-6) * max(z, 1e-6)))"


def link(
    formulas: Sequence[Formula],
    bindings: Sequence[Photometry],
    request: Request,
    resolve: Resolver = Input.split_index,
    extra: Sequence[Input] = (),
) -> Program:
    """The program for formulas in the order of `load_all`.

    `extra` is for scoring: each of its columns passes through under the name of its kind, and each
    quantity also gives the reference magnitude and the redshift that it used.
    """
    request.check(formulas)
    linker = Linker(resolve)
    estimates = [
        read_bands(linker, formula, binding, errors=formula.uses_errors or _propagates(formula, request))
        for formula, binding in zip(formulas, bindings, strict=True)
    ]
    where = True if request.where is None else condition(linker, request.where)
    selected = linker.add("selected", where)
    scales = [formula.mass for formula in formulas if formula.mass]
    scale = common_scale(scales, imf=request.imf, h0=request.h0) if scales else None
    request = replace(request, redshift=redshift_column(formulas, request))
    results: dict[str, Result] = {}
    outputs: list[Output] = []
    for name in dict.fromkeys(formula.quantity.name for formula in formulas):
        given = []
        for formula, estimate in zip(formulas, estimates, strict=True):
            if formula.quantity.name == name:
                estimate.clear[Flag.UNSELECTED].append(selected)
                _compute(linker, formula, estimate, results, request)
                shift = scale_shift(formula.mass, scale) if formula.mass and scale else 0.0
                given.append(_result(linker, formula, estimate, request, shift, scoring=bool(extra)))
                if request.wants_distribution and formula.quantity == REDSHIFT:
                    size = max(other.components for other in formulas)
                    add_distribution(linker, given[-1], formula, estimate.values, request, size)
        results[name] = first_usable(linker, given)
        outputs += [replace(o, name=request.prefix + o.name) for o in results[name].columns.values()]
    if twice := [name for name, count in Counter(o.name.lower() for o in outputs).items() if count > 1]:
        raise InputError(f"two formulas would both give a column {twice[0]}: train one under another --name.")
    outputs += [Output(item.kind, linker.read(item), role=item.kind) for item in extra]
    program = Program(
        linker.inputs, tuple(linker.steps), (), tuple(formulas), tuple(bindings), where, request.where, scale
    )
    probes = tuple(_probes(formula, estimate) for formula, estimate in zip(formulas, estimates, strict=True))
    return replace(program.giving(tuple(outputs)), probes=probes)


def _probes(formula: Formula, estimate: Estimate) -> Probes:
    unheld = estimate.values | estimate.unheld
    axes = [substitute(step.expr, unheld) for step in formula.axes]
    # Colours are compared at the brightness of the training galaxies.
    comparable = [estimate.holds(Flag.MISSING, Flag.UNSELECTED, Flag.WITHOUT_BAND)]
    comparable += [test for reason, test in estimate.reasons.items() if reason.endswith("undetected")]
    for step in formula.steps:
        if step.range and uncentred(step.expr)[0] in (f"mag_{formula.reference}", REDSHIFT.name):
            edges = (">=", step.range.low), ("<=", step.range.high)
            comparable += [
                apply(test, unheld[step.name], float(edge)) for test, edge in edges if edge is not None
            ]
    return Probes(estimate.holds(Flag.UNSELECTED), estimate.reasons, axes, apply("and", *comparable))


def redshift_column(formulas: Sequence[Formula], request: Request) -> str | None:
    """The user's column, or else, without a redshift formula, the one that the formulas were trained with."""
    if request.redshift or any(formula.quantity == REDSHIFT for formula in formulas):
        return request.redshift
    stored = sorted({formula.redshift_column for formula in formulas if formula.redshift_column})
    if len(stored) > 1:
        raise InputError(
            f"the formulas were trained with the redshifts {' and '.join(stored)}: add --redshift."
        )
    return next(iter(stored), None)


def _propagates(formula: Formula, request: Request) -> bool:
    return request.propagated_error and formula.quantity == REDSHIFT


def _compute(
    linker: Linker, formula: Formula, estimate: Estimate, results: Mapping[str, Result], request: Request
) -> None:
    """Add the formula's steps. Its error gains the errors of the quantities that it needs."""
    label, values = formula.quantity.label, estimate.values
    inputs = {
        name: _input(linker, formula, name, results.get(name), request) for name in formula.quantity.needs
    }
    values |= {name: source.values["value"] for name, source in inputs.items()}
    add_steps(linker, estimate, formula, label)
    parts = []
    for name, source in inputs.items():
        estimate.reasons = {
            f"there is no {name}": source.holds(Flag.MISSING, Flag.OUTSIDE)
        } | estimate.reasons
        for flag, tests in source.clear.items():
            estimate.clear[flag] += tests
        if (error := source.values["error"]) != 0.0:
            error = _redshift_step(linker, formula, values[name], error) if name == REDSHIFT.name else error
            # The input comes from the same magnitudes, so the slope is taken at fixed magnitudes: the
            # formula's own error already counts their noise, and it must not be counted twice.
            parts.append(
                _propagate(
                    linker, values["value"], values[name], error, "z" if name == REDSHIFT.name else name
                )
            )
    if parts:
        values["error"] = linker.add(f"{label}_total_width", quadrature([values["error"], *parts]))


def _result(
    linker: Linker, formula: Formula, estimate: Estimate, request: Request, shift: float, *, scoring: bool
) -> Result:
    quantity, values = formula.quantity, estimate.values
    result = Result.of(linker, quantity, estimate)
    result.add("value", linker.add(f"{quantity.label}_converted", apply("+", values["value"], shift)))
    result.add("error", values["error"])
    result.add("flag", result.flag)
    for step, description in formula.outputs.items():
        result.add(step, values[step], description)
    if _propagates(formula, request):
        if not values["has_errors"]:
            raise InputError("--propagated-error needs the bands' errors: add --mag-err or --flux-err.")
        # A redshift that is held at the edge of its range has no slope, but it is no more certain for that.
        unheld = estimate.unheld.get("value", values["value"])
        parts = [
            _propagate(linker, unheld, values[f"mag_{b}"], values[f"err_{b}"], b) for b in formula.band_names
        ]
        result.add("err_phot", linker.add("z_propagated", quadrature(parts)), "propagated magnitude errors")
    if scoring:
        result.add("magnitude", values[f"mag_{formula.reference}"])
        if formula.uses_distance:
            result.add("redshift", values["redshift"])
    return result


def _redshift_step(linker: Linker, formula: Formula, z: Expr, error: Expr) -> Expr:
    """The part of the redshift's error that the formula's own error does not hold already."""
    if formula.redshift_scatter:
        counted = linker.let("counted", "s * (1 + z)", s=formula.redshift_scatter, z=z)
        error = linker.let("uncounted", "sqrt(max(e * e - c * c, 0))", e=error, c=counted)
    # Luminosity follows log z, so the slope overstates the effect of an error that is as large as z itself.
    return linker.let("redshift_step", _TAPER, e=error, z=z)


def _propagate(linker: Linker, result: Expr, variable: Expr, error: Expr, label: str) -> Expr:
    slope = derivative(linker, needed(linker.steps, [result])[0], result, variable, label)
    return linker.add(f"shift_{label}", apply("*", slope, error))


def _input(linker: Linker, formula: Formula, name: str, result: Result | None, request: Request) -> Estimate:
    """The value and error of a quantity that a formula needs, and the flags that come with them."""
    if name != REDSHIFT.name or request.redshift is None:
        if result is None:
            column = "--redshift COL or " * (name == REDSHIFT.name)
            raise InputError(f"{formula.name} needs a {name}: add {column}a {name} formula.")
        return result.as_input()
    source = Estimate()
    value = linker.number(request.redshift, "redshift", otherwise=0.0)
    given = linker.let("has_redshift", "0 < z < highest", z=value, highest=HIGHEST_REDSHIFT)
    error: Expr = 0.0
    if request.redshift_err:
        error = linker.number(request.redshift_err, "redshift_err", otherwise=0.0)
        source.clear[Flag.AT_EDGE].append(apply("or", apply(">", error, TINY), fails(given)))
        error = linker.let("redshift_err", "select(e > tiny, min(e, 10), 0)", e=error, tiny=TINY)
    if result is None:
        source.clear[Flag.MISSING].append(given)
    else:
        z_phot = result.as_input()
        for flag in Flag:
            source.clear[flag].append(apply("or", given, z_phot.holds(flag)))
        source.clear[Flag.USED_Z_PHOT].append(given)
        value = linker.add("redshift", apply("select", given, value, z_phot.values["value"]))
        error = linker.add("redshift_width", apply("select", given, error, z_phot.values["error"]))
    return replace(source, values={"value": value, "error": error})
