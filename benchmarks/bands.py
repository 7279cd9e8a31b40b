"""How often 95% bands and contrasts hold known truths, and how wide they are beside mgcv's."""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from benchmarks.report import print_table
from pellucid import Model
from pellucid.estimators.families import FAMILIES
from pellucid.inspection.bands import at_values, spread_between

SHAPES = {
    "wave": lambda x: 0.7 * np.sin(3 * x),
    "bowl": lambda x: 1.2 * x**2,
    "line": lambda x: 0.7 * x,
    "stepped": lambda x: 0.8 * (x > 0.3) - 0.5 * (x > -0.5),
    "weak": lambda x: 0.2 * x,
    "null": lambda x: 0 * x,
    "levels": lambda x: np.cos(np.floor(4 * x) ** 2) / 3,
}
PAIRS = {
    "product": lambda a, b: 1.2 * a * b,
    "waves": lambda a, b: 0.7 * np.sin(3 * a) * np.cos(np.pi * b),
    "corner": lambda a, b: 1.5 * ((a > 0.3) - 0.35) * ((b > 0) - 0.5),
    "weak": lambda a, b: 0.3 * a * b,
}
SMOOTH = ["wave", "bowl", "line"]
TASKS = {"quantity": "gaussian", "classes": "binomial", "counts": "poisson"}
SAMPLES = {300: 8, 3_000: 3, 30_000: 1}  # for each task and correlation, times --repeats
_MGCV = """
suppressMessages(library(mgcv)); given <- commandArgs(TRUE)
for (path in given[-1]) {
  d <- read.csv(path, stringsAsFactors = TRUE)
  fit <- bam(y ~ s(wave) + s(bowl) + s(line) + s(stepped) + s(weak) + s(null) + levels,
             family = given[1], data = d, discrete = TRUE)
  errors <- predict(fit, d[1:300, ], type = "terms", se.fit = TRUE)$se.fit
  cat(colMeans(errors[, c("s(wave)", "s(bowl)", "s(line)")]), "\\n")
}"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bands", description=__doc__)
    parser.add_argument("--models", nargs="+", default=["ebm", "gam", "compact"])
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--seed", type=int, default=200)
    options = parser.parse_args()
    found = pd.concat(measured(options.models, options.repeats, options.seed))
    shaped = found[found["shape"] != "null"]
    for title, figure in ("Rows held", "held"), ("In the outer tenths", "outer"):
        _print(title, found.pivot_table(figure, ["model", "rows"], "shape", sort=False))
    _print("Contrasts held", found.pivot_table("contrast", ["model", "rows"], "shape", sort=False))
    by_setting = shaped.pivot_table("held", ["model", "rows"], ["task", "columns"], sort=False)
    _print(
        "Rows held, but for the null",
        by_setting.set_axis(by_setting.columns.map(", ".join), axis=1),
    )
    smooth = found[found["shape"].isin(SMOOTH)]
    widths, errors = (
        smooth.pivot_table(one, ["model", "rows"], "shape", sort=False)
        for one in ("width", "error")
    )
    _print("Width over mgcv's", np.exp(widths), "{:.2f}")
    _print("Root mean square error over mgcv's standard error", errors**0.5, "{:.2f}")
    noise = found.query("model == 'ebm' and shape == 'null'").groupby(["model", "rows"])["size"]
    sizes = noise.agg(flat=lambda one: (one == 0).mean(), mean="mean", greatest="max")
    _print("A null shape's deviation, over that of the noise", sizes, "{:.3f}")
    pairs = pd.DataFrame(measured_pairs(options.models, options.repeats, options.seed))
    _print("Pairs: rows held", pairs.pivot_table("held", ["model", "rows"], "pair", sort=False))


def _print(title: str, table: pd.DataFrame, style: str = "{:.0%}") -> None:
    lines = [
        [model, f"{rows:,}", *map(style.format, own)] for (model, rows), own in table.iterrows()
    ]
    print_table(title, ["model", "rows", *table.columns], lines)


def draw(rows: int, task: str, correlation: float, seed: int):
    """The columns, the target, and each column's true effect on each row, centred."""
    rng = np.random.default_rng([seed, rows, list(TASKS).index(task), int(10 * correlation)])
    common, own = rng.normal(size=(rows, 1)), rng.normal(size=(rows, len(SHAPES)))
    normal = correlation**0.5 * common + (1 - correlation) ** 0.5 * own
    X = pd.DataFrame(2 * ndtr(normal) - 1, columns=list(SHAPES))
    truth = pd.DataFrame({name: shape(X[name]) for name, shape in SHAPES.items()})
    truth = (truth - truth.mean()) * (0.5 if task == "counts" else 1)
    X["levels"] = "level " + np.floor(4 * X["levels"]).astype(int).astype(str)
    return X, _target(rng, task, truth.sum(axis=1).to_numpy()), truth


def _target(rng: np.random.Generator, task: str, score: np.ndarray) -> np.ndarray:
    if task == "counts":
        return rng.poisson(np.exp(score))
    return rng.normal(score) if task == "quantity" else 1 * (rng.logistic(score) > 0)


