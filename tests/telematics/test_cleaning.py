"""Bad fixes must not move the answer."""

import numpy as np
import pandas as pd
import pytest

from fleetrisk.telematics.records import FATES
from traces import KM_PER_DEGREE, LAT, Trace, make_trips


def jittered(pings, metres, seed=0):
    north, east = np.random.default_rng(seed).normal(0, metres / 1000 / KM_PER_DEGREE, (2, len(pings)))
    return pings.assign(lat=pings.lat + north, lon=pings.lon + east / np.cos(np.radians(LAT)))


@pytest.mark.parametrize("seconds", [1, 30])
@pytest.mark.parametrize("speed", ["zero", "noisy", "absent"])
def test_a_receiver_parked_for_eight_hours_adds_no_trip(tmp_path, seconds, speed):
    pings = jittered(Trace(seconds=seconds).stand(480).pings, 15)
    if speed == "noisy":
        pings["speed"] = np.random.default_rng(1).rayleigh(3, len(pings))
    trips, days, _ = make_trips(tmp_path, pings.drop(columns="speed") if speed == "absent" else pings)
    assert trips.empty
    assert days[list(FATES)].sum().sum() == len(pings)


@pytest.mark.parametrize("speed", ["working", "absent", "stuck at zero"])
def test_noise_does_not_inflate_a_dense_feed(tmp_path, speed):
    pings = jittered(Trace(seconds=1).drive(60, 54).pings, 8)
    pings["speed"] = {"working": pings.speed, "absent": np.nan, "stuck at zero": 0}[speed]
    [metres] = make_trips(tmp_path, pings)[0].distance_m
    assert metres == pytest.approx(54_000, rel=0.005)


@pytest.mark.parametrize("rows", [[0], [30], [60], [30, 31, 32], [20, 22], [20, 24, 25]])
def test_jumps_are_dropped_or_have_no_length(tmp_path, rows):
    pings = Trace().drive(60, 60).pings
    pings.loc[rows, "lon"] += 0.5
    trips, days, _ = make_trips(tmp_path, pings)
    at_an_end = rows in ([0], [60])
    assert list(trips.distance_m) == [59_000 if at_an_end else 60_000]
    # The good ping between two bad ones cannot be told from them.
    assert days.jump.sum() == (0 if at_an_end else len(rows) + (rows == [20, 22]))


def test_a_jump_that_stays_is_believed(tmp_path):
    trips, days, _ = make_trips(tmp_path, Trace().drive(30, 60).gap(1, km=100).drive(30, 60).pings)
    assert (list(trips.distance_m), days.jump.sum()) == ([60_000], 0)
    assert trips.end_lat[0] == pytest.approx(LAT + 160 / KM_PER_DEGREE)


def test_a_bad_first_fix_after_a_night_is_not_unobserved_driving(tmp_path):
    pings = Trace().drive(10, 60).gap(600).drive(10, 60).pings
    pings.loc[11, "lon"] += 1
    trips, days, _ = make_trips(tmp_path, pings)
    assert (list(trips.distance_m), days.unobserved_m.sum()) == ([10_000, 9000], 0)


@pytest.mark.parametrize("seconds", [1, 15, 60])
@pytest.mark.parametrize("with_speed", [True, False])
def test_bad_fixes_move_kilometres_by_under_half_a_percent(tmp_path, seconds, with_speed):
    clean = Trace(seconds=seconds).drive(150, 80).stand(25).drive(150, 45).stand(120).drive(200, 95).pings
    clean = clean if with_speed else clean.drop(columns="speed")
    rng, pings = np.random.default_rng(seconds), clean.copy()
    for row in rng.choice(len(pings) - 3, len(pings) // 100, replace=False):
        pings.loc[row : row + rng.integers(3), "lon"] += rng.choice([-1, 1]) * rng.uniform(0.2, 2)

    def some():
        return clean.sample(frac=0.01, random_state=rng)

    rolled, stale = some(), some()
    extra = [
        some(),
        some().assign(lat=0.0, lon=0.0),
        some().assign(lat=91.0),
        some().assign(lon=-200.0),
        rolled.assign(time=rolled.time - pd.Timedelta(weeks=1024)),
        stale.assign(time=clean.time[0] - pd.Timedelta(days=400)),
    ]
    trips = make_trips(tmp_path, pd.concat([pings, *extra]).sample(frac=1, random_state=rng))[0]
    assert list(trips.distance_m) == pytest.approx([312_500, 316_667], rel=0.005)


def test_among_pings_of_one_time_position_decides_and_not_arrival(tmp_path):
    pings = Trace().drive(10, 60).pings
    rival = pings.tail(1).assign(lat=pings.lat.iloc[-1] - 0.5 / KM_PER_DEGREE)
    for frames in ([pings, rival, rival], [rival, pings, rival]):
        trips, days, _ = make_trips(tmp_path, pd.concat(frames))
        assert (trips.distance_m[0], days.kept[0], days.repeat[0], days.same_time[0]) == (9500, 11, 1, 1)
