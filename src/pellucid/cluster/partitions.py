"""The user's Dask frame, partition by partition, and the census that gives it one schema."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.dataframe.dask_expr.io import FromPandas
from distributed import Client, futures_of

from pellucid.cluster.blocks import Blocks, unique_name
from pellucid.data import targets, values
from pellucid.data.encoding import column_positions
from pellucid.data.frames import Frame, as_frame
from pellucid.data.preparation import (
    holds_amounts,
    infer_feature,
    level_feature,
    reading_of,
    rows_of_text,
)
from pellucid.data.schema import Feature, Kind, Level, Schema
from pellucid.data.screening import MAX_GATHERED_VALUES
from pellucid.data.values import stored_kind
from pellucid.runtime.arrays import Array
from pellucid.runtime.errors import DataError, NoRowsError, Notes, listing, noting
from pellucid.runtime.limits import MAX_CLASSES

Result = TypeVar("Result")

ORIGIN = "pellucid_origin"  # the name of an index that says where its rows were read


@dataclass(frozen=True, eq=False)
class Partition:
    X: pd.DataFrame
    beside: dict[str, pd.Series]  # by role, such as "y"


class _OutOfLineError(DataError):
    """A series has other rows than the partition beside it."""


class Partitions:
    """Functions are not called on partitions without rows, and may raise `NoRowsError`.

    Dask's tuning merges files into partitions by the columns read. That decides which rows a
    sample or a split holds, so it stands, unless it puts columns that are read apart out of line.
    """

    def __init__(self, X: Any, **beside: Any) -> None:
        self._X, self._is_tuned = _with_own_types(_dask_frame(X)), True
        self._beside = {role: one for role, one in beside.items() if one is not None}
        for role, one in self._beside.items():
            if not isinstance(one, dd.Series) or one.npartitions != X.npartitions:
                raise DataError(
                    f"X is a Dask frame, so {role} must be a Dask series with the same partitions. "
                    "Take both from one frame, as in y = frame['y']; X = frame.drop(columns='y'). "
                    "To persist or repartition them, do so to that frame."
                )

    @property
    def header(self) -> Partition:
        """A partition of no rows."""
        return Partition(self._X._meta, {role: one._meta for role, one in self._beside.items()})

    def frames(self, function: Callable[[Partition], pd.DataFrame], empty: pd.DataFrame) -> Any:
        """A lazy frame of the function's results. It gives no warnings."""
        return self._mapped(partial(_frame, function, empty), empty)

    def total(self, client: Client, function: Callable[[Partition], Result]) -> Result:
        """The sum of the function's results."""
        answers = self._mapped(partial(_boxed, function), pd.Series(dtype=object))
        boxes = Blocks(client, in_order(persisted(client, answers)), _unboxed)
        try:
            result, notes = boxes.total(lambda answer: answer)
        except _OutOfLineError as error:
            if not self._is_tuned:
                raise DataError(str(error)) from None
            self._is_tuned = False
            return self.total(client, function)
        if result is None:
            raise DataError("The table has no rows, or none with any weight or exposure.")
        notes.give()
        return result

    def _mapped(self, function: Callable[..., Any], meta: Any) -> Any:
        mapped = dd.map_partitions(
            function,
            self._X,
            *self._beside.values(),
            layout=_Layout(self._X.columns, tuple(self._beside)),
            meta=meta,
            token=unique_name("read"),  # never to be confused with an earlier fit's tasks
            enforce_metadata=False,
            align_dataframes=False,
            clear_divisions=True,
        )
        return mapped.optimize(fuse=False) if self._is_tuned else mapped


def _dask_frame(X: Any) -> Any:
    if not isinstance(X, dd.DataFrame):
        raise DataError(
            f"X must be a Dask DataFrame, not a {type(X).__name__}. For an array, use "
            "dask.dataframe.from_dask_array(X, columns=names)."
        )
    return X


def _with_own_types(X: Any) -> Any:
    """`dd.from_pandas` makes text of decimals and dates too. Its source still knows them."""
    types = {}
    for source in (one for one in X.expr.walk() if isinstance(one, FromPandas)):
        for name, column in pd.DataFrame(source.frame._data).items():
            is_text = column.dtype == object and isinstance(X.dtypes.get(name), pd.StringDtype)
            if is_text and stored_kind(column, name) in (Kind.NUMERIC, Kind.DATE, Kind.BOOLEAN):
                types[name] = pd.ArrowDtype(pa.array(column, from_pandas=True).type)
    return X.astype(types) if types else X


def persisted(client: Client, frame: Any) -> Any:
    """Not tuned again, as `Partitions` has settled that."""
    with dask.config.set({"optimization.tune.active": False}):
        return client.persist(frame.optimize())  # which fuses steps, so that fewer copies wait


def in_order(kept: Any) -> list[Any]:
    """The futures of a frame's partitions."""
    return sorted(futures_of(kept), key=lambda future: future.key[1])


def header_of(X: Any) -> Frame:
    return as_frame(_dask_frame(X)._meta)


def needed_columns(X: Any, schema: Schema, with_unused: bool = False) -> Any:
    """Under the schema's names. Dask then reads no others from the files."""
    found, names = column_positions(schema, header_of(X)), schema.names
    kept = [at for at in found if with_unused or at not in schema.unused]
    kept = kept or ([] if schema.named else list(found)[:1])  # by which it is matched
    X = X[[X.columns[found[at]] for at in kept]]
    if schema.named:
        return X
    return X.rename(columns={old: names[at] for old, at in zip(X.columns, kept, strict=True)})


