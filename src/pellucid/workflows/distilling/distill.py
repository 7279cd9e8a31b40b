"""`distill`: fits a student to a teacher's answers, and measures it on rows that it never saw."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from pellucid.data import options, targets
from pellucid.data.copies import Copies
from pellucid.data.frames import Frame, as_frame
from pellucid.data.preparation import prepare_unlabelled, present_rows
from pellucid.data.screening import id_columns, without_ids
from pellucid.data.training import Training, taken_rows
from pellucid.editing.history import without_dropped_columns
from pellucid.editing.monotone import declared_directions
from pellucid.estimators import parameters
from pellucid.estimators.base import Estimator, Regressor
from pellucid.estimators.compact import CompactClassifier, CompactRegressor
from pellucid.forms.fitted import Fidelity, Fitted
from pellucid.losses.base import Loss
from pellucid.losses.registry import STORED
from pellucid.model import Model
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import DataError, ParameterError, PellucidWarning
from pellucid.runtime.limits import MAX_TARGET
from pellucid.runtime.progress import showing
from pellucid.scoring import input_schema
from pellucid.wording.caveats import risk_caveats
from pellucid.workflows.comparing.cross_validation import Fold, random_folds
from pellucid.workflows.comparing.entrants import with_defaults
from pellucid.workflows.distilling.teacher import Answers, ask

_PARTS = 5  # one of which is held out
_FLAT = 1e-12  # of the predictions' size: a spread that is only rounding


def distill(
    teacher: Any, X: Any, student: Any = None, *, sample_weight: Any = None, groups: Any = None
) -> Model:
    """Fit a readable model to another model's predictions, and record how faithful it is.

    A fifth of the rows is held out, and the model that is returned is the one measured on them.

    Parameters
    ----------
    teacher : Model, fitted estimator or pipeline, or function of a table
        A function gives a quantity, labels, or a column of probabilities for each class. If the
        student is a classifier, it may give the probability of the class 1 against 0.
    X : table
        Rows like those that the model will meet. They need no targets.
    student : unfitted estimator of ours, optional
        By default a compact model. Where it leaves them unset, it takes the exposure, log link,
        column options and `min_samples_bin` of a teacher that is ours.
    sample_weight : array-like, optional
    groups : array-like, optional
        Rows of one group are held out together, and stay together in every internal split.

    Notes
    -----
    The student's counts and intervals describe the teacher's predictions. To judge it against true
    targets, use `Model.evaluate`. Where two columns are correlated, it may use one and its teacher
    the other.

    For another library's model of counts, give the student ``objective="poisson"`` and the
    ``exposure``. That teacher must predict each row's total, and not its rate. A student cannot
    learn grades, negative binomial counts, times to an event or several quantiles.
    """
    if student is not None and not isinstance(student, Estimator):
        raise ParameterError(
            f"student must be an estimator of ours, such as TreeClassifier(), not {student!r}."
        )
    if student is not None and options.is_list(student.get_params().get("quantile")):
        raise ParameterError("A student follows one prediction, so it takes no list of quantiles.")
    frame = as_frame(X)
    answers = ask(teacher, X, None if student is None else is_classifier(student))
    is_timed = student is not None and student._declarations(False).timed
    if is_timed or (answers.fitted and answers.fitted.output.hazard):
        raise ParameterError(
            "A student cannot learn a baseline hazard from predictions. For a small model of the "
            "time to an event, fit CompactRegressor(objective='cox'), or use simplify."
        )
    if student is not None and STORED.get(str(vars(student).get("objective")), Loss).is_estimated:
        raise ParameterError(
            f"A student cannot take objective={student.objective!r}, whose own parameters need "
            "true targets. Fit a compact model with it, or use simplify."
        )
    if student is None:
        student = CompactRegressor() if answers.classes is None else CompactClassifier()
    answers = answers.speaking_of(student.get_params().get("positive_class"))
    frame, places = _teachers_columns(answers, frame)
    student = with_defaults(clone(student), _inherited(answers, student, places))
    rng = parameters.generator(student.random_state)
    whole, rows = _prepared(student, answers, frame, sample_weight, groups)
    fold = _held_out(whole, rng)
    given = _without_unused(_rows_to_learn(whole, fold), answers, places)
    with showing(student.verbose):
        student._fit_in_memory(given, rng, parameters.thread_count(student.n_jobs))
    fitted = student.model_._fitted
    fitted = replace(fitted, output=replace(fitted.output, threshold=answers.threshold))
    exposure = whole.exposure(whole.sample)[fold.test]
    fidelity = _fidelity(fitted, answers, frame, rows[fold.test], fold.test_weight, exposure)
    notes = (*fitted.record.notes, *(risk_caveats(answers.fitted.record) if answers.fitted else ()))
    # The training table had no true targets, so no other table is ever the same.
    record = replace(fitted.record, fidelity=fidelity, fingerprint=None, notes=notes)
    bare = replace(fitted, record=record, noise=None)  # its errors are from the teacher
    return Model(without_dropped_columns(fitted, bare))


def _teachers_columns(answers: Answers, frame: Frame) -> tuple[Frame, dict[int, str]]:
    """Without other columns, such as the true target; and their names by the teacher's places."""
    if answers.fitted is None or not answers.reads_table:
        return frame, {}
    schema = answers.fitted.schema
    if not (schema.named and frame.named):
        frame = replace(frame, names=list(schema.names), named=True) if schema.named else frame
        return frame, dict(enumerate(frame.names))
    kept = [at for at, name in enumerate(frame.names) if name in schema.names]
    names = [frame.names[at] for at in kept]
    places = {at: name for at, name in enumerate(schema.names) if name in names}
    return Frame(names, frame.rows, lambda at: frame.column(kept[at])), places


