"""Compares two models: their predictions, settings and records here, and terms and rules beside."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, assert_never

import numpy as np
import pandas as pd

from pellucid.data.schema import Feature, level_text
from pellucid.diff.alignment import (
    AlignedModel,
    align,
    class_names,
    differs,
    has_same_scale,
    kind_text,
)
from pellucid.diff.rules import rule_changes
from pellucid.diff.terms import TermChange, bins_frame, points_divisor, term_changes, terms_frame
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.fitted import Fitted
from pellucid.forms.output import Output
from pellucid.forms.rules import Rules
from pellucid.forms.trees import Reading, Trees
from pellucid.inspection.reason_codes import place_text
from pellucid.inspection.shown import as_shown
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError, ParameterError, listing
from pellucid.scoring import input_columns
from pellucid.wording.names import class_columns, stratum_text

_SettingChange = tuple[str, object, object]


@dataclass(frozen=True, eq=False)
class Differences:
    """The fields of the public `Diff`, which describes them."""

    settings: pd.DataFrame
    terms: pd.DataFrame
    rules: pd.DataFrame
    history: pd.DataFrame
    predictions: pd.DataFrame | None
    decisions: pd.DataFrame | None
    _models: tuple[Fitted, Fitted]
    _changes: list[TermChange]

    @property
    def _common_scale(self) -> Fitted | None:
        """A model on the scale on which the terms are compared, if they have one."""
        sums = [one for one in self._models if isinstance(one.form, Additive)]
        if not sums or not has_same_scale(first := sums[0], sums[-1]):
            return None
        if first.output.points == sums[-1].output.points:
            return first
        return replace(first, output=replace(first.output, points=None))

    @cached_property
    def bins(self) -> pd.DataFrame:
        """Made on first use, since hundreds of pairs have millions of cells."""
        if (scale := self._common_scale) is None:
            return bins_frame([], None)
        if scale.output.points is not None and not scale.output.hazard:
            return bins_frame(self._changes, class_columns(scale.output)["points_for"])
        if scale.output.loss.quantiles:
            frame = bins_frame(self._changes, scale.output.labels)
            return frame.rename(columns={"class": "quantile"})
        return bins_frame(self._changes, scale.output.scored_classes)


def differences(before: Fitted, after: Fitted, tables: Sequence[Any] | None) -> Differences:
    """`tables` holds the same rows for each model, which may need them read in different ways."""
    predictions = decisions = None
    if tables is not None:
        columns = input_columns(before, tables[0]), input_columns(after, tables[1])
        predictions, decisions = _moved_rows(before, after, columns)
    old, new = align(as_shown(before), as_shown(after))
    changes = term_changes(old, new)
    return Differences(
        _setting_changes(old, new),
        terms_frame(changes, has_same_scale(before, after)),
        rule_changes(old, new),
        _history_changes(before, after),
        predictions,
        decisions,
        (before, after),
        changes,
    )


def _moved_rows(
    before: Fitted, after: Fitted, columns: Sequence[Sequence[Array]]
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """A line for each row, and the count of each pair of labels. Each model has its `columns`."""
    if (before.output.classes is None) != (after.output.classes is None):
        raise ParameterError(
            "One model predicts classes and the other a quantity, so their predictions cannot be "
            "compared. Leave out the rows."
        )
    if (quantiles := before.output.loss.quantiles) != after.output.loss.quantiles:
        raise ParameterError("The models do not predict the same quantiles. Leave out the rows.")
    if not len(columns[0][0]):
        raise DataError("The table has no rows to compare the models on.")
    old_scores, new_scores = before.form.scores(columns[0]), after.form.scores(columns[1])
    old, new = before.output.predictions(old_scores), after.output.predictions(new_scores)
    if before.output.classes is None or after.output.classes is None:
        which = {}
        if quantiles:  # each row shows the one that moved most
            shown = np.arange(len(old)), np.abs(new - old).argmax(axis=1)
            old, new, which = old[shown], new[shown], {"quantile": np.take(quantiles, shown[1])}
        return pd.DataFrame(which | _moves(old, new, np.maximum(np.abs(old), np.abs(new)))), None
    classes = [*before.output.classes.tolist(), *after.output.classes.tolist()]
    labels = {level_text(label): label for label in classes}
    old_chances, old_choice = _by_label(before, old_scores, list(labels))
    new_chances, new_choice = _by_label(after, new_scores, list(labels))
    # Of two classes it is the first model's positive one, and of more the one that moved most.
    moved = np.ones(len(old), np.intp)
    if len(labels) > 2:
        moved = np.abs(new_chances - old_chances).argmax(axis=1)
    named = pd.Series(list(labels.values()), dtype=object).to_numpy()
    shown = np.arange(len(moved)), moved
    rows = {"class": named[moved]} | _moves(old_chances[shown], new_chances[shown])
    rows |= {"label_before": old, "label_after": new, "flipped": old_choice != new_choice}
    pairs, counts = np.unique(old_choice * len(named) + new_choice, return_counts=True)
    decisions = {"before": named[pairs // len(named)], "after": named[pairs % len(named)]}
    return pd.DataFrame(rows), pd.DataFrame(decisions | {"rows": counts})


def _by_label(fitted: Fitted, scores: Floats, names: list[str]) -> tuple[Floats, Array]:
    """The probabilities, and the position of the chosen class, among both models' classes."""
    places = np.array([names.index(name) for name in class_names(fitted)])
    chances = np.zeros((len(scores), len(names)))
    chances[:, places] = fitted.output.probabilities(scores)
    return chances, places[fitted.output.chosen(scores)]


