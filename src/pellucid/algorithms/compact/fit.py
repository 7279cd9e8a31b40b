"""Fits a compact model: a few items that follow a teacher, in round numbers."""

import itertools

import numpy as np

from pellucid.algorithms.compact.assemble import Effects, Rounding, item_terms
from pellucid.algorithms.compact.candidates import Proposer
from pellucid.algorithms.compact.items import CodedColumn, CodedRows, coded_column
from pellucid.algorithms.compact.search import Goal, ItemSearch, SquaredErrors, Student
from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.finishing.centring import measured_form
from pellucid.algorithms.finishing.finish import without_thin_effects
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.terms import Learned, Table
from pellucid.losses.base import Loss
from pellucid.losses.links import Link, TargetScale
from pellucid.losses.registry import usual_loss
from pellucid.runtime.arrays import Floats, Integers, root_mean_square
from pellucid.runtime.threads import single_threaded

_SEARCH_ROWS = 10_000  # enough, as the teacher's predictions have no noise
_FIT_VALUES = 2**23  # rows times items, in the last fit
_COLUMNS = 30  # the teacher's most important are searched, or one for each item if that is more
_ROUNDING = 0.05  # the coarsest step of effects, in standard deviations of the teacher's scores


def fit_compact(
    training: Training,
    loss: Loss,
    teacher: Additive,
    most: int,
    any_pair: bool,
    rng: np.random.Generator,
) -> Additive:
    """At most so many items. Without `any_pair`, only the teacher's pairs of columns may join.

    The teacher is a sum of tables that was fitted to the same rows.
    """
    sample = training.sample
    teacher = without_thin_effects(teacher, training.schema, training.min_rows)
    columns, pairs = _columns_and_pairs(training, teacher, max(most, _COLUMNS))
    terms: list[Learned] = []
    with single_threaded():
        teaching = _Teaching(training, loss, teacher.scores(sample.columns), rng)
        rounding = Rounding.within(_ROUNDING * teaching.spread)
        if columns:
            rows, student = teaching.search(columns, pairs, any_pair, most)
            terms = item_terms(teaching.effects(rows, student), rows, training.schema, rounding)
    form = measured_form(training, np.zeros(loss.outputs), terms)
    return form.shifted(rounding.effects(teaching.intercept(form), finer=2))


def _columns_and_pairs(
    training: Training, teacher: Additive, most: int
) -> tuple[list[CodedColumn], list[tuple[int, int]]]:
    """The columns that move the teacher most, and its pairs by their places among those."""

    def size(table: Table) -> float:
        assert table.evidence is not None
        return root_mean_square(np.abs(table.scores).max(axis=-1), table.evidence.weight)

    ranked = sorted((one for one in teacher.tables.values() if not one.is_flat), key=size)[::-1]
    used = sorted(list(dict.fromkeys(at for one in ranked for at in one.features))[:most])
    shapes = {one.features: one for one in ranked}
    pairs = [one for one in shapes if len(one) == 2 and {*one} <= {*used}]
    columns = [coded_column(training, at, shapes.get((at,))) for at in used]
    return columns, [(used.index(first), used.index(second)) for first, second in pairs]


