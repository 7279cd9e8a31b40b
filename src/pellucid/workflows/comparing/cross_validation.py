"""The table of a comparison, its folds, and the loss by which models are judged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from pellucid.algorithms.bins import balanced_starts
from pellucid.algorithms.evidence import observations
from pellucid.algorithms.folds import grouped_folds
from pellucid.data import targets, values
from pellucid.data.copies import Copies
from pellucid.data.frames import as_frame
from pellucid.data.preparation import infer_feature
from pellucid.data.schema import Kind
from pellucid.data.training import Sample, Training
from pellucid.evaluation import metrics
from pellucid.evaluation.outcomes import Outcomes, outcomes_of
from pellucid.evaluation.survival.metrics import partial_deviance
from pellucid.forms.output import Output
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats, Integers, root_mean_square
from pellucid.runtime.errors import DataError, ParameterError, suggestion

CLASS_LOSSES: dict[str, tuple[str, Callable[[Outcomes], Floats]]] = {
    "brier": ("Brier score", metrics.brier_scores),
    "log_loss": ("log loss", metrics.log_losses),
    "error": ("error rate", lambda found: (metrics.chosen_classes(found) != found.y) * 1.0),
}


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions among the table's rows. A row of a table of counts can be on both sides."""

    train: Integers
    train_weight: Floats
    test: Integers
    test_weight: Floats


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The user's rows that have a weight and an exposure: as they came, and encoded."""

    X: Any
    y: Any  # a series, or a table of times and events
    training: Training
    objective: Loss
    loss: str | None
    folds: list[Fold]
    warned: set[str]  # what was said of the whole table, and need not be of each fold

    @property
    def loss_name(self) -> str:
        return self.objective.metric if self.loss is None else CLASS_LOSSES[self.loss][0]

    def rows(self, positions: Integers) -> tuple[Any, Any]:
        return rows_of(self.X, positions), rows_of(self.y, positions)

    @cached_property
    def held_out(self) -> Training:
        """Every fold's test rows, in turn."""
        sample, groups = self.training.sample, self.training.groups
        rows = np.concatenate([fold.test for fold in self.folds])
        weight = np.concatenate([fold.test_weight for fold in self.folds])
        counts = observations(self.training)[rows] * (weight / sample.weight[rows])
        columns = [column[rows] for column in sample.columns]
        held = Sample(columns, sample.y[rows], weight, counts=counts)
        if sample.follow_up:  # a row is compared only with those that the same model scored
            own, sizes = sample.follow_up.take(rows), [len(fold.test) for fold in self.folds]
            stratum = own.stratum * len(sizes) + np.repeat(np.arange(len(sizes)), sizes)
            held = replace(held, follow_up=replace(own, stratum=stratum))
        return replace(self.training, sample=held, groups=None if groups is None else groups[rows])

    def outcomes(self, expected: Floats) -> Outcomes:
        output = Output(self.objective, self.training.target, self.training.classes)
        return outcomes_of(output, self.held_out, expected)

    def judged(self, found: Outcomes) -> tuple[float, Floats]:
        """The metric, and each row's or group's influence, whose norm is its standard error."""
        if self.loss is not None:
            return self._mean(CLASS_LOSSES[self.loss][1](found), found.weight)
        if found.follow_up:
            deviance = partial_deviance(found)
            return deviance.value, self._mean(deviance.influence(found), found.weight)[1]
        objective, unit = self.objective, 1.0
        if objective.link.has_units and objective.is_scale_free:  # so that no square vanishes
            unit = np.abs(found.y - found.scores[:, 0]).max() or 1.0
        losses = objective.losses(found.y / unit, found.scores / unit)
        mean, influence = self._mean(losses, found.weight)
        metric = unit * float(objective.as_metric(mean))
        # The delta method: the metric is a multiple of the mean loss, or of its root.
        power = 0.5 if objective.is_quadratic else 1.0
        return metric, influence / (mean or 1.0) * power * metric

    def _mean(self, losses: Floats, weight: Floats) -> tuple[float, Floats]:
        share, groups = weight / weight.sum(), self.held_out.groups
        mean = float(share @ losses)
        influence = share * (losses - mean)
        if groups is None:
            return mean, influence / np.sqrt(observations(self.held_out))
        return mean, np.bincount(groups, influence).astype(float)


