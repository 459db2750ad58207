"""A fleet that has a vendor's trips and no pings."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fleetrisk
from fleetrisk.errors import InputError
from fleetrisk.simulate import simulate
from traces import configure, write_bands

TRACCAR = {
    "path": "trips/*.json",
    "columns": {"vehicle_id": "deviceName", "start_time": "startTime", "end_time": "endTime", "max_speed": "maxSpeed"}
    | {f"{end}_{axis}": f"{end}{axis.title()}" for end in ("start", "end") for axis in ("lat", "lon")},
    "units": {"distance": "m", "max_speed": "knots"},
    "times": "driving",
}


def report(path, *trips):
    """Each trip is a device, its start and end in UTC, kilometres and a top speed in knots."""
    path.parent.mkdir(exist_ok=True)
    rows = [
        {"deviceId": 7, "deviceName": device, "startTime": f"{start}:00.000+00:00", "endTime": f"{end}:00.000+00:00"}
        | {"distance": km * 1000.0, "maxSpeed": knots, "startLat": 35.0, "startLon": -97.0}
        | {"endLat": 35 + km / 200, "endLon": -97.0, "startAddress": None}
        for device, start, end, km, knots in trips
    ]
    path.write_text(json.dumps(rows))


def test_traccar_s_reports_arrive_overlap_and_expire(tmp_path, table):
    write_bands(tmp_path / "r.geojson", [(-50, 50, {"c": "a"}), (50, 900, {"c": "b"})])
    (tmp_path / "vehicles.csv").write_text("vehicle_id,timezone\nA,\nB,Asia/Tokyo\n")
    sources = {"trips": TRACCAR, "regions": {"path": "r.geojson", "levels": {"county": "c"}}}
    sources["vehicles"] = {"path": "vehicles.csv"}
    config = configure(tmp_path, sources, rules={"speed_limit_kmh": 100})
    report(
        tmp_path / "trips/1.json",
        ("A", "2022-12-31T18:00", "2022-12-31T21:00", 240, 55),
        ("A", "2022-12-31T21:10", "2022-12-31T22:00", 50, 40),  # cut off by the report's end
        ("B", "2022-12-31T18:00", "2022-12-31T19:00", 60, 40),  # 03:00 on New Year's Day in Tokyo
        ("B", "2022-12-31T22:00", "2022-12-31T22:02", 0.3, 5),
    )
    fleetrisk.build(config)
    (tmp_path / "trips/1.json").unlink()
    assert fleetrisk.build(config).tables == []
    report(
        tmp_path / "trips/2.json",
        ("A", "2022-12-31T21:10", "2023-01-01T00:10", 180, 40),
        ("A", "2023-01-01T00:30", "2023-01-01T01:30", 80, 40),  # after a rest
        ("B", "2022-12-31T18:00", "2022-12-31T19:00", 60, 40),
    )
    built = fleetrisk.build(config)
    assert [tuple(row.values()) for row in built.run.facts["quality"]["trip_counts"]] == [
        ("read", 7),
        ("kept", 4),
        ("dropped: under trip_km", 1),
        ("dropped: repeated", 1),
        ("dropped: another trip with the same start", 1),
    ]
    a, b = table(config, "vehicle_years").itertuples()
    assert (a.year, a.km, a.driving_hours, a.trips) == (2022, 500, 7, 3)
    assert (a.fatigue_mileage_ratio, a.fatigue_duration_ratio, a.medium_distance_mileage_ratio) == (0.24, 2 / 7, 0.48)
    assert (a.inter_county_count_ratio, a.speeding_count_ratio, a.dusk_duration_ratio) == (2 / 3, 1 / 3, 5 / 21)
    assert pd.isna([a.speeding_mileage_ratio, a.empty_count_ratio, a.ping_interval_s, a.unobserved_share]).all()
    assert (b.year, b.late_night_mileage_ratio) == (2023, 1)

    shutil.rmtree(config.lake / "ping_years")
    (tmp_path / "vehicles.csv").write_text("vehicle_id,timezone\nA,\nB,Asia/Tokyo\nC,\n")
    assert set(fleetrisk.build(config).tables) == {"vehicles", "ping_years", "files"}


@pytest.mark.slow
def test_changes_give_the_tables_of_one_build_and_the_fleet_is_scored(tmp_path, table):
    simulate(tmp_path, 60, 92, seed=2, ping_seconds=300, claims_per_year=20)
    pinged = fleetrisk.load_config(tmp_path / "fleet.yaml")
    fleetrisk.build(pinged)
    made = table(pinged, "trips")
    rows = made[["vehicle_id", "start_time", "end_time"]].assign(distance=made.distance_m / 1000)
    rows = rows.assign(driving_time=made.driving_ms / 1000, speeding_distance=made.speeding_m / 1000, load=900)
    claims = pinged.sources.claims[0].model_dump(exclude_unset=True, mode="json")
    sources = {"trips": {"path": "vendor"}, "vehicles": {"path": "vehicles.csv"}, "claims": claims}
    with pytest.raises(InputError, match="would replace what this lake made from pings"):
        fleetrisk.build(configure(tmp_path, sources, "vendor.yaml"))

    def build(lake):
        study = {"kind": "loss_level", "treatments": ["none"], "slopes": "parallel", "resamples": 10, "folds": 3}
        settings = {"study": study, "scoring": {"folds": 1}, "timezone": pinged.timezone}
        config = configure(tmp_path, sources, "vendor.yaml", lake=lake, **settings)
        fleetrisk.build(config)
        return config

    (tmp_path / "vendor").mkdir()
    month = rows.start_time.dt.month
    for number, trips in rows.groupby(month):
        trips[:: 2 if number == month.max() - 1 else 1].to_parquet(tmp_path / f"vendor/{number}.parquet")
    shutil.move(tmp_path / f"vendor/{month.max()}.parquet", tmp_path / "last.parquet")
    build("piecemeal")
    shutil.move(tmp_path / "last.parquet", tmp_path / "vendor")
    rows[month == month.max() - 1].to_parquet(tmp_path / f"vendor/{month.max() - 1}.parquet")
    config, whole = build("piecemeal"), build("whole")
    for name in ("trips", "vehicle_days", "vehicle_years", "claim_features", "vehicle_months"):
        assert_frame_equal(table(config, name), table(whole, name), check_exact=True, obj=name)
    same = ["km", "trips", "driving_hours", "long_distance_mileage_ratio", "speeding_mileage_ratio"]
    assert_frame_equal(table(config, "claim_features")[same], table(pinged, "claim_features")[same], check_exact=True)

    fleetrisk.train(config)
    assert fleetrisk.score(config).statuses["ok"] > 50


def test_indian_truck_bookings(tmp_path, shared, table):
    """The counts are those of the data's README."""
    text = (Path(__file__).parents[2] / "conf/india-truck-trips.yaml").read_text()
    (tmp_path / "fleet.yaml").write_text(text.replace("../../shared", str(shared)).replace("../out/", ""))
    config = fleetrisk.load_config(tmp_path / "fleet.yaml")
    counts = {row["outcome"]: row["rows"] for row in fleetrisk.build(config).run.facts["quality"]["trip_counts"]}
    assert counts["read"] == 6880

    rows = pd.read_csv(config.sources.trips[0].path)
    start, end = (pd.to_datetime(rows[f"trip_{side}_date"], format="ISO8601") for side in ("start", "end"))
    rows = rows.assign(start=start, end=end, km=rows.TRANSPORTATION_DISTANCE_IN_KM)
    rows = rows[(end >= start) & (start.dt.year > 1900) & rows.km.notna()].sort_values(["end", "km"])
    rows = rows.drop_duplicates(["vehicle_no", "start"], keep="last").query("km >= 1")
    years = table(config, "vehicle_years")
    assert (years.trips.sum(), years.km.sum()) == (len(rows), pytest.approx(rows.km.sum()))
    assert (years.trips * years.long_distance_count_ratio).sum() == pytest.approx((rows.km > 500).sum())
    assert years[["driving_hours", "daytime_count_ratio", "long_distance_duration_ratio"]].isna().all(axis=None)
