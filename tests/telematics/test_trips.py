"""Each rule of a trip, on a trace worked on paper."""

from pathlib import Path

import numpy as np
import pytest

from fleetrisk.config.rules import Rules
from fleetrisk.config.sources import RegionPart
from fleetrisk.errors import InputError
from fleetrisk.telematics import speed_units
from fleetrisk.telematics.catalogue import FAMILIES
from fleetrisk.telematics.regions import find_layers
from traces import Trace, make_trips, write_bands

MINUTE = 60_000


@pytest.fixture
def trips_of(tmp_path):
    return lambda trace, **rules: make_trips(tmp_path, getattr(trace, "pings", trace), **rules)[0]


@pytest.mark.parametrize(("minutes", "km"), [(59, [20]), (60, [10, 10])])
@pytest.mark.parametrize("pause", [Trace.stand, Trace.gap])
def test_a_standstill_of_an_hour_ends_a_trip(trips_of, pause, minutes, km):
    trips = trips_of(pause(Trace().drive(10, 60), minutes).drive(10, 60))
    assert list(trips.distance_m) == [1000 * each for each in km]
    assert trips.driving_ms.sum() == 20 * MINUTE


def test_under_a_kilometre_is_no_trip(trips_of):
    trips = trips_of(Trace().drive(2, 27).stand(90).drive(2, 33))
    assert list(trips.distance_m) == [1100]


def test_positions_decide_driving_whatever_speed_is_reported(trips_of):
    trace = Trace().drive(30, 4, speed=0).drive(30, 2.5, speed=50)
    assert list(trips_of(trace)[["distance_m", "driving_ms"]].iloc[0]) == [2000, 30 * MINUTE]


