"""Drives the fleet through its days, writing the pings and the true trips as it goes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.parquet as pq

from fleetrisk.progress import step
from fleetrisk.simulate.clock import Calendar
from fleetrisk.simulate.dirt import Dirt
from fleetrisk.simulate.dispatch import Dispatcher
from fleetrisk.simulate.fleet import Fleet
from fleetrisk.simulate.legs import ROAD_CLASSES, SPEED_LIMITS
from fleetrisk.simulate.receivers import Pings, Receivers
from fleetrisk.simulate.truth import INSTANT, true_trips

_SCHEMA = pa.schema(
    {
        "vehicle_id": pa.dictionary(pa.int32(), pa.string()),
        "time": INSTANT,
        "lat": pa.float64(),
        "lon": pa.float64(),
        "speed": pa.float64(),
        "speed_limit": pa.int32(),
        "load": pa.int32(),
        "road_class": pa.dictionary(pa.int8(), pa.string()),
    }
)


def write_feed(
    ping_files: Sequence[Path],
    trips_file: Path,
    fleet: Fleet,
    calendar: Calendar,
    dispatcher: Dispatcher,
    receivers: Receivers,
    dirt: Dirt | None,
) -> int:
    """Returns the number of ping rows written."""
    ids = pa.array(fleet.ids, pa.string())
    rows = 0
    legs = dispatcher.plan(0)
    schema = true_trips(legs[:0], fleet, calendar).schema
    with step("Simulating pings") as update, pq.ParquetWriter(trips_file, schema, use_dictionary=False) as trips:
        for day, path in enumerate(ping_files):
            legs = dispatcher.plan(day) if day else legs
            trips.write_table(true_trips(legs, fleet, calendar))
            batches = receivers.report(legs, int(calendar.midnights[day]), int(calendar.midnights[day + 1]))
            with _writer(path) as writer:
                for pings in _soiled(batches, dirt, last_day=day == calendar.days - 1) if dirt else batches:
                    if len(pings["time"]):
                        writer.write_table(_table(pings, ids))
                        rows += len(pings["time"])
            update(day + 1, calendar.days)
    return rows


def _soiled(batches: Iterator[Pings], dirt: Dirt, last_day: bool) -> Iterator[Pings]:
    yield from dirt.late_arrivals()
    for pings in batches:
        yield dirt.soil(pings, last_day)


def _writer(path: Path) -> csv.CSVWriter | pq.ParquetWriter:
    if path.suffix == ".csv":
        return csv.CSVWriter(path, _SCHEMA)
    # Without Arrow's own schema in the file, readers see plain text columns.
    few_values = ["vehicle_id", "speed", "speed_limit", "load", "road_class"]
    return pq.ParquetWriter(path, _SCHEMA, use_dictionary=few_values, write_statistics=["time"], store_schema=False)


def _table(pings: Pings, ids: pa.Array) -> pa.Table:
    columns = pings | {
        "vehicle_id": pa.DictionaryArray.from_arrays(pings["vehicle"], ids),
        "speed_limit": SPEED_LIMITS[pings["road"]],
        "road_class": pa.DictionaryArray.from_arrays(pings["road"], pa.array(ROAD_CLASSES)),
    }
    return pa.table(columns, schema=_SCHEMA)
