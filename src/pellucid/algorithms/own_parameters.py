"""Estimates a loss's own parameters, such as cuts or a dispersion, in turns with any learner.

A flexible model's errors on its training rows are too small, and would make it too sure. So the
parameters are set on rows that were held out, where the learner has any.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.folds import HeldOutValidation
from pellucid.algorithms.learning import Learning
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Form, Validation
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats

_MOST_TURNS = 4
_NEAR = 0.05  # turns end once no parameter has moved by more than this share


class _Judged(NamedTuple):
    y: Floats
    scores: Floats
    weight: Floats  # in effective rows
    offset: Floats


def learned_in_turns(
    learn: Callable[[Loss, np.random.Generator], Learning],
    freedom: Callable[[Form], float | None],
    training: Training,
    loss: Loss,
    rng: np.random.Generator,
) -> tuple[Learning, Loss]:
    """Each turn draws the same folds. The loss that is returned suits the last form."""
    if not loss.is_estimated:
        return learn(loss, rng), loss
    for _ in range(_MOST_TURNS):
        form, validation, notes = learn(loss.simplest, copy.deepcopy(rng))
        held = _held_out(training, form, validation)
        if held and (not loss.cuts or len(np.unique(held.y)) > len(loss.cuts)):
            rows, spent = held, 0.0
        else:
            rows, spent = _judged(training, form), freedom(form) or 0.0
        used, loss = loss, loss.renewed(rows.y, rows.scores, rows.weight, spent, free=2)
        if np.allclose(used.own, loss.own, rtol=_NEAR, atol=0):
            break
    if loss.cuts:  # which must suit the scores as they are, and leave the grades in balance
        loss = loss.renewed(rows.y, rows.scores, rows.weight, spent, free=1)
        form = _balanced(form, training, loss)
    if validation and held:
        validation = _restated(validation, held, training, loss)
    return Learning(form, validation, notes), loss


def _judged(training: Training, form: Form) -> _Judged:
    sample = training.sample
    scores = form.scores(sample.columns)
    return _Judged(sample.y, scores, evidence_weights(training), training.offset(sample))


def _held_out(training: Training, form: Form, validation: Validation | None) -> _Judged | None:
    if training.evaluation is not None:
        return _judged(replace(training, sample=training.evaluation, groups=None), form)
    if not isinstance(validation, HeldOutValidation):
        return None
    sample, rows = training.sample, validation.rows
    weight, offset = evidence_weights(training)[rows], training.offset(sample)[rows]
    return _Judged(sample.y[rows], validation.scores, weight, offset)


def _balanced(form: Form, training: Training, loss: Loss) -> Form:
    """The intercept is kept short, as a compact model prints it whole."""
    assert isinstance(form, Additive)
    shift = loss.best_shift(*_judged(training, form)[:3])
    return replace(form, intercept=(form.intercept + shift).round(4) + 0.0)


def _restated(validation: Validation, held: _Judged, training: Training, loss: Loss) -> Validation:
    """Under the last parameters. A constant gets cuts of its own, but the same dispersion."""
    sample, plain = training.sample, loss
    offset = training.offset(sample)
    if loss.cuts:
        plain = loss.renewed(sample.y, offset[:, None], sample.weight, free=1)
    constant = held.offset[:, None] + plain.best_constant(sample.y, offset, sample.weight)
    return replace(
        validation,
        metric=loss.metric,
        loss=loss.evaluate(*held[:3]),
        constant_loss=plain.evaluate(held.y, constant, held.weight),
    )
