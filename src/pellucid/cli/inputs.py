"""Reads the commands' tables: one to learn from, or rows for a model that is fitted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pellucid
from pellucid.cli.options import ReadArguments, Roles
from pellucid.cli.terminal import say
from pellucid.data.schema import Feature, Kind, Schema, level_text
from pellucid.data.survival import timed_target
from pellucid.data.targets import looks_like_classes
from pellucid.data.values import levels, stored_kind
from pellucid.forms.fitted import Fitted
from pellucid.io.options import REMEMBERED, fold, match_column
from pellucid.io.reader import naming, read_table
from pellucid.render.text.layout import clipped, counted
from pellucid.runtime.errors import DataError, FileError, ParameterError, listing
from pellucid.runtime.limits import MAX_CLASSES
from pellucid.scoring import input_schema, outcome_schema

_LISTED_COLUMNS = 8
_SET_COLUMNS = ("exposure", "offset", "strata", "entry")
_FEW_VALUES = 10  # a numeric target with no more than this might be meant as classes


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """The arguments of a fit, as pandas or Dask holds them."""

    X: pd.DataFrame
    y: pd.Series | pd.DataFrame  # the second for a time and its event
    weight: pd.Series | None
    groups: pd.Series | None
    time: pd.Series | None
    classify: bool
    eval_set: tuple[Any, Any, Any] | None


@dataclass(frozen=True)
class TrainingFile:
    """A table to learn from, as the flags describe it. Reading it says what was found."""

    path: Path
    reading: ReadArguments
    target: str
    roles: Roles
    parameters: dict[str, Any]
    time: str | None = None  # the column that orders a comparison's folds

    @contextmanager
    def in_memory(self, eval_set: Path | None = None) -> Iterator[TrainingTable]:
        with nullcontext() if eval_set is None else _blaming(self.path, eval_set):
            frame = read_table(self.path, **self._own_reading)
            X, y, weight, groups, time, event = _split(frame, *self._named, self._event_in(frame))
            _print_columns(f"Read {counted(len(X), 'row')} of {self.path}", X, self.parameters)
            schema, y = self._schema_of(X, y, event), self._with_event(y, frame)
            classify, held = self._decide_task(y), None
            if eval_set is not None:
                reading: ReadArguments = self.reading | {"types": {}}
                with naming(eval_set):
                    rows = read_table(eval_set, schema=schema, **reading)
                    held = self._eval_set(rows, X)
            yield TrainingTable(X, y, weight, groups, time, classify, held)

    @contextmanager
    def on_dask(self, eval_set: Path | None, scheduler: str | None) -> Iterator[TrainingTable]:
        """The table is of use only inside the block, where there is a client."""
        from pellucid.cluster import blocks, files

        if self.roles.event:
            raise ParameterError("--event needs the rows in memory: one file, and no --scheduler.")
        with naming(self.path):
            frame = files.read_lazily(self.path, self._own_reading)
            X, y, weight, groups, time = _split(frame, *self._named)
        held = None
        if eval_set is not None:
            with naming(eval_set):
                held = self._eval_set(files.read_lazily(eval_set, self.reading), X)
        with blocks.connect(scheduler) if scheduler else blocks.current_client(None):
            _print_columns(f"Reading {self.path}", X._meta, self.parameters)
            values = files.few_values(y)
            classify = self._decide_task(values, is_cut=len(values) > MAX_CLASSES)
            yield TrainingTable(X, y, weight, groups, time, classify, held)

    def recorded_in(self, model: "pellucid.Model") -> "pellucid.Model":
        """So that later files are read alike: a gap such as -999 must not be scored as a number."""
        reading = self.reading
        words = None if reading["missing"] is None else tuple(reading["missing"])
        others = tuple((name, reading[name]) for name in REMEMBERED if reading[name] is not None)
        schema = replace(model._fitted.schema, gap_words=words, reading=others)
        return pellucid.Model(replace(model._fitted, schema=schema))

    @property
    def _named(self) -> tuple[str | None, ...]:
        return self.target, self.roles.weight, self.roles.groups, self.time

    @property
    def _own_reading(self) -> ReadArguments:
        """Dropped columns go unread. As text, one that is only grouped by can raise no doubt."""
        used = {fold(one) for one in self._named if one}
        drop = [name for name in self.roles.drop or () if fold(name) not in used]
        groups = self.roles.groups
        types = {groups: "categorical"} if groups not in (None, self.time) else {}
        given = self.reading["types"]
        types |= {name: kind for name, kind in given.items() if fold(name) not in map(fold, drop)}
        return self.reading | {"types": types, "drop": drop}

    def _event_in(self, frame: pd.DataFrame) -> str | None:
        return self.roles.event and _event_parts(self.roles.event, list(frame))[0]

    def _with_event(self, y: pd.Series, frame: pd.DataFrame) -> pd.Series | pd.DataFrame:
        return _timed(y, frame, self.roles.event) if self.roles.event else y

    def _schema_of(self, X: pd.DataFrame, *targets: pd.Series | None) -> Schema:
        """So that an eval_set is read with the training columns' kinds, not a fresh guess."""
        columns = [*X.items(), *((one.name, one) for one in targets if one is not None)]
        kinds = {name: stored_kind(column, name) for name, column in columns}
        if self.roles.weight:
            kinds.setdefault(self.roles.weight, Kind.NUMERIC)
        return Schema(tuple(Feature(name, kind or Kind.NUMERIC) for name, kind in kinds.items()))

    def _eval_set(self, frame: pd.DataFrame, X: pd.DataFrame) -> tuple[Any, Any, Any]:
        """With the columns named as in `X`."""
        held, y, weight = _split(frame, self.target, self.roles.weight)
        names = {match_column(name, list(held.columns)): name for name in X.columns}
        return held.rename(columns=names), self._with_event(y, frame), weight

    def _decide_task(self, y: pd.Series, is_cut: bool = False) -> bool:
        """Say, and return, whether the target is classes. `is_cut` if it has more values."""
        task, parameters = self.roles.task, self.parameters
        if self.roles.event:
            if task == "classification":
                raise ParameterError("With --event the target is a time, and so is not classes.")
            events = timed_target(y, len(y)).event
            count = counted(int(events.sum()), "event")
            say(f"Task: time to an event; {events.name!r} has {count}.")
            return False
        classify = _is_classification(y, parameters) if task is None else task == "classification"
        if classify and parameters.get("objective") == "ordinal":
            say(f"Task: ordered grades of {y.name!r}.")
            return True
        line = f"Task: {_task_text(y, classify, task is None, is_cut)}."
        if not (task or classify or "objective" in parameters) and y.nunique() <= _FEW_VALUES:
            line += " If these are classes, pass --task classification."
        say(line)
        return classify


