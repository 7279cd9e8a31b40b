"""Gives a model of the time to an event its baseline hazard, and allows for that in its bands."""

import math
from dataclasses import replace

import numpy as np

from pellucid.algorithms.bins import runs
from pellucid.algorithms.evidence import observations
from pellucid.algorithms.gam.margins import has_many_levels
from pellucid.algorithms.kaplan_meier import KaplanMeier
from pellucid.data.follow_up import FollowUp
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Form
from pellucid.forms.hazard import BaselineHazard, HazardCurve
from pellucid.forms.terms import Learned, Offset, Piecewise
from pellucid.forms.trees import Trees
from pellucid.losses.base import Loss
from pellucid.losses.cox import PartialLikelihood
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.threads import single_threaded

_STEPS = 100  # at least, of the grid of round times
_SHARED = 0.005  # a time that this share of the rows have is on the grid too, as a study's end is
_MOST_WIDENING = 10.0
_LEAST_SURVIVAL = 1e-12  # stands for none, and has a logarithm


def baseline_hazard(training: Training, scores: Floats) -> BaselineHazard:
    """Efron's estimate under these scores, kept at round times with several events between."""
    sample, schema = training.sample, training.schema
    assert sample.follow_up is not None
    people, least = observations(training), training.min_rows
    follow_up = _watched(sample.follow_up, people, least)
    line = follow_up.timeline
    steps = PartialLikelihood(follow_up, sample.weight).hazards(np.exp(scores[:, 0])).steps
    codes = follow_up.stratum if schema.strata is None else sample.columns[schema.strata]
    unnamed = -1 if schema.strata is None else schema.features[schema.strata].unseen_code
    order, curves = follow_up.stratum.argsort(kind="stable"), []
    for rows in np.split(order, np.flatnonzero(np.diff(follow_up.stratum[order])) + 1):
        own, code = follow_up.take(rows), int(codes[rows[0]])
        if code == unnamed or people[rows] @ own.event < least:
            continue
        start, stop = line.stratum.searchsorted(own.stratum[0] + np.arange(2))
        times, read_at = _knots(own, people[rows], least)
        passed = line.time[start:stop].searchsorted(read_at, "right") - 1
        cumulative = steps[start:stop].cumsum()[passed]
        curves += [HazardCurve.rounded(code, times, cumulative)] * bool(len(times))
    return BaselineHazard(tuple(curves), follow_up.event_name, follow_up.in_days)


def _watched(rows: FollowUp, people: Floats, least: int) -> FollowUp:
    """With late entry, one event among the first two rows would halve everyone's survival."""
    return replace(rows, event=rows.event & (rows.at_risk(people).round(6) >= least))


def hazard_of(form: Form, training: Training, scores: Floats) -> BaselineHazard:
    """The `baseline_hazard` or, for a decision tree, one for each leaf."""
    shared, sample = baseline_hazard(training, scores), training.sample
    if not (isinstance(form, Trees) and form.is_decision_tree and shared.curves):
        return shared
    assert sample.follow_up is not None
    leaves, people, least = (
        next(form.leaves(sample.columns)),
        observations(training),
        training.min_rows,
    )
    follow_up = _watched(replace(sample.follow_up, stratum=leaves.astype(np.int64)), people, least)
    order, curves = leaves.argsort(kind="stable"), []
    starts = leaves[order].searchsorted(np.arange(len(form.trees[0].left) + 1))
    for leaf in np.flatnonzero(form.trees[0].is_leaf).tolist():
        rows = order[starts[leaf] : starts[leaf + 1]]
        own, curve = follow_up.take(rows), replace(shared.curves[0], stratum=leaf)
        if people[rows] @ own.event >= least:
            times, read_at = _knots(own, people[rows], least)
            lasting = KaplanMeier(own, sample.weight[rows]).at(read_at).clip(_LEAST_SURVIVAL)
            curve = _spliced(curve, times, -np.log(lasting) / np.exp(scores[rows[0], 0]))
        curves.append(curve)
    return replace(shared, curves=tuple(curves))


def _spliced(shared: HazardCurve, times: Floats, cumulative: Floats) -> HazardCurve:
    """A leaf's own curve where its rows were followed, and the shared one's steps elsewhere."""
    if not len(times):
        return shared
    knots, values = np.array(shared.times), np.array(shared.cumulative)
    first, last = np.interp([times[0] or -1.0, times[-1]], knots, values, 0.0)
    early, late = knots < times[0], knots > times[-1]
    pieces = values[early], first + cumulative, first + cumulative[-1] + values[late] - last
    times = np.concatenate([knots[early], times, knots[late]])
    kept = np.unique(times.clip(knots[0], knots[-1]))
    whole = np.interp(kept, times, np.concatenate(pieces))
    return HazardCurve.rounded(shared.stratum, kept, np.maximum.accumulate(whole))


