"""Keeps a model's overall survival when its terms get coarser, without any rows.

Rows of high hazard leave first, so the more the scores vary, the more the whole cohort's hazard
sinks with time. No intercept can make up for a change in that. The baseline must bend.
"""

from dataclasses import replace

import numpy as np

from pellucid.editing.curves import as_steps
from pellucid.editing.rescoring import as_scores
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.forms.hazard import HazardCurve
from pellucid.inspection.term_statistics import training_weight
from pellucid.runtime.arrays import Floats

_ROWS = 2000
_LOG_BASELINES = np.linspace(-30, 30, 241)


def with_survival_kept(before: Fitted, after: Fitted) -> tuple[Fitted, str]:
    """With the average score, and the share that lasts until each time, of `before`; and words."""
    if (hazard := before.output.hazard) is None or after.form.terms == before.form.terms:
        return after, ""
    old, new = _likely_scores(before), _likely_scores(after)
    form, shift = additive_form(after, "terms"), as_scores(after, old.mean(0) - new.mean(0))
    after = replace(after, form=replace(form, intercept=form.intercept + shift))
    # An offset's values are unknown, but the intercept has centred them.
    centre = 0.0 if before.schema.offset is None else old.mean()
    was, now = (_overall(before.output.linear(one - centre)) for one in (old, new + shift))
    moves = np.interp(was, now, _LOG_BASELINES) - _LOG_BASELINES

    def bent(curve: HazardCurve) -> HazardCurve:
        cumulative = np.array(curve.cumulative)
        move = np.interp(np.log(cumulative.clip(1e-300)), _LOG_BASELINES, moves)
        return HazardCurve.rounded(curve.stratum, curve.times, cumulative * np.exp(move))

    output = replace(after.output, hazard=replace(hazard, curves=tuple(map(bent, hazard.curves))))
    words = " Adjusted the baseline hazard, by an estimate of what keeps the overall survival."
    return replace(after, output=output), words * bool(hazard.curves)


def _likely_scores(fitted: Fitted) -> Floats:
    """(rows, 1): of made-up training rows, in which terms are independent."""
    form = additive_form(fitted, "terms")
    total = np.tile(form.intercept, (_ROWS, 1))
    for term in form.learned_terms.values():
        if term.evidence is None:  # a person's rule, which the baseline knows nothing of
            continue
        steps = term if term.rule is not None else as_steps(fitted.schema, term)
        order = steps.scores.ravel().argsort()
        shares = training_weight(steps).ravel()[order].cumsum()
        places = shares.searchsorted((np.arange(_ROWS) + 0.5) / _ROWS * shares[-1])
        # Terms of the same columns rise together, and the seed is alike before and after.
        rng = np.random.default_rng(sorted(term.features))
        total[:, 0] += rng.permutation(steps.scores.ravel()[order][places])
    return total


def _overall(scores: Floats) -> Floats:
    """The logarithm of these rows' cumulative hazard as one cohort, at each of the baselines."""
    own = np.exp((scores + _LOG_BASELINES).clip(-300, 300))
    least = own.min(axis=0)  # taken out, so that no survival is rounded to zero
    return np.log(least - np.log1p(np.expm1(least - own).mean(axis=0)))
