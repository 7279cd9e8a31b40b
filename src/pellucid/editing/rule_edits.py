"""The edits of a model that is read line by line: a list or set of rules, or a single tree.

A rule or node goes by the number that it was printed with, wherever earlier edits have put it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

import numpy as np

from pellucid.editing.edits import AddRule, ChangeRule, DropRule, MoveRule, RuleEdit
from pellucid.editing.written import Rule, conjunction_in
from pellucid.forms.condition import Conjunction
from pellucid.forms.fitted import Fitted, survival_tree
from pellucid.forms.hazard import BaselineHazard, HazardCurve
from pellucid.forms.paths import node_conditions
from pellucid.forms.rules import Conflict, Rules, Tally
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Trees
from pellucid.runtime.arrays import Floats
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.limits import MAX_RULES
from pellucid.wording.conditions import quoted, rule_text
from pellucid.wording.names import find_class

_NO_ORDER = "These rules vote, so their order does not matter."


def edit_rules(
    fitted: Fitted, form: Rules, printed: Sequence[Conjunction], edit: RuleEdit
) -> tuple[Fitted, str]:
    if isinstance(edit, AddRule | ChangeRule) and (edit.effect, edit.toward) != (None, None):
        raise ParameterError("These rules have a class and a probability, and no effect.")
    match edit:
        case AddRule():
            new, words = _added(fitted, form, printed, edit)
        case ChangeRule():
            new, words = _changed(fitted, form, _place(edit.number, printed, form), edit)
        case DropRule():
            new, words = _dropped(form, _place(edit.number, printed, form, "dropped"))
        case MoveRule():
            new, words = _moved(form, printed, edit)
        case _:
            assert_never(edit)
    if form.conflict not in (Conflict.FIRST, Conflict.VOTE) and not isinstance(edit, DropRule):
        # The order no longer follows from the policy. It is what scored all along.
        new = replace(new, conflict=Conflict.FIRST, outdated=np.ones(len(new.values), bool))
        words += " The set is now a list, in the same order."
    return replace(fitted, form=new), words


def rule_position(number: int, printed: Sequence[object], now: Sequence[object]) -> int:
    if not 1 <= number <= len(printed):
        known = f"They are numbered from 1 to {len(printed)}." if printed else "It has none."
        raise ParameterError(f"The model has no rule {number}. {known}")
    for at, rule in enumerate(now):
        if rule is printed[number - 1]:
            return at
    raise ParameterError(
        f"An earlier edit dropped or rewrote rule {number}. Make this edit in a call of its own."
    )


def new_rule(fitted: Fitted, written: Rule, replacing: Conjunction | None = None) -> Conjunction:
    """Its conditions, which no other rule of the model may have."""
    rule = conjunction_in(fitted, written)
    for other in fitted.form.conjunctions:
        if other is not replacing and set(other.conditions) == set(rule.conditions):
            raise ParameterError(
                f"A rule already tests {conjunction_text(rule)}. Use ChangeRule or MoveRule."
            )
    return rule


def conjunction_text(rule: Conjunction) -> str:
    return rule_text(rule.schema, rule.conditions)


def _place(number: int, printed: Sequence[Conjunction], form: Rules, refused: str = "") -> int:
    at = rule_position(number, [*printed, None], [*form.conjunctions, None])
    if refused and at == len(form.conjunctions):
        raise ParameterError(f"The default cannot be {refused}. ChangeRule sets its prediction.")
    return at


def _name(form: Rules, at: int) -> str:
    is_default = at == len(form.conjunctions)
    return "the default" if is_default else f"the rule {conjunction_text(form.conjunctions[at])}"


def _added(
    fitted: Fitted, form: Rules, printed: Sequence[Conjunction], edit: AddRule
) -> tuple[Rules, str]:
    """In a vote it gets the most that a rule can have, and so comes first."""
    if len(form.conjunctions) >= MAX_RULES:
        raise ParameterError(f"A model is limited to {MAX_RULES:,} rules.")
    if form.votes is not None and edit.before is not None:
        raise ParameterError(_NO_ORDER)
    if edit.rule.then is None and (edit.probability is None or len(form.baseline) > 1):
        raise ParameterError("A new rule needs its class, as in Rule(..., then=<label>).")
    rule = new_rule(fitted, edit.rule)
    at = 0 if form.votes is not None else len(form.conjunctions)
    at = at if edit.before is None else _place(edit.before, printed, form)
    value, what = _value(fitted, form, form.baseline, edit)
    rows, counts = form.tally.rows, form.tally.counts
    new = replace(
        form,
        conjunctions=(*form.conjunctions[:at], rule, *form.conjunctions[at:]),
        values=np.insert(form.values, at, value, 0),
        votes=None if form.votes is None else np.insert(form.votes, at, 1.0),
        tally=Tally(np.insert(rows, at, 0, 0), np.insert(counts, at, 0, 0), form.tally.totals),
        influence=np.insert(form.influence, at, 0.0),
        outdated=np.insert(form.is_outdated, at, True),
    )
    place = f"before {_name(form, at)}" if form.votes is None else "with a vote of 1"
    return _outdated(new, at, None), f"Added the rule {conjunction_text(rule)}{what}, {place}."


def _changed(fitted: Fitted, form: Rules, at: int, edit: ChangeRule) -> tuple[Rules, str]:
    words, rules = f"Changed {_name(form, at)}", list(form.conjunctions)
    value, what = _value(fitted, form, form.values[at], edit)
    if edit.rule is not None and edit.rule.conditions:
        if at == len(rules):
            raise ParameterError("The default has no conditions. Use AddRule.")
        rules[at] = new_rule(fitted, edit.rule, rules[at])
        words += f" to {conjunction_text(rules[at])}"
        outdated = form.is_outdated | (np.arange(len(form.values)) == at)
        form = _outdated(replace(form, conjunctions=tuple(rules), outdated=outdated), at, None)
    elif not what:
        raise ParameterError("ChangeRule needs conditions, a class or a probability.")
    values = np.array(form.values)
    values[at] = value
    return replace(form, values=values), f"{words}{what}."


def _dropped(form: Rules, at: int) -> tuple[Rules, str]:
    order = [line for line in range(len(form.values)) if line != at]
    return _outdated(_taken(form, order), at, None), f"Dropped {_name(form, at)}."


def _moved(form: Rules, printed: Sequence[Conjunction], edit: MoveRule) -> tuple[Rules, str]:
    if form.votes is not None:
        raise ParameterError(_NO_ORDER)
    at, before = _place(edit.number, printed, form, "moved"), _place(edit.before, printed, form)
    to = before - (before > at)
    if to == at:
        raise ParameterError(f"Rule {edit.number} is already there.")
    order = list(range(len(form.values)))
    order.insert(to, order.pop(at))
    new = _outdated(_taken(form, order), min(at, to), max(at, to) + 1)
    return new, f"Moved {_name(form, at)} before {_name(form, before)}."


def _value(
    fitted: Fitted, form: Rules, value: Floats, edit: AddRule | ChangeRule
) -> tuple[Floats, str]:
    """A rule's probabilities. The other classes share the rest as they share all rows."""
    then, classes = None if edit.rule is None else edit.rule.then, fitted.output.classes
    if then is None and edit.probability is None:
        return value, ""
    if not 0 <= (chance := 1.0 if edit.probability is None else edit.probability) <= 1:
        raise ParameterError(f"probability must be from 0 to 1, not {chance!r}.")
    printed = 1 if len(value) == 1 else int(value.argmax())
    at = printed if then is None else find_class(fitted, then)
    if len(value) == 1:
        value = np.array([chance if at else 1 - chance])
    else:
        others = np.where(np.arange(len(value)) == at, 0.0, np.maximum(form.baseline, 1e-12))
        value = (1 - chance) * others / others.sum()
        value[at] = chance
    assert classes is not None
    return value, f", giving {quoted(classes.tolist()[at])} a probability of {chance:g}"


