"""Reads what a model is compared against: a model, an estimator, or predictions themselves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.frames import as_frame, as_series
from pellucid.data.options import is_list, position_of
from pellucid.data.schema import level_text
from pellucid.data.values import numbers
from pellucid.evaluation.outcomes import Outcomes
from pellucid.evaluation.survival.horizon import first_entry, risks_by
from pellucid.forms.fitted import Fitted
from pellucid.forms.output import Output
from pellucid.inspection.survival import survival_schema
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError, ParameterError, listing
from pellucid.scoring import input_columns

_CLEAR = 3  # standard errors, beyond which a sign is no chance
_ROUNDING = 1e-3  # by which a row's probabilities may miss a sum of one


@dataclass(frozen=True, eq=False)
class Current:
    """What is in use today says of each row of a table."""

    name: str
    values: Floats  # (rows, the new model's outputs)
    threshold: float | None = None  # its own, on the probability of the new model's positive class
    points: Floats | None = None  # a scorecard's totals
    is_bare: bool = False  # whether they are mere numbers, which may be scores on any scale
    has_exposure: bool = False  # whether they are known to include one
    risks: Callable[[float, Floats], Floats] | None = None  # from a start to each of some times
    is_stratified_alike: bool = True


@dataclass(frozen=True, eq=False)
class Baseline:
    """The same on the rows that count, beside their targets."""

    name: str  # with how the numbers were read, where there was a choice
    outcomes: Outcomes
    scores: Floats  # on its own scale
    only_ranks: bool = False
    only_risks: bool = False


def read_current(new: Fitted, against: Any, X: Any) -> Current | None:
    """`X` is as the user gave it."""
    output = new.output
    if against is None or isinstance(against, Current):
        return against
    if isinstance(own := getattr(getattr(against, "model_", against), "_fitted", None), Fitted):
        return _of_model(new, own, X)
    frame = as_frame(X)
    if not is_list(against) and hasattr(against, "predict"):
        return _of_estimator(output, against, X)
    if isinstance(against, str):
        column = numbers(frame.column(position_of(against, frame.names, "against")), against)
        return Current(f"the column {against!r}", column[:, None], is_bare=True)
    if not is_list(against) and not hasattr(against, "shape"):
        raise ParameterError(
            "against takes a Model, a fitted estimator, a column's name, or a prediction for each "
            f"row; not a {type(against).__name__}."
        )
    name = "the given predictions"
    if np.ndim(against) < 2 or np.shape(against)[1] == 1:
        column = numbers(as_series(against, "against", frame.rows), "against")
        return Current(name, column[:, None], is_bare=True)
    if (table := as_frame(against)).rows != frame.rows:
        raise DataError(f"against has {table.rows:,} rows, but X has {frame.rows:,}.")
    values = np.column_stack([numbers(table.column(at), one) for at, one in enumerate(table.names)])
    if output.classes is None:
        return Current(name, values)
    in_order = list(map(level_text, output.classes[output.public_order].tolist()))
    is_labelled = set(table.names) == set(in_order) or len(table.names) != len(in_order)
    return Current(name, _by_class(output, table.names if is_labelled else in_order, values))


def _of_model(new: Fitted, old: Fitted, X: Any) -> Current:
    output, own, name = new.output, old.output, f"the current {old.record.learner}"
    _check_task(output, own.classes is not None)
    if own.loss.quantiles != output.loss.quantiles:
        raise ParameterError("against does not predict the same quantiles as this model.")
    if bool(own.hazard) != bool(output.hazard):
        raise ParameterError("Only one of the two models is of the time to an event.")
    scores = old.form.scores(input_columns(old, X))
    if own.hazard:

        def risks(start: float, times: Floats) -> Floats:
            return risks_by(old, input_columns(old, X, needed=survival_schema(old)), start, times)

        is_alike = _strata_name(old) == _strata_name(new)
        return Current(name, own.mean(scores), risks=risks, is_stratified_alike=is_alike)
    if own.classes is None:
        return Current(name, own.mean(scores), has_exposure=old.schema.exposure is not None)
    values = _by_class(output, own.classes.tolist(), own.probabilities(scores))
    is_alike = level_text(own.positive_class) == level_text(output.positive_class)
    threshold = own.threshold if is_alike else float(np.nextafter(1 - own.threshold, 0))
    return Current(name, values, threshold, None if own.points is None else scores[:, 0])


def _strata_name(fitted: Fitted) -> str | None:
    return None if (at := fitted.schema.strata) is None else fitted.schema.names[at]


def _of_estimator(output: Output, estimator: Any, X: Any) -> Current:
    name = f"the current {type(estimator).__name__}"
    names = list(getattr(estimator, "feature_names_in_", ()))
    if names and isinstance(X, pd.DataFrame) and set(names) <= set(X.columns):
        X = X[names]  # scikit-learn refuses the columns that only the new model needs
    if hasattr(estimator, "predict_proba"):
        _check_task(output, True)
        chances = np.asarray(estimator.predict_proba(X), float)
        return Current(name, _by_class(output, np.asarray(estimator.classes_).tolist(), chances))
    if hasattr(estimator, "classes_"):
        raise ParameterError(f"against gives no probabilities. Pass the scores of {name} instead.")
    predicted = np.asarray(estimator.predict(X), float)
    _check_task(output, False)
    return Current(name, predicted.reshape(len(predicted), -1))


def _check_task(output: Output, has_classes: bool) -> None:
    if has_classes != (output.classes is not None):
        raise ParameterError(
            "One model predicts classes and the other a quantity. If their numbers can be "
            "compared all the same, pass the current predictions as against."
        )


def _by_class(output: Output, labels: list[Any], chances: Floats) -> Floats:
    """The probabilities of the new model's scored classes, from a column for each label."""
    assert output.classes is not None
    theirs, ours = list(map(level_text, labels)), list(map(level_text, output.classes.tolist()))
    if sorted(theirs) != sorted(ours):
        raise ParameterError(f"against has the classes {listing(theirs)}, not {listing(ours)}.")
    if (chances < 0).any() or (np.abs(chances.sum(axis=1) - 1) > _ROUNDING).any():
        raise DataError("against has several numbers for each row that are not probabilities.")
    return chances[:, [theirs.index(one) for one in ours[len(ours) == 2 :]]]


