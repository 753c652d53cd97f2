"""Algebra that shortens a query in which every use of a step repeats its text. It changes the last digit."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

from annotator.export.terms import Term, polynomial_terms
from annotator.formula.expression import Expr, Op, apply, is_condition, walk
from annotator.formula.printer import literal
from annotator.formula.steps import Step
from annotator.link.program import Program

#: Each term of a sum with its coefficient. The constant's term is 1.
Terms = dict[Expr, float]


def shortened(program: Program) -> Program:
    """The program with its polynomials factored, its sums collected and its squares as powers."""
    steps: dict[str, Expr] = {}
    sizes: dict[str, int] = {}

    def short(expr: Expr) -> Expr:
        match expr:
            case Op("*", (left, right)) if left == right:
                return Op("power", (inner(left), literal("2")))
            case Op(name, args):
                return Op(name, tuple(map(short if name in ("+", "-") else inner, args)))
        return expr

    def inner(expr: Expr) -> Expr:
        return (
            collected(short(expr), steps, {})
            if isinstance(expr, Op) and not is_condition(expr)
            else short(expr)
        )

    for step in program.steps:
        steps[step.name] = inner(factored(step.expr, lambda name: sizes.get(name, 1)))
        sizes[step.name] = sum(sizes.get(x, 1) if isinstance(x, str) else 1 for x in walk(steps[step.name]))
    return replace(program, steps=tuple(Step(name, expr) for name, expr in steps.items()))


def factored(expr: Expr, length: Callable[[str], int]) -> Expr:
    """A polynomial with its longest and commonest factors taken out first. Anything else is unchanged."""

    def horner(terms: list[Term]) -> Expr:
        counts = Counter(name for term in terms for name in dict.fromkeys(term.factors))
        if not counts:
            return float(sum(term.coefficient for term in terms))
        name = max(counts, key=lambda name: (counts[name] - 1) * length(name))
        inside = [term for term in terms if name in term.factors]
        power = min(term.factors.count(name) for term in inside)
        inside = [Term(c, tuple((Counter(x) - Counter({name: power})).elements())) for c, x in inside]
        factor = Op("power", (name, literal(str(power)))) if power > 1 else name
        rest = horner([term for term in terms if name not in term.factors])
        return apply("+", rest, apply("*", horner(inside), factor))

    terms = polynomial_terms(expr)
    return horner(terms) if terms and len(terms) < 200 and max(len(t.factors) for t in terms) > 1 else expr


def collected(expr: Expr, steps: Mapping[str, Expr], opened: dict[str, Terms]) -> Expr:
    """A sum with like terms joined, looking into the steps that it uses.

    A step that is used twice is one level of a tree that doubles, so its terms are kept in `opened`.
    """

    def terms(part: Expr) -> Terms:
        match part:
            case float():
                return {1.0: part}
            case str() if part in steps:
                if part not in opened:
                    found = terms(steps[part])
                    opened[part] = {part: 1.0} if list(found) == [steps[part]] else found
                return opened[part]
            case Op("+" | "-" as sign, (a, b)):
                return joined(terms(a), terms(b), 1.0 if sign == "+" else -1.0)
            case Op("*", (float() as factor, x)) | Op("*", (x, float() as factor)):
                return joined({}, terms(x), factor)
            case Op("/", (x, float() as divisor)):
                return joined({}, terms(x), 1 / divisor)
        return {part: 1.0}

    def joined(into: Terms, other: Terms, factor: float) -> Terms:
        return into | {x: into.get(x, 0.0) + factor * c for x, c in other.items()}

    result: Expr = 0.0
    for x, exact in sorted(terms(expr).items(), key=lambda term: term[0] == 1.0):
        c = float(f"{exact:.14g}")
        result = apply("-", result, x) if c == -1 else apply("+", result, apply("*", c, x))
    return result
