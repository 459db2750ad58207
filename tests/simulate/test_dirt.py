import json

import numpy as np
import pandas as pd
import pytest


def read_feed(folder):
    return pd.concat(
        [pd.read_parquet(path).assign(file=path.stem) for path in sorted((folder / "pings").iterdir())],
        ignore_index=True,
    )


def local_day(pings):
    return pings.time.dt.tz_convert("America/Chicago").dt.tz_localize(None).dt.normalize()


@pytest.fixture(scope="module")
def feeds(twins):
    return *map(read_feed, twins), json.loads((twins[1] / "truth/effects.json").read_text())["dirt"]


def test_dirt_changes_nothing_but_pings(twins):
    for name in ("vehicles.csv", "claims.csv", "census.csv", "truth/trips.parquet", "truth/claims.parquet"):
        assert (twins[0] / name).read_bytes() == (twins[1] / name).read_bytes()


def test_a_clean_feed_is_in_order_and_filed_by_local_day(feeds):
    clean, _, _ = feeds
    assert clean.time.is_monotonic_increasing
    assert not clean.duplicated(["vehicle_id", "time"]).any()
    assert (local_day(clean) == pd.to_datetime(clean.file)).all()


def test_removing_the_counted_faults_gives_the_clean_feed(feeds):
    clean, dirty, counts = feeds
    assert min(counts.values()) > 0
    assert 0.008 < sum(counts.values()) / len(dirty) < 0.012
    assert (pd.to_datetime(dirty.file) - local_day(dirty) == pd.Timedelta(days=1)).sum() == counts["late"]

    def without(pings, bad, *kinds):
        assert bad.sum() == sum(counts[kind] for kind in kinds)
        return pings[~bad]

    rows = dirty.drop(columns="file").sort_values(["vehicle_id", "time", "lat", "lon"])
    rows = without(rows, (rows.time + pd.Timedelta(weeks=1024)).isin(clean.time), "rolled_over_time")
    rows = without(rows, rows.time.dt.year < 2023, "stale_time")
    rows = without(rows, (rows.lat == 0) & (rows.lon == 0), "zero_position")
    rows = without(rows, (rows.lat.abs() > 90) | (rows.lon.abs() > 180), "out_of_range")
    rows = without(rows, rows.duplicated(), "repeat")
    rows = without(rows, rows.duplicated(["vehicle_id", "time"]), "conflict")
    last_good = pd.merge_asof(rows.sort_values("time").reset_index(), clean, on="time", by="vehicle_id")
    last_good = last_good.set_index("index").loc[rows.index]
    far = np.hypot(rows.lat - last_good.lat_y, rows.lon - last_good.lon_y) > 0.3
    rows = without(rows, far, "lone_jump", "jump_run")
    expected = clean.drop(columns="file").sort_values(["vehicle_id", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(rows.reset_index(drop=True), expected)


def test_rows_land_out_of_order(feeds):
    clean, dirty, counts = feeds
    on_time = dirty.merge(clean).drop_duplicates()
    behind = (on_time.time < on_time.time.cummax()).sum()
    assert behind == pytest.approx(counts["out_of_order"], rel=0.1)
