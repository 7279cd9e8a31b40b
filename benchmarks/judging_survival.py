"""A survival evaluation against scikit-survival's, and its intervals and tests on known truths."""

import time

import numpy as np
import pandas as pd
from sksurv import metrics
from sksurv.util import Surv

import pellucid

HORIZON, TABLES, ROWS = 1.0, 300, 300


def table(rows: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Synthetic, with proportional hazards, no ties, and about two rows in five censored."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=[*"abc"])
    wait = rng.exponential(np.exp(-0.7 * X["a"] - 0.4 * np.abs(X["b"]) + 0.5))
    watched = rng.uniform(0, 3, rows)
    return X, pd.DataFrame({"time": np.minimum(wait, watched), "event": wait <= watched})


def against_the_peer(model: pellucid.Model) -> None:
    X, y = table(2000, 1)
    found, both = model.evaluate(X, y, at=HORIZON), Surv.from_dataframe("event", "time", y)
    ratio, times = model.predict(X), found.brier["time"].to_numpy()
    lasting = model.predict_survival(X, times)
    theirs = {
        "Harrell's C": metrics.concordance_index_censored(y["event"], y["time"], ratio)[0],
        "Uno's C": metrics.concordance_index_ipcw(both, both, ratio, HORIZON)[0],
        "Brier score": metrics.brier_score(both, both, lasting, times)[1][-1],
        "integrated Brier score": metrics.integrated_brier_score(both, both, lasting, times),
    }
    print((found.metrics.set_index("metric")["value"] - pd.Series(theirs)).dropna())


def on_known_truths(model: pellucid.Model) -> None:
    X, y = table(200_000, 2)
    start = time.process_time()
    truth = model.evaluate(X, y, at=HORIZON).metrics.set_index("metric")["value"]
    print(f"{len(X):,} rows take {time.process_time() - start:.1f} CPU seconds")
    held, alarms = [], []
    for seed in range(10, 10 + TABLES):
        found = model.evaluate(*table(ROWS, seed), at=HORIZON)
        lines = found.metrics.set_index("metric")
        held.append(truth.between(lines["lower"], lines["upper"]).drop("partial deviance"))
        alarms.append(found.proportional_hazards.set_index("term")["p"] < 0.05)
    print(pd.DataFrame(held).mean(), pd.DataFrame(alarms).mean(), sep="\n")


if __name__ == "__main__":
    fitted = pellucid.GAMRegressor(objective="cox").fit(*table(3000, 0)).model_
    against_the_peer(fitted)
    on_known_truths(fitted)
