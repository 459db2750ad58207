"""Ratios as sums of trips: over each vehicle's years, or over windows of time.

Both take a history: all the trips and days of some vehicles. With trips in order, any period is a run of rows, and its
sums are differences of running totals, in whole numbers.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.compiled import compiled
from fleetrisk.config.rules import Rules
from fleetrisk.telematics.catalogue import FAMILIES, FEED_MEASURES, MEASURES, RATIOS, UNFAMILIAR, ratio_name
from fleetrisk.telematics.records import DAY, HOUR, MINUTE, Array
from fleetrisk.telematics.regions import LEVELS

SUMS = pa.schema(
    {"km": pa.float64(), "driving_hours": pa.float64(), "trips": pa.int64()}
    | dict.fromkeys((*RATIOS, *FEED_MEASURES), pa.float64())
)
VEHICLE_YEARS = pa.schema([("vehicle_id", pa.string()), ("year", pa.int32()), *SUMS])
_TIME = pa.timestamp("us", "UTC")
ENDS = pa.schema({"first_start": _TIME, "last_end": _TIME})
_VEHICLE_STEP = 2**43
"""Milliseconds: longer than any history, so that a vehicle and a time make one number."""


def year_table(trips: pa.Table, days: pa.Table, rules: Rules) -> pa.Table:
    """A trip counts in its `year`, and unobserved distance in that of its UTC day."""
    vehicles, days = trips["vehicle_id"].unique(), _silent(days)
    order, keys = _ordered(_keys(trips, vehicles, trips["year"].to_numpy()))
    periods, first = np.unique(keys, return_index=True)
    unobserved = _unobserved(days, _keys(days, vehicles, pc.year(days["day"]).to_numpy()), periods, periods)
    sums = _sums(trips, order, first, np.append(first[1:], len(keys))[: len(first)], unobserved, rules, len(keys))
    owners = trips.select(["vehicle_id", "year"]).take(order[first])
    return pa.table([*owners.columns, *sums], schema=VEHICLE_YEARS)


def window_table(windows: pa.Table, trips: pa.Table, days: pa.Table, rules: Rules, recent_trips: int) -> pa.Table:
    """Those of the windows (vehicle_id, opens, closes, and any more) that hold anything, with their SUMS and ENDS."""
    vehicles, days = windows["vehicle_id"].unique(), _silent(days)
    opens, closes = (_keys(windows, vehicles, _milliseconds(windows[edge])) for edge in ("opens", "closes"))
    # Until its standstill has passed, later driving could still lengthen a trip, and so move it out of the window.
    closes -= round(rules.standstill_minutes * MINUTE)
    order, keys = _ordered(_keys(trips, vehicles, _milliseconds(trips["end_time"])), trips["start_time"])
    first = np.searchsorted(keys, opens)
    end = np.maximum(first, np.searchsorted(keys, closes, side="right"))
    day_ends = days["day"].cast(pa.int32()).to_numpy().astype(np.int64) * DAY + DAY - 1
    unobserved = _unobserved(days, _keys(days, vehicles, day_ends), opens, closes)

    sums = _sums(trips, order, first, end, unobserved, rules, recent_trips)
    earliest = _least(_milliseconds(trips["start_time"])[order], first, end)
    ends = [pa.array(time * 1000, _TIME, mask=end == first) for time in (earliest, _last(keys, end) % _VEHICLE_STEP)]
    whole = pa.table([*windows.columns, *sums, *ends], schema=pa.schema([*windows.schema, *SUMS, *ENDS]))
    return whole.filter((end > first) | (unobserved > 0))


def _silent(days: pa.Table) -> pa.Table:
    return days.select(["vehicle_id", "day", "unobserved_m"]).filter(pc.field("unobserved_m") > 0)


def _milliseconds(times: pa.ChunkedArray) -> Array:
    return times.cast(pa.int64()).to_numpy() // 1000


def _keys(rows: pa.Table, vehicles: pa.Array, within: Array) -> Array:
    """Rows of other vehicles come out negative."""
    owners = pc.index_in(rows["vehicle_id"], vehicles).fill_null(-1).to_numpy().astype(np.int64)
    return owners * _VEHICLE_STEP + np.clip(within.astype(np.int64), 0, _VEHICLE_STEP - 1)


def _ordered(keys: Array, ties: pa.ChunkedArray | None = None) -> tuple[Array, Array]:
    order = np.argsort(keys) if ties is None else np.lexsort((_milliseconds(ties), keys))
    return order, keys[order]


def _last(values: Array, end: Array) -> Array:
    return np.append(0, values)[end]


def _unobserved(days: pa.Table, keys: Array, low: Array, high: Array) -> Array:
    order, keys = _ordered(keys)
    first, end = np.searchsorted(keys, low), np.searchsorted(keys, high, side="right")
    return _totals(days["unobserved_m"], order, first, np.maximum(first, end))[0]


def _totals(column: pa.ChunkedArray, order: Array, first: Array, end: Array) -> tuple[Array, Array]:
    """Each run's sum, and how many of its values are known."""
    values = column.cast(pa.int64())
    sums = _between(
        np.require((values.fill_null(0) if values.null_count else values).to_numpy(), requirements="W"),
        order,
        first,
        end,
    )
    if not values.null_count:
        return sums, end - first
    return sums, _between(values.is_valid().to_numpy().astype(np.int64), order, first, end)


