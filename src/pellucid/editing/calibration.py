"""Refits a model's intercept, and on request one slope for all its learned parts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import scipy

from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.finishing.baseline import hazard_of
from pellucid.algorithms.finishing.noise import noise_on_rows
from pellucid.data.training import (
    Hints,
    Sample,
    Training,
    fingerprint,
    is_marked,
    row_sums,
    without_columns,
)
from pellucid.editing.history import recorded, without_dropped_columns
from pellucid.editing.monotone import check_constraints
from pellucid.editing.rescoring import as_scores
from pellucid.editing.scorecard import in_whole_points
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import ON_TRAINING_ROWS, RECALIBRATE, Fitted, is_checklist
from pellucid.forms.noise import Noise
from pellucid.forms.output import Output
from pellucid.forms.rules import Rules
from pellucid.forms.trees import Trees
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError, ParameterError, listing
from pellucid.scoring import given_rows, input_schema
from pellucid.wording.caveats import fewest_rows

_FLATTEST, _STEEPEST = 0.01, 20.0


def recalibrated(
    fitted: Fitted, columns: Sequence[Array], y: Any, slope: bool, sample_weight: Any, note: str
) -> Fitted:
    form, output = _refittable_form(fitted), fitted.output
    if y is None or not isinstance(slope, bool | np.bool_):
        raise ParameterError("recalibrate needs the rows' y, and True or False for slope.")
    given, _ = given_rows(fitted, columns, y, sample_weight)
    rows = given.sample
    loss = output.loss.among(rows.follow_up, rows.weight)
    check_targets(output, rows.y, RECALIBRATE)

    before, factor = output.linear(form.scores(rows.columns)), None
    if slope:
        offset = given.offset(rows)[:, None]
        factor = _best_slope(loss, rows, before - offset, offset, output.linear(form.baseline))
    after, done = balanced(fitted, given, factor)
    _check_baseline(fitted, after)
    after = with_known_dispersion(fitted, after, rows)
    old, new = (
        loss_on(one, rows, after.output.loss if loss.is_estimated else loss)
        for one in (fitted, after)
    )
    words = (
        f"Recalibrated on {len(rows.y):,} rows: {done}. "
        f"Their {loss.metric} went from {old:.4g} to {new:.4g}."
    )
    is_seen = _is_seen(fitted, rows)
    mark = without_columns(fingerprint(rows), input_schema(fitted).unused)
    call = {"type": RECALIBRATE, "slope": bool(slope), "fingerprint": mark}
    check_constraints(fitted, after)
    after = recorded(fitted, after, words, call | {ON_TRAINING_ROWS: is_seen}, note)
    noise = None if is_seen else noise_on(after, given, 1 + bool(slope))  # or they would flatter it
    return without_dropped_columns(fitted, replace(after, noise=noise))


def _is_seen(fitted: Fitted, rows: Sample) -> bool:
    return is_marked(fitted.record.fingerprint, row_sums(rows), input_schema(fitted).unused)


def with_known_dispersion(before: Fitted, after: Fitted, rows: Sample) -> Fitted:
    """A model's own training rows would understate its dispersion, so they leave it as it was."""
    if not (before.output.loss.dispersion and _is_seen(before, rows)):
        return after
    loss = replace(cast(Any, before.output.loss), errors=())
    return replace(after, output=replace(after.output, loss=loss))


def loss_on(fitted: Fitted, rows: Sample, common: Loss) -> float:
    """Each model has cuts of its own, but deviances compare only under a `common` dispersion."""
    output = fitted.output
    scores = output.linear(fitted.form.scores(rows.columns))
    return (output.loss if output.loss.cuts else common).evaluate(rows.y, scores, rows.weight)


def balanced(fitted: Fitted, given: Training, factor: float | None = None) -> tuple[Fitted, str]:
    """With the best intercept or baseline for these rows, after any `factor`; and what was done."""
    rows, output = given.sample, fitted.output

    def scores(of: Fitted) -> Floats:
        return of.output.linear(of.form.scores(rows.columns))

    if output.loss.is_estimated:
        tried, offset = scores(fitted), given.offset(rows)[:, None]
        tried = offset + (factor or 1.0) * (tried - offset)
        loss = output.loss.renewed(rows.y, tried, evidence_weights(given), 1 + bool(factor), free=1)
        fitted = replace(fitted, output=(output := replace(output, loss=loss)))
    refitted = _with_new_scale if is_checklist(fitted) else _with_new_scores
    after, done = refitted(
        fitted, factor, lambda one: output.loss.best_shift(rows.y, scores(one), rows.weight)
    )
    if output.hazard:
        given = replace(given, min_rows=fewest_rows(fitted.record))
        hazard = replace(hazard_of(after.form, given, scores(after)), event=output.hazard.event)
        after = replace(after, output=replace(after.output, hazard=hazard))
        done += ", under a new baseline hazard"
    return after, done + ", with new cuts" * bool(output.loss.cuts)


