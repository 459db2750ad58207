"""Commits a table by the quickest way that its size allows.

A commit in Spark costs seconds however few its rows, and the first far more. So tasks stage the rows. The driver
merges a few into the table, and names the files of many in its log. Only many that replace part of a table go
through Spark.
"""

import math
from collections.abc import Iterable, Iterator
from uuid import uuid4

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from fleetrisk.lake import delta
from fleetrisk.lake.staging import TIME_COLUMNS, Staged, Staging
from fleetrisk.store import Lake
from fleetrisk.store.adoption import adopt
from fleetrisk.store.tables import FILE_BYTES

_MOST_BYTES, _MOST_CELLS = 64 << 20, 32_000_000
_PLAIN_TYPES = {"string", "boolean", "smallint", "int", "bigint", "float", "double", "date", "timestamp"}
"""Those that both writers are known to store alike. A study's query may make others."""


def commit(
    spark: SparkSession,
    lake: Lake,
    staging: Staging,
    table: str,
    rows: DataFrame | Staged,
    where: str | None,
    append: bool,
) -> int:
    """Appends, or replaces the rows that meet the SQL condition, or all. Returns the new version."""
    if isinstance(rows, DataFrame) and {kind for _, kind in rows.dtypes} <= _PLAIN_TYPES:
        rows = _stage(table, rows, staging)
    if isinstance(rows, Staged):
        size, time = sum(file.stat().st_size for file in staging.files(rows.name)), TIME_COLUMNS.get(table)
        if size <= _MOST_BYTES and staging.count(rows.name) * len(rows.schema) <= _MOST_CELLS:
            held = staging.read(*rows)
            return lake.write(table, held.sort_by(time) if time else held, "append" if append else "overwrite", where)
        if where is None:
            return adopt(lake, table, staging.files(rows.name), rows.schema, append)
        rows = delta.staged(spark, staging, rows)
        rows = rows.repartitionByRange(math.ceil(size / FILE_BYTES), time) if time else rows
    return delta.append(lake, table, rows) if append else delta.replace(lake, table, rows, where)


def _stage(table: str, rows: DataFrame, staging: Staging) -> Staged:
    fields = to_arrow_schema(rows.schema, timezone="UTC")
    name, schema = f"commits/{uuid4().hex}", pa.schema({field.name: field.type for field in fields})

    def write(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context is not None
        with staging.writer(name, str(context.partitionId()), schema, table) as file:
            for batch in batches:
                file.add(pa.table(batch))
        yield from ()

    rows.mapInArrow(write, "nothing boolean").collect()
    return Staged(name, schema)
