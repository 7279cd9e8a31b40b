"""Fits several quantiles one by one, and joins their forms into one with an output for each.

Each quantile so gets its own terms and its own stopping round. The link then sorts each row's
scores, which can only lower their summed pinball loss.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeVar

import numpy as np

from pellucid.algorithms.finishing.centring import bin_evidence
from pellucid.data.training import Training
from pellucid.editing.bins import common_axis, parent_bins
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Validation
from pellucid.forms.terms import Table
from pellucid.forms.trees import Trees
from pellucid.losses.base import Loss

_Form = TypeVar("_Form")


def each_quantile(
    objective: Loss,
    learn: Callable[[Loss, np.random.Generator], tuple[_Form, Validation | None]],
    rng: np.random.Generator,
) -> tuple[list[_Form], Validation | None]:
    """All get the same random numbers, so that their folds and chance errors are alike."""
    learned = [learn(loss, copy.deepcopy(rng)) for loss in objective.by_quantile]
    forms, checked = [form for form, _ in learned], [one for _, one in learned if one]
    if not checked:
        return forms, None
    loss, constant = np.mean([(one.loss, one.constant_loss) for one in checked], axis=0).tolist()
    return forms, Validation(objective.metric, loss, constant, checked[0].source)


def joined_trees(forms: Sequence[Trees]) -> Trees:
    trees = tuple(replace(tree, output=at) for at, form in enumerate(forms) for tree in form.trees)
    intercept = np.concatenate([form.intercept for form in forms])
    importance = np.mean([np.asarray(form.importance) for form in forms], axis=0)
    return replace(forms[0], trees=trees, intercept=intercept, importance=importance)


def joined_tables(forms: Sequence[Additive], training: Training) -> Additive:
    """Tables of the same columns become one. It adds nothing for a quantile that has none."""
    alike: dict[frozenset[int], dict[int, Table]] = {}
    for output, form in enumerate(forms):
        for table in form.tables.values():
            alike.setdefault(frozenset(table.features), {})[output] = table
    tables = (_joined_table(own, len(forms), training) for own in alike.values())
    given = (term for term in forms[0].terms if not isinstance(term, Table))
    return Additive(np.concatenate([form.intercept for form in forms]), (*tables, *given))


def _joined_table(tables: dict[int, Table], outputs: int, training: Training) -> Table:
    """It has every cut of these tables, which are by their outputs."""
    first, sides = next(iter(tables.values())), [a for one in tables.values() for a in one.axes]
    axes = {
        at: reduce(common_axis, [axis for axis in sides if axis.feature == at])
        for at in first.features
    }
    scores, spread = np.zeros((2, *(axis.n_bins for axis in axes.values()), outputs))
    for output, table in tables.items():
        assert table.evidence is not None and table.evidence.spread is not None
        cells = np.ix_(*(parent_bins(axis, axes[axis.feature]) for axis in table.axes))
        order = [table.features.index(at) for at in axes]
        scores[..., output] = table.scores[..., 0][cells].transpose(order)
        spread[..., output] = table.evidence.spread[..., 0][cells].transpose(order)
    joined, known = Table(tuple(axes.values()), scores), first.evidence
    evidence = replace(bin_evidence(training, joined), spread=spread)
    if known is not None:
        evidence = replace(evidence, distributions=known.distributions)
    return replace(joined, evidence=evidence)
