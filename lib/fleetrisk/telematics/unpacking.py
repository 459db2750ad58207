"""From a bucket's blocks to its pings, vehicle by vehicle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.compiled import compiled
from fleetrisk.telematics.records import CAPACITY, PACKED, PING, SLICE, Array


class Block(NamedTuple):
    bucket: int
    slice: int
    vehicles: pa.Array
    records: pa.Buffer


@dataclass(frozen=True)
class Fleet:
    """Vehicle `i` owns `rows[edges[i]:edges[i + 1]]`."""

    vehicles: pa.Array
    edges: Array
    rows: Array

    @classmethod
    def empty(cls) -> "Fleet":
        return cls(pa.array([], pa.string()), np.zeros(1, np.int64), np.empty(0, PING))

    def since(self, times: Array) -> "Fleet":
        """Each vehicle's pings from its own time on."""
        owners = np.repeat(np.arange(len(self.vehicles)), np.diff(self.edges))
        kept = self.rows["time"] >= times[owners]
        present, counts = np.unique(owners[kept], return_counts=True)
        return Fleet(self.vehicles.take(present), np.append(0, np.cumsum(counts)), self.rows[kept])


def unpack(carried: Fleet, blocks: Sequence[Block]) -> Fleet:
    """The carried pings, then those of the blocks in their order, grouped by vehicle."""
    lists = [carried.vehicles, *(block.vehicles for block in blocks)]
    encoded = pa.concat_arrays(lists).dictionary_encode()
    carried_owners, *owners = np.split(encoded.indices.to_numpy(), np.cumsum([len(names) for names in lists[:-1]]))
    records = [np.frombuffer(block.records, PACKED) for block in blocks]

    counts = np.zeros(len(encoded.dictionary), np.int64)
    counts[carried_owners] = np.diff(carried.edges)
    cursors = counts.copy()
    for packed, owner in zip(records, owners, strict=True):
        packed.flags.writeable = False  # one compiled form, whoever owns the buffer
        _count(packed, owner, counts)
    edges = np.append(0, np.cumsum(counts))
    pings = np.empty(edges[-1], PING)
    shifts = np.repeat(edges[carried_owners] - carried.edges[:-1], np.diff(carried.edges))
    pings[np.arange(len(carried.rows)) + shifts] = carried.rows
    cursors += edges[:-1]
    for block, packed, owner in zip(blocks, records, owners, strict=True):
        _scatter(packed, block.slice * SLICE, owner, cursors, pings)
    present = np.flatnonzero(counts)
    return Fleet(encoded.dictionary.take(present), np.append(edges[present], len(pings)), pings)


def capacities_of(vehicles: pa.Array, blocks: Sequence[Block]) -> Fleet:
    """Each vehicle's capacities, oldest first."""
    names = pa.chunked_array([block.vehicles for block in blocks], pa.string())
    records = np.frombuffer(b"".join(block.records for block in blocks), CAPACITY)
    owners = pc.index_in(names, vehicles).fill_null(len(vehicles)).to_numpy()
    order = np.lexsort((records["since"], owners))
    return Fleet(vehicles, np.searchsorted(owners[order], np.arange(len(vehicles) + 1)), records[order])


@compiled()
def _count(packed: Array, owners: Array, counts: Array) -> None:
    for row in range(len(packed)):
        counts[owners[packed[row].vehicle]] += 1


@compiled()
def _scatter(packed: Array, base_time: int, owners: Array, cursors: Array, pings: Array) -> None:
    for row in range(len(packed)):
        source = packed[row]
        owner = owners[source.vehicle]
        ping = pings[cursors[owner]]
        cursors[owner] += 1
        ping.time = base_time + source.offset
        ping.lat = source.lat
        ping.lon = source.lon
        ping.load = source.load
        ping.speed = source.speed
        ping.limit = source.limit
        ping.part = source.part
        ping.state = source.state_and_road & 15
        ping.road = source.state_and_road >> 4
