"""The true trips, measured on the ideal track and not on pings."""

import numpy as np
import pyarrow as pa

from fleetrisk.simulate import world
from fleetrisk.simulate.clock import BAND_STARTS, HOUR, MINUTE, SECOND, Calendar
from fleetrisk.simulate.fleet import Fleet
from fleetrisk.simulate.legs import ROAD_CLASSES, SPEED_LIMITS, speed_kmh
from fleetrisk.simulate.runs import Runs

INSTANT = pa.timestamp("ms", "UTC")


def true_trips(legs: np.ndarray, fleet: Fleet, calendar: Calendar) -> pa.Table:
    """Each condition has `_km`, `_seconds` and `_count` columns, which add up over trips to the ratios' numerators."""
    opens = np.roll(legs["ends_trip"], 1)
    trips = Runs.opening_at(opens)
    start, end, km = (np.ascontiguousarray(legs[name]) for name in ("start", "end", "km"))
    duration = end - start
    seconds = duration / SECOND
    trip_km, trip_seconds = trips.total(km), trips.total(seconds)
    first, last = legs[trips.first], legs[trips.last]
    origin, destination = world.county_at(first["lat0"], first["lon0"]), world.county_at(last["lat1"], last["lon1"])

    # The share of each leg that is in each condition.
    load = legs["load"] / fleet.capacity[legs["vehicle"]]
    loads = {"empty": load <= 0.05, "loaded": (load > 0.05) & (load < 0.9), "full_load": load >= 0.9}
    edge = np.searchsorted(calendar.band_edges, start, side="right")
    before_edge = np.minimum((calendar.band_edges[edge] - start) / duration, 1)
    band, next_band = (edge - 1) % len(BAND_STARTS), edge % len(BAND_STARTS)
    stints = Runs.opening_at(opens | (start - np.roll(end, 1) >= 20 * MINUTE))
    shares = loads | {
        "fatigue": np.clip((stints.running(duration) - 4 * HOUR) / duration, 0, 1),
        "speeding": speed_kmh(legs) > SPEED_LIMITS[legs["road"]],
        "overload": load > 1,
    }
    for number, name in enumerate(BAND_STARTS):
        shares[name] = (band == number) * before_edge + (next_band == number) * (1 - before_edge)
    kms = {name: trips.total(km * share) for name, share in shares.items()}
    times = {name: trips.total(seconds * share) for name, share in shares.items()}

    main_load = np.argmax([kms[name] for name in loads], axis=0)
    spell_opens = shares["overload"] & (opens | ~np.roll(shares["overload"], 1))
    counts = {name: main_load == number for number, name in enumerate(loads)}
    counts |= {name: band[trips.first] == number for number, name in enumerate(BAND_STARTS)}
    counts |= {name: times[name] > 0 for name in ("fatigue", "speeding")}
    counts["overload"] = trips.total(spell_opens.astype(int))
    for name, holds in _whole_trip_conditions(trip_km, origin, destination).items():
        kms[name], times[name], counts[name] = trip_km * holds, trip_seconds * holds, holds

    columns = {
        "vehicle_id": pa.array(fleet.ids[first["vehicle"]], pa.string()),
        "start_time": pa.array(start[trips.first], INSTANT),
        "end_time": pa.array(end[trips.last], INSTANT),
        "km": trip_km,
        "seconds": trip_seconds,
        "start_county": pa.array(world.COUNTY_CODES[origin], pa.string()),
        "end_county": pa.array(world.COUNTY_CODES[destination], pa.string()),
        "highway_km": trips.total(km * (legs["road"] == ROAD_CLASSES.index("highway"))),
    }
    for name in kms:
        columns |= {f"{name}_km": kms[name], f"{name}_seconds": times[name]}
        columns[f"{name}_count"] = counts[name].astype(np.int32)
    return pa.table(columns)


def _whole_trip_conditions(km: np.ndarray, origin: np.ndarray, destination: np.ndarray) -> dict[str, np.ndarray]:
    same_province = world.PROVINCE[origin] == world.PROVINCE[destination]
    same_city = world.CITY[origin] == world.CITY[destination]
    return {
        "short_distance": km < 200,
        "medium_distance": (km >= 200) & (km <= 500),
        "long_distance": km > 500,
        "inter_province": ~same_province,
        "inter_city": same_province & ~same_city,
        "inter_county": same_city & (origin != destination),
        "intra_county": origin == destination,
    }
