"""What the vehicles' receivers report of the ideal track, in the order of time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fleetrisk.compiled import compiled
from fleetrisk.simulate import world
from fleetrisk.simulate.clock import HOUR, MINUTE
from fleetrisk.simulate.fleet import Fleet
from fleetrisk.simulate.legs import LEG

Pings = dict[str, np.ndarray]

_TYPES = {
    "vehicle": np.int32,
    "time": np.int64,
    "lat": np.float64,
    "lon": np.float64,
    "speed": np.float64,
    "load": np.int32,
    "road": np.int8,
}
_BATCH_TICKS = 2_000_000
_PARKED_INTERVAL = 10 * MINUTE
_JITTER_DEGREES = 1e-4
_SPEED_ERROR = 0.02


class Receivers:
    def __init__(self, rng: np.random.Generator, fleet: Fleet, origin: int, interval: int, parked_pings: bool) -> None:
        self._rng, self._interval = rng, interval
        self._parked_ticks = _PARKED_INTERVAL // interval if parked_pings else 0
        self._phase = (origin + fleet.clock_offset) % interval
        self._order = np.argsort(self._phase, kind="stable")
        # Every vehicle has a leg behind it, whose end says where it is parked.
        self._legs = np.zeros(fleet.size, LEG)
        self._legs["vehicle"] = np.arange(fleet.size)
        self._legs["start"] = self._legs["end"] = origin - HOUR
        self._legs["lat1"], self._legs["lon1"] = world.lat_lon(fleet.depot)

    def report(self, new_legs: np.ndarray, start: int, end: int) -> Iterator[Pings]:
        """Batches of the pings from `start` until `end`. Each call must start where the last one ended."""
        legs = np.concatenate([self._legs, new_legs])
        legs = legs[np.argsort(legs["vehicle"], kind="stable")]
        size = len(self._order)
        bounds = np.searchsorted(legs["vehicle"], np.arange(size + 1))
        current = bounds[:-1].copy()
        ticks = max(_BATCH_TICKS // size, 1)
        for since, until in pairwise([*range(start, end, ticks * self._interval), end]):
            columns = {name: np.empty(ticks * size, kind) for name, kind in _TYPES.items()}
            jitters = np.empty(ticks * size, np.bool_)
            count = _sample(
                legs, current, bounds[1:], self._order, self._phase, self._interval, self._parked_ticks,
                since, until, jitters, *columns.values(),
            )  # fmt: skip
            yield self._measured({name: values[:count] for name, values in columns.items()}, jitters[:count])
        self._legs = legs[np.arange(len(legs)) >= current[legs["vehicle"]]]

    def _measured(self, pings: Pings, jitters: np.ndarray) -> Pings:
        parked = np.flatnonzero(jitters)
        for name in ("lat", "lon"):
            pings[name][parked] += self._rng.uniform(-_JITTER_DEGREES, _JITTER_DEGREES, len(parked))
            pings[name].round(6, out=pings[name])
        pings["speed"] *= self._rng.uniform(1 - _SPEED_ERROR, 1 + _SPEED_ERROR, len(jitters))
        pings["speed"].round(1, out=pings["speed"])
        return pings


@compiled()
def _sample(
    legs: np.ndarray,
    current: np.ndarray,
    beyond: np.ndarray,
    order: np.ndarray,
    phase: np.ndarray,
    interval: int,
    parked_ticks: int,
    since: int,
    until: int,
    jitters: np.ndarray,
    vehicles: np.ndarray,
    times: np.ndarray,
    lats: np.ndarray,
    lons: np.ndarray,
    speeds: np.ndarray,
    loads: np.ndarray,
    roads: np.ndarray,
) -> int:
    """Fills the columns and returns their length. Going tick by tick, in order of phase, makes a sort needless."""
    row = 0
    for tick in range(since // interval, until // interval + 1):
        for vehicle in order:
            now = tick * interval + phase[vehicle]
            if now < since or now >= until:
                continue
            at = current[vehicle]
            while at + 1 < beyond[vehicle] and legs[at + 1]["start"] <= now:
                at += 1
            current[vehicle] = at
            leg = legs[at]
            if now < leg["end"]:
                duration = leg["end"] - leg["start"]
                done = (now - leg["start"]) / duration
                lats[row] = leg["lat0"] + done * (leg["lat1"] - leg["lat0"])
                lons[row] = leg["lon0"] + done * (leg["lon1"] - leg["lon0"])
                speeds[row], loads[row], jitters[row] = leg["km"] * HOUR / duration, leg["load"], False
            else:
                from_driving = now - leg["end"]
                if at + 1 < beyond[vehicle]:
                    from_driving = min(from_driving, legs[at + 1]["start"] - now)
                # The pings on either side of driving are exact, so that they bound the whole distance.
                jitters[row] = from_driving >= interval
                if jitters[row] and (parked_ticks == 0 or from_driving < MINUTE or (tick + vehicle) % parked_ticks):
                    continue
                lats[row], lons[row] = leg["lat1"], leg["lon1"]
                speeds[row], loads[row] = 0, 0 if leg["ends_trip"] else leg["load"]
            vehicles[row], times[row], roads[row] = vehicle, now, leg["road"]
            row += 1
    return row
