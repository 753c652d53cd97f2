"""Running tasks on several processes, none of which outlives the run."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from annotator.errors import InputError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Task = TypeVar("Task")
Result = TypeVar("Result")

_SECONDS_TO_CLEAN_UP = 3


def run_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], jobs: int
) -> Generator[tuple[Task, Result], None, None]:
    """Each task with its result, as they finish. The first exception ends the run and is raised here.

    Workers are forked, so only results and exceptions are pickled. They stop, running their `finally`
    clauses, when the generator is closed or this process dies. With one job, in a worker, or on a system
    that cannot fork, the tasks run in this process.
    """
    jobs = min(jobs, len(tasks))
    if jobs < 2 or not _can_fork():
        yield from ((task, function(task)) for task in tasks)
        return
    from multiprocessing.connection import wait

    waiting = list(reversed(range(len(tasks))))
    running: dict[Any, int] = {}
    with _workers(lambda number: function(tasks[number]), jobs) as idle:
        while waiting or running:
            with _noticing_death():
                while waiting and idle:
                    worker = idle.pop()
                    running[worker] = waiting.pop()
                    worker.send(running[worker])
                worker = wait(list(running))[0]  # type: ignore[assignment]
                result, error = worker.recv()
            if error is not None:
                raise error
            idle.append(worker)
            yield tasks[running.pop(worker)], result


def _can_fork() -> bool:
    # Spawning instead would run a user's script again unless it guards its main code.
    from multiprocessing import current_process

    return hasattr(os, "fork") and not current_process().daemon


@contextmanager
def _noticing_death() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise InputError(
            "a worker process was killed, perhaps for lack of memory: run again, or with fewer --jobs."
        ) from error


@contextmanager
def _workers(function: Callable[[int], Any], count: int) -> Iterator[list["Connection"]]:
    from multiprocessing import get_context

    context = get_context("fork")
    # Nothing is sent on the lifeline. It closes when this process is done with the workers, or dies.
    lifeline, held_end = context.Pipe(duplex=False)
    connections: list[Connection] = []
    processes = []
    try:
        # A new worker must not see Ctrl-C before it has set its own handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
        try:
            for _ in range(count):
                ours, theirs = context.Pipe()
                connections.append(ours)
                arguments = (function, theirs, lifeline, [held_end, *connections])
                process = context.Process(target=_serve, args=arguments, daemon=True)
                with theirs:
                    process.start()
                processes.append(process)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield list(connections)
    finally:
        for connection in (held_end, lifeline, *connections):
            connection.close()
        for process in processes:
            process.join(_SECONDS_TO_CLEAN_UP)
            process.kill()
            process.join()


def _serve(
    function: Callable[[int], Any],
    parent: "Connection",
    lifeline: "Connection",
    inherited: list["Connection"],
) -> None:
    for connection in inherited:
        connection.close()
    # A terminal signals every process of the run. The parent alone answers, by closing the lifeline.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _stop)
    threading.Thread(target=_watch, args=(lifeline, threading.get_ident()), daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, set())
    try:
        with suppress(EOFError, OSError):
            while True:
                parent.send(_attempt(function, parent.recv()))
        signal.signal(signal.SIGTERM, lambda *_: None)
    except SystemExit:
        pass


def _attempt(function: Callable[[int], Any], number: int) -> tuple[Any, Exception | None]:
    try:
        return function(number), None
    except Exception as error:
        if not isinstance(error, InputError | OSError):
            import traceback

            error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return None, error


def _watch(lifeline: "Connection", main_thread: int) -> None:
    lifeline.poll(None)
    signal.pthread_kill(main_thread, signal.SIGTERM)
    # Compiled code cannot be interrupted, and a dead parent cannot kill.
    threading.Event().wait(_SECONDS_TO_CLEAN_UP)
    os._exit(1)


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)
    sys.exit()