def _split(frame: pd.DataFrame, *typed: str | None) -> list[Any]:
    """The predictors, and then each column that is named."""
    names = [None if one is None else match_column(one, list(frame.columns)) for one in typed]
    if (X := frame.drop(columns=[name for name in names if name is not None])).columns.empty:
        raise DataError("The table has no column to learn from, apart from the target.")
    return [X, *(None if name is None else frame[name] for name in names)]


def _event_parts(typed: str, names: list[str]) -> tuple[str, str | None]:
    """The event's column, and the value in it that marks one, if that is given."""
    name, marks, value = typed.rpartition("=")
    if not marks or fold(typed) in map(fold, names):
        return match_column(typed, names), None
    return match_column(name, names), value


def _timed(time: pd.Series, frame: pd.DataFrame, typed: str) -> pd.DataFrame:
    """The event keeps its value in its name, by which a model finds it in later files."""
    name, value = _event_parts(typed, list(frame))
    event = frame[name]
    if value is not None:
        codes, found = levels(event, name)
        if not any(marks := [level_text(one) == value for one in found]):
            raise DataError(f"No row has {value!r} in {name!r}, which has {listing(found)}.")
        event = pd.Series(np.array([*marks, np.nan])[codes], event.index, name=f"{name}={value}")
    return pd.concat([time, event], axis=1)


@contextmanager
def _blaming(data: Path, eval_set: Path) -> Iterator[None]:
    """Where there are two tables, say which one a complaint is about."""
    with naming(data):
        try:
            yield
        except DataError as error:
            if (fault := str(error).removeprefix("In eval_set: ")) == str(error):
                raise
            raise FileError(f"{eval_set}: {fault}") from None


def _print_columns(opening: str, X: pd.DataFrame, parameters: dict[str, Any]) -> None:
    declared = parameters.get("feature_types")
    by_kind = defaultdict(list)
    for name, column in X.items():
        if roles := [one for one in _SET_COLUMNS if name == parameters.get(one)]:
            by_kind[roles[0]].append(name)
        elif isinstance(declared, dict) and name in declared:
            by_kind["as declared"].append(name)
        else:
            by_kind[str(stored_kind(column, name) or "empty")].append(name)
    if gappy := X.columns[X.isna().any()].tolist():
        by_kind["with gaps"] = gappy
    say(f"{opening}, with {counted(X.shape[1], 'input')}:")
    for kind, names in by_kind.items():
        shown = ", ".join(clipped(name, 24) for name in names[:_LISTED_COLUMNS])
        print(f"  {len(names):,} {kind}: {shown}{', ...' * (len(names) > _LISTED_COLUMNS)}")


