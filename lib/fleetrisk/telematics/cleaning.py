"""Which of a vehicle's pings to believe. Every rule looks only at nearby pings, and never at their order of arrival."""

import math
from typing import Any

import numpy as np

from fleetrisk.compiled import inner
from fleetrisk.telematics.reach import EXCURSION
from fleetrisk.telematics.records import (
    HOUR,
    JUMP,
    KEPT,
    KMH,
    MINUTE,
    NO_SPEED,
    PER_DEGREE,
    PER_KMH,
    REPEAT,
    SAME_TIME,
    THINNED,
    Array,
    Limits,
)
from fleetrisk.telematics.track import cosine, distance, is_jump, step_jumps

_RADIANS = math.pi / 180 / PER_DEGREE
_ZEROS_THAT_CONVICT = 6
"""So many reports of 0 km/h, with none other, from a vehicle that moves show a dead speed sensor."""


@inner()
def clean(pings: Array, fates: Array, track: Array, limits: Limits) -> Array:
    """Gives each of the pings, which are in time order, its fate. Returns the kept ones, laid in `track`."""
    track = _one_per_time(pings, fates, track)
    if _mark_jumps(track, fates, limits):
        track = _survivors(track, fates)
    _find_dead_speeds(track, limits)
    if _mark_thinned(track, fates, limits):
        track = _survivors(track, fates)
    return track


@inner()
def sort_by_time(pings: Array, spare: Array) -> bool:
    """Sorts in place if few pings are astray, as in most feeds, and says whether that was so."""
    budget = 8 * len(pings)
    for row in range(1, len(pings)):
        if pings[row].time < pings[row - 1].time:
            spare[0] = pings[row]
            at = row
            while at > 0 and pings[at - 1].time > spare[0].time:
                pings[at] = pings[at - 1]
                at -= 1
            pings[at] = spare[0]
            budget -= row - at
            if budget < 0:
                return False
    return True


@inner()
def _precedes(a: Any, b: Any) -> bool:
    for ours, theirs in (
        (float(a.lat), float(b.lat)),
        (float(a.lon), float(b.lon)),
        (float(a.speed), float(b.speed)),
        (float(a.limit), float(b.limit)),
        (np.float64(a.load), np.float64(b.load)),
        (float(a.state_and_road), float(b.state_and_road)),
    ):
        if ours != theirs:
            return ours < theirs
    return a.part < b.part


@inner()
def _best_of_one_time(pings: Array, first: int, fates: Array) -> tuple[int, int]:
    """The ping to keep of those at the first one's time, and the row after them. The others get their fates."""
    best, end = first, first + 1
    while end < len(pings) and pings[end].time == pings[first].time:
        if _precedes(pings[end], pings[best]):
            best = end
        end += 1
    for row in range(first, end):
        fates[row] = REPEAT if pings[row].lat == pings[best].lat and pings[row].lon == pings[best].lon else SAME_TIME
    return best, end


@inner()
def _one_per_time(pings: Array, fates: Array, track: Array) -> Array:
    first = size = 0
    while first < len(pings):
        best, end = first, first + 1
        if end < len(pings) and pings[np.uint64(end)].time == pings[np.uint64(first)].time:
            best, end = _best_of_one_time(pings, first, fates)
        ping, fix = pings[np.uint64(best)], track[np.uint64(size)]
        fates[np.uint64(best)] = KEPT
        fix.time = ping.time
        fix.lat = ping.lat * _RADIANS
        fix.lon = ping.lon * _RADIANS
        fix.cos_lat = cosine(fix.lat)
        fix.step = 0.0
        fix.speed = np.nan if ping.speed == NO_SPEED else ping.speed * (KMH / PER_KMH)
        fix.ping = best
        first, size = end, size + 1
    for at in range(size - 1):
        track[at].step = distance(track[at], track[at + 1])
    return track[:size]


