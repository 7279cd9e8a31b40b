"""Fits an estimator again on parts of its table: on folds for figures, on halves for stability.

No bootstrap is drawn. Our learners count a row's copies once, and Harrell's correction, which
scores a refit partly on its own rows, leaves a flexible learner much of its optimism. Folds leave
none. Fits to random halves of one table vary about as much as fits to new whole tables would.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import joblib
import numpy as np
from sklearn.base import clone

from pellucid.algorithms.folds import row_folds
from pellucid.data.description import Recoding
from pellucid.data.training import Sample, Seen, Training
from pellucid.estimators.base import Estimator
from pellucid.evaluation.outcomes import known_columns
from pellucid.evaluation.survival.horizon import first_entry, risks_by
from pellucid.forms.fitted import Fitted
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.deadline import stopwatch
from pellucid.runtime.errors import DataError, noting
from pellucid.runtime.progress import listening, relay, report
from pellucid.runtime.threads import BLOCK_ROWS

_FOLDS, _LEAST_UNITS = 10, 4
_FOLDS_SHARE = 0.25  # of the refits. More would hardly move the figures.
_HALVES_IN_A_BATCH = 6
_PROBED_ROWS = 1000  # on which terms are compared
_DRAWS = 20
_WORTH_PROCESSES = 8.0  # seconds of work, as each takes a few to start

Columns = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Refit:
    """A model, and the way from the whole table's codes to its own."""

    fitted: Fitted
    recode: Recoding

    @classmethod
    def of(
        cls,
        estimator: Estimator,
        objective: Loss,
        screened: Training,
        given: tuple[Sample, tuple[str, ...]] | None,
        rng: np.random.Generator,
        threads: int,
    ) -> "Refit":
        """A fit from screening on. `given` has the rows before that, and its notes.

        Without them it gives the same scores, but has no bands, intervals or counts to monitor by.
        """
        estimator, (sample, notes) = clone(estimator), given or (screened.sample, ())
        training, recode = estimator._described(screened, rng, threads)
        seen = Seen.of(recode.of(sample), notes)
        fit = estimator._fit_for_scores if given is None else estimator._fit_described
        return cls(fit(training, objective, seen, rng, threads), recode)

    def columns(self, sample: Sample) -> list[Array]:
        return known_columns(self.fitted, self.recode.of(sample).columns)

    def scores(self, sample: Sample) -> Floats:
        return self.fitted.form.scores(self.columns(sample))

    def risks(self, sample: Sample, whole: Sample, times: Floats) -> Floats:
        """Of some of the `whole` table's rows."""
        assert whole.follow_up is not None
        return risks_by(self.fitted, self.columns(sample), first_entry(whole.follow_up), times)

    def effects(self, sample: Sample) -> dict[Columns, Floats]:
        """By their columns, the parts that tell these rows apart: centred, and on the link's scale.

        They are flat arrays, whose rows are weighted so that a sum of sizes is a mean.
        """
        form, points = self.fitted.form, self.fitted.output.points
        found, share = form.contributions(self.columns(sample)), _shares(sample)
        summed, parts = dict[Columns, Floats](), form.parts
        for at in form.learned:
            key = tuple(sorted(parts[at]))
            summed[key] = summed.get(key, 0.0) + found[:, at] / (points.factor if points else 1)
        return {
            key: ((one - np.einsum("r,ro->o", share, one)) * share[:, None]).ravel() / one.shape[1]
            for key, one in summed.items()
            if key and (one != one[0]).any()
        }


def _shares(sample: Sample) -> Floats:
    return sample.weight_given / sample.weight_given.sum()


class Half(NamedTuple):
    """What is kept of a refit on half of the table."""

    predictions: Floats  # for the rows as given, as `Study.shown` picks them
    labels: Array | None
    terms: dict[Columns, tuple[float, float]]  # importance, and correlation with the model's term
    used: set[int]


class HeldOutFolds(NamedTuple):
    """The refits that leave out each fold of the table in turn."""

    expected: Floats  # for each observation, by the refit that left it out
    halves: list[Half]  # if the folds are two
    risks: Floats | None = None  # likewise, by the study's times


class Batch(NamedTuple):
    """Refits that one worker does in a row."""

    refits: int
    is_folds: bool
    rng: np.random.Generator


