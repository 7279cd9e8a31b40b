"""A whole model: its importances, its rules, or its tree."""

from dataclasses import replace
from typing import assert_never

import numpy as np
import pandas as pd

from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, survival_tree
from pellucid.forms.rules import Conflict, Rules
from pellucid.forms.trees import Trees
from pellucid.inspection.importances import importances
from pellucid.inspection.shown import as_shown
from pellucid.inspection.term_statistics import is_measured_by_distance
from pellucid.render.charts.description import (
    BLACK,
    GREY,
    MOST_SERIES,
    SLATE,
    Bars,
    Chart,
    ChartAxis,
    Dots,
    Drawing,
    Labels,
    Line,
    Listing,
    ListingColumn,
    Mark,
    Printed,
    Ranges,
    lanes,
    series_colour,
    size_listing,
)
from pellucid.render.charts.survival import leaf_curves_chart
from pellucid.render.charts.terms import term_chart
from pellucid.render.text.layout import clipped, clipped_test, counted, percent, rounded
from pellucid.render.text.rules import RuleLine, is_as_observed, rule_lines, source_text
from pellucid.render.text.trees import outline
from pellucid.runtime.arrays import Floats
from pellucid.wording.names import find_output, find_term, scale_name

_MOST_RULES, _MOST_LEAVES = 25, 40  # in a figure
_LINE_INCHES, _MARGIN_INCHES, _WIDTH_INCHES = 0.2, 1.1, 10.0
_SHARES = (-0.05, 1.05)


def model_chart(fitted: Fitted, term: object, toward: object = None) -> Drawing:
    """What `Model.plot` is asked for."""
    form = (fitted := as_shown(fitted)).form
    if term == "survival" and (tree := survival_tree(fitted)):
        return leaf_curves_chart(fitted, tree)
    is_overview = term is None or (term == "importances" and not isinstance(form, Additive))
    found = None if is_overview else find_term(fitted, term)
    position = None if toward is None else find_output(fitted, toward)
    if found is not None:
        return term_chart(fitted, found, position)
    match form:
        case Rules() if term is None:
            return rules_chart(fitted, form, _MOST_RULES)
        case Trees() if term is None and form.is_single:
            return tree_chart(fitted, form, _MOST_LEAVES)
        case Additive() | Rules() | Trees():
            return importance_chart(fitted, importances(fitted, None, "term"))
        case _:
            assert_never(form)


def importance_chart(fitted: Fitted, ranked: pd.DataFrame) -> Listing:
    """`ranked` has terms or columns, the most important first."""
    form, sizes, at = fitted.form, ranked["importance"].to_numpy(), lanes(len(ranked))
    is_deviation = isinstance(form, Additive) and not is_measured_by_distance(form)
    measure = "standard deviation of the" if is_deviation else "mean absolute"
    is_outdated = np.asarray(ranked.get("outdated", np.zeros(len(ranked))), bool)
    unknown = at[np.isnan(sizes)]
    texts = np.full(len(unknown), "unknown until rows are counted")
    marks: list[Mark] = [
        Bars(at[~is_outdated], sizes[~is_outdated], colour=SLATE),
        Bars(at[is_outdated], sizes[is_outdated], colour=SLATE, is_faint=True),
        Labels(unknown, np.zeros_like(unknown), texts, (1, 0), colour=GREY),
    ]
    plain = size_listing(ranked, "importance", "Importance")
    listing = replace(
        plain,
        axis=replace(
            plain.axis, title=f"{measure} effect on the {clipped(scale_name(fitted), 45)}"
        ),
        marks=marks,
        notes=["pale: estimated, or from before an edit"] if is_outdated.any() else [],
        priority=-at,
        lesser=f"smaller {ranked.columns[0]}",
    )
    has_rules = any(term.rule for term in form.terms)
    return replace(listing, name_length=90, size=(10.5, 5.0)) if has_rules else listing


def rules_chart(fitted: Fitted, form: Rules, most: int) -> Listing:
    """The first `most` rules and the default, each with its share and interval."""
    *lines, default = rule_lines(fitted, form)
    count, lines = len(lines), [*lines[:most], default]
    shares, lower, upper = np.array([(one.observed, one.lower, one.upper) for one in lines]).T
    chosen = fitted.output.chosen(form.values[[line.number - 1 for line in lines]])
    at, marks = lanes(len(lines)), _share_labels(shares, lower, upper)
    for number in np.unique(chosen).tolist():
        own, colour = chosen == number, series_colour(number)
        marks.append(Ranges(at[own], lower[own], upper[own], colour=colour))
        marks.append(Dots(at[own], shares[own], colour=colour))
    axis = ChartAxis("share of the predicted class", _SHARES)
    if len(form.baseline) == 1:
        title = clipped(scale_name(fitted).replace("probability", "share", 1), 36)
        axis = ChartAxis(title, _SHARES, guides=[form.tally.totals[1] / form.tally.totals.sum()])
    tests = ["\n".join(clipped_test(test, 60) for test in line.tests) for line in lines]
    rows = ["outdated" if line.rows is None else counted(line.rows, "row") for line in lines]
    kind = "a list" if form.conflict is Conflict.FIRST else f"a set, by {form.conflict},"
    return Listing(
        f"{fitted.output.target or 'y'}: {kind} of {counted(count, 'rule')}",
        _rules_table(lines),
        axis,
        marks,
        words=[
            ListingColumn(
                [one.keyword + "\n" * (len(one.tests) - 1) for one in lines], 0.005, is_bold=True
            ),
            ListingColumn(tests, 0.095),
            ListingColumn([clipped(line.label, 16) for line in lines], 0.53, is_bold=True),
            ListingColumn(rows, 0.73, is_right=True),
        ],
        marks_after=3,
        notes=[f"the first {most} shown" * (count > most), "dashed: all rows" * len(axis.guides)],
        aside=f"{source_text(form)}, 95% interval",
        size=_size(sum(len(line.tests) + 0.5 for line in lines)),
    )


