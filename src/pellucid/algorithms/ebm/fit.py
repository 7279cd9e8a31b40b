"""Fits an EBM: shapes alone, to find the pairs, and then shapes and pairs together.

Either stage is boosted in rounds. Each round visits the terms, and a term steps only while its gain
beats a falling threshold. Strong terms get many steps and noise gets none, as in greedy boosting,
at the cost of one pass over the rows for each visit.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pellucid.algorithms.ebm import tuning
from pellucid.algorithms.ebm.averaging import BaggedTerm, bagged_terms
from pellucid.algorithms.ebm.bags import Bags
from pellucid.algorithms.ebm.gradients import WorkingLoss
from pellucid.algorithms.ebm.grids import BinnedRows, TermGrid, bin_rows, shape_grid
from pellucid.algorithms.ebm.merging import Precision, chosen_bins
from pellucid.algorithms.ebm.pairs import PairRanker, move_margins
from pellucid.algorithms.ebm.pruning import (
    keep_shares,
    prune_pairs,
    rescale,
    shrink_levels,
    shrink_shapes,
)
from pellucid.algorithms.folds import against_constant, with_scores
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Validation
from pellucid.forms.terms import Table, Term, offsets_of
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.deadline import Deadline
from pellucid.runtime.lanes import WIDTH
from pellucid.runtime.progress import report
from pellucid.runtime.recording import is_recording, record
from pellucid.runtime.threads import Workers


@dataclass(frozen=True)
class EBMSettings:
    pairs: int  # at most this many are chosen
    learning_rate: float
    max_bins: int
    bags: int  # rounded up to whole vectors
    named: Sequence[tuple[int, ...]] = ()  # pairs and triples that are fitted besides


@dataclass(frozen=True, eq=False)
class Round:
    loss: float  # on the held-out rows
    tables: list[Array]  # of each shape, as one bag that is the mean of all


@dataclass(frozen=True, eq=False)
class EBMCourse:
    """The record of the rounds that led to the model. The first is the flat start."""

    shapes: list[BaggedTerm]
    rounds: list[Round]
    unit: float

    def shape(self, feature: int, number: int) -> Table:
        """A column's, after so many rounds."""
        at = [one.grid.sides[0].axis.feature for one in self.shapes].index(feature)
        return replace(self.shapes[at], tables=self.rounds[number].tables[at]).averaged(self.unit)


def _round(rows: BinnedRows, loss: Loss, bags: Bags, shapes: list[TermGrid]) -> Round:
    scores, weight = bags.held_out_scores()
    tables = [bags.tables[grid].mean(axis=2, keepdims=True) for grid in shapes]
    return Round(loss.among(rows.follow_up, weight).evaluate(rows.y, scores, weight), tables)


def fit_ebm(
    training: Training,
    loss: Loss,
    settings: EBMSettings,
    rng: np.random.Generator,
    workers: Workers,
    deadline: Deadline,
) -> tuple[Additive, Validation]:
    """The first vector of bags chooses the pairs and validates. Any others repeat its terms."""
    report("Binning")
    rows = bin_rows(training, settings.max_bins, workers)
    working = WorkingLoss(loss, rows)
    watch = partial(_round, rows, loss) if is_recording() else None
    booster, bags = Booster(rows, settings, rng, deadline, watch), Bags(rows, working, rng)
    pairs = booster.fit_and_choose_pairs(bags)
    if watch:
        shapes = bagged_terms(booster.shapes, [bags.tables], rows, training)
        record(EBMCourse, shapes, booster.course.copy(), working.unit)
    held_out = bags.held_out_scores()  # before the last choices, which would flatter them
    kept = shrink_shapes(bags, booster.shapes)
    flat = {grid for grid, share in kept.items() if not share}
    active = [grid for grid in booster.shapes + pairs if grid not in flat]
    rescale(bags, active)

    vectors = [bags.tables]
    while len(vectors) * WIDTH < settings.bags and not deadline.was_reached:
        booster.fit(more := Bags(rows, working, rng), pairs)
        keep_shares(more, kept)
        rescale(more, active)
        if not deadline.was_reached:  # unfinished bags would only water the others down
            vectors.append(more.tables)

    report("Finishing")
    bagged = bagged_terms(booster.shapes + pairs, vectors, rows, training)
    precision = Precision(bags.noise, bags.row_error / rows.training**0.5)
    terms: list[Term] = [*_merged_tables(bagged, flat, training, precision, working.unit)]
    terms += offsets_of(training.schema)
    form = Additive(bags.mean_score(), tuple(terms))  # since the terms average zero
    shift = np.zeros(1)
    if not loss.estimates_mean:  # or else it is balanced afterwards, as every learner's form is
        form = form.shifted(shift := _best_shift(form, bags, rows, training, loss))
    validation = _validation(form, held_out, rows, working, training)
    return form, with_scores(validation, np.arange(len(rows.y)), held_out[0] + shift)


