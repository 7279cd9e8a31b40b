"""Estimates a model's effects again on given rows, around what people have decided."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast, get_args

import numpy as np

from pellucid.algorithms.evidence import observations
from pellucid.algorithms.finishing.privacy import withheld
from pellucid.algorithms.finishing.totals import with_totals
from pellucid.algorithms.refit.changes import Restrictions
from pellucid.algorithms.refit.fit import Refit, refit_terms
from pellucid.data import values
from pellucid.data.encoding import column_positions
from pellucid.data.frames import as_frame, is_dask
from pellucid.data.options import is_list
from pellucid.data.schema import Kind, Level, Schema, level_text
from pellucid.data.training import Hints, Training, fingerprint, without_columns
from pellucid.editing.bins import bin_examples, common_axis, parent_bins
from pellucid.editing.calibration import (
    balanced,
    check_targets,
    loss_on,
    noise_on,
    with_known_dispersion,
)
from pellucid.editing.edits import AddRule, ChangeRule, EffectEdit, MergeBins, from_json
from pellucid.editing.history import recorded, without_dropped_columns
from pellucid.editing.levels import with_own_bins
from pellucid.editing.monotone import check_constraints, declared_directions, free_steps
from pellucid.editing.rescoring import as_scores
from pellucid.editing.term_edits import axis_of, named_terms
from pellucid.editing.written import place_in
from pellucid.evaluation.stability import with_histograms
from pellucid.forms.additive import Additive
from pellucid.forms.axes import LevelGroups
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import REFIT, Fitted, additive_form, special_values
from pellucid.forms.terms import Evidence, Learned
from pellucid.runtime.arrays import Array, Integers
from pellucid.runtime.errors import DataError, ParameterError, listing, noting, warn
from pellucid.runtime.parts import Parts
from pellucid.scoring import counted_columns, given_rows, input_schema
from pellucid.wording.caveats import fewest_rows
from pellucid.wording.names import find_term, term_name

_Rows = tuple[Any, Any, Any, Any]  # X, y, their weights and their groups
_Range = tuple[set[int], list[Condition]]  # the columns that an edit named, and its conditions


def refitted(fitted: Fitted, rows: _Rows, keep: Any, shrink: Any, note: str) -> Fitted:
    _check(fitted, rows, shrink)
    names = list(keep) if is_list(keep) else [] if keep is None else [keep]
    needed = refit_columns(fitted)
    wider, training, added = _with_new_levels(fitted, rows, needed, _named(fitted, names))
    before, kept = _without_unread(wider, needed), _named(wider, names)
    decisions = _Decisions(before, kept)
    given = {at: decisions.restrictions(one) for at, one in before.form.learned_terms.items()}
    form, loss = _starting_form(before, fitted.schema, given, training), fitted.output.loss
    found = refit_terms(form, training, loss, given, bool(shrink), _is_compact(fitted))
    after = _rescored(before, found, decisions, training)
    after = with_known_dispersion(fitted, after, training.sample) if shrink else after
    check_constraints(wider, after)
    call = {"type": REFIT, "keep": _names(wider, kept), "shrink": bool(shrink)}
    words = _summary(before, found, after, training, shrink) + added
    words += _remarks(before, found, given, kept)
    after = recorded(fitted, after, words, call | {"fingerprint": wider.record.fingerprint}, note)
    return without_dropped_columns(fitted, _described(after, training, found.freedom))


def _check(fitted: Fitted, rows: _Rows, shrink: Any) -> None:
    output = fitted.output
    if not isinstance(fitted.form, Additive):
        raise ParameterError(
            f"Only a sum of terms can be refitted, not a model of {fitted.form.noun}. Fit it again "
            "on these rows."
        )
    if output.custom_loss or not (output.loss.estimates_mean or output.hazard or output.loss.cuts):
        raise ParameterError(
            "refit needs a built-in loss of a mean or a hazard, unlike "
            f"{output.custom_loss or output.loss.name}. Fit the model again on these rows."
        )
    if rows[1] is None or not isinstance(shrink, bool | np.bool_):
        raise ParameterError("refit needs the rows' y, and True or False for shrink.")
    if output.loss.is_timed and rows[3] is not None and not shrink:
        raise ParameterError(
            "A plain Cox model has no errors for groups. Leave shrink on or, if each group is one "
            "person's periods with at most one event, leave groups out: they are then not needed."
        )
    if is_dask(rows[0]):
        raise ParameterError("refit needs rows in memory. Give X.compute(), or a sample of it.")


def refit_columns(fitted: Fitted) -> set[int]:
    """Those that it reads. A term that is flat now may get an effect, if it has bins or a slope."""
    terms = fitted.form.learned_terms.values()
    divided = (t for t in terms if t.rule or t.bases or any(a.n_regular > 1 for a in t.axes))
    return fitted.form.used_columns.union(*(term.features for term in divided))


def _without_unread(fitted: Fitted, needed: set[int]) -> Fitted:
    """A term of one bin has no effect to estimate, and without its column no counts to renew."""
    form = additive_form(fitted, "terms")
    unread = [one for one in form.learned_terms.values() if not needed.issuperset(one.features)]
    level = sum(one.scores.reshape(-1, len(form.intercept))[0] for one in unread)
    terms = tuple(term for term in form.terms if term not in unread)
    return replace(fitted, form=Additive(form.intercept + level, terms))


def _named(fitted: Fitted, names: list[Any]) -> list[Learned]:
    return [term for name in names for term in named_terms(fitted, name)]


def _with_new_levels(
    fitted: Fitted, rows: _Rows, needed: set[int], kept: list[Learned]
) -> tuple[Fitted, Training, str]:
    """Also the rows for that model, and words for the record.

    In the bin of unseen levels, a new level would pass its effect on to every later slip of typing.
    """
    with noting() as notes:
        training, is_read = _training(fitted, rows, needed)
    free = (one for one in fitted.form.learned_terms.values() if one.axes and one not in kept)
    words = ""
    for at in sorted(needed & {at for term in free for at in term.features}):
        if levels := _new_levels(fitted, training, at, rows[0], is_read):
            fitted, name = with_own_bins(fitted, at, levels), fitted.schema.names[at]
            warn(text := f"Added a line for each new level of {name!r}: {listing(levels)}.")
            words += f" {text}"
    if words or notes.found:  # whose warnings were held back, as they may hold no longer
        training, _ = _training(fitted, rows, needed)
    return fitted, training, words


def _new_levels(fitted: Fitted, training: Training, at: int, X: Any, is_read: Array) -> list[Level]:
    """Those with enough rows to be named. A line "other", or a pool of rare ones, keeps its own."""
    feature = training.schema.features[at]
    is_ordered = feature.kind is not Kind.CATEGORICAL or at in declared_directions(fitted)
    if is_ordered or feature.unnamed or _is_compact(fitted):
        return []
    if not (is_new := training.sample.columns[at] == feature.unseen_code).any():
        return []
    frame = as_frame(X)
    column = frame.column(column_positions(input_schema(fitted), frame)[at])
    codes, levels = values.levels(column[is_read][is_new], feature.name)
    rows = np.bincount(codes, observations(training)[is_new])
    common = np.flatnonzero(rows >= training.min_rows)
    named = {level_text(levels[code]): levels[code] for code in common}
    return [named[text] for text in sorted(named)]


def _training(fitted: Fitted, rows: _Rows, needed: set[int]) -> tuple[Training, Array]:
    """And which of the rows have a weight, and so are in it."""
    X, *rest = rows
    given, is_read = given_rows(fitted, counted_columns(fitted, X, needed), *rest)
    check_targets(fitted.output, given.sample.y, REFIT)
    if observations(given).sum() < (least := fewest_rows(fitted.record)):
        raise DataError(f"A refit needs at least {least} rows, as a model may tell of no fewer.")
    special = (special_values(fitted.form, at) for at in range(len(fitted.schema.features)))
    hints = tuple(Hints(special=one) for one in special)
    return replace(given, hints=hints, min_rows=least), is_read


class _Decisions:
    """What the record says must stay. An edit's marks cannot, as merging leaves them too."""

    def __init__(self, fitted: Fitted, kept: list[Learned]) -> None:
        self._fitted, self._kept = fitted, kept
        self._set = list(self._ranges(get_args(EffectEdit)))
        self._merged = list(self._ranges([MergeBins]))
        self._directions = declared_directions(fitted)

    def _calls(self, kinds: Sequence[type]) -> list[dict[str, Any]]:
        names = [kind.__name__ for kind in kinds]
        return [
            dict(one.call) for one in self._fitted.record.edits if one.call.get("type") in names
        ]

    def _ranges(self, kinds: Sequence[type]) -> Iterator[_Range]:
        for call in self._calls(kinds):
            place = cast(EffectEdit, from_json(call)).where
            try:
                names, conditions = place_in(self._fitted, place)
                term = find_term(self._fitted, place if isinstance(place, str) else names)
            except ParameterError:  # its term has left the model since
                continue
            if term.rule is None:
                yield set(term.features), conditions

    def _cells(self, term: Learned, conditions: list[Condition]) -> Array:
        """Those of which any part meets the conditions."""
        cells = np.ones(term.scores.shape[:-1], bool)
        for condition in conditions if term.axes else ():
            side = term.features.index(condition.feature)
            axis, feature = term.axes[side], self._fitted.schema.features[condition.feature]
            finer = common_axis(axis, axis_of(condition, feature))
            meets = condition.holds(feature, bin_examples(finer))
            cells.swapaxes(0, side)[np.bincount(parent_bins(axis, finer), meets) == 0] = False
        return cells

    def edited(self, term: Learned) -> Array:
        """The bins whose effects a person chose."""
        cells = np.zeros(term.scores.shape[:-1], bool)
        if term.rule and term.evidence is None:
            cells[1] = bool(self._calls([AddRule, ChangeRule]))
        elif term.rule and term.evidence and term.evidence.edited is not None:
            cells |= term.evidence.edited
        for columns, conditions in self._set if term.axes else ():
            cells |= columns == set(term.features) and self._cells(term, conditions)
        return cells

    def restrictions(self, term: Learned) -> Restrictions:
        """A pair or rule stays wherever it could undo an edit of one of its columns."""
        held = self.edited(term) | (term in self._kept)
        for columns, conditions in self._set:
            held |= columns.issubset(term.features) and self._cells(term, conditions)
        if term.rule or len(term.bases) == 2:  # which moves as a whole
            held |= held.any()
        return self._monotone(term, Restrictions(held, self._hosts(term)))

    def _monotone(self, term: Learned, given: Restrictions) -> Restrictions:
        """On the link's scale, along which a scorecard's points may run backward."""
        output = self._fitted.output
        sign, unit = output.sign, abs(output.points.factor) if output.points else 1.0
        for at in self._directions.keys() & term.features:
            if (found := free_steps(self._fitted, term, at, self._directions[at])) is None:
                return replace(given, held=given.held | True)
            steps = np.vstack([given.steps, found[0][::sign, ::sign]])
            room = np.append(given.room, found[1][::sign] / unit)
            given = replace(given, direction=sign * self._directions[at], steps=steps, room=room)
        return given

    def _hosts(self, term: Learned) -> Integers:
        """A gap that was merged with a range kept its bin. So did a compact model's, in an item."""
        host = np.arange(term.scores[..., 0].size)
        if len(term.axes) != 1:
            return host
        if _is_compact(self._fitted):
            _, first, which = np.unique(
                term.scores + 0.0, axis=0, return_index=True, return_inverse=True
            )
            return first[which.ravel()]
        for columns, conditions in self._merged:
            if columns == set(term.features) and conditions:
                cells = np.isin(host, host[self._cells(term, conditions)])
                host[cells] = host[cells].min(initial=len(host))
        return host


