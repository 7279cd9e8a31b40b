"""The loss of ordered grades under proportional odds. A target is its grade's position.

The log-odds of being above a cut are the score less that cut. One cut is always zero, as the
intercept already moves them all.
"""

from dataclasses import dataclass, replace

import numpy as np

from pellucid.losses.base import Loss, OwnDerivatives
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError

_MOST_STEPS, _MOST_HALVINGS = 50, 40
_SETTLED = 1e-18  # a Newton step's gain, for each unit of weight
_LONGEST = 20.0  # of a shift or a step, in log-odds
_MOST_STRETCH = 2.0  # beyond a slope of one. Grades that the scores separate would ask for any.


@dataclass(frozen=True)
class Ordinal(Loss):
    name, metric, link = "ordinal", "log loss", Link.CUMULATIVE
    is_estimated = True
    cuts: tuple[float, ...] = (0.0, 1.0)
    errors: tuple[float, ...] = ()  # of each cut's distance from the intercept, if they are known

    def __post_init__(self) -> None:
        rises = len(self.cuts) > 1 and (np.diff(self.cuts) > 0).all()
        if not (rises and 0 in self.cuts and len(self.errors) in (0, len(self.cuts))):
            raise ParameterError("The cuts between grades must rise, and one must be zero.")

    @classmethod
    def of_shares(cls, y: Array, weight: Floats, upper_grade: int) -> "Ordinal":
        """With the cuts of a model that has only an intercept."""
        totals = np.bincount(y.astype(np.intp), weight / weight.sum()).clip(1e-12)
        logits = np.log(totals.cumsum()[:-1] / totals[::-1].cumsum()[-2::-1])
        return cls(tuple((logits - logits[upper_grade - 1]).tolist()))

    @property
    def own(self) -> tuple[float, ...]:
        return self.cuts

    @property
    def edges(self) -> Floats:
        """Each grade lies between its own and the next."""
        return np.array([-np.inf, *self.cuts, np.inf])

    def chances(self, scores: Floats) -> Floats:
        """As a product, which keeps its digits where a difference of two chances would not."""
        edges = self.edges
        above, below = self.link.mean(scores - edges[:-1]), self.link.mean(edges[1:] - scores)
        return above * below * -np.expm1(-np.diff(edges))

    def loss(self, y: Array, score: Floats) -> Floats:
        over, under = self._excess(y, score)
        widths = np.log(-np.expm1(-np.diff(self.edges)))
        return np.logaddexp(0, over) + np.logaddexp(0, under) - widths[y.astype(np.intp)]

    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        over, under = map(self.link.mean, self._excess(y, score))
        return over - under, over * (1 - over) + under * (1 - under)

    def _excess(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        """How far each score is over its grade's upper edge, and under its lower one."""
        edges, grade = self.edges, y.astype(np.intp)
        return score - edges[grade + 1], edges[grade] - score

    def best_shift(self, y: Array, scores: Floats, weight: Floats) -> Floats:
        """It is bounded, since a fold may hold only an outermost grade."""
        reach = _LONGEST + np.abs(scores).max() + np.abs(self.cuts).max()
        return self.least_loss_shift(y, scores, weight).clip(-reach, reach)

    def own_derivatives(self, y: Array, scores: Floats, weight: Floats) -> OwnDerivatives:
        from scipy.sparse import csc_array  # which scoring should not wait for

        count, grade = len(self.cuts), y.astype(np.intp)
        under, over = map(self.link.mean, self._excess(y, scores[:, 0])[::-1])
        narrow = 1 / np.expm1(np.diff(self.edges).clip(max=700))
        places = np.column_stack([grade, grade + 1]).ravel(), np.arange(0, 2 * len(y) + 1, 2)

        def by_cut(lower: Floats, upper: Floats) -> csc_array:
            values = np.column_stack([weight * lower, weight * upper]).ravel()
            return csc_array((values, *places), (count + 2, len(y)))[1:-1]

        gradient = by_cut(under + narrow[grade], -over - narrow[grade])
        cross = by_cut(under * (under - 1), over * (over - 1))
        widths = np.diff(np.eye(count + 2), axis=0)[:, 1:-1]
        stiffness = np.bincount(grade, weight, count + 1) * narrow * (1 + narrow)
        hessian = widths.T * stiffness @ widths - np.diag(cross.sum(axis=1) - 1e-12 * weight.sum())
        free, covariance = np.ix_(*[np.flatnonzero(self.cuts)] * 2), np.zeros((count, count))
        covariance[free] = np.linalg.inv(hessian[free])
        return OwnDerivatives(gradient, cross, covariance)

    def renewed(
        self, y: Array, scores: Floats, weight: Floats, freedom: float | None = None, free: int = 0
    ) -> "Ordinal":
        """By Newton's method. Rows that lack a grade cannot place its cuts, which then stay."""
        if len(np.unique(y)) <= len(self.cuts):
            return self
        share, found = weight / weight.sum(), Ordinal(self.cuts)
        design, amounts = np.vander(scores[:, 0] - scores.mean(), free, True), np.zeros(free)
        for _ in range(_MOST_STEPS):
            moved = scores + (design * amounts).sum(axis=1, keepdims=True)
            step, own_step, gain = found._newton_step(y, moved, share, design)
            if gain < _SETTLED or (amounts[1:] > _MOST_STRETCH).any():
                break
            change = (design * step).sum(axis=1, keepdims=True)
            found, taken = found._descended(y, moved, share, change, own_step)
            amounts = amounts + taken * step
        short = tuple(float(f"{one:.5g}") for one in found.cuts)
        return found if freedom is None or len(set(short)) < len(short) else Ordinal(short)

    def _newton_step(
        self, y: Array, scores: Floats, weight: Floats, design: Floats
    ) -> tuple[Floats, Floats, float]:
        """For the design's coefficients and for the cuts together; and its gain."""
        own, (first, second) = self.own_derivatives(y, scores, weight), self.derivatives(y, scores)
        pull, cross = own.gradient.sum(axis=1), own.cross @ design
        # einsum, since the order of a BLAS sum depends on its number of threads.
        gradient = np.einsum("r,ra->a", weight * first[:, 0], design)
        hessian = np.einsum("r,ra,rb->ab", weight * second[:, 0], design, design)
        taken = cross.T @ own.covariance
        step = np.linalg.pinv(hessian - taken @ cross, 1e-12) @ (taken @ pull - gradient)
        own_step = -own.covariance @ (pull + cross @ step)
        return step, own_step, float(-gradient @ step - pull @ own_step)

    def _descended(
        self, y: Array, scores: Floats, weight: Floats, change: Floats, own_step: Floats
    ) -> tuple["Ordinal", float]:
        """After as much of the step as keeps the cuts in order and helps; and that share."""
        limit = self.evaluate(y, scores, weight) + 1e-14
        longest = max(np.abs(own_step).max(), np.abs(change).mean(), _LONGEST)
        for share in _LONGEST / longest * 0.5 ** np.arange(_MOST_HALVINGS):
            if (np.diff(cuts := self.cuts + share * own_step) > 0).all():
                tried = replace(self, cuts=tuple(cuts.tolist()))
                if tried.evaluate(y, scores + share * change, weight) <= limit:
                    return tried, share
        return self, 0.0
