"""The columns from which a lasso chooses, and the way back from its coefficients to terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pellucid.algorithms.linear import bits
from pellucid.algorithms.linear.design import Design
from pellucid.algorithms.linear.solver import Penalty
from pellucid.algorithms.objectives import root_mean_square
from pellucid.forms.products import Product
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.threads import check_interrupt

_FARTHEST = 1e15  # standard deviations, so that a row of no weight overflows nothing


class Source(Protocol):
    """Where one column comes from."""

    @property
    def is_bits(self) -> bool: ...

    @property
    def sign(self) -> int:
        """The only sign that its coefficient may have, or zero."""

    @property
    def product(self) -> Product: ...

    def read(self, columns: Sequence[Array]) -> Array:
        """Its numbers, or its packed bits."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Arrays have an entry for each of the design's columns, and `sources` all but the first."""

    sources: list[Source]
    design: Design  # its numbers are standardised
    centre: Floats  # what was subtracted to that end
    divisor: Floats
    deviation: Floats  # of each column as it is in the design
    penalty: Penalty

    def unstandardised(self, coefficients: Floats) -> Floats:
        """(..., columns, outputs) for the design, as they are for what the sources read."""
        raw = coefficients / self.divisor[:, None]
        raw[..., 0, :] -= self.centre @ raw
        return raw


def gather(sources: Sequence[Source], columns: Sequence[Array], weight: Floats) -> Candidates:
    """Those that vary among the rows with weight, penalised by their standard deviations."""
    numeric = [source for source in sources if not source.is_bits]
    numbers, share = np.empty((1 + len(numeric), len(weight))), weight / weight.sum()
    numbers[0], counts = 1.0, weight > 0
    kept: list[Source] = []
    centre, divisor = [0.0], [1.0]
    for source in numeric:
        check_interrupt()
        values = source.read(columns)
        if (low := values[counts].min()) < (high := values[counts].max()):
            kept.append(source)
            centre.append(float(np.clip(values @ share, low, high)))
            values = values - centre[-1]
            divisor.append(root_mean_square(values * counts, weight))
            np.clip(values / divisor[-1], -_FARTHEST, _FARTHEST, out=numbers[len(kept)])
    marked, marks = _distinct([source for source in sources if source.is_bits], columns, counts)
    support = bits.sums_where(marks, np.arange(len(marks)), share)
    deviation = np.append(np.ones(len(centre)), np.sqrt(np.maximum(support * (1 - support), 1e-16)))
    kept += marked
    return Candidates(
        kept,
        Design(numbers[: len(centre)], marks),
        np.append(centre, np.zeros(len(marks))),
        np.append(divisor, np.ones(len(marks))),
        deviation,
        Penalty(deviation, np.array([0, *(source.sign for source in kept)], np.float64)),
    )


def _distinct(
    sources: list[Source], columns: Sequence[Array], counts: Array
) -> tuple[list[Source], Integers]:
    """Of those that mark the same rows, or just the others, the first. Constants go too."""
    mask = bits.pack(counts)
    word, bit = divmod(int(counts.argmax()), bits.WORD)
    marks = np.empty((len(sources), len(mask)), np.int64)
    kept: list[Source] = []
    seen = {(0, np.zeros_like(mask).tobytes())}
    for source in sources:
        check_interrupt()
        marks[len(kept)] = own = source.read(columns)
        is_flipped = int(own[word]) >> bit & 1
        pattern = ((~own if is_flipped else own) & mask).tobytes()
        key = (-source.sign if is_flipped else source.sign, pattern)
        if key not in seen and (0, pattern) not in seen:
            seen.add(key)
            kept.append(source)
    return kept, marks[: len(kept)]
