"""Makes each row one observation: copies become a weight, and a table of counts its rows.

Everything that follows can then hold out rows, draw them and count them as if they were
independent. Any other weights say only how much a row matters, so their unit changes nothing.

Rows that agree by chance are no copies, and `verdict` tells the two apart on a sample of the
distinct rows, the probes. Where rows agree by chance, many more agree in all but one column, and
those that agree in every predictor often differ in their label. Copies have no such near misses.
Each label is judged apart, as oversampling copies only one.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pellucid.data.hashing import matches, numbered, row_hashes, value_hashes
from pellucid.data.training import Sample, Training, taken_rows
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.parts import Parts

_MOST_ROWS = 2**17  # past about this many, a row that is made from a count stands for several
_MOST_COUNT = 2.0**53
_FEW_CELLS, _MOST_CELLS = 6, 0.6

_PROBES, _LEAST_PROBES = 2048, 64  # in all, and for each label
# So few distinct rows are always a cross-tabulation, and up to the second number if they are
# fewer than the repeats of each.
_FEW_ROWS, _SOME_ROWS = 8, 32
_HARMLESS = 0.01  # a share of repeats that is not worth the time of looking into
_EXPLAINED, _MOST_EXCESS = 0.5, 3.0  # of the log counts, and as a factor on the expected counts
_DISSENT, _LEAST_DISSENTERS = 0.3, 3  # of what unrelated labels would give; signal lowers it
_CLEAR_EXCESS, _MOST = 1.5, 0.8  # a factor on the counts, and a share of the rows
_OUTSTANDING = 5  # times the count of all but a few rows: a default record, such as all zeros


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """Rows that all differ, with how many times each was given."""

    columns: list[Array]
    y: Floats
    label: Integers  # the class or, of a quantity, whether it is other than zero
    count: Floats
    key: Array  # `row_hashes` of the columns

    def take(self, rows: Integers) -> "DistinctRows":
        columns = [column[rows] for column in self.columns]
        return DistinctRows(
            columns, self.y[rows], self.label[rows], self.count[rows], self.key[rows]
        )

    def probes(self) -> "DistinctRows":
        """Chosen by their hashes, so that neither the order of rows nor their division matters."""
        draw, sizes = _whole_hashes(self.key, self.y), np.bincount(self.label)
        most, chosen = max(_PROBES // max(len(sizes), 1), _LEAST_PROBES), [np.empty(0, np.intp)]
        for label in np.flatnonzero(sizes):
            own = np.flatnonzero(self.label == label)
            chosen.append(own[draw[own].argpartition(most)[:most]] if len(own) > most else own)
        rows = np.concatenate(chosen)
        return self.take(rows[draw[rows].argsort()])

    def __add__(self, other: "DistinctRows") -> "DistinctRows":
        """The probes of both."""
        columns = list(map(np.concatenate, zip(self.columns, other.columns, strict=True)))
        names = ("y", "label", "count", "key")
        rest = (np.concatenate([getattr(self, one), getattr(other, one)]) for one in names)
        return DistinctRows(columns, *rest).probes()


class Verdict(NamedTuple):
    """How many observations a count stands for."""

    unit: Floats  # for each label, the copies of one observation; infinite if all repeats are
    outstanding: float = np.inf  # a count above this is no copying

    def observations(self, label: Integers, count: Floats) -> Floats:
        return np.where(count > self.outstanding, count, np.maximum(count / self.unit[label], 1))


class Copies:
    """A table's distinct rows as they first appear, and the observations that each stands for."""

    def __init__(self, training: Training, threads: int = 1) -> None:
        sample = training.sample
        key = row_hashes(sample.identifying, len(sample.y), threads)
        self.hashes = _whole_hashes(key, sample.y)  # of every row
        self.of_row, self.first = numbered(self.hashes)
        self.rows = np.bincount(self.of_row).astype(np.float64)
        self.observations = self._observations(training, key)
        if self._are_parts_of_counts(training):
            self._count_rows_apart(training, key)

    def observation_of_row(self) -> tuple[Integers, Integers]:
        """As `numbered` gives them. The repeats of a row go in turn to its observations."""
        own = self.observations.astype(np.int64)
        rows = np.flatnonzero(own[self.of_row] > 1)
        rows = rows[self.of_row[rows].argsort(kind="stable")]
        distinct, keys = self.of_row[rows], (own.cumsum() - own)[self.of_row]
        keys[rows] += (np.arange(len(rows)) - distinct.searchsorted(distinct)) % own[distinct]
        return numbered(keys)

    def _observations(self, training: Training, key: Array) -> Floats:
        count, weight = self.rows, training.sample.sample_weight
        if is_weights := len(count) == len(key):
            if weight is None or training.groups is not None:
                return self.rows
            count = as_counts(weight)
        label = labels_of(training, training.sample.y[self.first])
        found = _verdict_of_counts(_Counts.of(training, label, count), is_weights)
        if found is None:  # only then is a copy of the table worth making
            rows = distinct_rows(training, count[self.of_row], key).take(self.first)
            found = verdict(training, Parts(rows), is_weights)
        return found.observations(label, count)

    def _are_parts_of_counts(self, training: Training) -> bool:
        """A tabulation that has lost a column has most cells equally often, as no survey does."""
        weight, most = training.sample.sample_weight, self.rows.max()
        has_few_cells = len(self.rows) < _FEW_CELLS
        if weight is None or training.groups is not None or most == 1 or has_few_cells:
            return False
        differs = np.bincount(self.of_row, weight != weight[self.first][self.of_row]) > 0
        return bool(np.mean((self.rows == most) & differs) >= _MOST_CELLS)

    def _count_rows_apart(self, training: Training, key: Array) -> None:
        count = as_counts(training.sample.weight_given)
        rows = distinct_rows(training, np.bincount(self.of_row, count)[self.of_row], key)
        cells = rows.take(self.first)
        if np.isfinite(verdict(training, Parts(cells), True).unit[cells.label]).all():
            self.of_row = self.first = np.arange(len(count))
            self.rows, self.observations = np.ones(len(count)), count


