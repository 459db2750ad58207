"""However the pings arrive, the tables are those of one clean build."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fleetrisk
from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.simulate import simulate
from fleetrisk.store import Lake
from traces import Trace, configure

PINGS = {"pings": {"path": "pings/*"}}
TABLES = ("trips", "vehicle_days", "vehicle_years")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A dirty fleet over New Year, with one truck that does not stand for an hour in nine days; built in one go."""
    folder = tmp_path_factory.mktemp("fleet")
    simulate(folder, 12, 24, seed=3, start=pd.Timestamp("2022-12-20").date())
    Trace("tireless", "2022-12-27 12:00", seconds=600).drive(9 * 24 * 60, 12).pings.to_csv(folder / "pings/t.csv")
    levels = {level: level for level in ("province", "city", "county")}
    sources = PINGS | {"vehicles": {"path": "vehicles.csv"}, "regions": {"path": "regions.geojson", "levels": levels}}
    config = configure(folder, sources)
    return config, fleetrisk.build(config)


@pytest.fixture
def copy(fleet, tmp_path):
    """The fleet's files and lake, in a folder with an awkward name."""
    folder = shutil.copytree(fleet[0].folder, tmp_path / "fleet {v2} & 100% é")
    return fleetrisk.load_config(folder / "fleet.yaml")


@pytest.fixture
def assert_same(table):
    def check(config, other, names=TABLES):
        for name in names:
            assert_frame_equal(table(config, name), table(other, name), check_exact=True, obj=name)

    return check


def all_pings(config):
    tireless = pd.read_csv(config.folder / "pings/t.csv", index_col=0, parse_dates=["time"])
    return pd.concat([*map(pd.read_parquet, (config.folder / "pings").glob("*.parquet")), tireless])


def test_pings_in_equal_kept_plus_dropped(fleet, table):
    config, built = fleet
    counts = {row["outcome"]: row["rows"] for row in built.run.facts["quality"]["ping_counts"]}
    pings = all_pings(config)
    assert counts.pop("read") == sum(counts.values()) == len(pings)
    rejects = table(config, "rejects")
    assert {f"refused: {why}": n for why, n in rejects.reason.value_counts().items()}.items() <= counts.items()
    assert counts["refused: no position fix"] == ((pings.lat == 0) & (pings.lon == 0)).sum() > 0
    assert rejects.file.str.startswith("pings/").all()


def test_the_simulators_truth_comes_back_through_spark(fleet, table):
    truth = pd.read_parquet(fleet[0].folder / "truth/trips.parquet")
    trips = table(fleet[0], "trips").query("vehicle_id != 'tireless'")
    assert len(trips) == len(truth)
    for condition in ("empty", "loaded", "full_load", "overload", "inter_province", "inter_city", "intra_county"):
        assert trips[f"{condition}_m"].sum() / 1000 == pytest.approx(truth[f"{condition}_km"].sum(), rel=0.005)


def test_shuffled_repeated_and_resplit_files_give_identical_tables(fleet, copy, assert_same):
    pings = all_pings(copy)
    pings = pd.concat([pings, pings.sample(frac=0.3, random_state=0)]).sample(frac=1, random_state=1)
    for name in ("pings", "lake"):
        shutil.rmtree(copy.folder / name)
    (copy.folder / "pings").mkdir()
    pings[:50_000].to_csv(copy.folder / "pings/a.csv.gz", index=False)
    pings[50_000:].iloc[:, ::-1].to_parquet(copy.folder / "pings/b.parquet", row_group_size=9000)
    fleetrisk.build(copy)
    assert_same(copy, fleet[0], ("trips", "vehicle_years"))


def test_late_corrected_and_withdrawn_files_give_the_rebuilds_tables(fleet, copy, assert_same, table, tmp_path):
    folder = copy.folder / "pings"
    late, corrected = folder / "2023-01-12.parquet", folder / "2022-12-31.parquet"
    shutil.move(late, tmp_path / "late")
    right = pd.read_parquet(corrected)
    right[::2].to_parquet(corrected)
    Trace("stray", "2023-01-20 09:00").drive(60, 60).pings.to_csv(folder / "stray.csv")
    fleetrisk.build(copy, forget=["*/2023-01-12.parquet", "pings/stray.csv"])
    assert "stray" in set(table(copy, "vehicle_years").vehicle_id)

    shutil.move(tmp_path / "late", late)
    right.to_parquet(corrected)
    (folder / "stray.csv").unlink()
    fleetrisk.build(copy, forget=["*/2023-01-12.parquet", "pings/stray.csv"])
    assert_same(copy, fleet[0])
    rejects = [sorted(table(config, "rejects").record) for config in (copy, fleet[0])]
    assert rejects[0] == rejects[1]


def test_a_new_capacity_redoes_the_loads(copy, table):
    vehicles = pd.read_csv(copy.folder / "vehicles.csv", dtype=str)
    before = table(copy, "vehicle_years").set_index("vehicle_id")
    changed = before.empty_mileage_ratio.idxmin()
    vehicles.loc[vehicles.vehicle_id == changed, "capacity"] = "1000000"
    vehicles.to_csv(copy.folder / "vehicles.csv", index=False)
    fleetrisk.build(copy)
    after = table(copy, "vehicle_years").set_index("vehicle_id")
    assert np.all(after.empty_mileage_ratio[changed] == 1)
    assert_frame_equal(after.drop(changed), before.drop(changed), check_exact=True)