def _share_labels(shares: Floats, lower: Floats, upper: Floats) -> list[Mark]:
    """Beyond each interval, where there is room. A rule without rows has none."""
    at, texts = lanes(len(shares)), np.array([percent(share) for share in shares])
    sides = ((upper < 0.75, upper, 1), (upper >= 0.75, lower, -1))
    return [
        Labels(at[own], end[own], texts[own], (side, 0), colour=BLACK) for own, end, side in sides
    ]


def _rules_table(lines: list[RuleLine]) -> pd.DataFrame:
    def share(value: float) -> Printed | None:
        return None if np.isnan(value) else Printed(percent(value), value)

    def interval(line: RuleLine) -> str:
        if line.is_withheld:
            return "withheld"
        return f"{percent(line.lower)} to {percent(line.upper)}" if line.rows else ""

    table = pd.DataFrame(
        {
            "no.": line.number,
            "rule": " ".join([line.keyword, *map(str.strip, line.tests)]),
            "then": line.label,
            "probability": share(line.probability),
            "observed": share(line.observed),
            "95% interval": interval(line),
            "rows": "outdated" if line.rows is None else line.rows,
        }
        | ({} if line.vote is None else {"vote": Printed(rounded(line.vote), line.vote)})
        for line in lines
    )
    return table.drop(columns="observed") if is_as_observed(lines) else table


def tree_chart(fitted: Fitted, form: Trees, most_leaves: int) -> Listing:
    """An outline, whose words stay level and apart however deep or lopsided the tree is."""
    output, [tree], branches = fitted.output, form.trees, outline(fitted, form, most_leaves)
    ends = np.flatnonzero([branch.is_end for branch in branches])
    scores = np.array([branches[line].scores for line in ends])
    weight = tree.weight[[branches[line].node for line in ends]]
    values, sizes = output.link.mean(scores).max(axis=1), np.sqrt(10 + 110 * weight / weight.max())
    title = scale_name(fitted).removeprefix("log of ").removeprefix("log " * bool(output.hazard))
    for offset in form.offsets:
        name = fitted.schema.names[offset.feature]
        title += f" per unit of {name}" if offset.is_log else f" where {name} is 0"
    if scores.shape[1] > 1:
        title = "probability of the predicted class"
    chosen = np.zeros(len(ends), int) if output.classes is None else output.chosen(scores)
    at, marks = lanes(len(branches))[ends], []
    for number in np.unique(chosen).tolist():
        own = chosen == number
        marks.append(Dots(at[own], values[own], size=sizes[own], colour=series_colour(number)))
    tests = [clipped_test(one.test, 48 if one.is_end else 88) for one in branches]
    outcomes = [one.outcome if one.is_end else "" for one in branches]
    table = pd.DataFrame({"branch": [one.test for one in branches], "prediction": outcomes})
    return Listing(
        f"{output.target or 'y'}: {counted(tree.n_leaves, 'leaf', 'leaves')}",
        table.assign(node=[one.node for one in branches]),
        ChartAxis(clipped(title, 48), None if output.classes is None else _SHARES),
        marks,
        words=[
            ListingColumn(tests, 0.003),
            ListingColumn([clipped(one, 44) for one in outcomes], 0.73, is_right=True),
        ],
        depths=[one.depth for one in branches],
        notes=[
            f"opened to {most_leaves} leaves" * (tree.n_leaves > most_leaves),
            "dot size: training weight",
        ],
        size=_size(len(branches)),
    )


def risk_chart(table: pd.DataFrame) -> Chart:
    """A risk table's line, or one for each of its first strata."""
    strata = list(table.groupby("stratum", sort=False)) if "stratum" in table else [("", table)]
    lines = [
        Line(*own[["total", "risk"]].to_numpy(float).T, colour=series_colour(at), name=str(name))
        for at, (name, own) in enumerate(strata[:MOST_SERIES])
    ]
    return Chart("Risk at each total", ChartAxis("total"), ChartAxis("risk", _SHARES), lines)


def _size(lines: float) -> tuple[float, float]:
    return _WIDTH_INCHES, max(_MARGIN_INCHES + _LINE_INCHES * lines, 2.0)