class _Teaching:
    """The teacher's predictions for the training rows, scaled to about one."""

    def __init__(
        self, training: Training, loss: Loss, scores: Floats, rng: np.random.Generator
    ) -> None:
        self._training, self._rng, self._best_shift = training, rng, loss.best_shift
        sample = training.sample
        loss, implied = loss.among(sample.follow_up, sample.weight).by_rows(scores)
        scores = scores + implied[:, None]
        self._loss, self._true_scores = loss, scores
        link, offset = loss.link, (training.offset(sample) + implied)[:, None]
        self._weight = weight = evidence_weights(training)
        followed = Link.IDENTITY if loss.cuts else link  # grades tell about as much at any score
        means = followed.mean(scores)[:, 0] if loss.outputs == 1 else followed.mean(scores)
        self._scale = scale = TargetScale.of(link, means.ravel(), weight.repeat(loss.outputs))
        means, self._scores = scale.working(means), (scores - scale.origin) / scale.unit - offset
        if link.multiplies and loss.estimates_mean:  # rows then count as the loss would count them
            own = scale if loss.is_scale_free else TargetScale()
            hessian = loss.fisher_derivatives(means, scores - own.origin)[1][:, 0]
            weight = weight * hessian / means
        outputs = max(loss.outputs, 2)
        following = SquaredErrors(outputs) if loss.quantiles else usual_loss(followed, outputs)
        self._goal = Goal(following, means, weight, offset)

    @property
    def spread(self) -> float:
        """Of the teacher's scores. If it is a constant, a size that keeps some digits of that."""
        spread = float(self._scores.std(axis=0).max()) * self._scale.unit
        return max(spread, 1e-11 * float(np.abs(self._true_scores).max())) or 1.0

    def search(
        self, columns: list[CodedColumn], pairs: list[tuple[int, int]], any_pair: bool, most: int
    ) -> tuple[CodedRows, Student]:
        some, times = self._sampled(_SEARCH_ROWS)
        rows, goal = (
            CodedRows.of(columns, self._training, some),
            self._goal.of(some, times),
        )
        proposer = Proposer(rows, pairs, any_pair)
        search = ItemSearch(rows, goal, proposer, self._scores[some], self._noise())
        return rows, search.best(most)

    def effects(self, searched: CodedRows, student: Student) -> Effects:
        """Fitted again, on more rows. An item that then goes against a constraint is dropped."""
        items, coefficients = student.items, student.coefficients
        some, times = self._sampled(_FIT_VALUES // len(coefficients))
        design = CodedRows.of(searched.columns, self._training, some).design(items)
        goal, signs = (
            self._goal.of(some, times),
            np.array([0, *map(searched.sign, items)]),
        )
        while True:
            coefficients = goal.refitted(design, coefficients, 10)[0]
            is_allowed = coefficients * signs[:, None] >= 0
            if (is_kept := is_allowed.any(axis=1)).all():
                coefficients = np.where(is_allowed, coefficients, 0.0)
                if self._loss.link.has_classes and self._loss.outputs > 1:
                    # Adding the same to every class would change nothing.
                    coefficients = coefficients - np.median(coefficients, axis=1, keepdims=True)
                return list(zip(items, self._scale.unit * coefficients[1:], strict=True))
            items = list(itertools.compress(items, is_kept[1:]))
            design, coefficients, signs = design[is_kept], coefficients[is_kept], signs[is_kept]

    def intercept(self, form: Additive) -> Floats:
        sample = self._training.sample
        return self._best_shift(sample.y, form.scores(sample.columns), sample.weight)

    def _noise(self) -> float:
        """The deviance that an item would save by fitting nothing but the targets' noise."""
        y, weight = self._training.sample.y, self._weight
        steps, hessians = self._loss.newton_steps(y, self._true_scores, weight)
        influence = hessians / hessians.sum() * (steps / self._scale.unit)
        if (pieces := self._training.pieces) > 1:  # a row's classes cancel, and are no noise
            influence = influence.reshape(len(influence), -1, pieces).sum(axis=2)
            weight = weight.reshape(-1, pieces).sum(axis=1)
        variance = (influence**2 / weight).sum()
        return float(variance * self._goal.derivatives(self._scores)[1].sum())

    def _sampled(self, most: int) -> tuple[Integers, Floats]:
        """About so many rows, and how many each stands for. Those that say more are likelier.

        So are those with unusual scores, or a rare level with a large effect would be missed.
        """
        if (count := len(self._scores)) <= most:
            return np.arange(count), np.ones(count)
        says = self._goal.derivatives(self._scores)[1].sum(axis=1)
        far = says * ((self._scores - self._scores.mean(axis=0)) ** 2).sum(axis=1) + 1e-300
        chance = ((1 + says / says.mean() + far / far.mean()) / 3 * most / count).clip(max=1)
        rows = np.flatnonzero(self._rng.random(count) < chance)
        return rows, 1 / chance[rows]