def _is_classification(y: pd.Series, parameters: dict[str, Any]) -> bool:
    if parameters.get("positive_class") is not None or parameters.get("objective") == "ordinal":
        return True
    is_numeric = stored_kind(y, y.name) is Kind.NUMERIC
    return looks_like_classes(y) and not (is_numeric and "objective" in parameters)


def _task_text(y: pd.Series, classify: bool, inferred: bool, is_cut: bool) -> str:
    values = y.dropna().drop_duplicates().tolist()
    if classify:
        task = f"{'binary' if len(values) == 2 else 'multiclass'} classification"
        in_order = sorted(values, key=lambda one: (type(one).__name__, one))
        found = f"the classes {listing(in_order)}"
    else:
        task, found = "regression", counted(len(values), "distinct value")
    found = "many distinct values" if is_cut else found
    return f"{task}{' (inferred)' * inferred}; {y.name!r} has {found}"


def client_at(scheduler: str | None) -> AbstractContextManager[Any]:
    """None without a scheduler, and then Dask is not imported."""
    if scheduler is None:
        return nullcontext()
    from pellucid.cluster.blocks import connect

    return connect(scheduler)


def read_rows(
    fitted: Fitted,
    data: Path,
    reading: ReadArguments,
    weight: str | None,
    others: Sequence[str] = (),
    needs_target: bool = False,
) -> tuple[pd.DataFrame, pd.Series | pd.DataFrame | None, pd.Series | None]:
    """A file's table, its target if it has one, and its weights. `others` get their own kinds."""
    with naming(data):
        schema = _schema_for(fitted, others)
        frame = read_table(data, schema=schema, **reading)
        names, target = list(frame), _target(fitted, list(frame), needs_target)
        kinds = {target: _target_kind(fitted)} if target else {}
        event = _event_of(fitted) if target else None
        if event:
            schema = replace(schema, unused=schema.unused & outcome_schema(fitted).unused)
            others = [*others, _event_parts(event, names)[0]]
        if weight is not None:
            kinds[weight := match_column(weight, names)] = Kind.NUMERIC
        known = {*fitted.schema.names, *kinds}
        if guessed := {match_column(name, names) for name in others} - known:
            table = _read_as(dict.fromkeys(set(names) - guessed, Kind.CATEGORICAL), data, reading)
            kinds |= {name: stored_kind(table[name], name) or Kind.CATEGORICAL for name in guessed}
        if kinds:
            frame = _read_as(kinds, data, reading | {"schema": schema})
        y = _timed(frame[target], frame, event) if event else frame.get(target)
    return frame, y, frame.get(weight)


def _event_of(fitted: Fitted) -> str | None:
    if (hazard := fitted.output.hazard) and hazard.event is None:
        raise ParameterError("The model's event had no name, so it cannot be found in a file.")
    return hazard.event if hazard else None


def _schema_for(fitted: Fitted, asked: Sequence[str]) -> Schema:
    """A column that the user asks for is read as the model knows it, even if it is unused."""
    schema, folded = input_schema(fitted), set(map(fold, asked))
    unused = (at for at in schema.unused if fold(schema.features[at].name) not in folded)
    return replace(schema, unused=frozenset(unused))


def _read_as(kinds: dict[str, Kind], data: Path, reading: ReadArguments) -> pd.DataFrame:
    return read_table(data, **reading | {"types": kinds | reading["types"]})


def _target(fitted: Fitted, names: list[str], is_needed: bool) -> str | None:
    if (target := fitted.output.target) is None:
        if is_needed:
            raise ParameterError("The model's target had no name, so it cannot be found in a file.")
        return None
    is_there = target.casefold() in map(str.casefold, names)
    return match_column(target, names) if is_needed or is_there else None


def _target_kind(fitted: Fitted) -> Kind:
    if fitted.output.hazard and fitted.output.hazard.in_days:
        return Kind.DURATION
    label = 0.0 if fitted.output.classes is None else fitted.output.classes.tolist()[0]
    return {str: Kind.CATEGORICAL, bool: Kind.BOOLEAN}.get(type(label), Kind.NUMERIC)
