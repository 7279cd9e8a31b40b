"""Training data as learners receive it: checked, encoded, and free of frames."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from pellucid.data.follow_up import FollowUp
from pellucid.data.hashing import checksum
from pellucid.data.schema import Schema
from pellucid.runtime.arrays import Array, Floats, Integers

MIN_ROWS = 5  # the usual floor for publishing a count, in official and medical statistics
TEACHING_ROWS = 25  # a table this small may ask for the textbook's model, whose rules are smaller

_JOINT = ":"


@dataclass(frozen=True)
class Hints:
    """A column's own cuts, special values and monotone direction."""

    cuts: tuple[float, ...] | None = None
    special: tuple[float, ...] = ()  # for a column with levels, their positions
    direction: int = 0
    is_declared: bool = False  # whether it was given a kind, a direction or a pair, and so is no id
    is_listed: bool = False  # whether the user gave its cuts or levels, or asked for bands
    is_auto: bool = False  # whether its direction is found from the target. Until then it is 1.
    groups: tuple[int, ...] | None = None  # each level's band. In an order, special ones come last.


@dataclass(frozen=True, eq=False)
class Sample:
    """Encoded rows with their targets. No row has a weight of zero."""

    columns: list[Array]
    y: Floats  # numbers, or positions in the classes
    sample_weight: Floats | None = None
    class_weight: Floats | None = None  # for each class
    counts: Floats | None = None  # the observations that each stands for, if not one
    predicted: Floats | None = None  # (rows, classes or 1), if a model's answers are the targets
    follow_up: FollowUp | None = None  # if `y` is whether an event ended a time

    @property
    def identifying(self) -> list[Array]:
        """All but `y` in which a row's copies agree with it."""
        return self.columns if self.follow_up is None else [*self.columns, self.follow_up.time]

    @property
    def weight_given(self) -> Floats:
        """Each row's weight, without that of its class."""
        return np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight

    @property
    def weight(self) -> Floats:
        """Each row's weight in the loss."""
        if self.class_weight is None:
            return self.weight_given
        return self.weight_given * self.class_weight[self.y.astype(np.intp)]

    def take(self, rows: Array) -> "Sample":
        """Those at these positions, or under this mask."""
        weight, counts, predicted = (
            None if one is None else one[rows]
            for one in (self.sample_weight, self.counts, self.predicted)
        )
        columns, y = [column[rows] for column in self.columns], self.y[rows]
        follow_up = self.follow_up and self.follow_up.take(rows)
        return Sample(columns, y, weight, self.class_weight, counts, predicted, follow_up)


@dataclass(frozen=True, eq=False)
class Training:
    """All that a learner knows of its task."""

    schema: Schema
    hints: tuple[Hints, ...]  # for each column
    sample: Sample
    groups: Integers | None = None  # numbered from zero, without gaps
    evaluation: Sample | None = None
    target: str | None = None
    classes: Array | None = None
    holds_totals: bool = False  # whether a row sums up many, as a tariff's cell does
    ids: tuple[int, ...] = ()  # the positions of the columns that were blanked as ids
    min_rows: int = 1  # the fewest of which the model may tell: in a bin, a leaf or a rule
    pieces: int = 1  # into which each row is divided, if its target is a share of each class
    # If classes are grades in order, the position of the first whose log-odds the score gives.
    upper_grade: int | None = None

    @property
    def events(self) -> Floats:
        """The targets as one score speaks of them: for grades, whether each is an upper one."""
        y = self.sample.y
        return y if self.upper_grade is None else (y >= self.upper_grade).astype(np.float64)

    @property
    def min_pieces(self) -> int:
        """`min_rows`, for whatever counts entries of the sample in place of their `counts`."""
        return self.min_rows * self.pieces

    @property
    def predictors(self) -> list[int]:
        """The positions of the columns to learn from."""
        given = *self.schema.given, self.schema.strata, self.schema.entry
        return [at for at in range(len(self.schema.features)) if at not in given]

    @property
    def follow_up(self) -> FollowUp | None:
        """That of the training rows, and then of the eval_set."""
        own, held = self.sample.follow_up, self.evaluation and self.evaluation.follow_up
        return own.then(held) if own and held else own

    def groups_of(self, rows: Array) -> Integers | None:
        """Those of some of the rows, numbered anew."""
        return None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]

    def offset(self, sample: Sample) -> Floats:
        """The part of each row's score that is given, not learned."""
        of_exposure, at = np.log(self.exposure(sample)), self.schema.offset
        return of_exposure if at is None else of_exposure + sample.columns[at]

    def multiplier(self, sample: Sample) -> Floats:
        """The factor on each row's expected target that is given, for a learner of a quantity.

        Under the identity link, the offset has been moved into the target by then.
        """
        is_factor = self.schema.offset is not None and self.classes is None
        return np.exp(self.offset(sample)) if is_factor else self.exposure(sample)

    def exposure(self, sample: Sample) -> Floats:
        at = self.schema.exposure
        return np.ones(len(sample.y)) if at is None else sample.columns[at]


AnyTraining = TypeVar("AnyTraining", bound=Training)


class Seen(NamedTuple):
    """What a model's record says of the table as it was given."""

    rows: int
    fingerprint: str
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, sample: Sample, notes: tuple[str, ...] = ()) -> "Seen":
        return cls(len(sample.y), fingerprint(sample), notes)


def is_ordinary(column: Floats, special: Collection[float]) -> Array:
    """Which values are neither gaps, nor infinite, nor special."""
    ordinary = np.isfinite(column)
    for value in special:
        ordinary &= column != value
    return ordinary


def taken_rows(sample: Sample, rows: Integers, weight: Floats) -> Sample:
    """Each as one observation, with this weight."""
    given = None if (weight == 1).all() else weight
    return replace(sample.take(rows), sample_weight=given, counts=None)


def fingerprint(sample: Sample) -> str:
    """A mark by which a model knows its table again, in any order. No row can be told from it."""
    return digest(row_sums(sample))


def row_sums(sample: Sample) -> Array:
    """These add up over the parts of a table, wrapping round."""
    return np.array([len(sample.y), *map(checksum, (*sample.columns, sample.y))], np.uint64)


def digest(sums: Array) -> str:
    """A short hash for each column and the target, so that an unused column may be left out."""
    rows, *others = sums.tolist()
    return _JOINT.join(_hashed([rows, one])[:8] for one in others)


def is_by_column(mark: str) -> bool:
    """Or else it is of format 1, and hashes all the columns at once."""
    return _JOINT in mark


def is_marked(mark: object, sums: Array, unused: Collection[int]) -> bool:
    """Whether these sums are those of the marked table, whatever the `unused` columns hold."""
    if not isinstance(mark, str) or not is_by_column(mark):
        return mark == _hashed(sums.tolist())
    known, found = mark.split(_JOINT), digest(sums).split(_JOINT)
    compared = (at for at in range(len(found)) if at not in unused)
    return len(known) == len(found) and all(known[at] in (found[at], "") for at in compared)


def without_columns(mark: str, places: Collection[int]) -> str:
    """The mark, with no word on these columns."""
    if not is_by_column(mark):
        return mark
    return _JOINT.join(one * (at not in places) for at, one in enumerate(mark.split(_JOINT)))


def _hashed(sums: list[int]) -> str:
    return hashlib.sha256(repr(sums).encode()).hexdigest()[:16]
