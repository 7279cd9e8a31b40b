"""What is worked out from a subject: grids of real values, local effects, and interactions."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pellucid.data.schema import Kind
from pellucid.dependence.subject import PooledColumn, Subject
from pellucid.runtime.arrays import Array, Floats, Integers, quantile_positions
from pellucid.runtime.errors import CorrelationWarning, DataError, warn
from pellucid.runtime.progress import report

_DECILES = np.arange(1, 10) / 10
_TAIL = 0.01  # of the weight at each end, whose outliers would stretch a grid
_STRONG, _FEWEST_ROWS, _MOST_ROWS = 0.7, 20, 2000


@dataclass(frozen=True, eq=False)
class ColumnGrid:
    """The values at which one column was probed."""

    name: str
    kind: Kind
    values: pd.Series
    is_regular: Array
    deciles: pd.Series  # of the column, for a rug


@dataclass(frozen=True)
class OutputScale:
    """What was predicted."""

    name: str
    labels: list[object]  # of the outputs

    @property
    def text(self) -> str:
        """With the class, if there is just one."""
        [label, *more] = self.labels
        joint = " = " if " of " in self.name else " of class "
        return self.name + ("" if more or label is None else f"{joint}{label}")


def grid_of(subject: Subject, at: int, rows: Integers) -> ColumnGrid:
    column = subject.column(at)
    regular = np.flatnonzero(column.is_regular[: subject.pool.size])
    ordered = regular[column.ranks[regular].argsort()]
    weight = subject.pool.share[ordered]
    deciles = ordered[quantile_positions(weight, _DECILES)] if len(ordered) else ordered
    values = column.values.iloc[rows].reset_index(drop=True).infer_objects()
    return ColumnGrid(
        subject.names[at], column.kind, values, column.is_regular[rows], column.values.iloc[deciles]
    )


def tidy(
    labels: list[object], keys: dict[str, pd.Series], figures: dict[str, Floats]
) -> pd.DataFrame:
    """A line for each entry of the keys and each output, from figures of (entries, outputs)."""
    outputs = len(labels)
    frame = pd.DataFrame({n: key.repeat(outputs).reset_index(drop=True) for n, key in keys.items()})
    if labels != [None]:
        frame["class"] = pd.Series(labels).take(np.arange(len(frame)) % outputs).to_numpy()
    return frame.assign(**{name: values.ravel() for name, values in figures.items()})


def _distinct_values(column: PooledColumn, weight: Floats) -> tuple[Integers, Floats]:
    """A pool row for each regular value, in order, and that value's weight."""
    rows = np.flatnonzero(column.is_regular[: len(weight)])
    _, first, which = np.unique(column.ranks[rows], return_index=True, return_inverse=True)
    return rows[first], np.bincount(which, weight[rows]).astype(float)


def _at_quantiles(weight: Floats, count: int, tail: float = 0.0) -> Integers:
    """The positions of at most so many ordered values, or of all if they are no more."""
    if len(weight) <= count:
        return np.arange(len(weight))
    # A heavy value would take many quantiles, which are better spent on the others.
    while weight.max() > 1.5 * (fair := weight.sum() / count):
        weight = np.minimum(weight, fair)
    return np.unique(quantile_positions(weight, np.linspace(tail, 1 - tail, count)))


def _heaviest(weight: Floats, count: int) -> Integers:
    return np.sort(np.argsort(-weight, kind="stable")[:count])


def grid_rows(column: PooledColumn, weight: Floats, count: int) -> Integers:
    """Pool rows with the quantiles or the commonest levels, then each special value, then a gap."""
    rows, weights = _distinct_values(column, weight)
    is_unordered = column.kind is Kind.CATEGORICAL
    chosen = _heaviest(weights, count) if is_unordered else _at_quantiles(weights, count, _TAIL)
    apart = np.flatnonzero(~column.is_regular[: len(weight)])
    ranks, first = np.unique(column.ranks[apart], return_index=True)
    return np.concatenate([rows[chosen], apart[first[np.argsort(ranks < 0, kind="stable")]]])


