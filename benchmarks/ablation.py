"""What each of the EBM's mechanisms is worth: the fit without it, against the full one.

A mechanism stays if, without it, a test of a documented promise fails or any of these holds:

- test loss rises by 0.1% in the mean, or by 2% on one table;
- the error on the known truths rises by 2% in the mean, or by 10% on one;
- passes or CPU time rise by 10%, bins by 5%, or terms of noise by a tenth.

The rule leans toward keeping, since the smallest tables move by 2% by chance.
"""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import numba
import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.measure import in_own_process, loss_on_test
from benchmarks.report import print_table
from benchmarks.truths import SPECIAL_TRUTHS, known_truth
from pellucid import EBMClassifier, EBMRegressor, Model
from pellucid.algorithms.ebm import fit, pruning, tuning, visits

_NEVER = 1e30


def _constants(**values: float) -> AbstractContextManager:
    return mock.patch.multiple(tuning, **values)


def _skipped(owner: object, name: str, result: object = None) -> AbstractContextManager:
    return mock.patch.object(owner, name, lambda *_: result)


def _shuffled(rounds: fit._Rounds, due: np.ndarray) -> np.ndarray:
    return rounds._rng.random(len(due))


class _Recompiled:
    """Kernels freeze their constants, so this needs a process that has not compiled them."""

    def __init__(self, **values: float) -> None:
        self._values, self._kernel = values, None

    def __enter__(self) -> None:
        self._patches = ExitStack()
        self._patches.enter_context(_constants(**self._values))
        compiled = numba.njit(error_model="numpy", _nrt=False)
        self._kernel = self._kernel or compiled(visits.visit_terms.py_func)
        self._patches.enter_context(mock.patch.object(visits, "visit_terms", self._kernel))

    def __exit__(self, *_: object) -> None:
        self._patches.close()


# Within each of these, the mechanism is off.
MECHANISMS: dict[str, AbstractContextManager] = {
    "smoothing": _constants(SMOOTHING=0.0),
    "less smoothing if wide": _constants(SMOOTHING_ROWS_PER_COLUMN=1 / _NEVER),
    "smoothing only near the noise": _constants(SMOOTHING_FADES_ABOVE=_NEVER),
    "trends": _Recompiled(TREND_RIDGE_ROWS=_NEVER),
    "soft steps": _Recompiled(SOFTNESS=1e-4, FAINTEST=1 - 5e-4),
    "jumps": _Recompiled(JUMP_GAIN=_NEVER),
    "single values": _Recompiled(SPIKE_ROWS=_NEVER),
    "levels stepping together": _Recompiled(MOST_SHARING_LEVELS=1),
    "strongest first": mock.patch.object(fit._Rounds, "_turns", _shuffled),
    "resting": _constants(REST=1),
    "slower if well explained": _constants(SLOWEST_PACE=1.0),
    "raised thresholds": _constants(SETBACK=1.0),
    "less raised on few rows": _constants(SCANT_INFORMATION=0.0),
    "none raised if wide": _constants(INFORMATION_PER_TERM=0.0),
    "short patience": _constants(SHORT_PATIENCE=tuning.LONG_PATIENCE),
    "stopping short of certainty": _constants(FEWEST_ERRORS=0.0),
    "pairs' higher threshold": _constants(PAIR_HURDLE=1.0),
    "pairs' longer steps": _constants(PAIR_RATE=1.0),
    "ranking above chance": _constants(LIVE_SUPPORT=-_NEVER),
    "fine grids": _constants(FINE_CELLS=tuning.COARSE_CELLS, FINEST_STRENGTH=_NEVER),
    "the finest grid": _constants(FINEST_STRENGTH=_NEVER),
    "ranking again": _constants(MASKING=0.0),
    "moving margins": _skipped(fit, "move_margins"),
    "pruning pairs": _constants(SPARE_SIZE=0.0),
    "credibility": _skipped(pruning, "_step_to_credibility"),
    "flattening": _skipped(fit, "shrink_shapes", {}),
    "flattening the weakest": _constants(PLAUSIBLE=(-2 * _NEVER, -_NEVER)),
    "rescaling": _constants(MOST_RESCALING=0.0),
    "rescaling in turns": _constants(RESCALING_TURNS=1),
    "merging bins": _constants(MERGING_PASSES=0),
}

_SLOW_TABLES = ("letter",)  # which alone takes twice as long as all the rest
_TRUTHS = [(1_000, 1.0), (5_000, 0.3), (5_000, None)]  # rows and noise
_TEST_ROWS, _TIMED_ROWS = 4_000, 10_000

Results = dict[str, dict[str, list[float]]]  # by quantity, by table or truth, and by seed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ablation", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder of tables, with datasets.json")
    add("--tables", nargs="+", help=f"by default, all but {', '.join(_SLOW_TABLES)}")
    add("--without", nargs="+", choices=MECHANISMS, default=list(MECHANISMS), metavar="MECHANISM")
    add("--seeds", type=int, default=4, help="for each truth, and for a table of 2,000 rows")
    options = parser.parse_args()
    names = options.tables or [
        name for name in tables.specifications(options.data) if name not in _SLOW_TABLES
    ]
    suite = {name: tables.read(options.data, name) for name in names}, options.seeds
    full = _measured(None, *suite)
    header = ["without", "test loss", "worst table", "truths", "worst truth", "shapes"]
    header += ["bins", "passes", "CPU time", f"noise terms ({_noise_terms(full)})"]
    lines = []
    for name in options.without:
        lines.append(_line(name, _without(name, *suite), full))
        print(*lines[-1], sep=" | ", file=sys.stderr)
    print_table("The EBM without each mechanism, against the full one", header, lines)


