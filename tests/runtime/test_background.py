"""The second process, which must never outlast its block or fail the first."""

import os
import queue
import sys
import threading
import time
from functools import partial
from pathlib import Path

import pytest

from pellucid.runtime import background
from pellucid.runtime.background import in_background


@pytest.fixture
def processes(monkeypatch):
    found, start = [], background._started
    monkeypatch.setattr(background, "_started", lambda: found.append(start()) or found[-1])
    return found


def test_tasks_run_in_turn_until_the_block_ends(processes, tmp_path, capfd):
    tasks = {
        "prints": partial(print, "a line", flush=True),
        "fails": partial(int, "no number"),
        "writes": (tmp_path / "done").touch,
        "lasts": partial(time.sleep, 600),
    }
    done, threads = queue.Queue(), set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), in_background(tasks, done.put):
        assert [done.get(timeout=60) for _ in range(3)] == ["prints", "fails", "writes"]
        raise KeyboardInterrupt
    assert (tmp_path / "done").exists() and done.empty()
    assert processes[0].returncode is not None and set(threading.enumerate()) <= threads
    assert capfd.readouterr() == ("", "")


def test_it_ends_by_itself_if_the_first_process_dies(processes):
    tasks, done = {"begun": int, "lasts": partial(time.sleep, 600)}, queue.Queue()
    with in_background(tasks, done.put), Path(os.devnull).open("wb") as nothing:
        done.get(timeout=60)
        os.dup2(nothing.fileno(), processes[0].stdin.fileno())  # closes the pipe, as a death would
        assert processes[0].wait(timeout=60) == 0


def test_none_starts_for_what_does_not_pickle_or_inside_another_program(processes, monkeypatch):
    with in_background({"local": lambda: 1}, print):
        pass
    monkeypatch.setattr(sys, "executable", "/opt/viewer/viewer")
    monkeypatch.setattr(background, "Popen", lambda *given, **_: processes.append(given))
    with in_background({"plain": int}, print):
        assert not processes
