"""Adapting a fixed formula to other photometry, by correcting what goes in and what comes out.

corrected_B = mag_B + offset_B + term_B × (mag_B - mag_reference - its median)      for the other bands
value = a line in the formula's own, which for a redshift is in ln(1 + z)
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from annotator.arrays import FloatArray
from annotator.engine.kernel import kernel_for
from annotator.formula.expression import Expr, apply, substitute
from annotator.formula.model import Band, Formula
from annotator.formula.steps import Range, Step, fill, needed
from annotator.link.program import Output, Program
from annotator.tables.inputs import Input
from annotator.training.frame import Frame
from annotator.training.rounding import linear, significant
from annotator.training.sample import Sample

#: The expected sizes of an offset in magnitudes, a colour term, and the line's change of slope.
PRIOR = 0.1
#: A redshift's line should not take over the offsets' work. Other quantities may be on any scale.
REDSHIFT_PRIOR, FREE = 0.02, 1e12
MOST_ROWS, ROUNDS, NUDGE = 2_000, 12, 0.02
#: Reweighting falls short of the minimum, so each step is lengthened.
STRIDE = 1.5
LOWEST_REDSHIFT = 0.001


@dataclass(frozen=True)
class Correction:
    #: For each band that is corrected.
    offsets: FloatArray
    terms: FloatArray
    intercept: float = 0.0
    slope: float = 1.0
    offset_errors: tuple[float, ...] = ()


def started(name: str) -> str:
    """What a step of the starting formula is called in the adapted one."""
    return f"start_{name}"


@dataclass(frozen=True)
class Start:
    """A formula, and the frame and sample of the table to which it is to be adapted."""

    formula: Formula
    frame: Frame
    sample: Sample

    @cached_property
    def own_names(self) -> dict[str, str]:
        """The table's name for each of the formula's bands that it has."""
        own = {band.name.lower(): band.name for band in self.frame.bands}
        return {band: own[band.lower()] for band in self.formula.band_names if band.lower() in own}

    @cached_property
    def corrected(self) -> list[Band]:
        bands = self.formula.bands
        return [band for band in bands if band.name in self.own_names and band.name != self.formula.reference]

    @cached_property
    def centres(self) -> FloatArray:
        """The median colour of each corrected band against the reference."""
        colours = [f"mag_{self.own_names[b.name]} - mag_{self.frame.reference}" for b in self.corrected]
        return np.median(self.frame.values(self.sample, [*map(fill, colours)]), axis=0).round(2)

    @property
    def unchanged(self) -> Correction:
        return Correction(np.zeros(len(self.corrected)), np.zeros(len(self.corrected)))

    @cached_property
    def inputs(self) -> dict[str, Expr]:
        """The formula's inputs, uncorrected, in the frame's names."""
        has_errors = self.sample.photometry.has_errors
        found: dict[str, Expr] = {"has_errors": "has_errors" if has_errors else 0.0}
        found |= {name: name for name in ("redshift", "aperture") if self.formula.uses_distance}
        for band in self.formula.bands:
            own = self.own_names.get(band.name)
            found[f"mag_{band.name}"] = f"mag_{own}" if own else float(band.median or 0)
            found[f"err_{band.name}"] = f"err_{own}" if own and has_errors else float(band.error or 0)
            found[f"has_{band.name}"] = f"has_{own}" if own in self.frame.optional else float(bool(own))
        return found

    def steps(self, correction: Correction) -> list[Step]:
        """The corrected magnitudes, and the formula's own steps on them."""
        steps, meant, reference = [], dict(self.inputs), f"mag_{self.frame.reference}"
        for band, offset, term, centre in zip(
            self.corrected, correction.offsets, correction.terms, self.centres, strict=True
        ):
            values = np.round([offset - term * centre, 1 + term, -term], 5)
            line = linear(values, [meant[f"mag_{band.name}"], reference])
            steps.append(Step(f"corrected_{band.name}", Range(high=band.limit).hold(line)))
            meant[f"mag_{band.name}"] = steps[-1].name
        meant |= {step.name: started(step.name) for step in self.formula.steps}
        own = [Step(started(s.name), substitute(s.expr, meant), s.range) for s in self.formula.steps]
        return [*steps, *own]

    def adapted(self, correction: Correction) -> Formula:
        """It keeps the starting formula's range, in corrected magnitudes, beside the frame's."""
        a, b, value = correction.intercept, correction.slope, started("value")
        results = [Step("value", linear([a, b], [value])), Step("error", apply("*", b, started("error")))]
        if self.frame.quantity.relative:
            power = fill("exp(a + b * log10(1 + max(z, 0))) - 1", a=a, b=round(b * math.log(10), 6), z=value)
            error = fill("b * e * (1 + value) / (1 + max(z, 0))", b=b, e=started("error"), z=value)
            results = [Step("value", power, Range(low=LOWEST_REDSHIFT)), Step("error", error)]
        lines = {"w": (0.0, 1.0), "mu": (a, b), "s": (0.0, b)}
        for name in self.formula.mixture_steps:
            results.append(Step(name, linear(lines[name.rstrip("0123456789")], [started(name)])))
        return replace(
            self.frame.formula([*self.steps(correction), *results], self.formula.form),
            components=self.formula.components,
            needs_errors=self.formula.needs_errors,
            coefficients=self.formula.coefficients + 2 * len(self.corrected) + 2,
        )

    @cached_property
    def _response(self) -> Callable[[FloatArray], FloatArray]:
        """The formula's value for an array with a row for each input. Linking each time would be slow."""
        steps = needed(self.formula.steps, ["value"])[0]
        program = Program(
            tuple(Input(name, name=name) for name in self.inputs),
            tuple(Step(s.name, s.range.hold(s.expr) if s.range else s.expr) for s in steps),
            (Output("result", "value"),),
        )
        kernel = kernel_for(program, 0)

        def response(inputs: FloatArray) -> FloatArray:
            values = np.empty(inputs.shape[1])
            with np.errstate(all="ignore"):
                kernel(list(inputs), [values])
            return self._scaled(np.nan_to_num(values, posinf=0, neginf=0))

        return response

    def _scaled(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.log1p(np.maximum(values, 0))) if self.frame.quantity.relative else values

    def fit(self, sample: Sample) -> Correction:
        """The most probable correction, for Cauchy residuals and Cauchy priors."""
        sample, count = sample.thinned(MOST_ROWS), len(self.corrected)
        inputs, names = self.frame.values(sample, [*self.inputs.values()]).T.copy(), list(self.inputs)
        rows = [names.index(f"mag_{band.name}") for band in self.corrected]
        reference = inputs[names.index(f"mag_{self.formula.reference}")]
        colours = inputs[rows] - reference - self.centres[:, None]
        limits = np.array([[band.limit or np.inf] for band in self.corrected])
        target, relative = self._scaled(sample["target"]), self.frame.quantity.relative
        middle = float(np.median(self._response(inputs)))

        def model(values: FloatArray) -> tuple[FloatArray, FloatArray]:
            """The residuals and their derivatives, for the offsets, the terms, a shift and a tilt."""
            offsets, terms, (shift, tilt) = np.split(values, [count, 2 * count])
            moved = np.repeat(inputs[:, None], count + 1, axis=1)
            nudges = NUDGE * np.eye(count, count + 1, 1)[:, :, None]
            corrected = inputs[rows] + offsets[:, None] + terms[:, None] * colours
            moved[rows] = np.minimum(corrected[:, None] + nudges, limits[:, None])
            found = self._response(moved.reshape(len(moved), -1)).reshape(count + 1, -1)
            own, slopes = found[0], (1 + tilt) * (found[1:] - found[0]) / NUDGE
            derivatives = np.vstack([slopes, slopes * colours, np.ones(len(own)), own - middle])
            return own + shift + tilt * (own - middle) - target, derivatives

        priors = np.array([*[PRIOR] * 2 * count, REDSHIFT_PRIOR if relative else FREE, PRIOR])
        starts = np.zeros((2, len(priors)))
        starts[:, -2] = 0 if relative else np.median(target) - middle
        # Offsets as large as those of Vega magnitudes are found by first matching the median colours.
        medians = {band.name: band.median or 0 for band in self.formula.bands}
        usual = np.array([medians[band.name] - medians[self.formula.reference] for band in self.corrected])
        starts[1, :count] = usual - self.centres
        fits = [_most_probable(model, start, priors, sample.weights) for start in starts]
        _, values, curvature = min(fits, key=lambda fit: fit[0])
        errors = tuple(np.sqrt(np.linalg.inv(curvature).diagonal()[:count]).round(3).tolist())
        slope = round(max(1 + float(values[-1]), PRIOR), 4)
        intercept = significant(values[-2] + (1 - slope) * middle, 5)
        return Correction(values[:count].round(3), values[count:-2].round(3), intercept, slope, errors)


def _most_probable(
    model: Callable[[FloatArray], tuple[FloatArray, FloatArray]],
    values: FloatArray,
    priors: FloatArray,
    weights: FloatArray,
) -> tuple[float, FloatArray, FloatArray]:
    """The least -ln(posterior), its place and the curvature there, by Gauss-Newton steps with reweighting."""

    def measured(values: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        residuals, derivatives = model(values)
        scale = 1.5 * np.median(np.abs(residuals)) + 1e-12
        loss = weights @ (np.log(scale) + np.log1p((residuals / scale) ** 2))
        weighted, stiffness = derivatives * weights / (scale**2 + residuals**2), 1 / (priors**2 + values**2)
        curvature = weighted @ derivatives.T + np.diag(stiffness)
        step = np.linalg.solve(curvature, weighted @ residuals + stiffness * values)
        return float(loss + np.log1p((values / priors) ** 2).sum()), step, curvature

    (loss, step, curvature), length = measured(values), STRIDE
    for _ in range(ROUNDS):
        trial = measured(moved := values - length * step)
        if trial[0] < loss:
            (loss, step, curvature), values, length = trial, moved, STRIDE
        else:
            length /= 3
    return loss, values, curvature
