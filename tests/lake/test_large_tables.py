"""Large tables take other ways into the lake than small ones. Here every table counts as large."""

import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import fleetrisk
from fleetrisk.lake import commits, delta, history
from fleetrisk.lake.session import session
from fleetrisk.lake.staging import Staging
from fleetrisk.store import Lake
from fleetrisk.store.adoption import adopt
from traces import Trace, configure, in_order

TABLES = ("trips", "vehicle_days", "vehicle_years")


@pytest.mark.slow
def test_they_hold_the_same_rows_for_every_reader(tmp_path, table, monkeypatch):
    def land(day):
        traces = (Trace(f"V{n}", f"2023-05-{day:02} 09:00").drive(30 + n + day, 50).pings for n in range(9))
        pd.concat(traces).to_parquet(tmp_path / f"{day}.parquet")

    small, large = (configure(tmp_path, {"pings": {"path": "*.parquet"}}, f"{n}.yaml", lake=n) for n in "ab")
    land(1)
    with monkeypatch.context() as patch:
        patch.setattr(commits, "_MOST_BYTES", 0)
        patch.setattr(delta, "FEW_FILES", 0)
        patch.setattr(history, "_TRIPS_AT_ONCE", 2)
        fleetrisk.build(large)
        fleetrisk.build(large, full=True)
        land(20)
        fleetrisk.build(large)
    fleetrisk.build(small)
    for name in TABLES:
        assert_frame_equal(in_order(table(large, name)), in_order(table(small, name)), check_exact=True)
    for config in (small, large):
        trips = session().read.format("delta").load(Lake(config.lake).path("trips"))
        assert [trips.where(f"end_time {side} TIMESTAMP'2023-05-10'").count() for side in "<>"] == [9, 9]


@pytest.mark.parametrize("append", [False, True])
def test_adopted_files_each_hold_a_short_span_and_say_which(tmp_path, append):
    lake, staging = Lake(tmp_path / "a lake"), Staging(tmp_path / "staging")
    days = pa.array([18_000 + n % 64 for n in range(3_000_000)], pa.int32()).cast(pa.date32())
    rows = pa.table({"day": days, "kept": pa.repeat(1, len(days))})
    lake.write("vehicle_days", rows[:5] if append else pa.table({"other": ["columns"]}), "overwrite")
    with staging.writer("vehicle_days", "0", rows.schema) as writer:
        writer.add(rows)
    adopt(lake, "vehicle_days", staging.files("vehicle_days"), rows.schema, append)
    files = pa.table(lake.open("vehicle_days").get_add_actions(flatten=True)).to_pandas()
    assert (files["max.day"] - files["min.day"]).max().days <= 12
    sql = "SELECT sum(kept) AS n FROM vehicle_days WHERE day = DATE '2019-04-14'"
    assert lake.query(sql, {"vehicle_days": None})["n"].to_pylist() == [3_000_000 // 64 + append]


def test_a_retried_task_leaves_no_row_of_its_first_attempt(tmp_path):
    staging, rows = Staging(tmp_path), pa.table({"n": [1, 2]})
    for files in (3, 1):
        with staging.writer("rejects", "7", rows.schema) as writer:
            for _ in range(files):
                writer.add(rows)
                writer.flush()
    assert staging.read("rejects", rows.schema) == rows
