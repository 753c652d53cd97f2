"""Running a program with numpy, as a list of calls on a few arrays that are reused and so stay in cache."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from annotator.arrays import Array
from annotator.engine.layers import SUM, Layer, Stage
from annotator.formula.expression import CONDITIONS, LARGEST, Expr, Op, apply, names
from annotator.link.program import Program

#: Fills one array for each output from one array for each input. They may have any byte order and stride.
Kernel: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], None]

# Long enough to repay numpy's cost for each call, short enough for the live steps to stay in cache.
BLOCK_ROWS = 8192
_PRODUCT_ROWS = 64


def _product(weights: Array, inputs: Array, out: Array) -> None:
    # BLAS does small products on the calling thread. Its own threads would compete with other workers.
    def pieces(matrix: Array) -> Array:
        return matrix.reshape(len(matrix), -1, _PRODUCT_ROWS).swapaxes(0, 1)

    np.matmul(weights, pieces(inputs), out=pieces(out))


def _select(condition: Array, chosen: Array, other: Array, out: Array) -> None:
    # Most conditions hold for nearly every row, and counting is far cheaper than choosing.
    failures = condition.size - np.count_nonzero(condition)
    if failures * 32 > condition.size:
        out[:] = np.where(condition, chosen, other)
        return
    if failures:
        rows = (~condition).nonzero()
        exceptions = other[rows] if other.ndim else other
    if out is not chosen:
        out[:] = chosen
    if failures:
        out[rows] = exceptions


# Each takes its arguments and then the array for its result, which may be one of them.
_CALLS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "neg": np.negative,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log10": np.log10,
    "exp": np.exp,
    "min": lambda a, b, out: np.minimum(a, b, out=out),
    "max": lambda a, b, out: np.maximum(a, b, out=out),
    "clamp": np.ndarray.clip,
    "select": _select,
    "copy": lambda x, out: np.copyto(out, x),
}


class _Register(NamedTuple):
    number: int
    dtype: type
    #: Empty for a step, and the number of units for a layer.
    shape: tuple[int, ...]


class _Unit(NamedTuple):
    layer: _Register
    row: int


class _Plan:
    """The program as calls on registers. A register is used again once nothing will read it."""

    def __init__(self, program: Program, stages: Sequence[Stage]) -> None:
        self.registers: list[_Register] = []
        self.calls: list[tuple[Callable[..., Any], list[Any]]] = []
        self._free: list[_Register] = []
        self._readers: Counter[Any] = Counter()
        results = [
            Op("copy", (o.value,)) if o.valid is True else Op("select", (o.valid, o.value, math.nan))
            for o in program.outputs
        ]
        self._uses = Counter(name for result in results for name in names(result))
        for stage in stages:
            self._uses.update(stage.inputs if isinstance(stage, Layer) else names(stage.expr))
        self._layers: dict[tuple[str, ...], _Register] = {}
        self.inputs = [self._take(bool if item.test else np.float64) for item in program.inputs]
        self._places: dict[str, Any] = {}
        for item, register in zip(program.inputs, self.inputs, strict=True):
            self._name(item.name, register)
        for stage in stages:
            if isinstance(stage, Layer):
                self._add_layer(stage)
            else:
                self._name(stage.name, self._compute(stage.expr))
        self.outputs = [self._compute(result) for result in results]

    def _add_layer(self, layer: Layer) -> None:
        if layer.inputs not in self._layers:
            stacked = self._layers[layer.inputs] = self._take(np.float64, (len(layer.inputs),))
            for row, name in enumerate(layer.inputs):
                self.calls.append((_CALLS["copy"], [self._places[name], _Unit(stacked, row)]))
        sums = self._take(np.float64, layer.biases.shape)
        self.calls.append((_product, [layer.weights, self._layers[layer.inputs], sums]))
        self.calls.append((np.add, [sums, layer.biases[:, None], sums]))
        for name in layer.inputs:
            self._release(self._places[name])
        self._uses[SUM] = names(layer.activation).count(SUM)
        self._name(SUM, sums)
        results = self._layers[layer.names] = self._compute(layer.activation, sums.shape)
        self._places |= {name: _Unit(results, row) for row, name in enumerate(layer.names)}

    def _release(self, place: Any) -> None:
        self._readers[place] -= 1
        if isinstance(place, _Register) and not self._readers[place]:
            self._free.append(place)

    def _take(self, dtype: type, shape: tuple[int, ...] = ()) -> _Register:
        register = next((free for free in reversed(self._free) if free[1:] == (dtype, shape)), None)
        if register is None:
            self.registers.append(register := _Register(len(self.registers), dtype, shape))
        else:
            self._free.remove(register)
        self._readers[register] = 1
        return register

    def _name(self, name: str, place: Any) -> None:
        self._places[name] = place
        self._readers[place] += self._uses[name] - 1

    def _compute(self, expr: Expr, shape: tuple[int, ...] = ()) -> Any:
        """The register or the constant that holds the value, with one reading of it due."""
        if not isinstance(expr, Op):
            return self._places[expr] if isinstance(expr, str) else expr
        name, args = _for_numpy(expr)
        operands = [self._compute(arg, shape) for arg in args]
        # The first operand is freed last, so that the result takes its place.
        for operand in reversed(operands):
            self._release(operand)
        result = self._take(bool if name in CONDITIONS else np.float64, shape)
        self.calls.append((_CALLS[name], [*operands, result]))
        return result


def _for_numpy(expr: Op) -> tuple[str, tuple[Expr, ...]]:
    match expr:
        case Op("finite", (x,)):
            return "<", (Op("abs", (x,)), LARGEST)
        case Op("and" | "or" as name, parts) if len(parts) > 2:
            halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
            return name, tuple(apply(name, *half) for half in halves)
        # Against a constant, clip is three times as fast as minimum and maximum.
        case Op("min", (x, float() as high)):
            return "clamp", (x, -math.inf, high)
        case Op("max", (x, float() as low)):
            return "clamp", (x, low, math.inf)
        case Op("select", (False, _, other)):
            return "copy", (other,)
    return expr


class _Workspace:
    """A plan's calls, bound to arrays of one length."""

    def __init__(self, plan: _Plan, rows: int) -> None:
        arrays = {register: _aligned((*register.shape, rows), register.dtype) for register in plan.registers}

        def bound(place: Any) -> Array:
            if isinstance(place, _Unit):
                return arrays[place.layer][place.row]
            return arrays[place] if isinstance(place, _Register) else np.array(place)

        self.inputs, self.outputs = [*map(bound, plan.inputs)], [*map(bound, plan.outputs)]
        self.calls = [(call, tuple(map(bound, places))) for call, places in plan.calls]


def _aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Starting on a cache line, so that no vector instruction straddles two."""
    raw = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: len(raw) - 64].view(dtype).reshape(shape)


def numpy_kernel(program: Program, stages: Sequence[Stage] = ()) -> Kernel:
    """Without `stages`, the steps run one by one."""
    plan, local = _Plan(program, stages or program.steps), threading.local()

    def workspace(rows: int) -> _Workspace:
        # A short block uses the next power of two, and computes its spare rows in vain.
        size = max(1 << (rows - 1).bit_length(), _PRODUCT_ROWS)
        spaces: dict[int, _Workspace] = local.__dict__.setdefault("spaces", {})
        if size not in spaces:
            spaces[size] = _Workspace(plan, size)
        return spaces[size]

    def kernel(inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        with np.errstate(all="ignore"):
            for start in range(0, len(outputs[0]), BLOCK_ROWS):
                rows = min(BLOCK_ROWS, len(outputs[0]) - start)
                space = workspace(rows)
                for register, values in zip(space.inputs, inputs, strict=True):
                    register[:rows] = values[start : start + rows]
                for call, arguments in space.calls:
                    call(*arguments)
                for register, values in zip(space.outputs, outputs, strict=True):
                    values[start : start + rows] = register[:rows]

    return kernel
