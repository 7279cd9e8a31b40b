"""Measures models of the time to an event: their accuracy, speed, bands and baseline."""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pellucid
from benchmarks import tables
from benchmarks.report import print_table

_LEARNERS = ("EBM", "GAM", "Lasso", "RuleFit", "Compact", "Boosting")
_LEVELS, _SMOOTH_ABOVE = 20, 10


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survival", description=__doc__)
    option = parser.add_argument
    option(
        "parts", nargs="+", choices=["accuracy", "boosting", "mgcv", "scale", "bands", "baseline"]
    )
    option("--data", type=Path, help="a folder of tables, with datasets.json and peers.jsonl")
    option("--learners", nargs="+", default=_LEARNERS)
    option("--rows", type=int, default=1_000_000, help="of the synthetic table")
    option("--repeats", type=int, default=400, help="of the simulation of bands")
    options = parser.parse_args()
    warnings.simplefilter("ignore", pellucid.PellucidWarning)
    for part in options.parts:
        globals()[part](options)


def estimator(name: str, **options):
    return getattr(pellucid, f"{name}Regressor")(objective="cox", n_jobs=1, **options)


def seconds(fit, X, y, turns: int = 1) -> float:
    """The median of so many turns, after a small fit has loaded the kernels."""
    fit(X[:1000], y[:1000])
    found = []
    for _ in range(turns):
        start = time.process_time()
        fit(X, y)
        found.append(time.process_time() - start)
    return float(np.median(found))


def split(folder: Path, name: str, seed: int = 0) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    parts = tables.read(folder, name).split(seed)
    return [(one.X.drop(columns="event"), one.X[["event"]].assign(time=one.y)) for one in parts]


def loss_and_concordance(y: pd.DataFrame, score: np.ndarray) -> tuple[float, float]:
    """Breslow's negative log partial likelihood per event, and Harrell's C, as defined."""
    times, events = y["time"].to_numpy(), y["event"].to_numpy() == 1
    risk, loss, right, pairs = np.exp(score), 0.0, 0.0, 0
    for when, own in zip(times[events], score[events], strict=True):
        loss += np.log(risk[times >= when].sum()) - own
        others = score[(times > when) | ((times == when) & ~events)]
        right, pairs = right + np.sum(own > others) + np.sum(own == others) / 2, pairs + len(others)
    return loss / events.sum(), right / pairs


def accuracy(options) -> None:
    runs = map(json.loads, (options.data / "peers.jsonl").read_text().splitlines())
    peers = pd.DataFrame([run for run in runs if "c_index" in run]).set_index(["data", "seed"])
    for learner in options.learners:
        found = {}
        for name, seed in peers.index.unique():
            train, (X, y) = split(options.data, name, seed)
            score = estimator(learner).fit(*train).model_.predict_score(X)[:, 0]
            found[name, seed] = loss_and_concordance(y, score)
        lines = [
            [name, f"{loss:.4f}", f"{c:.4f}", "", ""] for (name, _), (loss, c) in found.items()
        ]
        for peer, theirs in peers.groupby("peer"):
            means = (
                *np.mean([found[at] for at in theirs.index], axis=0),
                *theirs[["loss", "c_index"]].mean(),
            )
            lines.append([f"the {len(theirs)} of {peer}", *(f"{one:.4f}" for one in means)])
        print_table(learner, ["table", "loss", "C", "peer's loss", "peer's C"], lines)


def numbers(X: pd.DataFrame) -> pd.DataFrame:
    """For a peer: the commonest levels one-hot, and medians for gaps."""
    X = X.copy()
    for name in X.select_dtypes(exclude="number"):
        X[name] = X[name].where(X[name].isin(X[name].value_counts().index[:_LEVELS]))
    X = pd.get_dummies(X, drop_first=True, dtype=float)
    return X.fillna(X.median()).set_axis([f"x{at}" for at in range(X.shape[1])], axis=1)


def boosting(options) -> None:
    from sksurv.ensemble import GradientBoostingSurvivalAnalysis

    X, y = split(options.data, "support2")[0]
    fit, records = estimator("EBM").fit, y.astype({"event": bool}).to_records(index=False)
    before, start = seconds(fit, X, y, 3), time.process_time()
    GradientBoostingSurvivalAnalysis(random_state=0).fit(numbers(X), records)
    theirs, ours = time.process_time() - start, (before + seconds(fit, X, y, 3)) / 2
    line = [f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.0f}"]
    print_table("CPU seconds on support2", ["EBM", "scikit-survival", "ratio"], [line])


