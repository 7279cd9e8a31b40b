"""`refit` beside glum on one tariff: agreement, CPU time, and what shrinking is worth."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import pellucid

LOSSES = ("poisson", "gamma", "tweedie", "squared_error", "log_loss")
CUTS = [25, 40, 60]

_BANDS = {
    "ageph": [22, 26, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80],
    "bm": [1, 2, 4, 6, 8, 10, 12, 15],
    "power": [35, 45, 55, 65, 75, 90, 110],
    "agec": [2, 4, 6, 8, 10, 12, 15, 20],
}
_FACTORS = ["coverage", "sex", "fuel", "use", "fleet", "district"]
_RUNS = 5


def policies(size: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Synthetic rows, with a target for each loss, a weight and a group."""
    rng = np.random.default_rng(seed)
    age, zone, years = (
        rng.uniform(18, 80, size),
        rng.integers(3, size=size),
        rng.uniform(0.2, 2, size),
    )
    mean, group = np.exp(0.5 - age / 50 + zone / 3), np.arange(size) // 5
    claims = rng.poisson(years * mean * rng.gamma(4, 1 / 4, size)[group])
    targets = {
        "poisson": claims,
        "gamma": rng.gamma(2, 500 * mean),
        "tweedie": rng.gamma(claims, 100),
        "squared_error": rng.normal(10 * mean),
        "log_loss": claims > 0,
        "weight": rng.uniform(0.5, 3, size),
        "group": group,
    }
    X = pd.DataFrame({"age": age, "zone": np.array(["a", "b", "c"])[zone], "years": years})
    return X, pd.DataFrame(targets)


def print_answers() -> None:
    """Those of statsmodels, which tests/editing/test_refit.py keeps."""
    import statsmodels.api as sm

    X, targets = policies(1500, seed=0)
    bins = pd.DataFrame({"age": np.digitize(X["age"], CUTS), "zone": X["zone"]}).astype(str)
    design = sm.add_constant(pd.get_dummies(bins, drop_first=True, dtype=float))
    kinds, log = sm.families, sm.families.links.Log()
    families = kinds.Poisson(), kinds.Gamma(log), kinds.Tweedie(log, 1.5), kinds.Gaussian()
    for case, family in zip(
        [*LOSSES, "groups"], [*families, kinds.Binomial(), families[0]], strict=True
    ):
        loss, given, errors = case, {"var_weights": targets["weight"]}, {}
        if case == "groups":
            loss, given = "poisson", {}
            errors = {"cov_type": "cluster", "cov_kwds": {"groups": targets["group"]}}
        exposure = X["years"] if loss == "poisson" else None
        glm = sm.GLM(targets[loss].astype(float), design, family, exposure=exposure, **given)
        found = glm.fit(tol=1e-13, tol_criterion="params", **errors)
        print(case, found.params.round(8).tolist(), found.bse[1:].round(8).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.refit", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with bemtpl97_frequency.csv.gz")
    parser.add_argument("--answers", action="store_true", help="print those that the tests keep")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    if options.answers:
        return print_answers()
    table = pd.read_csv(options.data / "bemtpl97_frequency.csv.gz").sample(frac=1, random_state=0)
    table["district"] = table["postcode"] // 100
    X = table[[*_BANDS, *_FACTORS, "expo"]].astype(dict.fromkeys(_FACTORS, "category"))
    y, old = table["nclaims"], slice(40_000)
    learner = pellucid.GAMRegressor(objective="poisson", exposure="expo", feature_types=_BANDS)
    current = learner.fit(X[old], y[old]).model_
    _beside_glum(current, X, y)
    _by_size(current, X[old.stop :], y[old.stop :])


def _beside_glum(current: pellucid.Model, X: pd.DataFrame, y: pd.Series) -> None:
    """glum is given its bands ready made, and is timed without and with its standard errors."""
    from glum import GeneralizedLinearRegressor

    banded = {name: pd.Categorical(np.digitize(X[name], cuts)) for name, cuts in _BANDS.items()}
    design, offset = X.drop(columns="expo").assign(**banded), np.log(X["expo"])

    def glum(errors: bool, **options: float) -> GeneralizedLinearRegressor:
        glm = GeneralizedLinearRegressor(family="poisson", alpha=0, drop_first=True, **options)
        glm.fit(design, y, offset=offset)
        if errors:
            glm.errors_ = glm.std_errors(
                design, y, offset=offset, dispersion=1, robust=False, expected_information=True
            )
        return glm

    runs = {
        "glum": lambda: glum(False),
        "glum, with standard errors": lambda: glum(True),
        "refit(shrink=False)": lambda: current.refit(X, y, shrink=False),
        "refit()": lambda: current.refit(X, y),
    }
    seconds = np.array([[_seconds(run) for run in runs.values()] for _ in range(1 + _RUNS)])
    for name, median in zip(runs, np.median(seconds[1:], axis=0), strict=True):
        print(f"{name}: {median:.2f} CPU seconds")
    base = {name: X[name].min() for name in _BANDS} | {n: X[n].cat.categories[0] for n in _FACTORS}
    ours, theirs = runs["refit(shrink=False)"]().table(base), glum(True, gradient_tol=1e-10)
    ours = ours[ours["effect"].abs().gt(0) & ours["weight"].ne(0)]
    size, count = len(X), len(ours)
    errors = theirs.errors_[1:] * np.sqrt((size - count) / size)  # without its allowance for them
    print(f"{count} coefficients on {size:,} rows. The largest differences from glum:")
    print(f"  in effects {np.abs(ours['effect'] - [theirs.intercept_, *theirs.coef_]).max():.1e}")
    print(f"  in errors {np.abs(ours['spread'][1:] - errors).max():.1e}")


def _seconds(run) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def _by_size(current: pellucid.Model, X: pd.DataFrame, y: pd.Series) -> None:
    """The Poisson deviance on 40,000 other rows, as a mean over samples of each size."""
    from sklearn.metrics import mean_poisson_deviance

    test = slice(-40_000, None)
    for size in (2_000, 10_000, 80_000):
        losses = []
        for start in range(0, 80_000, size):
            rows = X[start : start + size], y[start : start + size]
            refits = (current.refit(*rows, shrink=one) for one in (True, False))
            models = [current, current.recalibrate(*rows), *refits]
            losses.append([mean_poisson_deviance(y[test], one.predict(X[test])) for one in models])
        words = "current {:.4f}, recalibrated {:.4f}, shrunk {:.4f}, plain {:.4f}"
        print(f"{len(losses)} x {size:,} new rows:", words.format(*np.mean(losses, axis=0)))


if __name__ == "__main__":
    main()