def _inherited(answers: Answers, student: Estimator, places: dict[int, str]) -> dict[str, Any]:
    """The parameters that a teacher of ours hands down, of those that the student has."""
    if (fitted := answers.fitted) is None or not places:
        return {}
    schema, given, own = fitted.schema, fitted.record.parameters, student.get_params()
    loss = fitted.output.loss
    types = options.declared_types(given.get("feature_types"), schema.names)
    special = options.special_values(given.get("special_values"), list(schema.features))
    sign = fitted.output.sign * (1 if answers.classes is fitted.output.classes else -1)
    directions = {at: sign * way for at, way in declared_directions(fitted).items()}
    used = [at for at in places if at in fitted.form.used_columns]
    least = given.get("min_samples_bin")
    if parameters.has_columns(least):
        sizes = options.by_column(least, "min_samples_bin", schema.names)
        least = {places[at]: sizes[at] for at in used}
    found: dict[str, Any] = {"min_samples_bin": least}
    for name, entries in (
        ("feature_types", dict(enumerate(types))),
        ("special_values", dict(enumerate(special))),
        ("monotone_constraints", directions),
    ):
        found[name] = {places[at]: entries[at] for at in used if entries.get(at) is not None}
    if own.get("search") == "optimal" or loss.cuts:  # it can keep no constraint
        del found["monotone_constraints"]
    if loss.link.multiplies and isinstance(student, Regressor):
        is_known = loss.name in student._objectives and not loss.is_estimated
        found["objective"] = loss.name if is_known else "poisson"
        power = loss.parameters.get("power", 0)  # which only an import has outside this range
        found["tweedie_power"] = power if 1 <= power <= 2 else None
        found["exposure"] = None if schema.exposure is None else places[schema.exposure]
    # On another scale or for the other class, the offset is a column like any other.
    is_plain = own.get("objective") in ("squared_error", "log_loss", loss.name)
    if schema.offset is not None and is_plain and answers.classes is fitted.output.classes:
        found["offset"] = places[schema.offset]
    return {name: value for name, value in found.items() if value and name in own}


