"""Shuffles encoded rows into blocks, each a random sample, and makes each row one observation.

A row's block and its place there follow from its values and a seed. So the blocks, and every bit
of what is computed from them, are the same however the table was partitioned or ordered, on any
number of workers, and when Dask makes a lost block again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
from distributed import Client
from pandas.util import hash_array

from pellucid.algorithms.evidence import observations
from pellucid.cluster.blocks import Blocks
from pellucid.cluster.partitions import Partition, Partitions, in_order, persisted, release_buffers
from pellucid.data import copies, values
from pellucid.data.copies import DistinctRows, Verdict
from pellucid.data.hashing import row_hashes
from pellucid.data.schema import Feature, level_text
from pellucid.data.training import Sample, Training
from pellucid.runtime import checks
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError
from pellucid.runtime.progress import report

BLOCK_ROWS = "pellucid.block-rows"  # a key of Dask's configuration

_MOST_ROWS, _LEAST_ROWS, _MOST_VALUES = 250_000, 25_000, 2**24  # of a block, by default
_FEW_COPIES = 1.05  # of the average row; with more, blocks would be noisier than random samples
_LEAST_GROUPS = 16  # in each of several blocks

CHANGED = (
    "The table had other rows when it was read again. Leave its files alone until the work is "
    "done, and give any sample a random_state."
)

Encoder = Callable[[Partition], tuple[Sample, Array | None]]  # also gives `group_hashes`


@dataclass(frozen=True, eq=False)
class Block(Training):
    """Some of the rows, as a task of their own. Groups are whole, and numbered within it."""

    seed: int = 0  # for whatever is drawn for these rows

    def generator(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])


@dataclass(frozen=True, eq=False)
class Shuffled:
    """A frame on the workers, with a partition for each block: distinct rows and their copies."""

    client: Client
    blank: Block  # all that blocks share: everything but rows
    frame: Any
    sizes: pd.DataFrame  # a line for each block

    @classmethod
    def of(cls, client: Client, blank: Block, frame: Any) -> "Shuffled":
        kept = persisted(client, frame)
        sizes = client.compute(kept.map_partitions(_sizes, meta=_sizes(frame._meta).iloc[:0]))
        return cls(client, blank, kept, sizes.result())

    @property
    def rows(self) -> int:
        return int(self.sizes["rows"].sum())

    @property
    def distinct(self) -> int:
        return int(self.sizes["distinct"].sum())

    def changed(self, function: Callable[..., pd.DataFrame], *others: "Shuffled") -> "Shuffled":
        """By a function of each block's frame, and of the same block's in the `others`."""
        frames = [one.frame for one in others]
        meta = function(self.frame._meta, *(one._meta for one in frames))
        new = self.frame.map_partitions(function, *frames, meta=meta, align_dataframes=False)
        return self.of(self.client, self.blank, new)

    def tallied(self) -> Blocks[Block]:
        """Each distinct row once, with its copies as `counts`."""
        return self._blocks(_tallied)

    def blocks(self) -> Blocks[Block]:
        """Every row. The copies of a common one are first spread over the blocks."""
        count, shuffled = len(self.sizes), self
        is_clumped = self.sizes["pairs"].sum() > _FEW_COPIES * self.rows
        if is_clumped and count > 1 and "group" not in self.frame.columns:
            meta = self.frame._meta.assign(block=np.empty(0, np.int32))
            parted = self.frame.map_partitions(_parted, count, meta=meta, clear_divisions=True)
            shuffled = _shuffled(self.client, self.blank, parted, count)
        return shuffled._blocks(_block)

    def _blocks(self, view: Callable[[Block, pd.DataFrame], Block]) -> Blocks[Block]:
        sized = zip(in_order(self.frame), self.sizes["rows"], strict=True)
        checked = partial(_checked, view, self.blank, set(self.sizes["seed"]))
        return Blocks(self.client, [future for future, size in sized if size], checked)


def shuffle(
    client: Client, blank: Block, partitions: Partitions, encode: Encoder, rows: int, count: int
) -> Shuffled:
    """Into `count` blocks, by the blank's seed. `rows` is how many the first reading gave."""
    report("Shuffling", f"{rows:,} rows")
    is_grouped = "groups" in partitions.header.beside
    packed = partial(_packed, seed=blank.seed, count=count)
    empty = packed(blank.sample, np.empty(0, np.uint64) if is_grouped else None)
    frame = partitions.frames(lambda part: packed(*encode(part)), empty)
    shuffled = _shuffled(client, blank, frame, count)
    if shuffled.rows != rows:
        raise DataError(CHANGED)
    _check_groups(shuffled.sizes["groups"].tolist() if is_grouped else [], count)
    return shuffled


def _shuffled(client: Client, blank: Block, frame: Any, count: int) -> Shuffled:
    moved = frame.set_index("block", divisions=list(range(count + 1)))
    meta = frame._meta.drop(columns="block")
    return Shuffled.of(client, blank, moved.map_partitions(_collapsed, meta=meta))


