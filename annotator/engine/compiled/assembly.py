"""A program in LLVM's assembly language. It takes raw addresses, so it works on FITS rows in place."""

import math
from collections.abc import Sequence

import numpy as np

from annotator.engine.compiled.vectors import NUMBERS, Code, header, number
from annotator.engine.layers import SUM, Layer, Stage
from annotator.formula.expression import Op
from annotator.link.program import Program

#: Rows are decoded, computed and encoded this many at a time, inside the first-level cache.
TILE = 128
#: The types that the code reads and writes, in the order of their numbers.
DTYPES = [np.dtype(order + kind) for kind in ("f4", "f8", "i2") for order in "<>"]
# For each size in bytes: how the integer %bits becomes the double %value, and the reverse.
_DECODE = {
    4: "%single = bitcast i32 %bits to float\n%value = fpext float %single to double",
    8: "%value = bitcast i64 %bits to double",
    2: "%value = sitofp i16 %bits to double",
}
_ENCODE = {
    4: "%single = fptrunc double %value to float\n%raw = bitcast float %single to i32",
    8: "%raw = bitcast double %value to i64",
    2: "%raw = fptosi double %value to i16",
}
# So many units of a layer keep their sums in registers, two each, on a processor that has sixteen.
_BLOCK_UNITS = 6


def assembly(program: Program, stages: Sequence[Stage], lanes: int) -> str:
    """It defines `kernel(layout, rows, tile)`, which computes `lanes` rows at a time.

    For each input and then each output, `layout` has an address, a stride and a place in DTYPES, and
    `tile` has room for TILE doubles.
    """
    inputs, columns = len(program.inputs), len(program.inputs) + len(program.outputs)
    layers = [_layer(f"layer{n}", stage, lanes) for n, stage in enumerate(stages) if isinstance(stage, Layer)]
    copies = [_copy(dtype, way) for way in ("gather", "scatter") for dtype in DTYPES]
    steps = _steps(program, stages, lanes)
    return "\n".join([header(lanes), *layers, steps, *copies, _kernel(inputs, columns, lanes)])


def _loop(name: str, before: str, body: str, *, stop: int | str, start: int = 0, step: int = 1) -> str:
    """A loop that follows the block `before`, and runs at least once. It counts in %name."""
    return f"""br label %{name}.body
{name}.body:
%{name} = phi i64 [{start}, %{before}], [%{name}.next, %{name}.test]
{body}
br label %{name}.test
{name}.test:
%{name}.next = add i64 %{name}, {step}
%{name}.more = icmp slt i64 %{name}.next, {stop}
br i1 %{name}.more, label %{name}.body, label %{name}.end
{name}.end:"""


def _kernel(inputs: int, columns: int, lanes: int) -> str:
    def copy(way: str, before: str, start: int, stop: int) -> str:
        functions = ", ".join(f"ptr @{way}{place}" for place in range(len(DTYPES)))
        tables.append(f"@{way} = internal constant [{len(DTYPES)} x ptr] [{functions}]")
        fields = "\n".join(
            f"%{way}.{field}.at = getelementptr [3 x i64], ptr %layout, i64 %{way}, i64 {place}\n"
            f"%{way}.{field} = load i64, ptr %{way}.{field}.at"
            for place, field in enumerate(("address", "stride", "type"))
        )
        body = f"""{fields}
%{way}.offset = mul i64 %start, %{way}.stride
%{way}.first = add i64 %{way}.address, %{way}.offset
%{way}.values = getelementptr [{TILE} x double], ptr %tile, i64 %{way}
%{way}.entry = getelementptr ptr, ptr @{way}, i64 %{way}.type
%{way}.copy = load ptr, ptr %{way}.entry
call void %{way}.copy(i64 %{way}.first, i64 %{way}.stride, i64 %rows, ptr %{way}.values)"""
        return _loop(way, before, body, start=start, stop=stop)

    tables: list[str] = []
    compute = "%vector = getelementptr double, ptr %tile, i64 %row\ncall void @steps(ptr %vector)"
    body = f"""%left = sub i64 %total, %start
%rows = call i64 @llvm.smin(i64 %left, i64 {TILE})
{copy("gather", "start.body", 0, inputs)}
{_loop("row", "gather.end", compute, stop="%rows", step=lanes)}
{copy("scatter", "row.end", inputs, columns)}"""
    return f"""{" ".join(tables)}
declare i64 @llvm.smin(i64, i64)
{" ".join(f"declare i{bits} @llvm.bswap.i{bits}(i{bits})" for bits in (16, 32, 64))}
define void @kernel(ptr %layout, i64 %total, ptr %tile) nounwind {{
entry:
{_loop("start", "entry", body, stop="%total", step=TILE)}
ret void
}}"""