def _sums(
    trips: pa.Table, order: Array, first: Array, end: Array, unobserved: Array, rules: Rules, recent_trips: int
) -> list[pa.Array]:
    def total(name: str) -> tuple[Array, Array]:
        return _totals(trips[name], order, first, end)

    (metres, _), (driving, timed), (segments, segmented) = map(total, ("distance_m", "driving_ms", "segments"))
    sums = {
        "km": metres / 1000,
        "driving_hours": pa.array(driving / HOUR, mask=(timed == 0) & (end > first)),
        "trips": end - first,
        "ping_interval_s": pc.divide(_quotient(driving, segments, timed), 1000),
        "unobserved_share": _quotient(unobserved, metres + unobserved, segmented),  # a vendor's trips have no segments
        UNFAMILIAR: _unfamiliar(trips, order, first, end, rules, recent_trips),
    }
    for family in FAMILIES:
        for measure, unit in MEASURES.items():
            whole = None if unit == "count" else total(f"{family.name}_known_{unit}")[0]
            for condition in family.conditions:
                part, known = total(f"{condition}_{unit}")
                sums[ratio_name(condition, measure)] = _quotient(part, known if whole is None else whole, known)
    return [sums[name] for name in SUMS.names]


def _quotient(part: Array, whole: Array, known: Array) -> pa.Array:
    return pa.array(part / np.maximum(whole, 1), mask=(known == 0) | (whole == 0))


def _unfamiliar(trips: pa.Table, order: Array, first: Array, end: Array, rules: Rules, recent: int) -> pa.Array:
    """Distinct routes over trips, of a period's most recent ones on highways."""
    placed = pc.and_(trips["start_county"].is_valid(), trips["end_county"].is_valid())
    on_highways = pc.and_(placed, pc.greater_equal(trips["highway_m"], rules.highway_km * 1000)).fill_null(False)
    rows = np.flatnonzero(on_highways.to_numpy()[order])
    # Counties of one name lie in many provinces.
    places = trips.select([f"{side}_{level}" for side in ("start", "end") for level in LEVELS]).take(order[rows])
    routes = np.zeros(len(rows), np.int64)
    for column in places.columns:
        names = column.combine_chunks().dictionary_encode(null_encoding="encode")
        longer = pa.array(routes * len(names.dictionary) + names.indices.to_numpy()).dictionary_encode()
        routes = longer.indices.to_numpy().astype(np.int64)
    end = np.searchsorted(rows, end)
    first = np.maximum(np.searchsorted(rows, first), end - recent)
    return _quotient(_distinct(routes, first, end), end - first, end - first)


@compiled()
def _between(values: Array, order: Array, first: Array, end: Array) -> Array:
    running = np.zeros(len(order) + 1, np.int64)
    for row in range(len(order)):
        running[row + 1] = running[row] + values[order[row]]
    sums = np.empty(len(first), np.int64)
    for period in range(len(first)):
        sums[period] = running[end[period]] - running[first[period]]
    return sums


@compiled()
def _least(values: Array, first: Array, end: Array) -> Array:
    least = np.empty(len(first), np.int64)
    for period in range(len(first)):
        least[period] = values[first[period]] if end[period] > first[period] else 0
        for row in range(first[period], end[period]):
            least[period] = min(least[period], values[row])
    return least


@compiled()
def _distinct(codes: Array, first: Array, end: Array) -> Array:
    counts, seen_in = np.zeros(len(first), np.int64), np.zeros(len(codes), np.int64)
    for period in range(len(first)):
        for row in range(first[period], end[period]):
            counts[period] += seen_in[codes[row]] != period + 1
            seen_in[codes[row]] = period + 1
    return counts
