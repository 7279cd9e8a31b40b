"""Prints measurements as Markdown tables."""

import itertools
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from benchmarks.learners import LEARNERS
from benchmarks.measure import Measurement

Results = dict[str, dict[str, Measurement]]  # by table, then by learner

# Each quantity's title and format, and whether more is better.
_QUANTITIES = {
    "loss": ("Test loss", ".5g", False),
    "seconds": ("Fit, CPU seconds", ".3g", False),
    "megabytes": ("Peak memory beyond the input, MB", ",.0f", False),
    "rows_per_second": ("Batch prediction, rows a second", ",.0f", True),
}


def print_table(title: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for line in itertools.chain([header, ["---"] * len(header)], lines):
        print("|", " | ".join(line), "|", flush=True)


def print_results(name: str, results: Results) -> None:
    for quantity, (title, form, more_is_better) in _QUANTITIES.items():
        values = {
            table: {learner: getattr(found, quantity) for learner, found in row.items()}
            for table, row in results.items()
        }
        lines = [
            [table, *(format(row[learner], form) if learner in row else "" for learner in LEARNERS)]
            for table, row in values.items()
        ]
        if quantity != "megabytes":  # a small fit's peak is often zero, which has no ratio
            label = "pellucid / peer" if more_is_better else "peer / pellucid"
            ratios = [_mean_ratio(values.values(), peer, more_is_better) for peer in LEARNERS]
            lines.append([f"**{label}**, geometric mean", *ratios])
        print_table(f"{name}: {title[0].lower()}{title[1:]}", ["table", *LEARNERS], lines)


def _mean_ratio(rows: Iterable[dict[str, float]], peer: str, inverted: bool) -> str:
    ratios = [row[peer] / row["pellucid"] for row in rows if peer in row]
    if not ratios or peer == "pellucid":
        return ""
    return f"**{geometric_mean(ratios) ** (-1 if inverted else 1):.4g}**"
