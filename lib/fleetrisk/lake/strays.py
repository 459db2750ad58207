"""The `stray_pings` table: the few pings that lie far in time from the rest of their file.

A receiver with a stuck clock puts one old day into every file. The lake keeps such pings, so that redoing that day
calls for none of those files.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from fleetrisk.telematics.records import DAY

TABLE = "stray_pings"
_BYTES = ("state_and_road", "part")
STRAYS = pa.schema(
    {"file_id": pa.string(), "day": pa.int32(), "vehicle_id": pa.string(), "time": pa.int64()}
    | dict.fromkeys(("lat", "lon", "load", "speed", "limit"), pa.float64())
    | dict.fromkeys(_BYTES, pa.int16())
)
_FAR_DAYS, _MOST_SHARE, _FEW_PINGS = 7, 0.01, 10


def far_days(days: Counter[int]) -> Counter[int]:
    """Of a batch's pings by day. None where they are many, as in a file that covers a year."""
    if not days:
        return Counter()
    [(busiest, _)] = days.most_common(1)
    far = Counter({day: pings for day, pings in days.items() if abs(day - busiest) > _FAR_DAYS})
    return far if far.total() <= max(_FEW_PINGS, _MOST_SHARE * days.total()) else Counter()


def set_aside(screened: pa.Table, days: Counter[int], file_id: str) -> pa.Table:
    day = screened["time"].to_numpy() // DAY
    rows = np.flatnonzero(np.isin(day, list(days)) & (screened["kept"].to_numpy() > 0))
    far = screened.take(rows).append_column("day", pa.array(day[rows]))
    return far.append_column("file_id", pa.repeat(file_id, len(rows))).select(STRAYS.names).cast(STRAYS)


def as_screened(strays: pa.Table, parts: Mapping[str, int]) -> pa.Table:
    """`parts` has each file's place in the config as it is now."""
    columns = {name: strays[name].combine_chunks() for name in STRAYS.names[2:]}
    columns["vehicle_id"] = columns["vehicle_id"].dictionary_encode()
    columns["part"] = pa.array([parts[file] for file in strays["file_id"].to_pylist()])
    columns |= {name: columns[name].cast(pa.uint8()) for name in _BYTES}
    return pa.table(columns | {"kept": np.ones(len(strays), np.uint8)})