def _without(mechanism: str, *suite) -> Results:
    if isinstance(MECHANISMS[mechanism], _Recompiled):
        return in_own_process(_measured, mechanism, *suite)
    return _measured(mechanism, *suite)


def _measured(mechanism: str | None, public: dict[str, tables.Table], seeds: int) -> Results:
    off = MECHANISMS[mechanism] if mechanism else nullcontext()
    results: Results = defaultdict(lambda: defaultdict(list))
    with off, warnings.catch_warnings(action="ignore"):
        for name, found in (*_on_tables(public, seeds), *_on_truths(seeds)):
            for quantity, value in found.items():
                results[quantity][name].append(value)
    results["time"]["synthetic"] = [_time_ratio(off)]
    return {quantity: dict(values) for quantity, values in results.items()}


def _time_ratio(off: AbstractContextManager) -> float:
    """The two fits take turns, since a machine's speed drifts by more than most mechanisms cost."""
    ratios = []
    for seed in range(3):
        table, start = tables.synthetic(_TIMED_ROWS, seed), time.process_time()
        _fit(table)
        middle = time.process_time()
        with off:
            _fit(table)
        ratios.append((time.process_time() - middle) / (middle - start))
    return float(np.median(ratios))


def _fit(table: tables.Table) -> EBMClassifier | EBMRegressor:
    estimator = EBMClassifier(n_jobs=1) if table.is_classification else EBMRegressor(n_jobs=1)
    if table.task == "poisson":
        estimator.set_params(objective="poisson", exposure=table.exposure)
    return estimator.fit(table.X, table.y)


@contextmanager
def counting_visits() -> Iterator[list[int]]:
    """The number of terms in each batch of visits, which is that of its passes over the rows."""
    counts, visit = [], visits.visit_terms

    def counted(due, *arguments) -> int:
        counts.append(len(due))
        return visit(due, *arguments)

    with mock.patch.object(visits, "visit_terms", counted):
        yield counts


def _on_tables(public: dict[str, tables.Table], seeds: int) -> Iterator[tuple[str, dict]]:
    for name, table in public.items():
        for seed in range(int(np.clip(seeds * 2_000 / len(table.y), 1, 2 * seeds))):
            train, test = table.split(seed)
            with counting_visits() as passes:
                fitted = _fit(train)
            predict = fitted.predict_proba if table.is_classification else fitted.predict
            # The floor keeps a table that is learned almost perfectly from ruling the mean.
            loss = loss_on_test(predict, train, test) + 0.005 * table.is_classification
            bins = fitted.model_.complexity().bins
            yield name, {"loss": loss, "passes": sum(passes), "bins": bins}


def _on_truths(seeds: int) -> Iterator[tuple[str, dict]]:
    for seed in range(100, 100 + seeds):  # the tests use others
        for rows, noise in _TRUTHS:
            for with_pairs in (False, True):
                name = f"{rows:,} rows" + ", classes" * (not noise) + ", pairs" * with_pairs
                yield name, _recovery(rows, seed, noise, with_pairs)
        for name, (draw, options) in SPECIAL_TRUTHS.items():
            rng = np.random.default_rng(seed)
            (X, score), (new, truth) = draw(rng), draw(rng)
            fitted = EBMRegressor(n_jobs=1, **options).fit(X, score + rng.normal(size=len(X)))
            error = np.std(fitted.predict(new) - truth)
            yield name, {"error": error, "noise terms": _false_terms(fitted.model_, True)}


def _recovery(rows: int, seed: int, noise: float | None, with_pairs: bool) -> dict[str, float]:
    train, test = (
        known_truth(count, at, noise, with_pairs) for count, at in ((rows, seed), (_TEST_ROWS, 99))
    )
    task = "regression" if noise else "binary"
    model = _fit(tables.Table(train.X, pd.Series(train.y), task)).model_
    found = model.explain(test.X).to_frame().reindex(columns=test.shapes.columns, fill_value=0)
    return {
        "error": np.std(model.predict_score(test.X)[:, 0] - test.score),
        "shapes": (found - test.shapes).var().sum() ** 0.5,
        "noise terms": _false_terms(model, with_pairs),
    }


def _false_terms(model: Model, with_pairs: bool) -> int:
    """Terms with a column of noise, and any pair where the truth has none."""
    terms = model.importances().query("importance > 0")["term"]
    return sum("noise" in term or (" & " in term and not with_pairs) for term in terms)


def _line(mechanism: str, results: Results, full: Results) -> list[str]:
    loss, error, *others = (
        _changes(results[quantity], full[quantity])
        for quantity in ("loss", "error", "shapes", "bins", "passes")
    )
    return [
        mechanism,
        f"{np.expm1(loss.mean()):+z.2%}",
        f"{np.expm1(loss.max()):+z.1%} {loss.idxmax()}",
        f"{np.expm1(error.mean()):+z.0%}",
        f"{np.expm1(error.max()):+z.0%} {error.idxmax()}",
        *(f"{np.expm1(changes.mean()):+z.0%}" for changes in others),
        f"{results['time']['synthetic'][0] - 1:+z.0%}",
        str(_noise_terms(results)),
    ]


def _changes(values: dict[str, list[float]], full: dict[str, list[float]]) -> pd.Series:
    """For each table or truth, the mean logarithm of the ratio to the full fit."""
    return pd.Series({name: np.log(np.divide(values[name], full[name])).mean() for name in full})


def _noise_terms(results: Results) -> int:
    return sum(map(sum, results["noise terms"].values()))


if __name__ == "__main__":
    main()
