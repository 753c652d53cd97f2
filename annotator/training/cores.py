"""Using the cores. Training's matrices are too small to gain from threads, so it uses processes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import threadpool_limits

from annotator.catalogue.job import RunOptions
from annotator.tables.workers import run_tasks

Result = TypeVar("Result")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads spin while they wait, which makes two runs at once many times slower than one."""
    with threadpool_limits(1, user_api="blas"):
        yield


def on_all_cores(function: Callable[[int], Result], count: int, worthwhile: bool = True) -> list[Result]:
    """The function of 0 to count - 1. The results do not depend on the number of cores."""
    results = dict(run_tasks(function, range(count), RunOptions().workers if worthwhile else 1))
    return [results[place] for place in range(count)]
