"""Names for a model's terms, classes and scale, and the way back from a name."""

import itertools
from collections import Counter
from dataclasses import replace
from typing import assert_never

from pellucid.data.schema import Level, Schema, level_text
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, additive_form, cached_per_model, survival_tree
from pellucid.forms.output import Output
from pellucid.forms.paths import node_conditions
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned, Offset, Term
from pellucid.forms.trees import Trees
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array
from pellucid.runtime.errors import ParameterError, listing, suggestion
from pellucid.wording.conditions import (
    clause_text,
    condition_text,
    quoted,
    rule_text,
    worded_schema,
)


def term_name(schema: Schema, term: Term) -> str:
    if term.rule:
        return rule_text(schema, term.rule.conditions)
    return " & ".join(schema.features[feature].name for feature in term.features)


def table_noun(term: Learned) -> str:
    """By its number of axes."""
    return ("shape", "pair", "triple")[len(term.axes) - 1]


def offset_text(schema: Schema, offset: Offset) -> str:
    """What it adds to a score."""
    name = schema.names[offset.feature]
    return f"log({name})" if offset.is_log else name


def term_names(fitted: Fitted) -> list[str]:
    """The names of an explanation's parts."""
    return _term_names(fitted).copy()


@cached_per_model
def _term_names(fitted: Fitted) -> list[str]:
    schema = worded_schema(fitted)
    match form := fitted.form:
        case Additive():
            return [term_name(schema, term) for term in form.terms]
        case Rules():
            return [*(rule_text(schema, one.conditions) for one in form.conjunctions), "(default)"]
        case Trees():
            return schema.names
    assert_never(form)


def find_term(fitted: Fitted, name: object) -> Learned:
    """The learned term with this name. Its columns' names may also be listed, in any order."""
    schema, terms = worded_schema(fitted), additive_form(fitted, "terms").learned_terms.values()
    wanted = tuple(map(str, name)) if isinstance(name, tuple | list) else str(name)
    known = [term_name(schema, term) for term in terms]
    exact = unabridged(schema)
    for term, own in zip(terms, known, strict=True):
        columns = [] if term.rule else [schema.names[at] for at in term.features]
        orders = filter(None, itertools.permutations(columns))
        names = own, term_name(fitted.schema, term), term_name(exact, term)
        if wanted in names or any(wanted in (order, " & ".join(order)) for order in orders):
            return term
    advice = suggestion(name, known) if known else "It has only an intercept."
    raise ParameterError(f"The model has no learned term {name!r}. {advice}")


def unabridged(schema: Schema) -> Schema:
    """One by which conditions on whole numbers are written exactly, and not in short."""
    return Schema(tuple(replace(one, whole=False) for one in schema.features))


def cell_texts(schema: Schema, term: Learned, in_full: bool = False) -> list[str]:
    """The condition of each of a term's cells, in the order of its flattened scores.

    `in_full` lists even a group that has most of many levels, to tell them from unseen ones.
    """
    if term.rule:
        return [f"not ({term_name(schema, term)})", term_name(schema, term)]
    of_levels = clause_text if in_full else condition_text
    sides = [
        [(of_levels if bin.levels else condition_text)(schema, bin) for bin in axis.conditions()]
        for axis in term.axes
    ]
    return [" and ".join(cell) for cell in itertools.product(*sides)]


def distinct_texts(texts: list[str]) -> list[str]:
    """Number any repeats, as when a level is spelled "(missing)"."""
    taken, seen, distinct = set(texts), Counter[str](), []
    for text in texts:
        seen[text] += 1
        free = text
        while seen[text] > 1 and free in taken:
            free, seen[text] = f"{text} #{seen[text]}", seen[text] + 1
        taken.add(free)
        distinct.append(free)
    return distinct


def find_class(fitted: Fitted, label: object) -> int:
    return class_position(fitted.output.classes, label)


def find_output(fitted: Fitted, label: object) -> int:
    """The position of a class, or of one of several quantiles."""
    if not (quantiles := fitted.output.loss.quantiles):
        return find_class(fitted, label)
    if (text := str(label)) not in (texts := list(map(str, quantiles))):
        raise ParameterError(f"The model has no quantile {label!r}. It has {', '.join(texts)}.")
    return texts.index(text)


