"""Learns a regression's `Noise` from its errors on rows that it was not fitted to.

Sizes are products of a factor for the score and one for each column that clearly matters. Each row
is scaled by factors from the other rows, so that the quantiles hold for new rows too.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import betainc, chdtrc, expit, logit, ndtr, ndtri

from pellucid.algorithms.bins import cuts_before, level_axis, starts_of_runs
from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.folds import HeldOutValidation
from pellucid.data.schema import Kind
from pellucid.data.training import Sample, Training, is_ordinary
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.fitted import Form, Validation
from pellucid.forms.noise import ByScore, ErrorQuantiles, Noise, negative_binomial
from pellucid.forms.terms import Table
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats, Integers, typical_size

_ENOUGH_ROWS = 8_000  # which set a 90% interval's coverage with a standard error of 0.3%
_CUT_ROWS = 1024  # on which cuts are chosen
_MOST_COLUMNS = 6
_CHANCE = 0.05  # that a score which says nothing of the errors' size gets a factor
_COLUMNS_CHANCE = 0.001  # that any such column does, and so becomes needed
_BAND_ROWS, _MOST_BANDS, _BAND_ERRORS = 500, 8, 40
_FAR = 3.0  # times the errors' median distance from their middle
_FLAT = 0.2  # times that distance: a range of scores that is too narrow to divide
_WILD = 3.0  # times the mean root of an error's size
_BLOCK_LEVELS = expit(np.linspace(-7, 7, 41))


def noise_of_fit(
    training: Training, loss: Loss, form: Form, validation: Validation | None, freedom: float | None
) -> Noise | None:
    """From the eval_set, or else the learner's folds, or else the training rows and `freedom`."""
    # Quantiles are their own intervals, and a time's are read from its survival curve.
    if training.classes is not None or loss.quantiles or loss.is_timed:
        return None
    if (held := training.evaluation) is not None:
        return noise_on_rows(replace(training, sample=held, groups=None), loss, form, 0)
    if isinstance(validation, HeldOutValidation):
        kept = _thinned(len(validation.rows))
        return _noise(training, loss, validation.rows[kept], validation.scores[kept, 0])
    return None if freedom is None else noise_on_rows(training, loss, form, freedom)


def noise_on_rows(training: Training, loss: Loss, form: Form, freedom: float) -> Noise | None:
    """Of a form that spent so many degrees of freedom on these rows."""
    if (leverage := freedom / evidence_weights(training).sum()) > 0.5:
        return None
    rows = _thinned(len(training.sample.y))
    scores = form.scores([column[rows] for column in training.sample.columns])[:, 0]
    noise = _noise(training, loss, rows, scores)
    if noise is None or not leverage:
        return noise
    bands = tuple(_widened(band, leverage) for band in noise.by_score.bands)
    return replace(noise, by_score=replace(noise.by_score, bands=bands))


def _widened(band: ErrorQuantiles, leverage: float) -> ErrorQuantiles:
    """A row of leverage h has 1 - h times the error that it would have if it were left out.

    Levels are moved as that would move a normal error's. Scaling the errors themselves would carry
    the limits past whole clusters of a target that has few values.
    """
    levels = ndtr(ndtri(expit(band.logits)) * (1 - leverage))
    return replace(band, logits=_plain(logit(levels).round(4)))


