"""The functions' values on a few rows at a time, and their weighted cross-products.

A row's entries are runs of four neighbouring functions, then single indicators.
"""

import numpy as np
from scipy.sparse import csr_array

from pellucid.algorithms.splines.bsplines import ORDER
from pellucid.algorithms.splines.design import Design
from pellucid.algorithms.splines.margins import Margin
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.jit import kernel


class Expander:
    """Writes out the sparse rows of a design."""

    def __init__(self, design: Design) -> None:
        self._functions = design.functions[-1].stop
        terms = zip(design.terms, design.functions, strict=True)
        self._terms = sorted(terms, key=lambda one: all(side.width == 1 for side in one[0]))
        self._widths = [int(np.prod([side.width for side in term])) for term, _ in self._terms]
        self.entries = sum(self._widths)
        self._in_runs = sum(width for width in self._widths if width > 1)

    def rows(self, span: slice) -> csr_array:
        count = span.stop - span.start
        places, values = np.empty((count, self.entries), np.int32), np.empty((count, self.entries))
        at = 0
        for (term, functions), width in zip(self._terms, self._widths, strict=True):
            places[:, at], values[:, at], done = functions.start, 1.0, 1
            # A pair's functions are numbered with the second column's running fastest.
            strides = [len(term[1].free), 1] if len(term) == 2 else [1] * len(term)
            for side, stride in zip(term, strides, strict=True):
                _multiply(*_reading(side, span), stride, at, done, places, values)
                done *= side.width
            at += width
        starts = np.arange(count + 1, dtype=np.int32) * np.int32(self.entries)
        return csr_array((values.ravel(), places.ravel(), starts), (count, self._functions))

    def add_products(self, rows: csr_array, weight: Floats, half: Floats) -> None:
        """Add to a matrix which, plus its transpose, is the rows' weighted cross-product."""
        places, values = (one.reshape(-1, self.entries) for one in (rows.indices, rows.data))
        _add_products(places.view(np.uint32), values, weight, self._in_runs, half)


def _reading(side: Margin, span: slice) -> tuple[Array, Array, Array, Array]:
    bins = side.bins[span].astype(np.intp)
    distances = np.zeros(len(bins)) if side.distances is None else side.distances[span]
    return bins, distances, side.first, side.local


@kernel
def _multiply(
    bins: Array,
    distances: Array,
    first: Array,
    local: Array,
    stride: int,
    at: int,
    done: int,
    places: Array,
    values: Array,
) -> None:
    """Replace the `done` entries at `at` in each row by their products with a margin's."""
    powers, width = local.shape[1:]
    for row in range(len(bins)):
        polynomials, start = local[bins[row]], first[bins[row]]
        for entry in range(done - 1, -1, -1):
            place, value = places[row, at + entry], values[row, at + entry]
            for function in range(width):
                height = polynomials[powers - 1, function]
                for power in range(powers - 2, -1, -1):
                    height = height * distances[row] + polynomials[power, function]
                target = np.uintp(at + entry * width + function)
                places[row, target] = place + (start + function) * stride
                values[row, target] = value * height


@kernel
def _add_products(places: Array, values: Array, weight: Array, in_runs: int, half: Array) -> None:
    one, two, three, four = np.uintp(1), np.uintp(2), np.uintp(3), np.uintp(ORDER)
    runs_end, entries = np.uintp(in_runs), np.uintp(places.shape[1])
    for row in range(len(weight)):
        place, value = places[row], values[row]
        for entry in range(entries):
            line, scaled = half[place[entry]], weight[row] * value[entry]
            own = entry - entry % four if entry < runs_end else runs_end
            for run in range(np.uintp(0), own, four):
                to = np.uintp(place[run])
                a, b = line[to] + scaled * value[run], line[to + one] + scaled * value[run + one]
                c = line[to + two] + scaled * value[run + two]
                d = line[to + three] + scaled * value[run + three]
                line[to], line[to + one], line[to + two], line[to + three] = a, b, c, d
            for other in range(own, entry):
                line[place[other]] += scaled * value[other]
            line[place[entry]] += 0.5 * scaled * value[entry]
