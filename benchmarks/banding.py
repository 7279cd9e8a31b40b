"""Eight bands of at least 5% for each column: ours against optbinning's."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from optbinning import OptimalBinning
from sklearn.metrics import log_loss

from benchmarks import tables
from pellucid import EBMClassifier

_MOST, _SHARE, _SPLITS = 8, 0.05, 3


def by_optbinning(train, test):
    """Its cuts for numbers, and both tables with its groups in place of the levels."""
    cuts, own, other = {}, train.X.copy(), test.X.copy()
    for name, column in train.X.items():
        is_number = pd.api.types.is_numeric_dtype(column)
        binning = OptimalBinning(
            dtype="numerical" if is_number else "categorical",
            max_n_bins=_MOST,
            min_bin_size=_SHARE,
            monotonic_trend=None,
        )
        kind = float if is_number else object
        binning.fit(column.to_numpy(kind), np.unique(train.y, return_inverse=True)[1])
        if is_number:
            cuts[name] = binning.splits.tolist()
            continue
        for table in (own, other):
            groups = binning.transform(table[name].to_numpy(kind), metric="indices")
            table[name] = groups.astype(str)
    return own, other, {"feature_types": cuts}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.banding", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="with datasets.json")
    data = parser.parse_args().data
    warnings.simplefilter("ignore")
    ways = {
        "ours": lambda a, b: (a.X, b.X, {"max_bins": _MOST, "min_samples_bin": _SHARE}),
        "optbinning": by_optbinning,
        "no limits": lambda a, b: (a.X, b.X, {}),
    }
    for name in tables.specifications(data):
        table = tables.read(data, name)
        if table.is_classification and len(np.unique(table.y)) == 2:
            splits = [table.split(seed) for seed in range(_SPLITS)]
            found = np.mean([[_loss(way, *one) for way in ways.values()] for one in splits], axis=0)
            print(name, dict(zip(ways, found.round(4).tolist(), strict=True)))


def _loss(banded, train, test) -> float:
    own, other, options = banded(train, test)
    fitted = EBMClassifier(interactions=0, n_jobs=1, **options).fit(own, train.y)
    return log_loss(test.y, fitted.predict_proba(other))


if __name__ == "__main__":
    main()
