"""Proposes the items that might improve a model: new ones, and changes to those that it has."""

from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from pellucid.algorithms.compact import scan
from pellucid.algorithms.compact.items import ALL_CODES, CODES, NO_COLUMN, CodedItem, CodedRows
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.lanes import WIDTH

_DIRECTIONS = 3  # in which the scores of many classes are scanned
_SINGLES, _PAIRS = 20, 30  # the new items of each kind that a scan proposes
_PARTNERS = 10  # the columns that may join a condition, and the teacher's pairs that are tried
_PROMISING = 4  # new conditions that are tried with partners, before they are in the model
_RIDGE = 1e-9

Parent = tuple[int, int]  # a column and a set of its codes


class _Task(NamedTuple):
    """To find the best item of a column, among the rows that meet any parent."""

    column: int
    parent: Parent | None = None
    dropped: int = -1  # the model's item that it would replace


class Proposer:
    def __init__(self, rows: CodedRows, pairs: list[tuple[int, int]], is_free: bool) -> None:
        """`pairs` are the columns that act together, strongest first. If `is_free`, others may."""
        self._rows, self._columns, self._pairs = rows, _scanned_columns(rows), pairs
        self._allowed = None if is_free else {frozenset(pair) for pair in pairs}
        self._each_column = [_Task(at) for at in range(len(rows.columns))]

    def candidates(
        self,
        items: list[CodedItem],
        design: Floats,
        weight: Floats,
        targets: Floats,
        has_pairs: bool = True,
    ) -> list[CodedItem]:
        """For least squares on (rows, outputs) targets, beside the items of this `design`."""
        found: list[CodedItem] = []
        for channels, arrays in _row_channels(self._rows, items, design, weight, targets):
            scanner = _Scanner(self._columns, channels, arrays, self._rows.least)
            singles = list(scanner.best(self._each_column, _SINGLES + len(items)))
            moves = [_Task(one.column, None, at) for at, one in enumerate(items) if not one.is_pair]
            found += [*singles, *scanner.best(moves)]
            if has_pairs and (self._allowed is None or self._allowed):
                found += self._pair_items(scanner, items, singles)
        return found

    def additions(self, items: list[CodedItem], channels: Array) -> list[CodedItem]:
        """Only each column's best new item, best first, from the rows' channels for a scan."""
        scanner = _Scanner(self._columns, channels, scan.ItemArrays.of(items), self._rows.least)
        return list(scanner.best(self._each_column))

    def _pair_items(
        self, scanner: "_Scanner", items: list[CodedItem], singles: list[CodedItem]
    ) -> list[CodedItem]:
        """Each side is chosen given the other, in turn."""
        found = scanner.best(self._pair_tasks(items, singles), _PAIRS)
        moves = [
            _Task(side[0], other, at)
            for at, item in enumerate(items)
            for side, other in zip(item.sides, item.sides[::-1], strict=True)
            if item.is_pair
        ]
        found |= scanner.best(moves)
        for _ in range(2):
            found = scanner.best(
                [_Task(one.other, one.sides[0], old) for one, old in found.items()]
            )
        met = self._rows.met.tolist()
        proper = (
            sorted(one.sides) for one in found if all(met[at] & ~own for at, own in one.sides)
        )
        return [CodedItem(*first, *second) for first, second in proper]

    def _pair_tasks(self, items: list[CodedItem], singles: list[CodedItem]) -> list[_Task]:
        named = [at for pair in self._pairs[:3] for at in pair]
        named += [at for one in (*items, *singles) for at, _ in one.sides]
        partners = [at for at in dict.fromkeys(named) if not self._rows.columns[at].direction]
        tasks = {
            _Task(column, parent, dropped)
            for at, item in enumerate([*items, *singles[:_PROMISING]])
            for parent in self._parents(item)
            for column in partners[:_PARTNERS]
            for dropped in (-1, at if at < len(items) else -1)
            if column != parent[0]
            and (self._allowed is None or {column, parent[0]} in self._allowed)
        }
        for pair in self._pairs[:_PARTNERS]:  # whose columns may do nothing alone
            for own, other in (pair, pair[::-1]):
                tasks.update(_Task(other, parent) for parent in self._thirds(own))
        return sorted(tasks, key=itemgetter(1, 0, 2))

    def _parents(self, item: CodedItem) -> list[Parent]:
        """Its conditions, and their opposites where those are conditions too."""
        column = self._rows.columns[item.column]
        if item.is_pair or column.direction:
            return item.sides * item.is_pair
        ordered = (1 << column.ordered) - 1
        codes = item.codes or ordered & -(1 << (item.start + item.stop + 1) // 2)
        opposite = ALL_CODES & ~codes
        if codes & ordered:
            has_one_cut = codes & 1 or codes >> column.ordered - 1
            opposite &= ordered if has_one_cut else 0
        return [(item.column, own) for own in (codes, opposite) if own]

    def _thirds(self, at: int) -> list[Parent]:
        """Of a column's order, or else its three commonest levels."""
        sizes, ordered = self._rows.sizes[at], self._rows.columns[at].ordered
        if ordered < 2:
            return [(at, 1 << code) for code in np.argsort(-sizes[:-1], kind="stable")[:3].tolist()]
        thirds = sizes[:ordered].cumsum().searchsorted(sizes[:ordered].sum() * np.array([1, 2]) / 3)
        low, high = (1 << min(max(one, 1), ordered - 1) for one in thirds.tolist())
        return [(at, codes) for codes in (low - 1, high - low, (1 << ordered) - high) if codes]


def _scanned_columns(rows: CodedRows) -> scan.ScannedColumns:
    knots, means = np.full((len(rows.columns), CODES), np.nan), np.zeros((len(rows.columns), CODES))
    for at, column in enumerate(rows.columns):
        if len(column.knots):
            ends = int(np.isnan(column.knots[0])), len(column.knots) - 1
            knots[at, : len(column.knots)] = column.slope(*ends, column.knots)
            totals = np.bincount(rows.codes[at], column.slope(*ends, rows.values[at]), CODES)
            means[at] = totals / np.bincount(rows.codes[at], minlength=CODES).clip(1)
    ordered = np.array([one.ordered for one in rows.columns], np.intp)
    direction = np.array([one.direction for one in rows.columns], np.intp)
    named = np.array(
        [one.code_of_bin[one.code_of_bin < CODES - 1].max(initial=-1) + 1 for one in rows.columns],
        np.intp,
    )
    return scan.ScannedColumns(rows.codes, ordered, named, direction, rows.met, knots, means)


def ridged_gram(weighted: Floats, design: Floats) -> Floats:
    """With a diagonal that is a little larger, so that items which coincide can be solved for."""
    gram = weighted @ design.T
    return gram + np.diag(_RIDGE * gram.diagonal() + 1e-30)


def whitening_of(weighted: Floats, design: Floats) -> Floats:
    """The mixtures of the design's items that are orthonormal under the weights."""
    root = np.linalg.cholesky(ridged_gram(weighted, design))
    return np.asarray(solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False))


