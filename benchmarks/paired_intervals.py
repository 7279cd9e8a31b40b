"""How often the 95% interval of a difference between two models holds the population's."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.metric_intervals import _DESIGNS, _TASKS, Design, Task, _drawn
from benchmarks.report import print_table
from pellucid.evaluation.current import Baseline
from pellucid.evaluation.impact import differences

_POPULATION = 1_000_000


def _differences(task: Task, design: Design, rng: np.random.Generator) -> pd.DataFrame:
    """The old model is the new one with noise in its scores."""
    new = _drawn(task, design, rng)
    blurred = new.output.link.mean(new.scores + rng.normal(0, 0.4, new.expected.shape))
    old = Baseline("", replace(new, expected=blurred), blurred[:, 0])
    with np.errstate(all="ignore"):
        return differences(old, new).set_index("metric")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paired_intervals")
    parser.description = __doc__
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, lines = np.random.default_rng(options.seed), []
    designs = {name: one for name, one in _DESIGNS.items() if one.rows <= 1000}
    for name, task in _TASKS.items():
        truth, covered = _differences(task, Design(_POPULATION), rng)["difference"], []
        for design in designs.values():
            found = (_differences(task, design, rng) for _ in range(options.samples))
            lower, upper = np.transpose([one.to_numpy()[:, -2:] for one in found], (2, 0, 1))
            covered.append(((lower <= truth.to_numpy()) & (truth.to_numpy() <= upper)).mean(axis=0))
        for metric, shares in zip(truth.index, np.transpose(covered), strict=True):
            lines.append([name, metric, *(f"{share:.1%}" for share in shares)])
    print_table("Coverage of paired 95% intervals", ["target", "metric", *designs], lines)


if __name__ == "__main__":
    main()
