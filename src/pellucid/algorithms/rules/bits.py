"""Sets of rows as bits, laid out so that counting bits gives each class's weight."""

from typing import NamedTuple

import numpy as np

from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import popcount

_WORD = 64
_STEPS_PER_MEAN = 32  # to which weights are rounded, unless they are whole multiples of the least


class Runs(NamedTuple):
    """Stretches of words, in each of which every bit has one class and one weight."""

    start: Integers  # (runs + 1)
    label: Integers
    weight: Floats


class Layout:
    """A row has a bit in one run for each power of two in its weight."""

    def __init__(self, y: Floats, weight: Floats, classes: int) -> None:
        members, labels, weights = [], [], []
        for label in range(classes):
            rows = np.flatnonzero(y == label)
            unit, multiples = _multiples(weight[rows])
            for power in range(int(multiples.max()).bit_length()):
                own = rows[multiples >> power & 1 > 0]
                members.append(np.append(own, np.full(-len(own) % _WORD, len(y))))
                labels.append(label)
                weights.append(unit * 2.0**power)
        self._rows, self.classes = np.concatenate(members), classes
        starts = np.cumsum([0, *map(len, members)]) // _WORD
        self.runs = Runs(starts, np.array(labels), np.array(weights))
        self.everything = self.pack(np.ones(len(y), bool))

    def pack(self, is_member: Array) -> Array:
        return np.packbits(np.append(is_member, False).take(self._rows)).view(np.int64)

    def joint_counts(self, bits: Array, others: Array) -> Floats:
        """The (others, classes) weights of the rows that are in one set and in each of others."""
        counts = np.zeros((len(others), self.classes))
        _count_joint(bits, others, self.runs, counts)
        return counts


def _multiples(weight: Floats) -> tuple[float, Integers]:
    for unit in (weight.min(), min(weight.min(), 1.0), weight.mean() / _STEPS_PER_MEAN):
        multiples = np.round(weight / unit)
        if multiples.max() < 2**53 and np.allclose(multiples * unit, weight, rtol=1e-9, atol=0):
            break
    return float(unit), multiples.astype(np.int64)


@kernel
def _count_joint(bits: Array, others: Array, runs: Runs, counts: Array) -> None:
    for other in range(len(others)):
        own = others[other]
        for run in range(len(runs.label)):
            found = 0
            for word in range(np.uintp(runs.start[run]), np.uintp(runs.start[run + 1])):
                found += popcount(bits[word] & own[word])
            counts[other, runs.label[run]] += found * runs.weight[run]


@helper
def capture(rule: Array, rest: Array, runs: Runs, counts: Array) -> None:
    """Take a rule's rows out of `rest`, and write their classes' weights to `counts`."""
    for label in range(len(counts)):
        counts[label] = 0.0
    for run in range(len(runs.label)):
        found = 0
        for word in range(np.uintp(runs.start[run]), np.uintp(runs.start[run + 1])):
            found += popcount(rest[word] & rule[word])
            rest[word] &= ~rule[word]
        counts[runs.label[run]] += found * runs.weight[run]
