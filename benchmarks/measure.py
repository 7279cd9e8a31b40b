"""One learner on one table, in a process of its own so that its peak memory is its own."""

import gc
import math
import multiprocessing
import re
import statistics
import time
import timeit
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn import metrics
from threadpoolctl import threadpool_limits

from benchmarks.tables import Table

_PREDICTED_ROWS = 50_000
_WARM_UP_ROWS = 300
_REPEAT_BELOW_SECONDS = 20.0  # quicker fits run three times, and the median counts
_IMPORTED_FIRST = ("interpret.glassbox", "t_boost.sklearn", "lightgbm")  # so as not to be timed
_PROCESS = Path("/proc/self")


@dataclass(frozen=True)
class Measurement:
    loss: float
    seconds: float  # of CPU, to fit
    megabytes: float  # the fit's peak, beyond what was held before it; measured on Linux only
    rows_per_second: float  # of batch prediction


def loss_on_test(predict: Callable, train: Table, test: Table) -> float:
    predicted = predict(test.X)
    if test.is_classification:
        return metrics.log_loss(test.y, predicted, labels=np.unique(train.y))
    if test.task == "poisson":
        return metrics.mean_poisson_deviance(test.y, predicted)
    return metrics.root_mean_squared_error(test.y, predicted)


def measure(
    fit: Callable,
    load: Callable[[], tuple[Table, Table]],
    warm_up: bool,
    loss: Callable = loss_on_test,
) -> Measurement:
    """`warm_up` first fits a few rows, to compile kernels or load those already compiled."""
    return in_own_process(_measure, fit, load, warm_up, loss)


def in_own_process(function: Callable, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def with_peak(work: Callable) -> tuple[object, float]:
    """What `work` returns, and the megabytes that it took beyond those held before."""
    gc.collect()
    before = _reset_peak()
    return work(), _status("VmHWM") - before


def least_seconds(work: Callable, number: int = 1) -> float:
    """For one call of something quick, in the best of twenty runs of `number` calls."""
    return min(timeit.repeat(work, number=number, repeat=20)) / number


def _measure(fit: Callable, load: Callable, warm_up: bool, loss_of: Callable) -> Measurement:
    warnings.simplefilter("ignore")
    for module in _IMPORTED_FIRST:
        import_module(module)
    threadpool_limits(1)
    train, test = load()
    if warm_up:
        fit(train.take(slice(_WARM_UP_ROWS)))
    (predict, seconds), megabytes = with_peak(lambda: _timed(fit, train))
    if seconds < _REPEAT_BELOW_SECONDS:
        seconds = statistics.median([seconds, _timed(fit, train)[1], _timed(fit, train)[1]])
    loss = loss_of(predict, train, test)
    batch = test.X.iloc[np.arange(_PREDICTED_ROWS) % len(test.X)]
    predicting = statistics.median(_timed(predict, batch)[1] for _ in range(3))
    return Measurement(loss, seconds, megabytes, _PREDICTED_ROWS / predicting)


def _timed(function: Callable, argument: object) -> tuple[object, float]:
    start = time.process_time()
    return function(argument), time.process_time() - start


def _reset_peak() -> float:
    if _PROCESS.exists():
        (_PROCESS / "clear_refs").write_text("5")
    return _status("VmRSS")


def _status(field: str) -> float:
    if not _PROCESS.exists():
        return math.nan
    return int(re.search(rf"{field}:\s*(\d+)", (_PROCESS / "status").read_text())[1]) / 1024
