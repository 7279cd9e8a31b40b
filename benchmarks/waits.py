"""Measures what grows with a model: a forest's file, `inspect`, a lasso's levels, `simplify`."""

import argparse
import contextlib
import io
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import pellucid
from benchmarks import tables
from benchmarks.report import print_table
from pellucid.cli.app import main as command_line

_FORESTS = ("adult", "letter", "california_housing", "bike_sharing", "car_claims")
_ROWS = 10_000


def main() -> None:
    jobs = {"files": _files, "inspect": _inspect, "levels": _levels, "simplify": _simplify}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.waits", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with datasets.json")
    parser.add_argument("--only", nargs="+", choices=jobs, default=jobs, help="by default, all")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            jobs[name](options.data, Path(scratch))


def _seconds(work, *arguments, **options) -> float:
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def _files(data: Path, scratch: Path) -> None:
    lines, file = [], scratch / "forest.json"
    for name in _FORESTS:
        train = tables.first_split(data, name)[0]
        kind = pellucid.ForestClassifier if train.is_classification else pellucid.ForestRegressor
        model = kind(n_jobs=1).fit(train.X, train.y).model_
        times = _seconds(model.save, file), _seconds(pellucid.load, file), _seconds(file.read_bytes)
        lines.append([name, f"{file.stat().st_size / 1e6:.1f}", *(f"{one:.2g}" for one in times)])
    print_table("A default forest's file", ["table", "MB", "save", "load", "plain read"], lines)


def _inspect(data: Path, scratch: Path) -> None:
    table, file = tables.read(data, "adult"), scratch / "boosted.json"
    model = pellucid.BoostingClassifier(n_estimators=250, early_stopping=False, n_jobs=1)
    model.fit(table.X, table.y).model_.save(file)
    rows = data / tables.specifications(data)["adult"]["file"]
    command = ["inspect", file, rows, "--out", scratch / "plots"]
    _run(*command, "--max-rows", 50, "--top", 1)  # to import and compile
    times = {
        "the whole command": _seconds(_run, *command),
        "the same on 50 rows, which is mostly drawing": _seconds(_run, *command, "--max-rows", 50),
        "one prediction of the rows": _seconds(model.decision_function, table.X),
    }
    _print("`inspect` on 250 boosted trees", times)


def _run(*arguments) -> None:
    sys.argv = ["pellucid", *map(str, arguments)]
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        command_line()


def _levels(*_: Path) -> None:
    fit = pellucid.LassoClassifier(n_jobs=1).fit
    fit(*_with_levels(50, 500))  # to compile
    times = {f"{count} levels": _seconds(fit, *_with_levels(count, _ROWS)) for count in (50, 500)}
    _print("A lasso on two columns of levels", times)


def _with_levels(count: int, rows: int) -> tuple[pd.DataFrame, pd.Series]:
    """Synthetic: five numbers, and two columns in which every level has an effect."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((rows, 5))).add_prefix("x")
    score = X["x0"] + rng.standard_normal(rows)
    for name in ("shop", "product"):
        codes = rng.integers(count, size=rows)
        X[name] = pd.Categorical(codes.astype(str))
        score += rng.standard_normal(count)[codes]
    return X, score > 0


def _simplify(*_: Path) -> None:
    """Synthetic: of 100 columns, half have a curve, and there are ten products."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((_ROWS, 100))
    effects = np.sin(x[:, :50]).sum(axis=1) + (x[:, :10] * x[:, 10:20]).sum(axis=1)
    X, y = pd.DataFrame(x).add_prefix("x"), 0.3 * effects + rng.standard_normal(_ROWS)
    ebm = partial(pellucid.EBMRegressor, n_jobs=1)
    small = ebm().fit(X.iloc[:500, :2], X["x0"][:500]).model_
    small.simplify(), small.simplify(max_bins=2)  # to compile
    cuts = dict.fromkeys(X, np.linspace(-2.5, 2.5, 511).tolist())
    times = {}
    for title, estimator in (("default", ebm()), ("511 given cuts", ebm(feature_types=cuts))):
        model = estimator.fit(X, y).model_
        size = f"{title}, {model.complexity().bins:,} bins"
        times[f"{size}: no arguments"] = _seconds(model.simplify)
        times[f"{size}: to 8 bins"] = _seconds(model.simplify, max_bins=8)
    _print("`simplify` on an EBM of 100 columns", times)


def _print(title: str, times: dict[str, float]) -> None:
    print_table(title, ["", "CPU seconds"], [[name, f"{one:.3g}"] for name, one in times.items()])


if __name__ == "__main__":
    main()
