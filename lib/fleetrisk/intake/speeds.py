"""What a sample of pings says of the unit of their speed. The build's own test is compiled, and too slow to load."""

import math

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetrisk.config.columns import UNITS

_KM_PER_DEGREE, _FASTEST_KMH, _SHORTEST_KM = 111.2, 200, 0.05
_SHORTEST_MS, _LONGEST_MS, _HOUR_MS = 30_000, 300_000, 3_600_000
_FEWEST_CHORDS = 20
_LEAST, _USUAL, _MOST = 0.75, 0.96, 1.1
"""Distance by positions over distance by speed, in the right unit. A chord cuts corners."""


def chords(pings: pa.Table) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The kilometres between fixes that are near in time: by their positions, and by their speeds."""
    names = ["vehicle_id", "time", "lat", "lon", "speed"]
    if not set(names) <= set(pings.column_names):
        return np.zeros(0), np.zeros(0)
    fixes = pings.select(names).drop_null()
    vehicle = fixes["vehicle_id"].cast(pa.string()).combine_chunks().dictionary_encode().indices.to_numpy()
    time = fixes["time"].cast(pa.int64()).to_numpy()
    order = np.lexsort((time, vehicle))
    # Dense fixes are thinned, so that their noise does not pass for distance.
    order = order[(np.diff(time[order] // _SHORTEST_MS, prepend=-1) != 0) | (np.diff(vehicle[order], prepend=-1) != 0)]
    lat, lon, speed = (fixes[name].to_numpy()[order] for name in names[2:])
    elapsed = np.diff(time[order])
    km, hours = _KM_PER_DEGREE * np.hypot(np.diff(lat), np.diff(lon) * np.cos(np.radians(lat[1:]))), elapsed / _HOUR_MS
    usable = (
        (np.diff(vehicle[order]) == 0) & (elapsed < _LONGEST_MS) & (km > _SHORTEST_KM) & (km < _FASTEST_KMH * hours)
    )
    usable &= (np.minimum(speed[1:], speed[:-1]) >= 0) & (np.maximum(speed[1:], speed[:-1]) <= _FASTEST_KMH)
    return km[usable], ((speed[1:] + speed[:-1]) / 2 * hours)[usable]


def fitting_units(pings: pa.Table) -> list[str] | None:
    """The best first, for speeds that were read as they stand. None where the pings are too few to tell."""
    km, by_speed = chords(pings)
    if len(km) < _FEWEST_CHORDS or not by_speed.any():
        return None
    ratios = {unit: km.sum() / by_speed.sum() / UNITS["speed"][unit] for unit in ("km/h", "mph", "knots", "m/s")}
    fitting = [unit for unit, ratio in ratios.items() if _LEAST <= ratio <= _MOST]
    return sorted(fitting, key=lambda unit: abs(math.log(ratios[unit] / _USUAL)))
