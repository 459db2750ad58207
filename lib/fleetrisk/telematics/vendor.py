"""A vendor's trips as rows of `trips`. What a row cannot tell is null."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.rules import Rules
from fleetrisk.config.sources import TripPart
from fleetrisk.telematics.catalogue import CONDITIONS, FAMILIES, MEASURES, UNFAMILIAR, ratio_name
from fleetrisk.telematics.clock import band_timelines, local_years
from fleetrisk.telematics.records import HOUR, Array
from fleetrisk.telematics.regions import LEVELS, Layer, locate
from fleetrisk.telematics.tables import TRIPS, crossings
from fleetrisk.telematics.vendor_rows import DELIVERED_TRIPS, FASTEST_KMH, LONGEST

_ENDS = ("start", "end")
_BANDS = next(list(family.conditions) for family in FAMILIES if family.name == "clock")
Sums = Array
"""Metres, milliseconds and a count, each for every trip. NaN is unknown."""


def vendor_trip_table(rows: pa.Table, rules: Rules, layers: Sequence[Layer], named: Collection[str]) -> pa.Table:
    """`rows` are delivered trips with their vehicle's `timezone` and capacity in `kg`, and `driven_ms` since its rest.

    `named` are the levels for which the vendor names regions.
    """
    given = {name: rows[name].combine_chunks() for name in rows.column_names}

    def number(name: str, scale: int = 1) -> Array:
        return given[name].cast(pa.float64()).to_numpy(False) * scale

    start, end = (given[f"{side}_time"].cast(pa.timestamp("ms", "UTC")).cast(pa.int64()).to_numpy() for side in _ENDS)
    metres, ms = number("distance", 1000).round(), number("driving_time", 1000).round()
    whole = np.array([metres, ms, np.ones(len(rows))])

    def of_whole_trips(holds: dict[str, Array], known: Array) -> dict[str, Sums]:
        return {condition: np.where(known, whole * where, np.nan) for condition, where in holds.items()}

    short, long = metres < rules.short_km * 1000, metres > rules.long_km * 1000
    sums = {"short_distance": whole * short, "medium_distance": whole * (~short & ~long), "long_distance": whole * long}
    places = _places(given, layers, named, rules)
    sums |= of_whole_trips(*crossings(places["start"], places["end"], len(rows)))

    def is_one_of(name: str, *words: str) -> Array:
        return pc.is_in(given[name], pa.array(words)).to_numpy(False)

    load, capacity = number("load"), np.nan_to_num(number("kg"), nan=rules.capacity_kg or np.nan)
    weighed = ~np.isnan(load + capacity)
    empty = np.where(weighed, load <= rules.empty_share * capacity, is_one_of("load_state", "empty"))
    full = ~empty & np.where(weighed, load >= rules.full_share * capacity, is_one_of("load_state", "full", "overload"))
    stated = given["load_state"].is_valid().to_numpy(False)
    sums |= of_whole_trips({"empty": empty, "loaded": ~empty & ~full, "full_load": full}, weighed | stated)
    over = np.where(weighed, load > capacity, number("overloaded"))
    sums |= of_whole_trips({"overload": over}, ~np.isnan(over))

    bands = _by_the_clock(start, end, whole, given["timezone"], rules)
    sums |= dict(zip(_BANDS, np.where(is_one_of("times", "booking"), np.nan, bands), strict=True))
    tired = np.clip(number("driven_ms") + ms - round(rules.fatigue_hours * HOUR), 0, ms)
    sums["fatigue"] = np.array([(metres * tired / np.maximum(ms, 1)).round(), tired, np.sign(tired)])
    sped = np.minimum([number("speeding_distance", 1000).round(), number("speeding_time", 1000).round()], whole[:2])
    top, limit = number("max_speed"), (rules.speed_limit_kmh or np.nan) + rules.speeding_tolerance_kmh
    by_top_speed = np.where((top > 0) & (top <= FASTEST_KMH), np.heaviside(top - limit, 0), np.nan)
    by_vendor = np.sign(np.fmax(number("speeding_distance"), number("speeding_time")))
    sums["speeding"] = np.array([*sped, np.where(np.isnan(by_vendor), by_top_speed, by_vendor)])

    counted = {
        "distance_m": metres,
        "driving_ms": ms,
        "year": local_years(start, given["timezone"].dictionary_encode()),
    }
    counted["highway_m"] = np.minimum(number("highway_distance", 1000).round(), metres)
    for family in FAMILIES:
        found = {condition: sums.get(condition, whole * np.nan) for condition in family.conditions}
        known = np.where(np.isnan([*found.values()]).all(axis=0), 0, whole)
        counted |= {f"{family.name}_known_m": known[0], f"{family.name}_known_ms": known[1]}
        for condition, values in found.items():
            counted |= {f"{condition}_{unit}": value for unit, value in zip(MEASURES.values(), values, strict=True)}
    columns = given | {name: pa.array(values, from_pandas=True) for name, values in counted.items()}
    columns |= {f"{side}_{level}": places[side].get(level, pa.nulls(len(rows))) for side in _ENDS for level in LEVELS}
    return pa.table(columns | {"segments": pa.nulls(len(rows))}).select(TRIPS.names).cast(TRIPS)


def _places(
    given: dict[str, pa.Array], layers: Sequence[Layer], named: Collection[str], rules: Rules
) -> dict[str, dict[str, pa.Array]]:
    """Both ends of a trip are named alike: by the boundaries if both have a position, and otherwise by the vendor."""
    has_fixes = pc.and_(given["start_lat"].is_valid(), given["end_lat"].is_valid())
    among_them = pa.array(np.cumsum(fixed := has_fixes.to_numpy(False)) - 1, mask=~fixed)
    places = {}
    for side in _ENDS:
        lat, lon = (given[f"{side}_{axis}"].filter(has_fixes).to_numpy(False) for axis in ("lat", "lon"))
        found = {level: given[f"{side}_{level}"] for level in named}
        for level, names in locate(layers, lat, lon, rules.region_snap_km).items():
            found[level] = pc.if_else(has_fixes, names.take(among_them), found.get(level, pa.scalar(None, pa.string())))
        places[side] = {level: found[level] for level in LEVELS if level in found}
    return places


def _by_the_clock(start: Array, end: Array, whole: Sums, zones: pa.Array, rules: Rules) -> Array:
    """Each band's sums. Driving is spread evenly from a trip's start to its end."""
    shares, counts = np.zeros((2, len(_BANDS), len(start)))
    for zone in zones.unique().to_pylist():
        rows = np.flatnonzero(pc.equal(zones, zone).to_numpy(False))
        [edges], [entered] = band_timelines(int(start[rows].min()), int(end[rows].max()), [zone], rules.bands)
        is_band = entered[:-1] == np.arange(len(_BANDS))[:, None]
        lengths = is_band * np.append(np.diff(edges[:-1]), 0)
        times = np.array([start[rows], end[rows]])
        at = np.searchsorted(edges, times, side="right") - 1
        so_far = (lengths.cumsum(axis=1) - lengths)[:, at] + is_band[:, at] * (times - edges[at])
        shares[:, rows] = (so_far[:, 1] - so_far[:, 0]).cumsum(axis=0) / np.maximum(times[1] - times[0], 1)
        counts[:, rows] = is_band[:, at[0]]
    shares[:, np.isnan(whole[1]) | (end == start) | (end - start > LONGEST)] = np.nan
    # Running totals are rounded, so that the bands add up to the trip.
    metres, ms = (np.diff((shares * total).round(), axis=0, prepend=0) for total in whole[:2])
    return np.stack([metres, ms, counts], axis=1)


def named_levels(columns: Collection[str]) -> list[str]:
    return [level for level in LEVELS if all(f"{side}_{level}" in columns for side in _ENDS)]


def supported_ratios(
    columns: Collection[str], part: TripPart, rules: Rules, levels: Collection[str], has_capacities: bool
) -> set[str]:
    """Those that trips with these of our columns can fill. `levels` are those of the `regions` source."""
    named = set(named_levels(columns))
    if all(f"{side}_{axis}" in columns for side in _ENDS for axis in ("lat", "lon")):
        named.update(levels)
    row: dict[str, object] = {field.name: 1.0 for field in DELIVERED_TRIPS if field.type == pa.float64()}
    row = {name: value for name, value in (row | {"load_state": "empty"}).items() if name in columns}
    row |= {f"{side}_{level}": "a" for side in _ENDS for level in named}
    row |= {f"{side}_time": datetime(2020, 1, 1, hour, tzinfo=UTC) for hour, side in enumerate(_ENDS)}
    row |= {"times": part.times} | ({} if part.times == "booking" else {"driving_time": 1.0})
    row["overloaded"] = False if "load_state" in columns and "overload" in part.load_states else None
    context = {
        "timezone": "UTC",
        "kg": 1.0 if has_capacities else None,
        "driven_ms": 0 if part.times == "driving" else None,
    }
    trip = pa.Table.from_pylist([row], DELIVERED_TRIPS)
    for name, value in context.items():
        trip = trip.append_column(name, pa.array([value]))
    [made] = vendor_trip_table(trip, rules, (), named).to_pylist()
    return {
        ratio_name(condition, measure)
        for condition in CONDITIONS
        for measure, unit in MEASURES.items()
        if made[f"{condition}_{unit}"] is not None
    } | ({UNFAMILIAR} if made["highway_m"] is not None and "county" in named else set())
