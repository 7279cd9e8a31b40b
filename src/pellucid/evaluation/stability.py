"""How far the rows have moved: from a reference table, or from the counts that a model keeps.

A model's shapes count the training rows of their columns. For its predictions, and for the columns
that no shape counts well, the record has `Histograms`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pellucid.algorithms.bins import ValueCounts, balanced_starts, sums_by_bin
from pellucid.data.schema import Kind, level_text
from pellucid.data.training import Sample, Training
from pellucid.evaluation.grouping import BINS, MOST_LEVELS, Grouping, named, special_codes, tenths
from pellucid.evaluation.outcomes import Population, scored_rows
from pellucid.evaluation.tables import Division, bin_names, by_column, by_rate
from pellucid.forms.axes import Intervals, LevelGroups
from pellucid.forms.fitted import Fitted, Histogram, Histograms
from pellucid.forms.output import Output
from pellucid.forms.terms import Evidence, Learned
from pellucid.forms.trees import Trees
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.parts import Parts
from pellucid.wording.caveats import fewest_rows
from pellucid.wording.conditions import quoted

_SAMPLED_ROWS = 5000  # whose chance differences add about 0.002 to an index
_ENSEMBLE_ROWS = 1000  # scoring more through many trees would slow a small fit
_TELLING_INTERVALS = 5


class _Baseline(NamedTuple):
    """The earlier rows, in some bins."""

    division: Division
    mass: Floats
    least: float  # the share that stands in for none, whose logarithm is infinite
    is_outdated: bool = False


class _Counted(NamedTuple):
    """What each row adds to a histogram; None for one each, which is far quicker to count."""

    mass: Floats | None
    observations: Floats | None


def with_histograms(fitted: Fitted, parts: Parts[Training], floor: int) -> Fitted:
    """Of these training rows. No count is finer than the `floor`."""
    is_slow = isinstance(fitted.form, Trees) and not fitted.form.is_single
    most = _ENSEMBLE_ROWS if is_slow else _SAMPLED_ROWS
    found = parts.first(lambda part: _histograms(fitted, _sampled(part, most), floor))
    return replace(fitted, record=replace(fitted.record, histograms=found))


def _sampled(training: Training, most: int) -> Training:
    sample, size = training.sample, len(training.sample.y)
    rows: Integers | slice = slice(None)
    if size > most:
        rows = np.sort(np.random.default_rng(0).choice(size, most, replace=False))
    counts = None if sample.counts is None else sample.counts[rows]
    columns, weight = [one[rows] for one in sample.columns], sample.weight_given[rows]
    return replace(
        training, sample=Sample(columns, sample.y[rows], weight, counts=counts), groups=None
    )


def _histograms(fitted: Fitted, training: Training, floor: int) -> Histograms | None:
    outcomes, shapes = scored_rows(fitted, training, []).outcomes, _shapes(fitted)
    amounts = outcomes.mass, outcomes.observations
    rows = _Counted(*(None if (one == 1).all() else one for one in amounts))
    scores = [
        _of_numbers(at, rates, Kind.NUMERIC, (), rows, floor)
        for at, rates in enumerate(np.ascontiguousarray(outcomes.rates.T))
    ]
    columns = []
    for at in sorted(fitted.form.used_columns - set(fitted.schema.given)):
        feature, column = fitted.schema.features[at], training.sample.columns[at]
        if feature.kind.has_levels and at not in shapes:
            columns.append(_of_levels(at, column, feature.missing_code, rows, floor))
        elif at not in shapes or _is_coarse(shapes[at]):
            special = tuple(filter(np.isfinite, special_codes(fitted, at)))
            columns.append(_of_numbers(at, column, feature.kind, special, rows, floor))
    if not all(any(one.rows) for one in scores):
        return None
    return Histograms(tuple(scores), tuple(one for one in columns if any(one.rows)), floor)


def _shapes(fitted: Fitted) -> dict[int, Learned]:
    """By column, those of the used ones that have counted rows in several bins."""
    used = fitted.form.used_columns
    return {
        term.features[0]: term
        for term in fitted.form.learned_terms.values()
        if len(term.axes) == 1 and term.axes[0].n_regular > 1 and not term.is_cyclic
        if term.evidence and term.evidence.weight.any() and term.features[0] in used
    }


def _is_coarse(shape: Learned) -> bool:
    return isinstance(axis := shape.axes[0], Intervals) and axis.n_regular < _TELLING_INTERVALS


def _of_numbers(
    at: int, column: Floats, kind: Kind, special: tuple[float, ...], rows: _Counted, floor: int
) -> Histogram:
    found = ValueCounts.of(column, *rows)
    cuts = found.cuts(special, BINS, kind, floor)
    axis = Intervals(at, cuts[np.isfinite(cuts)], special)
    counts = _rounded_rows(axis.bins(found.values), axis.n_bins, found.weight, found.rows, floor)
    return Histogram(at, counts, tuple(axis.cuts.tolist()), tuple(map(float, special)))


def _of_levels(at: int, column: Array, count: int, rows: _Counted, floor: int) -> Histogram:
    mass, counted = (np.bincount(column, amounts, count + 2) for amounts in rows)
    shown = mass[:count] * (counted[:count] >= floor)
    levels = (_is_among_heaviest(shown) & (shown > 0)).nonzero()[0]
    counts = _rounded_rows(_bin_of_code(levels, count), len(levels) + 2, mass, counted, floor)
    return Histogram(at, counts, levels=tuple(levels.tolist()))


def _is_among_heaviest(weight: Array) -> Array:
    return (-weight).argsort(kind="stable").argsort() < MOST_LEVELS


def _bin_of_code(levels: Integers, count: int) -> Integers:
    """One for each of these levels, then one for all others, seen or not, and one for gaps."""
    bins = np.full(count + 2, len(levels))
    bins[levels], bins[count] = np.arange(len(levels)), len(levels) + 1
    return bins


def _rounded_rows(
    bins: Integers, size: int, mass: Array, rows: Array, floor: int
) -> tuple[int, ...]:
    """Exact counts, less those of a model's leaves or rules, could leave those of a few rows."""
    amounts = np.empty((len(bins), 2))
    amounts[:, 0], amounts[:, 1] = mass, rows
    masses, counts = sums_by_bin(bins, amounts, size).T.tolist()
    whole, total = sum(masses), sum(counts)
    each = zip(masses, counts, strict=True)
    return tuple([floor * round(own / whole * total / floor) * (n >= floor) for own, n in each])