def class_position(labels: Array | None, label: object) -> int:
    """The position of a class, given as itself or as it is spelled."""
    classes = [] if labels is None else labels.tolist()
    for position, known in enumerate(classes):
        if label in (known, level_text(known)):
            return position
    known_classes = f"The classes are {listing(classes, 10)}." if classes else "It is a regression."
    raise ParameterError(f"The model has no class {label!r}. {known_classes}")


def class_text(output: Output, label: Level) -> str:
    return f"{output.target or 'y'} = {quoted(label)}"


def side_text(output: Output, sign: int = 1) -> str:
    """What one score gives the log-odds of: a class, or the upper grades. With -1, the others."""
    assert output.classes is not None
    if (at := output.upper_grade) is None:
        return class_text(output, output.classes.tolist()[sign > 0])
    grades, target = output.classes.tolist(), output.target or "y"
    if not isinstance(grades[0], str) and grades != sorted(grades):  # `>=` would read as arithmetic
        return f"{target} in {{{', '.join(map(quoted, grades[at:] if sign > 0 else grades[:at]))}}}"
    return f"{target} {'>=' if sign > 0 else '<='} {quoted(grades[at - (sign < 0)])}"


def class_columns(output: Output) -> dict[str, Array]:
    """The columns by which a frame says whom its figures are for, with an entry for each output."""
    if output.labels is not None:
        return {output.label_noun: output.labels}
    if (scored := output.scored_classes) is None:
        return {}
    assert output.classes is not None
    good = {} if output.points is None else {"points_for": output.classes[[int(output.sign > 0)]]}
    return {"class": scored, **good}


def effect_title(fitted: Fitted) -> str:
    return "effect" if fitted.output.points is None else "points"


def event_name(output: Output) -> str:
    return (output.hazard and output.hazard.event) or "the event"


def stratum_text(fitted: Fitted, code: int) -> str:
    """The level with this code, a survival tree's leaf, or nothing if there are no strata."""
    if form := survival_tree(fitted):
        return rule_text(fitted.schema, node_conditions(form.readings, form.trees[0], code))
    if (at := fitted.schema.strata) is None:
        return ""
    return [*map(level_text, fitted.schema.features[at].levels), "(missing)"][code]


def factor_title(output: Output) -> str | None:
    """What the exponential of an effect is called, if it is a factor on the prediction."""
    if not output.link.multiplies or output.points is not None:
        return None
    return "hazard_ratio" if output.hazard else "relativity"


def scale_name(fitted: Fitted, label: Level | None = None) -> str:
    """What a score is, for example `log-odds of churn = "yes"`."""
    output = fitted.output
    if output.hazard and output.points is not None:
        return f"points {'for' if output.sign > 0 else 'against'} {event_name(output)}"
    if output.hazard:
        return f"log hazard ratio for {event_name(output)}"
    if output.points is not None:
        return f"points for {side_text(output, output.sign)}"
    return linked_name(output.link, _predicted(output, label))


def linked_name(link: Link, subject: str) -> str:
    """What a score of this subject is."""
    match link:
        case Link.IDENTITY | Link.SORTED:
            return subject
        case Link.LOG:
            return f"log of {subject}"
        case Link.LOGIT | Link.CUMULATIVE:
            return f"log-odds of {subject}"
        case Link.SHARE:
            return f"probability of {subject}"
        case Link.SOFTMAX:
            return f"score of {subject}"
    assert_never(link)


def _predicted(output: Output, label: Level | None) -> str:
    target, quantile = output.target or "y", output.loss.quantile
    if output.loss.quantiles:
        *rest, last = map(str, output.loss.quantiles)
        which = f"{', '.join(rest)} and {last} quantiles" if label is None else f"{label} quantile"
        return f"{which} of {target}"
    if output.classes is None:
        return target if quantile is None else f"{quantile:g} quantile of {target}"
    if output.grades is not None:
        return side_text(output)
    label = output.positive_class if label is None else label
    return f"each {target} class" if label is None else class_text(output, label)


def decision_text(output: Output) -> str:
    """Where a model of two classes draws the line."""
    if output.points is not None:
        return f"{quoted(output.good)} is predicted from {output.cutoff} points up"
    second = quoted(output.positive_class)
    return f"{second} is predicted above a probability of {output.threshold!r}"
