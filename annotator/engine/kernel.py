"""Choosing how to run a program: with numpy, or compiled where the rows repay that."""

import os
import threading
from collections.abc import Sequence

from annotator.arrays import Array
from annotator.engine.layers import stages
from annotator.engine.numpy_kernel import Kernel, numpy_kernel
from annotator.errors import InputError
from annotator.link.program import Program

# Compiling takes about as long as numpy does over this many rows, whatever the size of the program.
WORTH_COMPILING = 400_000
MOST_KEPT = 32


class Runner:
    """Starts with numpy and changes to compiled code once the rows done or expected are enough."""

    def __init__(self, program: Program) -> None:
        self._program, self._stages = program, stages(program)
        self._kernel: Kernel | None = None
        self._rows_done = 0
        self.is_compiled = False
        choice = os.environ.get("ANNOTATOR_KERNEL") or "auto"
        if choice not in ("auto", "numpy", "compiled", "numba"):
            raise InputError(f"ANNOTATOR_KERNEL is {choice!r}: set it to auto, numpy or compiled.")
        self._must_compile = choice not in ("auto", "numpy")
        # Plain columns are read for training, whose result must not depend on what is installed.
        self._may_compile = bool(program.formulas) and choice != "numpy"

    def expect(self, rows: int) -> None:
        if self._may_compile and (self._must_compile or max(self._rows_done, rows) >= WORTH_COMPILING):
            try:
                from annotator.engine.compiled.loader import CompiledKernel

                self._kernel, self.is_compiled = CompiledKernel(self._program, self._stages), True
            # llvmlite is absent, cannot load its library, or may not make executable memory.
            except (ImportError, OSError, RuntimeError) as error:
                if self._must_compile:
                    raise InputError(
                        f"ANNOTATOR_KERNEL asks for compiled code, which failed ({error}): "
                        "install the 'fast' extra, or leave the variable unset."
                    ) from error
            self._may_compile = False
        self._kernel = self._kernel or numpy_kernel(self._program, self._stages)

    def __call__(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        assert self._kernel is not None
        self._kernel(inputs, outputs)
        self._rows_done += len(outputs[0])


_runners: dict[tuple[str, str | None], Runner] = {}
_lock = threading.Lock()


def kernel_for(program: Program, rows: int) -> Runner:
    """The program's kernel, for a run of about this many rows."""
    key = program.fingerprint, os.environ.get("ANNOTATOR_KERNEL")
    with _lock:
        runner = _runners[key] = _runners.pop(key) if key in _runners else Runner(program)
        if len(_runners) > MOST_KEPT:
            del _runners[next(iter(_runners))]
        runner.expect(rows)
    return runner
