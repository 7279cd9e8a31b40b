"""Times the commands `compare` and `report` as users run them: by the clock, on all cores."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import tables
from benchmarks.report import print_table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.workflows", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder of tables, with datasets.json")
    add("--compared", default="telco_churn")
    add("--reported", default="adult")
    options = parser.parse_args()
    specs = tables.specifications(options.data)
    compared, reported = (
        [(options.data / specs[name]["file"]).resolve(), "--target", specs[name]["target"]]
        for name in (options.compared, options.reported)
    )
    with tempfile.TemporaryDirectory() as folder:
        first, again = (_seconds(folder, "compare", *compared) for _ in range(2))
        _seconds(folder, "fit", *reported)
        writing = _seconds(folder, "report", "model.json", reported[0])
        megabytes = Path(folder, "report.html").stat().st_size / 1e6
    lines = [
        [f"compare on {options.compared}, the first time on a machine", f"{first:.1f}", ""],
        [f"compare on {options.compared}", f"{again:.1f}", ""],
        [f"report of the EBM on {options.reported}", f"{writing:.1f}", f"{megabytes:.2f}"],
    ]
    print_table("Whole commands", ["command", "seconds", "MB written"], lines)


def _seconds(folder: str, *arguments) -> float:
    """The folder also holds the compiled kernels, so the first command starts with none."""
    start, environment = time.monotonic(), os.environ | {"NUMBA_CACHE_DIR": folder}
    command = [sys.executable, "-m", "pellucid", *arguments]
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.monotonic() - start


if __name__ == "__main__":
    main()
