"""Finds columns that put the rows in nearly the same order as an earlier one, or in its reverse."""

from collections.abc import Iterator

import numpy as np

from pellucid.algorithms.discretize.values import regular_rows
from pellucid.data.schema import Kind
from pellucid.data.training import Training
from pellucid.runtime.arrays import Array, Floats, Integers

_ALIKE = 0.95  # a rank correlation
_ROWS, _LEAST_ROWS = 10_000, 20
# Every pair is compared on short random sums of the rows, which keep a correlation near one to
# about 0.01. Only the best few are then compared on the rows themselves.
_SKETCH, _PROMISING, _TRIED = 128, 0.85, 3
_MANY_VALUES = 10


def near_duplicates(training: Training, order: list[int]) -> Iterator[tuple[int, int, float]]:
    """A column, the earlier one of the `order` that stands for it, and their correlation."""
    rng, size = np.random.default_rng(0), len(training.sample.y)
    rows = rng.permutation(size)[:_ROWS]
    signs, slots = rng.choice([-1.0, 1.0], len(rows)), np.arange(len(rows)) % _SKETCH
    sketches, kept = np.empty((len(order), _SKETCH), np.float32), list[int]()
    for at in order if size >= _LEAST_ROWS else ():
        own = _ranks(_ordering(training, at, rows))
        sketch = _unit(np.bincount(slots, signs * own, _SKETCH)).astype(np.float32)
        rough = np.abs(sketches[: len(kept)] @ sketch)
        promising = np.flatnonzero(rough > _PROMISING)
        others = [kept[one] for one in promising[np.argsort(-rough[promising])[:_TRIED]]]
        found = [(_likeness(own, _ranks(_ordering(training, one, rows))), one) for one in others]
        likeness, other = max(found, default=(0.0, at))
        if likeness >= _ALIKE:
            yield at, other, likeness
        else:
            sketches[len(kept)] = sketch
            kept.append(at)


def _ordering(training: Training, at: int, rows: Integers) -> Floats:
    """Levels go by their mean target, so other names for them change nothing. Codes are NaN."""
    feature, column = training.schema.features[at], training.sample.columns[at]
    if feature.kind is Kind.CATEGORICAL:
        means = np.bincount(column, training.sample.y) / np.bincount(column).clip(1)
        return means[column[rows]]
    is_known = (
        column < feature.missing_code if feature.kind.has_levels else regular_rows(training, at)
    )
    return np.where(is_known[rows], column[rows], np.nan)


def _ranks(values: Floats) -> Floats:
    """From their middle, where the gaps are put."""
    ranks, known = np.zeros(len(values)), ~np.isnan(values)
    _, place, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks[known] = (counts.cumsum() - (counts + known.sum()) / 2)[place]
    return ranks


def _unit(vector: Array) -> Floats:
    return vector / (np.sqrt(np.sum(vector**2)) or 1.0)


def _likeness(first: Floats, second: Floats) -> float:
    """Two amounts that are mostly zero together must also agree where they are not."""
    whole = abs(np.sum(_unit(first) * _unit(second)))
    counted = [np.unique(one, return_counts=True) for one in (first, second)]
    if min(len(values) for values, _ in counted) <= _MANY_VALUES:
        return float(whole)
    usual = [values[counts.argmax()] for values, counts in counted]
    rest = (first != usual[0]) | (second != usual[1])
    return float(min(whole, abs(np.sum(_unit(_ranks(first[rest])) * _unit(_ranks(second[rest]))))))
