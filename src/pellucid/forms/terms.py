"""The parts that an additive model adds up.

Every term has these members:

- `features`, and `axes`, `bases` and `rule`, through which it reads them. Those unused are empty.
- `contribution`, for rows; `scaled`; and `is_flat`, which says whether all rows get the same.
- `evidence`, or None.

A learned term has bins, and so also:

- `cells`, which gives each row's bin; `scores`, each bin's constant; and `with_scores`.
- `coefficients`, which are all the numbers that it scores by; and `with_coefficients`.
- `profile`, or None; and `is_cyclic`.

A term with one score in each bin gets most of them from `_Stepwise`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from pellucid.data.schema import Schema
from pellucid.forms.axes import Axis
from pellucid.forms.condition import Conjunction
from pellucid.forms.powers import Powers
from pellucid.runtime.arrays import Array, Floats, Integers, read_only


@dataclass(frozen=True, eq=False)
class Distribution:
    """The training weight along a column, without gaps. A level spans its code to the next."""

    values: Floats  # never falling
    below: Floats  # the weight below each, which is taken to rise evenly in between
    has_range: bool = False  # whether the first and last value are known to bound all rows

    def between(self, cuts: Floats) -> Floats:
        """The weight in each interval that these cuts make."""
        edges = np.concatenate([[-np.inf], cuts, [np.inf]])
        after = self.values.searchsorted(edges).clip(1, len(self.values) - 1)
        low, high = self.values[after - 1], self.values[after]
        with np.errstate(all="ignore"):  # a step may have no width, or more than a double holds
            along = np.nan_to_num((edges - low) / (high - low)).clip(0, 1)
        start, end = self.below[after - 1], self.below[after]
        return np.diff(np.where(along < 1, start + along * (end - start), end)).clip(0)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What training saw in each bin of a term. Scoring never uses it."""

    weight: Floats  # (*bins): summed sample weight, times exposure if there is one
    rows: Integers | None = None  # (*bins). An imported model may lack this and the rest.
    events: Floats | None = None  # (*bins, outputs): weighted sums of the target, or of each class
    spread: Floats | None = None  # (*bins, outputs): the score's standard error; NaN once edited
    edited: Array | None = None  # (*bins): whether an edit has moved the score
    estimated: Array | None = None  # (*bins): whether the counts are a share of a divided bin's
    edf: float | None = None  # the whole term's effective degrees of freedom
    distributions: tuple[Distribution | None, ...] = ()  # for each axis, if its bins cannot say
    withheld: Array | None = None  # (*bins): had too few rows to show, which another bin counts
    # (bins, outputs, rank), for a shape: two bins' product is the correlation of their errors
    loadings: Floats | None = None
    within: float | None = None  # a flat shape's greatest error between two ordinary values

    def __post_init__(self) -> None:
        for name, values in self.known.items():
            object.__setattr__(self, name, read_only(values, values.dtype))

    @property
    def known(self) -> dict[str, Array]:
        """The arrays over bins that are present."""
        return {name: one for name, one in vars(self).items() if isinstance(one, np.ndarray)}

    @property
    def counted_events(self) -> Floats | None:
        """NaN in the parts of a divided bin, whose shares serve only to keep the total."""
        if self.events is None or self.estimated is None:
            return self.events
        return np.where(self.estimated[..., None], np.nan, self.events)

    def scaled(self, factor: float) -> "Evidence":
        if self.spread is None:
            return self
        within = self.within and abs(factor) * self.within
        return replace(self, spread=abs(factor) * self.spread, within=within)


class _Stepwise:
    """What terms share that have one score in each bin."""

    scores: Floats  # (*bins, outputs)
    evidence: Evidence | None
    bases: ClassVar[tuple[Powers, ...]] = ()
    profile: ClassVar[None] = None
    is_cyclic: ClassVar[bool] = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", read_only(self.scores))

    @property
    def coefficients(self) -> Floats:
        return self.scores

    @cached_property
    def is_flat(self) -> bool:
        return _is_constant(self.scores)

    def with_coefficients(self, coefficients: Floats) -> Self:
        return self.with_scores(coefficients)

    def with_scores(self, scores: Floats) -> Self:
        return replace(self, scores=scores)  # type: ignore[type-var]

    def scaled(self, factor: float) -> Self:
        evidence = self.evidence and self.evidence.scaled(factor)
        return replace(self, scores=factor * self.scores, evidence=evidence)  # type: ignore[type-var]


