"""What can be decided of a ping on its own: whether it is a fix at all, its limit, load state and road."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa

from fleetrisk.compiled import compiled
from fleetrisk.config.names import column_name
from fleetrisk.config.rules import Rules
from fleetrisk.config.sources import PingPart
from fleetrisk.sources import Batch, Reason
from fleetrisk.telematics import records
from fleetrisk.telematics.records import DAY, Array

_GPS_ROLLOVER = timedelta(weeks=1024)
_CLOCK_SLACK = timedelta(days=2)
_NULL_ISLAND_DEGREES = 0.001
_FAULTS = (
    (Reason.NO_FIX, "lat"),
    (Reason.OFF_THE_MAP, "lat"),
    (Reason.OFF_THE_MAP, "lon"),
    (Reason.TOO_EARLY, "time"),
    (Reason.TOO_LATE, "time"),
)
_STATES = {"empty": records.EMPTY, "loaded": records.LOADED, "full": records.FULL, "overload": records.OVERLOAD}
_UNLISTED = 255


def screen(
    batch: Batch, rules: Rules, read_at: datetime, max_late_days: int | None = None
) -> tuple[pa.Table, Counter[int]]:
    """Refuses bad fixes. Returns every row in the form that `pack` takes, and the accepted pings of each UTC day."""
    part, columns, rows = batch.file.part, batch.columns, len(batch.kept)
    assert isinstance(part, PingPart)

    def numbers(name: str) -> Array:
        return columns[name].to_numpy(False) if name in columns else np.full(rows, np.nan)

    def by_word(name: str, meaning: Callable[[str], float], missing: float, kind: type) -> Array:
        if name not in columns:
            return np.full(rows, missing, kind)
        meanings: Array = np.array([*map(meaning, columns[name].dictionary.to_pylist()), missing], kind)
        return meanings.take(columns[name].indices.fill_null(len(meanings) - 1).to_numpy())

    states = {_word(word): _STATES[state] for state, words in part.load_states.items() for word in words}
    state = by_word("load_state", lambda word: states.get(_word(word), _UNLISTED), records.NO_STATE, np.uint8)
    batch.refuse(state == _UNLISTED, Reason.LOAD_STATE, "load_state")

    # A receiver that has rolled over reports a time 1,024 weeks before the true one, which is before now.
    today = read_at.astimezone(UTC).date()
    first, last = _day(part.earliest or today - _GPS_ROLLOVER + _CLOCK_SLACK), _day(part.latest or today + _CLOCK_SLACK)
    time, lat, lon = columns["time"].view(pa.int64()).fill_null(0).to_numpy(), numbers("lat"), numbers("lon")
    faults, per_day = np.zeros(rows, np.uint8), np.zeros(max(0, last - first + 1), np.int64)
    _find_faults(_frozen(time), _frozen(lat), _frozen(lon), batch.kept, first, faults, per_day)
    if faults.any():
        for code, (reason, column) in enumerate(_FAULTS, start=1):
            batch.refuse(faults == code, reason, column)

    if max_late_days and per_day.any():
        oldest = max(0, int(np.searchsorted(per_day.cumsum(), per_day.sum() / 2, side="right")) - max_late_days)
        batch.refuse(time < (first + oldest) * DAY, Reason.STALE, "time")
        per_day[:oldest] = 0

    highways = set(map(_word, rules.highway_classes))
    road = by_word("road_class", lambda word: _word(word) not in highways, records.NO_ROAD, np.uint8)
    limit = numbers("speed_limit")
    if rules.road_limits_kmh or rules.speed_limit_kmh:
        general = rules.speed_limit_kmh or np.nan
        of_class = {_word(word): kmh for word, kmh in rules.road_limits_kmh.items()}
        configured = by_word("road_class", lambda word: of_class.get(_word(word), general), general, np.float64)
        limit = np.where(limit > 0, limit, configured)
    pings = {
        "vehicle_id": columns["vehicle_id"],
        "time": time,
        "lat": lat,
        "lon": lon,
        "load": numbers("load"),
        "speed": numbers("speed"),
        "limit": limit,
        "state_and_road": state | road << 4,
        "part": np.full(rows, batch.file.part_index, np.uint8),
        "kept": batch.kept.view(np.uint8),
    }
    return pa.table(pings), Counter({first + int(at): int(per_day[at]) for at in np.flatnonzero(per_day)})


def _word(text: str) -> str:
    return column_name(text) or text


def _day(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def _frozen(values: Array) -> Array:
    """Arrow lends read-only arrays unless it had to copy; numba would compile once for each mixture."""
    values.flags.writeable = False
    return values


@compiled()
def _find_faults(time: Array, lat: Array, lon: Array, kept: Array, first: int, faults: Array, per_day: Array) -> None:
    for row in range(len(time)):
        if not kept[row]:
            continue
        day = time[row] // DAY - first
        if abs(lat[row]) < _NULL_ISLAND_DEGREES and abs(lon[row]) < _NULL_ISLAND_DEGREES:
            faults[row] = 1
        elif abs(lat[row]) > 90:
            faults[row] = 2
        elif abs(lon[row]) > 180:
            faults[row] = 3
        elif day < 0:
            faults[row] = 4
        elif day >= len(per_day):
            faults[row] = 5
        else:
            per_day[day] += 1
