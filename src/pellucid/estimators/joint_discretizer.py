"""Divides the rows of a table into a few cells, by all of its columns at once."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pellucid.algorithms.discretize.space import find_cells, space_of
from pellucid.algorithms.discretize.summaries import tally
from pellucid.data.schema import Schema
from pellucid.data.training import Training
from pellucid.estimators import parameters
from pellucid.estimators.discretizer import SHARED_DOC, Binner
from pellucid.inspection.cells import Codebook, bin_lines, cell_codebook, centre_lines, profiles
from pellucid.runtime import checks
from pellucid.runtime.arrays import Array, Integers
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.threads import Workers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CELLS = 256


class JointDiscretizer(Binner):
    __doc__ = f"""Puts each row in its nearest centre's cell, by k-means on standardised columns.

    A row is placed by the values that it has: gaps, special values and unseen levels do not count.
    A row with nothing else gets the last code.

    Parameters
    ----------
    n_bins : int, default 8
        The most cells, up to 256.
    {SHARED_DOC}

    Attributes
    ----------
    cells_ : DataFrame
        A row for each cell: its code, description, training rows, weight and mean target.
    centres_ : DataFrame
        A row for each cell and column: the centre and range, in the column's own units.
    """

    def __init__(
        self,
        *,
        n_bins: int = 8,
        encode: str = "codes",
        max_levels: int = 32,
        task: str = "auto",
        feature_types: Any = None,
        special_values: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        checks.whole_number("n_bins", self.n_bins, 1, _MOST_CELLS)

    def _learn(
        self, training: Training, has_target: bool, rng: np.random.Generator, workers: Workers
    ) -> None:
        for name, hints in zip(training.schema.names, training.hints, strict=True):
            if hints.cuts is not None:
                raise ParameterError(
                    f"feature_types gives cuts for {name!r}, but joint cells have none. "
                    "Use Discretizer for that column."
                )
        space = space_of(training, self.max_levels)
        points = space.points(training.sample.columns)
        if points.is_blank.all():
            raise DataError("Every value in the table is missing or special: nothing to cluster.")
        centres, codes = find_cells(
            space, points, training.sample.weight, self.n_bins, rng, workers
        )
        self._space, self._centres = space, centres
        self._profiles = profiles(training, space, centres, codes)
        self._tally = tally(training, codes, centres.shape[1] + 1, has_target)
        book = self._codebooks(training.schema)[0]
        self.cells_ = bin_lines(book, self._tally).rename(columns={"bin": "cell"})
        self.centres_ = centre_lines(training.schema, self._profiles)

    def _codebooks(self, schema: Schema) -> list[Codebook]:
        return [cell_codebook(schema, self._profiles, self._tally)]

    def _codes(self, columns: list[Array]) -> list[Integers]:
        with Workers(parameters.thread_count(self.n_jobs)) as workers:
            return [self._space.cells(self._space.points(columns), self._centres, workers)]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each cell's centre in each column, coloured by how far it is from the mean.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.learning import cells_chart

        return draw(cells_chart(self._schema, self._profiles, self._tally), ax)
