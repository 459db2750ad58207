"""Delta and catalogue tables as sources: the lake follows the table."""

import shutil

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import fleetrisk
from fleetrisk.errors import InputError
from fleetrisk.lake.session import session
from fleetrisk.store import Lake
from traces import Trace, configure


def month(number, minutes, vehicle="A"):
    pings = Trace(vehicle, f"2023-0{number}-11 09:00").drive(minutes, 60).pings
    return pings.assign(time=pings.time.astype("datetime64[us, UTC]"), driver="a private name")


@pytest.fixture
def kilometres(table):
    def build(config):
        fleetrisk.build(config)
        return [(trip.vehicle_id, trip.distance_m // 1000) for trip in table(config, "trips").itertuples()]

    return build


def test_appends_deletes_and_upkeep(tmp_path, table, kilometres):
    pings, vehicles = tmp_path / "pings", tmp_path / "vehicles"
    for rows in (month(1, 100), month(3, 30), month(3, 70, "B")):
        write_deltalake(pings, rows, mode="append", partition_by=["vehicle_id"])
    write_deltalake(vehicles, pa.table({"vehicle_id": ["A", "B"], "age": [1, 2]}))
    config = configure(tmp_path, {"pings": {"path": "pings"}, "vehicles": {"path": "vehicles"}})
    assert kilometres(config) == [("A", 100), ("A", 30), ("B", 70)]
    assert fleetrisk.build(config).tables == []

    write_deltalake(pings, month(5, 50), mode="append")
    DeltaTable(pings).delete("vehicle_id = 'B' OR time > '2023-01-11T16:00:00Z' AND time < '2023-02-01T00:00:00Z'")
    DeltaTable(pings).optimize.compact()
    DeltaTable(pings).vacuum(0, dry_run=False, enforce_retention_duration=False)
    DeltaTable(vehicles).delete("age = 2")
    assert kilometres(config) == [("A", 60), ("A", 30), ("A", 50)]
    assert list(table(config, "vehicles").vehicle_id) == ["A"]

    shutil.rmtree(pings)  # as when a volume is not mounted
    with pytest.raises(InputError, match="no longer matches"):
        fleetrisk.build(config)


@pytest.mark.slow
@pytest.mark.parametrize("feature", ["'delta.enableDeletionVectors' = true", "'delta.columnMapping.mode' = 'name'"])
def test_tables_whose_files_are_not_their_rows(tmp_path, table, kilometres, feature):
    spark, name = session(), f"delta.`{tmp_path / 'pings'}`"
    rows = spark.createDataFrame(pd.concat([month(1, 100), month(3, 30)])).coalesce(1)
    spark.sql(f"CREATE TABLE {name} USING delta TBLPROPERTIES ({feature}) AS SELECT * FROM {{rows}}", rows=rows)
    config = configure(tmp_path, {"pings": {"path": "pings"}})
    for last, km in (("15:20", 20), ("15:10", 10)):
        before = set(table(config, "files").file) if config.lake.exists() else set()
        spark.sql(f"DELETE FROM {name} WHERE time > TIMESTAMP'2023-03-11 {last}:00'")
        assert kilometres(config) == [("A", 100), ("A", km)]
    assert [file for file in table(config, "files").file if file in before and "2023-01-11" in file]
    assert fleetrisk.build(config).tables == []


@pytest.mark.slow
def test_a_catalogue_s_tables_and_views(tmp_path, table, kilometres):
    spark = session()
    spark.sql(f"CREATE DATABASE telematics LOCATION '{tmp_path / 'ware house'}'")
    try:
        rows = spark.createDataFrame(pd.concat([month(1, 100), month(3, 70, "B")]))
        rows.write.format("delta").saveAsTable("telematics.pings")
        spark.sql("CREATE VIEW telematics.some AS SELECT * FROM telematics.pings WHERE vehicle_id = 'A'")
        spark.sql("SELECT 'A' AS `Vehicle No`, 3.5BD AS age").createOrReplaceTempView("`it's; mine`")
        vehicles = {"table": "`it's; mine`", "columns": {"vehicle_id": "Vehicle No"}}
        whole = configure(tmp_path, {"pings": {"table": "telematics.pings"}}, "whole.yaml", lake="whole")
        some = configure(tmp_path, {"pings": {"table": "telematics.some"}, "vehicles": vehicles})
        assert kilometres(whole) == [("A", 100), ("B", 70)]
        assert not (whole.lake / "copies").exists()
        assert kilometres(some) == [("A", 100)]
        assert list(table(some, "vehicles").age) == [3.5]
        [copy] = (some.lake / "copies").glob("pings_*")
        assert set(Lake(copy.parent).read(copy.name)["driver"].to_pylist()) == {None}
        assert fleetrisk.build(some).tables == []
        spark.createDataFrame(month(5, 50)).write.format("delta").mode("append").saveAsTable("telematics.pings")
        spark.sql("DELETE FROM telematics.pings WHERE month(time) = 1")
        assert kilometres(some) == [("A", 50)]
    finally:
        spark.sql("DROP DATABASE telematics CASCADE")


@pytest.mark.parametrize("name", ["absent", "(SELECT 'A' AS vehicle_id)", "t; DROP TABLE t", "t WHERE 1 = 1"])
def test_a_table_s_name_is_never_sql(tmp_path, name):
    with pytest.raises(InputError, match=r"sources\.vehicles\.table: Spark has no table or view"):
        fleetrisk.build(configure(tmp_path, {"vehicles": {"table": name}}))
