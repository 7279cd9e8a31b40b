"""Measures the GAM beside mgcv's `bam` and pyGAM's grid search, on one thread.

It needs R with mgcv, and pyGAM. That pins an older SciPy, so install it apart:
`pip install --no-deps pygam progressbar2 python-utils`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial, reduce
from operator import add
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.learners import predictor, without_exposure
from benchmarks.measure import loss_on_test, measure
from benchmarks.report import print_table
from benchmarks.tables import Table

_LEVELS, _SMOOTH_ABOVE = 20, 10
_FAMILIES = {"binary": "binomial", "regression": "gaussian", "poisson": "poisson"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gam", description=__doc__)
    option = parser.add_argument
    option("--data", type=Path, help="a folder of tables, with datasets.json")
    option("--tables", nargs="+", help="by default, those with a recorded loss for mgcv")
    option("--pygam", nargs="*", help="the tables on which to run pyGAM; by default all")
    option("--seeds", type=int, default=3, help="splits on which to compare losses with mgcv")
    option("--rows", type=int, default=1_000_000, help="of the synthetic table; 0 skips it")
    options = parser.parse_args()
    if options.data:
        names = options.tables or [name for name, _ in tables.recorded(options.data, "mgcv")]
        slow = names if options.pygam is None else options.pygam
        _compare(options.data, names, slow, options.seeds)
    if options.rows:
        found = measure(pellucid, partial(tables.synthetic_split, options.rows), warm_up=True)
        header = ["rows", "CPU seconds", "peak MB", "rows scored a second"]
        line = [f"{options.rows:,}", f"{found.seconds:.3g}", f"{found.megabytes:.0f}"]
        print_table("Synthetic, 20 columns", header, [[*line, f"{found.rows_per_second:,.0f}"]])


def pellucid(table: Table):
    from pellucid import GAMClassifier, GAMRegressor

    model = GAMClassifier(n_jobs=1) if table.is_classification else GAMRegressor(n_jobs=1)
    if table.task == "poisson":
        model.set_params(objective="poisson", exposure=table.exposure)
    return predictor(model.fit(table.X, table.y), table)


def _numbers(train: Table, X: pd.DataFrame) -> pd.DataFrame:
    """What both peers need: medians for gaps, and an indicator for each of the commonest levels."""
    columns = {}
    for at, (name, seen) in enumerate(without_exposure(train, train.X)[0].items()):
        if seen.dtype.kind not in "if":
            levels = seen.value_counts().index
            kept = levels[:_LEVELS] if len(levels) > _LEVELS else levels[1:]
            columns |= {f"level{at}_{n}": (X[name] == one) * 1.0 for n, one in enumerate(kept)}
        elif seen.nunique() > 1:
            kind = "smooth" if seen.nunique() > _SMOOTH_ABOVE else "line"
            columns[f"{kind}{at}"] = X[name].fillna(seen.median())
    return pd.DataFrame(columns)


def _target(table: Table) -> pd.Series:
    return (table.y == np.unique(table.y)[1]) * 1 if table.is_classification else table.y


def pygam(table: Table):
    import pygam

    X = _numbers(table, table.X)
    terms = [(pygam.s if "smooth" in name else pygam.l)(at) for at, name in enumerate(X)]
    kind = pygam.LogisticGAM if table.is_classification else pygam.LinearGAM
    model = kind(reduce(add, terms)).gridsearch(X.values, _target(table).values, progress=False)
    return lambda X: model.predict_mu(_numbers(table, X).values)


def _bam(train: Table, test: Table) -> tuple[float, float]:
    """Its test loss, and the CPU seconds of its fit."""
    with tempfile.TemporaryDirectory() as folder:
        for name, part in (("train", train), ("test", test)):
            exposure = without_exposure(train, part.X)[1]
            frame = _numbers(train, part.X).assign(y=_target(part), exposure=exposure)
            frame.to_csv(Path(folder, f"{name}.csv"), index=False)
        command = ["Rscript", Path(__file__).with_name("bam.R"), folder, _FAMILIES[train.task]]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        printed = subprocess.check_output(command, env=one_thread, text=True)
    seconds, *predicted = map(float, printed.split())
    return loss_on_test(lambda _: np.array(predicted), train, test), seconds


def _split(folder: Path, name: str, seed: int) -> tuple[Table, Table]:
    return tables.read(folder, name).split(seed)


def _ratios(folder: Path, name: str, with_pygam: bool, seeds: int) -> tuple[float, list]:
    """Our seconds; then for each peer, our loss over its loss and its seconds over ours."""
    loads = [partial(_split, folder, name, seed) for seed in range(seeds)]
    ours = [measure(pellucid, load, warm_up=True) for load in loads]
    pairs = list(zip(ours, (_bam(*load()) for load in loads), strict=True))
    ratios = [
        geometric_mean(own.loss / loss for own, (loss, _) in pairs),
        geometric_mean(seconds / own.seconds for own, (_, seconds) in pairs),
        None,
        None,
    ]
    if with_pygam:
        peer = measure(pygam, loads[0], warm_up=False)
        ratios[2:] = ours[0].loss / peer.loss, peer.seconds / ours[0].seconds
    print(name, ratios, file=sys.stderr)
    return geometric_mean(own.seconds for own in ours), ratios


def _compare(folder: Path, names: list[str], slow: list[str], seeds: int) -> None:
    def texts(ratios):
        forms = zip(ratios, (".3f", ".1f", ".3f", ".0f"), strict=True)
        return ["" if ratio is None else format(ratio, form) for ratio, form in forms]

    found = {name: _ratios(folder, name, name in slow, seeds) for name in names}
    lines = [[name, f"{seconds:.2g}", *texts(ratios)] for name, (seconds, ratios) in found.items()]
    columns = zip(*(ratios for _, ratios in found.values()), strict=True)
    means = texts([geometric_mean(filter(None, one)) if any(one) else None for one in columns])
    lines.append(["**geometric mean**", "", *(mean and f"**{mean}**" for mean in means)])
    header = ["table", "CPU seconds", "loss / `bam`'s", "speed-up", "loss / pyGAM's", "speed-up"]
    print_table("GAM", header, lines)


if __name__ == "__main__":
    main()
