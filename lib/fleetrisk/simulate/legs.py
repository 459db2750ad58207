"""The ideal track. A trip is one or more hops, each with its own load; a hop is straight legs at steady speeds.

Legs and stops last whole minutes, so pings a minute apart see every change. Lengths of stops, speeds and loads all keep
clear of the thresholds that define trips and conditions.
"""

import numpy as np

from fleetrisk.simulate import world
from fleetrisk.simulate.clock import HOUR, MINUTE
from fleetrisk.simulate.fleet import Fleet
from fleetrisk.simulate.runs import Runs

ROAD_CLASSES = ("urban", "rural", "highway")
SPEED_LIMITS = np.array([50, 70, 100])
_LEG_KM = np.array([2.5, 6.0, 15.0])
# Shares of capacity when empty, loaded, full and overloaded.
_LOADS = np.array([[0.0, 0.03], [0.15, 0.8], [0.92, 0.99], [1.05, 1.4]])

LEG = np.dtype(
    [(name, np.int64) for name in ("start", "end")]
    + [(name, np.float64) for name in ("lat0", "lon0", "lat1", "lon1", "km")]
    + [(name, np.int32) for name in ("vehicle", "load")]
    + [("road", np.int8), ("ends_trip", np.bool_)],
    align=True,
)


def pick(rng: np.random.Generator, shares: np.ndarray) -> np.ndarray:
    """A column for each row, drawn with that row's shares."""
    return (rng.random((len(shares), 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)


def lay_legs(
    rng: np.random.Generator,
    fleet: Fleet,
    vehicle: np.ndarray,
    departure: np.ndarray,
    origin: np.ndarray,
    hops: Runs,
    target: np.ndarray,
) -> tuple[np.ndarray, Runs, np.ndarray]:
    """One trip for each vehicle, by way of each hop's `target`: the legs, their runs by trip, and where trips end."""
    hop_origin = np.roll(target, 1)
    hop_origin[hops.first] = origin
    course = target - hop_origin
    crow_km = np.abs(course)
    by_hop = Runs(4 + (crow_km / 14).astype(int))
    by_trip = Runs(hops.total(by_hop.lengths))
    hop, trip, count = by_hop.of_row, by_trip.of_row, len(by_hop.of_row)

    legs_from_an_end = np.minimum(by_hop.rank, by_hop.lengths[hop] - 1 - by_hop.rank)
    road = np.minimum(legs_from_an_end, np.digitize(crow_km, [18, 35])[hop])
    pace = np.where(
        _speeding(rng, fleet, vehicle, by_trip), rng.uniform(1.12, 1.3, count), rng.uniform(0.55, 0.9, count)
    )
    km_a_minute = SPEED_LIMITS[road] * pace / 60

    # A zigzag, turned and stretched to reach the target; whole minutes then leave it a little off.
    zigzag = _LEG_KM[road] * rng.uniform(0.5, 1.5, count) * np.exp(1j * rng.uniform(-0.55, 0.55, count))
    steps = zigzag * (course / by_hop.total(zigzag))[hop]
    minutes = np.maximum(np.rint(np.abs(steps) / km_a_minute), 1).astype(np.int64)
    steps *= minutes * km_a_minute / np.abs(steps)
    reached = origin[trip] + by_trip.running(steps)
    left = np.roll(reached, 1)
    left[by_trip.first] = origin
    pause = _pauses(rng, fleet, vehicle, by_hop, by_trip, minutes)

    legs = np.zeros(count, LEG)
    legs["vehicle"] = vehicle[trip]
    legs["end"] = departure[trip] + (by_trip.running(minutes + pause) - pause) * MINUTE
    legs["start"] = legs["end"] - minutes * MINUTE
    legs["lat0"], legs["lon0"] = world.lat_lon(left)
    legs["lat1"], legs["lon1"] = world.lat_lon(reached)
    legs["km"] = world.great_circle_km(legs["lat0"], legs["lon0"], legs["lat1"], legs["lon1"])
    legs["road"] = road
    legs["load"] = _loads(rng, fleet, vehicle[hops.of_row])[hop]
    legs["ends_trip"][by_trip.last] = True
    return legs, by_trip, reached[by_trip.last]


def speed_kmh(legs: np.ndarray) -> np.ndarray:
    return legs["km"] * HOUR / (legs["end"] - legs["start"])


def _speeding(rng: np.random.Generator, fleet: Fleet, vehicle: np.ndarray, by_trip: Runs) -> np.ndarray:
    """One habit sets the share of trips with speeding, and another the share of all legs."""
    chance = fleet.speeding_trip_chance[vehicle]
    share = np.minimum(fleet.speeding_share[vehicle] / chance, 1)
    length = np.maximum(np.floor(share * by_trip.lengths + rng.random(len(vehicle))), 1).astype(int)
    first = rng.integers(by_trip.lengths - length + 1)
    length *= rng.random(len(vehicle)) < chance
    into_spell = by_trip.rank - first[by_trip.of_row]
    return (into_spell >= 0) & (into_spell < length[by_trip.of_row])


def _pauses(
    rng: np.random.Generator, fleet: Fleet, vehicle: np.ndarray, by_hop: Runs, by_trip: Runs, minutes: np.ndarray
) -> np.ndarray:
    """Minutes stopped after each leg: briefly at drops and in traffic, and for a rest when the driver takes one."""
    trips, count = len(vehicle), len(minutes)
    stops = rng.random(count) < 0.05
    stops[by_hop.last] = True
    stint = np.where(
        rng.random(trips) < fleet.skipped_rest_chance[vehicle],
        240 + fleet.overrun_minutes[vehicle] * rng.uniform(0.7, 1.3, trips),
        rng.uniform(120, 200, trips),
    )[by_trip.of_row]
    driven = by_trip.running(minutes)
    rests = driven // stint > (driven - minutes) // stint
    return np.where(rests, rng.integers(25, 46, count), stops * rng.integers(2, 13, count))


def _loads(rng: np.random.Generator, fleet: Fleet, vehicle: np.ndarray) -> np.ndarray:
    state = pick(rng, fleet.load_shares[vehicle])
    state += (state == 2) & (rng.random(len(vehicle)) < fleet.overload_chance[vehicle])
    return np.rint(rng.uniform(*_LOADS[state].T) * fleet.capacity[vehicle])
