"""`build` and `score` by spark-submit, on a master and two workers that have the wheel with the spark extra alone."""

import os
import subprocess

import pytest

from nights import assert_same, copy_of, free_port, listens, outside_sockets, running, until

pytestmark = pytest.mark.slow


def test_the_same_as_in_process_though_an_executor_is_killed(install, evening, morning, start, tmp_path):
    python, config, port = install("spark"), copy_of(evening, tmp_path / "fleet"), free_port()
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

    def submit(job):
        settings = ("spark.ui.enabled=false", "spark.driver.host=127.0.0.1", "spark.sql.shuffle.partitions=2")
        options = [word for setting in settings for word in ("--conf", setting)]
        script = python / "jobs" / f"{job}.py", config.folder / "fleet.yaml"
        return start(job, python / "bin/spark-submit", "--master", master, *options, *script, **environment)

    cluster = [daemon("master", "master.Master", *on_loopback, "--port", port)]
    until(lambda: listens(port))
    for name in ("one", "two"):
        room = ("--cores", 1, "--memory", "1g", "--work-dir", tmp_path / name)
        cluster.append(daemon(name, "worker.Worker", *on_loopback, *room, master))
    until(lambda: cluster[0].said().count("Registering worker") == 2)

    build = submit("build")
    until(lambda: any(config.lake.glob("_staging/*/trips/.*")) or build.poll() is not None, 600)
    assert build.poll() is None, build.said()[-3000:]
    # Both die, as either may be the one that is writing.
    assert outside_sockets(*cluster, build) == []
    executors = running("CoarseGrainedExecutorBackend", *cluster)
    assert len(executors) == 2
    for executor in executors:
        executor.kill()
    assert build.wait() == 0, build.said()[-3000:]
    assert "Lost executor" in build.said()

    score = submit("score")
    assert score.wait() == 0, score.said()[-3000:]
    assert_same(config, morning)
