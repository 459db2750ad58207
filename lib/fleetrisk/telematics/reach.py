"""How far a ping's influence reaches, and so which days a change makes us rewrite and read."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fleetrisk.telematics.records import DAY, HOUR, Array, Limits

EXCURSION = HOUR
"""Pings further apart than this say nothing on whether those between them are jumps."""
LONGEST_SILENCE = DAY
"""After a longer gap the vehicle was out of service, and its move is not counted as unobserved."""


def margin(limits: Limits) -> int:
    """Pings further than this from a trip cannot change it."""
    fate = 2 * EXCURSION + HOUR + limits.dense  # a jump and its rival, then the hour that shows a dead speed sensor
    segment = 2 * (limits.stay + limits.standstill) + limits.hold + 2 * limits.silence
    return fate + segment + limits.standstill + limits.silence


@dataclass(frozen=True)
class Scope:
    """The UTC days, counted from 1970, that one pass deals with. None means all."""

    rewritten: tuple[int, ...] | None = None
    read: tuple[int, ...] | None = None
    unread: tuple[int, ...] = ()
    """Days that have pings and are not read."""

    @classmethod
    def around(cls, dirty: Iterable[int], with_pings: Iterable[int], limits: Limits, extra_days: int = 0) -> Scope:
        days = -(-margin(limits) // DAY)
        silence = LONGEST_SILENCE // DAY  # counted on the day when it ends
        rewritten = _widen(dirty, days, days + silence)
        read = _widen(rewritten, days + silence + extra_days, days + extra_days)
        return cls(tuple(sorted(rewritten)), tuple(sorted(read)), tuple(sorted(set(with_pings) - read)))

    def rewrites(self, start: Array, end: Array) -> Array:
        """Which spans of time touch a rewritten day."""
        return np.ones(len(start), bool) if self.rewritten is None else _touches(self.rewritten, start, end)

    def lacks(self, start: Array, end: Array) -> Array:
        """Which spans of time touch pings that were not read."""
        return _touches(self.unread, start, end)

    def spans(self) -> list[tuple[int, int]]:
        """Each run of rewritten days, as its first day and the day after its last."""
        runs = (list(run) for _, run in groupby(enumerate(self.rewritten or ()), lambda pair: pair[1] - pair[0]))
        return [(run[0][1], run[-1][1] + 1) for run in runs]


def _widen(days: Iterable[int], before: int, after: int) -> set[int]:
    return {day + shift for day in days for shift in range(-before, after + 1)}


def _touches(days: tuple[int, ...], start: Array, end: Array) -> Array:
    return np.searchsorted(days, start // DAY) < np.searchsorted(days, end // DAY, side="right")