def _merged_tables(
    terms: list[BaggedTerm],
    flat: Collection[TermGrid],
    training: Training,
    precision: Precision,
    unit: float,
) -> Iterator[Table]:
    grids, weights = [term.grid for term in terms], [term.weight for term in terms]
    means = [term.mean() * (term.grid not in flat) for term in terms]
    chosen = chosen_bins(grids, means, weights, training.hints, precision)
    for term, new_bins in zip(terms, chosen, strict=True):
        if term.grid in flat:
            yield term.flattened(*new_bins)
        else:
            yield term.merged(new_bins, term.weight).averaged(unit)


def _best_shift(
    form: Additive, bags: Bags, rows: BinnedRows, training: Training, loss: Loss
) -> Floats:
    """A fit draws the training rows toward it, so an outer quantile is set on held-out rows."""
    if loss.quantile not in (None, 0.5):
        return loss.best_shift(rows.y, *bags.held_out_scores())
    sample = training.sample
    return loss.best_shift(sample.y, form.scores(sample.columns), sample.weight)


def _validation(
    form: Additive,
    held_out: tuple[Floats, Floats],
    rows: BinnedRows,
    working: WorkingLoss,
    training: Training,
) -> Validation:
    if sample := training.evaluation:
        source, y, scores, weight = "eval_set", sample.y, form.scores(sample.columns), sample.weight
    else:
        source, y, (scores, weight) = "out-of-fold", rows.y, held_out
    constant = working.true_scores(working.start[-len(y) :])
    loss = working.loss.among((sample or training.sample).follow_up, weight)
    return against_constant(loss, y, weight, scores, constant, source)


