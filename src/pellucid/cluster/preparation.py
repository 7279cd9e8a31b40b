"""Turns the arguments of `fit` into blocks on the workers, and an outline of them here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from distributed import Client
from scipy.special import logit, logsumexp

from pellucid.algorithms.evidence import observations
from pellucid.algorithms.learning import Task
from pellucid.algorithms.offsets import is_subtracted, net_of_offset
from pellucid.algorithms.outliers.targets import with_capped_targets
from pellucid.algorithms.sketch import WeightedValues, distributions
from pellucid.cluster.blocks import Blocks
from pellucid.cluster.partitions import (
    Census,
    DistinctLabels,
    Partition,
    Partitions,
    census_of,
    needed_columns,
    whole_feature,
)
from pellucid.cluster.shuffle import (
    CHANGED,
    Block,
    Shuffled,
    as_observations,
    blank_block,
    block_count,
    group_hashes,
    shuffle,
)
from pellucid.data import preparation, targets
from pellucid.data.description import described, lost_levels
from pellucid.data.encoding import encode_column
from pellucid.data.frames import as_frame
from pellucid.data.preparation import Declarations
from pellucid.data.screening import holds_totals, screen, without_ids
from pellucid.data.training import Hints, Sample, Seen, Training, digest, row_sums
from pellucid.losses.base import Loss
from pellucid.losses.classes import LogLoss
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers


@dataclass(frozen=True, eq=False)
class DaskTraining:
    """What a learner on the cluster knows of its task."""

    blocks: Blocks[Block]
    held: Blocks[Block] | None  # the eval_set
    outline: Training  # a sketch of the targets. Columns hold one typical exposure or offset.
    rows: int
    groups: int | None
    seen: Seen

    @property
    def task(self) -> Task:
        return Task(self.outline, self.blocks, self.held)

    def columns(self, weigh: Callable[[Sample], Floats | None]) -> dict[int, Training]:
        """For each predictor, a task that has only a sketch of that column, to choose bins on."""
        report("Sketching")
        predictors, hints = self.outline.predictors, self.outline.hints

        def read(block: Block) -> list[WeightedValues]:
            weight = weigh(block.sample)
            weight = np.ones(len(block.sample.y)) if weight is None else weight
            return [WeightedValues(block.sample.columns[at], weight) for at in predictors]

        marks = [(*hints[at].special, *(hints[at].cuts or ())) for at in predictors]
        sketches = zip(predictors, distributions(self.blocks, read, marks), strict=True)
        return {at: self._alone(sketch) for at, sketch in sketches}

    def capped(self, objective: Loss, has_lines: bool) -> "DaskTraining":
        """With its wild targets capped, block by block, or itself if it has none.

        What is cut off returns when the whole model is balanced, and not to one block alone.
        """
        if self.outline.classes is not None:
            return self
        cap = partial(with_capped_targets, keeps_total=False, has_lines=has_lines)
        both = self.blocks.beside(lambda one: cap(one, objective, Workers()).sample.y)
        if not both.total(lambda own: (own[0].sample.y != own[1]).any()):
            return self
        blocks = both.through(lambda own: replace(own[0], sample=replace(own[0].sample, y=own[1])))
        outline = replace(self.outline, sample=_outline(blocks, self.outline))
        return replace(self, blocks=blocks, outline=outline)

    def net_of_offset(self, objective: Loss) -> "DaskTraining":
        """As `net_of_offset` makes a table in memory."""
        if not is_subtracted(self.outline, objective):
            return self
        net = partial(net_of_offset, loss=objective)
        blocks, held = self.blocks.through(net), self.held and self.held.through(net)
        sample, evaluation = _outline(blocks, self.outline), None
        if held is not None:
            evaluation = _outline(held, self.outline)
        outline = replace(self.outline, sample=sample, evaluation=evaluation)
        return replace(self, blocks=blocks, held=held, outline=outline)

    def with_hints(self, hints: tuple[Hints, ...]) -> "DaskTraining":
        if hints == self.outline.hints:
            return self
        hinted = partial(replace, hints=hints)
        blocks, held = self.blocks.through(hinted), self.held and self.held.through(hinted)
        return replace(self, blocks=blocks, held=held, outline=hinted(self.outline))

    def _alone(self, sketch: WeightedValues) -> Training:
        columns, y = [sketch.values] * len(self.outline.hints), np.zeros(len(sketch.values))
        sample = Sample(columns, y, sketch.weight, counts=sketch.rows)
        return replace(self.outline, sample=sample, evaluation=None)


def shuffle_table(
    client: Client,
    given: tuple[Any, Any, Any, Any],
    eval_set: Any,
    declared: Declarations,
    seed: int,
) -> tuple[Shuffled, Shuffled | None]:
    """The rows, and any eval_set's. `given` is X, y, sample_weight and groups, read twice."""
    X, y, sample_weight, groups = given
    if y is None:
        raise DataError(preparation.NO_TARGET)
    partitions = Partitions(X, y=y, sample_weight=sample_weight, groups=groups)
    held_out = None if eval_set is None else preparation.evaluation_parts(eval_set)
    shell, rows = _surveyed(client, partitions, declared)
    blank = blank_block(shell, sample_weight is not None, seed)
    count = block_count(rows, len(shell.hints))
    shuffled = shuffle(client, blank, partitions, partial(_encoded, shell, declared), rows, count)
    if shell.classes is not None and declared.class_weight is not None:
        totals = shuffled.tallied().total(_class_totals)
        labels = np.arange(len(totals), dtype=np.float64)
        weights = targets.class_weights(declared.class_weight, shell.classes, labels, totals)
        shell = replace(shell, sample=replace(shell.sample, class_weight=weights))
        shuffled = replace(shuffled, blank=blank_block(shell, sample_weight is not None, seed))
    return shuffled, None if held_out is None else _evaluation(shuffled, shell, held_out)


