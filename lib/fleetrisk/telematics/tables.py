"""The kernel's output as rows of `trips` and `vehicle_days`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.rules import Rules
from fleetrisk.telematics.catalogue import CONDITIONS, FAMILIES, MEASURES
from fleetrisk.telematics.clock import local_years
from fleetrisk.telematics.kernel import SLOTS
from fleetrisk.telematics.records import FATES, PER_DEGREE, Array
from fleetrisk.telematics.regions import LEVELS, Layer, locate

_ENDS = ("start", "end")
_TIME = pa.timestamp("us", "UTC")

TRIPS = pa.schema(
    {"vehicle_id": pa.string(), "start_time": _TIME, "end_time": _TIME, "year": pa.int32()}
    | dict.fromkeys(("distance_m", "driving_ms", "segments", "highway_m"), pa.int64())
    | {f"{end}_{axis}": pa.float64() for end in _ENDS for axis in ("lat", "lon")}
    | {f"{end}_{level}": pa.string() for end in _ENDS for level in LEVELS}
    | {f"{condition}_{unit}": pa.int64() for condition in CONDITIONS for unit in MEASURES.values()}
    | {f"{family.name}_known_{unit}": pa.int64() for family in FAMILIES for unit in ("m", "ms")}
)
VEHICLE_DAYS = pa.schema(
    {"vehicle_id": pa.string(), "day": pa.date32()} | dict.fromkeys((*FATES, "unobserved_m"), pa.int64())
)


def day_table(vehicles: pa.Array, days: Array, fates: Array) -> pa.Table:
    day = pa.array(days["day"].astype(np.int32), pa.date32())
    return pa.table([vehicles.take(days["vehicle"]), day, *fates.T, days["unobserved_m"]], schema=VEHICLE_DAYS)


def trip_table(
    vehicles: pa.Array, runs: Array, sums: Array, rules: Rules, timezones: pa.DictionaryArray, layers: Sequence[Layer]
) -> pa.Table:
    """A condition's columns are null where nothing of the trip is known of it."""
    summed = dict(zip(SLOTS, np.ascontiguousarray(sums.transpose(1, 2, 0)), strict=True))
    whole = summed["all"]
    columns = {
        "vehicle_id": vehicles.take(runs["vehicle"]),
        "year": local_years(runs["start"], timezones.take(runs["vehicle"])),
        "distance_m": whole[0],
        "driving_ms": whole[1],
        "segments": runs["segments"],
        "highway_m": _where_known([summed["highway"][0]], summed["road_known"][1] > 0)[0],
    }
    places = {}
    for end in _ENDS:
        lat, lon = runs[f"{end}_lat"] / PER_DEGREE, runs[f"{end}_lon"] / PER_DEGREE
        places[end] = locate(layers, lat, lon, rules.region_snap_km)
        columns |= {f"{end}_time": runs[end] * 1000, f"{end}_lat": lat, f"{end}_lon": lon}
        columns |= {f"{end}_{level}": places[end].get(level, pa.nulls(len(runs), pa.string())) for level in LEVELS}

    short, long = whole[0] < rules.short_km * 1000, whole[0] > rules.long_km * 1000
    crossed, placed = crossings(places["start"], places["end"], len(runs))
    of_whole_trips = {"short_distance": short, "medium_distance": ~short & ~long, "long_distance": long} | crossed
    summed |= {condition: whole * holds for condition, holds in of_whole_trips.items()}
    summed |= {f"{family}_known": whole for family in ("distance", "clock", "fatigue")}
    summed["region_known"] = whole * placed

    conditions = {family.name: list(family.conditions) for family in FAMILIES}
    heaviest_first = conditions["load"][::-1]  # which settles ties
    main_load = np.argmax([summed[condition][0] for condition in heaviest_first], axis=0)
    counts = (
        of_whole_trips
        | {condition: main_load == index for index, condition in enumerate(heaviest_first)}
        | {condition: runs["start_band"] == index for index, condition in enumerate(conditions["clock"])}
        | {condition: summed[condition][1] > 0 for condition in ("fatigue", "speeding")}
        | {"overload": runs["overload_spells"]}
    )
    for family in FAMILIES:
        known = summed[f"{family.name}_known"]
        columns |= {f"{family.name}_known_m": known[0], f"{family.name}_known_ms": known[1]}
        for condition in family.conditions:
            is_known = (known[1] > 0) & (condition in counts)
            values = (*summed[condition], counts.get(condition, is_known).astype(np.int64))
            names = (f"{condition}_{unit}" for unit in MEASURES.values())
            columns.update(zip(names, _where_known(values, is_known), strict=True))
    return pa.table([columns[name] for name in TRIPS.names], schema=TRIPS)


def _where_known(columns: Sequence[Array], is_known: Array) -> list[pa.Array]:
    """Whole numbers, without a copy."""
    validity = pa.py_buffer(np.packbits(is_known, bitorder="little"))
    return [pa.Array.from_buffers(pa.int64(), len(values), [validity, pa.py_buffer(values)]) for values in columns]


def crossings(start: dict[str, pa.Array], end: dict[str, pa.Array], trips: int) -> tuple[dict[str, Array], Array]:
    """The region conditions that the given levels can tell, and for which trips."""
    crossed, settled, same = {}, np.zeros(trips, bool), np.zeros(trips, bool)
    for level in start:
        equal = pc.equal(start[level], end[level])
        same = equal.fill_null(False).to_numpy(False)
        crossed[f"inter_{level}"] = ~settled & ~equal.fill_null(True).to_numpy(False)
        settled |= crossed[f"inter_{level}"]
    if "county" in start:
        crossed["intra_county"] = same & ~settled
    return crossed, settled | same