def against_rows(earlier: Population, rows: Population, groupings: list[Grouping]) -> pd.DataFrame:
    """Each bin's shares, and its part of the population stability index."""
    divisions = [
        _of_prediction(rows.output, at, tenths(one)) for at, one in enumerate(earlier.rates)
    ]
    divisions += map(by_column, groupings)
    pairs = zip(divisions, _masses(earlier, divisions), strict=True)
    return _shifts([_Baseline(*pair, 0.5 / earlier.rows) for pair in pairs], rows)


def against_model(fitted: Fitted, rows: Population) -> pd.DataFrame | None:
    """The same, if the model has any counts."""
    baselines = list(_kept_baselines(fitted))
    return _shifts(baselines, rows) if baselines else None


def _kept_baselines(fitted: Fitted) -> Iterator[_Baseline]:
    kept = fitted.record.histograms or Histograms((), (), 1)

    def baseline(division: Division, histogram: Histogram, is_outdated: bool) -> _Baseline:
        counts = np.array(histogram.rows[: len(division.labels)], float)
        return _Baseline(division, counts, kept.step / 2 / counts.sum(), is_outdated)

    for one in kept.scores:
        yield baseline(
            _of_prediction(fitted.output, one.at, np.array(one.cuts)), one, kept.is_outdated
        )
    columns, shapes = {one.at: one for one in kept.columns}, _shapes(fitted)
    for at in sorted(columns.keys() | shapes.keys()):
        if at in columns:
            yield baseline(by_column(_grouping(fitted, columns[at])), columns[at], False)
        else:
            yield _of_shape(fitted, shapes[at])


