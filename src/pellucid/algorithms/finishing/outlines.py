"""Records where a skewed column's rows lie, which the equal steps of a profile cannot show."""

from dataclasses import replace

import numpy as np

from pellucid.algorithms import sketch
from pellucid.algorithms.bins import ValueCounts, runs
from pellucid.algorithms.outliers.lines import shortened
from pellucid.data.description import rounded_outward
from pellucid.data.schema import Kind
from pellucid.data.training import MIN_ROWS, Training, is_ordinary
from pellucid.forms.additive import Additive
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Distribution, Learned
from pellucid.runtime.parts import Parts

_CROWDED = 1 / 8  # of the weight, in one of a profile's steps
_TAIL = 2.0 ** -np.arange(5.5, 20, 0.5)
_SHARES = np.concatenate([_TAIL[::-1], np.arange(1, 32) / 32, 1 - _TAIL])
_LEEWAY = 0.05  # of a step's width, by which its ends move to be round


def with_outlines(form: Additive, training: Training, parts: Parts[Training]) -> Additive:
    """The form, with a distribution in the evidence for each such column of a line or curve."""
    shapes_last = reversed(form.learned_terms.values())
    crowded = {basis.axis.feature: basis for one in shapes_last for basis in _crowded(one)}
    if not crowded:
        return form

    def read(part: Training) -> list[sketch.WeightedValues]:
        weight = part.exposure(part.sample) * part.sample.weight_given
        return [sketch.WeightedValues(part.sample.columns[at], weight) for at in crowded]

    columns = sketch.distributions(parts, read, [basis.special for basis in crowded.values()])
    least, features = max(training.min_rows, MIN_ROWS) * training.pieces, training.schema.features
    found = {
        at: _outline(column, basis, features[at].kind, least)
        for (at, basis), column in zip(crowded.items(), columns, strict=True)
    }
    outlined: dict[int, Learned] = {}
    for at, term in form.learned_terms.items():
        if term.evidence is not None and _crowded(term):
            own = tuple(map(found.get, term.features))
            outlined[at] = replace(term, evidence=replace(term.evidence, distributions=own))
    return form.with_terms(outlined)


def _crowded(term: Learned) -> list[Powers]:
    sides = () if term.profile is None else zip(term.bases, term.profile.density, strict=True)
    return [
        basis
        for basis, density in sides
        if basis.degree and basis.cycle is None and density.max() > _CROWDED * density.sum()
    ]


def _outline(
    column: sketch.WeightedValues, basis: Powers, kind: Kind, least: int
) -> Distribution | None:
    """Steps of at least so many rows, finer in the tails, with round ends. A heap is one step."""
    is_even = not np.ptp(column.weight)  # which is far quicker to count
    found = ValueCounts.of(column.values, None if is_even else column.weight, column.rows)
    values, weight, rows = found.where(is_ordinary(found.values, basis.special))
    weight = weight * column.weight[0] if is_even else weight
    # Wild values lie in the outer bins. A few are left out, and more get steps of their own.
    bins = basis.axis.bins(values)
    zone = 1 * (bins > 0) + (bins == basis.axis.n_regular - 1)
    kept = (np.bincount(zone, rows) >= least)[zone]
    values, rows, weight, zone = values[kept], rows[kept], weight[kept], zone[kept]
    if rows.sum() < 2 * least:
        return None
    marked = rows.cumsum().searchsorted(_SHARES * rows.sum())
    heaps = marked[rows[marked] >= max(least, rows.sum() / 100)]
    starts = np.union1d([0], np.concatenate([marked + 1, heaps, np.flatnonzero(np.diff(zone)) + 1]))
    starts = starts[starts < len(values)]
    sizes = np.split(np.add.reduceat(rows, starts), np.flatnonzero(np.diff(zone[starts])) + 1)
    starts = starts[np.concatenate([np.diff(runs(one, least), prepend=-1) > 0 for one in sizes])]
    low, high = values[starts], values[np.append(starts[1:], len(values)) - 1]
    # The extremes are single rows' values, unless enough rows share them.
    ends = values[[0, -1]]
    low[0], high[-1] = np.where(rows[[0, -1]] < least, rounded_outward(*ends), ends)
    totals = np.add.reduceat(weight, starts)
    # Each step has a knee at its mean, since in a tail most of its rows lie at one end.
    shares = weight / totals.repeat(np.diff(starts, append=len(values)))
    mean = np.add.reduceat(values * shares, starts).clip(low, high)
    before = (high / 2 - mean / 2) / np.where(high > low, high / 2 - low / 2, 1.0)
    near = np.column_stack([mean, np.where(before > 0.5, mean, high), high]) * _LEEWAY
    near -= np.column_stack([low, np.where(before > 0.5, low, mean), mean]) * _LEEWAY
    points = shortened(np.column_stack([low, mean, high]).ravel(), near.ravel(), kind)
    amounts = np.column_stack([0 * totals, before * totals, (1 - before) * totals]).ravel()
    return Distribution(np.maximum.accumulate(points), amounts.cumsum(), has_range=True)
