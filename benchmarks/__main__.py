"""Measures pellucid beside interpret, t-boost and LightGBM, each on one thread."""

import argparse
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks import learners, tables
from benchmarks.measure import Measurement, loss_on_test, measure
from benchmarks.report import print_results, print_table
from benchmarks.startup import print_startup

_PACKAGES = ("pellucid", "interpret-core", "t-boost", "lightgbm", "numba")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="a folder of tables, with datasets.json")
    add("--tables", nargs="+", help="by default, those with recorded interpret losses, or else all")
    add("--rows", type=int, nargs="*", default=[5_000, 100_000, 1_000_000], help="synthetic sizes")
    add("--slow-rows", type=int, default=7_500, help="the largest table for interpret and t-boost")
    add("--quick", nargs="+", default=[], help="tables on which interpret is left out anyway")
    options = parser.parse_args()
    print(", ".join(f"{package} {version(package)}" for package in _PACKAGES))
    print_startup()
    if options.rows:
        results = {
            f"{rows:,} rows": _compare(
                partial(tables.synthetic_split, rows), rows, options.slow_rows
            )
            for rows in options.rows
        }
        print_results("Synthetic", results)
    if options.data:
        _on_folder(options.data, options.tables, options.slow_rows, options.quick)


def _compare(
    load: Callable, rows: int, slow_rows: int, is_quick: bool = False
) -> dict[str, Measurement]:
    row = {}
    for learner in learners.LEARNERS if rows <= slow_rows else ("pellucid", "LightGBM"):
        if is_quick and learner == "interpret":
            continue
        row[learner] = measure(learners.LEARNERS[learner], load, warm_up=learner == "pellucid")
        print(load.args[-1], learner, row[learner], file=sys.stderr)
    return row


def _on_folder(folder: Path, names: list[str] | None, slow_rows: int, quick: list[str]) -> None:
    recorded = tables.recorded(folder, "ebm")
    names = names or list(
        dict.fromkeys(name for name, _ in recorded) or tables.specifications(folder)
    )
    if splits := [split for split in recorded if split[0] in names]:
        _on_recorded_splits(folder, splits)
    results = {}
    for name in names:
        rows = len(tables.read(folder, name).y)
        load = partial(tables.first_split, folder, name)
        results[name] = _compare(load, rows, slow_rows, name in quick)
    print_results("Tables", results)


def _on_recorded_splits(folder: Path, splits: list[tuple[str, int]]) -> None:
    """One split of a small table moves by several per cent, so all of interpret's are used.

    t-boost is fitted on those for which it has no record.
    """
    interpret, tboost = (tables.recorded(folder, peer) for peer in ("ebm", "tboost"))
    ratios = defaultdict(list)
    for split in splits:
        train, test = tables.read(folder, split[0]).split(split[1])
        with warnings.catch_warnings(action="ignore"):
            ours = loss_on_test(learners.pellucid(train), train, test)
            theirs = tboost.get(split) or loss_on_test(learners.tboost(train), train, test)
        ratios[split[0]].append((ours / interpret[split], ours / theirs))
    means = np.array([gmean(own) for own in ratios.values()])
    lines = [
        [name, str(len(own)), *(f"{mean:.3f}" for mean in gmean(own))]
        for name, own in ratios.items()
    ]
    lines.append(["**geometric mean**", "", *(f"**{mean:.3f}**" for mean in gmean(means))])
    if len(means) > 1:
        rest = gmean(np.sort(means, axis=0)[1:])
        lines.append(["**without the best table**", "", *(f"**{mean:.3f}**" for mean in rest)])
    print_table("Test loss over each peer's", ["table", "splits", "interpret", "t-boost"], lines)


if __name__ == "__main__":
    main()