class Booster:
    """Takes a vector of bags through the stages."""

    def __init__(
        self,
        rows: BinnedRows,
        settings: EBMSettings,
        rng: np.random.Generator,
        deadline: Deadline,
        watch: Callable[[Bags, list[TermGrid]], Round] | None = None,
    ) -> None:
        """With `watch`, `course` has the rounds that led to the bags' present tables."""
        self._watch, self.course = watch, list[Round]()
        self._rows, self._settings, self._rng, self._deadline = rows, settings, rng, deadline
        self.shapes = [shape_grid(binning) for binning in rows.binnings.values()]
        rows_per_column = rows.training / max(len(self.shapes), 1)
        strength = min(1.0, rows_per_column / tuning.SMOOTHING_ROWS_PER_COLUMN)
        self._smoothing = tuning.SMOOTHING * strength
        self._first_gains: Mapping[TermGrid, float] = {}  # of the ranked pairs

    def fit(self, bags: Bags, pairs: list[TermGrid]) -> None:
        """Fit the shapes and these pairs."""
        bags.enlist(dict.fromkeys(self.shapes + pairs))
        self._boost(bags, pairs)
        self._shrink_levels(bags)

    def fit_and_choose_pairs(self, bags: Bags) -> list[TermGrid]:
        """Return all terms of several columns, the named ones first."""
        most, wanted = self._settings.pairs, self._settings.named
        bags.enlist(dict.fromkeys(self.shapes))
        self._boost(bags, [], time_share=tuning.SHAPE_TIME if most or wanted else 1.0)
        pairs: list[TermGrid] = []
        if most or wanted:
            ranker = PairRanker(self._rows, self.shapes, bags)
            pairs, self._first_gains = ranker.grids.named(wanted), ranker.first_gains
            ranked = ranker.strongest(most, self._deadline) if most else {}
            if pairs:
                self._refit_with(bags, dict.fromkeys(pairs), least_gain=0.0)
            taken = {frozenset(grid.features) for grid in pairs}
            ranked = {
                one: own for one, own in ranked.items() if frozenset(one.features) not in taken
            }
            pairs += self._add_ranked_pairs(bags, ranker, ranked, pairs)
        self._shrink_levels(bags)
        return pairs

    def _add_ranked_pairs(
        self, bags: Bags, ranker: PairRanker, ranked: dict[TermGrid, Array], named: list[TermGrid]
    ) -> list[TermGrid]:
        most, noise = self._settings.pairs, bags.noise
        least_gain = tuning.LEAST_PAIR_GAIN * min(bags.held_out_share, 1.0) ** 0.5
        if not ranked or not self._refit_with(bags, ranked, least_gain, kept=named):
            return []
        if bags.noise < tuning.MASKING * noise:
            more = ranker.strongest(most, self._deadline, besides=[*named, *ranked])
            if more and self._refit_with(bags, more, least_gain, kept=[*named, *ranked]):
                ranked |= more
        bearable = bags.loss + tuning.CLEAR_CHANGE * bags.noise
        pairs = prune_pairs(bags, list(ranked), most)
        if bags.loss > bearable:  # the pruned are missed, so the rest take over in all bags
            bags.enlist(dict.fromkeys(pairs))
            self._boost(bags, named + pairs, is_fresh=False)
        # Where classes separate, bags that have lost different pairs overshoot from there.
        if bags.loss > bearable + tuning.CLEAR_LOSS * abs(bearable):
            self._refit_with(bags, dict.fromkeys(pairs), least_gain=0.0, kept=named)
        return pairs

    def _refit_with(
        self,
        bags: Bags,
        pairs: Mapping[TermGrid, Array | None],
        least_gain: float,
        kept: Sequence[TermGrid] = (),
    ) -> bool:
        """Start again with these pairs, each in its own bags, and say whether that was better.

        Shapes that were fitted alone have bent to stand in for the pairs, which cannot undo that.
        """
        needed = bags.loss - least_gain * max(bags.noise, bags.dispersion)
        before = bags.copies(bags.tables)
        course, self.course = self.course, []
        bags.enlist(pairs)
        bags.restart()
        self._boost(bags, [*kept, *pairs])
        if bags.loss < needed:
            return True
        bags.restart()
        bags.restore(before)
        self.course = course
        return False

    def _shrink_levels(self, bags: Bags) -> None:
        if not self._deadline.was_reached:
            shrink_levels(bags, self.shapes)

    def _boost(
        self, bags: Bags, pairs: list[TermGrid], is_fresh: bool = True, time_share: float = 1.0
    ) -> None:
        """Boost until the validation loss stops falling, and leave the bags at the best round."""
        self._deadline.allow(time_share)
        best_loss, best_round = bags.loss, 0
        rate = self._settings.learning_rate
        if self._watch and not self.course:
            self.course.append(self._watch(bags, self.shapes))
        recorded = len(self.course)
        bags.mark()
        smoothing, gains = (self._smoothing, self._first_gains) if is_fresh else (0.0, {})
        terms = {grid: gains.get(grid) for grid in self.shapes + pairs}
        rounds = _Rounds(bags, terms, rate, smoothing, self._rng, self._deadline)
        for number in range(1, tuning.MOST_ROUNDS + 1):
            if rounds.is_exhausted or self._deadline.passed():
                break
            report("Fitting pairs" if pairs else "Fitting shapes", f"round {number}")
            rounds.run()
            bags.refresh()
            if self._watch:
                self.course.append(self._watch(bags, self.shapes))
            if bags.loss < best_loss - bags.negligible:
                best_loss, best_round = bags.loss, number
                bags.mark()
            elif rounds.is_near_noise and number - best_round >= _patience(bags, best_loss):
                break
        bags.rewind()
        del self.course[recorded + best_round :]
        if pairs:
            move_margins(bags, self.shapes, pairs, self._rows)


