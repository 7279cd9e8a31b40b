"""Runs tasks in a second process, for the kernels that they leave in the cache on disk.

numba compiles one kernel at a time in a process, so a thread would not do. Nor would
multiprocessing, which forks a process that has threads, or runs the user's script again.
"""

import gc
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

Task = Callable[[], object]


@contextmanager
def in_background(tasks: Mapping[str, Task], on_done: Callable[[str], None]) -> Iterator[None]:
    """Work on the tasks in turn, until the block ends. `on_done` hears their names, on a thread.

    Nothing may depend on this work, so it fails quietly. It can be stopped at any time, since
    numba writes each file of its cache whole or not at all.
    """
    with ExitStack() as stack:
        with suppress(Exception):  # a table may not pickle, and a system may allow no process
            message = pickle.dumps(list(tasks.values()))
            thread = stack.enter_context(ThreadPoolExecutor(1))
            process = _started()
            stack.callback(process.wait)
            stack.callback(process.kill)
            thread.submit(_follow, process, message, list(tasks), on_done)
        yield


def _follow(
    process: Popen[bytes], message: bytes, names: list[str], on_done: Callable[[str], None]
) -> None:
    assert process.stdin and process.stdout
    with process.stdin as orders, process.stdout as replies:
        pickle.dump(message, orders)
        orders.flush()
        for name in names:
            if replies.read(1):
                on_done(name)


def _started() -> Popen[bytes]:
    if getattr(sys, "frozen", False) or not Path(sys.executable).name.lower().startswith("python"):
        raise OSError("Python is embedded in another program, which must not be started again.")
    return Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )


def _serve() -> None:
    """The second process. It replies with a byte for each task."""
    message = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_first, daemon=True).start()
    replies, sys.stdout = sys.stdout.fileno(), sys.stderr
    gc.disable()  # its tables are small, and its life is short
    for task in pickle.loads(message):
        with suppress(Exception):
            task()
        os.write(replies, b".")


def _end_with_the_first() -> None:
    """The pipe closes even if the first process is killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    _serve()