def _copy(dtype: np.dtype[np.generic], way: str) -> str:
    """The function that gathers a column's values into the tile, or scatters them from it."""
    whole = f"i{8 * dtype.itemsize}"
    swap = f"call {whole} @llvm.bswap.{whole}({whole} %raw)"
    swap = f"bitcast {whole} %raw to {whole}" if dtype.isnative else swap
    if way == "gather":
        move = f"%raw = load {whole}, ptr %cell, align 1\n%bits = {swap}\n{_DECODE[dtype.itemsize]}\n"
        move += "store double %value, ptr %slot"
    else:
        move = f"%value = load double, ptr %slot\n{_ENCODE[dtype.itemsize]}\n%bits = {swap}\n"
        move += f"store {whole} %bits, ptr %cell, align 1"
    body = f"""%offset = mul i64 %row, %stride
%address = add i64 %first, %offset
%cell = inttoptr i64 %address to ptr
%slot = getelementptr double, ptr %values, i64 %row
{move}"""
    name = f"{way}{DTYPES.index(dtype)}"
    return f"""define internal void @{name}(i64 %first, i64 %stride, i64 %rows, ptr %values) nounwind {{
entry:
{_loop("row", "entry", body, stop="%rows")}
ret void
}}"""


def _steps(program: Program, stages: Sequence[Stage], lanes: int) -> str:
    """The function that computes one vector of the tile's rows."""
    code = Code()
    for place, item in enumerate(program.inputs):
        value = code.load("%tile", place * TILE)
        code.values[item.name] = code.run(">", value, 0.0) if item.test else value
    arrays: dict[tuple[str, ...], str] = {}
    for place, stage in enumerate(stages):
        if not isinstance(stage, Layer):
            code.values[stage.name] = code.compute(stage.expr)
            continue
        if stage.inputs not in arrays:
            arrays[stage.inputs] = code.emit(f"alloca {NUMBERS}, i64 {len(stage.inputs)}, align 64")
            for row, name in enumerate(stage.inputs):
                code.store(name, arrays[stage.inputs], row * lanes)
        size = math.prod(_blocks(stage))
        results = arrays[stage.names] = code.emit(f"alloca {NUMBERS}, i64 {size}, align 64")
        code.lines.append(f"call void @layer{place}(ptr {arrays[stage.inputs]}, ptr {results})")
        code.values |= {name: code.load(results, row * lanes) for row, name in enumerate(stage.names)}
    for place, output in enumerate(program.outputs, len(program.inputs)):
        code.store(Op("select", (output.valid, output.value, math.nan)), "%tile", place * TILE)
    return code.function("void @steps(ptr %tile)")


def _blocks(layer: Layer) -> tuple[int, int]:
    """The number of blocks of a layer's units, and the units in each."""
    blocks = math.ceil(len(layer.names) / _BLOCK_UNITS)
    return blocks, math.ceil(len(layer.names) / blocks)


def _layer(name: str, layer: Layer, lanes: int) -> str:
    """A block of sums stays in registers while each input is added to them all."""
    (blocks, units), width = _blocks(layer), len(layer.inputs)
    padded = np.zeros((blocks * units, 1 + width))
    padded[: len(layer.names)] = np.column_stack([layer.biases, layer.weights])
    table = padded.reshape(blocks, units, -1).transpose(0, 2, 1).ravel().tolist()
    code = Code()

    def written() -> str:
        """The instructions since the last call."""
        text = "\n".join(filter(None, code.lines))
        code.lines[:] = [""] * len(code.lines)
        return text

    biases = code.emit(f"getelementptr [{units * (1 + width)} x double], ptr @{name}.weights, i64 %block")
    starts = [code.broadcast(biases, unit) for unit in range(units)]
    before = written()
    weights = code.emit(f"getelementptr [{units} x double], ptr {biases}, i64 %input")
    value = code.load(code.emit(f"getelementptr {NUMBERS}, ptr %inputs, i64 %input"), -lanes)
    sums = [
        code.run("+", f"%sum{unit}", Op("*", (code.broadcast(weights, unit), value))) for unit in range(units)
    ]
    carried = [
        f"%sum{unit} = phi {NUMBERS} [{starts[unit]}, %block.body], [{sums[unit]}, %input.test]"
        for unit in range(units)
    ]
    products = _loop("input", "block.body", "\n".join([*carried, written()]), start=1, stop=1 + width)
    results = code.emit(f"getelementptr [{units} x {NUMBERS}], ptr %results, i64 %block")
    for unit in range(units):
        code.values[SUM] = sums[unit]
        code.store(layer.activation, results, unit * lanes)
    code.lines = [_loop("block", "entry", "\n".join([before, products, written()]), stop=blocks)]
    constants = (
        f"@{name}.weights = internal constant [{len(table)} x double] [{', '.join(map(number, table))}]"
    )
    return f"{constants}\n{code.function(f'void @{name}(ptr %inputs, ptr %results)')}"
