"""Pings as a few large binary blocks, so that the shuffle moves bytes rather than rows."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from fleetrisk.compiled import compiled
from fleetrisk.telematics.records import (
    CAPACITY,
    NEW_SETTING,
    PLACE_WORD,
    SEAT_SHIFT,
    SETTING_WORD,
    SLICE,
    SPEED_SHIFT,
    Array,
    Screened,
    words,
)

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
_PINGS_PER_BLOCK, _PINGS_PER_NAME = 4000, 64
_CHUNK_ROWS = (200_000, 4_000_000)
_SEAT = np.dtype([("lane", "i8"), ("seat", "u8"), ("block", "i8"), ("setting", "u8")])
"""A vehicle's place in the blocks, and what was last packed of it."""


def pack(batches: Iterable[Screened], buckets: int, days: tuple[int, ...] | None) -> Iterator[pa.RecordBatch]:
    """Blocks of the pings that fall on the given days, each of one bucket and one slice of time."""
    held: list[Screened] = []
    rows = 0
    for batch in batches:
        if len((batch := batch if days is None else batch.on(days)).pings):
            held.append(batch)
        enough = np.clip(max(buckets * _PINGS_PER_BLOCK, len(batch.vehicles) * _PINGS_PER_NAME), *_CHUNK_ROWS)
        if (rows := rows + len(batch.pings)) >= enough:
            yield _pack_chunk(held, buckets)
            held, rows = [], 0
    if rows:
        yield _pack_chunk(held, buckets)


def pack_capacities(rows: pa.RecordBatch, buckets: int) -> pa.RecordBatch:
    """Of vehicle_id, since (Unix milliseconds), kg and timezone. The last two may be null."""
    bucket = _buckets(rows["vehicle_id"], buckets)
    order = np.argsort(bucket, kind="stable")
    present, starts = np.unique(bucket[order], return_index=True)
    rows, records = rows.take(order), np.empty(len(order), CAPACITY)
    records["since"], records["kg"] = rows["since"].to_numpy(), rows["kg"].to_numpy(False)
    records["timezone"] = rows["timezone"].fill_null("").to_numpy(False)
    edges = np.append(starts, len(order)).astype(np.int32)
    names = pa.ListArray.from_arrays(edges, rows["vehicle_id"].cast(pa.string()))
    return _blocks(present, np.full(len(present), CAPACITY_SLICE), np.zeros(len(present), int), names, records, edges)


def renumbered(lists: Sequence[pa.Array]) -> tuple[pa.Array, list[Array]]:
    """The distinct names, and each list as places among them."""
    encoded = pa.concat_arrays(lists).dictionary_encode()
    places = encoded.indices.to_numpy().astype(np.uint32)
    return encoded.dictionary, np.split(places, np.cumsum([len(names) for names in lists[:-1]]))


def _pack_chunk(batches: Sequence[Screened], buckets: int) -> pa.RecordBatch:
    names, owners = renumbered([batch.vehicles for batch in batches])

    # A lane is a bucket's vehicles, or as many of them as a block can number.
    bucket = _buckets(names, buckets)
    order = np.argsort(bucket, kind="stable")
    seat = (np.arange(len(order)) - np.searchsorted(bucket[order], bucket[order])) % _VEHICLES_PER_BLOCK
    lane_edges = np.append(np.flatnonzero(seat == 0), len(order)).astype(np.int32)
    seats, lanes = np.empty(len(order), _SEAT), len(lane_edges) - 1
    seats["lane"][order], seats["seat"][order] = np.cumsum(seat == 0) - 1, seat

    def lay(cursors: Array, packed: Array) -> None:
        seats["block"] = -1
        for batch, owner in zip(batches, owners, strict=True):
            _lay(batch.pings, words(batch.pings), owner, seats, first_slice, lanes, cursors, packed)

    slices = np.array([_span(batch.pings) for batch in batches]) // SLICE
    first_slice = slices.min()
    sizes = np.zeros((slices.max() - first_slice + 1) * lanes, np.uint64)
    lay(sizes, np.empty(0, np.uint64))
    ends = np.cumsum(sizes)
    packed = np.empty(ends[-1], np.uint64)
    lay(ends - sizes, packed)

    filled = np.flatnonzero(sizes)
    slices, lane = np.divmod(filled + first_slice * lanes, lanes)
    edges = np.append(0, ends[filled]).astype(np.int32)
    first_time = slices * SLICE + (packed[edges[:-1]] % NEW_SETTING).astype(np.int64)
    lane_names = pa.ListArray.from_arrays(lane_edges, names.take(order)).take(lane)
    return _blocks(bucket[order[lane_edges[lane]]], slices, first_time, lane_names, packed, edges)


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
def _span(pings: Array) -> tuple[int, int]:
    first, last = 2**62, -(2**62)
    for row in range(len(pings)):
        first, last = min(first, pings[row].time), max(last, pings[row].time)
    return first, last


@compiled()
def _lay(
    pings: Array,
    as_words: Array,
    owners: Array,
    seats: Array,
    first_slice: int,
    lanes: int,
    cursors: Array,
    packed: Array,
) -> None:
    """Moves each block's cursor past its pings, and writes them unless `packed` is empty."""
    slice_start, first_block = first_slice * SLICE, 0
    for row in range(len(pings)):
        ping, setting = pings[row], as_words[row, SETTING_WORD]
        if not 0 <= ping.time - slice_start < SLICE:
            slice_start, first_block = ping.time // SLICE * SLICE, (ping.time // SLICE - first_slice) * lanes
        seat = seats[owners[np.uint32(ping.vehicle)]]
        block = first_block + seat.lane
        is_new = (seat.block != block) | (seat.setting != setting)
        seat.block, seat.setting = block, setting
        at = cursors[np.uint64(block)]
        cursors[np.uint64(block)] = at + np.uint64(2 + is_new)
        if len(packed):
            head = np.uint64(ping.time - slice_start + is_new * NEW_SETTING + (np.int64(ping.speed) << SPEED_SHIFT))
            packed[at] = head | seat.seat << np.uint64(SEAT_SHIFT)
            packed[at + np.uint64(1)] = as_words[row, PLACE_WORD]
            if is_new:
                packed[at + np.uint64(2)] = setting
