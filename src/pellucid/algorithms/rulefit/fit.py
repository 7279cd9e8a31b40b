"""Fits RuleFit. Each fold grows its own rules, so that validation judges the whole method."""

import itertools
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from pellucid.algorithms.bins import readable_cuts
from pellucid.algorithms.finishing.centring import centred_form
from pellucid.algorithms.linear.design import Candidate, Candidates, gather
from pellucid.algorithms.linear.factors import (
    Monomial,
    has_line,
    indicators,
    mean_filled_line,
    terms_of,
)
from pellucid.algorithms.linear.path import LassoTask, PathSearch, fit_path
from pellucid.algorithms.linear.trace import Trace
from pellucid.algorithms.outliers.bulk import special_values
from pellucid.algorithms.outliers.lines import line_basis, shortened
from pellucid.algorithms.outliers.targets import with_capped_targets
from pellucid.algorithms.rulefit.rules import RuleEnsemble, RuleGrower
from pellucid.algorithms.rules.pruning import tidy_rule
from pellucid.data.training import Training, is_ordinary
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.condition import Conjunction
from pellucid.forms.powers import Powers
from pellucid.forms.products import Product
from pellucid.forms.terms import RuleTerm
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import warn
from pellucid.runtime.threads import Workers, single_threaded

_STEPS = 20
_MOST_FOLDS, _ENOUGH_ROWS = 3, 1500  # few, as each fold grows its own trees
_CLIPPED_SHARE = 0.025  # at each end of a line
_CLIP_LEEWAY = 0.005  # the share of its range by which a line's end moves to be a short number
_LINE_DEVIATION = 0.4  # about that of an average rule
_NO_RULE = (
    "No rule did better than a constant in validation, so the first that were found are given, "
    "if any. They may be noise: check the target, or use more rows."
)


@dataclass(frozen=True)
class RuleFitSettings:
    ensemble: RuleEnsemble
    max_rules: int | None
    alpha: float | None
    linear_terms: bool
    scale_rules: bool


def fit_rulefit(
    training: Training,
    objective: Loss,
    settings: RuleFitSettings,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Additive, Trace]:
    task = LassoTask(training, objective, most_folds=_MOST_FOLDS, enough_rows=_ENOUGH_ROWS)
    grower = RuleGrower(task, settings.ensemble, workers)
    numeric = [at for at in training.predictors if settings.linear_terms and has_line(training, at)]
    lines = [line for at in numeric if (line := _line_or_flag(training, at))]

    def build(weight: Floats, generator: np.random.Generator) -> Candidates:
        candidates = gather([*lines, *grower.rules(weight, generator)], task.columns, weight)
        return _with_penalties(candidates, settings.scale_rules)

    search = PathSearch(_STEPS, settings.alpha, settings.max_rules)
    with single_threaded():
        path = fit_path(task, build, search, rng, workers)
        intercept, used = path.solution()
    terms = terms_of((cast(Monomial, source), own) for source, own in used if not source.is_bits)
    renamed = {}
    for source, own in used:
        if source.is_bits:
            rule = _tidied(training, source)
            terms.append(RuleTerm(rule, np.array([np.zeros_like(own), own])))
            renamed[source] = Product(conditions=rule.conditions)
    return centred_form(training, intercept, terms), path.trace(renamed)


def find_rules(
    training: Training,
    objective: Loss,
    ensemble: RuleEnsemble,
    limit: int | None,
    rng: np.random.Generator,
    workers: Workers,
) -> list[Product]:
    """The rules of a model without lines or, with no limit, all the distinct candidates.

    If that model is a constant, the first rules on the path stand in, or else the simplest.
    """
    training = with_capped_targets(training, objective, workers)
    if limit is not None:
        settings = RuleFitSettings(ensemble, limit, None, linear_terms=False, scale_rules=False)
        trace = fit_rulefit(training, objective, settings, rng, workers)[1]
        is_used = np.count_nonzero(trace.coefficients, axis=2) > 0
        if not is_used[trace.chosen].any():
            warn(_NO_RULE)
        for step in is_used[trace.chosen :]:
            if step.any():
                return list(itertools.compress(trace.products, step))
    task = LassoTask(training, objective)
    nodes = RuleGrower(task, ensemble, workers).rules(task.weight, rng)
    distinct = gather(nodes, task.columns, task.weight).sources[:limit]
    return [Product(conditions=_tidied(training, node).conditions) for node in distinct]


def _tidied(training: Training, node: Candidate) -> Conjunction:
    """A node's rule, without the conditions and bounds that decide no training row."""
    rule = Conjunction(training.schema, node.product.conditions)
    return tidy_rule(training, rule, np.ones(len(training.sample.y), bool), recut=False)


def _with_penalties(candidates: Candidates, scale_rules: bool) -> Candidates:
    scale = candidates.deviation.copy() if scale_rules else np.ones(candidates.design.width)
    scale[: len(candidates.design.numbers)] = 1 / _LINE_DEVIATION
    return replace(candidates, penalty=candidates.penalty._replace(scale=scale))


def _line_or_flag(training: Training, feature: int) -> Candidate | None:
    """A line, or for a column of two values the rule that says the same.

    None if only a few rows differ from the rest, as its effect would then tell of them alone.
    """
    column, kind = training.sample.columns[feature], training.schema.features[feature].kind
    on_line = is_ordinary(column, special_values(training, feature))
    values, places = column[on_line], [training.min_pieces - 1, -training.min_pieces]
    if len(values) < 2 * training.min_pieces:
        return None
    if (inner := np.partition(values, places)[places])[0] == inner[1]:
        return None
    if np.isin(values, inner).all():
        hints = training.hints[feature]
        basis = Powers(Intervals(feature, readable_cuts(inner[:1], inner[1:], kind), hints.special))
        return Monomial(tuple(indicators(training, basis, [1], hints.direction)))
    return _clipped_line(training, feature, on_line, inner)


def _clipped_line(
    training: Training, feature: int, on_line: Array, inner: Floats
) -> Candidate | None:
    """Level beyond the outer quantiles or, if those are one value, beyond the `inner` values."""
    values, kind = training.sample.columns[feature][on_line], training.schema.features[feature].kind
    weight = training.sample.sample_weight
    weight = None if weight is None else weight[on_line]
    shares = [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]
    ends = np.quantile(values, shares, method="inverted_cdf", weights=weight)
    ends = ends if ends[0] < ends[1] else inner
    ends = shortened(ends, _CLIP_LEEWAY * ends[1] - _CLIP_LEEWAY * ends[0], kind)
    basis = line_basis(training, feature, (float(ends[0]), float(ends[1])))
    return Monomial((mean_filled_line(training, basis),)) if basis.degree else None
