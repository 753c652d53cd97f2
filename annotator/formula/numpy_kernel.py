"""Running a program with numpy."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from annotator.formula.expression import LARGEST, Expr, Op, names
from annotator.formula.printer import Syntax, render
from annotator.formula.program import Program

Array: TypeAlias = NDArray[Any]
FloatArray: TypeAlias = NDArray[np.float64]
#: Fills one array for each output from one array for each input. They may have any byte order and stride.
Kernel: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], None]

# Long enough to repay numpy's cost for each call, short enough for the live steps to stay in cache.
BLOCK_ROWS = 8192


def _select(condition: Any, chosen: Any, other: Any) -> Any:
    # Most conditions hold for every row of a block, and counting is far cheaper than choosing.
    count = np.count_nonzero(condition)
    if count == 0:
        return other
    if count == np.size(condition):
        return chosen
    return np.where(condition, chosen, other)


_NAMESPACE = {
    "__builtins__": {},
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log10": np.log10,
    "exp": np.exp,
    "min": np.minimum,
    "max": np.maximum,
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "select": _select,
    "finite": lambda x: np.abs(x) < LARGEST,
    "nan": np.nan,
}
_SYNTAX = Syntax(
    number=repr, name=lambda name: f"v_{name}", operators={"and": "&", "or": "|"}, bitwise_logic=True
)


def _source(program: Program) -> str:
    """A function of the inputs that frees each step's array after its last use."""
    results: list[Expr] = [Op("select", (output.valid, output.value, "nan_")) for output in program.outputs]
    live = {name for result in results for name in names(result)}
    lines = [f"return [{', '.join(render(result, _SYNTAX) for result in results)}]"]
    for step in reversed(program.steps):
        if dead := sorted(set(names(step.expr)) - live):
            lines.append(f"del {', '.join(map(_SYNTAX.name, dead))}")
            live.update(dead)
        lines.append(f"{_SYNTAX.name(step.name)} = {render(step.expr, _SYNTAX)}")
    parameters = "".join(f"{_SYNTAX.name(item.name)}, " for item in program.inputs)
    return "\n    ".join([f"def run({parameters}v_nan_=nan):", *reversed(lines)])


def numpy_kernel(program: Program) -> Kernel:
    namespace: dict[str, Any] = dict(_NAMESPACE)
    exec(_source(program), namespace)  # printed from checked trees, with names that the linker chose
    run = namespace["run"]
    types = [bool if item.test else np.float64 for item in program.inputs]

    def kernel(inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        with np.errstate(all="ignore"):
            for start in range(0, len(outputs[0]), BLOCK_ROWS):
                rows = slice(start, start + BLOCK_ROWS)
                block = [np.ascontiguousarray(a[rows], t) for a, t in zip(inputs, types, strict=True)]
                for output, result in zip(outputs, run(*block), strict=True):
                    output[rows] = result

    return kernel


def run_exactly(program: Program, inputs: Sequence[Array]) -> dict[str, FloatArray]:
    """Every output in double precision, by name."""
    outputs = [np.empty(len(inputs[0])) for _ in program.outputs]
    numpy_kernel(program)(inputs, outputs)
    return {output.name: values for output, values in zip(program.outputs, outputs, strict=True)}
