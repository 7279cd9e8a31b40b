"""What `simplify` removes and what that costs on test rows, beside its own estimate."""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import pellucid
from benchmarks import tables
from benchmarks.learners import predictor
from benchmarks.measure import loss_on_test
from benchmarks.report import print_table

# A title, whether the EBM has pairs, and the arguments of `simplify`.
_RUNS = (
    ("Main effects, to 8 bins a column", False, {"max_bins": 8}),
    ("Main effects, with no arguments", False, {}),
    ("With pairs, with no arguments", True, {}),
)
_HEADER = ["table", "terms", "bins", "test loss", "estimate"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simplify", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with datasets.json")
    parser.add_argument("--tables", nargs="+", help="by default, all")
    parser.add_argument("--splits", type=int, default=5, help="of each table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    results = defaultdict(lambda: defaultdict(list))
    for name in options.tables or tables.specifications(options.data):
        table = tables.read(options.data, name)
        for seed in range(options.splits):
            train, test = table.split(seed)
            models = {has_pairs: _fitted(train, has_pairs) for has_pairs in (False, True)}
            for title, has_pairs, limits in _RUNS:
                results[title][name].append(_measured(models[has_pairs], limits, train, test))
    for title, by_table in results.items():
        print_table(title, _HEADER, [_line(name, runs) for name, runs in by_table.items()])


def _fitted(train: tables.Table, has_pairs: bool) -> pellucid.Model:
    kind = pellucid.EBMClassifier if train.is_classification else pellucid.EBMRegressor
    ebm = kind(n_jobs=1, interactions="auto" if has_pairs else 0)
    if train.task == "poisson":
        ebm.set_params(objective="poisson", exposure=train.exposure)
    return ebm.fit(train.X, train.y).model_


def _measured(model: pellucid.Model, limits: dict, train: tables.Table, test: tables.Table) -> list:
    simpler = model.simplify(**limits)
    before, after = (loss_on_test(predictor(one, train), train, test) for one in (model, simpler))
    estimate = 1 + simpler.record.edits[-1].call["estimated_cost"] / model.record.validation.loss
    sizes = [getattr(one.complexity(), n) for n in ("terms", "bins") for one in (model, simpler)]
    return [*sizes, after / before, estimate, before, after]


def _line(name: str, runs: list[list]) -> list[str]:
    """A loss of next to nothing has no telling ratio, so it is given as it is."""
    terms, kept_terms, bins, kept_bins, _, _, before, after = np.mean(runs, axis=0)
    costs = [f"{ratio - 1:+z.2%}" for ratio in np.exp(np.log(np.array(runs)[:, 4:6]).mean(axis=0))]
    if before < 0.01:
        costs = [f"{before:.2g} to {after:.2g}", ""]
    sizes = [f"{terms:,.0f} to {kept_terms:,.0f}", f"{bins:,.0f} to {kept_bins:,.0f}"]
    return [name, *sizes, *costs]


if __name__ == "__main__":
    main()
