"""When a file's pings were sent, by the hour."""

from collections import Counter

import numpy as np

from fleetrisk.compiled import compiled
from fleetrisk.telematics.records import HOUR, Array

NEARLY_ALL = 0.9
_NEAR_DAYS = (-1, 0, 1)


def count_hours(times: Array, days: Counter[int]) -> dict[int, int]:
    """A batch's pings by hour since 1970, around its busiest day. None for a batch that covers many days."""
    if not days:
        return {}
    [(busiest, _)] = days.most_common(1)
    if sum(days[busiest + shift] for shift in _NEAR_DAYS) < NEARLY_ALL * days.total():
        return {}
    first, counts = 24 * (busiest + _NEAR_DAYS[0]), np.zeros(24 * len(_NEAR_DAYS), np.int64)
    _count(times, first, counts)
    return {first + hour: pings for hour, pings in enumerate(counts.tolist()) if pings}


@compiled()
def _count(times: Array, first: int, counts: Array) -> None:
    for time in times:
        hour = time // HOUR - first
        if 0 <= hour < len(counts):
            counts[hour] += 1
