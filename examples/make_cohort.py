"""Makes synthetic_cohort.csv: patients with tied times, strata, late entry and weights."""

from pathlib import Path

import numpy as np
import pandas as pd


def cohort(rows: int = 400, seed: int = 0) -> pd.DataFrame:
    """The true log hazard ratio is 0.04 for a year of age, and -0.6 for a unit of dose."""
    rng = np.random.RandomState(seed)
    is_south = rng.rand(rows) < 0.5
    age, dose = rng.normal(55 + 10 * is_south, 10).round(1), rng.uniform(0, 3, rows).round(2)
    hazard = np.exp(0.04 * (age - 60) - 0.6 * (dose - 1.5)) * np.where(is_south, 0.1, 0.04)
    entry = rng.randint(1, 6, rows) * (rng.rand(rows) < 0.4)
    wait, watched = rng.exponential(1 / hazard), rng.uniform(5, 40, rows)
    columns = {
        "age": age,
        "dose": dose,
        "site": np.where(is_south, "south", "north"),
        "entry": entry,
        "time": entry + np.ceil(np.minimum(wait, watched)),
        "event": (wait <= watched).astype(int),
        "weight": rng.uniform(0.5, 2, rows).round(2),
    }
    return pd.DataFrame(columns)


if __name__ == "__main__":
    table = cohort(800, seed=2).drop(columns="weight").astype({"time": int})
    table.to_csv(Path(__file__).with_name("synthetic_cohort.csv"), index=False)
