"""The compiled pass from a bucket's pings to its runs of driving and its daily counts."""

from typing import Any, NamedTuple

import numpy as np

from fleetrisk.compiled import compiled, inner
from fleetrisk.telematics import speed_units
from fleetrisk.telematics.catalogue import CONDITIONS, FAMILIES
from fleetrisk.telematics.cleaning import clean, sort_by_time
from fleetrisk.telematics.records import (
    DAY,
    EMPTY,
    FATES,
    FULL,
    HIGHWAY,
    KEPT,
    LOADED,
    NO_LOAD,
    NO_ROAD,
    NO_STATE,
    OVERLOAD,
    PING,
    ROAD_SHIFT,
    SETTING_WORD,
    STATE_MASK,
    Array,
    Limits,
)
from fleetrisk.telematics.segments import ABOVE, SEGMENT, UNKNOWN, classify
from fleetrisk.telematics.track import FIX
from fleetrisk.telematics.unpacking import Fleet

SLOTS = ("all", "highway", "road_known", *CONDITIONS, *(f"{family.name}_known" for family in FAMILIES))
"""What a run sums metres and milliseconds for."""
_SLOT_COUNT = len(SLOTS)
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
    """By time zone, as are the bands."""
    bands: Array
    zones: Array
    """By vehicle."""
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
        np.empty(most_runs, RUN),  # far fewer are used, and pages that stay untouched cost nothing
        np.empty((most_runs, len(SLOTS), 2), np.int64),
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


@inner()
def _count_days(
    vehicle: int, pings: Array, fates: Array, track: Array, segments: Array, days: Array, counts: Array
) -> int:
    row, at, fix = 0, 0, 1
    while at < len(pings):
        day, kept, unobserved = pings[at].time // DAY, 0, 0
        while at < len(pings) and pings[np.uint64(at)].time < (day + 1) * DAY:
            if fates[np.uint64(at)] == KEPT:
                kept += 1
            else:
                counts[row, fates[at]] += 1
            at += 1
        while fix < len(track) and track[np.uint64(fix)].ping < at:
            if not segments[np.uint64(fix - 1)].driving:
                unobserved += int(segments[np.uint64(fix - 1)].metres + 0.5)
            fix += 1
        days[row].vehicle, days[row].day, days[row].unobserved_m, counts[row, KEPT] = vehicle, day, unobserved, kept
        row += 1
    return row


@inner()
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


@inner()
def _bit(slot: int, holds: bool) -> int:
    return 1 << slot if holds else 0


@inner()
def _slots_of(ping: Any, capacity: float, limits: Limits, tells_overload: bool) -> tuple[int, int]:
    """A bit for each slot that the ping's load and road count toward, and its load state."""
    state, told = _load_state(ping, capacity, limits), ping.state_and_road & STATE_MASK
    slots = 1 << _ALL | _bit(_OVERLOAD_KNOWN, state != NO_STATE or (told != NO_STATE and tells_overload))
    state = told if state == NO_STATE else state
    if state != NO_STATE:
        slots |= 1 << _LOAD_KNOWN | 1 << (_EMPTY + min(state, FULL)) | _bit(_OVERLOAD, state == OVERLOAD)
    road = ping.state_and_road >> ROAD_SHIFT
    return slots | _bit(_ROAD_KNOWN, road != NO_ROAD) | _bit(_HIGHWAY, road == HIGHWAY), state


@inner()
def _book(sums: Array, run: int, slots: int, odometer: float, milliseconds: int) -> None:
    """Rounding the odometer, not each piece, loses nothing."""
    if slots:
        metres = int(odometer + 0.5) - sums[run, _ALL, 0]
        for slot in range(_SLOT_COUNT):
            sums[run, slot, 0] += metres * (slots >> slot & 1)
            sums[run, slot, 1] += milliseconds * (slots >> slot & 1)


@inner(error_model="numpy")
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
    limits, zone, tell_overload = context.limits, context.zones[vehicle], context.states_tell_overload
    band_edges, bands, settings = context.band_edges[zone], context.bands[zone], pings.view(np.uint64)
    row, period, edge = -1, 0, np.searchsorted(band_edges, pings[0].time, side="right") - 1
    last_driven, awake, odometer, in_spell = -(2**62), 0, 0.0, False
    setting, next_capacity, of_setting, state = np.uint64(0), -(2**62), 0, NO_STATE
    band_end, of_band = -(2**62), 0
    held, held_time = 0, 0  # slots change seldom, so driving is booked only when they do
    for at in range(len(track) - 1):
        ping, segment, now = pings[track[at].ping], segments[at], track[at].time
        if now >= next_capacity or setting != settings[4 * track[at].ping + SETTING_WORD]:
            while period + 1 < len(capacities) and capacities[period + 1].since <= now:
                period += 1
            next_capacity = capacities[period + 1].since if period + 1 < len(capacities) else 2**62
            capacity = capacities[period].kg if len(capacities) else limits.capacity
            setting = settings[4 * track[at].ping + SETTING_WORD]
            of_setting, state = _slots_of(ping, capacity, limits, tell_overload[ping.part])
            in_spell &= state >= OVERLOAD
        if not segment.driving:
            continue

        if now - last_driven >= limits.standstill:
            _book(sums, row, held, odometer, held_time)
            row, odometer, in_spell, held, held_time = row + 1, 0.0, False, 0, 0
            while band_edges[edge + 1] <= now:
                edge += 1
            run = runs[row]
            run.vehicle, run.start, run.start_band = vehicle, now, bands[edge]
            run.start_lat, run.start_lon, run.segments, run.overload_spells = ping.lat, ping.lon, 0, 0
            sums[row] = 0
        if now - last_driven >= limits.rest:
            awake = 0
        run, last_driven, after = runs[np.uint64(row)], now + segment.driving, pings[track[at + 1].ping]
        run.end, run.end_lat, run.end_lon = last_driven, after.lat, after.lon
        run.segments += 1
        if state == OVERLOAD and not in_spell:
            run.overload_spells += 1
            in_spell = True

        of_speed = _bit(_SPEEDING_KNOWN, segment.speeding != UNKNOWN) | _bit(_SPEEDING, segment.speeding == ABOVE)
        while now < last_driven:  # a piece ends at a band's edge, and where fatigue sets in
            if band_end <= now:
                while band_edges[edge + 1] <= now:
                    edge += 1
                band_end, of_band = band_edges[edge + 1], 1 << (_LATE_NIGHT + bands[edge])
            tired = awake >= limits.fatigue
            slots = of_setting | of_speed | of_band | _bit(_FATIGUE, tired)
            if slots != held:
                _book(sums, row, held, odometer, held_time)
                held, held_time = slots, 0
            elapsed = min(last_driven, band_end, last_driven if tired else now + limits.fatigue - awake) - now
            odometer += segment.metres if elapsed == segment.driving else segment.metres * elapsed / segment.driving
            now, awake, held_time = now + elapsed, awake + elapsed, held_time + elapsed
    _book(sums, row, held, odometer, held_time)
    return row + 1
