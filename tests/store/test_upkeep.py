"""Compaction and vacuum change no row, and spare the versions that runs rely on."""

from datetime import timedelta

import pyarrow as pa
import pytest

from fleetrisk.store import Lake, Run, last_run, record, restore, upkeep


def numbers(lake, table, version=None):
    return sorted(lake.read(table, version)["n"].to_pylist())


@pytest.fixture
def grown(tmp_path):
    lake, count = Lake(tmp_path), upkeep.MOST_SMALL_FILES + 1
    for n in range(count):
        record(lake, Run("score", versions={"issued": lake.write("issued", pa.table({"n": [n]}), "append")}))
    return lake, list(range(count)), last_run(lake, "score").versions


def test_small_files_are_merged_and_stay_so(grown):
    lake, rows, published = grown
    assert upkeep.compact(lake) == ["issued", "runs"]
    upkeep.vacuum(lake, timedelta(0))
    restore(lake, published)
    assert len(lake.data_files("issued", lake.version("issued"))) == len(list(lake.root.glob("runs/*.parquet"))) == 1
    assert numbers(lake, "issued") == numbers(lake, "issued", published["issued"]) == rows
    assert upkeep.compact(lake) == []


def test_a_killed_job_s_rows_are_taken_back_after_they_were_merged_in(grown):
    lake, rows, published = grown
    lake.write("issued", pa.table({"n": [-1]}), "append")
    upkeep.compact(lake)
    upkeep.vacuum(lake, timedelta(0))
    restore(lake, published)
    assert numbers(lake, "issued") == rows


@pytest.mark.parametrize("folder", ["fleet #2", "why?", "100% é"])
def test_a_killed_job_s_rows_are_taken_back_whatever_the_lake_is_called(tmp_path, folder):
    lake = Lake(tmp_path / folder)
    published, _ = (lake.write("t", pa.table({"n": [n]}), "append") for n in (1, 2))
    restore(lake, {"t": published})
    assert numbers(lake, "t") == [1]


def test_vacuum_deletes_only_old_files_that_no_run_relies_on(tmp_path):
    lake = Lake(tmp_path)
    for n in range(5):
        versions = {"t": lake.write("t", pa.table({"n": [n]}), "overwrite")}
        record(lake, Run("build", versions=versions))
        record(lake, Run("train" if n < 2 else "score", versions=versions, facts={"study": "a" if n < 4 else "b"}))
    lake.write("t", pa.table({"n": [5]}), "overwrite")
    (tmp_path / "t/part-of-a-killed-job.parquet").touch()
    upkeep.vacuum(lake)
    assert len(list(tmp_path.glob("t/*.parquet"))) == 7
    upkeep.vacuum(lake, timedelta(0))
    assert [numbers(lake, "t", version) for version in (0, 1, 3, 4, None)] == [[0], [1], [3], [4], [5]]
    assert len(list(tmp_path.glob("t/*.parquet"))) == 5
