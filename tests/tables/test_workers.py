"""Tasks on several processes."""

import os
import time

import pytest

from annotator.errors import InputError
from annotator.output import whole_file
from annotator.tables.workers import run_tasks


def test_tasks_run_on_other_processes_and_each_once():
    results = dict(run_tasks(lambda number: (number**2, os.getpid()), range(50), 3))
    assert {task: square for task, (square, _) in results.items()} == {n: n**2 for n in range(50)}
    assert len({pid for _, pid in results.values()} - {os.getpid()}) == 3


def test_tasks_run_here_on_a_system_without_fork(monkeypatch):
    monkeypatch.delattr(os, "fork")
    assert dict(run_tasks(lambda _: os.getpid(), "ab", 2)) == dict.fromkeys("ab", os.getpid())


def test_a_failed_task_stops_the_others_which_clean_up(tmp_path):
    def task(name):
        if name == "slow":
            with whole_file(tmp_path / name, overwrite=False):
                time.sleep(600)
        while not os.listdir(tmp_path):
            time.sleep(0.01)
        raise InputError("no good")

    with pytest.raises(InputError, match="no good"):
        list(run_tasks(task, ["slow", "failing"], 2))
    assert not os.listdir(tmp_path)