def fit(name: str, task: str, X: pd.DataFrame, y: np.ndarray, **options) -> Model:
    """A compact model's rules would take a share of the shapes, whose truth is then unknown."""
    options |= {"n_jobs": 1} | ({"interactions": 0} if name == "compact" else {})
    if task == "classes":
        return FAMILIES[name].classifier(**options).fit(X, y).model_
    objective = "poisson" if task == "counts" else "squared_error"
    return FAMILIES[name].regressor(objective=objective, **options).fit(X, y).model_


def measured(models: list[str], repeats: int, first_seed: int):
    for (rows, count), task in itertools.product(SAMPLES.items(), TASKS):
        settings = list(itertools.product((0.0, 0.6), range(count * repeats)))
        samples = [draw(rows, task, rho, first_seed + seed) for rho, seed in settings]
        for (rho, _), (X, y, truth), peer in zip(
            settings, samples, _mgcv(samples, task), strict=True
        ):
            for name in models:
                found = coverage(fit(name, task, X, y), X, truth)
                found["width"] = np.log(found["width"] / found["shape"].map(peer))
                found["error"] /= (found["shape"].map(peer) / 2 / 1.96) ** 2
                found["size"] /= 2 if task == "classes" else 1  # a row's least error in log-odds
                kind = "correlated" if rho else "independent"
                yield found.assign(model=name, rows=rows, task=task, columns=kind)


def measured_pairs(models: list[str], repeats: int, first_seed: int):
    """One named pair of independent columns, beside three shapes."""
    for (rows, count), pair, task in itertools.product(SAMPLES.items(), PAIRS, list(TASKS)[:2]):
        for seed in range(first_seed, first_seed + count * repeats // 2):
            rng = np.random.default_rng([seed, rows, list(PAIRS).index(pair), len(task)])
            X = pd.DataFrame(rng.uniform(-1, 1, (rows, 3)), columns=SMOOTH)
            true = PAIRS[pair](X["wave"], X["line"]).to_numpy()
            y = _target(rng, task, true + sum(SHAPES[name](X[name]) for name in X).to_numpy())
            for name in (one for one in models if one != "compact"):
                model = fit(name, task, X, y, interactions=[("wave", "line")])
                parts = model.explain(X, level=0.95)
                is_held = (parts.lower[:, -1, 0] <= true) & (true <= parts.upper[:, -1, 0])
                yield {"model": name, "rows": rows, "pair": pair, "held": is_held.mean()}


def coverage(model: Model, X: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """A line for each column that has a term. A term's mean belongs to the intercept."""
    parts, lines = model.explain(X, level=0.95), []
    for at, name in enumerate(parts.names):
        if name not in truth:
            continue
        true = truth[name].to_numpy() + parts.contributions[:, at, 0].mean()
        lower, upper = parts.lower[:, at, 0], parts.upper[:, at, 0]
        is_held = (lower <= true) & (true <= upper)
        outer = is_held[(X[name].rank(pct=True) - 0.5).abs() > 0.4].mean()
        effect, contrast = parts.contributions[:, at, 0], _contrasts_held(model, at, X[name], true)
        sizes = np.mean(upper - lower), np.mean((effect - true) ** 2), effect.std().round(9)
        lines.append([name, is_held.mean(), outer, contrast, *sizes])
    figures = dict.fromkeys(["held", "outer", "contrast", "width", "error", "size"], float)
    return pd.DataFrame(lines, columns=["shape", *figures]).astype(figures)


def _contrasts_held(model: Model, at: int, column: pd.Series, true: np.ndarray) -> float:
    """Of each row with the one before, where `ratios` would give those an interval."""
    term, values = model._fitted.form.terms[at], column.to_numpy()
    if column.name == "levels":
        levels = model.schema.features[term.features[0]].levels
        values = pd.Index(levels).get_indexer(column).astype(np.int32)
    found, before = at_values(term, values), np.arange(len(values)) - 1
    bins, error = term.cells([values] * (term.features[0] + 1)), found.effect[:, 0] - true
    spread = spread_between(term, found, found.take(before), bins == bins[before])[:, 0]
    is_known = (column.to_numpy() != column.to_numpy()[before]) & ~np.isnan(spread)
    return np.mean((np.abs(error - error[before]) <= 1.96 * spread)[is_known])


def _mgcv(samples: list, task: str) -> list[dict[str, float]]:
    """The mean width of its bands for each smooth shape."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, f"{number}.csv")) for number in range(len(samples))]
        for path, (X, y, _) in zip(paths, samples, strict=True):
            X.assign(y=y).to_csv(path, index=False)
        Path(script := f"{folder}/fit.R").write_text(_MGCV)
        printed = subprocess.check_output(["Rscript", script, TASKS[task], *paths], text=True)
    widths = 2 * 1.96 * np.loadtxt(printed.splitlines(), ndmin=2)
    return [dict(zip(SMOOTH, own, strict=True)) for own in widths]


if __name__ == "__main__":
    main()
