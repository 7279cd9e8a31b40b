"""Each hot loop beside a plain pass over the same bytes, on synthetic rows."""

from functools import partial
from unittest import mock

import numpy as np

from benchmarks import tables
from benchmarks.measure import least_seconds
from benchmarks.report import print_table
from pellucid import RipperClassifier, TreeClassifier
from pellucid.algorithms.ebm.sweeps import Rows, Sweeper
from pellucid.algorithms.ebm.tables import Terms
from pellucid.algorithms.rules import search
from pellucid.algorithms.trees import grower
from pellucid.runtime import lanes
from pellucid.runtime.threads import BLOCK_ROWS, Workers

_ROWS, _DEPTH = 200_000, 8


def main() -> None:
    table = tables.synthetic(_ROWS, 0)
    seconds = {
        "an EBM's sweep, in the cache": _sweep(10_000),
        "an EBM's sweep": _sweep(BLOCK_ROWS * 64),
        "a level of a tree": _level(table),
        "adding rows to a rule's bands": _bands(table),
    }
    lines = [[name, *(f"{1e9 * one:.1f}" for one in both)] for name, both in seconds.items()]
    print_table("Nanoseconds a row", ["", "loop", "plain pass"], lines)


def _plain_seconds(*arrays: np.ndarray) -> float:
    """Of adding up their bytes, eight at a time."""
    words = [np.frombuffer(one.tobytes(), np.int64, one.nbytes // 8) for one in arrays]
    return least_seconds(lambda: [one.sum() for one in words])


def _sweep(count: int) -> tuple[float, float]:
    """The plain pass also rewrites the residuals, as a sweep does."""
    rng = np.random.default_rng(0)
    cells = rng.integers(256, size=(2, count), dtype=np.uint16)
    fold, hessian = rng.integers(8, size=count, dtype=np.uint8), np.ones(count, np.float32)
    rows = Rows(cells, lanes.zeros(count), hessian, fold, lanes.zeros(9))
    layout = np.array([(line, 0, line, 256, 1, 0, 0, 0) for line in range(2)])
    terms = Terms(layout, *[lanes.zeros(257)] * (len(Terms._fields) - 1))
    loop = least_seconds(partial(Sweeper(count, 256, Workers()).sweep, rows, terms, 0, 1))
    rewriting = least_seconds(partial(np.negative, rows.residual, out=rows.residual))
    return loop / count, (rewriting + _plain_seconds(cells, fold, hessian)) / count


def _level(table: tables.Table) -> tuple[float, float]:
    tree, grow = TreeClassifier(max_depth=_DEPTH, n_jobs=1), grower.TreeGrower.grow
    with mock.patch.object(grower.TreeGrower, "grow", autospec=True, side_effect=grow) as spy:
        tree.fit(table.X, table.y)
    last = spy.call_args
    loop = least_seconds(partial(grow, *last.args, **last.kwargs)) / _DEPTH
    own, used, weight, target = last.args[:4]
    return loop / len(used), _plain_seconds(own.columns.ranks.codes, weight, target) / len(used)


def _bands(table: tables.Table) -> tuple[float, float]:
    """At the start of the first rule, which covers the most rows."""
    with mock.patch.object(search, "_add_to_bands", side_effect=search._add_to_bands) as spy:
        RipperClassifier(n_jobs=1).fit(table.X, table.y)
    rows, given, of_row, *_ = arguments = spy.call_args_list[0].args
    loop = least_seconds(partial(search._add_to_bands, *arguments))
    return loop / len(rows), _plain_seconds(rows, given, of_row[rows]) / len(rows)


if __name__ == "__main__":
    main()
