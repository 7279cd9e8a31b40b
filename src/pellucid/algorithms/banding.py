"""Chooses a column's bands, and its monotone direction, from the target and before the fit.

A pilot EBM without pairs gives each column's effect beside the others, with little of the noise
that cuts on the raw targets would follow. The bands are the runs of fine bins that come nearest to
that shape, by dynamic programming. They become the column's `Hints`, as the user's own cuts do, so
every learner and every pair keeps to them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from pellucid.algorithms.bins import Binning, balanced_starts, bin_column, merged_axis
from pellucid.algorithms.ebm.fit import EBMSettings, fit_ebm
from pellucid.algorithms.folds import usual_objective
from pellucid.data.training import Hints, Training
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.deadline import Deadline, Stopwatch
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import Workers, check_interrupt

_FINE_BINS = 256
_PILOT = EBMSettings(pairs=0, learning_rate=0.2, max_bins=_FINE_BINS, bags=1)
_TINY = 1e-12
# The columns of a tally. From `_SUMS` on: each output's hessian, and then that times its effect.
_ROWS, _WEIGHT, _SUMS = range(3)


@dataclass(frozen=True)
class BandLimits:
    """What the user asks of a column's ordinary bands."""

    most: int = _FINE_BINS
    rows: int = 1  # the fewest in each
    share: float = 0.0  # the least in each, of all rows' weight times exposure


class _Pilot(NamedTuple):
    form: Additive
    binnings: dict[int, Binning]


