"""Cuts each column of a table into a few readable bins, which go out as codes or as labels."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pellucid.algorithms.discretize.strategies import (
    NEED_CLASSES,
    NEED_TARGET,
    STRATEGIES,
    find_cuts,
)
from pellucid.algorithms.discretize.summaries import histogram, tally
from pellucid.algorithms.discretize.values import level_groups
from pellucid.data.options import position_of
from pellucid.data.preparation import labelled
from pellucid.data.schema import Schema
from pellucid.data.training import Training
from pellucid.estimators.transformer import TRANSFORMER_DOC, Transformer
from pellucid.forms.axes import Axis, Intervals
from pellucid.inspection.cells import Codebook, axis_codebook, bin_lines, in_own_units
from pellucid.runtime import checks
from pellucid.runtime.arrays import Array, Integers
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.limits import MAX_BINS
from pellucid.runtime.threads import Workers
from pellucid.wording.names import distinct_texts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ENCODINGS = ("codes", "onehot", "labels")

SHARED_DOC = f"""encode : {{"codes", "onehot", "labels"}}, default "codes"
        Whole numbers, a column of zeros and ones for each bin, or a frame of readable categories.
    max_levels : int, default 32
        A column with more levels pools the rarest or, if they are ordered, joins neighbours.
    {TRANSFORMER_DOC}"""


class Binner(Transformer):
    """A transformer that puts each row in one bin of each of its codebooks."""

    def _codebooks(self, schema: Schema) -> list[Codebook]:
        raise NotImplementedError

    def _codes(self, columns: list[Array]) -> list[Integers]:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        checks.whole_number("max_levels", self.max_levels, 2, MAX_BINS)
        self._encoding()

    def _encoding(self) -> str:
        return checks.choice("encode", self.encode, _ENCODINGS)

    def _apply(self, columns: list[Array]) -> Array | pd.DataFrame:
        codes = self._codes(columns)
        if self._encoding() == "codes":
            return np.array(codes, np.int64).T
        books = list(zip(self._codebooks(self._schema), codes, strict=True))
        if self._encoding() == "labels":
            return pd.DataFrame(
                {book.name: pd.Categorical.from_codes(own, book.labels) for book, own in books}
            )
        wanted = [(own, code) for book, own in books for code in book.in_use]
        indicators = np.empty((len(wanted), len(codes[0])))
        for indicator, (own, code) in zip(indicators, wanted, strict=True):
            np.equal(own, code, out=indicator)
        return indicators.T

    def _names(self, schema: Schema) -> list[str]:
        books = self._codebooks(schema)
        if self._encoding() != "onehot":
            return [book.name for book in books]
        return distinct_texts([book.conditions[code] for book in books for code in book.in_use])


class Discretizer(Binner):
    __doc__ = f"""Cuts each number, date and duration column into intervals [a, b).

    Each special value has a bin of its own, as do gaps, and the levels of other columns.

    Parameters
    ----------
    strategy : str, default "quantile"
        "uniform" (equal widths), "quantile" (equal weights) and "kmeans" need no target.
        "tree" and "ebm" need classes or a quantity, and "mdlp" and "oner" need classes.
    n_bins : int, optional
        The most intervals in a column, up to 4,096. Without it, "mdlp" and "oner" stop by
        themselves, and the others make up to five.
    {SHARED_DOC}

    Attributes
    ----------
    cuts_ : dict of lists
        Each cut column's cuts in its own units, as `feature_types` takes them.
    bins_ : DataFrame
        A row for each bin: its code, label, training rows, weight and mean target.

    Notes
    -----
    The strategies that use the target choose their cuts in these ways:

    - "tree" grows a tree on the one column. It is not pruned, so a bin may be tiny.
    - "ebm" fits an EBM on all columns, and merges each shape's steps.
    - "mdlp" makes Fayyad and Irani's (1993) entropy splits while they pay for their description.
    - "oner" grows each bin until its majority class has six rows, as Holte (1993) does.

    A column's codes count its intervals from 0, then its special values in rising order, then gaps.
    For a column of levels they count its levels, then gaps, then unseen levels. With "onehot", a
    gap or level that training never saw is zero in all of its column's indicators.
    """

    def __init__(
        self,
        *,
        strategy: str = "quantile",
        n_bins: int | None = None,
        encode: str = "codes",
        max_levels: int = 32,
        task: str = "auto",
        feature_types: Any = None,
        special_values: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self._keep(locals())

    @property
    def _needs_target(self) -> bool:
        return self.strategy in NEED_TARGET

    @property
    def _unseen_route(self) -> str:
        return "are zero in all its columns" if self.encode == "onehot" else "share one bin"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        checks.choice("strategy", self.strategy, STRATEGIES)
        if self.n_bins is not None:
            checks.whole_number("n_bins", self.n_bins, 1, MAX_BINS)
        if self.strategy in NEED_CLASSES and self.task == "regression":
            raise ParameterError(self._classes_advice)

    @property
    def _classes_advice(self) -> str:
        return f"Strategy {self.strategy!r} needs classes. For a quantity, use 'tree' or 'ebm'."

    def _labelled(self, training: Training, y: Any, sample_weight: Any) -> Training:
        training_with_y = super()._labelled(training, y, sample_weight)
        if training_with_y.classes is not None or self.strategy not in NEED_CLASSES:
            return training_with_y
        try:  # more whole numbers than are taken for classes unasked
            return labelled(training, y, sample_weight, classify=True)
        except DataError as error:
            cause = str(error).split(". ")[0]
            raise DataError(f"{cause}. {self._classes_advice}") from None

    def _learn(
        self, training: Training, has_target: bool, rng: np.random.Generator, workers: Workers
    ) -> None:
        features, columns = training.schema.features, training.sample.columns
        ordered = [at for at, feature in enumerate(features) if not feature.kind.has_levels]
        most = self.n_bins or (MAX_BINS if self.strategy in NEED_CLASSES else None)
        found = find_cuts(training, ordered, self.strategy, most, rng, workers)
        cuts = dict(zip(ordered, found, strict=True))
        axes: list[Axis] = [
            Intervals(at, cuts[at], hints.special)
            if at in cuts
            else level_groups(training, at, self.max_levels)
            for at, hints in enumerate(training.hints)
        ]
        histograms = workers.map(lambda at: histogram(training, at, cuts[at]), ordered)
        tallies = [
            tally(training, axis.bins(column), axis.n_bins, has_target)
            for axis, column in zip(axes, columns, strict=True)
        ]
        self._axes, self._tallies = axes, tallies
        self._histograms = dict(zip(ordered, histograms, strict=True))
        self.cuts_ = {features[at].name: in_own_units(features[at], cuts[at]) for at in ordered}
        books = self._codebooks(training.schema)
        lines = {book.name: bin_lines(book, own) for book, own in zip(books, tallies, strict=True)}
        self.bins_ = pd.concat(lines, names=["column"]).reset_index(0).reset_index(drop=True)

    def _codebooks(self, schema: Schema) -> list[Codebook]:
        return [axis_codebook(schema, axis, self._tallies[axis.feature]) for axis in self._axes]

    def _codes(self, columns: list[Array]) -> list[Integers]:
        return [axis.bins(columns[axis.feature]) for axis in self._axes]

    def plot(self, column: str | int, ax: "Axes | None" = None) -> "Axes":
        """Draw a column's cuts over its training data, with each bin's mean target if known.

        Parameters
        ----------
        column : str or int
            A name, or a position.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.learning import cuts_chart, levels_chart

        at = position_of(column, self._schema.names, "plot")
        axis, counts = self._axes[at], self._tallies[at]
        book = axis_codebook(self._schema, axis, counts)
        if isinstance(axis, Intervals) and (bars := self._histograms[at]):
            return draw(cuts_chart(self._schema.features[at], axis.cuts, bars, book, counts), ax)
        return draw(levels_chart(book, counts), ax)
