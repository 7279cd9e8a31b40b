"""Renews a model's counts from rows. No score changes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, assert_never

import numpy as np

from pellucid.algorithms.distributions import of_rows
from pellucid.algorithms.finishing.centring import bin_evidence, measured_profile
from pellucid.algorithms.finishing.privacy import withheld
from pellucid.algorithms.finishing.totals import with_totals
from pellucid.algorithms.rules.counts import tally
from pellucid.data.training import Training, is_marked, row_sums
from pellucid.evaluation.stability import with_histograms
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned, Piecewise, RuleTerm, Table
from pellucid.forms.trees import Trees
from pellucid.runtime.arrays import Array, batches
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.parts import Parts
from pellucid.scoring import given_rows, input_schema
from pellucid.wording.caveats import fewest_in_a_rule, fewest_rows

_BATCH_VALUES = 2**22


def counted_on(
    fitted: Fitted, columns: Sequence[Array], y: Any, sample_weight: Any, groups: Any
) -> Fitted:
    if isinstance(form := fitted.form, Trees):
        raise ParameterError("Only rules and terms are counted again. Use rules(X, y).")
    if y is None:
        raise ParameterError("Rows are counted against y, which is None.")
    given, _ = given_rows(fitted, columns, y, sample_weight, groups)
    record = fitted.record
    is_training = is_marked(record.fingerprint, row_sums(given.sample), input_schema(fitted).unused)
    match form:
        case Rules():
            given = replace(given, min_rows=fewest_in_a_rule(record))
            fitted = replace(fitted, form=_rules(form, given, is_training))
        case Additive():
            given = replace(given, min_rows=fewest_rows(record))
            fitted = _terms(fitted, form, given, is_training)
        case _:
            assert_never(form)
    if record.rows and not is_training:
        return fitted
    return with_histograms(fitted, Parts(given), given.min_rows)


def _rules(form: Rules, given: Training, is_training: bool) -> Rules:
    columns, weight, influence = given.sample.columns, given.sample.weight, form.influence
    if form.is_outdated.any():
        parts = batches([*columns, weight / weight.sum()], 1 + _BATCH_VALUES // len(form.values))
        influence = np.sum([share @ form.say(batch) for *batch, share in parts], axis=0)
    return replace(
        form,
        tally=tally(given, *form.counted(columns), len(form.values)),
        influence=influence,
        prior=None,
        is_trained_tally=is_training,
        outdated=None,
    )


def _terms(fitted: Fitted, form: Additive, given: Training, is_training: bool) -> Fitted:
    record, learned = fitted.record, form.learned_terms
    total = given.sample.weight @ given.exposure(given.sample)
    totals = [term.evidence.weight.sum() for term in learned.values() if term.evidence is not None]
    if record.rows and not (is_training and np.allclose(totals, total, atol=0)):
        raise DataError(
            "Terms are counted on the training rows, with their weights, and these are others. "
            "Use evaluate(X, y).bins."
        )
    terms = {at: _counted(term, given) for at, term in learned.items()}
    if not record.rows:  # with no training rows to match, any will do
        terms = {at: _as_if_trained(term, given) for at, term in terms.items()}
        note = f"Counts and importances are of {len(given.sample.y):,} rows given after the import."
        kept = (one for one in record.notes if not one.startswith("Counts and importances"))
        record = replace(record, notes=(*kept, note))
    form = withheld(form.with_terms(terms), given.min_rows, given.sample.columns)
    fitted = replace(fitted, form=form, record=record)
    return with_totals(fitted, given) if fitted.output.points and not given.follow_up else fitted


def _counted(term: Learned, training: Training) -> Learned:
    if term.is_flat and term.rule is None:
        return term  # a flat shape's column was not read
    evidence = bin_evidence(training, term)
    if (old := term.evidence) is not None:
        evidence = replace(evidence, spread=old.spread, edited=old.edited, edf=old.edf)
        evidence = replace(evidence, loadings=old.loadings, within=old.within)
    else:  # an edit made it
        evidence = replace(evidence, edited=np.asarray(term.scores.any(axis=-1)))
    match term:
        case Table() | RuleTerm():
            weight = training.exposure(training.sample) * training.sample.weight_given
            found = tuple(of_rows(axis, training, weight) for axis in term.axes)
            return replace(term, evidence=replace(evidence, distributions=found))
        case Piecewise():
            if old is not None:
                evidence = replace(evidence, distributions=old.distributions)
            if (profile := term.profile) is not None and profile.is_estimated:
                profile = measured_profile(training, term).with_errors_of(profile)
            return replace(term, evidence=evidence, profile=profile)
        case _:
            assert_never(term)


def _as_if_trained(term: Learned, training: Training) -> Learned:
    """An imported term lacked evidence without having been edited, and a curve its profile."""
    term = replace(term, evidence=term.evidence and replace(term.evidence, edited=None))
    if isinstance(term, Piecewise):
        return replace(term, profile=measured_profile(training, term))
    return term
