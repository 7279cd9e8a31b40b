"""Multiplies a frequency and a severity on beMTPL97, and takes the product through its tables."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pellucid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of beMTPL97's files")
    data = parser.parse_args().data
    policies, claims = (
        pd.read_csv(data / f"bemtpl97_{name}.csv.gz") for name in ("frequency", "severity")
    )
    counts, amounts, weight = policies.pop("nclaims"), claims.pop("average"), claims.pop("nclaims")
    shared = {"feature_types": {"postcode": "categorical"}}
    pairs = [("ageph", "power"), ("bm", "postcode")]
    ebm = pellucid.EBMRegressor(objective="poisson", exposure="expo", interactions=pairs, **shared)
    frequency = ebm.fit(policies[:40_000], counts[:40_000]).model_
    severity = (
        pellucid.GAMRegressor(objective="gamma", **shared).fit(claims, amounts, weight).model_
    )
    wanted = frequency.predict(policies) * severity.predict(policies)
    premium = pellucid.combine(frequency, severity)
    print(f"{len(premium.table()):,} lines")
    with tempfile.TemporaryDirectory() as folder:
        text, book = Path(folder, "premium.csv"), Path(folder, "premium.xlsx")
        ways = {
            "combine": lambda: pellucid.combine(frequency, severity),
            "frame": lambda: pellucid.table_model(premium.table()),
            "CSV": lambda: premium.table().to_csv(text) or pellucid.table_model(text),
            "workbook": lambda: premium.to_excel(book) or pellucid.table_model(book),
        }
        for name, way in ways.items():
            start = time.process_time()
            model = way()
            seconds = time.process_time() - start
            error = np.abs(model.predict(policies) / wanted - 1).max()
            print(f"{name}: {seconds:.2f} CPU seconds, largest relative error {error:.0e}")


if __name__ == "__main__":
    main()
