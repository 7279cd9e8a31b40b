"""How CPU time and peak memory grow with ten times the rows, columns, levels and classes.

Each cell has the two ratios to the usual size. It needs Linux with glibc, for the memory.
"""

import argparse
import ctypes
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import pellucid
from benchmarks.measure import with_peak
from benchmarks.report import print_table
from pellucid.algorithms.discretize.strategies import STRATEGIES
from pellucid.estimators.families import FAMILIES

_TOO_FAST = 13  # a ratio over this is printed in bold
_LEAST_MEGABYTES = 1.0  # a smaller peak is lost in the allocator's own pages
_REPEAT_BELOW_SECONDS = 0.25

# The learners that are run with each loss.
_LOSSES = {
    "cox": ("ebm", "gam", "lasso", "boosting"),
    "ordinal": ("ebm", "gam", "lasso"),
    "negative_binomial": ("ebm", "gam", "lasso"),
    "quantile": ("ebm",),
}


class Size(NamedTuple):
    rows: int = 3_000
    columns: int = 10
    levels: int = 30  # of one of the columns
    classes: int = 3  # or grades, or strata, or two quantiles for every three


class Synthetic:
    """Each target follows a line, a wave, a step, a pair and the levels. The rest is noise."""

    def __init__(self, size: Size) -> None:
        self.size, self._rng = size, np.random.default_rng(0)
        x = self._rng.normal(size=(size.columns - 1, size.rows))
        level = self._rng.integers(size.levels, size=size.rows)
        self.X = pd.DataFrame(x.T).add_prefix("x").assign(level=pd.Categorical(level.astype(str)))
        by_level = self._rng.normal(size=size.levels)[level]
        self._parts = np.array([x[0], np.sin(2 * x[1]), x[2] > 0.5, x[3] * x[4] / 2, by_level / 2])
        self._score = self._parts.sum(axis=0)

    def classes(self, count: int | None = None) -> np.ndarray:
        loadings = self._rng.normal(size=(count or self.size.classes, len(self._parts)))
        scores = loadings @ self._parts
        return (scores + self._rng.gumbel(size=scores.shape)).argmax(axis=0)

    def for_loss(self, loss: str) -> tuple[pd.DataFrame, object, dict]:
        """The columns, the target and the options."""
        rng, (rows, _, _, classes) = self._rng, self.size
        noisy = self._score + rng.logistic(size=rows)
        if loss == "ordinal":
            return self.X, pd.qcut(noisy, classes, labels=False), {}
        if loss == "quantile":
            return self.X, noisy, {"quantile": list(np.linspace(0.1, 0.9, classes * 2 // 3))}
        if loss == "negative_binomial":
            return self.X, rng.poisson(np.exp(self._score / 2) * rng.gamma(2, 0.5, rows)), {}
        times = rng.exponential(np.exp(-self._score / 2))
        y = pd.DataFrame({"time": times, "event": rng.random(rows) < 0.7})
        return self.X.assign(site=rng.integers(classes, size=rows)), y, {"strata": "site"}


def _classify(estimator, table: Synthetic, classes: int | None = None) -> Callable:
    return partial(clone(estimator).fit, table.X, table.classes(classes))


def _with_loss(family: str, loss: str, table: Synthetic) -> Callable:
    X, y, options = table.for_loss(loss)
    kind = FAMILIES[family].classifier if loss == "ordinal" else FAMILIES[family].regressor
    return partial(kind(objective=loss, n_jobs=1, **options).fit, X, y)


def _refit(shrink: bool, table: Synthetic) -> Callable:
    """Of a lasso, on the half of the rows that it has not seen."""
    table, rows = Synthetic(table.size._replace(rows=2 * table.size.rows)), table.size.rows
    X, y = table.X, table.classes()
    model = pellucid.LassoClassifier(n_jobs=1).fit(X[:rows], y[:rows]).model_
    return partial(model.refit, X[rows:], y[rows:], shrink=shrink)


def _screen(table: Synthetic) -> Callable:
    return partial(pellucid.screen, table.X, table.classes(), task="classification")


def _cases() -> Iterator[tuple[str, Callable[[Synthetic], Callable]]]:
    """Each makes from a table the work that is measured."""
    for name, family in FAMILIES.items():
        classes = 2 if name == "riskscore" else None
        yield name, partial(_classify, family.classifier(n_jobs=1), classes=classes)
    yield "optimal tree", partial(_classify, pellucid.TreeClassifier(search="optimal", n_jobs=1))
    for name in STRATEGIES:
        yield f"{name} bins", partial(_classify, pellucid.Discretizer(strategy=name, n_jobs=1))
    yield "joint bins", partial(_classify, pellucid.JointDiscretizer(n_jobs=1))
    for loss, families in _LOSSES.items():
        for name in families:
            yield f"{name}, {loss}", partial(_with_loss, name, loss)
    yield "refit", partial(_refit, True)
    yield "refit, plain", partial(_refit, False)
    yield "screen", _screen


def _cost(work: Callable) -> tuple[float, float]:
    """CPU seconds, and megabytes at the peak."""

    def seconds() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    ctypes.CDLL(None).malloc_trim(0)  # or memory that earlier work freed would hide the peak
    first, megabytes = with_peak(seconds)
    again = [seconds() for _ in range(2 * (first < _REPEAT_BELOW_SECONDS))]
    return min([first, *again]), max(megabytes, _LEAST_MEGABYTES)


def _line(case: Callable, usual: Size) -> list[str]:
    case(Synthetic(usual))()  # loads the kernels
    base = _cost(case(Synthetic(usual)))
    line = [f"{base[0]:.2g} s, {base[1]:.0f} MB"]
    for name, count in usual._asdict().items():
        try:
            found = _cost(case(Synthetic(usual._replace(**{name: 10 * count}))))
        except (pellucid.DataError, pellucid.ParameterError):
            line.append("refused")
        else:
            ratios = np.divide(found, base)
            line.append(", ".join(f"**{r:.0f}**" if r > _TOO_FAST else f"{r:.1f}" for r in ratios))
    return line


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("--cases", nargs="+", help="by the table's first column; by default all")
    for name, count in Size()._asdict().items():
        parser.add_argument(f"--{name}", type=int, default=count, help="the usual number")
    options = parser.parse_args()
    usual = Size(*(getattr(options, name) for name in Size._fields))
    cases = {name: case for name, case in _cases() if name in (options.cases or [name])}
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        lines = ([name, *_line(case, usual)] for name, case in cases.items())
        print_table("Time and memory, over the usual size's", ["", "usual", *Size._fields], lines)


if __name__ == "__main__":
    main()
