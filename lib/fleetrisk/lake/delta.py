"""Reading and replacing Delta tables in Spark."""

from pyspark.sql import DataFrame, SparkSession

from fleetrisk.store import Lake


def read(spark: SparkSession, lake: Lake, table: str, version: int) -> DataFrame:
    reader = spark.read.format("delta")
    # Time travel replays the log, where the newest snapshot is at hand.
    return (reader if version == lake.version(table) else reader.option("versionAsOf", version)).load(lake.path(table))


def replace(lake: Lake, table: str, rows: DataFrame, where: str | None = None) -> int:
    """Atomically replaces the rows that meet the SQL condition, or the whole table. Returns the new version."""
    writer = rows.write.format("delta").mode("overwrite")
    if where is None or lake.version(table) is None:
        writer.option("overwriteSchema", "true").save(lake.path(table))
    else:
        writer.option("replaceWhere", where).save(lake.path(table))
    return lake.open(table).version()
