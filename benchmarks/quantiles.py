"""The pinball loss of several quantiles in one model, beside that of separate fits."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.metrics import mean_pinball_loss

from benchmarks import tables
from benchmarks.report import print_table
from pellucid.estimators.families import FAMILIES

_QUANTILES = [0.1, 0.5, 0.9]
_TABLES = ["ames", "bike_sharing", "wine_quality"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quantiles", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="with datasets.json")
    parser.add_argument("--tables", nargs="+", default=_TABLES)
    parser.add_argument("--models", nargs="+", default=["ebm", "compact", "boosting"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    lines = [
        [name, family, *_line(family, *tables.first_split(options.data, name))]
        for name in options.tables
        for family in options.models
    ]
    header = ["loss over theirs", "time over theirs", "rows where they cross", "share below each"]
    print_table("One model against separate fits", ["table", "model", *header], lines)


def _line(family: str, train: tables.Table, test: tables.Table) -> list[str]:
    def fitted(quantile, rows=train):
        estimator = FAMILIES[family].regressor(objective="quantile", quantile=quantile, n_jobs=1)
        start = time.process_time()
        return estimator.fit(rows.X, rows.y).predict(test.X), time.process_time() - start

    def loss(predicted):
        each = zip(predicted.T, _QUANTILES, strict=True)
        return sum(mean_pinball_loss(test.y, own, alpha=level) for own, level in each)

    fitted(0.5, train.take(slice(200)))  # so that its kernels are loaded
    columns, times = zip(*map(fitted, _QUANTILES), strict=True)
    (together, seconds), apart = fitted(_QUANTILES), np.column_stack(columns)
    below = (test.y.to_numpy()[:, None] <= together).mean(axis=0)
    return [
        f"{loss(together) / loss(apart):.3f}",
        f"{seconds / sum(times):.2f}",
        f"{(np.diff(apart) < 0).any(axis=1).mean():.1%}",
        ", ".join(f"{one:.1%}" for one in below),
    ]


if __name__ == "__main__":
    main()