def blank_channels(rows: int, basis: int) -> Array:
    """With spare ones, so that each row is whole vectors."""
    width = scan.BASIS + basis
    return np.zeros((rows, width + -width % WIDTH), np.float32)


def _row_channels(
    rows: CodedRows, items: list[CodedItem], design: Floats, weight: Floats, targets: Floats
) -> list[tuple[Array, scan.ItemArrays]]:
    """What a scan adds up, for each of the main directions in which the outputs are wrong."""
    weight = weight / weight.sum()
    weighted = design * weight
    whitening = whitening_of(weighted, design)
    basis = whitening @ weighted
    fitted = basis @ targets
    residuals = targets - design.T @ (whitening.T @ fitted)
    directions = np.linalg.eigh((residuals.T * weight) @ residuals)[1].T[::-1][:_DIRECTIONS]
    unique = (whitening / np.linalg.norm(whitening, axis=0)).T[1:]
    shared = blank_channels(len(weight), len(basis))
    shared[:, scan.COUNT], shared[:, scan.HESSIAN] = rows.counts, weight
    shared[:, scan.BASIS : scan.BASIS + len(basis)] = basis.T
    padded = np.zeros((len(unique), shared.shape[1] - scan.BASIS))
    padded[:, : len(basis)] = unique
    arrays, found = scan.ItemArrays.of(items)._replace(unique=padded), []
    for direction in directions if len(directions) > 1 else np.ones((1, 1)):
        channels = shared.copy()
        channels[:, scan.RESIDUAL] = weight * (residuals @ direction)
        found.append((channels, arrays._replace(weight=unique @ fitted @ direction)))
    return found


@dataclass(frozen=True, eq=False)
class _Scanner:
    columns: scan.ScannedColumns
    channels: Array
    items: scan.ItemArrays
    least: int

    def best(self, tasks: list[_Task], most: int | None = None) -> dict[CodedItem, int]:
        """What the tasks find, best first, each with the item that it would replace."""
        found = self._scanned(tasks)
        lost = np.append(self.items.weight**2, 0)[[task.dropped for task in tasks]]
        net = np.where(found.gain > 0, found.gain - lost[:, None], -np.inf).ravel()
        results: dict[CodedItem, int] = {}
        for place in np.argsort(-net, kind="stable")[: np.count_nonzero(found.gain)].tolist():
            at, is_slope = divmod(place, 2)
            column, parent, dropped = tasks[at]
            if is_slope:
                item = CodedItem(column, 0, NO_COLUMN, 0, *found.ends[at].tolist())
            else:
                item = CodedItem(column, int(found.codes[at]), *(parent or ()))
            results.setdefault(item, dropped)
            if len(results) == most:
                break
        return results

    def _scanned(self, tasks: list[_Task]) -> scan.ScanResults:
        count, (rows, width) = len(tasks), self.channels.shape
        parents = list(dict.fromkeys(task.parent for task in tasks if task.parent))
        numbers: dict[Parent | None, int] = {one: at for at, one in enumerate(parents)}
        table = [(task.column, numbers.get(task.parent, -1), task.dropped) for task in tasks]
        found = scan.ScanResults(
            np.zeros(count, np.uint64), np.zeros((count, 2), np.intp), np.zeros((count, 2))
        )
        scan.scan(
            self.columns,
            self.channels,
            self.items,
            np.array(table, np.intp).reshape(-1, 3),
            np.array(parents, np.uint64).reshape(-1, 2),
            float(self.least),
            found,
            np.empty(rows + 1, np.uint32),
            np.empty((CODES, width), np.float32),
            np.empty((3, CODES + 1, width)),
        )
        return found
