"""`screen`: its sums against pandas', what it says of noise and of public tables, and its time."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pellucid
from benchmarks import tables
from benchmarks.report import print_table

_TASKS = {"binary": "classification", "multiclass": "classification"}
_SIZES = [(10**5, 20), (10**6, 20), (2000, 1000), (2000, 4000)]


def _screened(table: tables.Table, **options) -> pellucid.Screening:
    task = _TASKS.get(table.task, "regression")
    return pellucid.screen(table.X, table.y, task=task, exposure=table.exposure, **options)


def _largest_error(table: tables.Table) -> float:
    """Of the information value on pandas' tenths of each number."""
    numbers = table.X.select_dtypes("number").drop(columns=[table.exposure], errors="ignore")
    cuts = {name: np.unique(one.quantile(np.arange(1, 10) / 10)) for name, one in numbers.items()}
    found = _screened(table, feature_types=cuts).columns.set_index("column")["raw_information"]
    others, errors = table.X[table.exposure] if table.exposure else 1 - table.y, []
    for name, own in cuts.items():
        bins = np.digitize(numbers[name], own)
        bad, good = (one.groupby(bins).sum() / one.sum() for one in (table.y, others))
        errors.append(abs(found[name] - (good - bad) @ np.log(good / bad)))
    return max(errors)


def _public(folder: Path) -> None:
    lines = []
    for place in (folder, folder / "more"):
        for name, specification in tables.specifications(place).items():
            if specification["task"] == "survival":
                continue
            found = _screened(table := tables.read(place, name)).columns
            codes = found[found["codes"] != ""]
            said = "; ".join(codes["column"] + ": " + codes["codes"])
            is_checked = name in ("credit_default", "bemtpl97_frequency")
            error = f"{_largest_error(table):.0e}" if is_checked else ""
            lines.append([name, str((found["kind"] == "numeric").sum()), said, error])
    print_table("Public tables", ["table", "numbers", "codes", "error"], lines)


def _noise(rng: np.random.Generator, rows: int = 5000, columns: int = 200) -> None:
    y, lines = rng.random(rows) < 0.1, []
    for levels in (0, 10, 100, 1000):
        X = pd.DataFrame(rng.normal(size=(rows, columns)))
        if levels:
            X = pd.DataFrame(rng.integers(levels, size=(rows, columns))).astype("category")
        found = pellucid.screen(X, y).columns
        plain = np.mean([_plain(X[name] if levels else pd.qcut(X[name], 10), y) for name in X])
        kept, told = (found["verdict"] == "keep").mean(), found["information"].mean()
        lines.append([str(levels or "numbers"), f"{plain:.4f}", f"{told:.4f}", f"{kept:.1%}"])
    print_table("Columns of noise", ["levels", "textbook", "information", "kept"], lines)


def _plain(column: pd.Series, y: np.ndarray) -> float:
    """With half a row in each empty cell."""
    codes = pd.factorize(column)[0]
    good, bad = (np.bincount(codes, one).clip(0.5) / one.sum() for one in (~y, y))
    return (good - bad) @ np.log(good / bad)


def _times(rng: np.random.Generator) -> None:
    lines = []
    for rows, columns in _SIZES:
        y = rng.random(rows) < 0.3
        X = rng.normal(size=(rows, columns)) + y[:, None] / 2  # so that every column is compared
        start = time.process_time()
        pellucid.screen(X, y)
        lines.append([f"{rows:,}", f"{columns:,}", f"{time.process_time() - start:.1f}"])
    print_table("Time", ["rows", "columns", "CPU seconds"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.screening", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="with datasets.json, and more/")
    _public(parser.parse_args().data)
    _noise(rng := np.random.default_rng(0))
    _times(rng)


if __name__ == "__main__":
    main()
