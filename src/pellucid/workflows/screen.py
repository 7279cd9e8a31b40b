"""`screen`: a line for each column before any fit, and what a fit can take from it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pellucid.algorithms.evidence import observations
from pellucid.algorithms.univariate.information import (
    DIRECTIONS,
    BinSums,
    Signal,
    mean_over,
    signals,
)
from pellucid.algorithms.univariate.profile import KEEP, ColumnProfile, profiles, with_codes
from pellucid.data import options
from pellucid.data.description import described
from pellucid.data.frames import as_frame, as_series
from pellucid.data.preparation import Declarations, prepare
from pellucid.data.schema import Kind, Schema
from pellucid.data.screening import leak_columns, screened
from pellucid.data.survival import has_two_columns
from pellucid.data.targets import looks_like_classes
from pellucid.data.training import Training
from pellucid.render.text.layout import counted, head_text, percent, visible
from pellucid.runtime import checks
from pellucid.runtime.arrays import Array
from pellucid.runtime.errors import DataError, ParameterError, noting, suggestion
from pellucid.runtime.parts import Parts
from pellucid.wording.conditions import brief_labels, quoted, value_text
from pellucid.wording.notebook import html_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BINS = 100
_PRINTED_COLUMNS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Screening:
    """What each column holds, and what it tells of the target on its own.

    Attributes
    ----------
    columns : DataFrame
        Each ``column``, from the most informative: its ``kind``, the share of ``gaps``, its
        distinct ``values``, its likely ``codes``, its ``information`` net of noise, the textbook's
        ``raw_information``, the target's ``trend`` along it, and a ``verdict``: "keep", "id",
        "leak", "constant", "no signal" or "duplicate". The last has the column that it is a
        ``duplicate_of``, and the size of their rank ``correlation``.
    bins : DataFrame
        Each ``bin`` of each ``column``: its ``rows``, its ``share`` of the weight or exposure, the
        ``mean`` target, and its part of the ``raw_information``. Classes and rates have the
        weight of evidence ``woe``, which is above zero where events are rarer. Over two classes
        have a line for each ``class``.
    keep : list
        The columns whose verdict is "keep", and any exposure, in the table's order.
    special_values : dict
        Their likely and declared codes, as an estimator takes them.
    monotone_constraints : dict
        Likewise, 1 or -1 for those whose trend is "rising" or "falling".
    positive_class : label or None
        Of two classes, the event. A fit with these constraints must have the same.
    """

    columns: pd.DataFrame
    bins: pd.DataFrame
    keep: list[Any]
    special_values: dict[str, list[Any]]
    monotone_constraints: dict[str, int]
    positive_class: Any
    _rows: int = 0
    _measure: str = ""

    def table(self, column: str) -> pd.DataFrame:
        """The lines of `bins` for one `column`: its weight-of-evidence table."""
        names = self.columns["column"].tolist()
        if str(column) not in names:
            raise ParameterError(f"{column!r} was not screened. {suggestion(column, names)}")
        own = self.bins[self.bins["column"] == str(column)]
        return own.drop(columns="column").reset_index(drop=True)

    def plot(self, column: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw a column's weights of evidence or, for a quantity or a rate, its bins' means.

        Parameters
        ----------
        column : str, optional
            Without one, the columns' information is drawn.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.screening import evidence_chart, information_chart

        if column is None:
            return draw(information_chart(self.columns, self._measure), ax)
        return draw(evidence_chart(str(column), self.table(column), self.positive_class), ax)

    @property
    def _words(self) -> list[str]:
        kept, count = (self.columns["verdict"] == KEEP).sum(), len(self.columns)
        whose = self.positive_class
        return [
            f"Screening of {counted(count, 'column')} on {counted(self._rows, 'row')}"
            + ("" if whose is None else f", for the class {quoted(whose)}"),
            f"{kept:,} to keep. Information is the {self._measure}, net of noise.",
        ]

    @property
    def _shown(self) -> pd.DataFrame:
        own = self.columns
        verdict = own["verdict"].mask(
            own["duplicate_of"].notna(), "like " + own["duplicate_of"].astype(str)
        )
        gaps = own["gaps"].map(percent).where(own["gaps"] > 0, "")
        shown = own.assign(gaps=gaps, information=own["information"].round(4), verdict=verdict)
        return shown.drop(columns=["raw_information", "duplicate_of", "correlation"])

    def __repr__(self) -> str:
        lines = [*self._words, "", *head_text(self._shown, _PRINTED_COLUMNS, "columns")]
        return "\n".join(map(visible, lines))

    def _repr_html_(self) -> str:
        return html_view(self._words, self._shown)


def screen(
    X: Any,
    y: Any,
    *,
    task: Literal["classification", "regression"] | None = None,
    positive_class: Any = None,
    exposure: Any = None,
    max_bins: int = 10,
    feature_types: Any = None,
    special_values: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Screening:
    """Look at each column alone, for gaps, codes, information, trend, duplicates, leaks and ids.

    Parameters
    ----------
    X, y : table and array-like
    task : {"classification", "regression"}, optional
        By default, text, booleans and two numbers are classes, unless there is an exposure.
    positive_class : label, optional
        Of two classes, the event. By default the later.
    exposure : str, optional
        The column of `X` that counts or amounts are per unit of.
    max_bins : int, default 10
        The most intervals, of about equal weight, for a number or a date.
    feature_types, special_values : optional
        As for an estimator. Cuts that you list are the bins.
    sample_weight, groups : array-like, optional
        As in a fit. A column that only tells the groups apart has no information.

    Notes
    -----
    For classes and rates, a column's information is its information value. By custom, under 0.02 is
    of no use and over 0.3 is strong. For a quantity it is the share of the variance explained.

    A "duplicate" has a rank correlation of at least 0.95 in size with a more informative column.
    About one column of noise in twenty is kept. A trend is "flat", "rising", "falling", "peak",
    "valley" or "mixed". Codes are looked for only at the ends of a column, so declare any others.

    To screen for the time to an event, give the event as `y` and the time as the `exposure`.
    """
    checks.whole_number("max_bins", max_bins, 2, _MOST_BINS)
    frame = as_frame(X)
    classify = _classifies(task, y, frame.rows, positive_class, exposure)
    declared = Declarations(
        classify, feature_types, special_values, exposure=exposure, positive_class=positive_class
    )
    given = prepare(X, y, sample_weight, groups, None, declared)
    if not given.predictors:
        raise DataError("The table has no column to screen, apart from the exposure.")
    with noting():  # the verdicts say what these warnings would
        training, _ = screened(given)
    outputs, names = signals(training), given.schema.names
    found = profiles(training, outputs, max_bins, leak_columns(training))
    bins, raw = _bins(with_codes(training, found), outputs, found)
    kept = [at for at in sorted(found) if found[at].verdict == KEEP]
    labels = list(X.columns) if isinstance(X, pd.DataFrame) else names  # which may be numbers
    is_binary = training.classes is not None and len(outputs) == 1
    return Screening(
        pd.DataFrame([_line(given, at, one, raw[at]) for at, one in found.items()]),
        bins,
        [labels[at] for at in range(len(names)) if at not in found or found[at].verdict == KEEP],
        _special_values(given.schema, special_values, {at: found[at] for at in kept}),
        {names[at]: way for at in kept if (way := DIRECTIONS.get(found[at].trend or ""))},
        training.classes.tolist()[1] if training.classes is not None and is_binary else None,
        round(observations(training).sum()),
        "share of variance explained" if outputs[0].link.has_units else "information value",
    )


def _classifies(task: Any, y: Any, rows: int, positive_class: Any, exposure: Any) -> bool:
    if has_two_columns(y):
        raise DataError(
            "screen takes one column as y. For the time to an event, screen its rate: keep the "
            "time in X, and use screen(X, event, exposure='time')."
        )
    if y is None:
        raise DataError("screen needs the target y.")
    if task is not None:
        classify = checks.choice("task", task, ("classification", "regression")) != "regression"
    else:
        has_labels = exposure is None and looks_like_classes(as_series(y, "y", rows))
        classify = has_labels or positive_class is not None
    if (exposure if classify else positive_class) is not None:
        raise ParameterError("An exposure is for a quantity, and a positive_class for classes.")
    return classify


def _special_values(
    schema: Schema, option: Any, kept: dict[int, ColumnProfile]
) -> dict[str, list[Any]]:
    """Only numbers are searched. Other columns' declared values pass as they were given."""
    declared, found = options.special_values(option, list(schema.features)), {}
    for at, one in kept.items():
        feature, own = schema.features[at], declared[at]
        if feature.kind is Kind.NUMERIC and one.codes:
            found[feature.name] = [int(code) if code.is_integer() else code for code in one.codes]
        elif own is not None:
            found[feature.name] = list(own) if options.is_list(own) else [own]
    return found