def _thinned(count: int) -> Integers:
    """Positions in random order, of all rows or enough."""
    wanted = min(count, max(_ENOUGH_ROWS, count // 10))
    return np.random.default_rng(0).choice(count, wanted, replace=False)


def _noise(training: Training, loss: Loss, rows: Integers, scores: Floats) -> Noise | None:
    sample, least = training.sample, max(training.min_rows, 2)
    y, weight = sample.y[rows], sample.weight[rows]
    weight = weight / weight.max()
    has_error = y > 0 if loss.link.multiplies else np.ones(len(y), bool)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = (loss.link.scores(y) - scores)[has_error]
    if len(errors) < 2 * least or not np.isfinite(errors).all():
        return None
    if loss.counts_events and not (y % 1).any():
        return _noise_of_counts(training, rows, loss.link.mean(scores), weight, least, loss)
    shift = _common_error(errors, least)
    sizes, scores = _Sizes(training, rows[has_error], errors - shift), scores + shift
    if scores.max() / 2 - scores.min() / 2 < _FLAT / 2 * sizes.unit:
        scores = np.zeros(len(scores))  # they differ by fold, which says nothing of a new row
    cuts = _cuts(scores[has_error], 2 * sizes.bins, least)
    by_score = sizes.divide(Intervals(0, cuts).bins(scores[has_error]), len(cuts) + 1, _CHANCE)
    by_columns = sizes.divide_by_columns()
    scaled = np.full(len(y), -np.inf)
    scaled[has_error] = sizes.scaled
    return Noise(
        ByScore(_plain(cuts), _plain(by_score), *_bands(scaled, weight, scores, least)),
        by_columns,
        len(y),
        shift,
        is_never_negative=bool(sample.y.min() >= 0),
    )


def _common_error(errors: Floats, least: int) -> float:
    """The mean of the middle errors, if it swamps their spread, as when a wild target moves all.

    A smaller one is from skew, and so grows with the errors' size. Taking it from all alike would
    blur the quiet rows.
    """
    middle = np.sort(errors)[(len(errors) - least) // 2 :][:least]
    common = float(middle[0] + np.mean(middle - middle[0]))  # which is exact if they tie
    return common if abs(common) > _FAR * typical_size(errors - common) else 0.0


def _noise_of_counts(
    training: Training, rows: Integers, means: Floats, weight: Floats, least: int, loss: Loss
) -> Noise:
    """A count's error is its randomized quantile residual (Dunn and Smyth, 1996).

    Those are alike at every mean, so one band serves all scores, and the limits rise with them.
    """
    y = training.sample.y[rows]
    factor, dispersion = _count_moments(y, means.clip(1e-12), weight)
    dispersion = (0.0, loss.dispersion) if loss.dispersion else dispersion
    size, chance = negative_binomial(factor * means, dispersion)
    below, up_to = betainc(size, y.clip(1), chance) * (y > 0), betainc(size, y + 1, chance)
    levels = np.random.default_rng(0).uniform(np.minimum(below, up_to), up_to)
    sizes = _Sizes(training, rows, ndtri(levels.clip(1e-12, 1 - 1e-12)))
    by_columns = sizes.divide_by_columns()
    by_score = ByScore((), (0.0,), (), (_band(sizes.scaled, weight, least),))
    return Noise(by_score, by_columns, len(y), math.log(factor), True, True, dispersion)


def _count_moments(y: Floats, means: Floats, weight: Floats) -> tuple[float, tuple[float, float]]:
    """The factor that balances the means, and `Noise.dispersion`, without the wildest counts."""
    surprise = np.where(y > 0, y / np.sqrt(means * (1 + means)), 0)
    tame = np.argsort(surprise)[: -1 - np.count_nonzero(y) // 500]
    y, means, weight = y[tame], means[tame], weight[tame]
    factor = float(np.sum(weight * y) / np.sum(weight * means))
    means = factor * means
    excess = ((y - means) ** 2 - y) / means  # whose expectation is a line in the mean
    line, found = np.column_stack([np.ones(len(y)), means]), np.array([0.0, 1.0])
    for _ in range(4):
        precision = np.sqrt(weight) / (1 + found[0] + found[1] * means)
        found, _ = scipy.optimize.nnls(line * precision[:, None], excess * precision)
    return factor, (float(f"{found[0]:.4g}"), float(f"{found[1]:.4g}"))


def _plain(values: Floats) -> tuple[float, ...]:
    return tuple(values.tolist())


def _cuts(
    values: Floats, bins: int, least: int, kind: Kind = Kind.NUMERIC, special: Sequence[float] = ()
) -> Floats:
    """Quicker than `quantile_cuts`, as a fit may take only milliseconds."""
    values = np.sort(values[:_CUT_ROWS])
    values = values[is_ordinary(values, special)]
    count, bins = len(values), min(bins, len(values) // least)
    picked = values[[at * count // bins for at in range(1, bins)]]
    after, before = (values.searchsorted(picked, side).tolist() for side in ("right", "left"))
    edges = {end if end < count else start for end, start in zip(after, before, strict=True)}
    starts = np.array(sorted(one for one in edges if least <= one <= count - least), np.intp)
    return cuts_before(values, starts, kind)


class _Spread(NamedTuple):
    """How the roots of the errors' sizes differ between bins."""

    totals: Array  # of each bin's weighted deviations
    weight: Array
    excess: float  # their chi-square statistic, less its degrees of freedom
    chance: float  # of so much, if the bins were alike


class _Sizes:
    """Divides errors by one factor after another. Their roots are compared, as tails are long."""

    def __init__(self, training: Training, rows: Integers, errors: Floats) -> None:
        self._training, self._rows, self.unit = training, rows, typical_size(errors)
        with np.errstate(over="ignore"):
            self.scaled = (errors / self.unit).clip(-1e100, 1e100)
        sample, groups = training.sample, training.groups
        counts = None if sample.counts is None else sample.counts[rows]
        own = Sample(
            [], np.abs(self.scaled).clip(0, _WILD) ** 0.5, sample.weight[rows], None, counts
        )
        self._weight = evidence_weights(
            replace(training, sample=own, groups=None if groups is None else groups[rows])
        )
        self.bins = max(round(self._weight.sum() ** (1 / 3) / 2), 2)
        self._measure()

    def _measure(self) -> None:
        share, roots = self._weight / self._weight.sum(), np.abs(self.scaled) ** 0.5
        roots = np.minimum(roots, _WILD * np.sum(share * roots.clip(0, _WILD**2)))
        deviations = roots / mean - 1 if (mean := np.sum(share * roots)) else roots
        self._weighted = self._weight * deviations
        self._variance = float(np.sum(share * deviations**2)) or 1.0

    def _spread(self, bins: Integers, count: int) -> _Spread:
        totals, weight = (np.bincount(bins, one, count) for one in (self._weighted, self._weight))
        freedom = max(int(np.count_nonzero(weight)) - 1, 1)
        statistic = float((totals**2 / np.maximum(weight, 1e-300)).sum()) / self._variance
        return _Spread(totals, weight, statistic - freedom, chdtrc(freedom, statistic))

    def divide(self, bins: Integers, count: int, chance: float) -> Floats:
        """The logarithm of each bin's factor, shrunk by its credibility; or zeros if all agree."""
        if (found := self._spread(bins, count)).chance > chance:
            return np.zeros(count)
        prior = max(self._weight.sum() / found.excess, 1.0)
        is_full = np.bincount(bins, minlength=count) >= self._training.min_rows
        totals, weight = found.totals * is_full, found.weight + prior
        others = (totals[bins] - self._weighted) / (weight[bins] - self._weight) * is_full[bins]
        self.scaled = self.scaled / (1 + others).clip(0.01) ** 2
        self._measure()
        return (2 * np.log((1 + totals / weight).clip(0.01))).round(4)

    def divide_by_columns(self) -> Additive:
        """The strongest first. Each must still matter once those before it have had their say."""
        predictors, tables = self._training.predictors, list[Table]()
        chance, candidates = _COLUMNS_CHANCE / max(len(predictors), 1), []
        for at in predictors:
            axis = self._axis(at, column := self._training.sample.columns[at][self._rows])
            found = self._spread(bins := axis.bins(column).astype(np.intp), axis.n_bins)
            if found.chance <= chance:
                candidates.append((found.excess, axis, bins))
        for _, axis, bins in sorted(candidates, key=lambda one: -one[0])[: 2 * _MOST_COLUMNS]:
            if (
                len(tables) < _MOST_COLUMNS
                and (logs := self.divide(bins, axis.n_bins, chance)).any()
            ):
                tables.append(Table((axis,), logs[:, None]))
        return Additive(np.array([math.log(self.unit)]), tuple(tables))

    def _axis(self, at: int, column: Array) -> Axis:
        training = self._training
        if (kind := training.schema.features[at].kind).has_levels:
            return level_axis(training, at)[0]
        special = training.hints[at].special
        return Intervals(at, _cuts(column, self.bins, training.min_rows, kind, special), special)


def _bands(
    scaled: Floats, weight: Floats, scores: Floats, least: int
) -> tuple[tuple[float, ...], tuple[ErrorQuantiles, ...]]:
    """Their cuts and quantiles. A band in which few targets are above zero joins its neighbour."""
    cuts = _cuts(scores, min(len(scores) // _BAND_ROWS, _MOST_BANDS), least)
    errors = np.bincount(cuts.searchsorted(scores, "right"), scaled > -np.inf, len(cuts) + 1)
    cuts = cuts[starts_of_runs(errors, max(_BAND_ERRORS, 2 * least))[1:] - 1]
    band = cuts.searchsorted(scores, "right")
    members = (band == number for number in range(len(cuts) + 1))
    return _plain(cuts), tuple(_band(scaled[own], weight[own], least) for own in members)


def _band(scaled: Floats, weight: Floats, least: int) -> ErrorQuantiles:
    """Zeros too few to tell of pass for the lowest error, so that no level counts them either."""
    order = np.argsort(scaled)
    scaled, weight = scaled[order], weight[order]
    if (zeros := int(np.count_nonzero(scaled == -np.inf))) < least:
        scaled, zeros = scaled.clip(scaled[zeros]), 0
    share = round(float(weight[:zeros].sum() / weight.sum()), 4)
    return ErrorQuantiles(*_points(scaled[zeros:], weight[zeros:], least), share)


def _points(
    rising: Floats, weight: Floats, least: int
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Mean logits and errors of blocks of neighbours, which are shorter toward the tails.

    The k-th of n errors is expected to exceed k / (n + 1) of the next ones. The outermost two are
    only counted, if they can be spared, so that no one row sets a limit.
    """
    share, count = weight / weight.sum(), len(rising)
    worth = 1 / np.sum(share**2)
    levels = (worth * (share.cumsum() - share / 2) + 0.5) / (worth + 1)
    if count >= 4 * least:
        rising, levels, count = rising[1:-1], levels[1:-1], count - 2
    edges = np.unique(np.concatenate([[0], (count * _BLOCK_LEVELS).astype(int), [count]]))
    starts = edges[starts_of_runs(edges[1:] - edges[:-1], least)]
    starts = starts if len(starts) > 1 else np.array([0, count // 2])
    sizes = np.append(starts[1:], count) - starts
    logits = np.add.reduceat(logit(levels), starts) / sizes
    values = np.add.reduceat(np.arcsinh(rising), starts) / sizes  # so a wild error moves it little
    return _plain(np.sort(logits).round(4)), _plain(np.sort(np.sinh(values)).round(4))
