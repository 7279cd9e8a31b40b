"""What is settled about a table before any learner sees it: totals, copies, ids and leaks."""

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pellucid.data.copies import Copies, as_observations, labels_of
from pellucid.data.hashing import numbered, row_hashes
from pellucid.data.schema import Feature, Kind
from pellucid.data.training import MIN_ROWS, TEACHING_ROWS, AnyTraining, Sample, Training
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import IdColumnWarning, LeakWarning, warn
from pellucid.runtime.parts import Parts

MAX_GATHERED_VALUES = 100_000  # of one column of a table in parts, since all reach the client
_FILLED = 0.6  # of all combinations of values; a column of names beside any other fills half

_ALL_DIFFER, _FEW_REPEATS = 1.05, 10.0  # the rows that share the average row's value
_MOSTLY_DIFFER = 0.9  # of the rows, as levels
_DENSE = 0.2  # of their range. Measurements that filled this much would repeat.
_NUMBERED_ROWS = 50  # from which a run of whole numbers is an id whatever its name
_YEARS, _LEAST_SERIAL = (1000, 2200), 1000

_ROW_NAMES_IN_R = "X"
_ID = re.compile(
    r"\b(id|uid|uuid|guid|identifier|mrn|ssn|rownames?)\b|\b(key|ref|reference|serial)$"
)
_THING = (
    "account|applicant|application|case|claim|client|contract|cust|customer|employee|invoice|loan|"
    "member|obs|order|participant|patient|person|policy|record|respondent|row|sample|subject|user"
)
_NUMBERED = re.compile(rf"({_THING}) ?(id|no|nr|nbr|num|number|code)")
# These are ids only if their values all differ.
_COUNTER = re.compile(
    rf"{_THING}|index|idx|seq|unnamed 0||(.* )?(no|nr|nbr|num|number)|id\w+|\w*[^aeiou]id(?<!lipid)"
)
_QUANTITY = re.compile(
    r"\b(x|t|age|year|yr|quarter|month|week|day|date|hour|minute|second|time|timestamp|period|step|"
    r"duration|term|tenure|price|amount|cost|value|income|salary|balance|sum|premium|limit|dose|"
    r"rank|score|size|count|total|depth|distance|length|height|weight|area|temperature)s?\b"
)

_ROWS_OF_A_LABEL, _LEAST_ROWS, _LEAST_OTHERS = 500, 50, 8
# What neighbours may differ by, as a share of what strangers do: in class, or in squared rank.
_CLASSES_LEFT, _RANKS_LEFT = 0.1, 0.02
_COLUMNS_AT_ONCE = 16  # whose sampled rows stay in the cache


def screened(given: Training, copies: Copies | None = None) -> tuple[Training, tuple[str, ...]]:
    """A row for each observation, without the ids, and notes for the record."""
    given = replace(given, holds_totals=holds_totals(Parts(given), len(given.sample.y)))
    training, notes = as_observations(given, copies)
    ids, said = screen(training, len(training.sample.y))
    if ids:  # a row number that was added after a join hides its copies
        training, more = as_observations(without_ids(training, ids))
        notes += more
    return training, notes + said


def screen(part: Training, rows: float) -> tuple[list[int], tuple[str, ...]]:
    """The ids, judged on a random `part` of so many rows. It warns of them and of any leak."""
    ids = id_columns(part, rows)
    left_out = [_id_message(part.schema.features[at]) for at in ids]
    leaks = leak_messages(without_ids(part, ids))
    for messages, category in ((left_out, IdColumnWarning), (leaks, LeakWarning)):
        for message in messages:
            warn(message, category)
    return ids, (*left_out, *leaks)


def holds_totals(parts: Parts[Training], rows: int) -> bool:
    """Whether the table is a tariff: a row for most combinations of values, and each a total."""
    if not parts.first(_has_large_rows):
        return False
    columns = parts.total(
        lambda part: [_Values(np.unique(part.sample.columns[at])) for at in part.predictors[:20]]
    )
    cells = math.prod(one.count for one in columns)
    return rows >= _FILLED * cells and parts.first(_has_each_cell_once)


def _has_large_rows(part: Training) -> bool:
    """Several events on an exposure, or a mean with its rows as the weight."""
    sizes = part.sample.sample_weight if part.schema.exposure is None else part.sample.y
    if part.classes is not None or part.groups is not None or sizes is None:
        return False
    return bool(np.median(sizes) >= MIN_ROWS)


