"""Cox's partial likelihood, with Efron's method for ties.

Its gradient is that of a Poisson loss on the event, whose exposure is the baseline hazard that the
row has been through. So learners treat it as that loss, and renew the baseline as scores move.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pellucid.data.follow_up import FollowUp
from pellucid.losses.base import Loss
from pellucid.losses.deviances import Poisson
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.jit import kernel
from pellucid.runtime.threads import check_interrupt

_LEAST_EXPOSURE = 1e-100  # stands for none, and has a logarithm
_CHUNK_VALUES = 2**20


@dataclass(frozen=True)
class Cox(Loss):
    """`y` is the event. A row's loss depends on the others at risk, so ask `among` first."""

    name, metric, link = "cox", "partial deviance", Link.LOG
    is_timed = True

    def among(
        self, follow_up: FollowUp | None, weight: Floats, rows: Integers | None = None
    ) -> "PartialLikelihood":
        assert follow_up is not None
        return PartialLikelihood(follow_up if rows is None else follow_up.take(rows), weight)

    def loss(self, y: Array, score: Floats) -> Floats:
        raise ParameterError("This is not offered for a model of the time to an event.")

    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        return self.loss(y, score), score

    def check_targets(self, y: Array) -> None:
        if not y.any():
            raise DataError(
                "There are no events: every row is censored. The event must be 1 or true where it "
                "happened."
            )

    def as_metric(self, mean_loss: Any) -> Any:
        return 2 * mean_loss

    def best_shift(self, y: Array, scores: Floats, weight: Floats) -> Floats:
        """The baseline takes up any constant, so this is the one that makes scores average zero."""
        return np.array([-np.sum(weight / weight.sum() * scores[:, 0])])

    least_loss_shift = best_shift


class Hazards(NamedTuple):
    """The baseline that suits some hazard ratios best."""

    steps: Floats  # (moments,)
    exposure: Floats  # (rows,): the sum of the steps at which it was at risk
    rivals: Floats  # (events that count,): the risk among which each happened


