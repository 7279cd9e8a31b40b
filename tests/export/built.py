"""Models put together by hand, in shapes that no quick fit would give."""

import numpy as np

import pellucid
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals, LevelGroups
from pellucid.forms.fitted import Fitted, Record
from pellucid.forms.output import Output
from pellucid.forms.terms import Table
from pellucid.forms.tree import LEAF, Tree
from pellucid.forms.trees import Combine, Reading, Trees
from pellucid.losses.links import Link
from pellucid.losses.registry import usual_loss


def model_of(features, form, link=Link.IDENTITY, classes=None, target=None, loss=None, **output):
    features = tuple(
        Feature(one, Kind.NUMERIC) if isinstance(one, str) else one for one in features
    )
    output = Output(
        loss or usual_loss(link, len(classes or ())),
        target,
        None if classes is None else np.array(classes, object),
        **output,
    )
    return pellucid.Model(Fitted(Schema(features), form, output, Record("Built", 1, {})))


def steps(feature, cuts, scores):
    """A table over `cuts`, in which a gap scores -1."""
    scores = np.array(scores, float).reshape(len(cuts) + 1, -1)
    return Table(
        (Intervals(feature, np.array(cuts, float)),), np.vstack([scores, -np.ones_like(scores[0])])
    )


def additive(features, terms, intercept=(0.0,), **output):
    return model_of(features, Additive(np.array(intercept), tuple(terms)), **output)


def counting(feature, cuts=(), **output):
    """Scores a value's bin, or its level's code, so that any misreading shows."""
    axis = Intervals(0, np.array(cuts, float))
    if feature.kind.has_levels:
        axis = LevelGroups(0, np.arange(len(feature.levels)))
    return additive([feature], [Table((axis,), np.arange(axis.n_bins)[:, None])], **output)


def tree_over(count, middle):
    """A tree whose leaf for each whole number below `count` holds that number."""
    spans, nodes = [(0, count)], []
    for low, high in spans:
        cut = middle(low, high)
        nodes.append((0, cut, len(spans), low) if high - low > 1 else (LEAF, np.nan, 0, low))
        spans += [(low, cut), (cut, high)] * (high - low > 1)
    feature, threshold, left, value = map(np.array, zip(*nodes, strict=True))
    ones = np.ones(len(nodes))
    return Tree(
        feature, threshold, left, ones, np.zeros(len(nodes) + 1), [], value[:, None], ones, ones
    )


def forest(trees, combine=Combine.MEAN):
    readings = (Reading(Intervals(0, np.empty(0)), 1),)
    return model_of(["x"], Trees(readings, tuple(trees), combine, np.zeros(1)))
