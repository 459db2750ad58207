"""The compiled pass from a bucket's pings to its runs of driving and its daily counts."""

from typing import Any, NamedTuple

import numpy as np

from fleetrisk.compiled import compiled
from fleetrisk.telematics import speed_units
from fleetrisk.telematics.catalogue import CONDITIONS, FAMILIES
from fleetrisk.telematics.cleaning import clean, sort_by_time
from fleetrisk.telematics.records import (
    DAY,
    EMPTY,
    FATES,
    FULL,
    HIGHWAY,
    LOADED,
    NO_LOAD,
    NO_ROAD,
    NO_STATE,
    OVERLOAD,
    PING,
    Array,
    Limits,
)
from fleetrisk.telematics.segments import ABOVE, SEGMENT, UNKNOWN, classify
from fleetrisk.telematics.track import FIX
from fleetrisk.telematics.unpacking import Fleet

SLOTS = ("all", "highway", "road_known", *CONDITIONS, *(f"{family.name}_known" for family in FAMILIES))
"""What a run sums metres and milliseconds for."""
_ALL, _HIGHWAY, _ROAD_KNOWN = range(3)
_EMPTY, _LATE_NIGHT, _FATIGUE, _SPEEDING, _OVERLOAD = map(
    SLOTS.index, ("empty", "late_night", "fatigue", "speeding", "overload")
)
_LOAD_KNOWN, _SPEEDING_KNOWN, _OVERLOAD_KNOWN = map(SLOTS.index, ("load_known", "speeding_known", "overload_known"))

_RUN_FIELDS = "vehicle start end start_lat start_lon end_lat end_lon start_band segments overload_spells"
RUN = np.dtype([(name, "i8") for name in _RUN_FIELDS.split()])
"""Driving up to a standstill. It is a trip if it is long enough."""
VEHICLE_DAY = np.dtype([("vehicle", "i8"), ("day", "i8"), ("unobserved_m", "i8")])
_SHARE_ROUNDING = 1e-6


class Context(NamedTuple):
    limits: Limits
    band_edges: Array
    bands: Array
    states_tell_overload: Array
    """By source part."""


class Passed(NamedTuple):
    runs: Array
    sums: Array
    """By run, slot, and metres or milliseconds."""
    days: Array
    fates: Array
    """By vehicle-day and fate."""


def order_pings(fleet: Fleet) -> None:
    for vehicle in np.flatnonzero(_sort_nearly_sorted(fleet.rows, fleet.edges, np.empty(1, PING))):
        pings = fleet.rows[fleet.edges[vehicle] : fleet.edges[vehicle + 1]].view(f"V{PING.itemsize}")
        pings[:] = pings.take(np.argsort(pings.view(PING)["time"]))


