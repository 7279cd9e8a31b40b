"""Reads the standard errors that a fit has left, for effects and for differences between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, Form
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Learned, Piecewise, as_columns
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import ParameterError


class Estimates(NamedTuple):
    """A term's effects at some places, as (places, outputs), and their errors; NaN if unknown."""

    effect: Floats
    spread: Floats
    loadings: Floats  # (places, outputs, rank): two places' product is their errors' correlation

    def take(self, places: Integers | list[int]) -> "Estimates":
        return Estimates(*(one[places] for one in self))

    def spread_against(self, base: "Estimates") -> Floats:
        """The standard error of each effect less the base's."""
        larger = np.maximum(self.spread, base.spread)
        one, other = (own / np.where(larger > 0, larger, 1) for own in (self.spread, base.spread))
        correlation = (self.loadings * base.loadings).sum(axis=-1)
        return larger * np.sqrt((one**2 + other**2 - 2 * correlation * one * other).clip(0))


def has_bands(form: Form) -> bool:
    seen = (term.evidence for term in form.learned_terms.values())
    return any(one is not None and one.spread is not None for one in seen)


def require_bands(fitted: Fitted) -> None:
    is_constant = isinstance(fitted.form, Additive) and not fitted.form.learned_terms
    if not has_bands(fitted.form) and not is_constant:
        raise ParameterError(
            "This model has no intervals for its effects, so leave out the level. An EBM, a GAM "
            "and a compact model have them, and rules() has them for a list or a tree."
        )


def bin_spread(term: Learned) -> Floats:
    """(*bins, outputs). It is NaN where an edit set the effect, or no row speaks for it."""
    if (seen := term.evidence) is None or seen.spread is None:
        return np.full(term.scores.shape, np.nan)
    return np.where((seen.spread == 0) & (seen.weight == 0)[..., None], np.nan, seen.spread)


def of_bins(term: Learned) -> Estimates:
    """Of a shape or a rule. A piece of a curve is read at its origin."""
    spread, seen = bin_spread(term), term.evidence
    if (profile := term.profile) is not None and profile.factor is not None:
        loadings = _relative(profile.factor[:, 0], spread / profile.error_unit)
    elif seen is not None and seen.loadings is not None:
        loadings = seen.loadings
    else:
        loadings = np.zeros((*spread.shape, 1))
    return Estimates(term.scores, spread, loadings)


def at_values(term: Learned, column: Array) -> Estimates:
    """Of a shape, at these encoded values."""
    columns = as_columns(term, column)
    found = of_bins(term).take(term.cells(columns))
    if not isinstance(term, Piecewise):
        return found
    spread, loadings = row_spread(term, columns), 0 * found.loadings
    if (profile := term.profile) is not None and profile.factor is not None:
        by_power = profile.factor.reshape(*profile.factor.shape[:2], -1)
        factor = Piecewise(term.bases, by_power).contribution(columns).reshape(loadings.shape)
        loadings = _relative(factor, spread / profile.error_unit)
    return Estimates(term.contribution(columns), spread, loadings)


def spread_between(term: Learned, places: Estimates, base: Estimates, is_shared: Array) -> Floats:
    """The errors of differences from the base. `is_shared` marks other values of its own bin.

    A bin's band is that of its usual row, so it cannot say how far apart two of its values are.
    """
    seen, spread = term.evidence, places.spread_against(base)
    within = seen.within if seen and seen.within and term.is_flat else np.nan
    if term.is_flat:  # the errors may be opposite
        spread = np.maximum(places.spread + base.spread, np.nan_to_num(within))
    is_tied = is_shared[:, None] & (places.effect == base.effect)
    return np.where(is_tied, np.maximum(within, base.spread), spread)


def _relative(factor: Floats, spread: Floats) -> Floats:
    return factor / np.where(spread > 0, spread, np.inf)[..., None]


def row_spread(term: Learned, columns: Sequence[Array]) -> Floats:
    """(rows, outputs)."""
    cells = term.cells(columns)
    if term.is_flat and term.evidence:  # its column may not have been read
        cells = np.full(len(cells), term.evidence.weight.argmax())
    spread = bin_spread(term).reshape(-1, term.scores.shape[-1])[cells]
    if not isinstance(term, Piecewise) or term.is_flat:
        return spread
    is_pair = len(term.bases) == 2
    along = _between_corners(term, columns) if is_pair else term.spread(columns[term.features[0]])
    return np.nan * spread if along is None else np.where(np.isnan(spread), np.nan, along)


def _between_corners(pair: Piecewise, columns: Sequence[Array]) -> Floats:
    """A smooth pair's errors are known at its knots, and taken to be straight in between."""
    known = bin_spread(pair)
    down, across = (_nearest_knots(basis, columns[basis.axis.feature]) for basis in pair.bases)
    parts = [(a * b)[:, None] * known[row, column] for row, a in down for column, b in across]
    return np.sum(parts, axis=0)


def _nearest_knots(basis: Powers, column: Array) -> list[tuple[Integers, Floats]]:
    """Two bins for each value, with their weights. Past the last knot, their errors add up."""
    bins, distance = basis.locate(column)
    knots, bin_of_knot = np.unique(basis.origins, return_index=True)
    if len(knots) < 2:
        return [(bins, np.where(distance == 0, 1, np.nan))]
    first = (knots.searchsorted(basis.origins.take(bins, mode="clip"))).clip(max=len(knots) - 2)
    width = basis.distance(knots[first + 1], knots[first])
    is_apart = bins >= basis.axis.n_regular
    along = np.where(is_apart, 0, basis.distance(basis.wrapped(column), knots[first]) / width)
    along = along.clip(0, 1) if basis.cycle else along  # whose last piece has no knot at its end
    lower, upper = (np.where(is_apart, bins, bin_of_knot[first + side]) for side in (0, 1))
    return [(lower, np.abs(1 - along)), (upper, np.abs(along))]
