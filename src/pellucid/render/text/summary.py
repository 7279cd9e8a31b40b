"""A model in words: what it predicts, how well, and its main parts."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, assert_never

import numpy as np

from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fidelity, Fitted, Record, Validation, is_checklist, survival_tree
from pellucid.forms.output import Output
from pellucid.forms.rules import Conflict, Rules
from pellucid.forms.trees import Combine, Trees
from pellucid.inspection.importances import importances
from pellucid.inspection.items import count_items
from pellucid.inspection.own_parameters import loss_parameters
from pellucid.inspection.shown import as_shown
from pellucid.inspection.term_statistics import is_plain_table, term_importances
from pellucid.render.text.items import exact, is_itemised, item_lines
from pellucid.render.text.layout import aligned, clipped, counted, percent, rounded, visible
from pellucid.render.text.risks import risk_lines
from pellucid.render.text.rules import rules_text, source_text
from pellucid.render.text.terms import census, table_lines, term_lines, term_text
from pellucid.render.text.trees import outline, outline_text
from pellucid.runtime.arrays import Floats
from pellucid.wording.caveats import caveats, risk_caveats
from pellucid.wording.conditions import legend, quoted
from pellucid.wording.names import decision_text, offset_text, scale_name, side_text
from pellucid.wording.notebook import html_view, text_view

UNEDITED = "None. This is the model as it was fitted."  # under the heading of the edits
_MAIN_TERMS, _MAIN_LINES = 10, 32  # of tables or columns; of leaves, rules, lines or curves
_NOTEBOOK_TERMS = 12
_GUIDED = "A little optimistic, as the same rows guided the fit."
_OUT_OF_BAG = "Each row is scored by the trees that were not grown on it."
_CHOSEN_RULE = {
    Conflict.FIRST: "that of the first rule that a row meets",
    Conflict.MOST_SPECIFIC: "that of the longest rule that a row meets, the first as listed",
    Conflict.VOTE: "the mean of the rules that a row meets, weighted by their votes",
}


class _FormText(NamedTuple):
    """All in a summary that depends on the form."""

    size: str
    formula: str
    parts: int  # its terms, rules, leaves or columns
    room: int  # how many of them a summary shows
    body: Callable[[int | None], list[str]]  # with at most so many parts


def summary(fitted: Fitted, whole: bool = False) -> str:
    """With `whole`, no part is left out."""
    text = _form_text(as_shown(fitted))
    body = text.body(None if whole else text.room)
    edits = ["", "Edits:", *edit_lines(fitted.record)] if fitted.record.edits else []
    risks = ["", *risk_lines(fitted)] if is_checklist(fitted) else []
    return "\n".join(map(visible, [*heading(fitted), "", *body, *risks, *edits]))


def model_view(fitted: Fitted) -> str:
    """For a notebook. Rules and single trees are read line by line, so they keep their layout."""
    if fitted.form.is_listed or is_itemised(fitted):
        return text_view(summary(fitted))
    lines = heading(fitted) + edit_lines(fitted.record)
    return html_view(lines, importances(fitted, None, "term").head(_NOTEBOOK_TERMS))


def is_abridged(fitted: Fitted) -> bool:
    """Whether the summary leaves out some terms, rules, leaves or columns."""
    text = _form_text(fitted)
    return text.parts > text.room


def heading(fitted: Fitted) -> list[str]:
    """The summary's first lines."""
    fitted = as_shown(fitted)
    record, text = fitted.record, _form_text(fitted)
    return [
        "Scorecard from " * (fitted.output.points is not None and not is_checklist(fitted))
        + f"{record.learner}: {text.size}"
        + f", fitted on {counted(record.rows, 'row')}" * bool(record.rows),
        f"Predicts the {scale_name(fitted)} as {text.formula}",
        *_scale_lines(fitted.output),
        *_own_parameter_lines(fitted.output),
        *_own_error_lines(fitted.output),
        *_hazard_lines(fitted),
        *_quality_lines(fitted),
        *risk_caveats(record),
        *("Before the edits: " * bool(record.edits) + note for note in record.notes),
        *caveats(fitted),
    ]


def edit_lines(record: Record, skipped: int = 0) -> list[str]:
    """Edits that share a note have it once, after the last of them."""
    lines, numbered = [], list(enumerate(record.edits, 1))[skipped:]
    for note, run in itertools.groupby(numbered, lambda one: one[1].note):
        numbers, changes = zip(*run, strict=True)
        lines += [f"{number}. {one.words}" for number, one in zip(numbers, changes, strict=True)]
        span = f"{numbers[0]}" + f" to {numbers[-1]}" * (len(numbers) > 1)
        lines += [f"   Note on {span}: {note}"] * bool(note)
    return lines


