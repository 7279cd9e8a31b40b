"""The time for counterfactuals on adult's test rows, and how many are proved least."""

import argparse
import time
from pathlib import Path

import pandas as pd

import pellucid
from benchmarks import tables
from benchmarks.report import print_table

_ROWS = {"EBM": 1000, "GAM": 1000, "Tree": 1000, "Ripper": 1000, "Boosting": 200, "Forest": 200}
_FROZEN = ["age", "sex", "race", "capital_gain", "capital_loss"]  # gains alone turn nearly any row
_STATUSES = ["least", "not proved least", "none", "cut short"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with datasets.json")
    train, test = tables.first_split(parser.parse_args().data, "adult")
    lines = []
    for name, rows in _ROWS.items():
        model = getattr(pellucid, f"{name}Classifier")().fit(train.X, train.y).model_
        model.counterfactuals(test.X.head(2))
        for frozen in ([], _FROZEN):
            lines.append(
                [name, f"{rows:,}", str(len(frozen)), *_cost(model, test.X[:rows], frozen)]
            )
    print_table("Counterfactuals", ["model", "rows", "frozen", "CPU seconds", *_STATUSES], lines)


def _cost(model: pellucid.Model, X: pd.DataFrame, frozen: list[str]) -> list[str]:
    start = time.process_time()
    found = model.counterfactuals(X, frozen=frozen)
    seconds, counts = (
        time.process_time() - start,
        found.drop_duplicates("row").value_counts("status"),
    )
    return [f"{seconds:.1f}", *(f"{counts.get(status, 0):,}" for status in _STATUSES)]


if __name__ == "__main__":
    main()