def _check_baseline(before: Fitted, after: Fitted) -> None:
    old, new = before.output.hazard, after.output.hazard
    if old and new and old.curves and not new.curves:
        strata = " of a stratum that the model names. Give a new one the name of a known one"
        raise DataError(
            f"These rows leave no baseline hazard, which needs {fewest_rows(before.record)} events "
            f"among as many rows{strata * (before.schema.strata is not None)}."
        )


def noise_on(fitted: Fitted, given: Training, freedom: float) -> Noise | None:
    if fitted.output.classes is not None or fitted.output.loss.quantiles or fitted.output.hazard:
        return None
    hints = tuple(Hints(special=one.special) for one in fitted.schema.features)
    given = replace(given, hints=hints, min_rows=fewest_rows(fitted.record))
    return noise_on_rows(given, fitted.output.loss, fitted.form, freedom)


def _with_new_scores(
    fitted: Fitted, factor: float | None, best_shift: Callable[[Fitted], Floats]
) -> tuple[Fitted, str]:
    form, points = _refittable_form(fitted), fitted.output.points
    new, scaling = form, ""
    if factor is not None:
        new, scaling = form.scaled(factor), f"scaled every effect by {factor:.4g} and "
        if points is not None:
            new = in_whole_points(replace(fitted, form=new))
    shift = best_shift(replace(fitted, form=new)) * (1.0 if points is None else points.factor)
    new = replace(new, intercept=as_scores(fitted, new.intercept + shift))
    moved = ", ".join(f"{one:+.4g}" for one in new.baseline - form.baseline)
    noun = "intercept" if points is None else "base points"
    return replace(fitted, form=new), f"{scaling}moved the {noun} by {moved}"


def _with_new_scale(
    fitted: Fitted, factor: float | None, best_shift: Callable[[Fitted], Floats]
) -> tuple[Fitted, str]:
    """A checklist's few points are too coarse to carry the change, so each total's risk does."""
    assert fitted.output.points is not None
    scale = replace(fitted.output.points, factor=fitted.output.points.factor / (factor or 1))
    [shift] = best_shift(replace(fitted, output=replace(fitted.output, points=scale))).tolist()
    scale = replace(scale, offset=scale.offset - shift * scale.factor)
    after = replace(fitted, output=replace(fitted.output, points=scale))
    return after, "kept the points and refitted the risks"


def _refittable_form(fitted: Fitted) -> Additive | Trees:
    form, output = fitted.form, fitted.output
    if isinstance(form, Rules) or (output.link.has_classes and output.link.is_linear):
        also = " or ChangeRule" * isinstance(form, Rules)
        raise ParameterError(
            "Its scores are shares of rows, which have no intercept to refit. Use SetThreshold"
            f"{also}, or fit it again on these rows."
        )
    if output.custom_loss:
        raise ParameterError(
            f"The best intercept depends on the loss {output.custom_loss}, whose code a model does "
            "not hold. Fit it again on these rows."
        )
    return form


def check_targets(output: Output, y: Array, action: str) -> None:
    if output.classes is not None:
        counts = np.bincount(y.astype(np.intp), minlength=len(output.classes))
        if absent := output.classes[counts == 0].tolist():
            raise DataError(f"To {action}, every class needs rows; {listing(absent)} has none.")
    elif not _has_best_intercept(output.loss, y):
        raise DataError(
            f"The {output.loss.metric} has no best intercept for targets from {y.min():g} to "
            f"{y.max():g}. Give rows like those of the fit."
        )


def _has_best_intercept(loss: Loss, y: Array) -> bool:
    try:
        loss.check_targets(y)
    except DataError:  # whose advice is for a fit
        return False
    return not loss.link.multiplies or bool(y.min() >= 0 and y.any())


def _best_slope(loss: Loss, rows: Sample, scores: Floats, offset: Floats, middle: Floats) -> float:
    """The loss, with the best intercept for each slope, is convex in the slope.

    That intercept is the loss's own, so that the need to balance distorts no slope. The `offset`
    is left out of `scores`, since no slope multiplies it.
    """
    if not np.ptp(scores, axis=0).max() > 1e-12 * np.abs(scores).max():
        raise DataError("These rows all get one score, which leaves no slope to fit.")

    def least_loss(log_slope: float) -> float:
        tried = middle + math.exp(log_slope) * (scores - middle) + offset
        own = loss.renewed(rows.y, tried, rows.weight, free=1) if loss.cuts else loss
        shift = own.least_loss_shift(rows.y, tried, rows.weight)
        found = own.evaluate(rows.y, tried + shift, rows.weight)
        return found if math.isfinite(found) else 1e300

    bounds = math.log(_FLATTEST), math.log(_STEEPEST)
    with np.errstate(all="ignore"):
        best = scipy.optimize.minimize_scalar(least_loss, bounds=bounds, options={"xatol": 1e-9})
        if min(map(least_loss, bounds)) <= best.fun:
            raise DataError(
                f"The best slope is not between {_FLATTEST:g} and {_STEEPEST:g}: the scores say "
                "nothing of these rows, or separate them wholly. Use more rows, or slope=False."
            )
    return math.exp(best.x)
