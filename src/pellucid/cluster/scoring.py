"""A fitted model on a Dask frame: lazy results under the frame's own index, and evaluations."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask
import distributed
import numpy as np
import pandas as pd
from distributed import Client

from pellucid.cluster.blocks import current_client
from pellucid.cluster.partitions import (
    Census,
    Partition,
    Partitions,
    census_of,
    header_of,
    locating,
    needed_columns,
    whole_feature,
)
from pellucid.cluster.shuffle import Block, blank_block, block_count, group_hashes, shuffle
from pellucid.data.encoding import encode_column
from pellucid.data.frames import as_frame, is_dask
from pellucid.data.options import is_list, position_of
from pellucid.data.schema import Feature, Schema, level_text
from pellucid.data.targets import refuse_gaps
from pellucid.data.training import Sample, Training
from pellucid.evaluation import evaluate as local
from pellucid.evaluation import grouping
from pellucid.evaluation.outcomes import ScoredRows, scored_rows
from pellucid.forms.fitted import Fitted
from pellucid.inspection.explanation import explain
from pellucid.inspection.intervals import prediction_intervals
from pellucid.inspection.survival import survival, survival_names
from pellucid.runtime.arrays import Array
from pellucid.runtime.errors import ParameterError, noting
from pellucid.runtime.parts import Parts
from pellucid.scoring import given_rows, input_columns, input_schema

BASELINE = "(baseline)"

Scorer = Callable[[Fitted, list[Array]], pd.DataFrame | pd.Series]


def lazily(scorer: Scorer, fitted: Fitted, X: Any, needed: Schema | None = None) -> Any:
    """Absent columns are refused now, and bad values when the result is computed."""
    X = needed_columns(X, needed or input_schema(fitted))
    meta = scorer(fitted, [one.gaps(0) for one in fitted.schema.features]).set_axis(X._meta.index)
    shared = dask.delayed(fitted, traverse=False)  # sent to each worker once, not with each task
    return X.map_partitions(_scored_partition, scorer, shared, needed, meta=meta)


def predictions(fitted: Fitted, columns: list[Array]) -> pd.Series | pd.DataFrame:
    found, classes = fitted.output.predictions(fitted.form.scores(columns)), fitted.output.classes
    if fitted.output.loss.quantiles:
        return pd.DataFrame(found, columns=_names(fitted.output.labels))
    is_text = classes is not None and isinstance(classes[0], str)
    return pd.Series(found, dtype="str" if is_text else None, name="prediction")


def probabilities(fitted: Fitted, columns: list[Array]) -> pd.DataFrame:
    output = fitted.output
    found = pd.DataFrame(
        output.probabilities(fitted.form.scores(columns)), columns=_names(output.classes)
    )
    return found.iloc[:, output.public_order]


def intervals(fitted: Fitted, columns: list[Array], level: float) -> pd.DataFrame:
    return pd.DataFrame(prediction_intervals(fitted, columns, level), columns=["lower", "upper"])


def survivals(fitted: Fitted, columns: list[Array], times: Array) -> pd.DataFrame:
    return pd.DataFrame(survival(fitted, columns, times), columns=survival_names(times))


def scores(fitted: Fitted, columns: list[Array]) -> pd.DataFrame:
    labels = fitted.output.scored_classes if fitted.output.labels is None else fitted.output.labels
    return pd.DataFrame(fitted.form.scores(columns), columns=_names(labels))


def contributions(fitted: Fitted, columns: list[Array]) -> pd.DataFrame:
    found = explain(fitted, columns)
    rows, terms, outputs = found.contributions.shape
    baseline, names = np.broadcast_to(found.baseline, (rows, 1, outputs)), [BASELINE, *found.names]
    if outputs > 1:
        names = [f"{name} [{label}]" for name in names for label in _names(fitted.output.labels)]
    values = np.concatenate([baseline, found.contributions], axis=1)
    return pd.DataFrame(values.reshape(rows, (1 + terms) * outputs), columns=names)


def _names(classes: Array | None) -> list[str]:
    """As text, which Parquet needs, and which no frame takes for a mask or a position."""
    return ["score"] if classes is None else [level_text(label) for label in classes.tolist()]


def _scored_partition(
    X: pd.DataFrame, scorer: Scorer, fitted: Fitted, needed: Schema | None
) -> pd.DataFrame | pd.Series:
    with noting() as notes, locating(X):
        columns = input_columns(fitted, X, needed=needed)
    notes.give(distributed.warn)  # which reaches the client from a worker
    return scorer(fitted, columns).set_axis(X.index)


def evaluate(fitted: Fitted, request: local.Request) -> local.Findings:
    """The figures are gathered as in memory, where either `X` or the reference may be."""
    local.check_request(fitted, request)
    if request.y is not None and fitted.output.hazard and is_dask(request.X):
        raise ParameterError(
            "Times to an event are compared with each other, and so need to be in memory. Compute "
            "the frame, or a sample of it. Without y, stability is measured on Dask."
        )
    if request.against is not None:
        raise ParameterError(
            "against needs tables in memory. Compute the frame, or a sample of it."
        )
    with current_client(None) as client:
        shown = _shown_schema(client, fitted, request.X)

        def read(request: local.Request) -> tuple[Parts[ScoredRows], list[Feature]]:
            if is_dask(request.X):
                return _blocks(client, fitted, shown, request)
            return local.in_memory(fitted, shown, request)

        return local.findings(fitted, shown, read, request)


def _shown_schema(client: Client, fitted: Fitted, X: Any) -> Schema:
    if not is_dask(X):
        return local.shown_schema(fitted, as_frame(X))
    if not grouping.without_levels(schema := input_schema(fitted)):
        return schema
    partitions = Partitions(needed_columns(X, schema, with_unused=True))
    counts = partitions.total(client, lambda part: grouping.level_counts(schema, as_frame(part.X)))
    return grouping.with_levels(schema, counts)


def _blocks(
    client: Client, fitted: Fitted, schema: Schema, request: local.Request
) -> tuple[Parts[ScoredRows], list[Feature]]:
    """The subgroups' columns are shuffled behind the model's own."""
    subgroups, weight = _subgroups(request.X, request.by), request.sample_weight
    roles = {f"by {name!r}": series for name, series in subgroups.items()}
    X = needed_columns(request.X, schema, with_unused=True)
    partitions = Partitions(X, y=request.y, sample_weight=weight, groups=request.groups, **roles)

    def given(part: Partition) -> tuple[Sample, list[pd.Series], Array]:
        columns = input_columns(fitted, part.X, schema)
        rows, kept = given_rows(fitted, columns, *map(part.beside.get, ("y", "sample_weight")))
        return rows.sample, [part.beside[role][kept] for role in roles], kept

    def survey(part: Partition) -> tuple[int, list[Census | None]]:
        sample, others, _ = given(part)
        return len(sample.y), [census_of(*one, None) for one in zip(subgroups, others, strict=True)]

    rows, censuses = partitions.total(client, survey)
    features = [
        whole_feature(name, census, series._meta, census and census.kind.value)
        for (name, series), census in zip(subgroups.items(), censuses, strict=True)
    ]

    def encoded(part: Partition) -> tuple[Sample, Array | None]:
        (sample, others, kept), groups = given(part), part.beside.get("groups")
        columns = [*sample.columns, *map(encode_column, features, others)]
        if groups is not None:
            refuse_gaps(groups, "groups", among=kept)
        hashes = None if groups is None else group_hashes(groups[kept])
        return replace(sample, columns=columns), hashes

    def scored(block: Block) -> ScoredRows:
        columns, own = block.sample.columns, len(schema.features)
        rest = replace(block, sample=replace(block.sample, columns=columns[:own]))
        return scored_rows(fitted, rest, columns[own:])

    shell = Training(
        schema,
        (),
        Sample([], np.empty(0)),
        classes=fitted.output.classes,
        upper_grade=fitted.output.upper_grade,
    )
    blank = blank_block(shell, weight is not None, 0, features)
    count = block_count(rows, len(blank.sample.columns))
    return shuffle(client, blank, partitions, encoded, rows, count).blocks().map(scored), features


def _subgroups(X: Any, by: Any) -> dict[str, Any]:
    """`by` is a name, a list of names, or a Dask series."""
    if is_dask(by) or (is_list(by) and not isinstance(by, list | tuple)):
        name = getattr(by, "name", None)
        return {name if isinstance(name, str) and name else "by": by}
    names, wanted = header_of(X).names, [] if by is None else by if is_list(by) else [by]
    positions = [position_of(name, names, "by") for name in wanted]
    return {names[at]: X[X.columns[at]] for at in positions}
