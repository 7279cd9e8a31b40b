"""Measures RuleFit beside imodels, and the lasso's path beside scikit-learn's, on one thread."""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from sklearn.linear_model import lasso_path
from threadpoolctl import threadpool_limits

from benchmarks import linear_learners, tables
from benchmarks.measure import loss_on_test, measure
from benchmarks.report import print_table

_PARTS = ("rulefit", "path", "scale")
_PENALTIES, _TOLERANCE = 100, 1e-4  # scikit-learn's defaults
_PUBLIC_PATHS = ("california_housing", "bike_sharing", "wine_quality", "ames")
# Rows, columns, and the correlation of neighbouring columns.
_SYNTHETIC_PATHS = [(100_000, 100, 0.5), (5_000, 1_000, 0.9), (500, 5_000, 0.5)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.linear", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="a folder of tables, with datasets.json and peers.jsonl")
    add("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    add("--timed", nargs="*", help="the tables on which to time imodels; by default, all")
    add("--rows", type=int, default=1_000_000, help="of the large synthetic table")
    options = parser.parse_args()
    threadpool_limits(1)
    warnings.simplefilter("ignore")
    if "rulefit" in options.parts and options.data:
        _rulefit(options.data, options.timed)
    if "path" in options.parts:
        _paths(options.data)
    if "scale" in options.parts:
        _scale(options.rows)


def _timed(function, repeats: int = 1):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        seconds.append(time.process_time() - start)
    return result, median(seconds)


def _rulefit(folder: Path, timed: list[str] | None) -> None:
    lines, ratios, speeds = [], [], []
    for (name, seed), theirs in tables.recorded(folder, "rulefit").items():
        train, test = tables.read(folder, name).split(seed)
        fit = partial(linear_learners.pellucid, "RuleFit", train, max_rules=30)
        predict, seconds = _timed(fit, repeats=3)  # the median leaves out loading the kernels
        ours, peer = loss_on_test(predict, train, test), ["", ""]
        ratios.append(ours / theirs)
        if timed is None or name in timed:
            peer_seconds = _timed(linear_learners.imodels_fit(train))[1]
            speeds.append(peer_seconds / seconds)
            peer = [f"{peer_seconds:.3g}", f"{speeds[-1]:.0f}"]
        losses = [f"{ours:.5g} / {theirs:.5g}", f"{ratios[-1]:.3f}"]
        lines.append([name, *losses, f"{seconds:.2f}", *peer])
    speed = f"**{geometric_mean(speeds):.0f}**" if speeds else ""
    lines.append(["**geometric mean**", "", f"**{geometric_mean(ratios):.3f}**", "", "", speed])
    header = ["table", "test loss", "ratio", "CPU seconds", "imodels' seconds", "speed-up"]
    print_table("RuleFit with 30 terms: pellucid / imodels", header, lines)


def _path_problems(folder: Path | None):
    for name in _PUBLIC_PATHS if folder else ():
        table = tables.read(folder, name)
        yield name, linear_learners.numeric_encoder(table.X)(table.X), table.y.to_numpy(float)
    for rows, columns, correlation in _SYNTHETIC_PATHS:
        rng = np.random.default_rng(0)
        x = rng.standard_normal((columns, rows))
        for at in range(1, columns):
            x[at] = correlation * x[at - 1] + np.sqrt(1 - correlation**2) * x[at]
        signal = rng.standard_normal(20) @ x[rng.choice(columns, 20, replace=False)]
        yield f"synthetic, correlation {correlation}", x.T, signal + 2 * rng.standard_normal(rows)


def _paths(folder: Path | None) -> None:
    lines, speeds = [], []
    for name, X, y in _path_problems(folder):
        X = X[:, X.std(axis=0) > 0]
        X, y = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0)), (y - y.mean()) / y.std()
        depth = 1e-3 if len(X) > X.shape[1] else 1e-2
        alphas = np.abs(y @ X).max() / len(y) * np.geomspace(1, depth, _PENALTIES)
        ours = partial(linear_learners.lasso_path, X, y, alphas, _TOLERANCE)
        theirs = partial(lasso_path, X, y, alphas=alphas, tol=_TOLERANCE, max_iter=100_000)
        (found, seconds), (peer, peer_seconds) = _timed(ours, 5), _timed(theirs, 5)
        speeds.append(peer_seconds / seconds)
        gaps = [_largest_gap(X, y, alphas, path) for path in (found, peer[1])]
        times = [f"{1000 * seconds:.3g} / {1000 * peer_seconds:.3g}", f"{speeds[-1]:.1f}"]
        lines.append(
            [name, "{:,} × {:,}".format(*X.shape), *times, "{:.0e} / {:.0e}".format(*gaps)]
        )
    lines.append(["**geometric mean**", "", "", f"**{geometric_mean(speeds):.1f}**", ""])
    header = ["table", "size", "CPU milliseconds", "speed-up", "largest gap"]
    print_table(f"A path of {_PENALTIES} penalties: pellucid / scikit-learn", header, lines)


def _largest_gap(X, y, alphas, coefficients) -> float:
    """The duality gap over the target's variance, worked out in the same way for both."""
    residuals = y[:, None] - X @ coefficients
    dual = residuals * np.minimum(1, len(y) * alphas / np.abs(X.T @ residuals).max(axis=0))
    primal = (residuals**2).mean(axis=0) / 2 + alphas * np.abs(coefficients).sum(axis=0)
    return (primal - (1 - ((y[:, None] - dual) ** 2).mean(axis=0)) / 2).max()


def _scale(rows: int) -> None:
    lines, load = [], partial(tables.synthetic_split, rows)
    for family in ("Lasso", "RuleFit"):
        found = measure(partial(linear_learners.pellucid, family), load, warm_up=True)
        lines.append(
            [family, f"{found.seconds:.1f}", f"{found.megabytes:.0f}", f"{found.loss:.4f}"]
        )
    header = ["classifier", "CPU seconds", "peak MB beyond the input", "test log loss"]
    print_table(f"{rows:,} synthetic rows by 20 columns", header, lines)


if __name__ == "__main__":
    main()
