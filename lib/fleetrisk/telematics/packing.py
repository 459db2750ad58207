"""Pings as a few large binary blocks, so that the shuffle moves bytes rather than rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.compiled import compiled
from fleetrisk.telematics.records import CAPACITY, DAY, NO_LOAD, NO_SPEED, PACKED, PER_DEGREE, PER_KMH, SLICE, Array

BLOCKS = pa.schema(
    {
        "bucket": pa.int32(),
        "slice": pa.int32(),
        "first_time": pa.int64(),
        "vehicles": pa.list_(pa.string()),
        "records": pa.binary(),
    }
)
CAPACITY_SLICE = -(2**31)
"""Sorts a bucket's capacities ahead of its pings."""

_VEHICLES_PER_BLOCK = 1 << 16
_PINGS_PER_BLOCK = 4000
_CHUNK_ROWS = (200_000, 4_000_000)
_HIGHEST_KMH = 250
"""Above this a speed or limit is a receiver's code for unknown."""


def pack(tables: Iterable[pa.Table], buckets: int, days: tuple[int, ...] | None) -> Iterator[pa.RecordBatch]:
    """Blocks of the screened pings that fall on the given days, each of one bucket and one slice of time."""
    enough = np.clip(buckets * _PINGS_PER_BLOCK, *_CHUNK_ROWS)
    held: list[pa.Table] = []
    rows = 0
    for table in tables:
        held.append(table)
        if (rows := rows + len(table)) >= enough:
            yield from _pack_chunk(pa.concat_tables(held), buckets, days)
            held, rows = [], 0
    if rows:
        yield from _pack_chunk(pa.concat_tables(held), buckets, days)


def pack_capacities(vehicles: pa.Array, since: pa.Array, kg: pa.Array, buckets: int) -> pa.RecordBatch:
    bucket = _buckets(vehicles, buckets)
    order = np.argsort(bucket, kind="stable")
    present, starts = np.unique(bucket[order], return_index=True)
    records = np.empty(len(order), CAPACITY)
    records["since"], records["kg"] = since.to_numpy()[order], kg.to_numpy()[order]
    edges = np.append(starts, len(order)).astype(np.int32)
    names = pa.ListArray.from_arrays(edges, vehicles.cast(pa.string()).take(order))
    return _blocks(present, np.full(len(present), CAPACITY_SLICE), np.zeros(len(present), int), names, records, edges)


def _pack_chunk(table: pa.Table, buckets: int, days: tuple[int, ...] | None) -> Iterator[pa.RecordBatch]:
    chunk = table.combine_chunks().to_batches()[0]
    values = {name: chunk[name].to_numpy() for name in chunk.schema.names if name != "vehicle_id"}
    time, kept = values["time"], values["kept"].astype(bool)
    if days is not None:
        kept &= np.isin(time // DAY, days)
    if not kept.any():
        return

    # A lane is a bucket's vehicles, or as many of them as a block can number.
    names, codes = chunk["vehicle_id"].dictionary, chunk["vehicle_id"].indices
    bucket = _buckets(names, buckets)
    order = np.argsort(bucket, kind="stable")
    seat = (np.arange(len(order)) - np.searchsorted(bucket[order], bucket[order])) % _VEHICLES_PER_BLOCK
    lane_edges = np.append(np.flatnonzero(seat == 0), len(order)).astype(np.int32)
    lanes, seats = np.empty((2, len(order)), np.int64)
    lanes[order], seats[order] = np.cumsum(seat == 0) - 1, seat

    vehicle = pc.fill_null(codes, 0).to_numpy()
    keys, counts, first_slice = _count(vehicle, time, kept, lanes, len(lane_edges) - 1)
    ends = np.cumsum(counts)
    records = np.empty(ends[-1], PACKED)
    fields = (values[name] for name in ("lat", "lon", "load", "speed", "limit", "state_and_road", "part"))
    _scatter(records, ends - counts, keys, seats, vehicle, time, *fields)

    filled = np.flatnonzero(counts)
    slices, lane = np.divmod(filled, len(lane_edges) - 1)
    edges = np.append(0, ends[filled]).astype(np.int32)
    first_time = (slices + first_slice) * SLICE + records["offset"][edges[:-1]]
    lane_names = pa.ListArray.from_arrays(lane_edges, names.take(order)).take(lane)
    yield _blocks(bucket[order[lane_edges[lane]]], slices + first_slice, first_time, lane_names, records, edges)


def _blocks(
    bucket: Array, slices: Array, first: Array, names: pa.Array, records: Array, edges: Array
) -> pa.RecordBatch:
    buffers = [None, pa.py_buffer(edges * np.int32(records.itemsize)), pa.py_buffer(records.view(np.uint8))]
    payload = pa.Array.from_buffers(pa.binary(), len(bucket), buffers)
    return pa.record_batch([bucket.astype(np.int32), slices.astype(np.int32), first, names, payload], schema=BLOCKS)


def _buckets(names: pa.Array, buckets: int) -> Array:
    names = names.cast(pa.large_binary())
    offsets = np.frombuffer(names.buffers()[1], np.int64)[names.offset :][: len(names) + 1].copy()
    return _hash(np.frombuffer(names.buffers()[2] or b"", np.uint8).copy(), offsets, buckets)


@compiled()
def _hash(text: Array, offsets: Array, buckets: int) -> Array:
    """FNV-1a, which unlike Python's hash is the same in every process."""
    result = np.empty(len(offsets) - 1, np.int64)
    for name in range(len(result)):
        value = np.uint64(0xCBF29CE484222325)
        for at in range(offsets[name], offsets[name + 1]):
            value = (value ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
        result[name] = (value ^ (value >> np.uint64(29))) % np.uint64(buckets)
    return result


@compiled()
def _count(vehicle: Array, time: Array, kept: Array, lanes: Array, lane_count: int) -> tuple[Array, Array, int]:
    """Each row's block, or -1; the rows of each block; and the first slice."""
    low, high = 2**62, -(2**62)
    for row in range(len(time)):
        if kept[row]:
            low, high = min(low, time[row]), max(high, time[row])
    first_slice = low // SLICE
    keys = np.empty(len(time), np.int32)
    counts = np.zeros((high // SLICE - first_slice + 1) * lane_count, np.int64)
    for row in range(len(time)):
        keys[row] = (time[row] // SLICE - first_slice) * lane_count + lanes[vehicle[row]] if kept[row] else -1
        if kept[row]:
            counts[keys[row]] += 1
    return keys, counts, first_slice


@compiled()
def _scatter(
    records: Array,
    cursors: Array,
    keys: Array,
    seats: Array,
    vehicle: Array,
    time: Array,
    lat: Array,
    lon: Array,
    load: Array,
    speed: Array,
    limit: Array,
    state_and_road: Array,
    part: Array,
) -> None:
    for row in range(len(keys)):
        if keys[row] < 0:
            continue
        ping = records[cursors[keys[row]]]
        cursors[keys[row]] += 1
        ping.offset = time[row] % SLICE
        ping.lat = np.rint(lat[row] * PER_DEGREE)
        ping.lon = np.rint(lon[row] * PER_DEGREE)
        ping.load = NO_LOAD if np.isnan(load[row]) else load[row]
        ping.speed = int(speed[row] * PER_KMH + 0.5) if 0 <= speed[row] <= _HIGHEST_KMH else NO_SPEED
        ping.limit = int(limit[row] * PER_KMH + 0.5) if 0 < limit[row] <= _HIGHEST_KMH else NO_SPEED
        ping.vehicle = seats[vehicle[row]]
        ping.part = part[row]
        ping.state_and_road = state_and_road[row]
