"""The EBM at its extremes: many rows, columns, classes and threads, and one row at a time."""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import learners, tables
from benchmarks.measure import in_own_process, least_seconds, measure, with_peak
from benchmarks.report import print_table
from pellucid import EBMClassifier, EBMRegressor

_PARTS = ("latency", "shapes", "rows")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with datasets.json")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    options = parser.parse_args()
    if "latency" in options.parts:
        header = ["table", "columns", "terms", "predict", "explain", "reasons", "predict, a frame"]
        lines = (_latency(options.data, name) for name in ("california_housing", "adult", "ames"))
        print_table("Microseconds for one row, from a dict / an array", header, lines)
    if "shapes" in options.parts:
        loads = {
            "wide": wide_split,
            "widest": partial(wide_split, 200, 5_000),
            "letter": partial(tables.first_split, options.data, "letter"),
        }
        header = ["table", "learner", "test loss", "CPU seconds"]
        print_table("Many columns and many classes", header, _beside_lightgbm(loads))
    if "rows" in options.parts:
        runs = [(10**6, 1), (10**6, 2)] * 3 + [(10**7, 1)]
        found = pd.DataFrame([(*run, *in_own_process(_large_fit, *run)) for run in runs])
        lines = (
            [f"{rows:,}", str(threads), f"{seconds:.1f}", f"{megabytes:,.0f}"]
            for (rows, threads), seconds, megabytes in found.groupby([0, 1]).median().itertuples()
        )
        print_table("Many rows", ["rows", "threads", "seconds", "MB beyond the input"], lines)


def _latency(folder: Path, name: str) -> list[str]:
    train, _ = tables.first_split(folder, name)
    estimator = EBMClassifier() if train.is_classification else EBMRegressor()
    model, frame = estimator.fit(train.X, train.y).model_, train.X.iloc[:1]
    rows = frame.to_dict("records")[0], frame.to_numpy()

    def micros(method, row) -> str:
        return f"{1e6 * least_seconds(lambda: method(row), 50):,.0f}"

    methods = model.predict, model.explain, model.reasons
    times = [" / ".join(micros(method, row) for row in rows) for method in methods]
    sizes = map(str, (frame.shape[1], model.complexity().terms))
    return [name, *sizes, *times, micros(model.predict, frame)]


def wide_split(rows: int = 2_000, columns: int = 1_000) -> tuple[tables.Table, tables.Table]:
    """Synthetic rows. Ten columns matter, and the noise alone has an RMSE of 1."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows + 5_000, columns))
    y = x[:, :10].sum(axis=1) / 2 + x[:, 0] * x[:, 1] + rng.normal(size=len(x))
    table = tables.Table(pd.DataFrame(x).add_prefix("x"), pd.Series(y), "regression")
    return table.take(slice(rows)), table.take(slice(rows, None))


def _beside_lightgbm(loads):
    for name, load in loads.items():
        for learner in ("pellucid", "LightGBM"):
            found = measure(learners.LEARNERS[learner], load, warm_up=learner == "pellucid")
            yield [name, learner, f"{found.loss:.4g}", f"{found.seconds:.1f}"]


def _large_fit(rows: int, threads: int) -> tuple[float, float]:
    """Seconds by the clock, and megabytes."""
    table, estimator = tables.synthetic(rows, 0), EBMClassifier(n_jobs=threads)
    estimator.fit(table.X[:300], table.y[:300])
    start = time.monotonic()
    _, megabytes = with_peak(lambda: estimator.fit(table.X, table.y))
    return time.monotonic() - start, megabytes


if __name__ == "__main__":
    main()
