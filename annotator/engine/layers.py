"""Finding the dense layers among a program's steps, which both engines run as matrix products."""

from collections import Counter
from typing import NamedTuple, TypeAlias

import numpy as np

from annotator.arrays import FloatArray
from annotator.formula.expression import Expr, Op, names, substitute
from annotator.formula.steps import Step
from annotator.link.program import Program

#: What an activation calls its unit's weighted sum. No step can have this name.
SUM = "(sum)"
# Shorter sums, colours among them, keep their exact order of operations.
_FEWEST_TERMS = 4
_FEWEST_UNITS = 4
# Fewer do not repay a product of their own, apart from the other sums of the same steps.
_FEWEST_ACTIVATED = 9


class Layer(NamedTuple):
    """The steps `names`, which are `activation` of `weights @ inputs + biases`."""

    names: tuple[str, ...]
    inputs: tuple[str, ...]
    weights: FloatArray
    biases: FloatArray
    activation: Expr


Stage: TypeAlias = Step | Layer
#: The coefficient of each name. The constant is under "".
_Terms: TypeAlias = dict[str, float]


def stages(program: Program) -> list[Stage]:
    """The program's work in an order that can be run, with sums of the same steps gathered into layers."""
    steps = {step.name: step for step in program.steps}
    # Absent terms get the weight zero. That is harmless for steps, which are finite, but not for columns.
    sums = {
        name: terms
        for name, step in steps.items()
        if (terms := _terms(step.expr)) and len(terms) > _FEWEST_TERMS and all(n in steps for n in terms if n)
    }
    reads = {name: set(sums[name]) if name in sums else set(names(s.expr)) for name, s in steps.items()}
    readers = Counter(name for read in reads.values() for name in read)
    readers.update(name for o in program.outputs for name in (*names(o.value), *names(o.valid)))
    depths: dict[str, int] = {}
    activations: dict[str, Step] = {}
    for name, read in reads.items():
        depths[name] = (name in sums) + max((depths.get(other, 0) for other in read), default=0)
        if len(read) == 1 and name not in program.conditions and (only := min(read)) in sums:  # noqa: SIM102
            if readers[only] == 1:
                activations[only] = Step(name, substitute(steps[name].expr, {only: SUM}))
    uses = Counter((depths[name], step.expr) for name, step in activations.items())
    activations = {n: s for n, s in activations.items() if uses[depths[n], s.expr] >= _FEWEST_ACTIVATED}
    alike: dict[tuple[int, Expr], list[str]] = {}
    for name in sums:
        alike.setdefault((depths[name], activations[name].expr if name in activations else SUM), []).append(
            name
        )
    ordered: list[tuple[int, Stage]] = []
    for (depth, activation), candidates in alike.items():
        for units in _dense_groups(candidates, reads):
            results = [activations[unit].name if unit in activations else unit for unit in units]
            used = {name for unit in units for name in sums[unit]}
            inputs = tuple(name for name in reads if name in used)
            matrix = np.array([[sums[unit].get(name, 0.0) for name in ("", *inputs)] for unit in units])
            ordered.append(
                (depth, Layer(tuple(results), inputs, matrix[:, 1:].copy(), matrix[:, 0], activation))
            )
            for name in {*units, *results}:
                del steps[name]
    ordered += [(depths[name], step) for name, step in steps.items()]
    return [stage for _, stage in sorted(ordered, key=lambda pair: pair[0])]


def _terms(expr: Expr) -> _Terms | None:
    """The expression as a constant and multiples of names, if it is written so."""
    terms, pending = {"": 0.0}, [(expr, 1.0)]
    while pending:
        part, sign = pending.pop()
        if isinstance(part, Op):
            operation, left, right = part.name, part.args[0], part.args[-1]
            if operation in ("+", "-"):
                pending += (left, sign), (right, sign if operation == "+" else -sign)
            elif operation == "neg":
                pending.append((left, -sign))
            elif operation == "*" and isinstance(left, float) and isinstance(right, str):
                terms[right] = terms.get(right, 0.0) + sign * left
            else:
                return None
        elif isinstance(part, str):
            terms[part] = terms.get(part, 0.0) + sign
        else:
            terms[""] += sign * part
    return terms


def _dense_groups(units: list[str], reads: dict[str, set[str]]) -> list[list[str]]:
    """Sums that read mostly the same steps. Those of different formulas do not."""
    groups: list[tuple[list[str], set[str]]] = []
    for unit in units:
        for members, read in groups:
            if 2 * len(read & reads[unit]) > len(read | reads[unit]):
                members.append(unit)
                read.update(reads[unit])
                break
        else:
            groups.append(([unit], set(reads[unit])))
    return [members for members, _ in groups if len(members) >= _FEWEST_UNITS]
