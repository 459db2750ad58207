"""True ratios of a vehicle over a window of days."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fleetrisk.simulate.clock import Calendar
from fleetrisk.simulate.fleet import Fleet

_MEASURES = {"mileage": "km", "duration": "seconds", "count": "count"}


class History:
    """Reads the true trips back a column at a time. A trip belongs to the local day on which it ends."""

    def __init__(self, trips_file: Path, fleet: Fleet, calendar: Calendar) -> None:
        self._file, self._days = trips_file, calendar.days
        vehicle = pc.index_in(self._read("vehicle_id"), pa.array(fleet.ids, pa.string())).to_numpy().astype(np.int64)
        keys = vehicle * self._days + calendar.day_of(self._read("end_time").cast(pa.int64()).to_numpy())
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]
        self.trips = len(keys)

    def _read(self, column: str) -> pa.ChunkedArray:
        with pq.ParquetFile(self._file) as file:
            return file.read([column])[column]

    def total(self, column: str, vehicle: np.ndarray, since: np.ndarray | int, until: np.ndarray | int) -> np.ndarray:
        """The sum over trips that ended from day `since` to the day before `until`."""
        first, beyond = (np.searchsorted(self._keys, vehicle * self._days + day) for day in (since, until))
        if column == "count":
            return beyond - first
        running = np.append(0, np.cumsum(self._read(column).to_numpy()[self._order]))
        return running[beyond] - running[first]

    def ratios(
        self, names: Iterable[str], vehicle: np.ndarray, since: np.ndarray | int, until: np.ndarray | int
    ) -> pd.DataFrame:
        """Missing where the vehicle made no trip."""
        ratios = {}
        for name in names:
            condition, measure, _ = name.rsplit("_", 2)
            part = self.total(f"{condition}_{_MEASURES[measure]}", vehicle, since, until)
            whole = self.total(_MEASURES[measure], vehicle, since, until)
            ratios[name] = part / np.where(whole > 0, whole, np.nan)
        return pd.DataFrame(ratios)
