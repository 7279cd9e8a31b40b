"""How long the command line takes, from an empty compilation cache."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pellucid
from benchmarks.report import print_table

_EXAMPLE = str((Path(__file__).parent.parent / "examples" / "synthetic_loans.csv").resolve())
_FIT = ("-m", "pellucid", "fit", _EXAMPLE, "--target", "defaulted")
_COMPARE = ("-m", "pellucid", "compare", _EXAMPLE, "--target", "defaulted")
_REPEATED = {
    "the same again": _FIT,
    "`pellucid predict`": ("-m", "pellucid", "predict", "model.json", _EXAMPLE, "--out", "p.csv"),
    '`python -c "import numba, pandas"`': ("-c", "import numba, pandas"),
    "`pellucid --help`": ("-m", "pellucid", "--help"),
}


def startup_seconds() -> dict[str, float]:
    """Wall-clock seconds for each command. The short ones take five turns, for a median."""
    compileall.compile_dir(pellucid.__path__[0], quiet=1)  # as pip does, but not for a checkout
    with tempfile.TemporaryDirectory() as folder:
        seconds = {"first `pellucid fit` of 5,000 rows": _seconds(_FIT, folder)}
        turns = [{name: _seconds(one, folder) for name, one in _REPEATED.items()} for _ in range(5)]
    seconds |= {name: statistics.median(turn[name] for turn in turns) for name in _REPEATED}
    with tempfile.TemporaryDirectory() as folder:
        seconds["first `pellucid compare`"] = _seconds(_COMPARE, folder)
        seconds["a second `pellucid compare`"] = _seconds(_COMPARE, folder)
    return seconds


def _seconds(arguments: tuple[str, ...], folder: str) -> float:
    """The folder holds both the results and the compiled kernels."""
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": folder},
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - start


def print_startup() -> None:
    seconds = [[command, f"{value:.2f}"] for command, value in startup_seconds().items()]
    print_table("Command line", ["command", "seconds"], seconds)


if __name__ == "__main__":
    print_startup()