def _knots(own: FollowUp, people: Floats, least: int) -> tuple[Floats, Floats]:
    """The times at which a stratum's curve is kept, and those whose exact hazard each is given.

    With a `least` of one, they make its exact steps.
    """
    if least == 1:
        ends = own.time[own.event]
        times = np.unique([max(own.entry.min(), 0), *ends, *np.nextafter(ends, 0), own.time.max()])
        return times, times
    grid = _grid(own, people, least)
    counts = np.bincount(grid.searchsorted(own.time), people * own.event, len(grid) + 1)[:-1]
    if counts.sum() < least:
        return grid[:0], grid[:0]
    run = runs(counts, least)
    is_end = np.diff(run, append=-1) != 0
    # A burst of events, as at a policy's anniversary, takes its run's whole rise and stays steep.
    is_burst = counts >= least
    has_risen = is_end | (np.cumsum(is_burst) > np.append(0, is_burst.cumsum()[is_end])[run])
    is_kept = is_end | is_burst | np.append(is_burst[1:], False) | (grid == grid[0])
    return grid[is_kept], np.append(-np.inf, grid[is_end])[run + has_risen][is_kept]


def _grid(own: FollowUp, people: Floats, least: int) -> Floats:
    """Round and widely shared times, from when `least` rows have entered until as few are left."""

    def first(values: Floats) -> float:
        order = values.argsort()
        return float(values[order][people[order].cumsum() >= least][:1].sum())

    times, rank = np.unique(own.time, return_inverse=True)
    start, end = max(first(own.entry), 0.0), -first(-own.time)
    shared = times[np.bincount(rank, people) >= max(least, _SHARED * people.sum())]
    grid = _round_times(start, end, first(np.where(own.time > 0, own.time, end)))
    grid = np.unique([*grid, *shared, *np.ceil(shared - 1).clip(0)])
    return grid[grid.searchsorted(start, "right") - 1 : grid.searchsorted(end, "right")]


def _round_times(start: float, end: float, earliest: float) -> Floats:
    """Even steps to `end`, and ever finer ones back to the `earliest`, as times may be skewed."""
    if end <= start:
        return np.zeros(1)
    power = math.floor(math.log10((end - start) / _STEPS))
    size = next(one for one in (5, 2, 1) if one * 10.0**power <= (end - start) / _STEPS or one == 1)
    first = math.floor(start / 10.0**power / size) * size
    even = [f"{first + size * at}e{power}" for at in range(3 * _STEPS)]
    powers = range(math.floor(math.log10(earliest)) - 1, power + 1)
    early = [f"{digits}e{finer}" for finer in powers for digits in range(10, 100, 2)]
    return np.array([0, *even, *early], float)


def as_rates(form: Additive, training: Training) -> tuple[Additive, Training, Loss]:
    """The model of counts that has the same gradient. Its last term and column are an exposure."""
    sample = training.sample
    assert sample.follow_up is not None
    loss = PartialLikelihood(sample.follow_up, sample.weight)
    of_counts, offset = loss.by_rows(form.scores(sample.columns))
    counted = replace(training, sample=replace(sample, columns=[*sample.columns, np.exp(offset)]))
    return replace(form, terms=(*form.terms, Offset(len(sample.columns)))), counted, of_counts


def widened_for_baseline(form: Additive, training: Training) -> Additive:
    """With the bands of a model of counts widened by what the baseline could explain as well."""
    if not (plain := _with_baseline_held(form, training)):
        return form
    sample = training.sample
    assert sample.follow_up is not None
    loss, scores = PartialLikelihood(sample.follow_up, sample.weight), form.scores(sample.columns)
    offset = loss.by_rows(scores)[1]
    directions = np.column_stack([_direction(one, sample.columns) for one in plain.values()])
    expected = sample.weight * np.exp(scores[:, 0] + offset)
    with single_threaded():
        directions -= expected / expected.sum() @ directions
        held = expected @ directions**2
        taken = loss.taken_by_baseline(scores[:, 0], directions.__getitem__).diagonal()
    left = 1 - np.divide(taken, held, np.zeros(len(held)), where=held > 0)
    factors = dict(zip(plain, (left.clip(_MOST_WIDENING**-2, 1) ** -0.5).tolist(), strict=True))
    return form.with_terms({at: _widened(plain[at], factors[at]) for at in plain})


def _with_baseline_held(form: Additive, training: Training) -> dict[int, Learned]:
    """The terms whose errors take it as known. A GAM's do only beside a column of many levels."""
    is_wide = any(has_many_levels(training, at) for at in training.predictors)
    return {
        at: term
        for at, term in form.learned_terms.items()
        if len(term.axes) < 2 and term.evidence and (is_wide or term.evidence.edf is None)
    }


def _direction(term: Learned, columns: list[Array]) -> Floats | Integers:
    """In which it mostly errs: along itself or, if it is flat, along its column."""
    if not term.is_flat:
        return term.contribution(columns)[:, 0]
    column = columns[term.features[0]]
    return np.unique(column[:: 1 + len(column) // _STEPS]).searchsorted(column).astype(float)


def _widened(term: Learned, factor: float) -> Learned:
    term = replace(term, evidence=term.evidence and term.evidence.scaled(factor))
    if not isinstance(term, Piecewise) or term.profile is None:
        return term
    return replace(term, profile=replace(term.profile, error_unit=term.profile.error_unit * factor))