def _has_each_cell_once(part: Training) -> bool:
    columns, rows = [part.sample.columns[at] for at in part.predictors], len(part.sample.y)
    return len(numbered(row_hashes(columns, rows))[1]) == rows


@dataclass(frozen=True, eq=False)
class _Values:
    """A column's distinct values, or None if the parts of a table have too many to gather."""

    distinct: Array | None

    @property
    def count(self) -> float:
        return math.inf if self.distinct is None else float(len(self.distinct))

    def __add__(self, other: "_Values") -> "_Values":
        if self.distinct is None or other.distinct is None:
            return _Values(None)
        both = np.union1d(self.distinct, other.distinct)
        return _Values(both if len(both) <= MAX_GATHERED_VALUES else None)


def id_columns(training: Training, rows: float) -> list[int]:
    """Those that only tell rows or clients apart, in a random sample of `rows` observations.

    An id says nothing of a new row, but in a file that is sorted by its target it predicts the
    training rows perfectly. Values cannot tell a client number from a price, so names count too.
    """
    if rows <= TEACHING_ROWS or training.holds_totals:
        return []
    free = [at for at in training.predictors if not training.hints[at].is_declared]
    columns = training.sample.columns
    features, is_alone = training.schema.features, len(training.predictors) == 1
    return [at for at in free if _is_id(features[at], columns[at], rows, is_alone)]


def _is_id(feature: Feature, column: Floats, rows: float, is_alone: bool) -> bool:
    name = _words(feature.name)
    is_quantity = (
        bool(_QUANTITY.search(name))
        and not name.endswith(" id")
        and feature.name != _ROW_NAMES_IN_R
    )
    is_named = bool(_ID.search(name) or _NUMBERED.fullmatch(name)) and not is_quantity
    if feature.kind is Kind.CATEGORICAL:
        share = 1 / _FEW_REPEATS if is_named else _MOSTLY_DIFFER
        return len(feature.levels) > max(share * rows, TEACHING_ROWS)
    if feature.kind is not Kind.NUMERIC or is_quantity:
        return False
    is_counter = bool(_COUNTER.fullmatch(name)) or feature.name == _ROW_NAMES_IN_R
    may_be = is_named or is_counter or not is_alone
    return may_be and _is_numbering(column, rows, is_named, is_counter)


def _is_numbering(column: Floats, rows: float, is_named: bool, is_counter: bool) -> bool:
    """If it is neither named as an id nor as a counter, its values must be a run."""
    head = column[:100]
    present = head[np.isfinite(head)]
    if np.count_nonzero(present != np.rint(present)):
        return False
    if not is_named and len(np.unique(head)) < 0.9 * len(head):
        return False  # which saves sorting most columns, as does the next
    if not (is_named or is_counter) and len(present) and _is_sparse(present, rows):
        return False
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if len(values) <= TEACHING_ROWS or (values != values.round()).any():
        return False
    repeats = _repeats(counts, rows / len(column))
    if is_named:
        return repeats <= _FEW_REPEATS
    return repeats <= _ALL_DIFFER and (is_counter or _is_a_run(values, rows))