def test_a_shuffle_in_the_yard_does_not_join_two_trips(trips_of):
    trace = Trace(seconds=10).drive(10, 60).gap(15).gap(15).gap(15).drive(1 / 3, 12).gap(15, km=0.15).gap(15)
    assert list(trips_of(trace.drive(10, 60)).distance_m // 1000) == [9, 9]


def test_a_long_segment_drives_for_its_length_at_20_kmh(trips_of):
    # 5 km in 25 minutes: 15 of driving, then 10 of standing.
    trips = trips_of(Trace().drive(10, 60).gap(25, km=5).drive(10, 60))
    assert list(trips[["distance_m", "driving_ms"]].iloc[0]) == [25_000, 35 * MINUTE]


def test_a_silence_is_standing_and_its_length_is_unobserved(tmp_path):
    trips, days, _ = make_trips(tmp_path, Trace().drive(10, 60).gap(30, km=40).drive(10, 60).pings)
    assert list(trips[["distance_m", "driving_ms"]].iloc[0]) == [20_000, 20 * MINUTE]
    assert days.unobserved_m.sum() == 40_000


@pytest.mark.parametrize(("stop", "tired_minutes"), [(19, 60), (20, 0)])
def test_only_a_rest_of_20_minutes_resets_fatigue(trips_of, stop, tired_minutes):
    [trip] = trips_of(Trace().drive(180, 60).stand(stop).drive(120, 60)).itertuples()
    assert (trip.fatigue_ms, trip.fatigue_m) == (tired_minutes * MINUTE, tired_minutes * 1000)
    assert trip.fatigue_count == (tired_minutes > 0)


def test_a_segment_is_split_at_a_band_edge_and_where_fatigue_starts(trips_of):
    [trip] = trips_of(Trace(start="2023-05-02 04:03", seconds=420).drive(245, 60)).itertuples()
    assert (trip.late_night_m, trip.morning_m, trip.daytime_m) == (57_000, 180_000, 8000)
    assert trip.fatigue_m == 5000


@pytest.mark.parametrize(
    ("load", "state", "overloaded"),
    [
        (-20, "empty", 0),
        (50, "empty", 0),
        (51, "loaded", 0),
        (900, "full_load", 0),
        (1000, "full_load", 0),
        (1001, "full_load", 1),
    ],
)
def test_load_thresholds(trips_of, load, state, overloaded):
    trip = trips_of(Trace(load=load).drive(10, 60), capacity_kg=1000).iloc[0]
    assert (trip[f"{state}_m"], trip[f"{state}_count"], trip.overload_count) == (10_000, 1, overloaded)


def test_what_is_partly_unknown_is_left_out_of_the_denominator(trips_of):
    trace = Trace().drive(10, 60, load=0, speed_limit=50).drive(30, 60, load=None, speed_limit=None)
    [trip] = trips_of(trace, capacity_kg=1000).itertuples()
    assert (trip.empty_m, trip.load_known_m, trip.speeding_m, trip.speeding_known_m) == (10_000,) * 4


def test_an_absent_input_is_null(trips_of):
    trip = trips_of(Trace(load=500).drive(10, 60)).iloc[0]
    assert trip[["empty_m", "overload_count", "speeding_ms", "intra_county_m", "highway_m"]].isna().all()


def test_load_states_tell_of_overload_only_when_it_is_listed(tmp_path):
    pings = Trace().drive(10, 60, load_state="Empty").drive(20, 60, load_state="OVERLOAD").pings
    [trip] = make_trips(tmp_path, pings)[0].itertuples()
    assert (trip.empty_m, trip.full_load_m, trip.full_load_count) == (10_000, 20_000, 1)
    assert np.isnan(trip.overload_m)
    listed = {"load_states": {"empty": ["empty"], "overload": ["overload"]}}
    assert make_trips(tmp_path, pings, part=listed)[0].overload_m[0] == 20_000


def test_the_limit_is_the_pings_then_its_roads_then_the_general_one(trips_of):
    trace = Trace().drive(10, 60, speed_limit=55, road_class="Rural").drive(20, 60, speed_limit=None)
    trace.drive(40, 60, road_class="lane")
    limits = {"road_limits_kmh": {"rural": 60}, "speed_limit_kmh": 58}
    assert trips_of(trace, **limits).speeding_m[0] == 50_000
    assert trips_of(trace, **limits, speeding_tolerance_kmh=3).speeding_m[0] == 10_000


def test_speed_from_positions_must_exceed_the_limit_for_two_minutes(trips_of):
    trace = Trace(seconds=30, speed_limit=80).drive(5, 60).drive(1.5, 120).drive(5, 60).drive(2, 120).drive(5, 60)
    assert trips_of(trace.pings.drop(columns="speed")).speeding_m[0] == 4000
    assert trips_of(trace).speeding_m[0] == 7000


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (["province", "city", "county"], ["intra_county", "inter_county", "inter_city", "inter_province"]),
        (["province", "county"], ["intra_county", "inter_county", "inter_county", "inter_province"]),
        (["county"], ["intra_county", "inter_county", "inter_county", "intra_county"]),
        (["province"], [None, None, None, "inter_province"]),
    ],
)
def test_a_trip_counts_at_the_highest_level_that_differs(tmp_path, levels, expected):
    # The last county shares the first one's name.
    names = [("P", "a", "1"), ("P", "a", "2"), ("P", "b", "3"), ("Q", "c", "1")]
    properties = [dict(zip(("province", "city", "county"), each, strict=True)) for each in names]
    write_bands(tmp_path / "r.json", [(at * 10 - 5, at * 10 + 5, each) for at, each in enumerate(properties)])
    layers = find_layers(tmp_path, [RegionPart(path="r.json", levels={level: level for level in levels})])
    trace = Trace()
    for day, km in enumerate([3, 10, 20, 38, 60]):  # 38 is 3 km off the map, and 60 far off
        trace.at(f"2023-05-{day * 2 + 10} 09:00").drive(km, 60)
    trips = make_trips(tmp_path, trace.pings, layers=layers)[0]
    counts = trips.filter(regex="^int.*_count$")
    assert [row.idxmax().removesuffix("_count") if row.max() else None for _, row in counts[:4].iterrows()] == expected
    assert counts.iloc[4].isna().all()
    assert counts.inter_city_count[:4].isna().all() == ("city" not in levels)


@pytest.mark.parametrize(("written_in", "hint"), [(1 / 1.609344, "mph"), (1 / 3.6, "m/s"), (1, None)])
@pytest.mark.parametrize("seconds", [1, 60])
def test_positions_contradict_a_wrong_unit_of_speed(tmp_path, written_in, hint, seconds):
    pings = Trace(seconds=seconds).drive(30, 50).stand(30).drive(30, 90).pings
    pings["speed"] *= written_in
    pings["lat"] += np.random.default_rng(0).normal(0, 10 / 111_000, len(pings))
    [evidence] = make_trips(tmp_path, pings)[2].speed_evidence
    if hint:
        with pytest.raises(InputError, match=f"speed: {hint}"):
            speed_units.check(evidence, "trace", "km/h")
    else:
        speed_units.check(evidence, "trace", "km/h")
        assert evidence[:, 1].sum() / evidence[:, 2].sum() == pytest.approx(1, abs=0.02)


def test_a_trip_over_the_date_line(trips_of):
    pings = Trace().drive(20, 60).pings
    pings["lon"] = (179.9 + pings.lat - pings.lat[0] + 180) % 360 - 180
    assert trips_of(pings.assign(lat=0.0)).distance_m[0] == 20_000


def test_the_manual_lists_each_condition_as_the_catalogue_has_it():
    manual = (Path(__file__).parents[2] / "docs/ratios.md").read_text()
    for family in FAMILIES:
        assert family.needs in manual
        assert all(f"| `{condition}` | {meaning} |" in manual for condition, meaning in family.conditions.items())
    assert all(f"`{setting}`" in manual for setting in Rules.model_fields)
