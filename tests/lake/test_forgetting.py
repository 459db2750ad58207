"""Forgetting one file of a daily feed whose other files have expired too."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import fleetrisk
from fleetrisk.errors import InputError
from fleetrisk.telematics.hours import count_hours
from fleetrisk.telematics.records import DAY, HOUR
from traces import Trace, configure


def day_file(day, vehicle="A"):
    """Two trips, of the day's number in kilometres and of 100. In UTC the second is on the next day."""
    trace = Trace(vehicle, f"2023-05-{day:02} 06:00").drive(day, 60)
    return trace.at(f"2023-05-{day:02} 21:00", trace.km).drive(100, 60).pings


def test_one_day_goes_and_its_neighbours_stay(tmp_path, table):
    (folder := tmp_path / "pings").mkdir()
    config = configure(tmp_path, {"pings": {"path": "pings"}})
    files = {f"{day}.csv": day_file(day) for day in range(10, 15)} | {"14b.csv": day_file(14, "B")}

    def put(*names):
        for name in names:
            files[name].to_csv(folder / name)

    def build(*forget):
        built = fleetrisk.build(config, forget=forget)
        [km] = table(config, "vehicle_years").query("vehicle_id == 'A'").km
        days = [trip.distance_m // 1000 for trip in table(config, "trips").itertuples() if trip.distance_m < 99_000]
        return km, days, built.run.facts["quality"]["ping_counts"][0]["rows"]

    put(*files)
    pings = len(pd.concat(files.values()))
    assert build() == (560, [10, 11, 12, 13, 14, 14], pings)
    for name in files:
        (folder / name).unlink()
    with pytest.raises(InputError, match="the expired files that cover the same hours"):
        build("pings/14b.csv")
    assert build("pings/12.csv") == (448, [10, 11, 13, 14, 14], pings)
    assert fleetrisk.build(config, forget=["pings/12.csv"]).tables == []

    put(*files.keys() - {"12.csv"})  # now the days can be redone, and nothing of it is left
    assert build() == (448, [10, 11, 13, 14, 14], pings - len(files["12.csv"]))
    assert set(table(config, "files").source) == {"pings"}


def test_only_a_file_of_a_day_or_so_has_its_hours_counted():
    times = np.array([0, HOUR - 1, DAY + HOUR] * 4 + [40 * DAY]) + 100 * DAY
    assert count_hours(times, Counter(times // DAY)) == {2400: 8, 2425: 4}
    assert count_hours(times[-4:], Counter(times[-4:] // DAY)) == {}
