"""One formula's steps in a program, guarded by its limits and its training range."""

from dataclasses import dataclass, field

from annotator.errors import InputError
from annotator.formula.expression import Expr, apply, names, total
from annotator.formula.model import Band, Formula, uncentred
from annotator.formula.photometry import Photometry
from annotator.formula.printer import render
from annotator.formula.steps import Range, Step, fill
from annotator.link.condition import condition
from annotator.link.domains import Domains
from annotator.link.linker import Linker
from annotator.link.magnitudes import Measurement, measure, measure_total
from annotator.link.program import Flag


@dataclass
class Estimate:
    """The values of a formula's names, and for each flag the conditions that keep it clear."""

    values: dict[str, Expr] = field(default_factory=dict)
    unheld: dict[str, Expr] = field(default_factory=dict)
    clear: dict[Flag, list[Expr]] = field(default_factory=lambda: {flag: [] for flag in Flag})
    #: Why a row may get no value, each with the condition that it does not apply.
    reasons: dict[str, Expr] = field(default_factory=dict)

    def require(self, flag: Flag, test: Expr, reason: str) -> None:
        self.clear[flag].append(test)
        self.reasons[reason] = apply("and", self.reasons.get(reason, True), test)

    def holds(self, *flags: Flag) -> Expr:
        """The condition that none of these flags is raised."""
        return apply("and", *(test for flag in flags for test in self.clear[flag]))


def read_bands(linker: Linker, formula: Formula, photometry: Photometry, *, errors: bool) -> Estimate:
    """The start of an estimate: each band's magnitude and error, and the survey's cut."""
    linker.next_formula()
    errors = errors and photometry.has_errors
    estimate = Estimate({"has_errors": float(errors)})
    for band in formula.bands:
        found = Measurement(0.0, False, True)
        if band.name != photometry.absent:
            found = measure(linker, photometry, band.name, band.softening, errors=errors)
        _add_band(
            linker, estimate, band, _filled(linker, estimate, band, found) if band.optional else found, errors
        )
    if len(counted := [estimate.values[f"has_{band.name}"] for band in formula.bands if band.optional]) > 1:
        estimate.require(
            Flag.MISSING, apply(">", total(counted), len(counted) - 1.5), "two or more bands are missing"
        )
    if formula.needs_errors and not photometry.has_errors:
        raise InputError(
            f"{formula.name} uses the bands' errors as inputs: name them with --mag-err or --flux-err."
        )
    if formula.uses_distance:
        estimate.values["aperture"] = _aperture(linker, estimate, formula, photometry)
    estimate.clear[Flag.UNSELECTED].append(linker.add("is_galaxy", galaxy_cut(linker, photometry)))
    return estimate


def galaxy_cut(linker: Linker, photometry: Photometry) -> Expr:
    try:
        return condition(linker, photometry.galaxies) if photometry.galaxies else True
    except InputError as error:
        raise InputError(
            f"{error} The {photometry.survey} preset needs it to tell galaxies from stars: download it too "
            f"or, if every row is a galaxy, give --survey {photometry.survey} --no-cut."
        ) from error


def _filled(linker: Linker, estimate: Estimate, band: Band, found: Measurement) -> Measurement:
    """An optional band, with the medians of training where it is missing."""
    present = linker.add(f"present_{band.name}", found.present)
    estimate.values[f"has_{band.name}"] = linker.let(f"has_{band.name}", "select(p, 1, 0)", p=present)
    estimate.clear[Flag.WITHOUT_BAND].append(present)
    absent = apply("<", estimate.values[f"has_{band.name}"], 0.5)
    value = linker.add(f"filled_{band.name}", apply("select", present, found.value, float(band.median or 0)))
    error = apply("select", present, found.error, band.error or 0.0)
    return Measurement(
        value, True, apply("or", found.detected, absent), error, apply("or", found.error_known, absent)
    )


