"""Looks inside any model: partial dependence, accumulated local effects and the H statistic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from pellucid.data.encoding import column_positions
from pellucid.data.frames import Frame, as_frame, as_series
from pellucid.data.options import is_list, position_of
from pellucid.data.targets import sample_weights
from pellucid.data.values import numbers
from pellucid.dependence.foreign import ForeignSubject
from pellucid.dependence.own import OwnSubject, affordable_rows
from pellucid.dependence.statistics import (
    Accumulated,
    ColumnGrid,
    Interaction,
    Interactions,
    OutputScale,
    accumulate,
    grid_of,
    grid_rows,
    tidy,
    warn_of_correlation,
)
from pellucid.dependence.subject import Subject, draw_pool
from pellucid.estimators import parameters
from pellucid.forms.fitted import Fitted
from pellucid.model import Model
from pellucid.render.text.layout import counted, frame_text
from pellucid.runtime import checks
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.limits import MAX_GRID_POINTS, MAX_ICE_VALUES, MAX_PAIRED
from pellucid.runtime.progress import showing
from pellucid.scoring import input_schema
from pellucid.wording.notebook import html_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DEPENDENCE_ROWS, _LOCAL_EFFECT_ROWS, _INTERACTION_ROWS = 2000, 50_000, 300  # drawn by default
_USUAL_POINTS = {1: 50, 2: 20}  # for each column, by the number of columns
_PRINTED_LINES = 10


_MODEL_DOC = """model : Model, fitted estimator or pipeline, or callable
        A callable takes a table like `X`, and returns a number, or a row of numbers, for each row.
    X : pandas, polars or pyarrow table, or array"""

_SHARED_DOC = """scale : {"score", "response"}, default "score"
        The score is what a model's parts add up to, such as log-odds. Of another library's
        classifier it is the decision function, or else the probability.
    toward : label, optional
        The class. By default the positive one of two, or each of more.
        A model of several quantiles needs one of them.
    sample_weight : array-like, optional
    random_state : int, generator or None, default 0
        Of the sample of rows.
    verbose : bool, default True
        Report progress on standard error, once the work has taken two seconds."""


@dataclass(frozen=True, eq=False, repr=False)
class _DependenceResult:
    """How a result was reached: what was predicted, and on which sample of rows."""

    _scale: OutputScale
    rows: int
    available_rows: int
    random_state: Any

    @classmethod
    def _of(cls, subject: Subject, random_state: Any, *own_fields: Any) -> Self:
        scale = OutputScale(subject.scale, subject.labels)
        return cls(scale, subject.pool.size, subject.pool.available, random_state, *own_fields)

    @property
    def scale(self) -> str:
        return self._scale.name

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        """A title, and the frames to show."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join([self._heading, *map(repr, self._shown()[1])])

    def _repr_html_(self) -> str:
        return html_view([self._heading], *self._shown()[1])

    @property
    def _heading(self) -> str:
        rows = counted(self.available_rows, "row")
        if self.rows < self.available_rows:
            rows = f"{self.rows:,} of {rows}, drawn with seed {self.random_state}"
        return f"{self._shown()[0]} ({self._scale.text}), over {rows}"


