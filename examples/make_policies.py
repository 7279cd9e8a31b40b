"""Writes synthetic_policies.csv. Every row is made up here; none describes a real policy."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 20_000
AREAS = {"city": 1.6, "town": 1.0, "country": 0.7}


def policies(rng: np.random.Generator) -> pd.DataFrame:
    """Claims are commoner among the young and in the city, and dearer in powerful cars."""
    age, power = rng.integers(18, 80, ROWS), 5 * rng.integers(8, 40, ROWS)
    area = rng.choice(list(AREAS), ROWS)
    use = rng.choice(["private", "work"], ROWS, p=[0.85, 0.15])
    years = np.minimum(rng.uniform(0.1, 2, ROWS), 1).round(1)
    rate = 0.2 * (1 + 1.5 * np.exp((18 - age) / 8)) * np.vectorize(AREAS.get)(area)
    claims = rng.poisson(rate * np.where(use == "work", 1.1, 1) * years)
    cost = rng.gamma(2 * claims, 600 * (power / 100) ** 0.6).round().astype(int)
    columns = {"age": age, "power": power, "area": area, "use": use, "years": years}
    return pd.DataFrame(columns | {"claims": claims, "cost": cost})


if __name__ == "__main__":
    policies(np.random.default_rng(0)).to_csv(
        Path(__file__).with_name("synthetic_policies.csv"), index=False
    )