class PartialLikelihood(Cox):
    """The loss of some rows together. Its methods take all of those rows, in their order."""

    def __init__(self, follow_up: FollowUp, weight: Floats) -> None:
        self._line = line = follow_up.timeline
        self._unit = weight.max()
        self._weight, self._has_entries = weight / self._unit, follow_up.entry.max() > -np.inf
        self._continues = line.time > -np.inf
        events = np.flatnonzero(follow_up.event & (self._weight > 0))
        self._events = events[line.last[events].argsort(kind="stable")]
        self._moment = moment = line.last[self._events]
        self._ties = ties = np.bincount(moment, minlength=len(line.time))
        # Efron: tied events happen in turn, each with their mean weight, and a share of all gone.
        self._gone = (np.arange(len(moment)) - (ties.cumsum() - ties)[moment]) / ties[moment]
        self._mean_weight = self._by_moment(self._weight[self._events])[moment] / ties[moment]

    def hazards(self, ratio: Floats) -> Hazards:
        line, risk, moment = self._line, self._weight * ratio, self._moment
        joining = np.bincount(line.last, risk, len(line.time))
        if self._has_entries:
            joining -= np.bincount(line.before, risk, len(line.time))
        _accumulate(joining[:, None], self._continues, True)
        tied = self._by_moment(risk[self._events])[moment]
        rivals = np.maximum(joining[moment], tied) - self._gone * tied + 1e-300
        each = self._mean_weight / rivals
        steps = self._by_moment(each)
        _accumulate((so_far := steps.copy())[:, None], self._continues, False)
        exposure = so_far[line.last]
        if self._has_entries:
            exposure -= so_far[line.before]
        exposure[self._events] -= self._by_moment(each * self._gone)[moment]
        return Hazards(steps, exposure.clip(_LEAST_EXPOSURE, out=exposure), rivals)

    def event_losses(self, hazards: Hazards) -> Floats:
        """Each row's loss, beyond `exposure * exp(score) - y * score`."""
        logs = self._by_moment(np.log(hazards.rivals / self._mean_weight))
        losses = np.zeros(len(self._weight))
        losses[self._events] = (logs / self._ties.clip(1))[self._moment] - 1
        return losses

    def loss_pearson_gradient(self, y: Array, scores: Floats) -> tuple[Floats, Floats, Floats]:
        score = self.link.bounded(scores)[:, 0]
        hazards = self.hazards(ratio := np.exp(score))
        expected = hazards.exposure * ratio
        losses, gradient = expected - y * score + self.event_losses(hazards), expected - y
        return losses, gradient**2 / expected, gradient[:, None]

    def loss(self, y: Array, score: Floats) -> Floats:
        """Shares of minus the log partial likelihood, each near that row's own influence on it."""
        return self.loss_pearson_gradient(y, score[:, None].copy())[0]

    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        """The hessian is that with the baseline held. See `taken_by_baseline` for the rest."""
        ratio = self._ratios(score)
        expected = self.hazards(ratio).exposure * ratio
        return expected - y, expected

    def by_rows(self, scores: Floats) -> tuple[Loss, Floats]:
        return Poisson(), np.log(self.hazards(self._ratios(scores[:, 0])).exposure)

    def taken_by_baseline(self, score: Floats, design: Callable[[Integers], Any]) -> Floats:
        """What to subtract from `X.T @ diag(weight * hessian) @ X` for the exact information.

        `design` gives some rows of X, as an array or a CSR matrix.
        """
        risk, width = self._weight * (ratio := self._ratios(score)), design(np.arange(1)).shape[1]
        scale, lean, spread = self._factors(self.hazards(ratio).rivals)
        total, carried, step = np.zeros((width, width)), 0.0, 1 + _CHUNK_VALUES // width
        for start in range(0, len(self._ties), step)[::-1]:
            own = slice(start, start + step)
            at_risk, tied = self._joining(own, risk, design, width)
            at_risk[-1] += carried
            _accumulate(at_risk, self._continues[own], True)
            carried = at_risk[0] * self._continues[start]
            means = scale[own] * (at_risk - lean[own] * tied)
            turns = (spread[own] * tied)[self._ties[own] > 1]
            total += means.T @ means + turns.T @ turns
        return total * self._unit

    def _joining(
        self, moments: slice, risk: Floats, design: Callable[[Integers], Any], width: int
    ) -> Floats:
        """(2, moments, columns): risk times X, of those who join going back, and of the events."""
        moment, row, shares = self._changes
        sums, step = np.zeros((2, len(self._ties[moments]), width)), 1 + _CHUNK_VALUES // width
        first, last = moment.searchsorted([moments.start, moments.stop])
        for start in range(first, last, step):
            check_interrupt()
            own = slice(start, min(start + step, last))
            amounts = shares[own] * risk[row[own], None]
            _add_rows(*_compressed(design(row[own])), moment[own] - moments.start, amounts, sums)
        return sums

    @cached_property
    def _changes(self) -> tuple[Integers, Integers, Floats]:
        """Exits and late entries in order: the moment, the row, and its shares in `_joining`."""
        line, count = self._line, len(self._weight)
        late = np.flatnonzero(self._continues[line.before])
        moment, row = np.append(line.last, line.before[late]), np.append(np.arange(count), late)
        shares = np.zeros((len(row), 2))
        shares[:count, 0], shares[count:, 0], shares[self._events, 1] = 1, -1, 1
        order = moment.argsort(kind="stable")
        return moment[order], row[order], shares[order]

    def _factors(self, rivals: Floats) -> tuple[Floats, Floats, Floats]:
        """For each moment, as columns: the root of the sum over its events of squared means."""
        each = self._mean_weight / rivals / rivals
        size = self._by_moment(each)
        lean = self._by_moment(each * self._gone) / size.clip(1e-300)
        spread = self._by_moment(each * (self._gone - lean[self._moment]) ** 2)
        return np.sqrt(size)[:, None], lean[:, None], np.sqrt(spread)[:, None]

    def _ratios(self, score: Floats) -> Floats:
        return np.exp(self.link.bounded(score.copy()))

    def _by_moment(self, of_events: Floats) -> Floats:
        return np.bincount(self._moment, of_events, len(self._continues)).astype(float, copy=False)


def _compressed(rows: Any) -> tuple[Integers, Integers, Floats]:
    """A dense or CSR matrix as the start of each row, and each entry's column and value."""
    if isinstance(rows, np.ndarray):
        count, width = rows.shape
        return np.arange(count + 1) * width, np.tile(np.arange(width), count), rows.ravel() + 0.0
    return rows.indptr.astype(np.intp), rows.indices.astype(np.intp), rows.data + 0.0


@kernel
def _add_rows(
    starts: Array, places: Array, values: Array, moment: Array, amounts: Array, sums: Array
) -> None:
    """Add each row of a sparse matrix, times its two amounts, to its moment's two sums."""
    for row in range(len(moment)):
        for side in range(2):
            own, amount = sums[side, moment[row]], amounts[row, side]
            for at in range(starts[row], starts[row + 1] if amount else 0):
                own[places[at]] += amount * values[at]


@kernel
def _accumulate(values: Array, continues: Array, backwards: bool) -> None:
    """Running sums down (moments, columns), in place, which start afresh in each stratum."""
    for turn in range(1, len(values)):
        later = len(values) - turn if backwards else turn
        to, source = (later - 1, later) if backwards else (later, later - 1)
        for column in range(values.shape[1] if continues[later] else 0):
            values[to, column] += values[source, column]
