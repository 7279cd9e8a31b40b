"""Chooses the pairs to boost, and how fine a grid each of them deserves."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from pellucid.algorithms.ebm.bags import Bags
from pellucid.algorithms.ebm.grids import Grid, Side, pair_side
from pellucid.algorithms.ebm.rows import Rows
from pellucid.runtime.arrays import Floats
from pellucid.runtime.deadline import Deadline
from pellucid.runtime.progress import report

COARSE_CELLS, FINE_CELLS = 20, 62  # along each side
FINE_STRENGTH = 25.0  # in units of noise. Weaker pairs have too little signal for detail.
MOST_RANKED_COLUMNS = 300  # all pairs are ranked, so the cost grows with the square of this


class PairChooser:
    """Builds pair grids from the rows' bins and the shapes that the bags have fitted."""

    def __init__(self, rows: Rows, shapes: Mapping[int, Grid], bags: Bags) -> None:
        self._rows, self._bags = rows, bags
        self._effects = {at: self._main_effect(at, grid) for at, grid in shapes.items()}
        self._sides: dict[tuple[int, int], Side] = {}

    def named(self, pairs: Sequence[tuple[int, int]]) -> list[Grid]:
        return [self._grid(pair, FINE_CELLS) for pair in pairs]

    def strongest(self, count: int, deadline: Deadline) -> list[Grid]:
        """Rank pairs by the gain of their best step on what the shapes leave."""
        pairs = list(itertools.combinations(self._candidates(), 2))
        bags, strength = self._bags, np.zeros(len(pairs))
        for number, pair in enumerate(pairs):
            if deadline.passed():
                break
            report("Ranking pairs", f"{number + 1:,} of {len(pairs):,}")
            grid = self._grid(pair, COARSE_CELLS)
            strength[number] = sum(bags.gain(grid, output) for output in range(bags.outputs))
        is_fine = strength > FINE_STRENGTH * bags.noise * bags.outputs
        return [
            self._grid(pairs[number], FINE_CELLS if is_fine[number] else COARSE_CELLS)
            for number in np.argsort(-strength, kind="stable")[:count]
        ]

    def _candidates(self) -> list[int]:
        """A monotone column is left out, since a pair could undo its constraint."""
        binnings = self._rows.binnings
        free = [at for at, binning in binnings.items() if not binning.direction]
        free.sort(key=lambda at: -np.sum(np.abs(self._effects[at]) * binnings[at].weight))
        return sorted(at for at in free[:MOST_RANKED_COLUMNS] if self._side(at, COARSE_CELLS).cells > 1)

    def _main_effect(self, column: int, grid: Grid) -> Floats:
        """Each bin's centred score, for the output that the column moves most."""
        weight = self._rows.binnings[column].weight
        scores = self._bags.tables[grid].mean(axis=2)[:, grid.sides[0].cell_of_code]
        scores = scores - np.average(scores, axis=1, weights=weight, keepdims=True)
        return scores[(np.abs(scores) * weight).sum(axis=1).argmax()]

    def _grid(self, pair: tuple[int, int], cells: int) -> Grid:
        return Grid((self._side(pair[0], cells), self._side(pair[1], cells)))

    def _side(self, column: int, cells: int) -> Side:
        if (column, cells) not in self._sides:
            binning = self._rows.binnings[column]
            row_weight = binning.weight.sum() / self._rows.training
            self._sides[column, cells] = pair_side(binning, self._effects[column], cells, row_weight)
        return self._sides[column, cells]
