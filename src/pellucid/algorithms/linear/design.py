"""The lasso's design matrix: how candidates become its columns, and the passes over its rows.

All that a pass returns are sums, which add up over the parts of a table. A coefficient's *place* is
its column times the number of outputs, plus its output.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csc_array, csr_array

from pellucid.algorithms.linear import bits
from pellucid.forms.products import Product
from pellucid.losses.base import Loss
from pellucid.losses.cox import PartialLikelihood
from pellucid.runtime.arrays import Array, Floats, Integers, root_mean_square
from pellucid.runtime.threads import check_interrupt

_FARTHEST = 1e15  # standard deviations, so that a row of no weight overflows nothing

_BLOCK_VALUES, _LEAST_BLOCK_WORDS = 2**17, 32  # only so much is ever unpacked at once
_NUMBERS_AT_ONCE = 16
_KEPT = 1e-6  # of a hessian that the baseline takes whole, or only rounding would be left
# Bits that mark under this share of the rows, as a level among many does, are listed instead.
_RARE, _FEWEST_RARE = 1 / 32, 64
_NEARLY_ALL = 0.9
_OVERLAP_WORDS = 2**27  # counted between two looks for Ctrl-C


class Candidate(Protocol):
    """Something that may become a column of the design."""

    @property
    def is_bits(self) -> bool: ...

    @property
    def sign(self) -> int:
        """The only sign that its coefficient may have, or zero."""

    @property
    def product(self) -> Product: ...

    def read(self, columns: Sequence[Array]) -> Array:
        """Its numbers, or its packed bits."""


class Penalty(NamedTuple):
    """For each column. The intercept's entries are ignored."""

    scale: Floats  # what a unit of its coefficient costs, as a multiple of alpha
    sign: Floats  # 1 or -1 if its coefficient may only have that sign, and else 0


@dataclass(frozen=True, eq=False)
class Candidates:
    """Arrays have an entry for each of the design's columns, and `sources` all but the first."""

    sources: list[Candidate]
    design: "LassoDesign"  # its numbers are standardised
    centre: Floats  # what was subtracted to that end
    divisor: Floats
    deviation: Floats  # of each column as it is in the design
    penalty: Penalty


Standardised = tuple[Candidate, float, float]  # a source of numbers, its centre and its divisor


def gather(sources: Sequence[Candidate], columns: Sequence[Array], weight: Floats) -> Candidates:
    """Those that vary among the rows with weight, penalised by their standard deviations."""
    numeric = [source for source in sources if not source.is_bits]
    numbers, share = np.empty((1 + len(numeric), len(weight))), weight / weight.sum()
    numbers[0], counts = 1.0, weight > 0
    lines: list[Standardised] = []
    for source in numeric:
        check_interrupt()
        values = source.read(columns)
        if (low := values[counts].min()) < (high := values[counts].max()):
            centre = float(np.clip(values @ share, low, high))
            divisor = root_mean_square((values - centre) * counts, weight)
            lines.append((source, centre, divisor))
            numbers[len(lines)] = standardised(values, centre, divisor)
    marked, marks = _distinct([source for source in sources if source.is_bits], columns, counts)
    support = bits.sums_where(marks, np.arange(len(marks)), share)
    return candidates_of(lines, marked, support, LassoDesign(numbers[: 1 + len(lines)], marks))


def standardised(values: Floats, centre: float, divisor: float) -> Floats:
    values = values - centre
    values /= divisor
    return values.clip(-_FARTHEST, _FARTHEST, out=values)


def candidates_of(
    lines: list[Standardised], marked: list[Candidate], support: Floats, design: "LassoDesign"
) -> Candidates:
    """`support` is the share of the weight that each source of bits marks."""
    sources = [*(source for source, _, _ in lines), *marked]
    scaling = np.array([(0.0, 1.0), *(line[1:] for line in lines), *[(0.0, 1.0)] * len(marked)])
    spread = np.sqrt(np.maximum(support * (1 - support), 1e-16))
    deviation = np.append(np.ones(1 + len(lines)), spread)
    penalty = Penalty(deviation, np.array([0, *(source.sign for source in sources)], np.float64))
    return Candidates(sources, design, scaling[:, 0], scaling[:, 1], deviation, penalty)


