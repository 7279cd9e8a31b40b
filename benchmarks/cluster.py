"""Fits on a local Dask cluster: loss against one machine's, speed, memory, and what travels."""

import argparse
import logging
import os
import pickle
import statistics
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask
import dask.dataframe as dd
import pandas as pd
import psutil
from distributed import Client, Future, LocalCluster

import pellucid
from benchmarks import tables
from benchmarks.ablation import counting_visits
from benchmarks.measure import in_own_process, loss_on_test, with_peak
from benchmarks.report import print_table
from pellucid.cli.app import app
from pellucid.cluster.blocks import Blocks
from pellucid.runtime.progress import listening

LEARNERS = {
    "ebm": pellucid.EBMClassifier,
    "gam": pellucid.GAMClassifier,
    "lasso": pellucid.LassoClassifier,
}
_FILE_ROWS, _SAMPLE_ROWS, _MB = 250_000, 20_000, 1e6
# By default a shuffle may buffer a gigabyte, which Dask does not count as its own.
_SMALL_BUFFERS = {f"distributed.p2p.{kind}.buffer": "32 MiB" for kind in ("comm", "storage")}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    add = parser.add_argument
    parts = {part.__name__: part for part in (loss, summing, blending, speed, memory, streaming)}
    add("--parts", nargs="+", choices=parts, default=list(parts))
    add("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    add("--loss-rows", type=int, default=1_000_000)
    add("--speed-rows", type=int, default=5_000_000)
    add("--memory-rows", type=int, nargs="+", default=[2_000_000, 33_000_000])
    add("--memory-limit", default="1.25GB", help="of each of the two workers")
    add("--streaming-rows", type=int, nargs="+", default=[500_000, 4_000_000])
    add("--data", type=Path, help="a folder of tables, with datasets.json")
    options = parser.parse_args()
    for part in options.parts:
        seconds = _timed(parts[part], options)
        print(f"\n{seconds:.0f} s, at a load of {os.getloadavg()[1]:.1f}", flush=True)


def loss(options) -> None:
    train, test = tables.synthetic_split(options.loss_rows)
    # Any other order gives the same model to the last byte, which the tests check.
    rows, lines = train.X.assign(y=train.y).sort_values(["y", "x0"], ignore_index=True), []
    with _cluster(2):
        for name in options.learners:
            local = _loss(LEARNERS[name]().fit(train.X, train.y), train, test)
            spread = _loss(_fitted(name, dd.from_pandas(rows, npartitions=7)), train, test)
            lines.append([name, f"{local:.4f}", f"{spread / local:.5f}"])
    heads = ["learner", "loss in memory", "on sorted partitions"]
    print_table(f"Test loss over that in memory, {options.loss_rows:,} rows", heads, lines)


def summing(options) -> None:
    """The least that it would cost to sum each of an EBM's histograms over the blocks."""
    train, count = tables.synthetic(options.loss_rows, 0), -(-options.loss_rows // _FILE_ROWS)
    with counting_visits() as visits:
        whole = _timed(pellucid.EBMClassifier(n_jobs=2).fit, train.X, train.y)
    with _cluster(2) as client:
        nothing = Blocks(client, client.map(float, range(count)), float)
        trip = statistics.median(_timed(nothing.total, abs) for _ in range(100))
    heads = ["whole fit in memory, s", "histograms", "blocks", "empty round trip, ms", "all, s"]
    line = whole, sum(visits), count, trip * 1e3, sum(visits) * trip
    print_table(f"An EBM on {options.loss_rows:,} rows", heads, [[f"{x:,.0f}" for x in line]])


def blending(options) -> None:
    """What an EBM loses when its blocks are small."""
    splits, lines = {"synthetic": tables.synthetic_split(options.loss_rows)}, []
    if options.data:
        splits["adult"] = tables.first_split(options.data, "adult")
    with _cluster(2):
        for name, (train, test) in splits.items():
            local = _loss(pellucid.EBMClassifier().fit(train.X, train.y), train, test)
            frame = dd.from_pandas(train.X.assign(y=train.y).reset_index(drop=True), npartitions=4)
            line = [name, f"{len(train.y):,}"]
            for blocks in (4, 40):
                with dask.config.set({"pellucid.block-rows": -(-len(train.y) // blocks)}):
                    line.append(f"{_loss(_fitted('ebm', frame), train, test) / local:.4f}")
            lines.append(line)
    print_table("Test loss over that in memory", ["table", "rows", "4 blocks", "40 blocks"], lines)


def speed(options) -> None:
    lines = []
    with _files(options.speed_rows) as folder:
        for name in options.learners:
            one, two = (in_own_process(_measured, name, folder, count, None) for count in (1, 2))
            seconds = one["seconds"], two["seconds"], one["seconds"] / two["seconds"]
            sizes = (two[key] / _MB for key in ("sent", "received", "dealt", "afterwards"))
            lines.append(
                [
                    name,
                    *(f"{x:.2f}" if x < 10 else f"{x:.0f}" for x in (*seconds, *sizes)),
                    str(two["trips"]),
                    f"{two['client']:.0f}",
                ]
            )
    heads = ["learner", "one worker, s", "two, s", "speed-up", "MB from the client", "MB to it"]
    heads += ["MB of all traffic to deal", "MB after that", "round trips", "client's peak, MB"]
    print_table(f"{options.speed_rows:,} rows", heads, lines)


def memory(options) -> None:
    lines, sample = [], tables.synthetic(_FILE_ROWS, 0)
    row_bytes = sample.X.assign(y=sample.y).memory_usage(deep=True).sum() / _FILE_ROWS
    for rows in options.memory_rows:
        with _files(rows) as folder:
            found = in_own_process(_measured, "ebm", folder, 2, options.memory_limit, 0)
        sizes = rows * row_bytes / _MB, found["client"], found["lost"], found["seconds"]
        lines.append([f"{rows:,}", *(f"{x:,.0f}" for x in sizes), f"{found['loss']:.4f}"])
    heads = ["rows", "table, MB", "client's peak, MB", "workers lost", "s", "test loss"]
    print_table(
        f"An EBM without pairs, on two workers of {options.memory_limit} each", heads, lines
    )


def streaming(options) -> None:
    part, lines = tables.synthetic(_SAMPLE_ROWS, 0), []
    with tempfile.TemporaryDirectory() as folder:
        model, data = Path(folder, "model.json"), Path(folder, "rows.csv")
        pellucid.EBMClassifier().fit(part.X, part.y).model_.save(model)
        header, body = part.X.round(6).to_csv(index=False).split("\n", 1)
        for copies in (rows // _SAMPLE_ROWS for rows in options.streaming_rows):
            with data.open("w") as file:
                file.writelines([header, "\n", *[body] * copies])
            peak = in_own_process(_scoring_peak, model, data)
            lines.append(
                [f"{copies * _SAMPLE_ROWS:,}", f"{data.stat().st_size / _MB:.0f}", f"{peak:.0f}"]
            )
    print_table("pellucid predict, without Dask", ["rows", "CSV, MB", "peak memory, MB"], lines)


def _scoring_peak(model: Path, data: Path) -> float:
    command = ["predict", str(model), str(data), "--out", str(data.with_name("scores.parquet"))]
    return with_peak(lambda: app(command, standalone_mode=False))[1]


def _measured(
    name: str, folder: str, workers: int, limit: str | None, pairs: int | None = None
) -> dict[str, float]:
    """The client's process also holds the scheduler, whose memory therefore counts."""
    found, marks, options = Counter(), {}, {} if pairs is None else {"interactions": pairs}

    def mark(stage: str, _: str) -> None:
        if stage == "Sketching":
            marks.setdefault("dealt", _traffic())

    with _cluster(workers, limit) as client:
        _warm_up(name, options)
        before, start, frame = set(client.nthreads()), _traffic(), dd.read_parquet(folder)
        with _counting(client, found), listening(mark):
            began = time.monotonic()
            fitted, found["client"] = with_peak(lambda: _fitted(name, frame, **options))
            found["seconds"] = time.monotonic() - began
        found["dealt"], found["afterwards"] = marks["dealt"] - start, _traffic() - marks["dealt"]
        found["lost"] = len(before - set(client.nthreads()))
    test = tables.synthetic(200_000, seed=1)
    print(name, workers, dict(found), file=sys.stderr)
    return {**found, "loss": _loss(fitted, test, test)}


@contextmanager
def _counting(client: Client, found: Counter):
    get, compute, result = client.get, client.compute, Future.result

    def counted_get(graph, keys, **options):
        questions = (getattr(node, "value", b"") for node in graph.values())
        found.update(trips=1, sent=sum(map(len, questions)))
        return get(graph, keys, **options)

    def counted_result(future):
        found["received"] += len(pickle.dumps(answer := result(future)))
        return answer

    with (
        mock.patch.multiple(client, get=counted_get, compute=_counted(compute, found, "trips")),
        mock.patch.object(Future, "result", counted_result),
    ):
        yield


def _counted(function, calls: Counter, key: str = "all"):
    def counted(*arguments, **options):
        calls[key] += 1
        return function(*arguments, **options)

    return counted


def _traffic() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def _warm_up(name: str, options: dict) -> None:
    """So that each worker has imported the package and loaded its kernels."""
    small = tables.synthetic(8000, seed=0)
    with dask.config.set({"pellucid.block-rows": 2000}):
        frame = dd.from_pandas(small.X.assign(y=small.y), npartitions=4)
        _fitted(name, frame, **({"alpha": 0.05} if name == "lasso" else options))


@contextmanager
def _cluster(workers: int, limit: str | None = None):
    warnings.filterwarnings("ignore", "Sending large graph")
    with (
        dask.config.set(_SMALL_BUFFERS if limit else {}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=limit or "auto",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def _files(rows: int):
    """A folder of synthetic Parquet files."""
    with tempfile.TemporaryDirectory() as folder:
        for number, start in enumerate(range(0, rows, _FILE_ROWS)):
            part = tables.synthetic(min(_FILE_ROWS, rows - start), seed=2 + number)
            part.X.assign(y=part.y).to_parquet(Path(folder, f"{number}.parquet"), index=False)
        yield folder


def _fitted(name: str, frame: pd.DataFrame, **parameters):
    return LEARNERS[name](**parameters).fit(frame.drop(columns="y"), frame["y"])


def _loss(fitted, train: tables.Table, test: tables.Table) -> float:
    return loss_on_test(fitted.predict_proba, train, test)


def _timed(function, *arguments) -> float:
    start = time.monotonic()
    function(*arguments)
    return time.monotonic() - start


if __name__ == "__main__":
    main()