def banded_hints(
    training: Training, parts: Parts[Training], loss: Loss, limits: Mapping[int, BandLimits]
) -> tuple[Hints, ...]:
    """With bands for the columns that have limits, and a direction for each that wants one."""
    columns = sorted({*limits, *(at for at, one in enumerate(training.hints) if one.is_auto)})
    if not columns:
        return training.hints
    if loss.quantiles:
        loss = loss.by_quantile[loss.outputs // 2]
    elif loss.link.has_classes and loss.link.is_linear:  # a tree's, which has no log-odds
        loss = usual_objective(training)
    pilot = parts.first(partial(_pilot, loss, columns))
    hints, tallies = list(training.hints), parts.total(partial(_tallies, loss, pilot))
    for (at, binning), tally in zip(pilot.binnings.items(), tallies, strict=True):
        check_interrupt()
        tally[:, _WEIGHT] /= tally[:, _WEIGHT].sum()
        tally[:, _SUMS:] /= tally[:, _SUMS].sum()
        if hints[at].is_auto:
            hints[at] = replace(hints[at], direction=_direction(tally[: binning.ordered]))
        if at in limits:
            own = replace(limits[at], rows=max(limits[at].rows, training.min_rows))
            hints[at] = _with_bands(hints[at], binning, tally, own)
    return tuple(hints)


def _pilot(loss: Loss, columns: list[int], part: Training) -> _Pilot:
    hints = tuple(replace(one, direction=0) if one.is_auto else one for one in part.hints)
    free, rng = replace(part, hints=hints, evaluation=None), np.random.default_rng(0)
    form = fit_ebm(free, loss, _PILOT, rng, Workers(), Deadline(Stopwatch(), None))[0]
    return _Pilot(form, {at: bin_column(part, at, _FINE_BINS)[0] for at in columns})


def _tallies(loss: Loss, pilot: _Pilot, part: Training) -> list[Floats]:
    """Each column's sums by bin."""
    sample, shapes = part.sample, {one.features[0]: one for one in pilot.form.tables.values()}
    loss, scores = loss.among(sample.follow_up, sample.weight), pilot.form.scores(sample.columns)
    hessians = loss.newton_steps(sample.y, scores, sample.weight)[1]
    weight, tallies = sample.weight_given * part.exposure(sample), []
    for at, binning in pilot.binnings.items():
        unit = np.abs(shapes[at].scores).max() or 1.0  # so that squares stay in range
        effects = shapes[at].contribution(sample.columns).T / unit
        bins, size = binning.axis.bins(sample.columns[at]), binning.axis.n_bins
        amounts = sample.counts, weight, *hessians, *(hessians * effects)
        tallies.append(np.array([np.bincount(bins, one, size) for one in amounts], float).T)
    return tallies


def _effects(tally: Floats) -> tuple[Floats, Floats]:
    """Each bin's mean effect and its hessian, as (..., outputs)."""
    hessian, total = np.split(tally[..., _SUMS:], 2, axis=-1)
    hessian = np.maximum(hessian, _TINY)
    return total / hessian, hessian


def _gain(tally: Floats) -> Floats:
    effect, hessian = _effects(tally)
    return np.asarray((hessian * effect**2).sum(axis=-1))


def _monotone(tally: Floats, direction: int) -> Floats:
    """With the nearest effects that go this way, as then do those of any runs of its bins."""
    effect, hessian = (one[:, 0] for one in _effects(tally))
    fitted = scipy.optimize.isotonic_regression(effect, weights=hessian, increasing=direction > 0).x
    return np.column_stack([tally[:, :-1], hessian * fitted])


def _direction(tally: Floats) -> int:
    return max((1, -1), key=lambda way: _gain(_monotone(tally, way)).sum()) if len(tally) else 1


def _with_bands(hints: Hints, binning: Binning, tally: Floats, limits: BandLimits) -> Hints:
    """Gaps and special values keep bins of their own."""
    axis = binning.axis
    special: Integers = np.empty(0, np.intp)
    if not isinstance(axis, Intervals):
        special = axis.group_of_level[np.array(hints.special, np.intp)]
    order = np.setdiff1d(np.arange(axis.n_regular), special)
    if not binning.ordered:
        effect, hessian = _effects(tally[order])
        widest = (hessian * effect**2).sum(axis=0).argmax()
        order = order[effect[:, widest].argsort(kind="stable")]
    own = tally[order]
    band: Integers = np.arange(len(order))
    if len(own) > limits.most or not _is_large(own, limits).all():
        own = _monotone(own, hints.direction) if hints.direction else own
        band = _best_runs(own, limits)
    new_bin = np.empty(axis.n_regular, np.intp)
    new_bin[order], new_bin[special] = band, band.max(initial=-1) + 1 + np.arange(len(special))
    if not binning.ordered:  # groups are listed in the order of their first levels
        new_bin = np.unique(new_bin, return_index=True)[1].argsort().argsort()[new_bin]
    if isinstance(axis := merged_axis(axis, new_bin), Intervals):
        return replace(hints, cuts=tuple(axis.cuts.tolist()), is_listed=True)
    return replace(hints, groups=tuple(axis.group_of_level.tolist()), is_listed=True)


def _is_large(tally: Floats, limits: BandLimits) -> Array:
    has_rows = tally[..., _ROWS].round(6) >= limits.rows
    return np.asarray(has_rows & (tally[..., _WEIGHT] >= limits.share - _TINY))


def _best_runs(tally: Floats, limits: BandLimits) -> Integers:
    """Each bin's run, for the most gain. It is one run, if none is large enough."""
    edges = np.array([0, *balanced_starts(tally[:, _WEIGHT], _FINE_BINS), len(tally)])
    running = np.insert(tally.cumsum(axis=0), 0, 0, axis=0)[edges]
    gains = np.full((len(edges), len(edges)), -np.inf)  # of the run from one edge to another
    for end in range(1, len(edges)):
        runs = running[end] - running[:end]
        gains[:end, end] = np.where(_is_large(runs, limits), _gain(runs), -np.inf)
    price = _TINY * gains.max(initial=0.0)  # of bands that tie, the fewest
    best, layers, totals = gains[0], [], [gains[0, -1]]
    for count in range(1, min(limits.most, len(edges) - 1)):
        extended = best[:, None] + gains
        layers.append(extended.argmax(axis=0))
        best = extended.max(axis=0)
        totals.append(best[-1] - count * price)
    starts = [len(edges) - 1]
    for layer in layers[: int(np.argmax(totals))][::-1]:
        starts.insert(0, layer[starts[0]])
    return edges[starts].searchsorted(np.arange(len(tally)), "right")
