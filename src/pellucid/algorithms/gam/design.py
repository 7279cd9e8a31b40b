"""The GAM's design matrix: its coefficients, their penalties and constraints, and its rows."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from pellucid.algorithms.gam.knots import ORDER
from pellucid.algorithms.gam.margins import Margin, Role
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import add_scaled_four
from pellucid.runtime.limits import MAX_GAM_COEFFICIENTS

# Shrinking several slopes by one learned amount beats not shrinking them, from three up (Stein).
_POOLED_SPLINES = 3
_LARGEST_HESSIAN = 2**26  # values, over all outputs

Margins = tuple[Margin, ...]  # one term: none for the intercept, one for a column, two for a pair
Span = slice | Integers  # of rows


class GAMDesign:
    """Rows are summed over the sparse *functions*; the solver sees the centred *coefficients*.

    A *wide* term has so many levels that no square matrix may be made of them.
    """

    def __init__(
        self, terms: Sequence[Margins], directions: Sequence[int], inflation: Floats | float = 1.0
    ) -> None:
        """`inflation` is the factor by which related rows raise each coefficient's variance."""
        self.terms, self.directions = terms, directions
        self.mixtures = [_mixture(term) for term in terms]
        order = layout(terms)
        self.functions, self.coefficients = (
            _slices([mixture.shape[side] for mixture in self.mixtures], order) for side in (0, 1)
        )
        self._dense = [at for at in order if not is_wide(terms[at])]
        self.wide_terms = order[len(self._dense) :]
        self.size, self.dense_size = (self.coefficients[of[-1]].stop for of in (order, self._dense))
        self.dense_functions = self.functions[self._dense[-1]].stop
        self.function_count = self.functions[order[-1]].stop
        self.inflation = inflation * np.ones(self.size)
        self.penalties, self.steepness = (one * self.inflation for one in self._penalties())
        self.rises = self._rises()
        self.room = np.zeros(len(self.rises))  # by which each may fall below zero

    def amounts(self, coefficients: Floats) -> Floats:
        """(functions, ...) from (coefficients, ...), which may stop short of the wide terms."""
        parts = (self.mixtures[at] @ coefficients[self.coefficients[at]] for at in self._dense)
        return np.concatenate([*parts, coefficients[self.dense_size :]])

    def reduced(self, sums: Floats) -> Floats:
        """(coefficients, ...) from sums over (functions, ...), which may stop short likewise."""
        parts = (self.mixtures[at].T @ sums[self.functions[at]] for at in self._dense)
        return np.concatenate([*parts, sums[self.dense_functions :]])

    def reduced_square(self, products: Floats) -> Floats:
        """A square matrix of the functions, reduced on both sides and transposed."""
        return self.reduced(self.reduced(products).T)

    def _penalties(self) -> tuple[Floats, Floats]:
        """The diagonal of each penalty whose weight is learned, and of that on steepness.

        A spline is held by its slope everywhere, since if only its straight part were, its ends
        would curl back to make up for it.
        """
        penalties, tension, steepness = [], np.zeros(self.size), np.zeros(self.size)
        for term, place in zip(self.terms[1:], self.coefficients[1:], strict=True):
            own = _own_penalties(term)
            tension[place] = term[0].tension if len(term) == 1 else 0.0
            steepness[place] = np.where(np.any(own, axis=0), tension[place], 1.0)
            for diagonal in filter(np.count_nonzero, own):
                penalties.append(np.zeros(self.size))
                penalties[-1][place] = diagonal
        if sum(tension[place].any() for place in self.coefficients) >= _POOLED_SPLINES:
            penalties.append(tension)
        return np.reshape(penalties, (len(penalties), self.size)), steepness

    def _rises(self) -> Floats:
        """(constraints, coefficients): the differences that must not be negative."""
        rises = [np.empty((0, self.size))]
        for term, place, sign in zip(self.terms, self.coefficients, self.directions, strict=True):
            if sign:
                steps = sign * np.diff(term[0].free[: term[0].ordered], axis=0)
                rises.append(np.pad(steps, [(0, 0), (place.start, self.size - place.stop)]))
        return np.concatenate(rises)


def _own_penalties(term: Margins) -> list[Floats]:
    if len(term) == 1:
        return list(term[0].roughness * (term[0].roles == np.arange(len(Role))[:, None]))
    first, second = (margin.roughness for margin in term)
    return [np.repeat(first, len(second)), np.tile(second, len(first))]


def pair_numbers(first: Margin, second: Margin) -> Integers:
    """Numbers for the products of their functions, such that a curve's are neighbours."""
    shape = len(first.free), len(second.free)
    order: Literal["C", "F"] = "F" if first.width > second.width else "C"
    return np.arange(math.prod(shape)).reshape(shape, order=order)


def _mixture(term: Margins) -> Floats:
    if len(term) < 2:
        return term[0].free if term else np.ones((1, 1))
    products = np.asarray(np.kron(term[0].free, term[1].free), np.float64)
    return products[pair_numbers(*term).ravel().argsort()]


def is_wide(term: Margins) -> bool:
    return len(term) == 1 and term[0].is_wide


def layout(terms: Sequence[Margins]) -> list[int]:
    """The order of the terms' coefficients: wide terms lie last, and the widest of them first."""
    ranks = [(is_wide(term), -len(term[0].first) if is_wide(term) else 0) for term in terms]
    return sorted(range(len(terms)), key=ranks.__getitem__)


def dense_function_count(term: Margins) -> int:
    return 0 if is_wide(term) else math.prod(len(margin.free) for margin in term)