def baseline(current: Current, new: Outcomes, kept: Array) -> Baseline:
    """`kept` marks the rows of the table that are in the `new` outcomes."""
    if (width := current.values.shape[1]) != new.outputs:
        raise DataError(
            f"against needs as many predictions a row as the model has: {new.outputs}, not {width}."
        )
    if len(gaps := np.flatnonzero(kept & ~np.isfinite(current.values).all(axis=1))):
        raise DataError(
            f"against has no finite prediction for {len(gaps):,} of the rows, first in data row "
            f"{gaps[0] + 1:,}. Leave those rows out."
        )
    name, values, output = current.name, current.values[kept], new.output
    scores = values[:, 0] if current.points is None else current.points[kept]
    if new.follow_up:
        return _of_times(current, new, kept)
    if output.positive_class is not None and current.is_bare:
        return _of_bare_scores(name, scores, new)
    if output.link.multiplies and values.min() < 0:
        raise DataError(f"The {output.loss.metric} is not defined for against's {values.min():g}.")
    if not current.has_exposure and (new.exposure != 1).any():
        is_rate = _is_per_unit(scores, new)
        name += ", read as per unit of exposure" if is_rate else ", read as including the exposure"
        values = values * new.exposure[:, None] if is_rate else values
    if current.threshold is not None:
        output = replace(output, threshold=current.threshold)
    return Baseline(name, replace(new, output=output, expected=values), scores)


def _of_times(current: Current, new: Outcomes, kept: Array) -> Baseline:
    """Only a model of ours is known to give hazard ratios, and those only within its strata."""
    assert new.follow_up is not None
    name, scores = current.name, current.values[kept, 0]
    if current.risks is None:
        ranked, agreement = _as_ranks(scores, new)
        name += f", read as scores that {'fall' if agreement < 0 else 'rise'} with the hazard"
        return Baseline(name, ranked, scores, only_ranks=True)
    outcomes = replace(new, expected=scores[:, None])
    if new.times is not None and new.risks is not None:
        risks = current.risks(first_entry(new.follow_up), new.times)[kept]
        outcomes = replace(outcomes, risks=np.where(np.isnan(new.risks), np.nan, risks))
    if current.is_stratified_alike:
        return Baseline(name, outcomes, scores)
    return Baseline(
        f"{name}, by its risks, as its strata differ", outcomes, scores, only_risks=True
    )


def _of_bare_scores(name: str, scores: Floats, new: Outcomes) -> Baseline:
    """Probabilities, or points on any scale. The new model, not the target, tells their sense."""
    ranked, agreement = _as_ranks(scores, new)
    label = level_text(new.output.positive_class)
    if scores.min() < 0 or scores.max() > 1 or not (scores % 1).any():
        name += f", read as scores that speak {'against' if agreement < 0 else 'for'} {label!r}"
        return Baseline(name, ranked, scores, only_ranks=True)
    if agreement < -_CLEAR / np.sqrt(len(scores)):
        raise DataError(
            f"against must hold probabilities of {label!r}, but its numbers fall as the model's "
            "rise. If they are those of the other class, pass one minus them."
        )
    return Baseline(name, replace(new, expected=scores[:, None]), scores)


def _as_ranks(scores: Floats, new: Outcomes) -> tuple[Outcomes, float]:
    """Turned so as to rise with the new model's; and their correlation with those before that."""
    ranks = pd.Series(scores).rank().to_numpy() / (len(scores) + 1)
    agreement = _correlation(ranks, new.ranks[0][1])
    return replace(new, expected=(1 - ranks if agreement < 0 else ranks)[:, None]), agreement


def _is_per_unit(values: Floats, new: Outcomes) -> bool:
    """A tariff's premium is often for a full year, and then does not grow with the exposure.

    Over the new rate, it goes as the exposure to the power of 0, and else of 1.
    """
    known = (values > 0) & (new.rates[:, 0] > 0)
    exposure = np.log(new.exposure[known])
    left = np.log(values[known]) - np.log(new.rates[known, 0]) - exposure / 2
    return bool(_correlation(left, exposure) * np.sqrt(known.sum()) < -_CLEAR)


def _correlation(first: Array, second: Array) -> float:
    """Zero if either is constant."""
    if len(first) < 2 or min(np.ptp(first), np.ptp(second)) < 1e-9:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])