def warn_of_correlation(subject: Subject, chosen: list[int]) -> None:
    """Setting such a column freely makes rows that could not occur."""
    rows = slice(0, subject.pool.size, 1 + subject.pool.size // _MOST_ROWS)
    others = [at for at in range(len(subject.names)) if at not in {*chosen, *subject.unused}]
    for at in chosen:
        found = [_association(subject.column(at), subject.column(one), rows) for one in others]
        if max(found, default=0) >= _STRONG:
            name, other = subject.names[at], subject.names[others[np.argmax(found)]]
            warn(
                f"Column {name!r} is strongly correlated with {other!r} ({max(found):.2f}), so "
                "partial dependence asks the model about rows unlike any that are real. "
                "accumulated_local_effects does not.",
                CorrelationWarning,
            )


def _association(first: PooledColumn, second: PooledColumn, rows: slice) -> float:
    """Spearman's correlation, a correlation ratio or Cramér's V, less what chance would give."""
    known = first.is_regular[rows] & second.is_regular[rows]
    if known.sum() < _FEWEST_ROWS:
        return 0.0
    pair = sorted((first, second), key=lambda column: column.kind is not Kind.CATEGORICAL)
    a, b = (np.unique(one.ranks[rows][known], return_inverse=True)[1] for one in pair)
    if not (a.any() and b.any()):
        return 0.0
    if pair[0].kind is not Kind.CATEGORICAL:
        return abs(float(_standard_ranks(a) @ _standard_ranks(b)))
    sizes, chance = np.bincount(a), a.max() / (len(a) - 1)
    if pair[1].kind is not Kind.CATEGORICAL:
        explained = (np.bincount(a, _standard_ranks(b)) ** 2 / sizes).sum()
    else:
        cells, counts = np.unique(np.column_stack([a, b]), axis=0, return_counts=True)
        phi_squared = (counts**2 / sizes[cells[:, 0]] / np.bincount(b)[cells[:, 1]]).sum() - 1
        explained = phi_squared / min(a.max(), b.max())
        chance = max(a.max(), b.max()) / (len(a) - 1)
    return float(np.sqrt(max(explained - chance, 0) / max(1 - chance, 0.5)))


def _standard_ranks(codes: Integers) -> Floats:
    ranks = pd.Series(codes).rank().to_numpy() - (len(codes) + 1) / 2
    return ranks / np.sqrt(ranks @ ranks)


@dataclass(frozen=True, eq=False)
class Accumulated:
    edges: Integers  # a pool row with each value
    effects: Floats  # (edges, outputs)
    rows: Integers  # of each level, or in the interval that each edge ends


def accumulate(subject: Subject, at: int, count: int) -> Accumulated:
    """Accumulated local effects: each row is moved only to the values next to its own."""
    column, share = subject.column(at), subject.pool.share
    subject.check_cost(3 * len(share), "max_rows")
    values, weight = _distinct_values(column, share)
    if len(values) < 2:
        raise DataError(f"Column {subject.names[at]!r} has fewer than two values to move between.")
    if not column.kind.has_levels:
        inner = _at_quantiles(weight, count)
        return _over_intervals(subject, at, values[np.union1d(inner, [0, len(values) - 1])])
    return _over_levels(subject, at, values[_heaviest(weight, count)])


def _over_intervals(subject: Subject, at: int, edges: Integers) -> Accumulated:
    column = subject.column(at)
    rows = np.flatnonzero(column.is_regular[: subject.pool.size])
    step = np.maximum(column.ranks[edges].searchsorted(column.ranks[rows]), 1) - 1
    lower, upper = (subject.at_rows(rows, {at: edges[step + side]}) for side in (0, 1))
    effects = _summed_steps(upper - lower, subject.pool.share[rows], step)
    weight = np.bincount(step, subject.pool.share[rows])
    centre = weight @ (effects[1:] + effects[:-1]) / (2 * weight.sum())
    return Accumulated(edges, effects - centre, np.append(0, np.bincount(step)))


def _over_levels(subject: Subject, at: int, edges: Integers) -> Accumulated:
    """The rows of both neighbours make a step. Unordered levels go by their mean predictions."""
    column, share = subject.column(at), subject.pool.share
    rows = np.flatnonzero(np.isin(column.ranks[: subject.pool.size], column.ranks[edges]))
    level = column.ranks[edges].searchsorted(column.ranks[rows])
    own = subject.at_rows(rows, {})
    if column.kind is Kind.CATEGORICAL:
        means = np.bincount(level, share[rows] * own[:, -1]) / np.bincount(level, share[rows])
        order = np.argsort(means, kind="stable")
        edges, level = edges[order], order.argsort()[level]
    down, up = np.flatnonzero(level > 0), np.flatnonzero(level < len(edges) - 1)
    falls = own[down] - subject.at_rows(rows[down], {at: edges[level[down] - 1]})
    rises = subject.at_rows(rows[up], {at: edges[level[up] + 1]}) - own[up]
    moved, step = rows[np.append(down, up)], np.append(level[down] - 1, level[up])
    effects = _summed_steps(np.vstack([falls, rises]), share[moved], step)
    centre = np.average(effects[level], axis=0, weights=share[rows])
    return Accumulated(edges, effects - centre, np.bincount(level))


def _summed_steps(changes: Floats, share: Floats, step: Integers) -> Floats:
    """From zero, add the mean change of the rows that are moved across each step."""
    sums = np.column_stack([np.bincount(step, share * change) for change in changes.T])
    means = sums / np.bincount(step, share)[:, None]
    return np.vstack([np.zeros(means.shape[1]), means.cumsum(axis=0)])


@dataclass(frozen=True, eq=False)
class Interaction:
    features: tuple[int, ...]
    h2: Floats  # (outputs,)
    rms: Floats


class Interactions:
    """Friedman and Popescu's H: the share of a joint effect that its parts do not explain."""

    def __init__(self, subject: Subject, features: list[int], most_paired: int) -> None:
        self._subject, self._features, self._most_paired = subject, features, most_paired
        self._share, self._everything = subject.pool.share, range(len(subject.names))
        subject.check_cost(
            self._most_predictions(), "max_rows or max_paired, or name fewer features"
        )
        own = subject.at_rows(subject.pool.background, {})
        self._unit = np.abs(own).max(axis=0) + (~own.any(axis=0))
        self._whole = self._centred(own)
        self._alone = {at: self._dependence([at]) for at in features}

    def overall(self) -> list[Interaction]:
        """For each feature, with all the others together."""
        found = []
        for number, at in enumerate(self._features, 1):
            report("Overall interaction", f"column {number:,} of {len(self._features):,}")
            others = [other for other in self._everything if other != at]
            rest = self._dependence(others) if others else 0.0
            found.append(self._interaction((at,), self._whole, self._alone[at] + rest))
        return found

    def pairwise(self, overall: list[Interaction]) -> list[Interaction]:
        """For each pair of the features that interact most."""
        ranked = sorted(overall, key=lambda one: -one.rms.max())[: self._most_paired]
        is_paired = {one.features[0] for one in ranked}
        pairs = list(itertools.combinations([at for at in self._features if at in is_paired], 2))
        found = []
        for number, (first, second) in enumerate(pairs, 1):
            report("Pairwise interaction", f"pair {number:,} of {len(pairs):,}")
            parts = self._alone[first] + self._alone[second]
            found.append(
                self._interaction((first, second), self._dependence([first, second]), parts)
            )
        return found

    def _most_predictions(self) -> int:
        """A bound: the pairs are not yet known, so the columns of most values stand in for them."""
        subject, size = self._subject, self._subject.pool.size
        alone = [subject.cost({at: subject.pool.background}) for at in self._features]
        dearest = sorted(alone)[::-1][: self._most_paired]
        pairs = (min(a * b // size + a + b, size**2) for a, b in itertools.combinations(dearest, 2))
        return 2 * sum(alone) + sum(pairs)

    def _dependence(self, features: list[int]) -> Floats:
        points = dict.fromkeys(features, self._subject.pool.background)
        return self._centred(self._subject.averages(points))

    def _centred(self, values: Floats) -> Floats:
        """In units of the largest prediction, so that squares neither overflow nor vanish."""
        values = values / self._unit
        return values - self._share @ values

    def _interaction(self, features: tuple[int, ...], joint: Floats, parts: Floats) -> Interaction:
        left, whole = (self._share @ one**2 for one in (joint - parts, joint))
        left[left < self._subject.rounding**2] = 0.0
        h2 = left / np.where(whole < self._subject.rounding**2, np.inf, whole)
        return Interaction(features, h2, self._unit * np.sqrt(left))
