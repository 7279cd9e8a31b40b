"""Kaplan and Meier's curve of some rows, and means over them as if none had been censored."""

from dataclasses import replace

import numpy as np

from pellucid.data.follow_up import FollowUp
from pellucid.data.training import MIN_ROWS
from pellucid.runtime.arrays import Floats

_NEARLY_NONE = 0.05  # a survival whose last rows may stand for it after they were censored


class KaplanMeier:
    """Of all strata together. Its arrays have an entry for the start, and each time of an event."""

    def __init__(self, rows: FollowUp, weight: Floats) -> None:
        self._line = line = replace(rows, stratum=np.zeros_like(rows.stratum)).timeline
        present = self._present(np.ones(len(weight)))
        # With late entry, one event among the first few would halve the survival of all who follow.
        is_early = ((present < MIN_ROWS) & (line.time <= rows.entry.max()))[line.last]
        self._rows, self._weight = replace(rows, event=rows.event & ~is_early), weight
        self._events = events = np.bincount(line.last, weight * self._rows.event)
        is_emptied = present == np.bincount(line.last, self._rows.event)  # whatever the rounding
        self._at_risk = np.where(is_emptied, events, np.maximum(self._present(weight), events))
        self._at_risk[0] = weight.sum()
        self._survival = np.cumprod(1 - events / self._at_risk)
        self._before = np.append(1.0, self._survival[:-1])
        left = self._at_risk - events
        self._over_left = np.divide(1, left, np.zeros(len(left)), where=left > 0)

    def _present(self, weight: Floats) -> Floats:
        line, size = self._line, len(self._line.time)
        leaving = np.bincount(line.last, weight, size) - np.bincount(line.before, weight, size)
        return leaving[::-1].cumsum()[::-1]

    def at(self, times: Floats) -> Floats:
        """The chance of lasting beyond each."""
        return np.asarray(self._survival[self._line.time.searchsorted(times, "right") - 1], float)

    def just_before(self, times: Floats) -> Floats:
        return self._survival[(self._line.time.searchsorted(times) - 1).clip(0)]

    def log_error(self, times: Floats) -> Floats:
        """Greenwood's standard error of the logarithm, if the weights are numbers of rows."""
        variance = np.cumsum(self._events / self._at_risk * self._over_left)
        return np.sqrt(variance[self._line.time.searchsorted(times, "right") - 1])

    @property
    def stands_for(self) -> Floats:
        """For a row with an event: one over the chance of being watched then, and else zero."""
        each = self._before / self._at_risk * self._weight.sum()
        return each[self._line.last] * self._rows.event

    def mean_by(self, time: float, if_event: Floats, if_not: Floats) -> tuple[float, Floats]:
        """The mean of a figure that depends on whether a row has had its event by then.

        Rows whose fate is known stand for those whose fate is not. Also gives each row's influence,
        which includes that on the curve.
        """
        rows, line, weight = self._rows, self._line, self._weight
        ended = rows.event & (rows.time <= time)
        survival = self.at(np.array(time))
        seen = min(time, rows.time.max()) if survival < _NEARLY_NONE else time
        lasted = (rows.entry < seen) & (rows.time >= seen) & ~ended
        if survival > 0 and not lasted.any():
            return np.nan, np.zeros(len(weight))
        share, each = lasted / (np.sum(weight * lasted) or 1.0), self._before / self._at_risk
        rest = np.sum(weight * share * if_not)
        parts = each * np.bincount(line.last, weight * ended * if_event, len(each))
        value = parts.sum() + survival * rest
        later = (value - parts.cumsum()) * (line.time <= time) * self._over_left
        of_presence = np.cumsum((later * self._events - parts) / self._at_risk)
        influence = of_presence[line.last] - of_presence[line.before]
        influence += ended * (each[line.last] * if_event - later[line.last])
        influence += survival * share * (if_not - rest)
        return float(value), influence * weight.sum()
