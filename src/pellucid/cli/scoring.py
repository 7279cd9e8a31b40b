"""The work of `pellucid predict`: a line of results for each row of a file."""

from pathlib import Path
from typing import Any

import pandas as pd

from pellucid.data.encoding import encode
from pellucid.data.files.reader import match_column, read_table
from pellucid.data.schema import Kind, level_text
from pellucid.data.values import stored_kind
from pellucid.forms.fitted import Fitted
from pellucid.forms.rules import Rules
from pellucid.inspection.explanation import fired_rules
from pellucid.inspection.reasons import reasons
from pellucid.runtime.arrays import Array
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.jit import stopwatch
from pellucid.storage.loading import load


def score_file(
    model: Path, data: Path, reading: dict[str, Any], keep: list[str], k: int, toward: str | None
) -> pd.DataFrame:
    if toward is not None and not k:
        raise ParameterError("--toward directs the reasons, so it needs --reasons K.")
    fitted = load(model)
    frame = read_table(data, schema=fitted.schema, **reading)
    kept = {name: frame[name] for name in (match_column(typed, list(frame)) for typed in keep)}
    columns = encode(fitted.schema, frame, fitted.form.unseen_route)
    with stopwatch():  # which reports compilation as progress
        results = _predictions(fitted, columns)
    if k:
        results |= _reasons(fitted, columns, min(k, len(fitted.form.parts)), toward)
    if clashes := kept.keys() & results.keys():
        raise ParameterError(
            f"Cannot keep {clashes.pop()!r}: the output has a column of that name."
        )
    return pd.DataFrame(kept | results)


def read_rows(
    fitted: Fitted,
    data: Path,
    reading: dict[str, Any],
    weight: str | None,
    others: list[str],
    needs_target: bool,
) -> tuple[pd.DataFrame, pd.Series | None, pd.Series | None]:
    """A file's table, its target if it has one, and its weights. `others` get their own kinds."""
    frame = read_table(data, schema=fitted.schema, **reading)
    names, target, classes = list(frame), fitted.output.target, fitted.output.classes
    if target is None and needs_target:
        raise ParameterError("The model's target had no name, so it cannot be found in a file.")
    if target is not None and not (needs_target or target.casefold() in map(str.casefold, names)):
        target = None
    label = 0.0 if classes is None else classes.tolist()[0]
    kind = {str: Kind.CATEGORICAL, bool: Kind.BOOLEAN}.get(type(label), Kind.NUMERIC)
    kinds = {
        match_column(n, names): own for n, own in ((target, kind), (weight, Kind.NUMERIC)) if n
    }
    if guessed := {match_column(name, names) for name in others} - {*fitted.schema.names, *kinds}:
        unread = dict.fromkeys(set(names) - guessed, Kind.CATEGORICAL)
        table = read_table(data, **reading | {"types": unread | reading["types"]})
        kinds |= {name: stored_kind(table[name], name) or Kind.CATEGORICAL for name in guessed}
    if kinds:
        frame = read_table(
            data, schema=fitted.schema, **reading | {"types": kinds | reading["types"]}
        )
    y, weights = (frame[match_column(name, names)] if name else None for name in (target, weight))
    return frame, y, weights


def _predictions(fitted: Fitted, columns: list[Array]) -> dict[str, Any]:
    scores, output = fitted.form.scores(columns), fitted.output
    results = {"prediction": output.predictions(scores)}
    if output.classes is not None:
        names = [f"probability_{level_text(label)}" for label in output.classes.tolist()]
        results |= zip(names, output.probabilities(scores).T, strict=True)
    if isinstance(fitted.form, Rules):
        results["rule"] = fired_rules(fitted, fitted.form, columns)
    return results


def _reasons(fitted: Fitted, columns: list[Array], k: int, toward: str | None) -> dict[str, Any]:
    found = reasons(fitted, columns, k, "mean", toward).set_index("row")
    results = {}
    for rank in range(1, k + 1):
        ranked = found[found["rank"] == rank].reindex(range(len(columns[0])))
        results[f"reason_{rank}"] = ranked["condition"].to_numpy()
        results[f"reason_{rank}_effect"] = ranked["effect"].to_numpy()
    return results
