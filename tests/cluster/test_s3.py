"""The sources, the lake and the reports on an S3 server on loopback."""

import gzip
import threading
import time
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
import yaml
from deltalake import write_deltalake
from deltalake.exceptions import DeltaError

from fleetrisk.cli import main
from fleetrisk.config.places import locate
from fleetrisk.config.sources import VehiclePart
from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.sources import Piece, find_files, read
from fleetrisk.store import Lake, lock, restore
from nights import SECRETS, until
from traces import configure


@pytest.fixture
def lake(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.2)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 3)
    return Lake(locate(tmp_path, f"s3://{bucket}/our lake"))


def test_every_format_is_read_and_markers_are_not(s3, bucket, tmp_path):
    one = lambda name: pd.DataFrame({"vehicle_id": [name], "capacity": [1000]})  # noqa: E731
    one("a").to_parquet(tmp_path / "a.parquet")
    one("b").to_excel(tmp_path / "b.xlsx", index=False)
    (tmp_path / "c #1.csv.gz").write_bytes(gzip.compress(one("c").to_csv(index=False).encode()))
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr("d.csv", one("d").to_csv(index=False))
    for file in tmp_path.iterdir():
        s3.upload_file(file, bucket, f"in/day=1/{file.name}")
    for key in ("in/", "in/_SUCCESS", "in/.hidden.csv", "in/_temporary/e.csv", "inner/f.csv"):
        s3.put_object(Bucket=bucket, Key=key, Body=b"")

    def found(pattern):
        return find_files(tmp_path, "vehicles", [VehiclePart(path=f"s3a://{bucket}/{pattern}")])

    def ids(pattern):
        batches = [batch for file in found(pattern) for batch in read(Piece(file, 0), VehiclePart.declared, "UTC")]
        return "".join(name for batch in batches for name in batch.columns["vehicle_id"].to_pylist())

    assert [ids(path) for path in ("in", "in/", "in/**", "in/*/*.zip", "in/day=1/b.xlsx")] == [*["abcd"] * 3, "d", "b"]
    stamps = set()
    for body in (b"1", b"2"):  # of one size, and within one second
        s3.put_object(Bucket=bucket, Key="inner/f.csv", Body=body)
        stamps.add(found("inner")[0].modified_ns)
    assert len(stamps) == 2
    with pytest.raises(InputError, match=f"no file matches s3://{bucket}/out"):
        found("out/*.csv")


def test_a_live_job_keeps_the_lock_for_longer_than_its_lease(lake):
    with lake.locked():
        time.sleep(lock.LEASE_SECONDS + 1.5)
        with pytest.raises(lock.Busy), lake.locked():
            pass
        lake.write("t", pa.table({"a": [1]}), "append")
    with lake.locked():
        assert lake.read("t")["a"].to_pylist() == [1]


def test_one_of_several_takes_over_a_dead_job_s_lock(s3, bucket, lake):
    s3.put_object(Bucket=bucket, Key="our lake/_lock", Body=b"x", Metadata={"holder": "dead"})
    outcomes = []

    def job():
        try:
            with lake.locked():
                outcomes.append("held")
                until(lambda: len(outcomes) == 3)
        except lock.Busy:
            outcomes.append("refused")

    jobs = [threading.Thread(target=job) for _ in range(3)]
    for thread in jobs:
        thread.start()
        time.sleep(0.07)  # this server, unlike S3, does not check a condition and write in one step
    for thread in jobs:
        thread.join()
    assert sorted(outcomes) == ["held", "refused", "refused"]


def test_a_job_that_has_lost_the_lock_commits_nothing(s3, bucket, lake, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 60)
    with lake.locked():
        s3.put_object(Bucket=bucket, Key="our lake/_lock", Body=b"x", Metadata={"holder": "next"})
        with pytest.raises(FleetriskError, match="took over"):
            lake.write("t", pa.table({"a": [1]}), "append")
    assert lake.version("t") is None
    assert s3.head_object(Bucket=bucket, Key="our lake/_lock")["Metadata"] == {"holder": "next"}


def test_a_write_under_way_fails_once_the_lock_is_taken_over(s3, bucket, lake, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", -1)
    tables = ("t", "study_input/t")
    published = {table: lake.write(table, pa.table({"a": [1]}), "append") for table in tables}
    under_way = [(lake.for_commit(table), mode) for table in tables for mode in ("append", "overwrite")]
    # Its holder had ousted another, and died before it could shut that one out.
    s3.put_object(Bucket=bucket, Key="our lake/_lock", Body=b"x", Metadata={"holder": "dead", "ousted": "stalled"})
    with lake.locked():
        restore(lake, published)
        for opened, mode in under_way:
            with pytest.raises(DeltaError, match="Metadata changed"):
                write_deltalake(opened, pa.table({"a": [2]}), mode=mode)
        for table in tables:
            assert all(lake.open(table).transaction_version(holder) for holder in ("dead", "stalled"))
            assert lake.open(table).protocol() == lake.open(table, 0).protocol()
            lake.write(table, pa.table({"a": [3]}), "append")
            assert sorted(lake.read(table)["a"].to_pylist()) == [1, 3]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("s3://mistyped/lake", "does not exist"),
        ("s3://key:written-in-the-config@bucket/lake", "leave credentials to the environment"),
        ("ftp://key:written-in-the-config@127.0.0.1/lake", "s3://bucket/path"),
    ],
)
def test_a_bad_address_is_a_message_without_its_secret(s3, tmp_path, capsys, address, message):
    for settings in ({"lake": address, "sources": {"a": {"path": "a"}}}, {"sources": {"a": {"path": address}}}):
        study = {"kind": "loss_level", "query": "TABLE a"}
        (tmp_path / "fleet.yaml").write_text(yaml.safe_dump(settings | {"study": study}))
        assert main(["build", str(tmp_path / "fleet.yaml")]) == 2
        said = capsys.readouterr().err
        assert message in said or "no file matches s3://mistyped" in said
        assert "written-in" not in said
    assert "mistyped" not in [found["Name"] for found in s3.list_buckets()["Buckets"]]


def test_an_error_that_quotes_a_secret_is_shown_without_it(s3, tmp_path, capsys):
    configure(tmp_path, {"pings": {"path": SECRETS["AWS_SESSION_TOKEN"]}})
    assert main(["build", str(tmp_path / "fleet.yaml")]) == 2
    assert capsys.readouterr().err.strip().endswith("<AWS_SESSION_TOKEN>")
