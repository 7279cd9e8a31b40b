"""Measures partial dependence and the H statistic on synthetic rows, on one thread."""

import argparse
import time
import warnings
from functools import partial

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.inspection import partial_dependence
from threadpoolctl import threadpool_limits

import pellucid
from benchmarks import tables
from benchmarks.measure import in_own_process, with_peak
from benchmarks.report import print_table

_TREES, _COLUMNS = 100, 10


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inspection", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the foreign model's table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    X, y = _rows(10_000)
    ours = pellucid.BoostingClassifier(n_estimators=_TREES, early_stopping=False, n_jobs=1).fit(
        X, y
    )
    pellucid.h_statistic(ours, X[:9])  # to compile
    lines = [*_dependence(ours, _peer(X, y), X), _interactions(ours, X[:1000])]
    print_table(
        "Our boosted trees, CPU seconds", ["task", "pellucid", "brute force", "speed-up"], lines
    )
    lines = [in_own_process(_foreign, task, options.rows) for task in _FOREIGN]
    header = ["task", "CPU seconds", "in the model's own predict", "peak MB"]
    print_table(f"scikit-learn's boosted trees on {options.rows:,} rows", header, lines)


def _rows(count: int):
    table = tables.synthetic(count, seed=0)
    return table.X.iloc[:, :_COLUMNS], table.y


def _peer(X, y):
    options = {"max_iter": _TREES, "learning_rate": 0.05, "early_stopping": False}
    return HistGradientBoostingClassifier(**options).fit(X[:10_000], y[:10_000])


def _seconds(work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _line(task: str, quick, slow) -> list[str]:
    ours, theirs = sorted(_seconds(quick) for _ in range(3))[1], _seconds(slow)
    return [task, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.0f}"]


def _dependence(ours, peer, X) -> list[list[str]]:
    """On the column that the trees test most, and on one that they seldom do."""
    brute = partial(partial_dependence, peer, X, method="brute", grid_resolution=50)
    return [
        _line(
            f"dependence on {name}, 10,000 rows, 50 points, against scikit-learn",
            partial(pellucid.partial_dependence, ours, X, name),
            partial(brute, [name], response_method="decision_function"),
        )
        for name in ("x0", "x9")
    ]


def _interactions(ours, X) -> list[str]:
    h = partial(pellucid.h_statistic, X=X, max_rows=None, verbose=False)
    task = "H for all pairs of 10 columns, 1,000 rows, against our own"
    return _line(task, partial(h, ours), partial(h, ours.decision_function))


_FOREIGN = {
    "dependence with ICE": partial(pellucid.partial_dependence, features="x0", ice=True),
    "dependence on all rows": partial(
        pellucid.partial_dependence, features="x0", grid=5, max_rows=None
    ),
    "dependence on a pair": partial(pellucid.partial_dependence, features=("x0", "x2")),
    "local effects": partial(pellucid.accumulated_local_effects, feature="x0"),
    "H": pellucid.h_statistic,
}


def _foreign(task: str, rows: int) -> list[str]:
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    X, y = _rows(rows)
    peer, inside = _peer(X, y), []

    def predict(table):
        start = time.process_time()
        scores = peer.decision_function(table)
        inside.append(time.process_time() - start)
        return scores

    work = partial(_FOREIGN[task], predict, X, verbose=False)
    seconds, megabytes = with_peak(partial(_seconds, work))
    return [task, f"{seconds:.3g}", f"{sum(inside) / seconds:.0%}", f"{megabytes:.0f}"]


if __name__ == "__main__":
    main()
