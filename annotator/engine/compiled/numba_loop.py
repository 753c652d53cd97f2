"""Compiling a program's steps with numba into one vectorised loop, as object code.

The loop takes raw addresses, so it reads and writes FITS rows in place and needs nothing of numba's
at run time.
"""

import math
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from annotator.engine.compiled.loader import ENTRY, FLOAT32, FLOAT64, INT16, SWAPPED, TILE
from annotator.formula.expression import LARGEST

# Fusing a product and a sum only drops a rounding. Nothing may be reordered, and NaN must stay NaN.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
_HELPER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_inline = numba.njit(forceinline=True, **_HELPER)


def _instruction(signature: Any, emit: Callable[..., Any]) -> Any:
    """A function that is a few of LLVM's instructions, which `emit(builder, *arguments)` writes."""
    found = signature, lambda context, builder, _, arguments: emit(builder, *arguments)
    shapes = [lambda context, a: found, lambda context, a, b: found, lambda context, a, b, c: found]
    return intrinsic(shapes[len(signature.args) - 1])


def _reader(kind: ir.Type) -> Any:
    def emit(builder: Any, address: Any, swapped: Any) -> Any:
        whole = ir.IntType(32 if kind == ir.FloatType() else 64)
        bits = builder.load(builder.inttoptr(address, whole.as_pointer()), align=1)
        return builder.fpext(
            builder.bitcast(builder.select(swapped, builder.bswap(bits), bits), kind), _DOUBLE
        )

    return _instruction(_F(types.intp, types.boolean), emit)


def _writer(convert: Callable[[Any, Any], Any]) -> Any:
    def emit(builder: Any, address: Any, swapped: Any, value: Any) -> Any:
        bits = convert(builder, value)
        place = builder.inttoptr(address, bits.type.as_pointer())
        builder.store(builder.select(swapped, builder.bswap(bits), bits), place, align=1)
        return value

    return _instruction(_F(types.intp, types.boolean, _F), emit)


_F, _DOUBLE = types.float64, ir.DoubleType()
_read32, _read64 = _reader(ir.FloatType()), _reader(_DOUBLE)
_write32 = _writer(lambda b, value: b.bitcast(b.fptrunc(value, ir.FloatType()), ir.IntType(32)))
_write64 = _writer(lambda b, value: b.bitcast(value, ir.IntType(64)))
_write16 = _writer(lambda b, value: b.fptosi(value, ir.IntType(16)))
_bits = _instruction(types.int64(_F), lambda b, x: b.bitcast(x, ir.IntType(64)))
_from_bits = _instruction(_F(types.int64), lambda b, x: b.bitcast(x, _DOUBLE))
_select = _instruction(_F(types.boolean, _F, _F), lambda b, test, x, y: b.select(test, x, y))
_min = _instruction(_F(_F, _F), lambda b, x, y: b.select(b.fcmp_ordered("<", y, x), y, x))
_max = _instruction(_F(_F, _F), lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(11, -1, -1))
_ATANH_SERIES = tuple(2 / math.log(10) / n for n in range(19, 0, -2))
_LN2, _LOG10_2, _HALF_ROOT2 = math.log(2), math.log10(2), 0x3FE6A09E667F3BCD


# The library's exp and log10 are calls, which would stop the loop from being vectorised.
@_inline
def _exp(x: float) -> float:
    x = _min(_max(x, -708.0), 709.0)
    shifted = x * (1 / _LN2) + _ROUNDER
    rest = x - (shifted - _ROUNDER) * _LN2
    series = 0.0
    for term in _EXP_SERIES:
        series = series * rest + term
    return _from_bits(_bits(series) + (_bits(shifted) << 52))


@_inline
def _log10(x: float) -> float:
    power = (_bits(x) - _HALF_ROOT2) >> 52
    rest = _from_bits(_bits(x) - (power << 52))
    ratio = (rest - 1) / (rest + 1)
    series = 0.0
    for term in _ATANH_SERIES:
        series = series * (ratio * ratio) + term
    return _select(x > 0, numba.int32(power) * _LOG10_2 + ratio * series, math.nan)


@_inline
def _gather(layout: Any, column: int, start: int, rows: int, tile: Any) -> None:
    stride, code, place = layout[3 * column + 1], layout[3 * column + 2], column * TILE
    address, swapped = layout[3 * column] + start * stride, code & SWAPPED != 0
    if code & FLOAT32:
        for row in range(rows):
            tile[place + row] = _read32(address + row * stride, swapped)
    elif code & FLOAT64:
        for row in range(rows):
            tile[place + row] = _read64(address + row * stride, swapped)


@_inline
def _scatter(layout: Any, column: int, start: int, rows: int, tile: Any) -> None:
    stride, code, place = layout[3 * column + 1], layout[3 * column + 2], column * TILE
    address, swapped = layout[3 * column] + start * stride, code & SWAPPED != 0
    if code & FLOAT32:
        for row in range(rows):
            _write32(address + row * stride, swapped, tile[place + row])
    elif code & FLOAT64:
        for row in range(rows):
            _write64(address + row * stride, swapped, tile[place + row])
    elif code & INT16:
        for row in range(rows):
            _write16(address + row * stride, swapped, tile[place + row])


def object_code(source: str, machine: llvm.TargetMachine) -> bytes | None:
    """Object code for the function `run` that the source defines. None if it could not stand alone."""
    namespace = {
        "sqrt": math.sqrt,
        "exp": _exp,
        "log10": _log10,
        "min": _min,
        "max": _max,
        "select": _select,
        "gather": _gather,
        "scatter": _scatter,
        "nan": math.nan,
        "LARGEST": LARGEST,
        "__name__": "kernel",
    }
    exec(source, namespace)  # printed from checked trees, with names that the linker chose
    signature = types.void(types.CPointer(types.intp), *[types.intp] * 3, types.CPointer(_F))
    function = numba.cfunc(signature, **_OPTIONS)(namespace["run"])
    module = llvm.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = ENTRY
    symbols = [*module.functions, *module.global_variables]
    if any(item.is_declaration and not item.name.startswith("llvm.") for item in symbols):
        return None  # loading code with an unresolved symbol would abort the process
    return bytes(machine.emit_object(module))
