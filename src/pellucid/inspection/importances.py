"""How much each term, or each column, moves the score on average."""

from collections.abc import Sequence
from typing import assert_never

import numpy as np
import pandas as pd

from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.fitted import Fitted, Form, cached_per_model
from pellucid.forms.rules import Conflict, Rules
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Reading, Trees, read_columns
from pellucid.inspection.term_statistics import (
    effect_per_unit,
    freedom,
    part_means,
    term_importances,
)
from pellucid.runtime.arrays import Array, Floats, batches
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.wording.caveats import is_estimated
from pellucid.wording.names import term_names

_BATCH_VALUES = 2**22
_ROWS, _HEAVIEST_SPLITS, _VALUES, _STEPS = 1000, 200, 200, 60
_RARE = 1e-3  # the first guess at how often a gap is, beside any value


def importances(fitted: Fitted, columns: Sequence[Array] | None, by: str) -> pd.DataFrame:
    if by not in ("term", "feature"):
        raise ParameterError(f"by must be 'term' or 'feature', not {by!r}.")
    if columns is None:
        sizes, outdated = _on_training_rows(fitted)
    else:
        sizes = _on_rows(fitted.form, columns)
        outdated = np.zeros(len(sizes), bool)
    frame = (_by_term if by == "term" else _by_feature)(fitted, sizes, outdated)
    if not outdated.any():
        del frame["outdated"]
    return frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _by_term(fitted: Fitted, sizes: Floats, outdated: Array) -> pd.DataFrame:
    schema, terms = fitted.schema, fitted.form.learned_terms.values()
    names = np.array(term_names(fitted), object)[fitted.form.learned]
    figures = {
        "effect_per_unit": np.array([np.abs(effect_per_unit(schema, one)).mean() for one in terms]),
        "edf": np.array([freedom(term) for term in terms]),
    }
    known = {title: values for title, values in figures.items() if not np.isnan(values).all()}
    return pd.DataFrame({"term": names, "importance": sizes, **known, "outdated": outdated})


def _by_feature(fitted: Fitted, sizes: Floats, outdated: Array) -> pd.DataFrame:
    schema, parts = fitted.schema, fitted.form.parts
    totals, is_outdated = np.zeros(len(schema.features)), np.zeros(len(schema.features), bool)
    for at, part in enumerate(fitted.form.learned):
        own = list(parts[part] or set().union(*parts))  # a default is what all the rules leave
        totals[own] += sizes[at] / max(len(own), 1)
        is_outdated[own] |= outdated[at]
    frame = pd.DataFrame({"feature": schema.names, "importance": totals, "outdated": is_outdated})
    return frame.drop(list(schema.given))


