"""LeBlanc and Crowley's survival tree: a Poisson tree of the events.

A row's exposure is the hazard that all rows together had while it was followed, so a split gains
about what it would in the log-rank test.
"""

from dataclasses import replace

import numpy as np

from pellucid.algorithms.folds import HeldOutValidation, against_constant, on_eval_set
from pellucid.data.schema import Feature, Kind
from pellucid.data.training import Hints, Sample, Training
from pellucid.forms.fitted import Validation
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Trees
from pellucid.losses.base import Loss
from pellucid.losses.cox import PartialLikelihood
from pellucid.runtime.arrays import Floats, Integers

_MOST_ROUNDS, _SETTLED = 100, 1e-9


def as_counts(training: Training) -> Training:
    """With that exposure as a last column."""

    def exposed(sample: Sample) -> Sample:
        assert sample.follow_up is not None
        hazards = PartialLikelihood(sample.follow_up, sample.weight).hazards(np.ones(len(sample.y)))
        return replace(sample, columns=[*sample.columns, hazards.exposure], follow_up=None)

    features, held = training.schema.features, training.evaluation
    added = Feature("(hazard)", Kind.NUMERIC)
    return replace(
        training,
        schema=replace(training.schema, features=(*features, added), exposure=len(features)),
        hints=(*training.hints, Hints()),
        sample=exposed(training.sample),
        evaluation=held and exposed(held),
    )


def of_hazards(counted: Trees, sample: Sample, refits: bool) -> Trees:
    """A tree of `as_counts`, without its exposure. If it `refits`, its leaves' values are Cox's."""
    form, [tree] = replace(counted, readings=counted.readings[:-1], offsets=()), counted.trees
    leaves = next(form.leaves(sample.columns))
    scores = _cox_scores(leaves, sample) if refits else tree.value[leaves, 0]
    weight, sums = (_by_node(tree, leaves, sample.weight * one) for one in (1, scores))
    value = (sums / weight)[:, None] if refits else tree.value
    tree = replace(tree, value=value, weight=weight)
    return replace(form, trees=(tree,), importance=tree.importances(len(form.readings)))


def by_partial_deviance(
    found: Validation | None, counted: Trees, form: Trees, training: Training, loss: Loss
) -> Validation | None:
    """What was `found` for the `counted` tree, by the loss that other models of times report.

    The folds' ratios are spread out as far as `of_hazards` spread those of the tree itself.
    """
    if not isinstance(found, HeldOutValidation) or training.evaluation is not None:
        return on_eval_set(form, training, loss)
    sample, counts = training.sample, as_counts(training)
    leaves, scores = next(form.leaves(sample.columns)), np.zeros((len(sample.y), 1))
    before, after = (one.trees[0].value[leaves].std() for one in (counted, form))
    scores[found.rows] = found.scores - counts.offset(counts.sample)[found.rows, None]
    scores *= after / before if form.trees[0].n_leaves > 1 else 1.0
    loss = loss.among(sample.follow_up, sample.weight)
    return against_constant(loss, sample.y, sample.weight, scores, np.zeros(1), found.source)


def _cox_scores(leaves: Integers, sample: Sample) -> Floats:
    """Under the hazard of all rows, ratios are too near one. So renew it and them in turn."""
    assert sample.follow_up is not None
    loss = PartialLikelihood(sample.follow_up, sample.weight)
    leaf = np.unique(leaves, return_inverse=True)[1]
    events = np.bincount(leaf, sample.weight * sample.y)
    ratios = np.ones(len(events))
    for _ in range(_MOST_ROUNDS):
        exposure = np.bincount(leaf, sample.weight * loss.hazards(ratios[leaf]).exposure)
        before, ratios = ratios, events / exposure
        if np.allclose(ratios, before, _SETTLED, 0):
            break
    return np.log(ratios)[leaf]


def _by_node(tree: Tree, leaves: Integers, amounts: Floats) -> Floats:
    sums = np.bincount(leaves, amounts, len(tree.left)).astype(float)
    for node in range(len(sums) - 1, 0, -1):
        sums[tree.parent[node]] += sums[node]
    return sums
