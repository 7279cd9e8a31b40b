"""Caps the targets that lie far out, unless the columns tell which rows have them.

One mistyped target, or a long tail of noise, draws a learner's splits to itself and swamps its
validation. If no column tells where such values fall, the best estimate of what they add to the
mean is the same for all rows. So that much is taken from them and shared out, as an actuary caps
large losses and loads the premium. Large values that do follow the columns stay as they are.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln, logsumexp

from pellucid.algorithms.finishing.centring import with_events
from pellucid.algorithms.folds import row_folds
from pellucid.algorithms.learning import Learning
from pellucid.algorithms.offsets import net_of_offset, with_offset
from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.grower import TreeGrower
from pellucid.algorithms.trees.state import TreeSettings
from pellucid.data.training import MIN_ROWS, TEACHING_ROWS, Sample, Training
from pellucid.forms.fitted import Form, Validation
from pellucid.forms.trees import find_leaves, read_columns
from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, Integers, typical_size
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import Workers, check_interrupt

_FAR = 8.0  # times the median distance from the median, which is 5.4 deviations of normal noise
_LEEWAY = 2.0  # a cap is this many times as far out as the rows that are shown to follow a column
_ODDS = 20.0  # that show it. By Ville's inequality, chance reaches them at most once in so many.
_GROWTH = 1.25  # of the number of rows, from one look to the next
_FEW_ROWS, _GAP = 10, 8.0  # the widest factor between neighbours that a real tail may have
_BINS = 255
_CONCENTRATIONS = (0.1, 1.0, 10.0)  # rows a cell, for Dirichlet priors
_PILOT = TreeSettings(max_leaves=64, min_leaf=2 * MIN_ROWS)


def with_capped_targets(
    training: Training,
    objective: Loss,
    workers: Workers,
    *,
    keeps_total: bool = True,
    has_lines: bool = False,
) -> Training:
    """The task with its targets capped and their total kept, or itself if none needs a cap.

    A learner that `has_lines` can follow one row far out along a column, so that row is spared.
    """
    sample = training.sample
    is_mean = training.classes is None and objective.estimates_mean
    if not is_mean or len(sample.y) <= TEACHING_ROWS:
        return training
    usual = float(np.median(training.multiplier(sample)))

    def scale(own: Sample) -> Floats:
        """A long exposure excuses a large count, but a short one does not make one event wild."""
        return np.maximum(training.multiplier(own) / usual, 1.0)

    if not (caps := _caps(training, sample.y / scale(sample), objective.link, workers)):
        return training

    def capped(own: Sample) -> Floats:
        y, times = own.y, scale(own)
        for cap in caps:
            y = np.where(cap.side * y > cap.side * cap.limit * times, cap.value * times, y)
        return np.where(_is_far_out(training, own), own.y, y) if has_lines else y

    share = sample.weight / sample.weight.sum()
    before, after = np.sum(share * sample.y), np.sum(share * capped(sample))

    def loaded(own: Sample) -> Sample:
        y, is_rate = capped(own), objective.link.multiplies
        if not keeps_total:
            return replace(own, y=y)
        return replace(own, y=y * (before / after) if is_rate else y + (before - after))

    held = training.evaluation and loaded(training.evaluation)
    return replace(training, sample=loaded(sample), evaluation=held)


def _is_far_out(training: Training, rows: Sample) -> Array:
    """In some numeric column, far beyond all but a few of the training rows."""
    is_far = np.zeros(len(rows.y), bool)
    for at in training.predictors:
        known = training.sample.columns[at]
        if known.dtype.kind == "f" and len(known := known[np.isfinite(known)]) > 2 * MIN_ROWS:
            low, high = (
                np.partition(known, [MIN_ROWS, -MIN_ROWS - 1])[[MIN_ROWS, -MIN_ROWS - 1]] / 2
            )
            is_far |= (high > low) & (np.abs(rows.columns[at] / 2 - low) / _GAP > high - low)
    return is_far


def uncapped(learning: Learning, capped: Training, training: Training, objective: Loss) -> Learning:
    """What was learned on `capped` targets, less any offset, in terms of the true ones."""
    if capped.sample is training.sample:
        return learning
    form, net = with_events(learning.form, Parts(training)), net_of_offset(training, objective)
    validation = learning.validation and _restated(
        learning.validation, form, capped, net, objective
    )
    return Learning(form, with_offset(validation, training, objective), learning.notes)


def _restated(
    validation: Validation, form: Form, given: Training, training: Training, objective: Loss
) -> Validation:
    """A validation on the `given` targets, with what the true ones add to each loss."""
    true, capped = (one.evaluation or one.sample for one in (training, given))
    if np.array_equal(true.y, capped.y):
        return validation
    own = training.sample
    level = objective.best_shift(own.y, training.offset(own)[:, None], own.weight)

    def raised(loss: float, scores: Floats) -> float:
        full, part = (objective.evaluate(one.y, scores, one.weight) for one in (true, capped))
        if objective.link.multiplies:
            return max(loss + full - part, 0.0)
        return full * math.sqrt(max(1 + (loss / full) ** 2 - (part / full) ** 2, 0.0))

    return replace(
        validation,
        loss=raised(validation.loss, form.scores(true.columns)),
        constant_loss=raised(validation.constant_loss, training.offset(true)[:, None] + level),
    )


class _Cap(NamedTuple):
    side: int  # 1 for the high targets, and -1 for the low
    limit: float
    value: float  # for those beyond the limit


def _caps(training: Training, y: Floats, link: Link, workers: Workers) -> list[_Cap]:
    """A tail is cut off at its limit. Values that lie nowhere near it become the median."""
    middle = float(np.quantile(y, 0.5, method="lower"))
    with np.errstate(over="ignore", invalid="ignore"):
        distance = (y - middle) / (unit := typical_size(y - middle))
    if not np.isfinite(distance).all():
        return []
    columns, caps = _Columns(training, distance.clip(-_FAR, _FAR), workers), []
    for side in (1,) if link.multiplies else (1, -1):
        reach = _reach(own := side * distance, columns)
        if len(beyond := own[own > reach]):
            limit = middle + side * unit * reach
            caps.append(_Cap(side, limit, middle if beyond.min() > _LEEWAY * reach else limit))
    return caps


def _reach(distance: Floats, columns: "_Columns") -> float:
    """How far out targets are kept on one side."""
    reach = _first_followed(distance, columns.binned) if distance.max() > _FAR else _FAR
    if np.count_nonzero(distance > reach) >= _PILOT.min_leaf:
        reach = max(reach, _first_followed(distance, columns.by_pilot))
    return reach


def _first_followed(distance: Floats, columns: list["_Cells"]) -> float:
    """Take in rows from the furthest on, until they are shown not to lie at random."""
    rows = np.flatnonzero(distance > _FAR / _LEEWAY)
    rows = rows[np.argsort(-distance[rows])]
    falling, count = -distance[rows], MIN_ROWS
    while count <= len(rows):
        check_interrupt()
        count = int(falling.searchsorted(falling[count - 1], "right"))  # ties have no order
        odds = [cells.log_odds(rows[:count]) for cells in columns]
        if logsumexp(odds) > math.log(_ODDS * len(odds)):
            return _reach_of(distance[rows[:count]])
        # A cluster of far rows gets a look of its own, before nearer ones dilute it.
        cluster = falling.searchsorted(falling[min(count, len(rows) - 1)] / _LEEWAY)
        count = max(min(math.ceil(_GROWTH * count), int(cluster)), count + 1)
    return _FAR


def _reach_of(followed: Floats) -> float:
    """If the few furthest rows follow the columns, they are real up to any gap among them."""
    if len(followed) > _FEW_ROWS:
        return float(_LEEWAY * followed[-1])
    rising = followed[::-1]
    # In a Pareto tail with their median, a gap this wide comes about once in thirty times.
    gap = np.clip((np.median(rising) / rising[0]) ** 5, _LEEWAY, _GAP)
    return float(gap * rising[np.argmax(np.append(rising[1:] > gap * rising[:-1], True))])


@dataclass(frozen=True, eq=False)
class _Cells:
    """A division of the rows, whose first cells have an order."""

    codes: Integers
    ordered: int

    @cached_property
    def share(self) -> Floats:
        return np.bincount(self.codes) / len(self.codes)

    def log_odds(self, rows: Integers) -> float:
        """The Bayes factor for these rows' favouring some cells, against their lying at random.

        They may favour one side of a cut, one cell, or many cells a little.
        """
        share, count = self.share, len(rows)
        found = np.bincount(self.codes[rows], minlength=len(share))
        inside = found[: self.ordered].cumsum(), share[: self.ordered].cumsum()
        odds = [_odds_of_regions(*inside, count), _odds_of_regions(found, share, count)]
        found, share = found[found > 0], share[found > 0]
        for prior in np.multiply(_CONCENTRATIONS, np.count_nonzero(self.share)):
            own = gammaln(found + prior * share) - gammaln(prior * share) - found * np.log(share)
            whole = gammaln(prior) - gammaln(prior + count)
            odds.append(own.sum() + whole - math.log(len(_CONCENTRATIONS)))
        return float(np.logaddexp.reduce(odds)) - math.log(3)


def _odds_of_regions(found: Integers, share: Floats, count: int) -> float:
    """The log of the mean Bayes factor for a region's having any other chance than its share."""
    if not (is_proper := (share > 0) & (share < 1 - 1e-12)).any():
        return 0.0
    found, share = found[is_proper], share[is_proper]
    chance = found * np.log(share) + (count - found) * np.log1p(-share)
    odds = betaln(found + 1, count - found + 1) - chance
    return float(np.logaddexp.reduce(odds)) - math.log(len(odds))


