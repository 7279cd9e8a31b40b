"""Measures RIPPER beside JRip and wittgenstein, and Bayesian lists beside imodels."""

import argparse
import sys
import warnings
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean

from threadpoolctl import threadpool_limits

import pellucid
from benchmarks import rule_learners as learners
from benchmarks import tables
from benchmarks.learners import predictor
from benchmarks.measure import measure
from benchmarks.report import print_table
from benchmarks.rule_learners import Result
from benchmarks.tables import Table

_PARTS = ("ripper", "lists", "large")
_MOST_CLASSES = 3  # JRip needs many minutes for more
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 8_000, 20  # and imodels for more of either
_LARGE = {
    "OneR": pellucid.OneRClassifier(),
    "covering, beam": pellucid.SequentialCoveringClassifier(),
    "covering, tree": pellucid.SequentialCoveringClassifier(search="tree"),
    "RIPPER": pellucid.RipperClassifier(),
    "Bayesian list": pellucid.BayesianRuleListClassifier(),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rules", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="a folder of tables, with datasets.json")
    add("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    add("--rows", type=int, default=1_000_000, help="of the large synthetic table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    splits = {"synthetic": tables.synthetic_split(3_000)}
    if options.data:
        every = {
            n: tables.first_split(options.data, n) for n in tables.specifications(options.data)
        }
        splits = {n: one for n, one in every.items() if one[0].y.nunique() <= _MOST_CLASSES}
    if "ripper" in options.parts:
        _ripper(splits)
    if "lists" in options.parts:
        _bayesian_lists(splits)
    if "large" in options.parts:
        _large(options.rows)


def _ripper(splits: dict[str, tuple[Table, Table]]) -> None:
    results: dict[str, dict[str, Result]] = {"pellucid": {}, "JRip": {}, "wittgenstein": {}}
    learners.ours(pellucid.RipperClassifier(), *tables.synthetic_split(300))
    for name, split in splits.items():
        print("RIPPER", name, file=sys.stderr)
        runs = [learners.ours(pellucid.RipperClassifier(), *split) for _ in range(3)]
        results["pellucid"][name] = sorted(runs, key=lambda run: run.seconds)[1]
        if learners.WEKA.exists():
            results["JRip"][name] = learners.jrip(*split)
        if split[0].task == "binary":
            results["wittgenstein"][name] = learners.wittgenstein(*split)

    def cell(one: Result | None) -> str:
        return f"{one.error:.1%}, {one.rules}, {one.seconds:.3g} s" if one else ""

    lines = [[name, *(cell(own.get(name)) for own in results.values())] for name in splits]
    print_table("RIPPER: test error, rules and time", ["table", *results], lines)
    ours = results.pop("pellucid")
    lines = [
        [
            peer,
            f"{100 * fmean(ours[name].error - own[name].error for name in own):+.2f}",
            f"{sum(ours[name].rules for name in own) / sum(one.rules for one in own.values()):.2f}",
            f"{geometric_mean(own[name].seconds / ours[name].seconds for name in own):.1f}",
        ]
        for peer, own in results.items()
        if own
    ]
    header = ["peer", "mean error, points over theirs", "rules over theirs", "speed-up"]
    print_table("RIPPER against each peer", header, lines)


def _bayesian_lists(splits: dict[str, tuple[Table, Table]]) -> None:
    rows = {}
    for name, (train, test) in splits.items():
        is_small = len(train.y) <= _SAMPLED_ROWS and train.X.shape[1] <= _SAMPLED_COLUMNS
        if train.task == "binary" and is_small:
            split = learners.binned(train, test)
            learners.our_lists(*split)  # to compile
            rows[name] = learners.our_lists(*split), learners.imodels_lists(*split)
            print("lists", name, rows[name], file=sys.stderr)
    speeds = [ours.steps_per_second / peer.steps_per_second for ours, peer in rows.values()]
    losses = [ours.loss / peer.loss for ours, peer in rows.values()]
    lines = [
        [
            name,
            f"{ours.steps_per_second:,.0f} / {peer.steps_per_second:,.0f}",
            f"{speed:,.0f}",
            f"{loss:.3f}",
        ]
        for (name, (ours, peer)), speed, loss in zip(rows.items(), speeds, losses, strict=True)
    ]
    means = f"**{geometric_mean(speeds):,.0f}**", f"**{geometric_mean(losses):.3f}**"
    header = ["table", "steps a second", "speed-up", "log loss ratio"]
    print_table(
        "Bayesian lists: pellucid / imodels", header, [*lines, ["**geometric mean**", "", *means]]
    )


def _fit(estimator, table: Table):
    return predictor(estimator.set_params(n_jobs=1).fit(table.X, table.y), table)


def _error(predict, _: Table, test: Table) -> float:
    return fmean((predict(test.X)[:, 1] > 0.5) != test.y)


def _large(rows: int) -> None:
    lines = []
    for name, estimator in _LARGE.items():
        found = measure(
            partial(_fit, estimator), partial(tables.synthetic_split, rows), True, _error
        )
        lines.append([name, f"{found.seconds:.3g}", f"{found.megabytes:,.0f}", f"{found.loss:.1%}"])
        print(lines[-1], file=sys.stderr)
    header = ["learner", "CPU seconds", "peak MB beyond the input", "test error"]
    print_table(f"{rows:,} synthetic rows by 20 columns", header, lines)


if __name__ == "__main__":
    main()