def _prepared(
    student: Estimator, answers: Answers, frame: Frame, sample_weight: Any, groups: Any
) -> tuple[Training, Integers]:
    """The rows that have a weight and an exposure, with the teacher's answers; and their places."""
    declared = student._declarations(classify=False)
    training = prepare_unlabelled(frame, sample_weight, groups, declared)
    *_, kept = present_rows(frame, np.zeros(frame.rows), sample_weight, declared.exposure)
    predicted, classes = answers.predicted[kept], answers.classes
    sample = replace(training.sample, predicted=predicted)
    if classes is None:
        targets.check_size(predicted, "The teacher's prediction", 0, MAX_TARGET)
        sample = replace(sample, y=predicted[:, 0])
    else:
        totals = (sample.weight_given[:, None] * predicted.clip(1e-9)).sum(axis=0)
        each = np.arange(len(classes), dtype=np.float64)
        weights = targets.class_weights(declared.class_weight, classes, each, totals)
        sample = replace(sample, class_weight=weights)
    target = answers.fitted.output.target if answers.fitted else None
    return replace(training, sample=sample, classes=classes, target=target), np.flatnonzero(kept)


def _held_out(training: Training, rng: np.random.Generator) -> Fold:
    """Both sides span the teacher's predictions, and no copy or group is on both."""
    sample = training.sample
    assert sample.predicted is not None
    copies = Copies(without_ids(training, id_columns(training, len(sample.y))))
    level = sample.predicted[:, -1] + sample.predicted.argmax(axis=1)
    ranked = replace(training, sample=replace(sample, y=level, class_weight=None))
    try:
        return random_folds(ranked, copies, _PARTS, rng)[0]
    except DataError:
        raise DataError(
            f"To hold out a fifth, distill needs at least {_PARTS} distinct rows, or groups."
        ) from None


def _rows_to_learn(whole: Training, fold: Fold) -> Training:
    sample = taken_rows(whole.sample, fold.train, fold.train_weight)
    return replace(whole, sample=sample, groups=whole.groups_of(fold.train))


def _without_unused(training: Training, answers: Answers, places: dict[int, str]) -> Training:
    """A column that the teacher ignores, perhaps on purpose, must not come back as a proxy."""
    if answers.fitted is None:
        return training
    ignored = {places.get(at) for at in input_schema(answers.fitted).unused}
    unused = [at for at in training.predictors if training.schema.names[at] in ignored]
    hints = tuple(
        replace(one, is_declared=True) if at in unused else one
        for at, one in enumerate(training.hints)
    )
    return without_ids(replace(training, hints=hints), unused)


def _fidelity(
    student: Fitted,
    answers: Answers,
    frame: Frame,
    rows: Integers,
    weight: Floats,
    exposure: Floats,
) -> Fidelity:
    """Rates are compared, since any model knows that twice the exposure has twice the claims."""
    held = replace(frame, rows=len(rows), column=lambda at: frame.column(at).iloc[rows])
    with warnings.catch_warnings(action="ignore", category=PellucidWarning):  # as of new levels
        own = ask(Model(student), held, None)
    share = (weight := weight / weight.max() * exposure) / weight.sum()
    theirs, ours = answers.predicted[rows] / exposure[:, None], own.predicted / exposure[:, None]
    unit = max(np.abs(theirs).max(), np.abs(ours).max()) or 1.0  # so that no square overflows
    theirs, ours = theirs / unit, ours / unit

    def mean(values: Floats) -> Floats:
        return (share[:, None] * values).sum(axis=0)

    variation, lost = (mean((theirs - one) ** 2).sum() for one in (mean(theirs), ours))
    kept = float(1 - lost / variation) if variation > _FLAT**2 else None
    difference = float(unit * mean(np.abs(theirs - ours)).sum())
    if answers.classes is None:
        return Fidelity(answers.teacher, len(rows), kept, difference)
    labels = answers.labels[rows]
    agreement = 1 - float(share[labels != own.labels].sum())
    commonest = float(np.bincount(labels, share).max())
    # What one class loses another gains, so each difference was counted twice.
    return Fidelity(answers.teacher, len(rows), kept, difference / 2, agreement, commonest)