def as_observations(
    training: Training, copies: Copies | None = None
) -> tuple[Training, tuple[str, ...]]:
    """A row for each observation, with notes of what that changed."""
    copies, given = copies or Copies(training), len(training.sample.y)
    training, notes = _without_copies_in_eval_set(training, copies)
    if (total := copies.observations.sum()) > given:
        training = _expanded(training, copies.observations)
    elif total < given:
        training = _collapsed(training, copies)
    return training, (*count_notes(given, total), *notes)


def with_counts(training: Training, copies: Copies | None = None) -> Training:
    """The same rows, with the observations that each stands for: a fraction, if it has copies."""
    copies = copies or Copies(training)
    if (copies.observations == copies.rows).all():
        return training
    counts = (copies.observations / copies.rows)[copies.of_row]
    return replace(training, sample=replace(training.sample, counts=counts))


def _collapsed(training: Training, copies: Copies) -> Training:
    observation, first = copies.observation_of_row()
    weight = np.bincount(observation, training.sample.weight_given).astype(np.float64)
    sample = taken_rows(training.sample, first, weight)
    groups = None if training.groups is None else numbered(training.groups[first])[0]
    return replace(training, sample=sample, groups=groups if np.any(groups) else None)


def _expanded(training: Training, observations: Floats) -> Training:
    each = pieces(observations, observations.sum(), len(observations))
    rows = np.repeat(np.arange(len(each)), each)
    sample = taken_rows(training.sample, rows, (training.sample.weight_given / each)[rows])
    counts = None if (each == observations).all() else (observations / each)[rows]
    return replace(training, sample=replace(sample, counts=counts))