@inner()
def _survivors(track: Array, fates: Array) -> Array:
    size, previous = 0, -1
    for at in range(len(track)):
        if fates[track[at].ping] == KEPT:
            track[size] = track[at]
            if size and previous != at - 1:
                track[size - 1].step = distance(track[size - 1], track[size])
            size, previous = size + 1, at
    return track[:size]


@inner()
def _return_from_jump(track: Array, anchor: int, direction: int, limits: Limits) -> int:
    """The first fix, going one way from a jump at `anchor`, that is back within its reach; -1 if none is in time."""
    astray = anchor + direction
    at = astray + direction
    while 0 <= at < len(track) and abs(track[at].time - track[anchor].time) <= EXCURSION:
        if at != astray + direction and abs(track[at].time - track[astray].time) > limits.jump_return:
            break
        last_step = min(at, at - direction)
        direct = distance(track[anchor], track[at])
        came_back = step_jumps(track, last_step, limits) or direct < track[last_step].step
        if came_back and not is_jump(direct, track[at].time - track[anchor].time, limits):
            return at
        at += direction
    return -1


@inner()
def _mark_jumps(track: Array, fates: Array, limits: Limits) -> bool:
    """Drops excursions: fixes between a jump and the return from it.

    The good fixes between two bad ones look like an excursion too, so one that leans on a fix inside a shorter
    excursion is void.
    """
    jumps = 0
    for at in range(len(track) - 1):
        jumps += is_jump(track[at].step, track[at + 1].time - track[at].time, limits)
    if not jumps:
        return False
    excursions, found = np.empty((2 * jumps, 2), np.int64), 0
    shortest = np.full(len(track), len(track))
    for at in range(len(track) - 1):
        if is_jump(track[at].step, track[at + 1].time - track[at].time, limits):
            for anchor, direction in ((at, 1), (at + 1, -1)):
                back = _return_from_jump(track, anchor, direction, limits)
                if back >= 0:
                    before, after = min(anchor, back), max(anchor, back)
                    excursions[found, 0], excursions[found, 1] = before, after
                    found += 1
                    for inside in range(before + 1, after):
                        shortest[inside] = min(shortest[inside], after - before)
    for index in range(found):
        before, after = excursions[index, 0], excursions[index, 1]
        if min(shortest[before], shortest[after]) >= after - before:
            for inside in range(before + 1, after):
                fates[track[inside].ping] = JUMP
    return found > 0


@inner()
def _find_dead_speeds(track: Array, limits: Limits) -> None:
    """Looks only at long stretches with no speed above 0, each with the fixes on either side that have one."""
    last_alive, zeros = 0, 0
    for at in range(len(track) + 1):
        if at < len(track) and not track[at].speed > 0:
            zeros += track[at].speed == 0
            continue
        if zeros >= _ZEROS_THAT_CONVICT:
            _forget_dead_speeds(track[last_alive : at + 1], MINUTE, limits)
            _forget_dead_speeds(track[last_alive : at + 1], HOUR, limits)
        last_alive, zeros = at, 0


@inner()
def _forget_dead_speeds(track: Array, period: int, limits: Limits) -> None:
    first = 0
    while first < len(track):
        period_end = (track[first].time // period + 1) * period
        end, zeros, alive = first, 0, False
        while end < len(track) and track[end].time < period_end:
            zeros += track[end].speed == 0
            alive |= track[end].speed > 0
            end += 1
        if not alive and zeros >= _ZEROS_THAT_CONVICT and distance(track[first], track[end - 1]) > limits.stay_radius:
            for at in range(first, end):
                track[at].speed = np.nan
        first = end


@inner()
def _mark_thinned(track: Array, fates: Array, limits: Limits) -> bool:
    """Without a working speed, keeps the first fix in each tick of the clock, since noise inflates short steps."""
    any_thinned = False
    for at in range(1, len(track)):
        is_close = np.isnan(track[at].speed) and track[at].time - track[at - 1].time < limits.dense
        if is_close and track[at].time // limits.dense == track[at - 1].time // limits.dense:
            fates[track[at].ping] = THINNED
            any_thinned = True
    return any_thinned
