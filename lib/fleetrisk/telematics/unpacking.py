"""From a bucket's blocks to its pings, vehicle by vehicle."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.compiled import compiled
from fleetrisk.telematics.packing import renumbered
from fleetrisk.telematics.records import (
    CAPACITY,
    NEW_SETTING,
    PING,
    PLACE_WORD,
    SEAT_SHIFT,
    SETTING_WORD,
    SLICE,
    SPEED_SHIFT,
    Array,
    some,
    words,
)

_ONE, _TWO = np.uint64(1), np.uint64(2)
"""Unsigned indices spare numba a test for negative ones."""


class Block(NamedTuple):
    bucket: int
    slice: int
    vehicles: pa.Array
    records: pa.Buffer | bytes

    @property
    def most_pings(self) -> int:
        return len(self.records) // 16


def blocks_in(batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    for batch in batches:
        columns = batch["bucket"].to_pylist(), batch["slice"].to_pylist(), batch["vehicles"], batch["records"]
        for bucket, time_slice, vehicles, records in zip(*columns, strict=True):
            yield Block(bucket, time_slice, vehicles.values, records.as_buffer())


@dataclass(frozen=True)
class Fleet:
    """Vehicle `i` owns `rows[edges[i]:edges[i + 1]]`."""

    vehicles: pa.Array
    edges: Array
    rows: Array

    @classmethod
    def empty(cls) -> Fleet:
        return cls(pa.array([], pa.string()), np.zeros(1, np.int64), np.empty(0, PING))

    def since(self, times: Array) -> Fleet:
        """Each vehicle's pings from its own time on."""
        kept = self.rows["time"] >= np.repeat(times, np.diff(self.edges))
        counts = np.add.reduceat(kept, self.edges[:-1], dtype=np.int64)
        present = np.flatnonzero(counts)
        return Fleet(self.vehicles.take(present), np.append(0, np.cumsum(counts[present])), some(self.rows, kept))


def unpack(carried: Fleet, blocks: Sequence[Block]) -> Fleet:
    """The carried pings, then those of the blocks in their order, grouped by vehicle."""
    names, (carried_owners, *owners) = renumbered([carried.vehicles, *(block.vehicles for block in blocks)])
    records = [np.frombuffer(block.records, np.uint64) for block in blocks]

    counts = np.zeros(len(names), np.int64)
    counts[carried_owners] = np.diff(carried.edges)
    cursors = counts.copy()
    for packed, owner in zip(records, owners, strict=True):
        packed.flags.writeable = False  # one compiled form, whoever owns the buffer
        _count(packed, owner, counts)
    edges = np.append(0, np.cumsum(counts))
    pings = np.empty(edges[-1], PING)
    as_words, settings = words(pings), np.empty(len(names), np.uint64)
    shifts = np.repeat(edges[carried_owners] - carried.edges[:-1], np.diff(carried.edges))
    as_words[np.arange(len(carried.rows)) + shifts] = words(carried.rows)
    cursors = (cursors + edges[:-1]).view(np.uint64)
    for block, packed, owner in zip(blocks, records, owners, strict=True):
        _scatter(packed, block.slice * SLICE, owner, cursors, settings, pings, as_words)
    present = np.flatnonzero(counts)
    return Fleet(names.take(present), np.append(edges[present], len(pings)), pings)


def capacities_of(vehicles: pa.Array, blocks: Sequence[Block], timezone: str) -> tuple[Fleet, pa.DictionaryArray]:
    """Each vehicle's capacities, oldest first; and its time zone, which is the given one unless it has its own."""
    names = pa.chunked_array([block.vehicles for block in blocks], pa.string())
    records = np.frombuffer(b"".join(block.records for block in blocks), CAPACITY)
    owners = pc.index_in(names, vehicles).fill_null(len(vehicles)).to_numpy()
    order = np.lexsort((records["since"], owners))
    zones, zoned = np.full(len(vehicles) + 1, timezone, CAPACITY["timezone"]), order[records["timezone"][order] != b""]
    zones[owners[zoned]] = records["timezone"][zoned]
    order = order[~np.isnan(records["kg"][order])]
    capacities = Fleet(vehicles, np.searchsorted(owners[order], np.arange(len(vehicles) + 1)), records[order])
    return capacities, pa.array(zones[:-1].astype(str)).dictionary_encode()


@compiled()
def _count(packed: Array, owners: Array, counts: Array) -> None:
    at = np.uint64(0)
    while at < np.uint64(len(packed)):
        counts[owners[packed[at] >> np.uint64(SEAT_SHIFT)]] += 1
        if packed[at] & np.uint64(NEW_SETTING):
            at += _ONE
        at += _TWO


@compiled()
def _scatter(
    packed: Array, slice_start: int, owners: Array, cursors: Array, settings: Array, pings: Array, as_words: Array
) -> None:
    at = np.uint64(0)
    while at < np.uint64(len(packed)):
        head = packed[at]
        owner = owners[head >> np.uint64(SEAT_SHIFT)]
        row = cursors[owner]
        cursors[owner] = row + _ONE
        pings[row].time = slice_start + np.int64(head & np.uint64(NEW_SETTING - 1))
        pings[row].speed = np.uint16(head >> np.uint64(SPEED_SHIFT))
        as_words[row, PLACE_WORD] = packed[at + _ONE]
        at += _TWO
        if head & np.uint64(NEW_SETTING):
            settings[owner] = packed[at]
            at += _ONE
        as_words[row, SETTING_WORD] = settings[owner]
