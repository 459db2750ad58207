"""A vehicle's surviving pings in time order, with the geometry that the passes share."""

import math
from typing import Any

import numpy as np

from fleetrisk.compiled import inner
from fleetrisk.telematics.records import Array, Limits

EARTH_RADIUS = 6_371_008.8

FIX = np.dtype(
    [
        ("time", "i8"),
        ("lat", "f8"),  # radians
        ("lon", "f8"),
        ("cos_lat", "f8"),
        ("step", "f8"),  # metres to the next fix
        ("speed", "f8"),  # reported, in metres per millisecond; NaN where there is no working one
        ("ping", "u4"),
    ],
    align=True,
)

_SMALL_ANGLE = 0.005
"""Within 32 km, a sine may stand for its angle to one part in a million."""
_COSINE_TERMS = tuple((-1) ** power / math.factorial(2 * power) for power in range(9))


@inner(inline="always")
def cosine(latitude: float) -> float:
    """To 12 decimals, in a third of the C library's time, and alike on every machine."""
    c0, c1, c2, c3, c4, c5, c6, c7, c8 = _COSINE_TERMS
    x2 = latitude * latitude
    x4 = x2 * x2
    return c0 + c1 * x2 + x4 * (c2 + c3 * x2) + x4 * x4 * (c4 + c5 * x2 + x4 * (c6 + c7 * x2 + c8 * x4))


@inner(inline="always")
def distance(a: Any, b: Any) -> float:
    north, east = b.lat - a.lat, b.lon - a.lon
    if abs(north) + abs(east) < _SMALL_ANGLE:
        return EARTH_RADIUS * math.sqrt(north * north + a.cos_lat * b.cos_lat * east * east)
    haversine = math.sin(north / 2) ** 2 + a.cos_lat * b.cos_lat * math.sin(east / 2) ** 2
    return 2 * EARTH_RADIUS * math.asin(min(1.0, math.sqrt(haversine)))


@inner(inline="always")
def is_jump(metres: float, milliseconds: int, limits: Limits) -> bool:
    return metres > limits.jump_speed * abs(milliseconds) + limits.jump_slack


@inner()
def step_jumps(track: Array, at: int, limits: Limits) -> bool:
    return 0 <= at < len(track) - 1 and is_jump(track[at].step, track[at + 1].time - track[at].time, limits)