def _is_constant(scores: Floats) -> bool:
    by_bin = scores.reshape(-1, scores.shape[-1])
    return not np.count_nonzero(by_bin != by_bin[0])


@dataclass(frozen=True, eq=False)
class Table(_Stepwise):
    """A score for each bin of one column (a shape), or each cell of two (a pair) or three."""

    axes: tuple[Axis, ...]
    scores: Floats  # (*bins, outputs)
    evidence: Evidence | None = None
    rule: ClassVar[None] = None

    @cached_property
    def features(self) -> tuple[int, ...]:
        return tuple(axis.feature for axis in self.axes)

    def cells(self, columns: Sequence[Array]) -> Integers:
        """Each row's position in the flattened bins."""
        bins = [axis.bins(columns[axis.feature]) for axis in self.axes]
        return np.asarray(np.ravel_multi_index(bins, self.scores.shape[:-1]))

    def contribution(self, columns: Sequence[Array]) -> Floats:
        return self.scores.reshape(-1, self.scores.shape[-1])[self.cells(columns)]


@dataclass(frozen=True, eq=False)
class Profile:
    """What training saw of a piecewise polynomial as a whole. Scoring never uses it."""

    deviation: Floats  # (outputs,): the standard deviation of its contribution
    extremes: Floats  # (2, outputs): its lowest and highest contribution
    spans: Floats  # (columns, 2): the range of each column's ordinary values; zeros for levels
    density: Floats  # (columns, steps): the weight in equal steps of each span
    # (bins, powers, powers, outputs): of each bin's coefficients, over the square of `error_unit`
    covariance: Floats | None = None
    error_unit: float = 1.0
    mean: Floats | None = None  # (outputs,), once an edit has moved it from zero
    is_estimated: bool = False  # since an edit, the mean, deviation and extremes are not measured
    # (bins, powers, outputs, rank), in `error_unit`s: polynomials whose errors are independent
    factor: Floats | None = None

    def with_errors_of(self, other: "Profile", source: Integers | slice = slice(None)) -> "Profile":
        """Each bin gets those of its `source` among the other's."""
        covariance, factor = (
            None if one is None else one[source] for one in (other.covariance, other.factor)
        )
        return replace(self, covariance=covariance, factor=factor, error_unit=other.error_unit)

    def scaled(self, factor: float) -> "Profile":
        return replace(
            self,
            deviation=abs(factor) * self.deviation,
            extremes=np.sort(factor * self.extremes, axis=0),
            error_unit=abs(factor) * self.error_unit,
            mean=None if self.mean is None else factor * self.mean,
        )