def _line(given: Training, at: int, found: ColumnProfile, raw: float) -> dict[str, Any]:
    feature, column = given.schema.features[at], given.sample.columns[at]
    is_gap = column == feature.missing_code if feature.kind.has_levels else np.isnan(column)
    other = found.duplicate_of
    return {
        "column": feature.name,
        "kind": feature.kind.value,
        "gaps": np.average(is_gap, weights=given.sample.sample_weight),
        "values": len(np.unique(column[~is_gap])),
        "codes": ", ".join(value_text(feature, code) for code in found.codes),
        "information": found.information,
        "raw_information": raw,
        "trend": found.trend,
        "verdict": found.verdict,
        "duplicate_of": None if other is None else given.schema.features[other].name,
        "correlation": found.correlation,
    }


def _bins(
    training: Training, outputs: list[Signal], found: dict[int, ColumnProfile]
) -> tuple[pd.DataFrame, dict[int, float]]:
    """The frame, and each column's raw information."""
    schema, parts, raw = _described(training), defaultdict(list), dict.fromkeys(found, 0.0)
    for at in found:
        by_output = _column_bins(training, schema, outputs, found[at])
        for share, lines in zip(mean_over(outputs), by_output, strict=True):
            lines["raw_information"] *= share
            raw[at] += lines["raw_information"].sum()
            for name, values in lines.items():
                parts[name].append(values)
    frame = pd.DataFrame({name: np.concatenate(values) for name, values in parts.items()})
    ids = [schema.features[at].name for at in training.ids]  # which were blanked
    frame.loc[frame["column"].isin(ids), "bin"] = "(any id)"
    return frame, raw


