"""Asks any model for its probabilities or predictions, and notes what a student should keep."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data import targets
from pellucid.data.frames import as_frame, as_series
from pellucid.dependence.foreign import classes_of, inner_model, method_of
from pellucid.estimators.base import Estimator
from pellucid.forms.fitted import Fitted, refuse_quantiles
from pellucid.model import Model
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError, ParameterError

_ROUNDING = 1e-3  # by which a row's probabilities may miss a sum of one


@dataclass(frozen=True, eq=False)
class Answers:
    """What a teacher says of a table's rows."""

    teacher: str
    predicted: Floats  # (rows, classes) probabilities, or (rows, 1) for a quantity
    classes: Array | None = None  # of two, the positive class is the second
    threshold: float = 0.5
    fitted: Fitted | None = None  # if the teacher is one of ours, or ends in one
    reads_table: bool = False  # whether that model's columns are the table's own

    @property
    def labels(self) -> Array:
        """The position of each row's predicted class."""
        if self.predicted.shape[1] == 2:
            return (self.predicted[:, 1] > self.threshold).astype(np.intp)
        return self.predicted.argmax(axis=1)

    def speaking_of(self, positive_class: Any) -> "Answers":
        """With this class last, if one is named."""
        if self.classes is None or positive_class is None:
            return self
        classes = targets.positive_last(self.classes, None, positive_class)
        if classes[0] == self.classes[0]:
            return self
        predicted = self.predicted[:, ::-1]
        return replace(self, predicted=predicted, classes=classes, threshold=1 - self.threshold)


def ask(teacher: Any, X: Any, classify: bool | None) -> Answers:
    """`classify` says what the student learns, if there is one. It settles what numbers mean."""
    is_ours = isinstance(teacher, Model | Estimator)
    answers = _of_ours(teacher, X) if is_ours else _of_foreign(teacher, X, classify)
    if classify is False and answers.classes is not None:
        raise ParameterError("The teacher predicts classes, so the student must be a classifier.")
    if classify and answers.classes is None:
        raise ParameterError("The teacher predicts a quantity, so the student must be a regressor.")
    return answers


def _of_ours(teacher: Model | Estimator, X: Any) -> Answers:
    model = teacher if isinstance(teacher, Model) else teacher._model
    output, name = model._fitted.output, model.record.learner
    refuse_quantiles(output, "distill")
    if output.classes is None:
        predicted = _numbers(model.predict(X))[:, None]
    elif output.grades is not None:  # which a student takes as plain classes
        labels = output.grades[output.public_order]
        return Answers(name, model.predict_proba(X), labels, 0.5, model._fitted, True)
    else:
        predicted = model.predict_proba(X)[:, output.public_order.argsort()]
    return Answers(name, predicted, output.classes, output.threshold, model._fitted, True)


def _of_foreign(teacher: Any, X: Any, classify: bool | None) -> Answers:
    owner = getattr(teacher, "__self__", teacher)  # that of a method, such as predict_proba
    name = getattr(owner, "__name__", type(owner).__name__).replace("<lambda>", "a function")
    has_only_labels = hasattr(teacher, "classes_") and not hasattr(teacher, "predict_proba")
    given = (teacher.predict if has_only_labels else method_of(teacher, True)[1])(X)
    answer, rows = np.asarray(given), as_frame(X).rows
    if answer.ndim not in (1, 2) or len(answer) != rows:
        raise ParameterError(
            f"The teacher must give a number, a label or a row of probabilities for each of "
            f"{rows:,} rows, but gave values of shape {answer.shape}."
        )
    if answer.size > rows:
        found = Answers(name, _probabilities(answer), _classes(owner, given, answer.shape[1]))
    else:
        found = _of_one_column(name, as_series(given, "The teacher's", rows), owner, classify)
    if found.classes is not None and len(found.classes) == 2:
        order = found.classes.argsort()
        found = replace(found, predicted=found.predicted[:, order], classes=found.classes[order])
    if not isinstance(model := owner if isinstance(owner, Model) else inner_model(owner), Model):
        return found
    return replace(found.speaking_of(model.positive_class), fitted=model._fitted)


def _classes(owner: Any, given: Any, count: int) -> Array:
    """The model's own, or else the names of a frame's columns, or their positions."""
    labels = classes_of(owner, count)
    if labels is None:
        labels = np.array(list(getattr(given, "columns", range(count))), object)
    known = targets.find_classes(pd.Series(labels), rows=2 * count)
    if len(known) < count:
        raise ParameterError("Two of the teacher's columns of probabilities have the same label.")
    return labels.astype(known.dtype)


def _of_one_column(name: str, answer: pd.Series, owner: Any, classify: bool | None) -> Answers:
    """Labels, a quantity, or for a classifier the probabilities of the second of two classes."""
    targets.refuse_gaps(answer, "The teacher's prediction")
    known = getattr(owner, "classes_", getattr(owner, "classes", None))
    if known is None and answer.dtype.kind in "iuf":
        if not classify:
            return Answers(name, _numbers(answer)[:, None])
        if answer.dtype.kind == "f" and answer.between(0, 1).all():
            chance = _numbers(answer)
            return Answers(name, np.column_stack([1 - chance, chance]), np.arange(2))
        if (answer % 1).any():
            return Answers(name, _numbers(answer)[:, None])
    classes = targets.find_classes(answer if known is None else pd.Series(known), len(answer))
    position = targets.encoded_target(answer, classes)
    return Answers(name, (position[:, None] == np.arange(len(classes))) * 1.0, classes)


def _numbers(answer: Any) -> Floats:
    if (found := np.asarray(answer)).dtype.kind not in "biuf" or not np.isfinite(found).all():
        raise DataError("The teacher's predictions must all be finite numbers.")
    return found.astype(np.float64)


def _probabilities(answer: Array) -> Floats:
    found = _numbers(answer)
    totals = found.sum(axis=1, keepdims=True)
    if found.min() < -_ROUNDING or np.abs(totals - 1).max() > _ROUNDING:
        raise ParameterError(
            "The teacher gave several numbers for each row, but they are not probabilities that "
            "add up to one. Pass a function that gives those, or one quantity."
        )
    return found.clip(0) / found.clip(0).sum(axis=1, keepdims=True)
