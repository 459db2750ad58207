"""A vendor's rows, worked on paper, and held against the same driving as pings."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetrisk.config.rules import Rules
from fleetrisk.config.sources import RegionPart, TripPart
from fleetrisk.sources import Piece, find_files, read
from fleetrisk.telematics.catalogue import FAMILIES, RATIOS
from fleetrisk.telematics.regions import find_layers
from fleetrisk.telematics.vendor import supported_ratios, vendor_trip_table
from fleetrisk.telematics.vendor_rows import DELIVERED_TRIPS, screen_trips
from traces import TODAY, ZONE, Trace, make_trips, write_bands

BANDS = ("late_night", "morning", "daytime", "dusk", "early_night")
NINE_TO_TEN = {"vehicle_id": "A", "start_time": "2023-05-02 09:00", "end_time": "2023-05-02 10:00", "distance": 60}


def screened(folder, rows, **part):
    pd.DataFrame(rows).to_csv(folder / "trips.csv", index=False)
    [file] = find_files(folder, "trips", [TripPart(path="trips.csv", **part)])
    [batch] = read(Piece(file, 0), TripPart.declared, ZONE)
    kept, _ = screen_trips(batch, TODAY)
    return kept, [(refusal.reason.text, refusal.rejects["column"][0].as_py()) for refusal in batch.refusals]


def as_trips(rows, layers=(), named=(), zone=ZONE, kg=None, driven_ms=None, **rules):
    for name, value in {"timezone": zone, "kg": kg, "driven_ms": driven_ms}.items():
        rows = rows.append_column(name, pa.array([value] * len(rows)))
    return vendor_trip_table(rows, Rules(**rules), layers, named)


def test_steady_driving_gives_what_its_pings_would(tmp_path):
    write_bands(tmp_path / "r.geojson", [(-50, 100, {"p": "X", "c": "a"}), (100, 900, {"p": "X", "c": "b"})])
    layers = find_layers(tmp_path, [RegionPart(path="r.geojson", levels={"province": "p", "county": "c"})])
    trace = Trace(start="2022-12-31 22:30", load=1100).drive(7 * 60, 80)
    trace.at("2023-03-12 01:00", 560).drive(4 * 60, -30, load=0)  # through the hour that the clocks skip
    from_pings, _, _ = make_trips(tmp_path, trace.pings, layers=layers, capacity_kg=1000)
    rows = from_pings[["vehicle_id", "start_time", "end_time", "start_lat", "start_lon", "end_lat", "end_lon"]]
    kept, _ = screened(tmp_path, rows.assign(distance=[560, 120], load=[1100, 0]), times="driving")
    from_rows = as_trips(kept, layers, kg=1000, driven_ms=0).to_pandas()
    assert list(from_rows.year) == [2022, 2023]
    assert list(from_rows.fatigue_m) == [240_000, 0]
    pd.testing.assert_frame_equal(
        from_rows.drop(columns="segments"), from_pings.drop(columns="segments"), atol=2, rtol=0, check_exact=False
    )


def test_stated_driving_is_spread_over_the_trip(tmp_path):
    row = NINE_TO_TEN | {"start_time": "2023-05-02 16:00", "end_time": "2023-05-02 20:00", "driving_time": 120}
    row |= {"speeding_time": 6, "max_speed": 50, "load_state": "Laden", "start_county": "a", "end_county": "a"}
    kept, _ = screened(tmp_path, [row], units={"driving_time": "min", "speeding_time": "min", "distance": "miles"})
    [trip] = as_trips(kept, named=["county"], speed_limit_kmh=90).to_pylist()
    assert [trip[f"{band}_ms"] / 60_000 for band in BANDS] == [0, 0, 30, 60, 30]
    assert [trip[f"{band}_count"] for band in BANDS] == [0, 0, 1, 0, 0]
    assert trip["distance_m"] == trip["loaded_m"] == trip["intra_county_m"] == 96_561
    assert [trip[f"speeding_{unit}"] for unit in ("m", "ms", "count", "known_m")] == [None, 360_000, 1, 0]
    assert trip["fatigue_m"] is trip["overload_m"] is trip["inter_province_m"] is None


@pytest.mark.parametrize(
    ("change", "part"),
    [({"end_time": "2023-05-04 10:00", "distance": 900}, {}), ({"distance": 2}, {}), ({}, {"times": "booking"})],
)
def test_a_span_that_is_not_driving_gives_no_hours(tmp_path, change, part):
    [trip] = as_trips(screened(tmp_path, [NINE_TO_TEN | change], **part)[0]).to_pylist()
    assert trip["driving_ms"] is trip["daytime_m"] is trip["short_distance_ms"] is None
    assert (trip["clock_known_m"], trip["distance_known_m"]) == (0, trip["distance_m"])
    assert trip["daytime_count"] == (None if part else 1)


@pytest.mark.parametrize(
    ("change", "reason", "column"),
    [
        ({"end_time": "2023-05-02 08:00"}, "ends before it starts", "end_time"),
        ({"start_time": "1899-12-30 00:00"}, "too early", "start_time"),
        ({"distance": 60_000}, "faster than", "distance"),
        ({"driving_time": 1}, "faster than", "distance"),
        ({"distance": -1}, "negative", "distance"),
        ({"distance": "NULL"}, "value missing", "distance"),
        ({"driving_time": 3_600_000}, "longer than its trip", "driving_time"),
        ({"start_lat": 35, "start_lon": -97, "end_lat": 35.8, "end_lon": -97}, "straight line", "distance"),
        ({"start_lat": -97, "start_lon": 35}, "out of range", "start_lat"),
        ({"load_state": "half"}, "load state", "load_state"),
    ],
)
def test_impossible_trips_are_refused(tmp_path, change, reason, column):
    kept, [refusal] = screened(tmp_path, [NINE_TO_TEN, NINE_TO_TEN | change])
    assert len(kept) == 1
    assert reason in refusal[0] and refusal[1] == column


@given(
    st.integers(1_672_000_000 // 60, 1_700_000_000 // 60),
    st.integers(1, 24 * 60),
    st.sampled_from([ZONE, "Asia/Kathmandu", "Australia/Lord_Howe"]),
)
def test_bands_equal_a_count_of_the_minutes(start, minutes, zone):
    clock = pd.to_datetime(np.arange(start, start + minutes + 1), unit="m", utc=True)
    row = {"start_time": clock[0], "end_time": clock[-1], "distance": 77.777, "driving_time": minutes * 60.0}
    [trip] = as_trips(pa.Table.from_pylist([row | {"times": "elapsed"}], DELIVERED_TRIPS), zone=zone).to_pylist()
    expected = np.histogram(clock[:-1].tz_convert(zone).hour, [0, 5, 8, 17, 19, 24])[0]
    assert [trip[f"{band}_ms"] for band in BANDS] == list(expected * 60_000)
    assert sum(trip[f"{band}_m"] for band in BANDS) == 77_777
    assert trip["year"] == clock[0].tz_convert(zone).year


def test_which_ratios_the_columns_support():
    def supported(columns, levels=(), **part):
        rules = Rules(speed_limit_kmh=90)
        return supported_ratios([*NINE_TO_TEN, *columns], TripPart(path="t", **part), rules, levels, True)

    by_family = {family.name: tuple(family.conditions) for family in FAMILIES}
    assert supported([]) == {name for name in RATIOS if name.startswith(by_family["distance"] + by_family["clock"])}
    assert supported(["max_speed"]) - supported([]) == {"speeding_count_ratio"}
    assert len(supported([], times="booking")) == 6
    everything = [column.name for column in TripPart.declared if not column.name.endswith("county")]
    assert supported(everything, ["county"], times="driving") == set(RATIOS)
