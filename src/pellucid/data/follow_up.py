"""How long each row was followed, and the order of those times, which Cox's loss goes by."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pellucid.runtime.arrays import Array, Floats, Integers

_BY_ROW = ("time", "event", "entry", "stratum")


class Timeline(NamedTuple):
    """Each stratum in turn has a *moment* for its start, and one for each time with an event.

    A row is at risk at the moments after its `before`, up to and including its `last`.
    """

    time: Floats  # (moments,), and minus infinity for a start
    stratum: Integers  # (moments,)
    before: Integers  # (rows,)
    last: Integers  # (rows,)


@dataclass(frozen=True, eq=False)
class FollowUp:
    """A row is at risk after its `entry`, until its `time`, beside the others of its `stratum`."""

    time: Floats
    event: Array  # whether it ended in the event, and was not censored
    entry: Floats  # minus infinity if it was there from the start
    stratum: Integers
    event_name: str | None = None
    in_days: bool = False  # whether the times were given as durations

    def take(self, rows: Integers | slice) -> "FollowUp":
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    def apart(self, is_held_out: Array) -> "FollowUp":
        """With these rows at risk only beside each other."""
        return replace(self, stratum=2 * self.stratum + is_held_out)

    def then(self, held_out: "FollowUp") -> "FollowUp":
        """These rows and then the others, apart."""
        both: dict[str, Any] = {
            name: np.append(getattr(self, name), getattr(held_out, name)) for name in _BY_ROW
        }
        return replace(self, **both).apart(np.arange(len(both["time"])) >= len(self.time))

    def at_risk(self, counts: Floats) -> Floats:
        """For each row with an event, the sum of `counts` over all at risk then, itself too."""
        line = self.timeline
        joined, left = (
            np.bincount(one + 1, counts, len(line.time) + 1) for one in (line.before, line.last)
        )
        return (joined - left).cumsum()[line.last]

    @cached_property
    def timeline(self) -> Timeline:
        times, rank = np.unique(np.append(-np.inf, self.time), return_inverse=True)
        start = self.stratum * len(times)
        exits, entries = start + rank[1:], start + times.searchsorted(self.entry, "right") - 1
        keys = np.union1d(start, exits[self.event])
        before, last = (keys.searchsorted(own, "right") - 1 for own in (entries, exits))
        return Timeline(times[keys % len(times)], keys // len(times), before, last)
