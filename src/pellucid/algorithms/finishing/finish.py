"""What is done to every learner's form before it becomes a model."""

from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.finishing.baseline import hazard_of
from pellucid.algorithms.finishing.centring import curve_extremes
from pellucid.algorithms.finishing.privacy import withheld, without_unused
from pellucid.algorithms.folds import without_scores
from pellucid.algorithms.learning import Learning, Task
from pellucid.algorithms.moments import Mean, mean_loss
from pellucid.data.schema import Kind, Schema
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Form, Validation
from pellucid.forms.hazard import BaselineHazard
from pellucid.forms.noise import Noise
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned, Piecewise, Profile
from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, batches
from pellucid.runtime.parts import Parts, added
from pellucid.runtime.threads import BLOCK_ROWS, shared_if_long


class Finished(NamedTuple):
    schema: Schema
    form: Form
    validation: Validation | None
    notes: tuple[str, ...]
    noise: Noise | None
    hazard: BaselineHazard | None


def finished(
    learning: Learning, task: Task, objective: Loss, keeps_scores: bool, noise: Noise | None = None
) -> Finished:
    """Even and balanced, unless it `keeps_scores`, and without what it does not use."""
    form, validation, notes = learning if keeps_scores else _adjusted(learning, task, objective)
    training, hazard = task.training, None
    if isinstance(form, Additive) and training.ids:
        terms = (one for one in form.terms if not (one.features[0] in training.ids and one.is_flat))
        form = replace(form, terms=tuple(terms))
    kept = [at for at, hints in enumerate(training.hints) if hints.is_listed]
    if objective.is_timed:
        form, hazard = _with_hazard(form, objective, training, keeps_scores)
        kept += [] if training.schema.strata is None else [training.schema.strata]
    if noise:
        kept += noise.by_columns.used_columns
        moved = float(learning.form.baseline[0] - form.baseline[0])
        noise = replace(noise, shift=noise.shift + moved)
    schema, form = without_unused(training.schema, form, kept)
    return Finished(schema, form, without_scores(validation), notes, noise, hazard)


def made_private(done: Finished, task: Task) -> Finished:
    """Without the counts that would tell of a few rows. Every model that anyone sees needs this."""
    if not isinstance(done.form, Additive):
        return done
    training, columns = task.training, None
    if task.parts.in_memory:
        columns = [column[:: training.pieces] for column in training.sample.columns]
    return done._replace(form=withheld(done.form, training.min_rows, columns))


def _adjusted(learning: Learning, task: Task, objective: Loss) -> Learning:
    """With thin bins evened out and the total balanced, and any eval_set judged again."""
    form, validation, notes = learning
    if isinstance(form, Additive):
        form = without_thin_effects(form, task.training.schema, task.training.min_rows)
    form = _balanced(form, objective, task.parts, task.threads)
    if form is not learning.form and task.held and validation and validation.source == "eval_set":
        loss = task.held.total(
            lambda own: mean_loss(objective, form.scores(own.sample.columns), own.sample)
        )
        validation = replace(validation, loss=float(loss.value))
    return Learning(form, validation, notes)


def _with_hazard(
    form: Form, objective: Loss, training: Training, keeps_scores: bool
) -> tuple[Form, BaselineHazard]:
    """Hazard ratios are against a row of the average score, whose hazard is the baseline."""
    sample, scores = training.sample, form.scores(training.sample.columns)
    if keeps_scores or isinstance(form, Rules):
        return form, hazard_of(form, training, scores)
    intercept = (form.intercept + objective.best_shift(sample.y, scores, sample.weight)).round(9)
    hazard = hazard_of(form, training, scores + intercept - form.intercept)
    return replace(form, intercept=intercept + 0.0), hazard


def without_thin_effects(form: Additive, schema: Schema, least: int) -> Additive:
    """A thin bin's own effect would be its few rows' targets over again.

    In a column's order it scores as its nearest full neighbour, and else as the average row.
    A small experiment, most of whose rows are in thin bins, has nothing else to show and stays.
    """
    evened, intercept = dict[int, Learned](), form.intercept
    for at, term in form.learned_terms.items():
        if len(term.axes) != 1 or not term.evidence or (rows := term.evidence.rows) is None:
            continue
        is_thin = (rows > 0) & (rows < least)
        if any(basis.degree for basis in term.bases):
            is_thin[: term.axes[0].n_regular] = False  # a curve's pieces lean on each other
        if np.count_nonzero(is_thin) and rows[is_thin].sum() < rows.sum() / 2:
            evened[at], mean = _evened(term, is_thin, schema.features[term.features[0]].kind)
            intercept = intercept + mean
    return replace(form.with_terms(evened), intercept=intercept) if evened else form


