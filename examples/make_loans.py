"""Writes synthetic_loans.csv. Every row is made up here; none describes a real person."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 5_000
NO_CREDIT_HISTORY = -7  # a special code in months_since_arrears
PURPOSES = {"car": -0.3, "home repair": -0.1, "education": 0.0, "debts": 0.5, "holiday": 0.3}


def loans(rng: np.random.Generator) -> pd.DataFrame:
    age = np.clip(18 + rng.gamma(4, 6, ROWS), 18, 85).astype(int)
    income = np.round(rng.lognormal(10.2 + 0.008 * age, 0.45), -2)
    amount = np.round(rng.lognormal(8.9, 0.7, ROWS), -2)
    utilisation = np.round(rng.beta(2, 3, ROWS), 2)
    arrears = np.where(rng.random(ROWS) < 0.12, NO_CREDIT_HISTORY, rng.integers(0, 73, ROWS))
    purpose = rng.choice(list(PURPOSES), ROWS, p=[0.3, 0.25, 0.1, 0.25, 0.1])
    owner = rng.random(ROWS) < np.clip((age - 20) / 50, 0.05, 0.8)
    day = rng.integers(0, 4 * 365, ROWS)
    undeclared = rng.random(ROWS) < 0.06
    log_odds = (
        -3.0
        + 1.6 * np.exp(-(age - 18) / 9)
        - 1.0 * np.log(income / 40_000)
        + 0.4 * np.log(amount / 7_000)
        + 1.5 * utilisation
        + 2.2 * (utilisation > 0.55) * ~owner
        + np.where(arrears == NO_CREDIT_HISTORY, 0.8, 1.8 * np.exp(-arrears / 12))
        + np.vectorize(PURPOSES.get)(purpose)
        + 0.5 * (day > 2.5 * 365)
        + 0.7 * undeclared
        - 0.6
    )
    return pd.DataFrame(
        {
            "age": age,
            "income": pd.Series(income).mask(undeclared).astype("Int64"),
            "amount": amount.astype(int),
            "utilisation": utilisation,
            "months_since_arrears": arrears,
            "purpose": purpose,
            "home_owner": owner,
            "opened": np.datetime64("2021-01-01") + day,
            "defaulted": np.where(rng.random(ROWS) < 1 / (1 + np.exp(-log_odds)), "yes", "no"),
        }
    )


if __name__ == "__main__":
    loans(np.random.default_rng(0)).to_csv(
        Path(__file__).with_name("synthetic_loans.csv"), index=False
    )
