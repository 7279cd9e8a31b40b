"""The tables to measure on: those in a folder, and synthetic ones of any size."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Table:
    X: pd.DataFrame
    y: pd.Series
    task: str  # binary, multiclass, regression or poisson
    exposure: str | None = None

    @property
    def is_classification(self) -> bool:
        return self.task in ("binary", "multiclass")

    def split(self, seed: int) -> tuple["Table", "Table"]:
        """Three quarters to train on and one to test on."""
        test, train = np.split(
            np.random.RandomState(seed).permutation(len(self.y)), [len(self.y) // 4]
        )
        return self.take(train), self.take(test)

    def take(self, rows) -> "Table":
        return Table(self.X.iloc[rows], self.y.iloc[rows], self.task, self.exposure)


def specifications(folder: Path) -> dict[str, dict]:
    """Each table's file, target, task and exposure, from the folder's datasets.json."""
    return {spec["name"]: spec for spec in json.loads((folder / "datasets.json").read_text())}


def read(folder: Path, name: str) -> Table:
    spec = specifications(folder)[name]
    X = pd.read_csv(folder / spec["file"])
    return Table(X, X.pop(spec["target"]), spec["task"], spec.get("exposure"))


def first_split(folder: Path, name: str) -> tuple[Table, Table]:
    return read(folder, name).split(0)


def recorded(folder: Path, peer: str) -> dict[tuple[str, int], float]:
    """A peer's test losses by table and seed, from the folder's peers.jsonl if it has one."""
    file = folder / "peers.jsonl"
    runs = map(json.loads, file.read_text().splitlines()) if file.exists() else []
    return {(run["data"], run["seed"]): run["loss"] for run in runs if run["peer"] == peer}


def synthetic_split(rows: int) -> tuple[Table, Table]:
    """This many rows to train on, and 200,000 others to test on."""
    return synthetic(rows, seed=0), synthetic(200_000, seed=1)


def synthetic(rows: int, seed: int) -> Table:
    """A synthetic binary task of 20 columns: curves, jumps, levels, gaps, pairs and pure noise."""
    return synthetic_scores(rows, seed)[0]


def synthetic_scores(rows: int, seed: int) -> tuple[Table, np.ndarray]:
    """With the true score of each row, which is its log-odds plus one."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((18, rows))
    x[1] = 0.6 * x[0] + 0.8 * x[1]
    x[4] = np.exp(x[4])
    x[5] = np.round(2 * x[5])
    region, plan = rng.integers(12, size=rows), rng.integers(3, size=rows)
    score = (
        0.8 * x[0]
        + np.sin(2 * x[1])
        + 0.3 * (x[2] ** 2 - 1)
        + 0.8 * (x[3] > 0.5)
        - 0.5 * np.log1p(x[4])
        + 0.1 * x[5]
        + 0.4 * np.abs(x[6])
        + 0.2 * x[7:11].sum(axis=0)
        + 0.4 * np.cos(region)
        + 0.5 * x[0] * x[2]
        + 0.7 * (x[3] > 0) * (x[6] > 0)
        + 0.3 * (plan - 1) * x[7]
    )
    y = rng.random(rows) < 1 / (1 + np.exp(1 - score))
    x[8, rng.random(rows) < 0.1] = np.nan
    X = pd.DataFrame(x.T, columns=[f"x{column}" for column in range(len(x))], copy=False)
    X["region"] = pd.Categorical.from_codes(region, list("ABCDEFGHIJKL"))
    X["plan"] = pd.Categorical.from_codes(plan, ["basic", "plus", "top"])
    return Table(X, pd.Series(y.astype(int)), "binary"), score