def pieces(observations: Floats, total: float, distinct: int) -> Integers:
    """Into how many rows each of a table's `distinct` counts, which sum to `total`, is divided."""
    most = np.maximum(np.ceil(observations * (_MOST_ROWS / total)), _MOST_ROWS // distinct)
    return np.minimum(observations, most).astype(np.int64)


def _without_copies_in_eval_set(
    training: Training, copies: Copies
) -> tuple[Training, tuple[str, ...]]:
    """Copies of training rows cannot validate them. If most are such, the folds take over."""
    if (held := training.evaluation) is None:
        return training, ()
    own, hashes = training.sample, _whole_hashes(row_hashes(held.identifying, len(held.y)), held.y)
    is_copy = matches(hashes, copies.hashes, np.ones(len(own.y))) > 0
    if not is_copy.any() or copies.observations.sum() > len(own.y):  # tabulations share their cells
        return training, ()
    columns = list(map(np.concatenate, zip(own.identifying, held.identifying, strict=True)))
    both = Copies(replace(training, sample=Sample(columns, np.append(own.y, held.y)), groups=None))
    is_copy &= (both.observations == 1)[both.of_row[len(own.y) :]]
    is_used, notes = eval_set_notes(int(is_copy.sum()), len(is_copy))
    rest = taken_rows(held, np.flatnonzero(~is_copy), held.weight_given[~is_copy])
    return replace(training, evaluation=rest if is_used else None), notes


def count_notes(given: int, observations: float) -> tuple[str, ...]:
    if observations > given:
        return (f"The weights were read as the counts of {observations:,.0f} rows.",)
    note = f"Copies were read as weights, so the {given:,} rows count as {observations:,.0f}."
    return (note,) if observations < given else ()


def eval_set_notes(copies: int, rows: int) -> tuple[bool, tuple[str, ...]]:
    """Whether an eval_set with so many copies of training rows is still of use without them."""
    is_used = copies <= rows / 2
    outcome = "and were left out" if is_used else "so it was not used"
    note = f"In the eval_set, {copies:,} of {rows:,} rows copy training rows, {outcome}."
    return is_used, (note,) if copies else ()


def as_counts(weight: Floats) -> Floats:
    return weight.round().clip(1, _MOST_COUNT)


def labels_of(training: Training, y: Floats) -> Integers:
    return (y != 0 if training.classes is None else y).astype(np.intp)


def distinct_rows(training: Training, count: Array, key: Array) -> DistinctRows:
    sample = training.sample
    return DistinctRows(sample.identifying, sample.y, labels_of(training, sample.y), count, key)


def verdict(training: Training, parts: Parts[DistinctRows], is_weights: bool) -> Verdict:
    """The counts are of repeated rows, or else they are weights, which have to prove more."""
    counts = parts.total(lambda rows: _Counts.of(training, rows.label, rows.count))
    if found := _verdict_of_counts(counts, is_weights):
        return found
    has_levels = [feature.kind.has_levels for feature in training.schema.features]
    has_levels += [True] * (len(training.sample.identifying) - len(has_levels))
    by_chance = _by_chance(parts, counts.total, has_levels, is_weights)
    by_chance = np.pad(by_chance, (0, len(counts.total) - len(by_chance)))
    # Counts that differ, and yet all divide by one number, are those of a table stacked on itself.
    is_stacked = (counts.distinct > _SOME_ROWS) & (counts.total > counts.distinct * counts.divisor)
    unit = np.where(by_chance, np.where(is_stacked, counts.divisor, 1.0), np.inf)
    keeps_all = is_weights or (by_chance | (counts.distinct == 0)).all()
    return Verdict(unit, np.inf if keeps_all else _outstanding(counts.largest))


@dataclass(frozen=True, eq=False)
class _Counts:
    """What adds up over the parts of a table."""

    distinct: Integers  # for each label, as are the next two
    total: Array
    divisor: Integers  # the greatest that its counts have in common
    largest: Floats  # rising

    @classmethod
    def of(cls, training: Training, label: Integers, count: Floats) -> "_Counts":
        labels = 2 if training.classes is None else len(training.classes)
        distinct, total = (np.bincount(label, each, labels) for each in (None, count))
        many, divisor = np.flatnonzero(count > 1), np.zeros(labels, np.int64)
        np.gcd.at(divisor, label[many], count[many].astype(np.int64))
        divisor[np.bincount(label[many], None, labels) < distinct] = 1
        largest = np.append(np.ones(_FEW_ROWS + 1), count[many])
        return cls(distinct, total, divisor, np.sort(largest)[-_FEW_ROWS - 1 :])

    def __add__(self, other: "_Counts") -> "_Counts":
        largest = np.sort(np.append(self.largest, other.largest))[-_FEW_ROWS - 1 :]
        divisor = np.gcd(self.divisor, other.divisor)
        return _Counts(self.distinct + other.distinct, self.total + other.total, divisor, largest)


def _verdict_of_counts(counts: _Counts, is_weights: bool) -> Verdict | None:
    """None if it takes a look at the rows."""
    labels, distinct, given = len(counts.total), counts.distinct.sum(), counts.total.sum()
    if is_weights and given == distinct * counts.largest[-1]:  # equal weights only give a unit
        return Verdict(np.full(labels, np.inf))
    if distinct <= max(_FEW_ROWS, 0 if is_weights else min(given**0.5, _SOME_ROWS)):
        return Verdict(np.ones(labels))
    if (counts.total <= (1 + _HARMLESS) * counts.distinct).all():
        return Verdict(np.full(labels, np.inf if is_weights else 1.0))
    return None


def _outstanding(largest: Floats) -> float:
    """Default records differ in size, whereas a few rows that were oversampled are alike."""
    least = _OUTSTANDING * largest[0]
    alike = largest[2:][(largest[2:] > least) & (largest[2:] < 2 * largest[:-2])]
    return float(alike.max(initial=least))


def _by_chance(
    parts: Parts[DistinctRows], totals: Floats, has_levels: list[bool], is_weights: bool
) -> Array:
    """For each label, up to the last that any row has."""
    probes = parts.total(DistinctRows.probes)
    alike, equal = parts.total(lambda rows: _agreeing(probes, rows))
    others = alike - probes.count
    found = _is_one_factor(probes, others, has_levels, is_weights)
    if is_weights and (equal > probes.count).any():  # a tabulation has each cell once
        return np.zeros_like(found)
    if is_weights and not others.any():  # and some of its cells have two targets
        return found
    is_factor, found = found, found | _labels_differ(probes, others, totals)
    seen, sizes = np.bincount(probes.label, np.log(probes.count)), np.bincount(probes.label)
    has_few_repeats = np.bincount(probes.label, probes.count) <= _CLEAR_EXCESS * sizes
    if (is_factor | found & has_few_repeats).all():
        return found
    expected = _expected_counts(probes, parts, totals, with_y=bool(others.any()))
    means = _mean_count(expected)
    explained = _highest_sum(probes, np.log(means))
    found |= explained > np.maximum(_EXPLAINED * seen, seen - np.log(_MOST_EXCESS) * sizes)
    return is_factor | found & ~_far_exceed(probes, others, totals, expected, means)


def _agreeing(probes: DistinctRows, rows: DistinctRows) -> tuple[Floats, Floats]:
    """For each probe, the count of rows with its predictors, and of those with its target too."""
    wanted, keys = (_whole_hashes(one.key, one.y) for one in (probes, rows))
    return matches(probes.key, rows.key, rows.count), matches(wanted, keys, rows.count)


def _is_one_factor(
    probes: DistinctRows, others: Floats, has_levels: list[bool], is_weights: bool
) -> Array:
    """A single column of levels, or of numbers on a grid, has no near misses to show."""
    found = (at for at, column in enumerate(probes.columns) if len(np.unique(column)) > 1)
    varying = list(itertools.islice(found, 2))
    is_factor = len(varying) == 1 and (
        has_levels[varying[0]] or (not is_weights and _fills_a_grid(probes.columns[varying[0]]))
    )
    return is_factor & (_has_one_target(probes) | (not others.any()))


def _fills_a_grid(column: Floats) -> bool:
    steps = np.diff(np.unique(column[np.isfinite(column)]) / 2)
    return not len(steps) or bool(np.median(steps) / 1.5 < steps.min())


def _has_one_target(probes: DistinctRows) -> Array:
    """For each label."""
    some = np.empty(probes.label.max() + 1)
    some[probes.label] = probes.y
    return np.asarray(np.bincount(probes.label, probes.y != some[probes.label]) == 0)


def _labels_differ(probes: DistinctRows, others: Floats, totals: Floats) -> Array:
    """Whether rows with the same predictors have other labels about as often as strangers would."""
    share = (totals / totals.sum())[probes.label]
    expected = np.bincount(probes.label, 1 - share ** (probes.count + others - 1))
    found = np.bincount(probes.label, others > 0)
    return _has_one_target(probes) & (found >= np.maximum(_DISSENT * expected, _LEAST_DISSENTERS))


def _expected_counts(
    probes: DistinctRows, parts: Parts[DistinctRows], totals: Floats, with_y: bool
) -> Floats:
    """Each probe's repeats by chance: if columns are independent, and by each one's near misses."""
    own = list(_partial_hashes(probes, with_y))

    def count_matches(rows: DistinctRows) -> Floats:
        pairs = zip(own, _partial_hashes(rows, with_y), strict=True)
        return np.array([matches(wanted, keys, rows.count) for wanted, keys in pairs])

    found = parts.total(count_matches) - probes.count
    same_value, near, rest = found[::2], found[1::2], totals.sum() - probes.count
    independent = (totals[probes.label] - probes.count) * (same_value / rest).prod(axis=0)
    return np.vstack([independent, near * same_value / np.maximum(rest - same_value, 1)])


def _partial_hashes(rows: DistinctRows, with_y: bool) -> Iterator[Array]:
    """For each column in turn: its own, and that of the label with all the other columns."""
    key = _whole_hashes(rows.key, rows.y) if with_y else rows.key
    whole = key + value_hashes(rows.label, -2)
    for at, column in [*enumerate(rows.columns), *[(-1, rows.y)] * with_y]:
        yield (own := value_hashes(column, at))
        yield whole - own


def _mean_count(expected: Floats) -> Floats:
    """That of a Poisson count, given that it is not zero."""
    means, some = np.ones(expected.shape), expected > 1e-300
    means[some] = (own := expected[some]) / -np.expm1(-own)
    return means


def _highest_sum(probes: DistinctRows, estimates: Iterable[Floats]) -> Floats:
    """For each label, of the estimates' sums over its probes."""
    return np.asarray(np.max([np.bincount(probes.label, one) for one in estimates], axis=0))


def _far_exceed(
    probes: DistinctRows, others: Floats, totals: Floats, expected: Floats, means: Floats
) -> Array:
    """Whether there are copies on top of chance: far more than its highest estimate gives.

    That can be told only where rows have near misses, and many have none with another label.
    """
    share, sizes = (totals / totals.sum())[probes.label], np.bincount(probes.label)
    by_others = others * share / np.maximum(1 - share, 1e-9)
    highest = _highest_sum(probes, [*means, _mean_count(by_others)])
    is_near = np.bincount(probes.label, expected[1:].any(axis=0)) >= _MOST * sizes
    dissent = np.bincount(probes.label, 1 - share ** (probes.count + others - 1))
    is_sparse = np.bincount(probes.label, others > 0) < _MOST * dissent
    is_clear = np.bincount(probes.label, probes.count) > _CLEAR_EXCESS * highest
    return is_near & is_sparse & is_clear & (sizes > _SOME_ROWS) & bool(others.any())


def _whole_hashes(key: Array, y: Floats) -> Array:
    """Those of the rows with their targets."""
    return key + value_hashes(y, -1)