@dataclass(frozen=True, eq=False)
class Piecewise:
    """A polynomial for each bin of one column, or for each cell of two.

    A line has one interval, a clipped line three, and a spline one between each two knots.
    """

    bases: tuple[Powers, ...]
    coefficients: Floats  # (*bins, *powers, outputs)
    evidence: Evidence | None = None
    profile: Profile | None = None
    rule: ClassVar[None] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "coefficients", read_only(self.coefficients))

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(basis.axis for basis in self.bases)

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(axis.feature for axis in self.axes)

    @property
    def is_cyclic(self) -> bool:
        """If so, no table can stand for it, because a table does not wrap its columns."""
        return any(basis.cycle for basis in self.bases)

    @property
    def scores(self) -> Floats:
        """(*bins, outputs): each bin's constant, which is its score at its origin."""
        return constants(self.coefficients, len(self.bases))

    @property
    def is_flat(self) -> bool:
        has_powers = np.count_nonzero(self.coefficients) > np.count_nonzero(self.scores)
        return not has_powers and _is_constant(self.scores)

    def with_coefficients(self, coefficients: Floats) -> Self:
        return replace(self, coefficients=coefficients)

    def with_scores(self, scores: Floats) -> Self:
        coefficients = np.array(self.coefficients)
        constants(coefficients, len(self.bases))[...] = scores
        return self.with_coefficients(coefficients)

    def scaled(self, factor: float) -> "Piecewise":
        evidence = self.evidence and self.evidence.scaled(factor)
        profile = self.profile and self.profile.scaled(factor)
        return Piecewise(self.bases, factor * self.coefficients, evidence, profile)

    def cells(self, columns: Sequence[Array]) -> Integers:
        return self._located(columns)[0]

    def contribution(self, columns: Sequence[Array]) -> Floats:
        cells, distances = self._located(columns)
        # As (*powers, outputs, rows), so that each step of Horner's rule runs along the rows.
        by_cell = self.coefficients.reshape(-1, *self.coefficients.shape[len(self.bases) :])
        values = by_cell.transpose(*range(1, by_cell.ndim), 0).take(cells, axis=-1)
        for distance in distances:
            total = values[-1]
            for lower in values[-2::-1]:
                total *= distance
                total += lower
            values = total
        return values.T

    def spread(self, column: Array) -> Floats | None:
        """(rows, outputs): the standard error of a one-column term at these values, if known."""
        if self.profile is None or self.profile.covariance is None:
            return None
        bins, distance = self.bases[0].locate(column)
        powers = distance[:, None] ** np.arange(self.bases[0].degree + 1)
        variance = np.einsum("rp,rq,rpqo->ro", powers, powers, self.profile.covariance[bins])
        return self.profile.error_unit * np.sqrt(variance.clip(0))

    def _located(self, columns: Sequence[Array]) -> tuple[Integers, list[Floats]]:
        found = [basis.locate(columns[basis.axis.feature]) for basis in self.bases]
        cells = found[0][0]
        if len(found) == 2:
            cells = cells * self.axes[1].n_bins + found[1][0]
        return cells, [distance for _, distance in found]


def constants(coefficients: Floats, columns: int) -> Floats:
    """A view of the coefficients of power zero."""
    return coefficients[(slice(None),) * columns + (0,) * columns]


@dataclass(frozen=True, eq=False)
class RuleTerm(_Stepwise):
    """One score for the rows that meet a rule, and one for the rest. These are its two bins."""

    rule: Conjunction
    scores: Floats  # (2, outputs): not met, then met
    evidence: Evidence | None = None
    axes: ClassVar[tuple[Axis, ...]] = ()

    @property
    def features(self) -> tuple[int, ...]:
        return self.rule.features

    def cells(self, columns: Sequence[Array]) -> Integers:
        return self.rule.holds(columns).astype(np.intp)

    def contribution(self, columns: Sequence[Array]) -> Floats:
        return self.scores.take(self.cells(columns), axis=0)


@dataclass(frozen=True)
class Offset:
    """A column that is added as it is, or the logarithm of an exposure column."""

    feature: int
    is_log: bool = True
    axes: ClassVar[tuple[Axis, ...]] = ()
    bases: ClassVar[tuple[Powers, ...]] = ()
    rule: ClassVar[None] = None
    evidence: ClassVar[None] = None
    is_flat: ClassVar[bool] = False

    @property
    def features(self) -> tuple[int, ...]:
        return (self.feature,)

    @property
    def neutral(self) -> float:
        """The value that adds nothing."""
        return 1.0 if self.is_log else 0.0

    def scaled(self, factor: float) -> Self:
        """It was given and not learned, so nothing rescales it."""
        return self

    def contribution(self, columns: Sequence[Array]) -> Floats:
        if not self.is_log:
            return columns[self.feature][:, None]
        with np.errstate(divide="ignore"):  # no exposure: a score of minus infinity, a mean of 0
            return np.log(columns[self.feature])[:, None]


def as_columns(shape: "Learned", values: Array) -> list[Array]:
    """Rows with these values, as a term of one column reads them."""
    return [values] * (shape.features[0] + 1)


def offsets_of(schema: Schema) -> tuple[Offset, ...]:
    """The terms that these columns give a model, in the order in which it adds them."""
    return tuple(Offset(at, is_log=at == schema.exposure) for at in schema.given)


Learned = Table | Piecewise | RuleTerm
Term = Learned | Offset