def _moves(before: Floats, after: Floats, size: Floats | float = 1.0) -> dict[str, Array]:
    change = np.where(differs(before, after, size), after - before, 0.0)
    return {"before": before, "after": after, "change": change}


def _setting_changes(before: AlignedModel, after: AlignedModel) -> pd.DataFrame:
    """A setting that a model lacks is None."""
    old, new = _settings(before, after), _settings(after, before)
    lines = [(name, old.get(name), new.get(name)) for name in old | new]
    lines = [line for line in lines if _is_change(*line[1:])]
    lines += _column_changes(before.fitted, after.fitted)
    lines += _tree_changes(before.fitted, after.fitted)
    return pd.DataFrame(lines, columns=["setting", "before", "after"], dtype=object)


def _is_change(old: object, new: object) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return bool(differs(np.array(old), np.array(new), max(abs(old), abs(new))))
    return old != new


def _baselines(fitted: Fitted) -> dict[str, str]:
    """Where each curve of a baseline hazard ends, which moves with any change to it."""
    hazard = fitted.output.hazard
    return {
        f"baseline hazard {stratum_text(fitted, one.stratum)}".strip(): (
            f"{one.cumulative[-1]:.6g} by time {one.times[-1]:.10g}"
        )
        for one in (hazard.curves if hazard else ())
    }


def _loss_settings(output: Output) -> dict[str, object]:
    """A classifier's link already tells its loss, and a user's own has only a name."""
    if output.custom_loss or output.classes is not None:
        return {"loss": output.custom_loss}
    parameters = output.loss.parameters.items()
    return {"loss": output.loss.name} | {n: one for n, one in parameters if isinstance(one, Real)}


