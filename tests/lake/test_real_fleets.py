"""The shipped configs on real feeds, against the definitions written out plainly in pandas."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fleetrisk
from fleetrisk.errors import InputError
from traces import configure

CONF = Path(__file__).parents[2] / "conf"


def great_circle_km(a, b):
    lat1, lon1, lat2, lon2 = np.radians([*a, *b])
    return (
        2
        * 6371.0088
        * np.arcsin(
            np.hypot(np.sin((lat2 - lat1) / 2), np.sqrt(np.cos(lat1) * np.cos(lat2)) * np.sin((lon2 - lon1) / 2))
        )
    )


def plain_trips(pings):
    """Shares no code with the kernel. It neither drops jumps nor thins, and takes each stay at its longest."""
    trips = []
    for vehicle, own in pings.sort_values(["time", "lat", "lon", "kmh"]).groupby("vehicle_id"):
        own = own.drop_duplicates("time")
        seconds, places = own.time.dt.as_unit("ns").astype("int64").to_numpy() / 1e9, own[["lat", "lon"]].to_numpy()
        km, hours = great_circle_km(places[:-1].T, places[1:].T), np.diff(seconds) / 3600
        driving = (km / hours >= 3) & (km <= 200 * hours + 0.03) & (hours < 0.5)
        near = np.flatnonzero(km <= 0.1)
        km = np.where(np.diff(seconds) <= 10, (own.kmh.to_numpy()[1:] + own.kmh.to_numpy()[:-1]) / 2 * hours, km)
        driving = np.where(np.diff(seconds) <= 10, km / hours >= 3, driving)
        for anchor in near:
            last = anchor + 1
            while last < min(len(km), anchor + 20) and great_circle_km(places[anchor], places[last + 1]) <= 0.1:
                last += 1
            driving[anchor:last] &= seconds[last] - seconds[anchor] < 300
        hours = np.where(hours >= 1 / 3, np.minimum(hours, km / 20), hours)
        stopped_at = -np.inf
        for at in np.flatnonzero(driving):
            standing = seconds[at] - stopped_at + 0.001
            if standing >= 3600:
                trips.append({"vehicle_id": vehicle, "km": 0, "hours": 0, "fatigue_km": 0})
            if standing >= 1200:
                awake = 0
            awake += hours[at]
            trips[-1]["km"] += km[at]
            trips[-1]["hours"] += hours[at]
            trips[-1]["fatigue_km"] += km[at] * np.clip((awake - 4) / hours[at], 0, 1)
            stopped_at = seconds[at] + hours[at] * 3600
    return pd.DataFrame(trips).query("km >= 1")


def shipped(name, shared, folder):
    text = (CONF / f"{name}.yaml").read_text().replace("../../shared", str(shared)).replace("../out/", "")
    (folder / "fleet.yaml").write_text(text)
    return fleetrisk.load_config(folder / "fleet.yaml")


def trucks(folder):
    pings = pd.read_csv(folder / "ping_real.csv.gz").eval("kmh = speed * 1.609344")
    return pings.assign(
        vehicle_id=pings.driver, time=pd.to_datetime(pings.ping_time).dt.tz_localize("America/New_York")
    )


def buses(folder):
    pings = pd.concat(map(pd.read_csv, sorted(folder.glob("*.csv.gz"))))
    pings["kmh"] = pings.speed * np.where(pings.timestamp < "2016", 1.609344, 3.6)
    return pings.assign(time=pd.to_datetime(pings.timestamp, utc=True), lat=pings.latitude, lon=pings.longitude)


@pytest.mark.parametrize(
    ("name", "load", "rows"), [("us-long-haul-trucks", trucks, 62_987), ("austin-buses", buses, 172_006)]
)
def test_kilometres_trips_and_fatigue(shared, tmp_path, table, name, load, rows):
    config = shipped(name, shared, tmp_path)
    built = fleetrisk.build(config)
    assert built.run.facts["quality"]["ping_counts"][0] == {"outcome": "read", "rows": rows}

    years, plain = table(config, "vehicle_years"), plain_trips(load(shared / "data/telematics" / name))
    ours = [
        years.km.sum(),
        years.driving_hours.sum(),
        years.trips.sum(),
        (years.km * years.fatigue_mileage_ratio).sum(),
    ]
    theirs = [plain.km.sum(), plain.hours.sum(), len(plain), plain.fatigue_km.sum()]
    print(name, ours, theirs)
    assert ours == pytest.approx(theirs, rel=0.002)
    assert years.inter_city_count_ratio.isna().all()
    assert years.intra_county_count_ratio.notna().all()


@pytest.mark.parametrize(
    ("name", "rows", "vehicles", "path_km"),
    [("sf-cabs", 183_591, 10, 69_686), ("jersey-city-refuse-trucks", 198_075, 139, 2_536)],
)
def test_feeds_without_a_header_reach_vehicle_years(shared, tmp_path, table, name, rows, vehicles, path_km):
    """`path_km` is the length of every step, from the data's notes. Trips leave out jumps, gaps and crawling."""
    config = shipped(name, shared, tmp_path)
    quality = fleetrisk.build(config).run.facts["quality"]
    assert quality["ping_counts"][0] == {"outcome": "read", "rows": rows}
    assert quality["driving"][0] == {"measure": "vehicles", "value": vehicles}
    years = table(config, "vehicle_years")
    assert 0.9 * path_km < years.km.sum() < path_km
    if name == "sf-cabs":
        assert "abboip" in set(years.vehicle_id) and years.loaded_mileage_ratio.between(0.4, 0.7).all()


@pytest.mark.parametrize(("wrong", "right", "year"), [("mph", "m/s", 2016), ("m/s", "mph", 2015)])
def test_one_unit_for_both_years_of_buses_is_caught(shared, tmp_path, wrong, right, year):
    columns = {"time": "timestamp", "lat": "latitude", "lon": "longitude"}
    pings = {"path": str(shared / "data/telematics/austin-buses/*.gz"), "columns": columns, "units": {"speed": wrong}}
    config = configure(tmp_path, {"pings": pings})
    with pytest.raises(InputError, match=rf"austin-buses/\*.gz, {year}-.*`units: {{speed: {right}}}`.*separate parts"):
        fleetrisk.build(config)
    assert not list(config.lake.glob("*/_delta_log"))
