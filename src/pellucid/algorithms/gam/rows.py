"""All that a GAM learns of its rows. Sums over any division of the rows add up."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from scipy.sparse import csr_array, vstack

from pellucid.algorithms.evidence import evidence_weights, observations
from pellucid.algorithms.gam.design import Expander, GAMDesign, Margins, layout
from pellucid.algorithms.gam.margins import CurveSpec, Margin, margin
from pellucid.data.training import Sample, Training
from pellucid.losses.base import Loss
from pellucid.losses.cox import PartialLikelihood
from pellucid.losses.links import TargetScale
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.parts import Parts, added
from pellucid.runtime.threads import Workers, check_interrupt, row_blocks

_CHUNK_ENTRIES = 2**17  # written out at a time
_KEPT_ENTRIES = 2**23  # a table with no more than this is written out only once
_HELD_VALUES = 2**25  # of blocks' sums that wait to be added
_NEGLIGIBLE = 1e-3

Chunks = Iterator[tuple[slice, csr_array]]
Summed = TypeVar("Summed")


class GAMSource:
    """What a fit asks of a table in memory. One on a cluster answers the same questions."""

    def __init__(self, training: Training, workers: Workers) -> None:
        self.training, self.parts, self._workers = training, Parts(training), workers
        self.row_count = len(training.sample.y)
        self.weight = ungrouped_weights(training)  # what each row of `training` is worth

    def margin(self, feature: int, spec: CurveSpec) -> Margin:
        return margin(self.training, feature, spec, self.weight, self.parts)

    def inflation(self, terms: list[Margins]) -> Floats | float:
        is_grouped = self.training.groups is not None
        return design_effects(self.training, terms, self.weight) if is_grouped else 1.0

    def rows(
        self, design: GAMDesign, objective: Loss, scale: TargetScale, worth: float
    ) -> Parts["GAMRows"]:
        weight = self.weight * worth
        return Parts(
            rows_class(objective)(design, objective, self.training, scale, weight, self._workers)
        )

    def held_out(self) -> Parts[Sample]:
        """The eval_set."""
        assert self.training.evaluation is not None
        return Parts(self.training.evaluation)


class GAMSums(NamedTuple):
    """The deviance at some coefficients, with the gradient and expected hessian of half of it."""

    deviance: float
    pearson: float
    gradient: Floats  # (coefficients, outputs)
    hessian: Floats  # (outputs, dense, dense): for each output on its own
    # For each output, the hessian between the wide terms' functions and all functions.
    borders: tuple[csr_array, ...] = ()


class GAMRows:
    """Passes over one part of a table."""

    def __init__(
        self,
        design: GAMDesign,
        objective: Loss,
        part: Training,
        scale: TargetScale,
        weight: Floats,
        workers: Workers,
        offset: Floats | None = None,
    ) -> None:
        """An `offset` of (rows, outputs) working scores takes the place of the part's own."""
        self._design, self._objective, self._workers = design, objective, workers
        self._y, self._weight = scale.working(part.sample.y), weight
        self._offset = part.offset(part.sample)[:, None] if offset is None else offset
        self._expander = Expander(design)
        self._kept: dict[int, csr_array] = {}

    def error_powers(self, coefficients: Floats) -> Floats:
        """For least squares, the sums of the residuals' second and fourth powers."""
        amounts = self._design.amounts(coefficients)[:, 0]

        def block_powers(chunks: Chunks) -> Floats:
            total = np.zeros(2)
            for span, rows in chunks:
                squares = (self._y[span] - rows @ amounts) ** 2
                total += self._weight[span] @ squares, self._weight[span] @ squares**2
            return total

        return self._over_blocks(block_powers)

    def sums(self, coefficients: Floats, by_errors: bool = False) -> GAMSums:
        """With `by_errors`, each row counts in the hessian by its squared gradient."""
        amounts, design = self._design.amounts(coefficients), self._design
        raw = self._over_blocks(lambda chunks: self._block_sums(chunks, amounts, by_errors))
        hessian = np.empty((len(raw.hessian), design.dense_size, design.dense_size))
        for whole, half in zip(hessian, map(design.reduced_square, raw.hessian), strict=True):
            np.add(half, half.T, out=whole)
        borders = self._borders(amounts) if design.wide_terms else ()
        return GAMSums(raw.deviance, raw.pearson, design.reduced(raw.gradient), hessian, borders)

    def _borders(self, amounts: Floats) -> tuple[csr_array, ...]:
        """The rows are taken level by level, so that each chunk's sums are few."""

        def of_chunk(chunk: tuple[Integers, Integers]) -> list[csr_array]:
            (span, levels), rows = chunk, self._expander.rows(chunk[0])
            with np.errstate(all="ignore"):
                scores = rows @ amounts + self._offset[span]
                weighted = self._derivatives(self._y[span], scores)[1].T * self._weight[span]
            starts = levels.searchsorted(np.arange(levels[0], levels[-1] + 2))
            return [csr_array((one, np.arange(len(span)), starts)) @ rows for one in weighted]

        parts = self._workers.map(of_chunk, self._by_level)
        count = self._design.function_count - self._design.dense_functions
        levels = np.concatenate([np.arange(own[0], own[-1] + 1) for _, own in self._by_level])
        gather = csr_array(
            (np.ones(len(levels)), (levels, np.arange(len(levels)))), (count, len(levels))
        )
        return tuple(gather @ vstack(own, "csr") for own in zip(*parts, strict=True))

    @functools.cached_property
    def _by_level(self) -> list[tuple[Integers, Integers]]:
        """For each wide term, chunks of rows in the order of their levels, with those levels."""
        design, step = self._design, max(_CHUNK_ENTRIES // self._expander.entries, 1)
        chunks: list[tuple[Integers, Integers]] = []
        for at in design.wide_terms:
            bins = design.terms[at][0].bins
            first = design.functions[at].start - design.dense_functions
            for span in np.split(bins.argsort(kind="stable"), range(step, len(bins), step)):
                chunks.append((span, first + bins[span].astype(np.intp)))
        return chunks

    def hessian_times(self, coefficients: Floats) -> Callable[[Floats], Floats]:
        """Multiplication by the whole hessian, which links the outputs."""
        amounts, known = self._design.amounts(coefficients), dict[int, Floats]()

        def block_product(chunks: Chunks, direction: Floats) -> Floats:
            total = np.zeros_like(direction)
            for span, rows in chunks:
                if (factor := known.get(span.start)) is None:
                    factor = self._objective.hessian_factor(rows @ amounts + self._offset[span])
                    if self._kept:
                        known[span.start] = factor
                change = rows @ direction
                change -= np.einsum("rc,rc->r", factor, change)[:, None]
                total += rows.T @ (change * factor * self._weight[span, None])
            return total

        def product(direction: Floats) -> Floats:
            moved = self._design.amounts(direction)
            return self._design.reduced(self._over_blocks(lambda one: block_product(one, moved)))

        return product

    def _block_sums(self, chunks: Chunks, amounts: Floats, by_errors: bool) -> GAMSums:
        deviance, pearson, gradient = 0.0, 0.0, np.zeros_like(amounts)
        halves = np.zeros((amounts.shape[1], *[self._design.dense_functions] * 2))
        for span, rows in chunks:
            y, weight = self._y[span], self._weight[span]
            with np.errstate(all="ignore"):  # a step that overflows is taken back
                scores = rows @ amounts + self._offset[span]
                first, second = self._derivatives(y, scores)
                deviance += 2 * float(weight @ self._objective.losses(y, scores))
                pearson += float(weight @ (first[:, 0] ** 2 / np.maximum(second[:, 0], 1e-300)))
                gradient += rows.T @ (weight[:, None] * first)
                for half, own in zip(halves, (first**2 if by_errors else second).T, strict=True):
                    self._expander.add_products(rows, weight * own, half)
        return GAMSums(deviance, pearson, gradient, halves)

    def _derivatives(self, y: Floats, scores: Floats) -> tuple[Floats, Floats]:
        gradient, hessian = self._objective.fisher_derivatives(y, scores)
        if self._objective.outputs > 1:  # most rows say next to nothing of most classes
            hessian[hessian < _NEGLIGIBLE * hessian.mean(axis=0)] = 0.0
        return gradient, hessian

    def _over_blocks(self, summed: Callable[[Chunks], Summed]) -> Summed:
        blocks, total = row_blocks(len(self._y)), None
        held = self._objective.outputs * self._design.dense_functions**2
        wave = max(_HELD_VALUES // held, 1)
        for start in range(0, len(blocks), wave):
            chosen = blocks[start : start + wave]
            for part in self._workers.map(lambda block: summed(self._chunks(*block)), chosen):
                total = added(total, part)
        return cast(Summed, total)

    def _chunks(self, start: int, stop: int) -> Chunks:
        entries = self._expander.entries
        step = max(_CHUNK_ENTRIES // entries, 1)
        for first in range(start, stop, step):
            check_interrupt()
            span = slice(first, min(first + step, stop))
            if (rows := self._kept.get(first)) is None:
                rows = self._expander.rows(span)
                if len(self._y) * entries <= _KEPT_ENTRIES:
                    self._kept[first] = rows
            yield span, rows


class TimedRows(GAMRows):
    """Each pass first renews the baseline hazard, and then sums the events as counts."""

    def __init__(self, design: GAMDesign, objective: Loss, part: Training, *rest: Any) -> None:
        super().__init__(design, objective, part, *rest)
        assert part.sample.follow_up is not None
        self._timed = PartialLikelihood(part.sample.follow_up, self._weight)
        self._given = self._offset

    def sums(self, coefficients: Floats, by_errors: bool = False) -> GAMSums:
        design, amounts = self._design, self._design.amounts(coefficients)
        chunks = (one for block in row_blocks(len(self._y)) for one in self._chunks(*block))
        scores = np.concatenate([rows @ amounts for _, rows in chunks])
        scores += self._given
        self._objective, offset = self._timed.by_rows(scores)
        self._offset = self._given + offset[:, None]
        sums = super().sums(coefficients)
        if not design.wide_terms:  # whose share of the hessian would need a square matrix of them
            taken = self._timed.taken_by_baseline(scores[:, 0], self._expander.rows)
            sums.hessian[0] = less_baseline(sums.hessian[0], design.reduced_square(taken))
        return sums._replace(deviance=2 * float(self._weight @ self._timed.losses(self._y, scores)))


def rows_class(objective: Loss) -> type[GAMRows]:
    return TimedRows if objective.is_timed else GAMRows


def less_baseline(hessian: Floats, taken: Floats) -> Floats:
    """The intercept keeps its information, which makes no difference to the others' errors."""
    kept = hessian[0] / np.sqrt(hessian[0, 0])
    return hessian + (np.outer(kept, kept) - taken)


def ungrouped_weights(training: Training) -> Floats:
    """What the rows would be worth if they were independent."""
    return evidence_weights(replace(training, groups=None))


def design_effects(training: Training, terms: list[Margins], weight: Floats) -> Floats:
    """Moulton's factor for each coefficient, given the `ungrouped_weights`.

    Groups inflate a coefficient's variance only as far as both the target and the coefficient's
    own column agree within them.
    """
    excess = weight.sum() / evidence_weights(training).sum() - 1
    agreements = [np.ones(1), *(_agreement(training, one) for one in terms[1:])]
    return 1 + excess * np.concatenate([agreements[at] for at in layout(terms)])


def _agreement(training: Training, term: Margins) -> Floats:
    """The correlation, between rows of one group, of each of a term's centred columns."""
    check_interrupt()
    design, groups = GAMDesign([(), term], [0, 0]), training.groups
    assert groups is not None
    weight, count = training.sample.weight / training.sample.weight.max(), len(groups)
    rows = Expander(design).rows(slice(0, count))[:, design.functions[1]]
    totals = csr_array((weight, (groups, np.arange(count)))) @ rows

    def squares(values: csr_array, each: Floats) -> Floats:
        products, mixture = values.T @ values.multiply(each[:, None]), design.mixtures[1]
        return np.asarray((mixture * (products @ mixture)).sum(axis=0))

    # The squared totals of the groups if their rows were unrelated, alike, and as they are.
    unrelated = squares(rows, weight**2 / observations(training))
    alike = squares(rows, weight * np.bincount(groups, weight)[groups])
    found, room = squares(totals, np.ones(totals.shape[0])), alike - unrelated
    return np.divide(found - unrelated, room, out=np.ones(len(room)), where=room > 0).clip(0, 1)
