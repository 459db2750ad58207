"""The true trips against trips worked out from the written files alone."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
import shapely
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetrisk.simulate import simulate, world

BANDS = ["late_night", "morning", "daytime", "dusk", "early_night"]
LOADS = ["empty", "loaded", "full_load"]


def true_trips(folder):
    return pd.read_parquet(folder / "truth/trips.parquet").sort_values(["vehicle_id", "start_time"], ignore_index=True)


def driving_segments(folder):
    pings = pd.read_parquet(folder / "pings").sort_values(["vehicle_id", "time"])
    after = pings.groupby("vehicle_id")[["time", "lat", "lon"]].shift(-1)
    east = (after.lon - pings.lon) * np.cos(np.radians((after.lat + pings.lat) / 2))
    segments = pings.join(after.add_prefix("end_")).assign(
        km=111.19508 * np.hypot(after.lat - pings.lat, east), seconds=(after.time - pings.time).dt.total_seconds()
    )
    segments = segments[segments.km / segments.seconds * 3600 >= 3]
    stood = (segments.time - segments.groupby("vehicle_id").end_time.shift()).dt.total_seconds() / 60
    return segments.assign(stood=stood, trip=(~(stood < 60)).cumsum() - 1, stint=(~(stood < 20)).cumsum())


def regions_at(folder, lat, lon):
    features = json.loads((folder / "regions.geojson").read_text())["features"]
    tree = shapely.STRtree([shapely.geometry.shape(feature["geometry"]) for feature in features])
    point, county = tree.query(shapely.points(lon, lat), predicate="within")
    assert point.tolist() == list(range(len(lat)))
    return pd.DataFrame([features[number]["properties"] for number in county])


@pytest.fixture(scope="module", params=["spring", "autumn"])
def folder(request, twins, tmp_path_factory):
    if request.param == "spring":
        return twins[0]
    return simulate(tmp_path_factory.mktemp("autumn"), 80, 4, 4, dirty=False, start=date(2023, 11, 3)).config.parent


def test_pings_a_minute_apart_give_the_true_trips(folder):
    truth, trips = true_trips(folder), driving_segments(folder).groupby("trip")
    assert trips.vehicle_id.first().tolist() == truth.vehicle_id.tolist()
    assert trips.time.first().tolist() == truth.start_time.tolist()
    assert trips.end_time.last().tolist() == truth.end_time.tolist()
    assert trips.seconds.sum().tolist() == truth.seconds.tolist()
    np.testing.assert_allclose(trips.km.sum(), truth.km, rtol=1e-4)
    assert truth.km.min() > 1.1


def test_conditions_within_trips(folder):
    truth, segments = true_trips(folder), driving_segments(folder)
    capacity = pd.read_csv(folder / "vehicles.csv").groupby("vehicle_id").capacity.first()
    load = segments.load / segments.vehicle_id.map(capacity)
    shares = {
        "empty": load <= 0.05,
        "loaded": load.between(0.05, 0.9, inclusive="neither"),
        "full_load": load >= 0.9,
        "overload": load > 1,
        "speeding": segments.speed > segments.speed_limit,
        "fatigue": segments.groupby("stint").seconds.cumsum() > 4 * 3600,
    }
    zone = yaml.safe_load((folder / "fleet.yaml").read_text())["timezone"]
    opening, closing = (segments[name].dt.tz_convert(zone).dt for name in ("time", "end_time"))
    opens_in, closes_in = (np.digitize(clock.hour, [5, 8, 17, 19]) for clock in (opening, closing))
    late = closing.second / 60
    shares |= {name: (opens_in == band) * (1 - late) + (closes_in == band) * late for band, name in enumerate(BANDS)}

    def by_trip(values):
        return values.groupby(segments.trip)

    for name, share in shares.items():
        for measure in ("km", "seconds"):
            found = by_trip(segments[measure] * share).sum()
            np.testing.assert_allclose(found, truth[f"{name}_{measure}"], rtol=1e-4, atol=1e-3, err_msg=name)
    main_load = np.argmax([by_trip(segments.km * shares[name]).sum() for name in LOADS], axis=0)
    first_band = by_trip(pd.Series(opens_in, segments.index)).first()
    counts = {name: main_load == number for number, name in enumerate(LOADS)}
    counts |= {name: first_band == number for number, name in enumerate(BANDS)}
    counts |= {name: by_trip(shares[name]).any() for name in ("speeding", "fatigue")}
    counts["overload"] = by_trip(shares["overload"] & ~by_trip(shares["overload"]).shift(fill_value=False)).sum()
    for name, count in counts.items():
        np.testing.assert_array_equal(count, truth[f"{name}_count"], err_msg=name)
    highway_km = by_trip(segments.km * (segments.road_class == "highway")).sum()
    np.testing.assert_allclose(highway_km, truth.highway_km, rtol=1e-4)


def test_conditions_of_whole_trips(folder):
    truth, trips = true_trips(folder), driving_segments(folder).groupby("trip")
    start = regions_at(folder, trips.lat.first(), trips.lon.first())
    end = regions_at(folder, trips.end_lat.last(), trips.end_lon.last())
    assert (start.county.tolist(), end.county.tolist()) == (truth.start_county.tolist(), truth.end_county.tolist())
    levels = ["province", "city", "county"]
    region = np.select([start[at] != end[at] for at in levels], [f"inter_{at}" for at in levels], "intra_county")
    distance = np.array(["short_distance", "medium_distance", "long_distance"])[np.digitize(trips.km.sum(), [200, 500])]
    assert (len(set(region)), len(set(distance))) == (4, 3)
    for classes in (region, distance):
        for name in set(classes):
            for measure, whole in {"km": truth.km, "seconds": truth.seconds, "count": 1}.items():
                np.testing.assert_array_equal(truth[f"{name}_{measure}"], whole * (classes == name))


def test_stops_of_each_kind_keep_clear_of_the_thresholds(twins):
    stops = pd.cut(driving_segments(twins[0]).stood, [0, 12, 24, 45, 74, np.inf]).value_counts(sort=False)
    assert (stops > 0).tolist() == [True, False, True, False, True]


def test_reported_speed_matches_positions(twins):
    segments = driving_segments(twins[0])
    np.testing.assert_allclose(segments.speed, segments.km / segments.seconds * 3600, rtol=0.025)


def test_parked_receivers_ping_slowly_and_wander(twins):
    pings = pd.read_parquet(twins[0] / "pings")
    steps = pings.groupby("vehicle_id")[["time", "lat"]].diff()[pings.speed == 0]
    assert steps.time.median() == steps.time.quantile(0.95) == pd.Timedelta(minutes=10)
    assert 3 < steps.lat.abs().median() * 111_195 < 15


def test_all_55_ratios_differ_between_vehicles(twins):
    truth = true_trips(twins[0])
    sums = truth.assign(count=1).groupby("vehicle_id").sum(numeric_only=True).drop(columns="highway_km")
    ratios = pd.DataFrame({name: sums[name] / sums[name.rsplit("_")[-1]] for name in sums if "_" in name})
    routes = (truth.start_county + truth.end_county)[truth.highway_km >= 1].groupby(truth.vehicle_id)
    ratios["unfamiliar"] = routes.nunique() / routes.size()
    assert ratios.shape[1] == 55
    assert ratios.std().min() > 0.02


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), ping_seconds=st.sampled_from([2.5, 7, 22, 60, 97]), days=st.integers(2, 3))
def test_without_parked_pings_gaps_are_trips_and_movement_is_distance(tmp_path_factory, seed, ping_seconds, days):
    out = tmp_path_factory.mktemp("silent")
    result = simulate(out, 8, days, seed, ping_seconds=ping_seconds, dirty=False, parked_pings=False)
    pings = pd.read_parquet(out / "pings")
    steps = pings.groupby("vehicle_id")[["time", "lat", "lon"]].diff()
    km = 111.19508 * np.hypot(steps.lat, steps.lon * np.cos(np.radians(pings.lat)))
    assert pings.time.is_monotonic_increasing
    assert len(pings) == result.pings
    assert (~(steps.time < pd.Timedelta(hours=1))).sum() == result.trips
    assert km.sum() == pytest.approx(true_trips(out).km.sum(), rel=0.01)


@pytest.mark.parametrize("county", [0, 17, 150, 306, 323])
def test_places_never_coincide_even_in_a_corner_of_the_map(county):
    places = world.place_in(np.random.default_rng(0), np.full(1000, county))
    assert len(set(places)) == 1000
    assert set(world.county_at(*world.lat_lon(places))) == {county}