def _is_compact(fitted: Fitted) -> bool:
    return "max_items" in fitted.record.parameters and fitted.output.points is None


def _on_link_scale(fitted: Fitted) -> Additive:
    form = additive_form(fitted, "terms")
    if (points := fitted.output.points) is None:
        return form
    return replace(form.scaled(1 / points.factor), intercept=fitted.output.linear(form.intercept))


def _starting_form(
    fitted: Fitted, old: Schema, given: dict[int, Restrictions], training: Training
) -> Additive:
    """A new level starts at the others' mean. A typed table's zero may be far from them all."""
    form, sample = _on_link_scale(fitted), training.sample
    for place, term in form.tables.items():
        at, axis = term.features[0], term.axes[0]
        known = len(old.features[at].levels)
        if len(term.axes) > 1 or not isinstance(axis, LevelGroups):
            continue
        new = [one for one in axis.group_of_level[known:] if not given[place].held[one]]
        if new and (weight := sample.weight * (sample.columns[at] < known)).any():
            scores = np.array(term.scores)
            scores[new] = np.average(term.contribution(sample.columns), axis=0, weights=weight)
            form = form.with_terms({place: term.with_scores(scores)})
    return form


def _rescored(before: Fitted, found: Refit, decisions: _Decisions, training: Training) -> Fitted:
    """In the model's own unit. What was held has no standard error."""
    points, terms = before.output.points, dict[int, Learned]()
    for at, term in found.form.learned_terms.items():
        if points is not None:
            term = term.scaled(points.factor)
            term = term.with_scores(as_scores(before, term.scores))
        seen = cast(Evidence, term.evidence)
        edited, held = decisions.edited(before.form.learned_terms[at]), found.held[at]
        spread = None if seen.spread is None else np.where(held[..., None], np.nan, seen.spread)
        terms[at] = replace(
            term, evidence=replace(seen, spread=spread, edited=edited if edited.any() else None)
        )
    form = found.form.with_terms(terms)
    before = replace(before, output=replace(before.output, loss=found.loss))
    if points is None and before.output.hazard is None:
        return replace(before, form=form)
    form = replace(form, intercept=before.form.baseline)
    return balanced(replace(before, form=form), training)[0]