def standard_error(influence: Floats) -> float:
    return root_mean_square(influence, np.ones(len(influence))) * len(influence) ** 0.5


def indexable(X: Any) -> Any:
    """The table itself, or as a frame if it is a dict or a list of records."""
    if not (isinstance(X, Mapping | list) and (frame := as_frame(X)).named):
        return X
    return pd.DataFrame({name: frame.column(at) for at, name in enumerate(frame.names)})


def rows_of(X: Any, positions: Integers) -> Any:
    """Of an `indexable` table, in its own library."""
    if isinstance(X, pd.DataFrame | pd.Series | pa.Table | pa.RecordBatch):
        return X.take(positions)
    if isinstance(X, list | tuple):
        return [X[at] for at in positions]
    other = nw.from_native(X, pass_through=True)
    if isinstance(other, nw.DataFrame):
        return other[positions].to_native()
    return np.asanyarray(X)[positions]


def class_loss(loss: Any, classify: bool) -> str | None:
    if not classify:
        if loss is not None:
            raise ParameterError("A quantity is judged by its objective, so it takes no loss.")
        return None
    if loss is not None and str(loss) not in CLASS_LOSSES:
        raise ParameterError(f"Unknown loss {loss!r}. {suggestion(loss, CLASS_LOSSES)}")
    return loss or "brier"


def random_folds(
    training: Training, copies: Copies, count: int, rng: np.random.Generator
) -> list[Fold]:
    """Groups and copies stay whole, and the counts of a tabulation go to folds one by one."""
    weight = training.sample.weight
    if (own := copies.observations).sum() > len(weight):
        shares = rng.multinomial(own.astype(np.int64), [1 / count] * count).T / own
    else:
        units = copies.observation_of_row()[0]
        if training.groups is not None:  # a copy goes with the group of its first
            units = pd.factorize(training.groups[np.unique(units, return_index=True)[1]])[0][units]
        if (size := units.max() + 1) < count:
            raise DataError(
                f"{count} folds need as many distinct rows, or groups; there are {size}."
            )
        shares = grouped_folds(training.sample.y, units, count, rng) == np.arange(count)[:, None]
    sides = [(np.flatnonzero(share < 1), np.flatnonzero(share), share * weight) for share in shares]
    return [Fold(a, (weight - held)[a], b, held[b]) for a, b, held in sides if len(b)]


def time_folds(training: Training, time: pd.Series, count: int) -> list[Fold]:
    """Each fold tests one period, and trains on all before it. Equal times stay together."""
    targets.refuse_gaps(time, "time")
    feature, moments = infer_feature("time", time, values.stored_kind(time, "time"))
    if feature.kind in (Kind.CATEGORICAL, Kind.BOOLEAN):
        raise DataError("time must be dates, numbers or ordered levels, not text.")
    _, place, sizes = np.unique(moments, return_inverse=True, return_counts=True)
    period = balanced_starts(sizes, count + 1).searchsorted(place, "right")
    if not period.any():
        raise DataError("time has only one value, so no rows come before others.")
    weight = training.sample.weight
    sides = [(period < at, period == at) for at in range(1, period.max() + 1)]
    if training.classes is not None:  # nothing can be fitted before a second class has come
        sides = [(before, now) for before, now in sides if np.ptp(training.sample.y[before])]
    if not sides:
        raise DataError("Only the last period has a second class, so none can be tested.")
    return [Fold(np.flatnonzero(a), weight[a], np.flatnonzero(b), weight[b]) for a, b in sides]