def test_an_expired_file_keeps_its_trips_until_it_is_needed(fleet, copy, assert_same, table):
    (copy.folder / "pings/2022-12-22.parquet").unlink()
    assert fleetrisk.build(copy).tables == []
    Trace("new", "2023-02-01 09:00").drive(60, 60).pings.to_csv(copy.folder / "pings/new.csv")
    fleetrisk.build(copy)
    trips = table(copy, "trips")
    assert_frame_equal(
        trips[trips.vehicle_id != "new"].reset_index(drop=True), table(fleet[0], "trips"), check_dtype=False
    )
    os.utime(copy.folder / "pings/2022-12-23.parquet")
    with pytest.raises(InputError, match=r"pings/2022-12-22.parquet.*--forget"):
        fleetrisk.build(copy)


def test_a_failed_or_killed_build_leaves_the_tables_as_they_were(fleet, copy, assert_same):
    lake = Lake(copy.lake)
    lake.write("trips", lake.read("trips").slice(0, 5), "overwrite")  # as a killed build would leave it
    assert_same(copy, fleet[0])
    assert fleetrisk.build(copy).tables == []
    assert len(lake.read("trips")) == len(Lake(fleet[0].lake).read("trips"))

    vehicles = pd.read_csv(copy.folder / "vehicles.csv", dtype=str)
    vehicles.assign(vehicle_id="x" + vehicles.vehicle_id).to_csv(copy.folder / "vehicles.csv", index=False)
    with pytest.raises(InputError, match="only 0 of the 13 vehicles in pings are in vehicles"):
        fleetrisk.build(copy)
    for name in (*TABLES, "vehicles"):
        newest = lake.read(name).sort_by([(key, "ascending") for key in lake.read(name).column_names])
        assert newest == Lake(fleet[0].lake).read(name).sort_by([(key, "ascending") for key in newest.column_names])


def test_forgetting_one_file_spares_the_other_expired_ones(tmp_path, table):
    (tmp_path / "pings").mkdir()
    for month in (1, 3, 5):
        Trace(start=f"2023-0{month}-11 09:00").drive(200, 60).pings.to_csv(tmp_path / f"pings/{month}.csv")
    config = configure(tmp_path, PINGS)
    fleetrisk.build(config)
    for month in (1, 3):
        (tmp_path / f"pings/{month}.csv").unlink()
    # A receiver without a fix spoils much of this one file, and little of the feed.
    blind = Trace("B", "2023-09-01 09:00").drive(60, 60).pings
    blind.assign(lat=blind.lat.where(blind.index > 24)).to_csv(tmp_path / "pings/9.csv")
    # Neither do vehicles call for old files, where no ping has a load.
    (tmp_path / "vehicles.csv").write_text("vehicle_id,capacity\nA,1000\n")
    fleetrisk.build(configure(tmp_path, PINGS | {"vehicles": {"path": "vehicles.csv"}}), forget=["pings/1.csv"])
    assert list(table(config, "trips").start_time.dt.month) == [3, 5, 9]


def test_a_mistyped_path_does_not_empty_the_lake(copy):
    with pytest.raises(InputError, match=r"no longer matches pings/2022-12-20.parquet"):
        fleetrisk.build(configure(copy.folder, {"pings": {"path": "pigns/*"}}))


def test_a_deleted_table_is_built_again(fleet, copy, assert_same):
    shutil.rmtree(copy.lake / "vehicle_years")
    fleetrisk.build(copy)
    assert_same(copy, fleet[0])


def test_without_vehicles_the_loads_are_unknown_again(copy, table):
    sources = copy.sources.model_dump(exclude={"vehicles"}, exclude_defaults=True)
    fleetrisk.build(configure(copy.folder, sources))
    assert table(copy, "vehicle_years").empty_mileage_ratio.isna().all()


def test_a_query_follows_tables_that_another_config_builds(copy, table):
    (copy.folder / "labels.csv").write_text("label\nall\n")
    study = {"kind": "loss_level", "query": "SELECT label, km FROM vehicle_years CROSS JOIN labels"}
    other = configure(copy.folder, {"labels": {"path": "labels.csv"}}, "other.yaml", study=study)
    fleetrisk.build(other)
    before = table(other, "study_input/loss_level").km.sum()
    Trace("new", "2023-02-01 09:00").drive(60, 60).pings.to_csv(copy.folder / "pings/new.csv")
    fleetrisk.build(copy)
    fleetrisk.build(other)
    assert table(other, "study_input/loss_level").km.sum() == pytest.approx(before + 60)


def test_a_second_job_is_refused(copy):
    with Lake(copy.lake).locked(), pytest.raises(FleetriskError, match="another job is writing"):
        fleetrisk.build(copy)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda pings: pings.assign(speed=pings.speed / 1.609), "units: {speed: mph}"),
        (lambda pings: pings.rename(columns={"lat": "lon", "lon": "lat"}), "'lat' and 'lon' look swapped"),
        (lambda pings: pings.rename(columns={"time": "stamp"}), "pings/a.csv: there is no column 'time'"),
    ],
)
def test_a_wrong_setting_stops_the_build_before_any_table(tmp_path, spoil, message):
    (tmp_path / "pings").mkdir()
    spoil(Trace().drive(120, 80).pings).to_csv(tmp_path / "pings/a.csv")
    config = configure(tmp_path, PINGS)
    with pytest.raises(InputError, match=message):
        fleetrisk.build(config)
    assert not list(config.lake.glob("*/_delta_log"))


def test_pings_without_a_trip_give_empty_tables(tmp_path, table):
    (tmp_path / "pings").mkdir()
    Trace().stand(120).pings.to_csv(tmp_path / "pings/a.csv")
    config = configure(tmp_path, PINGS)
    fleetrisk.build(config)
    assert [len(table(config, name)) for name in (*TABLES, "rejects")] == [0, 1, 0, 0]
