"""What can be decided of a ping on its own: whether it is a fix at all, its limit, load state and road."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numba.extending import register_jitable

from fleetrisk.compiled import compiled
from fleetrisk.config.names import word
from fleetrisk.config.rules import Rules
from fleetrisk.config.sources import DrivingPart, PingPart
from fleetrisk.sources import Batch, Reason
from fleetrisk.telematics import records
from fleetrisk.telematics.records import DAY, NO_LOAD, NO_SPEED, PER_DEGREE, PER_KMH, PING, ROAD_SHIFT, Array, Screened

_GPS_ROLLOVER = timedelta(weeks=1024)
_CLOCK_SLACK = timedelta(days=2)
NULL_ISLAND_DEGREES = 0.001
_FAULTS = (
    (Reason.NO_FIX, "lat"),
    (Reason.OFF_THE_MAP, "lat"),
    (Reason.OFF_THE_MAP, "lon"),
    (Reason.TOO_EARLY, "time"),
    (Reason.TOO_LATE, "time"),
)
_STATES = {"empty": records.EMPTY, "loaded": records.LOADED, "full": records.FULL, "overload": records.OVERLOAD}
_UNLISTED = 255
_HIGHEST_KMH = 250
"""Above this a speed or limit is a receiver's code for unknown."""
_ABSENT = np.empty(0)


class _Columns(NamedTuple):
    vehicle: Array
    time: Array
    lat: Array
    lon: Array
    load: Array
    speed: Array
    limit: Array
    state: Array
    road: Array


def screen(
    batch: Batch, rules: Rules, read_at: datetime, max_late_days: int | None = None
) -> tuple[Screened, Counter[int]]:
    """Refuses bad fixes. Returns the accepted pings, and how many fall on each UTC day."""
    part, columns, rows = batch.file.part, batch.columns, len(batch.kept)
    assert isinstance(part, PingPart)

    def numbers(name: str) -> Array:
        return columns[name].to_numpy(False) if name in columns else _ABSENT

    state = _load_states(batch, part)
    highways = set(map(word, rules.highway_classes))
    road = _by_word(batch, "road_class", lambda label: word(label) not in highways, records.NO_ROAD, np.uint8)
    limit = numbers("speed_limit")
    if rules.road_limits_kmh or rules.speed_limit_kmh:
        general = rules.speed_limit_kmh or np.nan
        of_class = {word(label): kmh for label, kmh in rules.road_limits_kmh.items()}
        configured = _by_word(
            batch, "road_class", lambda label: of_class.get(word(label), general), general, np.float64
        )
        limit = np.where(limit > 0, limit, configured) if len(limit) else configured

    first, last = accepted_days(part, read_at)
    time, vehicle = _filled(columns["time"].view(pa.int64()), 0), _filled(columns["vehicle_id"].indices, 0)
    fields = (numbers("lat"), numbers("lon"), numbers("load"), numbers("speed"), limit, state, road)
    given = _Columns(*map(_frozen, (vehicle.astype(np.int32, copy=False), time, *fields)))
    faults, per_day = np.zeros(rows, np.uint8), np.zeros(max(0, last - first + 1), np.int64)
    pings = np.empty(rows, PING)
    pings = pings[: _accept(given, batch.kept, batch.file.part_index, first, faults, per_day, pings)]
    if faults.any():
        _refuse(batch, faults)

    if max_late_days and len(pings):
        oldest = max(0, int(np.searchsorted(per_day.cumsum(), per_day.sum() / 2, side="right")) - max_late_days)
        if per_day[:oldest].any():
            batch.refuse(time < (first + oldest) * DAY, Reason.STALE, "time")
            pings, per_day[:oldest] = records.some(pings, pings["time"] >= (first + oldest) * DAY), 0
    days = Counter({first + int(at): int(per_day[at]) for at in np.flatnonzero(per_day > 0)})
    return Screened(columns["vehicle_id"].dictionary, pings), days