def _described(fitted: Fitted, training: Training, freedom: float) -> Fitted:
    """These are now its training rows. The old ones' validation and teacher no longer apply."""
    sample, least = training.sample, training.min_rows
    mark = without_columns(fingerprint(sample), input_schema(fitted).unused)
    record = replace(fitted.record, rows=len(sample.y), fingerprint=mark, totals=None)
    form = withheld(additive_form(fitted, "terms"), least, sample.columns)
    fitted = replace(fitted, form=form, record=replace(record, validation=None, fidelity=None))
    if fitted.output.points is not None and not training.sample.follow_up:
        fitted = with_totals(fitted, training)
    fitted = replace(fitted, noise=noise_on(fitted, training, freedom))
    return with_histograms(fitted, Parts(training), least)


def _names(fitted: Fitted, terms: list[Learned]) -> list[str]:
    return list(dict.fromkeys(term_name(fitted.schema, term) for term in terms))


def _summary(before: Fitted, found: Refit, after: Fitted, training: Training, shrink: bool) -> str:
    rows = found.sample
    loss = after.output.loss.among(rows.follow_up, rows.weight)
    with np.errstate(all="ignore"):
        old, new = (loss_on(one, rows, loss) for one in (before, after))
    far = len(training.sample.y) - len(rows.y)
    how = "with each change shrunk by its evidence" if shrink else "as a plain GLM"
    words = f"Refitted on {len(training.sample.y):,} rows, {how}."
    words += f" Their {loss.metric} went from {old:.4g} to {new:.4g}."
    return words + f" Rows far outside a curve's range had no say: {far:,}." * bool(far)


