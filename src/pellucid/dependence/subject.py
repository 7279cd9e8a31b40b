"""A model as it is probed, and the one primitive under every statistic: its partial dependence."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pellucid.data.schema import Kind
from pellucid.data.values import stored_kind
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.limits import MAX_PREDICTED_CELLS, MAX_PREDICTIONS
from pellucid.runtime.progress import report

_GRID_ROWS = 20_000  # enough to place quantiles, and to meet all but the rarest levels
_GRID_CELLS = 2**22
_BATCH_CELLS, _MOST_BATCH_ROWS = 2**22, 2**17

# For each chosen column, where in its values each point's is. A row that is put to the model is
# given in the same way, for all columns, so it can hold only what the columns themselves can.
Points = dict[int, Integers]


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows whose values are swapped about: a seeded sample of the user's table.

    Averages are taken over the first `size` rows. Grids are read from all.
    """

    positions: Integers  # in the user's table
    weight: Floats
    size: int
    available: int  # the table's rows that have a weight

    @property
    def background(self) -> Integers:
        return np.arange(self.size)

    @property
    def share(self) -> Floats:
        """Each background row's part of their weight."""
        return self.weight[: self.size] / self.weight[: self.size].sum()


def draw_pool(
    shape: tuple[int, int], weight: Floats | None, most: int | None, rng: np.random.Generator
) -> Pool:
    rows, columns = shape
    if not (available := rows if weight is None else int(np.count_nonzero(weight))):
        raise DataError("The table has no rows to average over.")
    if most is None or available <= most:
        present = np.arange(rows) if weight is None else np.flatnonzero(weight)
        kept = np.ones(rows) if weight is None else weight[present]
        return Pool(present, kept, available, available)
    more = max(min(_GRID_ROWS, _GRID_CELLS // max(columns, 1), available) - most, 0)
    if weight is None:
        drawn = rng.choice(rows, most + more, replace=False)
        drawn[:most].sort()
        return Pool(drawn, np.ones(len(drawn)), most, available)
    (first, times), (rest, again) = (_by_weight(weight, count, rng) for count in (most, more))
    counts = np.append(times, again).astype(float)
    return Pool(np.append(first, rest), counts, len(first), available)


def _by_weight(weight: Floats, count: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """A row from each equal share of the weight, so that no heavy one is missed, and how often."""
    running = weight.cumsum()
    places = (np.arange(count) + rng.random(count)) / max(count, 1) * running[-1]
    drawn = running.searchsorted(places, "right").clip(max=np.flatnonzero(weight)[-1])
    return np.unique(drawn, return_counts=True)


@dataclass(frozen=True, eq=False)
class PooledColumn:
    """One column's values in the pool's rows, and then any that the user asked about."""

    values: pd.Series
    kind: Kind
    ranks: Integers  # equal for equal values, and rising with them; -1 for a gap
    is_special: Array  # codes that stand outside the order

    @property
    def is_regular(self) -> Array:
        return (self.ranks >= 0) & ~self.is_special


def plain_column(values: pd.Series, name: str) -> PooledColumn:
    """A column of which nothing is known but its values."""
    is_infinite = np.zeros(len(values), bool)
    if values.dtype.kind == "f":
        is_infinite = np.isinf(values.to_numpy(float, na_value=np.nan))
    try:
        ranks = pd.factorize(values, sort=True)[0]
    except TypeError:  # values that cannot be compared, or even hashed
        ranks = pd.factorize(values.map(repr, na_action="ignore"), sort=True)[0]
    return PooledColumn(values, stored_kind(values, name) or Kind.NUMERIC, ranks, is_infinite)


class Subject(ABC):
    """Subclasses say how rows are put to the model, and what they can do without asking."""

    scale: str  # what is predicted, in words
    labels: list[object]  # the class of each output; [None] for a single quantity
    given: tuple[int, ...] = ()  # the positions of any offset and exposure
    unused: frozenset[int] = frozenset()  # columns that the model is known to ignore
    outputs = 1  # that the model gives, of which some may be dropped
    rounding = 1e-12  # the share of a prediction that may be its arithmetic's error

    def __init__(self, names: list[str], pool: Pool) -> None:
        self.names, self.pool = names, pool
        self._columns: dict[int, PooledColumn] = {}

    @abstractmethod
    def _read_column(self, at: int) -> PooledColumn: ...

    @abstractmethod
    def _append(self, at: int, values: Sequence[object]) -> None: ...

    @abstractmethod
    def _predict(self, rows: list[Integers]) -> Floats: ...

    def column(self, at: int) -> PooledColumn:
        if at not in self._columns:
            self._columns[at] = self._read_column(at)
        return self._columns[at]

    def add_values(self, at: int, values: Sequence[object]) -> Integers:
        """Make these values of a column available to points, and say where they are."""
        self._append(at, values)
        self._columns.pop(at, None)
        end = len(self.column(at).ranks)
        return np.arange(end - len(values), end)

    def _keys(self, at: int) -> Integers:
        """Equal for values of a column that the model is known to treat alike."""
        return self.column(at).ranks

    def cost(self, points: Points) -> int:
        """The predictions that `averages` asks for."""
        return len(self._distinct(points)[0]) * len(self._distinct(self._rest(points))[0])

    def check_cost(self, predictions: int, remedy: str) -> None:
        most = min(MAX_PREDICTIONS, MAX_PREDICTED_CELLS // len(self.names))
        if predictions > most:
            raise ParameterError(
                f"This would take {predictions:,} predictions; the limit is {most:,} for a table "
                f"this wide. Lower {remedy}."
            )

    def averages(self, points: Points) -> Floats:
        """(points, outputs): the mean prediction over the background, with each point's values."""
        distinct, which = self._distinct(points)
        rows, group = self._distinct(self._rest(points))
        share = np.bincount(group, self.pool.share)
        total = np.zeros((len(distinct), len(self.labels)))
        for some_points, some_rows, block in self._crossed(points, distinct, rows):
            total[some_points] += np.einsum("pro,r->po", block, share[some_rows])
        return total[which]

    def curves(self, points: Points) -> Floats:
        """(rows, points, outputs): what `averages` is the mean of."""
        distinct, which = self._distinct(points)
        rows, group = self._distinct(self._rest(points))
        found = np.empty((len(distinct), len(rows), len(self.labels)))
        for some_points, some_rows, block in self._crossed(points, distinct, rows):
            found[some_points, some_rows] = block
        return found[np.ix_(which, group)].transpose(1, 0, 2)

    def at_rows(self, rows: Integers, points: Points) -> Floats:
        """(rows, outputs): each row's prediction with the values of a point of its own."""
        whole = [points.get(at, rows) for at in range(len(self.names))]
        starts = range(0, len(rows), self._batch_rows)
        parts = ([own[start : start + self._batch_rows] for own in whole] for start in starts)
        return np.concatenate([finite(self._predict(part)) for part in parts])

    @property
    def _batch_rows(self) -> int:
        return min(1 + _BATCH_CELLS // (len(self.names) + self.outputs), _MOST_BATCH_ROWS)

    def _rest(self, points: Points) -> Points:
        others = (at for at in range(len(self.names)) if at not in points)
        return dict.fromkeys(others, self.pool.background)

    def _distinct(self, points: Points) -> tuple[Integers, Integers]:
        """One of each kind of point, and each point's kind. With no columns, rows are all alike."""
        kind = np.zeros(self.pool.size if not points else len(next(iter(points.values()))), np.intp)
        for at, own in points.items():
            keys = self._keys(at)[own].astype(np.int64) + 1
            kind = np.asarray(pd.factorize(kind * (keys.max() + 1) + keys)[0])
            if kind[-1] == len(kind) - 1:
                break  # all differ already
        return np.unique(kind, return_index=True)[1], kind

    def _crossed(
        self, points: Points, distinct: Integers, rows: Integers
    ) -> Iterator[tuple[slice, slice, Floats]]:
        """Predictions for every point with every row, in blocks of (points, rows, outputs)."""
        width = min(len(rows), self._batch_rows)
        height = self._batch_rows // width
        for top in range(0, len(distinct), height):
            report("Predicting", f"point {top + 1:,} of {len(distinct):,}")
            some = distinct[top : top + height]
            for left in range(0, len(rows), width):
                own = rows[left : left + width]
                block = self._predict(self._combinations(points, some, own))
                shaped = finite(block).reshape(len(some), len(own), -1)
                yield slice(top, top + height), slice(left, left + width), shaped

    def _combinations(self, points: Points, some: Integers, rows: Integers) -> list[Integers]:
        """Columns that come from the same rows share one array, so that they are copied whole."""
        tiled, shared = np.tile(rows, len(some)), {id(one): one for one in points.values()}
        repeated = {key: one[some].repeat(len(rows)) for key, one in shared.items()}
        moved = {at: repeated[id(places)] for at, places in points.items()}
        return [moved.get(at, tiled) for at in range(len(self.names))]


def finite(predictions: Floats) -> Floats:
    if not np.isfinite(predictions).all():
        raise DataError("The model predicts NaN or infinity for some rows. Drop those rows.")
    return predictions
