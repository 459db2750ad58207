"""Changes that are scattered over many days or hours replace just their own rows."""

import numpy as np
import pyarrow as pa

from fleetrisk.lake.forgetting import Cut
from fleetrisk.lake.stages import _conditions
from fleetrisk.store import Lake


def trips_at(hours):
    times = pa.array(hours * 3600 * 10**6 + 1000, pa.timestamp("us", "UTC"))
    return pa.table({"start_time": times, "end_time": times, "hour": hours})


def left_after(tmp_path, hours, condition):
    lake = Lake(tmp_path)
    lake.write("trips", trips_at(hours), "overwrite")
    lake.write("trips", trips_at(hours[:0]), "overwrite", condition)
    return sorted(lake.read("trips")["hour"].to_pylist())


def test_a_broken_clock_may_touch_every_fifth_day_of_twenty_years(tmp_path):
    hours = np.arange(13_000, 20_300) * 24
    touching, _ = _conditions([(day, day + 4) for day in range(13_000, 20_300, 5)])
    assert left_after(tmp_path, hours, touching) == list(hours[4::5])


def test_three_years_of_working_days_are_forgotten_at_once(tmp_path):
    hours = np.arange(19_000 * 24, 20_100 * 24)
    by_day = (hours % 24 >= 6) & (hours % 24 < 18)
    assert left_after(tmp_path, hours, Cut([], hours[by_day].tolist()).condition) == list(hours[~by_day])


def test_a_trip_that_encloses_one_of_many_spans_touches_it(tmp_path):
    lake, days = Lake(tmp_path), np.array([[13_004, 13_012], [13_004, 13_009], [13_009, 13_010], [12_990, 12_999]])
    starts, ends = (trips_at(side * 24)["start_time"] for side in days.T)
    lake.write("trips", pa.table({"start_time": starts, "end_time": ends, "n": range(4)}), "overwrite")
    touching, _ = _conditions([(day, day + 1) for day in range(13_000, 15_000, 10)])
    assert lake.query(f"SELECT n FROM trips WHERE {touching} ORDER BY n", {"trips": None})["n"].to_pylist() == [0, 2]
