"""The lasso's columns: first the intercept's ones, then numbers, then packed bits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.linear import bits
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.threads import check_interrupt

_BLOCK_VALUES, _LEAST_BLOCK_WORDS = 2**17, 32  # only so much is ever unpacked at once
_NUMBERS_AT_ONCE = 16
_OVERLAP_WORDS = 2**27  # counted between two looks for Ctrl-C


@dataclass(frozen=True, eq=False)
class Design:
    """Lists of columns that the methods take must rise."""

    numbers: Floats  # (columns, rows)
    marks: Integers  # (columns, words)

    @property
    def rows(self) -> int:
        return self.numbers.shape[1]

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.marks)

    def _split(self, columns: Integers) -> tuple[Integers, Integers]:
        """The places of these columns among the numbers, and among the bits."""
        cut = columns.searchsorted(len(self.numbers))
        return columns[:cut], columns[cut:] - len(self.numbers)

    def _covering(self, wanted: Integers) -> Integers | slice:
        """Numeric columns that include those wanted. Unless they are few, a copy costs most."""
        return wanted if 4 * len(wanted) < len(self.numbers) else slice(len(self.numbers))

    def scores(self, coefficients: Floats) -> Floats:
        """(outputs, rows) for (outputs, columns)."""
        used = self._covering(np.flatnonzero(coefficients[:, : len(self.numbers)].any(axis=0)))
        scores = coefficients[:, used] @ self.numbers[used]
        for total, amounts in zip(scores, coefficients[:, len(self.numbers) :], strict=True):
            if len(marked := amounts.nonzero()[0]):
                added = np.zeros((self.marks.shape[1], bits.WORD))
                bits.add_where(self.marks, marked, amounts[marked], added)
                total += added.ravel()[: self.rows]
        return scores

    def sums(self, columns: Integers, values: Floats) -> Floats:
        """(outputs, all columns): each of these columns times (outputs, rows) values, summed."""
        sums = np.zeros((len(values), self.width))
        numeric, marked = self._split(columns)
        used = self._covering(numeric)
        sums[:, used] = values @ self.numbers[used].T
        for own, row_values in zip(sums[:, len(self.numbers) :], values, strict=True):
            own[marked] = bits.sums_where(self.marks, marked, row_values)
        return sums

    def blocks(self, width: int) -> Iterator[slice]:
        """Runs of rows that are short enough for this many columns to be unpacked."""
        size = bits.WORD * max(_BLOCK_VALUES // (bits.WORD * width), _LEAST_BLOCK_WORDS)
        for start in range(0, self.rows, size):
            check_interrupt()
            yield slice(start, min(start + size, self.rows))

    def values(self, columns: Integers, block: slice, dtype: type) -> Array:
        """(columns, rows of one of the `blocks`), as a new array."""
        numeric, marked = self._split(columns)
        words = self.marks[marked, block.start // bits.WORD : bits.words_for(block.stop)]
        unpacked = bits.unpack(words, block.stop - block.start)
        numbers = self.numbers[numeric, block]
        if not len(marked):
            return numbers.astype(dtype, copy=False)
        return np.concatenate([numbers, unpacked], dtype=dtype)

    def products(self, first: Integers, second: Integers, weight: Floats) -> Floats:
        """(first, second): the weighted sums of the columns' products."""
        (numeric, marked), (other_numeric, other_marked) = self._split(first), self._split(second)
        if len(first) == len(second) == len(self.numbers) == self.width and not np.ptp(weight):
            blocks = (self.numbers[:, block] for block in self.blocks(self.width))
            return sum(block @ block.T for block in blocks) * weight[0]  # with no copy
        if not (len(marked) and len(other_marked)) or weight[weight < weight.max()].any():
            return self.multiplied(first, second, weight)
        # The rows that count weigh the same, so two columns of bits only need counting.
        products = np.empty((len(first), len(second)))
        products[: len(numeric)] = self._with_numbers(numeric, second, weight)
        products[len(numeric) :, : len(other_numeric)] = (
            products[: len(numeric), len(numeric) :]
            if first is second
            else self._with_numbers(other_numeric, first[len(numeric) :], weight)
        ).T
        counts = self._overlaps(self.marks[marked] & bits.pack(weight > 0), other_marked)
        products[len(numeric) :, len(other_numeric) :] = counts * weight.max()
        return products

    def _with_numbers(self, numeric: Integers, columns: Integers, weight: Floats) -> Floats:
        """`products` that unpacks no bits."""
        products = np.empty((len(numeric), len(columns)))
        for start in range(0, len(numeric), _NUMBERS_AT_ONCE):
            check_interrupt()
            own = slice(start, start + _NUMBERS_AT_ONCE)
            products[own] = self.sums(columns, self.numbers[numeric[own]] * weight)[:, columns]
        return products

    def _overlaps(self, first: Integers, marked: Integers) -> Floats:
        second, counts = self.marks[marked], np.empty((len(first), len(marked)))
        step = 1 + _OVERLAP_WORDS // second.size
        for start in range(0, len(first), step):
            check_interrupt()
            bits.count_overlaps(first[start : start + step], second, counts[start : start + step])
        return counts

    def multiplied(
        self, first: Integers, second: Integers, weight: Floats, dtype: type = np.float64
    ) -> Floats:
        """`products` for any weights, with each block multiplied in the precision given."""
        products, unit = np.zeros((len(first), len(second))), weight.max() or 1.0
        root = flushed(np.sqrt(weight / unit), dtype)
        for block in self.blocks(max(len(first), len(second))) if products.size else ():
            left = self.values(first, block, dtype)
            # A matrix times its own transpose takes half the time.
            left *= root[block] if first is second else root[block] ** 2
            products += left @ (left if first is second else self.values(second, block, dtype)).T
        return products * unit


def flushed(values: Floats, dtype: type) -> Array:
    """Without those whose products would be subnormal, which processors are very slow at."""
    return (values * (values > np.finfo(dtype).tiny ** 0.25)).astype(dtype)
