"""The sources, the lake and the reports on an S3 server on loopback."""

import gzip
import json
import subprocess
import sys
import threading
import time
import zipfile
from datetime import timedelta
from uuid import uuid4

import boto3
import pandas as pd
import pyarrow as pa
import pytest
import yaml

import fleetrisk
from fleetrisk.cli import main
from fleetrisk.config.places import locate
from fleetrisk.config.sources import VehiclePart
from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.sources import Piece, find_files, read
from fleetrisk.store import Lake, last_build, lock, upkeep
from nights import BUILT, SCORED, assert_same, copy_of, end, free_port, listens, models_of, rows_of, until
from traces import configure

SECRETS = {name: f"marked{uuid4().hex}" for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")}


@pytest.fixture(scope="module")
def s3():
    port = free_port()
    environment = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1", "AWS_DEFAULT_REGION": "us-east-1"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (environment | SECRETS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
            patch.setenv(name, value)
        for name in ("AWS_ENDPOINT_URL_S3", "AWS_PROFILE"):
            patch.delenv(name, raising=False)
        command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            until(lambda: listens(port))
            yield boto3.client("s3")
        finally:
            end(server)


@pytest.fixture
def bucket(s3):
    s3.create_bucket(Bucket=(name := uuid4().hex))
    return name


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


# A process of its own, as Spark takes its jars when it starts.
NIGHTS = """
import os, sys, time
from fleetrisk.cli import main
assert main(["run", "fleet/fleet.yaml"]) == 0
print("evening", flush=True)
while not os.path.exists("landed"):
    time.sleep(0.1)
sys.exit(main(["build", "fleet/fleet.yaml"]) or main(["score", "fleet/fleet.yaml"]))
"""


@pytest.mark.slow
def test_two_nights_give_the_same_as_on_disk_and_leak_no_secret(s3, bucket, evening, morning, start, tmp_path):
    home, settings = f"s3://{bucket}", yaml.safe_load((evening.folder / "fleet.yaml").read_text())
    sources = {name: part | {"path": f"{home}/{part['path']}"} for name, part in settings["sources"].items()}
    config = copy_of(evening, tmp_path / "fleet", lake=f"{home}/lake", reports=f"{home}/reports", sources=sources)
    pings, claims = sorted((config.folder / "pings").iterdir()), (config.folder / "claims.csv").read_text()

    def upload(files):
        for file in files:
            s3.upload_file(file, bucket, str(file.relative_to(config.folder)))

    upload([*config.folder.glob("*.*"), *pings[:-3]])
    s3.put_object(Bucket=bucket, Key="claims.csv", Body=claims.rstrip().rpartition("\n")[0] + "\n")
    job = start("job", sys.executable, "-c", NIGHTS, FLEETRISK_SPARK_LOG=str(tmp_path / "spark.log"))
    until(lambda: "\nevening\n" in job.said() or job.poll() is not None, 1800)
    upload([config.folder / "claims.csv", *pings[-3:]])
    s3.delete_object(Bucket=bucket, Key=f"pings/{pings[0].name}")
    (tmp_path / "landed").touch()
    assert job.wait() == 0, job.said()[-3000:]

    lake = Lake(config.lake)
    upkeep.vacuum(lake, timedelta(0))
    assert_same(config, morning, [name for name in (*BUILT, *SCORED) if name != "rejects"])
    assert sorted(rows_of(lake, "rejects").record) == sorted(rows_of(Lake(morning.lake), "rejects").record)
    assert models_of(config) == models_of(morning)
    assert fleetrisk.build(config).tables == []
    assert json.loads((config.reports / "loss_level/results.json").read_text())["leaderboard"]

    keys = [
        item["Key"] for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket) for item in page["Contents"]
    ]
    assert [key for key in keys if key.startswith(("lake/_lock", "lake/_unfinished")) or "/_staging/" in key] == []
    texts = [s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys if not key.endswith(".parquet")]
    texts += [str(lake.read(name).to_pylist()).encode() for name in (*last_build(lake).versions, "runs", "models")]
    texts += [(tmp_path / name).read_bytes() for name in ("job.log", "spark.log")]
    assert [name for name, secret in SECRETS.items() if any(secret.encode() in text for text in texts)] == []
