"""Whether each term's effect stays the same over time, by Grambsch and Therneau's score test.

A term's effect is taken as one column, with a coefficient of one. The test is for a change in that
coefficient along one minus the Kaplan-Meier curve, with every term's coefficient left free.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pellucid.algorithms.intervals import normal_reach
from pellucid.algorithms.kaplan_meier import KaplanMeier
from pellucid.evaluation.outcomes import Outcomes
from pellucid.forms.fitted import Fitted
from pellucid.losses.cox import PartialLikelihood
from pellucid.runtime.arrays import Array, Floats, batches
from pellucid.runtime.threads import single_threaded
from pellucid.wording.names import term_names

ALL_TERMS = "(all)"
_MOST_TERMS, _RANKING_ROWS, _BATCH_VALUES = 30, 2000, 2**22
_ROUNDING = 1e-9


def term_effects(fitted: Fitted, columns: Sequence[Array]) -> tuple[list[str], Floats]:
    """The names of the terms that vary most, and their (rows, terms) effects from 1 to 2."""
    form, names = fitted.form, term_names(fitted)
    some = [one[:: 1 + len(one) // _RANKING_ROWS] for one in columns]
    sizes = form.contributions(some)[:, :, 0].std(axis=0)
    chosen = sorted(sorted(form.learned, key=lambda at: -sizes[at])[:_MOST_TERMS])
    parts = batches(columns, 1 + _BATCH_VALUES // (1 + len(names)))
    effects = np.concatenate([form.contributions(one)[:, chosen, 0] for one in parts])
    varies = (spread := np.ptp(effects, axis=0)) > _ROUNDING
    scaled = 1 + (effects - effects.min(axis=0))[:, varies] / spread[varies]
    return [names[at] for at in np.array(chosen, int)[varies]], scaled


class Schoenfeld:
    """Each event's residuals: its effects, less their means over the rows at risk, as by Efron."""

    def __init__(self, rows: Outcomes, names: list[str], effects: Floats) -> None:
        assert rows.follow_up is not None
        self._rows, self._names, self._effects = rows, names, effects
        self._line = line = rows.follow_up.timeline
        loss, ratio = PartialLikelihood(rows.follow_up, rows.evidence), rows.expected[:, 0]
        self._hazards = hazards = loss.hazards(ratio)
        events = np.flatnonzero(rows.y)
        self._events = events = events[line.last[events].argsort(kind="stable")]
        self._moment = moment = line.last[events]
        weight = rows.evidence[events]
        self._weight = np.bincount(moment, weight)[moment] / np.bincount(moment)[moment]
        sums = [loss.hazards(ratio * one).rivals for one in effects.T]
        self._means = np.column_stack(sums) / hazards.rivals[:, None]
        self._residuals = weight[:, None] * effects[events] - self._weight[:, None] * self._means
        self._clock = 1 - KaplanMeier(rows.follow_up, rows.weight).just_before(line.time)

    def _information(self, power: int) -> Floats:
        """With each moment weighted by this power of the clock."""
        line, (steps, exposure, _), factor = self._line, self._hazards, self._clock**power

        def while_at_risk(amounts: Floats) -> Floats:
            return (running := amounts.cumsum())[line.last] - running[line.before]

        spared = while_at_risk(steps) - exposure  # by a tied event, which may have come first
        exposed = while_at_risk(steps * factor) - spared * factor[line.last]
        expected = self._rows.evidence * self._rows.expected[:, 0] * exposed
        taken = self._means.T * (self._weight * factor[self._moment]) @ self._means
        return self._effects.T * expected @ self._effects - taken

    def _inverse(self, matrix: Floats) -> tuple[Floats, int]:
        """And its rank, without the directions in which the rows at risk do not differ."""
        values, vectors = np.linalg.eigh(matrix)
        kept = values > _ROUNDING * self._weight.sum()
        return vectors[:, kept] / values[kept] @ vectors[:, kept].T, int(kept.sum())

    def tests(self) -> pd.DataFrame:
        from scipy.special import chdtrc  # slow to import, and scoring does not need it

        with single_threaded():
            level, mixed, drift = map(self._information, range(3))
            explained = mixed @ self._inverse(level)[0]
            scores = self._clock[self._moment] @ self._residuals
            scores -= explained @ self._residuals.sum(axis=0)  # which is zero only at a best fit
            variance, lines = drift - explained @ mixed, []
            sets = [[at] for at in range(len(scores))] + [list(range(len(scores)))]
            for name, own in zip([*self._names, ALL_TERMS], sets, strict=True):
                inverse, rank = self._inverse(variance[np.ix_(own, own)])
                statistic = scores[own] @ inverse @ scores[own] if rank else np.nan
                lines.append((name, statistic, rank, chdtrc(rank, statistic)))
        return pd.DataFrame(lines, columns=["term", "chi_square", "df", "p"])

    def by_period(self, edges: Floats, level: float) -> pd.DataFrame:
        """Mean scaled residuals between these times: each effect, as a multiple of the model's.

        The first and last periods also take any events beyond them.
        """
        period = edges[1:-1].searchsorted(self._line.time[self._moment])
        weight = np.bincount(period, self._weight)
        with single_threaded():
            inverse = self._inverse(self._information(0))[0] * weight.sum()
            scaled = inverse @ self._residuals.T
        multiples = 1 + np.array([np.bincount(period, one) for one in scaled]) / weight
        reach = normal_reach(level) * np.sqrt(inverse.diagonal()[:, None] / weight)
        counts = np.bincount(period, self._rows.repeats[self._events]).astype(int)
        periods = {"start": edges[:-1], "stop": edges[1:], "events": counts}
        frames = (
            pd.DataFrame({"term": name, **periods, "multiple": own}).assign(
                lower=own - half, upper=own + half
            )
            for name, own, half in zip(self._names, multiples, reach, strict=True)
        )
        return pd.concat(frames, ignore_index=True)