def _has_few_rows(fitted: Fitted, term: Learned, among: Array) -> bool:
    assert term.evidence is not None and term.evidence.rows is not None
    rows = term.evidence.rows[among]
    return bool(((rows > 0) & (rows < fewest_rows(fitted.record))).any())


def _remarks(
    before: Fitted, found: Refit, given: dict[int, Restrictions], kept: list[Learned]
) -> str:
    """Of all that was not simply estimated. What the user may not expect is also a warning."""
    terms = before.form.learned_terms
    decided = [at for at, one in given.items() if one.held.any() and terms[at] not in kept]
    thin = [
        at
        for at, term in found.form.learned_terms.items()
        if len(term.axes) < 2 and _has_few_rows(before, term, found.held[at] & ~given[at].held)
    ]
    expected = {
        "Kept {}.": [at for at in terms if terms[at] in kept],
        "Edits or constraints held all or part of {}.": decided,
        "These rows gave no reason to change {}.": found.unmoved,
        "Some bins of {} had too few rows to move.": thin,
    }
    troubles = {
        "These rows cannot tell apart the effects of {}, which share the change and have no "
        "standard errors.": found.aliased,
        "Some bins of {} have no events, or nothing else, so a weak prior keeps their effects "
        "finite.": found.separated,
    }
    remarks, warnings = (
        [
            text.format(listing(_names(before, [terms[at] for at in own])))
            for text, own in one.items()
            if own
        ]
        for one in (expected, troubles)
    )
    warnings += ["The refit stopped before it had converged."] * (not found.converged)
    for text in warnings:
        warn(text)
    return "".join(f" {text}" for text in remarks + warnings)
