"""The ordinal and negative binomial EBMs, beside the multiclass and Poisson ones.

Run: python -m benchmarks.grades_and_counts FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.optimize import minimize

from benchmarks import tables
from pellucid import EBMClassifier, EBMRegressor, GAMRegressor


def timed(estimator, X, y):
    start = time.process_time()
    return estimator.set_params(n_jobs=1).fit(X, y).model_, time.process_time() - start


def grades(folder: Path) -> None:
    wine = tables.read(folder, "wine_quality")
    for objective in "ordinal", "log_loss":  # compiles the kernels
        timed(EBMClassifier(objective=objective), wine.X[:300], wine.y[:300])
    for seed in range(3):
        train, test = wine.split(seed)
        for objective in "ordinal", "log_loss":
            model, seconds = timed(EBMClassifier(objective=objective), train.X, train.y)
            own = model.predict_proba(test.X)[test.y.to_numpy()[:, None] == model.classes]
            print(f"wine {seed} {objective}: log loss {-np.log(own).mean():.4f}, {seconds:.2f} s")
        model = timed(EBMClassifier(objective="ordinal"), train.X, train.y)[0]
        if test.y.nunique() == len(model.classes):
            best = model.recalibrate(test.X, test.y, slope=True).record.edits[-1].words
            print(f"  At best, with cuts from the test rows: {best}")


LINKS = {
    "logit": stats.logistic.cdf,
    "probit": stats.norm.cdf,
    "cauchit": stats.cauchy.cdf,
    "log-log": stats.gumbel_r.cdf,
    "complementary log-log": stats.gumbel_l.cdf,
}


def least_log_loss(scores, y, link) -> float:
    """With the slope and the cuts that suit these very rows."""
    scores, grade = stats.zscore(scores.ravel()), np.unique(y, return_inverse=True)[1]

    def loss(found):
        edges = np.r_[-np.inf, np.cumsum([found[1], *np.exp(found[2:])]), np.inf]
        chances = link(edges[grade + 1] - found[0] * scores) - link(
            edges[grade] - found[0] * scores
        )
        return -np.log(chances.clip(1e-12)).mean()

    return minimize(loss, [1, -4, *[0.3] * (grade.max() - 1)], method="L-BFGS-B").fun


def other_designs(folder: Path) -> None:
    """Whether another link, or a regression's score, would close the gap."""
    for seed in range(2):
        train, test = tables.read(folder, "wine_quality").split(seed)
        for estimator in EBMClassifier(objective="ordinal"), EBMRegressor():
            scores = timed(estimator, train.X, train.y)[0].predict_score(test.X)
            for name, link in LINKS.items():
                found = least_log_loss(scores, test.y, link)
                print(f"wine {seed} {type(estimator).__name__} {name}: {found:.4f}")


def counts() -> None:
    """Synthetic counts of a known dispersion."""
    rng = np.random.default_rng(0)
    for rows, dispersion in (1000, 0), (1000, 0.5), (20_000, 0), (20_000, 0.5):
        X = rng.normal(size=(rows, 10))
        mean = np.exp(0.7 + 0.5 * np.sin(2 * X[:, 0]) + 0.3 * X[:, 1] + 0.3 * (X[:, 2] > 0))
        y = rng.poisson(mean * (rng.gamma(1 / dispersion, dispersion, rows) if dispersion else 1))
        for kind in EBMRegressor, GAMRegressor:
            plain = timed(kind(objective="poisson"), X, y)[1]
            model, seconds = timed(kind(objective="negative_binomial"), X, y)
            found = model.loss_parameters()["value"][0]
            print(f"{kind.__name__} {rows} {dispersion}: {found}, {seconds:.2f} s / {plain:.2f} s")


if __name__ == "__main__":
    grades(Path(sys.argv[1]))
    other_designs(Path(sys.argv[1]))
    counts()