def _on_rows(form: Form, columns: Sequence[Array]) -> Floats:
    if not len(columns[0]):
        raise DataError("The table has no rows to average over.")
    learned, means = form.learned, part_means(form)
    total = np.zeros(len(learned))
    for batch in batches(columns, 1 + _BATCH_VALUES // max(means.size, 1)):
        total += np.abs(form.contributions(batch)[:, learned] - means).mean(axis=2).sum(axis=0)
    return total / len(columns[0])


def _on_training_rows(fitted: Fitted) -> tuple[Floats, Array]:
    """Each learned part's importance, and whether it is no longer exact."""
    match form := fitted.form:
        case Additive():
            terms = form.learned_terms.values()
            outdated = np.array(
                [term.evidence is None or is_estimated(term) for term in terms], bool
            )
            return term_importances(form), outdated
        case Rules():
            outdated = form.is_outdated
            if form.conflict is not Conflict.FIRST:  # a set's rules share their rows
                outdated = np.full(len(outdated), outdated.any())
            return form.influence * np.abs(form.values - form.baseline).mean(axis=1), outdated
        case Trees():
            kept = form.importance
            sizes = _from_node_weights(fitted, form) if kept is None else kept[form.learned]
            return sizes, np.zeros(len(sizes), bool)
    assert_never(form)


@cached_per_model
def _from_node_weights(fitted: Fitted, form: Trees) -> Floats:
    """For imported trees, which know nothing else of their training rows.

    Importances cannot be added over trees: steps on a driver agree from tree to tree, while those
    on noise cancel. So rows are made up, each column from the distribution that best explains the
    weights.
    """
    if form.is_single:
        return form.trees[0].importances(len(form.readings))[form.learned]
    rng, middles = np.random.default_rng(0), (np.arange(_ROWS) + 0.5) / _ROWS
    tree, node, feature, weight, threshold = _splits(form)
    columns = []
    for at, reading in enumerate(form.readings):
        own = np.flatnonzero(feature == at)
        heaviest = own[np.argsort(-weight[own], kind="stable")[:_HEAVIEST_SPLITS]]
        values = _candidates(reading, threshold[own], threshold[heaviest])
        splits = [(form.trees[tree[one]], node[one]) for one in heaviest]
        drawn = _shares(reading, values, splits).cumsum().searchsorted(middles)
        columns.append(rng.permutation(values.take(drawn, mode="clip")))
    for offset in form.offsets:
        columns[offset.feature] = np.full(_ROWS, offset.neutral)
    return _on_rows(form, columns)


def _splits(form: Trees) -> list[Array]:
    """The tree, node, column, weight and threshold of each."""
    found: list[list[Array]] = [[np.empty(0, np.intp)] * 5]
    for number, tree in enumerate(form.trees):
        nodes = np.flatnonzero(~tree.is_leaf)
        own = (one[nodes] for one in (tree.feature, tree.weight, tree.threshold))
        found.append([np.full(len(nodes), number), nodes, *own])
    return [np.concatenate(one) for one in zip(*found, strict=True)]


def _candidates(reading: Reading, thresholds: Floats, chief: Floats) -> Array:
    """Encoded values that between them take the main ways through the trees, with gaps last."""
    if not isinstance(axis := reading.axis, Intervals):
        return np.arange(len(axis.group_of_level) + 1, dtype=np.int32)
    spaced = np.sort(thresholds)[:: 1 + len(thresholds) // _VALUES]
    cuts = np.union1d(spaced, chief)
    return np.concatenate([[-np.inf], cuts[~np.isnan(cuts)], axis.special, [np.nan]])


def _shares(reading: Reading, values: Array, splits: list[tuple[Tree, int]]) -> Floats:
    """The likeliest share of each value, given how the splits divide the rows that reach them."""
    share: Floats = np.append(np.ones(len(values) - 1), _RARE)
    if splits:
        ordered, bins = read_columns([reading], [values])
        sides = 1.0 * np.array([_sides(*one, ordered[:, 0], bins[:, 0]) for one in splits])
        weight = np.array([tree.weight[tree.left[node] :][:2] for tree, node in splits])
        both, weight = sides.sum(axis=1), weight / (weight.max() or 1.0)
        for _ in range(_STEPS):
            found = np.tensordot(weight / np.maximum(sides @ share, 1e-100), sides)
            expected = weight.sum(axis=1) / np.maximum(both @ share, 1e-100) @ both
            share *= (found + 1e-100) / (expected + 1e-100)
    return share / share.sum()


def _sides(tree: Tree, node: int, ordered: Floats, bins: Array) -> Array:
    """(2, values): which reach the node, as far as its own column says, and go left or right."""

    def goes_right(at: int) -> Array:
        by_list = np.isin(bins, tree.listed_bins(at)) != tree.lists_left[at]
        return np.where(np.isnan(ordered), by_list, ordered >= tree.threshold[at])

    sides, below = goes_right(node) == np.array([[False], [True]]), node
    while below:
        if tree.feature[above := tree.parent[below]] == tree.feature[node]:
            sides &= goes_right(above) == (below != tree.left[above])
        below = above
    return sides
