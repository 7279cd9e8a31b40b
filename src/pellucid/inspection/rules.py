"""Rules, or a tree's leaves, as a frame, with how each fares on the training rows or on others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, assert_never

import numpy as np
import pandas as pd

from pellucid.algorithms.evidence import repeats
from pellucid.algorithms.finishing.centring import bin_evidence
from pellucid.algorithms.intervals import LEVEL, check_level, credible, wilson
from pellucid.algorithms.rules.counts import pooled_rules, tally
from pellucid.data.training import Training
from pellucid.forms.fitted import Fitted, additive_form, listed_form
from pellucid.forms.paths import leaf_conditions
from pellucid.forms.rules import Rules, Tally
from pellucid.forms.terms import RuleTerm
from pellucid.forms.trees import Trees
from pellucid.inspection.shown import as_shown, shown_evidence
from pellucid.inspection.survival import leaf_medians
from pellucid.inspection.term_statistics import effect_per_unit, importance_measure
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import ParameterError
from pellucid.scoring import given_rows
from pellucid.wording.caveats import fewest_in_a_rule
from pellucid.wording.conditions import model_legend, rule_text
from pellucid.wording.names import class_columns, effect_title, term_name, term_names

_OF_THE_TARGET = ["correct", "confidence", "lower", "upper", "lift", "recall"]

_Figures = dict[str, Array]  # by title, with an entry for each line


@dataclass(frozen=True, eq=False)
class _Listing:
    """What rules or a tree say in each line, and how rows are counted for it."""

    texts: list[str]
    scores: Floats
    counted: Callable[[Sequence[Array]], tuple[Integers, Integers]]  # pairs of a line and a row
    trained: Callable[[], _Figures]  # those on the training rows
    votes: Floats | None = None


def rules(
    fitted: Fitted,
    columns: Sequence[Array] | None,
    y: Any = None,
    level: float = LEVEL,
    sample_weight: Any = None,
    groups: Any = None,
) -> pd.DataFrame:
    check_level(level)
    if columns is None and any(one is not None for one in (y, sample_weight, groups)):
        raise ParameterError("y, sample_weight and groups need the X that they belong to.")
    shown = as_shown(fitted)
    if any(term.rule for term in shown.form.terms):
        given = None if columns is None else given_rows(shown, columns, y, sample_weight)[0]
        frame = _of_rule_terms(shown, given)
        if given is not None and y is None:
            frame = frame.drop(columns="mean")
    else:
        listing = _listing(shown, level)
        given = None if columns is None else given_rows(shown, columns, y, sample_weight, groups)[0]
        frame = _of_listing(shown, listing, given, y is not None, level)
    frame.attrs["legend"] = "".join(model_legend(fitted))
    return frame


def _of_rule_terms(fitted: Fitted, given: Training | None) -> pd.DataFrame:
    """The most important rule first. Without `given` rows, the figures are those of training."""
    form = additive_form(fitted, "terms")
    measure = importance_measure(form)
    ranked = sorted(enumerate(form.rule_terms, 1), key=lambda one: -measure(one[1]).mean())
    lines = [_term_lines(fitted, term, measure(term), given).assign(number=n) for n, term in ranked]
    frame = pd.concat(lines, ignore_index=True)
    frame["number"] = frame.pop("number")
    return frame


def _term_lines(
    fitted: Fitted, term: RuleTerm, size: Floats, given: Training | None
) -> pd.DataFrame:
    effect = effect_per_unit(fitted.schema, term)
    lines: dict[str, object] = {"rule": term_name(fitted.schema, term)}
    lines |= {**class_columns(fitted.output), effect_title(fitted): effect, "importance": size}
    if term.evidence is None:
        lines["importance"] = np.nan
    if (seen := term.evidence if given is None else bin_evidence(given, term)) is not None:
        inside = {name: one[1] for name, one in shown_evidence(seen).items()}
        if "rows" in inside:
            lines["rows"] = inside["rows"]
        lines["support"] = inside["weight"] / seen.weight.sum()
        lines["mean"] = inside.get("events", np.nan) / (inside["weight"] or np.nan)
    return pd.DataFrame(lines)


def _listing(fitted: Fitted, level: float) -> _Listing:
    match form := listed_form(fitted, "rules"):
        case Rules():
            return _rules_listing(fitted, form, level)
        case Trees():
            return _tree_listing(fitted, form, level)
    assert_never(form)


def _rules_listing(fitted: Fitted, form: Rules, level: float) -> _Listing:
    def trained() -> _Figures:
        figures = _class_figures(form.tally, fitted.output.chosen(form.values), level, form.prior)
        figures = _blanked(figures, list(figures), "outdated", form.is_outdated)
        # The target's figures would give away the few rows of a rule whose classes were pooled.
        is_thin = np.zeros(len(form.values), bool)
        is_thin[pooled_rules(figures["rows"].astype(float), fewest_in_a_rule(fitted.record))] = True
        return _blanked(figures, _OF_THE_TARGET, "withheld", is_thin)

    return _Listing(term_names(fitted), form.values, form.counted, trained, form.votes)


def _blanked(figures: _Figures, titles: list[str], reason: str, is_blank: Array) -> _Figures:
    if not is_blank.any():
        return figures
    blanked = {title: np.where(is_blank, np.nan, figures[title]) for title in titles}
    return figures | blanked | {reason: is_blank}


def _tree_listing(fitted: Fitted, form: Trees, level: float) -> _Listing:
    [tree], output = form.trees, fitted.output
    paths = dict(leaf_conditions(form.readings, tree))
    leaves, line_of = list(paths), np.zeros(len(tree.left), np.intp)
    line_of[leaves] = np.arange(len(leaves))
    scores = form.intercept + tree.value[leaves]

    def counted(columns: Sequence[Array]) -> tuple[Integers, Integers]:
        return line_of[next(form.leaves(columns))], np.arange(len(columns[0]))

    def trained() -> _Figures:
        rows, support = tree.rows[leaves], tree.weight[leaves] / tree.weight[leaves].sum()
        if not rows.any():  # an import that kept no counts
            return {"rows": np.full(len(rows), np.nan)}
        if medians := leaf_medians(fitted):
            return {
                "median": np.array([medians[at] for at in leaves]),
                "rows": rows,
                "support": support,
            }
        if output.classes is None:
            return {"rows": rows, "support": support}
        # A tree keeps its leaves' weights and shares, but not their rows by class.
        counts = output.probabilities(scores) * (support * rows.sum())[:, None]
        found = Tally(counts, counts, counts.sum(axis=0))
        figures = _class_figures(found, output.chosen(scores), level)
        lower, upper = wilson(figures["confidence"], rows, level)
        del figures["correct"]
        return figures | {"rows": rows, "lower": lower, "upper": upper}

    texts = [rule_text(fitted.schema, conditions) for conditions in paths.values()]
    return _Listing(texts, scores, counted, trained)


def _of_listing(
    fitted: Fitted, listing: _Listing, given: Training | None, has_target: bool, level: float
) -> pd.DataFrame:
    output, scores = fitted.output, listing.scores
    said = {"rule": listing.texts, "prediction": output.predictions(scores)}
    if output.classes is not None:
        chosen = np.arange(len(scores)), output.chosen(scores)
        said["probability"] = output.probabilities(scores)[chosen]
    if listing.votes is not None:
        said["vote"] = listing.votes
    with np.errstate(invalid="ignore", divide="ignore"):  # a rule may cover none of the rows
        if given is None:
            return pd.DataFrame(said | listing.trained())
        return pd.DataFrame(said | _observed(fitted, listing, given, has_target, level))


def _observed(
    fitted: Fitted, listing: _Listing, given: Training, has_target: bool, level: float
) -> _Figures:
    sample, size = given.sample, len(listing.texts)
    line, row = listing.counted(sample.columns)
    if has_target and given.classes is not None:
        chosen = fitted.output.chosen(listing.scores)
        return _class_figures(tally(given, line, row, size), chosen, level)
    exposed = sample.weight * given.exposure(sample)
    weight = np.bincount(line, exposed[row], size)
    figures = {
        "rows": np.bincount(line, repeats(given)[row], size).astype(np.int64),
        "support": weight / exposed.sum(),
    }
    if sample.follow_up:  # whose rows were followed for unlike times, and so have no mean
        figures["events"] = np.bincount(line, (sample.weight * sample.y)[row], size)
    elif has_target:
        figures["mean"] = np.bincount(line, (sample.weight * sample.y)[row], size) / weight
    return figures


def _class_figures(
    found: Tally, chosen: Integers, level: float, prior: float | None = None
) -> _Figures:
    own = np.arange(len(chosen)), chosen
    size, right, total = found.counts.sum(axis=1), found.counts[own], found.totals.sum()
    if prior is None:
        lower, upper = wilson(right / size, size, level)
    else:
        lower, upper = credible(
            right + prior, size - right + (len(found.totals) - 1) * prior, level
        )
    return {
        "rows": found.rows.sum(axis=1),
        "correct": found.rows[own],
        "support": size / total,
        "confidence": right / size,
        "lower": lower,
        "upper": upper,
        "lift": right / size / (found.totals[chosen] / total),
        "recall": right / found.totals[chosen],
    }
