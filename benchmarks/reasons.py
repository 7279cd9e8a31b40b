"""Time and memory for four reasons a row, on synthetic tables of 20 columns."""

import time

from benchmarks import tables
from benchmarks.measure import in_own_process, with_peak
from benchmarks.report import print_table
from pellucid import EBMClassifier, LassoClassifier, Model, SetReason


def main() -> None:
    train = tables.synthetic(5_000, 0)
    ebm, names = EBMClassifier().fit(train.X, train.y).model_, list(train.X)
    codes = [SetReason(names[at : at + 2], at, f"Reason {at}") for at in range(0, len(names), 2)]
    models = {
        "EBM": ebm,
        "EBM, with codes": ebm.edit(*codes),
        "lasso": LassoClassifier().fit(train.X, train.y).model_,
    }
    lines = (
        [name, str(model.complexity().terms), f"{rows:,}", *in_own_process(_cost, model, rows)]
        for name, model in models.items()
        for rows in (10**5, 10**6)
    )
    print_table("Reasons", ["model", "terms", "rows", "CPU seconds", "MB beyond the input"], lines)


def _cost(model: Model, rows: int) -> list[str]:
    X = tables.synthetic(rows, 1).X
    model.reasons(X.head(2))
    start = time.process_time()
    _, megabytes = with_peak(lambda: model.reasons(X))
    return [f"{time.process_time() - start:.1f}", f"{megabytes:,.0f}"]


if __name__ == "__main__":
    main()
