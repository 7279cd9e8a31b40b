"""Makes up, without any rows, for the spread that a model's scores lose when its terms get coarser.

Keeping the mean is not enough for two kinds of model. What the terms no longer explain becomes
noise, so quantiles must move apart. And rows of high hazard leave first, so the more the scores
vary, the more a cohort's hazard sinks with time: the baseline must bend.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from pellucid.editing.curves import as_steps
from pellucid.editing.rescoring import as_scores
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.forms.hazard import BaselineHazard, HazardCurve
from pellucid.forms.output import Output
from pellucid.inspection.term_statistics import deviation, part_means, training_weight
from pellucid.runtime.arrays import Floats, quantile_positions

_ROWS = 2000
_LOG_BASELINES = np.linspace(-30, 30, 241)


def made_up_for(before: Fitted, after: Fitted) -> tuple[Fitted, str]:
    """`after`, adjusted if it needs to be, and words for the record."""
    output = before.output
    if after.form.terms == before.form.terms or not depends_on_spread(output):
        return after, ""
    if output.hazard:
        return _with_survival_kept(before, after, output.hazard)
    return _with_coverage_kept(before, after)


def depends_on_spread(output: Output) -> bool:
    return bool(output.hazard or output.loss.quantiles or output.loss.quantile not in (None, 0.5))


def _with_coverage_kept(before: Fitted, after: Fitted) -> tuple[Fitted, str]:
    """As if the noise were normal."""
    loss, checked = before.output.loss, before.record.validation
    normal = ndtri(np.array(loss.quantiles or [loss.quantile]))
    if loss.quantiles:
        noise = np.ptp(before.form.baseline + part_means(before.form).sum(axis=0)) / np.ptp(normal)
    elif checked:  # its pinball loss is the noise times the normal density
        noise = checked.loss * math.sqrt(2 * math.pi) * math.exp(normal[0] ** 2 / 2)
    else:
        return after, ""
    was, now = _spread(before), _spread(after)
    lost = np.sqrt((was - now).clip(0)) * np.sqrt(was + now)
    if not (shift := normal * (np.hypot(noise, lost) - noise)).any():
        return after, ""
    form = additive_form(after, "terms").shifted(shift)
    words = " Moved each quantile outward, by an estimate of what keeps its coverage."
    return replace(after, form=form), words


def _spread(fitted: Fitted) -> Floats:
    """The standard deviation of each of its scores, if terms are independent."""
    counted = (deviation(one) for one in fitted.form.learned_terms.values() if one.evidence)
    return np.hypot.reduce(np.nan_to_num([0 * fitted.form.baseline, *counted]), axis=0)


def _with_survival_kept(
    before: Fitted, after: Fitted, hazard: BaselineHazard
) -> tuple[Fitted, str]:
    """With the average score, and the share that lasts until each time, of `before`."""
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
        weight = training_weight(steps).ravel()[order]
        places = quantile_positions(weight, (np.arange(_ROWS) + 0.5) / _ROWS)
        # Terms of the same columns rise together, and the seed is alike before and after.
        rng = np.random.default_rng(sorted(term.features))
        total[:, 0] += rng.permutation(steps.scores.ravel()[order][places])
    return total


def _overall(scores: Floats) -> Floats:
    """The logarithm of these rows' cumulative hazard as one cohort, at each of the baselines."""
    own = np.exp((scores + _LOG_BASELINES).clip(-300, 300))
    least = own.min(axis=0)  # taken out, so that no survival is rounded to zero
    return np.log(least - np.log1p(np.expm1(least - own).mean(axis=0)))