def screen_sample(batch: Batch, read_at: datetime) -> None:
    """Only refuses bad fixes, and without the kernel, whose compiling would take longer than a check may."""
    part, columns = batch.file.part, batch.columns
    assert isinstance(part, PingPart)
    _load_states(batch, part)
    day, (first, last) = columns["time"].cast(pa.int64()).to_numpy() // DAY, accepted_days(part, read_at)
    _refuse(batch, _faults(columns["lat"].to_numpy(), columns["lon"].to_numpy(), day - first, last - first + 1))


def _by_word(batch: Batch, name: str, meaning: Callable[[str], float], missing: float, kind: type) -> Array:
    if name not in batch.columns:
        return np.full(len(batch.kept), missing, kind)
    words = batch.columns[name].dictionary_encode()
    meanings: Array = np.array([*map(meaning, words.dictionary.to_pylist()), missing], kind)
    return meanings.take(_filled(words.indices, len(meanings) - 1))


def _load_states(batch: Batch, part: PingPart) -> Array:
    """Refuses those that the config does not list."""
    states = {word(label): _STATES[state] for state, words in part.load_states.items() for label in words}
    state = _by_word(batch, "load_state", lambda label: states.get(word(label), _UNLISTED), records.NO_STATE, np.uint8)
    batch.refuse(state == _UNLISTED, Reason.LOAD_STATE, "load_state")
    return state


@register_jitable
def _faults(lat: Any, lon: Any, day: Any, days: int) -> Any:
    """A bit for each of `_FAULTS`, of one ping or of arrays. `day` counts from the first of the accepted `days`."""
    no_fix = (abs(lat) < NULL_ISLAND_DEGREES) & (abs(lon) < NULL_ISLAND_DEGREES)
    return no_fix + 2 * (abs(lat) > 90) + 4 * (abs(lon) > 180) + 8 * (day < 0) + 16 * (day >= days)


def _refuse(batch: Batch, faults: Array) -> None:
    for bit, (reason, column) in enumerate(_FAULTS):
        batch.refuse(faults & 1 << bit > 0, reason, column)


def accepted_days(part: DrivingPart, read_at: datetime) -> tuple[int, int]:
    """A receiver that has rolled over reports a time 1,024 weeks before the true one, which is before now."""
    today = read_at.astimezone(UTC).date()
    return _day(part.earliest or today - _GPS_ROLLOVER + _CLOCK_SLACK), _day(part.latest or today + _CLOCK_SLACK)


@lru_cache(maxsize=4096)
def _day(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def _filled(values: pa.Array, missing: int) -> Array:
    return (values.fill_null(missing) if values.null_count else values).to_numpy()


def _frozen(values: Array) -> Array:
    """Arrow lends read-only arrays unless it had to copy; numba would compile once for each mixture."""
    values.flags.writeable = False
    return values


@compiled()
def _accept(given: _Columns, kept: Array, part: int, first: int, faults: Array, per_day: Array, pings: Array) -> int:
    """Notes each row's fault, or else counts it and lays it in `pings`. Returns how many it laid."""
    vehicles, times, lats, lons, loads, speeds, limits, states, roads = given
    size, day, midnight = 0, 0, first * DAY
    for row in range(len(times)):
        if not kept[row]:
            continue
        time, lat, lon = times[row], lats[row], lons[row]
        if not 0 <= time - midnight < DAY:
            day, midnight = time // DAY - first, time // DAY * DAY
        faults[row] = _faults(lat, lon, day, len(per_day))
        if not faults[row]:
            per_day[day] += 1
            load = loads[row] if len(loads) else np.nan
            speed, limit = speeds[row] if len(speeds) else np.nan, limits[row] if len(limits) else np.nan
            ping, size = pings[np.uint64(size)], size + 1
            ping.vehicle, ping.time, ping.part = vehicles[row], time, part
            ping.lat, ping.lon = np.rint(lat * PER_DEGREE), np.rint(lon * PER_DEGREE)
            ping.load = NO_LOAD if np.isnan(load) else load
            ping.speed = int(speed * PER_KMH + 0.5) if 0 <= speed <= _HIGHEST_KMH else NO_SPEED
            ping.limit = int(limit * PER_KMH + 0.5) if 0 < limit <= _HIGHEST_KMH else NO_SPEED
            ping.state_and_road = states[row] | roads[row] << ROAD_SHIFT
    return size