@dataclass(frozen=True, eq=False)
class Study:
    """The table, prepared once, and what refits are compared with."""

    estimator: Estimator
    objective: Loss
    given: Sample  # the user's rows
    training: Training  # a row for each observation
    probes: Sample
    effects: dict[Columns, Floats]  # of the model of all rows, on the probes
    shown: Integers  # for each given row, the output that speaks for it
    times: Floats | None = None  # by which the risks of an event are judged

    @classmethod
    def of(
        cls, estimator: Estimator, objective: Loss, given: Sample, training: Training, whole: Refit
    ) -> "Study":
        size = len(training.sample.y)
        rows = np.random.default_rng(0).choice(size, min(size, _PROBED_ROWS), replace=False)
        probes = training.sample.take(rows)
        output, scores = whole.fitted.output, whole.scores(given)
        shown = output.chosen(scores) if objective.cuts else output.telling(scores)
        return cls(estimator, objective, given, training, probes, whole.effects(probes), shown)

    def summary(self, refit: Refit) -> Half:
        scores, output = refit.scores(self.given), refit.fitted.output
        terms = {
            key: (float(np.abs(own).sum()), _correlation(own, self.effects.get(key), self.probes))
            for key, own in refit.effects(self.probes).items()
        }
        predictions = output.mean(scores)[np.arange(len(scores)), self.shown]
        labels = None if output.classes is None else output.chosen(scores)
        return Half(predictions, labels, terms, refit.fitted.form.used_columns)

    def run(self, batch: Batch, threads: int) -> list[HeldOutFolds]:
        counts = [batch.refits] if batch.is_folds else [2] * (batch.refits // 2)
        return [self._held_out(count, batch.rng, threads) for count in counts]

    def _held_out(self, count: int, rng: np.random.Generator, threads: int) -> HeldOutFolds:
        sample, fold = self.training.sample, self._divided(count, rng)
        risks = None if self.times is None else np.empty((len(fold), len(self.times)))
        found = HeldOutFolds(np.empty((len(fold), self.objective.predictions)), [], risks)
        for number in np.unique(fold):
            refit, held = self._refit(fold != number, rng, threads), fold == number
            found.expected[held] = refit.fitted.output.mean(refit.scores(sample.take(held)))
            if risks is not None and self.times is not None:
                risks[held] = refit.risks(sample.take(held), sample, self.times)
            if count == 2:
                found.halves.append(self.summary(refit))
        return found

    def _divided(self, count: int, rng: np.random.Generator) -> Integers:
        """Folds that leave every class, or some event, among the other rows."""
        training, y = self.training, self.training.sample.y
        kinds = y if training.classes is not None else (y > 0) * self.objective.link.multiplies
        needed = [kinds == one for one in np.unique(kinds) if one or training.classes is not None]
        for draw in range(_DRAWS):
            # Stratified halves would vary less than tables do, so they are only the second choice.
            strata = y if draw or count > 2 else np.zeros(len(y))
            fold = row_folds(strata, training.groups, count, rng)
            if all(np.ptp(fold[own]) for own in needed):
                return fold
        rarest = min(needed, key=np.count_nonzero)
        what = "A target above zero"
        if training.classes is not None:
            what = f"Class {training.classes.tolist()[int(y[rarest][0])]!r}"
        raise DataError(
            f"{what} is in too few rows, or groups, to be both held out and learned. Validate on "
            "more rows, or leave those out."
        )

    def _refit(self, is_used: Array, rng: np.random.Generator, threads: int) -> Refit:
        whole = self.training
        part = replace(whole, sample=whole.sample.take(is_used), groups=whole.groups_of(is_used))
        with noting():  # the fit to all rows has given the warnings that concern the user
            return Refit.of(self.estimator, self.objective, part, None, rng, threads)


def _correlation(first: Floats, second: Floats | None, probes: Sample) -> float:
    """Of two `Refit.effects`, which already carry one factor of the weights."""
    if second is None:
        return np.nan
    roots = np.sqrt(_shares(probes)).repeat(len(first) // len(probes.y))
    a, b = (one / roots / np.abs(one / roots).max() for one in (first, second))
    return float(np.sum(a * b) / np.sqrt(np.sum(a * a) * np.sum(b * b)))


def batches_of(training: Training, refits: int, rng: np.random.Generator) -> list[Batch]:
    """So many refits, or one fewer. Each batch has its own random numbers, whoever runs it."""
    units = len(training.sample.y) if training.groups is None else int(training.groups.max()) + 1
    if units < _LEAST_UNITS:
        raise DataError(
            f"Validation needs {_LEAST_UNITS} distinct rows, or groups; there are {units}."
        )
    folds = min(_FOLDS, units)
    # With a fold for each unit, every repeat would hold out the same rows.
    repeats = max(int(_FOLDS_SHARE * refits / folds), 1) if units > folds else 1
    whole, rest = divmod((refits - repeats * folds) // 2 * 2, _HALVES_IN_A_BATCH)
    halves = [(count, False) for count in [_HALVES_IN_A_BATCH] * whole + [rest] if count]
    sizes = [halves[0], *[(folds, True)] * repeats, *halves[1:]]  # the longest early, for balance
    return [Batch(*size, own) for size, own in zip(sizes, rng.spawn(len(sizes)), strict=True)]


def results(study: Study, batches: list[Batch], jobs: int) -> Iterator[list[HeldOutFolds]]:
    """In order. The first batch tells whether the rest are worth other processes.

    Python's lock keeps threads from sharing a small table's fit. A large one's they share well, and
    without copies of it.
    """
    total = sum(batch.refits for batch in batches)

    def here(batch: Batch, done: int) -> list[HeldOutFolds]:
        with listening(relay("Validating", f"refit {done + 1} of {total}")):
            return study.run(batch, jobs)

    with stopwatch() as watch:
        first, done = here(batches[0], 0), batches[0].refits
    is_slow = watch.seconds / done * (total - done) > _WORTH_PROCESSES
    yield first
    elsewhere = None
    if jobs > 1 and is_slow and len(study.training.sample.y) <= 4 * BLOCK_ROWS:
        # Arrays are copied, since a mapped one is read-only and would compile its own kernels.
        parallel = joblib.Parallel(jobs, return_as="generator", batch_size=1, max_nbytes=None)
        elsewhere = parallel(joblib.delayed(study.run)(batch, 1) for batch in batches[1:])
    for batch in batches[1:]:
        report("Validating", f"refit {done + 1} of {total}")
        yield here(batch, done) if elsewhere is None else next(elsewhere)
        done += batch.refits
