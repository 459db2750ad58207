"""The binary layouts of a ping, and the rules as the compiled passes take them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetrisk.config.rules import Rules

Array = NDArray[Any]

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
SLICE = 8 * DAY
"""Blocks never span a multiple of this, so that a time within one fits 30 bits."""

PER_DEGREE = 10**7
PER_KMH = 100
NO_SPEED = 65535
NO_LOAD = np.inf
"""Missing values sort last, so that of two pings at one time and place the fuller is kept."""

EMPTY, LOADED, FULL, OVERLOAD, NO_STATE = range(5)
HIGHWAY, OTHER_ROAD, NO_ROAD = range(3)

_PLACE = [("lat", "i4"), ("lon", "i4")]
_SETTING = [("load", "f4"), ("limit", "u2"), ("part", "u1"), ("state_and_road", "u1")]
PING = np.dtype([("time", "i8"), *_PLACE, *_SETTING, ("speed", "u2"), ("vehicle", "i4")], align=True)
"""Four words of 8 bytes. `vehicle` indexes a list of names until the ping is packed."""
PLACE_WORD, SETTING_WORD = 1, 2
ROAD_SHIFT, STATE_MASK = 4, 15

NEW_SETTING, SPEED_SHIFT, SEAT_SHIFT = 1 << 30, 32, 48
"""A packed ping is 16 bytes: a word with its time in the slice, its speed and its vehicle's seat in the block, and its
place. Its setting follows, and is flagged, only where that differs from the vehicle's last."""
CAPACITY = np.dtype([("since", "i8"), ("kg", "f8"), ("timezone", "S40")])

FATES = ("kept", "repeat", "same_time", "jump", "thinned")
KEPT, REPEAT, SAME_TIME, JUMP, THINNED = range(len(FATES))


class Screened(NamedTuple):
    """Accepted pings, in the order of their file."""

    vehicles: pa.Array
    pings: Array

    def on(self, days: Iterable[int]) -> Screened:
        wanted = np.isin(self.pings["time"] // DAY, list(days))
        return self if wanted.all() else Screened(self.vehicles, some(self.pings, wanted))


def words(pings: Array) -> Array:
    return pings.view(np.uint64).reshape(-1, 4)


def some(pings: Array, wanted: Array) -> Array:
    """NumPy copies words many times as fast as records."""
    return words(pings).compress(wanted, axis=0).view(PING).ravel()


class Limits(NamedTuple):
    """`Rules` in metres, milliseconds, and metres per millisecond."""

    jump_speed: float
    jump_slack: float
    jump_return: int
    dense: int
    driving_speed: float
    stay_radius: float
    stay: int
    slow_segment: int
    slow_speed: float
    silence: int
    standstill: int
    capacity: float
    empty_share: float
    full_share: float
    fatigue: int
    rest: int
    tolerance: float
    hold: int


KMH = 1000 / HOUR


def limits_of(rules: Rules) -> Limits:
    return Limits(
        jump_speed=rules.jump_kmh * KMH,
        jump_slack=float(rules.jump_slack_metres),
        jump_return=round(rules.jump_return_minutes * MINUTE),
        dense=max(1, round(rules.dense_seconds * 1000)),
        driving_speed=rules.driving_kmh * KMH,
        stay_radius=float(rules.stay_metres),
        stay=max(1, round(rules.stay_minutes * MINUTE)),
        slow_segment=round(rules.slow_segment_minutes * MINUTE),
        slow_speed=rules.slow_segment_kmh * KMH,
        silence=round(rules.silence_minutes * MINUTE),
        standstill=max(1, round(rules.standstill_minutes * MINUTE)),
        capacity=float(rules.capacity_kg or np.nan),
        empty_share=float(rules.empty_share),
        full_share=float(rules.full_share),
        fatigue=round(rules.fatigue_hours * HOUR),
        rest=round(rules.rest_minutes * MINUTE),
        tolerance=rules.speeding_tolerance_kmh * KMH,
        hold=round(rules.speeding_hold_minutes * MINUTE),
    )
