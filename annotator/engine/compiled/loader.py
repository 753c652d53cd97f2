"""Compiling a program for this processor, and calling it."""

import ctypes
import hashlib
from collections.abc import Sequence

import llvmlite.binding as llvm
import numpy as np

from annotator.arrays import Array
from annotator.engine.compiled import code_cache
from annotator.engine.compiled.assembly import DTYPES, TILE, assembly
from annotator.engine.layers import Stage
from annotator.link.program import Program

_TYPE_NUMBERS = {dtype: place for place, dtype in enumerate(DTYPES)}
_PROTOTYPE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)

if llvm.llvm_version_info < (20,):
    raise ImportError("llvmlite is older than 0.45")


def _lanes() -> int:
    """The rows that two vector registers hold."""
    return 16 if llvm.get_host_cpu_features().get("avx512f") else 8


def _module(text: str) -> llvm.ModuleRef:
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return module


def _object_code(text: str, machine: llvm.TargetMachine, processor: dict[str, str]) -> bytes:
    key = hashlib.sha256(f"{machine.triple} {processor} {llvm.llvm_version_info} {text}".encode()).hexdigest()
    code = code_cache.fetch(key)
    if code is None:
        code = bytes(machine.emit_object(_module(text)))
        code_cache.store(key, code)
    return code


class CompiledKernel:
    def __init__(self, program: Program, stages: Sequence[Stage]) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        processor = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
        # Only with the default code model does llvmlite choose an object format that it can load on Windows.
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(**processor, opt=2, jit=True)
        # The text holds numbers and names of our own making, and nothing from a file.
        code = _object_code(assembly(program, stages, _lanes()), machine, processor)
        llvm.check_jit_execution()
        self._engine = llvm.create_mcjit_compiler(_module(""), machine)  # owns the memory that holds the code
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._run = _PROTOTYPE(self._engine.get_function_address("kernel"))
        self._columns = len(program.inputs) + len(program.outputs)

    def __call__(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        rows = len(outputs[0])
        columns = [a if a.dtype in _TYPE_NUMBERS else a.astype(np.float64) for a in inputs] + list(outputs)
        # The code trusts these addresses.
        assert inputs and len(columns) == self._columns and all(a.shape == (rows,) for a in columns)
        places = [(a.__array_interface__["data"][0], a.strides[0], _TYPE_NUMBERS[a.dtype]) for a in columns]
        layout = np.array(places, np.int64)
        tile = np.zeros(len(columns) * TILE + 8)
        if rows:
            self._run(layout.ctypes.data, rows, -(-tile.ctypes.data // 64) * 64)
