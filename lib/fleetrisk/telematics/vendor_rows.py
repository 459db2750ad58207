"""What can be decided of a vendor's trip on its own: whether it can be true, and how long it drove."""

from collections import Counter
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.config.columns import SOURCE_COLUMNS
from fleetrisk.config.names import word
from fleetrisk.config.sources import TripPart
from fleetrisk.sources import ARROW_TYPES, Batch, Reason
from fleetrisk.telematics.records import DAY, HOUR, Array
from fleetrisk.telematics.screening import NULL_ISLAND_DEGREES, accepted_days

DELIVERED_TRIPS = pa.schema(
    {"file_id": pa.string()}
    | {column.name: ARROW_TYPES[column.kind] for column in SOURCE_COLUMNS["trips"]}
    | {"overloaded": pa.bool_(), "times": pa.string()}
)
"""`load_state` is in our words, and `driving_time` is filled in where the trip's times tell it."""
FASTEST_KMH, SLOWEST_KMH, LONGEST = 250, 3, DAY
_EARTH_KM = 6371.0088
_SLACK_KM, _SLACK_SECONDS = 1, 60
"""Vendors round."""
_LEAST_OF_THE_LINE = 0.9


def screen_trips(batch: Batch, read_at: datetime) -> tuple[pa.Table, Counter[int]]:
    """Refuses impossible trips. Returns the others, and how many start on each UTC day."""
    part, rows = batch.file.part, len(batch.kept)
    assert isinstance(part, TripPart)
    columns = {field.name: batch.columns.get(field.name, pa.nulls(rows)).cast(field.type) for field in DELIVERED_TRIPS}
    numbers = {name: cells.to_numpy(False) for name, cells in columns.items() if cells.type == pa.float64()}
    start, end = (columns[name].cast(pa.int64()).fill_null(0).to_numpy() for name in ("start_time", "end_time"))
    km, seconds, stated = numbers["distance"], (end - start) / 1000, numbers["driving_time"]

    first, last = accepted_days(part, read_at)
    batch.refuse(start // DAY < first, Reason.TOO_EARLY, "start_time")
    batch.refuse(end // DAY > last, Reason.TOO_LATE, "end_time")
    batch.refuse(end < start, Reason.BACKWARDS, "end_time")
    wholes = dict.fromkeys(("speeding_distance", "highway_distance"), km + _SLACK_KM)
    wholes |= dict.fromkeys(("driving_time", "speeding_time"), seconds + _SLACK_SECONDS)
    for name in ("distance", *wholes):
        batch.refuse(numbers[name] < 0, Reason.NEGATIVE, name)
    for name, whole in wholes.items():
        batch.refuse(numbers[name] > whole, Reason.OVER_THE_WHOLE, name)
    at_most = np.where(np.isnan(stated), np.inf if part.times == "booking" else seconds, stated)
    batch.refuse(km > FASTEST_KMH * (at_most + _SLACK_SECONDS) / 3600, Reason.TOO_FAST, "distance")

    for side in ("start", "end"):
        lat, lon = numbers[f"{side}_lat"], numbers[f"{side}_lon"]
        batch.refuse(np.abs(lat) > 90, Reason.OFF_THE_MAP, f"{side}_lat")
        batch.refuse(np.abs(lon) > 180, Reason.OFF_THE_MAP, f"{side}_lon")
        no_fix = ~(np.maximum(np.abs(lat), np.abs(lon)) >= NULL_ISLAND_DEGREES)
        for name in (f"{side}_lat", f"{side}_lon"):
            numbers[name] = np.where(no_fix, np.nan, numbers[name])
            columns[name] = pa.array(numbers[name], mask=no_fix)
    batch.refuse(km + _SLACK_KM < _LEAST_OF_THE_LINE * _straight_km(numbers), Reason.UNDER_THE_LINE, "distance")

    # A span of days, or one at walking pace, is mostly standing.
    drove = (seconds > 0) & (end - start <= LONGEST) & (km >= SLOWEST_KMH * (end - start) / HOUR)
    driving = np.where(np.isnan(stated) & drove & (part.times != "booking"), seconds, stated)
    columns |= _load_states(batch, part, columns["load_state"])
    columns |= {"driving_time": pa.array(driving, from_pandas=True), "times": pa.repeat(part.times, rows)}
    table = pa.table(columns | {"file_id": pa.repeat(batch.file.id, rows)}, schema=DELIVERED_TRIPS)
    days, trips = np.unique(start[batch.kept] // DAY, return_counts=True)
    return table.filter(batch.kept), Counter(dict(zip(days.tolist(), trips.tolist(), strict=True)))


def _straight_km(numbers: dict[str, Array]) -> Array:
    lat, lon, to_lat, to_lon = np.radians([numbers[name] for name in ("start_lat", "start_lon", "end_lat", "end_lon")])
    haversine = np.sin((to_lat - lat) / 2) ** 2 + np.cos(lat) * np.cos(to_lat) * np.sin((to_lon - lon) / 2) ** 2
    return 2 * _EARTH_KM * np.arcsin(np.sqrt(haversine.clip(0, 1)))


def _load_states(batch: Batch, part: TripPart, cells: pa.Array) -> dict[str, pa.Array]:
    states = {word(label): state for state, labels in part.load_states.items() for label in labels}
    words = cells.dictionary_encode()
    ours = [states.get(word(label)) for label in words.dictionary.to_pylist()]
    state = pa.array(ours, pa.string()).take(words.indices)
    batch.refuse(pc.and_(cells.is_valid(), state.is_null()), Reason.LOAD_STATE, "load_state")
    overloaded = pc.equal(state, "overload") if "overload" in part.load_states else pa.nulls(len(state), pa.bool_())
    return {"load_state": state, "overloaded": overloaded}
