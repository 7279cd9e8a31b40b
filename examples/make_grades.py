"""A synthetic table with a graded outcome and an overdispersed count.

Run it to print the table as CSV.
"""

import numpy as np
import pandas as pd

GRADES = ["none", "mild", "moderate", "severe"]


def patients(rows: int = 600, seed: int = 0) -> pd.DataFrame:
    """`pain` follows proportional odds, and `visits` a negative binomial of dispersion 0.5."""
    rng = np.random.RandomState(seed)
    age, dose = rng.uniform(30, 80, rows).round(1), rng.uniform(0, 4, rows).round(2)
    years, score = rng.uniform(0.5, 2, rows).round(2), 0.06 * (age - 55) - 0.7 * (dose - 2)
    grade = np.searchsorted([-1.5, 0, 2], score + rng.logistic(size=rows))
    visits = rng.poisson(years * np.exp(1 + score / 2) * rng.gamma(2, 0.5, rows))
    pain = np.array(GRADES)[grade]
    return pd.DataFrame({"age": age, "dose": dose, "years": years, "pain": pain, "visits": visits})


if __name__ == "__main__":
    print(patients().to_csv(index=False), end="")
