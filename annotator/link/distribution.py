"""Columns from a redshift's distribution: a mixture of logistic distributions in x = ln(1 + z)."""

import math
from collections.abc import Mapping
from functools import partial, reduce

from annotator.errors import InputError
from annotator.formula.expression import Expr, apply, total
from annotator.formula.model import Formula
from annotator.formula.steps import Builder, fill
from annotator.link.request import Request
from annotator.link.results import Result

#: With a last step of Newton's method, these put a quantile within about 1e-7 of the truth.
_BISECTIONS = 18


class _Mixture:
    def __init__(self, builder: Builder, formula: Formula, values: Mapping[str, Expr]) -> None:
        self._builder = builder
        self.components = [
            (values[f"w{k}"], values[f"mu{k}"], values[f"s{k}"]) for k in range(1, formula.components + 1)
        ]

    def _sigmoids(self, x: Expr, sign: float) -> list[Expr]:
        # Held, because some databases take the overflow or underflow of exp as an error.
        template = "1 / (1 + exp(clamp((mu - x) * rate, -40, 40)))"
        rates = [self._builder.add("rate", apply("/", sign, s)) for _, _, s in self.components]
        return [
            fill(template, mu=mu, x=x, rate=r) for (_, mu, _), r in zip(self.components, rates, strict=True)
        ]

    def tail(self, x: Expr, sign: float = 1.0) -> Expr:
        """The probability below x or, with a sign of -1, above it."""
        terms = zip(self.components, self._sigmoids(x, sign), strict=True)
        return self._builder.add("z_tail", total([apply("*", w, sigmoid) for (w, _, _), sigmoid in terms]))

    def between(self, low: float | None, high: float | None) -> Expr:
        if high is None:
            return 1.0 if low is None else self.tail(math.log1p(low), -1.0)
        return apply("-", self.tail(math.log1p(high)), 0.0 if low is None else self.tail(math.log1p(low)))

    def beyond(self, z: Expr, limit: float) -> Expr:
        """The probability that |z - truth| / (1 + truth) exceeds the limit."""
        x = self._builder.let("z_log", "k * log10(max(1 + z, 0.01))", k=math.log(10), z=z)
        ends = (self._builder.add("z_end", apply("-", x, math.log1p(edge))) for edge in (limit, -limit))
        return apply("+", self.tail(next(ends)), self.tail(next(ends), -1.0))

    def quantile(self, level: float) -> Expr:
        """By bisection between the components' own quantiles, which enclose the mixture's."""
        let, logit = self._builder.let, math.log(level / (1 - level))
        own = [let("q_part", "mu + logit * s", mu=mu, logit=logit, s=s) for _, mu, s in self.components]
        low, high = (self._builder.add("q_end", reduce(partial(apply, end), own)) for end in ("min", "max"))
        x, step = let("q", "0.5 * (a + b)", a=low, b=high), let("q_step", "0.5 * (b - a)", a=low, b=high)
        for _ in range(_BISECTIONS):
            step = let("q_step", "0.5 * h", h=step)
            x = let("q", "x + select(p < level, h, -h)", x=x, p=self.tail(x), level=level, h=step)
        sigmoids = [self._builder.add("q_sigmoid", sigmoid) for sigmoid in self._sigmoids(x, 1.0)]
        slopes = [
            fill("w * t * (1 - t) / s", w=w, t=t, s=s)
            for (w, _, s), t in zip(self.components, sigmoids, strict=True)
        ]
        template = "exp(x + clamp((level - p) / (slope + 1e-30), -h, h)) - 1"
        return let("z_quantile", template, x=x, level=level, p=self.tail(x), slope=total(slopes), h=step)


def add_distribution(
    builder: Builder,
    result: Result,
    formula: Formula,
    values: Mapping[str, Expr],
    request: Request,
    size: int,
) -> None:
    """Add the columns that were asked for. --pdf has `size` components, those of the largest formula."""
    if not formula.components:
        raise InputError(
            f"{formula.name} is a {formula.form} formula, which gives one error and no distribution: "
            "train a redshift formula with the default --form for p(z)."
        )
    mixture = _Mixture(builder, formula, values)

    def add_probability(role: str, value: Expr, description: str) -> None:
        result.add(role, builder.let(f"z_{role}", "clamp(p, 0, 1)", p=value), description)

    for level in request.quantiles or ():
        role = f"q{100 * level:.8g}".replace(".", "p")
        result.add(role, mixture.quantile(level), f"redshift with a probability of {level:g} below it")
    for number, (low, high) in enumerate(request.ranges, 1):
        text = (
            f"{low:g} < z < {high:g}"
            if None not in (low, high)
            else f"z < {high:g}"
            if low is None
            else f"z > {low:g}"
        )
        add_probability(f"p{number}", mixture.between(low, high), f"probability that {text}")
    if request.outlier_probability:
        limit = formula.quantity.outlier
        description = f"probability that |z_phot - z| / (1 + z) > {limit:g}"
        add_probability("outlier", mixture.beyond(values["value"], limit), description)
    padded = mixture.components + [(0.0, 0.0, 1.0)] * (size - formula.components)
    for k, (w, mu, s) in enumerate(padded if request.pdf else (), 1):
        result.add(f"w{k}", w, f"weight of logistic component {k}")
        result.add(f"mu{k}", mu, f"centre of component {k} in ln(1 + z)")
        result.add(f"s{k}", s, f"scale of component {k} in ln(1 + z)")
