"""The binary layouts of a ping, and the rules as the compiled passes take them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetrisk.config.rules import Rules

Array = NDArray[Any]

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
SLICE = 8 * DAY
"""Blocks never span a multiple of this, so that a time within one fits 32 bits."""

PER_DEGREE = 10**7
PER_KMH = 100
NO_SPEED = 65535
NO_LOAD = np.inf
"""Missing values sort last, so that of two pings at one time and place the fuller is kept."""

EMPTY, LOADED, FULL, OVERLOAD, NO_STATE = range(5)
HIGHWAY, OTHER_ROAD, NO_ROAD = range(3)

_FIELDS = [("lat", "i4"), ("lon", "i4"), ("load", "f4"), ("speed", "u2"), ("limit", "u2")]
PACKED = np.dtype([("offset", "i4"), *_FIELDS, ("vehicle", "u2"), ("part", "u1"), ("state_and_road", "u1")])
"""A ping in a shuffled block: 24 bytes. `vehicle` indexes the block's own list."""
PING = np.dtype([("time", "i8"), *_FIELDS, ("part", "u1"), ("state", "u1"), ("road", "u1")], align=True)
CAPACITY = np.dtype([("since", "i8"), ("kg", "f8")])

FATES = ("kept", "repeat", "same_time", "jump", "thinned")
KEPT, REPEAT, SAME_TIME, JUMP, THINNED = range(len(FATES))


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
