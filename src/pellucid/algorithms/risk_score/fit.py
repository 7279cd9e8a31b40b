"""Fits a risk score: a checklist in whole points, and the scale that turns a total into a risk."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.compact.items import CODES, CodedItem, CodedRows, coded_column, members
from pellucid.algorithms.compact.scan import MOST_LEVELS
from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.finishing.centring import measured_form
from pellucid.algorithms.folds import against_constant
from pellucid.algorithms.risk_score.search import Checklist, ChecklistSearch, plain_conditions
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.condition import Conjunction
from pellucid.forms.fitted import Validation
from pellucid.forms.output import Points
from pellucid.forms.terms import RuleTerm
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import DataError
from pellucid.runtime.threads import single_threaded

_SEARCH_ROWS = 100_000  # of each class; more would hardly change a few whole numbers


@dataclass(frozen=True)
class ChecklistLimits:
    max_items: int
    max_points: int
    required: Collection[int]  # positions of columns
    forbidden: Collection[int]


@dataclass(frozen=True, eq=False)
class RiskScore:
    form: Additive
    scale: Points
    validation: Validation | None


def fit_risk_score(
    training: Training, loss: Loss, limits: ChecklistLimits, rng: np.random.Generator
) -> RiskScore:
    """An eval_set chooses among the best checklists of each length."""
    used = [at for at in training.predictors if at not in limits.forbidden]
    some, weight = _sampled(training, rng)
    rows = CodedRows.of([coded_column(training, at, None, False) for at in used], training, some)
    required = [used.index(at) for at in limits.required]
    for at in (at for at in required if not plain_conditions(rows, at)):
        raise DataError(
            f"Column {training.schema.names[used[at]]!r} is required, but no condition on it has "
            f"{rows.least} or more rows on either side."
        )
    shortest = limits.max_items if training.evaluation is None else len(required)
    with single_threaded():
        search = ChecklistSearch(rows, training.sample.y[some], weight, required)
        lengths = range(shortest, limits.max_items + 1)
        checklists = [search.best(most, limits.max_points) for most in lengths]
        found = [_risk_score(training, loss, rows, one) for one in checklists]
    return min(found, key=lambda one: one.validation.loss if one.validation else 0)


def _sampled(training: Training, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """The rows to search on, and their weights. A rare class keeps all of its rows."""
    y, weight = training.sample.y.astype(np.intp), evidence_weights(training)
    if len(y) <= 2 * _SEARCH_ROWS:
        return np.arange(len(y)), weight
    chance = (_SEARCH_ROWS * weight / np.bincount(y, weight)[y]).clip(max=1)
    some = np.flatnonzero(rng.random(len(y)) < chance)
    # The sample has noise of its own, so it is worth fewer rows than it stands for.
    variance = weight * (y - np.average(y, weights=weight)) ** 2
    return some, weight[some] / chance[some] / np.average(1 / chance, weights=variance)


def _risk_score(training: Training, loss: Loss, rows: CodedRows, checklist: Checklist) -> RiskScore:
    terms = [_term(training, rows, *one) for one in checklist.points.items()]
    terms.sort(key=lambda term: -term.scores[1, 0])
    form, sample = measured_form(training, np.zeros(1), terms), training.sample
    scores = checklist.multiplier * form.scores(sample.columns)
    intercept = loss.best_shift(sample.y, scores, sample.weight).item()
    scale = Points(-intercept / checklist.multiplier, 1 / checklist.multiplier)
    if (held := training.evaluation) is None:
        return RiskScore(form, scale, None)
    constant = loss.best_shift(sample.y, 0 * scores, sample.weight)
    scores = intercept + checklist.multiplier * form.scores(held.columns)
    validation = against_constant(loss, held.y, held.weight, scores, constant, "eval_set")
    return RiskScore(form, scale, validation)


def _term(training: Training, rows: CodedRows, item: CodedItem, points: int) -> RuleTerm:
    """It names the side with fewer rows if it can, so that a new gap or level goes with most."""
    column, sizes, codes = rows.columns[item.column], rows.sizes[item.column], item.codes
    other, ordered = int(rows.met[item.column]) & ~codes, (1 << column.ordered) - 1
    is_one_run = not (run := other & ordered) & (run + (run & -run))
    can_name = is_one_run and not sizes[CODES - 1] and (other & ~ordered).bit_count() <= MOST_LEVELS
    if can_name and (sizes @ members(other), points) < (sizes @ members(codes), 0):
        codes, points = other, -points
    rule = Conjunction(training.schema, (column.condition(codes),))
    return RuleTerm(rule, np.array([[0.0], [points]]))
