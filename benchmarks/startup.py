"""How long the command line takes, from an empty compilation cache."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_EXAMPLE = Path(__file__).parent.parent / "examples" / "synthetic_loans.csv"


def startup_seconds() -> dict[str, float]:
    """Wall-clock seconds for each command."""
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str) -> float:
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "pellucid", *arguments],
                cwd=folder,
                env=os.environ | {"NUMBA_CACHE_DIR": folder},
                check=True,
                capture_output=True,
            )
            return time.perf_counter() - start

        fit = ("fit", str(_EXAMPLE.resolve()), "--target", "defaulted")
        return {
            "first `pellucid fit` of 5,000 rows": run(*fit),
            "the same again": statistics.median(run(*fit) for _ in range(3)),
            "`pellucid --help`": statistics.median(run("--help") for _ in range(5)),
        }
