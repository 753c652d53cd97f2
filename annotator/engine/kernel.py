"""Choosing how to run a program: with numpy, or compiled where the rows repay that."""

import os
import threading
from collections.abc import Sequence
from importlib.util import find_spec

from annotator.arrays import Array
from annotator.engine.numpy_kernel import numpy_kernel
from annotator.errors import InputError, needs_extra
from annotator.formula.expression import Op, walk
from annotator.link.program import Program

# In rows times operations, of which numpy does about five a nanosecond. Loading cached code takes some
# 30 ms. Compiling takes seconds, but only once for a formula and its binding.
WORTH_LOADING = 1.5e8
WORTH_COMPILING = 1.5e9
MOST_KEPT = 32


class Runner:
    """Starts with numpy and changes to compiled code once the rows done or expected are enough."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._kernel = numpy_kernel(program)
        self._operations = sum(isinstance(item, Op) for step in program.steps for item in walk(step.expr))
        self._rows_done = 0
        self.is_compiled = False
        # Plain columns are read for training, whose result must not depend on what is in the cache.
        self._stages = _stages() if program.formulas else []

    def expect(self, rows: int) -> None:
        while self._stages and max(self._rows_done, rows) * self._operations >= self._stages[0][0]:
            _, may_compile = self._stages.pop(0)
            with needs_extra("fast", "ANNOTATOR_KERNEL=numba"):
                from annotator.engine.compiled.loader import compiled_kernel

                if compiled := compiled_kernel(self._program, may_compile=may_compile):
                    self._kernel, self._stages, self.is_compiled = compiled, [], True

    def __call__(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        self._kernel(inputs, outputs)
        self._rows_done += len(outputs[0])


def _stages() -> list[tuple[float, bool]]:
    """The amounts of work at which to look for compiled code, and whether it may be compiled then."""
    choice = os.environ.get("ANNOTATOR_KERNEL") or "auto"
    if choice not in ("auto", "numpy", "numba"):
        raise InputError(f"ANNOTATOR_KERNEL is {choice!r}: set it to auto, numpy or numba.")
    if choice == "numba":
        return [(0, True)]
    return (
        [(WORTH_LOADING, False), (WORTH_COMPILING, True)] if choice == "auto" and find_spec("numba") else []
    )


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
