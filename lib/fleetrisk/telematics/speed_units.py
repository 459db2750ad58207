"""Checks the declared unit of speed against the distance that positions show."""

import math
from datetime import date, timedelta

import numpy as np

from fleetrisk.compiled import inner
from fleetrisk.config.columns import UNITS
from fleetrisk.errors import InputError
from fleetrisk.telematics.records import DAY, MINUTE, Array, Limits
from fleetrisk.telematics.track import distance, is_jump

_PERIOD_DAYS, _PERIODS = 32, 1024
_LONGEST_SEGMENT = 5 * MINUTE
_SHORTEST_CHORD = 30_000
"""Dense fixes are taken this far apart, so that their noise does not pass for distance."""
_PLAUSIBLE = (0.7, 1.25)
"""Right units give 0.83 to 1.02 on real feeds; the nearest wrong ones, 0.63 and 1.33."""
_FEWEST_CHORDS = 10
_STANDARD_ERRORS = 3


def no_evidence(parts: int) -> Array:
    """By part and period: the chords, and the sums of L, S, LL, SS and LS, for length L and speed times time S."""
    return np.zeros((parts, _PERIODS, 6))


@inner()
def gather(track: Array, pings: Array, segments: Array, since: int, until: int, limits: Limits, sums: Array) -> None:
    first, reported = 0, 0.0
    for at in range(len(track) - 1):
        fix, after = track[at], track[at + 1]
        elapsed, part = after.time - fix.time, pings[fix.ping].part
        usable = elapsed < _LONGEST_SEGMENT and not segments[at].in_stay and not is_jump(fix.step, elapsed, limits)
        if usable and not np.isnan(fix.speed + after.speed) and part == pings[after.ping].part:
            reported += (fix.speed + after.speed) / 2 * elapsed
            if after.time - track[first].time < _SHORTEST_CHORD:
                continue
            if since <= fix.time < until:
                length = fix.step if first == at else distance(track[first], after)
                period = min(np.uint64(max(fix.time, 0)) // np.uint64(DAY * _PERIOD_DAYS), np.uint64(_PERIODS - 1))
                sums[part, period, 0] += 1
                sums[part, period, 1] += length
                sums[part, period, 2] += reported
                sums[part, period, 3] += length * length
                sums[part, period, 4] += reported * reported
                sums[part, period, 5] += length * reported
        first, reported = at + 1, 0.0


def check(sums: Array, path: str, unit: str) -> None:
    """Stops if one part's speeds are contradicted, in any one period or overall."""
    for period in np.flatnonzero(sums[:, 0]):
        start = date(1970, 1, 1) + timedelta(days=int(period) * _PERIOD_DAYS)
        check_sums(sums[period], f"{path}, {start} to {start + timedelta(days=_PERIOD_DAYS - 1)}", unit)
    check_sums(sums.sum(axis=0), path, unit)


def check_sums(sums: Array, where: str, unit: str) -> None:
    chords, length, reported, length_squares, reported_squares, products = sums
    if chords < _FEWEST_CHORDS or not reported:
        return
    ratio = length / reported
    doubt = _STANDARD_ERRORS * math.sqrt(max(0, length_squares - 2 * ratio * products + ratio**2 * reported_squares))
    if _PLAUSIBLE[0] * reported - doubt <= length <= _PLAUSIBLE[1] * reported + doubt:
        return
    scales = UNITS["speed"]
    likely = min(scales, key=lambda name: abs(ratio * scales[unit.lower()] / scales[name] - 1))
    raise InputError(
        f"sources.pings ({where}): positions show {ratio:.2f} times the distance that `speed` in {unit} gives. "
        f"Set `units: {{speed: {likely}}}` if that is its unit, list files that differ as separate parts, "
        "or leave the column out with `columns: {speed: null}`."
    )
