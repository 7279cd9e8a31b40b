"""The sections that show a model on some rows: its evaluation, and explanations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.options import is_list
from pellucid.evaluation.evaluate import Findings
from pellucid.evaluation.grouping import report_floor
from pellucid.forms.fitted import Fitted, Form
from pellucid.forms.rules import Rules
from pellucid.inspection.importances import importances
from pellucid.inspection.shown import as_shown
from pellucid.render.charts.description import MOST_SERIES, Printed, bar_listing
from pellucid.render.charts.evaluation import (
    bins_chart,
    curve_chart,
    fairness_chart,
    stability_chart,
)
from pellucid.render.charts.impact import IMPACT_CHARTS
from pellucid.render.charts.survival import brier_chart, schoenfeld_chart, survival_chart
from pellucid.render.page.blocks import Card, Section, table_of
from pellucid.render.page.drawing import chart_card
from pellucid.render.page.glossary import meaning
from pellucid.render.text.evaluation import approval_words, main_metrics, stability_caveats
from pellucid.render.text.impact import swap_sets
from pellucid.render.text.layout import counted, percent, rounded
from pellucid.runtime.arrays import Array, Floats, Integers, quantile_positions
from pellucid.runtime.errors import ParameterError
from pellucid.wording.conditions import quoted, row_text
from pellucid.wording.names import class_text, effect_title, factor_title, scale_name, term_names

_MOST_COLUMNS = 12
_TRACE = 1e-4  # of a metric's interval; less is what a fit's tolerance left of zero
_CUTOFF_LINES, _DOUBTFUL_TERMS = 11, 3
_MOST_ROWS, _OPEN_PARTS, _NAMED_CLASSES = 100, 20, 4
_EXPLAINED_VALUES = 2**22


def evaluation_section(fitted: Fitted, found: Findings, badge: str, caveat: str) -> Section:
    output, words = fitted.output, [f"On {counted(found.rows, 'row')}. {caveat}"]
    if found.rows < (fewest := report_floor(fitted)):
        words.append(f"Figures of under {fewest} rows would give them away, so none is shown.")
        return Section("evaluation", "Evaluation", words, [], badge)
    cards = _evaluation_cards(fitted, found)
    if found.horizon is not None:
        words.append(f"Risks, the Brier score and Uno's C are up to time {found.horizon:.10g}.")
    if found.calibration is not None:
        if output.positive_class is not None:
            whose = class_text(output, output.positive_class)
            line = f"Actual and expected shares, lift, precision and recall are those of {whose}."
            if output.sign < 0:
                line += f" More points speak against it, and for {quoted(output.good)}."
            words.append(" ".join([line, *approval_words(found)]))
            cards = [
                replace(one, note=f"For {whose}{': ' * bool(one.note)}{one.note}") for one in cards
            ]
        words.append(f"Bins and groups of under {fewest} rows are pooled.")
        if (count := len(set(found.calibration.get("class", ())))) > MOST_SERIES:
            words.append(f"The first {MOST_SERIES} of {count} classes are drawn.")
    if found.stability is not None:
        words += stability_caveats(found)
        card = chart_card(stability_chart(found.stability))
        cards.append(replace(card, question="Are these rows like the earlier ones?"))
    return Section("evaluation", "Evaluation", words, cards, badge)


def _evaluation_cards(fitted: Fitted, found: Findings) -> list[Card]:
    def curves(*kinds: str) -> list[Card]:
        drawn = (kind for kind in kinds if getattr(found, kind) is not None)
        return [chart_card(curve_chart(found, kind)) for kind in drawn]

    cutoffs = [] if found.cutoffs is None else [_cutoffs_card(found.cutoffs)]
    answers = {
        "": [] if found.metrics is None else [_metrics_card(found.metrics)],
        "Do predictions match what happened?": curves("calibration", "calibration_curve"),
        "Does it rank the rows well?": curves("lift", "roc", "precision_recall"),
        "Where should the line be drawn?": curves("decision_curve", "cutoffs") + cutoffs,
        "Does it hold over time?": list(_survival_cards(found, report_floor(fitted))),
        "Does it hold in each group?": list(_subgroup_cards(found)),
        "Does it hold along each column?": list(_column_cards(fitted, found)),
    }
    return [replace(one, question=asked) for asked, own in answers.items() for one in own]


def _metrics_card(metrics: pd.DataFrame) -> Card:
    figures = metrics[["value", "lower", "upper", "constant"]]
    is_trace = figures.abs().lt(_TRACE * (figures["upper"] - figures["lower"]), axis=0)
    table = metrics[["metric"]].join(figures.mask(is_trace, 0.0))
    table["meaning"] = table["metric"].map(meaning)
    note = "with 95% intervals, beside the best constant on these rows"
    return Card("Metrics", [table_of(table, aligns=False, is_sortable=False)], note, is_wide=True)


def _column_cards(fitted: Fitted, found: Findings) -> Iterator[Card]:
    if found.bins is None:
        return
    groups = dict(list(found.bins.groupby("column", sort=False)))
    for name in importances(fitted, None, "feature")["feature"][:_MOST_COLUMNS]:
        if name in groups:
            yield replace(chart_card(bins_chart(groups[name])), title=f"By {name}")


def _survival_cards(found: Findings, fewest: int) -> Iterator[Card]:
    if found.survival is not None:
        yield replace(chart_card(survival_chart(found, fewest)), is_wide=True)
    if found.brier is not None and found.brier["value"].count() > 1:
        yield chart_card(brier_chart(found))
    if (tests := found.proportional_hazards) is not None:
        note = "a small p says that an effect changes over time; the most doubtful are drawn"
        yield Card("Proportional hazards", [table_of(tests, aligns=False)], note)
        for term in tests[:-1].nsmallest(_DOUBTFUL_TERMS, "p")["term"]:
            yield chart_card(schoenfeld_chart(found, term))


def _cutoffs_card(cutoffs: pd.DataFrame) -> Card:
    """Some evenly spaced lines and the best, with all of them folded away."""
    lines = np.linspace(0, len(cutoffs) - 1, _CUTOFF_LINES).round()
    is_shown = cutoffs.index.isin(lines) | cutoffs.get("best", False)
    whole = [Printed(str(one), one) for one in cutoffs["threshold"]]
    cutoffs = cutoffs.assign(threshold=pd.Series(whole, dtype=object))
    if "best" in cutoffs:
        cutoffs["best"] = np.where(cutoffs["best"], "least cost", "")
    tables = [table_of(cutoffs[is_shown])]
    if not is_shown.all():
        tables.append(table_of(cutoffs, summary=f"all {len(cutoffs):,} cut-offs"))
    note = "a row is flagged if its probability is above the threshold"
    return Card("Cut-off table", tables, note, is_wide=True)


def _subgroup_cards(found: Findings) -> Iterator[Card]:
    if found.subgroups is None or found.subgroup_metrics is None:
        return
    for name, own in main_metrics(found.subgroups).groupby("by", sort=False):
        estimates = found.subgroup_metrics[found.subgroup_metrics["by"] == name]
        estimates = estimates.drop(columns=["by", "standard_error"])
        folded = table_of(estimates, aligns=False, summary="every metric, with its 95% interval")
        yield Card(f"Subgroups of {name}", [table_of(own.drop(columns="by")), folded], is_wide=True)
        if found.fairness is not None:
            card = chart_card(fairness_chart(found.fairness[found.fairness["by"] == name]))
            yield replace(card, title=f"Decisions by {name}", is_wide=True)


def impact_section(found: Findings, badge: str) -> list[Section]:
    if found.against is None:
        return []
    cards = []
    if found.differences is not None:
        table = table_of(
            found.differences.drop(columns="standard_error"), aligns=False, is_sortable=False
        )
        cards.append(
            Card("Metrics", [table], "new minus old, with paired 95% intervals", is_wide=True)
        )
    for kind in ("double_lift", "swaps", "changes", "impact"):
        if (frame := getattr(found, kind)) is not None and len(frame):
            card = chart_card(IMPACT_CHARTS[kind](frame), is_sortable=False)
            cards.append(replace(card, is_wide=kind in ("changes", "impact")))
    if found.swaps is not None and len(found.swaps):
        table = table_of(swap_sets(found.swaps), is_sortable=False)
        note = "cut-offs that would tell of a few rows are left out"
        cards.append(Card("Swap table", [table], note, is_wide=True))
    words = [f"This model is the new one. It is set against {found.against}."]
    return [Section("against", "Old against new", words, cards, badge)]


def chosen_rows(show_rows: Any, size: int) -> Integers | int:
    """Positions that the user listed, or else how many to pick."""
    wanted = np.array(list(show_rows) if is_list(show_rows) else show_rows)
    most = size - 1 if wanted.ndim else _MOST_ROWS
    is_whole = wanted.dtype.kind in "iu" and wanted.ndim < 2 and wanted.size <= _MOST_ROWS
    if not is_whole or not ((wanted >= 0) & (wanted <= most)).all():
        raise ParameterError(
            f"show_rows must be a number of rows up to {_MOST_ROWS}, or their positions in X."
        )
    return wanted if wanted.ndim else int(wanted)


def explained_section(
    fitted: Fitted, columns: list[Array], weight: Floats, wanted: Integers | int
) -> list[Section]:
    """Why some predictions are what they are: for tenths of the rows, or those `wanted`."""
    form, at = (fitted := as_shown(fitted)).form, fitted.schema.exposure
    if at is not None:  # it is given and not learned, so rates are explained
        columns = [np.ones(len(one)) if n == at else one for n, one in enumerate(columns)]
    most = max(min(5000, _EXPLAINED_VALUES // max(len(form.parts) * len(form.baseline), 1)), 50)
    count = min(most, len(weight))
    drawn = quantile_positions(weight, (np.arange(count) + 0.5) / count)
    scores = form.scores([column[drawn] for column in columns])
    ranked = drawn[_telling(fitted, scores).argsort(kind="stable")]
    if isinstance(wanted, int) and not wanted:
        groups, words = _groups(fitted, drawn, ranked, scores), "Each card is a group's mean."
    else:
        rows = _spread(ranked, wanted) if isinstance(wanted, int) else wanted
        groups = {f"Row {row}": np.array([row]) for row in rows}
        words = "These are real rows, counted from zero."
    cards = [
        _explanation_card(fitted, title, [one[own] for one in columns])
        for title, own in groups.items()
    ]
    words = f"A score is the baseline plus all its parts, the largest first. {words}"
    return [Section("explained", "Explanations", [words], cards)] * bool(cards)


def _telling(fitted: Fitted, scores: Floats) -> Floats:
    return scores[np.arange(len(scores)), fitted.output.telling(scores)]


def _spread(ranked: Integers, count: int) -> Integers:
    """From the highest prediction to the lowest, in even steps."""
    return ranked[np.linspace(len(ranked) - 1, 0, count).astype(int)]


def _groups(
    fitted: Fitted, rows: Integers, ranked: Integers, scores: Floats
) -> dict[str, Integers]:
    if scores.shape[1] == 1 or fitted.output.classes is None:
        tenths = np.array_split(ranked, 10)
        groups = {
            "Highest tenth": tenths[-1],
            "A middle tenth": tenths[5],
            "Lowest tenth": tenths[0],
        }
    else:
        labels = pd.Series(fitted.output.predictions(scores))
        commonest = labels.value_counts().index[:3].tolist()
        groups = {f"Predicted {quoted(one)}": rows[labels == one] for one in commonest}
    fewest = report_floor(fitted)
    return {title: own for title, own in groups.items() if len(np.unique(own)) >= fewest}


def _explanation_card(fitted: Fitted, title: str, columns: Sequence[Array]) -> Card:
    form, labels = fitted.form, fitted.output.labels
    shares = form.contributions(columns).mean(axis=0)
    [output] = fitted.output.telling((form.baseline + shares.sum(axis=0))[None])
    own, names = shares[:, output], term_names(fitted)
    main = [at for at in np.argsort(-np.abs(own), kind="stable") if own[at]]
    if len(columns[0]) == 1:
        names = [
            _with_values(fitted, name, part, columns)
            for name, part in zip(names, form.parts, strict=True)
        ]
    else:
        for at, share in _shares_of_rules(fitted.form, columns).items():
            names[at] += f" ({percent(share)} of these rows)"
    label = None if labels is None else labels.tolist()[output]
    parts = pd.Series(own[main], [names[at] for at in main])
    card = _sum_card(fitted, form.baseline[output], parts)
    lead = _prediction_text(fitted, form.scores(columns))
    return replace(card, title=title, lead=lead, note=f"score: {scale_name(fitted, label)}")


def _sum_card(fitted: Fitted, start: float, parts: pd.Series) -> Card:
    """The open lines add up. Past so many, one line sums the parts that are folded away."""
    effect, rest = effect_title(fitted), parts.iloc[_OPEN_PARTS:]
    lines = [("baseline", np.nan), *parts.iloc[:_OPEN_PARTS].items()]
    lines += [(f"{counted(len(rest), 'smaller part')}, below", rest.sum())] * bool(len(rest))
    frame = pd.DataFrame([*lines, ("total", np.nan)], columns=["part", effect])
    if factor := factor_title(fitted.output):
        frame[factor] = np.exp(frame[effect])
    frame["so far"] = start + frame[effect].fillna(0).cumsum()
    card = chart_card(bar_listing(frame, effect), is_sortable=False, has_total=True)
    smaller = rest.rename_axis("part").reset_index(name=effect)
    folded = table_of(smaller, is_sortable=False, summary="the smaller parts")
    return replace(card, blocks=[*card.blocks, *[folded] * bool(len(rest))])


def _prediction_text(fitted: Fitted, scores: Floats) -> str:
    """Of a row, or the mean of some rows' predictions."""
    output, schema = fitted.output, fitted.schema
    if output.classes is None:
        name = "hazard ratio" if output.hazard else "prediction"
        text = ", ".join(map(rounded, output.mean(scores).mean(axis=0)))
        text += "" if schema.exposure is None else f" per unit of {schema.names[schema.exposure]}"
    else:
        chances, labels = output.probabilities(scores).mean(axis=0), output.classes.tolist()
        named = [1] if len(labels) == 2 else np.argsort(-chances, kind="stable")[:_NAMED_CLASSES]
        name = "probability"
        text = ", ".join(f"{percent(chances[at])} for {quoted(labels[at])}" for at in named)
    return f"{('mean ' * (len(scores) > 1) + name).capitalize()}: {text}"


def _shares_of_rules(form: Form, columns: Sequence[Array]) -> dict[int, float]:
    """For each part that is a rule, the share of the rows in which it has a say."""
    if isinstance(form, Rules):
        return dict(enumerate((form.say(columns) > 0).mean(axis=0).tolist()))
    terms = form.learned_terms.items()
    return {at: float(term.rule.holds(columns).mean()) for at, term in terms if term.rule}


def _with_values(fitted: Fitted, name: str, part: tuple[int, ...], row: Sequence[Array]) -> str:
    values = ", ".join(row_text(fitted.schema.features[at], row[at][0]) for at in part)
    is_column = [name] == [fitted.schema.names[at] for at in part]
    return values if is_column else f"{name} ({values})" if values else name
