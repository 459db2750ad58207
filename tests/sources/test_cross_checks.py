"""Swapped positions and unlike masses are caught from a sample, and sound feeds are let through."""

import json

import numpy as np
import pandas as pd
import pytest

from fleetrisk.config.sources import PingPart, RegionPart, VehiclePart
from fleetrisk.errors import InputError
from fleetrisk.sources import find_files
from fleetrisk.telematics.cross_checks import first_batches, require_like_masses, require_positions_in_order
from fleetrisk.telematics.regions import find_layers, locate

SWAP = {"lat": "lon", "lon": "lat"}


def wandering(lat, lon):
    """Ten trucks that turn at random, a ping a minute, with noisy speeds and loads up to 9 tonnes."""
    random = np.random.default_rng(0)
    heading, kmh = (
        random.normal(0, 0.5, (10, 100)).cumsum(1),
        60 + random.normal(0, 2, (10, 100)).cumsum(1).clip(-30, 30),
    )
    north = lat + (kmh / 60 * np.cos(heading) / 111.2).cumsum(1)
    east = lon + (kmh / 60 * np.sin(heading) / 111.2 / np.cos(np.radians(north))).cumsum(1)
    columns = {
        "lat": north,
        "lon": east,
        "speed": kmh * random.normal(1, 0.05, kmh.shape),
        "load": random.uniform(0, 9000, kmh.shape),
    }
    ids = {"vehicle_id": np.repeat(range(10), 100), "time": 1684031400 + 60 * np.tile(range(100), 10)}
    return pd.DataFrame(ids | {name: values.ravel() for name, values in columns.items()})


def sampled(folder, pings, **part):
    pings.to_csv(folder / "a.csv", index=False)
    return first_batches(find_files(folder, "pings", [PingPart(path="a.csv", **part)]), "UTC")


@pytest.mark.parametrize(("lat", "lon"), [(51, 7), (19, 75), (-26, 58), (40, -4)])
def test_speeds_tell_a_swap_in_any_unit(tmp_path, lat, lon):
    pings = wandering(lat, lon).eval("speed = speed / 1.6")
    require_positions_in_order(sampled(tmp_path, pings), ())
    with pytest.raises(InputError, match=r"a.csv: columns 'lat' and 'lon' look swapped.*\{lat: lon, lon: lat\}"):
        require_positions_in_order(sampled(tmp_path, pings.rename(columns=SWAP)), ())
    require_positions_in_order(sampled(tmp_path, pings.rename(columns=SWAP), columns=SWAP), ())


def test_real_speeds_raise_no_false_alarm(shared, tmp_path):
    """The feeds are moved east, to where a swap would leave every position on the map."""
    trucks = pd.read_csv(shared / "data/telematics/us-long-haul-trucks/ping_real.csv.gz")
    buses = pd.read_csv(shared / "data/telematics/austin-buses/2015-03-07.csv.gz")
    names = {"driver": "vehicle_id", "ping_time": "time", "timestamp": "time", "latitude": "lat", "longitude": "lon"}
    for pings in (trucks.rename(columns=names), buses.rename(columns=names)):
        for shift in (100, 135, 165):
            require_positions_in_order(sampled(tmp_path, pings[:9000].eval(f"lon = lon + {shift}")), ())
    with pytest.raises(InputError, match="fit `speed` only the other way round"):
        require_positions_in_order(sampled(tmp_path, trucks.rename(columns=names | SWAP).eval("lat = lat + 150")), ())


def test_regions_tell_a_swap_without_speeds(tmp_path):
    ring = [[0, 45], [15, 45], [15, 55], [0, 55], [0, 45]]
    area = {"id": "de", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    (tmp_path / "a.geojson").write_text(json.dumps({"features": [area]}))
    layers = find_layers(tmp_path, [RegionPart(path="a.geojson", levels={"province": "id"})])
    for elsewhere in ((51, 7), (20, 30)):
        require_positions_in_order(sampled(tmp_path, wandering(*elsewhere).drop(columns="speed")), layers)
    with pytest.raises(InputError, match="lie in `regions` only the other way round"):
        require_positions_in_order(
            sampled(tmp_path, wandering(51, 7).drop(columns="speed").rename(columns=SWAP)), layers
        )


@pytest.mark.parametrize(
    ("capacity", "declared", "is_refused"),
    [
        *((kg, False, False) for kg in (7_000, 10_000, 40_000)),
        (10, False, True),  # tonnes
        (10, True, True),
        (4_536, False, True),  # the loads are pounds
        (4_536, True, False),  # or, says the config, twice too heavy
        (10_000_000, False, True),  # as loads in tonnes look
    ],
)
def test_loads_against_capacities(tmp_path, capacity, declared, is_refused):
    batches = sampled(tmp_path, wandering(51, 7), units={"load": "kg"} if declared else {})
    vehicles = [VehiclePart(path="v.csv", units={"capacity": "kg"} if declared else {})]
    try:
        require_like_masses(batches, vehicles, lambda ids: dict.fromkeys(ids, capacity))
    except InputError as error:
        assert is_refused and "a.csv: column 'load'" in str(error) and "`units: {capacity: ...}`" in str(error)
    else:
        assert not is_refused


def test_levels_from_several_files(shared):
    parts = {"china_geo.json": "province", "province/*.json": "city", "city": "county"}
    layers = find_layers(
        shared / "data/regions/china-3-level",
        [RegionPart(path=path, levels={level: "name"}) for path, level in parts.items()],
    )
    # In Tianhe, Guangzhou, and in Gaoyi, Shijiazhuang.
    found = locate(layers, np.array([23.15, 37.615]), np.array([113.35, 114.6]), 0)
    assert [names.to_pylist() for names in found.values()] == [
        ["广东", "河北"],
        ["广州市", "石家庄市"],
        ["天河区", "高邑县"],
    ]
