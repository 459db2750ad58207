"""Reading and replacing Delta tables in Spark."""

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession

from fleetrisk.config.places import on_s3
from fleetrisk.store import Lake
from fleetrisk.store.lock import confirm_lock


def for_hadoop(path: str) -> str:
    return path.replace("s3://", "s3a://", 1) if on_s3(path) else path


def read(spark: SparkSession, lake: Lake, table: str, version: int) -> DataFrame:
    reader = spark.read.format("delta")
    # Time travel replays the log, where the newest snapshot is at hand.
    if version != lake.version(table):
        reader = reader.option("versionAsOf", version)
    return reader.load(for_hadoop(lake.path(table)))


def replace(lake: Lake, table: str, rows: DataFrame, where: str | None = None) -> int:
    """Atomically replaces the rows that meet the SQL condition, or the whole table. Returns the new version."""
    writer = rows.write.format("delta").mode("overwrite")
    if where is None or lake.version(table) is None:
        writer = writer.option("overwriteSchema", "true")
    else:
        writer = writer.option("replaceWhere", where).option("mergeSchema", "true")
    return _commit(lake, table, writer)


def append(lake: Lake, table: str, rows: DataFrame) -> int:
    return _commit(lake, table, rows.write.format("delta").mode("append"))


def _commit(lake: Lake, table: str, writer: DataFrameWriter) -> int:
    confirm_lock(lake.root)
    writer.save(for_hadoop(lake.path(table)))
    version = lake.version(table)
    assert version is not None
    return version
