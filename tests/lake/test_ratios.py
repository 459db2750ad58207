"""All 55 ratios of one vehicle's year, worked on paper, across midnight, New Year and both clock changes."""

import pandas as pd
import pytest

import fleetrisk
from fleetrisk.telematics.catalogue import RATIOS
from traces import Trace, configure, write_bands

KM, HOURS, TRIPS = 1058, 20, 6
# Kilometres, hours and trips (for overload, spells) in each condition; the numbers of the trips are on the right.
ON_PAPER = {
    "empty": (240 + 108 + 30, 3 + 6 + 1, 2),  # 2, 3, 6
    "loaded": (300 + 40 + 40, 5 + 1 + 1, 3),  # 1, 4, 5
    "full_load": (300, 3, 1),  # 2
    "short_distance": (108 + 40 + 40 + 30, 9, 4),  # 3 to 6
    "medium_distance": (300, 5, 1),  # 1
    "long_distance": (540, 6, 1),  # 2
    "inter_province": (540, 6, 1),  # 2
    "inter_city": (300, 5, 1),  # 1
    "inter_county": (108, 6, 1),  # 3
    "intra_county": (110, 3, 3),  # 4 to 6
    "late_night": (180 + 96 + 15, 3 + 16 / 3 + 0.5, 2),  # 1, 3, 6
    "morning": (120 + 12 + 20, 2 + 2 / 3 + 0.5, 1),  # 1, 3, 4
    "daytime": (100 + 20, 1 + 0.5, 1),  # 2, 4
    "dusk": (200 + 20, 2 + 0.5, 1),  # 2, 5
    "early_night": (240 + 20 + 15, 3 + 0.5 + 0.5, 1),  # 2, 5, 6
    "fatigue": (60 + 36, 1 + 2, 2),  # 1, 3
    "speeding": (300, 3, 1),  # 2
    "overload": (200, 2, 2),  # 2
}


@pytest.fixture(scope="module")
def years(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("paper")
    # 1: the clocks skip 02:00 to 03:00, so 05:00 comes after three hours.
    trace = Trace(start="2023-03-12 01:00", speed_limit=80, road_class="highway").drive(300, 60, load=500)
    # 2: a rest of 30 minutes resets fatigue and does not end the trip.
    trace.at("2023-06-01 16:00", km=300).drive(60, 100, load=1100).drive(60, 100, load=950).drive(60, 100, load=1100)
    trace.stand(30).drive(180, 80, load=0)
    trace.at("2023-07-01 07:30").drive(60, 40, load=500)  # 4
    trace.at("2023-08-01 18:30").drive(60, 40)  # 5: the same counties as 4
    # 3: the clocks repeat 01:00 to 02:00, so 05:00 comes after five and a half hours, ten minutes of them standing.
    trace.at("2023-11-05 00:30").drive(180, 18, load=0, road_class="rural").stand(10).drive(180, 18)
    trace.at("2023-12-31 23:30").drive(60, 30)  # 6: starts in 2024 by UTC, and ends in it locally
    trace.at("2024-01-01 10:00", km=30).drive(30, 50)
    bare = Trace("bare").drive(60, 60).pings.assign(lon=0.0)
    pd.concat([trace.pings, bare]).to_csv(folder / "pings.csv", index=False)
    places = [(-50, 50, "P", "a", 1), (50, 150, "P", "a", 2), (150, 400, "P", "b", 3), (400, 1000, "Q", "c", 4)]
    write_bands(folder / "map.geojson", [(low, high, dict(zip("pcn", ids, strict=True))) for low, high, *ids in places])
    sources = {
        "pings": {"path": "pings.csv"},
        "regions": {"path": "map.geojson", "levels": {"province": "p", "city": "c", "county": "n"}},
    }
    config = configure(folder, sources, rules={"capacity_kg": 1000})
    fleetrisk.build(config)
    return table(config, "vehicle_years").set_index(["vehicle_id", "year"])


def test_each_of_the_55_ratios(years):
    expected = {"unfamiliar_road_coefficient": 3 / 4}
    for condition, (km, hours, trips) in ON_PAPER.items():
        shares = {"mileage": km / KM, "duration": hours / HOURS, "count": trips / TRIPS}
        expected |= {f"{condition}_{measure}_ratio": share for measure, share in shares.items()}
    assert len(expected) == 55
    assert years.loc["A", 2023][list(RATIOS)].to_dict() == pytest.approx(expected, abs=1e-5)


def test_a_trip_belongs_to_the_local_year_in_which_it_starts(years):
    totals = years.loc["A"][["km", "driving_hours", "trips", "ping_interval_s"]]
    assert totals.to_numpy().ravel() == pytest.approx([KM, HOURS, TRIPS, 60, 25, 0.5, 1, 60], abs=0.002)


def test_a_ratio_without_its_input_is_null_and_not_zero(years):
    ratios = years.loc["bare", 2023][list(RATIOS)]
    known = ("distance", "night", "morning", "daytime", "dusk", "fatigue")
    assert set(ratios.dropna().index) == {name for name in RATIOS if any(word in name for word in known)}