def _settings(model: AlignedModel, other: AlignedModel) -> dict[str, object]:
    schema, form, output = model.fitted.schema, model.fitted.form, model.fitted.output
    names, points = class_names(model.fitted), output.points
    scale = "log hazard ratio" if output.hazard else "log-odds"
    found: dict[str, object] = {
        "learner": model.fitted.record.learner,
        "target": output.target,
        "classes": ", ".join(sorted(names) if len(names) == 2 else names) or None,
        "positive class": names[1] if len(names) == 2 else None,
        "quantiles": ", ".join(map(str, output.loss.quantiles)) or None,
        "link": output.link.value,
        "cuts": ", ".join(f"{one:.10g}" for one in output.loss.cuts) or None,
        **_loss_settings(output),
        "dispersion": output.loss.dispersion or None,
        "exposure": None if schema.exposure is None else schema.names[schema.exposure],
        "offset": None if schema.offset is None else schema.names[schema.offset],
        "threshold": float(output.threshold) if len(names) == 2 else None,
        "points": points and f"{points.offset:.10g} {points.factor:+.10g} * {scale}",
        "cut-off": output.cutoff if points and len(names) == 2 else None,
        **_baselines(model.fitted),
    }
    for coded in model.fitted.record.reason_codes:
        if schema.names.index(coded.column) in form.used_columns:
            found[f"reason for {place_text(schema, coded)}"] = f"{coded.code}: {coded.text}"
    match form:
        case Rules():
            return found | {"conflict": form.conflict.value}
        case Trees() if form.is_single:  # its leaves are compared with its intercept in them
            return found
        case Trees():
            found["trees combine by"] = form.combine.value
        case Additive():
            pass
        case _:
            assert_never(form)
    is_in_points = points_divisor(model, other) == 1
    intercept = (form.intercept if is_in_points else output.linear(form.intercept)).tolist()
    labels = [] if output.labels is None else output.labels.tolist()
    titles = [f"intercept of {level_text(label)}" for label in labels] or ["intercept"]
    return found | dict(zip(titles, intercept, strict=True))


def _column_changes(before: Fitted, after: Fitted) -> Iterator[_SettingChange]:
    old, new = ({one.name: one for one in model.schema.features} for model in (before, after))
    for name in old | new:
        kinds = [kind_text(known[name]) if name in known else None for known in (old, new)]
        if kinds[0] != kinds[1]:
            yield f"column {name}", kinds[0], kinds[1]
        elif (first := old[name].code_of_text).keys() != (second := new[name].code_of_text).keys():
            only = [
                listing(v for v in a if v not in b) for a, b in ((first, second), (second, first))
            ]
            yield f"own levels of {name}", only[0] or None, only[1] or None


def _tree_changes(before: Fitted, after: Fitted) -> Iterator[_SettingChange]:
    """An ensemble's leaves are too many to read, so only whole trees are matched."""
    old, new = _trees(before), _trees(after)
    if old != new:
        own = [
            f"{(a - b).total():,} of {a.total():,}" if a else None
            for a, b in ((old, new), (new, old))
        ]
        yield "own trees", own[0], own[1]


def _trees(fitted: Fitted) -> Counter[Hashable]:
    form, found = fitted.form, Counter[Hashable]()
    if not isinstance(form, Trees) or form.is_single:
        return found
    read = np.array(list(map(_read_as, fitted.schema.features, form.readings)))
    for tree in form.trees:
        tested = read[tree.feature[~tree.is_leaf]]
        lists = tree.lists_left, tree.list_start, tree.listed
        arrays = tested, tree.threshold, tree.left, *lists, tree.value[tree.is_leaf]
        found[tree.output, *(one.tobytes() for one in arrays)] += 1
    return found


def _read_as(feature: Feature, reading: Reading) -> int:
    """Hashed as bytes, since -1.0 and -2.0, which are common codes, have the same hash."""
    axis = reading.axis
    bins = np.array(axis.special, float) if isinstance(axis, Intervals) else axis.group_of_level
    return hash((feature.name, *map(level_text, feature.levels), bins.tobytes(), reading.ordered))


def _history_changes(before: Fitted, after: Fitted) -> pd.DataFrame:
    """The fits' notes that only one model has, and each one's edits after those that both have."""
    old, new = before.record, after.record
    pairs = list(zip(old.edits, new.edits, strict=False))
    shared = next((at for at, (a, b) in enumerate(pairs) if a != b), len(pairs))
    lines = []
    for end, own, other in (("before", old, new), ("after", new, old)):
        lines += [(end, "", note) for note in own.notes if note not in other.notes]
        lines += [(end, change.words, change.note) for change in own.edits[shared:]]
    return pd.DataFrame(lines, columns=["only_in", "edit", "note"])
