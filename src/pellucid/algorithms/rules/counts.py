"""The weight of each class among some rows, and the rule form that is made from such counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pellucid.algorithms.evidence import evidence_weights, repeats
from pellucid.data.training import Training
from pellucid.forms.condition import Conjunction
from pellucid.forms.rules import Conflict, Rules, Tally, members
from pellucid.runtime.arrays import Array, Floats, Integers


def rule_form(
    training: Training,
    conjunctions: Sequence[Conjunction],
    conflict: Conflict = Conflict.FIRST,
    prior: float | None = None,
    verdicts: Sequence[int | None] = (),
) -> Rules:
    """A rule predicts its rows' class shares, or for certain the class that `verdicts` gives."""
    columns, size = training.sample.columns, len(conjunctions) + 1
    rule, row = members(conjunctions, columns, conflict is not Conflict.FIRST)
    found = tally(training, rule, row, size)
    shares = class_shares(found.counts + (prior or 0.0), found.totals)
    for at, verdict in enumerate(verdicts):
        if verdict is not None:
            shares[at] = np.arange(shares.shape[1]) == verdict
    merit = _merits(conjunctions, conflict, found, shares.argmax(axis=1))
    order = np.append(np.argsort(-merit[:-1], kind="stable"), size - 1)
    votes = merit if conflict is Conflict.VOTE else None
    plain = without_class_weights(training)
    shown = found if plain is training else tally(plain, rule, row, size)
    outputs = slice(1 if shares.shape[1] == 2 else 0, None)
    return Rules(
        tuple(conjunctions[at] for at in order[:-1]),
        shares[order, outputs],
        (found.totals / found.totals.sum())[outputs],
        conflict,
        None if votes is None else votes[order],
        Tally(shown.rows[order], shown.counts[order], shown.totals),
        _influence(training.sample.weight, order.argsort()[rule], row, votes, order),
        prior,
    )


def _merits(
    conjunctions: Sequence[Conjunction], conflict: Conflict, found: Tally, chosen: Integers
) -> Floats:
    """What a policy ranks the rules by."""
    covered, correct = found.counts.sum(axis=1), found.counts[np.arange(len(chosen)), chosen]
    confidence = correct / np.where(covered, covered, 1.0)
    return {
        Conflict.FIRST: np.zeros(len(chosen)),
        Conflict.CONFIDENCE: confidence,
        Conflict.LIFT: confidence / found.totals[chosen],
        Conflict.SUPPORT: covered,
        Conflict.MOST_SPECIFIC: np.array([*(len(one.conditions) for one in conjunctions), 0.0]),
        # Laplace's confidence, in the whole per cent that are printed.
        Conflict.VOTE: np.maximum(np.round((correct + 1) / (covered + len(found.totals)), 2), 0.01),
    }[conflict]


def _influence(
    weight: Floats, place: Integers, row: Integers, votes: Floats | None, order: Integers
) -> Floats:
    """Each rule's mean say, from the pairs of a rule's final place and a row that it covers."""
    if votes is None:
        first = np.full(len(weight), len(order))
        np.minimum.at(first, row, place)
        return np.bincount(first, weight, len(order)) / weight.sum()
    vote = votes[order][place]
    say = vote / np.bincount(row, vote)[row]
    return np.bincount(place, say * weight[row], len(order)) / weight.sum()


def tally(training: Training, rule: Integers, row: Integers, rules: int) -> Tally:
    y, weight, classes = training.sample.y, evidence_weights(training), class_count(training)
    rows = cross_table(rule, y[row], repeats(training)[row], rules, classes)
    counts = cross_table(rule, y[row], weight[row], rules, classes)
    # Running totals are rounded, so that a rule's classes add up to its rows.
    rows = np.diff(np.minimum(rows, 2**53).cumsum(axis=1).round(), prepend=0)
    rows, counts = _pooled(rows, counts, training.min_rows)
    return Tally(rows.astype(np.int64), counts, class_totals(training, weight))


def pooled_rules(sizes: Floats, least: int) -> Integers:
    """Those of too few rows, smallest first, with one more if they are too few even together.

    That is the default, or else the largest rule.
    """
    thin = np.flatnonzero((sizes > 0) & (sizes < least))
    if 0 < sizes[thin].sum() < least:
        thin = np.union1d(thin, [len(sizes) - 1 if sizes[-1] >= least else sizes.argmax()])
    return thin[np.argsort(sizes[thin], kind="stable")]


def _pooled(rows: Floats, counts: Floats, least: int) -> tuple[Floats, Floats]:
    """Thin rules share their classes. Sizes and totals stay, so subtraction gives nothing back.

    Only rules that a person wrote, or that are counted on other rows, can be so small.
    """
    sizes, rows, counts = rows.sum(axis=1), rows.copy(), counts.copy()
    if not len(pool := pooled_rules(sizes, least)):
        return rows, counts
    together = counts[pool].sum(axis=0)
    counts[pool] = np.outer(counts[pool].sum(axis=1), together / together.sum())
    left = rows[pool].sum(axis=0)
    for at in pool:  # from the commonest classes that are left
        order = np.argsort(-left, kind="stable")
        rows[at, order] = np.diff(np.minimum(left[order].cumsum(), sizes[at]), prepend=0)
        left -= rows[at]
    return rows, counts


def class_count(training: Training) -> int:
    assert training.classes is not None
    return len(training.classes)


def class_totals(training: Training, weight: Floats) -> Floats:
    labels = training.sample.y.astype(np.intp)
    return np.bincount(labels, weight, class_count(training)).astype(float)


def without_class_weights(training: Training) -> Training:
    """The rows without class weights, which steer a fit but do not describe the world."""
    if training.sample.class_weight is None:
        return training
    return replace(training, sample=replace(training.sample, class_weight=None))


def rarest_first(training: Training) -> Integers:
    weight = without_class_weights(training).sample.weight
    return class_totals(training, weight).argsort(kind="stable")


def cross_table(line: Integers, label: Array, weight: Floats, lines: int, classes: int) -> Floats:
    """The weight of each class in each line."""
    cell = line.astype(np.intp) * classes + label.astype(np.intp)
    return np.bincount(cell, weight, lines * classes).reshape(lines, classes).astype(float)


def class_shares(counts: Floats, totals: Floats) -> Floats:
    """Each line's shares. One with no rows gets those of all rows."""
    counts = np.where(counts.any(axis=1, keepdims=True), counts, totals)
    return counts / counts.sum(axis=1, keepdims=True)


def association(counts: Floats, totals: Floats) -> Floats:
    """The log-likelihood of the classes, given whether each set holds a row."""
    return log_likelihoods(counts) + log_likelihoods(totals - counts)


def log_likelihoods(counts: Floats) -> Floats:
    """Of each line's rows, under its own class shares."""
    counts = np.maximum(counts, 1e-100)
    return (counts * np.log(counts / counts.sum(axis=-1, keepdims=True))).sum(axis=-1)
