"""The work of `pellucid fit`: read, say what was read, choose an estimator, and fit it."""

import shlex
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from pellucid.cli.settings import parse_settings
from pellucid.data.files.reader import match_column, read_table
from pellucid.data.schema import Kind
from pellucid.data.values import stored_kind
from pellucid.estimators.base import Estimator
from pellucid.estimators.families import FAMILIES
from pellucid.model import Model
from pellucid.runtime.errors import DataError, ParameterError, listing, suggestion
from pellucid.views.text import clipped, counted, visible

_LISTED_COLUMNS = 8
_FEW_VALUES = 10  # a numeric target with no more than this might be meant as classes


@dataclass(frozen=True)
class Roles:
    """The columns that are not predictors, as the user typed them."""

    target: str
    weight: str | None
    groups: str | None
    dropped: list[str]

    def split(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series, Any, Any]:
        """X, y, the weights and the groups."""
        names = list(frame.columns)
        y, weight, groups = (
            None if typed is None else frame[match_column(typed, names)]
            for typed in (self.target, self.weight, self.groups)
        )
        typed = [self.target, self.weight, self.groups, *self.dropped]
        X = frame.drop(columns=[match_column(name, names) for name in typed if name is not None])
        if X.columns.empty:
            raise DataError("The table has no column to learn from, apart from the target.")
        return X, y, weight, groups


def fit_file(
    data: Path,
    eval_set: Path | None,
    reading: dict[str, Any],
    roles: Roles,
    family: str,
    task: str | None,
    settings: list[str],
) -> Model:
    if family not in FAMILIES:
        raise ParameterError(f"Unknown model {family!r}. {suggestion(family, FAMILIES)}")
    parameters = parse_settings(settings)
    # As text, a column that is only dropped or grouped by can raise no doubt about its format.
    unread = dict.fromkeys(filter(None, [*roles.dropped, roles.groups]), "categorical")
    frame = read_table(data, **reading | {"types": unread | reading["types"]})
    X, y, weight, groups = roles.split(frame)
    _print_columns(data, X, parameters)
    classify = _is_classification(y, parameters) if task is None else task == "classification"
    _print_task(y, classify, inferred=task is None)
    kind = FAMILIES[family].classifier if classify else FAMILIES[family].regressor
    if kind is None:
        raise ParameterError(
            f"--model {family} learns classes. Pass --task classification if {y.name!r} holds "
            "classes, or choose a model for quantities, such as tree."
        )
    evaluation = None if eval_set is None else _evaluation(eval_set, reading, roles, X, y)
    fitted = _configured(kind(), parameters).fit(X, y, weight, groups, evaluation).model_._fitted
    # Without these words, a code such as -999 in a later file would be scored as a number.
    words = None if reading["missing"] is None else tuple(reading["missing"])
    return Model(replace(fitted, schema=replace(fitted.schema, gap_words=words)))


def _evaluation(
    path: Path, reading: dict[str, Any], roles: Roles, X: pd.DataFrame, y: pd.Series
) -> tuple[pd.DataFrame, pd.Series, Any]:
    """Read with the training columns' kinds, not a fresh guess."""
    kinds = {name: stored_kind(column, name) for name, column in [*X.items(), (y.name, y)]}
    types = {
        name: Kind.CATEGORICAL if kind is Kind.ORDINAL else kind for name, kind in kinds.items()
    }
    reading = reading | {"types": {name: kind for name, kind in types.items() if kind}}
    frame = read_table(path, **reading)
    held, y, weight, _ = Roles(roles.target, roles.weight, None, []).split(frame)
    return held.rename(columns={match_column(name, list(held)): name for name in X}), y, weight


def _is_classification(y: pd.Series, parameters: dict[str, Any]) -> bool:
    kind = stored_kind(y, y.name) or Kind.NUMERIC
    if kind.has_levels:
        return True
    return kind is Kind.NUMERIC and y.nunique() <= 2 and "objective" not in parameters


def _configured(estimator: Estimator, parameters: dict[str, Any]) -> Estimator:
    known = estimator.get_params()
    for name in parameters:
        if name not in known:
            raise ParameterError(
                f"{type(estimator).__name__} has no parameter {name!r}. {suggestion(name, known)}"
            )
    return estimator.set_params(**parameters)


def _print_columns(data: Path, X: pd.DataFrame, parameters: dict[str, Any]) -> None:
    declared = parameters.get("feature_types")
    by_kind = defaultdict(list)
    for name, column in X.items():
        if name == parameters.get("exposure"):
            by_kind["exposure"].append(name)
        elif isinstance(declared, dict) and name in declared:
            by_kind["as declared"].append(name)
        else:
            by_kind[str(stored_kind(column, name) or "empty")].append(name)
    if gappy := X.columns[X.isna().any()].tolist():
        by_kind["with gaps"] = gappy
    print(visible(f"Read {counted(len(X), 'row')} of {data}, with {counted(X.shape[1], 'input')}:"))
    for kind, names in by_kind.items():
        shown = ", ".join(clipped(name, 24) for name in names[:_LISTED_COLUMNS])
        print(f"  {len(names):,} {kind}: {shown}{', ...' * (len(names) > _LISTED_COLUMNS)}")


def _print_task(y: pd.Series, classify: bool, inferred: bool) -> None:
    counts = y.value_counts()
    if classify:
        task = f"{'binary' if len(counts) == 2 else 'multiclass'} classification"
        found = f"the classes {listing(counts.index.tolist())}"
    else:
        task, found = "regression", counted(len(counts), "distinct value")
    in_doubt = inferred and not classify and len(counts) <= _FEW_VALUES
    advice = " If these are classes, pass --task classification." if in_doubt else ""
    how = " (inferred)" if inferred else ""
    print(visible(f"Task: {task}{how}; {y.name!r} has {found}.{advice}"), flush=True)


def print_result(model: Model, out: Path) -> None:
    path = visible(shlex.quote(str(out)))
    print(f"Saved {path}. To see more of it: pellucid show {path} --all\n\n{model}")
