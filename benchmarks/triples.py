"""What named terms of three columns gain, on bike_sharing and where the truth is known."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.report import print_table
from pellucid import EBMRegressor

_BY_HOUR = [("hr", "workingday", third) for third in ("temp", "yr", "season", "weathersit")]
_SPLITS, _ROWS = 3, 10_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.triples", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="with datasets.json")
    bikes = tables.read(parser.parse_args().data, "bike_sharing")
    splits = [bikes.split(seed) for seed in range(_SPLITS)]
    EBMRegressor(n_jobs=1).fit(bikes.X[:500], bikes.y[:500])  # so that its kernels are loaded
    lines = [
        [objective, str(count), *_measured(splits, _BY_HOUR[:count], objective)]
        for objective in ("squared_error", "poisson")
        for count in (0, 1, 4)
    ]
    print_table("bike_sharing", ["objective", "triples", "RMSE", "seconds"], lines)
    lines = [
        [name, str(len(named)), *_measured([split], named, "squared_error")]
        for name, split in _known_truths().items()
        for named in ([], [("a", "b", "c")])
    ]
    print_table("Against the truth", ["truth", "triples", "RMSE", "seconds"], lines)


def _measured(splits: list, triples: list, objective: str) -> list[str]:
    errors, start = [], time.process_time()
    for train, test in splits:
        ebm = EBMRegressor(objective=objective, interactions=["auto", *triples], n_jobs=1)
        errors.append(np.sqrt(np.mean((ebm.fit(train.X, train.y).predict(test.X) - test.y) ** 2)))
    return [f"{np.mean(errors):.4g}", f"{(time.process_time() - start) / len(splits):.2f}"]


def _known_truths() -> dict[str, tuple[tables.Table, tables.Table]]:
    """Each also has a pair of other columns. Only the training rows have noise."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (2 * _ROWS, 5)), columns=list("abcde"))
    truths = {
        "product": 3 * X.a * X.b * X.c,
        "box": 2.0 * ((X.a > 0.3) & (X.b < 0.1) & (X.c > -0.4)),
        "no triple": X.a * X.b + X.c,
    }
    found = {}
    for name, own in truths.items():
        truth = own + X.d * X.e
        train = tables.Table(X[:_ROWS], truth[:_ROWS] + rng.normal(0, 0.5, _ROWS), "regression")
        found[name] = train, tables.Table(X[_ROWS:], truth[_ROWS:], "regression")
    return found


if __name__ == "__main__":
    main()
