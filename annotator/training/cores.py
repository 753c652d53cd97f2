"""Using the cores. Training's matrices are too small to gain from threads, so it uses processes."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from annotator.tables.workers import run_tasks, usable_cores

Result = TypeVar("Result")


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS threads spin while they wait, which makes two runs at once many times slower than one."""
    return threadpool_limits(1, user_api="blas")  # type: ignore[no-any-return]


def on_all_cores(function: Callable[[int], Result], count: int, worthwhile: bool = True) -> list[Result]:
    """The function of 0 to count - 1. The results do not depend on the number of cores."""
    results = dict(run_tasks(function, range(count), usable_cores() if worthwhile else 1))
    return [results[place] for place in range(count)]
