"""The Spark session: in-process on loopback, or the one that `spark-submit` set up."""

import os
import re
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from fleetrisk import progress
from fleetrisk.config.places import on_s3, s3_endpoint
from fleetrisk.errors import FleetriskError, InputError
from fleetrisk.lake.delta import FEW_FILES
from fleetrisk.lake.depot import is_one_machine
from fleetrisk.lake.jars import delta_jars, java, s3_jars
from fleetrisk.store import Lake
from fleetrisk.store.tables import PROPERTIES

_AT_START = {
    # Workers keep freed buffers: asking the system for fresh pages costs more than filling them.
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(512 << 20),
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(512 << 20),
    # One build generates more classes than the default of 100, and each commit would compile Delta's anew.
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
_EVERYWHERE = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.execution.arrow.maxBytesPerBatch": "8m",
    # Every Delta reader can open tables without these.
    "spark.databricks.delta.properties.defaults.enableDeletionVectors": "false",
    **{f"spark.databricks.delta.properties.defaults.{name}": value for name, value in PROPERTIES.items()},
    "spark.sql.sources.parallelPartitionDiscovery.threshold": str(FEW_FILES),
}
_ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    # Packed pings hardly compress, and here they cross no network.
    "spark.shuffle.compress": "false",
    "spark.shuffle.spill.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
}
# Our tables have few files, and Delta would replay each one's log in 50 tasks.
_ON_A_CLUSTER = {"spark.databricks.delta.snapshotPartitions": "2"}
_DELTA_CLASS, _S3_CLASS = (
    "io/delta/sql/DeltaSparkSessionExtension.class",
    "org/apache/hadoop/fs/s3a/S3AFileSystem.class",
)
_HEAP_MB_PER_CORE, _LEAST_HEAP_MB = 600, 2000
_FEW_CORES = 4


def session(lake: Lake | None = None) -> SparkSession:
    """Started once for the process, with the jars that the lake calls for."""
    s3 = lake is not None and on_s3(lake.root)
    _hush_python_side()
    if (spark := SparkSession.getActiveSession()) is None:
        with progress.step("Starting Spark"):
            spark = SparkSession(_submitted(s3) if _is_submitted() else _in_process(s3))
    if s3 and not _loader().getResource(_S3_CLASS):
        raise FleetriskError("this Spark session has no hadoop-aws jar, which a lake on S3 needs: start a new process")
    for key, value in _EVERYWHERE.items():
        spark.conf.set(key, value)
    return spark


@contextmanager
def borrowed_session(lake: Lake) -> Iterator[SparkSession]:
    """For one job. A session that was running, as in a notebook, gets its own settings back afterwards."""
    running = SparkSession.getActiveSession()
    before = {key: running.conf.get(key, None) for key in _EVERYWHERE} if running else {}
    spark = session(lake)
    try:
        yield spark
    finally:
        with suppress(Py4JError, ConnectionError):  # Spark's death is reported by what it interrupted
            for key, value in before.items():
                if value is None:
                    spark.conf.unset(key)
                else:
                    spark.conf.set(key, value)


def will_start_here() -> bool:
    """Whether `session` has yet to start Spark on this machine, which leaves a core idle for some seconds."""
    return SparkSession.getActiveSession() is None and not _is_submitted()


def _is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _hush_python_side() -> None:
    """PySpark logs each SQL error as JSON before raising it, and we show it as a message."""
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True
    # Its Arrow functions say this too, but no pandas object crosses into Spark.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)


def _for_one_machine(cores: int) -> dict[str, str]:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    return _ONE_MACHINE | {"spark.sql.shuffle.partitions": str(cores)}


def _for_s3() -> dict[str, str]:
    """No credential is ever a Spark setting, as those are logged: each process finds its own, as AWS's tools do."""
    settings = {"aws.credentials.provider": "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider"}
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        settings["endpoint.region"] = region
    if endpoint := s3_endpoint():
        settings |= {"endpoint": endpoint, "path.style.access": "true"}
    return {f"spark.hadoop.fs.s3a.{key}": value for key, value in settings.items()}