def release_buffers() -> None:
    """Arrow keeps what a read or a shuffle has freed, and Dask counts that against the worker."""
    pa.default_memory_pool().release_unused()


@contextmanager
def locating(X: pd.DataFrame) -> Iterator[None]:
    """Messages count rows from the start of a partition, so say which."""
    try:
        yield
    except DataError as error:
        if not len(X):
            raise
        place = "" if X.index.name == ORIGIN else "the partition whose index starts at "
        raise type(error)(f"In {place}{X.index[0]}: {error}") from None


@dataclass(frozen=True, eq=False)
class _Layout:
    """What each partition should hold. Dask itself does not check."""

    columns: pd.Index
    roles: tuple[str, ...]

    def partition(self, X: pd.DataFrame, *beside: pd.Series) -> Partition:
        for role, one in zip(self.roles, beside, strict=True):
            if not one.index.equals(X.index):
                raise _OutOfLineError(f"{role} has other rows than X. Take both from one frame.")
        if len(X) and not X.columns.equals(self.columns):
            if absent := [name for name in self.columns if name not in X.columns]:
                raise DataError(f"It lacks {listing(absent)}, which other partitions have.")
            X = X[self.columns]
        return Partition(X, dict(zip(self.roles, beside, strict=True)))


def _applied(
    function: Callable[[Partition], Result], layout: _Layout, X: pd.DataFrame, *beside: pd.Series
) -> tuple[Result | None, Notes]:
    release_buffers()
    with noting() as notes, locating(X):
        part = layout.partition(X, *beside)
        try:
            return function(part) if len(X) else None, notes
        except NoRowsError:
            return None, notes


def _frame(
    function: Callable[[Partition], pd.DataFrame], empty: pd.DataFrame, *given: Any, layout: _Layout
) -> pd.DataFrame:
    frame = _applied(function, layout, *given)[0]
    return empty if frame is None else frame


def _boxed(function: Callable[[Partition], Any], *given: Any, layout: _Layout) -> pd.Series:
    return pd.Series([_applied(function, layout, *given)], dtype=object)


def _unboxed(box: pd.Series) -> Any:
    return box.iloc[0]


@dataclass(frozen=True, eq=False)
class Census:
    """What the partitions that have any value say of one column. It adds up to its feature."""

    name: str
    kind: Kind
    order: list[Level] | None
    zoned: bool
    levels: dict[str, Level]  # by their repr, which tells True from 1
    text_rows: int = 0

    def __post_init__(self) -> None:
        if len(self.levels) > MAX_GATHERED_VALUES:
            raise DataError(
                f"Column {self.name!r} has over {MAX_GATHERED_VALUES:,} levels, which is the limit "
                "on Dask. If it is an id, drop it."
            )

    def __add__(self, other: "Census") -> "Census":
        if self.kind is not other.kind:
            fault = " in some partitions and ".join(sorted([self.kind, other.kind])) + " in others"
        elif self.order != other.order:
            fault = "ordered differently from partition to partition"
        elif self.zoned != other.zoned:
            fault = "in a time zone in only some partitions"
        else:
            levels, text_rows = self.levels | other.levels, self.text_rows + other.text_rows
            return replace(self, levels=levels, text_rows=text_rows)
        raise DataError(
            f"Column {self.name!r} is {fault}. Give it one type, or declare it in feature_types."
        )

    def feature(self, declared: Any) -> Feature:
        if not self.kind.has_levels:
            return Feature(self.name, self.kind, zoned=self.zoned)
        distinct = [self.levels[key] for key in sorted(self.levels)]
        if declared is None and holds_amounts(distinct, self.text_rows):
            return Feature(self.name, Kind.NUMERIC)
        return level_feature(self.name, self.kind, self.order, distinct, declared)


def census_of(name: str, series: pd.Series, declared: Any) -> Census | None:
    """None if there are only gaps, whose type means nothing."""
    if not series.count():
        return None
    kind, order = reading_of(name, series, declared)
    if not kind.has_levels:
        return Census(name, kind, None, infer_feature(name, series, declared)[0].zoned, {})
    levels = {repr(level): level for level in values.levels(series, name)[1]}
    return Census(name, kind, order, False, levels, rows_of_text(series))


def whole_feature(name: str, census: Census | None, empty: pd.Series, declared: Any) -> Feature:
    """`empty` has the column's type, for want of any value."""
    return infer_feature(name, empty, declared)[0] if census is None else census.feature(declared)


@dataclass(frozen=True, eq=False)
class DistinctLabels:
    """The distinct values of a target that should be classes."""

    distinct: pd.Series

    def __post_init__(self) -> None:
        if len(self.distinct) > MAX_CLASSES:
            raise DataError(
                f"The target has over {MAX_CLASSES} distinct values, which is the limit on "
                f"classes. {targets.USE_A_REGRESSOR}"
            )

    def __add__(self, other: "DistinctLabels") -> "DistinctLabels":
        return DistinctLabels(pd.concat([self.distinct, other.distinct]).drop_duplicates())

    def classes(self, rows: int, positive: Any) -> Array:
        found = targets.find_classes(self.distinct, rows)
        return targets.positive_last(found, self.distinct.dtype, positive)
