"""Counts the rows that have each total of whole points."""

from dataclasses import replace

import numpy as np

from pellucid.algorithms.bins import runs
from pellucid.algorithms.evidence import evidence_weights, observations
from pellucid.algorithms.finishing.privacy import can_single_out
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, Totals, additive_form
from pellucid.forms.terms import Learned
from pellucid.runtime.arrays import Floats, Integers

_MOST_BANDS = 60  # a scorecard's hundreds of totals would each have too few rows to tell a risk


def with_totals(fitted: Fitted, training: Training) -> Fitted:
    """With these rows' counts on the record.

    If sums of the target by total and by term could together single out a few rows, rules give up
    theirs. If that is not enough, the totals do.
    """
    form = additive_form(fitted, "points")
    totals, band = count_totals(form, training)

    def tells(form: Additive) -> bool:
        terms = [one for one in form.learned_terms.values() if _has_events(one)]
        once = slice(None, None, training.pieces)  # each row, by its first piece
        columns = [column[once] for column in training.sample.columns]
        return bool(terms) and can_single_out(terms, columns, training.min_rows, band[once])

    if tells(form):
        rules = {at: one for at, one in form.learned_terms.items() if one.rule}
        form = form.with_terms({at: _without_events(one) for at, one in rules.items()})
    if tells(form) or sum(totals.rows) < training.min_rows:
        totals = replace(totals, events=None)
    return replace(fitted, form=form, record=replace(fitted.record, totals=totals))


def count_totals(form: Additive, given: Training) -> tuple[Totals, Integers]:
    """And each row's band. Neighbouring totals share one until it has `min_rows` rows."""
    sample, times = given.sample, observations(given)
    distinct, own = np.unique(form.scores(sample.columns)[:, 0], return_inverse=True)
    least = max(given.min_rows, int(times.sum() / _MOST_BANDS) * (len(distinct) > _MOST_BANDS))
    run = runs(np.bincount(own, times), least)
    band, weight = run[own], sample.weight_given

    def summed(values: Floats) -> tuple[float, ...]:
        return tuple(np.bincount(band, values).tolist())

    totals = Totals(
        cuts=tuple(map(int, distinct[1:][np.diff(run) > 0])),
        rows=tuple(map(round, summed(times))),
        weight=summed(weight),
        events=summed(weight * given.events),
        effective_rows=tuple(_effective_rows(given, band).tolist()),
    )
    return totals, band


def _effective_rows(given: Training, band: Integers) -> Floats:
    """By Kish's formula in each band, and fewer by as much as groups make the whole table's."""
    plain = replace(given, sample=replace(given.sample, class_weight=None))
    weight, times = evidence_weights(plain), observations(given)
    sums, squares = np.bincount(band, weight), np.bincount(band, weight**2 / times)
    return sums**2 / squares.clip(1e-300) * squares.sum() / sums.sum()


def _has_events(term: Learned) -> bool:
    return term.evidence is not None and term.evidence.events is not None


def _without_events(term: Learned) -> Learned:
    return replace(term, evidence=term.evidence and replace(term.evidence, events=None))