def _surveyed(
    client: Client, partitions: Partitions, declared: Declarations
) -> tuple[Training, int]:
    """The task without its rows, and their number."""
    report("Surveying")
    header = as_frame(partitions.header.X)
    columns = preparation.DeclaredColumns.of(header, declared)
    types = columns.types

    def survey(part: Partition) -> tuple[int, list[Census | None], DistinctLabels | None]:
        frame, y, _, kept = _present(part, declared)
        if "groups" in part.beside:
            targets.refuse_gaps(part.beside["groups"], "groups", among=kept)
        if not declared.classify:
            targets.encoded_target(y, None)
        found = [
            census_of(name, frame.column(at), types[at]) for at, name in enumerate(frame.names)
        ]
        return frame.rows, found, DistinctLabels(y.drop_duplicates()) if declared.classify else None

    rows, censuses, labels = partitions.total(client, survey)
    empty = map(header.column, range(len(types)))
    schema, hints = columns.described(
        list(map(whole_feature, header.names, censuses, empty, types))
    )
    target = preparation.target_name(partitions.header.beside["y"])
    classes = None if labels is None else labels.classes(rows, declared.positive_class)
    return Training(schema, hints, Sample([], np.empty(0)), target=target, classes=classes), rows


def _present(part: Partition, declared: Declarations) -> preparation.Present:
    y, weight = part.beside["y"], part.beside.get("sample_weight")
    return preparation.present_rows(as_frame(part.X), y, weight, declared.exposure, declared.offset)


def _encoded(
    shell: Training, declared: Declarations, part: Partition
) -> tuple[Sample, Array | None]:
    frame, y, weight, kept = _present(part, declared)
    columns = []
    for at, feature in enumerate(shell.schema.features):
        columns.append(encode_column(feature, frame.column(at)))
        if feature.kind.has_levels and columns[-1].max() == feature.unseen_code:
            raise DataError(CHANGED)
    groups = part.beside.get("groups")
    sample = Sample(columns, targets.encoded_target(y, shell.classes), weight)
    return sample, None if groups is None else group_hashes(groups[kept])


def _class_totals(block: Block) -> Floats:
    assert block.classes is not None
    sample = block.sample
    weight = sample.weight_given * observations(block)
    return np.bincount(sample.y.astype(np.intp), weight, len(block.classes)).astype(np.float64)