def _taken(form: Rules, order: list[int]) -> Rules:
    return replace(
        form,
        conjunctions=tuple(form.conjunctions[at] for at in order[:-1]),
        values=form.values[order],
        votes=None if form.votes is None else form.votes[order],
        tally=Tally(form.tally.rows[order], form.tally.counts[order], form.tally.totals),
        influence=form.influence[order],
        outdated=form.is_outdated[order],
    )


def _outdated(form: Rules, start: int, stop: int | None) -> Rules:
    """In a list these lines may now get other rows. In a set, only the default counts others."""
    outdated = np.array(form.is_outdated)
    outdated[slice(start, stop) if form.conflict is Conflict.FIRST else -1] = True
    return replace(form, outdated=outdated)


def collapse_node(fitted: Fitted, form: Trees, printed: Trees, number: int) -> tuple[Fitted, str]:
    [tree] = form.trees
    node = _same_node(printed.trees[0], tree, number)
    pruned = tree.pruned(np.arange(len(tree.left)) != node)
    if (hazard := fitted.output.hazard) and survival_tree(fitted):
        hazard = _collapsed_hazard(hazard, form, node)
        fitted = replace(fitted, output=replace(fitted.output, hazard=hazard))
    form = replace(form, trees=(pruned,), importance=pruned.importances(len(form.readings)))
    where = rule_text(fitted.schema, node_conditions(form.readings, tree, node))
    leaves = tree.n_leaves - pruned.n_leaves + 1
    return replace(fitted, form=form), f"Collapsed {leaves} leaves into one for {where}."


def _same_node(printed: Tree, tree: Tree, number: int) -> int:
    """Pruning renumbers the nodes, but the way to each stays."""
    if not 0 <= number < len(printed.left):
        raise ParameterError(f"The tree has nodes 0 to {len(printed.left) - 1}, and no {number}.")
    turns, above, node = [], number, 0
    while above:
        turns.append(above - printed.left[printed.parent[above]])
        above = printed.parent[above]
    while turns and tree.left[node]:
        node = int(tree.left[node] + turns.pop())
    if not tree.left[node]:
        raise ParameterError(f"Node {number} is a leaf, or within one, so it has no split to undo.")
    return node


def _collapsed_hazard(hazard: BaselineHazard, form: Trees, node: int) -> BaselineHazard:
    """The new leaf's survival is the mean of the old ones'. Later nodes get lower numbers."""
    [tree] = form.trees
    is_node = np.arange(len(tree.left)) == node
    is_within = tree.along_paths(is_node, np.logical_or)
    ratios = np.exp(form.intercept + tree.value)
    numbers = ((is_node | ~is_within).cumsum() - 1).tolist()
    if not (old := [one for one in hazard.curves if is_within[one.stratum]]):
        return hazard
    times = np.unique(np.concatenate([one.times for one in old]))
    leaves = [one.stratum for one in old]
    lasting = np.exp(-ratios[leaves] * hazard.at(times, len(ratios))[leaves]).clip(1e-300)
    mean = np.average(lasting, axis=0, weights=tree.weight[leaves])
    curves = [HazardCurve.rounded(node, times, np.abs(np.log(mean)) / ratios[node])]
    curves += [
        replace(one, stratum=numbers[one.stratum])
        for one in hazard.curves
        if not is_within[one.stratum]
    ]
    return replace(hazard, curves=tuple(curves))
