"""Sums over years and windows, against each period summed on its own with pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetrisk.config.rules import Rules
from fleetrisk.config.sources import RegionPart
from fleetrisk.telematics.catalogue import FAMILIES
from fleetrisk.telematics.ratios import window_table, year_table
from fleetrisk.telematics.regions import find_layers, locate
from fleetrisk.telematics.tables import TRIPS

START, RULES = pd.Timestamp("2022-12-20", tz="UTC"), Rules()
PLACES = [f"{end}_{level}" for end in ("start", "end") for level in ("province", "city", "county")]
seeds = st.integers(0, 2**32 - 1)


def history(rng):
    """Trips that may overlap, as a vendor's do, with unknown values everywhere."""
    size = rng.choice([0, 3, 150])
    trips = pd.DataFrame({name: rng.integers(0, 3000, size) for name in TRIPS.names[4:]}, dtype="Int64")
    trips[PLACES] = rng.choice(["a", "a", "a", "a", "b", None], (size, len(PLACES)))
    for name in set(trips) - {"distance_m", "driving_ms", "segments", *PLACES}:
        trips.loc[rng.random(size) < rng.choice([0, 0.3, 1]), name] = None
    trips["vehicle_id"] = rng.choice(["A", "B", "C"], size)
    trips["end_time"] = START + pd.to_timedelta(rng.choice(30 * 24, size, replace=False), "h")
    trips["start_time"] = trips.end_time - pd.to_timedelta(rng.integers(1, 50, size), "h")
    trips["year"] = trips.start_time.dt.year
    days = pd.DataFrame({"vehicle_id": np.repeat(["A", "B", "D"], 30), "unobserved_m": rng.choice([0, 0, 70], 90)})
    days["day"] = np.tile(pd.date_range(START, periods=30).date, 3)
    return trips, days, pa.Table.from_pandas(trips, TRIPS), pa.table(days)


def by_hand(trips, unobserved, recent):
    def share(part, whole):
        return part.sum() / whole if part.notna().any() and whole else None

    metres = trips.distance_m.sum()
    sums = {"km": metres / 1000, "trips": len(trips), "driving_hours": trips.driving_ms.sum() / 3_600_000}
    sums["unobserved_share"] = unobserved / (unobserved + metres) if len(trips) and unobserved + metres else None
    for family in FAMILIES:
        for condition in family.conditions:
            for measure, unit in (("mileage", "m"), ("duration", "ms")):
                known = trips[f"{family.name}_known_{unit}"].sum()
                sums[f"{condition}_{measure}_ratio"] = share(trips[f"{condition}_{unit}"], known)
            sums[f"{condition}_count_ratio"] = share(counts := trips[f"{condition}_count"], counts.count())
    on_highways = trips[trips.highway_m.fillna(0) >= 1000].dropna(subset=["start_county", "end_county"])
    routes = on_highways.sort_values("end_time")[PLACES].tail(recent)
    return sums | {"unfamiliar_road_coefficient": len(routes.drop_duplicates()) / len(routes) if len(routes) else None}


@settings(max_examples=15)
@given(seeds)
def test_years(seed):
    trips, days, *tables = history(np.random.default_rng(seed))
    made = {(row["vehicle_id"], row["year"]): row for row in year_table(*tables, RULES).to_pylist()}
    assert len(made) == trips.groupby(["vehicle_id", "year"]).ngroups
    for (vehicle, year), own in trips.groupby(["vehicle_id", "year"]):
        unobserved = days[(days.vehicle_id == vehicle) & (pd.to_datetime(days.day).dt.year == year)].unobserved_m.sum()
        expected = by_hand(own, unobserved, len(own))
        assert {name: made[vehicle, year][name] for name in expected} == expected


@settings(max_examples=15)
@given(seeds)
def test_windows_hold_the_trips_that_were_over_before_they_closed(seed):
    trips, days, *tables = history(rng := np.random.default_rng(seed))
    windows = pd.DataFrame({"vehicle_id": rng.choice(["A", "B", "D", "E"], 8), "number": range(8)})
    windows["opens"] = (START + pd.to_timedelta(rng.integers(-48, 30 * 24, 8), "h")).as_unit("us")
    windows["closes"] = (windows.opens + pd.to_timedelta(rng.choice([0, 24, 500], 8), "h")).dt.as_unit("us")
    made = {row["number"]: row for row in window_table(pa.table(windows), *tables, RULES, 5).to_pylist()}
    day_ends = pd.to_datetime(days.day, utc=True) + pd.Timedelta(days=1, milliseconds=-1)
    for vehicle, number, opens, closes in windows.itertuples(index=False):
        span = opens, closes - pd.Timedelta(hours=1)
        own = trips[(trips.vehicle_id == vehicle) & trips.end_time.between(*span)]
        unobserved = days[(days.vehicle_id == vehicle) & day_ends.between(*span)].unobserved_m.sum()
        assert (number in made) == bool(len(own) or unobserved)
        if number in made:
            expected = by_hand(own, unobserved, 5)
            assert {name: made[number][name] for name in expected} == expected
            ends = (own.start_time.min(), own.end_time.max()) if len(own) else (None, None)
            assert (made[number]["first_start"], made[number]["last_end"]) == ends


@settings(max_examples=15)
@given(seeds)
def test_a_point_is_in_the_first_area_that_holds_it(tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("areas")
    centres = shapely.points(rng.uniform(-170, 170, 30), rng.uniform(-80, 80, 30))
    areas = shapely.buffer(centres, rng.choice([0.01, 3, 9], 30), quad_segs=2)
    features = (
        f'{{"id": {at}, "type": "Feature", "geometry": {shapely.to_geojson(area)}}}' for at, area in enumerate(areas)
    )
    (folder / "map.geojson").write_text(f'{{"type": "FeatureCollection", "features": [{",".join(features)}]}}')
    corners = shapely.get_coordinates(areas)
    lon, lat = np.vstack(
        [corners, (corners + rng.normal(0, 1, corners.shape)).clip(-90, 90), [[180, 90], [-180, -90]]]
    ).T
    layers = find_layers(folder, [RegionPart(path="map.geojson", levels={"county": "id"})])
    holds = shapely.intersects_xy(areas[:, None], lon, lat)
    expected = [str(column.argmax()) if column.any() else None for column in holds.T]
    assert locate(layers, lat, lon, snap_km=0)["county"].to_pylist() == expected