def _scale_lines(output: Output) -> list[str]:
    if output.loss.quantiles:
        return ["A row's totals are then sorted, so that its quantiles never cross"]
    if (scale := output.points) is None:
        return [] if output.threshold == 0.5 else [f"Threshold: {decision_text(output)}"]
    pdo, even = abs(scale.factor) * math.log(2), rounded(scale.offset, digits=7)
    if output.hazard:
        change = "doubles" if output.sign > 0 else "halves"
        return [f"The hazard ratio is 1 at {even} points, and {change} with every {rounded(pdo)}"]
    return [
        f"The odds of {side_text(output, output.sign)} are even at {even} points, "
        f"and double with every {rounded(pdo)}",
        *([f"Cut-off: {decision_text(output)}"] if output.grades is None else []),
    ]


def _own_parameter_lines(output: Output) -> list[str]:
    if output.grades is not None:
        lines = loss_parameters(output).itertuples()
        cuts = ", ".join(f"{one.parameter} at {one.value:.7g}" for one in lines)
        rule = "The log-odds of being above a cut are the score less that cut"
        return [f"Cuts: {cuts}", f"  {'The odds are even at a cut' if output.points else rule}"]
    if not output.loss.is_estimated:
        return []
    if not (excess := output.loss.dispersion):
        return ["Dispersion 0: the counts vary no more than Poisson's, as far as the rows show"]
    text = rounded(excess)
    return [f"Dispersion {text} (theta {rounded(1 / excess)}): variance = mean + {text} * mean^2"]


def _own_error_lines(output: Output) -> list[str]:
    if not output.loss.errors:
        return []
    return [f"  Standard errors: {', '.join(map(rounded, loss_parameters(output)['spread']))}"]


def _hazard_lines(fitted: Fitted) -> list[str]:
    if (hazard := fitted.output.hazard) is None:
        return []
    at, reach = fitted.schema.strata, "No baseline hazard is kept: too few events"
    if hazard.curves:
        unit = " days" * hazard.in_days
        reach = (
            f"Survival is known up to {fitted.output.target or 'time'} = {hazard.end:.10g}{unit}"
        )
        reach += f", for those who last until {hazard.start:.10g}" * (hazard.start > 0)
    beside = "" if at is None else f" with the same {fitted.schema.names[at]}"
    lines = [f"Hazard ratios are against a row of the average training score{beside}", reach]
    leaf = "A leaf has its hazard ratio (HR), and the median time of its own Kaplan-Meier curve"
    return lines + [leaf] * bool(hazard.curves and survival_tree(fitted))


def _quality_lines(fitted: Fitted) -> list[str]:
    """A distilled model's validation loss is against its teacher, and would read as accuracy."""
    record = fitted.record
    if record.fidelity is not None:
        return _fidelity(fitted, record.fidelity)
    return [] if record.validation is None else _validation(record.validation)


def _fidelity(fitted: Fitted, found: Fidelity) -> list[str]:
    when = ", before the edits" * bool(fitted.record.edits)
    lines = [f"Distilled from {found.teacher}. On {counted(found.rows, 'held-out row')}{when}:"]
    if found.agreement is not None and found.constant_agreement is not None:
        own, constant = percent(found.agreement), percent(found.constant_agreement)
        lines.append(f"  {own} get the teacher's label, against {constant} for a constant")
    if found.r_squared is None:
        kept = "the teacher does not vary"
    elif found.agreement is None:
        kept = f"R² against the teacher is {rounded(found.r_squared, digits=3)}"
    else:
        kept = f"{percent(max(found.r_squared, 0))} of its variation in probability is kept"
    rate = " per unit of exposure" * (fitted.schema.exposure is not None)
    lines.append(
        f"  {kept}, and the mean difference is {rounded(found.difference, digits=3)}{rate}"
    )
    is_recounted = isinstance(fitted.form, Rules) and not fitted.form.is_trained_tally
    caveat = "Counts and events are of the teacher's predictions, not of true targets."
    return lines + [caveat] * (not is_recounted)


def _validation(validation: Validation) -> list[str]:
    caveat = _OUT_OF_BAG if validation.source == "out-of-bag" else _GUIDED
    source = validation.source + ", before the edits" * validation.is_outdated
    return [
        f"Validation {validation.metric} ({source}): {rounded(validation.loss)}, "
        f"against {rounded(validation.constant_loss)} for a constant",
        f"  {caveat} It is not a test score.",
    ]


def _form_text(fitted: Fitted) -> _FormText:
    offset = [offset_text(fitted.schema, one) for one in fitted.form.offsets]
    match form := fitted.form:
        case Additive():
            return _of_terms(fitted, form, offset)
        case Rules():
            return _of_rules(fitted, form)
        case Trees():
            return (_of_one_tree if form.is_single else _of_ensemble)(fitted, form, offset)
    assert_never(form)