class PatternFilter:
    """Of the sources that mark the same rows, or just the others, admits the first."""

    def __init__(self, constant: Hashable) -> None:
        self._seen = {(0, constant)}

    def admits(self, source: Candidate, pattern: Hashable, is_flipped: bool) -> bool:
        """`pattern` names the marked rows or, if `is_flipped`, the others."""
        key = (-source.sign if is_flipped else source.sign, pattern)
        if is_new := key not in self._seen and (0, pattern) not in self._seen:
            self._seen.add(key)
        return is_new


def _distinct(
    sources: list[Candidate], columns: Sequence[Array], counts: Array
) -> tuple[list[Candidate], Integers]:
    mask = bits.pack(counts)
    word, bit = divmod(int(counts.argmax()), bits.WORD)
    marks = np.empty((len(sources), len(mask)), np.int64)
    kept: list[Candidate] = []
    distinct = PatternFilter(np.zeros_like(mask).tobytes())
    for source in sources:
        check_interrupt()
        marks[len(kept)] = own = source.read(columns)
        is_flipped = bool(int(own[word]) >> bit & 1)
        if distinct.admits(source, ((~own if is_flipped else own) & mask).tobytes(), is_flipped):
            kept.append(source)
    return kept, marks[: len(kept)]


@dataclass(frozen=True, eq=False)
class LassoDesign:
    """The intercept's ones, then numbers, then packed bits. Lists of columns must rise."""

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
        if self._is_rare[second].mean() > _NEARLY_ALL:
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
        unit = weight.max() or 1.0
        return self.crossed(first, second, _flushed(np.sqrt(weight / unit), dtype)[None]) * unit

    def crossed(self, first: Integers, second: Integers, factors: Array) -> Floats:
        """Between two lists of places, each of which is its column times (outputs, rows) factors.

        Rare columns cost only as much as the rows that they mark.
        """
        is_rare, other_is_rare = (self._is_rare[one // len(factors)] for one in (first, second))
        if not (is_rare.any() or other_is_rare.any()):
            return self._dense_crossed(first, second, factors)
        left = self._sparse(first[is_rare], factors)
        right = left if first is second else self._sparse(second[other_is_rare], factors)
        common = first[~is_rare]
        other_common = common if first is second else second[~other_is_rare]
        products = np.empty((len(first), len(second)))
        products[np.ix_(is_rare, other_is_rare)] = (left @ right.T).toarray()
        products[np.ix_(is_rare, ~other_is_rare)] = mixed = self._mixed(left, other_common, factors)
        products[np.ix_(~is_rare, other_is_rare)] = (
            mixed if first is second else self._mixed(right, common, factors)
        ).T
        products[np.ix_(~is_rare, ~other_is_rare)] = self._dense_crossed(
            common, other_common, factors
        )
        return products

    def _dense_crossed(self, first: Integers, second: Integers, factors: Array) -> Floats:
        products = np.zeros((len(first), len(second)))
        for block in self.blocks(max(len(first), len(second))) if products.size else ():
            left = self._dense(first, block, factors)
            # A matrix times its own transpose takes half the time.
            products += left @ (left if first is second else self._dense(second, block, factors)).T
        return products

    def _mixed(self, sparse: csc_array, places: Integers, factors: Array) -> Floats:
        products = np.zeros((sparse.shape[0], len(places)))
        for block in self.blocks(len(places)) if products.size else ():
            products += sparse[:, block] @ self._dense(places, block, factors).T
        return products

    def _dense(self, places: Integers, block: slice, factors: Array) -> Array:
        outputs = len(factors)
        values = self.values(places // outputs, block, factors.dtype.type)
        values *= factors[places % outputs, block] if outputs > 1 else factors[0, block]
        return values

    def _sparse(self, places: Integers, factors: Array) -> csc_array:
        """In double precision, as each of its sums is taken in one long run."""
        own = self._rare[places // len(factors)]
        output = (places % len(factors)).repeat(np.diff(own.indptr))
        own.data = factors[output, own.indices].astype(np.float64)
        return own.tocsc()

    @cached_property
    def _is_rare(self) -> Array:
        """For each column. A few rare ones are not worth treating apart."""
        counts = bits.sums_where(self.marks, np.arange(len(self.marks)), np.ones(self.rows))
        is_rare = np.append(np.zeros(len(self.numbers), bool), counts < _RARE * self.rows)
        return is_rare & (is_rare.sum() >= _FEWEST_RARE)

    @cached_property
    def _rare(self) -> csr_array:
        """(columns, rows), with only the rare columns filled."""
        marked = [np.empty(0, np.int32)] * self.width
        for column in np.flatnonzero(self._is_rare):
            flags = bits.unpack(self.marks[column - len(self.numbers)], self.rows)
            marked[column] = np.flatnonzero(flags.view(bool)).astype(np.int32)
        starts = np.cumsum([0, *map(len, marked)])
        parts = np.ones(starts[-1], bool), np.concatenate(marked), starts
        return csr_array(parts, (self.width, self.rows))


def _flushed(values: Floats, dtype: type) -> Array:
    """Without those whose products would be subnormal, which processors are very slow at."""
    return (values * (values > np.finfo(dtype).tiny ** 0.25)).astype(dtype)


class LassoSums(NamedTuple):
    loss: float  # half of the deviance
    pearson: float  # the squared residuals, each over its variance
    gradient: Floats  # (outputs, columns)
    held_loss: float


@dataclass(frozen=True, eq=False)
class LassoRows:
    """One part of a table. Coefficients are (outputs, columns)."""

    design: LassoDesign
    objective: Loss
    y: Floats
    offset: Floats
    weight: Floats  # with which each row trains. Those of all parts together sum to one.
    held: Floats | None = None  # the weight with which it validates

    def sums(self, coefficients: Floats, columns: Integers) -> LassoSums:
        """The gradient is right only for these columns."""
        losses, pearson, gradient = self.evaluated(coefficients)
        gradient *= self.weight[:, None]
        return LassoSums(
            float(losses @ self.weight),
            float(pearson @ self.weight),
            self.design.sums(columns, gradient.T),
            0.0 if self.held is None else float(losses @ self.held),
        )

    def held_loss(self, coefficients: Floats) -> float:
        return 0.0 if self.held is None else float(self.evaluated(coefficients)[0] @ self.held)

    def evaluated(self, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's loss, squared Pearson residual and gradient."""
        return self.objective.loss_pearson_gradient(self.y, self.scores(coefficients))

    def hessian(self, coefficients: Floats, first: Integers, second: Integers) -> Floats:
        """Between two rising lists of places.

        Unless the loss is quadratic it only steers the steps, and single precision will do.
        """
        if self.objective.is_quadratic:
            return self.design.products(first, second, self.weight)
        scores, outputs = self.objective.link.bounded(self.scores(coefficients)), len(coefficients)
        weights = self.objective.fisher_derivatives(self.y, scores)[1].T * self.weight
        if isinstance(self.objective, PartialLikelihood):
            taken = self._taken_by_baseline(self.objective, scores[:, 0], weights[0], first, second)
            return self.design.multiplied(first, second, weights[0]) - taken
        if outputs == 1:
            return self.design.multiplied(first, second, weights[0], np.float32)
        hessian = self._between_outputs(self.objective.hessian_factor(scores).T, first, second)
        for output in np.unique(first % outputs):
            own, other = first % outputs == output, second % outputs == output
            hessian[np.ix_(own, other)] = self.design.multiplied(
                first[own] // outputs, second[other] // outputs, weights[output], np.float32
            )
        return hessian

    def _taken_by_baseline(
        self, timed: PartialLikelihood, score: Floats, hessian: Floats, *places: Integers
    ) -> Floats:
        """Without it, steps fall far short where columns go with the strata, or effects are large.

        Columns are centred, so that the intercept keeps its own hessian.
        """
        both = np.union1d(*places)
        values = self.design.values(both, slice(0, self.design.rows), np.float64).T.copy()
        values -= hessian / hessian.sum() @ values
        values[self.weight == 0] = 0.0  # held-out rows have a baseline of their own
        taken = timed.taken_by_baseline(score, values.__getitem__) * (1 - _KEPT)
        return taken[np.ix_(*map(both.searchsorted, places))]

    def _between_outputs(self, factor: Floats, first: Integers, second: Integers) -> Floats:
        unit = self.weight.max() or 1.0
        rooted = _flushed(factor * np.sqrt(self.weight / unit), np.float32)
        return self.design.crossed(first, second, rooted) * -unit

    def scores(self, coefficients: Floats) -> Floats:
        """(rows, outputs), with each output's scores together in memory."""
        scores = self.design.scores(coefficients)
        if self._has_offset:
            scores += self.offset
        return scores.T

    @cached_property
    def _has_offset(self) -> bool:
        return bool(self.offset.any())