def blank_block(
    training: Training, is_weighted: bool, seed: int, more: Sequence[Feature] = ()
) -> Block:
    """For the schema's columns, and any `more`."""
    features = (*training.schema.features, *more)
    columns = [np.empty(0, np.int32 if one.kind.has_levels else float) for one in features]
    weight = np.empty(0) if is_weighted else None
    sample = Sample(columns, np.empty(0), weight, training.sample.class_weight)
    return Block(**vars(replace(training, sample=sample)), seed=seed)


def group_hashes(groups: pd.Series) -> Array:
    """The same for a group in any partition, however that stores it."""
    if groups.dtype.kind in "iu":  # not as floats, which would merge long ids
        return hash_array(groups.to_numpy(f"{groups.dtype.kind}8").view(np.uint64))
    if groups.dtype.kind == "f":
        numbers = values.numbers(groups, "groups")
        is_whole = (numbers == numbers.round()) & (np.abs(numbers) < 2**63)
        whole = np.where(is_whole, numbers, 0).astype(np.int64)
        return np.where(is_whole, hash_array(whole), hash_array(numbers))
    found, distinct = values.levels(groups, "groups")
    return hash_array(np.array([level_text(one) for one in distinct], object))[found]


def block_count(rows: int, columns: int) -> int:
    most = dask.config.get(BLOCK_ROWS, None)
    if most is None:  # small blocks cost an EBM accuracy, so the least size outranks the others
        wanted = -(-rows // min(_MOST_VALUES // columns, _MOST_ROWS))
        return max(min(wanted, rows // _LEAST_ROWS), 1)
    return -(-rows // checks.whole_number(BLOCK_ROWS, most, 100))


def _packed(sample: Sample, groups: Array | None, seed: int, count: int) -> pd.DataFrame:
    """The rows as a frame of numbers, each distinct one with its hash, copies and block."""
    named: dict[str, Array | None] = {str(at): column for at, column in enumerate(sample.columns)}
    named |= {"y": sample.y, "weight": sample.sample_weight, "group": groups}
    columns = {name: _canonical(one) for name, one in named.items() if one is not None}
    key = np.full(len(sample.y), seed, np.uint64)
    for column in columns.values():
        key = hash_array(key ^ hash_array(column))
    together = key if groups is None else hash_array(groups ^ np.uint64(seed))
    columns |= {"key": key, "copies": np.ones(len(key), np.int64)}
    columns["block"] = (together % np.uint64(count)).astype(np.int32)
    return _collapsed(pd.DataFrame(columns, copy=False))


def _canonical(column: Array) -> Array:
    """With one pattern of bits for zero, and one for a gap."""
    return np.where(column == column, column + 0.0, np.nan) if column.dtype.kind == "f" else column


def _collapsed(frame: pd.DataFrame) -> pd.DataFrame:
    """In the order of their hashes, and with equal rows as one, however common they are."""
    release_buffers()
    columns = {name: column.to_numpy() for name, column in frame.items()}
    copies, order = columns.pop("copies"), columns["key"].argsort()
    twins = np.flatnonzero(np.diff(columns["key"][order]) == 0)
    for column in columns.values():  # among a billion rows, two hashes can agree by chance
        one, other = column[order[twins]], column[order[twins + 1]]
        twins = twins[(one == other) | (one != one) & (other != other)]
    starts = np.delete(np.arange(len(order)), twins + 1)
    kept = order[starts]
    distinct = {name: column[kept] for name, column in columns.items()}
    distinct["copies"] = np.add.reduceat(copies[order], starts)
    return pd.DataFrame({name: distinct[name] for name in frame}, copy=False)


def _sizes(frame: pd.DataFrame) -> pd.DataFrame:
    copies = frame["copies"].to_numpy(float)
    groups = frame["group"].nunique() if "group" in frame else 0
    sizes = {"rows": int(copies.sum()), "pairs": copies @ copies, "groups": groups}
    return pd.DataFrame([sizes | {"distinct": len(frame), "seed": _seed(frame)}])


def _seed(frame: pd.DataFrame) -> int:
    """Also a checksum of the rows."""
    return int(frame["key"].to_numpy() @ frame["copies"].to_numpy(np.uint64)) >> 1


def _parted(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Send each copy of a row to a block of its own drawing."""
    copies, rng = frame["copies"].to_numpy(), np.random.default_rng(frame["key"].to_numpy()[:1])
    few = np.repeat(np.arange(len(copies)), copies * (copies <= count))
    many = np.flatnonzero(copies > count)
    drawn = rng.multinomial(copies[many], np.full(count, 1 / count))
    row, block = drawn.nonzero()
    return frame.take(np.concatenate([few, many[row]])).assign(
        copies=np.concatenate([np.ones(len(few), np.int64), drawn[row, block]]),
        block=np.concatenate([rng.integers(count, size=len(few)), block]).astype(np.int32),
    )


def _check_groups(groups: list[int], count: int) -> None:
    if sum(groups) == 1:
        raise DataError("groups has a single group, so no rows could be held out.")
    if count > 1 and min(groups, default=_LEAST_GROUPS) < _LEAST_GROUPS:
        raise DataError(
            f"{sum(groups):,} groups are too few to keep whole in {count:,} blocks, each of which "
            f"needs {_LEAST_GROUPS}. Use smaller groups, or raise {BLOCK_ROWS} in Dask's "
            "configuration."
        )


def _checked(
    view: Callable[[Block, pd.DataFrame], Block], blank: Block, seeds: set[int], frame: pd.DataFrame
) -> Block:
    if (seed := _seed(frame)) not in seeds:  # it was lost, and made again from other rows
        raise DataError(CHANGED)
    return view(replace(blank, seed=seed), frame)


def _tallied(blank: Block, frame: pd.DataFrame) -> Block:
    return _block(blank, frame.assign(counts=frame["copies"].astype(float), copies=1))


def _block(blank: Block, frame: pd.DataFrame) -> Block:
    columns = {name: column.to_numpy() for name, column in frame.items()}
    if (copies := columns["copies"]).max() > 1:
        columns = {name: column.repeat(copies) for name, column in columns.items()}
    sample = replace(
        blank.sample,
        columns=[columns[str(at)] for at in range(len(blank.sample.columns))],
        y=columns["y"],
        sample_weight=columns.get("weight"),
        counts=columns.get("counts"),
    )
    groups = pd.factorize(columns["group"])[0] if "group" in columns else None
    return replace(blank, sample=sample, groups=groups)


def as_observations(
    given: Shuffled, held: Shuffled | None
) -> tuple[Shuffled, Shuffled | None, tuple[str, ...]]:
    """The training rows and the eval_set's, as `data.copies` gives them in memory, with notes."""
    shuffled, total = _observed(given)
    notes = copies.count_notes(given.rows, total)
    if held is None or total > given.rows:
        return shuffled, held, notes
    both = given.changed(_with_copies_in, held)
    if both.rows == given.rows:
        return shuffled, held, notes
    rest = held.changed(partial(_without_copies, given.blank, _verdict(both, False)), both)
    is_used, leaks = copies.eval_set_notes(held.rows - rest.rows, held.rows)
    return shuffled, rest if is_used else None, notes + leaks


def _observed(given: Shuffled) -> tuple[Shuffled, float]:
    """Also how many observations there are."""
    is_weights, columns = given.distinct == given.rows, given.frame.columns
    if is_weights and ("weight" not in columns or "group" in columns):
        return given, given.rows
    verdict = _verdict(given, is_weights)

    def count(block: Block) -> float:
        rows = _distinct(is_weights, block)
        return verdict.observations(rows.label, rows.count).sum()

    if (total := given.tallied().total(count)) == given.rows:
        return given, total
    change = partial(_counts_as_rows, total, given.distinct) if is_weights else _copies_as_weights
    return given.changed(partial(change, given.blank, verdict)), total


def _verdict(shuffled: Shuffled, is_weights: bool) -> Verdict:
    rows = shuffled.tallied().through(partial(_distinct, is_weights))
    return copies.verdict(shuffled.blank, rows, is_weights)


def _distinct(is_weights: bool, block: Block) -> DistinctRows:
    sample = block.sample
    count = copies.as_counts(sample.weight_given) if is_weights else observations(block)
    return copies.distinct_rows(block, count, row_hashes(sample.columns, len(sample.y)))


def _observations(blank: Block, verdict: Verdict, frame: pd.DataFrame, count: pd.Series) -> Floats:
    label = copies.labels_of(blank, frame["y"].to_numpy())
    return verdict.observations(label, count.to_numpy(np.float64))


def _copies_as_weights(blank: Block, verdict: Verdict, frame: pd.DataFrame) -> pd.DataFrame:
    own = _observations(blank, verdict, frame, frame["copies"])
    weight = frame.get("weight", 1.0) * frame["copies"] / own
    return frame.assign(weight=weight, copies=own.astype(np.int64))


def _counts_as_rows(
    total: float, distinct: int, blank: Block, verdict: Verdict, frame: pd.DataFrame
) -> pd.DataFrame:
    count = frame["weight"].transform(copies.as_counts)
    own = _observations(blank, verdict, frame, count)
    each = copies.pieces(own, total, distinct)
    return frame.assign(weight=frame["weight"] / each, counts=own / each, copies=each)


def _with_copies_in(frame: pd.DataFrame, held: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(copies=frame["copies"] + _copies_of(frame, held))


def _without_copies(
    blank: Block, verdict: Verdict, held: pd.DataFrame, both: pd.DataFrame
) -> pd.DataFrame:
    count = _copies_of(held, both)
    return held[(count == 0) | (_observations(blank, verdict, held, count) > 1)]


def _copies_of(frame: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """How many of each row the other frame has."""
    found = other.groupby("key")["copies"].sum().reindex(frame["key"], fill_value=0)
    return pd.Series(found.to_numpy(), frame.index)