def _add_band(linker: Linker, estimate: Estimate, band: Band, found: Measurement, errors: bool) -> None:
    estimate.require(Flag.MISSING, found.present, f"band {band.name} is missing")
    magnitude, detected = found.value, found.detected
    if band.limit is None:
        estimate.require(Flag.OUTSIDE, detected, f"band {band.name} is undetected")
    else:
        detected = linker.let(
            f"above_limit_{band.name}", "d and m <= limit", d=detected, m=magnitude, limit=band.limit
        )
        estimate.clear[Flag.AT_LIMIT].append(detected)
        magnitude = apply("select", detected, magnitude, band.limit)
    estimate.values[f"mag_{band.name}"] = linker.add(f"mag_{band.name}", magnitude)
    error: Expr = band.error or 0.0
    if errors:
        error = apply("select", found.error_known, found.error, error)
        if band.limit is None:
            estimate.clear[Flag.AT_EDGE].append(found.error_known)
        else:
            error = apply("select", detected, error, band.limit_error or band.error or 0.0)
            estimate.clear[Flag.AT_EDGE].append(apply("or", found.error_known, fails(detected)))
    estimate.values[f"err_{band.name}"] = linker.add(f"err_{band.name}", error)


def fails(test: Expr) -> Expr:
    return fill("select(test, 0, 1) > 0", test=test)


def _aperture(linker: Linker, estimate: Estimate, formula: Formula, photometry: Photometry) -> Expr:
    if photometry.scale_to_total or not (photometry.total_mag or photometry.total_flux):
        return 0.0
    name = photometry.total_band or formula.reference
    softening = next((band.softening for band in formula.bands if band.name == name), None)
    part = measure(linker, photometry, name, softening, errors=False)
    whole = measure_total(linker, photometry, name, softening)
    estimate.require(Flag.MISSING, apply("and", part.present, whole.present), "the total light is missing")
    estimate.require(
        Flag.OUTSIDE, apply("and", part.detected, whole.detected), "the total light is undetected"
    )
    return linker.add("aperture", apply("-", whole.value, part.value))


def add_steps(linker: Linker, estimate: Estimate, formula: Formula, result: str) -> None:
    """Finish the estimate with the formula's own steps. `result` names its value."""
    hints = {"value": f"{result}_fit", "error": f"{result}_width"}
    domains = Domains(linker, formula)
    for step in formula.steps:
        name = hints.get(step.name, step.name)
        expr = domains.guarded(step.name, step.expr, estimate.values)
        if step.range is not None:
            estimate.unheld[step.name] = _guard(linker, estimate, name, expr, step.range, step)
            expr = step.range.hold(estimate.unheld[step.name])
        estimate.values[step.name] = linker.add(name, expr)
    results = ["value", "error", *formula.outputs, *formula.mixture_steps, *estimate.unheld]
    for defined in (domains.defined[name] for name in results if name in domains.defined):
        estimate.require(Flag.OUTSIDE, defined, "the formula is undefined there")
    # A galaxy that is far outside the range is not also a little outside it.
    inside, near = estimate.holds(Flag.AT_EDGE), estimate.holds(Flag.OUTSIDE)
    near = linker.add(f"{result}_in_reach", near)
    estimate.clear |= {Flag.AT_EDGE: [apply("or", inside, fails(near))], Flag.OUTSIDE: [near]}


def _guard(linker: Linker, estimate: Estimate, name: str, expr: Expr, limits: Range, step: Step) -> Expr:
    """Test a step against its range, and return its value before it is held there."""
    value = linker.add(name if limits.hold(name) == name else f"{name}_raw", expr)
    for test, edge, far_edge in ((">=", limits.low, limits.far_low), ("<=", limits.high, limits.far_high)):
        estimate.clear[Flag.AT_EDGE].append(True if edge is None else apply(test, value, float(edge)))
        if far_edge is not None:
            reason = _beyond(step, far_edge, above=test == "<=")
            estimate.require(Flag.OUTSIDE, apply(test, value, float(far_edge)), reason)
    return value


def _beyond(step: Step, edge: float, *, above: bool) -> str:
    """In words, that a step lies beyond an edge."""
    expr, centre = uncentred(step.expr)
    used = names(expr)
    if isinstance(expr, str) and expr.startswith("mag_"):
        return f"{expr[4:]} is {'fainter' if above else 'brighter'} than {edge + centre:.4g}"
    if len(used) <= 2 and all(name.startswith(("mag_", "err_")) or name == "redshift" for name in used):
        return f"{render(expr).replace('mag_', '')} is {'above' if above else 'below'} {edge + centre:.3g}"
    words = "the luminosity is" if "aperture" in used else "the colours are"
    return f"{words} unlike those of the training galaxies"