def _evaluation(shuffled: Shuffled, shell: Training, given: tuple[Any, Any, Any]) -> Shuffled:
    """In as many blocks as the training rows, so that a copy of one falls in its block."""

    def encode(part: Partition) -> tuple[Sample, None]:
        own = part.X, part.beside["y"], part.beside.get("sample_weight")
        return preparation.evaluation_sample(own, shell.schema, shell.classes), None

    X, y, weight = given
    try:
        partitions = Partitions(needed_columns(X, shell.schema), y=y, sample_weight=weight)
        rows = partitions.total(shuffled.client, lambda part: len(encode(part)[0].y))
        blank = blank_block(shell, weight is not None, shuffled.blank.seed)
        return shuffle(shuffled.client, blank, partitions, encode, rows, len(shuffled.sizes))
    except DataError as error:
        raise DataError(f"In eval_set: {error}") from None


def prepare(given: Shuffled, held_out: Shuffled | None, min_rows: int) -> DaskTraining:
    """As in memory: a row for each observation, and then the columns as those rows show them."""
    is_tariff = given.distinct == given.rows and holds_totals(given.tallied(), given.rows)
    blank = replace(given.blank, holds_totals=is_tariff, min_rows=min_rows)
    shuffled, held_out, notes = as_observations(replace(given, blank=blank), held_out)
    blocks, rows = shuffled.blocks(), shuffled.rows
    ids, said = blocks.first(lambda block: screen(block, rows))
    recode = described(blank, blocks.through(partial(without_ids, ids=ids)))

    def finished(block: Block) -> Block:
        return recode(without_ids(replace(block, min_rows=min_rows), ids))

    blocks = blocks.through(finished)
    held = None if held_out is None else held_out.blocks().through(finished)
    outlined = partial(_outline, blank=blank)
    outline = replace(
        finished(blank), sample=outlined(blocks), evaluation=outlined(held) if held else None
    )
    sums = given.tallied().total(lambda block: _row_sums(recode.of(block.sample)))
    seen = Seen(given.rows, digest(sums), notes + said + lost_levels(recode.schema))
    return DaskTraining(blocks, held, outline, shuffled.rows, blocks.total(_group_count), seen)


def _outline(blocks: Blocks[Block], blank: Training) -> Sample:
    def read(block: Block) -> list[WeightedValues]:
        y = block.sample.y if block.classes is None else block.sample.y.astype(np.int32)
        return [WeightedValues(y, block.sample.weight_given)]

    [target] = distributions(blocks, read)
    exposure = blocks.total(lambda block: block.sample.weight_given @ block.exposure(block.sample))
    mean = np.full(len(target.values), exposure / target.weight.sum())
    y = target.values.astype(np.float64)
    columns = [mean] * len(blank.hints)
    if (at := blank.schema.offset) is not None:
        columns[at] = np.full(len(y), _typical_offset(blocks, at, blank.classes is not None))
    return Sample(columns, y, target.weight, blank.sample.class_weight, target.rows)


def _typical_offset(blocks: Blocks[Block], at: int, has_classes: bool) -> float:
    """One offset for all rows, which leaves the best intercept as it is under a log or a logit."""

    def read(block: Block) -> list[WeightedValues]:
        sample = block.sample
        return [WeightedValues(sample.columns[at], sample.weight * block.exposure(sample))]

    [offsets] = distributions(blocks, read)
    share = offsets.weight / offsets.weight.sum()
    if not has_classes:
        return float(logsumexp(offsets.values, b=share)) if offsets.values.any() else 0.0
    rate = blocks.total(lambda block: block.sample.weight @ block.sample.y) / offsets.weight.sum()
    y, weight = np.repeat([0.0, 1.0], len(share)), np.outer([1 - rate, rate], share).ravel()
    return float(logit(rate) - LogLoss().best_constant(y, np.tile(offsets.values, 2), weight)[0])


def _row_sums(tallied: Sample) -> Array:
    """Of the rows with all their copies, which are added by the binary digits of their number."""
    assert tallied.counts is not None
    copies, sums = tallied.counts.astype(np.uint64), []
    for digit in np.arange(int(copies.max()).bit_length(), dtype=np.uint64):
        rows = np.flatnonzero(copies >> digit & np.uint64(1))
        own = Sample([column[rows] for column in tallied.columns], tallied.y[rows])
        sums.append(row_sums(own) << digit)
    return np.sum(sums, axis=0)


def _group_count(block: Block) -> int | None:
    return None if block.groups is None else int(block.groups.max()) + 1