def largest_hessian(outputs: int) -> int:
    """The most functions for which a square matrix for each output is held."""
    return math.isqrt(_LARGEST_HESSIAN // outputs)


def most_coefficients(outputs: int) -> int:
    return min(MAX_GAM_COEFFICIENTS, largest_hessian(outputs))


def _slices(sizes: list[int], order: list[int]) -> list[slice]:
    ends = itertools.pairwise(itertools.accumulate((sizes[at] for at in order), initial=0))
    return [slice(*own) for _, own in sorted(zip(order, ends, strict=True))]


class Expander:
    """Writes out a design's sparse rows, a few at a time, and adds up their cross-products.

    A row's entries are runs of four neighbouring functions, then single indicators, with those of
    wide terms last.
    """

    def __init__(self, design: GAMDesign) -> None:
        self._functions = design.function_count
        terms = zip(design.terms, design.functions, strict=True)
        self._terms = sorted(terms, key=lambda one: _entry_order(one[0]))
        self._widths = [math.prod(side.width for side in term) for term, _ in self._terms]
        self.entries = sum(self._widths)
        self._dense = self.entries - len(design.wide_terms)
        self._in_runs = sum(width for width in self._widths if width > 1)

    def rows(self, span: Span) -> csr_array:
        count = span.stop - span.start if isinstance(span, slice) else len(span)
        places, values = np.empty((count, self.entries), np.int32), np.empty((count, self.entries))
        at = 0
        for (term, functions), width in zip(self._terms, self._widths, strict=True):
            if not term:
                places[:, at], values[:, at] = functions.start, 1.0
            elif len(term) == 1:
                _write_margin(term[0], span, functions.start, at, places, values)
            else:
                own = slice(at, at + width)
                places[:, own], values[:, own] = _pair(term, span, count, functions.start)
            at += width
        starts = np.arange(count + 1, dtype=np.int32) * np.int32(self.entries)
        return csr_array((values.ravel(), places.ravel(), starts), (count, self._functions))

    def add_products(self, rows: csr_array, weight: Floats, half: Floats) -> None:
        """Add to a matrix which, plus its transpose, is the dense terms' weighted cross-product."""
        counts = self._in_runs, self._dense
        _add_products(rows.indices, rows.data, weight, *counts, half.ravel(), len(half))


def _entry_order(term: Margins) -> tuple[bool, bool]:
    return all(side.width == 1 for side in term), is_wide(term)


def _write_margin(
    side: Margin, span: Span, start: int, at: int, places: Array, values: Floats
) -> None:
    bins = side.bins[span].astype(np.intp)
    distances = np.zeros(len(bins)) if side.distances is None else side.distances[span]
    _write(bins, distances, side.first, side.local, start, at, places, values)


def _pair(term: Margins, span: Span, count: int, start: int) -> tuple[Array, Floats]:
    """Each product of an entry of one with an entry of the other."""
    entries = []
    for side in term:
        places, values = np.empty((count, side.width), np.int32), np.empty((count, side.width))
        _write_margin(side, span, 0, 0, places, values)
        entries.append((places, values))
    (outer, heights), (inner, others) = entries
    numbers = start + pair_numbers(*term)[outer[:, :, None], inner[:, None]]
    return numbers.reshape(count, -1), (heights[:, :, None] * others[:, None]).reshape(count, -1)


@kernel
def _write(
    bins: Array,
    distances: Array,
    first: Array,
    local: Array,
    start: int,
    at: int,
    places: Array,
    values: Array,
) -> None:
    """Write a margin's entries into each row from `at` on, numbering its functions from `start`."""
    powers, width = local.shape[1:]
    for row in range(len(bins)):
        own, place, value = local[bins[row]], places[row, at:], values[row, at:]
        number = start + first[bins[row]]
        if width == 1:
            place[0], value[0] = number, 1.0
            continue
        a = b = c = d = 0.0
        distance = distances[row]
        for power in range(powers - 1, -1, -1):
            a, b = a * distance + own[power, 0], b * distance + own[power, 1]
            c, d = c * distance + own[power, 2], d * distance + own[power, 3]
        place[0], place[1], place[2], place[3] = number, number + 1, number + 2, number + 3
        value[0], value[1], value[2], value[3] = a, b, c, d


@kernel
def _add_products(
    places: Array, values: Array, weight: Array, in_runs: int, dense: int, half: Array, size: int
) -> None:
    """One entry or run at a time, so that the lines of `half` in use stay in the cache."""
    entries = len(places) // len(weight)
    for entry in range(0, in_runs, ORDER):
        for row in range(len(weight)):
            if weight[row]:
                start = row * entries
                _add_run(places, values, start, start + entry, weight[row], half, size)
    for row in range(len(weight)):
        if weight[row]:
            start = row * entries
            for entry in range(start + in_runs, start + dense):
                line = places[np.uintp(entry)] * size
                for run in range(start, start + in_runs, ORDER):
                    add_scaled_four(half, line + places[np.uintp(run)], weight[row], values, run)
                for other in range(start + in_runs, entry):
                    half[np.uintp(line + places[np.uintp(other)])] += weight[row]
                half[np.uintp(line + places[np.uintp(entry)])] += weight[row] / 2


@helper
def _add_run(
    places: Array, values: Array, start: int, own: int, weight: float, half: Array, size: int
) -> None:
    """The products of one run with those before it in its row, and half of those with itself."""
    line = places[own] * size
    a, b = weight * values[own], weight * values[own + 1]
    c, d = weight * values[own + 2], weight * values[own + 3]
    for run in range(start, own + 1, ORDER):
        if run == own:
            a, b, c, d = a / 2, b / 2, c / 2, d / 2
        to = line + places[np.uintp(run)]
        add_scaled_four(half, to, a, values, run)
        add_scaled_four(half, to + size, b, values, run)
        add_scaled_four(half, to + 2 * size, c, values, run)
        add_scaled_four(half, to + 3 * size, d, values, run)
