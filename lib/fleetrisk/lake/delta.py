"""Reading and replacing Delta tables in Spark."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from deltalake import TableFeatures
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from fleetrisk.config.places import on_s3
from fleetrisk.lake.staging import Staged, Staging
from fleetrisk.store import Lake
from fleetrisk.store.lock import confirm_lock, transaction_options
from fleetrisk.store.tables import KEEP_LOG

FEW_FILES = 100
"""So many are read as plain Parquet, which spares Spark a job that replays the table's log."""


def for_hadoop(path: str) -> str:
    return path.replace("s3://", "s3a://", 1) if on_s3(path) else path


def read(spark: SparkSession, lake: Lake, table: str, version: int) -> DataFrame:
    stored = lake.open(table, version)
    files = pa.table(stored.get_add_actions())["path"]
    is_plain = stored.protocol().min_reader_version == 1 and not stored.metadata().partition_columns
    if is_plain and len(files) <= FEW_FILES:
        paths = [lake.root / table / unquote(file) for file in files.to_pylist()]
        return _parquet(spark, paths, StructType.fromJson(json.loads(stored.schema().to_json())))
    reader = spark.read.format("delta")
    # Time travel replays the log, where the newest snapshot is at hand.
    if version != lake.version(table):
        reader = reader.option("versionAsOf", version)
    return reader.load(for_hadoop(lake.path(table)))


def staged(spark: SparkSession, staging: Staging, rows: Staged) -> DataFrame:
    folders = [staging.folder / rows.name] if staging.files(rows.name) else []
    return _parquet(spark, folders, from_arrow_schema(rows.schema))


def _parquet(spark: SparkSession, paths: Sequence[Path], schema: StructType) -> DataFrame:
    if not paths:
        return spark.createDataFrame([], schema).limit(0)
    as_globs = (re.sub(r"[{}*?\\]", r"\\\g<0>", for_hadoop(str(path))) for path in paths)
    return spark.read.schema(schema).parquet(*as_globs)


def replace(lake: Lake, table: str, rows: DataFrame, where: str | None = None) -> int:
    """Atomically replaces the rows that meet the SQL condition, or the whole table. Returns the new version."""
    writer = rows.write.format("delta").mode("overwrite")
    if where is None or lake.version(table) is None:
        writer = writer.option("overwriteSchema", "true")
    else:
        writer = writer.option("replaceWhere", where).option("mergeSchema", "true")
    return save(lake, table, rows, writer)


def append(lake: Lake, table: str, rows: DataFrame) -> int:
    return save(lake, table, rows, rows.write.format("delta").mode("append").option("mergeSchema", "true"))


def save(lake: Lake, table: str, rows: DataFrame, writer: DataFrameWriter) -> int:
    """Runs a writer of these rows. Returns the new version."""
    # Spark lets only a new table take times without a zone unasked.
    stored = lake.for_commit(table) if '"timestamp_ntz"' in rows.schema.json() else None
    if stored and "timestampNtz" not in (stored.protocol().reader_features or ()):
        feature = TableFeatures.TimestampWithoutTimezone
        stored.alter.add_feature(feature, allow_protocol_versions_increase=True, post_commithook_properties=KEEP_LOG)
    confirm_lock(lake.root)
    writer.options(**transaction_options(lake.root)).save(for_hadoop(lake.path(table)))
    version = lake.version(table)
    assert version is not None
    return version