def run_pass(fleet: Fleet, capacities: Fleet, context: Context, since: int, until: int, evidence: Array) -> Passed:
    """Takes ordered pings. Adds to `evidence` what those between the two times show of the speed's unit."""
    counts, times = np.diff(fleet.edges), fleet.rows["time"]
    spans = times[fleet.edges[1:] - 1] - times[fleet.edges[:-1]]
    most_runs = np.minimum(counts, spans // context.limits.standstill + 1).sum()
    most_days = np.minimum(counts, spans // DAY + 2).sum()
    out = Passed(
        np.zeros(most_runs, RUN),
        np.zeros((most_runs, len(SLOTS), 2), np.int64),
        np.zeros(most_days, VEHICLE_DAY),
        np.zeros((most_days, len(FATES)), np.int64),
    )
    scratch = (np.empty(counts.max(), kind) for kind in (np.uint8, FIX, SEGMENT))
    runs, days = _pass(
        fleet.rows, fleet.edges, capacities.rows, capacities.edges, context, since, until, evidence, out, *scratch
    )
    return Passed(out.runs[:runs], out.sums[:runs], out.days[:days], out.fates[:days])


@compiled()
def _sort_nearly_sorted(pings: Array, edges: Array, spare: Array) -> Array:
    unsorted = np.empty(len(edges) - 1, np.bool_)
    for vehicle in range(len(unsorted)):
        unsorted[vehicle] = not sort_by_time(pings[edges[vehicle] : edges[vehicle + 1]], spare)
    return unsorted


@compiled()
def _pass(
    all_pings: Array,
    edges: Array,
    all_capacities: Array,
    capacity_edges: Array,
    context: Context,
    since: int,
    until: int,
    evidence: Array,
    out: Passed,
    fates: Array,
    fixes: Array,
    segments: Array,
) -> tuple[int, int]:
    runs = days = np.int64(0)
    for vehicle in range(len(edges) - 1):
        pings = all_pings[edges[vehicle] : edges[vehicle + 1]]
        capacities = all_capacities[capacity_edges[vehicle] : capacity_edges[vehicle + 1]]
        track = clean(pings, fates, fixes, context.limits)
        classify(track, pings, segments, context.limits)
        speed_units.gather(track, pings, segments, since, until, context.limits, evidence)
        runs += _sum_runs(vehicle, pings, track, segments, capacities, context, out.runs[runs:], out.sums[runs:])
        days += _count_days(vehicle, pings, fates, track, segments, out.days[days:], out.fates[days:])
    return int(runs), int(days)


@compiled()
def _count_days(
    vehicle: int, pings: Array, fates: Array, track: Array, segments: Array, days: Array, counts: Array
) -> int:
    row, day_end, fix = -1, -(2**62), 0
    for at in range(len(pings)):
        if pings[at].time >= day_end:
            row += 1
            days[row].vehicle, days[row].day = vehicle, pings[at].time // DAY
            day_end = (days[row].day + 1) * DAY
        counts[row, fates[at]] += 1
        if fix < len(track) and track[fix].ping == at:
            if fix and not segments[fix - 1].driving:
                days[row].unobserved_m += int(segments[fix - 1].metres + 0.5)
            fix += 1
    return row + 1


@compiled()
def _load_state(ping: Any, capacity: float, limits: Limits) -> int:
    """From the weight; NO_STATE without one, or with one too far below zero to be drift."""
    share = ping.load / capacity
    if ping.load == NO_LOAD or not share >= -limits.empty_share:
        return NO_STATE
    if share <= limits.empty_share + _SHARE_ROUNDING:
        return EMPTY
    if share < limits.full_share - _SHARE_ROUNDING:
        return LOADED
    return FULL if share <= 1 + _SHARE_ROUNDING else OVERLOAD


@compiled(inline="always")
def _add(sums: Array, run: int, slot: int, metres: int, milliseconds: int) -> None:
    sums[run, slot, 0] += metres
    sums[run, slot, 1] += milliseconds


@compiled()
def _sum_runs(
    vehicle: int,
    pings: Array,
    track: Array,
    segments: Array,
    capacities: Array,
    context: Context,
    runs: Array,
    sums: Array,
) -> int:
    limits, band_edges, bands = context.limits, context.band_edges, context.bands
    row, period, edge = -1, 0, 0
    last_driven, awake, odometer, in_spell = -(2**62), 0, 0.0, False
    for at in range(len(track) - 1):
        ping, segment, now = pings[track[at].ping], segments[at], track[at].time
        while period + 1 < len(capacities) and capacities[period + 1].since <= now:
            period += 1
        state = _load_state(ping, capacities[period].kg if len(capacities) else limits.capacity, limits)
        overload_known = state != NO_STATE
        if state == NO_STATE and ping.state != NO_STATE:
            state, overload_known = ping.state, context.states_tell_overload[ping.part]
        if state < OVERLOAD:
            in_spell = False
        if not segment.driving:
            continue

        while band_edges[edge + 1] <= now:
            edge += 1
        if now - last_driven >= limits.standstill:
            row, odometer, in_spell = row + 1, 0.0, False
            run = runs[row]
            run.vehicle, run.start, run.start_band = vehicle, now, bands[edge]
            run.start_lat, run.start_lon = ping.lat, ping.lon
        if now - last_driven >= limits.rest:
            awake = 0
        run, last_driven = runs[row], now + segment.driving
        run.end, run.end_lat, run.end_lon = last_driven, pings[track[at + 1].ping].lat, pings[track[at + 1].ping].lon
        run.segments += 1
        if state == OVERLOAD and not in_spell:
            run.overload_spells += 1
            in_spell = True

        # Pieces end at a band's edge and where fatigue sets in. Rounding the odometer, not the piece, loses nothing.
        while now < last_driven:
            if band_edges[edge + 1] <= now:
                edge += 1
            tired = awake >= limits.fatigue
            end = min(last_driven, band_edges[edge + 1], last_driven if tired else now + limits.fatigue - awake)
            elapsed = end - now
            odometer += segment.metres if elapsed == segment.driving else segment.metres * elapsed / segment.driving
            metres = int(odometer + 0.5) - sums[row, _ALL, 0]
            _add(sums, row, _ALL, metres, elapsed)
            _add(sums, row, _LATE_NIGHT + bands[edge], metres, elapsed)
            if tired:
                _add(sums, row, _FATIGUE, metres, elapsed)
            if state != NO_STATE:
                _add(sums, row, _LOAD_KNOWN, metres, elapsed)
                _add(sums, row, _EMPTY + min(state, FULL), metres, elapsed)
            if overload_known:
                _add(sums, row, _OVERLOAD_KNOWN, metres, elapsed)
            if state == OVERLOAD:
                _add(sums, row, _OVERLOAD, metres, elapsed)
            if segment.speeding != UNKNOWN:
                _add(sums, row, _SPEEDING_KNOWN, metres, elapsed)
            if segment.speeding == ABOVE:
                _add(sums, row, _SPEEDING, metres, elapsed)
            if ping.road != NO_ROAD:
                _add(sums, row, _ROAD_KNOWN, metres, elapsed)
            if ping.road == HIGHWAY:
                _add(sums, row, _HIGHWAY, metres, elapsed)
            now, awake = end, awake + elapsed
    return row + 1