@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence(_DependenceResult):
    """The mean prediction as one or two columns are set to each value of a grid.

    Attributes
    ----------
    average : DataFrame
        ``value`` (for two columns ``first`` and ``second``), any ``class``, and ``average``.
    ice : DataFrame or None
        ``row`` (its position in `X`), ``value``, any ``class``, ``prediction``, and ``centred``,
        which is that less the row's prediction at the first value.
    features : list of str
    scale : str
        What was predicted, in words.
    rows, available_rows : int
        The rows that were averaged over, and those that they were drawn from.
    random_state : int, generator or None
        The seed of that draw.
    """

    _grids: list[ColumnGrid]
    _average: Floats  # (points, outputs)
    _curves: Floats | None  # (rows, points, outputs)
    _positions: Integers

    @property
    def features(self) -> list[str]:
        return [grid.name for grid in self._grids]

    @property
    def average(self) -> pd.DataFrame:
        places = np.indices([len(grid.values) for grid in self._grids])
        names = ["value"] if len(self._grids) == 1 else ["first", "second"]
        values = (one.values.take(at.ravel()) for one, at in zip(self._grids, places, strict=True))
        return tidy(
            self._scale.labels, dict(zip(names, values, strict=True)), {"average": self._average}
        )

    @property
    def ice(self) -> pd.DataFrame | None:
        if (curves := self._curves) is None:
            return None
        row, point = np.indices(curves.shape[:2]).reshape(2, -1)
        keys = {"row": pd.Series(self._positions[row]), "value": self._grids[0].values.take(point)}
        return tidy(
            self._scale.labels, keys, {"prediction": curves, "centred": curves - curves[:, :1]}
        )

    def plot(self, *, centred: bool = False, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve, over up to 100 ICE curves, or for two columns a heat map.

        Parameters
        ----------
        centred : bool, default False
            Start every curve from zero.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.dependence import dependence_chart
        from pellucid.render.charts.figure import draw

        return draw(
            dependence_chart(self._grids, self._scale, self._average, self._curves, centred), ax
        )

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return f"Partial dependence on {' and '.join(map(repr, self.features))}", [self.average]


def partial_dependence(
    model: Any,
    X: Any,
    features: Any,
    ice: bool = False,
    *,
    grid: Any = None,
    max_rows: int | Literal["auto"] | None = "auto",
    scale: Literal["score", "response"] = "score",
    toward: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    verbose: bool = True,
) -> PartialDependence:
    arguments = _Arguments(model, X, max_rows, scale, toward, sample_weight, random_state)
    subject = arguments.subject(_DEPENDENCE_ROWS, only_averages=not checks.flag("ice", ice))
    chosen = _positions(subject, features)
    if len(chosen) > 2 - ice:
        allowed = "one column with ice=True" if ice else "one column or a pair"
        raise ParameterError(f"features takes {allowed}. Make a call for each.")
    axes = _grid_rows(subject, chosen, grid)
    mesh = (one.ravel() for one in np.meshgrid(*axes, indexing="ij"))
    points = dict(zip(chosen, mesh, strict=True))
    if ice and (size := subject.pool.size * len(axes[0]) * len(subject.labels)) > MAX_ICE_VALUES:
        raise ParameterError(
            f"The ICE curves would hold {size:,} values; the limit is {MAX_ICE_VALUES:,}. Lower "
            "max_rows or grid."
        )
    subject.check_cost(subject.cost(points), "max_rows or grid")
    warn_of_correlation(subject, chosen)
    with showing(verbose):
        curves = subject.curves(points) if ice else None
        share = subject.pool.share
        average = subject.averages(points) if curves is None else np.tensordot(share, curves, 1)
    grids = [grid_of(subject, at, rows) for at, rows in zip(chosen, axes, strict=True)]
    drawn = subject.pool.positions[: subject.pool.size]
    return PartialDependence._of(subject, random_state, grids, average, curves, drawn)


partial_dependence.__doc__ = f"""The mean prediction as one column, or a pair, is set to each value.

    Parameters
    ----------
    {_MODEL_DOC}
    features : str or (str, str)
        Names, or positions.
    ice : bool, default False
        Also keep each row's own curve.
    grid : int, list or dict, optional
        The most values in a column: by default 50, or 20 for each of a pair, and up to 1,000. They
        are quantiles or the commonest levels. You may give the values themselves, or a dict by
        column name.
    max_rows : int, "auto" or None, default "auto"
        Draw this many rows. "auto" takes all where a model's form gives the exact answer without
        predicting, and else 2,000. None takes all.
    {_SHARED_DOC}

    Returns
    -------
    PartialDependence
    """


def _grid_rows(subject: Subject, chosen: list[int], grid: Any) -> list[Integers]:
    by_column = dict.fromkeys(chosen, grid)
    if isinstance(grid, Mapping):
        by_column = dict(zip(_positions(subject, list(grid)), grid.values(), strict=True))
    if by_column.keys() - set(chosen) or (is_list(grid) and len(chosen) > 1):
        raise ParameterError("For a pair, give values as a dict by the names of its two columns.")
    usual = _USUAL_POINTS[len(chosen)]
    return [_column_grid(subject, at, by_column.get(at), usual) for at in chosen]


def _column_grid(subject: Subject, at: int, wanted: Any, usual: int) -> Integers:
    values = list(wanted) if is_list(wanted) else None
    size = usual if wanted is None else wanted if values is None else len(values)
    size = checks.whole_number("The size of a grid", size, 1, MAX_GRID_POINTS)
    if values is None:
        return grid_rows(subject.column(at), subject.pool.weight, size)
    return subject.add_values(at, values)


@dataclass(frozen=True, eq=False, repr=False)
class LocalEffects(_DependenceResult):
    """A column's effect, added up from small moves that keep each row realistic.

    Attributes
    ----------
    effects : DataFrame
        ``value``, ``rows`` (of that level, or since the value before), any ``class``, and
        ``effect``, which averages zero.
    feature : str
    scale : str
        What was predicted, in words.
    rows, available_rows : int
        The rows that were averaged over, and those that they were drawn from.
    random_state : int, generator or None
        The seed of that draw.
    """

    _grid: ColumnGrid
    _found: Accumulated

    @property
    def feature(self) -> str:
        return self._grid.name

    @property
    def effects(self) -> pd.DataFrame:
        keys = {"value": self._grid.values, "rows": pd.Series(self._found.rows)}
        return tidy(self._scale.labels, keys, {"effect": self._found.effects})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the effect at each value.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.dependence import local_effects_chart
        from pellucid.render.charts.figure import draw

        return draw(local_effects_chart(self._grid, self._scale, self._found.effects), ax)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        left_out = self.rows - int(self._found.rows.sum())
        rest = f", without {left_out:,} rows of gaps, codes or rare levels" * bool(left_out)
        return f"Accumulated local effects of {self.feature!r}{rest}", [self.effects]


def accumulated_local_effects(
    model: Any,
    X: Any,
    feature: Any,
    *,
    grid: int = 41,
    max_rows: int | Literal["auto"] | None = "auto",
    scale: Literal["score", "response"] = "score",
    toward: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    verbose: bool = True,
) -> LocalEffects:
    arguments = _Arguments(model, X, max_rows, scale, toward, sample_weight, random_state)
    subject = arguments.subject(_LOCAL_EFFECT_ROWS, only_averages=False)
    at, *more = _positions(subject, feature)
    if more:
        raise ParameterError("Accumulated local effects take one column. Make a call for each.")
    with showing(verbose):
        found = accumulate(subject, at, checks.whole_number("grid", grid, 2, MAX_GRID_POINTS))
    return LocalEffects._of(subject, random_state, grid_of(subject, at, found.edges), found)


accumulated_local_effects.__doc__ = f"""A column's effect, found without unreal rows.

    Rows with a gap or a special value in the column have no neighbours, and are left out. Unordered
    levels are put in the order of their rows' mean predictions. The method is Apley and Zhu's.

    Parameters
    ----------
    {_MODEL_DOC}
    feature : str
        A name, or a position.
    grid : int, default 41
        The most quantiles, or levels.
    max_rows : int, "auto" or None, default "auto"
        Draw this many rows. "auto" is 50,000, and None takes all.
    {_SHARED_DOC}

    Returns
    -------
    LocalEffects
    """


@dataclass(frozen=True, eq=False, repr=False)
class HStatistic(_DependenceResult):
    """How strongly columns interact, strongest first by ``rms``.

    ``h2`` is the share of the joint effect's variance that is interaction. It is unstable where
    that effect is weak. ``rms`` is the interaction's own size, in the units of the prediction.

    Attributes
    ----------
    overall : DataFrame
        Each ``feature`` with all other columns: any ``class``, ``h2`` and ``rms``.
    pairwise : DataFrame
        The same for each ``first`` and ``second``.
    scale : str
        What was predicted, in words.
    rows, available_rows : int
        The rows that were averaged over, and those that they were drawn from.
    random_state : int, generator or None
        The seed of that draw.
    """

    overall: pd.DataFrame
    pairwise: pd.DataFrame

    def plot(
        self, kind: Literal["pairwise", "overall"] = "pairwise", *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the strongest pairs, or columns, as bars of ``rms`` marked with ``h2``.

        Parameters
        ----------
        kind : {"pairwise", "overall"}, default "pairwise"
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.dependence import interaction_chart
        from pellucid.render.charts.figure import draw

        frames = {"pairwise": self.pairwise, "overall": self.overall}
        return draw(interaction_chart(frames, kind, self._scale), ax)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        frames = self.overall, self.pairwise
        return "Interaction strength", [frame.head(_PRINTED_LINES) for frame in frames]

    def __repr__(self) -> str:
        return self._text(_PRINTED_LINES)

    def _text(self, most: int) -> str:
        lines = [self._heading]
        obvious = ["class"] * (len(self._scale.labels) == 1 and "class" in self.overall)
        for frame in (self.overall, self.pairwise):
            if len(found := frame[frame["rms"] > 0]):
                lines += ["", *frame_text(found.head(most).drop(columns=obvious))]
        return "\n".join(lines if lines[1:] else [*lines, "No column interacts on this scale."])


def h_statistic(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    max_paired: int = 10,
    max_rows: int | Literal["auto"] | None = "auto",
    scale: Literal["score", "response"] = "score",
    toward: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    verbose: bool = True,
) -> HStatistic:
    arguments = _Arguments(model, X, max_rows, scale, toward, sample_weight, random_state)
    subject = arguments.subject(_INTERACTION_ROWS, only_averages=True)
    learned = [at for at in range(len(subject.names)) if at not in subject.given]
    chosen = learned if features is None else _positions(subject, features)
    most_paired = checks.whole_number("max_paired", max_paired, 0, MAX_PAIRED)
    with showing(verbose):
        interactions = Interactions(subject, chosen, most_paired)
        overall = interactions.overall()
        pairwise = interactions.pairwise(overall)
    frames = _ranked(subject, ["feature"], overall), _ranked(subject, ["first", "second"], pairwise)
    return HStatistic._of(subject, random_state, *frames)


h_statistic.__doc__ = f"""Friedman and Popescu's H: how much each column, and each pair, interacts.

    Parameters
    ----------
    {_MODEL_DOC}
    features : list of str, optional
        By default all columns.
    max_paired : int, default 10
        Pairs are made of this many of the features, up to 200: those that interact most overall.
    max_rows : int, "auto" or None, default "auto"
        Draw this many rows. "auto" takes all where a model's form gives the exact answer without
        predicting, and else 300, as predictions grow with its square. None takes all.
    {_SHARED_DOC}

    Returns
    -------
    HStatistic
    """


def _ranked(subject: Subject, titles: list[str], found: list[Interaction]) -> pd.DataFrame:
    keys = {
        title: pd.Series([subject.names[one.features[side]] for one in found], dtype=str)
        for side, title in enumerate(titles)
    }
    figures = {name: np.array([getattr(one, name) for one in found]) for name in ("h2", "rms")}
    frame = tidy(subject.labels, keys, figures)
    size = (frame["rms"] / (frame["rms"].max() or 1.0)).round(12)  # so that ties keep their order
    return frame.loc[size.sort_values(ascending=False, kind="stable").index].reset_index(drop=True)


class _Arguments(NamedTuple):
    """The arguments that all three functions take."""

    model: Any
    X: Any
    max_rows: Any
    scale: Any
    toward: Any
    sample_weight: Any
    random_state: Any

    def subject(self, usual_rows: int, only_averages: bool) -> Subject:
        """The "auto" rows are `usual_rows`, unless a form makes more cheap to average over."""
        on_response = checks.choice("scale", self.scale, ("score", "response")) == "response"
        frame, most = as_frame(self.X), self.max_rows
        own = getattr(self.model, "model_", self.model)
        fitted = own._fitted if isinstance(own, Model) else None
        if isinstance(most, str) and most == "auto":
            most = usual_rows
            if fitted is not None and only_averages:
                most = affordable_rows(fitted, on_response, usual_rows)
        elif most is not None:
            most = checks.whole_number("max_rows, unless 'auto' or None,", most, 1)
        weight = _weights(frame, self.sample_weight, None if on_response else fitted)
        rng = parameters.generator(self.random_state)
        pool = draw_pool((frame.rows, len(frame.names)), weight, most, rng)
        if fitted is not None:
            return OwnSubject(fitted, frame, pool, on_response, self.toward)
        return ForeignSubject(self.model, self.X, frame, pool, on_response, self.toward)


def _weights(frame: Frame, given: Any, scored: Fitted | None) -> Floats | None:
    """A row with no exposure has a score of minus infinity, so it is absent, as in a fit."""
    weight = None
    if given is not None:
        weight = sample_weights(as_series(given, "sample_weight", frame.rows))
    if scored is None or (at := scored.schema.exposure) is None:
        return weight
    column = frame.column(column_positions(input_schema(scored), frame)[at])
    is_exposed = numbers(column, scored.schema.names[at]) != 0
    return weight if is_exposed.all() else is_exposed * (1.0 if weight is None else weight)


def _positions(subject: Subject, features: Any) -> list[int]:
    named = list(features) if is_list(features) else [features]
    found = [position_of(name, subject.names, "features") for name in named]
    if not found or len(set(found)) < len(found):
        raise ParameterError(f"features must name different columns, not {features!r}.")
    return found