def _patience(bags: Bags, best_loss: float) -> float:
    has_risen = bags.loss + bags.negligible > best_loss + tuning.CLEAR_CHANGE * bags.noise
    return (tuning.SHORT_PATIENCE if has_risen else tuning.LONG_PATIENCE) / bags.pace


class _Rounds:
    """The threshold, and for each output of each term, whether it is due for a visit."""

    def __init__(
        self,
        bags: Bags,
        terms: Mapping[TermGrid, float | None],
        rate: float,
        smoothing: float,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        """A term that comes with a gain waits for the threshold to fall that far."""
        grids = list(terms)
        self._bags, self._deadline, self._term_count = bags, deadline, len(grids)
        self._rng, self._smoothing, self._smoothing_owed = rng, smoothing, 0.0
        columns = np.array([len(grid.sides) for grid in grids], np.intp)
        hurdle = np.array([1.0, tuning.PAIR_HURDLE, tuning.TRIPLE_HURDLE])[columns - 1]
        rates = np.where(columns > 1, min(tuning.PAIR_RATE * rate, 1.0), rate)
        self._schedule = bags.schedule(grids, hurdle, rates)
        self._gain, self._hurdle = self._schedule.gain, self._schedule.hurdle
        self._columns = columns.repeat(bags.outputs)
        self._is_shape = self._columns == 1
        self._gain[:] = np.array(list(terms.values()), float).repeat(bags.outputs)
        self._number, self._rests_until = 0, np.full(len(self._gain), np.inf)
        self.threshold = np.inf  # a first look, in which nothing steps
        unknown = np.isnan(self._gain).nonzero()[0]
        self._gain[unknown] = 0.0  # which stays if time runs out
        self._visit(unknown, 0.0)
        self.threshold = float((self._gain / self._hurdle).max(initial=0.0))

    @property
    def is_exhausted(self) -> bool:
        return self.threshold <= tuning.LEAST_THRESHOLD * self._bags.noise or self._bags.is_certain

    @property
    def is_near_noise(self) -> bool:
        return self.threshold < tuning.NEAR_NOISE * self._bags.noise

    def run(self) -> None:
        noise, pace = self._bags.noise, self._bags.pace
        decay = next(by for by, above in tuning.DECAYS if self.threshold > above * noise)
        self.threshold *= min(decay**pace, max(tuning.DECAYS)[0])
        smoothing = self._smoothing_step(pace * self._smoothing)
        self._number += 1
        is_due = self._gain > tuning.RESTING_BELOW * self.threshold * self._hurdle
        is_due |= self._rests_until <= self._number
        if smoothing:
            is_due |= self._is_shape
        due = is_due.nonzero()[0]
        # Terms of fewer columns go first, or the others would take their effects.
        self._visit(due[np.lexsort((self._turns(due), self._columns[due]))], smoothing)
        if self.is_near_noise:
            self._raise_failing_thresholds()

    def _turns(self, due: Array) -> Floats:
        """The first of two like columns takes most of their effect, so that is the stronger."""
        return self._rng.random(len(due)) if self.is_near_noise else -self._gain[due]

    def _smoothing_step(self, usual: float) -> float:
        """This round's, saved up until it is worth a visit to every shape.

        All shapes get it together. If promising ones got it sooner, each bag would follow the
        other bags' gains, and so its own validation rows.
        """
        strength = min(1.0, tuning.SMOOTHING_FADES_ABOVE * self._bags.noise / self.threshold)
        self._smoothing_owed += strength * usual
        if self._smoothing_owed < max(usual, tuning.LEAST_SMOOTHING):
            return 0.0
        owed, self._smoothing_owed = self._smoothing_owed, 0.0
        return owed

    def _visit(self, due: Array, smoothing: float) -> None:
        self._rests_until[due] = self._number + tuning.REST
        self._bags.visit(self._schedule, due, self.threshold, smoothing, self._rng, self._deadline)

    def _raise_failing_thresholds(self) -> None:
        """Of the terms whose last steps fared badly on the held-out rows."""
        information = self._bags.information
        if information > tuning.INFORMATION_PER_TERM * self._term_count:
            setback = tuning.SETBACK ** (information / (information + tuning.SCANT_INFORMATION))
            self._hurdle[self._schedule.support < tuning.FAILING] *= setback
