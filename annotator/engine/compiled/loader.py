"""Running a program as machine code. Once the code is cached, numba itself is not imported."""

import ctypes
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from annotator.arrays import Array
from annotator.engine.compiled import code_cache
from annotator.engine.numpy_kernel import Kernel
from annotator.formula.expression import Op
from annotator.formula.printer import Syntax, render
from annotator.link.program import Program

#: Rows are decoded, computed and encoded this many at a time, inside the first-level cache.
TILE = 128
FLOAT32, FLOAT64, INT16, SWAPPED = 1, 2, 4, 8
_CODES = {"f": FLOAT32, "d": FLOAT64, "h": INT16}
ENTRY = "annotator_kernel"
_SYNTAX = Syntax(
    number=repr,
    name=lambda name: f"v_{name}",
    operators={"and": "&", "or": "|"},
    functions={"clamp": "min(max({0}, {1}), {2})", "finite": "(abs({0}) < LARGEST)"},
    bitwise_logic=True,
)


def _source(program: Program) -> str:
    first_output = len(program.inputs)
    body = [
        f"{_SYNTAX.name(item.name)} = tile[row + {place * TILE}]{' > 0' if item.test else ''}"
        for place, item in enumerate(program.inputs)
    ]
    body += [f"{_SYNTAX.name(step.name)} = {render(step.expr, _SYNTAX)}" for step in program.steps]
    for place, output in enumerate(program.outputs, first_output):
        value = render(Op("select", (output.valid, output.value, "nan_")), _SYNTAX)
        body.append(f"tile[row + {place * TILE}] = {value}")
    lines = "\n            ".join(body)
    return f"""
def run(layout, inputs, columns, total, tile):
    v_nan_ = nan
    for start in range(0, total, {TILE}):
        rows = total - start if total - start < {TILE} else {TILE}
        for column in range(inputs):
            gather(layout, column, start, rows, tile)
        for row in range({TILE}):
            {lines}
        for column in range(inputs, columns):
            scatter(layout, column, start, rows, tile)
"""


def compiled_kernel(program: Program, *, may_compile: bool) -> Kernel | None:
    """The kernel from the cache or, if it `may_compile`, from numba."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    # In the small code model a coefficient is an operand. In the large one LLVM spills each to the stack.
    target = llvm.Target.from_default_triple()
    machine = target.create_target_machine(**processor, opt=3, reloc="pic", codemodel="small", jit=True)
    source = _source(program)
    helpers = (files("annotator.engine.compiled") / "numba_loop.py").read_bytes()
    key = hashlib.sha256(repr((source, helpers, machine.triple, processor, llvmlite.__version__)).encode())
    code = code_cache.fetch(key.hexdigest())
    if code is None and may_compile:
        from annotator.engine.compiled.numba_loop import object_code

        if code := object_code(source, machine):
            code_cache.store(key.hexdigest(), code)
    if code is None:
        return None
    # This memory manager keeps code and constants in one block, as the small code model needs.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine, use_lmm=True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return _Loop(engine)


class _Loop:
    def __init__(self, engine: llvm.ExecutionEngine) -> None:
        self._engine = engine  # owns the memory that holds the code
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *[ctypes.c_ssize_t] * 3, ctypes.c_void_p)
        self._run = prototype(engine.get_function_address(ENTRY))

    def __call__(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        rows = len(outputs[0])
        columns = [a if a.dtype.char in "fd" else a.astype(np.float64) for a in inputs] + list(outputs)
        # The loop trusts these addresses.
        assert all(a.shape == (rows,) for a in columns) and all(a.dtype.char in "fdh" for a in outputs)
        layout = np.array(
            [
                (
                    a.__array_interface__["data"][0],
                    a.strides[0],
                    _CODES[a.dtype.char] | SWAPPED * (not a.dtype.isnative),
                )
                for a in columns
            ],
            dtype=np.intp,
        )
        tile = np.zeros(len(columns) * TILE + 8)
        self._run(layout.ctypes.data, len(inputs), len(columns), rows, -(-tile.ctypes.data // 64) * 64)
