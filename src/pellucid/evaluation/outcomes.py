"""What was predicted and what happened, row by row, in memory or in parts on a cluster."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pellucid.algorithms.evidence import evidence_weights, observations, repeats
from pellucid.algorithms.intervals import LEVEL
from pellucid.algorithms.sketch import WeightedValues, distributions
from pellucid.data.follow_up import FollowUp
from pellucid.data.training import Training
from pellucid.forms.fitted import Fitted
from pellucid.forms.output import Output
from pellucid.losses.classes import indicators
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.parts import Parts
from pellucid.scoring import outcome_schema

_BY_ROW = ("y", "expected", "weight", "exposure", "repeats", "observations", "evidence")
_LEAST_MEAN = 1e-100  # a leaf with no events predicts zero, whose deviance would be infinite


@dataclass(frozen=True, eq=False)
class Outcomes:
    """All that metrics need."""

    output: Output
    y: Floats
    expected: Floats  # (rows, outputs): probabilities, or the mean with its exposure
    weight: Floats
    exposure: Floats
    repeats: Floats  # the rows that each stands for
    observations: Floats  # the same, but a fraction for a row that has copies
    evidence: Floats  # its weight, in effective rows
    groups: Integers | None = None  # of rows that are not independent
    # For a part of a table, the rates at which each output's ranks start. Else ranks are exact.
    edges: list[Floats] | None = None
    follow_up: FollowUp | None = None  # if `y` is whether an event ended a time
    times: Floats | None = None  # at which it is judged, of which the last is the horizon
    risks: Floats | None = None  # (rows, times): the chance of the event by then, or NaN

    @property
    def outputs(self) -> int:
        return self.expected.shape[1]

    @cached_property
    def actual(self) -> Floats:
        """The target in the shape of `expected`."""
        if self.output.loss.quantiles:
            return self.y[:, None].repeat(self.outputs, axis=1)
        return indicators(self.y, self.outputs).astype(float, copy=False)

    @property
    def scores(self) -> Floats:
        """The predictions on the link's scale, where a loss takes them."""
        link = self.output.link
        return link.scores(self.expected.clip(_LEAST_MEAN) if link.multiplies else self.expected)

    @cached_property
    def rates(self) -> Floats:
        """What rows are ranked by."""
        if (self.exposure == 1).all():
            return self.expected
        mantissa, exponent = np.frexp(self.expected / self.exposure[:, None])
        return np.ldexp(mantissa.round(12), exponent)  # or dividing would part equal rates

    @cached_property
    def ranks(self) -> list[tuple[Floats, Integers]]:
        """For each output, the lowest rate of each rank, and each row's rank. Ties go together."""
        if self.edges is None:
            return [np.unique(rates, return_inverse=True) for rates in self.rates.T]
        pairs = zip(self.edges, self.rates.T, strict=True)
        return [(edges, edges[1:].searchsorted(rates, "right")) for edges, rates in pairs]

    @property
    def mass(self) -> Floats:
        """What means are taken over."""
        return self.weight * self.exposure

    def of(self, rows: Integers) -> "Outcomes":
        arrays = {name: getattr(self, name)[rows] for name in _BY_ROW}
        groups = None if self.groups is None else self.groups[rows]
        risks = None if self.risks is None else self.risks[rows]
        follow_up = self.follow_up and self.follow_up.take(rows)
        return replace(self, **arrays, groups=groups, follow_up=follow_up, risks=risks)

    def of_quantile(self, at: int) -> "Outcomes":
        """As if the model predicted only this one of several."""
        output = replace(self.output, loss=self.output.loss.by_quantile[at])
        return replace(self, output=output, expected=self.expected[:, [at]])

    def with_constant(self, rate: Floats | None = None) -> "Outcomes":
        """The same rows under a constant: by default, their mean."""
        rate = self.weight @ self.actual / self.mass.sum() if rate is None else rate
        return replace(self, expected=self.exposure[:, None] * rate)


def outcomes_of(output: Output, given: Training, expected: Floats) -> Outcomes:
    sample = given.sample
    counts = repeats(given), observations(given), evidence_weights(given)
    exposure = given.exposure(sample)
    rows = sample.y, expected, sample.weight, exposure
    return Outcomes(output, *rows, *counts, given.groups, follow_up=sample.follow_up)


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Outcomes, beside the columns by which they are put in bins."""

    columns: list[Array]  # the model's
    outcomes: Outcomes
    by: list[Array]  # the columns of subgroups
    kept: Array | None = None  # of a table in memory, which rows these are


def known_columns(fitted: Fitted, columns: list[Array]) -> list[Array]:
    """With gaps for the unused ones, which may have been read by levels that the form lacks."""
    schema, columns = outcome_schema(fitted), list(columns)
    for at in schema.unused:
        if schema.features[at].kind.has_levels:
            columns[at] = schema.features[at].gaps(len(columns[at]))
    return columns


def scored_rows(fitted: Fitted, given: Training, by: list[Array]) -> ScoredRows:
    expected = fitted.output.mean(fitted.form.scores(known_columns(fitted, given.sample.columns)))
    return ScoredRows(given.sample.columns, outcomes_of(fitted.output, given, expected), by)


@dataclass(frozen=True, eq=False)
class Population:
    """All the rows of an evaluation, with the distributions from which their bins are chosen."""

    output: Output
    parts: Parts[ScoredRows]
    rows: int
    rates: list[WeightedValues]  # for each output
    columns: list[WeightedValues]
    by: list[WeightedValues]
    level: float  # of the intervals

    @property
    def whole(self) -> ScoredRows:
        """Only of rows in memory, as a report's are, and any that are compared with each other."""
        return self.parts.first(lambda part: part)


def population(fitted: Fitted, parts: Parts[ScoredRows], level: float = LEVEL) -> Population:
    def read(part: ScoredRows) -> list[WeightedValues]:
        rates, mass = part.outcomes.rates, part.outcomes.mass
        return [WeightedValues(one, mass) for one in (*rates.T, *part.columns, *part.by)]

    outputs, columns = parts.first(lambda part: (part.outcomes.outputs, len(part.columns)))
    rows, found = parts.total(lambda part: len(part.outcomes.y)), distributions(parts, read)
    rates, rest = found[:outputs], found[outputs:]
    return Population(fitted.output, parts, rows, rates, rest[:columns], rest[columns:], level)
