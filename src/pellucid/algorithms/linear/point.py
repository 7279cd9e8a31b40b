"""A candidate solution, and how far from the best it can be."""

from dataclasses import dataclass

from pellucid.runtime.arrays import Floats, Integers


@dataclass(eq=False, slots=True)
class Point:
    """Coefficients and their sums. Arrays but `columns` are indexed by place."""

    coefficients: Floats  # (columns, outputs), flattened
    loss: float
    pearson: float
    slope: Floats
    columns: Integers  # those that may be used, the intercept's among them
    pull: Floats  # the penalty below which each coefficient would leave zero
    size: float  # the penalty on the coefficients, over alpha
    strongest: float  # of the pulls
    aligned: float  # the penalised coefficients times their slopes
    imbalance: float  # the largest slope of an intercept

    def gap(self, alpha: float) -> float:
        """A bound on how far the objective is above its minimum.

        The dual point is the residuals, scaled until they are feasible. What the scaling costs is
        a divergence, which neither its share of the loss nor of Pearson's statistic can exceed.
        """
        kept = alpha / self.strongest if self.strongest > alpha else 1.0
        divergence = (1 - kept) * min(self.loss, (1 - kept) * self.pearson)
        return divergence + alpha * self.size - kept * self.aligned + self.imbalance

    def objective(self, alpha: float) -> float:
        return self.loss + alpha * self.size