def _evened(term: Learned, is_thin: Array, kind: Kind) -> tuple[Learned, Floats]:
    """The term, centred again, and the mean that was taken out."""
    assert term.evidence is not None
    axis, old, share = term.axes[0], term.scores, term.evidence.weight / term.evidence.weight.sum()
    new, is_met = np.array(old), share > 0
    new[is_thin] = -(share[is_thin] @ old[is_thin]) / share[~is_thin].sum()
    ordered = 0 if kind is Kind.CATEGORICAL else axis.n_regular
    if len(full := np.flatnonzero((is_met & ~is_thin)[:ordered])) and is_thin[:ordered].any():
        others = np.setdiff1d(np.arange(ordered), full)  # an empty bin may have copied a thin one
        new[others] = old[full[((full[:-1] + full[1:]) / 2).searchsorted(others)]]
    mean, moved = share @ (new - old), is_met | (np.arange(len(new)) < ordered)
    new[moved] -= mean
    if not term.bases and (new[is_met] == new[is_met][0]).all():
        new[:] = 0.0
    term = term.with_scores(new)
    if not isinstance(term, Piecewise):
        return term, mean
    changes = (new + mean)[is_thin], old[is_thin], share[is_thin], mean
    return replace(term, profile=term.profile and _evened_profile(term, is_met, *changes)), mean


def _evened_profile(
    term: Piecewise, is_met: Array, new: Floats, old: Floats, share: Floats, mean: Floats
) -> Profile:
    """After the thin bins, which have these shares, went from the `old` scores to the `new`."""
    assert term.profile is not None
    unit = np.abs(term.profile.extremes).max() or 1.0
    change = share @ ((new / unit) ** 2 - (old / unit) ** 2) - (mean / unit) ** 2
    deviation = unit * np.sqrt(np.maximum((term.profile.deviation / unit) ** 2 + change, 0))
    extremes = curve_extremes(term, term.profile.spans[0], is_met)
    return replace(term.profile, deviation=deviation, extremes=extremes)


_MOST_STEPS = 50
_BALANCED = 1e-9  # a gap this small, as a share of the targets' size, is left as it is


class _Scored(NamedTuple):
    scores: Floats  # (rows, outputs)
    y: Floats
    weight: Floats


def _balanced(form: Form, objective: Loss, parts: Parts[Training], threads: int) -> Form:
    """Move the intercept of a model of a mean until its predictions add up to the targets.

    Only a canonical link, fitted to convergence on all rows, does that by itself. Tweedie and Gamma
    losses do not, nor do early stopping, shrinkage and bagging.
    """
    if not objective.estimates_mean or isinstance(form, Rules):
        return form
    scored = parts.map(partial(_scored, form, threads))
    return form.shifted(shift) if (shift := _shift(objective, scored, threads)).any() else form


def _scored(form: Form, threads: int, part: Training) -> list[_Scored]:
    """In blocks, which threads can share."""

    def scored(block: list[Array]) -> _Scored:
        *columns, y, weight = block
        return _Scored(form.scores(columns), y, weight)

    sample = part.sample
    blocks = list(batches([*sample.columns, sample.y, sample.weight], BLOCK_ROWS))
    return shared_if_long(scored, blocks, len(sample.y), threads)


def _shift(objective: Loss, scored: Parts[list[_Scored]], threads: int) -> Floats:
    """Newton's method, whose first step is the whole way for a quantity."""
    link, shift = objective.link, np.zeros(objective.outputs)
    for _ in range(_MOST_STEPS):
        found = scored.total(partial(_all_means, link, shift, threads))
        actual, size, expected, hessian = (np.asarray(one.value) for one in found)
        if (np.abs(actual - expected) <= _BALANCED * size).all():
            break
        if not link.has_classes:
            return np.log(actual / expected) if link.multiplies else actual - expected
        step = np.linalg.lstsq(hessian, actual - expected, rcond=1e-10)[0]
        shift = shift + step / max(1.0, np.abs(step).max())
    return shift


def _all_means(link: Link, shift: Floats, threads: int, blocks: list[_Scored]) -> list[Mean]:
    rows = sum(len(one.y) for one in blocks)
    return reduce(added, shared_if_long(partial(_means, link, shift), blocks, rows, threads))


def _means(link: Link, shift: Floats, part: _Scored) -> list[Mean]:
    """Of the targets, their sizes and the predictions; and for classes, the loss's hessian."""
    outputs, total = len(shift), part.weight.sum()
    share, mean = part.weight / total, np.ascontiguousarray(link.mean(part.scores + shift).T)
    if outputs == 1:
        actual, size = (np.sum(share * one, keepdims=True) for one in (part.y, np.abs(part.y)))
    else:
        actual = size = np.bincount(part.y.astype(np.intp), share, outputs)
    weighted = mean * share
    expected, hessian = weighted.sum(axis=1), np.zeros((outputs, outputs))
    if link.has_classes:
        # einsum, since the order of a BLAS sum depends on its number of threads.
        hessian = np.diag(expected) - np.einsum("ar,br->ab", weighted, mean)
    return [Mean(one, total) for one in (actual, size, expected, hessian)]