def _described(training: Training) -> Schema:
    """With each number's range, by which its bins are named."""
    ranged = described(training, Parts(training)).schema.features
    pairs = zip(training.schema.features, ranged, strict=True)
    return Schema(tuple(given if given.kind.has_levels else one for given, one in pairs))


def _column_bins(
    training: Training, schema: Schema, outputs: list[Signal], found: ColumnProfile
) -> Iterator[dict[str, Array]]:
    """For each output, the lines of the bins that have rows."""
    axis, sample = found.axis, training.sample
    codes = axis.bins(sample.columns[axis.feature]).astype(np.intp)
    rows = np.bincount(codes, sample.counts)
    met = np.flatnonzero(rows)
    labels = np.array(brief_labels(schema, axis), object)[met]
    for number, signal in enumerate(outputs):
        sums = BinSums(*(one[met] for one in signal.sums(codes)))
        scores, told = signal.textbook(sums)
        lines = {"column": np.full(len(met), schema.features[axis.feature].name, object)}
        if len(outputs) > 1 and training.classes is not None:
            lines["class"] = training.classes[[number] * len(met)]
        means = sums.events / sums.mass
        if training.classes is None:  # whose signal was rescaled
            totals = np.bincount(codes, sample.weight / sample.weight.mean() * sample.y)
            means = totals[met] / sums.mass
        lines |= {"bin": labels, "rows": rows[met].round().astype(np.int64)}
        lines |= {"share": sums.mass / sums.mass.sum(), "mean": means}
        if not signal.link.has_units:
            lines["woe"] = -scores
        yield lines | {"raw_information": told}
