"""Choosing how to run a program."""

from annotator.formula.numpy_kernel import Kernel, numpy_kernel
from annotator.formula.program import Program

_ready: dict[str, Kernel] = {}


def kernel_for(program: Program, rows: int) -> Kernel:
    if program.fingerprint not in _ready:
        _ready[program.fingerprint] = numpy_kernel(program)
    return _ready[program.fingerprint]