def _words(name: str) -> str:
    """In lower case, with one space between them: "PassengerId" is "passenger id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _repeats(counts: Integers, scale: float) -> float:
    """From a sample of one row in `scale`. The commonest value may stand for "unknown"."""
    counts = np.delete(counts, counts.argmax()) if counts.max() < counts.sum() / 10 else counts
    return float(1 + scale * np.sum(counts * (counts - 1.0)) / counts.sum())


def _is_sparse(values: Floats, rows: float) -> bool:
    return rows < _DENSE * (float(values.max()) - float(values.min()))


def _is_a_run(values: Floats, rows: float) -> bool:
    """Whether they count from about one, or are serial numbers, and are no years."""
    low, high = float(values[0]), float(values[-1])  # which overflow without a warning
    if rows < _NUMBERED_ROWS or _is_sparse(values, rows) or _YEARS[0] <= low <= high <= _YEARS[1]:
        return False
    return bool(0 <= low <= 1 + 3 * (high - low) / len(values) or low >= _LEAST_SERIAL)


def _id_message(feature: Feature) -> str:
    return (
        f"Column {feature.name!r} looks like an id, and was left out. To keep it, give its kind: "
        f"feature_types={{{feature.name!r}: {feature.kind.value!r}}}."
    )


def without_ids(training: AnyTraining, ids: list[int]) -> AnyTraining:
    """They become all gaps, from which no learner can learn."""

    def blanked(sample: Sample) -> Sample:
        columns = list(sample.columns)
        for at in ids:
            columns[at] = training.schema.features[at].gaps(len(sample.y))
        return replace(sample, columns=columns)

    held = training.evaluation and blanked(training.evaluation)
    return replace(training, sample=blanked(training.sample), evaluation=held, ids=tuple(ids))


def leak_messages(training: Training) -> list[str]:
    return [
        f"Column {training.schema.names[at]!r} alone predicts the target almost perfectly. If it "
        "is known only after the outcome, drop it."
        for at in leak_columns(training)
    ]


def leak_columns(training: Training) -> list[int]:
    """Those that alone predict almost perfectly, as one recorded after the target does.

    With the rows in the order of such a column, neighbours have about the same target. That holds
    for any shape of effect, and for levels, and a level of one row cannot pass by memorising.
    """
    is_alone = len(training.predictors) < 2  # and then its user knows
    is_predicted = training.sample.predicted is not None  # from these very columns
    if is_alone or is_predicted or len(training.sample.y) < _LEAST_ROWS:
        return []
    rows, is_quantity = _stratified_rows(training), training.classes is None
    y, columns = training.sample.y[rows], training.sample.columns
    # A count of claims gives away which rows have an amount, though not how large.
    tests = [_leak_test(y, is_quantity), _leak_test(y != 0, False) if is_quantity else None]
    if follow_up := training.sample.follow_up:
        tests[1] = _leak_test(follow_up.time[rows], True)
    predictors, found = training.predictors, list[int]()
    for start in range(0, len(predictors), _COLUMNS_AT_ONCE):
        some = predictors[start : start + _COLUMNS_AT_ONCE]
        orders = _orders(np.array([columns[at][rows] for at in some], np.float64))
        is_leak = sum((test(orders) for test in tests if test), np.zeros(len(some)))
        found += itertools.compress(some, is_leak)
    return found


def _orders(values: Floats) -> Integers:
    """Each line's stable order, several times as fast as by `argsort`.

    Plain sorting is quick, so each value's position is put in place of its last few bits.
    """
    bits = (np.where(values == values, values, np.nan) + 0.0).view(np.int64)
    bits ^= (bits >> 63) & np.iinfo(np.int64).max  # or negative numbers would fall
    last = 2 ** values.shape[1].bit_length() - 1
    orders = np.sort(bits & ~last | np.arange(values.shape[1])) & last
    for line in np.flatnonzero((bits & last).any(axis=1)):
        rising = bits[line][orders[line]]
        if np.count_nonzero(rising[1:] < rising[:-1]):  # some differ only in those bits
            orders[line] = bits[line].argsort(kind="stable")
    return np.asarray(orders)


def _leak_test(y: Array, is_quantity: bool) -> Callable[[Integers], Array] | None:
    """Whether neighbours in each order are alike. None if too few rows differ from the rest."""
    place = np.unique(y).searchsorted(y) if is_quantity else y.astype(np.intp)
    counts = np.bincount(place)
    if len(y) - counts.max() < _LEAST_OTHERS:
        return None
    if is_quantity and len(counts) > 2:
        rank = (counts.cumsum() - counts / 2)[place]
        most = _RANKS_LEFT * 2 * rank.var()
        return lambda orders: (np.diff(rank[orders]) ** 2).mean(axis=1) < most
    most = _CLASSES_LEFT * (1 - np.sum((counts / len(y)) ** 2))
    return lambda orders: (np.diff(place[orders]) != 0).sum(axis=1) / (len(y) - 1) < most


def _stratified_rows(training: Training) -> Integers:
    """So many of each label that a rare one counts, in an order that owes nothing to the file's."""
    label = labels_of(training, training.sample.y).astype(np.uint16)  # which sorts in one pass
    labels, rng = int(label.max()) + 1, np.random.default_rng(0)
    most, order = max(_ROWS_OF_A_LABEL * 2 // labels, _LEAST_ROWS), label.argsort(kind="stable")
    own = np.split(order, label.searchsorted(np.arange(1, labels, dtype=np.uint16), sorter=order))
    rows = [one if len(one) <= most else rng.choice(one, most, replace=False) for one in own]
    return rng.permutation(np.concatenate(rows))