@dataclass(frozen=True, eq=False)
class _Columns:
    """The divisions that far rows might follow. Most tables never need them."""

    training: Training
    body: Floats  # the target without its tails
    workers: Workers

    @cached_property
    def _ranked(self) -> BinnedColumns:
        return BinnedColumns(self.training, self.workers, _BINS)

    @cached_property
    def binned(self) -> list[_Cells]:
        ranks = self._ranked.ranks
        return [_Cells(ranks.codes[at], ranks.ordered[at]) for at in self.training.predictors]

    @cached_property
    def by_pilot(self) -> list[_Cells]:
        """Rows by their leaf in a tree on the other half, which sees columns act together."""
        sample, grower = self.training.sample, TreeGrower(self._ranked, _PILOT)
        half = row_folds(self.body, self.training.groups, 2, np.random.default_rng(0))
        table, predicted = read_columns(self._ranked.readings, sample.columns), np.zeros(len(half))
        for own in np.unique(half) if half.min() < half.max() else ():
            used = np.flatnonzero(half != own)
            tree = grower.grow(used, np.ones(len(used)), self.body[used], 0).tree
            predicted += (half == own) * tree.value[find_leaves(tree, *table), 0]
        values, codes = np.unique(predicted, return_inverse=True)
        return [_Cells(codes, len(values))]
