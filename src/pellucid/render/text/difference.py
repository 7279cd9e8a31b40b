"""The difference between two models as users hold it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pellucid.diff.differences import Differences
from pellucid.forms.fitted import Fitted
from pellucid.render.text.layout import (
    aligned,
    clipped,
    clipped_test,
    counted,
    joined,
    percent,
    rounded,
    visible,
)
from pellucid.runtime.arrays import Array
from pellucid.wording.conditions import quoted
from pellucid.wording.names import scale_name
from pellucid.wording.notebook import text_view

_MAIN_LINES = 12
_MARKS = {"added": "+", "dropped": "-"}


@dataclass(frozen=True, eq=False, repr=False)
class Diff(Differences):
    """What changed from one model, "before", to another, "after". Only changes have a line.

    Attributes
    ----------
    settings : DataFrame
        Each ``setting``, such as the intercept, threshold, link or a column's kind, ``before``
        and ``after``.
    terms : DataFrame
        Each ``term``, its ``change`` ("added", "removed", "changed", "rebinned" with the same
        effects, or on an "other scale"), ``bins_before`` and ``bins_after``, the ``share`` of the
        training weight whose effect moved, the ``mean`` size of the move over all training
        rows, the ``lowest`` and ``highest`` move, and ``where``.
    bins : DataFrame
        Each ``bin`` that fits within a bin of both models: its ``share``, and its effect for any
        ``class`` ``before`` and ``after``, with the ``change``. A curve is read ``at`` the point
        where it moved most.
    rules : DataFrame
        Each ``rule``, or leaf of a single tree, its ``change`` ("added", "dropped", "changed" or
        "moved"), what it ``was`` if its conditions changed, and its ``position``,
        ``prediction`` and ``probability`` (of two classes, the positive one's) before and after.
    history : DataFrame
        Each ``edit`` and ``note`` that is ``only_in`` one model's record.
    predictions : DataFrame or None
        For each given row, the expected target or a ``class``'s probability ``before`` and
        ``after``, and the ``change``. For classes, also ``label_before``, ``label_after`` and
        whether it ``flipped``.
    decisions : DataFrame or None
        How many ``rows`` went from each label ``before`` to each label ``after``.
    """

    def __repr__(self) -> str:
        return diff_text(self)

    def _repr_html_(self) -> str:
        return text_view(diff_text(self))


def diff_text(diff: Diff, whole: bool = False) -> str:
    most = None if whole else _MAIN_LINES
    parts = [_rows(diff), _settings(diff), _terms(diff, most), _rules(diff, most), _history(diff)]
    blocks = ["\n".join(map(visible, part)) for part in ([_title(diff)], *parts) if part]
    return "\n\n".join(blocks)


def _title(diff: Diff) -> str:
    frames = {"setting": diff.settings, "term": diff.terms, "rule": diff.rules}
    sizes = [counted(len(frame), noun) for noun, frame in frames.items() if len(frame)]
    if diff.settings.empty and diff.rules.empty and (diff.terms["change"] == "rebinned").all():
        return "The models score alike" + ", by different bins" * len(sizes) + "."
    return f"The models differ in {joined(sizes)}."


def _indented(lines: list[list[str]], right: list[bool], most: int | None = None) -> list[str]:
    shown = lines if most is None else lines[: most + 1]
    rest = [f"and {len(lines) - len(shown):,} more"] * (len(shown) < len(lines))
    return [f"  {line}" for line in aligned(shown, right) + rest]


def _rows(diff: Diff) -> list[str]:
    if (rows := diff.predictions) is None:
        return []
    change = rows["change"].to_numpy()
    noun, moved = ("predictions" if diff.decisions is None else "probabilities"), change != 0
    if diff.decisions is not None and len(classes := rows["class"].unique()) == 1:
        noun += f" of {quoted(classes.tolist()[0])}"
    lines = [f"On {counted(len(rows), 'row')}", f"  {_part(moved)} of the {noun} moved"]
    if moved.any():
        size, ends = np.abs(change[moved]).mean(), change[moved]
        lines[-1] += f", by {rounded(size)} on average: {_span(ends.min(), ends.max())}"
    if diff.decisions is None:
        old, new = (rounded(rows[end].mean(), digits=6) for end in ("before", "after"))
        mean = f"  The mean prediction went from {old} to {new}"
        most = "  Each row counts by the quantile that moved most"
        return lines + [most if "quantile" in rows else mean] * bool(moved.any())
    lines.append(f"  {_part(rows['flipped'].to_numpy())} of the decisions changed")
    flips = [
        [f"  {quoted(old)} to {quoted(new)}", f"{count:,}"]
        for old, new, count in diff.decisions.sort_values("rows", ascending=False).to_numpy()
        if old != new
    ]
    return lines + _indented(flips, [False, True], _MAIN_LINES)


def _part(marked: Array) -> str:
    return f"{marked.sum():,} ({percent(marked.mean())})" if marked.any() else "None"


def _span(lowest: float, highest: float) -> str:
    return " to ".join(dict.fromkeys(rounded(end, "+") for end in (lowest, highest)))


def _settings(diff: Diff) -> list[str]:
    lines = [[name, *_told_apart(old, new)] for name, old, new in diff.settings.to_numpy()]
    return ["Settings", *_indented([["", "before", "after"], *lines], [False] * 3)] if lines else []


def _told_apart(old: object, new: object) -> list[str]:
    """With as many digits as it takes."""
    for digits in range(4, 18):
        texts = [_value_text(value, digits) for value in (old, new)]
        if texts[0] != texts[1]:
            break
    return texts


def _value_text(value: object, digits: int) -> str:
    if isinstance(value, float):
        return rounded(value, digits=digits)
    return "none" if value is None else clipped(str(value), 60)


def _terms(diff: Diff, most: int | None) -> list[str]:
    if diff.terms.empty:
        return []
    lines = [["term", "change", "bins", "rows", "mean", "by", "where"]]
    for one in diff.terms.to_dict("records"):
        bins = dict.fromkeys(f"{n:,}" for n in (one["bins_before"], one["bins_after"]) if n)
        where = one["where"] if most is None else clipped_test(one["where"], 70)
        is_moved, is_weighed = bool(where), not pd.isna(one["share"])
        lines.append(
            [
                one["term"] if most is None else clipped_test(one["term"], 60),
                one["change"],
                " to ".join(bins),
                percent(min(one["share"], 1)) if is_moved and is_weighed else "",
                rounded(one["mean"]) if is_moved and is_weighed else "",
                _span(one["lowest"], one["highest"]) if is_moved else "",
                where,
            ]
        )
    right = [title in ("bins", "rows", "mean") for title in lines[0]]
    return [f"Terms, {_scale(diff)}", *_indented(lines, right, most)]


def _scale(diff: Diff) -> str:
    if (scale := diff._common_scale) is None:
        return "each on its own model's scale"
    return f"in {'the ' * (scale.output.points is None)}{scale_name(scale)}"


def _rules(diff: Diff, most: int | None) -> list[str]:
    lines, models = [], dict(zip(("before", "after"), diff._models, strict=True))
    for one in diff.rules[:most].to_dict("records"):
        ends = {end: own for end, own in models.items() if not pd.isna(one[f"position_{end}"])}
        places = [str(one[f"position_{end}"]) for end in ends]
        place = " to ".join(places) if "moved" in one["change"] else places[-1]
        for digits in (4, 10, 4):  # more only if they tell the two apart
            said = dict.fromkeys(_said(one, end, own, digits) for end, own in ends.items())
            if len(said) == len(ends):
                break
        lines.append(f"  {_MARKS.get(one['change'], '~')} {place}. {one['rule']}")
        lines += [f"      was: {one['was']}"] * bool(one["was"])
        lines.append(f"      {one['change']}: {' to '.join(said)}")
    if most is not None and len(diff.rules) > most:
        lines.append(f"  and {len(diff.rules) - most:,} more")
    return ["Rules", *lines] if lines else []


def _said(rule: dict[str, Any], end: str, fitted: Fitted, digits: int) -> str:
    prediction, classes = rule[f"prediction_{end}"], fitted.output.classes
    if classes is None:
        return rounded(prediction, digits=digits)
    chance, vote = rounded(rule[f"probability_{end}"], digits=digits), rule.get(f"vote_{end}")
    if len(classes) == 2:
        chance = f"P({quoted(classes.tolist()[1])}) = {chance}"
    return f"{quoted(prediction)} ({chance}{'' if pd.isna(vote) else f', vote {vote:g}'})"


def _history(diff: Diff) -> list[str]:
    lines = []
    for end, own in diff.history.groupby("only_in", sort=False):
        lines.append(f"Only on the record of the model {end}")
        for _, edit, note in own.to_numpy():
            lines.append(f"  {edit} Note: {note}" if edit and note else f"  {edit or note}")
    return lines