def _loader() -> Any:
    assert SparkContext._jvm is not None
    return SparkContext._jvm.Thread.currentThread().getContextClassLoader()


def _cores() -> int:
    return os.process_cpu_count() or 1


def _java_options(cores: int) -> str:
    options = "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseParallelGC -XX:+UseTransparentHugePages -Xms1g"
    # The heavy work is in Python, and on few cores the optimising compiler takes more time than it saves.
    return f"{options} -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m" if cores <= _FEW_CORES else options


def _in_process(s3: bool) -> SparkContext:
    java()
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    cores = _cores()
    settings = _AT_START | _for_one_machine(cores) | (_for_s3() if s3 else {})
    settings |= {
        "spark.master": f"local[{cores}]",
        "spark.app.name": "fleetrisk",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, delta_jars() + (s3_jars() if s3 else []))),
        "spark.driver.memory": f"{max(_LEAST_HEAP_MB, cores * _HEAP_MB_PER_CORE)}m",
        "spark.driver.extraJavaOptions": _java_options(cores),
        "spark.sql.warehouse.dir": tempfile.gettempdir(),
    }
    conf = SparkConf(loadDefaults=False).setAll(list(settings.items()))
    with Path(os.environ.get("FLEETRISK_SPARK_LOG") or os.devnull).open("ab") as log:
        return SparkContext(conf=conf, gateway=launch_gateway(conf, {"stdout": log, "stderr": log}))


def _submitted(s3: bool) -> SparkContext:
    """Adds to the submitter's settings only what they lack."""
    SparkContext._ensure_initialized()
    conf, jvm = SparkConf(), SparkContext._jvm
    assert jvm is not None
    is_local = is_one_machine(conf.get("spark.master", "local"))
    settings = _AT_START | (_for_one_machine(_cores()) if is_local else _ON_A_CLUSTER) | (_for_s3() if s3 else {})
    for key, value in settings.items():
        conf.setIfMissing(key, value)
    loader = _loader()
    jars = [] if loader.getResource(_DELTA_CLASS) else delta_jars()
    jars += s3_jars() if s3 and not loader.getResource(_S3_CLASS) else []
    for jar in jars:
        loader.addURL(jvm.java.net.URL(jar.as_uri()))
    conf.set("spark.jars", ",".join(filter(None, [conf.get("spark.jars", ""), *(jar.as_uri() for jar in jars)])))
    return SparkContext(conf=conf)


@contextmanager
def watched(spark: SparkSession, title: str) -> Iterator[None]:
    """Shows the progress of the Spark jobs started inside, and turns their failures into messages."""
    context, group, finished = spark.sparkContext, uuid4().hex, threading.Event()

    def follow(update: progress.Update) -> None:
        tracker = context.statusTracker()
        while not finished.wait(0.5):
            jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(group)))
            running = [stage for job in jobs if job.status == "RUNNING" for stage in job.stageIds]
            if stages := [*filter(None, map(tracker.getStageInfo, running))]:
                update(sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages))

    with progress.step(title) as update:
        context.setJobGroup(group, title)
        follower = threading.Thread(target=follow, args=(update,), daemon=True)
        follower.start()
        try:
            yield
        except (PySparkException, Py4JError) as error:
            if ours := re.search(r"^fleetrisk\.errors\.InputError: (.*(?:\n  .*)*)", str(error), re.MULTILINE):
                raise InputError(ours[1]) from None
            raise FleetriskError(f"Spark failed while {title[0].lower()}{title[1:]}: {str(error)[:3000]}") from error
        finally:
            finished.set()
            follower.join()
            if sys.exc_info()[0]:  # Spark warns of a group that has no jobs left
                context.cancelJobGroup(group)
