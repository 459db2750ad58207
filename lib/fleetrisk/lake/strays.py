"""The `stray_pings` table: the few pings that lie far in time from the rest of their file.

A receiver with a stuck clock puts one old day into every file. The lake keeps such pings, so that redoing that day
calls for none of those files.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetrisk.telematics.records import DAY, PER_DEGREE, PER_KMH, PING, Screened

TABLE = "stray_pings"
_BYTES = ("state_and_road", "part")
_SCALES = {"lat": PER_DEGREE, "lon": PER_DEGREE, "speed": PER_KMH, "limit": PER_KMH}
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


def set_aside(screened: Screened, days: Counter[int], file_id: str) -> pa.Table:
    pings = screened.on(days).pings
    columns = {name: pings[name] for name in ("time", "load", *_BYTES)}
    columns |= {name: pings[name] / scale for name, scale in _SCALES.items()}
    names = {"file_id": pa.repeat(file_id, len(pings)), "vehicle_id": screened.vehicles.take(pings["vehicle"])}
    return pa.table(columns | names | {"day": pings["time"] // DAY}).select(STRAYS.names).cast(STRAYS)


@dataclass(frozen=True)
class Recall:
    """The stray pings that a pass needs of the files that it does not read."""

    rows: Callable[[], pa.RecordBatchReader]
    parts: Mapping[str, int]
    """Each such file's place in the config as it is now."""

    def pings(self) -> Iterator[Screened]:
        for batch in self.rows():
            wanted = pa.table(batch).filter(pc.field("file_id").isin(list(self.parts)))
            if len(wanted):
                yield _as_screened(wanted.cast(STRAYS), self.parts)


def _as_screened(strays: pa.Table, parts: Mapping[str, int]) -> Screened:
    vehicles, pings = strays["vehicle_id"].combine_chunks().dictionary_encode(), np.empty(len(strays), PING)
    for name in ("time", "load", "state_and_road"):
        pings[name] = strays[name].to_numpy()
    for name, scale in _SCALES.items():
        pings[name] = np.rint(strays[name].to_numpy() * scale)
    pings["vehicle"], pings["part"] = vehicles.indices, [parts[file] for file in strays["file_id"].to_pylist()]
    return Screened(vehicles.dictionary, pings)