def _grouping(fitted: Fitted, histogram: Histogram) -> Grouping:
    feature, at = fitted.schema.features[histogram.at], histogram.at
    if not feature.kind.has_levels:
        return named(fitted.schema, Intervals(at, np.array(histogram.cuts), histogram.special))
    labels = [level_text(feature.levels[code]) for code in histogram.levels]
    bins = _bin_of_code(np.array(histogram.levels, np.intp), feature.missing_code)
    axis = LevelGroups(at, np.arange(feature.missing_code))
    return Grouping(feature.name, axis, [*labels, "(other levels)", "(missing)"], bins)


def _of_shape(fitted: Fitted, shape: Learned) -> _Baseline:
    """Its bins, joined into about tenths, or into its commonest levels and the rest."""
    assert shape.evidence is not None
    axis, weight = shape.axes[0], shape.evidence.weight
    if isinstance(axis, Intervals):
        coarse = replace(axis, cuts=axis.cuts[_counted_starts(shape.evidence, axis.n_regular) - 1])
        grouping, bins = named(fitted.schema, coarse), coarse.bins_of(axis)
    else:
        is_kept = _is_among_heaviest(weight[: axis.n_regular])
        groups = np.where(is_kept, is_kept.cumsum() - 1, is_kept.sum())
        grouping = named(fitted.schema, LevelGroups(axis.feature, groups[axis.group_of_level]))
        bins = np.append(groups, groups.max() + np.arange(1, 3))
    least = fewest_rows(fitted.record) / 2 / (fitted.record.rows or _SAMPLED_ROWS)
    return _Baseline(by_column(grouping), np.bincount(bins, weight).astype(float), least)


def _counted_starts(evidence: Evidence, intervals: int) -> Integers:
    """Not where an edit divided a bin, whose parts' counts are estimates."""
    starts, guessed = balanced_starts(evidence.weight[:intervals], BINS), evidence.estimated
    return starts if guessed is None else starts[~(guessed[starts - 1] & guessed[starts])]


def _of_prediction(output: Output, at: int, cuts: Floats) -> Division:
    """Ranges of one output, named by their cuts."""
    first = f"< {cuts[0]:.4g}" if len(cuts) else "any value"
    division = by_rate(at, cuts)._replace(labels=[first, *(f">= {cut:.4g}" for cut in cuts)])
    if (labels := output.labels if output.grades is None else output.grades) is None:
        return division
    noun = "quantile" if output.loss.quantiles else "probability of"
    return division._replace(name=f"({noun} {quoted(labels.tolist()[at])})")


def _masses(rows: Population, divisions: list[Division]) -> list[Floats]:
    return rows.parts.total(
        lambda part: [one.sums(part, part.outcomes.mass)[0] for one in divisions]
    )


def _shifts(baselines: list[_Baseline], rows: Population) -> pd.DataFrame:
    divisions = [one.division for one in baselines]
    sizes = [len(one.mass) for one in baselines]
    earlier = np.concatenate([one.mass / one.mass.sum() for one in baselines])
    share = np.concatenate([mass / mass.sum() for mass in _masses(rows, divisions)])
    before = np.where(earlier > 0, earlier, np.repeat([one.least for one in baselines], sizes))
    now = np.where(share > 0, share, 0.5 / rows.rows)
    psi = (now - before) * np.log(now / before)
    frame = bin_names(divisions).assign(reference=earlier, share=share, psi=psi)
    if any(outdated := [one.is_outdated for one in baselines]):
        frame["outdated"] = np.repeat(outdated, sizes)
    return frame[earlier + share > 0].reset_index(drop=True)


def indices(shifts: pd.DataFrame) -> pd.DataFrame:
    """A line for the prediction, and for each column."""
    sums = {"psi": "sum"} | ({"outdated": "any"} if "outdated" in shifts else {})
    return shifts.groupby("column", sort=False, as_index=False).agg(sums)
