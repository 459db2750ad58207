"""Commits a table by the quickest way that its size allows.

A commit in Spark costs seconds however few its rows, and the first far more. So rows are staged, and up to a fixed size
the driver commits them without the JVM.
"""

import math
from collections.abc import Iterable, Iterator
from uuid import uuid4

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from fleetrisk.lake import delta
from fleetrisk.lake.staging import Staged, Staging
from fleetrisk.store import Lake
from fleetrisk.store.tables import FILE_BYTES

_MOST_BYTES, _MOST_CELLS = 64 << 20, 32_000_000
_PLAIN_TYPES = {"string", "boolean", "smallint", "int", "bigint", "float", "double", "date", "timestamp"}
"""Those that both writers are known to store alike. A study's query may make others."""
_TIME_COLUMNS = {"trips": "end_time", "vehicle_days": "day", "vehicle_months": "as_of"}
"""In this order each file holds a short span, and a later build opens and rewrites only those of its days."""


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
        rows = _stage(rows, staging)
    if isinstance(rows, Staged):
        size, time = sum(file.stat().st_size for file in staging.files(rows.name)), _TIME_COLUMNS.get(table)
        if size <= _MOST_BYTES and staging.count(rows.name) * len(rows.schema) <= _MOST_CELLS:
            held = staging.read(*rows)
            return lake.write(table, held.sort_by(time) if time else held, "append" if append else "overwrite", where)
        rows = delta.staged(spark, staging, rows)
        rows = rows.repartitionByRange(math.ceil(size / FILE_BYTES), time) if time else rows
    return delta.append(lake, table, rows) if append else delta.replace(lake, table, rows, where)


def _stage(rows: DataFrame, staging: Staging) -> Staged:
    fields = to_arrow_schema(rows.schema, timezone="UTC")
    name, schema = f"commits/{uuid4().hex}", pa.schema({field.name: field.type for field in fields})

    def write(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context is not None
        with staging.writer(name, str(context.partitionId()), schema) as file:
            for batch in batches:
                file.add(pa.table(batch).cast(schema))
        yield from ()

    rows.mapInArrow(write, "nothing boolean").collect()
    return Staged(name, schema)
