"""Turns a stream of blocks, sorted by bucket and slice, into trips while holding a bounded number of pings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np
import pyarrow as pa

from fleetrisk.config.rules import Rules
from fleetrisk.telematics import speed_units
from fleetrisk.telematics.clock import band_timelines
from fleetrisk.telematics.kernel import Context, order_pings, run_pass
from fleetrisk.telematics.packing import CAPACITY_SLICE
from fleetrisk.telematics.reach import LONGEST_SILENCE, Scope, margin
from fleetrisk.telematics.records import DAY, SLICE, limits_of
from fleetrisk.telematics.regions import Layer
from fleetrisk.telematics.tables import day_table, trip_table
from fleetrisk.telematics.unpacking import Block, Fleet, capacities_of, unpack

_FOREVER = 2**62


@dataclass(frozen=True)
class TripSettings:
    rules: Rules
    timezone: str
    layers: tuple[Layer, ...] = ()
    states_tell_overload: tuple[bool, ...] = (False,)
    """By source part."""
    pings_held: int = 4_000_000


class TripMaker:
    def __init__(self, settings: TripSettings, scope: Scope) -> None:
        self._settings, self._scope, self._limits = settings, scope, limits_of(settings.rules)
        self.speed_evidence = speed_units.no_evidence(len(settings.states_tell_overload))
        self.needs_more_days = False
        """Whether a rewritten trip comes too near to pings that were not read."""

    def tables(self, blocks: Iterable[Block]) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Rows of `trips` and of `vehicle_days`, a bucket's at a time."""
        for _, of_bucket in groupby(blocks, attrgetter("bucket")):
            if settled := list(self._bucket(of_bucket)):
                trips, days = zip(*settled, strict=True)
                yield pa.concat_tables(trips), pa.concat_tables(days)

    def _bucket(self, blocks: Iterable[Block]) -> Iterator[tuple[pa.Table, pa.Table]]:
        capacities: list[Block] = []
        held: list[Block] = []
        carried, since, pings = Fleet.empty(), -_FOREVER, 0
        for time_slice, of_slice in groupby(blocks, attrgetter("slice")):
            if time_slice == CAPACITY_SLICE:
                capacities = list(of_slice)
                continue
            # Waiting for as many new pings as are carried keeps the work linear for a vehicle that never stops.
            if pings >= max(self._settings.pings_held, len(carried.rows)):
                until = (time_slice * SLICE - margin(self._limits)) // DAY * DAY
                trips, days, carried = self._settle(unpack(carried, held), capacities, since, until)
                yield trips, days
                held, since, pings = [], until, 0
            for block in of_slice:
                held.append(block)
                pings += block.most_pings
        if held:
            yield self._settle(unpack(carried, held), capacities, since, _FOREVER)[:2]

    def _settle(
        self, fleet: Fleet, capacities: list[Block], since: int, until: int
    ) -> tuple[pa.Table, pa.Table, Fleet]:
        """The trips that end, and the days that fall, between the two times; and the pings that later ones need."""
        settings, reach = self._settings, margin(self._limits)
        order_pings(fleet)
        times = fleet.rows["time"]
        first, last = times[fleet.edges[:-1]].min(), times[fleet.edges[1:] - 1].max()
        own_capacities, zones = capacities_of(fleet.vehicles, capacities, settings.timezone)
        timelines = band_timelines(first, last, zones.dictionary.to_pylist(), settings.rules.bands)
        context = Context(self._limits, *timelines, zones.indices.to_numpy(), np.array(settings.states_tell_overload))
        runs, sums, days, fates = run_pass(fleet, own_capacities, context, since, until, self.speed_evidence)

        start, end = runs["start"], runs["end"]
        due = (end >= since) & (end < until) & self._scope.rewrites(start, end)
        self.needs_more_days |= bool(self._scope.lacks(start[due] - reach, end[due] + reach).any())
        due &= sums[:, 0, 0] >= settings.rules.trip_km * 1000
        trips = trip_table(fleet.vehicles, runs[due], sums[due], settings.rules, zones, settings.layers)
        midnight = days["day"] * DAY
        due = (midnight >= since) & (midnight < until) & self._scope.rewrites(midnight, midnight)
        day_rows = day_table(fleet.vehicles, days[due], fates[due])

        if until == _FOREVER:
            return trips, day_rows, Fleet.empty()
        needed_from = np.full(len(fleet.vehicles), until - LONGEST_SILENCE)
        np.minimum.at(needed_from, runs["vehicle"][end >= until], start[end >= until])
        return trips, day_rows, fleet.since(needed_from - reach)
