"""Expressions in LLVM's assembly language, computed for a vector of rows at a time."""

import math
import struct
from collections.abc import Iterable

from annotator.formula.expression import LARGEST, Expr, Op

# Fusing a product and a sum only drops a rounding. Nothing may be reordered, and NaN must stay NaN.
_ARITHMETIC = {"+": "fadd contract", "-": "fsub contract", "*": "fmul contract", "/": "fdiv", "neg": "fneg"}
_COMPARISONS = {"<": "olt", "<=": "ole", ">": "ogt", ">=": "oge", "==": "oeq", "!=": "une"}
_CALLED = {"abs": "llvm.fabs", "sqrt": "llvm.sqrt", "exp": "vector_exp", "log10": "vector_log10"}
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_HALF_ROOT2 = 0x3FE6A09E667F3BCD
#: The types of a vector of numbers, of their bits and of conditions, which `header` defines.
NUMBERS, BITS, TRUTHS = "%numbers", "%bits", "%truths"


def number(value: float) -> str:
    return f"double 0x{struct.pack('>d', value).hex()}"


class Code:
    """The instructions of one function. A name in an expression is one of `values`, or a register."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.values: dict[str, str] = {}

    def emit(self, instruction: str) -> str:
        """Add an instruction, and return the register that has its result."""
        register = f"%r{len(self.lines)}"
        self.lines.append(f"{register} = {instruction}")
        return register

    def place(self, array: str, offset: int | str) -> str:
        return self.emit(f"getelementptr double, ptr {array}, i64 {offset}")

    def load(self, array: str, offset: int | str) -> str:
        return self.emit(f"load {NUMBERS}, ptr {self.place(array, offset)}, align 64")

    def store(self, expr: Expr, array: str, offset: int) -> None:
        self.lines.append(f"store {NUMBERS} {self.compute(expr)}, ptr {self.place(array, offset)}, align 64")

    def broadcast(self, array: str, offset: int) -> str:
        value = self.emit(f"load double, ptr {self.place(array, offset)}")
        first = self.emit(f"insertelement {NUMBERS} poison, double {value}, i32 0")
        return self.emit(f"shufflevector {NUMBERS} {first}, {NUMBERS} poison, %lanes zeroinitializer")

    def run(self, name: str, *args: Expr) -> str:
        return self.compute(Op(name, args))

    def compute(self, expr: Expr) -> str:
        if isinstance(expr, bool):
            return f"splat (i1 {int(expr)})"
        if isinstance(expr, str):
            return self.values.get(expr, expr)
        if not isinstance(expr, Op):
            return f"splat ({number(expr)})"
        name, args = expr.name, [self.compute(arg) for arg in expr.args]
        if name in _ARITHMETIC:
            return self.emit(f"{_ARITHMETIC[name]} {NUMBERS} {', '.join(args)}")
        if name in _COMPARISONS:
            return self.emit(f"fcmp {_COMPARISONS[name]} {NUMBERS} {', '.join(args)}")
        if name in _CALLED:
            return self.emit(f"call {NUMBERS} @{_CALLED[name]}({NUMBERS} {args[0]})")
        if name == "select":
            return self.emit(f"select {TRUTHS} {args[0]}, {NUMBERS} {args[1]}, {NUMBERS} {args[2]}")
        if name in ("min", "max"):
            return self.run("select", Op(">" if name == "min" else "<", tuple(args)), args[1], args[0])
        if name == "clamp":
            return self.run("min", Op("max", (args[0], args[1])), args[2])
        if name == "finite":
            return self.run("<", Op("abs", (args[0],)), LARGEST)
        result = args[0]
        for other in args[1:]:
            result = self.emit(f"{name} {TRUTHS} {result}, {other}")
        return result

    def series(self, x: str, coefficients: Iterable[float]) -> str:
        """A polynomial by Horner's rule, from its highest power down."""
        result, *others = map(self.compute, coefficients)
        for coefficient in others:
            result = self.run("+", Op("*", (result, x)), coefficient)
        return result

    def bits(self, x: str) -> str:
        return self.emit(f"bitcast {NUMBERS} {x} to {BITS}")

    def from_bits(self, instruction: str) -> str:
        return self.emit(f"bitcast {BITS} {self.emit(instruction)} to {NUMBERS}")

    def function(self, signature: str, result: str | None = None) -> str:
        ending = "ret void" if result is None else f"ret {NUMBERS} {result}"
        return "\n".join([f"define internal {signature} nounwind {{", "entry:", *self.lines, ending, "}"])


def header(lanes: int) -> str:
    """The types and functions that `Code` uses, for vectors of this many rows."""
    kinds = {NUMBERS: "double", BITS: "i64", TRUTHS: "i1", "%lanes": "i32"}
    types = [f"{name} = type <{lanes} x {kind}>" for name, kind in kinds.items()]
    declared = [f"declare {NUMBERS} @llvm.{name}({NUMBERS})" for name in ("fabs", "sqrt")]
    return "\n".join([*types, *declared, _exp(), _log10()])


# The C library's exp and log10 take one number at a time.
def _exp() -> str:
    code = Code()
    x = code.run("clamp", "%x", -708.0, 709.0)
    shifted = code.run("+", Op("*", (x, 1 / math.log(2))), _ROUNDER)
    rest = code.run("-", x, Op("*", (Op("-", (shifted, _ROUNDER)), math.log(2))))
    series = code.series(rest, (1 / math.factorial(n) for n in range(11, -1, -1)))
    power = code.emit(f"shl {BITS} {code.bits(shifted)}, splat (i64 52)")
    result = code.from_bits(f"add {BITS} {code.bits(series)}, {power}")
    return code.function(f"{NUMBERS} @vector_exp({NUMBERS} %x)", result)


def _log10() -> str:
    code = Code()
    bits = code.bits("%x")
    scaled = code.emit(f"sub {BITS} {bits}, splat (i64 {_HALF_ROOT2})")
    power = code.emit(f"ashr {BITS} {scaled}, splat (i64 52)")
    rest = code.from_bits(f"sub {BITS} {bits}, {code.emit(f'shl {BITS} {power}, splat (i64 52)')}")
    ratio = code.run("/", Op("-", (rest, 1.0)), Op("+", (rest, 1.0)))
    series = code.series(code.run("*", ratio, ratio), (2 / math.log(10) / n for n in range(19, 0, -2)))
    twos = code.run("-", code.from_bits(f"add {BITS} {power}, {code.bits(code.compute(_ROUNDER))}"), _ROUNDER)
    value = code.run("+", Op("*", (twos, math.log10(2))), Op("*", (ratio, series)))
    otherwise = code.run("select", Op("==", ("%x", 0.0)), -math.inf, math.nan)
    result = code.run("select", Op(">", ("%x", 0.0)), value, otherwise)
    return code.function(f"{NUMBERS} @vector_log10({NUMBERS} %x)", result)
