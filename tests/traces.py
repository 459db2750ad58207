"""Traces that can be worked on paper: a vehicle moves along a meridian, so that kilometres are degrees."""

import json
import math
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import yaml

from fleetrisk.config import load_config
from fleetrisk.config.rules import Rules
from fleetrisk.config.sources import PingPart
from fleetrisk.sources import Piece, find_files, read
from fleetrisk.telematics.packing import pack
from fleetrisk.telematics.reach import Scope
from fleetrisk.telematics.screening import screen
from fleetrisk.telematics.stream import TripMaker, TripSettings
from fleetrisk.telematics.unpacking import blocks_in

KM_PER_DEGREE = 6371.0088 * math.pi / 180
LAT, LON = 35.0, -97.0
ZONE = "America/Chicago"
TODAY = datetime(2026, 1, 1, tzinfo=UTC)


class Trace:
    """Each leg lays a ping at the start of each of its steps; the last position gets one when the trace is left."""

    def __init__(self, vehicle="A", start="2023-05-02 09:00", seconds=60, **fields):
        self.vehicle, self.seconds, self.fields, self.rows = vehicle, seconds, fields, []
        self.at(start)

    def at(self, start, km=0.0):
        self._close()
        self.time, self.km = pd.Timestamp(start, tz=ZONE).tz_convert("UTC"), km
        return self

    def drive(self, minutes, kmh, **fields):
        self.fields |= fields
        for _ in range(round(minutes * 60 / self.seconds)):
            self._ping(abs(kmh))
            self.time += pd.Timedelta(seconds=self.seconds)
            self.km += kmh * self.seconds / 3600
        return self

    def stand(self, minutes, **fields):
        return self.drive(minutes, 0, **fields)

    def gap(self, minutes, km=0.0):
        self._ping(0)
        self.time += pd.Timedelta(minutes=minutes)
        self.km += km
        return self

    def _ping(self, speed):
        position = {"lat": LAT + self.km / KM_PER_DEGREE, "lon": LON}
        self.rows.append({"vehicle_id": self.vehicle, "time": self.time, **position, "speed": speed} | self.fields)

    def _close(self):
        if self.rows and self.rows[-1]["time"] < self.time:
            self._ping(0)

    @property
    def pings(self):
        self._close()
        return pd.DataFrame(self.rows)


def write_bands(path, bands):
    """GeoJSON of east-west bands, each (from km, to km, properties)."""

    def area(low, high, properties):
        south, north = LAT + low / KM_PER_DEGREE, LAT + high / KM_PER_DEGREE
        ring = [[LON - 1, south], [LON + 1, south], [LON + 1, north], [LON - 1, north], [LON - 1, south]]
        return {"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}}

    path.write_text(json.dumps({"type": "FeatureCollection", "features": [area(*band) for band in bands]}))


def configure(folder, sources, name="fleet.yaml", **settings):
    (folder / name).write_text(yaml.safe_dump({"timezone": ZONE, "sources": sources} | settings))
    return load_config(folder / name)


def blocks_of(path, rules, buckets=3, days=None, **part):
    """A ping file's blocks, in the order that Spark's shuffle and sort would give."""
    files = find_files(Path(path).parent, "pings", [PingPart(path=Path(path).name, **part)])
    batches = [batch for file in files for batch in read(Piece(file, 0), PingPart.declared, ZONE)]
    blocks = list(pack([screen(batch, rules, TODAY)[0] for batch in batches], buckets, days))
    order = [(key, "ascending") for key in ("bucket", "slice", "first_time")]
    return blocks_in(pa.Table.from_batches(blocks).sort_by(order).to_batches() if blocks else [])


def make_trips(folder, pings, *, layers=(), pings_held=10**6, scope=None, part=None, **rules):
    """The trips and vehicle-days of a frame of pings, and the maker, through every stage but Spark."""
    rules, part, scope = Rules(**rules), part or {}, scope or Scope()
    pings.to_parquet(folder / "trace.parquet")
    tell_overload = ("overload" in part.get("load_states", {}),)
    maker = TripMaker(TripSettings(rules, ZONE, layers, tell_overload, pings_held), scope)
    tables = list(maker.tables(blocks_of(folder / "trace.parquet", rules, days=scope.read, **part)))
    trips, days = (pa.concat_tables(column).to_pandas() for column in zip(*tables, strict=True))
    return in_order(trips), in_order(days), maker


def in_order(frame):
    return frame.sort_values(list(frame.columns[:2]), ignore_index=True)
