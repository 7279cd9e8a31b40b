"""Measures trees and forests beside scikit-learn, and boosting beside LightGBM, on one thread."""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from sklearn import metrics

from benchmarks import tables
from benchmarks.measure import loss_on_test, measure
from benchmarks.report import print_table
from benchmarks.tables import Table
from benchmarks.tree_learners import SETTINGS, contenders

_LARGE_ROWS = 15_000
_FIXED_DEPTH = {
    "Tree": {"max_depth": 8},
    "Forest": {"max_depth": 8, "n_estimators": 10},
    "Boosting": {"max_depth": 5, "n_estimators": 30, "early_stopping": False},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trees", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="a folder of tables, with datasets.json")
    add("--families", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    add("--rows", type=int, default=100_000, help="synthetic rows, and then ten times as many")
    options = parser.parse_args()
    loads = {"synthetic": partial(tables.synthetic_split, 20_000)}
    if options.data:
        specs = tables.specifications(options.data)
        large = [name for name, spec in specs.items() if spec["rows"] >= _LARGE_ROWS]
        loads = {name: partial(tables.first_split, options.data, name) for name in large}
    for family in options.families:
        _compare(family, loads)
    if options.rows:
        _scale(options.families, options.rows)


def _squared_loss(predict, train: Table, test: Table) -> float:
    """A leaf may give a probability or a rate of zero, whose log loss would drown all else."""
    if test.is_classification:
        return metrics.brier_score_loss(
            test.y, predict(test.X), labels=sorted(set(train.y)), scale_by_half=False
        )
    return loss_on_test(predict, train, replace(test, task="regression"))


def _compare(family: str, loads: dict) -> None:
    learners, rows = contenders(family), {}
    loss = loss_on_test if family == "Boosting" else _squared_loss
    for name, load in loads.items():
        rows[name] = [measure(fit, load, warm_up=True, loss=loss) for fit in learners.values()]
        print(family, name, rows[name], file=sys.stderr)
    speed = {name: peer.seconds / ours.seconds for name, (ours, peer) in rows.items()}
    losses = {name: ours.loss / peer.loss for name, (ours, peer) in rows.items()}
    lines = [
        [
            name,
            f"{ours.seconds:.3g} / {peer.seconds:.3g}",
            f"{speed[name]:.2f}",
            f"{losses[name]:.3f}",
            f"{ours.megabytes:.0f} / {peer.megabytes:.0f}",
        ]
        for name, (ours, peer) in rows.items()
    ]
    mean_speed, mean_loss = geometric_mean(speed.values()), geometric_mean(losses.values())
    lines.append(["**geometric mean**", "", f"**{mean_speed:.2f}**", f"**{mean_loss:.3f}**", ""])
    header = ["table", "CPU seconds", "speed-up", "loss ratio", "peak MB"]
    print_table(f"{family}: {' / '.join(learners)}", header, lines)


def _scale(families: list[str], rows: int) -> None:
    lines = []
    for family in families:
        fit = contenders(family, **_FIXED_DEPTH[family])["pellucid"]
        loads = (partial(tables.synthetic_split, size) for size in (rows, 10 * rows))
        small, large = (measure(fit, load, warm_up=True).seconds for load in loads)
        lines.append(
            [
                family,
                str(_FIXED_DEPTH[family]),
                f"{small:.3g}",
                f"{large:.3g}",
                f"{large / small:.1f}",
            ]
        )
    header = ["family", "settings", f"{rows:,} rows", f"{10 * rows:,} rows", "ratio"]
    print_table("Ten times the synthetic rows, CPU seconds", header, lines)


if __name__ == "__main__":
    main()