def _of_terms(fitted: Fitted, form: Additive, offset: list[str]) -> _FormText:
    terms, sizes = list(form.learned_terms.values()), term_importances(form)
    start = [_intercept_text(fitted, form, sizes), *offset]
    if not terms:
        return _FormText(
            "a constant", " + ".join(start), 0, 0, lambda _: ["No column has an effect."]
        )
    if is_itemised(fitted):
        ranked = [terms[at] for at in np.argsort(-sizes, kind="stable")]
        if is_checklist(fitted):  # whose rules keep the order of their numbers, and start from zero
            ranked, start = terms, start * bool(form.intercept.any())
        size = counted(sum(map(count_items, terms)), "item")
        formula = " + ".join([*start, "the sum of its items"])
        return _FormText(size, formula, 0, 0, lambda _: item_lines(fitted, ranked))
    is_plain, is_card = all(map(is_plain_table, terms)), fitted.output.points is not None

    def body(most: int | None) -> list[str]:
        shown = [terms[at] for at in np.argsort(-sizes, kind="stable")[:most]]
        if is_plain:
            lines = table_lines(fitted, shown, is_brief=most is not None)
        else:
            lines = term_lines(fitted, form, shown, is_brief=most is not None)
        if is_card and most is None:  # the card itself
            lines += [line for term in shown for line in ["", *term_text(fitted, term).split("\n")]]
        is_ranked = not np.isnan(sizes).any()
        return lines + _rest(len(terms), most, "smaller term" if is_ranked else "more term")

    formula = " + ".join([*start, "one effect from each term"])
    if is_card:
        formula = f"{start[0]} base points + the points of each term"
    room = _MAIN_TERMS if is_plain else _MAIN_LINES
    return _FormText(census(terms), formula, len(terms), room, body)


def _intercept_text(fitted: Fitted, form: Additive, sizes: Floats) -> str:
    """With more digits where the effects are small beside it, as for a latitude."""
    size, largest = float(np.nan_to_num(sizes).max(initial=0)), float(np.abs(form.intercept).max())
    more = int(math.log10(largest) - math.log10(size)) if 0 < size < largest else 0
    texts = [rounded(one, digits=min(4 + more, 17)) for one in form.intercept]
    texts = list(map(exact, form.intercept)) if is_itemised(fitted) else texts
    if (labels := fitted.output.labels) is None:
        return texts[0]
    own = zip(texts, labels.tolist(), strict=True)
    return f"its intercept ({', '.join(f'{text} for {quoted(label)}' for text, label in own)})"


def _of_rules(fitted: Fitted, form: Rules) -> _FormText:
    count = len(form.conjunctions)
    size = f"{counted(count, 'rule')} and a default"
    fallback = f"that of the rule with most {form.conflict}, the first as listed"
    formula = _CHOSEN_RULE.get(form.conflict, fallback)
    return _FormText(size, formula, count, _MAIN_LINES, partial(_rules_body, fitted, form))


def _rules_body(fitted: Fitted, form: Rules, most: int | None) -> list[str]:
    caveat = ", which flatter rules that were chosen on them" * form.is_trained_tally
    body = rules_text(fitted, form, most)
    body.append(f"Counts and intervals are of {source_text(form)}{caveat}.")
    body += legend(fitted.schema, (one for rule in form.conjunctions for one in rule.conditions))
    if not (form.conjunctions or fitted.record.edits):
        body.append("No rule has enough evidence. For a rare class, try class_weight='balanced'.")
    return body


def _of_one_tree(fitted: Fitted, form: Trees, offset: list[str]) -> _FormText:
    def body(most: int | None) -> list[str]:
        branches = outline(fitted, form, most)
        tested = (one.condition for one in branches if one.condition is not None)
        return outline_text(branches) + legend(fitted.schema, tested)

    leaves = form.trees[0].n_leaves
    formula = "the log of " * fitted.output.link.multiplies + "the value of one leaf"
    if fitted.schema.exposure is not None:
        formula = "the log of one leaf's rate"
    formula = " + ".join([*offset, formula])
    return _FormText(counted(leaves, "leaf", "leaves"), formula, leaves, _MAIN_LINES, body)


def _of_ensemble(fitted: Fitted, form: Trees, offset: list[str]) -> _FormText:
    def body(most: int | None) -> list[str]:
        ranked = importances(fitted, None, "feature").to_numpy()
        cells = [(clipped(name, 40), rounded(size)) for name, size in ranked[:most]]
        lines = aligned([("column", "importance"), *cells], [False, True])
        return lines + _rest(len(ranked), most, "smaller column")

    leaves = counted(sum(tree.n_leaves for tree in form.trees), "leaf", "leaves")
    size = f"{counted(len(form.trees), 'tree')} with {leaves}"
    intercept = rounded(form.intercept[0]) if len(form.intercept) == 1 else "its intercept"
    addends = [intercept, *offset, "one leaf from each tree"]
    if form.combine is Combine.MEAN:
        addends = [*offset, "the mean of one leaf from each tree"]
    return _FormText(size, " + ".join(addends), len(form.learned), _MAIN_TERMS, body)


def _rest(count: int, most: int | None, noun: str) -> list[str]:
    return [f"and {counted(count - most, noun)}"] if most and count > most else []