def mgcv(options) -> None:
    lines = []
    for name in ("metabric", "gbsg_rotterdam", "support_deepsurv"):
        X, y = split(options.data, name)[0]
        plain = numbers(X)
        terms = (f"s({one})" if plain[one].nunique() > _SMOOTH_ABOVE else one for one in plain)
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            plain.join(y).to_csv(file.name, index=False)
            script = Path(__file__).with_name("cox_gam.R")
            command = ["Rscript", script, file.name, "time ~ " + " + ".join(terms)]
            theirs = float(subprocess.run(command, capture_output=True, check=True).stdout)
        ours = seconds(estimator("GAM").fit, X, y, 3)
        lines.append([name, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.1f}"])
    print_table("CPU seconds", ["table", "GAM", "mgcv", "ratio"], lines)


def scale(options) -> None:
    """The binary task's log-odds are the log hazard ratio. No two times tie."""
    table, score = tables.synthetic_scores(options.rows, 0)
    X, rng = table.X, np.random.default_rng(1)
    wait, watched = rng.exponential(np.exp(-score)), rng.exponential(1, len(X))
    timed = pd.DataFrame({"time": np.minimum(wait, watched), "event": wait <= watched})
    binary = seconds(pellucid.EBMClassifier(n_jobs=1).fit, X, table.y)
    ours = seconds(estimator("EBM").fit, X, timed)
    line = [f"{len(X):,}", f"{ours:.3g}", f"{binary:.3g}", f"{ours / binary:.2f}"]
    print_table("CPU seconds of the EBM", ["rows", "Cox", "binary", "ratio"], [line])


def baseline(options) -> None:
    """An average row's survival by the stored baseline, against that by the exact steps."""
    lines = []
    for name, spec in tables.specifications(options.data).items():
        if spec["task"] != "survival":
            continue
        X, y = split(options.data, name)[0]
        X = numbers(X)
        models = [estimator("Lasso", alpha=0.01, min_samples_bin=one).fit(X, y) for one in (5, 1)]
        [curve] = models[0].model_._fitted.output.hazard.curves
        times = np.linspace(0, curve.times[-1], 2000)
        average = X.iloc[[np.abs(models[0].model_.predict_score(X)).argmin()]]
        gaps = np.abs(np.subtract(*(one.predict_survival(average, times) for one in models)))
        lines.append([name, str(len(curve.times)), f"{gaps.mean():.4f}", f"{gaps.max():.4f}"])
    print_table("Survival, stored against exact", ["table", "times", "mean", "largest"], lines)


def bands(options) -> None:
    """How often 95% bands hold a true effect. Age goes with the stratum, which hides part of it."""
    lines = []
    for learner in (one for one in options.learners if one in ("EBM", "GAM", "Compact")):
        held = []
        for seed in range(options.repeats):
            X, y, truth = _known_effects(np.random.default_rng(seed))
            model = estimator(learner, strata="site", interactions=0).fit(X, y).model_
            found = model.explain(X, level=0.95)
            true = truth[found.names] - truth[found.names].mean()
            centre = found.contributions[..., 0].mean(axis=0)
            is_held = true.ge(found.lower[..., 0] - centre) & true.le(found.upper[..., 0] - centre)
            held.append(is_held.mean())
        shares = pd.DataFrame(held).mean().reindex(truth.columns)
        lines.append([learner, *(f"{one:.1%}" for one in shares)])
    print_table("Rows whose true effect is in the band", ["learner", *truth.columns], lines)


def _known_effects(rng, rows: int = 1500) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    site, arm = rng.integers(3, size=rows), rng.integers(2, size=rows)
    dose, noise = rng.uniform(-2, 2, (2, rows))
    age = rng.normal(2 * site, 1)
    X = pd.DataFrame({"age": age, "dose": dose, "arm": arm, "noise": noise, "site": site})
    effects = {"age": 0.3 * age, "dose": 0.5 * np.sin(1.5 * dose), "arm": 1.2 * arm, "noise": 0.0}
    truth = pd.DataFrame(effects)
    wait, watched = rng.exponential(np.exp(site - truth.sum(axis=1))), rng.exponential(2, rows)
    return X, pd.DataFrame({"time": np.minimum(wait, watched), "event": wait <= watched}), truth


if __name__ == "__main__":
    main()
