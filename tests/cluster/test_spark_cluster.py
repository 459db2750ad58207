"""Two nights on S3: the first in one process, the second by spark-submit on a master and two workers."""

import json
import os
import subprocess
import sys
from datetime import timedelta

import pytest
import yaml

import fleetrisk
from fleetrisk.lake.jars import s3_jars
from fleetrisk.store import Lake, last_build, upkeep
from nights import (
    BUILT,
    SCORED,
    SECRETS,
    assert_same,
    copy_of,
    free_port,
    listens,
    models_of,
    outside_sockets,
    rows_of,
    running,
    until,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def keys(s3, bucket):
    def listed(prefix=""):
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    return listed


@pytest.fixture
def config(s3, bucket, evening, start, tmp_path):
    """The evening, on S3. Its first file has since expired, and a dead job has left its lock."""
    home, settings = f"s3://{bucket}", yaml.safe_load((evening.folder / "fleet.yaml").read_text())
    sources = {name: part | {"path": f"{home}/{part['path']}"} for name, part in settings["sources"].items()}
    config = copy_of(evening, tmp_path / "fleet", lake=f"{home}/lake", reports=f"{home}/reports", sources=sources)
    pings, claims = sorted((config.folder / "pings").iterdir()), (config.folder / "claims.csv").read_text()

    def upload(files):
        for file in files:
            s3.upload_file(file, bucket, str(file.relative_to(config.folder)))

    upload([*config.folder.glob("*.*"), *pings[:-3]])
    s3.put_object(Bucket=bucket, Key="claims.csv", Body=claims.rstrip().rpartition("\n")[0] + "\n")
    # A process of its own, as Spark takes its jars when it starts.
    command = sys.executable, "-m", "fleetrisk", "run", "fleet/fleet.yaml"
    job = start("evening", *command, FLEETRISK_SPARK_LOG=str(tmp_path / "spark.log"))
    assert job.wait() == 0, job.said()[-3000:]
    upload([config.folder / "claims.csv", *pings[-3:]])
    s3.delete_object(Bucket=bucket, Key=f"pings/{pings[0].name}")
    s3.put_object(Bucket=bucket, Key="lake/_lock", Body=b"x", Metadata={"holder": "dead"})
    return config


@pytest.fixture
def cluster(install, start, tmp_path):
    """Its processes, and the means to submit a job. They have the wheel with the spark and s3 extras alone."""
    python, port = install("spark,s3"), free_port()
    assert subprocess.run([python / "bin/python", "-c", "import ray"], capture_output=True).returncode
    environment = {
        "PATH": f"{python / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "SPARK_HOME": str(next(python.glob("lib/*/site-packages/pyspark"))),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",  # six JVMs share a few cores
    }
    master, on_loopback = f"spark://127.0.0.1:{port}", ("--host", "127.0.0.1", "--webui-port", 0)

    def daemon(name, role, *options):
        return start(name, python / "bin/spark-class", f"org.apache.spark.deploy.{role}", *options, **environment)

    def submit(job, *arguments):
        settings = ("spark.ui.enabled=false", "spark.driver.host=127.0.0.1", "spark.sql.shuffle.partitions=2")
        # As in the image. Shipping them, as Delta's are, would copy 690 MB to each executor.
        settings += tuple(
            f"spark.{who}.extraClassPath={os.pathsep.join(map(str, s3_jars()))}" for who in ("driver", "executor")
        )
        options = ["--master", master, *(word for setting in settings for word in ("--conf", setting))]
        return start(job, python / "bin/spark-submit", *options, python / f"jobs/{job}.py", *arguments, **environment)

    daemons = [daemon("master", "master.Master", *on_loopback, "--port", port)]
    until(lambda: listens(port))
    for name in ("one", "two"):
        room = ("--cores", 1, "--memory", "1g", "--work-dir", tmp_path / name)
        daemons.append(daemon(name, "worker.Worker", *on_loopback, *room, master))
    until(lambda: daemons[0].said().count("Registering worker") == 2)
    return daemons, submit


def test_the_same_as_on_disk_though_executors_are_killed_and_no_secret_leaks(
    s3, bucket, keys, config, cluster, morning, tmp_path
):
    daemons, submit = cluster
    night = submit("nightly", config.folder / "fleet.yaml")
    # By then the executors hold pings that the trips need.
    until(lambda: any("/rejects/pings-" in key for key in keys("lake/_staging/")) or night.poll() is not None, 600)
    assert night.poll() is None, night.said()[-3000:]
    executors = running("CoarseGrainedExecutorBackend", *daemons)
    assert (len(executors), outside_sockets(*daemons, night)) == (2, [])
    for executor in executors:  # both, as either may be the one that is writing
        executor.kill()
    assert night.wait() == 0, night.said()[-3000:]
    assert "Lost executor" in night.said()

    lake = Lake(config.lake)
    upkeep.vacuum(lake, timedelta(0))
    assert_same(config, morning, [name for name in (*BUILT, *SCORED) if name != "rejects"])
    assert sorted(rows_of(lake, "rejects").record) == sorted(rows_of(Lake(morning.lake), "rejects").record)
    assert models_of(config) == models_of(morning)
    assert fleetrisk.build(config).tables == []
    assert json.loads((config.reports / "loss_level/results.json").read_text())["riskiest_vehicles"]

    assert keys("lake/_") == []
    texts = [s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys() if not key.endswith(".parquet")]
    texts += [str(lake.read(name).to_pylist()).encode() for name in (*last_build(lake).versions, "runs", "models")]
    texts += [log.read_bytes() for pattern in ("*.log", "*/app-*/*/std*") for log in tmp_path.glob(pattern)]
    assert [name for name, secret in SECRETS.items() if any(secret.encode() in text for text in texts)] == []
